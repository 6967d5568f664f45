"""The model's interface over its kernels."""

import numpy as np
from pydantic import Field

from tskstream.arrays import Bools, Floats, Ints, State, padded
from tskstream.models.anticipating.steps import BLOCK, PRIOR, Parts, fire, run
from tskstream.models.base import Explanation, Learnt, Model, Options, RuleBase


class AnticipatingOptions(Options):
    rules: int = Field(48, ge=2, le=1024, description="The budget of rules.")


class Anticipating(Model):
    kind = "anticipating"
    algorithm_version = 1
    options_type = AnticipatingOptions
    views = 3

    def __init__(self, options: AnticipatingOptions) -> None:
        super().__init__(options)
        k = options.rules
        self._parts = Parts(
            np.zeros(2, np.int64),
            np.zeros((BLOCK, 0)),
            np.zeros((3, 0)),
            np.zeros((k, 0)),
            np.zeros(k, np.int64),
            np.zeros(k),
            np.zeros((2, 0, 0)),
            np.zeros((2, 0, 0)),
            np.full(2, 2.0),
        )

    @property
    def ready(self) -> bool:
        return bool(self._parts.seen[0])

    def grow(self, indicators: Bools, classes: int) -> None:
        s, columns = self._parts, len(indicators)
        n = 1 + len(s.ids) + columns
        P, added = padded(s.P, (2, n, n)), np.arange(s.P.shape[1], n)
        P[:, added, added] = PRIOR
        self._parts = s._replace(
            block=padded(s.block, (BLOCK, columns), np.nan),
            scale=padded(s.scale, (3, columns)),
            centres=padded(s.centres, (len(s.ids), columns)),
            P=P,
            A=padded(s.A, (2, n, classes)),
        )

    def score(self, X: Floats) -> Floats:
        return self.learn(X, np.zeros(len(X), np.int64), np.zeros(len(X))).scores

    def learn(self, X: Floats, y: Ints, weights: Floats, served: Floats | None = None) -> Learnt:
        scores = np.full((len(X), self.views, self._parts.A.shape[2]), np.nan)
        if scores.size:
            run(self._parts, X, y, weights, scores[:0] if served is None else served, scores)
        return Learnt(scores)

    def rules(self) -> RuleBase:
        s = self._parts
        live = slice(s.seen[1])
        slopes = np.abs(s.A[0, 1 + len(s.ids) :]).sum(1) + 1e-12
        return RuleBase(
            s.ids[live].copy(),
            s.centres[live].copy(),
            self.score(s.centres[live])[:, 0],
            s.use[live] / s.use[live].sum(),
            s.scale[1].copy(),
            np.sqrt(s.scale[2]),
            slopes / slopes.sum(),
        )

    def explain(self, X: Floats, classes: Ints) -> Explanation:
        s = self._parts
        by_column, firing = np.empty(X.shape), np.empty((len(X), s.P.shape[1]))
        base = np.empty(len(X))
        for i, x in enumerate(X):
            path = np.where(np.tri(len(x) + 1, len(x), -1, bool), x, s.scale[1])
            along = self.score(path)[:, 1:, classes[i]] @ s.blend
            base[i], by_column[i] = along[0], np.diff(along)
            fire(s, x, firing[i])
        gain = by_column.sum(1)
        shares = firing[:, 1 : 1 + min(len(s.ids), s.seen[1])]
        return Explanation(base + gain, base, gain[:, None] * shares, by_column)

    def state(self) -> State:
        return self._parts._asdict()

    def load(self, state: State) -> None:
        self._parts = Parts(**state)
