"""The order of a commit: outputs, changes, the model and offsets, all or none."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tskstream_worker.codecs.records import Output
from tskstream_worker.kafka.writer import Writer
from tskstream_worker.runtime.chunks import Whole, cut
from tskstream_worker.runtime.slot import Slot

_SMALL = 4096  # such a change is mostly names, and is worth compressing


def commit(writer: Writer, credential: Any, slots: Sequence[Slot], outputs: list[Output]) -> None:
    """Every slot's offsets go in, moved or not: that is what fences a worker that has lost it."""
    changes = {slot: _log_change(slot) for slot in slots if slot.change is not None}
    offsets = {partition: at for slot in slots for partition, at in slot.offsets().items()}
    with writer.transaction():
        for slot, change in changes.items():
            writer.send(change, on_delivery=partial(_note_offset, slot))
        for output in outputs:
            writer.send(output)
        writer.send_offsets(offsets, credential)
    for slot in slots:
        slot.uncommitted = False


def _log_change(slot: Slot) -> Output:
    assert slot.change is not None
    pointer, content, slot.change = slot.pointer, slot.change, None
    if slot.is_checkpointed:
        slot.changed_at = time.monotonic()
    pointer.sequence += 1
    slot.logged_bytes += len(content)
    chunks = cut(Whole(pointer.lineage, pointer.sequence, content, len(content) < _SMALL))
    partitions = np.full(len(chunks), pointer.changelog_partition)
    return Output("changelog", partitions, [slot.name.encode()] * len(chunks), chunks)


def _note_offset(slot: Slot, offset: int) -> None:
    slot.needs_checkpoint |= offset < slot.changelog_end  # the topic has been made again
    slot.changelog_end = offset + 1
