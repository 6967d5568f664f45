"""Entries that are numbered as they come, leave in that order, and are found by their id."""

from typing import NamedTuple

import numpy as np

from tskstream.numerics.arrays import Ints, Ints32
from tskstream.numerics.jit import inlined, kernel

NOT_FOUND = -1
FIRST, END = range(2)


class Ring(NamedTuple):
    """The entry with a number is at that number modulo the size."""

    span: Ints  # (2) it holds the numbers from FIRST up to END
    ids: Ints  # (size × 2) digests
    times: Ints  # (size)
    marks: Ints32  # (size) whatever its owner keeps about each
    gaps: Ints32  # (size) back to the entry before it in its bucket
    newest: Ints  # (buckets) the number of each one's latest entry


def new_ring(first: int, size: int) -> Ring:
    buckets = 1 << (size // 2).bit_length() - 1
    return Ring(
        np.array([first, first]),
        np.zeros((size, 2), np.int64),
        np.zeros(size, np.int64),
        np.zeros(size, np.int32),
        np.zeros(size, np.int32),
        np.full(buckets, NOT_FOUND),
    )


def ring_of(first: int, ids: Ints, times: Ints, marks: Ints32, room: int = 0) -> Ring:
    """With room for that many more entries, and some to spare."""
    ring = new_ring(first, (len(ids) + room) * 9 // 8 + 1024)
    _push_all(ring, ids, times, marks)
    return ring


def entries(ring: Ring) -> tuple[Ints, Ints, Ints32]:
    """Copies of the ids, times and marks, in order."""
    places = np.arange(*ring.span) % len(ring.times)
    return ring.ids[places], ring.times[places], ring.marks[places]


def has_room(ring: Ring, count: int) -> bool:
    return bool(ring.span[END] - ring.span[FIRST] + count <= len(ring.times))


@inlined
def push(ring: Ring, high: int, low: int, time: int, mark: int) -> None:
    """There must be room. If the entry before has a later time, that was a stray."""
    number, size, bucket = ring.span[END], len(ring.times), high & (len(ring.newest) - 1)
    place, before = number % size, (number + size - 1) % size
    ring.times[before] = min(ring.times[before], time)
    ring.ids[place, 0], ring.ids[place, 1] = high, low
    ring.times[place], ring.marks[place] = time, mark
    ring.gaps[place] = min(number - ring.newest[bucket], size)
    ring.newest[bucket], ring.span[END] = number, number + 1


@kernel
def _push_all(ring: Ring, ids: Ints, times: Ints, marks: Ints32) -> None:
    for i in range(len(ids)):
        push(ring, ids[i, 0], ids[i, 1], times[i], marks[i])


@inlined
def find(ring: Ring, high: int, low: int) -> int:
    """The number of the latest entry with this id. A chain ends where entries have left."""
    number: int = ring.newest[high & (len(ring.newest) - 1)]
    while number >= ring.span[FIRST]:
        place = number % len(ring.times)
        if ring.ids[place, 0] == high and ring.ids[place, 1] == low:
            return number
        number -= ring.gaps[place]
    return NOT_FOUND
