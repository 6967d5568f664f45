"""The numbers that every format gives: 64-bit integers, finite floats, and NaN for missing."""

import sys
from typing import Any

# As a feature it is missing, like any NaN. As an id it is refused, since one was meant.
OUT_OF_RANGE = float("nan")


def in_range(number: float) -> float:
    if abs(number) > sys.float_info.max:
        return OUT_OF_RANGE
    return number if -(2**63) <= number < 2**64 else float(number)


def is_missing(value: Any) -> bool:
    """Whether the producer itself sent NaN."""
    return value != value and value is not OUT_OF_RANGE
