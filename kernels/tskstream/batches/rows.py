"""Events' features as arrays, before any schema is applied.

The layout is sparse, so its size follows the input's even when no two events share a name.
"""

import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, compress, repeat, starmap
from operator import is_, itemgetter
from typing import Any, Self

import numpy as np

from tskstream.batches.texts import NO_TEXTS, Texts, factorise
from tskstream.numerics.arrays import Bools, Floats, Ints, Ints32, State

# What `Rows.text` holds for an entry that is not a string.
NOT_TEXT, UNUSABLE = -1, -2
_NULL, _STRING = -3, 0
_TEXT_CODES = {
    float: NOT_TEXT, int: NOT_TEXT, bool: NOT_TEXT, type(None): _NULL, str: _STRING,
}  # fmt: skip
_FEW = 1000  # rows, which are quick to copy
_NO_ENTRIES = np.empty(0, np.int32)


@lru_cache(maxsize=16)
def _shared_names(names: tuple[str, ...]) -> Texts:
    return Texts(names)


@lru_cache(maxsize=16)
def positions(width: int) -> tuple[str, ...]:
    """The names of an array's elements."""
    return tuple(f"x{position}" for position in range(width))


@lru_cache(maxsize=4)
def _grid(rows: int, width: int) -> tuple[Ints, Ints32]:
    return np.arange(rows + 1) * width, np.tile(np.arange(width, dtype=np.int32), rows)


