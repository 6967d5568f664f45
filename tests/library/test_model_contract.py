"""What every model promises, whatever its kind."""

import numpy as np
import pytest

from tskstream.features.columns import LARGEST_INPUT
from tskstream.models import KINDS, new_model
from tskstream.storage.packing import pack, unpack

pytestmark = pytest.mark.parametrize("kind", KINDS)


def blobs(rows, seed=0, columns=5, classes=3):
    centres = np.random.default_rng(99).normal(0, 2.5, (classes, columns))
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=rows)
    return centres[y] + rng.normal(size=(rows, columns)), y


def started(kind, columns=5, classes=3):
    model = new_model(kind)
    model.grow(np.zeros(columns, bool), classes)
    return model


def learn(model, X, y):
    return model.learn(X, y, np.ones(len(y))).scores


def trained(kind, rows=1500):
    model = started(kind)
    learn(model, *blobs(rows))
    return model


def accuracy(model, X, y):
    return (model.score(X)[:, 0].argmax(1) == y).mean()


def arrays_of(node):
    if isinstance(node, dict):
        node = list(node.values())
    if isinstance(node, list | tuple):
        return [array for child in node for array in arrays_of(child)]
    return [node] if isinstance(node, np.ndarray | float) else []


def test_there_are_no_scores_until_a_model_exists(kind):
    model = started(kind)
    assert not model.ready
    assert np.isnan(model.score(blobs(4)[0])).all()
    scores = learn(model, *blobs(1000))
    assert model.ready
    assert scores.shape == (1000, model.views, 3)
    assert np.isnan(scores[0]).all()
    np.testing.assert_allclose(scores[500:, 0].sum(1), 1)


def test_predicting_changes_nothing(kind):
    model = trained(kind)
    before = pack(model.state())
    X, y = blobs(300, seed=1)
    scores = model.score(X)
    np.testing.assert_allclose(model.learn(X, y, np.zeros(300)).scores, scores, atol=1e-6)
    assert pack(model.state()) == before


@pytest.mark.parametrize("cut", [0, 7, 1003])
def test_a_saved_model_resumes_exactly(kind, cut):
    X, y = blobs(2000)
    model, resumed = started(kind), new_model(kind)
    learn(model, X[:cut], y[:cut])
    resumed.load(unpack(pack(model.state())))
    np.testing.assert_array_equal(learn(model, X[cut:], y[cut:]), learn(resumed, X[cut:], y[cut:]))


@pytest.mark.parametrize("seed", range(4))
def test_poll_size_changes_nothing(kind, seed):
    rng = np.random.default_rng(seed)
    X, y = blobs(4000, seed)
    y[2000:] = (y[2000:] + 1) % 3
    X[rng.random(X.shape) < 0.02] = np.nan
    weights = rng.choice([0, 0.5, 1, 1, 1, 3], len(y))
    whole = started(kind).learn(X, y, weights).scores
    cuts = np.cumsum(rng.choice([1, 1, 2, 5, 17, 64, 300], 200))
    model = started(kind)
    polls = zip(*(np.split(part, cuts[cuts < len(y)]) for part in (X, y, weights)), strict=True)
    in_polls = np.concatenate([model.learn(*poll).scores for poll in polls])
    np.testing.assert_allclose(in_polls, whole, atol=1e-6)


def test_a_row_is_scored_before_it_is_learnt(kind):
    model = trained(kind)
    X, y = blobs(40, seed=2)
    for i in range(40):
        expected = model.score(X[i : i + 1])
        np.testing.assert_allclose(learn(model, X[i : i + 1], y[i : i + 1]), expected, atol=1e-6)


def test_memory_is_bounded(kind):
    model, rng, sizes = started(kind), np.random.default_rng(0), []
    for concept in range(60):
        X, y = blobs(1000, concept)
        learn(model, X + rng.normal(0, 5, 5), rng.permutation(3)[y])
        sizes.append(len(pack(model.state())))
    assert sizes[-1] <= 1.02 * sizes[29]


