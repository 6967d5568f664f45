"""What a commit says about a task's state. It travels in the metadata of one of its offsets."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import orjson
from pydantic import BaseModel

from tskstream.storage.errors import NewerFile
from tskstream.storage.migrations import current_version, upgraded
from tskstream_worker.errors import Fatal
from tskstream_worker.kafka.identity import UNKNOWN, Identity, Topic, what_happened
from tskstream_worker.runtime.clock import Clock
from tskstream_worker.settings.schema import Role

POINTER_FORMAT = current_version("pointer")
CHECKPOINTS_KEPT = 3
WAY_OUT = "stop the workers and run `tskstream restore"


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
    cluster: str = UNKNOWN
    topics: dict[Role, Topic] = {}  # the deployment's inputs, to which all its offsets belong
    clock: Clock = Clock()  # the inbox's, which moves it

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
        older = [each for each in self.checkpoints if each.sequence < checkpoint.sequence]
        self.checkpoints = [checkpoint, *older][:CHECKPOINTS_KEPT]


def refuse_other_topics(identity: Identity, known: Mapping[Role, Topic]) -> None:
    """A position in one topic would skip the start of another."""
    for role in identity.replaced(known):
        raise Fatal(
            f"{what_happened(role, known[role], identity.topics[role])}, so the offsets reached do "
            "not apply. To keep the model and read the new topic from its start, "
            f"{WAY_OUT} current`"
        )
