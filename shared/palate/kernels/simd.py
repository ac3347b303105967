"""SIMD vectors and a prefetch intrinsic for kernels.

Left to itself, the compiler keeps a running sum of many numbers in memory. These are LLVM's
portable vectors, which stay in whatever SIMD registers the processor has.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

LINE_BYTES = 64  # of the cache
LINE = LINE_BYTES // 4  # in float32s


def aligned(rows: int, columns: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Zeros that begin on a cache line, so that no vector straddles two."""
    size = rows * columns * np.dtype(dtype).itemsize
    memory = np.zeros(size + LINE_BYTES, np.uint8)
    return memory[-memory.ctypes.data % LINE_BYTES :][:size].view(dtype).reshape(rows, columns)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, to: Any) -> Any:
    """The address of `array[indices]`, which are the first two arguments."""
    kind, index_kinds = signature.args[:2]
    indices = [
        context.cast(builder, index, index_kind, types.intp)
        for index, index_kind in zip(
            cgutils.unpack_tuple(builder, arguments[1]), index_kinds, strict=True
        )
    ]
    array = context.make_array(kind)(context, builder, arguments[0])
    element = cgutils.get_item_pointer(context, builder, kind, array, indices)
    return builder.bitcast(element, context.get_value_type(to).as_pointer())


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def load(_: Any, array: Any, at: Any, width: Any) -> Any:
    """`width` numbers from `array[at]` on."""
    vector = Vector(array.dtype, width.literal_value)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, vector), align=1)

    return vector(array, at, width), build


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    """Write the vector from `array[at]` on."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, vector)
        builder.store(arguments[2], address, align=1)

    return types.void(array, at, vector), build


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start to fetch `array[at]`, which need not exist."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, types.uint8)
        hints = [cgutils.int32_t(hint) for hint in (0, 3, 1)]  # to read, to keep, as data
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, *hints])

    return types.void(array, at), build


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def zeros(_: Any, width: Any) -> Any:
    """A vector of `width` float32 zeros."""
    vector = Vector(types.float32, width.literal_value)
    return vector(width), lambda context, *_: context.get_constant_null(vector)


@intrinsic  # type: ignore[untyped-decorator]
def add_product(_: Any, total: Any, vector: Any, factor: Any) -> Any:
    """`total + vector * factor`, as one instruction where the processor has it."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addend, *factors = _as_vectors(context, builder, signature, arguments)
        return _call(builder, f"llvm.fmuladd.v{total.width}f32", addend.type, [*factors, addend])

    return total(total, vector, factor), build


@intrinsic  # type: ignore[untyped-decorator]
def convert(_: Any, vector: Any, number_type: Any) -> Any:
    """Widen signed integers, make them floats, or truncate floats that fit an integer type."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target = context.get_value_type(signature.return_type)
        if vector.dtype in types.real_domain:
            whole = builder.fptosi(arguments[0], ir.VectorType(cgutils.int32_t, vector.width))
            return builder.trunc(whole, target)
        change = builder.sitofp if number_type.dtype in types.real_domain else builder.sext
        return change(arguments[0], target)

    return Vector(number_type.dtype, vector.width)(vector, number_type), build


@intrinsic  # type: ignore[untyped-decorator]
def sum_of(_: Any, vector: Any) -> Any:
    """The sum of a float vector's lanes, added half to half, so alike on every processor."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        value, width = arguments[0], vector.width
        while width := width // 2:
            lanes = ir.VectorType(cgutils.int32_t, width)
            halves = (lanes(list(range(start, start + width))) for start in (0, width))
            value = builder.fadd(*[builder.shuffle_vector(value, value, half) for half in halves])
        return builder.extract_element(value, cgutils.int32_t(0))

    return vector.dtype(vector), build


def _call(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _as_vectors(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments as vectors, with each scalar broadcast to every lane."""
    blank = context.get_constant_null(signature.return_type)
    everywhere = ir.VectorType(cgutils.int32_t, signature.return_type.width)(None)

    def repeated(number: Any, kind: Any) -> Any:
        element = context.cast(builder, number, kind, signature.return_type.dtype)
        first = builder.insert_element(blank, element, cgutils.int32_t(0))
        return builder.shuffle_vector(first, blank, everywhere)

    return [
        value if isinstance(kind, Vector) else repeated(value, kind)
        for value, kind in zip(arguments, signature.args, strict=True)
    ]


def _lane_by_lane(on_floats: Any, on_integers: Any) -> Any:
    """An operation with a vector on its left, and a vector or a number on its right."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        apply = on_floats if signature.return_type.dtype in types.real_domain else on_integers
        return apply(builder, *_as_vectors(context, builder, signature, arguments))

    return build


def _choice(sign: str) -> Any:
    """A lane-by-lane maximum (">") or minimum ("<"). Integers count as unsigned."""

    def by(compare: Any) -> Any:
        return lambda builder, a, b: builder.select(compare(builder, sign, a, b), a, b)

    build = _lane_by_lane(by(ir.IRBuilder.fcmp_ordered), by(ir.IRBuilder.icmp_unsigned))
    return intrinsic(lambda _, left, right: (left(left, right), build))


def _define(operation: Any, on_floats: Any, on_integers: Any) -> None:
    def typer(left: Any, right: Any) -> Any:
        return left if isinstance(left, Vector) else None

    type_callable(operation)(lambda _: typer)
    lower_builtin(operation, Vector, types.Any)(_lane_by_lane(on_floats, on_integers))


maximum, minimum = _choice(">"), _choice("<")
_define(operator.add, ir.IRBuilder.fadd, ir.IRBuilder.add)
_define(operator.iadd, ir.IRBuilder.fadd, ir.IRBuilder.add)
_define(operator.mul, ir.IRBuilder.fmul, ir.IRBuilder.mul)