@pytest.mark.parametrize("row", [0, 3, 50, 900])
def test_one_huge_value_costs_no_accuracy(kind, row):
    X, y = blobs(1500)
    X[row, 1] = LARGEST_INPUT
    model = started(kind)
    learn(model, X, y)
    assert accuracy(model, *blobs(2000, 1)) > accuracy(trained(kind), *blobs(2000, 1)) - 0.02


def test_offset_constant_duplicate_and_absent_columns_cost_no_accuracy(kind):
    def untidy(X, y):
        extra = np.full((len(X), 2), [7.0, np.nan])
        return np.c_[X[:, :1] + 1.7e12, X[:, 1:], X[:, 2], extra], y

    model = started(kind, columns=8)
    learn(model, *untidy(*blobs(1500)))
    clean = accuracy(trained(kind), *blobs(2000, 1))
    assert accuracy(model, *untidy(*blobs(2000, 1))) > clean - 0.02


def test_state_stays_finite_on_wild_input(kind):
    rng = np.random.default_rng(0)
    X = rng.choice([0, 1, -1, 1e-300, LARGEST_INPUT, -LARGEST_INPUT, np.nan], (3000, 5))
    model = started(kind)
    scores = model.learn(X, rng.integers(3, size=3000), rng.choice([1e-9, 1, 1e6], 3000)).scores
    assert np.isfinite(scores[1000:]).all()
    assert not any(np.isinf(array).any() for array in arrays_of(model.state()))
    assert np.isfinite(model.score(blobs(10)[0])).all()


def test_it_learns_again_after_a_long_run_of_identical_events(kind):
    model = trained(kind, 500)
    for _ in range(10):
        learn(model, np.zeros((100_000, 5)), np.zeros(100_000, np.int64))
    learn(model, *blobs(5000, 2))
    assert accuracy(model, *blobs(2000, 1)) > 0.9


def test_a_late_class_is_learnt_and_a_late_column_does_no_harm(kind):
    X, y = blobs(6000)
    early = np.flatnonzero(y[:1500] < 2)
    model = started(kind, columns=4, classes=2)
    learn(model, np.ascontiguousarray(X[early, :4]), y[early])
    model.grow(np.zeros(5, bool), 3)
    learn(model, X[1500:], y[1500:])
    assert accuracy(model, *blobs(2000, 1)) > 0.9


def test_rules_are_in_the_units_of_the_inputs(kind):
    X, y = blobs(3000)
    X = 100 * X + 5000
    model = started(kind)
    learn(model, X, y)
    rules = model.rules()
    assert len(set(rules.ids)) == len(rules.centres)
    assert ((rules.centres > X.min(0) - 100) & (rules.centres < X.max(0) + 100)).all()
    np.testing.assert_allclose(rules.means, X.mean(0), atol=60)
    np.testing.assert_allclose(rules.spreads, X.std(0), rtol=0.3)
    np.testing.assert_allclose(rules.probabilities.sum(1), 1)
    np.testing.assert_allclose([rules.coverage.sum(), rules.relevance.sum()], 1)


def test_contributions_add_up_to_the_score(kind):
    model = trained(kind)
    X, _ = blobs(50, seed=3)
    X[0, 0] = np.nan
    by_class = [model.explain(X, np.full(50, c)) for c in range(3)]
    for parts in by_class:
        assert parts.by_rule.shape == (50, len(model.rules().ids))
        np.testing.assert_allclose(parts.base + parts.by_rule.sum(1), parts.score, atol=1e-6)
        np.testing.assert_allclose(parts.base + parts.by_column.sum(1), parts.score, atol=1e-6)
    winners = np.argmax([parts.score for parts in by_class], axis=0)
    np.testing.assert_array_equal(winners, model.score(X)[:, 0].argmax(1))
