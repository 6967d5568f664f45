"""Record time that ages, merges and cool-downs can rely on.

A time is believed once the next record bears it out. Otherwise one producer's wrong clock would
expire all that waits, or stop time for good.
"""

from dataclasses import dataclass, field

import numpy as np

from tskstream.numerics.arrays import Ints

_SKEW_MS = 60_000


@dataclass
class Clock:
    """All that the records behind a task mean for the times of those ahead. It is committed."""

    reached: dict[str, int] = field(default_factory=dict)  # by role; 0 before any record
    claimed: int = 0  # the time of the last record, if nothing has followed to bear it out

    @property
    def time(self) -> int:
        return max(self.reached.values(), default=0)

    def advance(self, role: str, time: int) -> None:
        self.reached[role] = max(self.reached.get(role, 0), time)


def steady(times: Ints, previous: int, now: int) -> Ints:
    """One partition's timestamps, never falling, and none later than its successor's.

    The last has no successor, so it may yet prove to be a stray.
    """
    borne_out = np.minimum(times, np.append(times[1:], times[-1]))
    is_sane = borne_out <= now + _SKEW_MS
    if not previous and not is_sane[0]:
        previous = now
    return np.maximum.accumulate(
        np.where(is_sane, np.maximum(np.minimum(borne_out, now), previous), previous)
    )
