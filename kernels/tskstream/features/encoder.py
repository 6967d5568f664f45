"""The schema found so far: features, their types, and their frequent categories."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tskstream.batches.faults import Fault, Faults, quoted
from tskstream.batches.rows import NOT_TEXT, Rows
from tskstream.batches.texts import hash_number
from tskstream.features import kernels as k
from tskstream.features.columns import Column
from tskstream.features.options import FeatureOptions, declared_type
from tskstream.features.plain import PlainReader
from tskstream.numerics.arrays import Bools, Floats, Ints, State
from tskstream.numerics.structs import from_table, integer_struct_type, to_table
from tskstream.storage.migrations import stamped, upgraded

_NEVER = 2**62
FEATURE = integer_struct_type("hash", "type", "number_column", "first_category")
COLUMN = integer_struct_type("hash", "next_category", "sightings")
CANDIDATE = integer_struct_type("key", "sightings")


@dataclass(slots=True)
class Encoded:
    """A run of rows under one schema."""

    X: Floats
    rows: Ints  # where each row of X stood in the batch
    columns: tuple[Column, ...]
    faults: Faults
    missing: int  # values of known features that were absent or null
    unknown: int  # values of features and categories that have no column


class Encoder:
    def __init__(self, options: FeatureOptions, horizon: int | None = None) -> None:
        """No column is added after `horizon` learnt rows."""
        self.columns: tuple[Column, ...] = ()
        self._plain: PlainReader | None = None
        self._features = np.empty((0, 4), np.int64)
        self._columns = np.empty((0, 3), np.int64)
        self._candidates = np.zeros((k.CANDIDATE_SLOTS, 2), np.int64)
        self._tally = np.zeros(6, np.int64)
        self._tally[k.HORIZON] = _NEVER if horizon is None else horizon
        self.configure(options)

    def configure(self, options: FeatureOptions) -> None:
        """Declared types apply to the features first seen from now on."""
        self.options = options
        self._tally[k.MAX_FEATURES] = options.max_features
        self._tally[k.MAX_CATEGORIES] = options.max_categories

    def encode(self, rows: Rows, learn: Bools) -> Iterator[Encoded]:
        """Encode every row. Those marked in `learn` may add columns, between two runs."""
        row, count = 0, len(learn)
        while row < count:
            row, X, kept, refusals, wishes, missing, unknown = k.encode(
                self._features, self._columns, self._candidates, self._tally,
                rows.starts, rows.name, rows.number, rows.text, rows.is_array,
                rows.names.hashes, rows.texts.hashes, rows.texts.numbers,
                learn, row,
            )  # fmt: skip
            faults: Faults = {}
            if refusals is not None:
                faults = {r: self._fault(rows, r, why, at) for r, why, at in refusals.tolist()}
            yield Encoded(X, kept, self.columns, faults, missing, unknown)
            if wishes is not None:
                self._grant(rows, wishes.tolist())

    def encode_plain(self, features: dict[Any, Any], learn: bool) -> Floats | None:
        """A shortcut for one event that is plain (see plain.py), or else None."""
        if self._plain is None or self._plain.columns is not self.columns:
            self._plain = PlainReader(self.columns, self._columns[:, k.HASH])
        X = self._plain.read(features)
        if learn and X is not None:
            k.count_learnt(self._candidates, self._tally)
        return X

    @property
    def array_length(self) -> int:
        """Of the arrays that have been learnt, or 0 if every event had names."""
        return int(self._tally[k.ARRAY_LENGTH])

    def _fault(self, rows: Rows, row: int, why: int, entry: int) -> Fault:
        width = rows.starts[row + 1] - rows.starts[row]
        if why == k.NOTHING_KNOWN:
            return Fault("no_known_feature", "the event has no feature that the model knows")
        if why == k.WRONG_LENGTH:
            expected = self._tally[k.ARRAY_LENGTH]
            return Fault("bad_feature", f"'features' has {width} elements, not {expected}")
        if why == k.TOO_MANY:
            limit = self.options.max_features
            return Fault("over_limit", f"{width} features is over features.max_features={limit}")
        name = quoted(rows.names.strings[rows.name[entry]])
        if why == k.NOT_A_NUMBER:
            return Fault("bad_feature", f"feature {name} is numeric, and its text is not a number")
        return Fault("bad_feature", f"feature {name} is not a number, string, boolean or null")

    def _grant(self, rows: Rows, wishes: list[list[int]]) -> None:
        def name_of(wish: list[int]) -> tuple[int, str]:
            name = rows.names.strings[rows.name[wish[1]]]
            return len(name), name

        # By name, so that the order of a message's keys does not matter; x2 comes before x10.
        for what, entry, column in sorted(wishes, key=name_of):
            name = rows.names.strings[rows.name[entry]]
            name_hash = rows.names.hashes[rows.name[entry]]
            text = rows.text[entry] if len(rows.text) else NOT_TEXT
            if what == k.NAME:
                value = rows.texts.strings[text] if text >= 0 else f"{rows.number[entry]:.18g}"
                named = replace(self.columns[column], category=value)
                self.columns = (*self.columns[:column], named, *self.columns[column + 1 :])
                continue
            place = int(np.searchsorted(self._features[:, k.HASH], name_hash))
            if what == k.NEW_FEATURE:
                if len(self._features) >= self.options.max_features:
                    continue
                found = self._type_of(name, text)
                feature = [name_hash, found, k.NONE, k.NONE]
                self._features = np.insert(self._features, place, feature, axis=0)
                what = k.NEW_NUMBER if found == k.NUMBER else k.NEW_CATEGORY
            if what == k.NEW_NUMBER:
                self._add_column(name, place, None)
            else:
                value_hash = (
                    rows.texts.hashes[text] if text >= 0 else hash_number(rows.number[entry])
                )
                self._add_column(name, place, value_hash)

    def _type_of(self, name: str, text: int) -> int:
        declared = declared_type(name, self.options)
        if declared == "categorical":
            return k.CATEGORY
        return k.NUMBER if text == NOT_TEXT or declared == "numeric" else k.TEXT

    def _add_column(self, name: str, place: int, category_hash: int | None) -> None:
        feature, is_indicator = self._features[place], category_hash is not None
        column = [category_hash or 0, feature[k.FIRST_CATEGORY], 0]
        feature[k.FIRST_CATEGORY if is_indicator else k.NUMBER_COLUMN] = len(self.columns)
        self._columns = np.append(self._columns, [column], axis=0)
        self.columns += (Column(name, is_indicator),)

    def state(self) -> State:
        seen, window, array_length = self._tally[:3].tolist()
        state = {
            "names": [[c.feature, c.is_indicator, c.category] for c in self.columns],
            "features": to_table(self._features.view(FEATURE).ravel()),
            "columns": to_table(self._columns.view(COLUMN).ravel()),
            "candidates": to_table(self._candidates.view(CANDIDATE).ravel()),
            "seen": seen,
            "window": window,
            "array_length": array_length,
        }
        return stamped("encoder", state)

    def load(self, state: State) -> None:
        state = upgraded("encoder", state)
        self.columns = tuple(Column(*fields) for fields in state["names"])
        self._features = from_table(state["features"], FEATURE).view(np.int64).reshape(-1, 4)
        self._columns = from_table(state["columns"], COLUMN).view(np.int64).reshape(-1, 3)
        self._candidates = from_table(state["candidates"], CANDIDATE).view(np.int64).reshape(-1, 2)
        self._tally[:3] = state["seen"], state["window"], state["array_length"]
