"""Each task as it is now, as far as that can be had."""

from functools import cache
from typing import NamedTuple

from tskstream.storage.errors import NewerFile, UnreadableFile
from tskstream_worker.errors import Fatal
from tskstream_worker.kafka.cluster import Partition
from tskstream_worker.kafka.group import Group
from tskstream_worker.runtime.history import newest_checkpoint, topics_in
from tskstream_worker.runtime.layout import Place
from tskstream_worker.runtime.recovery import LostState, Recovery, pointer_of
from tskstream_worker.runtime.slot import Slot
from tskstream_worker.runtime.store import Store
from tskstream_worker.settings.schema import Role
from tskstream_worker.tasks.merger import AlertMerger


class Survivor(NamedTuple):
    slot: Slot | None  # None if the task has never run, or is lost
    is_lost: bool = False
    source: str | None = None  # the checkpoint that it was salvaged from, if no pointer led to it


class Current:
    def __init__(
        self, places: list[Place], scope: str, group: Group, recovery: Recovery, store: Store
    ) -> None:
        self._scope, self._recovery, self._store = scope, recovery, store
        self._committed = group.committed(p for place in places for p in place.inputs)
        self._deployment = recovery.deployment_pointer()
        known = [self._deployment, *(pointer_of(place, self._committed) for place in places)]
        # The inputs that are other topics than those that the tasks were reading.
        self.replaced: set[Role] = set()
        for pointer in filter(None, known):
            self.replaced.update(recovery.identity.replaced(pointer.topics))
        self.survivor = cache(self._survivor)
        self.partitions = self._partitions_so_far()

    def _partitions_so_far(self) -> int:
        """How many `events` had when the tasks last ran. The merger's may be those of the start."""
        cluster, merger = self._recovery.identity.cluster, AlertMerger.kind
        last = newest_checkpoint(self._store, "", cluster, lambda s: not s.task.startswith(merger))
        stored: int = last.state["partitions"] if last else 0
        return max(stored, self._deployment.partitions if self._deployment else 0)

    @property
    def committed(self) -> dict[Partition, int]:
        return {p: at.offset for p, at in self._committed.items() if p.role not in self.replaced}

    def starts(self, place: Place) -> dict[Partition, int]:
        """Where the group is, or else `start_from`."""
        pointer = pointer_of(place, self._committed)
        return self._recovery.starts(place, self._committed, pointer, self._deployment)

    def _survivor(self, place: Place) -> Survivor:
        # A pointer on a topic that has been left, and then named again, is out of date.
        is_replaced = place.inputs[0].role in self.replaced
        pointer = None if is_replaced else pointer_of(place, self._committed)
        if pointer is None:
            # What the store has of a later partition is from before a restore to fewer.
            is_added = place.number >= self.partitions > 0
            return Survivor(None) if is_added else self._salvaged(place, None)
        if pointer.scope != self._scope and not place.task_type.holds_models:
            return Survivor(None, is_lost=True)
        try:
            return Survivor(self._recovery.rebuild(place, pointer, self.starts(place)))
        except LostState:
            # A learner can read its labels again, but events are never rewound.
            if place.task_type.holds_models:
                return self._salvaged(place, pointer.lineage)
            return Survivor(None, is_lost=True)

    def _salvaged(self, place: Place, lineage: str | None) -> Survivor:
        identity = self._recovery.identity
        found = newest_checkpoint(
            self._store, place.name, identity.cluster, lambda each: lineage in (None, each.lineage)
        )
        if found is None:
            has_run = self._deployment is not None and place.number < self._deployment.partitions
            is_foreign = newest_checkpoint(self._store, place.name) is not None
            is_corrupt = bool(self._store.objects(place.name)) and not is_foreign
            return Survivor(None, is_lost=bool(lineage) or has_run or is_corrupt)
        # Only of its own inputs: an idle task's checkpoint may be older than another's topic.
        own = {partition.role for partition in place.inputs}
        self.replaced.update(own.intersection(identity.replaced(topics_in(found.state))))
        if found.state["scope"] != self._scope and not place.task_type.holds_models:
            return Survivor(None, is_lost=True)
        try:
            return Survivor(self._recovery.salvage(place, found.state), source=found.url)
        except NewerFile as error:
            raise Fatal(f"cannot open {found.url}: {error}") from None
        except UnreadableFile:
            return Survivor(None, is_lost=True)
