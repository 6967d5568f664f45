"""Notices a task that stands still with input unread, and finds what it is waiting for."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from tskstream_worker.background import in_background
from tskstream_worker.errors import Fatal
from tskstream_worker.kafka.cluster import Cluster, Partition
from tskstream_worker.kafka.group import Committed, peek_committed
from tskstream_worker.kafka.reader import Reader
from tskstream_worker.monitoring.logs import log
from tskstream_worker.runtime.assignment import Assignment
from tskstream_worker.runtime.layout import Place, places
from tskstream_worker.runtime.model_feed import MODELS
from tskstream_worker.runtime.pointer import Pointer
from tskstream_worker.runtime.slot import Slot

SURVEY_SECONDS, RENEW_SECONDS, STALL_SECONDS, REMIND_SECONDS = 3, 12, 30, 60
_LONGEST_RENEWAL = 300
# Reading `models` is watched as a task is, since scorers go on with an old model when it stops.
_FOLLOWER = "follower"


class Survey(NamedTuple):
    """What the broker says of a task's inputs."""

    ends: dict[Partition, int]
    open_from: dict[Partition, int]  # where an open transaction begins
    backlog: list[Committed]  # how far the learner has got, while it is in its first backlog


@dataclass
class Standstill:
    name: str
    positions: dict[Partition, int]
    partner: str | None
    needs_model: bool = False
    survey: Survey = field(default_factory=lambda: Survey({}, {}, []))
    since: float | None = None  # from when it is known to have had work
    logged_at: float | None = None


class Progress:
    """The broker is asked off the poll loop, so that one lost partition holds up no other."""

    def __init__(self, cluster: Cluster, reader: Reader, renew_reader: Callable[[], None]) -> None:
        self._cluster, self._reader, self._renew_reader = cluster, reader, renew_reader
        self._tasks: dict[str, Standstill] = {}
        self._asked: list[Standstill] = []
        self._answers: Future[list[Survey]] | None = None
        self._survey_at = self._renew_at = 0.0
        self._problem, self._problem_until = "", 0.0

    @property
    def is_stalled(self) -> bool:
        return any(each.logged_at is not None for each in self._tasks.values())

    def note(self, problem: Exception) -> None:
        """A failure, which explains any standstill for a while."""
        self._problem, self._problem_until = str(problem), time.monotonic() + RENEW_SECONDS

    def look(self, tasks: Assignment) -> None:
        """Call between commits, when every slot is as committed."""
        slots, able = {slot.name: slot for slot in tasks}, {slot for slot, _ in tasks.able()}
        if tasks.is_whole:
            own = {*slots, _FOLLOWER}
            self._tasks = {name: each for name, each in self._tasks.items() if name in own}
        for name, slot in slots.items():
            self._see(name, slot.inbox.positions, slot.place.partner, slot.inbox.is_stepping)
            self._tasks[name].needs_model = slot not in able
        if (position := self._reader.position(MODELS)) is None:
            self._tasks.pop(_FOLLOWER, None)
        else:
            self._see(_FOLLOWER, {MODELS: position})
        if self._answers and self._answers.done():
            self._take(self._answers, slots)
            self._answers, self._survey_at = None, time.monotonic() + SURVEY_SECONDS
        elif not self._answers and self._tasks and time.monotonic() >= self._survey_at:
            self._asked = list(self._tasks.values())
            self._answers = in_background(partial(_survey, self._cluster, self._asked))

    def _see(
        self,
        name: str,
        positions: dict[Partition, int],
        partner: str | None = None,
        is_stepping: bool = False,
    ) -> None:
        known = self._tasks.get(name)
        if known is None or known.positions != positions or is_stepping:
            if known and known.logged_at is not None:
                log.info("moving again", task=name)
            self._tasks[name] = Standstill(name, dict(positions), partner)

    def _take(self, answers: Future[list[Survey]], slots: dict[str, Slot]) -> None:
        surveys: list[Survey | None] = [None] * len(self._asked)
        try:
            surveys = [*answers.result()]
        except Fatal as problem:
            self.note(problem)
        now, unexplained = time.monotonic(), 0.0
        for task, survey in zip(self._asked, surveys, strict=True):
            if self._tasks.get(task.name) is not task:
                continue
            before, task.survey = task.survey, survey or task.survey
            if survey and not _should_have_moved(task, before):
                task.since = task.logged_at = None
                continue
            task.since = now if task.since is None else task.since
            blocked = [p for p, _ in task.survey.open_from.items() & before.open_from.items()]
            if not blocked and now >= self._problem_until:
                unexplained = max(unexplained, now - task.since)
            is_due = task.logged_at is None or now - task.logged_at >= REMIND_SECONDS
            if is_due and now - task.since >= STALL_SECONDS:
                task.logged_at = now
                log.warning(
                    "no progress",
                    task=task.name,
                    seconds=round(now - task.since),
                    waiting_for=self._cause(task, blocked, slots.get(task.name)),
                )
        if unexplained >= RENEW_SECONDS and now >= self._renew_at:
            self._renew_at = now + min(unexplained, _LONGEST_RENEWAL)  # so each has twice as long
            self._renew_reader()

    def _cause(self, task: Standstill, blocked: list[Partition], slot: Slot | None) -> str:
        if time.monotonic() < self._problem_until:
            return f"a service: {self._problem}"
        if task.needs_model:
            return f"the model of {task.partner}: see the log of the worker that runs it"
        if blocked:
            return f"an open upstream transaction on {self._names(blocked)}"
        if slot and slot.inbox.waiting_for:
            return slot.inbox.waiting_for
        return f"the broker to deliver {self._names(_unread(task))}"

    def _names(self, partitions: list[Partition]) -> str:
        topic = self._cluster.settings.topic
        return ", ".join(f"{topic(role)}[{number}]" for role, number in sorted(partitions))

    def close(self) -> None:
        if self._answers:
            wait([self._answers], 1)


def _unread(task: Standstill) -> list[Partition]:
    return [p for p, end in task.survey.ends.items() if end > task.positions[p]]


def _should_have_moved(task: Standstill, before: Survey) -> bool:
    is_learner_busy = task.survey.backlog and task.survey.backlog != before.backlog
    return bool(_unread(task)) and not is_learner_busy


def _survey(cluster: Cluster, tasks: list[Standstill]) -> list[Survey]:
    inputs = {partition for task in tasks for partition in task.positions}
    ends = cluster.offsets(inputs - {MODELS}, "latest", uncommitted=True)
    # A transaction that a dead learner left open holds no model that a follower lacks.
    ends |= cluster.offsets(inputs & {MODELS}, "latest")
    unread = [p for task in tasks for p, at in task.positions.items() if ends[p] > at]
    open_from = {p: at for p, at in cluster.offsets(unread, "latest").items() if at < ends[p]}
    awaited = {task.partner for task in tasks if task.needs_model}
    backlogs = {
        place.name: _backlog(cluster, place)
        for place in places(cluster.settings, cluster.counts)
        if place.name in awaited
    }
    return [
        Survey(
            {p: ends[p] for p in task.positions},
            {p: open_from[p] for p in task.positions if p in open_from},
            backlogs.get(task.partner or "", []),
        )
        for task in tasks
    ]


def _backlog(cluster: Cluster, learner: Place) -> list[Committed]:
    committed = peek_committed(cluster, learner.inputs)
    anchor = committed.get(learner.inputs[0])
    pointer = Pointer.parse(anchor.metadata) if anchor else None
    return sorted(committed.values()) if pointer and not pointer.open else []
