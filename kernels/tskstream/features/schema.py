"""The arrays in which the encoder keeps what it knows, and what its kernel says about a row."""

from typing import NamedTuple

import numpy as np

from tskstream.numerics.structs import Structs, integer_struct_type

NONE = -1  # in place of a feature, a column or a note
CANDIDATE_SLOTS = 512

# A feature's `type`. TEXT began as strings, and gains a column of numbers if numbers come.
NUMBER, TEXT, CATEGORY = range(3)
FEATURE = integer_struct_type("hash", "type", "number_column", "first_category")
# A feature's indicators form a chain. `sightings` counts a category's until it has been named.
COLUMN = integer_struct_type("hash", "next_category", "sightings")
# A feature or a category that is not yet frequent enough for a column.
CANDIDATE = integer_struct_type("key", "sightings")
# Rows learnt, rows that the candidates' sightings cover, and the length of events that are arrays.
COUNTS = ("seen", "window", "array_length")
TALLY = integer_struct_type(*COUNTS, "horizon", "max_features", "max_categories")

# A note's `what` is a reason to refuse its row, or else a change that the row asks of the schema.
REFUSALS = NOT_A_NUMBER, NOT_A_VALUE, NOTHING_KNOWN, WRONG_LENGTH, TOO_MANY = range(5)
NEW_FEATURE, NEW_CATEGORY, NEW_NUMBER, NAME = range(5, 9)
NOTE = integer_struct_type("what", "row", "entry", "column")


class Schema(NamedTuple):
    features: Structs  # sorted by hash
    columns: Structs
    candidates: Structs
    tally: Structs  # (1)


def new_schema() -> Schema:
    candidates = np.zeros(CANDIDATE_SLOTS, CANDIDATE)
    return Schema(np.zeros(0, FEATURE), np.zeros(0, COLUMN), candidates, np.zeros(1, TALLY))
