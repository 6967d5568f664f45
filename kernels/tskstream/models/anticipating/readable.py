"""The model as rules in the inputs' own units, and a score divided among rules and columns.

Rule k concludes its own constant plus terms that all the rules share: the linear ones and the
votes of past events. Firing strengths sum to 1, so the score is their weighted mean.
"""

from collections.abc import Callable

import numpy as np

from tskstream.arrays import Floats, Floats32, Ints
from tskstream.jit import vector_kernel
from tskstream.models.anticipating.blend import FAST, SLOW
from tskstream.models.anticipating.lanes import LANES, tiles_for
from tskstream.models.anticipating.parts import BORN, Parts
from tskstream.models.anticipating.recent import RECENT, RECENT_TILES
from tskstream.models.anticipating.rules import fire
from tskstream.models.anticipating.scale import Scale, place, to_inputs
from tskstream.models.anticipating.space import Space, measure
from tskstream.models.base import Explanation, RuleBase

Scorer = Callable[[Floats], Floats]


def _live(parts: Parts) -> int:
    return min(int(parts.progress.counts[BORN]), len(parts.rules.ids))


def rule_base(parts: Parts, score: Scorer) -> RuleBase:
    """A rule's probabilities are those that the model gives an event at the rule's centre."""
    live, scale = _live(parts), parts.scale
    tiles, lanes = np.divmod(RECENT + np.arange(live), LANES)
    unseen = np.where(scale.count > 0, 0.0, np.nan)
    centres = to_inputs(scale, parts.space.points[tiles, :, lanes]) + unseen
    wins, relevance = parts.rules.wins[:live], parts.space.weights.astype(float) + 1e-30
    return RuleBase(
        parts.rules.ids[:live].copy(),
        centres,
        score(centres)[:, 0],
        wins / wins.sum(),
        scale.mean + unseen,
        np.sqrt(scale.variance) + unseen,
        relevance / relevance.sum(),
    )


@vector_kernel
def _fire_rows(scale: Scale, space: Space, X: Floats, firing: Floats32) -> None:
    z = np.empty(X.shape[1], np.float32)
    distances = np.empty((RECENT_TILES + firing.shape[1], LANES), np.float32)
    for i in range(len(X)):
        place(scale, X[i], z)
        measure(space, z, distances, len(distances))
        fire(distances, firing[i])


def explanation(parts: Parts, score: Scorer, X: Floats, classes: Ints) -> Explanation:
    """The base is the score of an event at the mean, which is that of an event with no values.

    A column's part is the change in the score when its value is filled in, averaged over filling
    the columns in order and in reverse.
    """
    (rows, columns), live, weights = X.shape, _live(parts), parts.blend.weights
    filled = np.tri(columns + 1, columns, -1, dtype=bool)
    base, whole, by_column = np.empty(rows), np.empty(rows), np.empty(X.shape)
    for i, (x, c) in enumerate(zip(X, classes, strict=True)):
        filling = score(np.where(filled, x, np.nan))[:, 1:, c] @ weights
        emptying = score(np.where(filled, np.nan, x))[:, 1:, c] @ weights
        base[i], whole[i] = filling[0], filling[-1]
        by_column[i] = (np.diff(filling) - np.diff(emptying)) / 2

    tiles = np.empty((rows, tiles_for(live), LANES), np.float32)
    _fire_rows(parts.scale, parts.space, X, tiles)
    firing = tiles.reshape(rows, tiles.shape[1] * LANES)[:, :live].astype(float)
    firing /= firing.sum(1, keepdims=True)
    constants = np.tensordot(weights[[SLOW, FAST]], parts.conclusions.A[:, :live], 1).T[classes]
    shared = whole - base - (firing * constants).sum(1)
    return Explanation(whole, base, firing * (constants + shared[:, None]), by_column)
