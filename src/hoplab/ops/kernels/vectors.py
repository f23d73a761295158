"""A float32 vector of any fixed length, as a Numba type. LLVM spreads it over the CPU's own registers.

Numba does not vectorise a loop over channels within a loop over edges. With a row as one value, a sum stays
in registers, and one source serves every CPU. Vectors add, subtract, multiply and divide, also with numbers,
and `pointer + offset` moves a pointer. A function that makes a vector gets its length from one, `like`.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from hoplab.ops.kernels.machine_code import has_wide_vectors

# For annotations. Numba infers the real types.
Vector: TypeAlias = Any
Floats: TypeAlias = Any
Ints: TypeAlias = Any
OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
helper: Any = njit(forceinline=True, **OPTIONS)
intrinsic: Any = extending.intrinsic

_INT = ir.IntType(32)
_FUSED = ["contract"]


class VectorType(types.Type):
    def __init__(self, length: int) -> None:
        self.length, self.llvm = length, ir.VectorType(ir.FloatType(), length)
        super().__init__(f"Vector{length}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


def _pick(build: Any, value: Any, lanes: Sequence[int]) -> Any:
    """A lane past the end is zero."""
    return build.shuffle_vector(value, value.type(None), ir.VectorType(_INT, len(lanes))(list(lanes)))


def _spread(build: Any, scalar: Any, length: int) -> Any:
    first = build.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, _INT(0))
    return _pick(build, first, [0] * length)


def _as_vectors(context: Any, build: Any, signature: Any, values: Sequence[Any]) -> list[Any]:
    length = signature.return_type.length
    return [
        value
        if isinstance(kind, VectorType)
        else _spread(build, context.cast(build, value, kind, types.float32), length)
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _call(build: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return build.call(cgutils.get_or_insert_function(build.module, signature, f"llvm.{name}"), values)


def _first_lanes(build: Any, count: Any, length: int, whole: Callable[[], Any], masked: Any) -> None:
    """Without AVX-512 masks are slow, so a whole vector goes without one."""
    lanes = ir.VectorType(_INT, length)(list(range(length)))
    is_whole = build.icmp_signed(">=", count, count.type(length))
    count = build.trunc(build.select(is_whole, count.type(length), count), _INT)
    mask = build.icmp_signed("<", lanes, _spread(build, count, length))
    if has_wide_vectors():
        masked(mask)
        return
    with build.if_else(is_whole) as (then, otherwise):
        with then:
            whole()
        with otherwise:
            masked(mask)


@intrinsic
def load(_: Any, pointer: Any, like: Any) -> Any:
    def emit(context: Any, build: Any, signature: Any, values: Any) -> Any:
        return build.load(build.bitcast(values[0], like.llvm.as_pointer()), align=4)

    return like(pointer, like), emit


@intrinsic
def store(_: Any, pointer: Any, value: Any) -> Any:
    def emit(context: Any, build: Any, signature: Any, values: Any) -> None:
        build.store(values[1], build.bitcast(values[0], value.llvm.as_pointer()), align=4)

    return types.void(pointer, value), emit


@intrinsic
def load_first(_: Any, pointer: Any, count: Any, like: Any) -> Any:
    """Up to `count` values, and zeros after them."""

    def emit(context: Any, build: Any, signature: Any, values: Any) -> Any:
        address, result = (
            build.bitcast(values[0], like.llvm.as_pointer()),
            cgutils.alloca_once(build, like.llvm),
        )
        name, zeros = f"masked.load.v{like.length}f32.p0", like.llvm(None)
        _first_lanes(
            build,
            values[1],
            like.length,
            lambda: build.store(build.load(address, align=4), result),
            lambda mask: build.store(_call(build, name, like.llvm, address, _INT(4), mask, zeros), result),
        )
        return build.load(result)

    return like(pointer, types.int64, like), emit


@intrinsic
def store_first(_: Any, pointer: Any, count: Any, value: Any) -> Any:
    def emit(context: Any, build: Any, signature: Any, values: Any) -> None:
        address, name = (
            build.bitcast(values[0], value.llvm.as_pointer()),
            f"masked.store.v{value.length}f32.p0",
        )
        _first_lanes(
            build,
            values[1],
            value.length,
            lambda: build.store(values[2], address, align=4),
            lambda mask: _call(build, name, ir.VoidType(), values[2], address, _INT(4), mask),
        )

    return types.void(pointer, types.int64, value), emit


@intrinsic
def prefetch(_: Any, pointer: Any, like: Any) -> Any:
    """On a graph that outgrows the cache, most of the time goes to waiting for rows."""

    def emit(context: Any, build: Any, signature: Any, values: Any) -> None:
        start = build.bitcast(values[0], cgutils.voidptr_t)
        for offset in range(0, 4 * like.length, 64):
            line = build.gep(start, [_INT(offset)])
            _call(build, "prefetch.p0", ir.VoidType(), line, _INT(0), _INT(3), _INT(1))

    return types.void(pointer, like), emit


@intrinsic
def prefetch_line(_: Any, pointer: Any) -> Any:
    """Into the second level of the cache, for a later block of work."""

    def emit(context: Any, build: Any, signature: Any, values: Any) -> None:
        line = build.bitcast(values[0], cgutils.voidptr_t)
        _call(build, "prefetch.p0", ir.VoidType(), line, _INT(0), _INT(2), _INT(1))

    return types.void(pointer), emit


@intrinsic
def is_given(_: Any, pointer: Any) -> Any:
    return types.boolean(pointer), lambda _, build, __, values: cgutils.is_not_null(build, values[0])


@intrinsic
def lanes(_: Any, like: Any) -> Any:
    return types.int64(like), lambda *_: ir.IntType(64)(like.length)


@intrinsic
def repeat(_: Any, value: Any, like: Any) -> Any:
    """[a, b] -> [a, a, b, b]: a value for each head becomes one for each channel."""
    picked = [lane * value.length // like.length for lane in range(like.length)]
    return like(value, like), lambda _, build, __, values: _pick(build, values[0], picked)


@intrinsic
def sum_groups(_: Any, value: Any, like: Any) -> Any:
    """[a, b, c, d] -> [a + b, c + d]: a value for each channel becomes one for each head."""

    def emit(context: Any, build: Any, signature: Any, values: Any) -> Any:
        total, size = values[0], value.length // like.length
        while size > 1:
            half, starts = (size + 1) // 2, range(0, total.type.count, size)
            low = [start + lane for start in starts for lane in range(half)]
            high = [lane + half if lane % size + half < size else total.type.count for lane in low]
            total, size = build.fadd(_pick(build, total, low), _pick(build, total, high)), half
        return total

    return like(value, like), emit


@intrinsic
def transpose_block(_: Any, source: Any, source_width: Any, target: Any, target_width: Any) -> Any:
    """Eight rows of eight values."""

    def emit(context: Any, build: Any, signature: Any, values: Any) -> None:
        def row(start: Any, width: Any, number: int) -> Any:
            address = build.gep(start, [build.mul(width, width.type(number))])
            return build.bitcast(address, VectorType(8).llvm.as_pointer())

        rows = [build.load(row(values[0], values[1], number), align=4) for number in range(8)]
        halves = [
            ir.VectorType(_INT, 8)([start + lane // 2 + lane % 2 * 8 for lane in range(8)])
            for start in (0, 4)
        ]
        for _ in range(3):  # three perfect shuffles
            rows = [build.shuffle_vector(rows[n], rows[n + 4], half) for n in range(4) for half in halves]
        for number, value in enumerate(rows):
            build.store(value, row(values[2], values[3], number), align=4)

    return types.void(source, types.int64, target, types.int64), emit


@intrinsic
def total_of(_: Any, value: Any) -> Any:
    def emit(context: Any, build: Any, signature: Any, values: Any) -> Any:
        total = _call(
            build, f"vector.reduce.fadd.v{value.length}f32", ir.FloatType(), ir.FloatType()(0), *values
        )
        total.fastmath.add("reassoc")
        return total

    return types.float32(value), emit


@intrinsic
def where_greater(_: Any, left: Any, right: Any, yes: Any, no: Any) -> Any:
    """`yes` where `left > right`, and otherwise `no`, also for NaN."""

    def emit(context: Any, build: Any, signature: Any, values: Any) -> Any:
        left, right, yes, no = _as_vectors(context, build, signature, values)
        return build.select(build.fcmp_ordered(">", left, right), yes, no)

    return (left if isinstance(left, VectorType) else right)(left, right, yes, no), emit


@intrinsic
def any_greater(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, build: Any, signature: Any, values: Any) -> Any:
        bits = build.bitcast(build.fcmp_ordered(">", *values), ir.IntType(left.length))
        return cgutils.is_not_null(build, bits)

    return types.boolean(left, right), emit


@intrinsic
def bits_of(_: Any, number: Any, like: Any) -> Any:
    """An int32 in each lane, which can be selected and stored."""

    def emit(context: Any, build: Any, signature: Any, values: Any) -> Any:
        return build.bitcast(_spread(build, values[0], like.length), like.llvm)

    return like(types.int32, like), emit


@intrinsic
def exp(_: Any, value: Any) -> Any:
    """For values up to 0, within 3e-7 of the result: a power of two times a polynomial of the remainder."""

    def emit(context: Any, build: Any, signature: Any, values: Any) -> Any:
        (x,), ints = values, ir.VectorType(_INT, value.length)

        def times_plus(left: Any, right: Any, addend: Any) -> Any:
            return build.fadd(build.fmul(left, right, flags=_FUSED), addend, flags=_FUSED)

        # Adding this rounds to a whole number, and leaves that plus the exponent's bias in the low bits.
        rounder = value.llvm(1.5 * 2**23 + 127)
        rounded = times_plus(x, value.llvm(1.4426950408889634), rounder)
        power, rest = build.fsub(rounded, rounder), x
        for part_of_log_two in (0.693359375, -2.12194440e-4):
            rest = times_plus(power, value.llvm(-part_of_log_two), rest)
        total = value.llvm(1 / 720)
        for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
            total = times_plus(total, rest, value.llvm(coefficient))
        scale = build.bitcast(build.shl(build.bitcast(rounded, ints), ints(23)), value.llvm)
        is_tiny = build.fcmp_ordered("<", x, value.llvm(-70.0))  # soon subnormal, which is slow
        return build.select(is_tiny, value.llvm(None), build.fmul(total, scale))

    return value(value), emit


@intrinsic
def uniform(_: Any, seed: Any, position: Any, like: Any) -> Any:
    """Numbers in [0, 1) for `position` and those after it. Each is a hash of the seed and its position."""

    def emit(context: Any, build: Any, signature: Any, values: Any) -> Any:
        ints, (seed, position, _) = ir.VectorType(_INT, like.length), values
        low, high, first = (
            _spread(build, build.trunc(word, _INT), like.length)
            for word in (seed, build.lshr(seed, seed.type(32)), position)
        )
        mixed = build.add(build.add(first, low), ints(list(range(like.length))))
        for shift, factor, key in ((16, 0x21F0AAAD, high), (15, 0x735A2D97, ints(None))):
            mixed = build.xor(build.mul(build.xor(mixed, build.lshr(mixed, ints(shift))), ints(factor)), key)
        return build.fmul(build.sitofp(build.lshr(mixed, ints(9)), like.llvm), like.llvm(2.0**-23))

    return like(types.int64, types.int64, like), emit


def _define(function: Any, instruction: str) -> None:
    @type_callable(function)
    def infer(context: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            if isinstance(left, VectorType) or isinstance(right, VectorType):
                return left if isinstance(left, VectorType) else right
            is_move = isinstance(left, types.CPointer) and isinstance(right, types.Integer)
            return left if is_move and function is operator.add else None

        return result

    @lower_builtin(function, VectorType, VectorType)
    @lower_builtin(function, VectorType, types.Number)
    @lower_builtin(function, types.Number, VectorType)
    def emit(context: Any, build: Any, signature: Any, values: Any) -> Any:
        return getattr(build, instruction)(*_as_vectors(context, build, signature, values), flags=_FUSED)


@lower_builtin(operator.add, types.CPointer, types.Integer)
def _move_pointer(context: Any, build: Any, signature: Any, values: Any) -> Any:
    return build.gep(values[0], [values[1]])


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)
