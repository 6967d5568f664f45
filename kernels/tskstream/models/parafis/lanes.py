"""A row of 8 floats, or a tile of 8 × 8, as one value that LLVM keeps in vector registers.

The compiler's own vectoriser gains little on loops as short as a rule's. A place counts elements
from the start of a contiguous array, and is not checked.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from tskstream.numerics.jit import Function

LANES = 8
TILE = LANES * LANES


def inlined(function: Function) -> Function:
    """A kernel that is merged into its callers, since a call would cost more than its work."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "forceinline": True}
    return cast(Function, numba.njit(**options)(function))


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        super().__init__(f"float64x{count}")
        self.in_llvm = ir.VectorType(ir.DoubleType(), count)


register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.in_llvm))
_ROW, _TILE, _ARRAY, _INDEX = _Vector(LANES), _Vector(TILE), types.float64[::1], ir.IntType(32)


def _operation(emit: Callable[..., Any], result: Any, *kinds: Any) -> Any:
    """Make `emit(builder, *arguments)` callable in kernels. It gets an array as its address."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, value).data if kind == _ARRAY else value
            for kind, value in zip(kinds, cgutils.unpack_tuple(builder, arguments[0]), strict=True)
        ]
        return emit(builder, *values)

    def typing(_context: Any, *_given: Any) -> Any:
        return result(types.StarArgTuple.from_types(kinds)), generate

    return intrinsic(typing)


def _pick(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(order))(order))


def _load(builder: Any, array: Any, place: Any, kind: _Vector = _ROW) -> Any:
    address = builder.bitcast(builder.gep(array, [place]), kind.in_llvm.as_pointer())
    return builder.load(address, align=8)


def _store(builder: Any, array: Any, place: Any, vector: Any) -> None:
    address = builder.bitcast(builder.gep(array, [place]), vector.type.as_pointer())
    builder.store(vector, address, align=8)


def _splat(builder: Any, number: Any) -> Any:
    return _pick(
        builder, builder.insert_element(_ROW.in_llvm(None), number, _INDEX(0)), [0] * LANES
    )


def _multiply_add(builder: Any, *vectors: Any) -> Any:
    kind = vectors[0].type
    signature, name = ir.FunctionType(kind, [kind] * 3), f"llvm.fmuladd.v{kind.count}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), vectors)


def _fold(builder: Any, vector: Any, count: int, interleaved: bool) -> Any:
    """Halve a vector down to `count` sums, by adding neighbours or else its two halves."""
    while (size := vector.type.count) > count:
        places = list(range(size))
        halves = (
            (places[::2], places[1::2])
            if interleaved
            else (places[: size // 2], places[size // 2 :])
        )
        vector = builder.fadd(
            *(_pick(builder, vector, half) for half in halves), flags=["contract"]
        )
    return vector


def _multiply(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, b, flags=["contract"])


def _add_up(builder: Any, row: Any) -> Any:
    return builder.extract_element(_fold(builder, row, 1, False), _INDEX(0))


load = _operation(_load, _ROW, _ARRAY, types.intp)
store = _operation(_store, types.void, _ARRAY, types.intp, _ROW)
splat = _operation(_splat, _ROW, types.float64)
add = _operation(lambda builder, a, b: builder.fadd(a, b), _ROW, _ROW, _ROW)
multiply = _operation(_multiply, _ROW, _ROW, _ROW)
multiply_add = _operation(_multiply_add, _ROW, _ROW, _ROW, _ROW)
add_up = _operation(_add_up, types.float64, _ROW)

load_tile = _operation(partial(_load, kind=_TILE), _TILE, _ARRAY, types.intp)
store_tile = _operation(_store, types.void, _ARRAY, types.intp, _TILE)
multiply_tiles = _operation(_multiply, _TILE, _TILE, _TILE)
multiply_add_tiles = _operation(_multiply_add, _TILE, _TILE, _TILE, _TILE)
as_rows = _operation(lambda b, row: _pick(b, row, [i % LANES for i in range(TILE)]), _TILE, _ROW)
as_columns = _operation(
    lambda b, row: _pick(b, row, [i // LANES for i in range(TILE)]), _TILE, _ROW
)
row_sums = _operation(lambda b, tile: _fold(b, tile, LANES, True), _ROW, _TILE)
column_sums = _operation(lambda b, tile: _fold(b, tile, LANES, False), _ROW, _TILE)
