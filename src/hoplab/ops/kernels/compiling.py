"""From a kernel's Python source to an LLVM module with one C entry point."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils

from hoplab.ops.kernels.machine_code import ENTRY, HEADER
from hoplab.ops.kernels.vectors import OPTIONS, VectorType

_INT, _SLOT, _POINTER = ir.IntType(32), ir.IntType(64), ir.PointerType()


def compile_kernel(name: str, kinds: Sequence[str]) -> Any:
    """A kind is `int`, `float`, the dtype of a tensor, or a number of lanes."""
    module_name, _, function_name = name.partition(".")
    function = getattr(import_module(f"hoplab.ops.kernels.{module_name}"), function_name)
    signature = (types.int64, types.int64, *map(_numba_type, kinds))
    compiled: Any = njit(types.void(*signature), **OPTIONS)(function)
    module = binding.parse_assembly(compiled.inspect_llvm(signature))
    entry = binding.parse_assembly(str(_entry(compiled.overloads[signature].fndesc.mangled_name, kinds)))
    entry.triple, entry.data_layout = module.triple, module.data_layout
    entry.link_in(module)
    return entry


def _numba_type(kind: str) -> Any:
    if kind.isdigit():
        return VectorType(int(kind))
    return {"int": types.int64, "float": types.float32}.get(kind) or types.CPointer(getattr(types, kind))


def _entry(kernel_name: str, kinds: Sequence[str]) -> ir.Module:
    """A function of 8-byte slots: the `HEADER`, and then the kernel's arguments.

    Each thread begins with its own stretch of the parts, whose rows its cache is likely to hold. It then
    takes any that are left.
    """
    module = ir.Module()
    entry = ir.Function(module, ir.FunctionType(ir.VoidType(), [_POINTER]), ENTRY)
    build, (slots,) = ir.IRBuilder(entry.append_basic_block()), entry.args

    def read(place: int, kind: str) -> ir.Value:
        if kind.isdigit():
            return VectorType(int(kind)).llvm(None)
        stored = {"int": _SLOT, "float": ir.DoubleType()}.get(kind, _POINTER)
        value = build.load(build.gep(slots, [_SLOT(place)], source_etype=_SLOT), typ=stored)
        return build.fptrunc(value, ir.FloatType()) if kind == "float" else value

    parts, threads, thread_number = (read(HEADER.index(name), "int") for name in HEADER[1:])
    arguments = [read(place, kind) for place, kind in enumerate(kinds, start=len(HEADER))]
    unread = build.bitcast(build.alloca(_SLOT), _POINTER)  # Numba's result and exception
    first = cgutils.alloca_once_value(build, _SLOT(0))
    with build.if_then(build.icmp_signed(">", threads, _SLOT(1))):
        thread = build.call(build.inttoptr(thread_number, ir.FunctionType(_INT, []).as_pointer()), [])
        build.store(build.udiv(build.mul(build.zext(thread, _SLOT), parts), threads), first)
    with cgutils.for_range(build, parts) as loop:
        part = build.urem(build.add(build.load(first), loop.index), parts)
        bit = build.shl(_SLOT(1), part)
        claimed = build.and_(build.atomic_rmw("or", slots, bit, "monotonic"), bit)
        with build.if_then(cgutils.is_null(build, claimed)):
            given = [unread, unread, part, parts, *arguments]
            signature = ir.FunctionType(_INT, [value.type for value in given])
            build.call(ir.Function(module, signature, kernel_name), given)
    build.ret_void()
    return module
