"""Errors that the user can mend, shown without a traceback."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import TypeVar

T = TypeVar("T")


class HoplabError(Exception):
    """Bad input or a failed run. The message names the cause and the fix."""


class OutOfMemory(HoplabError):
    """A job did not fit. With more room, it may."""


def unknown(what: str, given: object, choices: Collection[str]) -> HoplabError:
    """Build the error for a name that is not among `choices`."""
    closest = get_close_matches(str(given).lower(), list(choices), n=1)
    hint = f" Did you mean '{closest[0]}'?" if closest else ""
    return HoplabError(f"Unknown {what} '{given}'.{hint} Choose from: {', '.join(choices)}.")


def choose(what: str, given: str, choices: Mapping[str, T]) -> T:
    if not isinstance(given, str) or given not in choices:
        raise unknown(what, given, choices)
    return choices[given]


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, HoplabError) else f"{type(error).__name__}: {error}"
