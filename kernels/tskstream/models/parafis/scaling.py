"""Maps raw columns to about [−½, ½], by recent quantiles that one wild value cannot move."""

import numpy as np

from tskstream.arrays import Bools, Floats
from tskstream.jit import kernel

ORIGIN, GAIN = range(2)  # the rows of a frame (2 × columns); a gain of 0 mutes its column
LIMIT = 3.0  # scaled values are clamped here: about ten standard deviations of a normal column
SLACK = 1.5  # a column's span may grow this much before it is rescaled
UPHEAVAL = 100.0  # if it grows or shrinks this much, what was learnt about it no longer applies
LEAST_SPAN = 1e-150


@kernel
def scale(frame: Floats, x: Floats, z: Floats) -> None:
    """Fill z (n) with a constant 1 and the scaled columns. A missing value becomes 0."""
    z[0] = 1.0
    for j in range(len(z) - 1):
        value = (x[j] - frame[ORIGIN, j]) * frame[GAIN, j]
        z[j + 1] = 0.0 if np.isnan(value) else min(max(value, -LIMIT), LIMIT)


@kernel
def scale_rows(frame: Floats, X: Floats) -> Floats:
    Z = np.empty((len(X), frame.shape[1] + 1))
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


def review(frame: Floats, X: Floats, indicators: Bools) -> Floats | None:
    """Refit the columns of `frame` that no longer suit the recent rows X.

    Returns what each column's scaled values must be multiplied by, which is 0 for one that starts
    afresh, or None if nothing changed.
    """
    origins, gains = frame
    medians = _quantile(X, 0.5, 3)
    own_span, growth = _span(X, medians), _span(X, origins) * gains
    upheaval = (growth > UPHEAVAL) | (own_span * gains < 1 / UPHEAVAL)
    afresh = upheaval & (own_span > 0) & ~indicators
    wider = (growth > SLACK) & ~upheaval & ~indicators
    muted = (gains == 0) & ~np.isnan(medians)
    origins[muted | afresh] = medians[muted | afresh]
    if not (afresh | wider).any():
        return None
    gains[afresh] = 1 / own_span[afresh]
    gains[wider] /= growth[wider]
    factors = np.where(afresh, 0.0, 1.0)
    factors[wider] = 1 / growth[wider]
    return factors
