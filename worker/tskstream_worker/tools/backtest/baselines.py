"""What guessing the last label, or the commonest, would get, with labels as late as the model's."""

import numpy as np

from tskstream.numerics.arrays import Ints, padded
from tskstream.numerics.jit import kernel

NAMES = ("no_change", "majority")
_NO_CHANGE, _MAJORITY = range(2)


@kernel
def _guess(
    waiting: Ints, earlier: int, clock: Ints, counts: Ints, current: Ints, guesses: Ints
) -> int:
    """`waiting` has (due, key, class) for `earlier` rows, then these. Returns how many came."""
    arrived = 0
    for row in range(len(clock)):
        while arrived < earlier + row and waiting[arrived, 0] < clock[row]:
            key, label = waiting[arrived, 1], waiting[arrived, 2]
            arrived += 1
            if label >= 0:
                counts[key, label] += 1
                leader = current[key, _MAJORITY]
                current[key, _NO_CHANGE] = label
                if leader < 0 or counts[key, label] > counts[key, leader]:
                    current[key, _MAJORITY] = label
        for which in range(2):
            guesses[row, which] = current[waiting[earlier + row, 1], which]
    return arrived


class Baselines:
    def __init__(self, delay: int) -> None:
        self._delay = delay or -1  # with none, a label is in time for a row of the same instant
        self._waiting = np.empty((0, 3), np.int64)
        self._counts = np.zeros((1, 1), np.int64)
        self._current = np.full((1, len(NAMES)), -1)

    def guess(self, clock: Ints, keys: Ints, taught: Ints) -> Ints:
        """Each row's class by each baseline, or -1. `taught` is -1 where nothing is learnt."""
        size = np.maximum(self._counts.shape, (keys.max() + 1, taught.max() + 1)).tolist()
        self._counts = padded(self._counts, tuple(size))
        self._current = padded(self._current, (size[0], len(NAMES)), -1)
        earlier, guesses = len(self._waiting), np.empty((len(clock), len(NAMES)), np.int64)
        waiting = np.r_[self._waiting, np.c_[clock + self._delay, keys, taught]]
        arrived = _guess(waiting, earlier, clock, self._counts, self._current, guesses)
        self._waiting = waiting[arrived:]
        return guesses
