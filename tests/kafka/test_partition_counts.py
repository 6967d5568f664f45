"""Topics whose number of partitions changes, with models by key or a join."""

from datetime import UTC, datetime

import pytest
from confluent_kafka import Consumer, Producer

from tests.kafka import test_scale_out
from tests.kafka.test_identity import MESSAGES, QUICK, delete_topic, learnt, make_again
from tests.kafka.test_recovery import learn_and_stop, probe, restore
from tests.services.programs import wait_until
from tests.streams import feedback, unlabelled

KEYS = [f"k{n}" for n in range(10)]


def by_key(deploy, partitions):
    """Stopped, with 100 labels learnt for each key."""
    deployment = deploy({"scope": "key"}, {"events": partitions, "labelled": partitions})
    deployment.send("labelled", MESSAGES[:1000], KEYS * 100)
    learnt(deployment, 1000).stop()
    return deployment


def add_partitions(deployment, count, *suffixes):
    test_scale_out.add_partitions(deployment, count, *suffixes)
    deployment.producer = Producer(deployment.client | {"partitioner": "murmur2_random"})


def versions(deployment):
    """Of the model that serves each key."""
    before, worker = len(deployment.records("predictions")), deployment.start(QUICK)
    deployment.send("events", unlabelled(MESSAGES[: len(KEYS)]), KEYS)
    predictions = deployment.read("predictions", before + len(KEYS))[before:]
    worker.stop()
    return [prediction["model_version"] for prediction in predictions]


@pytest.mark.parametrize("also", [(), ("signals",)], ids=["inputs", "signals too"])
def test_every_key_keeps_its_newest_model_as_partitions_go_and_come_back(deploy, also):
    deployment = by_key(deploy, 4)
    for topic in also:
        delete_topic(deployment, topic)
    for topic in ("events", "labelled"):
        make_again(deployment, topic, 2)
    restore(deployment, "current")
    deployment.send("labelled", MESSAGES[1000:1100], KEYS * 10)
    learnt(deployment, 1100).stop()
    restore(deployment, datetime.now(UTC).isoformat())
    assert versions(deployment) == [110] * 10
    add_partitions(deployment, 4, "events", "labelled")
    restore(deployment, "current")
    assert versions(deployment) == [110] * 10


def test_events_that_wait_in_a_partition_that_has_gone_are_given_up_only_on_request(deploy):
    deployment = deploy({"join.max_age": "1h"}, {"events": 2, "feedback": 2})
    deployment.send("events", unlabelled(MESSAGES[:100]), partition=0)
    deployment.send("events", unlabelled(MESSAGES[100:400]), partition=1)
    worker = deployment.start(QUICK)
    deployment.read("predictions", 400)
    worker.stop()
    for topic in ("events", "feedback"):
        make_again(deployment, topic)
    refusal = deployment.command("restore", "current").stderr
    assert "300 events" in refusal and "--drop-waiting" in refusal
    restore(deployment, "current", "--drop-waiting")
    deployment.send("feedback", feedback(MESSAGES[:400]))
    learnt(deployment, 100)


def test_a_partition_that_comes_back_does_not_rewind_the_others(deploy):
    deployment = deploy(partitions={"events": 2})
    probe(deployment, 0)
    make_again(deployment, "events")
    restore(deployment, "current")
    probe(deployment, 0)
    add_partitions(deployment, 2, "events")
    assert "new topic" not in restore(deployment, "current", "--dry-run")
    probe(deployment, 0)


def test_one_partitions_checkpoint_never_costs_the_others_their_models(deploy):
    deployment = by_key(deploy, 2)
    checkpoint = max(deployment.store_folder.glob("learner-0/*/*"))
    restore(deployment, checkpoint)
    make_again(deployment, "labelled", 2)
    result = deployment.command("restore", checkpoint)
    assert result.returncode == 1 and "one partition" in result.stderr
    restore(deployment, datetime.now(UTC).isoformat())
    assert versions(deployment) == [100] * 10


def test_a_rollback_to_before_a_partition_was_added_learns_its_labels_again(deploy):
    deployment = deploy()
    checkpoint = learn_and_stop(deployment, MESSAGES[:100], 100)
    add_partitions(deployment, 2, "labelled")
    deployment.send("labelled", MESSAGES[100:300], partition=1)
    learn_and_stop(deployment, [], 300)
    assert "labels from offset(s) 100, 0" in restore(deployment, checkpoint)
    probe(deployment, 300)


def test_a_rollback_never_leaves_labels_in_a_partition_that_their_key_has_left(deploy):
    deployment = by_key(deploy, 1)
    before = datetime.now(UTC).isoformat()
    deployment.send("labelled", MESSAGES[1000:1100], KEYS * 10)
    learnt(deployment, 1100).stop()
    add_partitions(deployment, 2, "events", "labelled")
    added = datetime.now(UTC).isoformat()
    restore(deployment, "current")
    deployment.send("labelled", MESSAGES[1100:1110], KEYS)
    result = deployment.command("restore", before)
    assert result.returncode == 1 and "--labels-from" in result.stderr
    restore(deployment, before, "--labels-from", added)
    learnt(deployment, 1010).stop()
    assert versions(deployment) == [101] * 10


def test_a_worker_that_has_only_added_partitions_begins_no_second_model(deploy):
    deployment = by_key(deploy, 1)
    add_partitions(deployment, 2, "events", "labelled")
    deployment.send("labelled", MESSAGES[:10], KEYS, partition=1)
    # A member that holds the first partition and does nothing, as a slower worker would.
    member = {"group.id": deployment.name, "client.id": "a", "heartbeat.interval.ms": 500}
    with Consumer(deployment.client | member | {"enable.auto.commit": False}) as other:
        other.subscribe([deployment.topic(topic) for topic in ("events", "labelled", "signals")])
        wait_until(lambda: other.poll(0.1) is None and other.assignment(), "the first partition")
        worker = deployment.start(QUICK)
        wait_until(lambda: other.poll(0.1) is None and not worker.running, "the worker's end", 60)
    assert "has gone from 1 to 2 partitions" in worker.failure()
    assert worker.logs("assigned")[0]["tasks"] == ["learner-1", "scorer-1"]


def test_lost_offsets_after_a_new_topic_read_no_label_twice(deploy):
    """A task that has been idle since has a checkpoint that names the old topic."""
    deployment = deploy()
    probe(deployment, 0)
    make_again(deployment, "labelled")
    restore(deployment, "current")
    deployment.send("labelled", MESSAGES[:500])
    learnt(deployment, 500).stop()
    deployment.admin.delete_consumer_groups([deployment.name])[deployment.name].result()
    for source in ("empty", "current"):
        assert "new topic" not in restore(deployment, source, "--dry-run")
    restore(deployment, "current")
    probe(deployment, 500)


def test_a_changelog_that_is_made_again_with_fewer_partitions_covers_a_crash(deploy):
    deployment = deploy({"join.max_age": "1h", "checkpoint_interval": "1h"}, {"feedback": 1})
    deployment.start(QUICK).wait_ready().stop()
    make_again(deployment, "changelog")
    worker = deployment.start(QUICK)
    for start in range(0, 200, 20):
        deployment.send("events", unlabelled(MESSAGES[start : start + 20]))
        deployment.read("predictions", start + 20)
    worker.kill()
    deployment.send("feedback", feedback(MESSAGES[:200]))
    recovered = learnt(deployment, 200).logs("recovered")
    assert any(line["changes_replayed"] for line in recovered)
