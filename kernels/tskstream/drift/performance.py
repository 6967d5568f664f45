"""The `performance` detector: reports a rise in the error, or a drop in one class's recall."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from tskstream.arrays import Floats, Ints, Ints32, padded
from tskstream.columns import Column
from tskstream.drift.confidence import CONFIDENCE, surprise
from tskstream.drift.episode import EPISODE, Monitor, stamps_of, time_of, turns
from tskstream.drift.finding import Finding
from tskstream.drift.options import DriftOptions
from tskstream.drift.performance_report import report
from tskstream.drift.rates import RATE, add
from tskstream.drift.records import Records
from tskstream.drift.recovery import raise_alarm, review
from tskstream.jit import kernel

# The evidence that raises an alarm: about the mean number of events between false ones. A class
# needs more, because the recall of a model that is learning wavers even on a steady stream.
ERROR_ALARM, CLASS_ALARM = 6e7, 1e9
REVIEW = 50  # events between two reviews of the rates
RECENT = 1024  # events kept, to tell which classes a rise fell on


class PerformanceMonitor(Monitor):
    kind = "performance"
    layout: ClassVar[dict[str, np.dtype[Any]]] = {
        "episode": EPISODE,
        "grades": CONFIDENCE,
        "rates": RATE,
        "recent": np.dtype(np.int32),
    }

    def __init__(self) -> None:
        super().__init__()
        self._grades: Records = np.zeros(1, CONFIDENCE)
        self._rates: Records = np.zeros(1, RATE)  # the error, then each class's misses
        self._recent = np.zeros(RECENT, np.int32)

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
        """Take scored rows with their labels. A row predicted as -1 counts for nothing.

        Findings name classes, not features, so `X` and `columns` are not read.
        """
        stamps = stamps_of(times, len(truth))
        if not _fits(probabilities, predicted, truth, len(classes)):
            raise ValueError("each row needs probabilities, and indexes of known classes")
        if len(classes) >= len(self._rates):
            self._rates = padded(self._rates, (1 + len(classes),))
        state = self._episode, self._grades, self._rates, self._recent
        limits = options.min_error_rise, options.min_recall_drop, float(options.cool_down_seconds)
        return self._findings(
            len(truth),
            lambda start: _advance(probabilities, predicted, truth, stamps, start, *state, *limits),
            lambda: report(self._episode[0], self._rates, self._recent, classes),
        )


@kernel
def _fits(probabilities: Floats, predicted: Ints, truth: Ints, classes: int) -> bool:
    """Kernels do not check their indexes."""
    fits = len(probabilities) == len(predicted) == len(truth)
    for row in range(len(truth) if fits else 0):
        fits &= predicted[row] < 0 or (
            predicted[row] < probabilities.shape[1] and 0 <= truth[row] < classes
        )
    return fits


@kernel
def _advance(
    probabilities: Floats,
    predicted: Ints,
    truth: Ints,
    times: Ints,
    start: int,
    episodes: Records,
    grades: Records,
    watched: Records,
    recent: Ints32,
    rise: float,
    drop: float,
    cool_down: float,
) -> int:
    episode = episodes[0]
    for row in range(start, len(truth)):
        if predicted[row] < 0:
            continue
        episode.seen += 1
        wrong, confidence = predicted[row] != truth[row], probabilities[row, predicted[row]]
        recent[int(episode.seen) % RECENT] = 2 * truth[row] + wrong
        weight, time = 1.0, time_of(times, row)
        if np.isfinite(confidence) and not watched[0].moved:
            weight = surprise(grades[0], confidence, wrong)
        for index in (0, 1 + truth[row]):
            rate = watched[index]
            rate.lately += 1
            rate.lately_wrong += wrong
            limits = (1.0, drop, CLASS_ALARM) if index else (weight, rise, ERROR_ALARM)
            if not rate.moved and add(rate, wrong, *limits):
                raise_alarm(watched, index, episode, time)
        if int(episode.seen) % REVIEW == 0:
            review(watched, rise, drop, episode, time)
        if turns(episode, time, cool_down):
            return row
    return len(truth)
