"""A model's rules in words and in the features' own units."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from tskstream.batches.events import Label, label_text
from tskstream.classifier import Classifier
from tskstream.features.columns import Column
from tskstream.models.base import RuleBase
from tskstream.numerics.arrays import Floats

MOST_CONDITIONS = 4
_WEAKEST = 0.2  # a condition is dropped below this share of the rule's strongest
_DECISIVE = 0.15  # but not where its feature has this share of the relevance
_NOTABLE, _EXTREME = 0.35, 1.5  # standard deviations from the mean: "high", then "very high"
_SLIGHT = 0.2  # standard deviations that being average counts as
_MOSTLY, _OFTEN = 0.75, 0.3  # of a rule's events have a category: "is FR", or "is often FR"
_FARTHEST = 3.0  # so that one outlying coordinate does not hide the other conditions


class Condition(NamedTuple):
    feature: str
    words: str  # such as "high (about 840)" or "not FR"

    def __str__(self) -> str:
        return f"{self.feature} is {self.words}"


@dataclass(frozen=True)
class Rule:
    id: int
    conditions: tuple[Condition, ...]  # the most telling first
    label: Label
    probability: float
    coverage: float  # share of recent events on which this rule fired most

    @property
    def premise(self) -> str:
        return " AND ".join(map(str, self.conditions)) or "nothing stands out"

    @property
    def text(self) -> str:
        return f"IF {self.premise} THEN {label_text(self.label)}"

    def __str__(self) -> str:
        return f"{self.text}, {self.probability:.2f}; covers {share_text(self.coverage)} of events"


def describe_rules(classifier: Classifier) -> list[Rule]:
    """Each class's widest rule, then each one's next, so that a short list has the rare classes.

    A model that is not ready has none.
    """
    if not classifier.ready:
        return []
    base = classifier.model.rules()
    reader = RuleReader(base, classifier.encoder.columns)
    widest_first = np.argsort(-base.coverage, kind="stable")
    turns = defaultdict[int, Iterator[int]](count)
    order = sorted(
        widest_first, key=lambda rule: next(turns[int(base.probabilities[rule].argmax())])
    )
    return [
        Rule(
            id=int(base.ids[rule]),
            conditions=reader.telling_conditions(base.centres[rule]),
            label=classifier.classes[base.probabilities[rule].argmax()],
            probability=float(base.probabilities[rule].max()),
            coverage=float(base.coverage[rule]),
        )
        for rule in order
    ]


def feature_relevance(classifier: Classifier) -> list[tuple[str, float]]:
    """Each feature's share of the model's sensitivity, largest first. The shares sum to 1."""
    if not classifier.ready:
        return []
    shares = RuleReader(classifier.model.rules(), classifier.encoder.columns).relevance
    return sorted(shares.items(), key=lambda pair: -pair[1])


class RuleReader:
    """Puts a point of the model's input space into words."""

    def __init__(self, base: RuleBase, columns: tuple[Column, ...]) -> None:
        self._base, self._columns = base, columns
        self.relevance = dict.fromkeys((column.feature for column in columns), 0.0)
        for column, share in zip(columns, base.relevance.tolist(), strict=True):
            self.relevance[column.feature] += share
        self.weights = np.array([self.relevance[column.feature] for column in columns])
        self._nameable = np.array([column.is_named for column in columns])
        self._is_indicator = np.array([column.is_indicator for column in columns])

    def centre(self, rule_id: int) -> Floats:
        return np.asarray(self._base.centres[self._base.ids == rule_id][0])

    def deviations(self, centre: Floats) -> Floats:
        """From the mean, in standard deviations; 0 in a column that is constant or not read."""
        spreads = np.where(self._base.spreads > 0, self._base.spreads, np.inf)
        return np.asarray(np.nan_to_num((centre - self._base.means) / spreads))

    def telling_conditions(self, centre: Floats) -> tuple[Condition, ...]:
        """The features on which the centre is unusual and to which the model is sensitive."""
        z = self.deviations(centre)
        # A category is denied only where few of the rule's events have it.
        is_claim = self._is_indicator & (z > _SLIGHT) & (centre >= _OFTEN)
        is_denial = self._is_indicator & (z < -_NOTABLE) & (centre <= 1 - _MOSTLY)
        is_number = ~self._is_indicator & (self._base.spreads > 0) & ~np.isnan(centre)
        usable = np.flatnonzero(self._nameable & (is_claim | is_denial | is_number))
        strength = np.abs(z).clip(_SLIGHT, _FARTHEST) * self.weights
        # Of one feature's columns, "is FR" says more than "is not DE".
        rank = np.abs(z) + np.where(is_claim, 1e6 * centre, 0)
        by_feature = {self._columns[j].feature: j for j in usable[np.argsort(rank[usable])]}
        chosen = sorted(by_feature.values(), key=lambda j: -strength[j])[:MOST_CONDITIONS]
        tells = strength >= _WEAKEST * strength[chosen].max(initial=0)
        tells |= self.weights >= _DECISIVE
        return tuple(self.condition(centre, j) for j in chosen if tells[j])

    def condition(self, centre: Floats, j: int) -> Condition:
        """Column j must be named."""
        column, value = self._columns[j], float(centre[j])
        if column.is_indicator:
            words = "" if value >= _MOSTLY else "often " if value >= _OFTEN else "not "
            return Condition(column.feature, f"{words}{column.category}")
        z = self.deviations(centre)[j]
        level = "average" if abs(z) < _NOTABLE else "high" if z > 0 else "low"
        very = "very " if abs(z) >= _EXTREME else ""
        figure = _figure(value, float(self._base.spreads[j]))
        return Condition(column.feature, f"{very}{level} (about {figure})")


def _figure(value: float, spread: float) -> str:
    """Rounded to between a tenth and a hundredth of the spread: finer digits mean nothing."""
    if not spread > 0:
        return f"{value:.3g}"
    # A value that is small beside the spread gets one more digit.
    places = 1 - math.floor(math.log10(spread)) + (abs(value) * 10 < spread)
    rounded = round(value, places) + 0.0  # no "-0"
    return f"{rounded:,.15g}" if 1e-4 <= abs(rounded) < 1e12 else f"{rounded:.3g}"


def share_text(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else f"{share:.0%}"
