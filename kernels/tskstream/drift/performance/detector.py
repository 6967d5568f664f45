"""The `performance` detector: reports a rise in the error, or a drop in one class's recall."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tskstream.drift.episode import Detector, new_episode, stamps_of, time_of, turns
from tskstream.drift.finding import Finding
from tskstream.drift.options import DriftOptions
from tskstream.drift.performance.confidence import CONFIDENCE, surprise
from tskstream.drift.performance.rates import RATE, add
from tskstream.drift.performance.recovery import raise_alarm, review
from tskstream.drift.performance.report import report
from tskstream.drift.performance.slow_view import SLOW_VIEW, has_failed, start_again
from tskstream.numerics.arrays import Floats, Ints, Ints32, padded
from tskstream.numerics.jit import Fields, kernel
from tskstream.numerics.structs import Struct, Structs

# The evidence that raises an alarm: about the mean number of events between false ones.
ERROR_ALARM, CLASS_ALARM = 5e7, 1e7
# The error needs far less once the slow view has proved a change, but it must have risen too.
VOUCHED_ALARM = 1e3
WAVERING = 16.0  # events within which a class's own count as about one
REVIEW = 50  # events between two reviews of the rates
RECENT = 1024  # events kept, to tell which classes a rise fell on
_NO_SCORES = np.empty((0, 0))


class PerformanceArrays(NamedTuple):
    episode: Structs  # (1)
    grades: Structs  # (1) of confidence
    rates: Structs  # (1 + classes) the error, then each class's misses
    slow: Structs  # (1)
    recent: Ints32  # (RECENT) a ring of events, each as twice its class, plus 1 if it was missed


class PerformanceDetector(Detector):
    kind = "performance"
    _arrays: PerformanceArrays

    def __init__(self) -> None:
        arrays = PerformanceArrays(
            episode=new_episode(),
            grades=np.zeros(1, CONFIDENCE),
            rates=np.zeros(1, RATE),
            slow=np.zeros(1, SLOW_VIEW),
            recent=np.zeros(RECENT, np.int32),
        )
        super().__init__(arrays)

    def update(
        self,
        probabilities: Floats,
        predicted: Ints,
        truth: Ints,
        classes: Sequence[str],
        times: Ints | None,
        options: DriftOptions,
        slow_scores: Floats | None = None,
    ) -> list[Finding]:
        """Take scored rows with their labels. A row predicted as -1 counts for nothing.

        `slow_scores` (rows × classes) are those of the model's `slow_view`, if it has one.
        """
        stamps = stamps_of(times, len(truth))
        if not _fits(probabilities, predicted, truth, len(classes)):
            raise ValueError("each row needs probabilities, and indexes of known classes")
        if slow_scores is not None and slow_scores.shape != probabilities.shape:
            raise ValueError("the slow scores need the shape of the probabilities")
        if len(classes) >= len(self._arrays.rates):
            rates = padded(self._arrays.rates, (1 + len(classes),))
            self._arrays = self._arrays._replace(rates=rates)
        slow_scores = _NO_SCORES if slow_scores is None else slow_scores
        arrays, limits, row = self._arrays, self._limits_of(options), -1
        findings: list[Finding] = []
        while True:
            row = _advance(
                tuple(arrays), limits, probabilities, slow_scores, predicted, truth, stamps, row + 1
            )
            if row == len(truth):
                return findings
            words = report(arrays.episode[0], arrays.rates, arrays.recent, classes)
            findings.append(self._finding(row, words))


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
def _caution(misses: Struct, seen: float) -> float:
    """Take an event of a class, and return how many times the evidence its alarm needs.

    Where classes overlap, a model that is learning favours one and then another, with no change in
    its error. A common class has many events in each such spell, and a rare one has not.
    """
    misses.gap += (min(seen - misses.last_seen, 1000.0) - misses.gap) / 16
    misses.last_seen = seen
    return float(1 + WAVERING / max(misses.gap, 1.0))


@kernel
def _advance(
    array_fields: Fields,
    limits: Structs,
    probabilities: Floats,
    slow_scores: Floats,
    predicted: Ints,
    truth: Ints,
    times: Ints,
    start: int,
) -> int:
    """Take rows from `start` until the episode starts or ends. Returns that row, or their count."""
    arrays = PerformanceArrays(*array_fields)
    episode, grades, slow = arrays.episode[0], arrays.grades[0], arrays.slow[0]
    watched, error, recent = arrays.rates, arrays.rates[0], arrays.recent
    rise, drop = limits[0].min_error_rise, limits[0].min_recall_drop
    cool_down = limits[0].cool_down_seconds
    for row in range(start, len(truth)):
        if predicted[row] < 0:
            continue
        episode.seen += 1
        wrong, confidence = predicted[row] != truth[row], probabilities[row, predicted[row]]
        recent[int(episode.seen) % RECENT] = 2 * truth[row] + wrong
        time, misses = time_of(times, row), watched[1 + truth[row]]
        for rate in (error, misses):
            rate.lately += 1
            rate.lately_wrong += wrong
        if not error.moved:
            vouched = len(slow_scores) > 0 and has_failed(
                slow, slow_scores[row], truth[row], rise, error.ceiling
            )
            weight = surprise(grades, confidence, wrong)
            if add(error, wrong, weight, rise, VOUCHED_ALARM if vouched else ERROR_ALARM, 1.0):
                raise_alarm(watched, 0, episode, time)
                start_again(slow)
        caution = _caution(misses, episode.seen)
        # What the error does by habit is no news in a class either.
        habit = max(0.0, error.ceiling - error.wrong / error.count) if error.ceiling else 0.0
        if not misses.moved and add(misses, wrong, 1.0, drop + habit, CLASS_ALARM, caution):
            raise_alarm(watched, 1 + truth[row], episode, time)
        if int(episode.seen) % REVIEW == 0:
            review(watched, rise, drop, episode, time)
        if turns(episode, time, cool_down):
            return row
    return len(truth)
