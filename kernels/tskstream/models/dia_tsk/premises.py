"""Fixes DIA-TSK's scaling and rule centres from the initial batch."""

import numpy as np

from tskstream.numerics.arrays import Floats

LEVELS = 5  # a centre's coordinates are 0, .25, .5, .75 or 1
_WILD = 20  # a value this many ranges outside the middle 96% does not set the scale


def fit_scaling(X: Floats) -> tuple[Floats, Floats]:
    """The kernels' `scaling`, and each column's standard deviation."""
    scaling, spreads = np.zeros((3, X.shape[1])), np.zeros(X.shape[1])
    for j, column in enumerate(X.T):
        values = np.sort(column[~np.isnan(column)])
        if not len(values):
            continue
        values = _without_wild(values)
        low, span, tame = values[0], values[-1] - values[0], values - values[0]
        inverse = 1 / span if span > 1e-150 else 0.0
        scaling[:, j], spreads[j] = (low, inverse, tame.mean() * inverse), tame.std()
    return scaling, spreads


def _without_wild(values: Floats) -> Floats:
    """`values` are sorted. Where the middle is all one value, the next one gives the range."""
    tail = min(1 + len(values) // 50, (len(values) - 1) // 2)
    distances = np.maximum(values[tail] - values, values - values[-1 - tail])
    reach = values[-1 - tail] - values[tail] or distances[distances > 0].min(initial=np.inf)
    return np.compress(distances <= _WILD * reach, values)


def draw_centres(rules: int, columns: int, seed: int) -> Floats:
    """Distinct points of the grid, so fewer than `rules` if the grid is smaller."""
    rng, centres = np.random.default_rng(seed), dict[bytes, None]()
    while len(centres) < min(rules, LEVELS**columns):
        centres[rng.integers(LEVELS, size=columns, dtype=np.uint8).tobytes()] = None
    return np.frombuffer(b"".join(centres), np.uint8).reshape(-1, columns) / (LEVELS - 1)


def log_gaussians(centres: Floats, width: float) -> Floats:
    """The kernels' `premises`."""
    return np.ascontiguousarray(np.vstack((centres.T, -(centres**2).sum(1) / 2)) / width**2)
