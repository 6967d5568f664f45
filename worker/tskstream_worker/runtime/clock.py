"""Record time that ages, merges and cool-downs can rely on."""

import numpy as np

from tskstream.numerics.arrays import Ints

BEFORE_ALL = -(2**62)
_SKEW_MS = 60_000


def steady(times: Ints, previous: int, now: int) -> Ints:
    """One partition's timestamps, never falling, with stray ones replaced by their neighbours'.

    Otherwise one producer's wrong clock would expire all that waits, or stop time for good.
    """
    if len(times) > 2:
        low, high = np.minimum(times[:-2], times[2:]), np.maximum(times[:-2], times[2:])
        times = np.concatenate((times[:1], np.clip(times[1:-1], low, high), times[-1:]))
    is_sane = times <= now + _SKEW_MS
    if previous == BEFORE_ALL:
        previous = min(now, int(times[is_sane.argmax()]))
    return np.maximum.accumulate(
        np.where(is_sane, np.clip(times, previous, max(previous, now)), previous)
    )
