"""Changes to the rule base as a whole: new rules, splits, retirement, and new units or sizes."""

import numpy as np

from tskstream.arrays import Floats
from tskstream.models.parafis.layout import (
    FAST,
    FIRST_VARIANCE,
    LEAST_VARIANCE,
    OMEGA,
    PARTS,
    PRINCIPAL,
    SLOW,
    Rules,
)
from tskstream.models.parafis.options import HISTORY


def blank(count: int, n: int, classes: int) -> Rules:
    """Rules that have learnt nothing."""
    return Rules(
        ids=np.zeros(count, np.int64),
        classes=np.zeros(count, np.int64),
        wins=np.zeros(count, np.int64),
        usage=np.zeros(count),
        masses=np.ones((count, PARTS)),
        centres=np.zeros((count, PARTS, n)),
        precisions=np.tile(np.eye(n) / FIRST_VARIANCE, (count, PARTS, 1, 1)),
        conclusions=np.zeros((count, PARTS, classes, n)),
        correlations=np.tile(OMEGA * np.eye(n), (count, PARTS, 1, 1)),
        windows=np.zeros((count, PARTS, HISTORY)),
    )


def enlarged(rules: Rules, count: int, n: int, classes: int) -> Rules:
    """The same rules with blank ones after them. New columns count as having been 0 so far."""
    larger = blank(count, n, classes)
    for old, new in zip(rules, larger, strict=True):
        new[tuple(map(slice, old.shape))] = old
    return larger


def with_blank_rule(rules: Rules) -> Rules:
    count, _, classes, n = rules.conclusions.shape
    return enlarged(rules, count + 1, n, classes)


def least_used(rules: Rules, splitting: int) -> int:
    """The rule whose place a split takes at the cap. A class never loses its last rule."""
    spare = np.bincount(rules.classes)[rules.classes] > 1
    spare[splitting] = False
    return int(np.where(spare, rules.usage, np.inf).argmin())


def renew_conclusions(rules: Rules) -> None:
    """Give every rule the conclusion of its slow sub-rule."""
    for array in rules.conclusions, rules.correlations, rules.windows:
        array[:, PRINCIPAL] = array[:, SLOW]


def split(rules: Rules, rule: int, place: int) -> None:
    """Make `rule` its slow sub-rule and `place` its fast one, each with copies as sub-rules."""
    for array in (
        rules.masses,
        rules.centres,
        rules.precisions,
        rules.conclusions,
        rules.correlations,
        rules.windows,
    ):
        slow, fast = array[rule, SLOW].copy(), array[rule, FAST].copy()
        array[rule], array[place] = slow, fast
    rules.classes[place] = rules.classes[rule]
    rules.usage[[rule, place]] = rules.usage[rule] / 2
    rules.wins[[rule, place]] = 0


def _inverse(matrices: Floats) -> Floats:
    inverse = np.linalg.inv(matrices)
    symmetric: Floats = (inverse + inverse.swapaxes(-1, -2)) / 2
    return symmetric


def rescale(rules: Rules, factors: Floats) -> None:
    """Restate the rules as if each of the n regressors had always been multiplied by its factor (0 to 1)."""
    rules.centres[:] *= factors
    floor = np.where(factors == 0, FIRST_VARIANCE, LEAST_VARIANCE * (1 - factors**2))
    covariances = _inverse(rules.precisions) * np.outer(factors, factors) + np.diag(floor)
    rules.precisions[:] = _inverse(covariances)

    information = _inverse(rules.correlations)
    moments = rules.conclusions @ information * factors
    ridge = np.diag(1 - factors**2) / OMEGA
    rules.correlations[:] = _inverse(information * np.outer(factors, factors) + ridge)
    rules.conclusions[:] = moments @ rules.correlations


def rebuild_correlations(rules: Rules, Z: Floats, first_part: int) -> None:
    """Compute each C that forgets from its window, which clears the rounding errors of removals."""
    for windows, correlations in zip(rules.windows, rules.correlations, strict=True):
        information = (Z.T * windows[first_part:, None]) @ Z + np.eye(Z.shape[1]) / OMEGA
        correlations[first_part:] = _inverse(information)
