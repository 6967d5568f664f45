"""Brings a task to its committed state: from nothing, or from a checkpoint and the changelog."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import closing

from tskstream.numerics.arrays import State
from tskstream.storage.errors import NewerFile, UnreadableFile
from tskstream.storage.packing import unpack
from tskstream_worker.errors import Fatal
from tskstream_worker.kafka.cluster import Cluster, Partition
from tskstream_worker.kafka.group import Committed, Group
from tskstream_worker.kafka.identity import Identity
from tskstream_worker.monitoring.logs import log
from tskstream_worker.runtime.changelog import Changelog
from tskstream_worker.runtime.history import newest_checkpoint, positions_in, topics_in
from tskstream_worker.runtime.inbox import Inbox
from tskstream_worker.runtime.layout import SIGNALS, Place
from tskstream_worker.runtime.pointer import WAY_OUT, Checkpoint, Pointer, refuse_other_topics
from tskstream_worker.runtime.slot import Slot
from tskstream_worker.runtime.store import Store, object_path
from tskstream_worker.settings.values import moment
from tskstream_worker.tasks.base import Task


class LostState(Fatal):
    """A task's committed state cannot be rebuilt."""


def pointer_of(place: Place, committed: dict[Partition, Committed]) -> Pointer | None:
    anchor = committed.get(place.inputs[0])
    return Pointer.parse(anchor.metadata) if anchor else None


