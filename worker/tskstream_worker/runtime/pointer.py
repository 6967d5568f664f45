"""What a commit says about a task's state. It travels in the metadata of one of its offsets."""

from typing import NamedTuple, Self

import orjson
from pydantic import BaseModel

from tskstream.storage.errors import NewerFile
from tskstream.storage.migrations import current_version, upgraded
from tskstream_worker.errors import Fatal

POINTER_FORMAT = current_version("pointer")
CHECKPOINTS_KEPT = 3


class Checkpoint(NamedTuple):
    sequence: int  # 0 is the empty state, which needs no object
    changelog_offset: int  # the changes after it are at or past this offset
    first_part: int = 0  # it needs no part with a lower number


class Pointer(BaseModel):
    tskstream: int = POINTER_FORMAT
    lineage: str
    sequence: int  # of the last change
    changelog_partition: int
    checkpoints: list[Checkpoint]  # newest first
    scope: str
    partitions: int  # of `events`
    open: bool  # a learner has taken in its first backlog, so scoring may begin

    @classmethod
    def parse(cls, metadata: str) -> Self | None:
        if not metadata.startswith('{"tskstream":'):
            return None
        try:
            stored = orjson.loads(metadata)
            version = stored.pop("tskstream")
            return cls(**upgraded("pointer", stored, version))
        except (ValueError, NewerFile):
            raise Fatal("a later release has committed to this group: upgrade tskstream") from None

    def add(self, checkpoint: Checkpoint) -> None:
        self.checkpoints = [checkpoint, *self.checkpoints][:CHECKPOINTS_KEPT]
