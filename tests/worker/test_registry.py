"""Input through a real Schema Registry, written by confluent-kafka's serializers."""

import json
import random
import subprocess
import sys
from itertools import count

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.services.programs import free_port
from tests.services.registry import NOT_FOUND, Apicurio, StandInRegistry, basic
from tests.streams import stream, unlabelled
from tests.worker.driver import START, Driver, probabilities
from tskstream_worker.codecs.parsed import Parsed
from tskstream_worker.codecs.records import Outbox
from tskstream_worker.codecs.registry import parser
from tskstream_worker.errors import Fatal, Unavailable

pytestmark = pytest.mark.xdist_group("registry")


def record(name, **fields):
    fields = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


def json_schema(**features):
    features = {"type": "object", "properties": features}
    draft = "http://json-schema.org/draft-07/schema#"  # Apicurio takes none without
    return {"$schema": draft, "title": "Event", "properties": {"features": features}}


FEATURES = {"type": "map", "values": "double"}
AVRO = record("Event", id="string", features=FEATURES, label=["null", "string"])
JSON = json_schema(f0={"type": "number"})
GOOD = {"id": "good", "features": {"f0": 1.0}}
_names = count()


class Clock:
    """Passes only by sleeping. It starts at the time of the driver's messages."""

    def __init__(self):
        self.slept = 0.0

    def monotonic(self):
        return self.slept

    def time(self):
        return START / 1000 + self.slept

    def sleep(self, seconds):
        self.slept += seconds


@pytest.fixture(scope="module")
def apicurio(tmp_path_factory):
    with Apicurio(tmp_path_factory.mktemp("apicurio")) as server:
        yield server


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    parser.registry_parser.cache_clear()
    monkeypatch.setattr(parser, "time", clock := Clock())
    return clock


@pytest.fixture
def replica(apicurio):
    with StandInRegistry(apicurio.url) as server:
        yield server


def register(registry, schema, kind="AVRO", subject=None, references=()):
    text = schema if isinstance(schema, str) else json.dumps(schema)
    with SchemaRegistryClient({"url": registry.url}) as client:
        subject = subject or f"subject{next(_names)}"
        return client.register_schema(subject, Schema(text, kind, references))


def writer(registry, schema, subject=None, references=()):
    client, subject = SchemaRegistryClient({"url": registry.url}), subject or f"s{next(_names)}"
    conf = {"subject.name.strategy": lambda *_: subject}
    if "title" in schema:
        write = JSONSerializer(json.dumps(schema), client, conf=conf)
    else:
        write = AvroSerializer(client, Schema(json.dumps(schema), "AVRO", references), conf=conf)
    return lambda message: write(message, SerializationContext("t", MessageField.VALUE))


def reading(registry, settings=None):
    return Driver({"registry.url": registry.url} | (settings or {}))


def read(driver, *values):
    return Parsed(driver.records("events", values), driver.settings, Outbox()).messages


def framed(number, body=b"{}"):
    return b"\0" + number.to_bytes(4, signed=True) + body


def ids(predictions):
    return [prediction["id"] for prediction in predictions]


@pytest.mark.parametrize("schema", [AVRO, JSON], ids=["avro", "json"])
def test_framed_messages_give_the_same_predictions_as_plain_json(apicurio, schema):
    messages, write = stream(400), writer(apicurio, schema)
    labelled, events = messages[:300], unlabelled(messages[300:])
    plain, driver = Driver(), reading(apicurio)
    driver.label([write(m) if n % 3 else m for n, m in enumerate(labelled)])
    predictions = driver.score(list(map(write, events)))
    assert probabilities(predictions) == probabilities(plain.label(labelled).score(events))
    assert len(predictions) == 100


def test_a_schema_is_fetched_once_and_then_needs_no_registry(apicurio, replica):
    message, driver = writer(apicurio, AVRO)(GOOD), reading(replica)
    driver.score([message] * 3)
    replica.failure = 503
    assert ids(driver.score([message, GOOD])) == ["good"] * 2 and len(replica.requests) == 1


