"""Topics, stores and clusters that are not what they were."""

import re
import shutil
import signal
import sys
from datetime import UTC, datetime

import pytest
from confluent_kafka import KafkaException, Producer

from tests.deployment import Deployment
from tests.kafka.test_recovery import delete_records, learn_and_stop, probe, restore
from tests.services.kafka import LocalKafka
from tests.services.programs import wait_until
from tests.streams import feedback, stream, unlabelled

MESSAGES = stream(4000)
QUICK = {"instance_id": "w", "kafka.session.timeout.ms": 3000}


def delete_topic(deployment, suffix):
    name = deployment.topic(suffix)
    deployment.admin.delete_topics([name])[name].result()
    deployment._readers.pop(suffix, None)


def make_again(deployment, suffix, count=1):
    def is_made():
        try:
            return deployment.create_topic(suffix, count) or True
        except KafkaException:  # the deletion is still under way
            return False

    delete_topic(deployment, suffix)
    wait_until(is_made, "the topic")
    deployment.producer = Producer(deployment.client | {"partitioner": "murmur2_random"})


def learnt(deployment, total, settings=None):
    worker = deployment.start(QUICK | (settings or {}))
    worker.wait(lambda: worker.metric("model_version") == total, f"{total} labels")
    return worker


@pytest.mark.parametrize("is_running", [True, False], ids=["running", "stopped"])
def test_labels_on_a_topic_that_was_made_again_are_read_from_its_start(deploy, is_running):
    deployment = deploy()
    deployment.send("labelled", MESSAGES[:500])
    worker = learnt(deployment, 500)
    deployment.send("labelled", MESSAGES[500:1000])  # which no checkpoint has
    worker.wait(lambda: worker.metric("model_version") == 1000, "the labels")
    if not is_running:
        worker.kill()
    make_again(deployment, "labelled")
    deployment.send("labelled", MESSAGES[1000:2500])
    line = (worker if is_running else deployment.start(QUICK)).failure()
    assert f"{deployment.topic('labelled')} has been deleted and made again" in line
    assert "is a new topic" in restore(deployment, "current")
    probe(deployment, 2500)


@pytest.mark.parametrize("topic", ["events", "feedback"])
def test_events_or_feedback_on_a_topic_that_was_made_again_still_meet(deploy, topic):
    deployment = deploy({"join.max_age": "1h"}, {"feedback": 1})
    deployment.send("events", unlabelled(MESSAGES[:1000]))
    deployment.send("feedback", feedback(MESSAGES[:500]))
    worker = learnt(deployment, 500)
    make_again(deployment, topic)
    deployment.send("events", unlabelled(MESSAGES[1000:2500]))
    deployment.send("feedback", feedback(MESSAGES[500:2500]))
    assert f"{deployment.topic(topic)} has been deleted and made again" in worker.failure()
    restore(deployment, "current")
    learnt(deployment, 2500)
    assert [p["id"] for p in deployment.read("predictions")] == [m["id"] for m in MESSAGES[:2500]]


def test_another_topic_in_the_settings_is_named_and_going_back_revives_no_old_model(deploy):
    deployment = deploy(partitions={"other": 1})
    learn_and_stop(deployment, MESSAGES[:1000], 1000)
    deployment.send("other", MESSAGES[1000:2500])
    other = {"topics.labelled": deployment.topic("other")}
    assert f"is now {deployment.topic('other')}" in deployment.start(other).failure()
    restore(deployment, "current", settings=other)
    probe(deployment, 2500, other)
    assert f"was {deployment.topic('other')}" in deployment.start().failure()
    restore(deployment, "current", "--labels-from", "latest")
    probe(deployment, 2500)


