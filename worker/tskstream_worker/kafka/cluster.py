"""A deployment's topics, and places in them."""

import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from confluent_kafka import IsolationLevel, KafkaError, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from tskstream_worker.errors import Fatal, Unavailable
from tskstream_worker.kafka.admin import Admin, no_answer
from tskstream_worker.kafka.clients import REQUEST_SECONDS, Clients, explained
from tskstream_worker.kafka.creation import Durability, TopicPlan, create_topic, durability_of
from tskstream_worker.settings.schema import ROLES, Role

_WEEK = {"retention.ms": "604800000"}
_NO_SUCH_RECORD = -1


class Partition(NamedTuple):
    role: Role
    number: int


class Cluster:
    def __init__(self, clients: Clients) -> None:
        self._clients, self.settings = clients, clients.settings
        self.questions = Admin(clients)
        self.id = ""  # until it has answered, or if it has none
        self.counts: dict[Role, int] = {}  # partitions, of the topics that exist
        self.replicas: dict[Role, int] = {}  # of each one's least replicated partition

    @property
    def admin(self) -> AdminClient:
        """For one use: it is replaced when a question fails."""
        return self.questions.client

    def connect(self) -> None:
        """Fail soon, and with the cause, if no broker lets this client in."""
        deadline = time.monotonic() + REQUEST_SECONDS
        refusals = (KafkaError._AUTHENTICATION, KafkaError._SSL)
        while True:
            try:
                with explained("list topics"):
                    return self._list_topics(self.admin, 1)
            except Unavailable as problem:
                self.admin.poll(0)
                cause = self._clients.last_error
                if time.monotonic() > deadline or (cause and cause.code() in refusals):
                    raise Unavailable(
                        f"cannot connect to Kafka at {self.settings.bootstrap_servers}: "
                        f"{cause.str() if cause else problem}"
                    ) from None

    def refresh(self) -> None:
        self.questions.ask("list topics", self._list_topics)

    def _list_topics(self, client: AdminClient, seconds: float) -> None:
        metadata = client.list_topics(timeout=seconds)
        if not metadata.brokers:
            raise no_answer("the broker that answered knows of no brokers yet")
        self._clients.note_brokers(metadata.brokers.values())
        self.id = metadata.cluster_id or ""
        for role in ROLES:
            topic = metadata.topics.get(self.settings.topic(role))
            if topic and topic.partitions:
                self.counts[role] = len(topic.partitions)
                self.replicas[role] = min(len(p.replicas) for p in topic.partitions.values())
            elif topic and topic.error and topic.error.code() == KafkaError.LEADER_NOT_AVAILABLE:
                raise no_answer(f"{topic.topic} has no leader yet")

    def check_inputs(self) -> None:
        settings, counts = self.settings, self.counts
        if missing := [settings.topic(role) for role in settings.inputs if role not in counts]:
            raise Fatal(
                f"input topic {', '.join(missing)} does not exist, or this user may not describe "
                "it: create it, or send a table with `tskstream feed`"
            )
        for role in settings.inputs[1:]:
            if (role == "feedback" or settings.by_key) and counts[role] != counts["events"]:
                raise Fatal(
                    f"{settings.topic(role)} has {counts[role]} partitions and "
                    f"{settings.topic('events')} has {counts['events']}: keys must meet in one "
                    "partition, so add partitions to the smaller topic"
                )

    def plans(self) -> dict[Role, TopicPlan]:
        """The output and internal topics, as they are best made."""
        events, is_shared = self.counts["events"], not self.settings.by_key
        tasks = events + 2 if is_shared else 2 * events + 1
        plans: dict[Role, TopicPlan] = {
            "predictions": TopicPlan(max(events, self.counts["labelled"]), {}),
            "drift": TopicPlan(1, {}),
            "dead_letters": TopicPlan(1, {}),
            "signals": TopicPlan(1, {"cleanup.policy": "delete"}, _WEEK),
            "changelog": TopicPlan(
                tasks, {"cleanup.policy": "delete", **_WEEK, "retention.bytes": "-1"}
            ),
        }
        if is_shared:
            plans["models"] = TopicPlan(
                1, {"cleanup.policy": "compact"}, {"segment.bytes": "33554432"}
            )
        return plans

    def durability(self) -> Durability:
        inputs = self.replicas.keys() & self.settings.inputs
        return durability_of(
            self.questions, {self.settings.topic(role): self.replicas[role] for role in inputs}
        )

    def prepare(self) -> None:
        self.refresh()
        self.check_inputs()
        self.create(self.plans())

    def create(self, plans: dict[Role, TopicPlan]) -> None:
        """Make those that do not exist, as durable as the inputs, or say how to."""
        if self.counts.keys() >= plans.keys():
            return
        durability = self.durability()
        missing = {
            self.settings.topic(role): durability.applied_to(plan)
            for role, plan in plans.items()
            if role not in self.counts
        }
        refusals = {
            name: refusal.str()
            for name, plan in missing.items()
            if (refusal := create_topic(self.questions, name, plan))
        }
        if refusals:
            wanted = "; ".join(f"{name} with {missing[name]}" for name in refusals)
            raise Fatal(f"cannot create topics ({next(iter(refusals.values()))}). Create {wanted}")
        deadline = time.monotonic() + 30
        while not self.counts.keys() >= plans.keys():
            if time.monotonic() > deadline:
                raise Fatal(f"cannot see {', '.join(missing)}: may this user describe them?")
            time.sleep(0.05)
            self.refresh()

    def members(self) -> int:
        """How many are in the consumer group."""
        name = str(self.settings.name)

        def count(client: AdminClient, seconds: float) -> int:
            described = client.describe_consumer_groups([name], request_timeout=seconds)
            return len(described[name].result().members)

        return self.questions.ask("describe the consumer group", count)

    def address(self, partition: Partition, *offset_and_metadata: Any) -> TopicPartition:
        topic = self.settings.topic(partition.role)
        return TopicPartition(topic, partition.number, *offset_and_metadata)

    def offsets(
        self, partitions: Iterable[Partition], place: str | int, uncommitted: bool = False
    ) -> dict[Partition, int]:
        """The offsets at `earliest`, `latest` or a time. Past the last record is `latest`."""
        addresses = {partition: self.address(partition) for partition in partitions}
        if not addresses:
            return {}
        spec: Any = OffsetSpec.earliest() if place == "earliest" else OffsetSpec.latest()  # type: ignore[no-untyped-call]
        ends = {}
        if isinstance(place, int):
            ends = self.offsets(addresses, "latest")  # first, so that nothing slips in between
            spec = OffsetSpec.for_timestamp(max(0, place))  # times below 0 are Kafka's codes
        level = IsolationLevel.READ_UNCOMMITTED if uncommitted else IsolationLevel.READ_COMMITTED

        def look_up(client: AdminClient, seconds: float) -> dict[Partition, int]:
            results = client.list_offsets(
                dict.fromkeys(addresses.values(), spec),
                isolation_level=level,
                request_timeout=seconds,
            )
            return {p: _offset(results[a].result(), a, ends.get(p)) for p, a in addresses.items()}

        topics = sorted({address.topic for address in addresses.values()})
        return self.questions.ask(f"look up offsets in {', '.join(topics)}", look_up)


def _offset(found: Any, address: TopicPartition, end: int | None) -> int:
    """`end` is given if a time was asked for."""
    if end is not None and found.offset == _NO_SUCH_RECORD:
        return end
    if found.offset < 0:  # all that librdkafka shows of a leader that did not reply
        raise no_answer(f"the leader of {address.topic}[{address.partition}] did not answer")
    return int(found.offset)
