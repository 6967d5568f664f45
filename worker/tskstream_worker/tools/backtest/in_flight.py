"""A table's labels as feedback, each held back until it is due."""

import numpy as np

from tskstream.batches.events import NO_LABEL, Events, Label
from tskstream.numerics.arrays import Ints
from tskstream_worker.codecs.records import pick
from tskstream_worker.tasks.join.matcher import Feedback
from tskstream_worker.tasks.join.meeting import Arrivals


class InFlight:
    def __init__(self, delay: int, counts_rows_in_time: bool) -> None:
        """`counts_rows_in_time`: the delay is in rows, and the join goes by the rows' times."""
        self._delay, self._counts_rows_in_time = delay, counts_rows_in_time
        self._ids, self._due = np.empty((0, 2), np.int64), np.empty(0, np.int64)
        self._labels: list[Label] = []
        self._last_time = 0

    def send(
        self, events: Events, arrivals: Arrivals, rows: Ints, clock: Ints
    ) -> tuple[Feedback, Ints]:
        """Take the labels of these rows, and give all that come before the page's last row.

        With them comes how many of the page's rows precede each, since rows may share a time.
        """
        assert events.label is not None
        rows = rows[events.label[rows] != NO_LABEL]
        self._ids = np.concatenate((self._ids, arrivals.ids[rows]))
        self._due = np.concatenate((self._due, clock[rows] + self._delay))
        self._labels += pick(events.labels, events.label[rows].astype(np.int64))
        times = self._due[: np.searchsorted(self._due, clock[-1])]
        after = np.searchsorted(clock, times, "right")
        if self._counts_rows_in_time:
            times = np.append(self._last_time, arrivals.times)[after]
        self._last_time = int(arrivals.times[-1])
        return self._release(times), after

    def rest(self) -> Feedback:
        if self._counts_rows_in_time:
            return self._release(np.full(len(self._due), self._last_time))
        return self._release(self._due)

    def _release(self, times: Ints) -> Feedback:
        count = len(times)
        feedback = Feedback(self._ids[:count], times, self._labels[:count])
        self._ids, self._due = self._ids[count:], self._due[count:]
        del self._labels[:count]
        return feedback
