"""A worker that stands still says why, and mends what it can."""

import sys
import time

from tests.streams import stream, unlabelled

IMPATIENT = (sys.executable, "-m", "tests.faults.impatient")
LONGER_THAN_A_STALL = 10


def stays_ready(*workers):
    deadline = time.monotonic() + LONGER_THAN_A_STALL
    while time.monotonic() < deadline and all(worker.get("/readyz") for worker in workers):
        time.sleep(0.2)
    return all(worker.get("/readyz") and not worker.logs("no progress") for worker in workers)


def stall(worker, task):
    def found():
        return [line for line in worker.logs("no progress") if line["task"] == task]

    line = worker.wait(found, "a complaint")[0]
    worker.wait(lambda: not worker.get("/readyz"), "unreadiness")
    assert worker.get("/healthz")
    return line["waiting_for"]


def test_an_open_upstream_transaction_is_named_and_idleness_is_no_trouble(deploy):
    deployment = deploy(partitions={"events": 2})
    worker, upstream = deployment.start(command=IMPATIENT), deployment.open_transaction()
    deployment.send("events", unlabelled(stream(5)), partition=1, through=upstream)
    deployment.send("events", unlabelled(stream(5)), partition=1)
    cause = stall(worker, "scorer-1")
    assert "open upstream transaction" in cause and f"{deployment.topic('events')}[1]" in cause
    assert len(worker.logs("no progress")) == 1

    upstream.commit_transaction(60)
    deployment.read("predictions", 10)
    worker.wait_ready()
    deadline = time.monotonic() + LONGER_THAN_A_STALL
    while time.monotonic() < deadline:
        assert worker.get("/readyz")
        time.sleep(0.2)
    assert len(worker.logs("moving again")) == 1


def test_scorers_wait_for_a_slow_first_backlog_and_complain_only_if_it_stops(deploy, tmp_path):
    env = {"TROUBLE": "slow_learner", "HOLD": str(tmp_path / "hold")}
    deployment = deploy({"max_poll": 1}, {"events": 2}, env)
    deployment.send("labelled", stream(5000))
    for partition in range(2):
        deployment.send("events", unlabelled(stream(5)), partition=partition)
    workers = [deployment.start(command=IMPATIENT) for _ in range(2)]
    for worker in workers:
        worker.wait(lambda w=worker: w.metric('tasks{kind="scorer"}') == 1, "a share")
        worker.wait_ready()
    assert stays_ready(*workers) and not deployment.records("predictions")

    (tmp_path / "hold").touch()
    (follower,) = [worker for worker in workers if not worker.metric('tasks{kind="learner"}')]
    assert "the model of learner-0" in stall(follower, "scorer-1")
    (tmp_path / "hold").unlink()
    follower.wait_ready()


def test_a_reader_that_delivers_nothing_is_replaced(deploy):
    deployment = deploy({"predict_labelled": True}, env={"TROUBLE": "stuck_reader"})
    deployment.send("labelled", stream(50))
    deployment.start(command=IMPATIENT)
    assert len(deployment.read("predictions", 50)) == 50


def test_a_member_that_is_given_no_share_joins_afresh(deploy):
    worker = deploy(env={"TROUBLE": "stuck_member"}).start(command=IMPATIENT).wait_ready()
    assert worker.logs("joining the group afresh")
    worker.stop()
