"""One worker on real Kafka."""

import numpy as np
import pytest

from tests.services.programs import free_port
from tests.streams import accuracy, stream, unlabelled
from tests.worker.driver import Driver, probabilities


@pytest.mark.parametrize("kind", ["dia-tsk", "anticipating", "parafis"])
def test_predictions_match_an_unbroken_run_across_sigterm_and_sigkill(deploy, s3, kind):
    settings = {"predict_labelled": True, "model.kind": kind}
    deployment = deploy(
        settings | {"checkpoint_url": s3.url, "instance_id": "w"}, env=s3.client_env
    )
    messages = stream(9000, flip_at=4500)
    for third, end in enumerate(["stop", "kill", "stop"]):
        deployment.send("labelled", messages[3000 * third : 3000 * (third + 1)])
        worker = deployment.start({"instance_id": "w", "kafka.session.timeout.ms": 3000})
        deployment.read("predictions", 3000 * (third + 1))
        getattr(worker, end)()
    recoveries = [
        [line for line in worker.logs("recovered") if line["task"] == "learner-0"]
        for worker in deployment.workers
    ]
    assert recoveries[0] == [] and recoveries[1][0]["changes_replayed"] == 0
    assert recoveries[2][0]["checkpoint"] > 0 and recoveries[2][0]["changes_replayed"] > 0

    predictions, unbroken = deployment.read("predictions"), Driver(settings)
    unbroken.label(messages)
    assert [p["id"] for p in predictions] == [m["id"] for m in messages]
    assert [p["model_version"] for p in predictions] == list(range(9000))
    np.testing.assert_allclose(
        probabilities(predictions), probabilities(unbroken.predictions), atol=1e-6
    )
    assert [(a["kind"], a["status"], a["events_seen"]) for a in deployment.read("drift")] == [
        (a["kind"], a["status"], a["events_seen"]) for a in unbroken.alerts
    ]


def test_each_event_gets_a_prediction_or_a_dead_letter_and_offsets_pass_tombstones(deploy):
    deployment, messages = deploy(), stream(2300)
    deployment.send("labelled", messages[:2000])
    events = unlabelled(messages[2000:])
    huge = b'{"features": {"f0": "' + b"x" * 990_000 + b'"}}'
    keys = [f"k{n}".encode() for n in range(303)]
    deployment.send("events", [*events[:100], b"{oops", huge, *events[100:], None], keys)
    worker = deployment.start()

    predictions = deployment.read("predictions", 300)
    assert [p["id"] for p in predictions] == [event["id"] for event in events]
    assert [r.key() for r in deployment.records("predictions")] == keys[:100] + keys[102:302]
    assert {p["model_version"] for p in predictions} == {2000}, "the backlog is learnt first"
    assert accuracy(predictions, messages) > 0.85
    worker.wait(lambda: len(deployment.records("dead-letters")) == 2, "the dead letters")
    letters = {dict(r.headers())["reason"]: r for r in deployment.records("dead-letters")}
    assert (letters[b"bad_json"].key(), letters[b"bad_json"].value()) == (b"k100", b"{oops")
    assert dict(letters[b"over_limit"].headers())["truncated"] == b"true"

    deployment.send("events", [None, None])
    worker.wait(lambda: worker.metric("tombstones_total") == 3, "the tombstones")
    worker.stop()
    restarted = deployment.start()
    deployment.send("events", events[:1])
    assert len(deployment.read("predictions", 301)) == 301
    assert restarted.metric("tombstones_total") == 0


def test_start_from_latest_skips_only_what_came_before_the_first_start(deploy):
    deployment, events = deploy({"start_from": "latest"}), unlabelled(stream(30))
    deployment.send("events", events[:10])
    worker = deployment.start().wait_ready()
    deployment.send("events", events[10:20])
    deployment.read("predictions", 10)
    worker.stop()
    deployment.send("events", events[20:])
    deployment.start()
    predictions = deployment.read("predictions", 20)
    assert [p["id"] for p in predictions] == [event["id"] for event in events[10:]]
    assert {p["prediction"] for p in predictions} == {None}


def test_a_flood_of_bad_messages_halts_the_worker_when_asked_and_loses_nothing(deploy):
    deployment = deploy()
    deployment.send("events", [b"<xml/>"] * 2000)
    line = deployment.start({"max_dead_letter_share": 0.5}).failure()
    assert "max_dead_letter_share" in line and "not JSON" in line
    worker = deployment.start()
    worker.wait(lambda: len(deployment.records("dead-letters")) >= 2000, "the dead letters")
    assert len(deployment.records("dead-letters")) == 2000
    assert len(worker.logs("dead letters")) <= 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"bootstrap_servers": "127.0.0.1:{closed}"}, "cannot connect to Kafka at 127.0.0.1"),
        ({"topics.events": "absent"}, "input topic absent does not exist"),
        ({"kafka.no.such.thing": "1"}, "no.such.thing"),
        ({"modle.kind": "dia-tsk"}, "unknown setting modle"),
        ({"checkpoint_url": "file:///dev/null/models"}, "/dev/null/models"),
    ],
)
def test_a_bad_start_ends_with_one_clear_line(deploy, settings, words):
    settings = {key: value.format(closed=free_port()) for key, value in settings.items()}
    worker = deploy().start(settings)
    assert words in worker.failure()
    assert [line["level"] for line in worker.logs()].count("error") == 1


@pytest.mark.parametrize("variable", ["AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT"])
def test_a_store_that_refuses_or_is_away_ends_the_start_with_one_line(deploy, s3, variable):
    wrong = f"http://127.0.0.1:{free_port()}" if variable == "AWS_ENDPOINT" else "wrong-secret"
    worker = deploy({"checkpoint_url": s3.url}, env=s3.client_env | {variable: wrong}).start()
    assert f"cannot write to the store at {s3.url}" in worker.failure()
    assert "wrong-secret" not in worker.log_path.read_text()


def test_two_workers_with_one_instance_id_do_not_fight(deploy):
    deployment = deploy()
    first = deployment.start({"instance_id": "twin"}).wait_ready()
    second = deployment.start({"instance_id": "twin"}).wait_ready()

    def is_fenced():
        for topic in ("events", "labelled"):
            deployment.send(topic, stream(1))
        return not first.running or first.logs("assigned")[-1]["tasks"] == []

    second.wait(is_fenced, "the first worker to notice")
    if first.running:  # it was given nothing to do, so it has yet to commit
        second.stop()
        deployment.send("labelled", stream(1))
    assert "instance_id=twin" in first.failure()


def test_a_topic_that_refuses_a_write_is_named_rather_than_retried_for_ever(deploy):
    deployment = deploy()
    deployment.create_topic("changelog", 3, config={"max.message.bytes": "2000"})
    deployment.send("labelled", stream(500))
    assert f"cannot write to {deployment.topic('changelog')}" in deployment.start().failure()
