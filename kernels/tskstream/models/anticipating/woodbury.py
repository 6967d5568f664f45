"""The Woodbury step in float32 lanes, for conclusions that forget.

Forgetting keeps P well conditioned, so float32 is enough, and at these sizes it is several times
as fast as `least_squares.woodbury` with its calls to BLAS. Every row of G, U, P and A is
contiguous and padded to whole tiles.
"""

import numpy as np

from tskstream.numerics.arrays import Floats32
from tskstream.numerics.jit import inlined
from tskstream.numerics.vectors import LANES_32 as LANES
from tskstream.numerics.vectors import dot, load, multiply_add, splat, store

# Sums start from this, so that unused cells never fade into denormal numbers, which are slow.
_TRACE = 1e-18


@inlined
def _product(alpha: float, A: Floats32, B: Floats32, beta: float, C: Floats32) -> None:
    """C = alpha A B + beta C, four rows at a time. The last row stands in for any beyond it."""
    last = len(C) - 1
    for quad in range((last + 4) // 4):
        a, b, c, d = 4 * quad, min(4 * quad + 1, last), min(4 * quad + 2, last), 4 * quad + 3
        d = min(d, last)
        for at in range(0, B.shape[1], LANES):
            sum_a = sum_b = sum_c = sum_d = splat(np.float32(_TRACE))
            for k in range(len(B)):
                row = load(B[k], at)
                sum_a += row * A[a, k]
                sum_b += row * A[b, k]
                sum_c += row * A[c, k]
                sum_d += row * A[d, k]
            sum_a = multiply_add(load(C[a], at), beta, sum_a * alpha)
            sum_b = multiply_add(load(C[b], at), beta, sum_b * alpha)
            sum_c = multiply_add(load(C[c], at), beta, sum_c * alpha)
            store(C[d], at, multiply_add(load(C[d], at), beta, sum_d * alpha))
            store(C[c], at, sum_c)
            store(C[b], at, sum_b)
            store(C[a], at, sum_a)


@inlined
def _decorrelate(G: Floats32, U: Floats32, errors: Floats32, noise: Floats32) -> None:
    """Multiply U and the errors by L⁻¹, where L Lᵀ = diag(noise) + U Gᵀ, without forming L."""
    for i in range(len(G)):
        inverse = 1 / np.sqrt(noise[i] + max(dot(U[i], G[i]), 0))
        for at in range(0, U.shape[1], LANES):
            store(U[i], at, load(U[i], at) * inverse)
        for c in range(errors.shape[1]):
            errors[i, c] *= inverse
        for later in range(i + 1, len(G)):
            factor = np.float32(dot(U[i], G[later]))
            for at in range(0, U.shape[1], LANES):
                store(U[later], at, load(U[later], at) - load(U[i], at) * factor)
            for c in range(errors.shape[1]):
                errors[later, c] -= factor * errors[i, c]


@inlined
def woodbury(
    P: Floats32,
    A: Floats32,
    G: Floats32,
    errors: Floats32,
    noise: Floats32,
    kept: float,
    U: Floats32,
) -> None:
    """Learn the block G (b × n), on which A (classes × n) made `errors`, then scale P by `kept`.

    `noise` holds the inverses of the rows' weights. P (n × group) is a stack of the blocks on its
    diagonal. U (b × n) is finite scratch, and `errors` is overwritten.
    """
    n, group = P.shape
    for start in range(0, n, group):
        rows, columns = slice(start, min(n, start + group)), slice(start, start + group)
        width = U[:, columns].shape[1]
        _product(1.0, G[:, rows], P[rows, :width], 0.0, U[:, columns])
    _decorrelate(G, U, errors, noise)
    _product(1.0, errors.T, U[:, :], 1.0, A[:, :])
    for start in range(0, n, group):
        rows, columns = slice(start, min(n, start + group)), slice(start, start + group)
        _product(-kept, U[:, rows].T, U[:, columns], kept, P[rows, :])
