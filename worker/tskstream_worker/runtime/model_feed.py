"""Carries the shared model from the learner to the other workers, over the `models` topic.

The learner sends its changes, which followers replay, until those add up to the size of the model.
Then it sends the model whole. So the topic grows with the labels, and not with time.
"""

import time
from collections.abc import Sequence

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
CHANGE_KEYS = [b"change-%d" % number for number in range(256)]
_MODELS, _CHANGES = "published models", "published changes"


class Publisher:
    def __init__(self, slot: Slot) -> None:
        assert isinstance(slot.task, Learner)
        self.slot, self._learner = slot, slot.task
        self._sent_milestone: tuple[bool, bool] | None = None
        self._sent_sequence, self._next_at = -1, 0.0
        self._unsent: list[bytes] | None = []  # None if only the whole model will do
        self._allowance = 0  # bytes of changes that may yet be sent before the whole model is
        self._keys_used = len(CHANGE_KEYS)  # an earlier owner may have used any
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
        outputs = self._changes(sequence) if milestone == self._sent_milestone else None
        outputs = outputs or self._models(sequence)
        self._sent_milestone, self._sent_sequence, self._unsent = milestone, sequence, []
        seconds = max(INTERVAL_SECONDS, _size(outputs[-1]) / BYTES_PER_SECOND)
        self._next_at, slot.uncommitted = time.monotonic() + seconds, True
        return outputs

    def _collect(self, change: bytes | None) -> None:
        if change is None or self._unsent is None:
            return
        self._unsent.append(change)
        # Followers have no record of learnt events, so they could not replay a retraction.
        has_retracted = self._retractions != self._learner.retractions
        if has_retracted or sum(map(len, self._unsent)) > self._allowance:
            self._unsent = None

    def _models(self, sequence: int) -> list[Output]:
        """With tombstones for the changes, which hold users' events and must not stay for ever."""
        learner, pointer = self._learner, self.slot.pointer
        models = [[key, model.serving_state()] for key, model in learner.models.items()]
        state = {"open": pointer.open, "policy": learner.logged_policy, "models": models}
        state["inherited"] = learner.inherited.model_dump()
        chunks = cut(Whole(pointer.lineage, sequence, _packed(_MODELS, state)))
        whole = _output([b"%d" % index for index in range(len(chunks))], chunks)
        tombstones = _output(CHANGE_KEYS[: self._keys_used], [None] * self._keys_used)
        self._allowance, self._keys_used, self._retractions = _size(whole), 0, learner.retractions
        return [tombstones, whole] if tombstones.keys else [whole]

    def _changes(self, sequence: int) -> list[Output] | None:
        if not self._unsent:
            return None
        content = _packed(_CHANGES, {"changes": [np.frombuffer(c, np.uint8) for c in self._unsent]})
        chunks = cut(Whole(self.slot.pointer.lineage, sequence, content, is_compressed=True))
        keys = CHANGE_KEYS[self._keys_used : self._keys_used + len(chunks)]
        if len(keys) < len(chunks):
            return None
        changes = _output(keys, chunks)
        self._allowance -= _size(changes)
        self._keys_used += len(keys)
        return [changes]


def _output(keys: list[bytes], values: Sequence[bytes | None]) -> Output:
    return Output("models", np.zeros(len(keys), np.int64), keys, values)


def _size(output: Output) -> int:
    return sum(map(len, filter(None, output.values)))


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
