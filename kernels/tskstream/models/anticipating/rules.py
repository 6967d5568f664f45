"""The premises: a fixed budget of prototypes that move with the data and give way to new ones."""

from typing import NamedTuple

import numpy as np

from tskstream.arrays import Floats, Floats32, Ints
from tskstream.models.anticipating.lanes import LANES, load, spread, step, store, total
from tskstream.models.anticipating.recent import RECENT, RECENT_TILES
from tskstream.models.anticipating.space import Space, put

PADDING = 0.03  # the squared width of a Cauchy membership
FADING = 0.999


class Rules(NamedTuple):
    """Each array is (rules)."""

    ids: Ints
    use: Floats  # fading count of the events of its own class on which a rule fired most
    wins: Floats  # the same for events of any class


def new_rules(budget: int) -> Rules:
    return Rules(np.zeros(budget, np.int64), np.zeros(budget), np.zeros(budget))


@step
def fire(distances: Floats32, firing: Floats32) -> None:
    """Normalised Cauchy memberships (tiles × LANES)."""
    whole = spread(0)
    for tile in range(len(firing)):
        membership = 1 / load(distances[RECENT_TILES + tile])
        store(firing[tile], membership)
        whole += membership
    factor = 1 / total(whole)
    for tile in range(len(firing)):
        store(firing[tile], load(firing[tile]) * factor)


@step
def adapt(
    rules: Rules, space: Space, live: int, distances: Floats32, z: Floats32, label: int, size: float
) -> bool:
    """Credit and move the rule that fired most, and tell whether z differs from it."""
    winner, nearest = 0, np.inf
    for k in range(live):
        distance = distances[RECENT_TILES + k // LANES, k % LANES]
        if distance < nearest:
            winner, nearest = k, distance
    for k in range(live):
        rules.use[k] *= FADING
        rules.wins[k] *= FADING
    tile, lane = RECENT_TILES + winner // LANES, winner % LANES
    own = space.labels[tile, lane] == label
    rules.wins[winner] += 1
    rules.use[winner] += 1.0 if own else 0.1
    if own:
        for j in range(len(z)):
            space.points[tile, j, lane] += size * (z[j] - space.points[tile, j, lane])
    return bool(nearest > 1.0001 * PADDING or not own)


@step
def found_rule(rules: Rules, space: Space, born: int, z: Floats32, label: int) -> int:
    """Put rule number `born` at z, in a free place or else that of the least used rule."""
    place, usual = 0, 0.0
    for k in range(len(rules.use)):
        usual += rules.use[k] / len(rules.use)
        if rules.use[k] < rules.use[place]:
            place = k
    if born < len(rules.use):
        place = born
    rules.ids[place], rules.use[place], rules.wins[place] = born, usual, 1.0
    put(space, RECENT + place, z, PADDING, label, 1.0)
    return place
