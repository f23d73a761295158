"""The files that a run was made from, which no output may replace."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from hoplab.runs.record import Record


def possible_inputs(runs: Iterable[tuple[Path, Record]]) -> Iterator[Path]:
    seen: set[tuple[Path, Path]] = set()
    for folder, record in runs:
        new = _named_by(folder, record) - seen
        seen |= new
        yield from (base / name for base, name in new)


def _named_by(folder: Path, record: Record) -> set[tuple[Path, Path]]:
    """Whatever its config, command or code names. The project may have moved since, with the run in it."""
    words: list[str] = []
    with suppress(ValueError):
        words = [word.partition("=")[2] for word in shlex.split(record.command)]
    bases = {Path.cwd(), Path(record.directory or "."), *folder.absolute().parents[:4]}
    names = [name for name in paths_in([record.config, words, list(record.code or ())]) if name.name]
    return {(base, name) for name in names for base in bases}


def paths_in(value: Any) -> Iterator[Path]:
    """Each text in `value`, read as a path."""
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from paths_in(part)
    elif isinstance(value, str) and value:
        with suppress(RuntimeError):  # it names the home of a user who is not here
            yield Path(value).expanduser()