def test_no_restore_but_empty_loses_a_model_and_no_error_advises_that(deploy, tmp_path):
    deployment, wrong = deploy(), {"checkpoint_url": (tmp_path / "wrong").as_uri()}
    learn_and_stop(deployment, MESSAGES[:1000], 1000)
    delete_records(deployment, "changelog")
    lines = [deployment.start(wrong).failure()]
    for source in ("current", datetime.now(UTC).isoformat()):
        result = deployment.command("restore", source, settings=wrong)
        assert result.returncode == 1
        lines.append(result.stderr)
    assert "checkpoint_url" in lines[0] and "checkpoint_url" in lines[1]
    probe(deployment, 1000)
    lines += [deployment.start(s).failure() for s in ({"model.kind": "parafis"}, {"scope": "key"})]
    deployment.admin.delete_consumer_groups([deployment.name])[deployment.name].result()
    result = deployment.command("restore", "current", settings=wrong)
    assert result.returncode == 1 and not re.search(r"\bempty\b", " ".join([*lines, result.stderr]))


def test_lost_offsets_after_a_crash_repeat_no_output(deploy):
    deployment = deploy({"predict_labelled": True})
    worker = deployment.start(QUICK).wait_ready()
    worker.wait(lambda: len(list(deployment.store_folder.glob("*/*/*.safetensors"))) == 3, "stores")
    deployment.send("labelled", MESSAGES[:500])
    deployment.send("events", unlabelled(MESSAGES[500:1000]))
    deployment.read("predictions", 1000)
    worker.kill()
    groups = lambda: deployment.admin.delete_consumer_groups([deployment.name])  # noqa: E731
    wait_until(lambda: not groups()[deployment.name].exception(), "the session to end")
    restore(deployment, "current")
    probe(deployment, 500)
    assert len(deployment.read("predictions")) == 1200


def test_another_clusters_checkpoints_are_used_only_when_named(deploy, tmp_path, monkeypatch):
    production = deploy()
    learn_and_stop(production, MESSAGES[:1000], 1000)
    monkeypatch.setattr("tests.services.kafka.CLUSTER_ID", "tskstreamOtherCluster0")
    with (
        LocalKafka(folder := tmp_path / "staging") as kafka,
        Deployment(kafka.address, folder) as staging,
    ):
        staging.name, staging.store_folder = production.name, production.store_folder
        staging.settings = production.settings | {"bootstrap_servers": kafka.address}
        for topic in ("events", "labelled"):
            staging.create_topic(topic, 1)
        assert "from another Kafka cluster" in staging.start().failure()
        assert staging.command("restore", "current").returncode == 1
        restore(staging, "empty")
        theirs = learn_and_stop(staging, MESSAGES[:300], 300)
    assert "1,000 events" in restore(production, datetime.now(UTC).isoformat(), "--dry-run")
    for named in (theirs.as_uri(), production.store_folder):
        said = restore(production, named, "--dry-run")
        assert "300 events" in said and "from offset(s) 1000" in said


@pytest.mark.parametrize("is_idle", [True, False], ids=["idle", "busy"])
def test_a_store_that_is_wiped_is_filled_again(deploy, is_idle):
    deployment = deploy({"join.max_age": "1d", "checkpoint_interval": "1s"}, {"feedback": 1})
    messages = stream(20_000)
    deployment.send("labelled", MESSAGES[:100])
    deployment.send("events", unlabelled(messages[:-1]))
    worker = deployment.start(QUICK)

    def stored():
        tasks = {path.parts[-3] for path in deployment.store_folder.glob("*/*/0*.safetensors")}
        return len(tasks) == 3 and list(deployment.store_folder.rglob("part-*"))

    deployment.read("predictions", 19_999)
    worker.wait(stored, "the checkpoints")
    deployment.store_folder.rename(deployment.folder / "wiped")
    shutil.rmtree(deployment.folder / "wiped")
    if not is_idle:
        deployment.send("events", unlabelled(messages[-1:]))
        deployment.read("predictions", 20_000)
    worker.wait(stored, "the checkpoints again")
    worker.wait(lambda: worker.metric("checkpoint_failures_total"), "the failure to be counted")
    worker.stop()
    delete_records(deployment, "changelog")
    deployment.send("feedback", feedback(messages[::100]))
    learnt(deployment, 300)


