"""Several workers, many partitions."""

import time

from confluent_kafka.admin import NewPartitions

from tests.services.programs import wait_until
from tests.streams import accuracy, feedback, stream, unlabelled


def keys_of(messages, count=97):
    return [f"k{int(m['id'][1:]) % count}" for m in messages]


def add_partitions(deployment, total, *topics):
    for topic in topics:
        (done,) = deployment.admin.create_partitions(
            [NewPartitions(deployment.topic(topic), total)]
        ).values()
        done.result()
        wait_until(lambda topic=topic: deployment.partitions(topic) == total, "the partitions")


def test_every_worker_serves_the_one_model_as_workers_come_and_go(deploy):
    deployment = deploy(partitions={"events": 5, "labelled": 3})
    messages, served = stream(6000), []

    def learn_then_score(part):
        labelled, events = messages[1000 * part :][:1000], unlabelled(messages[-500:])
        deployment.send("labelled", labelled, keys_of(labelled))
        for worker in filter(lambda worker: worker.running, deployment.workers):
            worker.wait(
                lambda w=worker: w.metric("model_version") == 1000 * (part + 1), "the model"
            )
        deployment.send("events", events, keys_of(events))
        predictions = deployment.read("predictions", 500 * (part + 1))[len(served) :]
        served.extend(predictions)
        assert {p["model_version"] for p in predictions} == {1000 * (part + 1)}
        assert {p["source"]["partition"] for p in predictions} == set(range(5))

    first = deployment.start()
    learn_then_score(0)
    second = deployment.start()
    learn_then_score(1)
    assert "learner-0" in first.logs("assigned")[-1]["kept_in_memory"]
    assert first.logs("recovered") == [] and second.metric("predictions_total") > 0
    first.stop()
    learn_then_score(2)
    assert len(served) == 1500 and len({p["model_id"] for p in served}) == 1
    assert accuracy(served, messages) > 0.85


def test_partitions_added_to_a_shared_model_are_read_from_their_start(deploy):
    deployment, messages = deploy({"start_from": "latest"}), stream(600)
    deployment.start().wait_ready().stop()
    add_partitions(deployment, 3, "events", "labelled")
    deployment.send("labelled", messages, keys_of(messages))
    deployment.send("events", messages, keys_of(messages))
    worker = deployment.start()
    assert len(deployment.read("predictions", 600)) == 600
    worker.wait(lambda: worker.metric("model_version") == 600, "the labels")


def test_keys_follow_their_messages_after_a_rise_in_partitions(deploy):
    deployment = deploy({"scope": "key"}, {"events": 2, "labelled": 2})
    messages = stream(400)
    deployment.send("labelled", messages, keys_of(messages, 20))
    worker = deployment.start()
    worker.wait(lambda: worker.metric("model_version") == 400, "the labels")
    worker.stop()
    add_partitions(deployment, 3, "events", "labelled")
    assert "tskstream restore current" in deployment.start().failure()
    assert deployment.command("restore", "current").returncode == 0
    deployment.send("events", messages[:20], keys_of(messages[:20], 20))
    deployment.start()
    assert [p["model_version"] for p in deployment.read("predictions", 20)] == [20] * 20


def test_a_backlog_far_larger_than_the_join_buffer_loses_no_join(deploy):
    settings = {"join.max_age": "10s", "join.max_events": 3000, "max_poll": 1000}
    deployment = deploy(settings, {"events": 2, "feedback": 2})
    messages, began = stream(60_000), round(time.time() - 3600) * 1000
    times = [began + 10 * n for n in range(len(messages))]
    deployment.send("events", unlabelled(messages), keys_of(messages), times)
    deployment.send("feedback", feedback(messages), keys_of(messages), [t + 8000 for t in times])
    worker = deployment.start()
    joined = deployment.read("labelled", len(messages))
    assert sorted(m["id"] for m in joined) == sorted(m["id"] for m in messages)
    worker.wait(lambda: worker.metric("model_version") == len(messages), "the labels")
    assert worker.metric('joins_total{outcome="evicted"}') == 0


def test_a_large_join_buffer_survives_a_crash_and_is_stored_once(deploy):
    deployment = deploy({"join.max_age": "1d", "checkpoint_interval": "1s"}, {"feedback": 1})
    messages, settings = stream(30_000), {"instance_id": "w", "kafka.session.timeout.ms": 3000}
    deployment.send("events", unlabelled(messages[:-1]))
    worker = deployment.start(settings)

    def parts_after_checkpoint(predictions):
        deployment.read("predictions", predictions)
        time.sleep(1.2)  # gauges are read once a second
        worker.wait(lambda: worker.metric("changelog_bytes") == 0, "a checkpoint")
        return {p: p.stat().st_mtime_ns for p in deployment.store_folder.rglob("part-*")}

    parts = parts_after_checkpoint(29_999)
    deployment.send("events", unlabelled(messages[-1:]))
    assert parts and parts.items() <= parts_after_checkpoint(30_000).items()
    worker.kill()
    deployment.send("feedback", feedback(messages[::100]))
    deployment.start(settings)
    joined = deployment.read("labelled", 300)
    assert [{n: m[n] for n in ("id", "features", "label")} for m in joined] == messages[::100]
