"""Maps raw columns to about [−½, ½], by recent quantiles that one wild value cannot move."""

import numpy as np

from tskstream.numerics.arrays import Bools, Floats
from tskstream.numerics.jit import inlined_kernel, kernel

ORIGIN, GAIN = range(2)  # the rows of a frame (2 × columns); a gain of 0 mutes its column
LIMIT = 3.0  # scaled values are clamped here: about ten standard deviations of a normal column
SLACK = 1.5  # a column's span may grow this much before it is rescaled
UPHEAVAL = 100.0  # if it grows or shrinks this much, what was learnt about it no longer applies
LEAST_SPAN = 1e-150


@inlined_kernel
def scale(frame: Floats, x: Floats, z: Floats) -> None:
    """Start z with a constant 1 and the scaled columns. A missing value becomes 0."""
    z[0] = 1.0
    for j in range(frame.shape[1]):
        value = (x[j] - frame[ORIGIN, j]) * frame[GAIN, j]
        z[j + 1] = 0.0 if np.isnan(value) else min(max(value, -LIMIT), LIMIT)


@kernel
def scale_rows(frame: Floats, X: Floats, n: int) -> Floats:
    Z = np.zeros((len(X), n))
    for i in range(len(X)):
        scale(frame, X[i], Z[i])
    return Z


def _quantile(X: Floats, share: float, least_count: int) -> Floats:
    """Per column, an actual value, with ties going down. NaN where too few are present."""
    counts = (~np.isnan(X)).sum(0)
    ranks = (share * np.maximum(counts - 1, 0)).astype(np.int64)
    return np.where(counts >= least_count, np.sort(X, 0)[ranks, np.arange(X.shape[1])], np.nan)


def _span(X: Floats, origins: Floats) -> Floats:
    # Values at the origin are left out, so that a column that is mostly zeros still has a span.
    deviations = np.abs(X - origins)
    return 2 * _quantile(np.where(deviations > LEAST_SPAN, deviations, np.nan), 0.9, 2)


@kernel
def _in_doubt(frame: Floats, X: Floats) -> Bools:
    """The columns with many values far out, or mostly tiny steps: only they are worth sorting."""
    columns = frame.shape[1]
    far, tiny = np.zeros(columns), np.zeros(columns)  # each is a count, less its allowance
    for i in range(1, len(X)):
        for j in range(columns):
            deviation, step = abs(X[i, j] - frame[ORIGIN, j]), abs(X[i, j] - X[i - 1, j])
            gain = frame[GAIN, j]
            is_far = (2 * deviation * gain > SLACK) | (gain == 0)
            far[j] += (deviation > 0) * (is_far - 0.08)
            tiny[j] += (step > 0) * ((step * gain < 1 / UPHEAVAL) - 0.5)
    return np.maximum(far, tiny) > 0


def review(frame: Floats, X: Floats, indicators: Bools) -> Floats | None:
    """Refit the columns of `frame` that no longer suit the recent rows X.

    Returns what each column's scaled values must be multiplied by, which is 0 for one that starts
    afresh, or None if no column's are.
    """
    chosen = np.flatnonzero(_in_doubt(frame, X) & ~indicators)
    if not len(chosen):
        return None
    X, origins, gains = X[:, chosen], frame[ORIGIN, chosen], frame[GAIN, chosen]
    medians = _quantile(X, 0.5, 3)
    own_span, growth = _span(X, medians), _span(X, origins) * gains
    upheaval = (growth > UPHEAVAL) | (own_span * gains < 1 / UPHEAVAL)
    afresh, wider = upheaval & (own_span > 0), (growth > SLACK) & ~upheaval
    moved = afresh | ((gains == 0) & ~np.isnan(medians))
    frame[ORIGIN, chosen[moved]] = medians[moved]
    if not (afresh | wider).any():
        return None
    factors = np.ones(len(indicators))
    factors[chosen[wider]], factors[chosen[afresh]] = 1 / growth[wider], 0
    frame[GAIN] *= factors
    frame[GAIN, chosen[afresh]] = 1 / own_span[afresh]
    return factors
