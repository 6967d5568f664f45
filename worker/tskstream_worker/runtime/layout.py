"""Which tasks a deployment has, what each reads, and which worker runs it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tskstream_worker.kafka.cluster import Partition
from tskstream_worker.settings import Settings
from tskstream_worker.settings.schema import Role
from tskstream_worker.tasks.base import Task
from tskstream_worker.tasks.join.matcher import lead_allowed
from tskstream_worker.tasks.learner import Learner
from tskstream_worker.tasks.merger import AlertMerger
from tskstream_worker.tasks.scorer import Scorer

SIGNALS = Partition("signals", 0)


class Place(NamedTuple):
    """A task's place in the deployment. All that `scope` means to the runtime is said here."""

    task_type: type[Task]
    number: int
    inputs: tuple[Partition, ...]  # the first one's offset carries the pointer
    follows: Partition  # the task runs on the member that is assigned this
    partner: str | None = None  # the task whose offer it is handed
    publishes_model: bool = False  # on `models`, for scorers on other workers
    follows_model: bool = False  # from `models`, when its partner is on another worker
    goes_by_key: bool = False  # its state is wrong if keys move to other partitions
    lead: int = 1000  # how far, in ms of record time, one input may run ahead of a quiet one
    changelog_partition: int = 0

    @property
    def name(self) -> str:
        return f"{self.task_type.kind}-{self.number}"


def places(settings: Settings, counts: Mapping[Role, int]) -> Iterator[Place]:
    """Learners come first, so that a poll's events are scored with its labels learnt."""
    events = range(counts["events"])
    if settings.by_key:
        tasks = [_key_learner(n) for n in events]
    else:
        inputs = tuple(Partition("labelled", n) for n in range(counts["labelled"]))
        tasks = [Place(Learner, 0, inputs, SIGNALS, publishes_model=True)]
    tasks += [_scorer(settings, n) for n in events]
    tasks.append(Place(AlertMerger, 0, (SIGNALS,), SIGNALS))
    for index, task in enumerate(tasks):
        yield task._replace(changelog_partition=index % counts.get("changelog", len(tasks)))


def _key_learner(n: int) -> Place:
    inputs, events = (Partition("labelled", n),), Partition("events", n)
    return Place(Learner, n, inputs, events, f"{Scorer.kind}-{n}", goes_by_key=True)


def _scorer(settings: Settings, n: int) -> Place:
    events, by_key = Partition("events", n), settings.by_key
    learner = f"{Learner.kind}-{n if by_key else 0}"
    place = Place(Scorer, n, (events,), events, learner, follows_model=not by_key)
    if not settings.join.max_age:
        return place._replace(goes_by_key=by_key)
    inputs = events, Partition("feedback", n)
    return place._replace(inputs=inputs, goes_by_key=True, lead=lead_allowed(settings.join))
