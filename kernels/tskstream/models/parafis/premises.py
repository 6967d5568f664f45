"""Premises: Cauchy memberships (eq. 3), their adaptation (eq. 7, 8) and separability (eq. 11).

`work` is scratch space: WORK_ROWS vectors.
"""

import numpy as np

from tskstream.models.parafis.layout import FAST, LEAST_VARIANCE, PARTS, SLOW
from tskstream.models.parafis.symmetric import column, combine, quadratic, times, update
from tskstream.numerics.arrays import Floats
from tskstream.numerics.jit import inlined_kernel
from tskstream.numerics.vectors import dot


@inlined_kernel
def membership(precision: Floats, centre: Floats, z: Floats, work: Floats) -> float:
    combine(1.0, z, -1.0, centre, work[0])
    return 1 / (1 + max(quadratic(precision, work[0]), 0.0))


@inlined_kernel
def separability(precisions: Floats, centres: Floats, work: Floats) -> float:
    """The distance between a rule's sub-rules, over the sum of their radii along that line."""
    combine(1.0, centres[FAST], -1.0, centres[SLOW], work[0])
    radii = 0.0  # in units of the distance
    for part in range(SLOW, PARTS):
        radii += 1 / np.sqrt(max(quadratic(precisions[part], work[0]), 0.0))
    return 1 / radii


@inlined_kernel
def adapt(
    centre: Floats, precision: Floats, z: Floats, rate: float, turn: int, work: Floats
) -> None:
    """Move a premise towards z, updating the inverse of its covariance by Sherman–Morrison.

    Forgetting would shrink the variance of a constant column to nothing. So each call also adds
    variance to one column, in turn, which holds all of them near LEAST_VARIANCE or above.
    """
    u, v, offset = work[0], work[1], work[2]
    combine(1 - rate, centre, rate, z, centre)
    combine(1.0, z, -1.0, centre, offset)
    k = turn % len(z)
    times(precision, offset, u)
    column(precision, k, v)
    odds = rate / (1 - rate)
    root = np.sqrt(odds / (1 + odds * max(dot(u, offset), 0.0)))
    overlap = root * u[k]
    floor = odds * len(z) * LEAST_VARIANCE
    floor_root = np.sqrt(floor / (1 + floor * max(v[k] - overlap * overlap, 0.0)))
    combine(floor_root, v, -floor_root * overlap * root, u, v)
    combine(root, u, 0.0, u, u)
    update(precision, u, -1.0, v, 1 + odds)