def test_avro_references_are_followed(apicurio):
    register(apicurio, record("Inner", x="double"), subject="Inner")
    inner, middle = SchemaReference("Inner", "Inner", 1), SchemaReference("Middle", "Middle", 1)
    register(apicurio, record("Middle", f="Inner"), subject="Middle", references=[inner])
    write = writer(apicurio, record("Outer", m="Middle", f="Inner"), references=[middle, inner])
    message = {"m": {"f": {"x": 1.5}}, "f": {"x": 2.5}}
    assert read(reading(apicurio), write(message)) == [message]


def test_avro_with_an_invalid_logical_type_is_read(apicurio):
    schema = record("Odd", x={"type": "bytes", "logicalType": "decimal"})
    assert read(reading(apicurio), framed(register(apicurio, schema), b"\2\xff")) == [{"x": "ff"}]


@pytest.mark.parametrize(
    ("rule", "value"),
    [
        ({"type": "number", "multipleOf": 0.01}, 19.99),
        ({"type": "string", "pattern": r"^\p{L}+$"}, "Zoë"),
        ({"type": "number"}, "not a number"),
    ],
    ids=["multipleOf", "pattern", "broken rule"],
)
def test_json_is_not_validated(apicurio, rule, value):
    message, number = {"features": {"x": value}}, register(apicurio, json_schema(x=rule), "JSON")
    assert read(reading(apicurio), framed(number, json.dumps(message).encode())) == [message]


def test_nan_in_json_is_missing_with_a_registry_too(apicurio):
    body = b'{"features": {"f0": 1, "f1": NaN, "f2": -Infinity}, "label": "up"}'
    driver = reading(apicurio).label([framed(register(apicurio, JSON, "JSON"), body), body])
    assert (driver.model.version, len(driver.model.encoder.columns)) == (2, 1)


def test_a_decimal_from_connects_json_schema_converter_is_a_number(apicurio):
    title = "org.apache.kafka.connect.data.Decimal"
    price = {"type": "number", "title": title, "connect.parameters": {"scale": "2"}}
    number = register(
        apicurio, json_schema(a=price, b={"oneOf": [{"type": "null"}, price]}), "JSON"
    )
    message = framed(number, b'{"features": {"a": "B9A=", "b": "/w=="}}')
    assert read(reading(apicurio), message) == [{"features": {"a": 20.0, "b": -0.01}}]


def test_tuple_items_need_no_draft(replica):
    """Confluent's registry takes a schema without `$schema`, and Apicurio does not."""
    schema = json.dumps({"properties": {"features": {"items": [{"type": "number"}]}}})
    replica.lie = lambda _: (200, {"schemaType": "JSON", "schema": schema})
    assert read(reading(replica), framed(1, b'{"features": [1]}')) == [{"features": [1]}]


def test_urls_in_a_json_schema_are_not_fetched(replica):
    schema = json.dumps({"$ref": f"{replica.url}/elsewhere"})
    replica.lie = lambda _: (200, {"schemaType": "JSON", "schema": schema})
    assert read(reading(replica), framed(1, b'{"a": 1}')) == [{"a": 1}]
    assert len(replica.requests) == 1


def test_bad_messages_are_dead_letters_that_quote_no_value(apicurio, replica):
    avro = writer(apicurio, AVRO)(GOOD | {"id": "4111-1111"})
    protobuf = register(apicurio, 'syntax = "proto3"; message A {}', "PROTOBUF")
    broken = 200, {"schema": json.dumps(record("Odd", x="Undefined"))}
    replica.lie = lambda path: path.startswith("/schemas/ids/888") and broken
    cases = {
        avro[:-4]: "does not fit its Avro schema",
        framed(register(apicurio, JSON, "JSON"), b'{"4111'): "not JSON",
        framed(protobuf): "is PROTOBUF",
        framed(888): "not a valid Avro schema",
        framed(999): "schema 999, or one that it refers to, is not in the registry",
        framed(-5): "schema -5",
        b"\0\0": "not JSON",
        b"4111 oops": "not JSON",
    }
    driver = reading(replica)
    assert len(driver.score([avro, *cases, avro])) == 2
    for (_, detail), expected in zip(driver.refusals, cases.values(), strict=True):
        assert expected in detail and "4111" not in detail


