"""Counts alarms that come close together, so that a cycle can be told from an incident."""

from tskstream.drift.episode import DAY
from tskstream.numerics.jit import kernel
from tskstream.numerics.structs import Struct

STRIKES = 3  # alarms before their levels count as a cycle
SHORTEST_MEMORY = 20_000  # events

# Fields of any record that forms habits. `since` is the count of events at the last alarm or lapse.
HABIT = ("strikes", "since", "since_time", "memory")


@kernel
def remember(habit: Struct, seen: float, time: float) -> None:
    habit.memory = max(8 * (seen - habit.since), habit.memory)
    habit.since, habit.since_time = seen, time


@kernel
def lapses(habit: Struct, seen: float, time: float) -> bool:
    """True after each quiet spell of 8 times the gap between alarms, or of 8 days if sooner."""
    quiet = seen - habit.since
    if quiet < SHORTEST_MEMORY or not (quiet > habit.memory or time - habit.since_time > 8 * DAY):
        return False
    habit.since, habit.since_time = seen, time
    return True
