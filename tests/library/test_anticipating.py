"""What the default model does beyond the contract that all models keep."""

import copy

import numpy as np
import pytest

from tskstream.models import new_model
from tskstream.models.anticipating.blend import LATEST, MEMORY, SLOW
from tskstream.storage.packing import pack


def started(columns, classes=2, **options):
    model = new_model("anticipating", **options)
    model.grow(np.zeros(columns, bool), classes)
    return model


def learn(model, X, y, weights=None):
    """The probabilities that each row had before it was learnt."""
    return model.learn(X, y, np.ones(len(y)) if weights is None else weights).scores[:, 0]


def accuracy(probabilities, y):
    return (probabilities.argmax(1) == y).mean()


def noise(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def test_it_predicts_from_the_first_event():
    model = started(2)
    learn(model, np.array([[1.0, 5.0]]), np.array([1]))
    assert model.score(noise(3, 2))[:, 0, 1].min() > 0.5
    np.testing.assert_array_equal(model.rules().centres, [[1, 5]])


def test_batching_changes_no_bit():
    X = noise(1500, 7)
    y = (X[:, 0] * X[:, 1] > 0).astype(int)
    whole, singly = started(7), started(7)
    learn(whole, X, y)
    for i in range(len(y)):
        learn(singly, X[i : i + 1], y[i : i + 1])
    assert pack(whole.state()) == pack(singly.state())


def test_it_finds_an_interaction_among_noise_and_follows_it_to_other_columns():
    X, model = noise(24_000, 20), started(20)
    for part, (a, b) in zip(np.split(X, 2), [(0, 1), (7, 12)], strict=True):
        y = (part[:, a] * part[:, b] > 0).astype(int)
        assert accuracy(learn(model, part, y)[-2000:], y[-2000:]) > 0.9
        assert set(np.argsort(model.rules().relevance)[-2:]) == {a, b}


def test_it_recovers_within_200_events_when_the_labels_swap():
    X, model = noise(5400, 4), started(4)
    y = (X.sum(1) > 0).astype(int)
    y[5000:] ^= 1
    assert accuracy(learn(model, X, y)[5200:], y[5200:]) > 0.9


def test_probabilities_are_calibrated():
    X, rng = noise(30_000, 5), np.random.default_rng(1)
    y = (rng.random(len(X)) < 1 / (1 + np.exp(-2 * X[:, 0]))).astype(int)
    found = learn(started(5), X, y)[1:, 1]
    gaps = np.bincount((found * 10).astype(int), y[1:] - found)
    assert np.abs(gaps).sum() / len(found) < 0.02


def test_a_class_of_one_event_in_200_is_ranked_first():
    X = noise(40_000, 10)
    y = (np.random.default_rng(1).random(len(X)) < 0.005).astype(int)
    X[y == 1, :2] += 3
    found, y = learn(started(10), X, y)[20_000:, 1], y[20_000:]
    assert y[np.argsort(found)[-y.sum() :]].mean() > 0.65


def test_the_memory_still_votes_for_a_class_after_a_long_absence():
    X, model = noise(30_000, 3), started(3, classes=3)
    y = (X[:, 0] > 0).astype(int)
    X[:200, 1], y[:200] = X[:200, 1] + 10, 2
    learn(model, X, y)
    votes = model.score(noise(100, 3, seed=1) + np.array([0, 10, 0]))[:, 1 + MEMORY]
    assert accuracy(votes, 2) > 0.75


def test_served_scores_teach_it_to_ignore_runs_that_are_over_when_labels_arrive():
    y = np.repeat(np.random.default_rng(1).integers(2, size=600), 20)
    X = noise(len(y), 3) + y[:, None] * np.array([1.5, 0, 0])

    def with_late_labels(tell):
        model, found = started(3), []
        for part, labels in zip(np.split(X, 120), np.split(y, 120), strict=True):
            found.append(model.score(part))
            model.learn(part, labels, np.ones(100), found[-1] if tell else None)
        return accuracy(np.concatenate(found)[:, 0], y), model.parts.blend.weights

    (told, weights), (untold, _) = with_late_labels(True), with_late_labels(False)
    assert told > untold + 0.05
    assert weights[LATEST] < weights[SLOW] / 2


@pytest.mark.parametrize("value", [np.inf, np.nan, 1e30])
def test_served_scores_that_it_cannot_have_given_are_ignored(value):
    X = noise(300, 3)
    y = (X[:, 0] > 0).astype(int)
    model = started(3)
    served = np.full((300, model.views, 2), 0.5)
    served[:, -1, 0] = value
    found = model.learn(X, y, np.ones(300), served).scores[:, 0]
    np.testing.assert_array_equal(found, learn(started(3), X, y))


def test_weights_shift_the_probabilities():
    X, y = noise(6000, 2), np.random.default_rng(1).integers(2, size=6000)
    found = learn(started(2), X, y, np.where(y == 1, 4.0, 1.0))
    assert found[3000:, 1].mean() == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize("indicator", [False, True])
def test_a_late_column_comes_to_decide(indicator):
    X, model = noise(12_000, 4), started(3)
    learn(model, X[:10_000, :3], (X[:10_000, 0] > 0).astype(int))
    model.grow(np.array([False, False, False, indicator]), 2)
    X, y = X[10_000:], (X[10_000:, 3] > 0.5).astype(int)
    X[:, 3] = y if indicator else X[:, 3] + 1e6
    assert accuracy(learn(model, X, y)[500:], y[500:]) > 0.93


def test_growing_wide_shrinks_the_memory_and_reads_every_column():
    X, model = noise(6000, 600), started(5)
    learn(model, X[:3000, :5], (X[:3000, 0] > 0).astype(int))
    model.grow(np.zeros(600, bool), 2)
    y = (X[3000:, 300] + X[3000:, 599] > 0).astype(int)
    assert accuracy(learn(model, X[3000:], y)[-500:], y[-500:]) > 0.85
    assert model.parts.memory.held.sum() == 448


def test_128_classes_are_told_apart():
    y = np.random.default_rng(1).integers(128, size=8000)
    X = 3 * noise(128, 10, seed=2)[y] + noise(8000, 10)
    assert accuracy(learn(started(10, 128), X, y)[-1000:], y[-1000:]) > 0.95


def test_a_change_of_units_is_followed():
    X, model = noise(23_000, 3), started(3)
    y = (np.abs(X[:, 0]) > 0.7).astype(int)
    X[20_000:, 0] *= 1e9
    assert accuracy(learn(model, X, y)[-1000:], y[-1000:]) > 0.9


def test_a_sparse_column_keeps_its_spread():
    X, model = noise(60_000, 2), started(2)
    X[:, 1] = 50.0 * (X[:, 1] > 2.5)
    learn(model, X, (X[:, 0] > 0).astype(int))
    assert model.rules().spreads[1] == pytest.approx(X[:, 1].std(), rel=0.3)


@pytest.mark.parametrize("rules", [2, 33, 200])
def test_the_budget_of_rules_holds_while_they_are_replaced(rules):
    X, model = noise(6000, 3), started(3, rules=rules, memory=32)
    y = (X[:, 0] > 0).astype(int)
    assert accuracy(learn(model, X, y)[3000:], y[3000:]) > 0.9
    ids = model.rules().ids
    assert len(set(ids)) == rules <= ids.max()


def test_explanations_credit_the_column_and_the_rules_that_decide():
    X, model = noise(4000, 4), started(4)
    learn(model, X, (X[:, 2] > 0).astype(int))
    event = np.array([[1.0, -1.0, 1.5, np.nan]])
    parts, rules = model.explain(event, np.array([1])), model.rules()
    assert parts.by_column[0, 2] > 3 * np.abs(parts.by_column[0, :2]).max()
    assert parts.by_column[0, 3] == 0
    assert rules.probabilities[parts.by_rule[0].argmax(), 1] > 0.9


def test_a_model_of_10_columns_is_small():
    X, model = noise(5000, 10), started(10)
    learn(model, X, (X[:, 0] > 0).astype(int))
    assert len(pack(model.state())) < 125_000


def test_a_copy_is_independent():
    X, model = noise(600, 3), started(3)
    y = (X[:, 0] > 0).astype(int)
    learn(model, X, y)
    before, twin = model.score(X), copy.deepcopy(model)
    np.testing.assert_array_equal(twin.score(X), before)
    learn(twin, X, 1 - y)
    np.testing.assert_array_equal(model.score(X), before)


@pytest.mark.parametrize(
    ("columns", "y", "weights", "served"),
    [(4, [0, 1], 2, None), (3, [0, 2], 2, None), (3, [0, -1], 2, None), (3, [0], 1, None),
     (3, [0, 1], 1, None), (3, [0, 1], 2, np.zeros((2, 6, 1)))],
)  # fmt: skip
def test_a_batch_of_the_wrong_shape_is_refused_whole(columns, y, weights, served):
    model = started(3)
    with pytest.raises(ValueError, match="does not match"):
        model.learn(noise(2, columns), np.array(y), np.ones(weights), served)
    assert not model.ready
