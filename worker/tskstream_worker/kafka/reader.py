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
from tskstream_worker.codecs.records import Records, pick
from tskstream_worker.errors import Fatal
from tskstream_worker.kafka.clients import REQUEST_SECONDS, Clients, explained, failure, is_lasting
from tskstream_worker.kafka.cluster import Cluster, Partition
from tskstream_worker.monitoring.logs import warn_sparingly
from tskstream_worker.settings.schema import ROLES, Role

# Long enough to gather what has been fetched, and short beside a commit.
_GATHER_SECONDS = 0.003
_POLL_BYTES = 32 << 20  # compression lets far more than this through the client's own limits
_FIRST_HELPING = 64


class Polled(NamedTuple):
    records: dict[Partition, Records]
    ends: dict[Partition, int]  # where a partition was found to end; markers leave gaps before it


class Reader:
    def __init__(self, clients: Clients, cluster: Cluster, **overrides: Any) -> None:
        self._new_consumer = partial(clients.consumer, **overrides)
        self._cluster, self._consumer = cluster, self._new_consumer()
        self._roles = {clients.settings.topic(role): role for role in ROLES}
        self._reading: set[Partition] = set()
        self._known: set[Role] = set()

    def read(self, starts: dict[Partition, int]) -> None:
        """Read just these partitions. Those that are being read already go on where they are."""
        self.stop(self._reading - starts.keys())
        if new := starts.keys() - self._reading:
            self._look_up({partition.role for partition in new})
            self._consumer.incremental_assign([self._cluster.address(p, starts[p]) for p in new])
            self._reading |= new

    def _look_up(self, roles: set[Role]) -> None:
        """Otherwise the first fetch from a topic can wait a second for its metadata."""
        for role in roles - self._known:
            with explained("list topics"):
                self._consumer.list_topics(self._cluster.settings.topic(role), REQUEST_SECONDS)
            self._known.add(role)

    def stop(self, partitions: Iterable[Partition]) -> None:
        if stopped := self._reading.intersection(partitions):
            self._consumer.incremental_unassign(list(map(self._cluster.address, stopped)))
            self._reading -= stopped

    def poll(self, limit: int, seconds: float) -> Polled:
        """Waits up to `seconds` for a first message, and hardly at all for more."""
        messages: list[Any] = self._consumer.consume(1, seconds)
        if messages:
            messages += self._consumer.consume(min(limit - 1, _FIRST_HELPING), 0)
            fitting = _POLL_BYTES * len(messages) // max(1, sum(map(len, messages)))
            if (room := min(limit, fitting) - len(messages)) > 0:
                messages += self._consumer.consume(room, _GATHER_SECONDS)
        is_error = map(is_not, map(Message.error, messages), repeat(None))
        errors, ends = list(compress(range(len(messages)), is_error)), dict[Partition, int]()
        for place in reversed(errors):
            ends = self._on_error(messages.pop(place)) | ends
        return Polled(self._by_partition(messages), ends)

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
        self._consumer, self._reading, self._known = self._new_consumer(), set(), set()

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
