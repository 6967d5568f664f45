"""Kafka Connect's JSON envelope, `{"schema": …, "payload": …}`, which Debezium also writes."""

from functools import lru_cache
from math import nan
from typing import Any

import orjson

from tskstream_worker.codecs.formats.logical_types import Convert, connect_type, in_each, in_fields

PAYLOAD = "payload"
_KEYS = {"schema", PAYLOAD}


def is_envelope(message: dict[str, Any]) -> bool:
    if message.keys() != _KEYS or type(message[PAYLOAD]) is not dict:
        return False
    schema = message["schema"]
    return schema is None or (type(schema) is dict and schema.get("type") in ("struct", "map"))


def read_payload(envelope: dict[str, Any]) -> dict[str, Any]:
    """With its logical types as numbers. Raises ValueError if the schema is malformed."""
    try:
        convert = _cached_converter(orjson.dumps(envelope["schema"]))
    except (AttributeError, KeyError, TypeError):
        raise ValueError("the 'schema' of the Kafka Connect envelope is malformed") from None
    payload = convert(envelope[PAYLOAD]) if convert else envelope[PAYLOAD]
    if type(payload) is not dict:
        raise ValueError("the 'payload' of the Kafka Connect envelope is not an object")
    return payload


@lru_cache(maxsize=32)
def _cached_converter(schema: bytes) -> Convert | None:
    return _converter(orjson.loads(schema))


def _converter(schema: dict[str, Any] | None) -> Convert | None:
    if schema is None:
        return None
    if convert := connect_type(schema.get("name"), schema.get("parameters")):
        return convert
    match schema.get("type"):
        case "struct":
            fields = schema.get("fields", ())
            return in_fields({field["field"]: _converter(field) for field in fields})
        case "array":
            return in_each(_converter(schema.get("items")))
        case "map":
            return in_each(_converter(schema.get("values")))
        case "float" | "double":
            return quoted_float
    return None


def quoted_float(value: Any) -> Any:
    """Connect writes a float that is not finite as text."""
    return nan if type(value) is str and value in ("NaN", "Infinity", "-Infinity") else value
