"""Arithmetic on 64 numbers at once, inside kernels.

Left to itself, the compiler keeps a running sum of 64 numbers in memory. These are LLVM's portable
vectors, which stay in whatever SIMD registers the processor has.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

LANES = 64  # one byte for each fills a cache line


def lane_bytes(rows: int) -> NDArray[np.uint8]:
    """Zeros of the shape (rows, LANES), with no row across two cache lines."""
    memory = np.zeros((rows + 1) * LANES, np.uint8)
    start = -memory.ctypes.data % LANES
    return memory[start : start + rows * LANES].reshape(rows, LANES)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array, row = signature.args[:2]
    data = context.make_array(array)(context, builder, arguments[0]).data
    rows = builder.bitcast(data, context.get_value_type(Lanes(array.dtype)).as_pointer())
    return builder.gep(rows, [context.cast(builder, arguments[1], row, types.intp)])


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, array: Any, row: Any) -> Any:
    """A row of a contiguous array of the shape (rows, LANES)."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=1)

    return Lanes(array.dtype)(array, row), build


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=1)

    return types.void(array, row, Lanes(array.dtype)), build


@intrinsic  # type: ignore[untyped-decorator]
def full(_: Any, value: Any) -> Any:
    """The same value in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        blank = context.get_constant_null(signature.return_type)
        first = builder.insert_element(blank, arguments[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, blank, ir.VectorType(cgutils.int32_t, LANES)(None))

    return Lanes(value)(value), build


@intrinsic  # type: ignore[untyped-decorator]
def convert(_: Any, lanes: Any, number_type: Any) -> Any:
    """Widen signed integers, make them floats, or truncate floats that fit an integer type."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target = context.get_value_type(signature.return_type)
        if lanes.dtype in types.real_domain:
            whole = builder.fptosi(arguments[0], ir.VectorType(cgutils.int32_t, LANES))
            return builder.trunc(whole, target)
        change = builder.sitofp if number_type.dtype in types.real_domain else builder.sext
        return change(arguments[0], target)

    return Lanes(number_type.dtype)(lanes, number_type), build


def _lane_by_lane(on_floats: Any, on_integers: Any) -> Any:
    def operation(_: Any, left: Any, right: Any) -> Any:
        apply = on_floats if left.dtype in types.real_domain else on_integers
        return left(left, left), lambda _, builder, __, arguments: apply(builder, *arguments)

    return intrinsic(operation)


def _choice(compare: Any, operator: str) -> Any:
    return lambda builder, a, b: builder.select(compare(builder, operator, a, b), a, b)


_Builder = ir.IRBuilder
add = _lane_by_lane(_Builder.fadd, _Builder.add)
multiply = _lane_by_lane(_Builder.fmul, _Builder.mul)
# These two take integers as unsigned.
larger = _lane_by_lane(_choice(_Builder.fcmp_ordered, ">"), _choice(_Builder.icmp_unsigned, ">"))
smaller = _lane_by_lane(_choice(_Builder.fcmp_ordered, "<"), _choice(_Builder.icmp_unsigned, "<"))
