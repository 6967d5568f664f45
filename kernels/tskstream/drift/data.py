"""The `data` detector: reports features whose mean, spread, shares or missing rate moved."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from tskstream.arrays import Floats, Ints, padded
from tskstream.columns import Column
from tskstream.drift import levels
from tskstream.drift.data_report import MISSING, SPREAD, VALUE, report
from tskstream.drift.episode import EPISODE, NO_TIMES, Monitor, time_of, turns
from tskstream.drift.finding import Finding
from tskstream.drift.levels import BLOCK, SIGNAL
from tskstream.drift.options import DriftOptions
from tskstream.drift.records import Record, Records, record_type
from tskstream.jit import kernel

# Sums over the block being filled. Values are taken from `origin`, which keeps their precision.
# `first` is the feature's first column, which carries the signals of the feature as a whole.
TALLY = record_type(
    *("is_indicator", "first", "awake", "present", "last", "origin"),
    *("count", "total", "squares", "gaps", "gap_squares", "known"),
)


class DataMonitor(Monitor):
    kind = "data"
    layout: ClassVar[dict[str, np.dtype[Any]]] = {
        "episode": EPISODE,
        "tallies": TALLY,
        "signals": SIGNAL,
    }

    def __init__(self) -> None:
        super().__init__()
        self._tallies: Records = np.zeros(0, TALLY)
        self._signals: Records = np.zeros(0, SIGNAL)  # three a column

    def update(
        self, X: Floats, columns: Sequence[Column], times: Ints | None, options: DriftOptions
    ) -> list[Finding]:
        """Take rows of raw inputs, with NaN for missing, and their record times in ms."""
        if len(columns) > len(self._tallies):
            self._grow(columns)
        stamps = NO_TIMES if times is None else times
        if X.shape[1] != len(self._tallies) or (times is not None and len(times) != len(X)):
            raise ValueError("X needs every column seen so far, and one time for each row")
        state = self._episode, self._tallies, self._signals
        limits = options.min_shift, options.min_share_change, options.cool_down_seconds
        return self._findings(
            len(X),
            lambda start: _advance(X, stamps, start, *state, *limits),
            lambda: report(self._episode[0], self._signals, columns),
        )

    def _grow(self, columns: Sequence[Column]) -> None:
        self._tallies = padded(self._tallies, (len(columns),))
        self._signals = padded(self._signals, (3 * len(columns),))
        firsts: dict[tuple[str, bool], int] = {}
        self._tallies["first"] = [
            firsts.setdefault((column.feature, column.is_indicator), index)
            for index, column in enumerate(columns)
        ]
        indicators = [column.is_indicator for column in columns]
        self._tallies["is_indicator"] = indicators
        self._signals["is_share"] = np.repeat(indicators, 3)
        self._signals["is_share"][MISSING::3] = True


@kernel
def _tally(X: Floats, start: int, stop: int, column: int, tally: Record) -> None:
    count, total, squares = tally.count, tally.total, tally.squares
    gaps, gap_squares, last, origin = tally.gaps, tally.gap_squares, tally.last, tally.origin
    for row in range(start, stop):
        value = X[row, column]
        if np.isnan(value):
            continue
        if count == 0 and not tally.is_indicator:
            origin = last = value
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
def _add_share(signal: Record, part: float, count: float, effect: float, scratch: Floats) -> None:
    share = part / count
    levels.add_block(signal, share, share * (1 - share), count, effect, scratch)


@kernel
def _close_block(
    tallies: Records, signals: Records, seen: float, shift: float, share: float, scratch: Floats
) -> None:
    """Hand each column's sums to its signals.

    A column sleeps until it holds something, so it makes no difference how early it was added.
    """
    late = seen > levels.FIRST_WINDOWS * levels.BLOCKS * BLOCK
    # Backwards, so that a feature's first column has heard from the others.
    for column in range(len(tallies) - 1, -1, -1):
        tally = tallies[column]
        first = tallies[int(tally.first)]
        leads = tally.first == column
        value, spread = signals[3 * column + VALUE], signals[3 * column + SPREAD]
        missing = signals[3 * column + MISSING]
        if not tally.awake and (tally.present if leads else tally.total):
            tally.awake = True
            if leads and late:
                levels.assume(missing, 1.0)
            if not leads and signals[3 * int(tally.first) + VALUE].windows >= levels.FIRST_WINDOWS:
                levels.assume(value, 0.0)
        if leads and tally.awake:
            _add_share(missing, BLOCK - tally.present, float(BLOCK), share, scratch)
        tally.present = 0.0
        count = first.count
        if count < BLOCK * 0.75:  # a feature that is often missing takes longer to fill a block
            continue
        if tally.is_indicator:
            first.known += tally.total
            if tally.awake:
                _add_share(value, min(tally.total, count), count, share, scratch)
            if leads:
                _add_share(spread, max(count - tally.known, 0.0), count, share, scratch)
        else:
            value.muted = spread.muted = levels.is_clock(value)
            mean, gap = tally.total / count, tally.gaps / (count - 1)
            variance = max(tally.squares / count - mean**2, 0.0)
            levels.add_block(value, tally.origin + mean, variance, count, shift, scratch)
            variance = max(tally.gap_squares / (count - 1) - gap**2, 0.0)
            # Neighbouring gaps share a value, so they count for half.
            levels.add_block(spread, gap, variance, count / 2, shift, scratch)
        tally.count = tally.total = tally.squares = 0.0
        tally.gaps = tally.gap_squares = tally.known = 0.0


@kernel
def _advance(
    X: Floats,
    times: Ints,
    start: int,
    episodes: Records,
    tallies: Records,
    signals: Records,
    shift: float,
    share: float,
    cool_down: float,
) -> int:
    episode = episodes[0]
    scratch = np.empty(levels.WINDOWS)
    while start < len(X):
        stop = min(len(X), start + BLOCK - int(episode.seen) % BLOCK)
        for column in range(len(tallies)):
            _tally(X, start, stop, column, tallies[column])
        episode.seen += stop - start
        start = stop
        if int(episode.seen) % BLOCK:
            break
        _close_block(tallies, signals, episode.seen, shift, share, scratch)
        time = time_of(times, stop - 1)
        episode.drifting = False
        for index in range(len(signals)):
            signal = signals[index]
            levels.judge(signal, share if signal.is_share else shift, episode, time)
            if signal.moved:
                episode.drifting = True
        if turns(episode, time, cool_down):
            for index in range(len(signals)):
                levels.describe_if_moving(signals[index])
            return stop - 1
    return len(X)
