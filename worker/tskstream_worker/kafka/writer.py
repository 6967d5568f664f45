"""Produces messages and offsets in transactions."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import repeat
from operator import length_hint
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from tskstream_worker.background import in_background
from tskstream_worker.codecs.records import Output
from tskstream_worker.errors import Aborted, Fatal
from tskstream_worker.kafka.clients import REQUEST_SECONDS, Clients, explained, failure, is_lasting
from tskstream_worker.kafka.cluster import Cluster, Partition
from tskstream_worker.kafka.group import Committed

# A dead worker's open transaction stalls readers for this long.
TRANSACTION_MS = 10_000
# A delivery report says why a commit failed, but costs a Python call for each message.
_TOO_MANY_TO_FOLLOW = ("predictions", "labelled")


class Writer:
    def __init__(
        self, clients: Clients, cluster: Cluster, transaction_ms: int = TRANSACTION_MS
    ) -> None:
        self._clients, self._cluster = clients, cluster
        chosen = clients.settings.kafka.get("transaction.timeout.ms")
        self._transaction_ms = int(chosen.get_secret_value()) if chosen else transaction_ms
        self._producer: Any = None
        self._is_ready = False
        self._deadline = 0.0
        self._refusal: Fatal | None = None

    def connect(self) -> None:
        """Fence this id's earlier producer, and end any transaction that it left open."""
        if not self._is_ready:
            self._producer = self._producer if self._producer is not None else self._new_producer()
            try:
                with explained("start transactions"):
                    self._producer.init_transactions(REQUEST_SECONDS)
            except Fatal:
                self._producer = None
                raise
            self._is_ready = True

    def _new_producer(self) -> Producer:
        producer = self._clients.producer(self._transaction_ms)
        # Otherwise the first message for each topic waits up to a second for its metadata.
        with explained("list topics"):
            for role in self._cluster.counts.keys() - {"events", "feedback"}:
                producer.list_topics(self._cluster.settings.topic(role), REQUEST_SECONDS)
        return producer

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commits at the end, or raises Aborted: the outcome is unknown, and `connect` is due."""
        self._deadline = time.monotonic() + self._transaction_ms / 1000
        try:
            self._producer.begin_transaction()
            yield
            self.commit()
        except KafkaException as exception:
            raise self._failed(exception.args[0]) from None

    def _failed(self, error: KafkaError) -> Exception:
        self._producer.purge(blocking=False)
        self._producer, self._is_ready = None, False
        if self._refusal:
            return self._refusal
        # A broker also fences a transaction that has timed out, but only then.
        if error.code() == KafkaError._FENCED and time.monotonic() < self._deadline:
            return Fatal(
                f"another worker has taken instance_id={self._cluster.settings.instance_id}: "
                "give each worker its own"
            )
        return failure("commit", error) if is_lasting(error) else Aborted(error.str())

    def send(self, output: Output, on_delivery: Callable[[int], None] | None = None) -> None:
        """Blocks while the queue is full. `on_delivery` gets each offset, during the commit."""
        topic = self._cluster.settings.topic(output.role)
        partitions = (output.partitions % self._cluster.counts[output.role]).tolist()
        columns: list[Sequence[Any]] = [output.values, output.keys, partitions]
        if output.role not in _TOO_MANY_TO_FOLLOW:
            report, count = partial(self._delivered, on_delivery), len(partitions)
            headers = output.headers or [{}] * count
            columns += [[report] * count, [None] * count, [0] * count, headers]
        produce_all(self._producer, topic, columns, self._check_deadline)

    def _delivered(self, on_delivery: Callable[[int], None] | None, error: Any, sent: Any) -> None:
        if error is not None and is_lasting(error):
            self._refusal = failure(f"write to {sent.topic()}", error)
        elif error is None and on_delivery:
            on_delivery(sent.offset())

    def send_offsets(self, offsets: dict[Partition, Committed], credential: Any) -> None:
        addresses = [self._cluster.address(p, *committed) for p, committed in offsets.items()]
        send = partial(self._producer.send_offsets_to_transaction, addresses, credential)
        self._insist(partial(self._abandon_if_late, send))

    def _abandon_if_late(self, call: Callable[[float], None], seconds: float) -> None:
        """After a broker has gone away, librdkafka can ignore the timeout and block for ever."""
        try:
            in_background(partial(call, seconds)).result(self._deadline - time.monotonic())
        except TimeoutError:
            raise _timed_out() from None

    def commit(self) -> None:
        self._insist(self._producer.commit_transaction)

    def _insist(self, call: Callable[[float], None]) -> None:
        while True:
            try:
                return call(2.0)
            except KafkaException as exception:
                if not exception.args[0].retriable():
                    raise
                self._check_deadline()

    def _check_deadline(self) -> None:
        if time.monotonic() > self._deadline:
            raise _timed_out()


def _timed_out() -> KafkaException:
    return KafkaException(KafkaError(KafkaError._TIMED_OUT, "the transaction timed out"))


def produce_all(
    producer: Producer, topic: str, columns: list[Sequence[Any]], on_full: Callable[[], None]
) -> None:
    """`columns` are `produce`'s arguments after the topic. No Python runs for each message."""
    while True:
        values = iter(columns[0])
        try:
            deque(map(producer.produce, repeat(topic), values, *columns[1:]), maxlen=0)
            return
        except BufferError:
            unsent = length_hint(values) + 1
            columns = [column[-unsent:] for column in columns]
            producer.poll(0.05)
            on_full()
