"""A long memory of events, biased to those that it got wrong. Its vote also teaches the metric.

An event's neighbours are the nearest point of each lane. Successive events take successive lanes,
so this finds nearly the same as a sort would, with no branch, and never 32 events of one burst.
"""

import numpy as np

from tskstream.arrays import Floats, Floats32
from tskstream.models.anticipating.lanes import (
    LANES,
    least,
    load,
    minimum,
    spread,
    step,
    store,
    where_less,
)
from tskstream.models.anticipating.space import Space, climb

PADDING = 1e-3
FAMILIAR = 0.9  # the vote for its own class above which an event adds little
# Rows of the scratch array `found` (3 × LANES).
TILE, DISTANCE, CLOSENESS = range(3)


@step
def recall(
    space: Space, distances: Floats32, first: int, stop: int, found: Floats32, vote: Floats
) -> None:
    """Find the neighbours in tiles `first` to `stop`, and take their vote."""
    nearest, tiles = spread(np.inf), spread(first)
    for tile in range(first, stop):
        distance = load(distances[tile])
        tiles = where_less(distance, nearest, tile, tiles)
        nearest = minimum(distance, nearest)
    store(found[TILE], tiles)
    store(found[DISTANCE], nearest)
    store(found[CLOSENESS], least(nearest) / nearest)
    vote[:] = 0
    whole = 0.0
    for lane in range(LANES):
        at = np.uint32(found[TILE, lane])
        share = found[CLOSENESS, lane] * found[CLOSENESS, lane] * space.masses[at, lane]
        vote[np.uint32(space.labels[at, lane])] += share
        whole += share
    for c in range(len(vote)):
        vote[c] /= whole


@step
def teach_metric(
    space: Space, z: Floats32, label: int, found: Floats32, gradient: Floats32, size: float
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
    factor = 1 / (whole * (agreeing + 0.1))
    for lane in range(LANES):
        at = np.uint32(found[TILE, lane])
        pull = factor * found[CLOSENESS, lane] ** 3 * (agreeing - (space.labels[at, lane] == label))
        if abs(pull) > 1e-3:
            slope, points = np.float32(pull / found[DISTANCE, lane]), space.points[at]
            for j in range(len(z)):
                gap = z[j] - points[j, lane]
                gradient[j] += slope * gap * gap
    climb(space, gradient, size)
