"""Arrays of structs, which give kernels named fields, and the form in which they are stored."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tskstream.numerics.arrays import Ints, State

Struct: TypeAlias = Any
Structs: TypeAlias = NDArray[Any]
StructType: TypeAlias = np.dtype[Any]


def struct_type(*numbers: str, **others: Any) -> StructType:
    """A struct of float64 `numbers`, and of `others`, each a struct type or a vector's length."""
    fields: list[Any] = [(name, "f8") for name in numbers]
    for name, kind in others.items():
        fields.append((name, "f8", (kind,)) if isinstance(kind, int) else (name, kind))
    return np.dtype(fields, align=True)


def integer_struct_type(*names: str) -> StructType:
    return np.dtype([(name, "i8") for name in names], align=True)


def struct_of(kind: StructType, **fields: Any) -> Structs:
    """An array of one struct, whose other fields are 0."""
    structs = np.zeros(1, kind)
    for name, value in fields.items():
        structs[name] = value
    return structs


def inserted(structs: Structs, place: int, new: Structs) -> Structs:
    # As bytes, because NumPy would copy structs field by field, which takes several times as long.
    at, old = place * structs.itemsize, structs.view(np.uint8)
    return np.concatenate((old[:at], new.view(np.uint8), old[at:])).view(structs.dtype)


def to_table(structs: Structs) -> State:
    """A row for each struct and a named column for each of its numbers, in alphabetical order.

    An array for each field would be plainer, but a checkpoint pays for every array that it holds.
    """
    layout = _layout(structs.dtype)
    numbers = structs.view(layout.number).reshape(len(structs), len(layout.places))
    return {"fields": layout.fields, "values": numbers.take(layout.places, 1)}


def from_table(table: State, kind: StructType) -> Structs:
    structs: Structs = table["values"].take(_columns(table["fields"], kind), 1).view(kind)
    return structs.reshape(-1)


class _Layout(NamedTuple):
    names: tuple[str, ...]  # in the order of memory
    fields: str  # the names in alphabetical order, with spaces between them
    places: Ints  # where each of `fields` is in memory
    number: StructType  # the type of them all


def _numbers(kind: StructType, path: tuple[str, ...] = ()) -> Iterator[tuple[str, StructType]]:
    """The name and type of each number in a struct, such as `fast.level` or `means.3`."""
    if kind.names:
        for name in kind.names:
            yield from _numbers(kind[name], (*path, name))
    elif kind.shape:
        for index in range(kind.shape[0]):
            yield from _numbers(kind.base, (*path, str(index)))
    else:
        yield ".".join(path), kind


@cache
def _layout(kind: StructType) -> _Layout:
    names, types = zip(*_numbers(kind), strict=True)
    (number,) = set(types)
    return _Layout(names, " ".join(sorted(names)), np.argsort(names), number)


@cache
def _columns(fields: str, kind: StructType) -> Ints:
    return np.array(list(map(fields.split().index, _layout(kind).names)))
