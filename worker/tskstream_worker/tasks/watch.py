"""The drift detectors of one key in one task."""

from typing import Self

import numpy as np

from tskstream.batches.events import Events, label_text
from tskstream.batches.outcome import NO_CLASS, Scored, decide
from tskstream.classifier import served_scores
from tskstream.drift.finding import Finding
from tskstream.drift.performance.detector import PerformanceDetector
from tskstream.models import model_type
from tskstream.numerics.arrays import Ints, State
from tskstream_worker.codecs.alerts import model_changes
from tskstream_worker.codecs.records import Judged, Outbox
from tskstream_worker.settings import Policy
from tskstream_worker.tasks.input_watch import InputWatch


class Watch:
    def __init__(self, key: str, born: int) -> None:
        """`born` tells apart the lives of a key that expired and came back."""
        self.key, self.born = key, born
        self.performance: PerformanceDetector | None = None
        self.inputs: InputWatch | None = None

    def is_firing(self, kind: str) -> bool:
        detector = self.performance if kind == "performance" else self.inputs
        return detector is not None and detector.firing

    def judge(
        self, events: Events, run: Scored, times: Ints | None, policy: Policy, out: Outbox
    ) -> list[Finding]:
        """Hold the labels against what was served, or else against the scores just made."""
        findings = list(model_changes(run))
        if run.classes:
            findings += self._check_errors(events, run, times, policy, out)
        return sorted(findings, key=lambda finding: finding.row)

    def _check_errors(
        self, events: Events, run: Scored, times: Ints | None, policy: Policy, out: Outbox
    ) -> list[Finding]:
        scores, view = run.scores, model_type(policy.model.kind).slow_view
        if events.joined is not None:
            served = served_scores(events, run.rows, len(run.classes))
            scores = np.where(events.joined[run.rows, None, None], served, scores)
        probabilities = np.ascontiguousarray(scores[:, 0])
        slow = None if view is None else np.ascontiguousarray(scores[:, view])
        names = list(map(label_text, run.classes))
        truth = _truth(events, run.rows, names)
        predicted = decide(probabilities, run.classes, policy.positive_label, policy.threshold)
        predicted[truth == NO_CLASS] = NO_CLASS
        out.judged.append(Judged(run.classes, predicted, truth))
        detector = self.performance = self.performance or PerformanceDetector()
        return detector.update(probabilities, predicted, truth, names, times, policy.drift, slow)

    def state(self) -> State:
        return {
            "key": self.key,
            "born": self.born,
            "performance": self.performance and self.performance.state(),
            "data": self.inputs and self.inputs.state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        watch = cls(state["key"], state["born"])
        if state["performance"]:
            watch.performance = PerformanceDetector()
            watch.performance.load(state["performance"])
        if state["data"]:
            watch.inputs = InputWatch.from_state(state["data"])
        return watch


def _truth(events: Events, rows: Ints, names: list[str]) -> Ints:
    assert events.label is not None
    places = {name: place for place, name in enumerate(names)}
    known = [places.get(label_text(label), NO_CLASS) for label in events.labels]
    return np.array([*known, NO_CLASS])[events.label[rows]]
