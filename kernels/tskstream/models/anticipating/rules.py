"""The premises: a fixed budget of prototypes that move with the data and give way to new ones."""

from typing import NamedTuple

import numpy as np

from tskstream.models.anticipating.recent import RECENT, RECENT_TILES
from tskstream.models.anticipating.recipe import Recipe
from tskstream.models.anticipating.space import Space, put
from tskstream.numerics.arrays import Floats, Floats32, Ints
from tskstream.numerics.jit import inlined
from tskstream.numerics.vectors import LANES_32 as LANES
from tskstream.numerics.vectors import load, splat, store, total

PADDING = 0.03  # the squared width of a Cauchy membership
FADING = 0.999


class Rules(NamedTuple):
    born: Ints  # (1) rules founded so far
    credit: Floats  # (1) towards the next
    ids: Ints  # (rules)
    wins: Floats  # (rules) fading count of the events on which a rule fired most
    use: Floats  # (rules) the same, in which events of other classes count little


def new_rules(budget: int) -> Rules:
    born, ids = np.zeros(1, np.int64), np.zeros(budget, np.int64)
    return Rules(born, np.zeros(1), ids, np.zeros(budget), np.zeros(budget))


@inlined
def live_rules(rules: Rules) -> int:
    return int(min(rules.born[0], len(rules.ids)))


@inlined
def fire(distances: Floats32, firing: Floats32) -> None:
    """Normalised Cauchy memberships (tiles × LANES)."""
    whole = splat(np.float32(0))
    for tile in range(len(firing)):
        membership = 1 / load(distances[RECENT_TILES + tile], 0)
        store(firing[tile], 0, membership)
        whole += membership
    factor = 1 / total(whole)
    for tile in range(len(firing)):
        store(firing[tile], 0, load(firing[tile], 0) * factor)


@inlined
def adapt(
    rules: Rules,
    space: Space,
    distances: Floats32,
    z: Floats32,
    label: int,
    size: float,
    moved: Floats32,
) -> bool:
    """Credit and move the rule that fired most, and tell whether the event differs from it."""
    winner, nearest = 0, np.inf
    for k in range(live_rules(rules)):
        distance = distances[RECENT_TILES + k // LANES, k % LANES]
        if distance < nearest:
            winner, nearest = k, distance
    for k in range(len(rules.use)):
        # The floor keeps an idle rule's counts from becoming denormal numbers, which are slow.
        rules.use[k] = FADING * rules.use[k] + 1e-30
        rules.wins[k] = FADING * rules.wins[k] + 1e-30
    tile, lane = RECENT_TILES + winner // LANES, winner % LANES
    own = space.labels[tile, lane] == label
    rules.wins[winner] += 1
    rules.use[winner] += 1.0 if own else 0.1
    if own:
        for j in range(len(z)):
            centre = np.float32(space.points[tile, j, lane])
            moved[j] = np.rint(centre + size * (z[j] - centre))
        put(space, RECENT + winner, moved, PADDING, label, 1.0)
    return bool(nearest > 1.001 * PADDING or not own)


@inlined
def is_due(rules: Rules, recipe: Recipe, mistaken: bool) -> bool:
    """New rules come in a steady trickle, which mistakes quicken."""
    rules.credit[0] += recipe.credit_per_event + recipe.credit_per_mistake * mistaken
    return bool(rules.born[0] < len(rules.ids) or rules.credit[0] >= 1)


@inlined
def found_rule(rules: Rules, space: Space, z: Floats32, label: int) -> int:
    """Put a rule at z, in a free place or else that of the least used, and return the place."""
    place, usual, born = 0, 0.0, rules.born[0]
    for k in range(len(rules.use)):
        usual += rules.use[k] / len(rules.use)
        if rules.use[k] < rules.use[place]:
            place = k
    if born < len(rules.use):
        place = born
    rules.ids[place], rules.use[place], rules.wins[place] = born, usual, 1.0
    rules.born[0], rules.credit[0] = born + 1, 0.0
    put(space, RECENT + place, z, PADDING, label, 1.0)
    return place
