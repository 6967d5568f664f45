"""Plans the new state of every task, and commits it in one transaction."""

import time
from collections.abc import Callable
from contextlib import ExitStack

from tskstream.files import UnreadableFile
from tskstream_worker.errors import Aborted, Fatal
from tskstream_worker.kafka.clients import Clients
from tskstream_worker.kafka.cluster import Cluster, Partition
from tskstream_worker.kafka.group import Group, Membership
from tskstream_worker.kafka.writer import Writer
from tskstream_worker.restoring.sources import Source, newest_checkpoint, positions_in
from tskstream_worker.runtime.checkpoints import Checkpoints
from tskstream_worker.runtime.commit import commit
from tskstream_worker.runtime.layout import Place, places
from tskstream_worker.runtime.model_feed import Publisher
from tskstream_worker.runtime.recovery import LostState, Recovery, pointer_of
from tskstream_worker.runtime.slot import Slot
from tskstream_worker.settings import Settings
from tskstream_worker.settings.values import moment
from tskstream_worker.store import Store, deployment_store, read_file
from tskstream_worker.tasks.learner import Learner

Say = Callable[[str], None]


def restore_group(
    settings: Settings, source: str, labels_from: str | None, dry_run: bool, say: Say
) -> None:
    settings.require("name", "bootstrap_servers", "checkpoint_url")
    try:
        labels_start = None if labels_from is None else moment(labels_from)
    except ValueError as error:
        raise Fatal(f"bad --labels-from: {error}") from None
    clients = Clients(settings.model_copy(update={"instance_id": "restore"}))
    store, cluster = deployment_store(settings.checkpoint_url, settings.name), Cluster(clients)
    cluster.prepare()
    with ExitStack() as closing:
        group = Group(clients, cluster)
        closing.callback(group.leave)
        recovery = Recovery(clients, cluster, group, store, lambda: None)
        closing.callback(recovery.close)
        membership = None if dry_run else _take_over(group, cluster)
        slots = Plan(cluster, group, recovery, store, say).slots(source, labels_start)
        if membership is None:
            return say("Nothing was changed: this was a dry run.")
        for slot in slots:
            if slot.pointer.sequence and not slot.pointer.checkpoints:
                checkpoint, upload = Checkpoints(store, 0).prepare(slot)
                upload()
                slot.pointer.add(checkpoint)
        writer = Writer(clients, cluster, transaction_ms=60_000)
        writer.connect()
        model = Publisher(slots[0]).due() if settings.scope == "shared" else []
        try:
            commit(writer, membership.credential, slots, model)
        except Aborted as error:
            raise Fatal(f"the restore may not have committed ({error}): run it again") from None
    say("Restored. Start the workers.")


def _take_over(group: Group, cluster: Cluster) -> Membership:
    """Join as the only member, so that a worker that starts meanwhile waits or fences us."""
    name, deadline = str(cluster.settings.name), time.monotonic() + 60
    group.join()
    while not (membership := group.poll(0.1)):
        if time.monotonic() > deadline:
            raise Fatal(f"could not join the group {name} in a minute: is a worker stuck?")
    if others := cluster.members() - 1:
        raise Fatal(f"{others} worker(s) are still in the group {name}: stop them first")
    return membership


class Plan:
    def __init__(
        self, cluster: Cluster, group: Group, recovery: Recovery, store: Store, say: Say
    ) -> None:
        self._cluster, self._recovery, self._store, self._say = cluster, recovery, store, say
        self._settings, self._partitions = cluster.settings, cluster.counts["events"]
        self._places = list(places(cluster.settings, cluster.counts))
        self._learners = [place for place in self._places if place.kind is Learner]
        self._committed = group.committed(p for place in self._places for p in place.inputs)

    def slots(self, source: str, labels_start: str | int | None) -> list[Slot]:
        models = self._source(source)
        if labels_start is not None:
            inputs = [partition for place in self._learners for partition in place.inputs]
            models.positions = self._cluster.offsets(inputs, labels_start)
        return [
            self._learner(place, models) if place.kind is Learner else self._other(place)
            for place in self._places
        ]

    def _source(self, name: str) -> Source:
        source = Source()
        if name == "current":
            for place in self._learners:
                self._add_current(source, place)
        elif isinstance(time := _as_time(name), int):
            for place in self._learners:
                if not self._add_stored(source, place, time):
                    raise Fatal(f"{place.name} has no checkpoint from before {name}")
        elif name != "empty":
            state = read_file(name)
            source.add_file(state, name, self._partitions, self._settings)
            if self._settings.scope == "key" and source.positions:
                # One partition's checkpoint rolls back that partition alone.
                for place in self._learners:
                    if place.name != state["task"]:
                        self._add_current(source, place)
        return source

    def _add_current(self, source: Source, place: Place) -> None:
        if pointer := pointer_of(place, self._committed):
            learner = self._recovery.rebuild(place, pointer, {}).task
            assert isinstance(learner, Learner)
            stays = place.number if pointer.partitions == self._partitions else None
            source.add(learner.models, stays, self._partitions, self._settings)
        elif not self._add_stored(source, place, None) and self._store.objects(place.name):
            raise Fatal(f"no checkpoint of {place.name} opens: restore a saved model, or `empty`")

    def _add_stored(self, source: Source, place: Place, before: int | None) -> bool:
        if found := newest_checkpoint(self._store, place.name, before):
            self._say(f"{place.name}: from {found[0]}")
            source.add_file(found[1], found[0], self._partitions, self._settings)
        return found is not None

    def _starts(self, place: Place, chosen: dict[Partition, int]) -> dict[Partition, int]:
        starts = self._recovery.starts(place, self._committed, pointer_of(place, self._committed))
        starts |= {partition: chosen[partition] for partition in starts if partition in chosen}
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

    def _learner(self, place: Place, source: Source) -> Slot:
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
        """A scorer or the pager keeps its state and its place, as far as they can be had."""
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
