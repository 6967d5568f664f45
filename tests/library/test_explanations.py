"""What `explain=true` adds to a prediction."""

from collections import Counter

import numpy as np
import pytest

from tests.library.untidy import payments, trained, untidy
from tskstream.batches.rows import Rows
from tskstream.models import KINDS
from tskstream.reasons.explanations import LISTED, explain

pytestmark = pytest.mark.parametrize("kind", KINDS)


def explained(classifier, features, classes=None):
    (run,) = classifier.score(Rows.from_features(features)).runs
    probabilities = run.scores[:, 0]
    chosen = probabilities.argmax(1) if classes is None else np.full(len(run.rows), classes)
    return explain(classifier.model, run, chosen), probabilities


def test_rules_and_features_each_add_up_to_the_score(kind):
    classifier = trained(kind, *untidy(1000, 0))
    odd = [{"amount": 1e9}, {"country": "unheard of"}, {"amount": None}]
    explanations, _ = explained(classifier, untidy(100, 1)[0] + odd)
    ids = set(classifier.model.rules().ids.tolist())
    for each in explanations:
        for parts in ("rules", "features"):
            sizes = [part["contribution"] for part in each[parts]]
            total = each["base"] + sum(sizes) + each[f"other_{parts}"]
            assert total == pytest.approx(each["score"], rel=1e-6, abs=1e-6)
            assert 0 < len(sizes) <= LISTED and sizes == sorted(sizes, key=abs, reverse=True)
        assert {rule["id"] for rule in each["rules"]} <= ids


def test_the_class_with_the_highest_score_is_the_one_predicted(kind):
    classifier, features = trained(kind, *payments(1500)), payments(200, 1)[0]
    results = [explained(classifier, features, classes=c) for c in (0, 1)]
    scores = np.array([[each["score"] for each in explanations] for explanations, _ in results])
    np.testing.assert_array_equal(scores.argmax(0), results[0][1].argmax(1))


def test_the_features_that_decide_are_named_first_and_a_category_once(kind):
    features, labels = payments(300, 1)
    frauds = [x for x, label in zip(features, labels, strict=True) if label == "fraud"]
    explanations, _ = explained(trained(kind, *payments(2000)), frauds)
    names = [[part["name"] for part in each["features"]] for each in explanations]
    assert all(len(set(listed)) == len(listed) for listed in names)
    first = Counter(listed[0] for listed in names)
    assert first["amount"] + first["country"] > 0.9 * len(frauds)


def test_without_a_model_there_is_no_explanation(kind):
    classifier = trained(kind, [], [])
    (run,) = classifier.score(Rows.from_features([{"a": 1}])).runs
    assert explain(classifier.model, run, np.zeros(1, np.int64)) == [None]
