"""A task's watches by key, and the alerts that come of their findings.

The alerts that are open are those that were published, whatever the detectors say. The two can
differ after an upgrade, since another version's detectors may find otherwise in a replay.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from tskstream.batches.events import Events
from tskstream.batches.outcome import Scored
from tskstream.drift.finding import Finding
from tskstream.numerics.arrays import Ints, State
from tskstream.storage.files import SHARED
from tskstream_worker.codecs.alerts import (
    Alert,
    Origin,
    closing,
    make_alert,
    raise_alert,
    resolving,
)
from tskstream_worker.codecs.records import Outbox
from tskstream_worker.settings import Policy
from tskstream_worker.tasks.base import ENDLESS
from tskstream_worker.tasks.input_watch import InputWatch
from tskstream_worker.tasks.watch import Watch

KEY_EXPIRED = "The key was idle for keys.expire_after, and has been forgotten."
_NEW_SCHEMA = "The events have other features now, which are watched afresh."
_UPGRADED = "The detector has been upgraded, and judges afresh."


class Watches:
    def __init__(self, lineage: str) -> None:
        self._lineage = lineage
        self._by_key: dict[str, Watch] = {}
        self._open: dict[tuple[str, str], Alert] = {}  # by key and kind
        self._announced: list[Alert] | None = None
        self.last_seen: dict[str, int] = {}  # the record time of each key's latest message
        self.clock = 0  # the latest of those, as far as time has reached
        self.time_reached = ENDLESS

    def add(self, key: str, time: int) -> None:
        self._by_key[key], self.last_seen[key] = Watch(key, time), time

    def _of(self, key: str, events: Events, kind: str, out: Outbox) -> Watch:
        """The key's watch, told of these events."""
        if key not in self._by_key:
            self.add(key, self.clock if events.times is None else int(events.times[0]))
        if events.times is not None:
            self.last_seen[key] = max(self.last_seen[key], int(events.times[-1]))
            self.clock = max(self.clock, min(self.last_seen[key], self.time_reached))
        if (key, kind) in self._open and not self._by_key[key].is_firing(kind):
            self._close(key, kind, self.last_seen[key], _UPGRADED, out)
        return self._by_key[key]

    def judge(
        self, key: str, events: Events, runs: list[Scored], policy: Policy, by: Origin, out: Outbox
    ) -> None:
        """Watch the model's errors on labelled events."""
        watch = self._of(key, events, "performance", out)
        for run in runs:
            times = None if events.times is None else events.times[run.rows]
            for finding in watch.judge(events, run, times, policy, out):
                self._announce(_alert(finding, by, key, watch.born, times, run.versions), out)

    def see(
        self, key: str, events: Events, versions: Ints, policy: Policy, by: Origin, out: Outbox
    ) -> None:
        """Watch the inputs of events that were served."""
        watch = self._of(key, events, "data", out)
        while True:
            inputs = watch.inputs = watch.inputs or InputWatch()
            for finding in inputs.see(events, policy):
                born = watch.born + inputs.generation
                self._announce(_alert(finding, by, key, born, events.times, versions), out)
            if (row := inputs.blind_from) is None:
                return
            self._close(key, "data", _time_of(events.times, row), _NEW_SCHEMA, out)
            watch.inputs = InputWatch(inputs.generation + 1)
            events, versions = events.take(slice(row, None)), versions[row:]

    def idle_since(self, time: int) -> list[str]:
        return [key for key, last in self.last_seen.items() if last < time]

    def drop(self, keys: list[str], summary: str, out: Outbox) -> None:
        """Resolves what they have open, since no detector is left that would."""
        for key in keys:
            del self._by_key[key], self.last_seen[key]
            for kind in ("performance", "data"):
                self._close(key, kind, self.clock, summary, out)

    def _close(self, key: str, kind: str, time: int | None, summary: str, out: Outbox) -> None:
        if firing := self._open.get((key, kind)):
            self._announce(closing(firing, time, summary), out)

    def _announce(self, alert: Alert, out: Outbox) -> None:
        if alert["status"] == "resolved":
            if not (firing := self._open.get(_subject(alert))):
                return
            alert = resolving(firing, alert)
        if alert["status"]:
            self._note(alert)
            if self._announced is not None:
                self._announced.append(alert)
        raise_alert(alert, self._lineage, out)

    def _note(self, alert: Alert) -> None:
        if alert["status"] == "firing":
            self._open[_subject(alert)] = alert
        else:
            self._open.pop(_subject(alert), None)

    @contextmanager
    def logged_in(self, change: State) -> Iterator[None]:
        """Adds to the change the alerts that are opened or resolved meanwhile."""
        self._announced = change["alerts"] = []
        self.time_reached = change.get("time_reached", ENDLESS)
        yield
        self._announced = None

    @contextmanager
    def replaying(self, change: State) -> Iterator[None]:
        """Leaves open what the change left open when it was made."""
        before, self.time_reached = dict(self._open), change.get("time_reached", ENDLESS)
        yield
        if change["alerts"] is not None:
            self._open = before
            for alert in change["alerts"]:
                self._note(alert)

    def state(self) -> State:
        return {
            "clock": self.clock,
            "last_seen": list(self.last_seen.items()),
            "open": list(self._open.values()),
            "watches": [watch.state() for watch in self._by_key.values()],
        }

    def load(self, state: State) -> None:
        self.clock, self.last_seen = state["clock"], dict(state["last_seen"])
        self._open = {_subject(alert): alert for alert in state["open"]}
        self._by_key = {saved["key"]: Watch.from_state(saved) for saved in state["watches"]}


def _subject(alert: Alert) -> tuple[str, str]:
    return alert["key"] or SHARED, alert["kind"]


def _time_of(times: Ints | None, row: int) -> int | None:
    return None if times is None else int(times[row])


def _alert(
    finding: Finding, by: Origin, key: str, born: int, times: Ints | None, versions: Ints
) -> Alert:
    time, version = _time_of(times, finding.row), int(versions[finding.row])
    return make_alert(finding, by, key, born, time, version)
