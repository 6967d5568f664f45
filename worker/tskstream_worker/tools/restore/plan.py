"""What each task will be after a restore."""

from collections.abc import Callable
from contextlib import suppress

from tskstream.storage.errors import UnreadableFile
from tskstream_worker.codecs.records import Outbox, Output
from tskstream_worker.errors import Fatal
from tskstream_worker.kafka.cluster import Cluster, Partition
from tskstream_worker.kafka.group import Group
from tskstream_worker.runtime.layout import Place, places
from tskstream_worker.runtime.recovery import LostState, Recovery, pointer_of
from tskstream_worker.runtime.slot import Slot
from tskstream_worker.runtime.store import Store, read_file
from tskstream_worker.settings.values import moment
from tskstream_worker.tasks.learner import Learner
from tskstream_worker.tools.restore.sources import RestoredModels, newest_checkpoint, positions_in

Say = Callable[[str], None]
_RESTORED = "The model was replaced by a restore, and is judged afresh."


class RestorePlan:
    def __init__(
        self, cluster: Cluster, group: Group, recovery: Recovery, store: Store, say: Say
    ) -> None:
        self._cluster, self._recovery, self._store, self._say = cluster, recovery, store, say
        self._settings, self._partitions = cluster.settings, cluster.counts["events"]
        self._places = list(places(cluster.settings, cluster.counts))
        self._learners = [place for place in self._places if place.task_type.holds_models]
        self._committed = group.committed(p for place in self._places for p in place.inputs)
        self._old: dict[str, Learner | None] = {}

    def _old_learner(self, place: Place) -> Learner | None:
        """As committed, if it can be rebuilt."""
        if place.name not in self._old:
            self._old[place.name] = None
            if pointer := pointer_of(place, self._committed):
                with suppress(LostState):
                    learner = self._recovery.rebuild(place, pointer, {}).task
                    assert isinstance(learner, Learner)
                    self._old[place.name] = learner
        return self._old[place.name]

    def farewells(self) -> list[Output]:
        """Resolves the old learners' open alerts, since no detector is left that would."""
        out = Outbox()
        for place in self._learners:
            with suppress(Fatal):  # a state that cannot be read must still be replaceable
                if old := self._old_learner(place):
                    old.watches.drop(list(old.watches.last_seen), _RESTORED, out)
        return out.outputs

    def slots(self, source: str, labels_start: str | int | None) -> list[Slot]:
        models = self._source(source)
        if labels_start is not None:
            inputs = [partition for place in self._learners for partition in place.inputs]
            models.positions = self._cluster.offsets(inputs, labels_start)
        return [
            self._learner(place, models) if place.task_type.holds_models else self._other(place)
            for place in self._places
        ]

    def _source(self, name: str) -> RestoredModels:
        source = RestoredModels()
        if name == "current":
            for place in self._learners:
                self._add_current(source, place)
        elif isinstance(time := _as_time(name), int):
            found = [self._add_stored(source, place, time) for place in self._learners]
            if not any(found):
                raise Fatal(f"{self._store.url} has no learner's checkpoint from before {name}")
        elif name != "empty":
            state = read_file(name)
            source.add_file(state, name, self._partitions, self._settings)
            if self._settings.by_key and source.positions:
                # One partition's checkpoint rolls back that partition alone.
                for place in self._learners:
                    if place.name != state["task"]:
                        self._add_current(source, place)
        return source

    def _add_current(self, source: RestoredModels, place: Place) -> None:
        if (learner := self._old_learner(place)) and (
            pointer := pointer_of(place, self._committed)
        ):
            stays = place.number if pointer.partitions == self._partitions else None
            source.add(learner.models, stays, self._partitions, self._settings)
        elif not self._add_stored(source, place, None) and self._store.objects(place.name):
            raise Fatal(f"no checkpoint of {place.name} opens: restore a saved model, or `empty`")

    def _add_stored(self, source: RestoredModels, place: Place, before: int | None) -> bool:
        if found := newest_checkpoint(self._store, place.name, before):
            self._say(f"{place.name}: from {found[0]}")
            source.add_file(found[1], found[0], self._partitions, self._settings)
        return found is not None

    def _starts(self, place: Place, chosen: dict[Partition, int]) -> dict[Partition, int]:
        starts = self._recovery.starts(place, self._committed, pointer_of(place, self._committed))
        starts |= {partition: chosen[partition] for partition in starts if partition in chosen}
        if place.inputs[0].role not in self._cluster.counts:  # a dry run has made no topic
            return starts
        firsts = self._cluster.offsets(starts, "earliest")
        ends = self._cluster.offsets(starts, "latest", uncommitted=True)
        for partition, start in starts.items():
            if not firsts[partition] <= start <= ends[partition]:
                starts[partition] = firsts[partition]
                self._say(
                    f"{self._settings.topic(partition.role)}[{partition.number}] no longer holds "
                    f"offset {start}: going on from {firsts[partition]}"
                )
        return starts

    def _learner(self, place: Place, source: RestoredModels) -> Slot:
        slot = self._recovery.begin(place, self._starts(place, source.positions))
        assert isinstance(slot.task, Learner)
        if models := source.by_partition.get(place.number):
            slot.task.install(models)
            _needs_upload(slot)
        offsets = ", ".join(map(str, slot.inbox.positions.values()))
        self._say(
            f"{place.name}: {len(slot.task.models)} model(s) with "
            f"{sum(model.version for model in slot.task.models.values()):,} events learnt, as "
            f"model_id {slot.pointer.lineage}; labels from offset(s) {offsets}"
        )
        return slot

    def _other(self, place: Place) -> Slot:
        """A scorer or the merger keeps its state and its place, as far as they can be had."""
        if pointer := pointer_of(place, self._committed):
            starts = self._starts(place, {})
            if pointer.scope == self._settings.scope:
                try:
                    slot = self._recovery.rebuild(place, pointer, starts)
                    pointer.partitions = self._partitions
                    return slot
                except LostState:
                    self._say(f"{place.name}: its state is lost, so it starts afresh")
            return self._recovery.begin(place, starts)
        found = newest_checkpoint(self._store, place.name)
        if found is None or found[1]["scope"] != self._settings.scope:
            return self._recovery.begin(place, self._starts(place, {}))
        location, state = found
        stored = positions_in(state)
        for partition in stored.keys() & self._committed.keys():  # reset by hand: not rewound
            stored[partition] = max(stored[partition], self._committed[partition].offset)
        slot = self._recovery.begin(place, self._starts(place, stored))
        self._say(f"{place.name}: from {location}")
        try:
            self._recovery.load(slot.task, place.name, state["lineage"], state["sequence"])
        except UnreadableFile:
            self._say(f"{place.name}: its state is lost, so it starts afresh")
            return self._recovery.begin(place, slot.inbox.positions)
        _needs_upload(slot)
        return slot


def _needs_upload(slot: Slot) -> None:
    slot.pointer.sequence, slot.pointer.checkpoints, slot.pointer.open = 1, [], True


def _as_time(text: str) -> str | int | None:
    try:
        return moment(text)
    except ValueError:
        return None
