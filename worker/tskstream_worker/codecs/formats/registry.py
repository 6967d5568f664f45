"""Reads Avro and JSON Schema messages in Schema Registry's frame, and plain JSON beside them."""

import re
import time
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from datetime import time as time_of_day
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any, TypeAlias

import orjson

from tskstream.batches.faults import quoted
from tskstream_worker.codecs.formats import plain_json
from tskstream_worker.errors import Fatal, Unavailable
from tskstream_worker.settings.schema import Registry

try:
    from confluent_kafka.schema_registry import SchemaRegistryClient
    from confluent_kafka.schema_registry.avro import AvroDeserializer
    from confluent_kafka.schema_registry.error import SchemaRegistryError
    from confluent_kafka.schema_registry.json_schema import JSONDeserializer
    from jsonschema import ValidationError  # type: ignore[import-untyped]
except ImportError as missing:
    raise Fatal(
        f"registry.url needs the `registry` extra ({missing.name} is not installed): "
        "run `pip install '.[registry]'` in tskstream's folder"
    ) from None

Parse: TypeAlias = Callable[[bytes], Any]

FRAME = 5  # a zero byte and the schema's id
# Refused ids are remembered until none has been added for this long.
REMEMBERED_SECONDS = 5
# With this many remembered, only the ids that a new schema is likely to get are looked up.
MOST_REFUSED, LIKELY_IDS = 20, 100
_REQUEST_SECONDS = 5
_OUTSIDE_REFERENCE = re.compile(r'"\$(?:ref|dynamicRef)"\s*:\s*"[^#]')
_NO_SUBJECT = {"subject.name.strategy": lambda *_: None}  # the id in the frame is all that counts
_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)


@lru_cache(maxsize=16)
def registry_parser(registry: Registry, topic: str) -> Parse:
    """One for each topic, so that a flood of bad ids on one does not affect another.

    It raises ValueError for a message that is bad for good, and Unavailable for one to retry.
    """
    return _Parser(registry).parse


def probe(registry: Registry) -> None:
    """Raises Unavailable unless a registry answers and lets this user in."""
    try:
        with _connect(registry) as client:
            client.get_subjects()
    except Fatal:
        raise
    except Exception as error:
        raise _outage(registry, error) from None


class _Parser:
    def __init__(self, registry: Registry) -> None:
        self._registry, self._client = registry, _connect(registry)
        self._readers: dict[int, Parse] = {}
        self._refused: dict[int, str] = {}
        self._forget_at = 0.0

    def parse(self, value: bytes) -> Any:
        if value[:1] != b"\0":
            return plain_json.read(value)
        if len(value) <= FRAME:
            raise ValueError("the message ends within Schema Registry's frame")
        number = int.from_bytes(value[1:FRAME], signed=True)
        read = self._readers.get(number) or self._look_up(number)
        try:
            return read(value)
        except orjson.JSONDecodeError as error:
            raise ValueError(f"the message is not JSON: {error}") from None
        except Exception as error:  # decoders raise all sorts, and their texts quote values
            raise ValueError(f"the message does not fit schema {number}{_place(error)}") from None

    def _look_up(self, number: int) -> Parse:
        if time.monotonic() > self._forget_at:
            self._refused.clear()
        if number in self._refused:
            raise ValueError(self._refused[number])
        is_likely = 0 < number - max(self._readers, default=0) <= LIKELY_IDS
        if len(self._refused) >= MOST_REFUSED and not is_likely:
            raise ValueError(f"schema {number} was not looked up, amid many unknown schema ids")
        try:
            self._readers[number] = _reader(self._client, self._fetch(number), number)
        except ValueError as problem:
            self._refused[number] = str(problem)
            self._forget_at = time.monotonic() + REMEMBERED_SECONDS
            raise
        return self._readers[number]

    def _fetch(self, number: int) -> Any:
        if number < 0:
            raise ValueError(f"{number} is not a schema id")
        try:
            schema = self._client.get_schema(number)
            self._fetch_references(schema)
        except Exception as error:
            # Only the registry's own code says "no such thing". A bare 404 may be a wrong URL.
            if isinstance(error, SchemaRegistryError) and error.error_code in range(40401, 40404):
                raise ValueError(
                    f"the registry has no schema {number}, or lacks one that it refers to"
                ) from None
            raise _outage(self._registry, error) from None
        return schema

    def _fetch_references(self, schema: Any) -> None:
        """Into the client's cache, so that no later failure can be the registry's."""
        for reference in schema.references or ():
            version = self._client.get_version(reference.subject, reference.version, deleted=True)
            self._fetch_references(version.schema)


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


def _outage(registry: Registry, error: Exception) -> Unavailable:
    cause = str(error) or type(error).__name__
    if isinstance(error, SchemaRegistryError):
        cause = f"HTTP {error.http_status_code}"
        if error.http_status_code in (401, 403):
            cause += "; check registry.username, registry.password and that user's rights"
    return Unavailable(f"cannot read Schema Registry at {registry.url}: {cause[:300]}")


def _reader(client: Any, schema: Any, number: int) -> Parse:
    kind = schema.schema_type or "AVRO"
    if kind not in ("AVRO", "JSON"):
        raise ValueError(f"schema {number} is {kind}, and only Avro and JSON Schema are read")
    text = schema.schema_str
    if kind == "JSON" and _OUTSIDE_REFERENCE.search(text):  # validating could fetch any URL
        return lambda value: orjson.loads(value[FRAME:])
    try:
        if kind == "AVRO":
            return partial(_read_avro, AvroDeserializer(client, schema, conf=_NO_SUBJECT))
        return partial(JSONDeserializer(text, conf=_NO_SUBJECT, json_decode=orjson.loads))
    except Exception:
        raise ValueError(f"schema {number} is not a valid {kind} schema") from None


def _read_avro(deserializer: Parse, value: bytes) -> Any:
    """By way of JSON, which turns UUIDs into text, and NaN and infinities into null."""
    option = orjson.OPT_PASSTHROUGH_DATETIME
    return orjson.loads(orjson.dumps(deserializer(value), default=_as_json, option=option))


def _as_json(value: Any) -> Any:
    if isinstance(value, Decimal):
        is_integer = value.as_tuple().exponent == 0 and abs(value) < 2**63
        return int(value) if is_integer else float(value)
    if isinstance(value, datetime):
        return (value.replace(tzinfo=value.tzinfo or UTC) - _EPOCH) / _MILLISECOND
    if isinstance(value, date):
        return (value - _EPOCH.date()).days
    if isinstance(value, time_of_day):
        return _as_json(datetime.combine(_EPOCH.date(), value))
    return value.hex()


def _place(error: Exception) -> str:
    """The broken rule's place in the schema. Its place in the message could hold users' keys."""
    if isinstance(cause := error.__context__, ValidationError):
        return f", at {quoted('/'.join(map(str, cause.absolute_schema_path)))}"
    return ""
