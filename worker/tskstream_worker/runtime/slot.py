"""A task as it runs on this worker: its state, its place in the stream, and its pointer."""

import time
from dataclasses import dataclass, field

from tskstream.numerics.arrays import State
from tskstream.storage.packing import pack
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
    change: bytes | None = None  # for the next commit
    backlog: dict[Partition, int] = field(default_factory=dict)  # to learn before `pointer.open`
    logged_bytes: int = 0  # since the last checkpoint
    checkpoint_bytes: int = 0
    needs_checkpoint: bool = False  # at once, since what the pointer names would not rebuild it
    changed_at: float = field(default_factory=time.monotonic)  # first, since that checkpoint
    verified_at: float = -float("inf")  # when the store last had all of that checkpoint
    pruned_at: float = field(default_factory=time.monotonic)
    _logged_positions: dict[Partition, int] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.place.name

    @property
    def is_checkpointed(self) -> bool:
        return self.pointer.checkpoints[0].sequence == self.pointer.sequence

    def log(self, change: State) -> None:
        """With the positions that moved, so that it is of use even if the pointer is lost."""
        moved = self.inbox.positions.items() - self._logged_positions.items()
        self._logged_positions = dict(self.inbox.positions)
        self.change = pack(change | {"positions": [[*p, offset] for p, offset in sorted(moved)]})
        self.uncommitted = True

    def offsets(self) -> dict[Partition, Committed]:
        offsets = {p: Committed(offset, "") for p, offset in self.inbox.positions.items()}
        anchor = self.place.inputs[0]
        offsets[anchor] = Committed(offsets[anchor].offset, self.pointer.model_dump_json())
        return offsets

    def snapshot(self) -> State:
        whose = {"lineage", "sequence", "scope", "partitions", "cluster", "topics"}
        return {
            "task": self.name,
            "deployment": self.task.settings.name,
            **self.pointer.model_dump(mode="json", include=whose),
            "positions": [[*p, offset] for p, offset in self.inbox.positions.items()],
            "changelog": [self.pointer.changelog_partition, self.changelog_end],
            **self.task.state(),
        }
