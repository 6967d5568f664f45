"""Short vectors that kernels treat as one value, and that LLVM keeps in vector registers.

numba vectorises long loops well, but the models' loops are short and nested, and their overhead
would cost more than their work. LLVM lowers these vectors to whatever the processor has.

A vector holds LANES_32 numbers of float32 or LANES_64 of float64, and a square holds LANES_64 rows
of the latter. `+`, `-`, `*` and `/` work on them all, and a number beside one fills every lane.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

from tskstream.numerics.jit import inlined

LANES_32 = 32
LANES_64 = 8
SQUARE = LANES_64 * LANES_64

Operation: TypeAlias = Callable[..., Any]


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, number: Any, count: int) -> None:
        super().__init__(f"{number}x{count}")
        self.number = number
        element = ir.FloatType() if number == types.float32 else ir.DoubleType()
        self.in_llvm = ir.VectorType(element, count)


register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.in_llvm))
_SINGLES, _DOUBLES = _Vector(types.float32, LANES_32), _Vector(types.float64, LANES_64)
_SQUARE = _Vector(types.float64, SQUARE)
_VECTOR_OF = {types.int16: _SINGLES, types.float32: _SINGLES, types.float64: _DOUBLES}
_INDEX, _SHORTS = ir.IntType(32), ir.VectorType(ir.IntType(16), LANES_32)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(order))(order))


def _operation(emit: Operation, result: Operation = lambda kind: kind) -> Operation:
    """Make `emit(builder, *vectors)` callable in kernels. `result` maps their type to its own."""

    def typing(_context: Any, *operands: Any) -> Any:
        kinds = [operand for operand in operands if isinstance(operand, _Vector)]
        kind = kinds[0] if kinds else _VECTOR_OF[operands[0]]

        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            vectors, values = [], cgutils.unpack_tuple(builder, arguments[0])
            for value, operand in zip(values, operands, strict=True):
                if operand != kind:
                    number = context.cast(builder, value, operand, kind.number)
                    value = builder.insert_element(kind.in_llvm(None), number, _INDEX(0))
                    value = _shuffle(builder, value, [0] * kind.in_llvm.count)
                vectors.append(value)
            return emit(builder, *vectors)

        return result(kind)(types.StarArgTuple.from_types(operands)), generate

    return cast(Operation, intrinsic(typing))


def _define(sign: Operation, emit: Operation) -> None:
    apply = _operation(emit)

    def choose(a, b):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        is_ours = isinstance(a, _Vector) or isinstance(b, _Vector)
        return (lambda a, b: apply(a, b)) if is_ours else None

    overload(sign, jit_options={"forceinline": True})(choose)


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b, flags=["contract"])


def _multiply_add(builder: Any, *vectors: Any) -> Any:
    kind = vectors[0].type
    signature = ir.FunctionType(kind, [kind] * 3)
    name = f"llvm.fmuladd.v{kind.count}{kind.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), vectors)


def _where_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _minimum(builder: Any, a: Any, b: Any) -> Any:
    return _where_less(builder, a, b, a, b)


def _fold(builder: Any, vector: Any, combine: Operation, count: int, pairs: bool = False) -> Any:
    """Halve a vector down to `count` numbers, by combining its halves, or else its neighbours."""
    while (size := vector.type.count) > count:
        at = list(range(size))
        halves = (at[::2], at[1::2]) if pairs else (at[: size // 2], at[size // 2 :])
        vector = combine(builder, *(_shuffle(builder, vector, half) for half in halves))
    return vector


def _reduction(combine: Operation) -> Operation:
    def emit(builder: Any, vector: Any) -> Any:
        return builder.extract_element(_fold(builder, vector, combine, 1), _INDEX(0))

    return _operation(emit, lambda kind: kind.number)


def _repetition(order: list[int]) -> Operation:
    return _operation(lambda builder, vector: _shuffle(builder, vector, order), lambda _: _SQUARE)


def _sums(pairs: bool) -> Operation:
    def emit(builder: Any, square: Any) -> Any:
        return _fold(builder, square, _add, LANES_64, pairs)

    return _operation(emit, lambda _: _DOUBLES)


def _address(context: Any, builder: Any, row: Any, arguments: Any, vector: Any) -> Any:
    data = context.make_array(row)(context, builder, arguments[0]).data
    pointee = _SHORTS if row.dtype == types.int16 else vector
    return builder.bitcast(builder.gep(data, [arguments[1]]), pointee.as_pointer())


def _loader(vector_of: dict[Any, _Vector]) -> Operation:
    def typing(_context: Any, row: Any, _at: Any) -> Any:
        kind = vector_of[row.dtype]

        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            address = _address(context, builder, row, arguments, kind.in_llvm)
            vector = builder.load(address, align=row.dtype.bitwidth // 8)
            return builder.sitofp(vector, kind.in_llvm) if row.dtype == types.int16 else vector

        return (kind(row, types.intp), generate) if row.ndim == 1 else None

    return cast(Operation, intrinsic(typing))


def _store(_context: Any, row: Any, _at: Any, kind: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vector = arguments[2]
        if row.dtype == types.int16:
            zero, down, up = (kind.in_llvm([number] * LANES_32) for number in (0.0, -0.5, 0.5))
            half = _where_less(builder, vector, zero, down, up)
            vector = builder.fptosi(builder.fadd(vector, half), _SHORTS)
        address = _address(context, builder, row, arguments, kind.in_llvm)
        builder.store(vector, address, align=row.dtype.bitwidth // 8)
        return context.get_dummy_value()

    fits = row.ndim == 1 and _VECTOR_OF[row.dtype].number == kind.number
    return (types.void(row, types.intp, kind), generate) if fits else None


_define(operator.add, _add)
_define(operator.iadd, _add)
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))

# load(row, at) and store(row, at, vector) take a contiguous row, and do not check its length. A row
# of int16 is read as float32, and is given the nearest whole numbers, which must be in its range.
load = _loader(_VECTOR_OF)
load_square = _loader({types.float64: _SQUARE})
store: Operation = intrinsic(_store)

splat = _operation(lambda _builder, number: number)  # a float32 or a float64, in every lane
multiply_add = _operation(_multiply_add)  # a·b + c, where it matters which product is fused
where_less = _operation(_where_less)  # where_less(a, b, then, otherwise)
minimum = _operation(_minimum)
maximum = _operation(lambda builder, a, b: _where_less(builder, a, b, b, a))
total = _reduction(_add)
least = _reduction(_minimum)
_lanes = _operation(
    lambda _builder, vector: cgutils.intp_t(vector.type.count), lambda _: types.intp
)

# From a vector to the square that has it as each row or each column, and from a square to its sums.
as_rows = _repetition([i % LANES_64 for i in range(SQUARE)])
as_columns = _repetition([i // LANES_64 for i in range(SQUARE)])
row_sums, column_sums = _sums(pairs=True), _sums(pairs=False)


@inlined
def dot(a: NDArray[Any], b: NDArray[Any]) -> Any:
    """Of two rows of whole vectors."""
    sums = splat(a.dtype.type(0))
    for at in range(0, len(a), _lanes(sums)):
        sums = multiply_add(load(a, at), load(b, at), sums)
    return total(sums)
