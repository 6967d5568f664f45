"""Finds a buffered event by its id. Events are numbered as they come, and leave in that order."""

import numpy as np

from tskstream.numerics.arrays import Bools, Ints, Ints32
from tskstream.numerics.jit import kernel

NOT_FOUND = -1


@kernel
def _bucket(event_id: int, size: int) -> int:
    return (event_id ^ (event_id >> 32)) & (size - 1)


@kernel
def _link(ids: Ints, newest: Ints, gaps: Ints32, start: int, stop: int) -> None:
    """Chain each event to the one before it in its bucket. Chains end where events have left."""
    size = len(ids)
    for number in range(start, stop):
        bucket = _bucket(ids[number % size], len(newest))
        gaps[number % size] = min(number - newest[bucket], size)
        newest[bucket] = number


@kernel
def _find(ids: Ints, newest: Ints, gaps: Ints32, first: int, wanted: Ints) -> Ints:
    size, found = len(ids), np.empty(len(wanted), np.int64)
    for i, event_id in enumerate(wanted):
        number = newest[_bucket(event_id, len(newest))]
        while number >= first and ids[number % size] != event_id:
            number -= gaps[number % size]
        found[i] = number if number >= first else NOT_FOUND
    return found


@kernel
def _first_since(times: Ints, first: int, end: int, time: int) -> int:
    while first < end and times[first % len(times)] < time:
        first += 1
    return first


class Index:
    """A ring of the events numbered from `first` up to `end`."""

    def __init__(self, first: int = 0) -> None:
        self.first = self.end = first
        self._ids, self._times = np.zeros(1, np.int64), np.zeros(1, np.int64)
        self._labelled = np.zeros(1, bool)
        self._gaps, self._newest = np.zeros(1, np.int32), np.full(1, NOT_FOUND)

    def __len__(self) -> int:
        return self.end - self.first

    def add(self, ids: Ints, times: Ints) -> None:
        if len(self) + len(ids) > len(self._ids):
            self._resize((len(self) + len(ids)) * 9 // 8 + 1024)
        places = np.arange(self.end, self.end + len(ids)) % len(self._ids)
        self._ids[places], self._times[places], self._labelled[places] = ids, times, False
        _link(self._ids, self._newest, self._gaps, self.end, self.end + len(ids))
        self.end += len(ids)

    def _resize(self, size: int) -> None:
        for name in ("_ids", "_times", "_labelled"):
            old = getattr(self, name)
            in_order = np.roll(old, -self.first)
            setattr(self, name, np.roll(np.resize(in_order, size), self.first))
        self._gaps = np.zeros(size, np.int32)
        self._newest = np.full(1 << (size // 2).bit_length() - 1, NOT_FOUND)
        _link(self._ids, self._newest, self._gaps, self.first, self.end)

    def find(self, ids: Ints) -> Ints:
        """The number of the latest event with each id."""
        return _find(self._ids, self._newest, self._gaps, self.first, ids)

    def first_since(self, time: int) -> int:
        return _first_since(self._times, self.first, self.end, time)

    def times(self, numbers: Ints) -> Ints:
        return self._times[numbers % len(self._ids)]

    def labelled(self, numbers: Ints) -> Bools:
        return self._labelled[numbers % len(self._ids)]

    def mark_labelled(self, numbers: Ints) -> None:
        self._labelled[numbers % len(self._ids)] = True
