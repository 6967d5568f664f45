"""The drift detectors of one key in one task, and the episodes that they have open."""

from collections.abc import Iterator

import numpy as np

from tskstream.batches.events import Events, label_text
from tskstream.batches.outcome import NO_CLASS, Scored, decide
from tskstream.classifier import served_scores
from tskstream.drift.finding import Finding
from tskstream.drift.performance.detector import PerformanceDetector
from tskstream.models import model_type
from tskstream.numerics.arrays import Ints, State
from tskstream_worker.codecs.alerts import (
    Alert,
    Origin,
    closing,
    make_alert,
    model_changes,
    raise_alert,
)
from tskstream_worker.codecs.records import Judged, Outbox
from tskstream_worker.settings import Policy
from tskstream_worker.tasks.input_watch import InputWatch

_NEW_SCHEMA = "The events have other features now, which are watched afresh."


class Watch:
    def __init__(self, key: str, born: int) -> None:
        self.key, self.born = key, born
        self.last_seen = born  # record time
        self._open: dict[str, Alert] = {}
        self._performance: PerformanceDetector | None = None
        self._data: InputWatch | None = None

    def see(
        self, events: Events, versions: Ints, policy: Policy, origin: Origin, out: Outbox
    ) -> None:
        """Watch the inputs of events that were served."""
        while True:
            inputs = self._data = self._data or InputWatch()
            for finding in inputs.see(events, policy):
                self._raise(finding, events.times, versions, origin, out, inputs.generation)
            if (row := inputs.blind_from) is None:
                return
            if firing := self._open.pop("data", None):
                raise_alert(closing(firing, self.last_seen, _NEW_SCHEMA), origin.lineage, out)
            self._data = InputWatch(inputs.generation + 1)
            events, versions = events.take(slice(row, None)), versions[row:]

    def judge(
        self, events: Events, run: Scored, policy: Policy, origin: Origin, out: Outbox
    ) -> None:
        """Hold the labels against what was served, or else against the scores just made."""
        times = None if events.times is None else events.times[run.rows]
        findings = list(model_changes(run))
        if run.classes:
            findings += self._check_errors(events, run, times, policy, out)
        for finding in sorted(findings, key=lambda finding: finding.row):
            self._raise(finding, times, run.versions, origin, out)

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
        monitor = self._performance = self._performance or PerformanceDetector()
        return monitor.update(probabilities, predicted, truth, names, times, policy.drift, slow)

    def _raise(
        self,
        finding: Finding,
        times: Ints | None,
        versions: Ints,
        origin: Origin,
        out: Outbox,
        generation: int = 0,
    ) -> None:
        time, version = None if times is None else int(times[finding.row]), versions[finding.row]
        alert = make_alert(finding, origin, self.key, self.born + generation, time, int(version))
        if alert["status"] == "firing":
            self._open[finding.kind] = alert
        else:
            self._open.pop(finding.kind, None)
        raise_alert(alert, origin.lineage, out)

    def close(self, time: int, summary: str) -> Iterator[Alert]:
        """Resolve what is open, since this watch is about to be dropped."""
        return (closing(firing, time, summary) for firing in self._open.values())

    def state(self) -> State:
        return {
            "key": self.key,
            "born": self.born,
            "last_seen": self.last_seen,
            "open": self._open,
            "performance": self._performance and self._performance.state(),
            "data": self._data and self._data.state(),
        }

    @classmethod
    def from_state(cls, state: State) -> "Watch":
        watch = cls(state["key"], state["born"])
        watch.last_seen, watch._open = state["last_seen"], state["open"]
        if state["performance"]:
            watch._performance = PerformanceDetector()
            watch._performance.load(state["performance"])
        if state["data"]:
            watch._data = InputWatch.from_state(state["data"])
        return watch


def _truth(events: Events, rows: Ints, names: list[str]) -> Ints:
    assert events.label is not None
    places = {name: place for place, name in enumerate(names)}
    known = [places.get(label_text(label), NO_CLASS) for label in events.labels]
    return np.array([*known, NO_CLASS])[events.label[rows]]


class Watches:
    """A task's watches by key, and its clock: the latest record time that it has seen."""

    def __init__(self) -> None:
        self.by_key: dict[str, Watch] = {}
        self.clock = 0

    def of(self, key: str, events: Events) -> Watch:
        """The key's watch, told of these events."""
        if key not in self.by_key:
            self.by_key[key] = Watch(key, self.clock)
        watch = self.by_key[key]
        if events.times is not None:
            watch.last_seen = max(watch.last_seen, int(events.times[-1]))
            self.clock = max(self.clock, watch.last_seen)
        return watch

    def idle_since(self, time: int) -> list[str]:
        return [key for key, watch in self.by_key.items() if watch.last_seen < time]

    def drop(self, keys: list[str], summary: str, source: str, out: Outbox) -> None:
        for key in keys:
            for alert in self.by_key.pop(key).close(self.clock, summary):
                raise_alert(alert, source, out)

    def state(self) -> State:
        return {"clock": self.clock, "watches": [watch.state() for watch in self.by_key.values()]}

    def load(self, state: State) -> None:
        self.clock = state["clock"]
        self.by_key = {saved["key"]: Watch.from_state(saved) for saved in state["watches"]}
