"""Tasks move between workers, and are recovered, with no broker."""

import shutil
from collections import Counter

import numpy as np
import pytest

from tests.streams import feedback, stream, unlabelled
from tests.worker.driver import Driver, probabilities
from tests.worker.simulation import Simulation
from tskstream.storage.packing import pack
from tskstream_worker.errors import Fatal
from tskstream_worker.kafka.cluster import Partition

MESSAGES = stream(3000, flip_at=1500)
MODES = {
    "shared": {"predict_labelled": True},
    "key": {"predict_labelled": True, "scope": "key"},
    "join": {"join.max_age": "1h"},
}


@pytest.fixture
def simulate(monkeypatch, tmp_path):
    return lambda *args, **kwargs: Simulation(monkeypatch, tmp_path, *args, **kwargs)


def strike(kafka):
    name, luck = kafka.random.choice("abc"), kafka.random.random()
    if name not in kafka.workers:
        kafka.start(name)
    elif len(kafka.workers) > 1 and luck < 0.7:
        (kafka.kill if luck < 0.5 else kafka.stop)(name)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("mode", MODES)
def test_each_output_and_label_counts_once_through_crashes_and_failed_commits(simulate, mode, seed):
    kafka = simulate(MODES[mode] | {"checkpoint_interval": "2s"}, partitions=3, seed=seed)
    events, kafka.abort_share = stream(3000, seed=1, first_id=10_000), 0.15
    kafka.send("labelled", MESSAGES[:50], keys=["k0"] * 50)
    kafka.start("a")
    for at in range(50, 3000, 50):
        n = at // 50 % 3
        keys = [f"k{n}"] * 50
        kafka.send("labelled", MESSAGES[at : at + 50], n if mode == "key" else 0, keys)
        kafka.send("events", unlabelled(events[at : at + 50]), n, keys)
        if mode == "join" and at > 150:
            kafka.send("feedback", feedback(events[at - 150 : at - 100]), n, keys)
        if kafka.random.random() < 0.4:
            strike(kafka)
        for name in kafka.random.choices(list(kafka.workers), k=4):
            kafka.step(name)
    kafka.settle()

    predictions, joined = kafka.read("predictions"), events[50:-150] if mode == "join" else []
    expected = events[50:] + ([] if mode == "join" else MESSAGES)
    assert Counter(p["id"] for p in predictions) == Counter(m["id"] for m in expected)
    slots = [slot for name in kafka.workers for slot in kafka.slots(name).values()]
    models = [m for slot in slots if slot.task.holds_models for m in slot.task.models.values()]
    assert sum(model.version for model in models) == len(MESSAGES) + len(joined)
    assert sorted(m["id"] for m in kafka.read("labelled")) == sorted(
        m["id"] for m in MESSAGES + joined
    )
    if mode != "join":
        keys = [f"k{n // 50 % 3}" for n in range(3000)]
        undisturbed = Driver(MODES[mode]).label(MESSAGES, keys=keys).predictions
        by_id = {p["id"]: p for p in predictions}
        found = [by_id[p["id"]] for p in undisturbed]
        np.testing.assert_array_equal(probabilities(found), probabilities(undisturbed))


def test_a_task_stays_in_memory_only_if_nobody_else_has_committed_for_it(simulate):
    kafka = simulate(partitions=2)
    kafka.start("b")
    kafka.settle()
    before = kafka.slots("b")
    kafka.generation += 1
    kafka.settle()
    assert kafka.slots("b") == before

    frozen = kafka.workers.pop("b")
    kafka.start("a")
    kafka.send("labelled", MESSAGES[:100])
    kafka.settle()
    kafka.kill("a")
    kafka.workers["b"] = frozen
    kafka.settle()
    after = kafka.slots("b")
    assert after["learner-0"].task.models[""].version == 100
    assert [name for name in before if after[name] is not before[name]] == ["learner-0"]


def test_scoring_waits_for_the_first_backlog_on_every_worker(simulate):
    kafka = simulate({"max_poll": 100}, partitions=2)
    kafka.send("labelled", MESSAGES)
    for partition in (0, 1):
        kafka.send("events", unlabelled(MESSAGES[:10]), partition)
    kafka.start("a")
    kafka.start("b")
    kafka.settle()
    assert [p["model_version"] for p in kafka.read("predictions")] == [3000] * 20


def learn_in_three_checkpoints(kafka):
    for at in (0, 1000, 2000):
        kafka.start("a")
        kafka.send("labelled", MESSAGES[at : at + 1000])
        kafka.settle()
        state = pack(kafka.slots("a")["learner-0"].task.state())
        kafka.stop("a")
    return state, sorted(kafka.folder.glob("*/learner-0/*/*"))


@pytest.mark.parametrize("spoilt", [0, 1, 2])
def test_recovery_gives_the_same_state_from_any_checkpoint_that_it_keeps(simulate, spoilt):
    state, paths = learn_in_three_checkpoints(kafka := simulate())
    for path in paths[len(paths) - spoilt :]:
        path.write_bytes(path.read_bytes()[:-1])
    kafka.start("a")
    kafka.settle()
    assert pack(kafka.slots("a")["learner-0"].task.state()) == state


def test_a_gap_in_the_changelog_stops_the_worker(simulate):
    _, paths = learn_in_three_checkpoints(kafka := simulate())
    paths[-1].unlink()
    kafka.logs[Partition("changelog", 0)][-1] = None
    kafka.start("a")
    with pytest.raises(Fatal, match="no longer holds the changes to learner-0"):
        kafka.settle()


def test_checkpoints_without_a_pointer_stop_the_worker(simulate):
    learn_in_three_checkpoints(kafka := simulate())
    kafka.committed.clear()
    kafka.start("a")
    with pytest.raises(Fatal, match="the group has no pointer"):
        kafka.settle()


def test_a_worker_that_stops_just_after_a_wipe_leaves_the_store_whole(simulate):
    state, _ = learn_in_three_checkpoints(kafka := simulate())
    kafka.start("a")
    kafka.settle()
    shutil.rmtree(kafka.folder / "test")
    kafka.now += 1
    kafka.stop("a")
    kafka.logs[Partition("changelog", 0)] = []
    kafka.start("a")
    kafka.settle()
    assert pack(kafka.slots("a")["learner-0"].task.state()) == state
