"""Release 0.1 runs on real Kafka, with joins, and this release carries on from it."""

from collections import Counter

import pytest

from tests.services.releases import RELEASE_0_1, release
from tests.streams import accuracy, feedback, stream, unlabelled
from tskstream.models import KINDS, model_type

PARTITIONS = {"events": 2, "labelled": 2, "feedback": 2}
SETTINGS = {"join.max_age": "1h", "kafka.session.timeout.ms": 3000}


def payments(count, first_id, **changes):
    messages = stream(count, seed=first_id, features=3, first_id=first_id, **changes)
    for n, message in enumerate(messages):
        message["features"]["country"] = ["FR", "DE", None][n % 3]
    return messages


def send(deployment, topic, messages):
    """Two keys, which go to different partitions."""
    keys = [("north", "south")[int(message["id"][1:]) % 2] for message in messages]
    shape = {"events": unlabelled, "feedback": feedback, "labelled": list}[topic]
    deployment.send(topic, shape(messages), keys)


def score(deployment, messages):
    before = len(deployment.records("predictions"))
    send(deployment, "events", messages)
    wanted = {message["id"] for message in messages}
    predictions = deployment.read("predictions", before + len(messages))
    return [prediction for prediction in predictions if prediction["id"] in wanted]


def wait_for(worker, series, value):
    worker.wait(lambda: worker.metric(series) == value, f"{series} to be {value}", 300)


def assert_each_counts_once(deployment, scored, labelled):
    predictions, joined = deployment.read("predictions"), deployment.read("labelled", len(labelled))
    assert Counter(p["id"] for p in predictions) == Counter(m["id"] for m in scored)
    assert sorted((m["id"], m["label"]) for m in joined if "label" in m) == sorted(
        (m["id"], m["label"]) for m in labelled
    )
    assert deployment.records("dead-letters") == []


def open_episodes(deployment):
    alerts = [alert for alert in deployment.read("drift") if alert["status"]]
    resolved = {alert["episode"] for alert in alerts if alert["status"] == "resolved"}
    return {a["episode"]: a["kind"] for a in alerts if a["episode"] not in resolved}


@pytest.mark.parametrize("scope", ["shared", "key"])
@pytest.mark.parametrize("kind", KINDS)
def test_this_release_carries_on_after_a_crash_of_the_first(deploy, kind, scope):
    deployment = deploy(SETTINGS | {"model.kind": kind, "scope": scope}, PARTITIONS)
    own = {"instance_id": "w", "checkpoint_interval": "1h"}
    taught, early = payments(3000, 0), payments(40, 10_000)
    steady, waiting = payments(2000, 20_000), payments(18_000, 30_000)
    drifted = payments(1200, 50_000, shift_at=0)
    wrong = [m | {"label": {"up": "down", "down": "up"}[m["label"]]} for m in steady[-300:]]
    probes, same_probes = payments(1000, 60_000, shift_at=0), payments(1000, 60_000, shift_at=0)
    for message in same_probes:
        message["id"] = message["id"].replace("e6", "e7")

    # A checkpoint, with sealed parts and early labels.
    send(deployment, "labelled", taught)
    old = deployment.start(own, env=release(RELEASE_0_1))
    wait_for(old, "model_version", 3000)
    send(deployment, "feedback", early[:20])
    score(deployment, waiting + steady)
    wait_for(old, 'messages_total{topic="feedback"}', 20)
    old.stop()
    # Then a changelog: joins, more early labels, and alerts that are left open.
    old = deployment.start(own, env=release(RELEASE_0_1))
    score(deployment, drifted)
    send(deployment, "feedback", [*early[20:], *steady[:-300], *drifted[:50], *wrong])
    wait_for(old, "model_version", 5050)
    before = score(deployment, probes)
    old.wait(lambda: len(set(open_episodes(deployment).values())) == 2, "alerts of both kinds")
    old.kill()
    left_open = open_episodes(deployment)

    new = deployment.start(own)
    after = score(deployment, same_probes)
    replayed = {line["task"]: line for line in new.logs("recovered")}
    for task in ("learner-0", "scorer-0", "scorer-1"):
        assert replayed[task]["checkpoint"] > 0 and replayed[task]["changes_replayed"] > 0
    for field in ("model_id", "model_version"):
        assert {p[field] for p in after} == {p[field] for p in before}
    assert after[0]["probabilities"].keys() == {"up", "down"}
    assert accuracy(after, same_probes) == pytest.approx(accuracy(before, probes), abs=0.01)
    assert new.metric("unknown_values_total") == 0

    calm = payments(8000, 80_000)
    score(deployment, early + calm)
    send(deployment, "feedback", [*steady[:100], *drifted[:50], *waiting[:6000]])
    wait_for(new, "model_version", 5050 + 40 + 6000)
    assert new.metric('joins_total{outcome="duplicate"}') == 150
    new.wait(lambda: not open_episodes(deployment).keys() & left_open, "the old alerts' ends")
    if model_type(kind).can_unlearn:
        deployment.send("labelled", [{"id": "e2000", "retract": True}], ["north"])
        wait_for(new, "retractions_total", 1)
    scored = [*waiting, *steady, *drifted, *probes, *same_probes, *early, *calm]
    labelled = [*taught, *steady[:-300], *drifted[:50], *wrong, *early, *waiting[:6000]]
    assert_each_counts_once(deployment, scored, labelled)
    new.stop()

    going_back = deployment.start(own, env=release(RELEASE_0_1))
    assert "upgrade tskstream" in going_back.failure()
    assert "Traceback" not in going_back.log_path.read_text()


