"""The tasks that this worker runs, kept in step with the group and with what is committed."""

import math
from collections.abc import Iterator

from tskstream.classifier import Classifier
from tskstream_worker.errors import Unavailable
from tskstream_worker.kafka.cluster import Cluster, Partition
from tskstream_worker.kafka.group import Committed, Group, Membership
from tskstream_worker.kafka.reader import Polled, Reader
from tskstream_worker.monitoring.logs import log
from tskstream_worker.runtime.layout import SHARED_LEARNER, Place, places
from tskstream_worker.runtime.model_feed import MODELS, Follower, Publisher
from tskstream_worker.runtime.recovery import Recovery, pointer_of
from tskstream_worker.runtime.slot import Slot
from tskstream_worker.tasks.learner import Learner
from tskstream_worker.tasks.scorer import Scorer
from tskstream_worker.tasks.serving import Serving


class Assignment:
    def __init__(
        self,
        cluster: Cluster,
        group: Group,
        reader: Reader,
        recovery: Recovery,
        start_model: Classifier | None,
    ) -> None:
        self._cluster, self._group, self._reader, self._recovery = cluster, group, reader, recovery
        self._is_shared, self._start_model = cluster.settings.scope == "shared", start_model
        self._places: list[Place] = []
        self._slots: dict[str, Slot] = {}
        self.membership: Membership | None = None
        self.publisher: Publisher | None = None
        self.follower: Follower | None = None

    def __iter__(self) -> Iterator[Slot]:
        return (self._slots[place.name] for place in self._places if place.name in self._slots)

    @property
    def is_whole(self) -> bool:
        return self.membership is not None and len(self._slots) == len(self._places)

    def adopt(self, membership: Membership) -> None:
        """Keep a task in memory only if nothing has been committed for it since."""
        cluster = self._cluster
        cluster.refresh()
        if any(number >= cluster.counts[role] for role, number in membership.partitions):
            raise Unavailable("the broker has yet to list a partition that the group assigned")
        cluster.check_inputs()
        own = [
            p
            for p in places(cluster.settings, cluster.counts)
            if p.follows in membership.partitions
        ]
        inputs = {place.name: place.inputs for place in own}
        kept = [slot for slot in self if inputs.get(slot.name) == slot.place.inputs]
        committed = self._group.committed(p for slot in kept for p in slot.place.inputs)
        kept = [slot for slot in kept if self._is_current(slot, committed)]
        for slot in [slot for slot in self if slot not in kept]:
            self.drop(slot)
        self._places, self.membership = own, membership
        log.info("assigned", tasks=list(inputs), kept_in_memory=[slot.name for slot in kept])

    def _is_current(self, slot: Slot, committed: dict[Partition, Committed]) -> bool:
        pointer = pointer_of(slot.place, committed)
        if pointer is None or slot.uncommitted:
            return False
        self._recovery.check_layout(slot.place, pointer)
        offsets = {p: committed[p].offset for p in slot.place.inputs if p in committed}
        return pointer == slot.pointer and offsets.items() <= slot.inbox.positions.items()

    def drop(self, slot: Slot) -> None:
        del self._slots[slot.name]
        self._reader.stop(slot.place.inputs)
        if self.publisher and self.publisher.slot is slot:
            self.publisher = None
        partner = self._slots.get(f"learner-{slot.place.number}")
        if partner and isinstance(partner.task, Learner) and isinstance(slot.task, Scorer):
            partner.task.scorer_watches = None

    def open_missing(self) -> None:
        missing = [place for place in self._places if place.name not in self._slots]
        committed = self._group.committed(p for place in missing for p in place.inputs)
        for place in missing:
            slot = self._recovery.open(place, committed)
            if isinstance(slot.task, Learner):
                self._prepare_learner(slot, slot.task)
            self._slots[place.name] = slot

    def _prepare_learner(self, slot: Slot, learner: Learner) -> None:
        learner.check_settings()
        learner.start_model = self._start_model
        if not slot.pointer.open:
            slot.backlog = self._cluster.offsets(slot.place.inputs, "latest")
        if self._is_shared:
            self.publisher, self.follower = Publisher(slot), None
            self._reader.stop([MODELS])

    def poll(self, limit: int, seconds: float) -> Polled:
        """Fetch for the tasks that are able to work."""
        scores = any(place.kind is Scorer for place in self._places)
        if self._is_shared and scores and not self.publisher and not self.follower:
            self.follower = Follower(self._cluster, self._reader)
        wanted = {MODELS: self.follower.start} if self.follower else {}
        for slot in filter(self.can_work, self):
            wanted |= slot.inbox.wanted()
        self._reader.read(wanted)
        polled = self._reader.poll(limit, seconds)
        if self.follower:
            self.follower.receive(polled)
        return polled

    def can_work(self, slot: Slot) -> bool:
        """Hands a scorer the model that it is to serve, if there is one."""
        scorer = slot.task
        if not isinstance(scorer, Scorer):
            return True
        serving = self._serving(slot, scorer)
        if serving is None:
            return False
        # An older publication can be the newest visible while a dead learner's commit is open.
        if self.follower and scorer.predicted_with == serving.model_id and not serving.ready:
            return False
        scorer.serving = serving
        return True

    def _serving(self, slot: Slot, scorer: Scorer) -> Serving | None:
        name = SHARED_LEARNER if self._is_shared else f"learner-{slot.place.number}"
        if (local := self._slots.get(name)) is None:
            return self.follower.serving if self.follower else None
        assert isinstance(local.task, Learner)
        if not self._is_shared:
            # A key whose events have yet to be read is not idle.
            events = slot.place.inputs[0]
            end = self._reader.high_watermark(events)
            unread = math.inf if end is None else end - slot.inbox.positions[events]
            is_current = unread <= self._cluster.settings.max_poll
            local.task.scorer_watches = scorer.watches if is_current else None
        return local.task.serving() if local.pointer.open else None
