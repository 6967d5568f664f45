"""The model as rules in the inputs' own units, and a score divided among rules and columns.

Rule k concludes its own constant plus terms that all the rules share: the linear ones and the
votes of past events. Firing strengths sum to 1, so the score is their weighted mean.
"""

from collections.abc import Callable

import numpy as np

from tskstream.models.anticipating.blend import FAST, SLOW
from tskstream.models.anticipating.conclusions import emphasis
from tskstream.models.anticipating.parts import Parts
from tskstream.models.anticipating.recent import RECENT, RECENT_TILES
from tskstream.models.anticipating.rules import fire, live_rules
from tskstream.models.anticipating.scale import Scale, place, to_inputs
from tskstream.models.anticipating.space import Space, measure, with_spares
from tskstream.models.base import Explanation, RuleBase
from tskstream.numerics.arrays import Floats, Floats32, Ints
from tskstream.numerics.jit import vector_kernel
from tskstream.numerics.vectors import LANES_32 as LANES

CHUNK_CELLS = 10_000  # bounds the memory that explaining takes
SENSITIVITY_CELLS = 20_000  # bounds the time that relevance takes
ScoreFunction = Callable[[Floats], Floats]


def rule_base(parts: Parts, score: ScoreFunction) -> RuleBase:
    """A rule's probabilities are those that the model gives an event at the rule's centre."""
    live, scale = live_rules(parts.rules), parts.scale
    unseen = np.where(scale.seen > 0, 0.0, np.nan)
    centres = _points(parts, RECENT + np.arange(live)) + unseen
    latest = _points(parts, np.arange(min(RECENT, parts.recent.seen[0]))) + unseen
    spreads = np.sqrt(scale.variance)
    relevance = _sensitivity(np.concatenate((centres, latest)), score) + 1e-30
    wins = parts.rules.wins[:live]
    return RuleBase(
        parts.rules.ids[:live].copy(),
        centres,
        score(centres)[:, 0],
        wins / wins.sum(),
        scale.mean + unseen,
        spreads + unseen,
        relevance / relevance.sum(),
    )


def _points(parts: Parts, places: Ints) -> Floats:
    tiles, lanes = np.divmod(places, LANES)
    return to_inputs(parts.scale, parts.space.points[tiles, :, lanes])


def _sensitivity(X: Floats, score: ScoreFunction) -> Floats:
    """How much each column's value moves the probabilities, as a mean square.

    Two borrowed values are compared, since a row with its own would match itself in the memory.
    """
    X = X[:: 1 + X.size // SENSITIVITY_CELLS]
    pairs, moves = np.concatenate((X, X)), np.zeros(X.shape[1])
    for j, column in enumerate(X.T):
        pairs[:, j] = np.concatenate((np.roll(column, 1), np.roll(column, len(X) // 2 + 1)))
        one, other = np.split(score(pairs)[:, 0], 2)
        moves[j], pairs[:, j] = ((one - other) ** 2).sum(), np.tile(column, 2)
    return moves


@vector_kernel
def _premises(scale: Scale, space: Space, X: Floats, Z: Floats32, firing: Floats32) -> None:
    tiles = RECENT_TILES + firing.shape[1]
    distances = np.empty((2, tiles, LANES), np.float32)
    pair, pulls = np.zeros((2, X.shape[1]), np.float32), np.empty((2, X.shape[1]), np.float32)
    for i in range(len(X)):
        place(scale, X[i], Z[i])
        place(scale, X[i], pair[0])
        measure(space, pair, pulls, distances, tiles, False)
        fire(distances[0], firing[i])


def _by_rule(parts: Parts, X: Floats, classes: Ints, gain: Floats) -> Floats:
    """Divide `gain`: each rule has its firing strength times what it alone would conclude."""
    live, conclusions = live_rules(parts.rules), parts.conclusions
    Z, tiles = (
        np.empty(X.shape, np.float32),
        np.empty((len(X), with_spares(live) // LANES, LANES), np.float32),
    )
    _premises(parts.scale, parts.space, X, Z, tiles)
    firing = tiles.reshape(len(X), tiles.shape[1] * LANES)[:, :live].astype(float)
    firing /= firing.sum(1, keepdims=True)
    linear = np.column_stack((np.ones(len(X)), Z * conclusions.slopes))
    constants = np.zeros(firing.shape)
    for speed in (SLOW, FAST):
        A = conclusions.A[speed, classes, : conclusions.P.shape[1]]
        fit = (firing * A[:, :live]).sum(1) + (linear * A[:, -linear.shape[1] :]).sum(1)
        constants += parts.blend.weights[speed] * emphasis(fit)[:, None] * A[:, :live]
    shared = gain - (firing * constants).sum(1)
    by_rule: Floats = firing * (constants + shared[:, None])
    return by_rule


def explanation(parts: Parts, score: ScoreFunction, X: Floats, classes: Ints) -> Explanation:
    """The base is the score of an event with no values, which lies at the mean.

    A column's part is the change in the score when its value is filled in, averaged over filling
    the columns in order and in reverse.
    """
    rows, columns = X.shape
    filled = np.tri(columns + 1, columns, -1, dtype=bool)
    known = np.concatenate((filled, ~filled))  # the columns that have values at each step
    paths, chunk = np.empty((rows, len(known))), 1 + CHUNK_CELLS // (1 + known.size)
    for start in range(0, rows, chunk):
        part = slice(start, start + chunk)
        steps = np.where(known, X[part, None], np.nan).reshape(-1, columns)
        opinions = score(steps)[np.arange(len(steps)), 1:, np.repeat(classes[part], len(known))]
        paths[part] = (opinions @ parts.blend.weights).reshape(-1, len(known))
    filling, emptying = np.hsplit(paths, 2)
    base, whole = filling[:, 0], filling[:, -1]
    by_column = (np.diff(filling) - np.diff(emptying)) / 2
    return Explanation(whole, base, _by_rule(parts, X, classes, whole - base), by_column)
