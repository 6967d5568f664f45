"""Partitions in memory, which an inbox fetches from in whatever pieces a test chooses."""

import numpy as np

from tests.streams import as_bytes
from tests.worker.driver import START
from tskstream_worker.codecs.records import Records
from tskstream_worker.kafka.cluster import Partition
from tskstream_worker.kafka.reader import Amount, Polled

EVENTS, FEEDBACK = Partition("events", 0), Partition("feedback", 0)
NOW = START + 10**11
ALL = Amount(10**6, 10**12)


class Partitions:
    """Times count from START."""

    def __init__(self, *partitions):
        self.rows = {partition: [] for partition in partitions}
        self.open_from = {}  # the first offset of a partition's open transaction
        self.requests = 0

    @property
    def starts(self):
        return dict.fromkeys(self.rows, 0)

    def send(self, partition, times, messages=None, keys=None, commit=True):
        if not commit:
            self.open_from.setdefault(partition, len(self.rows[partition]))
        blanks = [None] * len(times)
        values = map(as_bytes, messages or blanks)
        self.rows[partition] += zip(times, keys or blanks, values, strict=True)

    def commit(self, partition):
        del self.open_from[partition]

    def _end(self, partition, uncommitted=False):
        end = len(self.rows[partition])
        return end if uncommitted else self.open_from.get(partition, end)

    def find_ends(self, partitions, uncommitted):
        self.requests += 1
        return {partition: self._end(partition, uncommitted) for partition in partitions}

    def fetch(self, inbox, partition, count=10**6, tells_end=True):
        if (start := inbox.wanted().get(partition)) is None:
            return
        stop, polled = min(start + count, self._end(partition)), Polled({}, {})
        if stop > start:
            times, keys, values = map(list, zip(*self.rows[partition][start:stop], strict=True))
            numbers, offsets = np.full(len(times), partition.number), np.arange(start, stop)
            columns = numbers, offsets, START + np.array(times), keys, values
            polled.records[partition] = Records(partition.role, *columns)
        if tells_end and stop == self._end(partition):
            polled.ends[partition] = stop
        inbox.receive(polled, NOW)

    def poll(self, inbox, most=ALL, room=0):
        """Fetch all that there is, and release."""
        for partition in self.rows:
            self.fetch(inbox, partition)
        return inbox.release(most, self.find_ends, room)

    def is_read_by(self, inbox):
        return all(inbox.positions[partition] == len(rows) for partition, rows in self.rows.items())