@pytest.mark.parametrize("source", ["current", "2100-01-01T00:00Z"])
@pytest.mark.parametrize("scope", ["shared", "key"])
def test_a_deployment_of_the_first_release_is_restored_without_its_offsets(deploy, scope, source):
    deployment = deploy(SETTINGS | {"scope": scope}, PARTITIONS)
    send(deployment, "labelled", taught := payments(1000, 0))
    old = deployment.start(env=release(RELEASE_0_1))
    wait_for(old, "model_version", 1000)
    score(deployment, waiting := payments(100, 1000))
    old.stop()
    deployment.admin.delete_consumer_groups([deployment.name])[deployment.name].result()
    for flags in (["--dry-run"], [], []):
        result = deployment.command("restore", source, *flags)
        assert result.returncode == 0, result.stderr
    send(deployment, "feedback", waiting)
    wait_for(deployment.start(), "model_version", 1100)
    assert_each_counts_once(deployment, waiting, taught + waiting)


@pytest.mark.parametrize("order", [("w1", "w0"), ("w0", "w1")], ids=["scorer", "learner"])
def test_two_workers_are_upgraded_one_after_the_other(deploy, order):
    """A worker of 0.1 that meets this release's state may stop, and the other takes over."""
    deployment, scored = deploy(SETTINGS, PARTITIONS), []
    send(deployment, "labelled", taught := payments(1000, 0))
    old = {w: deployment.start({"instance_id": w}, env=release(RELEASE_0_1)) for w in order}
    for worker in old.values():
        wait_for(worker, "model_version", 1000)
        wait_for(worker, 'tasks{kind="scorer"}', 1)

    def traffic():
        """The labels of the last round's events, and more events."""
        send(deployment, "feedback", scored[-500:])
        send(deployment, "events", more := payments(500, 1000 + len(scored)))
        scored.extend(more)

    for name in order:
        traffic()
        deployment.read("predictions", len(scored))
        if old[name].running:
            old[name].process.terminate()
        old[name].process.wait(60)
        traffic()
        new = deployment.start({"instance_id": name}).wait_ready()
        traffic()
        deployment.read("predictions", len(scored))
    send(deployment, "feedback", scored[-500:])
    for new in deployment.workers[2:]:
        wait_for(new, "model_version", len(taught) + len(scored))

    assert_each_counts_once(deployment, scored, taught + scored)
    predictions = deployment.read("predictions")
    assert len({p["model_id"] for p in predictions}) == 1
    assert (
        None not in {p["prediction"] for p in predictions} and accuracy(predictions, scored) > 0.9
    )
    for worker in old.values():
        assert worker.process.returncode == 0 or "upgrade tskstream" in worker.failure()
        assert "Traceback" not in worker.log_path.read_text()
