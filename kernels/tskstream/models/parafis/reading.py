"""The model as people read it: rules, splits and explanations, in the inputs' own units."""

import numpy as np

from tskstream.models.base import Explanation, RuleBase, Split
from tskstream.models.parafis import scoring
from tskstream.models.parafis.layout import PRINCIPAL, Rules
from tskstream.models.parafis.scaling import GAIN, ORIGIN, scale_rows
from tskstream.numerics.arrays import Floats, Ints, padded

_ROUNDING = 1e-12


def _ratio(above: Floats, below: Floats) -> Floats:
    """0 where `below` is."""
    return above / np.where(below > 0, below, np.inf)


class Readout:
    """A view of a model, good until it next learns. `history` holds its recent raw events."""

    def __init__(
        self, rules: Rules, frame: Floats, active: int, history: Floats, columns: int
    ) -> None:
        self._rules, self._frame, self._active, self._columns = rules, frame, active, columns
        self._read = slice(1, 1 + frame.shape[1])
        self._recent = self._scaled(history)
        average = np.full(len(history), 1 / len(history))
        self._mean = average @ self._recent
        self._spread = np.sqrt(average @ (self._recent - self._mean) ** 2)
        self._spread[self._spread < _ROUNDING] = 0

    def rule_base(self, sharpness: float) -> RuleBase:
        rules = self._rules
        centres, conclusions = rules.centres[:, PRINCIPAL], rules.conclusions[:, PRINCIPAL]
        at_centres = np.array(list(map(np.matmul, conclusions, centres)))
        shares = self._shares(self._recent)
        effects = (shares.mean(0) @ np.abs(conclusions).sum(1) * self._spread)[self._read]
        if not effects.any():
            effects = np.ones_like(effects)
        spreads = _ratio(self._spread[self._read], self._frame[GAIN])
        return RuleBase(
            ids=rules.ids.copy(),
            centres=self._in_units(centres),
            probabilities=scoring.probabilities_of(at_centres, sharpness),
            coverage=np.bincount(shares.argmax(1), minlength=len(centres)) / len(shares),
            means=self._in_units(self._mean),
            spreads=self._widened(spreads, np.nan),
            relevance=self._widened(effects / effects.sum(), 0),
        )

    def split(self, row: int, rule: int, new_rule: int) -> Split:
        """Describe the split that has just left its halves at these two places."""
        rules = self._rules
        before, after = rules.centres[rule, PRINCIPAL], rules.centres[new_rule, PRINCIPAL]
        return Split(
            row=row,
            rule=int(rules.ids[rule]),
            new_rule=int(rules.ids[new_rule]),
            class_index=int(rules.classes[rule]),
            before=self._in_units(before),
            after=self._in_units(after),
            shift=self._widened(_ratio(after - before, self._spread)[self._read], 0),
        )

    def explanation(self, X: Floats, classes: Ints) -> Explanation:
        """The base is the average recent event's score, and the parts lead on to the row's."""
        Z, conclusions = self._scaled(X), self._rules.conclusions[:, PRINCIPAL]
        shares = self._shares(Z)
        base = (self._shares(self._mean[None])[0] @ (conclusions @ self._mean))[classes]
        outputs, slopes = np.empty_like(shares), np.empty_like(Z)
        for c in np.unique(classes):
            rows = classes == c
            outputs[rows] = Z[rows] @ conclusions[:, c].T
            slopes[rows] = shares[rows] @ conclusions[:, c]
        score = (shares * outputs).sum(1)
        offsets = (Z - self._mean)[:, self._read]
        by_column = slopes[:, self._read] * offsets
        # The rest comes of other rules firing here, and goes to the columns that are furthest out.
        rest = score - base - by_column.sum(1)
        squares = offsets**2
        by_column += rest[:, None] * _ratio(squares, squares.sum(1, keepdims=True))
        by_rule = shares * (outputs - base[:, None])
        return Explanation(score, base, by_rule, self._widened(by_column, 0))

    def _scaled(self, X: Floats) -> Floats:
        return scale_rows(self._frame, X, self._rules.centres.shape[2])

    def _shares(self, Z: Floats) -> Floats:
        return scoring.shares_of_rows(self._rules.precisions, self._rules.centres, self._active, Z)

    def _in_units(self, scaled: Floats) -> Floats:
        raw = self._frame[ORIGIN] + _ratio(scaled[..., self._read], self._frame[GAIN])
        return self._widened(raw, np.nan)

    def _widened(self, values: Floats, unread: float) -> Floats:
        return padded(values, (*values.shape[:-1], self._columns), unread)
