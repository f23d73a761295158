"""The terminal. Text is printed as it is, never read as markup."""

import os
import sys
from typing import Any, TextIO

from rich.console import Console


class Unbreakable:
    """A stream that goes quiet once its reader or its terminal has gone, so that the work goes on."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self._given = stream

    @property
    def _stream(self) -> TextIO:
        return self._given or sys.stdout  # a notebook or a test may replace it

    def write(self, text: str) -> int:
        try:
            return self._stream.write(text)
        except OSError:
            silence(self._stream)
            return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError:
            silence(self._stream)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


_output: Any = Unbreakable()
console = Console(file=_output, markup=False, highlight=False, emoji=False, soft_wrap=True)


def protect_output() -> None:
    """Extend that to whatever else prints in this process, such as a user's callback."""
    sys.stdout, sys.stderr = Unbreakable(sys.stdout), Unbreakable(sys.stderr)


def silence(stream: TextIO) -> None:
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())


def printable(text: str) -> str:
    """Spell out line breaks and terminal escapes, so that a user's text stays on its line."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
