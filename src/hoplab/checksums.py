"""Telling that a file is as it was written. A checksum finds damage, not forgery."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import xxhash

from hoplab.hashing import digest

_KEY = "checksum"


class ChecksumMismatch(ValueError):
    """Content differs from its checksum."""


def file_checksum(path: Path) -> str:
    """What `xxhsum -H2` prints. It is several times as fast as SHA-256."""
    algorithm: Any = xxhash.xxh3_128
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def checksums_of(folder: Path, paths: Iterable[Path]) -> dict[str, str]:
    """By each file's name within `folder`."""
    return {path.relative_to(folder).as_posix(): file_checksum(path) for path in sorted(paths)}


def has_checksum(path: Path, checksum: str) -> bool:
    return path.is_file() and file_checksum(path) == checksum


def sealed(content: dict[str, Any]) -> dict[str, Any]:
    """A JSON object with a checksum of its values, which holds however the text is laid out."""
    plain = json.loads(json.dumps(content))
    return plain | {_KEY: digest(plain)}


def unsealed(stored: dict[str, Any], is_required: bool = True) -> dict[str, Any]:
    content = {key: value for key, value in stored.items() if key != _KEY}
    if (is_required or _KEY in stored) and stored.get(_KEY) != digest(content):
        raise ChecksumMismatch("it does not match its checksum")
    return content
