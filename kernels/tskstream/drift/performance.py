"""The `performance` detector: reports a rise in the error, or a drop in one class's recall."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from tskstream.arrays import Floats, Ints, padded
from tskstream.columns import Column
from tskstream.drift import rates
from tskstream.drift.episode import EPISODE, Monitor, stamps_of, time_of, turns
from tskstream.drift.finding import Finding
from tskstream.drift.options import DriftOptions
from tskstream.drift.performance_report import report
from tskstream.drift.rates import RATE
from tskstream.drift.records import Records
from tskstream.jit import kernel

ALARM = 15.0
STRETCH = 1000


class PerformanceMonitor(Monitor):
    kind = "performance"
    layout: ClassVar[dict[str, np.dtype[Any]]] = {"episode": EPISODE, "rates": RATE}

    def __init__(self) -> None:
        super().__init__()
        self._rates: Records = np.zeros(1, RATE)  # the error, then each class's misses

    def update(
        self,
        X: Floats,
        columns: Sequence[Column],
        probabilities: Floats,
        predicted: Ints,
        truth: Ints,
        classes: Sequence[str],
        times: Ints | None,
        options: DriftOptions,
    ) -> list[Finding]:
        """Take scored rows with their labels. A row predicted as -1 counts for nothing."""
        if len(classes) >= len(self._rates):
            self._rates = padded(self._rates, (1 + len(classes),))
        stamps = stamps_of(times, len(truth))
        state = self._episode, self._rates
        limits = options.min_error_rise, options.min_recall_drop, options.cool_down_seconds
        return self._findings(
            len(truth),
            lambda start: _advance(probabilities, predicted, truth, stamps, start, *state, *limits),
            lambda: report(self._episode[0], self._rates, classes),
        )


@kernel
def _advance(
    probabilities: Floats,
    predicted: Ints,
    truth: Ints,
    times: Ints,
    start: int,
    episodes: Records,
    watched: Records,
    rise: float,
    drop: float,
    cool_down: float,
) -> int:
    episode, error = episodes[0], watched[0]
    for row in range(start, len(truth)):
        if predicted[row] < 0:
            continue
        episode.seen += 1
        wrong = predicted[row] != truth[row]
        missed = watched[1 + truth[row]]
        rates.add(error, wrong, rise, ALARM, episode.seen)
        rates.add(missed, wrong, drop, ALARM, episode.seen)
        if error.moved or missed.moved:
            episode.drifting = True
        if episode.drifting and int(episode.seen) % 50 == 0:
            episode.drifting = False
            for index in range(len(watched)):
                rate = watched[index]
                if rate.moved and rate.lately >= (30 if index else STRETCH):
                    rates.settle(rate, drop if index else rise, episode.firing > 0, episode.seen)
                if rate.moved:
                    episode.drifting = True
        if turns(episode, time_of(times, row), cool_down):
            return row
    return len(truth)
