"""Requests to Schema Registry. Each may block for seconds, and raises Unavailable in an outage."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from tskstream_worker.errors import Fatal, Unavailable
from tskstream_worker.settings.schema import Registry

_REQUEST_SECONDS = 5
# Only the registry's own codes say "no such subject, version or id". A bare 404 may be a wrong URL.
_NOT_FOUND = (40401, 40402, 40403)


class Schema(NamedTuple):
    kind: str  # AVRO, JSON or PROTOBUF
    text: str
    references: dict[str, str]  # by name, each after those that it refers to


def probe(registry: Registry) -> None:
    """Raises Unavailable unless a registry answers and lets this user in."""
    client = _connect(registry)
    with client, _failing_as_outage(registry):
        client.get_subjects()


class Client:
    def __init__(self, registry: Registry, topic: str) -> None:
        self._registry, self._topic, self._client = registry, topic, _connect(registry)

    def schema(self, number: int) -> Schema | None:
        """None if the registry says that it lacks the schema, or one that it refers to."""
        # The subject finds a schema in another context. Without it, a registry that insists on a
        # match still finds one that was registered under its record's name.
        for subject in (f"{self._topic}-value", None):
            with _failing_as_outage(self._registry), _unless_not_found():
                found = self._client.get_schema(number, subject)
                references: dict[str, str] = {}
                self._add_references(found, references)
                return Schema(found.schema_type or "AVRO", found.schema_str, references)
        return None

    def _add_references(self, schema: Any, references: dict[str, str]) -> None:
        for each in schema.references or ():
            if each.name not in references:
                found = self._client.get_version(each.subject, each.version, deleted=True).schema
                self._add_references(found, references)
                references[each.name] = found.schema_str

    def topic_ids(self) -> set[int]:
        """The ids under the subjects named after the topic, as far as this user may list them."""
        ids: set[int] = set()
        with _failing_as_outage(self._registry), _unless_not_found(or_forbidden=True):
            for subject in filter(self._is_of_topic, self._client.get_subjects()):
                for version in self._client.get_versions(subject):
                    ids.add(self._client.get_version(subject, version).schema_id)
        return ids

    def _is_of_topic(self, subject: str) -> bool:
        """`topic-value` or `topic-RecordName`, in any context, which is written `:.context:`."""
        name = subject.rpartition(":")[2]
        is_record = name.startswith(f"{self._topic}-") and not name.endswith(("-key", "-value"))
        return is_record or name == f"{self._topic}-value"


def _connect(registry: Registry) -> Any:
    # The poll loop does the retrying, and goes on answering probes meanwhile.
    options: dict[str, Any] = {"url": registry.url, "timeout": _REQUEST_SECONDS, "max.retries": 0}
    if registry.username:
        password = registry.password.get_secret_value() if registry.password else ""
        options["basic.auth.user.info"] = f"{registry.username}:{password}"
    if registry.ca_location:
        options["ssl.ca.location"] = registry.ca_location
    try:
        return SchemaRegistryClient(options)
    except OSError as error:
        raise Fatal(f"cannot read registry.ca_location={registry.ca_location}: {error}") from None
    except ValueError as error:
        raise Fatal(f"bad registry.* setting: {error}") from None


@contextmanager
def _unless_not_found(or_forbidden: bool = False) -> Iterator[None]:
    try:
        yield
    except SchemaRegistryError as error:
        if not (error.error_code in _NOT_FOUND or (or_forbidden and error.http_status_code == 403)):
            raise


@contextmanager
def _failing_as_outage(registry: Registry) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = str(error) or type(error).__name__
        if isinstance(error, SchemaRegistryError):
            cause = f"HTTP {error.http_status_code}"
            if error.http_status_code in (401, 403):
                cause += "; check registry.username, registry.password and that user's rights"
        raise Unavailable(f"cannot read Schema Registry at {registry.url}: {cause[:300]}") from None
