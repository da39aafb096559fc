"""As many floats as fill a vector register, as one Numba value.

Numba's own vectoriser gives up on loops as short as a layer's channels, and knows no bfloat16.
Arrays are bare pointers: to float32, uint8, or bfloat16 seen as int16. No index is checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_jitable, register_model

from sedmeta.ops.cpu.launch import LANES, Form

_FLOATS, _WORDS = (ir.VectorType(kind, LANES) for kind in (ir.FloatType(), ir.IntType(32)))

inlined = register_jitable(forceinline=True, error_model="numpy")
"""For a kernel and its parts."""


class Lanes(types.Type):
    """It has + - * and /, also with numbers."""


_lanes = Lanes("Lanes")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, _FLOATS)


def _repeated(builder: Any, value: Any) -> Any:
    vector = ir.VectorType(value.type, LANES)(None)
    first = builder.insert_element(vector, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, vector, _WORDS(0))


def _operands(context: Any, builder: Any, values: Any, kinds: Any) -> list[Any]:
    return [
        value
        if kind == _lanes
        else _repeated(builder, context.cast(builder, value, kind, types.float32))
        for value, kind in zip(values, kinds, strict=True)
    ]


def _lane_by_lane(emit: Callable) -> Callable:
    return lambda context, builder, signature, values: emit(
        builder, *_operands(context, builder, values, signature.args)
    )


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _define(symbol: Callable, instruction: str) -> None:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=["contract"])

    apply = intrinsic(lambda _, left, right: (_lanes(left, right), _lane_by_lane(emit)))

    @overload(symbol, jit_options={"forceinline": True})
    def _(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if _lanes in (left, right) else None


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)


def _selection(comparison: str) -> Any:
    def emit(builder: Any, left: Any, right: Any, chosen: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, left, right), chosen, otherwise)

    return intrinsic(lambda _, a, b, c, d: (_lanes(a, b, c, d), _lane_by_lane(emit)))


if_above, if_equal = _selection(">"), _selection("==")
"""`if_above(a, b, c, d)` is `c if a > b else d`, lane by lane."""


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """The number in every lane."""
    return _lanes(number), _lane_by_lane(lambda _, value: value)


@intrinsic
def _power_of_two(_: Any, biased: Any) -> Any:
    """2 to the whole number that lies in the low bits of each lane, less 127."""

    def emit(builder: Any, value: Any) -> Any:
        return builder.bitcast(builder.shl(builder.bitcast(value, _WORDS), _WORDS(23)), _FLOATS)

    return _lanes(biased), _lane_by_lane(emit)


@inlined
def sigmoid(values: Any) -> Any:
    """To within 2e-7."""
    power = values * -1.4426950408889634
    power = if_above(power, 60, 60, if_above(-60, power, -60, power))
    biased = power + (1.5 * 2**23 + 127)  # the sum has no bits left for a fraction
    rest = power - (biased - (1.5 * 2**23 + 127))
    series = ((0.00133908634 * rest + 0.00967603192) * rest + 0.0555035711) * rest + 0.240221075
    return 1 / (1 + ((series * rest + 0.693147188) * rest + 1.00000008) * _power_of_two(biased))


def _masked(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, str, list[Any]]:
    """The type in memory, its name, and the address, alignment and mask of an access."""
    dtype = signature.args[0].dtype
    stored = ir.VectorType(context.get_data_type(dtype), LANES)
    name = f"v{LANES}{'f' if dtype == types.float32 else 'i'}{dtype.bitwidth}.p0"
    count = _repeated(builder, builder.trunc(values[2], ir.IntType(32)))
    mask = builder.icmp_signed("<", _WORDS(list(range(LANES))), count)
    address = builder.bitcast(builder.gep(values[0], [values[1]]), stored.as_pointer())
    return stored, name, [address, ir.IntType(32)(1), mask]


@intrinsic
def load(_: Any, array: Any, index: Any, count: Any) -> Any:
    """Up to `count` values from `index` on. The other lanes are 0."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored, name, access = _masked(context, builder, signature, values)
        found = _call(builder, f"llvm.masked.load.{name}", stored, *access, stored(None))
        if array.dtype == types.int16:
            return builder.bitcast(builder.shl(builder.zext(found, _WORDS), _WORDS(16)), _FLOATS)
        return builder.uitofp(found, _FLOATS) if array.dtype == types.uint8 else found

    return _lanes(array, types.intp, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, count: Any, lanes: Any) -> Any:
    """Write up to `count` lanes from `index` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        (stored, name, access), value = _masked(context, builder, signature, values), values[3]
        if array.dtype == types.int16:  # to the nearest, and a tie to the even
            bits = builder.bitcast(value, _WORDS)
            is_odd = builder.and_(builder.lshr(bits, _WORDS(16)), _WORDS(1))
            rounded = builder.add(builder.add(bits, is_odd), _WORDS(0x7FFF))
            value = builder.trunc(builder.lshr(rounded, _WORDS(16)), stored)
        elif array.dtype == types.uint8:
            value = builder.trunc(builder.fptosi(value, _WORDS), stored)
        _call(builder, f"llvm.masked.store.{name}", ir.VoidType(), value, *access)

    return types.void(array, types.intp, types.intp, _lanes), emit


@intrinsic
def load_one(_: Any, array: Any, index: Any) -> Any:
    """One float32 in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _repeated(builder, builder.load(builder.gep(values[0], [values[1]])))

    return _lanes(array, types.intp), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring that place into the cache. It may lie outside the array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.gep(values[0], [values[1]])
        to_read, to_keep, as_data = map(ir.IntType(32), (0, 2, 1))
        _call(
            builder,
            "llvm.prefetch.p0",
            ir.VoidType(),
            builder.bitcast(address, cgutils.voidptr_t),
            to_read,
            to_keep,
            as_data,
        )

    return types.void(array, types.intp), emit


@inlined
def load_in_turn(array: Any, index: int, count: int, stride: int) -> Any:
    """As `load`, for a loop that wants `index + stride` later. The CPU would not foresee that."""
    prefetch(array, index + stride)
    return load(array, index, count)


@inlined
def add_to(array: Any, index: int, count: int, lanes: Any) -> None:
    """Add up to `count` lanes to the values from `index` on."""
    store(array, index, count, load(array, index, count) + lanes)


@inlined
def lanes_left(form: Form, count: int) -> int:
    """`count`, for a load or a store. With AVX2 those are slow unless known to fill all lanes."""
    return count if form.ragged else LANES


@inlined
def load_three(array: Any, index: int, stride: int, count: int) -> Any:
    """A tuple, as registers cannot be indexed."""
    first, second = load(array, index, count), load(array, index + stride, count)
    return first, second, load(array, index + 2 * stride, count)


@inlined
def plus_three(sums: Any, three: Any, factor: Any) -> Any:
    """`sums + three * factor`, of such tuples."""
    return sums[0] + three[0] * factor, sums[1] + three[1] * factor, sums[2] + three[2] * factor


@inlined
def share(part: Any, count: int) -> range:
    """Of `range(count)`, the piece that falls to `part`: its index, and the number of parts."""
    return range(count * part[0] // part[1], count * (part[0] + 1) // part[1])
