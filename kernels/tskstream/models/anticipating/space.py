"""The points that an event is compared with, and the metric that it is compared in.

Points lie in tiles of LANES: first the recent events, then the rules, then the memory.
"""

from typing import NamedTuple

import numpy as np

from tskstream.models.anticipating.scale import GRAIN
from tskstream.numerics.arrays import Bools, Floats, Floats32, Ints16, Ints32
from tskstream.numerics.jit import inlined
from tskstream.numerics.vectors import LANES_32 as LANES
from tskstream.numerics.vectors import load, store

EMPTY = 1e9  # the padding of a place that holds no point
FADING = 0.9999  # draws the weights level, so that a column can come back when it starts to matter
WIDEST_RATIO = 5.0  # bound on the logarithm of a column's weight
# Rules, remembered events and regressors get room in multiples of this, which LANES must divide.
# It belongs to the method and not to the layout, since even an empty place counts for a little.
ROOM_STEP = 32


def with_spares(count: int) -> int:
    return -(-count // ROOM_STEP) * ROOM_STEP


class Space(NamedTuple):
    points: Ints16  # (tiles × columns × LANES) coordinates
    padding: Floats32  # (tiles × LANES) added to each squared distance, so that none is 0
    norms: Floats32  # (tiles × LANES) the padding plus the squared length of the point
    labels: Ints32  # (tiles × LANES)
    masses: Floats32  # (tiles × LANES) the weight of the event
    changed: Bools  # (tiles) by the last event learnt
    weights: Floats32  # (columns) the metric in use, whose sum is 1 / GRAIN²
    log_weights: Floats  # (columns) the metric being learnt
    steps: Floats  # (columns) fading sums of its squared gradients


def new_space(tiles: int, columns: int) -> Space:
    return Space(
        np.zeros((tiles, columns, LANES), np.int16),
        np.full((tiles, LANES), EMPTY, np.float32),
        np.full((tiles, LANES), EMPTY, np.float32),
        np.zeros((tiles, LANES), np.int32),
        np.zeros((tiles, LANES), np.float32),
        np.zeros(tiles, bool),
        np.zeros(columns, np.float32),
        np.zeros(columns),
        np.zeros(columns),
    )


@inlined
def measure(
    space: Space, Z: Floats32, pulls: Floats32, distances: Floats32, tiles: int, only_changed: bool
) -> None:
    """Padded squared distances (2 × tiles × LANES) from two events, as |z|² + |p|² − 2 z·p.

    Two cost little more than one, because the time goes on fetching the points.
    """
    norm_0 = norm_1 = np.float32(0)
    for side in range(2):
        norm_0, norm_1 = norm_1, np.float32(0)
        for j in range(Z.shape[1]):
            norm_1 += space.weights[j] * Z[side, j] * Z[side, j]
            pulls[side, j] = -2 * space.weights[j] * Z[side, j]
    # Two tiles at a time, so that no sum has to wait for its own last step.
    for pair in range((tiles + 1) // 2):
        a, b = 2 * pair, min(2 * pair + 1, tiles - 1)
        if only_changed and not (space.changed[a] or space.changed[b]):
            continue
        a_0, a_1 = load(space.norms[a], 0) + norm_0, load(space.norms[a], 0) + norm_1
        b_0, b_1 = load(space.norms[b], 0) + norm_0, load(space.norms[b], 0) + norm_1
        for j in range(Z.shape[1]):
            in_a, in_b = load(space.points[a, j], 0), load(space.points[b, j], 0)
            a_0, a_1 = a_0 + in_a * pulls[0, j], a_1 + in_a * pulls[1, j]
            b_0, b_1 = b_0 + in_b * pulls[0, j], b_1 + in_b * pulls[1, j]
        store(distances[0, a], 0, a_0)
        store(distances[1, a], 0, a_1)
        store(distances[0, b], 0, b_0)
        store(distances[1, b], 0, b_1)


@inlined
def put(space: Space, place: int, z: Floats32, padding: float, label: int, mass: float) -> None:
    """z must hold whole numbers."""
    tile, lane, norm = place // LANES, place % LANES, np.float32(padding)
    for j in range(len(z)):
        space.points[tile, j, lane] = z[j]
        norm += space.weights[j] * z[j] * z[j]
    space.padding[tile, lane], space.norms[tile, lane] = padding, norm
    space.labels[tile, lane] = label
    space.masses[tile, lane] = mass
    space.changed[tile] = True


@inlined
def climb(space: Space, gradient: Floats32, size: float) -> None:
    """An RMSProp step on the log weights, given the gradient on the weights."""
    columns, mean_step = len(gradient), 0.0
    for j in range(columns):
        gradient[j] *= space.weights[j]
        space.steps[j] = 0.998 * space.steps[j] + gradient[j] ** 2
        mean_step += space.steps[j]
    floor = (0.1 * mean_step + 0.01) / columns
    for j in range(columns):
        moved = FADING * space.log_weights[j] + size * gradient[j] / np.sqrt(space.steps[j] + floor)
        space.log_weights[j] = min(WIDEST_RATIO, max(-WIDEST_RATIO, moved))


@inlined
def adopt_metric(space: Space, variance: Floats, tiles: int) -> None:
    """Put the learnt weights to use, and measure the points of the first tiles anew.

    A column that has never varied gets no weight.
    """
    whole = 1e-30
    for j in range(len(variance)):
        space.weights[j] = np.exp(space.log_weights[j]) if variance[j] > 0 else 0.0
        whole += space.weights[j]
    for j in range(len(variance)):
        space.weights[j] /= whole * GRAIN**2
    for tile in range(tiles):
        norm = load(space.padding[tile], 0)
        for j in range(len(variance)):
            norm += (
                load(space.points[tile, j], 0) * space.weights[j] * load(space.points[tile, j], 0)
            )
        store(space.norms[tile], 0, norm)
        space.changed[tile] = True
