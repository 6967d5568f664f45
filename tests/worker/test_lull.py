"""With a default label, the first records after a lull make all that waits due at once."""

import pytest

from tests.streams import feedback, stream, unlabelled
from tests.worker.driver import Driver
from tests.worker.simulation import FakeReader, FakeWriter, Simulation
from tskstream.storage.packing import pack
from tskstream_worker.errors import Aborted

JOIN = {"join.max_age": "10m", "join.default_label": "down"}
MESSAGES = stream(1003)


def scorer_of(kafka):
    return next(slot for slot in kafka.slots("a").values() if slot.task.kind == "scorer")


@pytest.mark.parametrize("max_poll", [100, 10_000])
def test_a_full_join_empties_under_a_quota(monkeypatch, tmp_path, max_poll):
    send = FakeWriter.send

    def within_quota(writer, output, on_delivery=None):
        if output.role == "labelled" and len(output.values) > 120:
            raise Aborted("timed out")
        send(writer, output, on_delivery)

    monkeypatch.setattr(FakeWriter, "send", within_quota)
    kafka = Simulation(monkeypatch, tmp_path, JOIN | {"max_poll": max_poll})
    kafka.start("a")
    for at in range(0, 1000, 20):
        kafka.send("events", unlabelled(MESSAGES[at : at + 20]))
        kafka.send("feedback", feedback(MESSAGES[at : at + 1]))
        kafka.step("a")
    kafka.settle()
    kafka.now += 3600
    kafka.send("events", unlabelled(MESSAGES[1000:]))
    for _ in range(100):
        kafka.step("a")

    assert [(m["id"], m["label"]) for m in kafka.read("labelled")] == [
        (m["id"], "down" if n % 20 else m["label"]) for n, m in enumerate(MESSAGES[:1000])
    ]
    assert len(kafka.read("predictions")) == len(MESSAGES)
    before = pack(scorer_of(kafka).task.state())
    kafka.kill("a")
    kafka.start("a")
    kafka.step("a")
    assert pack(scorer_of(kafka).task.state()) == before


def test_a_step_of_time_with_no_record_is_replayed():
    driver = Driver(JOIN)
    driver.score(unlabelled(MESSAGES[:100]))
    scorer = driver.scorers[0]
    driver.poll(scorer, {}, scorer.furthest_time(30, 10**9))
    assert (len(driver.sent["labelled"]), len(scorer.buffer)) == (30, 70)
    assert pack(driver.replayed(scorer).state()) == pack(scorer.state())


def test_a_task_that_loses_its_model_with_records_due_does_not_spin(monkeypatch, tmp_path):
    kafka = Simulation(monkeypatch, tmp_path, JOIN | {"max_poll": 1})
    kafka.start("a")
    kafka.settle()
    kafka.send("events", unlabelled(MESSAGES[:100]))
    while not scorer_of(kafka).inbox.has_more:
        kafka.step("a")
    monkeypatch.setattr(scorer_of(kafka).task, "can_work", lambda _: False)
    waits, poll = [], FakeReader.poll
    monkeypatch.setattr(FakeReader, "poll", lambda r, *a: waits.append(a[1]) or poll(r, *a))
    kafka.settle()
    assert waits[-1] > 0
