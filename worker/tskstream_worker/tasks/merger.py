"""Merges the `data` alerts of many partitions, so that one shift pages once."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import orjson
from pydantic import BaseModel, Field, ValidationError

from tskstream.numerics.arrays import State
from tskstream_worker.codecs.alerts import Alert, closing, publish, resolving
from tskstream_worker.codecs.records import Outbox
from tskstream_worker.settings import Policy, Settings
from tskstream_worker.tasks.base import Given, Inputs, ReadPart, Task

# A quiet partition may need this much more record time to see what the busy ones saw.
STRAGGLER_MS = 3_600_000
MOST_ENDED = 1000
_SUPERSEDED = "A newer shift in the same features has taken this one's place."


class _Feature(BaseModel):
    name: str


class _Signal(BaseModel):
    """The fields that the merger reads."""

    kind: Literal["data"]
    status: Literal["firing", "resolved"]
    episode: str
    key: str | None
    time: int | None = Field(gt=-(2**62), lt=2**62)
    features: list[_Feature]


@dataclass
class Episode:
    alert: Alert  # as it was published
    firing: list[str]  # the tasks that still see it
    witnesses: list[str]  # all the tasks that have seen it
    last_time: int


class AlertMerger(Task):
    kind = "pager"  # the name that deployments have stored it under

    def __init__(self, settings: Settings, partition: int = 0, lineage: str = "") -> None:
        super().__init__(settings, partition, lineage)
        self._episodes: list[Episode] = []

    def _process(self, inputs: Inputs, given: Given, out: Outbox) -> State:
        records = inputs["signals"]
        pairs = zip(records.keys, map(_read_signal, records.values), strict=True)
        signals = [(key.hex(), alert) for key, alert in pairs if key and alert]
        for source, alert in signals:
            self.hear(source, alert, out)
        return {"signals": signals}

    def _replay(self, change: State, policy: Policy) -> None:
        for source, alert in change["signals"]:
            self.hear(source, alert, Outbox())

    def hear(self, source: str, alert: Alert, out: Outbox) -> None:
        if alert["status"] == "firing":
            self._fire(source, alert, out)
        else:
            self._resolve(source, alert, out)

    def _fire(self, source: str, alert: Alert, out: Outbox) -> None:
        """A task joins an episode once. When it fires again, something new has happened."""
        time = alert["time"] or 0
        alike = [
            episode
            for episode in self._episodes
            if episode.alert["key"] == alert["key"] and _names(episode.alert) & _names(alert)
        ]
        for episode in reversed(alike):
            is_current = episode.firing or time - episode.last_time <= STRAGGLER_MS
            if source not in episode.witnesses and is_current:
                episode.witnesses.append(source)
                if episode.firing:
                    episode.firing.append(source)
                return
        for episode in alike:
            # Otherwise a partition that has gone quiet would hold it open for ever.
            if episode.firing:
                publish(closing(episode.alert, alert["time"], _SUPERSEDED), out)
            self._episodes.remove(episode)
        for episode in [each for each in self._episodes if not each.firing][:-MOST_ENDED]:
            self._episodes.remove(episode)
        self._episodes.append(Episode(alert, [source], [source], time))
        publish(alert, out)

    def _resolve(self, source: str, alert: Alert, out: Outbox) -> None:
        for episode in self._episodes:
            if episode.alert["key"] == alert["key"] and source in episode.firing:
                episode.firing.remove(source)
                episode.last_time = alert["time"] or 0
                if not episode.firing:
                    publish(resolving(episode.alert, alert), out)

    def _state(self) -> State:
        return {"episodes": [asdict(episode) for episode in self._episodes]}

    def _load(self, state: State, read_part: ReadPart) -> None:
        self._episodes = [Episode(**episode) for episode in state["episodes"]]


def _names(alert: Alert) -> set[str]:
    return {feature["name"] for feature in alert["features"]}


def _read_signal(value: Any) -> Alert | None:
    """Only workers write signals, but a stray message must not stop them."""
    try:
        _Signal.model_validate_json(value or b"", strict=True)
    except ValidationError:
        return None
    alert: Alert = orjson.loads(value)
    return alert
