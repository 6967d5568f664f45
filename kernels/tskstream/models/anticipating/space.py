"""The points that an event is compared with, and the metric that it is compared in.

Points lie in tiles of LANES: first the recent events, then the rules, then the memory.
"""

from typing import NamedTuple

import numpy as np

from tskstream.arrays import Floats, Floats32, Ints32
from tskstream.models.anticipating.lanes import LANES, load, spread, step, store

EMPTY = 1e9  # the padding of a place that holds no point
WIDEST_RATIO = 5.0  # bound on the logarithm of a column's weight


class Space(NamedTuple):
    points: Floats32  # (tiles × columns × LANES) coordinates
    padding: Floats32  # (tiles × LANES) added to each squared distance, so that none is 0
    labels: Ints32  # (tiles × LANES)
    masses: Floats32  # (tiles × LANES) the weight of the event
    weights: Floats32  # (columns) the metric in use; sums to 1
    log_weights: Floats  # (columns) the metric being learnt
    steps: Floats  # (columns) fading sums of its squared gradients


def new_space(tiles: int, columns: int) -> Space:
    return Space(
        np.zeros((tiles, columns, LANES), np.float32),
        np.full((tiles, LANES), EMPTY, np.float32),
        np.zeros((tiles, LANES), np.int32),
        np.zeros((tiles, LANES), np.float32),
        np.zeros(columns, np.float32),
        np.zeros(columns),
        np.zeros(columns),
    )


@step
def measure(space: Space, z: Floats32, distances: Floats32, tiles: int) -> None:
    """Padded squared distances from z to the points of the first `tiles` tiles."""
    for tile in range(tiles):
        distance, points = spread(0), space.points[tile]
        for j in range(len(z)):
            gap = load(points[j]) - z[j]
            distance += gap * space.weights[j] * gap
        store(distances[tile], distance + load(space.padding[tile]))


@step
def put(space: Space, place: int, z: Floats32, padding: float, label: int, mass: float) -> None:
    tile, lane = place // LANES, place % LANES
    for j in range(len(z)):
        space.points[tile, j, lane] = z[j]
    space.padding[tile, lane] = padding
    space.labels[tile, lane] = label
    space.masses[tile, lane] = mass


@step
def climb(space: Space, gradient: Floats32, size: float) -> None:
    """An RMSProp step on the log weights, given the gradient on the weights."""
    columns, mean_step = len(gradient), 0.0
    for j in range(columns):
        gradient[j] *= space.weights[j]
        space.steps[j] = 0.998 * space.steps[j] + gradient[j] ** 2
        mean_step += space.steps[j]
    floor = (0.1 * mean_step + 0.01) / columns
    for j in range(columns):
        moved = space.log_weights[j] + size * gradient[j] / np.sqrt(space.steps[j] + floor)
        space.log_weights[j] = min(WIDEST_RATIO, max(-WIDEST_RATIO, moved))


@step
def adopt_metric(space: Space, variance: Floats) -> None:
    """Put the learnt weights to use. A column that has never varied gets none."""
    whole = 1e-30
    for j in range(len(variance)):
        space.weights[j] = np.exp(space.log_weights[j]) if variance[j] > 0 else 0.0
        whole += space.weights[j]
    for j in range(len(variance)):
        space.weights[j] /= whole
