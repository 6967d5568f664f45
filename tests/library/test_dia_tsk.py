"""DIA-TSK's conclusions are always the ridge solution for the events that it holds."""

import numpy as np
import pytest

from tests.library.untidy import cuts, new
from tskstream.batches.events import Events
from tskstream.batches.rows import Rows
from tskstream.classifier import Classifier
from tskstream.models import new_model
from tskstream.storage.packing import pack, unpack

PROBES = np.random.default_rng(9).random((200, 4))


def sample(rng, count):
    X = rng.random((count, 4))
    return X, (X[:, 0] + X[:, 1] * X[:, 2] + 0.2 * rng.normal(size=count)).clip(0, 1.4) // 0.5


def firing(model, X):
    """The paper's normalised Gaussians, from the centres and the scaling alone."""
    width = model.options.width
    centres, (low, inverse_range, _) = model.fit.premises[:-1].T * width**2, model.fit.scaling
    Z = ((X - low) * inverse_range).clip(-0.5, 1.5)
    strengths = np.exp(-((Z[:, None] - centres) ** 2).sum(2) / (2 * width**2))
    return strengths / strengths.sum(1, keepdims=True)


def error_from_ridge_solution(model, G, Y):
    ridge = np.sqrt(model.options.ridge) * np.eye(G.shape[1])
    targets = np.vstack((Y, np.zeros((len(ridge), Y.shape[1]))))
    A = np.linalg.lstsq(np.vstack((G, ridge)), targets)[0]
    return np.abs(model.score(PROBES)[:, 1] - firing(model, PROBES) @ A).max()


def assert_is_ridge_solution(model, G, Y):
    assert error_from_ridge_solution(model, G, Y) <= 1e-6


def batch(X, y, ids, **fields):
    return Events.labelled(Rows.from_matrix(X[ids - 1]), y[ids - 1].tolist(), ids=ids, **fields)


@pytest.mark.parametrize("rules", [10, 100])
@pytest.mark.parametrize("seed", range(3))
def test_any_mix_of_updates_and_retractions_gives_the_ridge_solution(rules, seed):
    rng, classifier = np.random.default_rng(seed), new("dia-tsk", rules=rules)
    (X, y), weights = sample(rng, 1500), rng.choice([0, 0.1, 1, 1, 5], 1500)
    held, retracted = [], {False: 0, True: 0}
    for part in cuts(len(X), seed, longest=150):
        ids = np.arange(part.start, part.stop) + 1
        held += ids[weights[part] > 0].tolist()
        gone = [held.pop(rng.integers(len(held))) for _ in range(min(len(held), rng.integers(4)))]
        every = np.array([*ids, *gone])
        retract = np.arange(len(every)) >= len(ids)
        outcome = classifier.learn(batch(X, y, every, weights=weights[every - 1], retract=retract))
        assert not outcome.faults
        retracted[classifier.ready] += outcome.retracted
    assert all(retracted.values()) and classifier.version == len(held)
    rows = np.array(held) - 1
    root, Y = np.sqrt(weights[rows, None]), y[rows, None] == np.array(classifier.classes)
    assert_is_ridge_solution(classifier.model, root * firing(classifier.model, X[rows]), root * Y)


def test_ten_million_events_leave_it_exact():
    rng, model = np.random.default_rng(0), new_model("dia-tsk", rules=8)
    model.grow(np.zeros(4, bool), 3)
    # Each round is a new weighting of one sample, so the reference needs only the sums of weights.
    X, y = sample(rng, 100_000)
    y, total = y.astype(np.int64), np.zeros(len(X))
    for _ in range(100):
        weights = rng.uniform(0.5, 2, len(X))
        model.learn(X, y, weights)
        total += weights
    root = np.sqrt(total[:, None])
    assert_is_ridge_solution(model, root * firing(model, X), root * np.eye(3)[y])


@pytest.mark.parametrize("learnt", [0, 30, 300])
def test_only_a_recent_event_can_be_retracted_and_only_once(learnt):
    (X, y), classifier = sample(np.random.default_rng(0), 300), new("dia-tsk", retraction_window=10)
    classifier.learn(batch(X, y, np.arange(learnt) + 1))
    ids = np.array([1, learnt or 2, learnt or 2])
    outcome = classifier.learn(batch(X, y, ids, retract=np.ones(3, bool)))
    assert sorted(outcome.faults) == ([0, 2] if learnt else [0, 1, 2])
    assert {fault.reason for fault in outcome.faults.values()} == {"bad_retraction"}


def test_a_rule_is_described_by_the_events_that_it_still_holds():
    (X, y), classifier = sample(np.random.default_rng(0), 600), new("dia-tsk", rules=5)
    classifier.learn(batch(X, y, np.arange(600) + 1))
    classifier.learn(batch(X, y, np.arange(500, 600) + 1, retract=np.ones(100, bool)))
    base, winners = classifier.model.rules(), firing(classifier.model, X[:500]).argmax(1)
    for rule in np.unique(winners):
        np.testing.assert_allclose(base.centres[rule], X[:500][winners == rule].mean(0))
        assert base.coverage[rule] == pytest.approx((winners == rule).mean())


@pytest.mark.parametrize("options", [{}, {"rules": 10}, {"width": 0.2}, {"ridge": 1e-9}], ids=str)
@pytest.mark.parametrize(
    ("kept", "gone", "weight"), [(2000, 400, 1e6), (2000, 1, 1e6), (2000, 400, 1e4), (3, 9000, 1)]
)
def test_a_retraction_is_accurate_or_is_refused_and_changes_nothing(kept, gone, weight, options):
    (X, y), classifier = sample(np.random.default_rng(0), kept + gone), new("dia-tsk", **options)
    ids, weights = np.arange(len(X)) + 1, np.r_[np.ones(kept), np.full(gone, float(weight))]
    classifier.learn(batch(X, y, ids, weights=weights))

    def error(held):
        root, Y = np.sqrt(weights[held, None]), y[held, None] == np.array(classifier.classes)
        model = classifier.model
        return error_from_ridge_solution(model, root * firing(model, X[held]), root * Y)

    # With the least ridge, merely learning the heaviest weights costs more than 1e-3.
    from_learning = error(ids - 1)
    outcome = classifier.learn(batch(X, y, ids[kept:], retract=np.ones(gone, bool)))
    refused = kept + np.array(list(outcome.faults), int)
    assert classifier.version == kept + len(refused)
    assert error(np.r_[:kept, refused]) < max(1e-3, 4 * from_learning)

    before, last = pack(classifier.state()), ids[refused[refused == len(X) - 1]]
    resumed = Classifier.from_state(unpack(before))
    again = resumed.learn(batch(X, y, last, retract=np.ones(len(last), bool)))
    assert ["accurate" in fault.detail for fault in again.faults.values()] == [True] * len(last)
    assert pack(resumed.state()) == before


@pytest.mark.parametrize(
    ("kept", "gone", "weights"),
    [(0, 200, (1, 1)), (200, 9000, (1, 1)), (2000, 400, (1, 100)), (2000, 100, (1e6, 1e6))],
)
def test_a_retraction_that_leaves_enough_is_not_refused(kept, gone, weights):
    (X, y), classifier = sample(np.random.default_rng(0), kept + gone), new("dia-tsk")
    ids = np.arange(len(X)) + 1
    classifier.learn(batch(X, y, ids, weights=np.repeat(weights, (kept, gone)).astype(float)))
    assert classifier.learn(batch(X, y, ids[kept:], retract=np.ones(gone, bool))).retracted == gone
