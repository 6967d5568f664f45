"""Every setting. docs/settings.md is generated from these descriptions."""

import socket
from typing import Any, Literal, TypeAlias, get_args
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from tskstream.options import Options
from tskstream_worker.errors import Fatal
from tskstream_worker.settings.policy import Policy
from tskstream_worker.settings.values import Duration, KafkaName, Moment

Role: TypeAlias = Literal[
    "events", "labelled", "feedback", "predictions", "drift", "dead_letters", "models",
    "changelog", "signals",
]  # fmt: skip
ROLES: tuple[Role, ...] = get_args(Role)

# librdkafka properties on which exactly-once rests, or that have a setting of their own.
RESERVED_PROPERTIES = frozenset({
    "acks", "request.required.acks", "enable.idempotence", "transactional.id", "isolation.level",
    "enable.auto.commit", "auto.commit.enable", "enable.auto.offset.store", "auto.offset.reset",
    "group.id", "group.protocol", "group.instance.id", "partition.assignment.strategy",
    "enable.partition.eof", "bootstrap.servers", "metadata.broker.list",
    "allow.auto.create.topics", "delivery.report.only.error",
})  # fmt: skip


class Topics(Options):
    events: KafkaName | None = Field(None, description="Default `<name>.events`.")
    labelled: KafkaName | None = Field(None, description="Default `<name>.labelled`.")
    feedback: KafkaName | None = Field(None, description="Default `<name>.feedback`.")
    predictions: KafkaName | None = Field(None, description="Default `<name>.predictions`.")
    drift: KafkaName | None = Field(None, description="Default `<name>.drift`.")
    dead_letters: KafkaName | None = Field(None, description="Default `<name>.dead-letters`.")
    models: KafkaName | None = Field(None, description="Default `<name>.models`.")
    changelog: KafkaName | None = Field(None, description="Default `<name>.changelog`.")
    signals: KafkaName | None = Field(None, description="Default `<name>.signals`.")


class StartFrom(Options):
    """`start_from` alone sets all three."""

    events: Moment = Field("earliest", description="`earliest`, `latest` or an ISO 8601 time.")
    labelled: Moment = Field("earliest", description="The same, for `labelled`.")
    feedback: Moment = Field("earliest", description="The same, for `feedback`.")


class Fields(Options):
    """Where things are in users' messages. A dot goes into a nested object."""

    features: str = Field("features", description="Path of the features. `.` for a flat record.")
    id: str = Field("id", description="Path of the id. `@key` takes the Kafka key.")
    label: str = Field("label", description="Path of the label.")
    weight: str = Field("weight", description="Path of the weight. Empty if there is none.")
    retract: str = Field("retract", description="Path of the flag that retracts an event.")
    nested: bool = Field(
        False, description="Read objects among the features as features named `outer.inner`."
    )


class Registry(Options):
    url: str | None = Field(None, description="Schema Registry, for input in Avro or JSON Schema.")
    username: str | None = Field(None, description="For basic authentication.")
    password: SecretStr | None = Field(None, description="For basic authentication.")
    ca_location: str | None = Field(None, description="File of the authorities to trust.")


class Settings(Policy):
    name: KafkaName | None = Field(
        None, description="Names the consumer group, the topics and the folder in the store."
    )
    bootstrap_servers: str | None = Field(
        None, description="Kafka's `host:port`, or several with commas."
    )
    checkpoint_url: str | None = Field(
        None, description="Where checkpoints go: an `s3://`, `gs://`, `az://` or `file://` URL."
    )
    instance_id: str = Field(
        default_factory=socket.gethostname,
        min_length=1,
        description="Unique among the workers, and stable across restarts. Default: the host name.",
    )
    explain: bool = Field(False, description="Add the rules and features behind each prediction.")
    http_port: int = Field(
        8000, ge=0, lt=65536, description="The port of the probes and metrics. 0 turns them off."
    )
    http_host: str = Field("0.0.0.0", description="The address that `http_port` listens on.")
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="`debug`, `info`, `warning` or `error`."
    )
    max_poll: int = Field(
        10_000, ge=1, le=1_000_000, description="The most messages in one transaction."
    )
    max_message_bytes: int = Field(
        524_288, ge=1, le=800_000, description="A larger input message is a dead letter."
    )
    max_dead_letter_share: float | None = Field(
        None,
        ge=0,
        lt=1,
        description="Stop if more than this share of the last 1,000 or so messages are bad.",
    )
    checkpoint_interval: Duration = Field(
        "60s", description="The longest time between checkpoints. Under load they come sooner."
    )
    topics: Topics = Topics()
    start_from: StartFrom = StartFrom()
    fields: Fields = Fields()
    registry: Registry = Registry()
    kafka: dict[str, SecretStr] = Field(
        {}, description="librdkafka properties, such as `kafka.security.protocol`."
    )

    @field_validator("start_from", mode="before")
    @classmethod
    def _one_start_for_all(cls, value: Any) -> Any:
        is_table = isinstance(value, dict | StartFrom)
        return value if is_table else dict.fromkeys(StartFrom.model_fields, value)

    @field_validator("checkpoint_url")
    @classmethod
    def _is_a_url(cls, url: str | None) -> str | None:
        urlsplit(url or "")
        return url

    @field_validator("kafka")
    @classmethod
    def _keep_the_promise(cls, properties: dict[str, SecretStr]) -> dict[str, SecretStr]:
        for name in properties:
            if name.removeprefix("topic.") in RESERVED_PROPERTIES:
                raise ValueError(f"kafka.{name} cannot be set: the worker depends on its own value")
        return properties

    def require(self, *names: str) -> None:
        if missing := [name for name in names if not getattr(self, name)]:
            raise Fatal(
                f"missing setting {', '.join(missing)}: give it in --config, "
                f"as TSKSTREAM_{missing[0].upper()}, or with --set {missing[0]}=…"
            )
        topics = [self.topic(role) for role in ROLES]
        if repeated := [topic for topic in topics if topics.count(topic) > 1]:
            raise Fatal(f"bad setting topics: {repeated[0]} is named for two purposes")

    def topic(self, role: Role) -> str:
        return getattr(self.topics, role) or f"{self.name}.{role.replace('_', '-')}"

    @property
    def inputs(self) -> tuple[Role, ...]:
        return ("events", "labelled", "feedback") if self.join.max_age else ("events", "labelled")
