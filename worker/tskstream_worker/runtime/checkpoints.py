"""Takes checkpoints of committed state, uploads them off the poll loop, and prunes old ones."""

import time
from collections.abc import Callable, Iterable, Set
from concurrent.futures import Future, wait
from datetime import timedelta
from functools import partial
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


class Job(NamedTuple):
    slot: Slot
    checkpoint: Checkpoint | None  # None if it only looks whether the last one is still there
    logged_bytes: int
    began: float
    done: Future[None]


class Incomplete(Unavailable):
    """The store lacks some of a checkpoint."""


class Checkpoints:
    """One upload at a time, which bounds the memory that snapshots take."""

    def __init__(self, store: Store, interval_seconds: float) -> None:
        self._store, self._interval = store, interval_seconds
        self._job: Job | None = None
        self._retry_at = 0.0
        self._finishing_since: float | None = None
        self.failures = 0

    def start_due(self, slots: Iterable[Slot], all_due: bool = False) -> bool:
        """Call between commits, when every slot is as committed. Says if a job is running."""
        now = time.monotonic()
        if all_due and self._finishing_since is None:  # the last chance, even after a failure
            self._finishing_since, self._retry_at = now, 0
        if self._job is None and now >= self._retry_at:
            since = self._finishing_since or now - self._interval
            if due := [slot for slot in slots if _is_due(slot, since)]:
                slot = min(due, key=lambda slot: (not slot.needs_checkpoint, slot.changed_at))
                is_stored = slot.is_checkpointed and not slot.needs_checkpoint
                checkpoint, work = (None, self._verifier(slot)) if is_stored else self.prepare(slot)
                self._job = Job(slot, checkpoint, slot.logged_bytes, now, in_background(work))
        return self._job is not None

    def prepare(self, slot: Slot) -> tuple[Checkpoint, Callable[[], None]]:
        """Snapshot the slot now. The function uploads it, and may run on another thread."""
        name, pointer, parts = slot.name, slot.pointer, slot.task.parts()
        checkpoint = Checkpoint(pointer.sequence, slot.changelog_end, slot.task.first_part)
        sealed = seal(slot.snapshot())
        slot.checkpoint_bytes, slot.needs_checkpoint = len(sealed), False
        committed = None
        if time.monotonic() - slot.pruned_at >= PRUNE_SECONDS:
            committed, slot.pruned_at = list(pointer.checkpoints), time.monotonic()

        def upload() -> None:
            # The store is asked, since it may have lost what it was given before.
            there = self._numbers(slot, is_part=True) if parts else set()
            for number in sorted(parts.keys() - there):
                path = object_path(name, pointer.lineage, number, is_part=True)
                self._store.put(path, seal(parts[number]))
            self._store.put(object_path(name, pointer.lineage, checkpoint.sequence), sealed)
            if parts:
                self._verify(slot, checkpoint.sequence, parts.keys())
            if committed:
                self._prune(slot, committed)

        return checkpoint, upload

    def _verifier(self, slot: Slot) -> Callable[[], None]:
        """An idle task takes no new checkpoint, so nothing else would notice a lost one."""
        return partial(self._verify, slot, slot.pointer.sequence, set(slot.task.parts()))

    def _verify(self, slot: Slot, sequence: int, parts: Set[int]) -> None:
        has_parts = not parts or parts <= self._numbers(slot, is_part=True)
        if not has_parts or sequence not in self._numbers(slot, is_part=False):
            raise Incomplete(f"{self._store.url} has lost a checkpoint of {slot.name}")

    def _numbers(self, slot: Slot, is_part: bool) -> set[int]:
        stored = self._store.objects(f"{slot.name}/{slot.pointer.lineage}")
        return {each.number for each in stored if each.is_part == is_part}

    def collect(self, seconds: float = 0) -> None:
        """Point a slot to its finished upload. The next commit makes that count."""
        if self._job is None or not wait([self._job.done], seconds).done:
            return
        (slot, checkpoint, logged_bytes, began, done), self._job = self._job, None
        try:
            done.result()
        except Unavailable as error:
            is_incomplete = isinstance(error, Incomplete)
            slot.needs_checkpoint |= is_incomplete or checkpoint is not None
            if not is_incomplete or (checkpoint and self._finishing_since is None):
                self._retry_at = time.monotonic() + RETRY_SECONDS
            self.failures += 1
            warn_sparingly("checkpoint failed, and will be taken again", error=str(error))
            return
        slot.verified_at = time.monotonic()
        if checkpoint:
            slot.pointer.add(checkpoint)
            slot.logged_bytes -= logged_bytes
            slot.changed_at, slot.uncommitted = began, True
            log.debug("checkpoint", task=slot.name, sequence=checkpoint.sequence)

    def _prune(self, slot: Slot, committed: list[Checkpoint]) -> None:
        try:
            stored = self._store.objects(f"{slot.name}/{slot.pointer.lineage}")
            if old := prunable(stored, committed, keep_history=slot.task.holds_models):
                self._store.delete([each.path for each in old])
        except Unavailable as error:
            warn_sparingly("old checkpoints were not pruned", error=str(error))


def _is_due(slot: Slot, since: float) -> bool:
    """For a checkpoint, or else for a look at the last one."""
    if slot.needs_checkpoint:
        return True
    if slot.is_checkpointed:
        return slot.verified_at < since
    is_long = slot.logged_bytes >= max(CHANGELOG_BYTES, slot.checkpoint_bytes)
    return is_long or slot.changed_at <= since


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
