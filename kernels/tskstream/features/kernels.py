"""Encodes rows one after another, and stops at each row that should change the schema.

So the schema changes at the same event however the stream was cut into batches.
"""

from typing import Any, NamedTuple

import numpy as np

from tskstream.batches.rows import NOT_TEXT, UNUSABLE, Rows
from tskstream.batches.texts import hash_number
from tskstream.features.columns import LARGEST_INPUT
from tskstream.features.schema import (
    CANDIDATE_SLOTS,
    NAME,
    NEW_CATEGORY,
    NEW_FEATURE,
    NEW_NUMBER,
    NONE,
    NOT_A_NUMBER,
    NOT_A_VALUE,
    NOTE,
    NOTHING_KNOWN,
    NUMBER,
    TEXT,
    TOO_MANY,
    WRONG_LENGTH,
    Schema,
)
from tskstream.numerics.arrays import Bools, Floats, Ints, Ints32
from tskstream.numerics.jit import Fields, inlined, kernel
from tskstream.numerics.structs import Struct, Structs

YOUNG = 20  # until this many rows, a row with no known feature founds the schema
FEWEST_SIGHTINGS, SMALLEST_SHARE, LONGEST_WINDOW = 5, 0.005, 4096
SIGHTINGS_TO_NAME = 30
_UNRESOLVED = -2


class Entries(NamedTuple):
    """The arrays of a `Rows`, and what is known of its strings."""

    starts: Ints
    name: Ints32
    number: Floats
    text: Ints32
    is_array: Bools
    name_hashes: Ints
    text_hashes: Ints
    text_numbers: Floats


def entries_of(rows: Rows) -> Fields:
    return (
        rows.starts, rows.name, rows.number, rows.text, rows.is_array,
        rows.names.hashes, rows.texts.hashes, rows.texts.numbers,
    )  # fmt: skip


@inlined
def _is_frequent(schema: Schema, key: int) -> bool:
    """Count a sighting in a fixed table, where rare keys wear each other away."""
    first = (key ^ (key >> 29)) & (CANDIDATE_SLOTS - 4)
    weakest = schema.candidates[first]
    for slot in range(first, first + 4):
        candidate = schema.candidates[slot]
        if candidate.key == key:
            candidate.sightings += 1
            if candidate.sightings < max(FEWEST_SIGHTINGS, SMALLEST_SHARE * schema.tally[0].window):
                return False
            candidate.sightings = 0
            return True
        if candidate.sightings < weakest.sightings:
            weakest = candidate
    if weakest.sightings > 1:
        weakest.sightings -= 1
    else:
        weakest.key, weakest.sightings = key, 1
    return False


@inlined
def _count_learnt(schema: Schema) -> None:
    """Count a row, and let old sightings fade."""
    tally = schema.tally[0]
    tally.seen += 1
    tally.window += 1
    if tally.window == LONGEST_WINDOW:
        tally.window //= 2
        for slot in range(len(schema.candidates)):
            schema.candidates[slot].sightings //= 2


@kernel
def count_learnt(schema_fields: Fields, rows: int) -> None:
    """For rows that were encoded elsewhere, and that teach the schema nothing else."""
    schema = Schema(*schema_fields)
    for _ in range(rows):
        _count_learnt(schema)


@inlined
def _find(features: Structs, key: int) -> int:
    low, high = 0, len(features)
    while low < high:
        middle = (low + high) // 2
        if features[middle].hash < key:
            low = middle + 1
        else:
            high = middle
    return low if low < len(features) and features[low].hash == key else NONE


@inlined
def _text(entries: Entries, entry: int) -> int:
    return int(entries.text[entry]) if len(entries.text) else NOT_TEXT


@inlined
def _refusal(schema: Schema, entries: Entries, row: int, feature_of: Ints) -> tuple[int, int]:
    """Why the row is refused, or NONE, and the entry to blame. Also looks up the row's features."""
    start, stop = entries.starts[row], entries.starts[row + 1]
    why, culprit, known = NONE, start, 0
    for entry in range(start, stop):
        name, text = entries.name[entry], _text(entries, entry)
        f = feature_of[name]
        if f == _UNRESOLVED:
            f = feature_of[name] = _find(schema.features, entries.name_hashes[name])
        known += f != NONE
        if text == UNUSABLE:
            why, culprit = NOT_A_VALUE, entry
        elif (
            text >= 0
            and f != NONE
            and schema.features[f].type == NUMBER
            and np.isnan(entries.text_numbers[text])
        ):
            why, culprit = NOT_A_NUMBER, entry
    if stop - start > schema.tally[0].max_features:
        why = TOO_MANY
    elif entries.is_array[row] and schema.tally[0].array_length not in (0, stop - start):
        why = WRONG_LENGTH
    return NOTHING_KNOWN if why == NONE and not known else why, culprit


