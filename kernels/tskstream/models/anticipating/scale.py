"""Raw inputs to bounded coordinates: standardised, then squashed into the range of int16.

The squash keeps the order of values and can be undone, so stored coordinates can follow the
scale as it changes, and rules can be told in the inputs' own units.
"""

from typing import Any, NamedTuple

import numpy as np

from tskstream.numerics.arrays import Bools, Floats, Floats32, Ints16
from tskstream.numerics.jit import inlined
from tskstream.numerics.vectors import load, maximum, minimum, store

BOUND = 6.0  # where the squash levels off, in units
GRAIN = 5440  # steps of a coordinate in one unit near the mean
FARTHEST = 1e3  # in units; the squash could not be undone much beyond
INDICATOR_SPREAD = 0.5  # a rare category lies no farther from the rest than a common one
HORIZON = 5000  # events over which means and variances are taken
REACH = 64.0  # an event counts in them as if its squared deviation were at most this many variances


class Scale(NamedTuple):
    """Each array is (columns)."""

    seen: Floats
    mean: Floats
    variance: Floats
    reach: Floats
    least_spread: Floats
    low: Floats  # the range of the current block, or NaN
    high: Floats
    origin: Floats  # the frame that stored coordinates are in; it follows the statistics
    unit: Floats  # 0 while the column has not varied


def new_scale(indicators: Bools) -> Scale:
    least_spread = np.where(indicators, INDICATOR_SPREAD, 0.0)
    seen, mean, variance, origin = np.zeros((4, len(least_spread)))
    low, high = np.full((2, len(least_spread)), np.nan)
    reach = np.full(len(least_spread), REACH)
    return Scale(seen, mean, variance, reach, least_spread, low, high, origin, least_spread.copy())


def to_inputs(scale: Scale, coordinates: Ints16) -> Floats:
    inputs: Floats = scale.origin + scale.unit * _unsquash(
        coordinates.astype(float), abs(coordinates)
    )
    return inputs


@inlined
def _squash(value: Any, size: Any) -> Any:
    return value * GRAIN / (1 + size * (1 / BOUND))


@inlined
def _unsquash(value: Any, size: Any) -> Any:
    return value / (GRAIN - size * (1 / BOUND))


@inlined
def place(scale: Scale, x: Floats, z: Floats32) -> None:
    """The coordinates z of inputs x. A missing value lies at the mean."""
    for j in range(len(x)):
        value = (x[j] - scale.origin[j]) / scale.unit[j]
        value = min(FARTHEST, max(-FARTHEST, value)) if abs(value) < np.inf else 0.0
        z[j] = np.rint(_squash(value, abs(value)))


@inlined
def track(scale: Scale, x: Floats) -> bool:
    """Take in an event, and tell whether a column that has never varied needs a new frame."""
    stirred = False
    for j in range(len(x)):
        if np.isnan(x[j]):
            continue
        count = scale.seen[j] = min(scale.seen[j] + 1, HORIZON)
        error, rate = x[j] - scale.mean[j], 1 / count
        limit = scale.reach[j] * scale.variance[j]
        if error**2 > limit > 0:
            # A lone outlier is held back, but a new level or a sparse column soon gets through.
            error = np.copysign(np.sqrt(limit), error)
            scale.reach[j] = min(16 * scale.reach[j], 1e300)
        else:
            varied = (x[j] < scale.low[j]) | (x[j] > scale.high[j])
            scale.reach[j] = max(REACH, scale.reach[j] * (0.25 if varied else 1.0))
        scale.mean[j] += rate * error
        scale.variance[j] = (1 - rate) * (scale.variance[j] + rate * error**2)
        scale.low[j] = scale.low[j] if scale.low[j] < x[j] else x[j]
        scale.high[j] = scale.high[j] if scale.high[j] > x[j] else x[j]
        stirred |= (scale.unit[j] == 0) & (x[j] != scale.origin[j])
    return stirred


@inlined
def end_block(scale: Scale, points: Ints16) -> bool:
    """Restart each column whose spread, set by an early outlier, dwarfs its range. Tell if any."""
    restarted = False
    for j in range(len(scale.seen)):
        extent = scale.high[j] - scale.low[j]
        if extent > 0 and (extent * scale.seen[j]) ** 2 < 0.1 * scale.variance[j]:
            scale.mean[j] = scale.origin[j] = scale.low[j] + extent / 2
            scale.seen[j], scale.variance[j], scale.unit[j] = 4, (extent / 3) ** 2, extent / 3
            points[:, j], restarted = 0, True
        scale.low[j] = scale.high[j] = np.nan
    return restarted


@inlined
def reframe(scale: Scale, points: Ints16, only_flat: bool) -> None:
    """Move the frame to the statistics, and the points (tiles × columns × LANES) with it."""
    for j in range(len(scale.seen)):
        if scale.seen[j] == 0 or (only_flat and scale.unit[j] > 0):
            continue
        unit = max(np.sqrt(scale.variance[j]), scale.least_spread[j])
        if unit > 0:
            stretch = min(scale.unit[j] / unit, FARTHEST**2)
            shift = min(FARTHEST**3, max(-(FARTHEST**3), (scale.origin[j] - scale.mean[j]) / unit))
            for tile in range(len(points)):
                z = load(points[tile, j], 0)
                value = _unsquash(z, maximum(z, 0 - z)) * stretch + shift
                value = minimum(FARTHEST, maximum(-FARTHEST, value))
                store(points[tile, j], 0, _squash(value, maximum(value, 0 - value)))
        scale.origin[j], scale.unit[j] = scale.mean[j], unit
