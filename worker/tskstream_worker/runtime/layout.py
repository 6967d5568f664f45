"""Which tasks a deployment has, what each reads, and which worker runs it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tskstream_worker.kafka.cluster import Partition
from tskstream_worker.settings import Settings
from tskstream_worker.settings.schema import Role
from tskstream_worker.tasks.base import Task
from tskstream_worker.tasks.learner import Learner
from tskstream_worker.tasks.merger import AlertMerger
from tskstream_worker.tasks.scorer import Scorer

SIGNALS = Partition("signals", 0)
SHARED_LEARNER = "learner-0"


class Place(NamedTuple):
    kind: type[Task]
    number: int
    inputs: tuple[Partition, ...]  # the first one's offset carries the pointer
    follows: Partition  # the task runs on the member that is assigned this
    changelog_partition: int = 0

    @property
    def name(self) -> str:
        return f"{self.kind.kind}-{self.number}"


def places(settings: Settings, counts: Mapping[Role, int]) -> Iterator[Place]:
    """Learners come first, so that a poll's events are scored with its labels learnt."""
    events, is_shared = range(counts["events"]), settings.scope == "shared"
    learners: list[tuple[tuple[Partition, ...], Partition]]
    if is_shared:
        learners = [(tuple(Partition("labelled", n) for n in range(counts["labelled"])), SIGNALS)]
    else:
        learners = [((Partition("labelled", n),), Partition("events", n)) for n in events]
    roles = [role for role in settings.inputs if role != "labelled"]
    tasks = [Place(Learner, n, *learner) for n, learner in enumerate(learners)]
    for n in events:
        inputs = tuple(Partition(role, n) for role in roles)
        tasks.append(Place(Scorer, n, inputs, Partition("events", n)))
    tasks.append(Place(AlertMerger, 0, (SIGNALS,), SIGNALS))
    for index, task in enumerate(tasks):
        yield task._replace(changelog_partition=index % counts.get("changelog", len(tasks)))
