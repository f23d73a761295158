"""Short, stable fingerprints of arrays, files and plain values."""

import hashlib
import json
from pathlib import Path
from typing import Any


def digest(*parts: Any) -> str:
    """Fingerprint NumPy arrays, CPU tensors and values that JSON can hold."""
    state = hashlib.sha256()
    for part in parts:
        if hasattr(part, "__array__"):
            array = part.__array__()
            state.update(f"{array.dtype}{array.shape}".encode())
            state.update(array.ravel().data)
        else:
            state.update(json.dumps(part, sort_keys=True, default=str).encode())
        state.update(b"\0")
    return state.hexdigest()[:16]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
