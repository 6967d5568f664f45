"""Premises: Cauchy memberships (eq. 3), their adaptation (eq. 7, 8) and separability (eq. 11)."""

import numpy as np

from tskstream.arrays import Floats
from tskstream.jit import kernel, vector_kernel
from tskstream.models.parafis.layout import FAST, LEAST_VARIANCE, PARTS, SLOW


@vector_kernel
def squared_distance(precision: Floats, a: Floats, b: Floats) -> float:
    """The squared Mahalanobis distance from a to b."""
    total = 0.0
    for i in range(len(a)):
        row = 0.0
        for j in range(len(a)):
            row += precision[i, j] * (a[j] - b[j])
        total += row * (a[i] - b[i])
    return max(total, 0.0)


@kernel
def membership(precision: Floats, centre: Floats, z: Floats) -> float:
    return 1 / (1 + squared_distance(precision, z, centre))


@kernel
def separability(precisions: Floats, centres: Floats) -> float:
    """The distance between a rule's sub-rules, over the sum of their radii along that line."""
    radii = 0.0  # in units of the distance
    for part in range(SLOW, PARTS):
        radii += 1 / np.sqrt(squared_distance(precisions[part], centres[SLOW], centres[FAST]))
    return 1 / radii


@vector_kernel
def adapt(
    centre: Floats, precision: Floats, x: Floats, rate: float, turn: int, work: Floats
) -> None:
    """Move a premise towards x, updating the inverse of its covariance by Sherman–Morrison.

    Forgetting would shrink the variance of a constant column to nothing. So each call also adds
    variance to one column, in turn, which holds all of them near LEAST_VARIANCE or above.
    """
    d = len(x)
    u, v = work[0], work[1]
    for i in range(d):
        centre[i] += rate * (x[i] - centre[i])
    leverage = 0.0
    for i in range(d):
        total = 0.0
        for j in range(d):
            total += precision[i, j] * (x[j] - centre[j])
        u[i] = total
        leverage += total * (x[i] - centre[i])
    growth = 1 / (1 - rate)
    odds = rate * growth
    root = np.sqrt(odds / (1 + odds * max(leverage, 0.0)))
    for i in range(d):
        u[i] *= root
    k = turn % d
    for i in range(d):
        v[i] = precision[k, i] - u[k] * u[i]
    floor = odds * d * LEAST_VARIANCE
    root = np.sqrt(floor / (1 + floor * max(v[k], 0.0)))
    for i in range(d):
        v[i] *= root
    _deflate(precision, u, v, growth)


@kernel
def _deflate(precision: Floats, u: Floats, v: Floats, growth: float) -> None:
    # Strict arithmetic keeps the matrix exactly symmetric. Forgetting amplifies any asymmetry.
    for i in range(len(precision)):
        ui, vi = u[i], v[i]
        for j in range(len(precision)):
            precision[i, j] = growth * (precision[i, j] - ui * u[j] - vi * v[j])
