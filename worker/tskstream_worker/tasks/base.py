"""What every task does, and what it may be handed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np

from tskstream.batches.events import Events
from tskstream.classifier import Classifier
from tskstream.numerics.arrays import Ints, State
from tskstream.storage.files import SHARED
from tskstream.storage.migrations import current_version, refuse_if_newer, stamped, upgraded
from tskstream_worker.codecs.records import Outbox, Records
from tskstream_worker.settings import Policy, Settings
from tskstream_worker.settings.policy import logged_policy
from tskstream_worker.settings.schema import Role
from tskstream_worker.tasks.serving import Serving

Inputs: TypeAlias = dict[Role, Records]
ReadPart: TypeAlias = Callable[[int], State]
ENDLESS = 2**62


class Given(NamedTuple):
    """What a task is handed with each poll, since it reads no store and knows no other task."""

    start_model: Classifier | None = None  # for a key that has had no label yet
    serving: Serving | None = None  # for a scorer
    last_scored: Mapping[str, int] | None = None  # for a learner: by key, if scoring is up to date
    # Nothing ages past this. A record's time may be later, if it is unconfirmed or read ahead.
    time_reached: int = ENDLESS


class Task(ABC):
    """State that is fed by some partitions, and can be rebuilt from its changes.

    Its checkpoints and changes say which version made them, and are migrated on their way in.
    """

    kind: ClassVar[str]  # in the store's paths, the changelog's keys, logs and metrics
    # Such a task learns its backlog before it is served, and keeps old checkpoints to go back to.
    holds_models: ClassVar[bool] = False
    replays_with: ClassVar[tuple[str, ...]] = ()  # the parts whose versions its changes name

    def __init__(self, settings: Settings, partition: int = 0, lineage: str = "") -> None:
        """A lineage names one history of the task: a restore starts a new one."""
        self.settings, self.partition, self.lineage = settings, partition, lineage
        self.logged_policy = ""  # the settings under which its last change was made

    def process(self, inputs: Inputs, given: Given, out: Outbox) -> State:
        """Act on the records, and return the change: all that `replay` needs to do the same."""
        change = self._process(inputs, given, out)
        if self.logged_policy != self.settings.as_logged:
            change["policy"] = self.logged_policy = self.settings.as_logged
        change["made_with"] = {part: current_version(part) for part in self.replays_with}
        return stamped(f"{self.kind} change", change)

    def replay(self, change: State) -> None:
        """Apply a change again, with no output, whatever the settings are now."""
        change = upgraded(f"{self.kind} change", change)
        for part, version in change.get("made_with", {}).items():
            refuse_if_newer(part, version)
        self.logged_policy = change.get("policy", self.logged_policy)
        self._replay(change, logged_policy(self.logged_policy))

    def state(self) -> State:
        return stamped(self.kind, {"policy": self.logged_policy, **self._state()})

    def load(self, state: State, read_part: ReadPart) -> None:
        state = upgraded(self.kind, state)
        self.logged_policy = state["policy"]
        self._load(state, read_part)

    @abstractmethod
    def _process(self, inputs: Inputs, given: Given, out: Outbox) -> State: ...

    @abstractmethod
    def _replay(self, change: State, policy: Policy) -> None: ...

    @abstractmethod
    def _state(self) -> State: ...

    @abstractmethod
    def _load(self, state: State, read_part: ReadPart) -> None: ...

    def can_work(self, given: Given) -> bool:
        return True

    @property
    def room_ahead(self) -> int:
        """How many records it can take while an open transaction on an input holds its time."""
        return ENDLESS

    def furthest_time(self, records: int, size: int) -> int:
        """How far time may go in one poll, if ageing is to send about so many records or bytes."""
        return ENDLESS

    def offer(self) -> Given:
        """What its partner is to be handed."""
        return Given()

    def check_settings(self) -> None:  # noqa: B027
        """Raise Fatal if going on with these settings would lose what the task holds."""

    def conform(self) -> None:  # noqa: B027
        """Give up whatever `check_settings` objects to, if it can."""

    def gauges(self) -> dict[str, float]:
        return {}

    def parts(self) -> dict[int, State]:
        """Pieces of state that never change, and so are stored once. Numbers only rise."""
        return {}

    @property
    def first_part(self) -> int:
        """No part with a lower number is needed, now or later."""
        return 0


def by_key(events: Events) -> Iterator[tuple[str, Ints, Events]]:
    """Each model's key, where its events stood, and the events, in order."""
    if events.key is None:
        if len(events):
            yield SHARED, np.arange(len(events)), events
        return
    order = np.argsort(events.key, kind="stable")
    grouped, start = events.take(order), 0
    stops = np.cumsum(np.bincount(events.key, minlength=len(events.keys))).tolist()
    for key, stop in zip(events.keys, stops, strict=True):
        if stop > start:
            yield key, order[start:stop], grouped.take(slice(start, stop))
        start = stop
