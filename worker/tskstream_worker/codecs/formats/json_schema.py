"""JSON behind Schema Registry's frame.

Nothing is validated, which is the producer's job. The schema only says where Kafka Connect's
converter has put a logical type, such as a decimal in base64.
"""

from typing import Any

from tskstream_worker.codecs.formats import Read, plain_json
from tskstream_worker.codecs.formats.connect import quoted_float
from tskstream_worker.codecs.formats.logical_types import Convert, connect_type, in_each, in_fields


def reader(schema: str, references: dict[str, str]) -> Read:
    if convert := _converter(plain_json.read(schema.encode())):
        return lambda body: convert(plain_json.read(body))
    return plain_json.read


def _converter(schema: Any) -> Convert | None:
    if type(schema) is not dict:
        return None
    if convert := connect_type(schema.get("title"), schema.get("connect.parameters")):
        return convert
    match schema:
        case {"connect.type": "float32" | "float64"}:
            return quoted_float
        case {"oneOf": [{"type": "null"}, optional] | [optional, {"type": "null"}]}:
            return _converter(optional)
        case {"properties": dict(properties)}:
            return in_fields({name: _converter(each) for name, each in properties.items()})
        case {"items": each} | {"additionalProperties": each}:
            return in_each(_converter(each))
    return None
