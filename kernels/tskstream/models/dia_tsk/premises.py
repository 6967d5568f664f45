"""Fixes DIA-TSK's scaling and rule centres from the initial batch."""

import numpy as np

from tskstream.arrays import Floats

LEVELS = 5  # a centre's coordinates are 0, .25, .5, .75 or 1
_WILD = 100  # an extreme value this many ranges from the others does not set the scale


def fit_scaling(X: Floats) -> tuple[Floats, Floats]:
    """The kernels' `scaling`, and each column's standard deviation."""
    scaling, spreads = np.zeros((3, X.shape[1])), np.zeros(X.shape[1])
    for j, column in enumerate(X.T):
        values = np.unique(column[~np.isnan(column)])
        if not len(values):
            continue
        if len(values) > 2 and values[-1] - values[-2] > _WILD * (values[-2] - values[0]):
            values = values[:-1]
        if len(values) > 2 and values[1] - values[0] > _WILD * (values[-1] - values[1]):
            values = values[1:]
        low, span = values[0], values[-1] - values[0]
        tame = column[(column >= low) & (column <= values[-1])] - low
        inverse = 1 / span if span > 1e-150 else 0.0
        scaling[:, j], spreads[j] = (low, inverse, tame.mean() * inverse), tame.std()
    return scaling, spreads


def draw_centres(rules: int, columns: int, seed: int) -> Floats:
    """Distinct points of the grid, so fewer than `rules` if the grid is smaller."""
    rng, centres = np.random.default_rng(seed), dict[bytes, None]()
    while len(centres) < min(rules, LEVELS**columns):
        centres[rng.integers(LEVELS, size=columns, dtype=np.uint8).tobytes()] = None
    return np.frombuffer(b"".join(centres), np.uint8).reshape(-1, columns) / (LEVELS - 1)


def log_gaussians(centres: Floats, width: float) -> Floats:
    """The kernels' `premises`."""
    return np.ascontiguousarray(np.vstack((centres.T, -(centres**2).sum(1) / 2)) / width**2)
