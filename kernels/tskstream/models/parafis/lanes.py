"""Eight floats as one value in a kernel, which LLVM maps to the processor's vector registers.

The compiler's own vectoriser gains nothing on loops as short as a rule's rows. Places count the
elements of a C-ordered array, whatever its shape, and are not checked.
"""

from typing import Any, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from tskstream.jit import Function

LANES = 8

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_lanes = _Lanes("ParaFisLanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
_intrinsic: Any = intrinsic


def inlined(function: Function) -> Function:
    """A kernel that is merged into its callers, since a call would cost more than its work."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "forceinline": True}
    return cast(Function, numba.njit(**options)(function))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _VECTOR.as_pointer())


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), LANES)(order))


def _load(_typing: Any, array: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _lanes(types.Array(types.float64, array.ndim, "C"), types.intp), generate


def _store(_typing: Any, array: Any, place: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(types.Array(types.float64, array.ndim, "C"), types.intp, _lanes), generate


def _splat(_typing: Any, number: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[0], ir.IntType(32)(0))
        return _shuffled(builder, first, [0] * LANES)

    return _lanes(types.float64), generate


def _multiply_add(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kind, name = ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{LANES}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return _lanes(_lanes, _lanes, _lanes), generate


def _multiply(_typing: Any, a: Any, b: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.fmul(*arguments)

    return _lanes(_lanes, _lanes), generate


def _add_up(_typing: Any, value: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for step in 4, 2, 1:
            sums = builder.fadd(sums, _shuffled(builder, sums, [i ^ step for i in range(LANES)]))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float64(_lanes), generate


load = _intrinsic(_load)  # (array, place)
store = _intrinsic(_store)  # (array, place, lanes)
splat = _intrinsic(_splat)  # (number) in every lane
multiply = _intrinsic(_multiply)  # (a, b)
multiply_add = _intrinsic(_multiply_add)  # (a, b, c) is a·b + c
add_up = _intrinsic(_add_up)  # (lanes) to one number
