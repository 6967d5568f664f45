"""A worker notices that it has stopped hearing of the learner's model, with no broker."""

from types import SimpleNamespace

import pytest

from tests.streams import stream, unlabelled
from tests.worker.simulation import FakeCluster, FakeReader, Simulation, at_once
from tskstream_worker.runtime import progress, worker
from tskstream_worker.runtime.model_feed import MODELS


@pytest.fixture
def kafka(monkeypatch, tmp_path, request):
    """Worker `a` learns, and `b` follows."""
    kafka = Simulation(monkeypatch, tmp_path, getattr(request, "param", None), partitions=2)
    monkeypatch.setattr(worker, "Progress", progress.Progress)
    monkeypatch.setattr(progress, "in_background", at_once)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: kafka.now))
    monkeypatch.setattr(progress, "peek_committed", lambda *_: {})
    kafka.send("labelled", stream(100))
    kafka.start("a")
    kafka.start("b")
    kafka.settle()
    return kafka


def run(kafka, seconds, labels=1):
    """Each second, `b` gets an event to score. Gives whether it was ready throughout."""
    was_ready = True
    for message in stream(seconds):
        kafka.send("labelled", [message] * labels)
        kafka.send("events", unlabelled([message]), partition=1)
        for name, each in kafka.workers.items():
            each._tidy_at = 0
            kafka.step(name, 0.5)
        was_ready &= kafka.workers["b"].health.ready
    return was_ready


def withhold_models(monkeypatch, is_stuck):
    poll = FakeReader.poll

    def poll_the_rest(reader, *arguments):
        held = {MODELS: reader._next.pop(MODELS)} if is_stuck(reader) else {}
        polled = poll(reader, *arguments)
        reader._next |= held
        return polled

    monkeypatch.setattr(FakeReader, "poll", poll_the_rest)


def test_a_follower_whose_client_delivers_no_model_takes_a_new_one(kafka, monkeypatch):
    stuck = kafka.workers["b"]._reader
    withhold_models(monkeypatch, lambda reader: reader is stuck and not reader.renewals)
    run(kafka, 30)
    kafka.settle()
    assert kafka.served_by("b").models[""].version == 130
    assert len(kafka.read("predictions")) == 30 and kafka.workers["b"].health.ready


def test_a_follower_that_no_client_helps_is_unready_until_the_model_comes(kafka, monkeypatch):
    with monkeypatch.context() as patch:
        withhold_models(patch, lambda reader: MODELS in reader._next)
        run(kafka, 70)
        assert not kafka.workers["b"].health.ready
    run(kafka, 10)
    assert run(kafka, 10)


@pytest.mark.parametrize("labels", [0, 1])
def test_a_follower_that_keeps_up_is_left_alone(kafka, labels):
    assert run(kafka, 70, labels) and not kafka.workers["b"]._reader.renewals


def test_a_dead_learners_open_transaction_is_no_stall_of_a_follower(kafka, monkeypatch):
    offsets = FakeCluster.offsets

    def with_a_transaction(cluster, partitions, place, uncommitted=False):
        ends = offsets(cluster, partitions, place)
        return {p: end + (uncommitted and p == MODELS) for p, end in ends.items()}

    monkeypatch.setattr(FakeCluster, "offsets", with_a_transaction)
    assert run(kafka, 70, labels=0) and not kafka.workers["b"]._reader.renewals


@pytest.mark.parametrize(
    "kafka", [{"join.max_age": "10m", "join.default_label": "up", "max_poll": 2}], indirect=True
)
def test_a_join_that_empties_slowly_after_a_lull_is_no_stall(kafka):
    for message in stream(200):
        kafka.send("events", unlabelled([message]), partition=1)
        kafka.step("b")
    kafka.settle()
    kafka.now += 3600
    assert run(kafka, 70, labels=0) and not kafka.workers["b"]._reader.renewals
    assert 100 < len(kafka.read("labelled")) < 300, "it is still under way"
