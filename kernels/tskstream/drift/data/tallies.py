"""Sums each column over a block of rows, and hands the sums to the column's three signals."""

import numpy as np

from tskstream.drift.data.levels import (
    BLOCK,
    BLOCKS,
    FIRST_WINDOWS,
    WINDOWS,
    add_block,
    assume,
    restart,
)
from tskstream.numerics.arrays import Floats
from tskstream.numerics.jit import kernel
from tskstream.numerics.structs import Struct, Structs, struct_type

# For an indicator, VALUE is its category's share, and SPREAD the share of the feature's categories
# that have no column. For a number, SPREAD is the mean gap between one value and the next.
VALUE, SPREAD, MISSING = range(3)

# `first` is the column that carries the signals of the feature as a whole.
TALLY = struct_type(
    *("is_indicator", "first", "awake", "rises", "falls"),
    *("present", "count", "origin", "last", "total", "squares", "gaps", "gap_squares", "known"),
)


@kernel
def add_rows(X: Floats, start: int, stop: int, column: int, tally: Struct) -> None:
    count, total, squares = tally.count, tally.total, tally.squares
    gaps, gap_squares, last, origin = tally.gaps, tally.gap_squares, tally.last, tally.origin
    for row in range(start, stop):
        value = X[row, column]
        if np.isnan(value):
            continue
        if count == 0 and not tally.is_indicator:
            origin = last = value  # sums from here keep their precision near 1.7e12
        count += 1
        total += value - origin
        squares += (value - origin) ** 2
        gaps += abs(value - last)
        gap_squares += (value - last) ** 2
        last = value
    tally.present += count - tally.count
    tally.count, tally.total, tally.squares = count, total, squares
    tally.gaps, tally.gap_squares, tally.last, tally.origin = gaps, gap_squares, last, origin


@kernel
def effect_of(signal: Struct, is_share: bool, shift: float, share: float) -> float:
    return share if is_share else float(shift * np.sqrt(signal.variance))


@kernel
def _add_share(signal: Struct, part: float, count: float, effect: float, scratch: Floats) -> None:
    share = min(max(part / count, 0.0), 1.0)
    add_block(signal, share, share * (1 - share), count, effect, scratch)


@kernel
def _add_number(
    tally: Struct, value: Struct, spread: Struct, shift: float, scratch: Floats
) -> None:
    count = tally.count
    mean, gap = tally.total / count, tally.gaps / (count - 1)
    variance, effect = (
        max(tally.squares / count - mean**2, 0.0),
        effect_of(value, False, shift, 0.0),
    )
    add_block(value, tally.origin + mean, variance, count, effect, scratch)
    variance = max(tally.gap_squares / (count - 1) - gap**2, 0.0)
    # Neighbouring gaps share a value, so they count for half.
    add_block(spread, gap, variance, count / 2, effect_of(spread, False, shift, 0.0), scratch)

    windows = int(value.windows)
    if value.blocks == 0 and windows > 1:
        change = value.means[(windows - 1) % WINDOWS] - value.means[(windows - 2) % WINDOWS]
        tally.rises += change > 0
        tally.falls += change < 0
    # A column that has nearly always moved one way is a counter or a clock, and has no level.
    if max(tally.rises, tally.falls) > 3 + 8 * min(tally.rises, tally.falls):
        restart(value, value.level)
        restart(spread, spread.level)


@kernel
def close_block(
    tallies: Structs, signals: Structs, seen: float, shift: float, share: float, scratch: Floats
) -> None:
    """A column sleeps until it holds something, so it does not matter how early it was added."""
    # Backwards, so that a feature's first column has heard from the others.
    for column in range(len(tallies) - 1, -1, -1):
        tally, first = tallies[column], tallies[int(tallies[column].first)]
        value, spread = signals[3 * column + VALUE], signals[3 * column + SPREAD]
        missing, leads = signals[3 * column + MISSING], tally.first == column
        if not tally.awake and (tally.present if leads else tally.total):
            tally.awake = True
            if leads and seen > FIRST_WINDOWS * BLOCKS * BLOCK:
                assume(missing, 1.0)
            if not leads and signals[3 * int(tally.first) + VALUE].windows >= FIRST_WINDOWS:
                assume(value, 0.0)
        if leads and tally.awake:
            _add_share(missing, BLOCK - tally.present, float(BLOCK), share, scratch)
        tally.present = 0.0
        if first.count < 0.75 * BLOCK:  # a feature that is often missing fills its block later
            continue
        if tally.is_indicator:
            first.known += tally.total
            if tally.awake:
                _add_share(value, tally.total, first.count, share, scratch)
            if leads:
                _add_share(spread, tally.count - tally.known, tally.count, share, scratch)
                # This share also falls as categories get columns, which is no news.
                if min(spread.fast.evidence, spread.slow.evidence) < 0 and not spread.moved:
                    restart(spread, spread.level)
        else:
            _add_number(tally, value, spread, shift, scratch)
        tally.count = tally.total = tally.squares = 0.0
        tally.gaps = tally.gap_squares = tally.known = 0.0
