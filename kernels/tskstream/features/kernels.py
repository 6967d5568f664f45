"""Encodes rows one after another, and stops at each row that should change the schema.

So the schema changes at the same event however the stream was cut into batches.
"""

import numpy as np

from tskstream.batches.rows import NOT_TEXT, UNUSABLE
from tskstream.batches.texts import hash_number
from tskstream.features.columns import LARGEST_INPUT
from tskstream.numerics.arrays import Bools, Floats, Ints, Ints32
from tskstream.numerics.jit import kernel

# A row of `features`, which is sorted by HASH. NONE stands for no column.
HASH, TYPE, NUMBER_COLUMN, FIRST_CATEGORY = range(4)
NUMBER, TEXT, CATEGORY = range(3)  # TEXT began as strings, and gains a number if numbers come
NONE = -1
# A row of `columns`: the value's HASH, the feature's next indicator, and sightings until named.
NEXT, SIGHTINGS = 1, 2
# `tally`: rows learnt, rows in the candidates' window, the arrays' length, and then the limits.
SEEN, WINDOW, ARRAY_LENGTH, HORIZON, MAX_FEATURES, MAX_CATEGORIES = range(6)
# Why a row is refused, and what a row wishes for.
NOT_A_NUMBER, NOT_A_VALUE, NOTHING_KNOWN, WRONG_LENGTH, TOO_MANY = range(5)
NEW_FEATURE, NEW_CATEGORY, NEW_NUMBER, NAME = range(4)

YOUNG = 20  # until this many rows, a row with no known feature founds the schema
FEWEST_SIGHTINGS, SMALLEST_SHARE, LONGEST_WINDOW = 5, 0.005, 4096
SIGHTINGS_TO_NAME = 30
CANDIDATE_SLOTS = 512
_UNRESOLVED = -2


@kernel
def _is_frequent(candidates: Ints, key: int, window: int) -> bool:
    """Count a sighting in a fixed table, where rare keys wear each other away."""
    weakest = first = (key ^ (key >> 29)) & (CANDIDATE_SLOTS - 4)
    for slot in range(first, first + 4):
        if candidates[slot, 0] == key:
            candidates[slot, 1] += 1
            if candidates[slot, 1] < max(FEWEST_SIGHTINGS, SMALLEST_SHARE * window):
                return False
            candidates[slot, 1] = 0
            return True
        if candidates[slot, 1] < candidates[weakest, 1]:
            weakest = slot
    if candidates[weakest, 1] > 1:
        candidates[weakest, 1] -= 1
    else:
        candidates[weakest, 0], candidates[weakest, 1] = key, 1
    return False


@kernel
def count_learnt(candidates: Ints, tally: Ints) -> None:
    """Count a row, and let old sightings fade."""
    tally[SEEN] += 1
    tally[WINDOW] += 1
    if tally[WINDOW] == LONGEST_WINDOW:
        tally[WINDOW] //= 2
        for slot in range(CANDIDATE_SLOTS):
            candidates[slot, 1] //= 2


@kernel
def _find(features: Ints, key: int) -> int:
    low, high = 0, len(features)
    while low < high:
        middle = (low + high) // 2
        if features[middle, HASH] < key:
            low = middle + 1
        else:
            high = middle
    return low if low < len(features) and features[low, HASH] == key else NONE


