"""Makes topics that are as safe as the inputs, within the broker's policy."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ConfigResource,
    ConfigSource,
    ResourceType,
)
from confluent_kafka.cimpl import NewTopic

from tskstream_worker.kafka.admin import Admin
from tskstream_worker.monitoring.logs import log

MIN_IN_SYNC = "min.insync.replicas"
_BROKERS_DEFAULT = -1
_CREATE_SECONDS = 30
# How brokers and hosted services refuse a setting.
_REFUSED = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG, KafkaError.INVALID_REQUEST)
_PASSING = (
    KafkaError.NOT_CONTROLLER,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.THROTTLING_QUOTA_EXCEEDED,
)


class TopicPlan(NamedTuple):
    partitions: int
    config: Mapping[str, str]  # state depends on these
    tuning: Mapping[str, str] = {}  # left out if the broker refuses them
    replicas: int = _BROKERS_DEFAULT

    def __str__(self) -> str:
        """What a topic that is made by hand must have."""
        replicas = [f"{self.replicas} replicas"] if self.replicas > 1 else []
        config = (f"{name}={value}" for name, value in self.config.items())
        return ", ".join((f"{self.partitions} partition(s)", *replicas, *config))


class Durability(NamedTuple):
    """That of the safest input."""

    replicas: int
    in_sync: int
    is_inherited: bool  # `in_sync` is the broker's default, which a new topic gets anyway

    def applied_to(self, plan: TopicPlan) -> TopicPlan:
        if self.replicas == 1:  # the broker's default is no less
            return plan
        in_sync = {} if self.is_inherited else {MIN_IN_SYNC: str(self.in_sync)}
        return plan._replace(replicas=self.replicas, config={**plan.config, **in_sync})


def durability_of(admin: Admin, replicas: Mapping[str, int]) -> Durability:
    """`replicas` are those of each input topic."""
    if (most := max(replicas.values(), default=1)) == 1:
        return Durability(1, 1, True)
    wishes = []
    for topic, count in replicas.items():
        if entry := (topic_config(admin, topic) or {}).get(MIN_IN_SYNC):
            is_own = entry.source == ConfigSource.DYNAMIC_TOPIC_CONFIG.value
            wishes.append((min(int(entry.value), count), not is_own))
        else:  # a majority, unless that would stop writes whenever one broker is down
            wishes.append((min(count // 2 + 1, max(1, count - 1)), False))
    return Durability(most, *max(wishes))


def topic_config(admin: Admin, topic: str) -> dict[str, Any] | None:
    """The topic's entries, or None if this user may not see them."""
    resource = ConfigResource(ResourceType.TOPIC, topic)

    def describe(client: AdminClient, seconds: float) -> Any:
        try:
            return client.describe_configs([resource], request_timeout=seconds)[resource].result()
        except KafkaException as exception:
            code = exception.args[0].code()
            if code in (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError._UNSUPPORTED_FEATURE):
                return None
            raise

    config: dict[str, Any] | None = admin.ask(f"read the settings of {topic}", describe)
    return config


def create_topic(
    admin: Admin, name: str, plan: TopicPlan, is_trial: bool = False
) -> KafkaError | None:
    """Gives the broker's refusal, if there is one. A topic that exists is none."""

    def create(client: AdminClient, _seconds: float) -> KafkaError | None:
        topic = NewTopic(
            name, plan.partitions, plan.replicas, config={**plan.tuning, **plan.config}
        )
        try:
            made = client.create_topics(
                [topic], validate_only=is_trial, request_timeout=_CREATE_SECONDS
            )
            made[name].result()
        except KafkaException as exception:
            error: KafkaError = exception.args[0]
            if error.code() < 0 or error.code() in _PASSING:  # below 0 are the client's own
                raise
            return error
        return None

    if (error := admin.ask(f"create {name}", create)) is None:
        if not is_trial:
            log.info("created topic", topic=name, partitions=plan.partitions)
        return None
    if error.code() in _REFUSED and plan.tuning:
        log.info("left out a topic's tuning", topic=name, tuning=plan.tuning, why=error.str())
        return create_topic(admin, name, plan._replace(tuning={}), is_trial)
    return None if error.code() == KafkaError.TOPIC_ALREADY_EXISTS else error
