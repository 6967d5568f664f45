"""Predictions held against labels, in tallies whose size does not grow with the file."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tskstream.batches.events import Label, label_text
from tskstream.batches.outcome import NO_CLASS
from tskstream.numerics.arrays import Floats, Ints, padded
from tskstream_worker.tools.backtest import baselines

MOST_CLASSES = 1000  # the rest are counted as one
CALIBRATION_BINS = 10
_STRETCHES = 2000  # of the file, for accuracy over time
_SMALLEST = 1e-15  # probability, so that one certain mistake leaves the log loss finite
_RANKS = 1 << 17  # steps of the positive class's log-odds


class Verdicts(NamedTuple):
    """For labelled rows. Classes are the scoreboard's own numbers, or NO_CLASS."""

    numbers: Ints
    truth: Ints
    guesses: Ints  # (rows × baselines)
    predicted: Ints
    confidence: Floats  # the probability given to the predicted class
    of_truth: Floats  # to the true class
    of_positive: Floats  # and to `positive_label`


class Scoreboard:
    def __init__(self, rows: int, positive_label: str | None) -> None:
        self.classes: dict[str, int] = {}
        self.confusion = np.zeros((0, 0), np.int64)  # (true × predicted)
        self.support = np.zeros(0, np.int64)
        self.stretch = -(-rows // _STRETCHES)  # rows in each
        self.timeline = np.zeros((2 + len(baselines.NAMES), _STRETCHES))  # rows, then hits
        self.calibration = np.zeros((3, CALIBRATION_BINS))  # rows, confidence, hits
        self._positive, self._loss = positive_label, 0.0
        self._ranks = np.zeros((2, _RANKS if positive_label else 0), np.int64)

    def numbered(self, labels: Sequence[Label]) -> Ints:
        """Each label's number, followed by NO_CLASS for the index -1 to find."""
        numbers = []
        for name in map(label_text, labels):
            if name not in self.classes and len(self.classes) >= MOST_CLASSES:
                name = "(others)"
            numbers.append(self.classes.setdefault(name, len(self.classes)))
        return np.array([*numbers, NO_CLASS])

    def add(self, verdicts: Verdicts) -> None:
        truth, predicted, size = verdicts.truth, verdicts.predicted, len(self.classes)
        made, hits = predicted != NO_CLASS, predicted == truth
        self.support = padded(self.support, (size,)) + np.bincount(truth, minlength=size)
        self.confusion = padded(self.confusion, (size, size))
        np.add.at(self.confusion, (truth[made], predicted[made]), 1)
        stretches = (verdicts.numbers - 1) // self.stretch
        _tally(self.timeline, stretches, hits, *(truth == verdicts.guesses.T))
        confidence = verdicts.confidence[made]
        bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.int64)
        _tally(self.calibration, bins, confidence, hits[made])
        self._loss -= np.log(np.maximum(verdicts.of_truth[made], _SMALLEST)).sum()
        if self._positive:
            chance = np.clip(verdicts.of_positive, _SMALLEST, 1 - _SMALLEST)
            ranks = ((np.log(chance / (1 - chance)) / 70 + 0.5) * _RANKS).astype(np.int64)
            is_positive = truth == self.classes.get(self._positive, NO_CLASS)
            np.add.at(self._ranks, (is_positive.astype(np.int64), ranks), 1)

    def figures(self) -> dict[str, Any]:
        """A figure that rests on no row is None."""
        judged, hits, *guessed = self.timeline.sum(1).tolist()
        made, confidence, right = self.calibration
        names = (f"{name}_accuracy" for name in baselines.NAMES)
        classes = {name: self._of_class(self.classes[name]) for name in sorted(self.classes)}
        figures = {
            "labelled": int(judged),
            "unpredicted": int(judged - made.sum()),
            "accuracy": _share(hits, judged),
            **{name: _share(n, judged) for name, n in zip(names, guessed, strict=True)},
            "log_loss": _share(self._loss, made.sum()),
            "expected_calibration_error": _share(np.abs(confidence - right).sum(), made.sum()),
            "classes": classes,
        }
        if self._positive:
            own = classes.get(self._positive, {})
            figures |= {name: own.get(name) for name in ("precision", "recall")}
            figures["pr_auc"] = self._average_precision()
        return figures

    def _of_class(self, c: int) -> dict[str, Any]:
        hits, support = self.confusion[c, c], int(self.support[c])
        precision = _share(hits, self.confusion[:, c].sum())
        return {"precision": precision, "recall": _share(hits, support), "support": support}

    def _average_precision(self) -> float | None:
        negatives, positives = self._ranks[:, ::-1]
        precision = positives.cumsum() / np.maximum((positives + negatives).cumsum(), 1)
        return _share(precision @ positives, positives.sum())


def _tally(totals: Floats, bins: Ints, *amounts: Any) -> None:
    for total, amount in zip(totals, (None, *amounts), strict=True):
        total += np.bincount(bins, amount, len(total))


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
