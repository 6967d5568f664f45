"""How much a worker takes into one transaction, and how much it holds for later ones."""

from collections.abc import Iterable
from math import ceil

from tskstream_worker.kafka.cluster import Partition
from tskstream_worker.kafka.reader import Amount
from tskstream_worker.runtime.inbox import Inbox

# A record counts for more than its content, so these limit the number of records too.
FIRST_POLL_BYTES, MOST_POLL_BYTES = 64 << 10, 8 << 20
HELD_BYTES = 32 << 20  # in all of a worker's inboxes
WORK_SECONDS = 0.5  # so that the loop still turns briskly
COMMIT_SECONDS = 2  # a fifth of a transaction's life
# A broker lets a burst through before it enforces a quota, so doubling would overshoot by far.
_GROWTH = 1.25


class Pace:
    """Polls start small, grow while they are full and quick, and shrink when they are slow."""

    def __init__(self, max_poll: int) -> None:
        self._max_poll, self._bytes = max_poll, FIRST_POLL_BYTES
        self._taken, self._has_more = 0, False

    @property
    def limit(self) -> Amount:
        return Amount(self._max_poll, self._bytes)

    @property
    def intake(self) -> Amount:
        """To fetch. While records that are due are left over, it is less than can go."""
        return _part(self.limit, 0.5 if self._has_more else 1)

    def portion(self, inboxes: Iterable[Inbox]) -> Amount:
        """The most that each may release. What those with little do not need goes to the rest."""
        amounts = (inbox.amount for inbox in inboxes)
        needs = sorted(max(a.records / self._max_poll, a.bytes / self._bytes) for a in amounts)
        left = 1.0
        for served, need in enumerate(needs):
            if need > (even := left / (len(needs) - served)):
                return _part(self.limit, even)
            left -= need
        return self.limit

    def note_poll(self, taken: int, has_more: bool) -> None:
        """`taken` is in bytes."""
        self._taken, self._has_more = taken, has_more

    def note_times(self, work: float, commit: float) -> None:
        """Of the last poll, in seconds."""
        is_quick = work < WORK_SECONDS / 2 and commit < COMMIT_SECONDS / 2
        if commit > COMMIT_SECONDS and self._bytes > FIRST_POLL_BYTES:
            # No further, or a broker that is slow whatever it is sent would get next to nothing.
            self._shrink(COMMIT_SECONDS / commit / 2)
            self._bytes = max(self._bytes, FIRST_POLL_BYTES)
        elif work > WORK_SECONDS:
            self._shrink(0.5)
        elif is_quick and (self._has_more or 2 * self._taken > self._bytes):
            self._bytes = min(ceil(_GROWTH * self._bytes), MOST_POLL_BYTES)

    def note_abort(self) -> None:
        self._shrink(0.25)

    def _shrink(self, factor: float) -> None:
        """From the size of the last poll, unless that was too small to be the cause."""
        if self._taken:
            self._bytes = ceil(factor * min(self._bytes, max(self._taken, FIRST_POLL_BYTES)))
        self._taken = 0


def _part(amount: Amount, share: float) -> Amount:
    return Amount(max(1, int(amount.records * share)), int(amount.bytes * share))


def bound_held(inboxes: Iterable[Inbox], most: int = HELD_BYTES) -> list[Partition]:
    """Keep to `most` bytes, or two records a partition. Gives those to be fetched afresh."""
    partitions = {p: held for inbox in inboxes for p, held in inbox.held.items()}
    share, cut = most // max(4, len(partitions)), []
    excess = sum(held.bytes for held in partitions.values()) - most
    for partition in sorted(partitions, key=lambda p: -partitions[p].bytes) if excess > 0 else ():
        held = partitions[partition]
        before = held.bytes
        if excess > 0 and held.cut_to(share):
            excess -= before - held.bytes
            cut.append(partition)
    for held in partitions.values():
        held.limit_to(share)
    return cut
