"""A deployment's topics, and places in them."""

import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from tskstream_worker.errors import Fatal, Unavailable
from tskstream_worker.kafka.clients import REQUEST_SECONDS, Clients, explained
from tskstream_worker.monitoring.logs import log
from tskstream_worker.settings.schema import ROLES, Role

_WEEK_MS = "604800000"


class Partition(NamedTuple):
    role: Role
    number: int


class TopicPlan(NamedTuple):
    partitions: int
    config: dict[str, str]

    def __str__(self) -> str:
        config = (f"{name}={value}" for name, value in self.config.items())
        return ", ".join((f"{self.partitions} partition(s)", *config))


class Cluster:
    def __init__(self, clients: Clients) -> None:
        self._clients, self.settings = clients, clients.settings
        self.admin = clients.admin()
        self.counts: dict[Role, int] = {}  # partitions, of the topics that exist

    def connect(self) -> None:
        """Fail soon, and with the cause, if no broker lets this client in."""
        deadline = time.monotonic() + REQUEST_SECONDS
        refusals = (KafkaError._AUTHENTICATION, KafkaError._SSL)
        while True:
            try:
                return self.refresh(seconds=1)
            except Unavailable as problem:
                self.admin.poll(0)
                cause = self._clients.last_error
                if time.monotonic() > deadline or (cause and cause.code() in refusals):
                    raise Unavailable(
                        f"cannot connect to Kafka at {self.settings.bootstrap_servers}: "
                        f"{cause.str() if cause else problem}"
                    ) from None

    def refresh(self, seconds: float = REQUEST_SECONDS) -> None:
        with explained("list topics"):
            found = self.admin.list_topics(timeout=seconds).topics
        topics = {role: found.get(self.settings.topic(role)) for role in ROLES}
        self.counts |= {r: len(t.partitions) for r, t in topics.items() if t and t.partitions}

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
            "signals": TopicPlan(1, {"cleanup.policy": "delete", "retention.ms": _WEEK_MS}),
            "changelog": TopicPlan(
                tasks,
                {"cleanup.policy": "delete", "retention.ms": _WEEK_MS, "retention.bytes": "-1"},
            ),
        }
        if is_shared:
            plans["models"] = TopicPlan(
                1, {"cleanup.policy": "compact", "segment.bytes": "33554432"}
            )
        return plans

    def prepare(self) -> None:
        self.connect()
        self.check_inputs()
        self.create(self.plans())

    def create(self, plans: dict[Role, TopicPlan]) -> None:
        """Make those that do not exist, or say how to."""
        missing = {
            self.settings.topic(r): plan for r, plan in plans.items() if r not in self.counts
        }
        if not missing:
            return
        topics = [NewTopic(name, p.partitions, -1, config=p.config) for name, p in missing.items()]
        refusals = {}
        for name, result in self.admin.create_topics(topics, request_timeout=30).items():
            try:
                result.result()
                log.info("created topic", topic=name, partitions=missing[name].partitions)
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    refusals[name] = error.args[0].str()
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
        with explained("describe the consumer group"):
            described = self.admin.describe_consumer_groups([name], request_timeout=REQUEST_SECONDS)
            return len(described[name].result().members)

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
            spec = OffsetSpec.for_timestamp(place)
        level = IsolationLevel.READ_UNCOMMITTED if uncommitted else IsolationLevel.READ_COMMITTED
        with explained("look up offsets"):
            results = self.admin.list_offsets(
                dict.fromkeys(addresses.values(), spec),
                isolation_level=level,
                request_timeout=REQUEST_SECONDS,
            )
            found = {p: results[address].result().offset for p, address in addresses.items()}
        return {p: offset if offset >= 0 else ends[p] for p, offset in found.items()}
