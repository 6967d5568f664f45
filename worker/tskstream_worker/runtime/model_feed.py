"""Carries the shared model from the learner to the other workers, over the `models` topic.

The learner sends its changes, which followers replay, until those add up to the size of the model.
Then it sends the model whole. So the topic grows with the labels, and not with time.
"""

import time

import numpy as np

from tskstream.numerics.arrays import State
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
from tskstream_worker.tasks.learner import Learner, inherited_in
from tskstream_worker.tasks.serving import Serving

MODELS = Partition("models", 0)
INTERVAL_SECONDS = 0.4
BYTES_PER_SECOND = 8 << 20
_MODELS, _CHANGES = "published models", "published changes"


class Publisher:
    def __init__(self, slot: Slot) -> None:
        assert isinstance(slot.task, Learner)
        self.slot, self._learner = slot, slot.task
        self._sent_milestone: tuple[bool, bool] | None = None
        self._sent_sequence, self._next_at = -1, 0.0
        self._unsent: list[bytes] | None = []  # None if only the whole model will do
        self._allowance = 0  # bytes of changes that may yet be sent before the whole model is
        self._updates = 0  # since the whole model
        self._retractions = self._learner.retractions

    def start_over(self) -> None:
        """The topic may have lost what was sent."""
        self._sent_milestone = None

    def due(self, flush: bool = False) -> list[Output]:
        """What should go out in the coming commit. Call it once for each.

        The first model that predicts goes at once, so that no worker is left serving null.
        """
        slot, pointer = self.slot, self.slot.pointer
        self._collect(slot.change)
        milestone = pointer.open, pointer.open and self._learner.serving().ready
        sequence = pointer.sequence + (slot.change is not None)
        has_news = pointer.open and sequence != self._sent_sequence
        is_time = flush or time.monotonic() >= self._next_at
        if milestone == self._sent_milestone and not (has_news and is_time):
            return []
        if milestone == self._sent_milestone and self._unsent:
            whole, name = self._changes(sequence), b"change-%d-" % self._updates
        else:
            whole, name = self._models(sequence), b""
        chunks = cut(whole)
        size = sum(map(len, chunks))
        self._allowance, self._updates = (
            (self._allowance - size, self._updates + 1) if name else (size, 0)
        )
        self._sent_milestone, self._sent_sequence, self._unsent = milestone, sequence, []
        seconds = max(INTERVAL_SECONDS, size / BYTES_PER_SECOND)
        self._next_at, slot.uncommitted = time.monotonic() + seconds, True
        # The keys come round again, so that compaction keeps little beyond what is needed.
        keys = [b"%b%d" % (name, index) for index in range(len(chunks))]
        return [Output("models", np.zeros(len(chunks), np.int64), keys, chunks)]

    def _collect(self, change: bytes | None) -> None:
        if change is None or self._unsent is None:
            return
        self._unsent.append(change)
        # Followers have no record of learnt events, so they could not replay a retraction.
        has_retracted = self._retractions != self._learner.retractions
        if has_retracted or sum(map(len, self._unsent)) > self._allowance:
            self._unsent = None

    def _models(self, sequence: int) -> Whole:
        learner, pointer = self._learner, self.slot.pointer
        self._retractions = learner.retractions
        models = [[key, model.serving_state()] for key, model in learner.models.items()]
        state = {"open": pointer.open, "policy": learner.logged_policy, "models": models}
        state["inherited"] = learner.inherited.model_dump()
        return Whole(pointer.lineage, sequence, _packed(_MODELS, state))

    def _changes(self, sequence: int) -> Whole:
        changes = [np.frombuffer(change, np.uint8) for change in self._unsent or ()]
        content = _packed(_CHANGES, {"changes": changes})
        return Whole(self.slot.pointer.lineage, sequence, content, is_compressed=True)


def _packed(what: str, state: State) -> bytes:
    return pack(stamped(what, {"time": time.time(), **state}))


class Follower:
    """Starts near the end of the topic, and looks further back until it finds a whole model."""

    def __init__(self, cluster: Cluster, reader: Reader) -> None:
        self.serving: Serving | None = None  # None until scoring may begin
        self.staleness = 0.0  # seconds from the newest publication to its arrival
        self._reader, self._assembler, self._settings = reader, Assembler(), cluster.settings
        self._first = cluster.offsets([MODELS], "earliest")[MODELS]
        self._end = cluster.offsets([MODELS], "latest")[MODELS]
        self.start = max(self._first, self._end - 8)
        self._reached = -1
        self._arrived: list[Whole] = []  # from the newest whole model on
        self._has_found = False
        self._replica, self._sequence = Learner(self._settings), -1

    def receive(self, polled: Polled) -> None:
        try:
            self._receive(polled)
        except UnreadableFile as error:
            raise Fatal(f"cannot serve the learner's model: {error}") from None

    def _receive(self, polled: Polled) -> None:
        if records := polled.records.get(MODELS):
            self._reached = int(records.offsets[-1]) + 1
            for whole in filter(None, map(self._assembler.add, records.values)):
                if not whole.is_compressed:  # only changes are
                    self._arrived, self._has_found = [], True
                if self._has_found:
                    self._arrived.append(whole)
        self._reached = max(self._reached, polled.ends.get(MODELS, -1))
        if self._reached < self._end:
            return
        for whole in self._arrived:
            state = self._update(whole) if whole.is_compressed else self._adopt(whole)
            self.staleness = max(0.0, time.time() - state["time"])
        self._arrived = []
        if not self._has_found and self.start > self._first:
            self.start = max(self._first, self._end - 4 * (self._end - self.start))
            self._reached = -1
            self._reader.stop([MODELS])

    def _adopt(self, whole: Whole) -> State:
        state = upgraded(_MODELS, unpack(whole.content))
        self._replica, self._sequence = Learner(self._settings, 0, whole.lineage), whole.sequence
        self._replica.models, self._replica.logged_policy = models_in(state), state["policy"]
        self._replica.inherited = inherited_in(state)
        serving = self._replica.serving()._replace(is_published=True)
        self.serving = serving if state["open"] else None
        return state

    def _update(self, whole: Whole) -> State:
        """After a gap that compaction has left, a whole model is sure to follow."""
        state = upgraded(_CHANGES, unpack(whole.content))
        follows = whole.sequence - len(state["changes"]) == self._sequence
        if follows and whole.lineage == self._replica.lineage:
            for change in state["changes"]:
                self._replica.replay(unpack(change.tobytes()))
            self._sequence = whole.sequence
        return state
