"""What a classifier gives back for a batch."""

from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from tskstream.batches.events import Label, class_places
from tskstream.batches.faults import Faults
from tskstream.features.columns import Column
from tskstream.models.base import Split
from tskstream.numerics.arrays import Bools, Floats, Ints

NO_CLASS = -1


@dataclass(slots=True)
class Scored:
    """A run of events that were scored under the same columns and classes."""

    rows: Ints  # where each event stood in the batch
    X: Floats
    columns: tuple[Column, ...]
    classes: tuple[Label, ...]
    scores: Floats  # (events × views × classes) view 0 is the probabilities; NaN without a model
    versions: Ints  # how many events the model had learnt
    y: Ints  # the class that was learnt, or NO_CLASS
    splits: tuple[Split, ...] = ()
    new_class: Label | None = None  # set on a run of one event, whose class is not in `classes`
    explanations: list[Any] | None = None

    def take(self, chosen: Bools) -> "Scored":
        """Some of the events' scores, without what learning them changed."""
        X, scores, versions = self.X[chosen], self.scores[chosen], self.versions[chosen]
        rows, y = self.rows[chosen], self.y[chosen]
        run = Scored(rows, X, self.columns, self.classes, scores, versions, y)
        run.explanations = self.explanations and list(compress(self.explanations, chosen))
        return run


@dataclass(slots=True)
class Outcome:
    runs: list[Scored] = field(default_factory=list)
    faults: Faults = field(default_factory=dict)
    missing: int = 0
    unknown: int = 0
    retracted: int = 0

    def include(self, part: "Outcome", rows: Ints) -> None:
        """Add the outcome of some of the batch's events, which stood at `rows`."""
        for run in part.runs:
            run.rows = rows[run.rows]
        self.runs += part.runs
        self.faults |= {int(rows[row]): fault for row, fault in part.faults.items()}
        self.missing += part.missing
        self.unknown += part.unknown
        self.retracted += part.retracted


def decide(
    probabilities: Floats,
    classes: tuple[Label, ...],
    positive_label: str | None = None,
    threshold: float | None = None,
) -> Ints:
    """Each row's class: the likeliest, or the positive one exactly where it reaches `threshold`."""
    if not classes:
        return np.full(len(probabilities), NO_CLASS)
    ranks = probabilities
    if threshold is not None and positive_label in (places := class_places(classes)):
        positive = places[positive_label]
        ranks = probabilities.copy()
        ranks[:, positive] = np.where(probabilities[:, positive] >= threshold, 2, -1)
    return np.where(np.isnan(probabilities[:, 0]), NO_CLASS, ranks.argmax(1))