def test_a_worker_that_stops_just_after_a_failed_checkpoint_tries_once_more(deploy):
    deployment = deploy({"checkpoint_interval": "1s"})
    deployment.send("labelled", MESSAGES[:100])
    worker = learnt(deployment, 100)
    deployment.store_folder.rename(deployment.folder / "wiped")
    deployment.store_folder.touch()  # in the way of every write
    deployment.send("labelled", MESSAGES[100:200])
    worker.wait(lambda: worker.metric("model_version") == 200, "the labels")
    failures = worker.wait(lambda: worker.metric("checkpoint_failures_total"), "a failure")
    worker.wait(lambda: worker.metric("checkpoint_failures_total") > failures, "the next")
    deployment.store_folder.unlink()
    worker.stop()
    delete_records(deployment, "changelog")
    learnt(deployment, 200)


def test_a_start_without_the_join_stops_until_its_events_are_given_up(deploy):
    deployment, off = deploy({"join.max_age": "1h"}, {"feedback": 1}), {"join.max_age": None}
    deployment.send("events", unlabelled(MESSAGES[:1000]))
    worker = deployment.start()
    deployment.read("predictions", 1000)
    worker.stop()
    deployment.send("feedback", feedback(MESSAGES[:500]))
    line = deployment.start(off).failure()
    assert "1,000 wait" in line and "join.max_age is not set: set it again" in line
    assert "--drop-waiting" in deployment.command("restore", "current", settings=off).stderr
    learnt(deployment, 500).stop()
    restore(deployment, "current", "--drop-waiting", settings=off)
    probe(deployment, 500, off)


@pytest.mark.parametrize("harm", [delete_topic, make_again, delete_records])
def test_the_model_is_published_again_if_its_topic_loses_it(deploy, harm):
    deployment = deploy(partitions={"events": 3})
    deployment.create_topic("models", 1)  # not compacted, so that its records can be deleted
    deployment.send("labelled", MESSAGES[:1000])
    workers = [learnt(deployment, 1000, {"instance_id": name}) for name in ("a", "b")]
    if harm is make_again:
        for worker in workers:  # or they would be quicker to make it
            worker.process.send_signal(signal.SIGSTOP)
    harm(deployment, "models")
    for worker in workers:
        worker.process.send_signal(signal.SIGCONT)
    workers.append(learnt(deployment, 1000, {"instance_id": "c"}))
    deployment.send("labelled", MESSAGES[1000:1100])
    for worker in workers:
        worker.wait(lambda w=worker: w.metric("model_version") == 1100, "the new labels")


# Fails one poll of events as if it had also found that retention had taken some of `models`.
LOSING_A_POLL = """
from confluent_kafka import TopicPartition
from tskstream_worker.errors import Fatal
from tskstream_worker.kafka.reader import Reader

def poll(reader, *arguments, real=Reader.poll):
    polled = real(reader, *arguments)
    if ("events", 0) not in polled.records:
        return polled
    Reader.poll, cluster = real, reader._cluster
    models = TopicPartition(cluster.settings.topic("models"), 0, -1)
    cluster.admin.delete_records([models])[models].result()
    raise Fatal("out of range")

Reader.poll = poll
import runpy; runpy.run_module("tskstream_worker", run_name="__main__")
"""


def test_events_that_were_fetched_beside_a_lost_model_are_still_scored(deploy):
    deployment = deploy()
    deployment.create_topic("models", 1)
    deployment.send("labelled", MESSAGES[:100])
    worker = deployment.start(command=(sys.executable, "-c", LOSING_A_POLL))
    worker.wait(lambda: worker.metric("model_version") == 100, "the labels")
    deployment.send("events", unlabelled(MESSAGES[:500]))
    assert [p["id"] for p in deployment.read("predictions", 500)] == [f"e{n}" for n in range(500)]


def test_a_deleted_output_or_changelog_is_made_again_and_nothing_is_lost(deploy):
    deployment = deploy()
    deployment.send("labelled", MESSAGES[:1000])
    worker = learnt(deployment, 1000)
    for topic in ("predictions", "changelog"):
        delete_topic(deployment, topic)
    worker.wait(lambda: worker.logs("topics were made again"), "the topics")
    deployment.send("labelled", MESSAGES[1000:1100])
    worker.wait(lambda: worker.metric("model_version") == 1100, "the labels")
    worker.kill()
    probe(deployment, 1100, QUICK)
