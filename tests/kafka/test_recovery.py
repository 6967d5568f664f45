"""Lost checkpoints, offsets and input, and `tskstream restore`."""

import re
import shutil
import time
from datetime import UTC, datetime

import pytest
from confluent_kafka import Producer, TopicPartition

from tests.streams import accuracy, stream, unlabelled
from tests.worker.driver import Driver, probabilities
from tskstream.decision import Decision
from tskstream.storage import files

MESSAGES, PROBES = stream(2000), stream(200, seed=1)


def learn_and_stop(deployment, messages, total):
    deployment.send("labelled", messages)
    worker = deployment.start()
    worker.wait(lambda: worker.metric("model_version") == total, "the labels")
    worker.stop()
    return max(deployment.store_folder.glob("learner-0/*/*"), key=lambda path: path.stat().st_mtime)


def probe(deployment, version, settings=None):
    before, worker = len(deployment.records("predictions")), deployment.start(settings)
    worker.wait_ready().wait(lambda: worker.metric("model_version") == version, "the model")
    deployment.send("events", unlabelled(PROBES))
    predictions = deployment.read("predictions", before + len(PROBES))[before:]
    worker.stop()
    assert len(deployment.read("predictions")) == before + len(PROBES), "events were rewound"
    assert {p["model_version"] for p in predictions} == {version}
    return predictions


def restore(deployment, *arguments, settings=None):
    result = deployment.command("restore", *arguments, settings=settings)
    assert result.returncode == 0, result.stderr
    return result.stdout


def delete_records(deployment, topic):
    """As retention would. An offset of -1 is the end."""
    partitions = [
        TopicPartition(deployment.topic(topic), p, -1) for p in range(deployment.partitions(topic))
    ]
    for done in deployment.admin.delete_records(partitions).values():
        done.result()


def test_a_bad_checkpoint_falls_back_while_the_changelog_reaches_and_is_refused_after(deploy):
    deployment = deploy()
    older = learn_and_stop(deployment, MESSAGES[:1000], 1000)
    newest = learn_and_stop(deployment, MESSAGES[1000:], 2000)
    newest.write_bytes(newest.read_bytes()[:-100])
    expected = probabilities(Driver().label(MESSAGES).score(PROBES))
    assert probabilities(probe(deployment, 2000)) == pytest.approx(expected, abs=1e-6)
    assert (
        newest.name
        in deployment.workers[-1].logs("falling back to an older checkpoint")[0]["problem"]
    )

    shutil.copy(older, newest)  # another checkpoint's content
    delete_records(deployment, "changelog")
    assert "tskstream restore CHECKPOINT" in deployment.start().failure()
    restore(deployment, older)
    assert probabilities(probe(deployment, 2000)) == pytest.approx(expected, abs=1e-6)


def test_a_checkpoint_of_a_newer_format_is_refused_by_name(deploy):
    deployment = deploy()
    path = learn_and_stop(deployment, MESSAGES[:100], 100)
    path.write_bytes(re.sub(rb'"format_version":"\d"', b'"format_version":"9"', path.read_bytes()))
    line = deployment.start().failure()
    assert path.name in line and "upgrade tskstream" in line


def test_expired_offsets_and_lost_input_stop_the_worker_until_a_restore(deploy):
    deployment = deploy()
    learn_and_stop(deployment, MESSAGES[:1000], 1000)
    probe(deployment, 1000)
    deployment.admin.delete_consumer_groups([deployment.name])[deployment.name].result()
    assert "tskstream restore current" in deployment.start().failure()
    restore(deployment, "current")

    deployment.send("labelled", MESSAGES[1000:1500])
    delete_records(deployment, "labelled")
    deployment.send("labelled", MESSAGES[1500:])
    assert "no longer holds the next unread offset" in deployment.start().failure()
    assert "no longer holds offset 1000: going on from 1500" in restore(deployment, "current")
    probe(deployment, 1500)


def test_retention_that_removes_only_a_commit_marker_is_no_loss(deploy):
    deployment = deploy()
    deployment.producer = Producer(deployment.client | {"transactional.id": deployment.name})
    deployment.producer.init_transactions(60)
    deployment.producer.begin_transaction()
    deployment.send("labelled", MESSAGES[:10])
    deployment.producer.commit_transaction(60)
    deployment.producer = Producer(deployment.client)
    learn_and_stop(deployment, [], 10)
    delete_records(deployment, "labelled")
    learn_and_stop(deployment, MESSAGES[10:20], 20)


