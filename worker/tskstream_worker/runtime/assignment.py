"""The tasks that this worker runs, kept in step with the group and with what is committed."""

from collections.abc import Iterator

from tskstream.classifier import Classifier
from tskstream_worker.errors import Fatal, Unavailable
from tskstream_worker.kafka.cluster import Cluster, Partition
from tskstream_worker.kafka.group import Committed, Group, Membership
from tskstream_worker.kafka.reader import Amount, Polled, Reader
from tskstream_worker.monitoring.logs import log
from tskstream_worker.runtime.layout import Place, places
from tskstream_worker.runtime.model_feed import MODELS, Follower, Publisher
from tskstream_worker.runtime.recovery import Recovery, pointer_of
from tskstream_worker.runtime.slot import Slot
from tskstream_worker.runtime.topic_watch import TopicWatch
from tskstream_worker.settings.schema import Role
from tskstream_worker.tasks.base import Given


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
        self._start_model = start_model
        self._topics = TopicWatch(cluster, recovery.identity)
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
        self.look_at_topics()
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

    def open_missing(self) -> None:
        missing = [place for place in self._places if place.name not in self._slots]
        committed = self._group.committed(p for place in missing for p in place.inputs)
        deployment = self._recovery.deployment_pointer() if missing else None
        for place in missing:
            slot = self._recovery.open(place, committed, deployment)
            slot.task.check_settings()
            if not slot.pointer.open:
                slot.backlog = self._cluster.offsets(place.inputs, "latest")
            if place.publishes_model:
                self.publisher, self.follower = Publisher(slot), None
                self._reader.stop([MODELS])
            self._slots[place.name] = slot

    def poll(self, most: Amount, seconds: float) -> Polled:
        """Fetch for the tasks that are able to work."""
        needs_model = any(place.follows_model for place in self._places)
        if needs_model and not self.publisher and not self.follower:
            self.follower = Follower(self._cluster, self._reader)
        wanted = {MODELS: self.follower.start} if self.follower else {}
        for slot, _ in self.able():
            wanted |= slot.inbox.wanted()
        self._reader.read(wanted)
        try:
            polled = self._reader.poll(most.records, seconds, most.bytes)
        except Fatal:  # such as an offset out of range, whose cause may be a new topic
            # What that poll had taken of other partitions is lost, and must be fetched again.
            self._reader.read({})
            self.follower = None
            if "models" in self.look_at_topics():
                return Polled({}, {})
            raise
        if self.follower:
            self.follower.receive(polled)
        return polled

    def look_at_topics(self, unless_within: float = 0) -> list[Role]:
        """Call between fetching records and acting on them. Returns the outputs that are new."""
        renewed = self._topics.look(unless_within)
        if "models" in renewed:
            self._reader.stop([MODELS])
            self.follower = None
            if self.publisher:
                self.publisher.start_over()
        for slot in self if "changelog" in renewed else ():
            slot.changelog_end, slot.needs_checkpoint = 0, True
        return renewed

    def able(self) -> Iterator[tuple[Slot, Given]]:
        """The tasks that can work, each with what it is to be handed when its turn comes."""
        for slot in self:
            given = self._offer_for(slot.place)._replace(start_model=self._start_model)
            if slot.task.can_work(given):
                yield slot, given

    def _offer_for(self, place: Place) -> Given:
        if partner := self._slots.get(place.partner or ""):
            offer = partner.task.offer() if partner.pointer.open else Given()
            # A key whose events have yet to be read is not idle.
            is_stale = offer.last_scored is not None and self._is_behind(partner)
            return offer._replace(last_scored=None) if is_stale else offer
        if place.follows_model and self.follower:
            return Given(serving=self.follower.serving)
        return Given()

    def _is_behind(self, slot: Slot) -> bool:
        partition = slot.place.inputs[0]
        end = self._reader.high_watermark(partition)
        most = self._cluster.settings.max_poll
        return end is None or end - slot.inbox.positions[partition] > most
