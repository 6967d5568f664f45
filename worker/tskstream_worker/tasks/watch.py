"""The drift detectors of one key in one task, and the episodes that they have open."""

from collections.abc import Iterator

import numpy as np

from tskstream.arrays import Ints, State
from tskstream.classifier import served_scores
from tskstream.drift.data import DataMonitor
from tskstream.drift.finding import Finding
from tskstream.drift.performance import PerformanceMonitor
from tskstream.encoding import Encoder, FeatureOptions
from tskstream.events import Events, label_text
from tskstream.outcome import NO_CLASS, Scored, decide
from tskstream_worker.messages.alerts import (
    Alert,
    Witness,
    closing,
    make_alert,
    model_changes,
    raise_alert,
)
from tskstream_worker.records import Judged, Outbox
from tskstream_worker.settings import Policy


class Watch:
    def __init__(self, key: str, born: int) -> None:
        self.key, self.born = key, born
        self.last_seen = born  # record time
        self.now = born  # a record from later than this would start a cool-down that never ends
        self._open: dict[str, Alert] = {}
        self._performance: PerformanceMonitor | None = None
        # The inputs have a schema of their own, since they may come with no labels at all.
        self._data: tuple[Encoder, DataMonitor] | None = None

    def see(
        self, events: Events, versions: Ints, policy: Policy, witness: Witness, out: Outbox
    ) -> None:
        """Watch the inputs of events that are being served."""
        encoder, monitor = self._data = self._data or (Encoder(policy.features), DataMonitor())
        encoder.configure(policy.features)
        for run in encoder.encode(events.rows, np.ones(len(events), bool)):
            if len(run.rows):
                times = None if events.times is None else events.times[run.rows]
                for finding in monitor.update(run.X, run.columns, self._past(times), policy.drift):
                    self._raise(finding, times, versions[run.rows], witness, out)

    def judge(
        self, events: Events, run: Scored, policy: Policy, witness: Witness, out: Outbox
    ) -> None:
        """Hold the labels against what was served, or else against the scores just made."""
        times = None if events.times is None else events.times[run.rows]
        findings = list(model_changes(run))
        if run.classes:
            findings += self._check_errors(events, run, self._past(times), policy, out)
        for finding in sorted(findings, key=lambda finding: finding.row):
            self._raise(finding, times, run.versions, witness, out)

    def _past(self, times: Ints | None) -> Ints | None:
        return None if times is None else np.minimum(times, self.now)

    def _check_errors(
        self, events: Events, run: Scored, times: Ints | None, policy: Policy, out: Outbox
    ) -> list[Finding]:
        probabilities = run.scores[:, 0]
        if events.joined is not None:
            served = served_scores(events, run.rows, len(run.classes))[:, 0]
            probabilities = np.where(events.joined[run.rows, None], served, probabilities)
        probabilities = np.ascontiguousarray(probabilities)
        names = list(map(label_text, run.classes))
        truth = _truth(events, run.rows, names)
        predicted = decide(probabilities, run.classes, policy.positive_label, policy.threshold)
        predicted[truth == NO_CLASS] = NO_CLASS
        out.judged.append(Judged(run.classes, predicted, truth))
        monitor = self._performance = self._performance or PerformanceMonitor()
        return monitor.update(
            run.X, run.columns, probabilities, predicted, truth, names, times, policy.drift
        )

    def _raise(
        self, finding: Finding, times: Ints | None, versions: Ints, witness: Witness, out: Outbox
    ) -> None:
        time = None if times is None else int(times[finding.row])
        alert = make_alert(finding, witness, self.key, self.born, time, int(versions[finding.row]))
        if alert["status"] == "firing":
            self._open[finding.kind] = alert
        else:
            self._open.pop(finding.kind, None)
        raise_alert(alert, witness.lineage, out)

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
            "data": self._data and [part.state() for part in self._data],
        }

    @classmethod
    def from_state(cls, state: State) -> "Watch":
        watch = cls(state["key"], state["born"])
        watch.last_seen, watch._open = state["last_seen"], state["open"]
        if state["performance"]:
            watch._performance = PerformanceMonitor()
            watch._performance.load(state["performance"])
        if state["data"]:
            watch._data = Encoder(FeatureOptions()), DataMonitor()
            watch._data[0].load(state["data"][0])
            watch._data[1].load(state["data"][1])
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

    def of(self, key: str, events: Events, now: int) -> Watch:
        """The key's watch, told of these events. No record is taken to be later than `now`."""
        if key not in self.by_key:
            self.by_key[key] = Watch(key, self.clock)
        watch = self.by_key[key]
        watch.now = now
        if events.times is not None:
            watch.last_seen = max(watch.last_seen, min(int(events.times[-1]), now))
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
