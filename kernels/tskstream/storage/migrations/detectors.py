"""The drift detectors. The layouts here are those of past versions, so they are never imported."""

from collections.abc import Callable

import numpy as np

from tskstream.numerics.arrays import Floats, State


def _vectors(**lengths: int) -> str:
    return " ".join(f"{name}.{i}" for name, length in lengths.items() for i in range(length))


def _within(outer: str, fields: str) -> str:
    return " ".join(f"{outer}.{name}" for name in fields.split())


# Version 1 stored the memory of its structs, which held these numbers in this order.
_EPISODE_1 = "seen drifting firing began resolved_at"
_TALLY_1 = (
    "is_indicator first awake rises falls present count origin last total squares gaps "
    "gap_squares known"
)
_SIGNAL_1 = (
    "blocks mean between within windows level variance wander block_noise low high calm moved "
    "before after checks checked ended former trend least most strikes since since_time memory "
    "fast.evidence fast.length fast.level slow.evidence slow.length slow.level "
) + _vectors(means=9, variances=5, betweens=5)
_GRADES_1 = _vectors(edges=4, passed=4, count=5, wrong=5)
_RATE_1 = (
    "events count wrong long_count long_wrong quick was_wrong repeats sticky block_wrong "
    "last_block scatter chance power wander discount last_seen gap moved before after length "
    "ended stretch_began lately lately_wrong now ceiling most strikes since since_time memory "
) + _vectors(evidence=4, run=4, run_wrong=4, usual=4)
_SLOW_VIEW_1 = f"{_within('rate', _RATE_1)} {_within('grades', _GRADES_1)}"


def _named(memory: Floats, fields: str) -> State:
    return {"fields": fields, "values": memory.reshape(-1, fields.count(" ") + 1)}


def _with_came_back(table: State, ended: str = "ended") -> State:
    """Version 1 said that an alarm had ended at the old level by a negative `ended`."""
    column = table["fields"].split().index(ended)
    values = np.column_stack((table["values"], table["values"][:, column] < 0))
    values[:, column] = abs(values[:, column])
    return {"fields": f"{table['fields']} {ended.replace('ended', 'came_back')}", "values": values}


def _data_2(state: State) -> State:
    return {
        "episode": _named(state["episode"], _EPISODE_1),
        "tallies": _named(state["tallies"], _TALLY_1),
        "signals": _with_came_back(_named(state["signals"], _SIGNAL_1)),
    }


def _performance_2(state: State) -> State:
    return {
        "episode": _named(state["episode"], _EPISODE_1),
        "grades": _named(state["grades"], _GRADES_1),
        "rates": _with_came_back(_named(state["rates"], _RATE_1)),
        "slow": _with_came_back(_named(state["slow"], _SLOW_VIEW_1), "rate.ended"),
        "recent": state["recent"],
    }


STEPS: dict[str, tuple[Callable[[State], State], ...]] = {
    "data detector": (_data_2,),
    "performance detector": (_performance_2,),
}
