"""Holds the first events until they can be fitted, and then the fit."""

from types import MappingProxyType

import numpy as np
from pydantic import Field

from tskstream.models.base import Explanation, Learnt, Model, RuleBase
from tskstream.models.dia_tsk import kernels
from tskstream.models.dia_tsk.premises import draw_centres, fit_scaling, log_gaussians
from tskstream.numerics.arrays import Bools, Floats, Ints, State, padded
from tskstream.numerics.least_squares import sherman_morrison
from tskstream.options import Options


class DiaTskOptions(Options):
    rules: int = Field(100, ge=1, le=4000, description="The number of rules, K.")
    width: float = Field(1.0, ge=0.01, description="Of each Gaussian, with inputs in [0, 1].")
    ridge: float = Field(1e-6, ge=1e-9, description="Keeps the least-squares problem solvable.")
    initial_events: int = Field(
        200, ge=1, description="Labelled events that fix the scaling. Predictions start after them."
    )
    retraction_window: int = Field(
        10_000, ge=0, description="How many of the latest events with an id can be retracted."
    )
    seed: int = Field(0, ge=0, description="Draws the rules' centres.")


# Of the estimated error that retractions leave in an output. The true one has been 15 times that.
LARGEST_ERROR = 5e-5
_BESIDE_FIT = ("columns", "peak_weight", "initial", "spreads")
_SCALING = {"low": kernels.LOW, "inverse_range": kernels.INVERSE_RANGE, "mean": kernels.MEAN}


