"""What ParaFIS does beyond the contract of every model."""

import numpy as np
import pytest
from pydantic import ValidationError

from tskstream.models import new_model
from tskstream.models.parafis import structure, upkeep
from tskstream.models.parafis.layout import OMEGA, PRINCIPAL, SLOW
from tskstream.models.parafis.symmetric import tiled
from tskstream.storage.packing import pack, unpack

CENTRES = np.array([[0.0, 0, 0], [4, 0, 0]])


def started(columns=3, classes=2, **options):
    model = new_model("parafis", **options)
    model.grow(np.zeros(columns, bool), classes)
    return model


def around(centres, rows, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(len(centres), size=rows)
    return centres[y] + rng.normal(size=(rows, centres.shape[1])), y


def learn(model, X, y):
    return model.learn(X, y, np.ones(len(y)))


def accuracy(model, X, y):
    return (model.score(X)[:, 0].argmax(1) == y).mean()


@pytest.mark.parametrize("columns", [1, 2, 10, 30])
def test_a_stationary_stream_splits_no_rule(columns):
    X, y = around(np.eye(2, columns), 50_000)
    assert learn(started(columns), X, y).splits == ()


def test_a_class_that_moves_gives_a_split_that_says_where_to():
    model = started()
    X, y = around(CENTRES, 2000)
    learn(model, 10 * X + 500, y)
    X, y = around(CENTRES + np.array([[0, 0, 0], [0, 0, 5]]), 1000, seed=1)
    (split,) = learn(model, 10 * X + 500, y).splits
    assert split.row < 100
    assert split.class_index == y[split.row] == 1
    assert np.abs(split.shift).argmax() == 2
    np.testing.assert_allclose(split.before, [540, 500, 500], atol=8)
    assert 515 < split.after[2] < 550
    assert {split.rule, split.new_rule} < set(model.rules().ids)


def test_min_share_removes_most_repeat_splits_of_a_rule_left_behind():
    def splits(seed, **options):
        model = started(**options)
        learn(model, *around(CENTRES, 2000, seed))
        return len(learn(model, *around(CENTRES + np.array([0, 0, 5]), 10_000, seed + 1)).splits)

    guarded = sum(map(splits, range(10)))
    unguarded = sum(splits(seed, min_share=0) for seed in range(10))
    moves = 20  # both classes, ten times
    assert 0 <= guarded - moves < (unguarded - moves) / 2


def test_drift_is_still_found_at_the_rule_cap_and_no_class_loses_its_rule():
    model, centres, ids = started(classes=3, extra_rules=2), np.r_[CENTRES, [[0, 9, 0]]], set()
    learn(model, *around(centres, 1000))
    for step in range(30):
        centres[0] = 9 * np.cos(step), -9, 9 * np.sin(step)
        splits = learn(model, *around(centres[:2], 1000, step)).splits
        assert [split.class_index for split in splits][:1] == [0]
        assert ids.isdisjoint(split.new_rule for split in splits)
        ids.update(model.rules().ids)
    assert len(model.rules().ids) == 5
    assert np.abs(model.rules().centres - centres[2]).max(1).min() < 0.5


def test_renewal_follows_a_boundary_that_moves_too_little_for_a_split():
    X = np.random.default_rng(0).random((24_000, 2))
    y = (X.sum(1) > np.where(np.arange(len(X)) < 20_000, 1.0, 0.88)).astype(np.int64)
    accuracies = []
    for model in started(2), started(2, renewal_lead=0):
        assert learn(model, X[:22_000], y[:22_000]).splits == ()
        accuracies.append(accuracy(model, X[22_000:], y[22_000:]))
    assert accuracies[0] > accuracies[1] + 0.04


def test_one_heavy_event_is_no_drift():
    X, y = around(CENTRES, 2000)
    X[1000], weights = 8, np.ones(2000)
    weights[1000] = 1e6
    assert started().learn(X, y, weights).splits == ()


@pytest.mark.parametrize("indicator", [False, True])
@pytest.mark.parametrize("known", [3, 7])  # the eighth column needs larger matrices
@pytest.mark.parametrize("row", [5, 3000])
def test_a_late_column_is_used(row, known, indicator):
    X, y = around(np.zeros((2, known)), 6000)
    model = started(known)
    learn(model, X[:row], y[:row])
    model.grow(np.r_[np.zeros(known, bool), indicator], 2)
    X = np.c_[X, y if indicator else 1e6 + 1e-3 * y]
    learn(model, X[row:5000], y[row:5000])
    assert accuracy(model, X[5000:], y[5000:]) > 0.98


@pytest.mark.parametrize(("factor", "offset"), [(30, 0), (1e6, 0), (1e-6, 0), (1, 1e9)])
def test_a_column_that_changes_its_units_is_learnt_again(factor, offset):
    model = started()
    X, y = around(CENTRES, 8000)
    X[2000:, 0] = factor * X[2000:, 0] + offset
    learn(model, X[:6000], y[:6000])
    assert accuracy(model, X[6000:], y[6000:]) > 0.95


def test_columns_past_the_limit_are_not_read():
    X, y = around(CENTRES, 1000)
    wide, narrow = started(max_columns=2), started(2)
    expected = learn(narrow, X[:, :2].copy(), y).scores
    np.testing.assert_array_equal(learn(wide, X, y).scores, expected)
    assert np.isnan(wide.rules().centres[:, 2]).all()
    assert wide.rules().relevance.argmax() == 0
    assert not wide.explain(X, y).by_column[:, 2].any()


def test_probabilities_are_calibrated():
    X, y = around(CENTRES / 2, 20_000)
    probabilities = learn(started(), X, y).scores[2000:, 0]
    assert probabilities.max(1).mean() == pytest.approx(
        (probabilities.argmax(1) == y[2000:]).mean(), abs=0.02
    )


def test_a_model_saved_between_splits_resumes_exactly():
    model, resumed = started(extra_rules=2), new_model("parafis", extra_rules=2)
    concepts = [around(CENTRES + 6 * step, 700, step) for step in range(12)]
    X, y = map(np.concatenate, zip(*concepts, strict=True))
    learn(model, X[:3000], y[:3000])
    resumed.load(unpack(pack(model.state())))
    first, second = learn(model, X[3000:], y[3000:]), learn(resumed, X[3000:], y[3000:])
    assert first.splits
    np.testing.assert_equal(first, second)


def ridge_fit(Z, Y):
    C = np.linalg.inv(Z.T @ Z + np.eye(Z.shape[1]) / OMEGA)
    return tiled(C), Y.T @ Z @ C


def test_rescaling_gives_the_fit_of_the_rescaled_events():
    rng = np.random.default_rng(0)
    Z, Y = rng.normal(size=(40, 16)), rng.normal(size=(40, 2))
    factors = np.r_[1, 0, 0.01, rng.choice([0, 0.3, 1], 13)]
    rules = structure.blank(1, 16, 2)
    rules.correlations[:], rules.conclusions[:] = ridge_fit(Z, Y)
    upkeep.rescale(rules, factors)
    C, conclusion = ridge_fit(Z * factors, Y)
    np.testing.assert_allclose(rules.correlations[0, PRINCIPAL], C, atol=1e-9)
    np.testing.assert_allclose(rules.conclusions[0, PRINCIPAL], conclusion, atol=1e-9)


def test_a_correlation_matrix_that_forgets_holds_exactly_its_window():
    X, y = around(CENTRES, 4000)
    X[1000:] *= 5
    model = started()
    learn(model, X, y)
    rules = model._rules
    rebuilt = structure.copied(rules)
    rebuilt.correlations[:] = 0
    upkeep.rebuild_correlations(rebuilt, model._recent.scaled, SLOW)
    np.testing.assert_allclose(
        rules.correlations[:, SLOW:], rebuilt.correlations[:, SLOW:], atol=1e-7
    )


@pytest.mark.parametrize("option", [{"window": 256}, {"strategy": "all"}, {"min_events": 3}])
def test_a_bad_option_is_refused_by_name(option):
    with pytest.raises(ValidationError, match=next(iter(option))):
        new_model("parafis", **option)
