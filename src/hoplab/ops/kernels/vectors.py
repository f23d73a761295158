"""A float32 vector of any fixed length, as a Numba type. LLVM spreads it over the CPU's own registers.

Numba does not vectorise a loop over channels within a loop over edges. With a row as one value, a sum stays
in registers, and one source serves every CPU. Vectors add, subtract, multiply and divide, also with numbers,
and `pointer + offset` moves a pointer. A function that makes a vector gets its length from one, `like`.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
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
_REGISTER = 16  # lanes


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


class VectorType(types.Type):
    """LLVM keeps a vector in registers only if its length is a power of two, so `llvm` may be longer."""

    def __init__(self, length: int) -> None:
        self.length, self.stored = length, ir.VectorType(ir.FloatType(), length)
        self.llvm = ir.VectorType(ir.FloatType(), _power_of_two(length))
        super().__init__(f"Vector{length}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


def _pick(build: Any, value: Any, lanes: Sequence[int]) -> Any:
    """A lane past the end is zero."""
    return build.shuffle_vector(value, value.type(None), ir.VectorType(_INT, len(lanes))(list(lanes)))


def _padded(build: Any, value: Any, lanes: Sequence[int], like: VectorType) -> Any:
    return _pick(build, value, [*lanes, *[value.type.count] * (like.llvm.count - len(lanes))])


def _fold(build: Any, value: Any, lanes: range) -> Any:
    """One register whose sum is that of these lanes. No lane changes its place within a register."""
    count, zero = min(_REGISTER, value.type.count), value.type.count
    parts = [
        _pick(build, value, [lane if lane in lanes else zero for lane in range(start, start + count)])
        for start in range(lanes.start // count * count, lanes.stop, count)
    ]
    return reduce(build.fadd, parts)


def _spread(build: Any, scalar: Any, length: int) -> Any:
    first = build.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, _INT(0))
    return _pick(build, first, [0] * length)


def _as_vectors(context: Any, build: Any, signature: Any, values: Sequence[Any]) -> list[Any]:
    length = signature.return_type.llvm.count
    return [
        value
        if isinstance(kind, VectorType)
        else _spread(build, context.cast(build, value, kind, types.float32), length)
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _call(build: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return build.call(cgutils.get_or_insert_function(build.module, signature, f"llvm.{name}"), values)


def _first_lanes(build: Any, count: Any, like: VectorType, whole: Callable[[], Any], masked: Any) -> None:
    """Without AVX-512 masks are slow, so a whole vector goes without one."""
    length = like.length
    lanes = ir.VectorType(_INT, length)(list(range(length)))
    is_whole = build.icmp_signed(">=", count, count.type(length))
    count = build.trunc(build.select(is_whole, count.type(length), count), _INT)
    mask = _padded(build, build.icmp_signed("<", lanes, _spread(build, count, length)), range(length), like)
    if has_wide_vectors():
        masked(mask)
        return
    with build.if_else(is_whole) as (then, otherwise):
        with then:
            whole()
        with otherwise:
            masked(mask)


def _load(build: Any, pointer: Any, like: VectorType) -> Any:
    loaded = build.load(build.bitcast(pointer, like.stored.as_pointer()), align=4)
    return _padded(build, loaded, range(like.length), like)


def _store(build: Any, pointer: Any, value: Any, like: VectorType) -> None:
    stored = _pick(build, value, range(like.length))
    build.store(stored, build.bitcast(pointer, like.stored.as_pointer()), align=4)


@intrinsic
def load(_: Any, pointer: Any, like: Any) -> Any:
    return like(pointer, like), lambda _, build, __, values: _load(build, values[0], like)


@intrinsic
def store(_: Any, pointer: Any, value: Any) -> Any:
    return types.void(pointer, value), lambda _, build, __, values: _store(build, values[0], values[1], value)


@intrinsic
def load_first(_: Any, pointer: Any, count: Any, like: Any) -> Any:
    """Up to `count` values, and zeros after them."""

    def emit(context: Any, build: Any, signature: Any, values: Any) -> Any:
        address = build.bitcast(values[0], like.llvm.as_pointer())
        result = cgutils.alloca_once(build, like.llvm)
        name, zeros = f"masked.load.v{like.llvm.count}f32.p0", like.llvm(None)
        _first_lanes(
            build,
            values[1],
            like,
            lambda: build.store(_load(build, address, like), result),
            lambda mask: build.store(_call(build, name, like.llvm, address, _INT(4), mask, zeros), result),
        )
        return build.load(result)

    return like(pointer, types.int64, like), emit


@intrinsic
def store_first(_: Any, pointer: Any, count: Any, value: Any) -> Any:
    def emit(context: Any, build: Any, signature: Any, values: Any) -> None:
        address = build.bitcast(values[0], value.llvm.as_pointer())
        name = f"masked.store.v{value.llvm.count}f32.p0"
        _first_lanes(
            build,
            values[1],
            value,
            lambda: _store(build, address, values[2], value),
            lambda mask: _call(build, name, ir.VoidType(), values[2], address, _INT(4), mask),
        )

    return types.void(pointer, types.int64, value), emit


@intrinsic
def prefetch(_: Any, pointer: Any, like: Any) -> Any:
    """On a graph that outgrows the cache, most of the time goes to waiting for rows."""

    def emit(context: Any, build: Any, signature: Any, values: Any) -> None:
        start = build.bitcast(values[0], cgutils.voidptr_t)
        size = 4 * like.length
        for offset in [*range(0, size, 64), *[size - 4] * (size != _power_of_two(size))]:  # or unaligned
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
    return like(value, like), lambda _, build, __, values: _padded(build, values[0], picked, like)


@intrinsic
def sum_groups(_: Any, value: Any, like: Any) -> Any:
    """[a, b, c, d] -> [a + b, c + d]: a value for each channel becomes one for each head."""

    def emit(context: Any, build: Any, signature: Any, values: Any) -> Any:
        total, size = values[0], value.length // like.length
        if size != _power_of_two(size) or size > _REGISTER:
            groups = [
                _fold(build, total, range(start, start + size)) for start in range(0, value.length, size)
            ]
            groups += [groups[0].type(None)] * (like.llvm.count - like.length)
            while len(groups) > 1:
                both = ir.VectorType(_INT, 2 * groups[0].type.count)(list(range(2 * groups[0].type.count)))
                groups = [build.shuffle_vector(*groups[n : n + 2], both) for n in range(0, len(groups), 2)]
            total, size = groups[0], groups[0].type.count // like.llvm.count
        while size > 1:
            size //= 2
            low = [lane for lane in range(total.type.count) if lane % (2 * size) < size]
            total = build.fadd(_pick(build, total, low), _pick(build, total, [lane + size for lane in low]))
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
        name, terms = f"vector.reduce.fadd.v{value.length}f32", _pick(build, values[0], range(value.length))
        total = _call(build, name, ir.FloatType(), ir.FloatType()(0), terms)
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
        is_greater = _pick(build, build.fcmp_ordered(">", *values), range(left.length))
        bits = build.bitcast(is_greater, ir.IntType(left.length))
        return cgutils.is_not_null(build, bits)

    return types.boolean(left, right), emit


@intrinsic
def bits_of(_: Any, number: Any, like: Any) -> Any:
    """An int32 in each lane, which can be selected and stored."""

    def emit(context: Any, build: Any, signature: Any, values: Any) -> Any:
        return build.bitcast(_spread(build, values[0], like.llvm.count), like.llvm)

    return like(types.int32, like), emit


@intrinsic
def exp(_: Any, value: Any) -> Any:
    """For values up to 0, within 3e-7 of the result: a power of two times a polynomial of the remainder."""

    def emit(context: Any, build: Any, signature: Any, values: Any) -> Any:
        (x,), ints = values, ir.VectorType(_INT, value.llvm.count)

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
        ints, (seed, position, _) = ir.VectorType(_INT, like.llvm.count), values
        low, high, first = (
            _spread(build, build.trunc(word, _INT), ints.count)
            for word in (seed, build.lshr(seed, seed.type(32)), position)
        )
        mixed = build.add(build.add(first, low), ints(list(range(ints.count))))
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
        result = getattr(build, instruction)(*_as_vectors(context, build, signature, values), flags=_FUSED)
        # Zeros in the registers that only pad the vector let LLVM leave out their arithmetic.
        like = signature.return_type
        used = min(-(-like.length // _REGISTER) * _REGISTER, like.llvm.count)
        return _padded(build, result, range(used), like)


@lower_builtin(operator.add, types.CPointer, types.Integer)
def _move_pointer(context: Any, build: Any, signature: Any, values: Any) -> Any:
    return build.gep(values[0], [values[1]])


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)
