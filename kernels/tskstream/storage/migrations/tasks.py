"""What the worker's tasks store: checkpoints, changelog records, published models and pointers."""

from collections.abc import Callable

import numpy as np

from tskstream.numerics.arrays import Floats, State
from tskstream.storage.migrations.join_ids import placeholders


def _watches_2(watches: State) -> State:
    """Open alerts and times of last messages now stand apart from the detectors."""
    each = watches["watches"]
    return {
        "clock": watches["clock"],
        "last_seen": [[watch["key"], watch["last_seen"]] for watch in each],
        "open": [alert for watch in each for alert in watch["open"].values()],
        "watches": [
            {name: w[name] for name in ("key", "born", "performance", "data")} for w in each
        ],
    }


def _learner_2(state: State) -> State:
    return state | {"policy": "", "watches": _watches_2(state["watches"])}


def _scorer_2(state: State) -> State:
    buffer = state["buffer"]
    early = {
        "ids": placeholders(buffer["early_ids"]),
        "labels": buffer["early_labels"],
        "times": buffer["early_times"],
    }
    matcher = {name: buffer[name] for name in ("first", "clock", "labelled")} | {
        "repeated": np.zeros(0, np.uint8),
        "held": {"numbers": buffer["held_numbers"], "labels": buffer["held_labels"]},
        "early": early,
    }
    return state | {
        "policy": "",
        "watches": _watches_2(state["watches"]),
        "buffer": {"starts": buffer["starts"], "segments": buffer["segments"], "matcher": matcher},
    }


def _segment_2(state: State) -> State:
    return state | {"algorithm_version": 1}


def _learner_change_2(change: State) -> State:
    """Format 1 did not log its alerts, so those that a replay raises are taken for them."""
    return change | {"algorithm_version": 1, "alerts": None}


def _scorer_change_2(change: State) -> State:
    change = change | {"alerts": None}
    if "served" in change:
        change["served"] = _segment_2(change["served"])
    if feedback := change.get("feedback"):
        change["feedback"] = feedback | {"ids": placeholders(feedback["ids"])}
    return change


def _without_policy(state: State) -> State:
    """Each change of format 1 has its own."""
    return state | {"policy": ""}


def _pointer_2(pointer: State) -> State:
    """Only its number changes, which keeps release 0.1 from a task that has moved on."""
    return pointer


STEPS: dict[str, tuple[Callable[[State], State], ...]] = {
    "learner": (_learner_2,),
    "scorer": (_scorer_2,),
    "pager": (_without_policy,),
    "published models": (_without_policy,),
    "join segment": (_segment_2,),
    "learner change": (_learner_change_2,),
    "scorer change": (_scorer_change_2,),
    "pointer": (_pointer_2,),
}

# By model and version, for a version whose successor serves other views. A step takes and gives
# scores as (events × numbers), where each class's views follow those of the class before.
SCORE_STEPS: dict[tuple[str, int], Callable[[Floats], Floats]] = {}
