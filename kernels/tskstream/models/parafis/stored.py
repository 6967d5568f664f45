"""The rules as they are stored: over the regressors in use, with no trace of tiles or lanes.

A symmetric matrix is its lower triangle, row by row.
"""

from functools import cache

import numpy as np

from tskstream.models.parafis import structure
from tskstream.models.parafis.layout import OMEGA, Rules, with_spares
from tskstream.models.parafis.symmetric import tiled
from tskstream.numerics.arrays import Floats, Ints, State

_AS_THEY_ARE = ("ids", "classes", "wins", "usage", "masses", "windows")


def to_state(rules: Rules, used: int) -> State:
    """Of a spare regressor, nothing changes but its precision, which a new column starts from."""
    triangle, spares = _places_in_tiles(used)
    return {
        **{name: getattr(rules, name) for name in _AS_THEY_ARE},
        "centres": rules.centres[..., :used],
        "conclusions": rules.conclusions[..., :used],
        "precisions": rules.precisions.take(triangle, -1),
        "spare_precisions": rules.precisions.take(spares, -1),
        "correlations": rules.correlations.take(triangle, -1),
    }


def from_state(state: State) -> Rules:
    count, _, classes, used = state["conclusions"].shape
    rules = structure.blank(count, with_spares(used), classes)
    rules.centres[..., :used] = state["centres"]
    rules.conclusions[..., :used] = state["conclusions"]
    spares = state["spare_precisions"]
    _fill(rules.precisions, state["precisions"], spares, used)
    _fill(rules.correlations, state["correlations"], np.full_like(spares, OMEGA), used)
    return rules._replace(**{name: state[name] for name in _AS_THEY_ARE})


def _fill(tiles: Floats, triangle: Floats, spares: Floats, used: int) -> None:
    numbers = np.concatenate((triangle, spares, np.zeros((*triangle.shape[:-1], 1))), -1)
    numbers.take(_sources(used), -1, out=tiles, mode="clip")  # the default mode copies twice


@cache
def _sources(used: int) -> Ints:
    """For each entry of a tiled matrix, its place in [triangle, spares' diagonal, 0]."""
    n = with_spares(used)
    rows, columns = (np.r_[index, used:n] for index in np.tril_indices(used))
    dense = np.full((n, n), len(rows))
    dense[rows, columns] = dense[columns, rows] = np.arange(len(rows))
    return tiled(dense)


@cache
def _places_in_tiles(used: int) -> tuple[Ints, Ints]:
    """Of the triangle, and of the spares' diagonal."""
    _, places = np.unique(_sources(used), return_index=True)
    size = used * (used + 1) // 2
    return places[:size], places[size : size + with_spares(used) - used]
