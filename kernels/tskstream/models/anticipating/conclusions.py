"""Two sets of least-squares conclusions over the regressors [firing strengths, 1, coordinates].

One forgets slowly and one fast, by relaxing P towards its prior, so P cannot wind up. Both learn
a block of events at a time, at fixed counts of events.
"""

from typing import NamedTuple

import numpy as np

from tskstream.arrays import Floats, Floats32
from tskstream.jit import vector_kernel
from tskstream.least_squares import woodbury
from tskstream.models.anticipating.lanes import LANES, load, spread, step, tiles_for, total
from tskstream.models.anticipating.recipe import Recipe

BLOCK = 16
# P relates regressors only within groups of this many, which keeps the cost linear in columns.
GROUP = 192


class Conclusions(NamedTuple):
    prior: Floats  # (n) variances
    P: Floats  # (2 × n × group) the blocks on the diagonal, stacked
    A: Floats  # (2 × n × classes)
    served: Floats32  # (2 × classes × n in whole tiles) A again, laid out for scoring
    G: Floats  # (BLOCK × n) the regressors of the events that await the end of the block
    Y: Floats  # (BLOCK × classes)
    weights: Floats  # (BLOCK)


def new_conclusions(rule_places: int, columns: int, classes: int, recipe: Recipe) -> Conclusions:
    priors = [recipe.rule_prior, 1.0, recipe.linear_prior]
    prior = np.repeat(priors, [rule_places, 1, columns])
    n = len(prior)
    P = np.zeros((2, n, min(n, GROUP)))
    P[:, np.arange(n), np.arange(n) % GROUP] = prior
    served = np.zeros((2, classes, tiles_for(n) * LANES), np.float32)
    G, Y = np.zeros((BLOCK, n)), np.zeros((BLOCK, classes))
    return Conclusions(prior, P, np.zeros((2, n, classes)), served, G, Y, np.zeros(BLOCK))


@step
def conclude(conclusions: Conclusions, regressors: Floats32, out: Floats) -> None:
    """The slow and the fast scores (2 × classes)."""
    for speed in range(2):
        for c in range(out.shape[1]):
            score, row = spread(0), conclusions.served[speed, c]
            for tile in range(len(regressors) // LANES):
                score += load(row[tile * LANES :]) * load(regressors[tile * LANES :])
            out[speed, c] = total(score)


@step
def enqueue(
    conclusions: Conclusions, seen: int, regressors: Floats32, label: int, weight: float
) -> None:
    row = seen % BLOCK
    for k in range(len(conclusions.prior)):
        conclusions.G[row, k] = regressors[k]
    for c in range(conclusions.Y.shape[1]):
        conclusions.Y[row, c] = c == label
    conclusions.weights[row] = weight


@step
def restart(conclusions: Conclusions, rule: int, firing: Floats32) -> None:
    """A new rule concludes what the rules that fire at its centre did, with no confidence."""
    P, A, first = conclusions.P, conclusions.A, rule - rule % GROUP
    for speed in range(2):
        for c in range(A.shape[2]):
            inherited = 0.0
            for k in range(len(firing)):
                inherited += firing[k] * A[speed, k, c]
            A[speed, rule, c] = conclusions.served[speed, c, rule] = inherited
        P[speed, rule, :] = 0
        P[speed, first : first + GROUP, rule % GROUP] = 0
        P[speed, rule, rule % GROUP] = conclusions.prior[rule]
    conclusions.G[:, rule] = 0


@vector_kernel
def learn_block(conclusions: Conclusions, slow_forgetting: float, fast_forgetting: float) -> None:
    scores = np.empty(conclusions.Y.shape)
    for speed in range(2):
        P, A = conclusions.P[speed], conclusions.A[speed]
        woodbury(P, A, conclusions.G, conclusions.Y, conclusions.weights, scores)
        forgotten = BLOCK * (fast_forgetting if speed else slow_forgetting)
        cells = P.reshape(-1)
        for k in range(len(cells)):
            cells[k] *= 1 - forgotten
        for k in range(len(A)):
            P[k, k % GROUP] += forgotten * conclusions.prior[k]
        for c in range(A.shape[1]):
            for k in range(len(A)):
                conclusions.served[speed, c, k] = A[k, c]
