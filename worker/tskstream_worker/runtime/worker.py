"""The poll loop."""

import threading
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack

from tskstream_worker.codecs.records import Outbox
from tskstream_worker.errors import Aborted, Fatal, Unavailable
from tskstream_worker.kafka.clients import Clients, explained
from tskstream_worker.kafka.cluster import Cluster, Partition
from tskstream_worker.kafka.group import Group
from tskstream_worker.kafka.identity import identify
from tskstream_worker.kafka.reader import Amount, Reader
from tskstream_worker.kafka.writer import Writer
from tskstream_worker.monitoring import positive_label
from tskstream_worker.monitoring.health import Health
from tskstream_worker.monitoring.logs import log, warn_sparingly
from tskstream_worker.monitoring.metrics import Gauges, Metrics
from tskstream_worker.runtime import topic_watch
from tskstream_worker.runtime.assignment import Assignment
from tskstream_worker.runtime.changelog import Changelog
from tskstream_worker.runtime.checkpoints import Checkpoints
from tskstream_worker.runtime.commit import commit
from tskstream_worker.runtime.gauges import read_gauges
from tskstream_worker.runtime.memory import release_memory, tuned_for_polls
from tskstream_worker.runtime.pacing import Pace, bound_held
from tskstream_worker.runtime.progress import Progress
from tskstream_worker.runtime.recovery import Recovery
from tskstream_worker.runtime.slot import Slot
from tskstream_worker.runtime.start import (
    insist_on_registry,
    load_registry,
    load_start_model,
    warm_up,
)
from tskstream_worker.runtime.store import deployment_store
from tskstream_worker.settings import Settings
from tskstream_worker.settings.values import milliseconds
from tskstream_worker.tasks.base import Given

IDLE_SECONDS = 0.1
LAST_CHECKPOINT_SECONDS = 20
START_SECONDS = 30  # longer than a cluster takes to replace a broker that has died
_DEAD_LETTER_WINDOW = 1000
_LONG_TRANSACTION_MS = 5000


class Stopped(Exception):
    """A stop was asked for during a long recovery."""


