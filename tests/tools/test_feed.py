"""`tskstream feed`, on real Kafka."""

import json
import tomllib

import numpy as np
import pytest
from confluent_kafka.admin import NewTopic

from tests.schemas import assert_valid
from tests.services.programs import wait_until
from tests.tools.tables import backtest, chances, orders, run, saved
from tskstream_worker.errors import Fatal
from tskstream_worker.tools.feed import pace


def feed(deployment, path, *flags):
    return run("feed", path, *flags, *deployment.flags())


def test_the_worker_predicts_what_the_backtest_did(deploy, tmp_path):
    frame = orders(5000, flip_at=2500, shift_at=4000).astype(object)
    frame = frame.assign(doors=np.resize(["2", "4", "5more"], 5000), vip=frame.amount > 1)
    frame.loc[1234, "amount"] = "abc"
    path, deployment = saved(frame, tmp_path), deploy({"predict_labelled": True})
    said = feed(deployment, path)
    assert "Rejected row 1235: feature 'amount'" in said and "Sent 4,999 messages" in said
    assert_valid("labelled", deployment.read("labelled", 4999)[:50])
    deployment.start()
    result, expected = backtest(path)
    served = deployment.read("predictions", 4999)
    for field in "id", "prediction", "model_version":
        assert [p[field] for p in served] == [p[field] for p in expected]
    np.testing.assert_allclose(chances(served), chances(expected), atol=1e-6)
    alerts = deployment.read("drift", len(result["alerts"]))
    assert sorted(a["summary"] for a in alerts) == sorted(a["summary"] for a in result["alerts"])


def test_the_printed_settings_deploy_the_saved_model(deploy, tmp_path):
    frame, deployment = orders(2000).assign(part=["train"] * 1500 + ["test"] * 500), deploy()
    path, model, config = saved(frame, tmp_path), tmp_path / "model", tmp_path / "worker.toml"
    flags = "--split=part", "--set=positive_label=late", "--set=threshold=0.2"
    summary = run("backtest", path, *flags, "--save", model)
    config.write_text(summary[summary.index("# worker.toml") :])
    restored = deployment.command("restore", model, "--config", config)
    assert restored.returncode == 0, restored.stderr
    feed(deployment, saved(frame[1500:], tmp_path, "new.csv"), "--labels=none", "--config", config)
    printed = tomllib.loads(config.read_text())
    deployment.start({name: printed[name] for name in ("positive_label", "threshold")})
    served, (_, expected) = deployment.read("predictions", 500), backtest(path, *flags)
    assert [p["prediction"] for p in served] == [p["prediction"] for p in expected]
    np.testing.assert_allclose(chances(served), chances(expected), atol=1e-6)


def test_missing_topics_are_made_and_labels_follow_their_events(deploy, tmp_path):
    deployment, frame = deploy(), orders(2000)
    deployment.name = deployment.settings["name"] = f"{deployment.name}-new"
    frame.loc[0, "label"] = None
    flags = "--labels=feedback", "--delay=600", "--partitions=3", "--rate=10000"
    feed(deployment, saved(frame, tmp_path), *flags)
    assert [deployment.partitions(t) for t in ("events", "labelled", "feedback")] == [3, 3, 3]
    assert_valid("event", deployment.read("events", 2000)[:50])
    labels = {m["id"]: m["label"] for m in deployment.read("feedback", 1999)}
    assert labels == dict(zip(range(2, 2001), frame.label[1:], strict=True))
    events = {int(record.key()): record for record in deployment.records("events")}
    for record in deployment.records("feedback"):
        row = int(record.key())
        assert record.partition() == events[row].partition()
        assert record.timestamp() >= events[min(row + 600, 2000)].timestamp()