@kernel
def encode(
    features: Ints, columns: Ints, candidates: Ints, tally: Ints,
    starts: Ints, name: Ints32, number: Floats, text: Ints32, is_array: Bools,
    name_hashes: Ints, text_hashes: Ints, text_numbers: Floats,
    learn: Bools, row: int,
) -> tuple[int, Floats, Ints, Ints | None, Ints | None, int, int]:  # fmt: skip
    """Encode from `row` on. Only rows marked in `learn` count towards the schema.

    Returns the row to resume at, X and the rows in it, refusals as (row, why, entry), wishes as
    (what, entry, column), and how many values were missing and unknown. Having no refusals or
    wishes is None, which is much cheaper to return than an empty array.
    """
    left = len(is_array) - row
    X, kept = np.empty((left, len(columns))), np.empty(left, np.int64)
    refusals, wishes = np.empty((left, 3), np.int64), np.empty((0, 3), np.int64)
    missing = unknown = 0
    feature_of = np.full(len(name_hashes), _UNRESOLVED)
    has_text, encoded, refused, wished = len(text) > 0, 0, 0, 0
    while row < len(is_array) and not wished:
        start, stop = starts[row], starts[row + 1]
        why, culprit, known = NONE, start, 0
        for entry in range(start, stop):
            f = feature_of[name[entry]]
            if f == _UNRESOLVED:
                f = feature_of[name[entry]] = _find(features, name_hashes[name[entry]])
            known += f != NONE
            t = text[entry] if has_text else NOT_TEXT
            if t == UNUSABLE:
                why, culprit = NOT_A_VALUE, entry
            elif t >= 0 and f != NONE and features[f, TYPE] == NUMBER and np.isnan(text_numbers[t]):
                why, culprit = NOT_A_NUMBER, entry
        is_open = learn[row] and tally[SEEN] < tally[HORIZON]
        has_room = len(features) < tally[MAX_FEATURES]
        if stop - start > tally[MAX_FEATURES]:
            why = TOO_MANY
        elif is_array[row] and tally[ARRAY_LENGTH] not in (0, stop - start):
            why = WRONG_LENGTH
        if learn[row] and len(wishes) < min(stop - start, tally[MAX_FEATURES]):
            wishes = np.empty((stop - start, 3), np.int64)
        if why == NONE and not known:
            why = NOTHING_KNOWN
            for entry in range(start, stop if is_open and has_room and tally[SEEN] < YOUNG else 0):
                if (has_text and text[entry] >= 0) or not np.isnan(number[entry]):
                    wishes[wished, 0], wishes[wished, 1] = NEW_FEATURE, entry
                    wished += 1
            if wished:
                break  # this row is encoded again once its features exist
        if why != NONE:
            refusals[refused, 0], refusals[refused, 1], refusals[refused, 2] = row, why, culprit
            refused += 1
            row += 1
            continue

        for column in range(len(columns)):
            X[encoded, column] = np.nan
        present = 0
        for entry in range(start, stop):
            f, t = feature_of[name[entry]], text[entry] if has_text else NOT_TEXT
            value = text_numbers[t] if t >= 0 else number[entry]
            if t < 0 and np.isnan(value):
                continue
            present += f != NONE
            if f != NONE and features[f, TYPE] == NUMBER:
                value = min(max(value, -LARGEST_INPUT), LARGEST_INPUT)
                X[encoded, features[f, NUMBER_COLUMN]] = value
                continue
            wish = match = NONE
            if f == NONE:
                unknown += 1
                key = name_hashes[name[entry]]
                if is_open and has_room and _is_frequent(candidates, key, tally[WINDOW]):
                    wish = NEW_FEATURE
            else:
                key = text_hashes[t] if t >= 0 else hash_number(value)
                column, categories = features[f, FIRST_CATEGORY], 0
                while column != NONE:
                    X[encoded, column] = columns[column, HASH] == key
                    match = column if columns[column, HASH] == key else match
                    column, categories = columns[column, NEXT], categories + 1
                if match != NONE:
                    if learn[row] and columns[match, SIGHTINGS] < SIGHTINGS_TO_NAME:
                        columns[match, SIGHTINGS] += 1
                        wish = NAME if columns[match, SIGHTINGS] == SIGHTINGS_TO_NAME else NONE
                elif features[f, NUMBER_COLUMN] != NONE and not np.isnan(value):
                    value = min(max(value, -LARGEST_INPUT), LARGEST_INPUT)
                    X[encoded, features[f, NUMBER_COLUMN]] = value
                else:
                    unknown += 1
                    if is_open and features[f, TYPE] == TEXT and (t < 0 or value % 1 > 0):
                        wish = NEW_NUMBER
                    elif is_open and categories < tally[MAX_CATEGORIES]:
                        pair = key * 31 + features[f, HASH]
                        wish = (
                            NEW_CATEGORY if _is_frequent(candidates, pair, tally[WINDOW]) else NONE
                        )
            if wish != NONE:
                wishes[wished, 0], wishes[wished, 1], wishes[wished, 2] = wish, entry, match
                wished += 1
        missing += len(features) - present
        if learn[row]:
            count_learnt(candidates, tally)
            if is_array[row]:
                tally[ARRAY_LENGTH] = stop - start
        kept[encoded] = row
        encoded += 1
        row += 1
    some_refusals = refusals[:refused] if refused else None
    some_wishes = wishes[:wished] if wished else None
    return row, X[:encoded], kept[:encoded], some_refusals, some_wishes, missing, unknown
