"""A record as others may see it: with no path of the machine that wrote it."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from hoplab.config.keys import flatten
from hoplab.hashing import digest
from hoplab.runs.record import Record

# The folders of an absolute path, from the start of a word.
_FOLDERS = r"(?<![^\s'\"`=(\[{,])(?:file://)?(?:[A-Za-z]:\\(?:[^\s'\"\\]+\\)*|/(?:[^\s'\",/]+/)+)"


def without_paths(record: Record, folder: Path) -> Record:
    """Paths within the folder that the run was started in become relative. Others keep their last part."""
    named = [entry for value in flatten(record.config).values() for entry in _entries(value)]
    known = [folder.resolve(), *(PurePath(text) for text in named if isinstance(text, str))]
    parts = [record.config, record.command, record.error, record.notes]
    config, command, error, notes = hide_paths(parts, known, record.directory)
    return replace(record, config=config, command=command, error=error, notes=notes, directory=None)


def hide_paths(value: Any, known: Iterable[PurePath] = (), base: str | None = None) -> Any:
    """In all text of `value`. `known` paths are found whole even if they have spaces."""
    folders = {str(path.parent) for path in known if path.is_absolute() and len(path.parts) > 2}
    spaced = sorted(
        (name for name in {*folders, base or "", str(Path.home())} if re.search(r"[\s',]", name)), key=len
    )
    pattern = re.compile(
        "|".join([*(rf"{re.escape(name)}/(?:[^\s'\",/]+/)*" for name in spaced[::-1]), _FOLDERS])
    )

    def shorten(found: re.Match[str]) -> str:
        if base and base != "/" and found[0].startswith(f"{base}/"):
            return found[0].removeprefix(f"{base}/")
        return f"\N{HORIZONTAL ELLIPSIS}{digest(found[0])[:4]}/"  # so that two folders stay two

    def hide(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: hide(entry) for key, entry in part.items()}
        if isinstance(part, list):
            return [hide(entry) for entry in part]
        return pattern.sub(shorten, part) if isinstance(part, str) and ("/" in part or "\\" in part) else part

    return hide(value)


def _entries(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
