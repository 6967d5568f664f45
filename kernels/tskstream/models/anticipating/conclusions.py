"""Two sets of least-squares conclusions over the regressors [firing strengths, 1, coordinates].

One forgets slowly and one fast, by relaxing P towards its prior, so P cannot wind up. Both learn
a block of events at a time, at fixed counts of events.
"""

from typing import Any, NamedTuple

import numpy as np

from tskstream.arrays import Bools, Floats, Floats32
from tskstream.jit import vector_kernel
from tskstream.least_squares import woodbury
from tskstream.models.anticipating.blend import FAST, SLOW
from tskstream.models.anticipating.lanes import LANES, load, spread, step, tiles_for, total
from tskstream.models.anticipating.recipe import Recipe
from tskstream.models.anticipating.scale import GRAIN

BLOCK = 16
# P relates regressors only within groups of this many, which keeps the cost linear in columns.
GROUP = 192


class Conclusions(NamedTuple):
    slopes: Floats32  # (columns) what turns a coordinate into a regressor
    prior: Floats  # (n) variances
    P: Floats  # (2 × n × group) the blocks on the diagonal, stacked
    A: Floats  # (2 × n × classes)
    serving: Floats32  # (2 × classes × n in whole tiles) A again, laid out for scoring
    G: Floats  # (BLOCK × n) the regressors of the events that await the end of the block
    Y: Floats  # (BLOCK × classes)
    weights: Floats  # (BLOCK)


def new_conclusions(places: int, indicators: Bools, classes: int, recipe: Recipe) -> Conclusions:
    linear = np.where(indicators, recipe.indicator_prior, recipe.number_prior)
    prior = np.concatenate((np.full(places, recipe.rule_prior), [1.0], linear))
    n = len(prior)
    P = np.zeros((2, n, min(n, GROUP)))
    P[:, np.arange(n), np.arange(n) % GROUP] = prior
    return Conclusions(
        np.zeros(len(indicators), np.float32),
        prior,
        P,
        np.zeros((2, n, classes)),
        np.zeros((2, classes, tiles_for(n) * LANES), np.float32),
        np.zeros((BLOCK, n)),
        np.zeros((BLOCK, classes)),
        np.zeros(BLOCK),
    )


@step
def follow_metric(conclusions: Conclusions, metric: Floats32) -> None:
    """Half of the linear terms' scale ignores the metric, so that no column is ever unread.

    Between them, the terms of a wide input may say more than those of a narrow one.
    """
    columns = len(metric)
    for j in range(columns):
        share = (metric[j] * GRAIN**2 + 1 / columns) / 2
        conclusions.slopes[j] = np.sqrt(share * np.sqrt(columns)) / GRAIN


@step
def emphasis(fit: Any) -> Any:
    """The factor from a fit to its opinion. Like a logit, it magnifies differences near 0."""
    return np.sqrt(1.2 / (np.abs(fit) + 0.2))


@step
def conclude(
    conclusions: Conclusions, regressors: Floats32, fits: Floats, opinions: Floats
) -> None:
    """The slow and the fast fits (2 × classes), and the opinions made of them."""
    for speed in (SLOW, FAST):
        for c in range(fits.shape[1]):
            fit, row = spread(0), conclusions.serving[speed, c]
            for tile in range(len(regressors) // LANES):
                fit += load(row[tile * LANES :]) * load(regressors[tile * LANES :])
            fits[speed, c] = total(fit)
        for c in range(fits.shape[1]):
            opinions[speed, c] = fits[speed, c] * emphasis(fits[speed, c])


@step
def enqueue(
    conclusions: Conclusions, row: int, regressors: Floats32, fits: Floats, label: int, mass: float
) -> bool:
    """Add an event to the block, and tell whether the conclusions got it wrong."""
    for k in range(len(conclusions.prior)):
        conclusions.G[row, k] = regressors[k]
    conclusions.weights[row] = mass
    top = -np.inf
    for c in range(fits.shape[1]):
        slow, fast = fits[SLOW, c], fits[FAST, c]
        # Being more right than 0 or 1 is no error.
        conclusions.Y[row, c] = max(1, min(slow, fast)) if c == label else min(0, max(slow, fast))
        top = max(top, slow + fast)
    return bool(top > fits[SLOW, label] + fits[FAST, label] + 1e-9)


@step
def restart(conclusions: Conclusions, rule: int, firing: Floats32) -> None:
    """A new rule concludes what the rules that fire at its centre did, with no confidence."""
    P, A, first = conclusions.P, conclusions.A, rule - rule % GROUP
    for speed in (SLOW, FAST):
        for c in range(A.shape[2]):
            inherited = 0.0
            for k in range(len(firing)):
                inherited += firing[k] * A[speed, k, c]
            A[speed, rule, c] = conclusions.serving[speed, c, rule] = inherited
        P[speed, rule, :] = 0
        P[speed, first : first + GROUP, rule % GROUP] = 0
        P[speed, rule, rule % GROUP] = conclusions.prior[rule]
    conclusions.G[:, rule] = 0


@vector_kernel
def learn_block(conclusions: Conclusions, recipe: Recipe) -> None:
    scores = np.empty(conclusions.Y.shape)
    for speed in (SLOW, FAST):
        P, A = conclusions.P[speed], conclusions.A[speed]
        woodbury(P, A, conclusions.G, conclusions.Y, conclusions.weights, scores)
        forgotten = BLOCK * (recipe.fast_forgetting if speed == FAST else recipe.slow_forgetting)
        cells = P.reshape(-1)
        for k in range(len(cells)):
            # Adding a trace keeps unused cells from fading into denormal numbers, which are slow.
            cells[k] = (1 - forgotten) * cells[k] + 1e-100
        for k in range(len(A)):
            P[k, k % GROUP] += forgotten * conclusions.prior[k]
        for c in range(A.shape[1]):
            for k in range(len(A)):
                conclusions.serving[speed, c, k] = A[k, c]