class Recovery:
    def __init__(
        self,
        cluster: Cluster,
        identity: Identity,
        group: Group,
        store: Store,
        changelog: Changelog,
        beat: Callable[[], None],
    ) -> None:
        """`beat` is called as a long recovery makes progress, and may raise to end it."""
        self._cluster, self._group, self._store, self._changelog = cluster, group, store, changelog
        self._settings, self._beat, self.identity = cluster.settings, beat, identity

    def deployment_pointer(self) -> Pointer | None:
        """The merger's, which outlasts any input topic, and has the partitions at the start."""
        signals = self._group.committed([SIGNALS]).get(SIGNALS)
        return Pointer.parse(signals.metadata) if signals else None

    def open(
        self, place: Place, committed: dict[Partition, Committed], deployment: Pointer | None
    ) -> Slot:
        pointer = pointer_of(place, committed)
        for known in filter(None, (deployment, pointer)):
            refuse_other_topics(self.identity, known.topics)
        if pointer:
            self.check_layout(place, pointer)
            return self.rebuild(place, pointer, self.starts(place, committed, pointer, deployment))
        if deployment:  # or keys that have moved here would begin second models
            self.check_layout(place, deployment.model_copy())
        self._refuse_to_start_empty(place, deployment)
        log.info("first start", task=place.name)
        return self.begin(place, self.starts(place, committed, None, deployment))

    def _refuse_to_start_empty(self, place: Place, deployment: Pointer | None) -> None:
        store = self._store
        if not store.objects(place.name):
            return
        own = newest_checkpoint(store, place.name, self.identity.cluster)
        if own:
            is_added = deployment and place.number >= deployment.partitions
            if is_added and place.inputs[0].role in self.identity.replaced(topics_in(own.state)):
                return  # it is left from an earlier topic, which had more partitions
            refuse_other_topics(self.identity, topics_in(own.state))
        if own or not (foreign := newest_checkpoint(store, place.name)):
            raise Fatal(
                f"{store.url} has checkpoints of {place.name}, but the group has no pointer to "
                "them: its offsets have expired or been reset. To resume from the newest, "
                f"{WAY_OUT} current`"
            )
        if deployment is None:
            raise Fatal(
                f"{store.url} has checkpoints from another Kafka cluster "
                f"({foreign.state['cluster']}): give this deployment its own name or "
                f"checkpoint_url. To carry on from them here, {WAY_OUT} {store.url}`"
            )

    def check_layout(self, place: Place, pointer: Pointer) -> None:
        settings, count = self._settings, self._cluster.counts["events"]
        if pointer.scope != settings.scope:
            raise Fatal(
                f"this deployment began with scope={pointer.scope}: set that again, and try "
                "another scope under another name"
            )
        if pointer.partitions != count and place.goes_by_key:
            raise Fatal(
                f"{settings.topic('events')} has gone from {pointer.partitions} to {count} "
                f"partitions, so keys have moved: {WAY_OUT} current`"
            )
        if place.inputs != (SIGNALS,):
            pointer.partitions = count

    def starts(
        self,
        place: Place,
        committed: dict[Partition, Committed],
        pointer: Pointer | None,
        deployment: Pointer | None,
    ) -> dict[Partition, int]:
        """Committed offsets, or else `start_from`. A partition added later is read whole."""
        starts = {p: committed[p].offset for p in place.inputs if p in committed}
        starts |= {p: 0 for p in place.inputs if p.role not in self._cluster.counts}  # a dry run
        is_added_task = not pointer and deployment and place.number >= deployment.partitions
        for role in {partition.role for partition in place.inputs if partition not in starts}:
            when = moment(getattr(self._settings.start_from, role, "earliest"))
            if is_added_task or (pointer and role == "labelled"):
                when = "earliest"
            absent = [p for p in place.inputs if p.role == role and p not in starts]
            starts |= self._cluster.offsets(absent, when)
        return {partition: starts[partition] for partition in place.inputs}

    def begin(self, place: Place, starts: dict[Partition, int]) -> Slot:
        """An empty task of a new lineage, not yet committed."""
        changelog = Partition("changelog", place.changelog_partition)
        exists = "changelog" in self._cluster.counts  # it may not, in a dry run
        end = self._cluster.offsets([changelog], "latest")[changelog] if exists else 0
        pointer = Pointer(
            lineage=secrets.token_hex(8),
            sequence=0,
            changelog_partition=changelog.number,
            checkpoints=[Checkpoint(0, end)],
            scope=self._settings.scope,
            partitions=self._cluster.counts["events"],
            open=not place.task_type.holds_models,
            cluster=self.identity.cluster,
            topics=self.identity.topics,
        )
        task = place.task_type(self._settings, place.number, pointer.lineage)
        inbox = Inbox(starts, place.lead, pointer.clock)
        # Even an empty task is stored, so that its lineage can be found without the pointer.
        return Slot(place, task, pointer, inbox, end, uncommitted=True, needs_checkpoint=True)

    def rebuild(self, place: Place, pointer: Pointer, starts: dict[Partition, int]) -> Slot:
        began, as_committed = time.monotonic(), pointer.model_copy(deep=True)
        task = self._load_checkpoint(place, pointer)
        checkpoint = pointer.checkpoints[0]
        inbox = Inbox(starts, place.lead, pointer.clock)
        slot = Slot(place, task, pointer, inbox, checkpoint.changelog_offset)
        if not slot.is_checkpointed and pointer.sequence not in self._replayed(slot):
            raise LostState(
                f"{self._settings.topic('changelog')} no longer holds the changes to {slot.name} "
                f"since its last readable checkpoint. {_way_back(place)}"
            )
        pointer.cluster, pointer.topics = self.identity
        slot.uncommitted = pointer != as_committed
        slot.needs_checkpoint = checkpoint != as_committed.checkpoints[0] or not pointer.sequence
        log.info(
            "recovered",
            task=place.name,
            checkpoint=checkpoint.sequence,
            changes_replayed=pointer.sequence - checkpoint.sequence,
            seconds=round(time.monotonic() - began, 3),
        )
        return slot

    def salvage(self, place: Place, checkpoint: State) -> Slot:
        """Without a pointer: from this checkpoint, through all the changes that follow it."""
        slot = self.begin(place, positions_in(checkpoint))
        pointer, sequence = slot.pointer, checkpoint["sequence"]
        pointer.lineage, pointer.partitions = checkpoint["lineage"], checkpoint["partitions"]
        slot.task = place.task_type(self._settings, place.number, pointer.lineage)
        self._load(slot.task, place.name, sequence)
        if "changelog" in checkpoint:  # format 1 says nothing of it, nor its changes of positions
            pointer.changelog_partition, offset = checkpoint["changelog"]
            pointer.checkpoints = [Checkpoint(sequence, offset)]
            for _ in self._replayed(slot, slot.inbox.positions):
                pass
        return slot

    def _replayed(self, slot: Slot, positions: dict[Partition, int] | None = None) -> Iterator[int]:
        """Replays a change for each step, and gives its sequence number."""
        try:
            with closing(self._changelog.changes(slot.name, slot.pointer)) as changes:
                for offset, whole in changes:
                    slot.task.replay(change := unpack(whole.content))
                    slot.changelog_end = offset + 1
                    slot.logged_bytes += len(whole.content)
                    if positions is not None:
                        positions |= positions_in(change)
                    yield whole.sequence
        except NewerFile as error:
            raise Fatal(f"cannot replay the changelog of {slot.name}: {error}") from None

    def _load_checkpoint(self, place: Place, pointer: Pointer) -> Task:
        """The newest that opens. Those that do not are taken out of the pointer."""
        problems = []
        while pointer.checkpoints:
            sequence = pointer.checkpoints[0].sequence
            path = object_path(place.name, pointer.lineage, sequence)
            task = place.task_type(self._settings, place.number, pointer.lineage)
            try:
                if sequence:
                    self._load(task, place.name, sequence)
                return task
            except UnreadableFile as error:
                problems.append(f"cannot open {self._store.url}/{path}: {error}")
                if isinstance(error, NewerFile):
                    raise Fatal(problems[-1]) from None
                log.error("falling back to an older checkpoint", problem=problems[-1])
                del pointer.checkpoints[0]
        raise LostState(f"{problems[0]}, and no older one will do. {_way_back(place)}")

    def _load(self, task: Task, name: str, sequence: int) -> None:
        def read_part(number: int) -> State:
            self._beat()
            return self._store.read_state(object_path(name, task.lineage, number, is_part=True))

        state = self._store.read_state(object_path(name, task.lineage, sequence))
        owner = [state.get(field) for field in ("task", "lineage", "sequence")]
        if owner != [name, task.lineage, sequence]:
            raise UnreadableFile("it is the checkpoint of another model or task")
        task.load(state, read_part)


def _way_back(place: Place) -> str:
    advice = "See that checkpoint_url and topics.changelog are as they were. If they are,"
    if place.task_type.holds_models:
        return f"{advice} {WAY_OUT} CHECKPOINT` with one that `tskstream inspect` lists"
    return f"{advice} {WAY_OUT} current`, which refuses if it would lose anything"
