"""Kafka Connect's JSON envelope, and the logical types that it and Debezium put there."""

from base64 import b64encode
from math import nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.streams import accuracy, stream
from tests.worker.driver import Driver, probabilities
from tskstream_worker.codecs.parsed import Parsed
from tskstream_worker.codecs.records import Outbox

CONNECT, DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium.time."


def struct(**fields):
    return {"type": "struct", "fields": [each | {"field": name} for name, each in fields.items()]}


def named(kind, name):
    return {"type": kind, "name": name}


def decimal(scale):
    return named("bytes", CONNECT + "Decimal") | {"parameters": {"scale": str(scale)}}


def unscaled(number):
    return b64encode(number.to_bytes(number.bit_length() // 8 + 1, signed=True)).decode()


def read(*messages):
    driver = Driver()
    return Parsed(driver.records("events", messages), driver.settings, Outbox()).messages


VARIABLE = struct(scale={"type": "int32"}, value={"type": "bytes"})
VARIABLE["name"] = "io.debezium.data.VariableScaleDecimal"
CASES = {
    "Decimal": (decimal(2), "B9A=", 20.0),
    "negative Decimal": (decimal(2), unscaled(-1999), -19.99),
    "whole Decimal": (decimal(0), unscaled(2**63 + 1), 2**63 + 1),
    "negative scale": (decimal(-2), unscaled(5), 500.0),
    "huge Decimal": (decimal(2), unscaled(10**5000), nan),
    "numeric Decimal": (decimal(2), 20.5, 20.5),
    "null Decimal": (decimal(2), None, None),
    "VariableScaleDecimal": (VARIABLE, {"scale": 3, "value": "B9A="}, 2.0),
    "Date": (named("int32", CONNECT + "Date"), 10, 10),
    "Time": (named("int32", CONNECT + "Time"), 60_000, 60_000),
    "Timestamp": (named("int64", CONNECT + "Timestamp"), 1500, 1500),
    "MicroTime": (named("int64", DEBEZIUM + "MicroTime"), 1500, 1.5),
    "NanoTimestamp": (named("int64", DEBEZIUM + "NanoTimestamp"), 1_500_000, 1.5),
    "ZonedTimestamp": (named("string", DEBEZIUM + "ZonedTimestamp"), "1970-01-01T02:00+01", 3.6e6),
    "endless timestamp": (named("string", DEBEZIUM + "ZonedTimestamp"), "infinity", nan),
    "ZonedTime": (named("string", DEBEZIUM + "ZonedTime"), "00:00:01.5Z", 1500.0),
    "IsoDate": (named("string", DEBEZIUM + "IsoDate"), "1970-01-11Z", 10.0),
    "IsoTimestamp": (named("string", DEBEZIUM + "IsoTimestamp"), "1970-01-01T00:00:01Z", 1000.0),
    "Uuid": (named("string", "io.debezium.data.Uuid"), "B9A=", "B9A="),
    "quoted NaN": ({"type": "double"}, "NaN", nan),
    "quoted infinity": ({"type": "float"}, "-Infinity", nan),
    "text that spells NaN": ({"type": "string"}, "NaN", "NaN"),
    "struct": (struct(a=struct(b=decimal(2))), {"a": {"b": "B9A="}}, {"a": {"b": 20.0}}),
    "null struct": (struct(a=decimal(2)), None, None),
    "array": ({"type": "array", "items": decimal(1)}, ["B9A=", None], [200.0, None]),
    "map": ({"type": "map", "values": decimal(1)}, {"a": "B9A="}, {"a": 200.0}),
}


@pytest.mark.parametrize(("kind", "value", "expected"), CASES.values(), ids=CASES)
def test_a_logical_type_becomes_a_number(kind, value, expected):
    assert repr(read({"schema": struct(x=kind), "payload": {"x": value}})) == repr(
        [{"x": expected}]
    )


ROWS = stream(1200)
ROW = struct(**dict.fromkeys(ROWS[0]["features"], decimal(2)), label={"type": "string"})
CENTS = [{name: round(100 * x) for name, x in m["features"].items()} for m in ROWS]
PLAIN = [
    m | {"features": {n: x / 100 for n, x in cents.items()}}
    for m, cents in zip(ROWS, CENTS, strict=True)
]


def changes():
    """As Debezium writes the insertion of each row."""
    for message, cents in zip(ROWS, CENTS, strict=True):
        after = {name: unscaled(x) for name, x in cents.items()} | {"label": message["label"]}
        payload = {"before": None, "after": after}
        yield {"schema": struct(before=ROW, after=ROW), "payload": payload}


@pytest.mark.parametrize(
    "paths",
    [
        {"fields.features": "after", "fields.label": "after.label"},
        {"fields.features": "payload.after", "fields.label": "payload.after.label"},
        {"fields.features": ".", "fields.label": "payload.after.label", "fields.nested": True}
        | {"features.listed": ",".join(f"payload.after.f{n}" for n in range(4))},
    ],
    ids=["from the payload", "from the envelope", "flat from the envelope"],
)
def test_decimals_are_learnt_as_the_numbers_that_they_are(paths):
    messages = list(changes())
    predictions = Driver(paths).label(messages[:1000]).score(messages[1000:])
    expected = Driver().label(PLAIN[:1000]).score(PLAIN[1000:])
    assert probabilities(predictions) == probabilities(expected)
    assert accuracy(expected, ROWS) > 0.85


def test_envelopes_and_bare_messages_share_a_topic_with_no_setting():
    bare = {"id": 7, "features": {"x": 20.0}}
    schema = struct(id=decimal(0), features=struct(x=decimal(2)))
    wrapped = {"schema": schema, "payload": {"id": unscaled(7), "features": {"x": "B9A="}}}
    assert read(bare, wrapped, {"schema": None, "payload": bare}) == [bare] * 3


def test_a_message_that_only_resembles_an_envelope_is_left_alone():
    messages = [
        {"schema": "v2", "payload": {"x": 1}},
        {"schema": {"type": "order"}, "payload": {"x": 1}},
        {"schema": None, "payload": 3},
        {"schema": None, "payload": {"x": 1}, "id": 1},
    ]
    assert read(*messages) == messages


def test_an_unreadable_decimal_is_refused_by_name_unless_it_is_ignored():
    payload = {"features": {"x": 1, "price": "not base64"}, "label": "up"}
    message = {"schema": struct(features=struct(price=decimal(2))), "payload": payload}
    ((reason, detail),) = Driver().label([message]).refusals
    assert reason == "bad_feature" and "'price'" in detail
    assert Driver({"features.ignored": "price"}).label([message]).model.version == 1


def test_a_malformed_schema_is_a_dead_letter():
    driver = Driver()
    bad = {"schema": {"type": "struct", "fields": [3]}, "payload": PLAIN[0]}
    assert len(driver.score([PLAIN[0], bad, PLAIN[1]])) == 2
    assert driver.refusals == [
        ("bad_message", "the 'schema' of the Kafka Connect envelope is malformed")
    ]


keys = st.sampled_from(["type", "name", "fields", "field", "items", "parameters", "scale", "value"])
junk = st.recursive(
    st.sampled_from(
        [None, 1, 1.5, "x", "B9A=", "struct", "array", *(c[0] for c in CASES.values())]
    ),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=8,
)


@given(junk, junk)
def test_no_envelope_stops_a_task(kind, value):
    field = kind | {"field": "x"} if type(kind) is dict else kind
    schema = struct(features={"type": "struct", "fields": [field]})
    driver = Driver()
    predictions = driver.score([{"schema": schema, "payload": {"features": {"x": value}}}])
    assert len(predictions) + len(driver.refusals) == 1
