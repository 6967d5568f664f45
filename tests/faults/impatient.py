"""`tskstream`, quicker to notice that it stands still, and with the trouble that TROUBLE names."""

import os
import time
from pathlib import Path

from tskstream_worker.cli import main
from tskstream_worker.kafka import group
from tskstream_worker.kafka.reader import Polled, Reader
from tskstream_worker.runtime import progress
from tskstream_worker.runtime.worker import Worker
from tskstream_worker.tasks.learner import Learner


def stuck_reader():
    """The first client delivers nothing."""
    poll, clients = Reader.poll, []

    def poll_unless_first(reader, *arguments):
        clients[:] = clients or [reader._consumer]
        if reader._consumer is not clients[0]:
            return poll(reader, *arguments)
        time.sleep(0.1)
        return Polled({}, {})

    Reader.poll = poll_unless_first


def stuck_member():
    """The first client never asks to join."""
    join = group.Group.join
    group.Group.join = lambda _: setattr(group.Group, "join", join)
    group.PATIENCE_SECONDS = 3


def slow_learner():
    """Slow, and idle for as long as the file HOLD exists."""
    process, work = Learner.process, Worker._process
    Learner.process = lambda *arguments: time.sleep(0.2) or process(*arguments)

    def work_unless_held(worker, slot, *arguments):
        if not (isinstance(slot.task, Learner) and Path(os.environ["HOLD"]).exists()):
            work(worker, slot, *arguments)

    Worker._process = work_unless_held


if __name__ == "__main__":
    progress.SURVEY_SECONDS, progress.RENEW_SECONDS, progress.STALL_SECONDS = 0, 3, 6
    if trouble := os.environ.get("TROUBLE"):
        globals()[trouble]()
    main()
