"""Avro, read with the writer's schema.

fastavro refuses some of what the specification says to read: an invalid logical type, a default
that no reader needs, a date beyond Python's years. So it is given only the layout of the bytes,
with this module's conversions in place of its logical types.
"""

from functools import partial
from io import BytesIO
from math import isinf, log10
from typing import Any
from uuid import UUID

import fastavro
from fastavro.read import LOGICAL_READERS

from tskstream_worker.codecs.formats import Read, logical_types, plain_json
from tskstream_worker.codecs.formats.logical_types import Convert
from tskstream_worker.codecs.formats.numbers import OUT_OF_RANGE

_LAYOUT_KEYS = ("type", "name", "namespace", "symbols", "size")
_CONVERTED = "tskstream"  # a logical type whose schema holds the function that converts it


def _apply(value: Any, schema: Any, _reader_schema: Any) -> Any:
    return schema["convert"](value)


for _type in ("long", "float", "double", "bytes", "string", "fixed", "record"):
    LOGICAL_READERS[f"{_type}-{_CONVERTED}"] = _apply


def reader(schema: str, references: dict[str, str]) -> Read:
    named: dict[str, Any] = {}
    try:
        for reference in references.values():
            fastavro.parse_schema(_layout(plain_json.read(reference.encode())), named)
        # Only a record keeps its references once it is parsed, and a message may be a union.
        parsed = _record({"message": _layout(plain_json.read(schema.encode()))}, named)
    except Exception:  # fastavro raises all sorts, and its texts quote values
        raise ValueError("it is not a valid Avro schema") from None

    def read(body: bytes) -> Any:
        try:
            return _read(parsed, body)["message"]
        except Exception:
            raise ValueError("the message does not fit its Avro schema") from None

    return read


def _record(fields: dict[str, Any], named: dict[str, Any]) -> Any:
    listed = [{"name": name, "type": schema} for name, schema in fields.items()]
    return fastavro.parse_schema({"type": "record", "name": "_Tskstream", "fields": listed}, named)


def _read(parsed: Any, body: bytes) -> Any:
    return fastavro.schemaless_reader(BytesIO(body), parsed, None)


def _layout(schema: Any) -> Any:
    if type(schema) is list:
        return list(map(_layout, schema))
    schema = {"type": schema} if type(schema) is str else schema
    layout = {key: schema[key] for key in _LAYOUT_KEYS if key in schema}
    convert = _converter(schema)
    match schema["type"]:
        case "record" if convert:  # a VariableScaleDecimal, whose bytes must not become text
            layout["fields"] = [{"name": f["name"], "type": f["type"]} for f in schema["fields"]]
        case "record" | "error":
            fields = schema["fields"]
            layout["fields"] = [{"name": f["name"], "type": _layout(f["type"])} for f in fields]
        case "array":
            layout["items"] = _layout(schema["items"])
        case "map":
            layout["values"] = _layout(schema["values"])
        case "enum" | "fixed":
            pass
        case name if not convert:
            return name  # of a primitive, or of a type that is defined elsewhere
    return layout | {"logicalType": _CONVERTED, "convert": convert} if convert else layout


def _converter(schema: dict[str, Any]) -> Convert | None:
    match schema["type"], schema.get("logicalType"):
        case "bytes" | "fixed", "decimal" if _is_valid_decimal(schema):
            return partial(logical_types.decimal, schema.get("scale", 0))
        case "bytes", "big-decimal":
            return _big_decimal
        case "fixed", "uuid" if schema["size"] == 16:
            return lambda value: str(UUID(bytes=value))
        case "long", "time-micros" | "timestamp-micros" | "local-timestamp-micros":
            return logical_types.from_microseconds
        case "long", "timestamp-nanos" | "local-timestamp-nanos":
            return logical_types.from_nanoseconds
        case "float" | "double", _:
            return _finite
        case "bytes" | "fixed", _:
            return _connect_type(schema) or bytes.hex
        case "long" | "string" | "record", _:
            return _connect_type(schema)
    return None


def _connect_type(schema: dict[str, Any]) -> Convert | None:
    return logical_types.connect_type(schema.get("connect.name"), schema.get("connect.parameters"))


def _is_valid_decimal(schema: dict[str, Any]) -> bool:
    precision, scale = schema.get("precision"), schema.get("scale", 0)
    if type(precision) is not int or type(scale) is not int:
        return False
    fits = schema["type"] == "bytes" or precision <= log10(2) * (8 * schema["size"] - 1)
    return fits and precision > 0 and 0 <= scale <= precision


def _finite(value: float) -> float:
    return OUT_OF_RANGE if isinf(value) else value


_BIG_DECIMAL = _record({"value": "bytes", "scale": "int"}, {})


def _big_decimal(value: bytes) -> Any:
    try:
        return logical_types.variable_decimal(_read(_BIG_DECIMAL, value))
    except Exception:
        return value.hex()
