"""Other workers serve the learner's model, at little cost in traffic, with no broker."""

import pytest

from tests.streams import stream
from tests.worker.simulation import Simulation
from tskstream.models import KINDS
from tskstream.storage.packing import pack
from tskstream_worker.runtime.model_feed import MODELS


@pytest.fixture
def simulate(monkeypatch, tmp_path):
    def with_a_follower(settings=None, seed=0):
        kafka = Simulation(monkeypatch, tmp_path, settings, partitions=3, seed=seed)
        kafka.start("a")
        kafka.start("b")
        kafka.settle()
        return kafka

    return with_a_follower


def learnt(kafka):
    return kafka.slots("a")["learner-0"].task.models[""]


def is_current(kafka, name):
    served = kafka.served_by(name).models[""]
    return pack(served.serving_state()) == pack(learnt(kafka).serving_state())


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_a_follower_has_the_learners_model_to_the_bit(simulate, kind, seed):
    kafka, messages = simulate({"model.kind": kind}, seed), iter(stream(20_000, seed))
    for _ in range(8):
        kafka.abort_share = 0.05
        for _ in range(25):
            batch = [next(messages) for _ in range(kafka.random.choice([1, 1, 1, 3, 100]))]
            if kafka.random.random() < 0.03:
                batch.append({"id": batch[0]["id"], "retract": True})
            kafka.send("labelled", batch)
            kafka.step("a")
            kafka.step("b")
            if kafka.random.random() < 0.1:
                kafka.compact(MODELS)
        kafka.start("c")
        kafka.settle()
        assert is_current(kafka, "b") and is_current(kafka, "c")
        kafka.kill("c")
    assert any(key.startswith(b"change") and value for key, value, _ in kafka.records("models"))


@pytest.mark.parametrize(("features", "labels"), [(2, 1500), (10, 1500), (1000, 300)])
def test_internal_topics_grow_with_the_labels_and_followers_stay_current(
    simulate, features, labels
):
    kafka, messages = simulate(), stream(2 * labels, features=features)
    kafka.send("labelled", messages[:labels])
    kafka.settle()

    def size(*roles):
        return sum(len(k or b"") + len(v or b"") for r in roles for k, v, _ in kafka.records(r))

    internal, sent = size("models", "changelog", "signals"), size("labelled")
    for n, message in enumerate(messages[labels:], labels + 1):  # ten a second
        kafka.send("labelled", [message])
        kafka.step("a", seconds=0.1)
        kafka.step("b", seconds=0)
        assert kafka.served_by("b").models[""].version > n - 10
    ratio = (size("models", "changelog", "signals") - internal) / (size("labelled") - sent)
    assert ratio < 20


def test_a_fast_stream_is_sent_as_whole_models_which_followers_need_not_replay(simulate):
    kafka = simulate()
    kafka.random.choice = max
    kafka.send("labelled", stream(500, features=100))
    kafka.settle()
    before = len(kafka.records("models"))
    kafka.send("labelled", stream(20_000, features=100))
    for _ in range(30):
        kafka.step("a")
    keys = [key for key, value, _ in kafka.records("models")[before:] if value]
    assert keys.count(b"0") >= 5 and sum(key.startswith(b"change") for key in keys) <= 1


def test_compaction_leaves_no_event_from_before_the_last_whole_model(simulate):
    kafka, messages = simulate(), stream(1020)
    kafka.send("labelled", messages[:1000])
    for message in messages[1000:]:
        kafka.settle()
        kafka.send("labelled", [message])
    kafka.compact(MODELS)
    assert len(kafka.records("models")) > 5
    kafka.kill("a")
    kafka.settle()
    kafka.compact(MODELS)
    assert [key for key, _, _ in kafka.records("models")] == [b"0"]
