"""Recursive ridge regression: conclusions A (n × classes) and P = (GᵀWG + λI)⁻¹ (n × n).

Both steps score each row before they learn it, and the two mix freely.
"""

import numpy as np

from tskstream.numerics.arrays import Floats
from tskstream.numerics.blas import gemm, solve_unit_lower
from tskstream.numerics.jit import vector_kernel

# Below this many rows, the calls to BLAS cost more than they save.
SMALLEST_BLOCK = 3


@vector_kernel
def sherman_morrison(
    P: Floats, A: Floats, g: Floats, target: Floats, weight: float, score: Floats
) -> None:
    """Learn the regressors g (n). A negative weight removes a row learnt with its opposite."""
    n, classes = A.shape
    for c in range(classes):
        total = 0.0
        for k in range(n):
            total += g[k] * A[k, c]
        score[c] = total
    if weight == 0:
        return
    u = np.empty(n)
    leverage = 0.0
    for k in range(n):
        total = 0.0
        for j in range(n):
            total += P[k, j] * g[j]
        u[k] = total
        leverage += total * g[k]
    gain = weight / (1 + weight * leverage)
    for k in range(n):
        step = gain * u[k]
        for c in range(classes):
            A[k, c] += step * (target[c] - score[c])
        for j in range(n):
            P[k, j] -= step * u[j]


@vector_kernel
def woodbury(P: Floats, A: Floats, G: Floats, Y: Floats, weights: Floats, scores: Floats) -> None:
    """Learn the block G (b × n) with targets Y (b × classes) and weights of zero or more.

    Factoring W⁻¹ + G P Gᵀ as L D Lᵀ makes row i of L⁻¹(Y − G A) the error that the model would
    have made on row i after learning the rows before it one at a time. So `scores` (b × classes)
    does not depend on where a stream was cut into blocks.
    """
    b, n = G.shape
    classes = A.shape[1]
    if b < SMALLEST_BLOCK:
        for i in range(b):
            sherman_morrison(P, A, G[i], Y[i], weights[i], scores[i])
        return
    U, L, root_gain = np.empty((b, n)), np.empty((b, b)), np.empty(b)
    gemm(1.0, G, False, P, False, 0.0, U)
    gemm(1.0, U, False, G, True, 0.0, L)
    gemm(1.0, G, False, A, False, 0.0, scores)
    errors, column = np.empty((b, classes)), np.empty(b)
    for j in range(b):
        gain = weights[j] / (1 + weights[j] * max(L[j, j], 0.0))
        root_gain[j] = np.sqrt(gain)
        for c in range(classes):
            errors[j, c] = Y[j, c] - scores[j, c]
        for i in range(j + 1, b):
            column[i] = L[i, j]
        for i in range(j + 1, b):
            factor = gain * column[i]
            L[i, j] = factor
            row, pivots = L[i, j + 1 : i + 1], column[j + 1 : i + 1]
            for k in range(len(row)):
                row[k] -= factor * pivots[k]
            for c in range(classes):
                scores[i, c] += factor * errors[j, c]
    solve_unit_lower(L, U)
    for i in range(b):
        for k in range(n):
            U[i, k] *= root_gain[i]
        for c in range(classes):
            errors[i, c] *= root_gain[i]
    gemm(1.0, U, True, errors, False, 1.0, A)
    gemm(-1.0, U, True, U, False, 1.0, P)
