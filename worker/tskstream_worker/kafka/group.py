"""Membership of the consumer group.

The member reads nothing: another client does, from offsets that the worker chooses. So no batch
spans a rebalance, and a partition that stays with this worker keeps what has been fetched.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from confluent_kafka import Consumer, TopicPartition

from tskstream_worker.kafka.clients import REQUEST_SECONDS, Clients, explained, failure, is_lasting
from tskstream_worker.kafka.cluster import Cluster, Partition
from tskstream_worker.monitoring.logs import warn_sparingly
from tskstream_worker.settings.schema import Role


class Committed(NamedTuple):
    offset: int
    metadata: str


class Membership(NamedTuple):
    """One generation's share. A commit that carries `credential` fails once that has passed."""

    partitions: frozenset[Partition]
    credential: Any


class Group:
    def __init__(self, clients: Clients, cluster: Cluster) -> None:
        self._cluster, self._consumer = cluster, clients.consumer()
        # All the inputs, since a group's offsets expire for topics that it does not subscribe to.
        roles: tuple[Role, ...] = (*clients.settings.inputs, "signals")
        self._roles = {clients.settings.topic(role): role for role in roles}
        self.membership: Membership | None = None  # None during a rebalance

    def join(self) -> None:
        self._consumer.subscribe(
            list(self._roles), on_assign=self._assigned, on_revoke=self._left, on_lost=self._left
        )

    def _assigned(self, consumer: Consumer, addresses: list[TopicPartition]) -> None:
        credential = consumer.consumer_group_metadata()
        # A member that timed out meanwhile has no id, and brokers do not fence commits without one.
        if consumer.memberid():
            partitions = frozenset(Partition(self._roles[a.topic], a.partition) for a in addresses)
            self.membership = Membership(partitions, credential)
        consumer.assign([])

    def _left(self, consumer: Consumer, _addresses: list[TopicPartition]) -> None:
        self.membership = None
        consumer.unassign()

    def poll(self, seconds: float = 0) -> Membership | None:
        message = self._consumer.poll(seconds)
        if message is not None and (error := message.error()):
            if is_lasting(error):
                raise failure("join the consumer group", error)
            warn_sparingly("consumer group error", error=error.str())
        return self.membership

    def committed(self, partitions: Iterable[Partition]) -> dict[Partition, Committed]:
        """Waits out any open transaction that holds these offsets."""
        asked = list(partitions)
        if not asked:
            return {}
        with explained("read the group's offsets, which an open transaction may be holding"):
            addresses = list(map(self._cluster.address, asked))
            answers = self._consumer.committed(addresses, timeout=REQUEST_SECONDS)
        found = {}
        for answer in answers:
            if answer.error:
                raise failure(f"read the group's offsets for {answer.topic}", answer.error)
            if answer.offset >= 0:
                partition = Partition(self._roles[answer.topic], answer.partition)
                found[partition] = Committed(answer.offset, answer.metadata or "")
        return found

    def leave(self) -> None:
        self._consumer.close()
