"""Fingerprints that say when two runs are the same: by config, data and code."""

import ast
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import hoplab
from hoplab.config.keys import BOOKKEEPING_KEYS, without
from hoplab.hashing import digest, file_sha256
from hoplab.runs.environment import library_versions
from hoplab.runs.job import Job

_PACKAGE = Path(hoplab.__file__).parent
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
# Hashed when this module loads, which is when that code does: later edits do not change this process.
_OWN_CODE = digest(
    [
        file_sha256(path)
        for part in ("data", "ops", "models", "tasks", "training")
        for path in sorted((_PACKAGE / part).rglob("*.py"))
    ]
)


def fingerprints(job: Job, of_data: dict[str, str], of_weights: str | None = None) -> dict[str, str]:
    """`of_data` has the `data`, `protocol` and `split`. `of_weights` is for given initial weights."""
    config = without(job.config, BOOKKEEPING_KEYS)
    versions = {name: version for name, version in library_versions().items() if name != "wandb"}
    targets, structure = list(_targets(config)), None
    if job.model is not None:
        model_type = job.model if isinstance(job.model, type) else type(job.model)
        targets.append(f"{model_type.__module__}.{model_type.__name__}")
        structure = repr(job.model)
    foreign = {part for target in targets for part in _foreign_code(target)}
    parts = of_data | {"code": digest(_OWN_CODE, versions, sorted(foreign), structure)}
    return parts | {"job": digest(config, parts, of_weights, job.config["test"], job.search)}


def _targets(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (value[key] for key in ("_target_", "stack") if isinstance(value.get(key), str))
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _targets(item)


@cache
def _foreign_code(target: str) -> frozenset[str]:
    """Hashes of the user's modules that `target` reaches through imports. Libraries go by version."""
    root = target.partition(".")[0]
    if root in ("hoplab", "torch", "torch_geometric", "pytorch_lightning"):
        return frozenset()
    files: set[Path] = set()
    pending, seen = [target], set()
    while pending:
        name = pending.pop()
        if not name or name in seen:
            continue
        seen.add(name)
        pending.append(name.rpartition(".")[0])
        path = _source_of(name)
        is_users = path and not str(path).startswith((*_INSTALLED, str(_PACKAGE)))
        if path and (is_users or name.partition(".")[0] == root):
            files.add(path)
            pending += _imports(path, name if path.stem == "__init__" else name.rpartition(".")[0])
    return frozenset(map(file_sha256, files))


def _source_of(module: str) -> Path | None:
    """Where a module's source is, without importing it: an import inside a function may not have run yet."""
    loaded = getattr(sys.modules.get(module), "__file__", None)
    stem = module.replace(".", "/")
    candidates = [Path(folder, name) for folder in sys.path for name in (f"{stem}.py", f"{stem}/__init__.py")]
    return next(
        (path for path in [Path(loaded or ""), *candidates] if path.suffix == ".py" and path.is_file()), None
    )


def _imports(path: Path, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)