@inlined
def _indicate(columns: Structs, feature: Struct, key: int, x: Floats) -> tuple[int, int]:
    """Set a feature's indicators. Returns the one that is on, or NONE, and how many there are."""
    match, count, column = NONE, 0, feature.first_category
    while column != NONE:
        x[column] = columns[column].hash == key
        match = column if columns[column].hash == key else match
        column, count = columns[column].next_category, count + 1
    return match, count


@inlined
def _clamped(value: float) -> float:
    return min(max(value, -LARGEST_INPUT), LARGEST_INPUT)


@inlined
def _note(notes: Structs, at: int, what: int, row: int, entry: int, column: int) -> int:
    notes[at].what, notes[at].row, notes[at].entry, notes[at].column = what, row, entry, column
    return at + 1


@kernel
def encode(
    schema_fields: Fields, entry_fields: Fields, learn: Bools, row: int
) -> tuple[int, Floats, Ints, Any, int, int]:
    """Encode from `row` on. Only rows marked in `learn` count towards the schema.

    Returns the row to resume at, X and the rows in it, the notes, and how many values were missing
    and unknown. Having no notes is None, which is much cheaper to return than an empty array.
    """
    schema, entries = Schema(*schema_fields), Entries(*entry_fields)
    features, columns, tally = schema.features, schema.columns, schema.tally[0]
    left = len(learn) - row
    X, kept = np.empty((left, len(columns))), np.empty(left, np.int64)
    notes = np.empty(left + min(tally.max_features, len(entries.name)), NOTE)
    feature_of = np.full(len(entries.name_hashes), _UNRESOLVED)
    encoded = noted = refused = missing = unknown = 0
    while row < len(learn) and noted == refused:
        start, stop = entries.starts[row], entries.starts[row + 1]
        is_open = learn[row] and tally.seen < tally.horizon
        has_room = is_open and len(features) < tally.max_features
        why, culprit = _refusal(schema, entries, row, feature_of)
        if why == NOTHING_KNOWN and has_room and tally.seen < YOUNG:
            for entry in range(start, stop):
                if _text(entries, entry) >= 0 or not np.isnan(entries.number[entry]):
                    noted = _note(notes, noted, NEW_FEATURE, row, entry, NONE)
            if noted > refused:
                break  # this row is encoded again once its features exist
        if why != NONE:
            noted = refused = _note(notes, noted, why, row, culprit, NONE)
            row += 1
            continue

        for column in range(len(columns)):
            X[encoded, column] = np.nan
        missing += len(features)
        for entry in range(start, stop):
            f, text = feature_of[entries.name[entry]], _text(entries, entry)
            value = entries.text_numbers[text] if text >= 0 else entries.number[entry]
            if text < 0 and np.isnan(value):
                continue
            if f == NONE:
                unknown += 1
                if has_room and _is_frequent(schema, entries.name_hashes[entries.name[entry]]):
                    noted = _note(notes, noted, NEW_FEATURE, row, entry, NONE)
                continue
            feature = features[f]
            missing -= 1
            if feature.type == NUMBER:
                X[encoded, feature.number_column] = _clamped(value)
                continue
            key = entries.text_hashes[text] if text >= 0 else hash_number(value)
            match, categories = _indicate(columns, feature, key, X[encoded])
            if match != NONE:
                if learn[row] and columns[match].sightings < SIGHTINGS_TO_NAME:
                    columns[match].sightings += 1
                    if columns[match].sightings == SIGHTINGS_TO_NAME:
                        noted = _note(notes, noted, NAME, row, entry, match)
            elif feature.number_column != NONE and not np.isnan(value):
                X[encoded, feature.number_column] = _clamped(value)
            else:
                unknown += 1
                may_add = is_open and categories < tally.max_categories
                if is_open and feature.type == TEXT and (text < 0 or value % 1 > 0):
                    noted = _note(notes, noted, NEW_NUMBER, row, entry, NONE)
                elif may_add and _is_frequent(schema, key * 31 + feature.hash):
                    noted = _note(notes, noted, NEW_CATEGORY, row, entry, NONE)
        if learn[row]:
            _count_learnt(schema)
            if entries.is_array[row]:
                tally.array_length = stop - start
        kept[encoded] = row
        encoded += 1
        row += 1
    return row, X[:encoded], kept[:encoded], notes[:noted] if noted else None, missing, unknown
