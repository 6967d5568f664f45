"""What each task will be after a restore. Only `empty` loses a model."""

from collections.abc import Callable
from contextlib import suppress

from tskstream_worker.codecs.records import Outbox, Output
from tskstream_worker.errors import Fatal
from tskstream_worker.kafka.cluster import Cluster, Partition
from tskstream_worker.kafka.group import Group
from tskstream_worker.kafka.identity import UNKNOWN
from tskstream_worker.runtime.history import Found, newest_checkpoint
from tskstream_worker.runtime.inbox import Inbox
from tskstream_worker.runtime.layout import Place, places
from tskstream_worker.runtime.recovery import Recovery
from tskstream_worker.runtime.slot import Slot
from tskstream_worker.runtime.store import Store, Stored, folder_at, read_file
from tskstream_worker.settings.values import moment
from tskstream_worker.tasks.learner import Learner
from tskstream_worker.tasks.scorer import Scorer
from tskstream_worker.tools.restore.current import Current
from tskstream_worker.tools.restore.sources import RestoredModels

Say = Callable[[str], None]
_RESTORED = "The model was replaced by a restore, and is judged afresh."
_DROP = "To go on without them, give --drop-waiting"


class RestorePlan:
    def __init__(
        self, cluster: Cluster, group: Group, recovery: Recovery, store: Store, say: Say
    ) -> None:
        self._cluster, self._recovery, self._store, self._say = cluster, recovery, store, say
        self._settings, self._partitions = cluster.settings, cluster.counts["events"]
        self._places = list(places(cluster.settings, cluster.counts))
        self._learners = [place for place in self._places if place.task_type.holds_models]
        self._current = Current(self._places, self._settings.scope, group, recovery, store)
        # The tasks that a new topic with fewer partitions has no place for.
        before = places(cluster.settings, cluster.counts | {"events": self._current.partitions})
        gone = [place for place in before if place.number >= self._partitions]
        self._old_learners = self._learners + [p for p in gone if p.task_type.holds_models]
        self._gone_scorers = [p for p in gone if not p.task_type.holds_models]

    def farewells(self) -> list[Output]:
        """Resolves the open alerts of the tasks that end, since no detector is left that would."""
        out = Outbox()
        for place in (*self._old_learners, *self._gone_scorers):
            with suppress(Fatal):  # a state that cannot be read must still be replaceable
                if slot := self._current.survivor(place).slot:
                    assert isinstance(slot.task, Learner | Scorer)
                    watches = slot.task.watches
                    watches.drop(list(watches.last_seen), _RESTORED, out)
        return out.outputs

    def slots(self, source: str, labels_start: str | int | None, may_drop: bool) -> list[Slot]:
        models = self._models(source)
        others = [place for place in self._places if place not in self._learners]
        may_drop |= source == "empty"
        kept = [self._other(place, may_drop) for place in others]
        for place in self._gone_scorers:
            self._give_up(place, may_drop)
        if labels_start is None and (
            models.reads_labels_afresh or (self._is_new("labelled") and not models.positions)
        ):
            self._say(f"{self._settings.topic('labelled')} is a new topic: reading it whole")
            labels_start = "earliest"
        inputs = [partition for place in self._learners for partition in place.inputs]
        if labels_start is not None:
            models.positions = self._cluster.offsets(inputs, labels_start)
        elif models.partitions_read:
            self._refuse_labels_of_moved_keys(models)
            added = [p for p in inputs if p.number >= models.partitions_read]
            models.positions |= self._cluster.offsets(added, "earliest")
        return [*(self._learner(place, models) for place in self._learners), *kept]

    def _refuse_labels_of_moved_keys(self, models: RestoredModels) -> None:
        """Read again, they would begin a second model in the partition that their key has left."""
        if not self._settings.by_key or models.partitions_read == self._partitions:
            return
        ends = self._cluster.offsets(models.positions, "latest")
        if any(at < ends[partition] for partition, at in models.positions.items()):
            raise Fatal(
                "partitions have been added since those checkpoints, and labels from before that "
                "would not find their keys' models: restore a later time, or skip those labels "
                "by giving --labels-from the time at which the partitions were added"
            )

    def _is_new(self, role: str) -> bool:
        return role in self._current.replaced

    def _models(self, source: str) -> RestoredModels:
        identity = self._recovery.identity
        models = RestoredModels(self._settings, identity, self._partitions)
        if source == "empty":
            return models
        if source == "current":
            found = [self._add_current(models, place) for place in self._old_learners]
            if not any(found):
                raise Fatal(
                    f"the group has no pointer, and {self._store.url} has no checkpoint from this "
                    "cluster: see that name, bootstrap_servers and checkpoint_url are as they were"
                )
            return models
        if isinstance(time := _as_time(source), int):
            self._add_newest(models, self._store, identity.cluster, time)
        elif folder := folder_at(source):
            self._add_newest(models, folder, UNKNOWN)
        else:
            models.add_file(file := Found(source, read_file(source)))
            if models.by_partition and self._settings.by_key and "task" in file.state:
                self._add_other_partitions(models, file)
        if not models.by_partition:
            where = "was stored at or before" if isinstance(time, int) else "is in"
            raise Fatal(f"there is no model to restore: none {where} {source}")
        return models

    def _add_other_partitions(self, models: RestoredModels, file: Found) -> None:
        """One partition's checkpoint rolls back that partition alone."""
        partitions, is_in_place = file.state["partitions"], bool(models.positions)
        if is_in_place and partitions == self._partitions == self._current.partitions:
            for place in self._learners:
                if place.name != file.state["task"]:
                    self._add_current(models, place)
        elif partitions > 1 and any(map(self._has_models, self._old_learners)):
            raise Fatal(
                f"{file.url} has the keys of one partition of {partitions}, and the topics are not "
                "as they were then: restore a time, or the deployment's whole folder"
            )

    def _has_models(self, place: Place) -> bool:
        slot, is_lost, _ = self._current.survivor(place)
        return bool(_learner_in(slot).models) if slot else is_lost

    def _add_newest(
        self, models: RestoredModels, store: Store, cluster: str, before: float = float("inf")
    ) -> None:
        """Of one cluster: that of the newest, if none is given."""

        def wanted(each: Stored) -> bool:
            return each.task.startswith(Learner.kind) and each.time.timestamp() * 1000 <= before

        if not (last := newest_checkpoint(store, "", cluster, wanted)):
            return
        cluster = cluster or last.state.get("cluster", UNKNOWN)
        for number in range(last.state["partitions"] if self._settings.by_key else 1):
            task = f"{Learner.kind}-{number}"
            if found := newest_checkpoint(store, task, cluster, wanted):
                self._say(f"{task}: from {found.url}")
                models.add_file(found)

    def _add_current(self, models: RestoredModels, place: Place) -> bool:
        slot, is_lost, source = self._current.survivor(place)
        if is_lost:
            raise Fatal(
                f"no checkpoint of {place.name} in {self._store.url} opens, so its model would be "
                "lost: see that checkpoint_url is as it was, or restore a saved model"
            )
        if slot is None:
            return False
        stays = place.number if slot.pointer.partitions == self._partitions else None
        models.add(_learner_in(slot).models, stays)
        if _learner_in(slot).models:
            models.decision = _learner_in(slot).inherited
        if source:
            self._say(f"{place.name}: from {source}, and the changes logged since")
        if source and not self._is_new("labelled"):
            models.positions |= slot.inbox.positions
        return True

    def _starts(self, place: Place, chosen: dict[Partition, int]) -> dict[Partition, int]:
        starts = self._current.starts(place)
        starts |= {partition: chosen[partition] for partition in starts if partition in chosen}
        if place.inputs[0].role not in self._cluster.counts:  # a dry run has made no topic
            return starts
        firsts = self._cluster.offsets(starts, "earliest")
        ends = self._cluster.offsets(starts, "latest", uncommitted=True)
        for partition, start in starts.items():
            where = f"{self._settings.topic(partition.role)}[{partition.number}]"
            if self._is_new(partition.role) and partition not in chosen:
                starts[partition] = firsts[partition]
                self._say(f"{where} is of a new topic: reading it whole")
            elif not firsts[partition] <= start <= ends[partition]:
                starts[partition] = firsts[partition]
                self._say(
                    f"{where} no longer holds offset {start}: going on from {firsts[partition]}"
                )
        return starts

    def _learner(self, place: Place, source: RestoredModels) -> Slot:
        slot = self._recovery.begin(place, self._starts(place, source.positions))
        learner = _learner_in(slot)
        if source.by_partition:
            learner.install(source.by_partition.get(place.number, {}), source.decision)
            _needs_upload(slot)
        offsets = ", ".join(map(str, slot.inbox.positions.values()))
        self._say(
            f"{place.name}: {len(learner.models)} model(s) with "
            f"{sum(model.version for model in learner.models.values()):,} events learnt, as "
            f"model_id {slot.pointer.lineage}; labels from offset(s) {offsets}"
        )
        if (rule := self._settings.deciding(source.decision)) is not self._settings:
            self._say(
                f"{place.name}: predicts {rule.positive_label} from {rule.threshold} up, as saved"
            )
        return slot

    def _give_up(self, place: Place, may_drop: bool) -> None:
        """A scorer whose partition has gone."""
        old, is_lost, _ = self._current.survivor(place)
        waiting = len(old.task.buffer) if old and isinstance(old.task, Scorer) else 0
        if waiting or (is_lost and len(place.inputs) > 1):
            events = f"{waiting:,} events" if waiting else "events"
            if not may_drop:
                raise Fatal(
                    f"{events} wait for labels in partition {place.number}, which "
                    f"{self._settings.topic('events')} no longer has: add partitions to the input "
                    f"topics until they have {self._current.partitions}. {_DROP}"
                )
            self._say(f"{place.name}: the {events} that wait for labels are dropped")

    def _other(self, place: Place, may_drop: bool) -> Slot:
        """A scorer or the merger keeps its state and its place."""
        old, is_lost, source = self._current.survivor(place)
        if old is None:
            if is_lost and len(place.inputs) > 1 and not may_drop:
                raise Fatal(
                    f"the events that wait for labels in {place.name} cannot be had from "
                    f"{self._store.url}: see that checkpoint_url is as it was. {_DROP}"
                )
            if is_lost:
                self._say(f"{place.name}: its state is lost, so it starts afresh")
            return self._recovery.begin(place, self._starts(place, {}))
        try:
            old.task.check_settings()
        except Fatal as problem:
            if not may_drop:
                raise Fatal(f"{problem}. {_DROP}") from None
            self._say(f"{place.name}: the events that wait for labels are dropped")
            old.task.conform()
        else:
            if not source:
                old.inbox = Inbox(self._starts(place, {}), place.lead)
                old.pointer.partitions = self._partitions
                return old
        if source:
            self._say(f"{place.name}: from {source}, and the changes logged since")
        reached, committed = old.inbox.positions, self._current.committed
        # Offsets that were reset by hand may skip events, but not rewind them.
        chosen = {
            p: max(at, committed.get(p, 0)) for p, at in reached.items() if not self._is_new(p.role)
        }
        slot = self._recovery.begin(place, self._starts(place, chosen))
        slot.task.load(old.task.state(), old.task.parts().__getitem__)
        _needs_upload(slot)
        return slot


def _learner_in(slot: Slot) -> Learner:
    assert isinstance(slot.task, Learner)
    return slot.task


def _needs_upload(slot: Slot) -> None:
    slot.pointer.sequence, slot.pointer.checkpoints, slot.pointer.open = 1, [], True


def _as_time(text: str) -> str | int | None:
    try:
        return moment(text)
    except ValueError:
        return None
