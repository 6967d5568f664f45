"""Input through Schema Registry, written by confluent-kafka's serializers."""

import json
import subprocess
import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.services.programs import free_port
from tests.services.registry import StandInRegistry, basic
from tests.streams import stream, unlabelled
from tests.worker.driver import Driver, probabilities
from tskstream_worker.codecs.formats import registry as module
from tskstream_worker.codecs.formats.registry import registry_parser
from tskstream_worker.errors import Fatal, Unavailable
from tskstream_worker.settings.schema import Registry


def record(name, **fields):
    fields = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


FEATURES = {"type": "map", "values": "double"}
AVRO = record("Event", id="string", features=FEATURES, label=["null", "string"])
JSON = {
    "title": "Event",
    "type": "object",
    "properties": {"features": {"type": "object", "additionalProperties": {"type": "number"}}},
}


@pytest.fixture
def registry():
    registry_parser.cache_clear()
    with StandInRegistry() as server:
        yield server


def writer(registry, schema, references=()):
    client = SchemaRegistryClient({"url": registry.url})
    conf = {"subject.name.strategy": lambda _, name: name}
    if "title" in schema:
        write = JSONSerializer(json.dumps(schema), client, conf=conf)
    else:
        write = AvroSerializer(client, Schema(json.dumps(schema), "AVRO", references), conf=conf)
    return lambda message: write(message, SerializationContext("t", MessageField.VALUE))


def parser(registry, **options):
    return registry_parser(Registry(url=registry.url, **options), "events")


def framed(number, payload=b"{}"):
    return b"\0" + number.to_bytes(4, signed=True) + payload


@pytest.mark.parametrize("schema", [AVRO, JSON], ids=["avro", "json"])
def test_framed_messages_give_the_same_predictions_as_plain_json(registry, schema):
    messages, write = stream(400), writer(registry, schema)
    labelled, events = messages[:300], unlabelled(messages[300:])
    plain, driver = Driver(), Driver({"registry.url": registry.url})
    driver.label([write(m) if n % 3 else m for n, m in enumerate(labelled)])
    predictions = driver.score(list(map(write, events)))
    assert probabilities(predictions) == probabilities(plain.label(labelled).score(events))
    assert len(predictions) == 100 and registry.requests == 3, "a registration, and one a topic"


def test_avro_values_become_their_json_counterparts(registry):
    def logical(kind, name, **more):
        return {"type": kind, "logicalType": name, **more}

    cases = {
        "raw": ("bytes", b"\x01\xff", "01ff"),
        "price": (logical("bytes", "decimal", precision=6, scale=2), Decimal("12.50"), 12.5),
        "count": (logical("bytes", "decimal", precision=18, scale=0), Decimal(7), 7),
        "day": (logical("int", "date"), date(1970, 1, 11), 10),
        "clock": (logical("int", "time-millis"), time(0, 1), 60_000.0),
        "at": (logical("long", "timestamp-micros"), datetime.fromtimestamp(1.5, UTC), 1500.0),
        "local": (logical("long", "local-timestamp-millis"), datetime(1970, 1, 1, 1), 3.6e6),
        "uuid": (logical("string", "uuid"), UUID(int=1), str(UUID(int=1))),
        "nan": ("double", float("nan"), None),
        "infinite": ("float", float("inf"), None),
        "colour": ({"type": "enum", "name": "Colour", "symbols": ["red"]}, "red", "red"),
        "either": (["null", record("Inner", x="long")], {"x": 2**62}, {"x": 2**62}),
    }
    write = writer(registry, record("All", **{name: case[0] for name, case in cases.items()}))
    read = parser(registry)(write({name: case[1] for name, case in cases.items()}))
    assert repr(read) == repr({name: case[2] for name, case in cases.items()})


def test_avro_references_are_followed(registry):
    writer(registry, record("Inner", x="double"))({"x": 1})
    write = writer(registry, record("Outer", f="Inner"), [SchemaReference("Inner", "Inner", 1)])
    message = write({"f": {"x": 2.5}})
    before = registry.requests
    assert parser(registry)(message) == {"f": {"x": 2.5}}
    assert registry.requests == before + 2


