"""Test-then-train on recorded events."""

import numpy as np

from tskstream.batches.events import Events, Label
from tskstream.batches.interleaving import Late, interleave
from tskstream.classifier import Classifier
from tskstream.numerics.arrays import Floats


def prequential(
    classifier: Classifier, events: Events, delay: int = 0
) -> tuple[Floats, tuple[Label, ...]]:
    """Each event's probabilities (NaN without a model), and the classes. `delay` is in rows."""
    if delay:
        rows = np.arange(max(0, len(events) - delay - 1))
        late = events.take(slice(len(rows)))
        late.served = np.zeros((len(rows), classifier.model.views, 0), np.float32)
        outcome, _ = interleave(classifier.learn, events, Late(late, rows + delay + 1, rows))
    else:
        outcome = classifier.learn(events)
    probabilities = np.zeros((len(events), len(classifier.classes)))
    for run in outcome.runs:
        probabilities[run.rows, : len(run.classes)] = run.scores[:, 0]
    probabilities[~(probabilities.sum(1) > 0)] = np.nan
    return probabilities, classifier.classes
