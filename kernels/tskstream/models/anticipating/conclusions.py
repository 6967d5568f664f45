"""Two sets of least-squares conclusions over the regressors [firing strengths, 1, coordinates].

One forgets slowly and one fast, by relaxing P towards its prior, so P cannot wind up. Both learn
a block of events at a time, at fixed counts of events.
"""

from typing import Any, NamedTuple

import numpy as np

from tskstream.models.anticipating.blend import FAST, SLOW
from tskstream.models.anticipating.recipe import Recipe
from tskstream.models.anticipating.scale import GRAIN
from tskstream.models.anticipating.space import with_spares
from tskstream.models.anticipating.woodbury import woodbury
from tskstream.numerics.arrays import Bools, Floats, Floats32
from tskstream.numerics.jit import inlined
from tskstream.numerics.vectors import LANES_32 as LANES
from tskstream.numerics.vectors import dot, load, store

BLOCK = 16
# P relates regressors only within groups of this many, which keeps the cost linear in columns.
GROUP = 192
LEAST_NOISE = 1e-3  # a heavier event could round P to a matrix that is not positive


class Conclusions(NamedTuple):
    """There are n regressors, which take up `width` places with the spare ones."""

    slopes: Floats32  # (columns) what turns a coordinate into a regressor
    prior: Floats32  # (2 × n) variances
    P: Floats32  # (2 × n × group) the blocks on the diagonal, stacked
    A: Floats32  # (2 × classes × width)
    G: Floats32  # (BLOCK × width) the regressors of the events that await the end of the block
    errors: Floats32  # (2 × BLOCK × classes)
    noise: Floats32  # (BLOCK) inverse weights


def new_conclusions(places: int, indicators: Bools, classes: int, recipe: Recipe) -> Conclusions:
    linear = np.where(indicators, recipe.indicator_prior, recipe.number_prior)
    n = places + 1 + len(indicators)
    prior, width = np.ones((2, n), np.float32), with_spares(n)
    prior[:, :places] = [[recipe.slow_rule_prior], [recipe.fast_rule_prior]]
    prior[:, places + 1 :] = linear
    P = np.zeros((2, n, min(width, GROUP)), np.float32)
    P[:, np.arange(n), np.arange(n) % GROUP] = prior
    return Conclusions(
        np.zeros(len(indicators), np.float32),
        prior,
        P,
        np.zeros((2, classes, width), np.float32),
        np.zeros((BLOCK, width), np.float32),
        np.zeros((2, BLOCK, classes), np.float32),
        np.zeros(BLOCK, np.float32),
    )


@inlined
def follow_metric(conclusions: Conclusions, metric: Floats32) -> None:
    """Half of the linear terms' scale ignores the metric, so that no column is ever unread.

    Between them, the terms of a wide input may say more than those of a narrow one.
    """
    columns = len(metric)
    for j in range(columns):
        share = (metric[j] * GRAIN**2 + 1 / columns) / 2
        conclusions.slopes[j] = np.sqrt(share * np.sqrt(columns)) / GRAIN


@inlined
def emphasis(fit: Any) -> Any:
    """The factor from a fit to its opinion. Like a logit, it magnifies differences near 0."""
    return np.sqrt(1.2 / (np.abs(fit) + 0.2))


@inlined
def conclude(
    conclusions: Conclusions, regressors: Floats32, fits: Floats, opinions: Floats
) -> None:
    """The slow and the fast fits (2 × classes), and the opinions made of them."""
    for speed in (SLOW, FAST):
        for c in range(fits.shape[1]):
            fits[speed, c] = dot(conclusions.A[speed, c], regressors)
        for c in range(fits.shape[1]):
            opinions[speed, c] = fits[speed, c] * emphasis(fits[speed, c])


@inlined
def enqueue(
    conclusions: Conclusions, row: int, regressors: Floats32, fits: Floats, label: int, mass: float
) -> bool:
    """Add an event to the block, and tell whether the conclusions got it wrong."""
    for at in range(0, len(regressors), LANES):
        store(conclusions.G[row], at, load(regressors, at))
    conclusions.noise[row] = max(LEAST_NOISE, 1 / mass)
    top = -np.inf
    for c in range(fits.shape[1]):
        slow, fast = fits[SLOW, c], fits[FAST, c]
        # Being more right than 0 or 1 is no error.
        target = max(1, min(slow, fast)) if c == label else min(0, max(slow, fast))
        conclusions.errors[SLOW, row, c] = target - slow
        conclusions.errors[FAST, row, c] = target - fast
        top = max(top, slow + fast)
    return bool(top > fits[SLOW, label] + fits[FAST, label] + 1e-9)


@inlined
def restart(conclusions: Conclusions, rule: int, firing: Floats32) -> None:
    """A new rule concludes what the rules that fire at its centre did, with no confidence."""
    P, A, first = conclusions.P, conclusions.A, rule - rule % GROUP
    for speed in (SLOW, FAST):
        for c in range(A.shape[1]):
            A[speed, c, rule] = dot(firing, A[speed, c])
        P[speed, rule, :] = 0
        P[speed, first : first + GROUP, rule % GROUP] = 0
        P[speed, rule, rule % GROUP] = conclusions.prior[speed, rule]
    conclusions.G[:, rule] = 0


@inlined
def learn_block(conclusions: Conclusions, recipe: Recipe, spare: Floats32) -> None:
    """`spare` is finite scratch, of the shape of G."""
    for speed in (SLOW, FAST):
        P, A, errors = conclusions.P[speed], conclusions.A[speed], conclusions.errors[speed]
        forgotten = BLOCK * (recipe.fast_forgetting if speed == FAST else recipe.slow_forgetting)
        woodbury(P, A, conclusions.G, errors, conclusions.noise, 1 - forgotten, spare)
        for k in range(len(P)):
            P[k, k % GROUP] += forgotten * conclusions.prior[speed, k]
