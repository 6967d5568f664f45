"""Symmetric matrices, kept as the 8 × 8 tiles on and below the diagonal, a row of tiles at a time.

That halves their memory and the work on them, and a matrix grows by adding tiles at its end.
Every vector here has a multiple of 8 elements.
"""

from functools import cache

import numpy as np

from tskstream.arrays import Floats, Ints
from tskstream.models.parafis.lanes import (
    LANES,
    add_up,
    inlined,
    load,
    multiply,
    multiply_add,
    splat,
    store,
)

TILE = LANES * LANES


def whole_lanes(size: int) -> int:
    return -(-size // LANES) * LANES


@cache
def _places(n: int) -> Ints:
    """Where each entry of a tiled matrix is in the flattened n × n one."""
    side = n // LANES
    tiles = np.arange(n * n).reshape(side, LANES, side, LANES).swapaxes(1, 2)
    lower: Ints = tiles[np.tri(side, dtype=bool)]
    return lower.ravel()


def tiled(dense: Floats) -> Floats:
    """From (… × n × n)."""
    *stack, n, _ = dense.shape
    return dense.reshape(*stack, n * n).take(_places(n), -1)


@inlined
def dot(a: Floats, b: Floats) -> float:
    sums = splat(0.0)
    for j in range(0, len(a), LANES):
        sums = multiply_add(load(a, j), load(b, j), sums)
    total: float = add_up(sums)
    return total


@inlined
def combine(p: float, a: Floats, q: float, b: Floats, out: Floats) -> None:
    """out = p·a + q·b."""
    for j in range(0, len(a), LANES):
        store(out, j, multiply_add(splat(p), load(a, j), multiply(splat(q), load(b, j))))


@inlined
def quadratic(M: Floats, a: Floats) -> float:
    """aᵀ M a."""
    sums, place = splat(0.0), 0
    for i in range(0, len(a), LANES):
        for j in range(0, i + 1, LANES):
            down = splat(0.0)
            for row in range(LANES):
                down = multiply_add(load(M, place + row * LANES), splat(a[i + row]), down)
            copies = splat(1.0 if i == j else 2.0)
            sums = multiply_add(down, multiply(copies, load(a, j)), sums)
            place += TILE
    total: float = add_up(sums)
    return total


@inlined
def times_both(M: Floats, a: Floats, b: Floats, u: Floats, v: Floats) -> None:
    """u = M a and v = M b."""
    first = 0
    for i in range(0, len(a), LANES):
        for row in range(LANES):
            with_a = with_b = splat(0.0)
            if i:
                for j in range(0, i, LANES):
                    entries = load(M, first + (j + row) * LANES)
                    with_a = multiply_add(entries, load(a, j), with_a)
                    with_b = multiply_add(entries, load(b, j), with_b)
                u[i + row], v[i + row] = add_up(with_a), add_up(with_b)
            else:
                store(u, 0, with_a)
                store(v, 0, with_b)
        # The same tiles again, as their mirror images above the diagonal, and the one on it.
        for j in range(0, i + 1, LANES):
            with_a, with_b = load(u, j), load(v, j)
            for row in range(LANES):
                entries = load(M, first + (j + row) * LANES)
                with_a = multiply_add(entries, splat(a[i + row]), with_a)
                with_b = multiply_add(entries, splat(b[i + row]), with_b)
            store(u, j, with_a)
            store(v, j, with_b)
        first += (i + LANES) * LANES


@inlined
def update(M: Floats, u: Floats, sign: float, v: Floats, growth: float) -> None:
    """M = growth·(M − u uᵀ + sign·v vᵀ), where sign is ±1.

    Mirrored entries are rounded alike. That matters, since forgetting amplifies any asymmetry.
    """
    place = 0
    for i in range(0, len(u), LANES):
        for j in range(0, i + 1, LANES):
            uj, vj = multiply(splat(-1.0), load(u, j)), multiply(splat(sign), load(v, j))
            for row in range(LANES):
                entries = multiply_add(splat(u[i + row]), uj, load(M, place))
                entries = multiply_add(splat(v[i + row]), vj, entries)
                store(M, place, multiply(splat(growth), entries))
                place += LANES