class DiaTsk(Model):
    """View 1 of its scores is the least-squares output, before it is made a probability."""

    kind, options_type, views = "dia-tsk", DiaTskOptions, 2
    can_unlearn = True
    # With the whole table at hand, it fixes its scaling on far more rows than a stream waits for.
    whole_table_options = MappingProxyType({"initial_events": 10_000})
    options: DiaTskOptions

    def __init__(self, options: DiaTskOptions) -> None:
        super().__init__(options)
        self.column_horizon = max(1, options.initial_events - 1)
        self.retraction_window = options.retraction_window
        self.columns = 0
        self.peak_weight = 0.0  # the most weight that it has held before a retraction
        self.initial: Floats = np.empty((0, 2))  # class, weight, columns; emptied by the fit
        self.spreads: Floats = np.empty(0)
        self.fit = kernels.Fit(np.empty((3, 0)), np.empty((1, 0)), *np.empty((4, 0, 0)))

    @property
    def ready(self) -> bool:
        return len(self.fit.P) > 0

    def grow(self, indicators: Bools, classes: int) -> None:
        self.columns = len(indicators)
        self.initial = padded(self.initial, (len(self.initial), 2 + self.columns), np.nan)
        # The ridge solution for a class that no event had is zero.
        A, wins = (padded(old, (len(old), classes)) for old in (self.fit.A, self.fit.wins))
        self.fit = self.fit._replace(A=A, wins=wins)

    def score(self, X: Floats) -> Floats:
        if not self.ready:
            return np.full((len(X), self.views, self.fit.A.shape[1]), np.nan)
        return kernels.score(X, self.fit.scaling, self.fit.premises, self.fit.A)

    def learn(self, X: Floats, y: Ints, weights: Floats, served: Floats | None = None) -> Learnt:
        if self.ready:
            return Learnt(kernels.learn(tuple(self.fit), X, y, weights))
        wanted = self.options.initial_events - len(self.initial)
        chosen, scores = np.flatnonzero(weights > 0)[:wanted], self.score(X)
        rows = np.column_stack((y[chosen], weights[chosen], X[chosen]))
        self.initial = np.concatenate((self.initial, rows))
        if len(chosen) == wanted:
            self._fit_initial()
            rest = slice(chosen[-1] + 1, None)
            scores[rest] = self.learn(X[rest], y[rest], weights[rest]).scores
        return Learnt(scores)

    def settle(self) -> None:
        if len(self.initial):
            self._fit_initial()

    def _fit_initial(self) -> None:
        y, weights = self.initial[:, 0].astype(np.int64), self.initial[:, 1].copy()
        X, self.initial = self.initial[:, 2:].copy(), self.initial[:0].copy()
        scaling, self.spreads = fit_scaling(X)
        centres = draw_centres(self.options.rules, self.columns, self.options.seed)
        K, classes = len(centres), self.fit.A.shape[1]
        self.fit = kernels.Fit(
            scaling=scaling,
            premises=log_gaussians(centres, self.options.width),
            P=np.empty((K, K)),
            A=np.empty((K, classes)),
            wins=np.zeros((K, classes)),
            won=np.zeros((K, self.columns + 1)),
        )
        G = self._credit(X, y, weights)
        kernels.initial_fit(G, y, weights, self.options.ridge, self.fit.P, self.fit.A)

    def _credit(self, X: Floats, y: Ints, weights: Floats) -> Floats:
        """Count rows towards their strongest rules, and return their firing strengths."""
        Z = kernels.scale(X, self.fit.scaling)
        G, winners = kernels.fire(Z, self.fit.premises)
        kernels.credit(Z, y, weights, winners, self.fit.wins, self.fit.won)
        return G

    def fire(self, X: Floats) -> tuple[Floats, Ints]:
        """Normalised firing strengths, and each row's strongest rule."""
        return kernels.fire(kernels.scale(X, self.fit.scaling), self.fit.premises)

    def unlearn(self, x: Floats, y: int, weight: float) -> bool:
        if not self.ready:
            same = np.isclose(self.initial[:, 2:], x, rtol=0, atol=0, equal_nan=True)
            match = same.all(1) & (self.initial[:, 0] == y) & (self.initial[:, 1] == weight)
            self.initial = np.delete(self.initial, np.flatnonzero(match)[-1], axis=0)
            return True
        (g,), _ = self.fire(x[None])
        total = float(self.fit.wins.sum())
        peak = max(self.peak_weight, total)
        # While nearly all the weight remains, nothing has cancelled, however long the stream.
        has_shrunk = total - weight < 0.95 * peak
        if has_shrunk and self._error_without(g, weight, peak) > LARGEST_ERROR:
            return False
        self.peak_weight = peak
        self._credit(x[None], np.array([y]), np.array([-weight]))
        target = np.eye(self.fit.A.shape[1])[y]
        sherman_morrison(self.fit.P, self.fit.A, g, target, -weight, np.empty_like(target))
        return True

    def _error_without(self, g: Floats, weight: float, peak: float) -> float:
        """Roughly how wrong the outputs would be once a row with these strengths was removed.

        P starts at 1 / ridge, so it carries rounding errors of about eps / ridge. As errors in GᵀWG
        those are multiplied twice by that matrix's size at its peak, and they stay when weight is
        taken out. They reach the outputs through P, which grows, as the row's leverage shows.
        """
        leverage = g @ self.fit.P @ g
        if not (leverage > 0 and weight * leverage < 1):
            return np.inf
        in_gram = np.finfo(float).eps / self.options.ridge * (peak * (g @ g)) ** 2
        return float(in_gram * leverage / (1 - weight * leverage))

    def _in_own_units(self, Z: Floats) -> Floats:
        low, inverse = self.fit.scaling[kernels.LOW], self.fit.scaling[kernels.INVERSE_RANGE]
        return np.asarray(low + np.divide(Z, inverse, out=np.zeros_like(Z), where=inverse > 0))

    def rules(self) -> RuleBase:
        """A rule is given as the mean and the class shares of the events that it won.

        Its own parameters mean little alone: its centre is a random point that may be far from any
        event, and wide rules overlap, so that their rows of A cancel.
        """
        grid, weight = self.fit.premises[:-1].T * self.options.width**2, self.fit.won[:, -1:]
        centres = self._in_own_units(
            np.divide(self.fit.won[:, :-1], weight, out=grid, where=weight > 1e-9)
        )
        means, steps = self._in_own_units(self.fit.scaling[kernels.MEAN]), np.diag(self.spreads)
        swing = np.abs(self.score(means + steps) - self.score(means - steps))[:, 1].sum(1) + 1e-12
        shares = self.fit.wins + 1e-9
        return RuleBase(
            ids=np.arange(len(centres)),
            centres=padded(centres, (len(centres), self.columns), np.nan),
            probabilities=shares / shares.sum(1, keepdims=True),
            coverage=shares.sum(1) / shares.sum(),
            means=padded(means, (self.columns,), np.nan),
            spreads=padded(self.spreads, (self.columns,), np.nan),
            relevance=padded(swing / swing.sum(), (self.columns,)),
        )

    def rule_ids(self) -> Ints:
        return np.arange(len(self.fit.P))

    def explain(self, X: Floats, classes: Ints) -> Explanation:
        """The base is the score of an average event.

        With m the logarithmic mean of a rule's strength here and there, the change in strength is
        m times the change in its log, which is linear in the columns. So the split is exact.
        """
        average = np.full((1, X.shape[1]), np.nan)
        G, G0, A = self.fire(X)[0], self.fire(average)[0], self.fit.A.T[classes]
        base = (G0 * A).sum(1)
        growth = np.log(np.maximum(G, 1e-300)) - np.log(np.maximum(G0, 1e-300))
        close = np.abs(growth) < 1e-6
        m = np.where(close, (G + G0) / 2, (G - G0) / np.where(close, 1, growth))
        pull = m * (A - (m * A).sum(1, keepdims=True) / m.sum(1, keepdims=True))
        moved = kernels.scale(X, self.fit.scaling) - kernels.scale(average, self.fit.scaling)
        by_column = padded((pull @ self.fit.premises.T * moved)[:, :-1], X.shape)
        return Explanation((G * A).sum(1), base, G * (A - base[:, None]), by_column)

    def state(self) -> State:
        scaling = {name: self.fit.scaling[row] for name, row in _SCALING.items()}
        fit = dict(sorted(self.fit._asdict().items())) | {"scaling": scaling}
        return {name: getattr(self, name) for name in _BESIDE_FIT} | fit

    def load(self, state: State) -> None:
        for name in _BESIDE_FIT:
            setattr(self, name, state[name])
        scaling = np.empty((len(_SCALING), len(self.spreads)))
        for name, row in _SCALING.items():
            scaling[row] = state["scaling"][name]
        fit = {name: state[name] for name in kernels.Fit._fields}
        self.fit = kernels.Fit(**fit | {"scaling": scaling})
