"""The parts as they are stored: by place and by regressor, with no trace of tiles or lanes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tskstream.models.anticipating.blend import Blend
from tskstream.models.anticipating.conclusions import GROUP, Conclusions
from tskstream.models.anticipating.memory import Memory
from tskstream.models.anticipating.parts import Parts
from tskstream.models.anticipating.recent import Recent
from tskstream.models.anticipating.rules import Rules
from tskstream.models.anticipating.scale import Scale
from tskstream.models.anticipating.space import Space, with_spares
from tskstream.numerics.arrays import State, aligned
from tskstream.numerics.vectors import LANES_32 as LANES

_BY_PLACE = ("padding", "norms", "labels", "masses")
_BY_COLUMN = ("weights", "log_weights", "steps")


def to_state(parts: Parts) -> State:
    space, recent, rules, memory = parts.space, parts.recent, parts.rules, parts.memory
    return {
        "scale": dict(sorted(parts.scale._asdict().items())),
        "space": {
            "points": _untiled(space.points.swapaxes(0, 1)),
            **{name: _untiled(getattr(space, name)) for name in _BY_PLACE},
            **{name: getattr(space, name) for name in _BY_COLUMN},
        },
        "recent": {
            "seen": recent.seen.item(),
            "targets": _untiled(recent.targets),
            "errors": _untiled(recent.errors),
        },
        "rules": {
            "born": rules.born.item(),
            "credit": rules.credit.item(),
            "ids": rules.ids,
            "wins": rules.wins,
            "use": rules.use,
        },
        "memory": {
            "first_place": memory.first_tile.item() * LANES,
            "cursor": memory.cursor.item(),
            "credit": memory.credit.item(),
            "held": memory.held,
        },
        "conclusions": _conclusions_state(parts.conclusions),
        "blend": dict(sorted(parts.blend._asdict().items())),
    }


def from_state(state: State) -> Parts:
    space, recent, rules, memory = (state[part] for part in ("space", "recent", "rules", "memory"))
    points = aligned(_tiled(space["points"]).swapaxes(0, 1))
    return Parts(
        scale=Scale(**state["scale"]),
        space=Space(
            points=points,
            changed=np.zeros(len(points), bool),  # it matters only within a batch
            **{name: _tiled(space[name]) for name in _BY_PLACE},
            **{name: space[name] for name in _BY_COLUMN},
        ),
        recent=Recent(
            seen=np.array([recent["seen"]]),
            targets=_tiled(recent["targets"]),
            errors=_tiled(recent["errors"]),
        ),
        rules=Rules(**rules | {name: np.array([rules[name]]) for name in ("born", "credit")}),
        memory=Memory(
            first_tile=np.array([memory["first_place"] // LANES]),
            cursor=np.array([memory["cursor"]]),
            credit=np.array([memory["credit"]]),
            held=memory["held"],
        ),
        conclusions=_conclusions(state["conclusions"]),
        blend=Blend(**state["blend"]),
    )


def _untiled(array: NDArray[Any]) -> NDArray[Any]:
    *rest, tiles, lanes = array.shape
    return array.reshape(*rest, tiles * lanes)


def _tiled(array: NDArray[Any]) -> NDArray[Any]:
    *rest, places = array.shape
    return array.reshape(*rest, places // LANES, LANES)


def _conclusions_state(conclusions: Conclusions) -> State:
    """P is a list of the blocks on its diagonal.

    Spare regressors gather a trace (see woodbury.py), all alike, and a new column starts from it.
    So A and the last block have one more column, for that trace, unless no regressor is spare.
    """
    n = conclusions.prior.shape[1]
    return {
        "slopes": conclusions.slopes,
        "prior": conclusions.prior,
        "P": [conclusions.P[:, at : at + GROUP, : _kept(n) - at] for at in range(0, n, GROUP)],
        "A": conclusions.A[:, :, : _kept(n)],
        "G": conclusions.G[:, :n],
        "errors": conclusions.errors,
        "noise": conclusions.noise,
    }


def _kept(n: int) -> int:
    return min(n + 1, with_spares(n))


def _conclusions(state: State) -> Conclusions:
    n = state["prior"].shape[1]
    width = with_spares(n)
    P = aligned(np.zeros((2, n, min(width, GROUP)), np.float32))
    for at, block in zip(range(0, n, GROUP), state["P"], strict=True):
        _fill(P[:, at : at + GROUP, : width - at], block)
    A = np.empty((*state["A"].shape[:2], width), np.float32)
    _fill(A, state["A"])
    G = np.zeros((len(state["G"]), width), np.float32)
    G[:, :n] = state["G"]
    return Conclusions(**state | {"P": P, "A": A, "G": G})


def _fill(wide: NDArray[Any], stored: NDArray[Any]) -> None:
    """The last stored column stands for all that follow it."""
    wide[..., : stored.shape[-1]], wide[..., stored.shape[-1] :] = stored, stored[..., -1:]
