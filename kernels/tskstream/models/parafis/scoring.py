"""The principal system's answer to an event (eq. 2 to 6)."""

import numpy as np

from tskstream.models.parafis.layout import PRINCIPAL, WORK_ROWS
from tskstream.models.parafis.premises import membership
from tskstream.models.parafis.scaling import scale
from tskstream.numerics.arrays import Floats
from tskstream.numerics.jit import inlined_kernel, kernel
from tskstream.numerics.vectors import dot

SHARPNESS_RATE = 0.05
SHARPNESS_RANGE = (0.1, 50.0)


@inlined_kernel
def memberships_of(
    precisions: Floats, centres: Floats, z: Floats, out: Floats, work: Floats
) -> None:
    for r in range(len(out)):
        out[r] = membership(precisions[r, PRINCIPAL], centres[r, PRINCIPAL], z, work)


@inlined_kernel
def fire(memberships: Floats, active: int, firing: Floats) -> float:
    """Fill in the `active` highest memberships, and 0 for the other rules. Returns their sum."""
    for r in range(len(firing)):
        firing[r] = 0.0
    total = 0.0
    for _ in range(min(active, len(firing))):
        best, highest = 0, -1.0
        for r in range(len(firing)):
            if firing[r] == 0 and memberships[r] > highest:
                best, highest = r, memberships[r]
        firing[best] = memberships[best]
        total += firing[best]
    return total


@inlined_kernel
def blend(
    conclusions: Floats,
    part: int,
    z: Floats,
    firing: Floats,
    total: float,
    outputs: Floats,
    mean: Floats,
) -> None:
    """The outputs (rules × classes) of one part of each active rule, and their weighted mean."""
    for c in range(len(mean)):
        mean[c] = 0.0
    for r in range(len(firing)):
        if firing[r] > 0:
            share = firing[r] / total
            for c in range(len(mean)):
                outputs[r, c] = dot(conclusions[r, part, c], z)
                mean[c] += share * outputs[r, c]


@inlined_kernel
def likeliest(scores: Floats) -> int:
    best = 0
    for c in range(len(scores)):
        if scores[c] > scores[best]:
            best = c
    return best


@inlined_kernel
def softmax(scores: Floats, sharpness: float, probabilities: Floats) -> None:
    highest, total = scores[likeliest(scores)], 0.0
    for c in range(len(scores)):
        probabilities[c] = np.exp(sharpness * (scores[c] - highest))
        total += probabilities[c]
    for c in range(len(scores)):
        probabilities[c] /= total


@inlined_kernel
def sharpened(sharpness: float, scores: Floats, probabilities: Floats, label: int) -> float:
    """One bounded gradient step on the log loss."""
    slope = scores[label]
    for c in range(len(scores)):
        slope -= probabilities[c] * scores[c]
    sharpness *= 1 + SHARPNESS_RATE * min(max(slope, -1.0), 1.0)
    return min(max(sharpness, SHARPNESS_RANGE[0]), SHARPNESS_RANGE[1])


@kernel
def score_rows(
    precisions: Floats,
    centres: Floats,
    conclusions: Floats,
    frame: Floats,
    active: int,
    sharpness: float,
    X: Floats,
) -> Floats:
    count, _, classes, n = conclusions.shape
    z, work = np.zeros(n), np.empty((WORK_ROWS, n))
    by_rule, mean = np.empty((2, count)), np.empty(classes)
    memberships, firing = by_rule[0], by_rule[1]
    outputs, scores = np.empty((count, classes)), np.empty((len(X), 1, classes))
    for i in range(len(X)):
        scale(frame, X[i], z)
        memberships_of(precisions, centres, z, memberships, work)
        total = fire(memberships, active, firing)
        blend(conclusions, PRINCIPAL, z, firing, total, outputs, mean)
        softmax(mean, sharpness, scores[i, 0])
    return scores


@kernel
def probabilities_of(scores: Floats, sharpness: float) -> Floats:
    probabilities = np.empty_like(scores)
    for i in range(len(scores)):
        softmax(scores[i], sharpness, probabilities[i])
    return probabilities


@kernel
def shares_of_rows(precisions: Floats, centres: Floats, active: int, Z: Floats) -> Floats:
    """The normalised memberships β̄ (rows × rules) of scaled rows."""
    shares, work = np.empty((len(Z), len(centres))), np.empty((WORK_ROWS, Z.shape[1]))
    memberships = np.empty(len(centres))
    for i in range(len(Z)):
        memberships_of(precisions, centres, Z[i], memberships, work)
        total = fire(memberships, active, shares[i])
        for r in range(len(centres)):
            shares[i, r] /= total
    return shares
