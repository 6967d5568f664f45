"""Carries the shared model from the learner to the other workers, over the `models` topic."""

import time

import numpy as np

from tskstream.storage.errors import UnreadableFile
from tskstream.storage.files import models_in
from tskstream.storage.migrations import stamped, upgraded
from tskstream.storage.packing import pack, unpack
from tskstream_worker.codecs.records import Output
from tskstream_worker.errors import Fatal
from tskstream_worker.kafka.cluster import Cluster, Partition
from tskstream_worker.kafka.reader import Polled, Reader
from tskstream_worker.runtime.chunks import Assembler, Whole, cut
from tskstream_worker.runtime.slot import Slot
from tskstream_worker.tasks.serving import Serving

MODELS = Partition("models", 0)
_WHAT = "published models"
INTERVAL_SECONDS = 0.4
BYTES_PER_SECOND = 8 << 20


class Publisher:
    def __init__(self, slot: Slot) -> None:
        self.slot = slot
        self._sent_milestone: tuple[bool, bool] | None = None
        self._sent_sequence = -1
        self._next_at = 0.0

    def due(self, flush: bool = False) -> list[Output]:
        """The model, if it should go out in the coming commit.

        The first that predicts goes at once, so that no worker is left serving null.
        """
        pointer, serving = self.slot.pointer, self.slot.task.offer().serving
        assert serving is not None
        milestone = pointer.open, pointer.open and serving.ready
        sequence = pointer.sequence + (self.slot.change is not None)
        has_news = pointer.open and sequence != self._sent_sequence
        is_time = flush or time.monotonic() >= self._next_at
        if milestone == self._sent_milestone and not (has_news and is_time):
            return []
        models = [[key, model.serving_state()] for key, model in serving.models.items()]
        content = pack(
            stamped(_WHAT, {"open": pointer.open, "time": time.time(), "models": models})
        )
        self._sent_milestone, self._sent_sequence = milestone, sequence
        self._next_at = time.monotonic() + max(INTERVAL_SECONDS, len(content) / BYTES_PER_SECOND)
        self.slot.uncommitted = True
        chunks = cut(Whole(pointer.lineage, sequence, content))
        keys = [b"%d" % index for index in range(len(chunks))]
        return [Output("models", np.zeros(len(chunks), np.int64), keys, chunks)]


class Follower:
    """Starts near the end of the topic, and looks further back until it finds a whole model."""

    def __init__(self, cluster: Cluster, reader: Reader) -> None:
        self.serving: Serving | None = None  # None until scoring may begin
        self.staleness = 0.0  # seconds from the newest model's publication to its arrival
        self._reader, self._assembler = reader, Assembler()
        self._first = cluster.offsets([MODELS], "earliest")[MODELS]
        self._end = cluster.offsets([MODELS], "latest")[MODELS]
        self.start = max(self._first, self._end - 8)
        self._reached = -1
        self._newest: Whole | None = None
        self._has_found = False

    def receive(self, polled: Polled) -> None:
        try:
            self._receive(polled)
        except UnreadableFile as error:
            raise Fatal(f"cannot serve the learner's model: {error}") from None

    def _receive(self, polled: Polled) -> None:
        if records := polled.records.get(MODELS):
            self._reached = int(records.offsets[-1]) + 1
            for whole in filter(None, map(self._assembler.add, records.values)):
                self._newest, self._has_found = whole, True
        self._reached = max(self._reached, polled.ends.get(MODELS, -1))
        if self._reached < self._end:
            return
        if self._newest:
            self._adopt(self._newest)
            self._newest = None
        elif not self._has_found and self.start > self._first:
            self.start, self._reached = (
                max(self._first, self._end - 4 * (self._end - self.start)),
                -1,
            )
            self._reader.stop([MODELS])

    def _adopt(self, whole: Whole) -> None:
        state = upgraded(_WHAT, unpack(whole.content))
        serving = Serving(whole.lineage, models_in(state), is_published=True)
        self.serving = serving if state["open"] else None
        self.staleness = max(0.0, time.time() - state["time"])
