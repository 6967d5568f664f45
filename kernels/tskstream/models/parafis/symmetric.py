"""Symmetric matrices, kept as the 8 × 8 tiles on and below the diagonal, a row of tiles at a time.

That halves their memory and the work on them, and a matrix grows by adding tiles at its end.
Every vector here has a multiple of 8 elements.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tskstream.numerics.arrays import Floats, Ints
from tskstream.numerics.jit import inlined_kernel
from tskstream.numerics.vectors import LANES_64 as LANES
from tskstream.numerics.vectors import (
    SQUARE,
    as_columns,
    as_rows,
    column_sums,
    load,
    load_square,
    multiply_add,
    row_sums,
    splat,
    store,
    total,
)


@cache
def _places(n: int) -> Ints:
    """Where each entry of a tiled matrix is in the flattened n × n one."""
    side = n // LANES
    tiles = np.arange(n * n).reshape(side, LANES, side, LANES).swapaxes(1, 2)
    lower: Ints = tiles[np.tri(side, dtype=bool)]
    return lower.ravel()


def tiled(dense: NDArray[Any]) -> NDArray[Any]:
    """From (… × n × n)."""
    *stack, n, _ = dense.shape
    return dense.reshape(*stack, n * n).take(_places(n), -1)


@inlined_kernel
def combine(p: float, a: Floats, q: float, b: Floats, out: Floats) -> None:
    """out = p·a + q·b."""
    for j in range(0, len(a), LANES):
        store(out, j, multiply_add(p, load(a, j), q * load(b, j)))


@inlined_kernel
def quadratic(M: Floats, a: Floats) -> float:
    """aᵀ M a."""
    sums, place = splat(0.0), 0
    for i in range(0, len(a), LANES):
        ai = as_columns(load(a, i))
        for j in range(0, i + 1, LANES):
            aj = (1.0 if i == j else 2.0) * load(a, j)
            sums = multiply_add(column_sums(load_square(M, place) * ai), aj, sums)
            place += SQUARE
    return float(total(sums))


@inlined_kernel
def times(M: Floats, a: Floats, out: Floats) -> None:
    """out = M a. A tile left of the diagonal also stands for its mirror image above it."""
    place = 0
    for i in range(0, len(a), LANES):
        ai, products = as_columns(load(a, i)), as_rows(splat(0.0))
        for j in range(0, i, LANES):
            tile = load_square(M, place)
            products = multiply_add(tile, as_rows(load(a, j)), products)
            store(out, j, load(out, j) + column_sums(tile * ai))
            place += SQUARE
        diagonal = column_sums(load_square(M, place) * ai)
        store(out, i, diagonal + row_sums(products) if i else diagonal)
        place += SQUARE


@inlined_kernel
def column(M: Floats, k: int, out: Floats) -> None:
    """out = column k of M."""
    side, offset = k // LANES, k % LANES
    for i in range(len(out) // LANES):
        if i <= side:
            store(out, i * LANES, load(M, (side * (side + 1) // 2 + i) * SQUARE + offset * LANES))
        else:
            for row in range(LANES):
                out[i * LANES + row] = M[(i * (i + 1) // 2 + side) * SQUARE + row * LANES + offset]


@inlined_kernel
def update(M: Floats, u: Floats, sign: float, v: Floats, growth: float) -> None:
    """M = growth·(M − u uᵀ + sign·v vᵀ), where sign is ±1.

    Mirrored entries are rounded alike. That matters, since forgetting amplifies any asymmetry.
    """
    place = 0
    for i in range(0, len(u), LANES):
        ui = as_columns(-1.0 * load(u, i))
        vi = as_columns(sign * load(v, i))
        for j in range(0, i + 1, LANES):
            tile = multiply_add(ui, as_rows(load(u, j)), load_square(M, place))
            tile = multiply_add(vi, as_rows(load(v, j)), tile)
            store(M, place, growth * tile)
            place += SQUARE
