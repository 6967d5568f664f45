"""The `data` detector: reports features whose mean, spread, shares or missing rate moved."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from tskstream.drift.data.alarms import judge
from tskstream.drift.data.levels import BLOCK, SIGNAL, WINDOWS
from tskstream.drift.data.report import report
from tskstream.drift.data.tallies import MISSING, TALLY, add_rows, close_block, effect_of
from tskstream.drift.episode import EPISODE, Detector, stamps_of, time_of, turns
from tskstream.drift.finding import Finding
from tskstream.drift.options import DriftOptions
from tskstream.features.columns import Column
from tskstream.numerics.arrays import Floats, Ints, padded
from tskstream.numerics.jit import kernel
from tskstream.numerics.structs import Structs


class DataDetector(Detector):
    kind = "data"
    layout: ClassVar[dict[str, np.dtype[Any]]] = {
        "episode": EPISODE,
        "tallies": TALLY,
        "signals": SIGNAL,
    }

    def __init__(self) -> None:
        super().__init__()
        self._tallies: Structs = np.zeros(0, TALLY)
        self._signals: Structs = np.zeros(0, SIGNAL)  # three a column

    def update(
        self, X: Floats, columns: Sequence[Column], times: Ints | None, options: DriftOptions
    ) -> list[Finding]:
        """Take rows of raw inputs, with NaN for missing, and their record times in ms."""
        if X.shape[1] != len(columns) or len(columns) < len(self._tallies):
            known = max(len(columns), len(self._tallies))
            raise ValueError(f"X has {X.shape[1]} columns, but {known} are known")
        stamps = stamps_of(times, len(X))
        if len(columns) > len(self._tallies):
            self._grow(columns)
        state = self._episode, self._tallies, self._signals
        limits = options.min_shift, options.min_share_change, float(options.cool_down_seconds)
        return self._findings(
            len(X),
            lambda start: _advance(X, stamps, start, *state, *limits),
            lambda: report(self._episode[0], self._signals, columns),
        )

    def _grow(self, columns: Sequence[Column]) -> None:
        self._tallies = padded(self._tallies, (len(columns),))
        self._signals = padded(self._signals, (3 * len(columns),))
        firsts: dict[str, int] = {}
        self._tallies["is_indicator"] = [column.is_indicator for column in columns]
        self._tallies["first"] = [
            firsts.setdefault(column.feature, index) if column.is_indicator else index
            for index, column in enumerate(columns)
        ]


@kernel
def _advance(
    X: Floats,
    times: Ints,
    start: int,
    episodes: Structs,
    tallies: Structs,
    signals: Structs,
    shift: float,
    share: float,
    cool_down: float,
) -> int:
    episode = episodes[0]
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
        if turns(episode, time, cool_down):
            return stop - 1
    return len(X)
