"""Reads chosen partitions from chosen offsets, as columns."""

from collections.abc import Iterable
from functools import partial
from itertools import compress, repeat
from operator import is_not, itemgetter
from typing import Any, NamedTuple

import numpy as np
from confluent_kafka import KafkaError, Message

from tskstream.batches.texts import factorise
from tskstream_worker.background import in_background
from tskstream_worker.codecs.records import RECORD_BYTES, Records, pick
from tskstream_worker.errors import Fatal
from tskstream_worker.kafka.clients import REQUEST_SECONDS, Clients, explained, failure, is_lasting
from tskstream_worker.kafka.cluster import Cluster, Partition
from tskstream_worker.monitoring.logs import warn_sparingly
from tskstream_worker.settings.schema import ROLES, Role

# Long enough to gather what has been fetched, and short beside a commit.
_GATHER_SECONDS = 0.003
_FIRST_HELPING = 64
# The client unpacks each fetch whole, whatever its queue's limits, and compression can hide a
# thousandfold. So fetches are small. A broker always sends at least one batch.
_FETCH_BYTES = 64 << 10


class Amount(NamedTuple):
    records: int
    bytes: int


class Polled(NamedTuple):
    records: dict[Partition, Records]
    ends: dict[Partition, int]  # where a partition was found to end; markers leave gaps before it


class Reader:
    def __init__(self, clients: Clients, cluster: Cluster, **overrides: Any) -> None:
        self._new_consumer = partial(clients.consumer, fetch_max_bytes=_FETCH_BYTES, **overrides)
        self._cluster, self._consumer = cluster, self._new_consumer()
        self._roles = {clients.settings.topic(role): role for role in ROLES}
        self._reading: dict[Partition, int] = {}  # and how far
        self._known: set[Role] = set()

    def read(self, starts: dict[Partition, int]) -> None:
        """Read just these partitions. Those that are being read already go on where they are."""
        self.stop(self._reading.keys() - starts.keys())
        if new := starts.keys() - self._reading.keys():
            self._look_up({partition.role for partition in new})
            self._consumer.incremental_assign([self._cluster.address(p, starts[p]) for p in new])
            self._reading |= {partition: starts[partition] for partition in new}

    def _look_up(self, roles: set[Role]) -> None:
        """Otherwise the first fetch from a topic can wait a second for its metadata."""
        for role in roles - self._known:
            with explained("list topics"):
                self._consumer.list_topics(self._cluster.settings.topic(role), REQUEST_SECONDS)
            self._known.add(role)

    def stop(self, partitions: Iterable[Partition]) -> None:
        if stopped := self._reading.keys() & partitions:
            self._consumer.incremental_unassign(list(map(self._cluster.address, stopped)))
            self._reading = {p: at for p, at in self._reading.items() if p not in stopped}

    def poll(self, limit: int, seconds: float, most_bytes: int = 8 << 20) -> Polled:
        """Waits up to `seconds` for a first message, and hardly at all for more.

        It keeps to `most_bytes` as far as the first messages tell the size of the rest.
        """
        messages: list[Any] = self._consumer.consume(1, seconds)
        for helping, wait in ((_FIRST_HELPING, 0), (limit, _GATHER_SECONDS)) if messages else ():
            size = RECORD_BYTES + sum(map(len, messages)) // len(messages)
            if (room := min(limit, most_bytes // size) - len(messages)) > 0:
                messages += self._consumer.consume(min(room, helping), wait)
        is_error = map(is_not, map(Message.error, messages), repeat(None))
        errors, ends = list(compress(range(len(messages)), is_error)), dict[Partition, int]()
        for place in reversed(errors):
            ends = self._on_error(messages.pop(place)) | ends
        records = self._by_partition(messages)
        for partition, own in records.items():
            self._advance(partition, int(own.offsets[-1]) + 1)
            if (end := self._end_after(partition, int(own.offsets[-1]))) is not None:
                ends[partition] = end
        for partition, end in ends.items():
            self._advance(partition, end)
        return Polled(records, ends)

    def _advance(self, partition: Partition, offset: int) -> None:
        if partition in self._reading:
            self._reading[partition] = max(self._reading[partition], offset)

    def position(self, partition: Partition) -> int | None:
        """After all that polls have delivered, or None if it is not being read."""
        return self._reading.get(partition)

    def _end_after(self, partition: Partition, offset: int) -> int | None:
        """The partition's end at the last fetch, if at most markers lie between. No request is
        made, and the client's own word of the end comes only a whole idle fetch later."""
        end = self.high_watermark(partition)
        if end is None or end == offset + 1:
            return end
        (position,) = self._consumer.position([self._cluster.address(partition)])
        return end if position.offset == end else None

    def _on_error(self, message: Any) -> dict[Partition, int]:
        error, topic = message.error(), message.topic()
        if error.code() == KafkaError._PARTITION_EOF:
            return {Partition(self._roles[topic], message.partition()): message.offset()}
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise Fatal(
                f"{topic}[{message.partition()}] no longer holds the next unread offset, as when "
                "retention has removed it. To go on from what is left, stop the workers and run "
                "`tskstream restore current`"
            )
        if is_lasting(error):
            raise failure(f"read {topic}", error)
        warn_sparingly("fetch error", topic=topic, error=error.str())
        return {}

    def _by_partition(self, messages: list[Any]) -> dict[Partition, Records]:
        if not messages:
            return {}
        topics: list[Any] = list(map(Message.topic, messages))
        numbers: list[Any] = list(map(Message.partition, messages))
        if topics.count(topics[0]) == len(topics) == numbers.count(numbers[0]):
            groups = {(topics[0], numbers[0]): messages}
        else:
            places, codes = factorise(list(zip(topics, numbers, strict=True)))
            runs = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
            groups = {place: pick(messages, run) for place, run in zip(places, runs, strict=True)}
        return {
            Partition(self._roles[topic], number): _as_records(topic, number, group)
            for (topic, number), group in groups.items()
        }

    def high_watermark(self, partition: Partition) -> int | None:
        """As of the last fetch."""
        if partition not in self._reading:
            return None
        marks = self._consumer.get_watermark_offsets(self._cluster.address(partition), cached=True)
        return marks[1] if marks[1] >= 0 else None

    def renew(self) -> None:
        """Take a new client, which reads nothing until it is told to."""
        in_background(self._consumer.close)
        self._consumer, self._reading, self._known = self._new_consumer(), {}, set()

    def close(self) -> None:
        self._consumer.close()


def _as_records(topic: str, number: int, messages: list[Any]) -> Records:
    count = len(messages)
    first, last = messages[0].offset(), messages[-1].offset()
    if last - first == count - 1:
        offsets = np.arange(first, last + 1)
    else:
        offsets = np.fromiter(map(Message.offset, messages), np.int64, count)
    return Records(
        topic,
        np.full(count, number),
        offsets,
        np.fromiter(map(itemgetter(1), map(Message.timestamp, messages)), np.int64, count),
        list(map(Message.key, messages)),
        list(map(Message.value, messages)),
    )
