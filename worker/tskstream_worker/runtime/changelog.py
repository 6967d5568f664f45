"""Reads a task's changes back from the `changelog` topic."""

import time
from collections.abc import Callable, Generator, Iterator

from tskstream_worker.errors import Unavailable
from tskstream_worker.kafka.clients import Clients
from tskstream_worker.kafka.cluster import Cluster, Partition
from tskstream_worker.kafka.reader import Reader
from tskstream_worker.runtime.chunks import Assembler, Whole
from tskstream_worker.runtime.pointer import Pointer

_STALLED_SECONDS = 30


class Changelog:
    def __init__(self, clients: Clients, cluster: Cluster, beat: Callable[[], None]) -> None:
        self._clients, self._cluster, self._beat = clients, cluster, beat
        self._reader: Reader | None = None

    def changes(self, task: str, pointer: Pointer) -> Generator[tuple[int, Whole], None, None]:
        """Those after the pointer's checkpoint, up to any gap, each with its last offset."""
        key, assembler = task.encode(), Assembler()
        sequence = pointer.checkpoints[0].sequence
        try:
            for offset, record_key, chunk in self._records(pointer):
                whole = assembler.add(chunk) if record_key == key else None
                if whole is None or whole.lineage != pointer.lineage or whole.sequence <= sequence:
                    continue
                if whole.sequence != (sequence := sequence + 1):
                    return
                yield offset, whole
        finally:
            if self._reader:
                self._reader.read({})

    def _records(self, pointer: Pointer) -> Iterator[tuple[int, bytes, bytes]]:
        if not (count := self._cluster.counts.get("changelog")):
            return
        # As the writer does, since the topic may have been made again with fewer partitions.
        partition = Partition("changelog", pointer.changelog_partition % count)
        # An open transaction ahead of the last change makes the partition seem to end early.
        end = self._cluster.offsets([partition], "latest", uncommitted=True)[partition]
        reader = self._reader or Reader(self._clients, self._cluster, auto_offset_reset="earliest")
        self._reader, reached, heard_at = reader, -1, time.monotonic()
        reader.read({partition: pointer.checkpoints[0].changelog_offset})
        while reached < end:
            polled = reader.poll(16, 0.1)
            self._beat()
            reached = polled.ends.get(partition, reached)
            if records := polled.records.get(partition):
                yield from zip(records.offsets.tolist(), records.keys, records.values, strict=True)
                heard_at = time.monotonic()
            elif time.monotonic() - heard_at > _STALLED_SECONDS:
                topic = self._cluster.settings.topic("changelog")
                reader.renew()
                raise Unavailable(f"cannot read {topic}: it is stalled")

    def close(self) -> None:
        if self._reader:
            self._reader.close()
