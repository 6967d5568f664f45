"""Makes every Kafka client, and says what their errors mean."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from tskstream_worker.errors import Fatal, Unavailable
from tskstream_worker.monitoring.logs import log
from tskstream_worker.settings import Settings

Client = TypeVar("Client")
REQUEST_SECONDS = 8

_COMMON = {"retry.backoff.ms": 5, "reconnect.backoff.max.ms": 2000, "socket.nagle.disable": True}
_CONSUMER = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "isolation.level": "read_committed",
    "auto.offset.reset": "error",  # anything else skips lost input in silence
    "partition.assignment.strategy": "range",
    "session.timeout.ms": 6000,
    "heartbeat.interval.ms": 500,
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,
    "queued.min.messages": 30_000,
    "queued.max.messages.kbytes": 16_384,
    "topic.metadata.refresh.interval.ms": 30_000,  # how soon new partitions are noticed
}
_PRODUCER = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",  # Java's, which most producers use
    "linger.ms": 20,  # a commit flushes at once
    "queue.buffering.max.kbytes": 32_768,
}
# Waiting will not mend these.
_LASTING = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_RECORD,
    KafkaError.OFFSET_METADATA_TOO_LARGE,
}


class _ToDebugLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log.debug("librdkafka", line=record.getMessage())


_librdkafka_log = logging.Logger("librdkafka")
_librdkafka_log.addHandler(_ToDebugLog())


class Clients:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.last_error: KafkaError | None = None  # about a connection; served by polling
        self._brokers: list[str] = []

    def note_brokers(self, brokers: Iterable[Any]) -> None:
        """So that a client can be remade while the broker in `bootstrap_servers` is down."""
        self._brokers = [
            f"[{b.host}]:{b.port}" if ":" in b.host else f"{b.host}:{b.port}" for b in brokers
        ]

    def consumer(self, **overrides: Any) -> Consumer:
        own = {name.replace("_", "."): value for name, value in overrides.items()}
        return self._make(Consumer, {**_CONSUMER, "group.id": self.settings.name, **own})

    def producer(self, transaction_ms: int | None = None) -> Producer:
        transactional = {
            "transactional.id": f"{self.settings.name}.{self.settings.instance_id}",
            "transaction.timeout.ms": transaction_ms,
        }
        return self._make(Producer, _PRODUCER | (transactional if transaction_ms else {}))

    def admin(self) -> AdminClient:
        return self._make(AdminClient, {"allow.auto.create.topics": False})

    def _make(self, client: type[Client], defaults: dict[str, Any]) -> Client:
        servers = filter(None, (self.settings.bootstrap_servers, *self._brokers))
        properties = {
            **_COMMON,
            "client.id": self.settings.instance_id,
            **defaults,
            **{name: value.get_secret_value() for name, value in self.settings.kafka.items()},
            "bootstrap.servers": ",".join(servers),
            "error_cb": self._note_error,
            "logger": _librdkafka_log,
        }
        if "fetch.max.bytes" in defaults:  # the user's is for producing, and may not be above that
            properties["message.max.bytes"] = properties["fetch.max.bytes"]
        try:
            return client(properties)  # type: ignore[call-arg]
        except KafkaException as error:
            raise Fatal(f"bad kafka.* setting: {error.args[0].str()}") from None

    def _note_error(self, error: KafkaError) -> None:
        # "All brokers are down" follows the error that says why.
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self.last_error = error


def is_lasting(error: KafkaError) -> bool:
    return error.code() in _LASTING


def failure(doing: str, error: KafkaError) -> Fatal:
    if is_lasting(error):
        return Fatal(f"cannot {doing}: {error.str()}; `tskstream check` says what to change")
    return Unavailable(f"cannot {doing}: {error.str()}")


@contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise failure(doing, error.args[0]) from None
