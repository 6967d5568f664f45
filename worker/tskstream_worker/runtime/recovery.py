"""Brings a task to its committed state: from nothing, or from a checkpoint and the changelog."""

import secrets
import time
from collections.abc import Callable, Iterator

from tskstream.numerics.arrays import State
from tskstream.storage.errors import NewerFile, UnreadableFile
from tskstream.storage.packing import unpack
from tskstream_worker.errors import Fatal, Unavailable
from tskstream_worker.kafka.clients import Clients
from tskstream_worker.kafka.cluster import Cluster, Partition
from tskstream_worker.kafka.group import Committed, Group
from tskstream_worker.kafka.reader import Reader
from tskstream_worker.monitoring.logs import log
from tskstream_worker.runtime.chunks import Assembler
from tskstream_worker.runtime.inbox import Inbox
from tskstream_worker.runtime.layout import SIGNALS, Place
from tskstream_worker.runtime.pointer import Checkpoint, Pointer
from tskstream_worker.runtime.slot import Slot
from tskstream_worker.runtime.store import Store, object_path
from tskstream_worker.settings.values import moment
from tskstream_worker.tasks.base import Task

_STALLED_SECONDS = 30
_WAY_OUT = "stop the workers and run `tskstream restore"


class LostState(Fatal):
    """A task's committed state cannot be rebuilt."""


def pointer_of(place: Place, committed: dict[Partition, Committed]) -> Pointer | None:
    anchor = committed.get(place.inputs[0])
    return Pointer.parse(anchor.metadata) if anchor else None


