"""The kernels against the equations, written out with plain matrices and fresh inverses."""

from copy import deepcopy

import numpy as np
import pytest

from tskstream.models import new_model
from tskstream.models.parafis.layout import FIRST_VARIANCE, LEAST_VARIANCE, OMEGA
from tskstream.models.parafis.options import WARM_UP

COLUMNS, CLASSES, WINDOW, SEPARATION, MEMORIES = 23, 3, 30, 0.7, (np.inf, 200, 30)


class Part:
    """A rule or a sub-rule."""

    def __init__(self, z):
        self.centre, self.covariance, self.mass = z, FIRST_VARIANCE * np.eye(len(z)), 1
        self.conclusion, self.information = np.zeros((len(z), CLASSES)), np.eye(len(z)) / OMEGA
        self.window = {}

    def distance(self, offset):
        return offset @ np.linalg.solve(self.covariance, offset)

    def membership(self, z):
        return 1 / (1 + self.distance(z - self.centre))

    def adapt(self, z, weight, memory, turn):
        self.mass = min(self.mass + weight, memory)
        rate, column = weight / self.mass, turn % len(z)
        self.centre = (1 - rate) * self.centre + rate * z
        offset = z - self.centre
        self.covariance = (1 - rate) * self.covariance + rate * np.outer(offset, offset)
        self.covariance[column, column] += rate * len(z) * LEAST_VARIANCE

    def learn(self, time, z, label, weight, forgets):
        self.information = self.information + weight * np.outer(z, z)
        error = np.eye(CLASSES)[label] - z @ self.conclusion
        self.conclusion += weight * np.outer(np.linalg.solve(self.information, z), error)
        if forgets:
            self.window[time] = weight * np.outer(z, z)
            self.information = self.information - self.window.pop(time - WINDOW, 0)


class Reference:
    def __init__(self, strategy, active):
        self.strategy, self.active = strategy, active
        self.rules, self.classes, self.wins = [], [], []

    def firing(self, z):
        betas = np.array([rule[0].membership(z) for rule in self.rules])
        return betas, betas * (betas >= np.sort(betas)[-self.active :][0])

    def scores(self, z):
        _, active = self.firing(z)
        return active @ [z @ rule[0].conclusion for rule in self.rules] / active.sum()

    def add(self, part, label):
        self.rules.append([deepcopy(part) for _ in range(3)])
        self.classes.append(label)
        self.wins.append(0)

    def learn(self, time, z, label, weight):
        """Returns whether a rule split."""
        if label not in self.classes:
            self.add(Part(z), label)
        betas, active = self.firing(z)
        for (rule, *subs), beta in zip(self.rules, active, strict=True):
            rule.learn(time, z, label, weight * beta / active.sum(), self.strategy == "principal")
            own = np.array([sub.membership(z) for sub in subs]) * (beta > 0)
            for sub, share in zip(subs, own / (active.sum() - beta + own.sum()), strict=True):
                sub.learn(time, z, label, weight * share, self.strategy != "none")
        winner = np.argmax(betas * (np.array(self.classes) == label))
        for part, memory in zip(self.rules[winner], MEMORIES, strict=True):
            part.adapt(z, min(weight, 1), memory, self.wins[winner])
        self.wins[winner] += 1
        _, slow, fast = self.rules[winner]
        gap = np.linalg.norm(fast.centre - slow.centre)
        if self.wins[winner] <= 20 or gap == 0:
            return False
        radii = [sub.distance((fast.centre - slow.centre) / gap) ** -0.5 for sub in (slow, fast)]
        if gap <= SEPARATION * sum(radii):
            return False
        if self.strategy in ("global", "principal"):
            for rule, sub, _ in self.rules:
                rule.conclusion, rule.information = sub.conclusion.copy(), sub.information
                rule.window = dict(sub.window)
        self.rules[winner], self.wins[winner] = [deepcopy(slow) for _ in range(3)], 0
        self.add(fast, label)
        return True


@pytest.mark.parametrize("active", [2, 100])
@pytest.mark.parametrize("strategy", ["none", "principal", "naive", "global"])
def test_the_kernels_follow_the_equations(strategy, active):
    rng = np.random.default_rng(0)
    y = rng.integers(CLASSES, size=1200)
    centres = rng.uniform(-0.3, 0.3, (3, CLASSES, COLUMNS))
    X = centres[np.arange(1200) // 400, y] + rng.normal(0, 0.15, (1200, COLUMNS))
    weights = rng.choice([0.5, 1, 1, 2], 1200)
    model = new_model(
        "parafis", strategy=strategy, active_rules=active, separation=SEPARATION, window=WINDOW,
        fast_memory=MEMORIES[2], renewal_lead=0, min_share=0, extra_rules=100,
    )  # fmt: skip
    model.grow(np.ones(COLUMNS, bool), CLASSES)  # indicators are not scaled
    scores, splits = model.learn(X, y, weights)

    reference, Z, predicted, split_rows = (
        Reference(strategy, active),
        np.c_[np.ones(1200), X],
        [],
        [],
    )
    for time, event in enumerate(zip(Z, y, weights, strict=True)):
        if time >= WARM_UP:
            predicted.append(reference.scores(event[0]).argmax())
        if reference.learn(time, *event):
            split_rows.append(time)

    assert len(split_rows) >= 4
    assert [split.row for split in splits] == split_rows
    np.testing.assert_array_equal(scores[WARM_UP:, 0].argmax(1), predicted)
    final = [model.explain(X, np.full(1200, c)).score for c in range(CLASSES)]
    np.testing.assert_allclose(np.transpose(final), list(map(reference.scores, Z)), atol=1e-8)
