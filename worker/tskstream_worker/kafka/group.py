"""Membership of the consumer group.

The member reads nothing: another client does, from offsets that the worker chooses. So no batch
spans a rebalance, and a partition that stays with this worker keeps what has been fetched.
"""

import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, KafkaError, TopicPartition
from confluent_kafka.admin import AdminClient

from tskstream_worker.background import in_background
from tskstream_worker.errors import Fatal, Unavailable
from tskstream_worker.kafka.clients import REQUEST_SECONDS, Clients, explained, failure, is_lasting
from tskstream_worker.kafka.cluster import Cluster, Partition
from tskstream_worker.monitoring.logs import log, warn_sparingly
from tskstream_worker.settings.schema import Role

# Longer than a rebalance takes, or the wait for a dead worker's transaction to be ended.
PATIENCE_SECONDS = 25


class Committed(NamedTuple):
    offset: int
    metadata: str


class Membership(NamedTuple):
    """One generation's share. A commit that carries `credential` fails once that has passed."""

    partitions: frozenset[Partition]
    credential: Any


class Group:
    def __init__(self, clients: Clients, cluster: Cluster) -> None:
        self._clients, self._cluster, self._consumer = clients, cluster, clients.consumer()
        # All the inputs, since a group's offsets expire for topics that it does not subscribe to.
        roles: tuple[Role, ...] = (*clients.settings.inputs, "signals")
        self._roles = {clients.settings.topic(role): role for role in roles}
        self.membership: Membership | None = None  # None during a rebalance
        self._waiting_since: float | None = None  # for a share, or for the group's offsets
        self._patience = PATIENCE_SECONDS

    def join(self) -> None:
        self._consumer.subscribe(
            list(self._roles), on_assign=self._assigned, on_revoke=self._left, on_lost=self._left
        )

    def _assigned(self, consumer: Consumer, addresses: list[TopicPartition]) -> None:
        credential = consumer.consumer_group_metadata()
        # A member that timed out meanwhile has no id, and brokers do not fence commits without one.
        if consumer is self._consumer and consumer.memberid():
            partitions = frozenset(Partition(self._roles[a.topic], a.partition) for a in addresses)
            self.membership = Membership(partitions, credential)
            self._waiting_since = None
        consumer.assign([])

    def _left(self, consumer: Consumer, _addresses: list[TopicPartition]) -> None:
        if consumer is self._consumer:
            self.membership = None
        consumer.unassign()

    def poll(self, seconds: float = 0) -> Membership | None:
        with explained("take part in the consumer group"):
            message = self._consumer.poll(seconds)
        if message is not None and (error := message.error()):
            if is_lasting(error):
                raise failure("join the consumer group", error)
            if error.code() == KafkaError._FATAL:
                raise Fatal(f"cannot stay in the consumer group: {error.str()}")
            warn_sparingly("consumer group error", error=error.str())
        if self.membership is None:
            self._keep_waiting("a share of the partitions")
        return self.membership

    def _keep_waiting(self, what: str) -> None:
        """Joins as a new member when it has been too long, in case the client is what is stuck."""
        self._waiting_since = self._waiting_since or time.monotonic()
        if (waited := time.monotonic() - self._waiting_since) < self._patience:
            return
        log.warning("joining the group afresh", waiting_for=what, seconds=round(waited))
        # The cause may be another member's long recovery, which each new member would prolong.
        self._patience *= 2
        old, self._consumer = self._consumer, self._clients.consumer()
        self.membership = self._waiting_since = None
        in_background(old.close)
        self.join()

    def committed(self, partitions: Iterable[Partition]) -> dict[Partition, Committed]:
        """Waits out any open transaction that holds these offsets."""
        asked = list(partitions)
        if not asked:
            return {}
        try:
            found = self._committed(asked)
        except Unavailable:
            self._keep_waiting("the group's offsets")
            raise
        self._waiting_since, self._patience = None, PATIENCE_SECONDS
        return found

    def _committed(self, asked: list[Partition]) -> dict[Partition, Committed]:
        with explained("read the group's offsets, which an open transaction may be holding"):
            addresses = list(map(self._cluster.address, asked))
            answers = self._consumer.committed(addresses, timeout=REQUEST_SECONDS)
        return _by_partition(self._cluster, asked, answers)

    def leave(self) -> None:
        self._consumer.close()


def peek_committed(cluster: Cluster, asked: Sequence[Partition]) -> dict[Partition, Committed]:
    """From outside the group, and without waiting for open transactions."""
    name = str(cluster.settings.name)

    def fetch(client: AdminClient, seconds: float) -> Any:
        request = ConsumerGroupTopicPartitions(name, list(map(cluster.address, asked)))
        answers = client.list_consumer_group_offsets([request], request_timeout=seconds)
        return answers[name].result().topic_partitions

    return _by_partition(cluster, asked, cluster.questions.ask("read the group's offsets", fetch))


def _by_partition(
    cluster: Cluster, asked: Sequence[Partition], answers: list[TopicPartition]
) -> dict[Partition, Committed]:
    partitions = {(cluster.settings.topic(p.role), p.number): p for p in asked}
    found = {}
    for answer in answers:
        if answer.error:
            raise failure(f"read the group's offsets for {answer.topic}", answer.error)
        if answer.offset >= 0:
            partition = partitions[answer.topic, answer.partition]
            found[partition] = Committed(answer.offset, answer.metadata or "")
    return found
