"""Avro's values as the model sees them. Each is written as its underlying type."""

import json
from io import BytesIO
from math import inf, nan
from uuid import UUID

import fastavro
import pytest

from tskstream_worker.codecs.formats import avro


def record(name, **fields):
    fields = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


def fixed(size, name, **more):
    return logical("fixed", name, size=size, **more) | {"name": "Fixed"}


def written(schema, value):
    def underlying(node):
        return {k: v for k, v in node.items() if k not in ("logicalType", "default")}

    out = BytesIO()
    fastavro.schemaless_writer(out, json.loads(json.dumps(schema), object_hook=underlying), value)
    return out.getvalue()


def round_trip(schema, value):
    return avro.reader(json.dumps(schema), {})(written(schema, value))


BIG_DECIMAL = written(record("Big", value="bytes", scale="int"), {"value": b"\x07\xd1", "scale": 3})
VARIABLE = record("V", scale="int", value="bytes")
VARIABLE["connect.name"] = "io.debezium.data.VariableScaleDecimal"
CASES = {
    "bytes": ("bytes", b"\x01\xff", "01ff"),
    "decimal": (logical("bytes", "decimal", precision=6, scale=2), b"\x04\xe2", 12.5),
    "whole decimal": (logical("bytes", "decimal", precision=18), b"\x07", 7),
    "fixed decimal": (fixed(2, "decimal", precision=4, scale=2), b"\xff\xff", -0.01),
    "big-decimal": (logical("bytes", "big-decimal"), BIG_DECIMAL, 2.001),
    "date": (logical("int", "date"), 10, 10),
    "time-millis": (logical("int", "time-millis"), 60_000, 60_000),
    "time-micros": (logical("long", "time-micros"), 1500, 1.5),
    "timestamp-micros": (logical("long", "timestamp-micros"), 1_500_000, 1500.0),
    "timestamp-nanos": (logical("long", "timestamp-nanos"), 1_500_000, 1.5),
    "local timestamp": (logical("long", "local-timestamp-millis"), 3_600_000, 3_600_000),
    "uuid": (logical("string", "uuid"), str(UUID(int=1)), str(UUID(int=1))),
    "fixed uuid": (fixed(16, "uuid"), UUID(int=1).bytes, str(UUID(int=1))),
    "nan": ("double", nan, nan),
    "infinity": ("float", inf, nan),
    "enum": ({"type": "enum", "name": "Colour", "symbols": ["red"]}, "red", "red"),
    "union": (["null", record("Inner", x="long")], {"x": 2**62}, {"x": 2**62}),
    "logical type in a union": (["null", "string", logical("long", "time-micros")], 500, 0.5),
    "map": ({"type": "map", "values": "double"}, {"a": -inf}, {"a": nan}),
    "array": ({"type": "array", "items": "bytes"}, [b"\x01"], ["01"]),
    "Debezium's decimal": (["null", VARIABLE], {"scale": 2, "value": b"\x07\xd0"}, 20.0),
    "Debezium's time": ({"type": "long", "connect.name": "io.debezium.time.MicroTime"}, 500, 0.5),
    # What follows is beyond Python's types, or has a logical type that is to be ignored.
    "date after 9999": (logical("int", "date"), 2**31 - 1, 2**31 - 1),
    "timestamp before year 1": (logical("long", "timestamp-millis"), -(2**63), -(2**63)),
    "time past midnight": (logical("int", "time-millis"), 86_400_000, 86_400_000),
    "empty uuid": (logical("string", "uuid"), "", ""),
    "uuid of the wrong size": (fixed(1, "uuid"), b"\x01", "01"),
    "no precision": (logical("bytes", "decimal", scale=2), b"\x01", "01"),
    "scale over precision": (logical("bytes", "decimal", precision=1, scale=2), b"\x01", "01"),
    "precision over size": (fixed(1, "decimal", precision=9), b"\x01", "01"),
    "decimal on a string": (logical("string", "decimal"), "1.5", "1.5"),
    "unknown logical type": (logical("long", "furlongs"), 3, 3),
    "logical type that is no name": (logical("long", ["date"]), 3, 3),
}


@pytest.mark.parametrize(("kind", "value", "expected"), CASES.values(), ids=CASES)
def test_a_value_becomes_its_json_counterpart(kind, value, expected):
    assert repr(round_trip(record("Event", x=kind), {"x": value})) == repr({"x": expected})


def test_an_invalid_default_does_no_harm():
    schema = record("Event", x="int", y={"type": "enum", "name": "E", "symbols": ["a"]})
    schema["fields"][0]["default"], schema["fields"][1]["type"]["default"] = "none", "b"
    assert round_trip(schema, {"x": 1, "y": "a"}) == {"x": 1, "y": "a"}


def test_a_named_type_keeps_its_namespace_and_its_conversion():
    schema = record("Event", a=fixed(1, "decimal", precision=2, scale=1), b="Fixed", c="shop.Fixed")
    found = round_trip(schema | {"namespace": "shop"}, dict.fromkeys("abc", b"\x05"))
    assert found == dict.fromkeys("abc", 0.5)


def test_a_topic_may_hold_a_union_of_referenced_records():
    kinds = {"A": record("A", x="long"), "B": record("B", y="bytes")}
    read = avro.reader('["A", "B"]', {name: json.dumps(kind) for name, kind in kinds.items()})
    assert read(written(list(kinds.values()), {"y": b"\x01"})) == {"y": "01"}
