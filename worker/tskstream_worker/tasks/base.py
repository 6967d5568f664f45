from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import ClassVar

import numpy as np

from tskstream.batches.events import Events
from tskstream.numerics.arrays import Ints, State
from tskstream.storage.files import SHARED
from tskstream_worker.codecs.records import Outbox, Records
from tskstream_worker.settings import Settings
from tskstream_worker.settings.schema import Role


class Task(ABC):
    """State that is fed by some partitions, and can be rebuilt from its changes."""

    kind: ClassVar[str]  # in the store's paths, the changelog's keys, logs and metrics

    def __init__(self, settings: Settings, partition: int = 0, lineage: str = "") -> None:
        """A lineage names one history of the task: a restore starts a new one."""
        self.settings, self.partition, self.lineage = settings, partition, lineage

    @abstractmethod
    def process(self, polled: dict[Role, Records], out: Outbox) -> State:
        """Act on the records, and return the change: all that `replay` needs to do the same."""

    @abstractmethod
    def replay(self, change: State) -> None:
        """Apply a change again, with no output, whatever the settings are now."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def load(self, state: State, read_part: Callable[[int], State]) -> None: ...

    def parts(self) -> dict[int, State]:
        """Pieces of state that never change, and so are stored once. Numbers only rise."""
        return {}

    @property
    def first_part(self) -> int:
        """No part with a lower number is needed, now or later."""
        return 0


def by_key(events: Events) -> Iterator[tuple[str, Ints | None, Events]]:
    """Each model's key, where its events stood (None for all), and the events, in order."""
    if events.key is None:
        if len(events):
            yield SHARED, None, events
        return
    order = np.argsort(events.key, kind="stable")
    grouped, start = events.take(order), 0
    stops = np.cumsum(np.bincount(events.key, minlength=len(events.keys))).tolist()
    for key, stop in zip(events.keys, stops, strict=True):
        if stop > start:
            yield key, order[start:stop], grouped.take(slice(start, stop))
        start = stop