def test_urls_in_a_json_schema_are_not_fetched(registry):
    schema = json.dumps({"$ref": f"{registry.url}/elsewhere"})
    registry.schemas.append({"id": 1, "schemaType": "JSON", "schema": schema})
    assert parser(registry)(framed(1, b'{"a": 1}')) == {"a": 1}
    assert registry.requests == 1


def test_bad_messages_are_dead_letters_that_quote_no_value(registry):
    good = {"id": "4111-1111", "features": {"f0": 1.0}}
    avro = writer(registry, AVRO)(good)
    writer(registry, JSON)(good)
    registry.schemas.append({"id": 3, "schemaType": "PROTOBUF", "schema": "message A {}"})
    registry.schemas.append({"id": 4, "schema": json.dumps(record("Odd", x="Undefined"))})
    cases = {
        avro[:-4]: "does not fit schema 1",
        framed(2, b'{"features": {"4111": "4111"}}'): "features/additionalProperties/type",
        framed(2, b'{"4111'): "not JSON",
        framed(3): "is PROTOBUF",
        framed(4): "not a valid AVRO schema",
        framed(99): "has no schema 99",
        framed(-5): "not a schema id",
        b"\0\0": "within Schema Registry's frame",
        b"4111 oops": "not JSON",
    }
    driver = Driver({"registry.url": registry.url})
    assert len(driver.score([avro, *cases, avro])) == 2
    for (_, detail), expected in zip(driver.refusals, cases.values(), strict=True):
        assert expected in detail and "4111" not in detail


def test_a_flood_of_unknown_ids_costs_few_requests_and_spares_a_new_schema(registry):
    write, driver = writer(registry, AVRO), Driver({"registry.url": registry.url})
    good = write({"id": "good", "features": {"f0": 1.0}})
    flood = [framed(500)] * 1000 + [framed(number) for number in range(1000, 3000)]
    assert [p["id"] for p in driver.score([*flood, good])] == ["good"]
    assert len(driver.refusals) == 3000 and registry.requests <= module.MOST_REFUSED + 2


def test_an_unknown_id_is_asked_for_again_later(registry, monkeypatch):
    monkeypatch.setattr(module, "REMEMBERED_SECONDS", -1)
    with pytest.raises(ValueError, match="no schema 1"):
        parser(registry)(framed(1))
    assert parser(registry)(writer(registry, JSON)({"id": 1})) == {"id": 1}


@pytest.mark.parametrize("status", [500, 503, 429, 403, 404])
def test_an_outage_is_never_a_bad_message(registry, status):
    message = writer(registry, JSON)({"id": 1})
    registry.failure = status
    with pytest.raises(Unavailable, match=f"HTTP {status}"):
        parser(registry)(message)
    registry.failure = None
    assert parser(registry)(message) == {"id": 1}


def test_a_closed_port_and_a_wrong_password_are_outages(registry):
    message = writer(registry, JSON)({"id": 1})
    with pytest.raises(Unavailable, match="cannot read Schema Registry"):
        registry_parser(Registry(url=f"http://127.0.0.1:{free_port()}"), "events")(message)
    registry.authorization = basic("me", "right:one")
    with pytest.raises(Unavailable, match=r"check registry\.username"):
        parser(registry, username="me", password="wrong")(message)
    assert parser(registry, username="me", password="right:one")(message) == {"id": 1}


def test_bad_settings_are_named(registry):
    with pytest.raises(Fatal, match=r"registry\.ca_location"):
        parser(registry, ca_location="/absent.pem")
    with pytest.raises(Fatal, match="Invalid url"):
        registry_parser(Registry(url="registry:8081"), "events")


def test_a_worker_waits_out_an_outage(registry, deploy):
    messages = list(map(writer(registry, AVRO), stream(300)))
    deployment = deploy({"registry.url": registry.url, "predict_labelled": True})
    deployment.send("labelled", messages)
    registry.failure = 503
    worker = deployment.start()
    worker.wait(lambda: worker.logs("waiting for a service"), "the warning", 300)
    assert worker.get("/healthz")
    registry.failure = None
    assert [p["id"] for p in deployment.read("predictions", 300)] == [f"e{n}" for n in range(300)]
    assert deployment.records("dead-letters") == []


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
