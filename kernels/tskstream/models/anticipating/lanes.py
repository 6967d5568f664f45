"""32 float32 numbers that kernels treat as one, in vector registers.

numba vectorises long loops well, but the loops here are short and nested, and their overhead
would cost more than their work. LLVM lowers these vectors to whatever the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_jitable, register_model
from numpy.typing import NDArray

from tskstream.numerics.arrays import Floats32
from tskstream.numerics.jit import Function

Shorts: TypeAlias = NDArray[np.int16]

LANES = 32
_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)
_Operation = Callable[..., Any]


def step(function: Function) -> Function:
    """Part of a kernel: inlined, and free of reference counting, so it cannot allocate.

    No fastmath: a loop's vector and scalar forms would round differently, the arrays' addresses
    choose between them, and the model's discrete choices would magnify the difference.
    """
    decorate = register_jitable(_nrt=False, forceinline=True, fastmath=False, error_model="numpy")
    return cast(Function, decorate(function))


def tiles_for(count: int) -> int:
    return -(-count // LANES)


def aligned(array: NDArray[Any]) -> NDArray[Any]:
    """The array, or a copy, starting on a cache line, so that no vector straddles two."""
    if array.flags.c_contiguous and array.ctypes.data % 64 == 0:
        return array
    spare = np.empty(array.size + 32, array.dtype)
    start = -spare.ctypes.data % 64 // array.itemsize
    copy = spare[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(order))(order))


def _operation(emit: _Operation, result: Any = _LANES) -> _Operation:
    """Make `emit(builder, *vectors)` callable in kernels. A number stands for LANES of itself."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = []
        for value, kind in zip(
            cgutils.unpack_tuple(builder, arguments[0]), signature.args[0], strict=True
        ):
            if kind != _LANES:
                number = context.cast(builder, value, kind, types.float32)
                value = builder.insert_element(_VECTOR(None), number, _INDEX(0))
                value = _shuffle(builder, value, [0] * LANES)
            vectors.append(value)
        return emit(builder, *vectors)

    def typing(_context: Any, *operands: Any) -> Any:
        return result(types.StarArgTuple.from_types(operands)), generate

    return cast(_Operation, intrinsic(typing))


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b, flags=["contract"])


def _where_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _minimum(builder: Any, a: Any, b: Any) -> Any:
    return _where_less(builder, a, b, a, b)


def _reduction(combine: _Operation) -> _Operation:
    def emit(builder: Any, vector: Any) -> Any:
        while (count := vector.type.count) > 1:
            halves = (range(count // 2), range(count // 2, count))
            vector = combine(builder, *(_shuffle(builder, vector, list(h)) for h in halves))
        return builder.extract_element(vector, _INDEX(0))

    return _operation(emit, types.float32)


def _define(sign: _Operation, emit: _Operation) -> None:
    apply = _operation(emit)

    def choose(a, b):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        return (lambda a, b: apply(a, b)) if _LANES in (a, b) else None

    overload(sign)(choose)


_define(operator.add, _add)
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(operator.iadd, _add)

spread = _operation(lambda _builder, number: number)
where_less = _operation(_where_less)
minimum = _operation(_minimum)
maximum = _operation(lambda builder, a, b: _where_less(builder, a, b, b, a))
total = _reduction(_add)
least = _reduction(_minimum)

_SHORTS = ir.VectorType(ir.IntType(16), LANES)


def _is_row(kind: Any) -> bool:
    return kind.ndim == 1 and kind.dtype in (types.float32, types.int16)


def _address(context: Any, builder: Any, kind: Any, row: Any) -> Any:
    vector = _SHORTS if kind.dtype == types.int16 else _VECTOR
    data = context.make_array(kind)(context, builder, row).data
    return builder.bitcast(data, vector.as_pointer())


def _load(_context: Any, row: Any) -> Any:
    """The first LANES numbers of a contiguous float32 or int16 row, which must have that many."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vector = builder.load(_address(context, builder, row, arguments[0]), align=2)
        return builder.sitofp(vector, _VECTOR) if row.dtype == types.int16 else vector

    return (_LANES(row), generate) if _is_row(row) else None


def _store(_context: Any, row: Any, lanes: Any) -> Any:
    """An int16 row takes the nearest whole numbers, which must be in its range."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vector = arguments[1]
        if row.dtype == types.int16:
            zero, down, up = (_VECTOR([number] * LANES) for number in (0.0, -0.5, 0.5))
            half = _where_less(builder, vector, zero, down, up)
            vector = builder.fptosi(builder.fadd(vector, half), _SHORTS)
        builder.store(vector, _address(context, builder, row, arguments[0]), align=2)
        return context.get_dummy_value()

    return (types.void(row, lanes), generate) if _is_row(row) else None


load: _Operation = intrinsic(_load)
store: _Operation = intrinsic(_store)


@step
def dot(a: Floats32, b: Floats32) -> Any:
    """Of two rows of whole tiles."""
    products = spread(0)
    for at in range(0, len(a), LANES):
        products += load(a[at:]) * load(b[at:])
    return total(products)