class Worker:
    def __init__(self, settings: Settings, health: Health, metrics: Metrics) -> None:
        self.settings, self.health, self.metrics = settings, health, metrics
        self.stopping = threading.Event()
        self._recent_messages = self._recent_dead_letters = 0
        self._has_complained = False
        self._tidy_at, self._pace = 0.0, Pace(settings.max_poll)

    def run(self) -> None:
        """Until `stopping` is set. Raises Fatal for what needs a person."""
        with ExitStack() as closing:
            self._start(closing)
            while not self.stopping.is_set():
                self.health.beat()
                try:
                    with explained("use Kafka"):
                        self._step()
                except (Aborted, Unavailable) as problem:
                    self._roll_back(problem)
                except Stopped:
                    break
            self._finish()

    def _step(self) -> None:
        tasks = self._tasks
        membership = self._group.poll(0 if self._group.membership else 0.02)
        if membership is None:
            self.health.ready = False
            return
        self._writer.connect()
        if membership is not tasks.membership:
            tasks.adopt(membership)
        insist_on_registry(self.settings)
        tasks.open_missing()

        out = Outbox()
        is_due = any(slot.uncommitted or slot.inbox.has_more for slot in tasks)
        polled = tasks.poll(self._pace.intake, 0 if is_due else IDLE_SECONDS)
        for slot in tasks:
            slot.inbox.receive(polled, round(time.time() * 1000))
        is_busy = is_due or polled.records
        tasks.look_at_topics(topic_watch.BUSY_SECONDS if is_busy else topic_watch.IDLE_SECONDS)
        began = time.monotonic()
        self._work_on(out)
        worked = time.monotonic()
        self._commit(out)
        self._pace.note_times(worked - began, time.monotonic() - worked)
        self._checkpoints.start_due(tasks)
        self._tidy()
        self.health.ready = not self._progress.is_stalled

    def _start(self, closing: ExitStack) -> None:
        settings = self.settings
        settings.require("name", "bootstrap_servers", "checkpoint_url")
        load_registry(settings)
        store, clients = deployment_store(settings.checkpoint_url, settings.name), Clients(settings)
        self._cluster = cluster = Cluster(clients)
        cluster.connect()
        self._despite_elections(cluster.prepare)
        store.check(settings.instance_id)
        start_model = load_start_model(settings)
        self._writer = Writer(clients, cluster)
        self._despite_elections(self._writer.connect)
        self._reader = Reader(clients, cluster)
        closing.callback(self._reader.close)
        self._group = Group(clients, cluster)
        changelog = Changelog(clients, cluster, self._beat)
        closing.callback(changelog.close)
        recovery = Recovery(cluster, identify(cluster), self._group, store, changelog, self._beat)
        closing.callback(self._group.leave)  # runs first, since others are waiting for that
        self._tasks = Assignment(cluster, self._group, self._reader, recovery, start_model)
        self._checkpoints = Checkpoints(store, milliseconds(settings.checkpoint_interval) / 1000)
        self._progress = Progress(cluster, self._reader, self._renew_reader)
        closing.callback(self._progress.close)
        warm_up(settings)
        closing.enter_context(tuned_for_polls())
        self._group.join()
        log.info("started", name=settings.name, model=settings.model.kind, scope=settings.scope)

    def _despite_elections(self, step: Callable[[], None]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while True:
            try:
                return step()
            except Unavailable as problem:
                if time.monotonic() > deadline or self.stopping.wait(0.5):
                    raise
                warn_sparingly("waiting for a service", error=str(problem))

    def _renew_reader(self) -> None:
        log.info("reading with a new client, in case the old one is stuck")
        self._reader.renew()
        self._tasks.follower = None

    def _beat(self) -> None:
        self.health.beat()
        if self.stopping.is_set():
            raise Stopped

    def _work_on(self, out: Outbox) -> None:
        inboxes = [slot.inbox for slot in self._tasks]
        held, portion = sum(inbox.amount.bytes for inbox in inboxes), self._pace.portion(inboxes)
        try:
            for slot, given in self._tasks.able():
                self._process(slot, given, portion, out)
        finally:
            taken = held - sum(inbox.amount.bytes for inbox in inboxes)
            taken += portion.bytes * sum(inbox.is_stepping for inbox in inboxes)
            self._pace.note_poll(taken, any(inbox.has_more for inbox in inboxes))
            self._reader.stop(bound_held(inboxes))

    def _process(self, slot: Slot, given: Given, most: Amount, out: Outbox) -> None:
        inbox, until = slot.inbox, slot.task.furthest_time(most.records, most.bytes)
        polled = inbox.release(most, self._find_ends, slot.task.room_ahead, until)
        if polled or inbox.is_stepping:
            slot.uncommitted = True  # now, since the task may raise with its records half done
            given = given._replace(time_reached=inbox.time_reached)
            slot.log(slot.task.process(polled, given, out))
            for role, records in polled.items():
                out.counts["messages", role] += len(records)
        if inbox.blocked_ms > _LONG_TRANSACTION_MS:
            warn_sparingly("record time is waiting", task=slot.name, waiting_for=inbox.waiting_for)
        if slot.inbox.pass_markers():
            slot.uncommitted = True
        backlog = slot.backlog.items()
        if not slot.pointer.open and all(slot.inbox.positions[p] >= end for p, end in backlog):
            slot.pointer.open = slot.uncommitted = True
            log.info("backlog learnt; scoring begins", task=slot.name)

    def _find_ends(
        self, partitions: Collection[Partition], uncommitted: bool
    ) -> dict[Partition, int]:
        return self._cluster.offsets(partitions, "latest", uncommitted)

    def _commit(self, out: Outbox, is_last: bool = False) -> None:
        tasks = self._tasks
        self._checkpoints.collect()
        if tasks.publisher:
            out.outputs += tasks.publisher.due(flush=is_last)
        if not (touched := [slot for slot in tasks if slot.uncommitted]):
            return
        self._halt_if_flooded(out)
        assert tasks.membership is not None
        began = time.monotonic()
        commit(self._writer, tasks.membership.credential, touched, out.outputs)
        self.metrics.record(out, time.monotonic() - began)
        for event, fields in out.warnings.items():
            warn_sparingly(event, **fields)

    def _halt_if_flooded(self, out: Outbox) -> None:
        if (limit := self.settings.max_dead_letter_share) is None:
            return
        self._recent_messages += out.messages
        self._recent_dead_letters += len(out.values("dead_letters"))
        bad, seen = self._recent_dead_letters, self._recent_messages
        if bad > limit * max(seen, _DEAD_LETTER_WINDOW) and "dead letters" in out.warnings:
            raise Fatal(
                f"halted: {bad} of the last {seen} messages are bad, which is over "
                f"max_dead_letter_share={limit} ({out.warnings['dead letters']['detail']}). "
                "Mend the producer, and raise the limit to pass them"
            )
        if seen >= _DEAD_LETTER_WINDOW:
            self._recent_messages = self._recent_dead_letters = 0

    def _roll_back(self, problem: Exception) -> None:
        """Forget what was not committed. Those tasks are rebuilt as after a crash."""
        self.health.ready = False
        dropped = [slot for slot in self._tasks if slot.uncommitted]
        for slot in dropped:
            self._tasks.drop(slot)
        if isinstance(problem, Aborted):
            self._pace.note_abort()
            self.metrics.count("aborted_transactions")
            log.warning("transaction aborted", error=str(problem), tasks=[s.name for s in dropped])
        else:
            warn_sparingly("waiting for a service", error=str(problem))
        self._progress.note(problem)
        self._progress.look(self._tasks)
        self.stopping.wait(0.5)

    def _tidy(self) -> None:
        if time.monotonic() >= self._tidy_at:
            self._tidy_at = time.monotonic() + 1
            gauges = read_gauges(self._tasks, self._reader, self._checkpoints)
            self.metrics.set_gauges(gauges | self._check_positive_label())
            self._progress.look(self._tasks)
            self._cluster.admin.poll(0)  # or its log lines pile up
            release_memory(trim=bool(self.settings.join.max_age))

    def _check_positive_label(self) -> Gauges:
        if (label := self.settings.positive_label) is None:
            return {}
        offers = [slot.task.offer().serving for slot in self._tasks]
        models = [model for serving in offers if serving for model in serving.models.values()]
        if (is_known := positive_label.is_known(label, models)) is None:
            return {}
        if not is_known and not self._has_complained:
            log.warning("unknown positive_label", detail=positive_label.complaint(label, models))
        self._has_complained = not is_known
        return {("positive_label_known",): is_known}

    def _finish(self) -> None:
        """Checkpoint everything, so that the next owner has nothing to replay."""
        self.health.ready = False
        deadline = time.monotonic() + LAST_CHECKPOINT_SECONDS
        try:
            if self._tasks.membership and self._tasks.membership is self._group.membership:
                self._writer.connect()
                while self._checkpoints.start_due(self._tasks, all_due=True):
                    self._checkpoints.collect(deadline - time.monotonic())
                    if time.monotonic() >= deadline:
                        break
                self._commit(Outbox(), is_last=True)
        except (Aborted, Unavailable) as problem:
            log.warning("no last checkpoint; the changelog covers it", error=str(problem))
        log.info("stopped")
