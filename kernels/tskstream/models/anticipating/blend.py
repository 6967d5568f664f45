"""Probabilities: the softmax of five opinions, summed with weights that a Kalman filter tracks."""

from typing import NamedTuple

import numpy as np

from tskstream.numerics.arrays import Floats
from tskstream.numerics.jit import inlined

OPINIONS = 5
SLOW, FAST, MEMORY, LATEST, CORRECTION = range(OPINIONS)
LEAST_WEIGHT = -0.2


class Blend(NamedTuple):
    weights: Floats  # (OPINIONS)
    prior: Floats  # (OPINIONS) variances; an opinion with none keeps its weight
    covariance: Floats  # (OPINIONS × OPINIONS)


def new_blend() -> Blend:
    """Until labels say otherwise, trust the opinions that a delay does not spoil."""
    prior = np.array([2.0, 3.0, 1.0, 0.2, 1.0])
    return Blend(np.array([2.2, 0.2, 1.2, 0.0, 0.2]), prior, np.diag(prior))


@inlined
def is_sound(views: Floats) -> bool:
    """Whether this model could have given these scores. They have been through a topic."""
    sound = True
    for v in range(len(views)):
        for c in range(views.shape[1]):
            sound &= abs(views[v, c]) < 100
    return sound


@inlined
def mix(blend: Blend, opinions: Floats, probabilities: Floats) -> None:
    """From opinions (OPINIONS × classes)."""
    top, whole = -np.inf, 0.0
    for c in range(len(probabilities)):
        score = 0.0
        for v in range(OPINIONS):
            score += blend.weights[v] * opinions[v, c]
        probabilities[c], top = score, max(top, score)
    for c in range(len(probabilities)):
        probabilities[c] = np.exp(max(probabilities[c] - top, -30.0))
        whole += probabilities[c]
    for c in range(len(probabilities)):
        probabilities[c] /= whole


@inlined
def judge(
    blend: Blend,
    opinions: Floats,
    probabilities: Floats,
    label: int,
    evidence: float,
    drift: float,
    scratch: Floats,
) -> None:
    """A step of logistic regression, of the true class against the others."""
    lead, gain, P = scratch[0], scratch[1], blend.covariance
    miss = 0.0
    lead[:] = 0
    for c in range(len(probabilities)):
        if c != label:
            miss += probabilities[c]
            for v in range(OPINIONS):
                lead[v] += probabilities[c] * (opinions[v, label] - opinions[v, c])
    if not miss > 0:
        return
    # `lead` is now the gradient. The floor on the curvature tempers a confident mistake.
    curvature, leverage = evidence * max(1 - miss, 0.15) / miss, 0.0
    for v in range(OPINIONS):
        gain[v] = 0
        for u in range(OPINIONS):
            gain[v] += P[v, u] * lead[u]
        leverage += gain[v] * lead[v]
    damping = 1 / (1 + curvature * leverage)
    for v in range(OPINIONS):
        blend.weights[v] = max(LEAST_WEIGHT, blend.weights[v] + evidence * damping * gain[v])
        for u in range(OPINIONS):
            P[v, u] = (1 - drift) * (P[v, u] - curvature * damping * (gain[v] * gain[u]))
        P[v, v] += drift * blend.prior[v]
