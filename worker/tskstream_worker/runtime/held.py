"""What has been fetched from one partition and not yet released, and what is known of the rest."""

from typing import NamedTuple

import numpy as np

from tskstream.numerics.arrays import Ints
from tskstream_worker.codecs.records import Records
from tskstream_worker.runtime.clock import steady

NO_TIMES = np.empty(0, np.int64)
# A record's time is known only beside its successor, so with fewer the merge could not go on.
FEWEST_KEPT = 2


class Question(NamedTuple):
    """The broker was asked where the partition ends, when the inbox held records up to a time."""

    end: int = 0  # open transactions included
    believed: int = -(2**62)  # the latest time that had been borne out
    newest: int = -(2**62)  # the latest of all


class Held:
    def __init__(self, start: int) -> None:
        self.fetched = start  # after the last record fetched, or a known end
        self.is_at_end = False  # at the last fetch, there was no more that could be read
        self.is_full = False  # it is not being fetched
        self.blocked_at: int | None = None  # when an open transaction was found at `fetched`
        self.asked: Question | None = None  # what was unread then is not all here yet
        self.answered = Question()  # all that was unread then is here
        self.sizes, self.bytes = NO_TIMES, 0
        self._records: Records | None = None

    def __len__(self) -> int:
        return len(self.sizes)

    def add(self, records: Records) -> None:
        self.fetched = int(records.offsets[-1]) + 1
        self.is_at_end, self.blocked_at = False, None
        earlier = [self._records] if self._records else []
        sizes = np.concatenate((self.sizes, records.sizes()))
        self._keep(Records.concatenate([*earlier, records]), sizes)

    def note_end(self, end: int) -> None:
        if end > self.fetched:
            self.fetched, self.blocked_at = end, None
        self.is_at_end |= end == self.fetched

    def _keep(self, records: Records, sizes: Ints) -> None:
        self._records, self.sizes, self.bytes = records, sizes, int(sizes.sum())

    def times(self, previous: int, now: int) -> Ints:
        """Of the records that may go: the last waits for its successor, if there is one to read."""
        if not self._records:
            return NO_TIMES
        times = steady(self._records.times, previous, now)
        return times if self.is_at_end else times[:-1]

    def check_answer(self) -> None:
        waiting = self._records.offsets[-1] if self._records and not self.is_at_end else None
        if self.asked and self.asked.end <= (self.fetched if waiting is None else waiting):
            self.answered, self.asked = self.asked, None

    def take(self, times: Ints) -> Records:
        """The first records, with these as their times."""
        records, count = self._records, len(times)
        assert records is not None
        self._keep(records.take(slice(count, None)), self.sizes[count:])
        taken = records if count == len(records) else records.take(slice(count))
        taken.steady_times = times
        return taken

    def limit_to(self, share: int) -> None:
        """Fetching stops above the share, and starts again at half of it."""
        most = share // 2 if self.is_full else share
        self.is_full = len(self) >= FEWEST_KEPT and self.bytes > most

    def cut_to(self, share: int) -> bool:
        """Forget the records beyond the share, which are fetched again. Says if there were any."""
        count = max(FEWEST_KEPT, int(np.searchsorted(self.sizes.cumsum(), share, "right")))
        if not self._records or count >= len(self):
            return False
        self.fetched = int(self._records.offsets[count])
        self.is_at_end, self.blocked_at, self.is_full = False, None, True
        self._keep(self._records.take(slice(count)), self.sizes[:count])
        return True
