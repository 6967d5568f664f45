"""Turns "drifting or not" into one `firing` and one `resolved` finding an episode."""

from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from tskstream.drift.finding import Finding
from tskstream.drift.options import DriftOptions, limits_of
from tskstream.numerics.arrays import Bools, Ints, State
from tskstream.numerics.jit import kernel
from tskstream.numerics.structs import Struct, Structs, from_table, struct_of, struct_type, to_table
from tskstream.storage.migrations import stamped, upgraded

DAY = 86_400_000.0
_NO_TIMES = np.empty(0, np.int64)

# `began` is `seen` at the last firing, and `resolved_at` the record time of the last resolution.
EPISODE = struct_type("seen", "drifting", "firing", "began", "resolved_at")


class Report(NamedTuple):
    summary: str
    features: list[dict[str, Any]]
    details: dict[str, Any]


def stamps_of(times: Ints | None, rows: int) -> Ints:
    """Record times as kernels take them: empty when there are none."""
    if times is None:
        return _NO_TIMES
    if len(times) != rows:
        raise ValueError(f"there are {len(times)} times for {rows} rows")
    return times


@kernel
def time_of(times: Ints, row: int) -> float:
    return float(times[row]) if len(times) else np.nan


@kernel
def turns(episode: Struct, time: float, cool_down: float) -> bool:
    """Start or end the episode if that is due, and say whether it was. NaN is no time."""
    if episode.drifting == episode.firing:
        return False
    if episode.firing:
        episode.resolved_at = time
    # Late records are held too, but one stamp from the far future must not silence the rest.
    elif cool_down > 0 and -DAY < time - episode.resolved_at < 1000 * cool_down:
        return False
    else:
        episode.began = episode.seen
    episode.firing = episode.drifting
    return True


def ending(episode: Struct, watched: Structs) -> tuple[Bools, str]:
    """Those that stayed at a new level in this episode or, if none did, those that came back."""
    ended = watched["ended"] > episode["began"]
    stayed = ended & (watched["came_back"] == 0)
    return (stayed, "new_normal") if stayed.any() else (ended, "recovered")


def new_episode() -> Structs:
    return struct_of(EPISODE, resolved_at=np.nan)


class Detector:
    """A detector whose whole state is a NamedTuple of arrays, one of them its `episode`."""

    kind: ClassVar[Literal["performance", "data"]]

    def __init__(self, arrays: Any) -> None:
        self.firing = False
        self._arrays = arrays
        self._options: DriftOptions | None = None

    def state(self) -> State:
        """The arrays may be the detector's own, so do not keep them."""
        state = {
            name: to_table(array) if array.dtype.names else array
            for name, array in sorted(self._arrays._asdict().items())
        }
        return stamped(f"{self.kind} detector", state)

    def load(self, state: State) -> None:
        state = upgraded(f"{self.kind} detector", state)
        self._arrays = self._arrays._make(
            from_table(state[name], old.dtype) if old.dtype.names else np.array(state[name])
            for name, old in self._arrays._asdict().items()
        )
        self.firing = bool(self._arrays.episode[0]["firing"])

    def _limits_of(self, options: DriftOptions) -> Structs:
        if options is not self._options:
            self._options, self._limits = options, limits_of(options)
        return self._limits

    def _finding(self, row: int, report: Report) -> Finding:
        """For the row on which the episode has just started or ended."""
        episode = self._arrays.episode[0]
        self.firing = bool(episode["firing"])
        status: Literal["firing", "resolved"] = "firing" if self.firing else "resolved"
        return Finding(row, self.kind, status, int(episode["seen"]), int(episode["began"]), *report)
