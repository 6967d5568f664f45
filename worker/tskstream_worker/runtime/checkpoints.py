"""Takes checkpoints of committed state, uploads them off the poll loop, and prunes old ones."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from datetime import timedelta
from typing import NamedTuple

from tskstream.storage.files import seal
from tskstream_worker.background import in_background
from tskstream_worker.errors import Unavailable
from tskstream_worker.monitoring.logs import log, warn_sparingly
from tskstream_worker.runtime.pointer import Checkpoint
from tskstream_worker.runtime.slot import Slot
from tskstream_worker.runtime.store import Store, Stored, object_path

# About half a second of replay. A larger checkpoint waits for as much change as its own size.
CHANGELOG_BYTES = 16 << 20
RETRY_SECONDS, PRUNE_SECONDS = 3, 60
# A learner keeps the first checkpoint of each period, for as long as is given beside it.
HISTORY = (
    (timedelta(minutes=5), timedelta(hours=1)),
    (timedelta(hours=1), timedelta(days=2)),
    (timedelta(days=1), timedelta(days=30)),
)


class Upload(NamedTuple):
    slot: Slot
    checkpoint: Checkpoint
    logged_bytes: int
    done: Future[None]


class Checkpoints:
    """One upload at a time, which bounds the memory that snapshots take."""

    def __init__(self, store: Store, interval_seconds: float) -> None:
        self._store, self._interval = store, interval_seconds
        self._upload: Upload | None = None
        self._retry_at = 0.0
        self.failures = 0

    def start_due(self, slots: Iterable[Slot], all_due: bool = False) -> bool:
        """Call between commits, when every slot is as committed. Says if an upload is running."""
        if self._upload is None and time.monotonic() >= self._retry_at:
            changed = [slot for slot in slots if not slot.is_checkpointed]
            if due := [slot for slot in changed if all_due or self._is_due(slot)]:
                slot = min(due, key=lambda slot: slot.changed_at)
                checkpoint, upload = self.prepare(slot)
                self._upload = Upload(slot, checkpoint, slot.logged_bytes, in_background(upload))
        return self._upload is not None

    def _is_due(self, slot: Slot) -> bool:
        is_old = time.monotonic() - slot.changed_at >= self._interval
        return is_old or slot.logged_bytes >= max(CHANGELOG_BYTES, slot.checkpoint_bytes)

    def prepare(self, slot: Slot) -> tuple[Checkpoint, Callable[[], None]]:
        """Snapshot the slot now. The function uploads it, and may run on another thread."""
        name, pointer, parts = slot.name, slot.pointer, slot.task.parts()
        checkpoint = Checkpoint(pointer.sequence, slot.changelog_end, slot.task.first_part)
        sealed = seal(slot.snapshot())
        slot.checkpoint_bytes = len(sealed)
        slot.stored_parts &= parts.keys()
        committed = None
        if time.monotonic() - slot.pruned_at >= PRUNE_SECONDS:
            committed, slot.pruned_at = list(pointer.checkpoints), time.monotonic()

        def upload() -> None:
            for number in sorted(parts.keys() - slot.stored_parts):
                self._store.put(
                    object_path(name, pointer.lineage, number, True), seal(parts[number])
                )
                slot.stored_parts.add(number)
            self._store.put(object_path(name, pointer.lineage, checkpoint.sequence), sealed)
            if committed:
                self._prune(slot, committed)

        return checkpoint, upload

    def collect(self, seconds: float = 0) -> None:
        """Point a slot to its finished upload. The next commit makes that count."""
        if self._upload is None or not wait([self._upload.done], seconds).done:
            return
        (slot, checkpoint, logged_bytes, done), self._upload = self._upload, None
        try:
            done.result()
        except Unavailable as error:
            self.failures += 1
            self._retry_at = time.monotonic() + RETRY_SECONDS
            warn_sparingly("checkpoint failed; the changelog covers it", error=str(error))
            return
        slot.pointer.add(checkpoint)
        slot.logged_bytes -= logged_bytes
        slot.changed_at, slot.uncommitted = time.monotonic(), True
        log.debug("checkpoint", task=slot.name, sequence=checkpoint.sequence)

    def _prune(self, slot: Slot, committed: list[Checkpoint]) -> None:
        try:
            stored = self._store.objects(f"{slot.name}/{slot.pointer.lineage}")
            if old := prunable(stored, committed, keep_history=slot.task.holds_models):
                self._store.delete([each.path for each in old])
        except Unavailable as error:
            warn_sparingly("old checkpoints were not pruned", error=str(error))


def prunable(stored: list[Stored], committed: list[Checkpoint], keep_history: bool) -> list[Stored]:
    """Only ancestors of a committed pointer, so that even a fenced worker does no harm."""
    first_part = committed[-1].first_part
    parts = [each for each in stored if each.is_part and each.number < first_part]
    older = [each for each in stored if not each.is_part and each.number < committed[-1].sequence]
    kept: dict[object, Stored] = {}
    for each in older if keep_history else ():
        for period, lifetime in HISTORY:
            if stored[-1].time - each.time < lifetime:
                kept.setdefault((period, each.time.timestamp() // period.total_seconds()), each)
    return parts + [each for each in older if each not in kept.values()]
