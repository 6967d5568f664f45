"""Turns what earlier releases stored into today's state. docs/formats.md says what is stored.

Each kind of state has a version of its own, which is 1 more than the number of its migrations. So
no version can be raised without one. A migration works on plain data, and runs no model.
"""

from tskstream.numerics.arrays import Floats, State
from tskstream.storage.errors import NewerFile
from tskstream.storage.migrations import detectors, models, tasks

_STEPS = {**models.STEPS, **detectors.STEPS, **tasks.STEPS}


def current_version(what: str) -> int:
    return 1 + len(_STEPS.get(what, ()))


def stamped(what: str, state: State) -> State:
    """With the version that made it."""
    return {"made_by": current_version(what), **state}


def upgraded(what: str, state: State, version: int | None = None) -> State:
    """As today's version would have stored it, less the stamp. Format 1 has no stamps."""
    state = dict(state)
    stamp = state.pop("made_by", 1)
    version = version or stamp
    refuse_if_newer(what, version)
    for step in _STEPS.get(what, ())[version - 1 :]:
        state = step(state)
    return state


def upgraded_scores(kind: str, version: int, scores: Floats) -> Floats:
    """What a version of a model served, with today's views."""
    refuse_if_newer(kind, version)
    for earlier in range(version, current_version(kind)):
        if step := tasks.SCORE_STEPS.get((kind, earlier)):
            scores = step(scores)
    return scores


def refuse_if_newer(what: str, version: int) -> None:
    if version > current_version(what):
        raise NewerFile(
            f"it holds version {version} of {what}, and this release knows up to "
            f"{current_version(what)}: upgrade tskstream"
        )
