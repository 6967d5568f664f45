"""A long memory of events, biased to those that it got wrong. Its vote also teaches the metric.

An event's neighbours are the nearest point of each lane. Successive events take successive lanes,
so this finds nearly what a sort would, with no branch.
"""

from typing import NamedTuple

import numpy as np

from tskstream.models.anticipating.recipe import Recipe
from tskstream.models.anticipating.space import Space, climb, put
from tskstream.numerics.arrays import Floats, Floats32, Ints
from tskstream.numerics.jit import inlined
from tskstream.numerics.vectors import LANES_32 as LANES
from tskstream.numerics.vectors import least, load, minimum, splat, store, where_less

PADDING = 1e-3
FAMILIAR = 0.95  # the vote for its own class above which an event adds little
# Rows of the scratch array `found` (3 × LANES).
TILE, DISTANCE, CLOSENESS = range(3)


class Memory(NamedTuple):
    first_tile: Ints  # (1) the memory has the rest of the space
    cursor: Ints  # (1) places passed so far, round and round
    credit: Floats  # (1) towards keeping the next familiar event
    held: Ints  # (classes) points of each class


def new_memory(first_tile: int, classes: int) -> Memory:
    cursor, held = np.zeros(1, np.int64), np.zeros(classes, np.int64)
    return Memory(np.array([first_tile], np.int64), cursor, np.zeros(1), held)


def recount(memory: Memory, space: Space) -> None:
    """After the space has lost tiles."""
    own = slice(memory.first_tile[0], None)
    labels = space.labels[own][space.masses[own] > 0]
    memory.held[:] = np.bincount(labels, minlength=len(memory.held))


@inlined
def tiles_in_use(memory: Memory, space: Space) -> int:
    filled = (memory.cursor[0] + LANES - 1) // LANES
    return int(min(memory.first_tile[0] + filled, len(space.points)))


@inlined
def recall(
    memory: Memory, space: Space, distances: Floats32, found: Floats32, vote: Floats
) -> None:
    """Find the neighbours, and take their vote. Its root gives a lone dissenter a voice."""
    nearest, tiles = splat(np.float32(np.inf)), splat(np.float32(memory.first_tile[0]))
    for tile in range(memory.first_tile[0], tiles_in_use(memory, space)):
        distance = load(distances[tile], 0)
        tiles = where_less(distance, nearest, tile, tiles)
        nearest = minimum(distance, nearest)
    store(found[TILE], 0, tiles)
    store(found[DISTANCE], 0, nearest)
    store(found[CLOSENESS], 0, least(nearest) / nearest)
    vote[:] = 0
    whole = 0.0
    for lane in range(LANES):
        at = np.uint32(found[TILE, lane])
        share = found[CLOSENESS, lane] * found[CLOSENESS, lane] * space.masses[at, lane]
        vote[np.uint32(space.labels[at, lane])] += share
        whole += share
    for c in range(len(vote)):
        vote[c] = np.sqrt(vote[c] / whole)


@inlined
def teach_metric(
    memory: Memory,
    space: Space,
    recipe: Recipe,
    z: Floats32,
    label: int,
    pace: float,
    found: Floats32,
    gradient: Floats32,
) -> None:
    """Neighbourhood components: weigh up the columns that part z from other classes' events."""
    whole, agreeing = 0.0, 0.0
    for lane in range(LANES):
        share = found[CLOSENESS, lane] ** 3
        whole += share
        agreeing += share * (space.labels[np.uint32(found[TILE, lane]), lane] == label)
    agreeing /= whole
    if not 1e-3 < agreeing < 1 - 1e-3:
        return
    gradient[:] = 0
    factor = 1 / (whole * (agreeing + 0.03))
    for lane in range(LANES):
        at = np.uint32(found[TILE, lane])
        pull = factor * found[CLOSENESS, lane] ** 3 * (agreeing - (space.labels[at, lane] == label))
        if abs(pull) > 1e-3:
            slope, points = np.float32(pull / found[DISTANCE, lane]), space.points[at]
            for j in range(len(z)):
                gap = z[j] - np.float32(points[j, lane])
                gradient[j] += slope * gap * gap
    rarity = memory.held.sum() / (len(memory.held) * (memory.held[label] + 1))
    boost = rarity**recipe.rarity_power if rarity > 1 else 1.0
    climb(space, gradient, pace * boost * recipe.metric_step)


@inlined
def remember(
    memory: Memory, space: Space, recipe: Recipe, z: Floats32, label: int, mass: float, vote: Floats
) -> None:
    """Overwrite the next point, unless another class has so few that it is reserved."""
    first = memory.first_tile[0] * LANES
    room, held = space.masses.size - first, memory.held
    full = memory.cursor[0] >= room
    memory.credit[0] += recipe.familiar_share if full and vote[label] > FAMILIAR else 1.0
    if memory.credit[0] < 1:
        return
    memory.credit[0] -= 1
    reserved = recipe.reserved_share * room / max(8, len(held))
    while True:
        place = first + memory.cursor[0] % room
        memory.cursor[0] += 1
        old = space.labels[place // LANES, place % LANES]
        if not full or old == label or held[old] > reserved:
            break
    held[old] -= full
    held[label] += 1
    put(space, place, z, PADDING, label, mass)
