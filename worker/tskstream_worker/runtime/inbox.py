"""Holds what has been fetched for a task, and releases its inputs merged by record time."""

from collections.abc import Callable, Collection

import numpy as np

from tskstream_worker.codecs.records import Records
from tskstream_worker.kafka.cluster import Partition
from tskstream_worker.kafka.reader import Polled
from tskstream_worker.runtime.clock import BEFORE_ALL, steady
from tskstream_worker.settings.schema import Role

MOST_HELD = 8000  # records of one partition; with more, it is not fetched
FindEnds = Callable[[Collection[Partition]], dict[Partition, int]]


class Inbox:
    """No input runs more than `lead` ms ahead of another, unless that one has nothing unread."""

    def __init__(self, starts: dict[Partition, int], lead: int) -> None:
        self.positions = dict(starts)  # after the last record released
        self._fetched = dict(starts)  # after the last record fetched, or a known end
        self._lead = lead
        self.has_more = False  # the last release left records that were due
        self._held: dict[Partition, Records] = {}
        self._clocks = dict.fromkeys(starts, BEFORE_ALL)  # the time of the last record fetched
        self._frontiers = dict(self._clocks)  # no record before this time is to come

    def wanted(self) -> dict[Partition, int]:
        full = [p for p, records in self._held.items() if len(records) > MOST_HELD]
        return {p: offset for p, offset in self._fetched.items() if p not in full}

    def receive(self, polled: Polled, now: int) -> None:
        for partition in polled.records.keys() & self._fetched.keys():
            records = polled.records[partition]
            self._fetched[partition] = int(records.offsets[-1]) + 1
            records.steady_times = steady(records.times, self._clocks[partition], now)
            self._clocks[partition] = int(records.clock[-1])
            self._frontiers[partition] = self._clocks[partition]
            earlier = [self._held[partition]] if partition in self._held else []
            self._held[partition] = Records.concatenate([*earlier, records])
        for partition in polled.ends.keys() & self._fetched.keys():
            self._fetched[partition] = max(self._fetched[partition], polled.ends[partition])

    def pass_markers(self) -> bool:
        """Move past the commit markers at partitions' ends, and say if there were any.

        Retention removes markers too, and an offset left before one would look like lost input.
        """
        ends = {p: offset for p, offset in self._fetched.items() if p not in self._held}
        has_moved = not ends.items() <= self.positions.items()
        self.positions |= ends
        return has_moved

    def release(self, most: int, find_ends: FindEnds) -> dict[Role, Records]:
        self.has_more = False
        if not self._held:
            return {}
        counts = self._counts(most, self._limit(find_ends))
        released: dict[Role, list[Records]] = {}
        for (partition, records), count in zip(list(self._held.items()), counts, strict=True):
            if not count:
                continue
            if count < len(records):
                self._held[partition] = records.take(slice(count, None))
                records = records.take(slice(count))
            else:
                del self._held[partition]
            self.positions[partition] = int(records.offsets[-1]) + 1
            released.setdefault(partition.role, []).append(records)
        return {role: _merged(parts) for role, parts in released.items()}

    def _counts(self, most: int, limit: int) -> list[int]:
        """How many of each held partition's records are among the `most` earliest up to `limit`."""
        clocks = [records.clock for records in self._held.values()]
        counts = [int(np.searchsorted(clock, limit, side="right")) for clock in clocks]
        self.has_more = sum(counts) > most
        if not self.has_more:
            return counts
        due = [clock[: min(count, most)] for clock, count in zip(clocks, counts, strict=True)]
        owners = np.repeat(np.arange(len(due)), list(map(len, due)))
        earliest = owners[np.argsort(np.concatenate(due), kind="stable")[:most]]
        return list(map(int, np.bincount(earliest, minlength=len(due))))

    def _limit(self, find_ends: FindEnds) -> int:
        newest = max(self._frontiers[partition] for partition in self._held)
        behind = [
            partition
            for partition, frontier in self._frontiers.items()
            if frontier + self._lead < newest and partition not in self._held
        ]
        # The broker is asked afresh: an end seen earlier may be from before an outage.
        for partition, end in (find_ends(behind) if behind else {}).items():
            if self._fetched[partition] >= end:
                self._frontiers[partition] = newest
        return min(self._frontiers.values()) + self._lead


def _merged(parts: list[Records]) -> Records:
    records = Records.concatenate(parts)
    return records if len(parts) == 1 else records.take(np.argsort(records.clock, kind="stable"))