class Recovery:
    def __init__(
        self,
        clients: Clients,
        cluster: Cluster,
        group: Group,
        store: Store,
        beat: Callable[[], None],
    ) -> None:
        """`beat` is called as a long recovery makes progress, and may raise to end it."""
        self._clients, self._cluster, self._group, self._store = clients, cluster, group, store
        self._settings, self._beat = clients.settings, beat
        self._reader: Reader | None = None

    def open(self, place: Place, committed: dict[Partition, Committed]) -> Slot:
        if pointer := pointer_of(place, committed):
            self.check_layout(place, pointer)
            return self.rebuild(place, pointer, self.starts(place, committed, pointer))
        if self._store.objects(place.name):
            raise Fatal(
                f"{self._store.url} has checkpoints of {place.name}, but the group has no pointer "
                "to them: its offsets have expired or been reset. To resume from the newest, "
                f"{_WAY_OUT} current`"
            )
        log.info("first start", task=place.name)
        return self.begin(place, self.starts(place, committed, None))

    def check_layout(self, place: Place, pointer: Pointer) -> None:
        settings, count = self._settings, self._cluster.counts["events"]
        if pointer.scope != settings.scope:
            raise Fatal(
                f"this deployment began with scope={pointer.scope}: set that again, or "
                f"{_WAY_OUT} empty`"
            )
        if pointer.partitions != count and place.goes_by_key:
            raise Fatal(
                f"{settings.topic('events')} has gone from {pointer.partitions} to {count} "
                f"partitions, so keys have moved: {_WAY_OUT} current`"
            )
        if place.inputs != (SIGNALS,):
            pointer.partitions = count

    def starts(
        self, place: Place, committed: dict[Partition, Committed], pointer: Pointer | None
    ) -> dict[Partition, int]:
        """Committed offsets, or else `start_from`. A partition added later is read whole."""
        starts = {p: committed[p].offset for p in place.inputs if p in committed}
        starts |= {p: 0 for p in place.inputs if p.role not in self._cluster.counts}  # a dry run
        for role in {partition.role for partition in place.inputs if partition not in starts}:
            when = moment(getattr(self._settings.start_from, role, "earliest"))
            if when != "earliest" and self._was_added(place, pointer, role):
                when = "earliest"
            absent = [p for p in place.inputs if p.role == role and p not in starts]
            starts |= self._cluster.offsets(absent, when)
        return {partition: starts[partition] for partition in place.inputs}

    def _was_added(self, place: Place, pointer: Pointer | None, role: str) -> bool:
        if pointer:
            return role == "labelled"
        # The merger's pointer keeps the count of partitions that the deployment began with.
        signals = self._group.committed([SIGNALS]).get(SIGNALS)
        first = Pointer.parse(signals.metadata) if signals else None
        return first is not None and place.number >= first.partitions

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
        )
        task = place.task_type(self._settings, place.number, pointer.lineage)
        return Slot(place, task, pointer, Inbox(starts, place.lead), end, uncommitted=True)

    def rebuild(self, place: Place, pointer: Pointer, starts: dict[Partition, int]) -> Slot:
        began, known = time.monotonic(), len(pointer.checkpoints)
        task = self._load_checkpoint(place, pointer)
        checkpoint = pointer.checkpoints[0]
        slot = Slot(place, task, pointer, Inbox(starts, place.lead), checkpoint.changelog_offset)
        slot.stored_parts, slot.uncommitted = set(task.parts()), len(pointer.checkpoints) < known
        try:
            for change in self._changes(slot) if not slot.is_checkpointed else ():
                task.replay(change)
        except NewerFile as error:
            raise Fatal(f"cannot replay the changelog of {place.name}: {error}") from None
        log.info(
            "recovered",
            task=place.name,
            checkpoint=checkpoint.sequence,
            changes_replayed=pointer.sequence - checkpoint.sequence,
            seconds=round(time.monotonic() - began, 3),
        )
        return slot

    def _load_checkpoint(self, place: Place, pointer: Pointer) -> Task:
        """The newest that opens. Those that do not are taken out of the pointer."""
        problems = []
        while pointer.checkpoints:
            sequence = pointer.checkpoints[0].sequence
            path = object_path(place.name, pointer.lineage, sequence)
            task = place.task_type(self._settings, place.number, pointer.lineage)
            try:
                if sequence:
                    self.load(task, place.name, pointer.lineage, sequence)
                return task
            except UnreadableFile as error:
                problems.append(f"cannot open {self._store.url}/{path}: {error}")
                if isinstance(error, NewerFile):
                    raise Fatal(problems[-1]) from None
                log.error("falling back to an older checkpoint", problem=problems[-1])
                del pointer.checkpoints[0]
        raise LostState(f"{problems[0]}, and no older one will do: {_way_back(place)}")

    def load(self, task: Task, name: str, lineage: str, sequence: int) -> State:
        def read_part(number: int) -> State:
            self._beat()
            return self._store.read_state(object_path(name, lineage, number, is_part=True))

        state = self._store.read_state(object_path(name, lineage, sequence))
        if [state.get(field) for field in ("task", "lineage", "sequence")] != [
            name,
            lineage,
            sequence,
        ]:
            raise UnreadableFile("it is the checkpoint of another model or task")
        task.load(state, read_part)
        return state

    def _changes(self, slot: Slot) -> Iterator[State]:
        pointer, key, assembler = slot.pointer, slot.name.encode(), Assembler()
        sequence = pointer.checkpoints[0].sequence
        for offset, record_key, chunk in self._changelog(pointer):
            whole = assembler.add(chunk) if record_key == key else None
            if whole is None or whole.lineage != pointer.lineage or whole.sequence <= sequence:
                continue
            if whole.sequence != (sequence := sequence + 1):
                break
            slot.changelog_end = offset + 1
            slot.logged_bytes += len(whole.content)
            yield unpack(whole.content)
            if sequence == pointer.sequence:
                assert self._reader is not None
                return self._reader.read({})
        raise LostState(
            f"{self._settings.topic('changelog')} no longer holds the changes to {slot.name} since "
            f"its last readable checkpoint: {_way_back(slot.place)}"
        )

    def _changelog(self, pointer: Pointer) -> Iterator[tuple[int, bytes, bytes]]:
        partition = Partition("changelog", pointer.changelog_partition)
        if partition.number >= self._cluster.counts.get("changelog", 0):
            return
        # An open transaction ahead of the last change makes the partition seem to end early.
        end = self._cluster.offsets([partition], "latest", uncommitted=True)[partition]
        reader = self._reader or Reader(self._clients, self._cluster, auto_offset_reset="earliest")
        self._reader, reached, heard_at = reader, -1, time.monotonic()
        reader.read({})
        reader.read({partition: pointer.checkpoints[0].changelog_offset})
        while reached < end:
            polled = reader.poll(16, 0.1)
            self._beat()
            reached = polled.ends.get(partition, reached)
            if records := polled.records.get(partition):
                yield from zip(records.offsets.tolist(), records.keys, records.values, strict=True)
                heard_at = time.monotonic()
            elif time.monotonic() - heard_at > _STALLED_SECONDS:
                raise Unavailable(f"cannot read {self._settings.topic('changelog')}: it is stalled")

    def close(self) -> None:
        if self._reader:
            self._reader.close()


def _way_back(place: Place) -> str:
    if place.task_type.holds_models:
        return f"{_WAY_OUT} CHECKPOINT` with one that `tskstream inspect` lists"
    return f"{_WAY_OUT} current`, which starts this task afresh"