def test_a_rollback_skips_bad_labels_and_starts_a_new_lineage(deploy):
    deployment = deploy()
    good = learn_and_stop(deployment, MESSAGES[:1000], 1000)
    before_the_harm = datetime.now(UTC).isoformat()
    learn_and_stop(deployment, stream(300, seed=2, flip_at=0), 1300)
    time.sleep(0.01)
    mended_at = datetime.now(UTC).isoformat()
    assert "dry run" in restore(deployment, good, "--dry-run")
    spoilt = probe(deployment, 1300)

    deployment.send("labelled", MESSAGES[1000:1100])
    assert good.name in restore(deployment, before_the_harm, "--labels-from", mended_at)
    restored = probe(deployment, 1100)
    assert accuracy(spoilt, PROBES) < 0.3 and accuracy(restored, PROBES) > 0.85
    assert restored[0]["model_id"] != spoilt[0]["model_id"]
    assert [alert["status"] for alert in deployment.read("drift")] == ["firing", "resolved"]


def test_a_saved_model_starts_a_deployment_and_another_kind_needs_a_restore(deploy, tmp_path):
    deployment, driver = deploy(), Driver().label(MESSAGES)
    files.save(driver.learner.models, path := tmp_path / "saved.safetensors")
    restore(deployment, path, "--dry-run")
    assert deployment.partitions("changelog") == 0
    restore(deployment, path)
    assert probabilities(probe(deployment, 2000)) == probabilities(driver.score(PROBES))

    other = {"model.kind": "dia-tsk"}
    assert "set it to anticipating" in deployment.start(other).failure()
    assert "model.kind=anticipating" in deployment.command("restore", path, settings=other).stderr
    restore(deployment, "empty", settings=other)
    assert {p["prediction"] for p in probe(deployment, 0, other)} == {None}


def test_a_restore_is_refused_while_a_worker_runs(deploy):
    deployment = deploy()
    deployment.start().wait_ready()
    assert "stop them first" in deployment.command("restore", "empty").stderr


def test_models_by_key_are_restored_though_the_changelog_is_gone_and_a_partition_is_empty(deploy):
    deployment = deploy({"scope": "key"}, {"events": 3, "labelled": 3})
    settings = {"instance_id": "w", "kafka.session.timeout.ms": 3000}
    for total, end in ((200, "stop"), (400, "kill")):
        for partition, key in enumerate("ab"):
            deployment.send("labelled", MESSAGES[:100], [key] * 100, partition=partition)
        worker = deployment.start(settings)
        worker.wait(lambda w=worker, n=total: w.metric("model_version") == n, "the labels")
        getattr(worker, end)()
    delete_records(deployment, "changelog")
    assert "learner-2: 0 model(s)" in restore(
        deployment, datetime.now(UTC).isoformat(), "--dry-run"
    )
    assert restore(deployment, "current").count("1 model(s) with 100 events") == 2
    worker = deployment.start(settings)
    worker.wait(lambda: worker.metric("model_version") == 400, "the labels since the checkpoints")


def test_a_saved_threshold_decides_unless_the_settings_have_one(deploy, tmp_path):
    deployment, rule = deploy(), Decision(positive_label="up", threshold=0.03)
    files.save(Driver().label(MESSAGES).learner.models, path := tmp_path / "saved", rule)
    assert "predicts up from 0.03 up" in restore(deployment, path)
    restore(deployment, "current")
    for settings, threshold in (({"positive_label": "up", "threshold": 0.9}, 0.9), ({}, 0.03)):
        predictions = probe(deployment, 2000, settings)
        is_up = [share >= threshold for share in probabilities(predictions)]
        assert [p["prediction"] == "up" for p in predictions] == is_up
        assert is_up != [share >= 0.5 for share in probabilities(predictions)]
    newest = max(deployment.store_folder.glob("learner-0/*/*"), key=lambda p: p.stat().st_mtime)
    assert files.decision_in(files.unseal(newest.read_bytes())) == rule