def test_rows_go_by_key_in_the_users_own_shape_and_test_rows_lose_their_label(deploy, tmp_path):
    deployment = deploy({"fields.features": ".", "fields.label": "outcome.class"})
    (path := tmp_path / "t.csv").write_text("x,site,part,y\n1,a,train,0\n2,b,test,1\n3,c,train,\n")
    feed(deployment, path, "--label=y", "--key=site", "--split=part")
    assert deployment.read("labelled", 1) == [{"id": 1, "x": 1, "outcome": {"class": 0}}]
    assert deployment.read("events", 2) == [{"id": 2, "x": 2}, {"id": 3, "x": 3}]
    assert [record.key() for record in deployment.records("events")] == [b"b", b"c"]


def test_flat_json_is_sent_as_standard_messages_with_plain_types(deploy, tmp_path):
    rows = [
        {"card": {"age": "3.5"}, "doors": 2, "weight": 70, "site": "hex:ab", "Outcome": "a"},
        {"card": {"age": 4}, "doors": "5more", "weight": 80, "site": 7, "Outcome": "b"},
    ]
    (path := tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    feed(deployment := deploy(), path, "--label=outcome", "--key=site")
    assert deployment.read("labelled", 2) == [
        {"id": 1, "features": {"card.age": 3.5, "doors": "2", "weight": 70}, "label": "a"},
        {"id": 2, "features": {"card.age": 4, "doors": "5more", "weight": 80}, "label": "b"},
    ]
    assert [record.key() for record in deployment.records("labelled")] == [b"hex:ab", b"7"]


def test_json_goes_in_the_users_own_shape_whatever_its_own(deploy, tmp_path):
    deployment = deploy({"fields.features": ".", "fields.id": "tx"})
    (path := tmp_path / "t.jsonl").write_text('{"tx": 5, "x": 1, "y": 0}')
    feed(deployment, path, "--label=y")
    feed(deployment, path, "--label=y", "--set=fields.label=body.y")
    assert deployment.read("labelled", 2) == [
        {"tx": 5, "x": 1, "label": 0},
        {"tx": 5, "x": 1, "body": {"y": 0}},
    ]


@pytest.mark.parametrize("name", ["weight", "retract", "label"])
def test_a_feature_that_a_flat_record_would_lose_is_refused(deploy, tmp_path, name):
    (path := tmp_path / "t.csv").write_text(f"{name},y\n1,a\n")
    with pytest.raises(Fatal, match=f"take the feature '{name}' for the {name}: set fields.{name}"):
        feed(deploy({"fields.features": "."}), path, "--label=y")


def test_without_labels_every_row_is_an_event(deploy, tmp_path):
    deployment, message = deploy(), {"id": "e1", "features": {"x": 1.5}}
    (path := tmp_path / "t.jsonl").write_text(json.dumps(message | {"label": "a"}))
    feed(deployment, path, "--labels=none")
    path.write_text(json.dumps(message))
    assert "no column of labels" in feed(deployment, path)
    assert deployment.read("events", 2) == [message, message]


def test_a_message_that_the_broker_refuses_fails_the_command(deploy, tmp_path):
    deployment = deploy()
    topic = NewTopic(deployment.topic("small"), 1, config={"max.message.bytes": "200"})
    deployment.admin.create_topics([topic])[topic.topic].result()
    wait_until(lambda: deployment.partitions("small"), "the topic")
    path = saved(orders(1).assign(note="x" * 500), tmp_path)
    with pytest.raises(Fatal, match=r"cannot write to .*small.*too large.*confirmed 0 messages"):
        feed(deployment, path, f"--set=topics.labelled={topic.topic}")


def test_a_rate_is_kept_and_a_stall_brings_no_burst(monkeypatch):
    clock = [100.0]
    monkeypatch.setattr(pace, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    steady = pace.Pace(rate=200, most_rows=500)
    for stall in 0, 60:
        clock[0] = began = clock[0] + stall
        for _ in range(101):
            clock[0] += steady.wait()
            steady.count(10)
        assert clock[0] - began == pytest.approx(5, abs=0.06)
