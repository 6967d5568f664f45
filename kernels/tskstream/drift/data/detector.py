"""The `data` detector: reports features whose mean, spread, shares or missing rate moved."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tskstream.drift.data.alarms import judge
from tskstream.drift.data.levels import BLOCK, SIGNAL, WINDOWS
from tskstream.drift.data.report import report
from tskstream.drift.data.tallies import MISSING, TALLY, add_rows, close_block, effect_of
from tskstream.drift.episode import Detector, new_episode, stamps_of, time_of, turns
from tskstream.drift.finding import Finding
from tskstream.drift.options import DriftOptions
from tskstream.features.columns import Column
from tskstream.numerics.arrays import Floats, Ints, padded
from tskstream.numerics.jit import Fields, kernel
from tskstream.numerics.structs import Structs


class DataArrays(NamedTuple):
    episode: Structs  # (1)
    tallies: Structs  # (columns)
    signals: Structs  # (3 × columns) each column's VALUE, SPREAD and MISSING


class DataDetector(Detector):
    kind = "data"
    _arrays: DataArrays

    def __init__(self) -> None:
        super().__init__(DataArrays(new_episode(), np.zeros(0, TALLY), np.zeros(0, SIGNAL)))

    def update(
        self, X: Floats, columns: Sequence[Column], times: Ints | None, options: DriftOptions
    ) -> list[Finding]:
        """Take rows of raw inputs, with NaN for missing, and their record times in ms."""
        known = len(self._arrays.tallies)
        if X.shape[1] != len(columns) or len(columns) < known:
            raise ValueError(
                f"X has {X.shape[1]} columns, but {max(len(columns), known)} are known"
            )
        stamps, limits = stamps_of(times, len(X)), self._limits_of(options)
        if len(columns) > known:
            self._grow(columns)
        arrays, findings, row = self._arrays, [], -1
        while (row := _advance(tuple(arrays), limits, X, stamps, row + 1)) < len(X):
            findings.append(self._finding(row, report(arrays.episode[0], arrays.signals, columns)))
        return findings

    def _grow(self, columns: Sequence[Column]) -> None:
        tallies = padded(self._arrays.tallies, (len(columns),))
        signals = padded(self._arrays.signals, (3 * len(columns),))
        firsts: dict[str, int] = {}
        tallies["is_indicator"] = [column.is_indicator for column in columns]
        tallies["first"] = [
            firsts.setdefault(column.feature, index) if column.is_indicator else index
            for index, column in enumerate(columns)
        ]
        self._arrays = self._arrays._replace(tallies=tallies, signals=signals)


@kernel
def _advance(array_fields: Fields, limits: Structs, X: Floats, times: Ints, start: int) -> int:
    """Take rows from `start` until the episode starts or ends. Returns that row, or len(X)."""
    arrays = DataArrays(*array_fields)
    episode, tallies, signals = arrays.episode[0], arrays.tallies, arrays.signals
    shift, share = limits[0].min_shift, limits[0].min_share_change
    scratch = np.empty(WINDOWS)
    while start < len(X):
        stop = min(len(X), start + BLOCK - int(episode.seen) % BLOCK)
        for column in range(len(tallies)):
            add_rows(X, start, stop, column, tallies[column])
        episode.seen += stop - start
        start = stop
        if int(episode.seen) % BLOCK:
            break
        close_block(tallies, signals, episode.seen, shift, share, scratch)
        time = time_of(times, stop - 1)
        episode.drifting = False
        for index in range(len(signals)):
            signal = signals[index]
            is_share = index % 3 == MISSING or tallies[index // 3].is_indicator > 0
            judge(signal, effect_of(signal, is_share, shift, share), episode, time)
            if signal.moved:
                episode.drifting = True
        if turns(episode, time, limits[0].cool_down_seconds):
            return stop - 1
    return len(X)
