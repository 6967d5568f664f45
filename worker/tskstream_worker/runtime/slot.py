"""A task as it runs on this worker: its state, its place in the stream, and its pointer."""

import time
from dataclasses import dataclass, field

from tskstream.numerics.arrays import State
from tskstream_worker.kafka.cluster import Partition
from tskstream_worker.kafka.group import Committed
from tskstream_worker.runtime.inbox import Inbox
from tskstream_worker.runtime.layout import Place
from tskstream_worker.runtime.pointer import Pointer
from tskstream_worker.tasks.base import Task


@dataclass(eq=False)
class Slot:
    place: Place
    task: Task
    pointer: Pointer
    inbox: Inbox
    changelog_end: int  # its next change will be at or past this offset
    # Memory is ahead of what is committed. If the commit fails, the slot is thrown away.
    uncommitted: bool = False
    change: State | None = None  # for the next commit
    backlog: dict[Partition, int] = field(default_factory=dict)  # to learn before `pointer.open`
    logged_bytes: int = 0  # since the last checkpoint
    checkpoint_bytes: int = 0
    changed_at: float = field(default_factory=time.monotonic)  # first, since that checkpoint
    stored_parts: set[int] = field(default_factory=set)
    pruned_at: float = field(default_factory=time.monotonic)

    @property
    def name(self) -> str:
        return self.place.name

    @property
    def is_checkpointed(self) -> bool:
        return self.pointer.checkpoints[0].sequence == self.pointer.sequence

    def offsets(self) -> dict[Partition, Committed]:
        offsets = {p: Committed(offset, "") for p, offset in self.inbox.positions.items()}
        anchor = self.place.inputs[0]
        offsets[anchor] = Committed(offsets[anchor].offset, self.pointer.model_dump_json())
        return offsets

    def snapshot(self) -> State:
        positions = [[*partition, offset] for partition, offset in self.inbox.positions.items()]
        pointer = self.pointer
        history = pointer.model_dump(include={"lineage", "sequence", "scope", "partitions"})
        stream = {
            "topic": self.task.settings.topic(self.place.inputs[0].role),
            "positions": positions,
        }
        return {"task": self.name, **history, **stream, **self.task.state()}
