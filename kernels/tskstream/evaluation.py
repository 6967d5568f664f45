"""Test-then-train on recorded events whose labels would have come late."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tskstream.batches.events import NO_LABEL, Events, Label
from tskstream.batches.outcome import Outcome
from tskstream.classifier import Classifier
from tskstream.numerics.arrays import Floats, Ints, padded


class LateLabels:
    """Feeds a learner as a join would: each event unlabelled, and later with its label."""

    def __init__(self, learn: Callable[[Events], Outcome], views: int, delay: int) -> None:
        self._learn, self._views, self._delay = learn, views, delay
        self._waiting: Events | None = None
        self._due = np.empty(0, np.int64)

    def feed(self, events: Events, clock: Ints) -> Outcome:
        """Score the events. A label is learnt once `clock` is more than the delay past its own.

        `clock` counts rows or time, and never falls from one event or call to the next.
        """
        if not self._delay:
            return self._learn(events)
        assert events.label is not None
        unserved = np.zeros((len(events), self._views, 0), np.float32)
        late = replace(events, joined=np.ones(len(events), bool), served=unserved)
        late = late if self._waiting is None else Events.concatenate([self._waiting, late])
        earlier, due = len(self._due), np.concatenate((self._due, clock + self._delay))
        slots = np.searchsorted(clock, due, side="right")  # each label goes before this event
        arrived = int(np.searchsorted(slots, len(events)))
        unlabelled = replace(
            events,
            label=np.full_like(events.label, NO_LABEL),
            joined=np.zeros(len(events), bool),
            served=unserved,
        )
        # `source` is the place in `late` of each step's event, whether it is scored or learnt.
        order = np.argsort(np.r_[slots[:arrived], np.arange(len(events))], kind="stable")
        steps = Events.concatenate([late.take(slice(arrived)), unlabelled]).take(order)
        source = np.r_[np.arange(arrived), earlier + np.arange(len(events))][order]
        outcome = self._run(steps, source, late, earlier)
        self._waiting, self._due = late.take(slice(arrived, None)), due[arrived:]
        return outcome

    def finish(self) -> None:
        """Learn the labels that are still waiting."""
        if self._waiting is not None and len(self._waiting):
            self._learn(self._waiting)
        self._waiting, self._due = None, self._due[:0]

    def _run(self, steps: Events, source: Ints, late: Events, earlier: int) -> Outcome:
        assert steps.joined is not None and late.served is not None and late.label is not None
        outcome, start, scored = Outcome(), 0, earlier
        newest_label = np.maximum.accumulate(np.where(steps.joined, source, -1))
        while start < len(steps):
            # As far as possible without learning an event that this same call would score.
            stop = int(np.searchsorted(newest_label, scored))
            part, places = steps.take(slice(start, stop)), source[start:stop]
            assert part.label is not None and part.joined is not None
            part.served = np.where(part.joined[:, None, None], late.served[places], 0)
            result = self._learn(part)
            runs = [run.take(~part.joined[run.rows]) for run in result.runs]
            result.runs = [run for run in runs if len(run.rows)]
            for run in result.runs:
                if len(run.classes) > late.served.shape[2]:
                    late.served = padded(late.served, (len(late), self._views, len(run.classes)))
                late.served[places[run.rows], :, : len(run.classes)] = run.scores
            result.faults = {r: fault for r, fault in result.faults.items() if not part.joined[r]}
            outcome.include(result, places - earlier)
            start, scored = stop, scored + int((~part.joined).sum())
        return outcome


def prequential(
    classifier: Classifier, events: Events, delay: int = 0
) -> tuple[Floats, tuple[Label, ...]]:
    """Each event's probabilities (NaN without a model), and the classes. `delay` is in rows."""
    feeder = LateLabels(classifier.learn, classifier.model.views, delay)
    outcome = feeder.feed(events, np.arange(len(events)))
    probabilities = np.zeros((len(events), len(classifier.classes)))
    for run in outcome.runs:
        probabilities[run.rows, : len(run.classes)] = run.scores[:, 0]
    probabilities[~(probabilities.sum(1) > 0)] = np.nan
    return probabilities, classifier.classes
