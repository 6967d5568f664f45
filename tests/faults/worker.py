"""`tskstream`, made to kill or freeze itself at a chosen step of a commit.

The harness writes "STEP SIGNAL" to the file FAULT_FILE. SABOTAGE takes a safeguard out.
"""

import os
import signal
import threading
from contextlib import contextmanager
from pathlib import Path

from tskstream_worker.cli import main
from tskstream_worker.kafka import writer
from tskstream_worker.runtime.recovery import Recovery
from tskstream_worker.runtime.store import Store

STEPS = (
    "begun", "changelog sent", "outputs sent", "offsets sent", "committing", "committed",
    "checkpoint stored",
)  # fmt: skip


def reached(step, producer=None, delay=0):
    order = Path(os.environ["FAULT_FILE"])
    wanted, _, name = order.read_text().rpartition(" ") if order.exists() else ("", "", "")
    if wanted == step:
        order.unlink()
        if producer is not None:
            producer.flush(2)  # so that the broker really has what was sent
        threading.Timer(delay, os.kill, (os.getpid(), signal.Signals[name])).start()
        if not delay:
            threading.Event().wait(0.2)


class FaultyWriter(writer.Writer):
    @contextmanager
    def transaction(self):
        with super().transaction():
            reached("begun")
            yield
        reached("committed")

    def send(self, output, on_delivery=None):
        super().send(output, on_delivery)
        if output.role == "changelog":
            reached("changelog sent", self._producer)

    def send_offsets(self, offsets, credential):
        reached("outputs sent", self._producer)
        super().send_offsets(offsets, credential)
        reached("offsets sent", self._producer)

    def commit(self):
        reached("committing", delay=0.001)
        super().commit()


class OutputsOutsideTheTransaction(FaultyWriter):
    _plain = None

    def send(self, output, on_delivery=None):
        if output.role == "changelog":
            return super().send(output, on_delivery)
        if self._plain is None:
            self._plain = self._clients.producer()
        transactional, self._producer = self._producer, self._plain
        super().send(output)
        self._plain.flush(10)
        self._producer = transactional


def put_then_fail(store, path, content, put=Store.put):
    put(store, path, content)
    if path.endswith(".safetensors"):
        reached("checkpoint stored")


if __name__ == "__main__":
    sabotage = os.environ.get("SABOTAGE")
    writer.Writer = OutputsOutsideTheTransaction if sabotage == "transaction" else FaultyWriter
    Store.put = put_then_fail
    if sabotage == "changelog":
        Recovery._replayed = lambda _, slot: [slot.pointer.sequence]
    main()