@pytest.mark.parametrize("seconds", [0, 3, 9])
@pytest.mark.parametrize("lacks", ["/schemas/ids/", "/subjects/"], ids=["schema", "reference"])
def test_a_replica_that_is_behind_costs_no_message(apicurio, replica, clock, lacks, seconds):
    register(apicurio, record("Part", f0="double"), subject="Part")
    schema, part = record("Whole", id="string", features="Part"), SchemaReference("Part", "Part", 1)
    message, driver = writer(apicurio, schema, references=[part])(GOOD), reading(replica)
    replica.lie = lambda path: path.startswith(lacks) and clock.slept <= seconds and NOT_FOUND
    assert ids(driver.score([message] * 5, times=-(10**9))) == ["good"] * 5


def test_a_replica_that_is_behind_costs_no_message_soon_after_garbage(apicurio, replica, clock):
    message, driver = writer(apicurio, AVRO)(GOOD), reading(replica)
    driver.score([framed(number) for number in range(5000, 5100)])
    now = clock.slept
    replica.lie = lambda _: clock.slept < now + 5 and NOT_FOUND
    assert ids(driver.score([message], times=round(1000 * now))) == ["good"]


@pytest.mark.parametrize("subject", ["flooded.events-value", "flooded.events-Late"])
def test_the_topics_schema_is_found_behind_likelier_garbage(replica, apicurio, subject):
    message = writer(apicurio, AVRO | {"doc": subject}, subject)(GOOD)
    flood = [framed(number) for number in range(1000, 3000)] * 2
    driver = reading(replica, {"name": "flooded"})
    driver.score([writer(apicurio, AVRO | {"doc": f"newer than {subject}"})(GOOD)])
    assert ids(driver.score([*flood, message])) == ["good"] and len(driver.refusals) == 4000


def test_a_schema_under_any_subject_is_found_behind_random_ids(apicurio):
    rng, driver = random.Random(0), reading(apicurio)
    flood = [framed(rng.randrange(2**31)) for _ in range(2000)]
    older, newer = (writer(apicurio, AVRO | {"doc": doc})(GOOD) for doc in ("older", "newer"))
    assert ids(driver.score([*flood[:1000], newer])) == ["good"]
    assert ids(driver.score([*flood[1000:], older])) == ["good"]


def test_many_new_schemas_in_one_poll_are_all_read_soon_after_garbage(apicurio):
    messages = [writer(apicurio, AVRO | {"doc": str(n)})(GOOD) for n in range(25)]
    driver = reading(apicurio)
    driver.score([framed(number) for number in range(5000, 5100)])
    assert ids(driver.score(messages)) == ["good"] * 25


@pytest.mark.parametrize("lowest", [1000, 2**30], ids=["likely ids", "random ids"])
def test_a_flood_of_unknown_ids_costs_one_wait_and_few_requests(replica, clock, lowest):
    driver = reading(replica)

    def poll(second):
        before, first = len(replica.requests), lowest + 1000 * second
        driver.score([framed(first + n) for n in range(1000)], times=1000 * second)
        return len(replica.requests) - before

    assert poll(0) < 500 and clock.slept == pytest.approx(parser.PATIENCE_SECONDS)
    for second in range(1, 20):
        clock.slept = max(clock.slept, second)
        assert poll(second) <= 50
        assert clock.slept - second <= parser.PATIENCE_SECONDS + 0.01, "it falls no further behind"
    assert clock.slept == pytest.approx(29 if lowest == 1000 else 19)
    assert len(driver.refusals) == 20_000


def test_one_unknown_id_is_waited_for_once_and_read_when_it_appears(apicurio, replica, clock):
    message, driver = writer(apicurio, AVRO)(GOOD), reading(replica)
    replica.lie = lambda _: NOT_FOUND
    for _ in range(10):
        assert driver.score([message], times=round(1000 * clock.slept)) == []
        clock.sleep(30)
    assert clock.slept == pytest.approx(300 + parser.PATIENCE_SECONDS)
    replica.lie = lambda _: None
    assert ids(driver.score([message])) == ["good"]


def test_a_user_who_may_not_list_subjects_gets_past_a_flood(replica):
    replica.lie = lambda path: path == "/subjects" and (403, {"error_code": 40301, "message": ""})
    flood = [framed(number) for number in range(1000, 1100)]
    assert ids(reading(replica).score([*flood, GOOD])) == ["good"]


