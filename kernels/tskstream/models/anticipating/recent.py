"""The latest events, which show a change before any conclusion has learnt it."""

from typing import NamedTuple

import numpy as np

from tskstream.models.anticipating.space import Space, put
from tskstream.numerics.arrays import Floats, Floats32, Ints
from tskstream.numerics.jit import inlined
from tskstream.numerics.vectors import LANES_32 as LANES
from tskstream.numerics.vectors import least, load, minimum, splat, store, total

RECENT = 128
RECENT_TILES = RECENT // LANES
PADDING = 1e-3

# Age stretches distance: steeply for the vote, gently for the correction. The ages of a ring's
# places are a window on two falling runs.
_AGES = np.tile(np.arange(RECENT, 0, -1), 2)
_STEEP, _GENTLE = (_AGES**2.0).astype(np.float32), (_AGES**0.3).astype(np.float32)


class Recent(NamedTuple):
    seen: Ints  # (1) events learnt
    targets: Floats32  # (classes × RECENT_TILES × LANES) one-hot
    errors: Floats32  # (the same) what the fast conclusions got wrong


def new_recent(classes: int) -> Recent:
    return Recent(np.zeros(1, np.int64), *np.zeros((2, classes, RECENT_TILES, LANES), np.float32))


@inlined
def _closeness(distances: Floats32, stretch: Floats32, out: Floats32) -> None:
    """(nearest / distance)² for each event, once distances are stretched."""
    nearest = splat(np.float32(np.inf))
    for tile in range(RECENT_TILES):
        stretched = load(distances[tile], 0) * load(stretch, tile * LANES)
        store(out[tile], 0, stretched)
        nearest = minimum(nearest, stretched)
    smallest = least(nearest)
    for tile in range(RECENT_TILES):
        ratio = smallest / load(out[tile], 0)
        store(out[tile], 0, ratio * ratio)


@inlined
def _average(space: Space, values: Floats32, shares: Floats32, doubt: float, out: Floats) -> None:
    whole = splat(np.float32(0))
    for tile in range(RECENT_TILES):
        share = load(shares[tile], 0) * load(space.masses[tile], 0)
        store(shares[tile], 0, share)
        whole += share
    factor = 1 / (total(whole) + doubt)
    for c in range(len(out)):
        found = splat(np.float32(0))
        for tile in range(RECENT_TILES):
            found += load(shares[tile], 0) * load(values[c, tile], 0)
        out[c] = total(found) * factor


@inlined
def consult(
    recent: Recent,
    space: Space,
    distances: Floats32,
    shares: Floats32,
    vote: Floats,
    correction: Floats,
) -> None:
    """The vote of the very latest events nearby, and the errors lately made nearby."""
    start = RECENT - recent.seen[0] % RECENT
    _closeness(distances, _STEEP[start:], shares)
    for tile in range(RECENT_TILES):
        store(shares[tile], 0, load(shares[tile], 0) * load(shares[tile], 0))
    _average(space, recent.targets, shares, 0.0, vote)
    _closeness(distances, _GENTLE[start:], shares)
    _average(space, recent.errors, shares, 0.1, correction)


@inlined
def note(recent: Recent, space: Space, z: Floats32, label: int, mass: float, fast: Floats) -> None:
    place = recent.seen[0] % RECENT
    recent.seen[0] += 1
    put(space, place, z, PADDING, label, mass)
    for c in range(len(fast)):
        recent.targets[c, place // LANES, place % LANES] = c == label
        recent.errors[c, place // LANES, place % LANES] = (c == label) - fast[c]
