"""Raw inputs to bounded coordinates: standardised, then squashed into (−BOUND, BOUND).

The squash keeps the order of values and can be undone, so stored coordinates can follow the
scale as it changes, and rules can be told in the inputs' own units.
"""

from typing import Any, NamedTuple

import numpy as np

from tskstream.arrays import Floats, Floats32
from tskstream.models.anticipating.lanes import load, maximum, minimum, step, store

BOUND = 4.0
FARTHEST = 1e3  # in units; float32 could not undo the squash much beyond
HORIZON = 5000  # events over which means and variances are taken
REACH = 8  # an event pulls on them as if it were at most this many standard deviations away


class Scale(NamedTuple):
    """Each array is (columns)."""

    count: Floats
    mean: Floats
    variance: Floats
    least_spread: Floats
    low: Floats  # the range of the current block, or NaN
    high: Floats
    origin: Floats  # the frame that stored coordinates are in; it follows the statistics
    unit: Floats  # 0 while the column has not varied


def new_scale(least_spread: Floats) -> Scale:
    count, mean, variance, origin = np.zeros((4, len(least_spread)))
    low, high = np.full((2, len(least_spread)), np.nan)
    return Scale(count, mean, variance, least_spread, low, high, origin, least_spread.copy())


def to_inputs(scale: Scale, coordinates: Floats32) -> Floats:
    inputs: Floats = scale.origin + scale.unit * _unsquash(
        coordinates.astype(float), abs(coordinates)
    )
    return inputs


@step
def _squash(value: Any, size: Any) -> Any:
    return value / (1 + size * (1 / BOUND))


@step
def _unsquash(value: Any, size: Any) -> Any:
    return value / (1 - size * (1 / BOUND))


@step
def place(scale: Scale, x: Floats, z: Floats32) -> None:
    """The coordinates z of inputs x. A missing value lies at the mean."""
    for j in range(len(x)):
        value = (x[j] - scale.origin[j]) / scale.unit[j]
        value = min(FARTHEST, max(-FARTHEST, value)) if abs(value) < np.inf else 0.0
        z[j] = _squash(value, abs(value))


@step
def track(scale: Scale, x: Floats) -> bool:
    """Take in an event, and tell whether a column that has never varied needs a new frame."""
    stirred = False
    for j in range(len(x)):
        if np.isnan(x[j]):
            continue
        count = scale.count[j] = min(scale.count[j] + 1, HORIZON)
        error, rate = x[j] - scale.mean[j], 1 / count
        limit = REACH**2 * scale.variance[j]
        if error**2 > limit > 0 and scale.least_spread[j] == 0:
            error = np.copysign(np.sqrt(limit), error)
        scale.mean[j] += rate * error
        scale.variance[j] = (1 - rate) * (scale.variance[j] + rate * error**2)
        scale.low[j] = scale.low[j] if scale.low[j] < x[j] else x[j]
        scale.high[j] = scale.high[j] if scale.high[j] > x[j] else x[j]
        stirred |= (scale.unit[j] == 0) & (x[j] != scale.origin[j])
    return stirred


@step
def end_block(scale: Scale, points: Floats32) -> None:
    """Start a column afresh if its spread dwarfs its range: an early outlier has set it."""
    for j in range(len(scale.count)):
        extent = scale.high[j] - scale.low[j]
        if extent > 0 and (extent * scale.count[j]) ** 2 < 0.1 * scale.variance[j]:
            scale.mean[j] = scale.origin[j] = scale.low[j] + extent / 2
            scale.count[j], scale.variance[j], scale.unit[j] = 4, (extent / 3) ** 2, extent / 3
            points[:, j] = 0
        scale.low[j] = scale.high[j] = np.nan


@step
def reframe(scale: Scale, points: Floats32, only_flat: bool) -> None:
    """Move the frame to the statistics, and the points (tiles × columns × LANES) with it."""
    for j in range(len(scale.count)):
        if scale.count[j] == 0 or (only_flat and scale.unit[j] > 0):
            continue
        unit = max(np.sqrt(scale.variance[j]), scale.least_spread[j])
        if unit > 0:
            stretch = min(scale.unit[j] / unit, FARTHEST**2)
            shift = min(FARTHEST**3, max(-(FARTHEST**3), (scale.origin[j] - scale.mean[j]) / unit))
            for tile in range(len(points)):
                z = load(points[tile, j])
                value = _unsquash(z, maximum(z, 0 - z)) * stretch + shift
                value = minimum(FARTHEST, maximum(-FARTHEST, value))
                store(points[tile, j], _squash(value, maximum(value, 0 - value)))
        scale.origin[j], scale.unit[j] = scale.mean[j], unit
