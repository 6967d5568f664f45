"""The `performance` detector: reports a rise in the error, or a drop in one class's recall."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from tskstream.drift.episode import EPISODE, Detector, stamps_of, time_of, turns
from tskstream.drift.finding import Finding
from tskstream.drift.options import DriftOptions
from tskstream.drift.performance.confidence import CONFIDENCE, surprise
from tskstream.drift.performance.rates import RATE, add
from tskstream.drift.performance.recovery import raise_alarm, review
from tskstream.drift.performance.report import report
from tskstream.drift.performance.slow_view import SLOW_VIEW, has_failed, start_again
from tskstream.numerics.arrays import Floats, Ints, Ints32, padded
from tskstream.numerics.jit import kernel
from tskstream.numerics.structs import Struct, Structs

# The evidence that raises an alarm: about the mean number of events between false ones.
ERROR_ALARM, CLASS_ALARM = 5e7, 1e7
# The error needs far less once the slow view has proved a change, but it must have risen too.
VOUCHED_ALARM = 1e3
WAVERING = 16.0  # events within which a class's own count as about one
REVIEW = 50  # events between two reviews of the rates
RECENT = 1024  # events kept, to tell which classes a rise fell on
_NO_SCORES = np.empty((0, 0))


class PerformanceDetector(Detector):
    kind = "performance"
    layout: ClassVar[dict[str, np.dtype[Any]]] = {
        "episode": EPISODE,
        "grades": CONFIDENCE,
        "rates": RATE,
        "slow": SLOW_VIEW,
        "recent": np.dtype(np.int32),
    }

    def __init__(self) -> None:
        super().__init__()
        self._grades: Structs = np.zeros(1, CONFIDENCE)
        self._rates: Structs = np.zeros(1, RATE)  # the error, then each class's misses
        self._slow: Structs = np.zeros(1, SLOW_VIEW)
        self._recent = np.zeros(RECENT, np.int32)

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
        if len(classes) >= len(self._rates):
            self._rates = padded(self._rates, (1 + len(classes),))
        rows = probabilities, _NO_SCORES if slow_scores is None else slow_scores, predicted, truth
        state = self._episode, self._grades, self._rates, self._slow, self._recent
        limits = options.min_error_rise, options.min_recall_drop, float(options.cool_down_seconds)
        return self._findings(
            len(truth),
            lambda start: _advance(*rows, stamps, start, *state, *limits),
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
    probabilities: Floats,
    slow_scores: Floats,
    predicted: Ints,
    truth: Ints,
    times: Ints,
    start: int,
    episodes: Structs,
    grades: Structs,
    watched: Structs,
    slow: Structs,
    recent: Ints32,
    rise: float,
    drop: float,
    cool_down: float,
) -> int:
    episode, error = episodes[0], watched[0]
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
                slow[0], slow_scores[row], truth[row], rise, error.ceiling
            )
            weight = surprise(grades[0], confidence, wrong)
            if add(error, wrong, weight, rise, VOUCHED_ALARM if vouched else ERROR_ALARM, 1.0):
                raise_alarm(watched, 0, episode, time)
                start_again(slow[0])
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
