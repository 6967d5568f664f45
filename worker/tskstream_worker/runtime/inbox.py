"""Holds what has been fetched for a task, and releases its inputs merged by record time."""

from collections.abc import Callable, Collection, Iterable
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from tskstream.numerics.arrays import Ints
from tskstream_worker.codecs.records import Records
from tskstream_worker.kafka.cluster import Partition
from tskstream_worker.kafka.reader import Amount, Polled
from tskstream_worker.runtime.clock import Clock
from tskstream_worker.runtime.held import Held, Question
from tskstream_worker.settings.schema import Role
from tskstream_worker.tasks.base import ENDLESS

# The ends of partitions, with open transactions included or not.
FindEnds = Callable[[Collection[Partition], bool], dict[Partition, int]]
Times = dict[Partition, Ints]


class Frontier(NamedTuple):
    """A place in the merged order."""

    time: int
    rank: int  # of the partition, which breaks ties


_OPEN = Frontier(ENDLESS, 0)


class Inbox:
    """Releases by time and then in the order of `starts`, wherever fetches and polls are cut.

    No record goes while an earlier one may be unread. When the broker says that a partition has
    none, the others may go `lead` ms past what was held then, before it is asked again.
    """

    def __init__(self, starts: dict[Partition, int], lead: int, clock: Clock | None = None) -> None:
        """It moves `clock` as it moves `positions`, so the two must be committed together."""
        self.positions = dict(starts)  # after the last record released
        self.held = {partition: Held(start) for partition, start in starts.items()}
        self.has_more = False  # the last release left records that were due
        self.is_stepping = False  # it stopped at `until`, and is to be processed even if empty
        self.time_reached = 0  # how far the task's time may go with the last release
        self._lead, self._clock, self._now = lead, clock or Clock(), 0
        self._ranks = {partition: rank for rank, partition in enumerate(starts)}
        self._awaited: Partition | None = None

    @property
    def amount(self) -> Amount:
        held = self.held.values()
        return Amount(sum(map(len, held)), sum(each.bytes for each in held))

    @property
    def waiting_for(self) -> str | None:
        """What holds back the task's records, or its time."""
        for (role, number), held in self.held.items():
            if held.blocked_at is not None:
                return f"an open transaction on {role}[{number}], at offset {held.fetched}"
        if partition := self._awaited:
            return f"unread records of {partition.role}[{partition.number}]"
        return None

    @property
    def blocked_ms(self) -> int:
        """For how long one open transaction has been holding back its time."""
        since = [held.blocked_at for held in self.held.values() if held.blocked_at is not None]
        return self._now - min(since, default=self._now)

    def wanted(self) -> dict[Partition, int]:
        return {p: held.fetched for p, held in self.held.items() if not held.is_full}

    def receive(self, polled: Polled, now: int) -> None:
        self._now = now
        self.has_more = self.is_stepping = False  # for a task that cannot work gets no release
        for partition in polled.records.keys() & self.held.keys():
            self.held[partition].add(polled.records[partition])
        for partition in polled.ends.keys() & self.held.keys():
            self.held[partition].note_end(polled.ends[partition])

    def pass_markers(self) -> bool:
        """Move past the commit markers at partitions' ends, and say if there were any.

        Retention removes markers too, and an offset left before one would look like lost input.
        """
        ends = {p: held.fetched for p, held in self.held.items() if not len(held)}
        has_moved = not ends.items() <= self.positions.items()
        self.positions |= ends
        return has_moved

    def release(
        self, most: Amount, find_ends: FindEnds, room: int = 0, until: int = ENDLESS
    ) -> dict[Role, Records]:
        """Up to `room` records, though no feedback, may pass an open transaction. Time does not.

        Records that would move time past `until` wait, and time goes that far without them.
        """
        self.has_more, self.is_stepping, self._awaited = False, False, None
        if not (times := self._times()):
            return {}
        frontiers: dict[Partition, Frontier] = {}
        if len(self.held) > 1:
            self._ask(times, find_ends)
            times = self._times()
            frontiers = self._frontiers(times)
        limit = min(frontiers.values(), default=_OPEN)
        passing = min(
            (at for p, at in frontiers.items() if self.held[p].blocked_at is None), default=_OPEN
        )
        counts = {p: self._count_up_to(limit, p, times[p]) for p in times}
        for p in times if passing > limit else ():
            if p.role != "feedback":
                counts[p] = max(counts[p], min(room, self._count_up_to(passing, p, times[p])))
        if any(counts[p] < len(times[p]) for p in times):
            self._awaited = min(frontiers, key=frontiers.__getitem__)
        if not (counts := self._earliest(counts, times, most)):
            return {}
        if limit.time > until and self._would_pass(until, counts, times):
            self.has_more = self.is_stepping = True
            early = {p: int((times[p][:count] <= until).sum()) for p, count in counts.items()}
            if not (counts := {p: count for p, count in early.items() if count}):
                self.time_reached = until
                return {}
        self._move_clock(self._clock, counts, times)
        self.time_reached = min(self._clock.time, limit.time)
        released: dict[Role, list[Records]] = {}
        for partition, count in counts.items():
            records = self.held[partition].take(times[partition][:count])
            self.positions[partition] = int(records.offsets[-1]) + 1
            released.setdefault(partition.role, []).append(records)
        return {role: _merged(parts) for role, parts in released.items()}

    def _times(self) -> Times:
        reached, now = self._clock.reached, self._now
        times = {p: held.times(reached.get(p.role, 0), now) for p, held in self.held.items()}
        return {partition: own for partition, own in times.items() if len(own)}

    def _believed(self, partition: Partition, times: Times) -> int:
        """The time that the partition is known to have reached."""
        place = -2 if self.held[partition].is_at_end else -1
        if len(times.get(partition, ())) >= -place:
            return int(times[partition][place])
        return self._clock.reached.get(partition.role, 0)

    def _frontiers(self, times: Times) -> dict[Partition, Frontier]:
        """For each partition, how far the merge can go without more of it."""
        newest, frontiers = _newest(times.values()), {}
        for partition, held in self.held.items():
            held.check_answer()
            time = max(self._believed(partition, times), held.answered.believed + self._lead)
            # An answer covers a time that may be a stray only while that record is held.
            time = ENDLESS if held.answered.newest == newest >= time else time
            frontiers[partition] = Frontier(time, self._ranks[partition])
        return frontiers

    def _ask(self, times: Times, find_ends: FindEnds) -> None:
        """About partitions that hold the merge up. An end seen earlier may predate an outage."""
        frontiers, newest = self._frontiers(times), _newest(times.values())
        unfinished = [at.time for p, at in frontiers.items() if not self.held[p].is_at_end]
        needed = min([newest, *unfinished])
        quiet = {
            p: held
            for p, held in self.held.items()
            if held.is_at_end and held.blocked_at is None and frontiers[p].time <= needed
        }
        if not quiet:
            return
        believed = max(self._believed(partition, times) for partition in self.held)
        unread = []
        for partition, end in find_ends(quiet, True).items():
            held, question = quiet[partition], Question(end, believed, newest)
            if end <= held.fetched:
                held.asked = question
            else:
                # The earlier question stands, or a producer that is never idle would outrun them.
                held.asked = held.asked or question
                unread.append(partition)
        for partition, end in (find_ends(unread, False) if unread else {}).items():
            if end <= quiet[partition].fetched:
                quiet[partition].blocked_at = self._now
            else:
                quiet[partition].is_at_end = False

    def _count_up_to(self, limit: Frontier, partition: Partition, times: Ints) -> int:
        last = limit.time if self._ranks[partition] <= limit.rank else limit.time - 1
        return int(np.searchsorted(times, last, "right"))

    def _earliest(
        self, due: dict[Partition, int], times: Times, most: Amount
    ) -> dict[Partition, int]:
        """How many of each partition's due records are the first that fit. One always does."""
        counts = {p: min(count, most.records) for p, count in due.items() if count}
        sizes = [self.held[p].sizes[:count] for p, count in counts.items()]
        if sum(counts.values()) > most.records or sum(map(np.sum, sizes)) > most.bytes:
            merged = np.concatenate([times[p][:count] for p, count in counts.items()])
            order = np.argsort(merged, kind="stable")[: most.records]
            fitting = np.searchsorted(np.concatenate(sizes)[order].cumsum(), most.bytes, "right")
            owners = np.repeat(np.arange(len(counts)), list(counts.values()))
            taken = np.bincount(owners[order[: max(1, int(fitting))]]).tolist()
            counts = {p: count for p, count in zip(counts, taken, strict=False) if count}
        self.has_more = sum(counts.values()) < sum(due.values())
        return counts

    def _would_pass(self, until: int, counts: dict[Partition, int], times: Times) -> bool:
        if all(times[p][count - 1] <= until for p, count in counts.items()):
            return False
        self._move_clock(trial := deepcopy(self._clock), counts, times)
        return trial.time > until

    def _move_clock(self, clock: Clock, counts: dict[Partition, int], times: Times) -> None:
        """The last record of all is released at once, but moves time only when another follows."""
        last = max(reversed(counts), key=lambda p: times[p][counts[p] - 1])
        time = int(times[last][counts[last] - 1])
        is_followed = counts[last] < len(self.held[last]) or any(
            own[-1] >= time and counts.get(p, 0) < len(own) for p, own in times.items()
        )
        for partition, count in counts.items():
            if believed := count - (partition == last and not is_followed):
                clock.advance(partition.role, int(times[partition][believed - 1]))
        if sum(counts.values()) == 1:
            clock.advance(last.role, min(clock.claimed, time))
        clock.claimed = 0 if is_followed else time


def _newest(times: Iterable[Ints]) -> int:
    return max((int(own[-1]) for own in times), default=0)


def _merged(parts: list[Records]) -> Records:
    records = Records.concatenate(parts)
    return records if len(parts) == 1 else records.take(np.argsort(records.clock, kind="stable"))
