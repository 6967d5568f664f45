"""A value and its printed forms are one class."""

import numpy as np
import pytest

from tests.library.untidy import events_of, payments, trained
from tskstream.batches.outcome import decide
from tskstream.batches.rows import Rows
from tskstream.classifier import Classifier
from tskstream.models import KINDS


@pytest.mark.parametrize(
    "spellings",
    [
        (True, "True", "true", "TRUE"),
        ("False", False, "FALSE"),
        (1, "1.0", 1.0, "1"),
        ("-20.0", -20),
    ],
)
def test_the_spellings_of_a_value_are_one_class_named_by_the_first(spellings):
    classifier = trained("dia-tsk", [{"a": 1}] * len(spellings), spellings)
    assert classifier.classes == spellings[:1]
    assert all(classifier.learn_plain({"a": 1}, label) for label in spellings)


def test_other_texts_stay_apart():
    labels = (True, 1, "01", "01.0", "1.10", "1.1", "v1.0", "v1", "Fraud", "fraud", "yes")
    assert trained("dia-tsk", [{"a": 1}] * len(labels), labels).classes == labels


@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_model_that_holds_two_spellings_treats_them_as_one(kind):
    features, labels = payments(1000)
    labels = [label + "ab"[n % 2] if label == "fraud" else label for n, label in enumerate(labels)]
    apart = trained(kind, features, labels)
    spelt = {"ok": False, "frauda": True, "fraudb": "True"}
    classifier = Classifier.from_state(
        apart.state() | {"classes": [spelt[c] for c in apart.classes]}
    )
    disused, used = sorted(apart.classes.index(name) for name in ("frauda", "fraudb"))

    rows = Rows.from_features(features)
    before, after = (each.score(rows).runs[0].scores[:, 0] for each in (apart, classifier))
    np.testing.assert_array_equal(after[:, used], before[:, used] + before[:, disused])
    chosen = decide(after, classifier.classes, "true", 0.2)
    np.testing.assert_array_equal(chosen == used, after[:, used] >= 0.2)

    (run,) = classifier.learn(events_of(features[:3], [True, "True", "TRUE"])).runs
    assert run.y.tolist() == [used] * 3 and len(classifier.classes) == 3
    assert not after[:, disused].any() and not run.scores[:, 0, disused].any()
