"""Changes to the rule base as a whole: new sizes, new rules, splits and retirement."""

import numpy as np

from tskstream.models.parafis.layout import (
    FAST,
    FIRST_VARIANCE,
    OMEGA,
    PARTS,
    PRINCIPAL,
    SLOW,
    Rules,
)
from tskstream.models.parafis.options import HISTORY
from tskstream.models.parafis.symmetric import tiled
from tskstream.numerics.arrays import Floats, aligned


def _identities(count: int, n: int, multiple: float) -> Floats:
    """A tiled matrix for each part of each rule."""
    one = tiled(multiple * np.eye(n))
    return aligned(np.broadcast_to(one, (count, PARTS, len(one))))


def blank(count: int, n: int, classes: int) -> Rules:
    """Rules that have learnt nothing."""
    return Rules(
        ids=np.zeros(count, np.int64),
        classes=np.zeros(count, np.int64),
        wins=np.zeros(count, np.int64),
        usage=np.zeros(count),
        masses=np.ones((count, PARTS)),
        centres=np.zeros((count, PARTS, n)),
        precisions=_identities(count, n, 1 / FIRST_VARIANCE),
        conclusions=np.zeros((count, PARTS, classes, n)),
        correlations=_identities(count, n, OMEGA),
        windows=np.zeros((count, PARTS, HISTORY)),
    )


def enlarged(rules: Rules, count: int, n: int, classes: int) -> Rules:
    """The same rules with blank ones after them. New columns count as having been 0 so far."""
    larger = blank(count, n, classes)
    for old, new in zip(rules, larger, strict=True):
        new[tuple(map(slice, old.shape))] = old
    return larger


def copied(rules: Rules, more_rules: int = 0) -> Rules:
    count, _, classes, n = rules.conclusions.shape
    return enlarged(rules, count + more_rules, n, classes)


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
    premises = rules.masses, rules.centres, rules.precisions
    for array in *premises, rules.conclusions, rules.correlations, rules.windows:
        slow, fast = array[rule, SLOW].copy(), array[rule, FAST].copy()
        array[rule], array[place] = slow, fast
    rules.classes[place] = rules.classes[rule]
    rules.usage[[rule, place]] = rules.usage[rule] / 2
    rules.wins[[rule, place]] = 0
