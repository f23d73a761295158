"""The user's code behind a config or a model, as this process runs it. Libraries go by their version."""

import ast
import linecache
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from importlib.util import resolve_name
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from hoplab.config.definitions import Reach, matches_source
from hoplab.config.targets import is_library
from hoplab.errors import HoplabError
from hoplab.hashing import digest

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
SCRIPT = "__main__.py"


@dataclass(frozen=True)
class Source:
    fingerprint: str | None  # None if the text is only for people to read
    text: bytes | None = None  # None if it is installed, or has no file


# By a module's file, such as `layers/mine.py`, or by the name of a class that was given in Python.
UserCode = dict[str, Source]

# The text of each module when it was first seen, beside its spec, which a reload replaces.
_as_imported: dict[str, tuple[object, bytes]] = {}


def user_code(targets: Iterable[str] = (), definitions: Iterable[Any] = ()) -> UserCode:
    """The modules that `targets` reach through imports, and the given classes with what they use."""
    names, given = set(targets), list(definitions)
    for target in [name for name in names if name.startswith("__main__.")]:
        with suppress(AttributeError):
            given.append(attrgetter(target.removeprefix("__main__."))(sys.modules["__main__"]))
    code: UserCode = {}
    script_files, used = set(), set()
    for definition in given:
        if not is_library(definition.__module__):
            reach = Reach(definition.__module__)
            code[definition.__qualname__] = Source(digest(reach.describe(definition)))
            names.add(reach.module)
            used |= reach.modules
            script_files |= reach.files if reach.module == "__main__" else set()
    if script := "\n".join("".join(linecache.getlines(file)) for file in sorted(script_files)).strip():
        # The rest of a script or notebook starts runs, and changes from one to the next.
        code[SCRIPT] = Source(None, f"{script}\n".encode())
    return code | _modules(names | used, {name.partition(".")[0] for name in names})


def fingerprints_of(code: UserCode) -> dict[str, str]:
    return {name: source.fingerprint for name, source in sorted(code.items()) if source.fingerprint}


def targets_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (value[key] for key in ("_target_", "stack") if isinstance(value.get(key), str))
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from targets_in(item)


@lru_cache(maxsize=1024)
def code_fingerprint(text: bytes) -> str:
    """It ignores comments, docstrings and layout."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node, clean=False) is not None:
            del node.body[0]
    return digest(ast.unparse(tree))


def _modules(names: set[str], named_packages: set[str]) -> UserCode:
    """An installed package is followed only if a config names it."""
    code: UserCode = {}
    pending, seen = sorted(names), {"", "__main__"}
    while pending:
        name = pending.pop()
        if name in seen or is_library(name):
            continue
        seen.add(name)
        pending.append(name.rpartition(".")[0])
        path = _file_of(name)
        is_installed = str(path).startswith(_INSTALLED)
        if path is None or (is_installed and name.partition(".")[0] not in named_packages):
            continue
        text, is_package = _text_of(name, path), path.stem == "__init__"
        file = name.replace(".", "/") + ("/__init__.py" if is_package else ".py")
        with suppress(SyntaxError):  # then it was never imported, and cannot be
            code[file] = Source(code_fingerprint(text), None if is_installed else text)
            pending += _imports(text, name if is_package else name.rpartition(".")[0])
    return code


def _file_of(module: str) -> Path | None:
    """Where a module's source is, without importing it: an import inside a function may not have run yet."""
    if loaded := getattr(sys.modules.get(module), "__file__", None):
        return (
            Path(loaded)
            if loaded.endswith(".py") and (module in _as_imported or Path(loaded).is_file())
            else None
        )
    stem = module.replace(".", "/")
    candidates = (Path(folder, name) for folder in sys.path for name in (f"{stem}.py", f"{stem}/__init__.py"))
    return next(filter(Path.is_file, candidates), None)


def _text_of(name: str, path: Path) -> bytes:
    """A file that is edited while a sweep or a notebook runs does not change the code in memory."""
    module = sys.modules.get(name)
    if module is None:
        return path.read_bytes()
    if name not in _as_imported or _as_imported[name][0] is not module.__spec__:
        text = path.read_bytes()
        if not str(path).startswith(_INSTALLED) and _was_edited(module, text):
            raise HoplabError(
                f"{path} was edited after it was imported, so a run could not keep its true source. "
                f"Call importlib.reload({name}), or start again."
            )
        _as_imported[name] = module.__spec__, text
    return _as_imported[name][1]


def _was_edited(module: ModuleType, text: bytes) -> bool:
    try:
        # Other loaders, such as pytest's, rewrite what they import.
        return type(module.__loader__) is SourceFileLoader and not matches_source(module, text)
    except SyntaxError:
        return True


@lru_cache(maxsize=1024)
def _imports(text: bytes, package: str) -> tuple[str, ...]:
    names: list[str] = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                module = resolve_name("." * node.level + (node.module or ""), package)
                names += (f"{module}.{alias.name}" for alias in node.names)
    return tuple(names)
