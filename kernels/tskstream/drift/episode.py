"""Turns "drifting or not" into one `firing` and one `resolved` finding an episode."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from tskstream.drift.finding import Finding
from tskstream.numerics.arrays import Bools, Ints, State
from tskstream.numerics.jit import kernel
from tskstream.numerics.structs import Struct, Structs, from_table, struct_type, to_table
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
    stayed = watched["ended"] > episode["began"]
    if stayed.any():
        return stayed, "new_normal"
    return -watched["ended"] > episode["began"], "recovered"


class Detector:
    """A detector whose whole state is the arrays that `layout` names."""

    kind: ClassVar[Literal["performance", "data"]]
    layout: ClassVar[dict[str, np.dtype[Any]]]

    def __init__(self) -> None:
        self.firing = False
        self._episode: Structs = np.zeros(1, EPISODE)
        self._episode["resolved_at"] = np.nan

    def state(self) -> State:
        """The arrays may be the detector's own, so do not keep them."""
        state = {}
        for name, kind in self.layout.items():
            array = getattr(self, f"_{name}")
            state[name] = to_table(array) if kind.names else array
        return stamped(f"{self.kind} detector", state)

    def load(self, state: State) -> None:
        state = upgraded(f"{self.kind} detector", state)
        for name, kind in self.layout.items():
            array = from_table(state[name], kind) if kind.names else np.array(state[name], kind)
            setattr(self, f"_{name}", array)
        self.firing = bool(self._episode[0]["firing"])

    def _findings(
        self, rows: int, advance: Callable[[int], int], report: Callable[[], Report]
    ) -> list[Finding]:
        """`advance(start)` takes rows until the episode turns, and returns that row or `rows`."""
        findings = []
        row = advance(0)
        while row < rows:
            episode = self._episode[0]
            self.firing = bool(episode["firing"])
            status: Literal["firing", "resolved"] = "firing" if self.firing else "resolved"
            seen, began = int(episode["seen"]), int(episode["began"])
            findings.append(Finding(row, self.kind, status, seen, began, *report()))
            row = advance(row + 1)
        return findings
