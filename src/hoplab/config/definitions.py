"""Fingerprints of classes and functions as they are in memory, where a file may say otherwise or nothing."""

import dis
import inspect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from types import CodeType, FunctionType, ModuleType
from typing import Any

from hoplab.hashing import digest


@dataclass
class Reach:
    """What a class or function uses. Definitions of its own module are followed, and other modules named."""

    module: str
    modules: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)  # where its functions were compiled from
    _seen: set[int] = field(default_factory=set)

    def describe(self, value: Any) -> Any:
        """Plain values that change when the behaviour of `value` does. Other objects go by their class."""
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return value.__name__
        if id(value) in self._seen:
            return None
        if isinstance(value, list | tuple | dict):
            parts = value.values() if isinstance(value, dict) else value
            self._seen.add(id(value))
            described = [self.describe(part) for part in parts]
            self._seen.remove(id(value))
            return described
        if not isinstance(value, type) and (function := _function_in(value)):
            value = function
        if not isinstance(value, type | FunctionType):
            return self.describe(type(value))
        if value.__module__ != self.module:
            self.modules.add(str(value.__module__))
            return f"{value.__module__}.{value.__qualname__}"
        self._seen.add(id(value))
        return self._class(value) if isinstance(value, type) else self._function(value)

    def _class(self, cls: type) -> Any:
        members = {
            name: member
            for name, member in vars(cls).items()
            if not name.startswith("_") or _function_in(member)
        }
        return [
            *map(self.describe, cls.__bases__),
            {name: self.describe(members[name]) for name in sorted(members)},
        ]

    def _function(self, function: FunctionType) -> Any:
        self.files.add(function.__code__.co_filename)
        used = [function.__globals__.get(name) for name in _global_names(function.__code__)]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not yet filled
                used.append(cell.cell_contents)
        given = [function.__defaults__, function.__kwdefaults__]
        return [_instructions(function.__code__), *map(self.describe, [*given, *used])]


def matches_source(module: ModuleType, source: bytes) -> bool:
    """Whether the module's functions are those that `source` defines."""
    compiled: dict[str, set[str]] = {}
    for code in _nested(compile(source, "", "exec", dont_inherit=True)):
        compiled.setdefault(code.co_qualname, set()).add(_instructions(code))
    classes = [value for value in vars(module).values() if isinstance(value, type)]
    members = (member for owner in [module, *classes] for member in list(vars(owner).values()))
    codes = (function.__code__ for function in map(_function_in, members) if function)
    return all(
        _instructions(code) in compiled[code.co_qualname]
        for code in codes
        if code.co_filename == module.__file__
        and code.co_qualname in compiled
        and "<" not in code.co_qualname
    )


def _function_in(member: Any) -> FunctionType | None:
    member = member.fget if isinstance(member, property) else member
    member = member.__func__ if isinstance(member, classmethod | staticmethod) else member
    return inspect.unwrap(member) if isinstance(member, FunctionType) else None


def _instructions(code: CodeType) -> str:
    """A fingerprint that ignores lines, comments and docstrings."""
    steps = (step for step in dis.get_instructions(code) if step.opname != "NOP")
    return digest([(step.opname, _operand(step.argval)) for step in steps])


def _operand(value: Any) -> Any:
    if isinstance(value, CodeType):
        return _instructions(value)
    return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)


def _global_names(code: CodeType) -> list[str]:
    steps = (step for part in _nested(code) for step in dis.get_instructions(part))
    return sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"})


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