@dataclass(slots=True)
class Rows:
    """Row i has the entries from `starts[i]` up to `starts[i + 1]`. Never changed in place."""

    names: Texts
    texts: Texts
    starts: Ints  # (rows + 1)
    name: Ints32  # (entries) index into `names`
    number: Floats  # (entries) NaN for a null or a string
    text: Ints32  # (entries) index into `texts`; empty when every entry is a number or null
    is_array: Bools  # (rows) whether the features came as an array, without names

    def __len__(self) -> int:
        return len(self.is_array)

    @classmethod
    def from_matrix(cls, X: Floats, names: Sequence[str] | None = None) -> Self:
        rows, width = X.shape
        shared = _shared_names(positions(width) if names is None else tuple(names))
        starts, name = _grid(rows, width)
        number = np.require(X, np.float64, ("C", "W")).ravel()
        is_array = np.full(rows, names is None)
        return cls(shared, NO_TEXTS, starts, name, number, _NO_ENTRIES, is_array)

    @classmethod
    def from_columns(cls, columns: dict[str, Any]) -> Self:
        """From arrays of equal length: numeric with NaN, or of Python objects with None."""
        X = np.empty((len(next(iter(columns.values()))), len(columns)))
        mixed = [j for j, column in enumerate(columns.values()) if column.dtype == object]
        arrays = list(columns.values())
        for j in set(range(len(arrays))).difference(mixed):
            X[:, j] = arrays[j]
        if not mixed:
            return cls.from_matrix(X, list(columns))
        values = np.stack([arrays[j] for j in mixed], axis=1).ravel().tolist()
        numbers, codes, texts = _sort_mixed(values)
        text = np.full(X.shape, NOT_TEXT, np.int32)
        X[:, mixed], text[:, mixed] = numbers.reshape(-1, len(mixed)), codes.reshape(-1, len(mixed))
        return replace(cls.from_matrix(X, list(columns)), texts=texts, text=text.ravel())

    @classmethod
    def from_features(cls, features: Sequence[Any]) -> Self:
        """From JSON objects and arrays. Any other type raises TypeError."""
        with suppress(LookupError, TypeError, struct.error):
            return cls.from_matrix(_same_numbers(features), list(features[0]))
        is_array = np.zeros(len(features), bool)
        try:
            values = list(chain.from_iterable(map(dict.values, features)))
            keys: Sequence[Any] = features
        except TypeError:
            is_array[:] = list(map(is_, map(type, features), repeat(list)))
            keys = [positions(len(row)) if type(row) is list else row for row in features]
            each = (row if type(row) is list else dict.values(row) for row in features)
            values = list(chain.from_iterable(each))
        first = list(keys[0]) if features else []
        every_name = list(chain.from_iterable(keys))
        lengths = list(map(len, features))
        if lengths.count(len(first)) == len(lengths) and every_name == first * len(features):
            names = _shared_names(tuple(first))
            starts, name = _grid(len(features), len(first))
        else:
            distinct, name = factorise(every_name)
            names, starts = Texts(distinct), np.cumsum([0, *lengths])
        try:
            number, text, texts = _as_floats(values), _NO_ENTRIES, NO_TEXTS
        except struct.error:
            number, text, texts = _sort_mixed(values)
        return cls(names, texts, starts, name, number, text, is_array)

    def to_features(self) -> list[Any]:
        """The JSON objects and arrays that `from_features` would take."""
        entries = slice(self.starts[0], self.starts[-1])
        values = self.number[entries].astype(object)
        values[np.isnan(self.number[entries])] = None
        if len(self.text):
            text = self.text[entries]
            values[text >= 0] = np.array(self.texts.strings, object)[text[text >= 0]]
        names = np.array(self.names.strings, object)[self.name[entries]].tolist()
        flat, edges = values.tolist(), (self.starts - self.starts[0]).tolist()
        spans = map(slice, edges, edges[1:])
        return [
            _as_array(names[span], flat[span]) if array else dict(zip(names[span], flat[span]))  # noqa: B905
            for span, array in zip(spans, self.is_array.tolist(), strict=True)
        ]

    def take(self, chosen: Ints | slice) -> Self:
        if isinstance(chosen, slice):
            start, stop, _ = chosen.indices(len(self))
            starts, is_array = self.starts[start : stop + 1], self.is_array[chosen]
            return type(self)(
                self.names, self.texts, starts, self.name, self.number, self.text, is_array
            )
        if len(chosen) > _FEW and (np.diff(chosen) == 1).all():  # as most often in a join
            starts = self.starts[chosen[0] : chosen[-1] + 2]
            entries = slice(starts[0], starts[-1])
            return self._with_entries(entries, starts - starts[0], self.is_array[chosen])
        lengths = self.starts[chosen + 1] - self.starts[chosen]
        starts = np.concatenate(([0], np.cumsum(lengths)))
        picked = np.repeat(self.starts[chosen] - starts[:-1], lengths) + np.arange(starts[-1])
        return self._with_entries(picked, starts, self.is_array[chosen])

    def with_names(self, wanted: Bools) -> Self:
        """Only the entries whose name is wanted."""
        kept = wanted[self.name]
        starts = np.concatenate(([0], np.cumsum(kept)))[self.starts]
        return self._with_entries(np.flatnonzero(kept), starts, self.is_array).compact()

    def _with_entries(self, entries: Ints | slice, starts: Ints, is_array: Bools) -> Self:
        text = self.text[entries] if len(self.text) else self.text
        name, number = self.name[entries], self.number[entries]
        return type(self)(self.names, self.texts, starts, name, number, text, is_array)

    def compact(self) -> Self:
        """Without the entries and strings that no row uses."""
        entries = slice(self.starts[0], self.starts[-1])
        rows = self._with_entries(entries, self.starts - self.starts[0], self.is_array)
        rows.names, rows.name = _used(rows.names, rows.name)
        rows.texts, rows.text = _used(rows.texts, rows.text)
        return rows

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        parts = [part.compact() for part in parts]
        names, name = merge_coded([(part.names.strings, part.name) for part in parts])
        texts, text = list[str](), _NO_ENTRIES
        if any(len(part.text) for part in parts):
            codes = [
                p.text if len(p.text) else np.full_like(p.name, NOT_TEXT, np.int32) for p in parts
            ]
            strings = [part.texts.strings for part in parts]
            texts, text = merge_coded(list(zip(strings, codes, strict=True)))
        starts = np.cumsum(np.concatenate([[0], *(np.diff(part.starts) for part in parts)]))
        number = np.concatenate([part.number for part in parts])
        is_array = np.concatenate([part.is_array for part in parts])
        return cls(Texts(names), Texts(texts), starts, name, number, text, is_array)

    def state(self) -> State:
        """Call `compact` first to leave out what other slices of the batch hold."""
        return {
            "names": self.names.strings,
            "texts": self.texts.strings,
            "starts": self.starts,
            "name": self.name.astype(np.min_scalar_type(len(self.names.strings))),
            "number": self.number,
            "text": self.text,
            "is_array": self.is_array,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        names, texts, name = Texts(state["names"]), Texts(state["texts"]), state["name"]
        values = state["number"], state["text"], state["is_array"]
        return cls(names, texts, state["starts"], name.astype(np.int32), *values)


def _as_array(names: list[str], values: list[Any]) -> list[Any]:
    """Each value at its own position, with null where an element has been dropped."""
    width = int(names[-1][1:]) + 1 if names else 0
    if width == len(values):
        return values
    return list(map(dict(zip(names, values, strict=True)).get, positions(width)))


def merge_coded(parts: Sequence[tuple[Sequence[Any], Ints32]]) -> tuple[list[Any], Ints32]:
    """Join (values, codes) pairs under one list of values. Negative codes stay as they are."""
    values, places = factorise([value for part, _ in parts for value in part])
    merged, start = [], 0
    for part, codes in parts:
        merged.append(_recode(places[start : start + len(part)], codes))
        start += len(part)
    return values, np.concatenate(merged)


def _recode(places: Any, codes: Ints32) -> Ints32:
    return np.concatenate((places, (UNUSABLE, NOT_TEXT)), dtype=np.int32)[codes]


def _used(texts: Texts, codes: Ints32) -> tuple[Texts, Ints32]:
    used = np.zeros(len(texts.strings) + 2, bool)  # the last two take the negative codes
    used[codes] = True
    used = used[:-2]
    if used.all():
        return texts, codes
    return Texts(compress(texts.strings, used.tolist())), _recode(np.cumsum(used) - 1, codes)


def _same_numbers(features: Sequence[Any]) -> Floats:
    """The commonest batch, in one pass. Raises unless all have the same names, and only numbers."""
    names = list(dict.keys(features[0]))
    # For one name, itemgetter would give a bare value, and a list there would pass for a row.
    if len(names) < 2 or sum(map(len, features)) != len(names) * len(features):
        raise KeyError("not the same names")
    pack = struct.Struct(f"{len(names)}d").pack
    packed = bytearray().join(starmap(pack, map(itemgetter(*names), features)))
    return np.frombuffer(packed).reshape(len(features), len(names))


def _as_floats(values: Sequence[Any]) -> Floats:
    # Twice as fast as np.array, and it refuses strings and None rather than converting them.
    number = np.empty(len(values))
    struct.Struct(f"{len(values)}d").pack_into(number.data, 0, *values)
    return number


def _sort_mixed(values: list[Any]) -> tuple[Floats, Ints32, Texts]:
    codes = map(_TEXT_CODES.get, map(type, values), repeat(UNUSABLE))
    text = np.fromiter(codes, np.int32, len(values))
    is_number, is_string = text == NOT_TEXT, text == _STRING
    text[text == _NULL] = NOT_TEXT
    number = np.full(len(values), np.nan)
    number[is_number] = _as_floats(list(compress(values, is_number.tobytes())))
    strings, text[is_string] = factorise(list(compress(values, is_string.tobytes())))
    if "" in strings:
        text[text == strings.index("")] = NOT_TEXT  # an empty string is a missing value
    return number, text, Texts(strings)