@pytest.mark.parametrize("needs_subject", [True, False], ids=["in a context", "by record name"])
def test_a_schema_is_found_with_or_without_the_topics_subject(apicurio, replica, needs_subject):
    """Apicurio has no contexts, so the stand-in hides the schema from the other way of asking."""
    message = writer(apicurio, AVRO)(GOOD)
    replica.lie = lambda path: ("subject=test.events-value" in path) != needs_subject and NOT_FOUND
    assert ids(reading(replica).score([message])) == ["good"]


@pytest.mark.parametrize("status", [500, 503, 429, 403, 404])
def test_an_outage_is_never_a_bad_message(apicurio, replica, status):
    message, driver = writer(apicurio, JSON)({"id": 1}), reading(replica)
    replica.failure = status
    with pytest.raises(Unavailable, match=f"HTTP {status}"):
        read(driver, message)
    replica.failure = None
    assert read(driver, message) == [{"id": 1}]


def test_a_closed_port_and_a_wrong_password_are_outages(apicurio, replica):
    message = writer(apicurio, JSON)({"id": 1})
    with pytest.raises(Unavailable, match="cannot read Schema Registry"):
        read(Driver({"registry.url": f"http://127.0.0.1:{free_port()}"}), message)
    replica.authorization, user = basic("me", "right:one"), {"registry.username": "me"}
    with pytest.raises(Unavailable, match=r"check registry\.username"):
        read(reading(replica, user | {"registry.password": "wrong"}), message)
    assert read(reading(replica, user | {"registry.password": "right:one"}), message) == [{"id": 1}]


def test_bad_settings_are_named(apicurio):
    with pytest.raises(Fatal, match=r"registry\.ca_location"):
        read(reading(apicurio, {"registry.ca_location": "/absent.pem"}), framed(1))
    with pytest.raises(Fatal, match="Invalid url"):
        read(Driver({"registry.url": "registry:8081"}), framed(1))


def test_a_worker_waits_out_an_outage_and_a_replica_that_is_behind(apicurio, replica, deploy):
    messages = list(map(writer(apicurio, AVRO), stream(300)))
    deployment = deploy({"registry.url": replica.url, "predict_labelled": True})
    deployment.send("labelled", messages)
    replica.failure = 503
    worker = deployment.start()
    worker.wait(lambda: worker.logs("waiting for a service"), "the warning", 300)
    assert worker.get("/healthz")
    lies = iter([NOT_FOUND] * 8)
    replica.lie, replica.failure = lambda _: next(lies, None), None
    assert ids(deployment.read("predictions", 300)) == [f"e{n}" for n in range(300)]
    assert deployment.records("dead-letters") == [] and next(lies, None) is None


def test_a_missing_extra_stops_the_start_with_one_line(tmp_path):
    without = "import sys; sys.modules['fastavro'] = None; import tskstream_worker.__main__"
    settings = {
        "name": "n",
        "bootstrap_servers": f"127.0.0.1:{free_port()}",
        "checkpoint_url": tmp_path.as_uri(),
        "http_port": 0,
        "registry.url": f"http://127.0.0.1:{free_port()}",
    }
    command = [
        sys.executable,
        "-c",
        without,
        "run",
        *(f"--set={k}={v}" for k, v in settings.items()),
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and "needs the `registry` extra" in line


def test_an_outage_that_begins_while_a_worker_runs_loses_nothing(apicurio, replica, deploy):
    messages, write = stream(300), writer(apicurio, AVRO)
    deployment = deploy({"registry.url": replica.url})
    deployment.send("events", messages[:100])
    worker = deployment.start()
    deployment.read("predictions", 100)
    replica.failure = 503
    deployment.send("events", list(map(write, messages[100:200])))
    worker.wait(lambda: len(replica.requests) >= 6, "several attempts")
    replica.failure = None
    deployment.send("events", messages[200:])
    assert ids(deployment.read("predictions", 300, 20)) == ids(messages)
    assert len(worker.logs("recovered")) <= 3, "tasks were rebuilt at each attempt"
