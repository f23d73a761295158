"""Command-line overrides in Hydra's grammar."""

import shlex
from collections.abc import Iterable
from functools import lru_cache
from itertools import product

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from hoplab.errors import HoplabError

MAX_JOBS = 100_000
AUTO_SEARCH = "search=auto"  # it leaves one run, so it needs no -m


@lru_cache(maxsize=4096)
def parse(text: str) -> Override:
    key, equals, value = text.partition("=")
    if not equals and not key.startswith("~"):
        raise HoplabError(f"'{text}' is not an override. Write KEY=VALUE with no spaces, such as model=gat.")
    if value == "None":  # as W&B's sweep agent spells null
        text = f"{key}=null"
    try:
        return OverridesParser.create().parse_override(text)
    except HydraException as error:
        if value[:1] not in ("", "[", "{", "'", '"') and "," not in value:
            # Plain text that the grammar has no room for, such as a path with accents or brackets.
            return parse(f"{key}={quote(value)}")
        cause = str(error).splitlines()[0]
        raise HoplabError(
            f"Cannot read {text} ({cause}). Mend it, or quote text as KEY=\"'a, b'\"."
        ) from None


def quote(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def key_of(text: str) -> str:
    return text.partition("=")[0].lstrip("+~")


def is_for_hydra(text: str) -> bool:
    return key_of(text).startswith(("hydra/", "hydra."))


def expand(overrides: Iterable[str]) -> list[list[str]]:
    """Every combination of the swept values, with the last override changing fastest."""
    axes, jobs = [], 1
    for text in overrides:
        axes.append(values_of(text))
        if (jobs := jobs * len(axes[-1])) > MAX_JOBS:
            raise HoplabError(
                f"The sweep has over {MAX_JOBS:,} jobs. Split it, or sample it with search=custom."
            )
    return [list(combination) for combination in product(*axes)]


def values_of(text: str) -> list[str]:
    """One override for each value that `text` sweeps over."""
    override = parse(text)
    if not override.is_sweep_override():
        return [text]
    if not override.is_discrete_sweep():
        raise HoplabError(f"{text} is a continuous range, which only a search can use. Add search=custom.")
    values = (value for value, _ in zip(override.sweep_string_iterator(), range(MAX_JOBS + 1), strict=False))
    texts = [f"{override.get_key_element()}={value}" for value in dict.fromkeys(values)]
    if not texts:
        raise HoplabError(f"{text} has no values. Give at least one.")
    return texts


def command_line(overrides: Iterable[str]) -> str:
    return shlex.join(["hoplab", "train", *overrides])
