"""The schema found so far: features, their types, and their frequent categories."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tskstream.batches.faults import Fault, Faults, quoted
from tskstream.batches.rows import NOT_TEXT, Rows
from tskstream.batches.texts import hash_number
from tskstream.features import kernels
from tskstream.features import schema as s
from tskstream.features.columns import Column
from tskstream.features.options import FeatureOptions, declared_type
from tskstream.features.plain import PlainEncoder
from tskstream.numerics.arrays import Bools, Floats, Ints, State
from tskstream.numerics.structs import from_table, inserted, struct_of, to_table
from tskstream.storage.migrations import stamped, upgraded

_NEVER = 2**62


@dataclass(slots=True)
class Encoded:
    """A run of rows under one schema."""

    X: Floats
    rows: Ints  # where each row of X stood in the batch
    columns: tuple[Column, ...]
    faults: Faults
    missing: int  # values of known features that were absent or null
    unknown: int  # values of features and categories that have no column


class _Note(NamedTuple):
    what: int
    row: int
    entry: int
    column: int


class Encoder:
    def __init__(self, options: FeatureOptions, horizon: int | None = None) -> None:
        """No column is added after `horizon` learnt rows."""
        self.columns: tuple[Column, ...] = ()
        self._plain: PlainEncoder | None = None
        self._uncounted = 0  # plain events that the schema will count when it is next used
        self._schema = s.new_schema()
        self._schema.tally["horizon"] = _NEVER if horizon is None else horizon
        self.configure(options)

    def configure(self, options: FeatureOptions) -> None:
        """Declared types apply to the features first seen from now on."""
        self.options = options
        self._schema.tally["max_features"] = options.max_features
        self._schema.tally["max_categories"] = options.max_categories

    def encode(self, rows: Rows, learn: Bools) -> Iterator[Encoded]:
        """Encode every row. Those marked in `learn` may add columns, between two runs."""
        if self._uncounted:
            self._count_plain()
        row, count, entries = 0, len(learn), kernels.entries_of(rows)
        while row < count:
            row, X, kept, notes, missing, unknown = kernels.encode(
                tuple(self._schema), entries, learn, row
            )
            if notes is None:
                yield Encoded(X, kept, self.columns, {}, missing, unknown)
                continue
            faults: Faults = {}
            wishes = []
            for note in map(_Note, *(notes[name].tolist() for name in _Note._fields)):
                if note.what in s.REFUSALS:
                    faults[note.row] = self._fault(rows, note)
                else:
                    wishes.append(note)
            yield Encoded(X, kept, self.columns, faults, missing, unknown)
            self._grant(rows, wishes)

    def encode_plain(self, features: dict[Any, Any], learn: bool) -> Floats | None:
        """A shortcut for one event that is plain (see plain.py), or else None."""
        if self._plain is None or self._plain.columns is not self.columns:
            self._plain = PlainEncoder(self.columns, self._schema.columns["hash"])
        X = self._plain.read(features)
        if learn and X is not None:
            self._uncounted += 1
        return X

    def _count_plain(self) -> None:
        kernels.count_learnt(tuple(self._schema), self._uncounted)
        self._uncounted = 0

    @property
    def array_length(self) -> int:
        """Of the arrays that have been learnt, or 0 if every event had names."""
        return int(self._schema.tally["array_length"][0])

    def _fault(self, rows: Rows, note: _Note) -> Fault:
        width = rows.starts[note.row + 1] - rows.starts[note.row]
        if note.what == s.NOTHING_KNOWN:
            return Fault("no_known_feature", "the event has no feature that the model knows")
        if note.what == s.WRONG_LENGTH:
            return Fault("bad_feature", f"'features' has {width} elements, not {self.array_length}")
        if note.what == s.TOO_MANY:
            limit = self.options.max_features
            return Fault("over_limit", f"{width} features is over features.max_features={limit}")
        name = quoted(rows.names.strings[rows.name[note.entry]])
        if note.what == s.NOT_A_NUMBER:
            return Fault("bad_feature", f"feature {name} is numeric, and its text is not a number")
        return Fault("bad_feature", f"feature {name} is not a number, string, boolean or null")

    def _grant(self, rows: Rows, wishes: list[_Note]) -> None:
        def name_of(wish: _Note) -> tuple[int, str]:
            name = rows.names.strings[rows.name[wish.entry]]
            return len(name), name

        # By name, so that the order of a message's keys does not matter; x2 comes before x10.
        for what, _, entry, column in sorted(wishes, key=name_of):
            name = rows.names.strings[rows.name[entry]]
            name_hash = rows.names.hashes[rows.name[entry]]
            text = rows.text[entry] if len(rows.text) else NOT_TEXT
            if what == s.NAME:
                value = rows.texts.strings[text] if text >= 0 else f"{rows.number[entry]:.18g}"
                named = replace(self.columns[column], category=value)
                self.columns = (*self.columns[:column], named, *self.columns[column + 1 :])
                continue
            features = self._schema.features
            place = int(np.searchsorted(features["hash"], name_hash))
            if what == s.NEW_FEATURE:
                if len(features) >= self.options.max_features:
                    continue
                found = self._type_of(name, text)
                new = struct_of(
                    s.FEATURE,
                    hash=name_hash,
                    type=found,
                    number_column=s.NONE,
                    first_category=s.NONE,
                )
                self._schema = self._schema._replace(features=inserted(features, place, new))
                what = s.NEW_NUMBER if found == s.NUMBER else s.NEW_CATEGORY
            if what == s.NEW_NUMBER:
                self._add_column(name, place, None)
            else:
                value_hash = (
                    rows.texts.hashes[text] if text >= 0 else hash_number(rows.number[entry])
                )
                self._add_column(name, place, value_hash)

    def _type_of(self, name: str, text: int) -> int:
        declared = declared_type(name, self.options)
        if declared == "categorical":
            return s.CATEGORY
        return s.NUMBER if text == NOT_TEXT or declared == "numeric" else s.TEXT

    def _add_column(self, name: str, place: int, category_hash: int | None) -> None:
        feature, columns = self._schema.features[place], self._schema.columns
        is_indicator = category_hash is not None
        new = struct_of(s.COLUMN, hash=category_hash or 0, next_category=feature["first_category"])
        feature["first_category" if is_indicator else "number_column"] = len(columns)
        self._schema = self._schema._replace(columns=inserted(columns, len(columns), new))
        self.columns += (Column(name, is_indicator),)

    def state(self) -> State:
        if self._uncounted:
            self._count_plain()
        schema = self._schema
        state = {
            "names": [[c.feature, c.is_indicator, c.category] for c in self.columns],
            "features": to_table(schema.features),
            "columns": to_table(schema.columns),
            "candidates": to_table(schema.candidates),
            **{name: schema.tally[name].item() for name in s.COUNTS},
        }
        return stamped("encoder", state)

    def load(self, state: State) -> None:
        """Its limits stay those that it was made or configured with."""
        state = upgraded("encoder", state)
        self.columns, self._uncounted = tuple(Column(*fields) for fields in state["names"]), 0
        self._schema = self._schema._replace(
            features=from_table(state["features"], s.FEATURE),
            columns=from_table(state["columns"], s.COLUMN),
            candidates=from_table(state["candidates"], s.CANDIDATE),
        )
        for name in s.COUNTS:
            self._schema.tally[name] = state[name]
