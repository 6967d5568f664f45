"""The River classifier."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from river import checks, datasets, evaluate, metrics, preprocessing

from tests.library.untidy import events_of, new, payments
from tskstream import RefusedRows, prequential
from tskstream.models import KINDS
from tskstream.river import TSKClassifier

each_kind = pytest.mark.parametrize("kind", KINDS)


@each_kind
def test_rivers_checks(kind):
    checks.check_estimator(TSKClassifier(kind))


@each_kind
def test_it_runs_in_a_pipeline_with_late_labels(kind):
    model = preprocessing.StandardScaler() | TSKClassifier(kind)
    metric = evaluate.progressive_val_score(datasets.Phishing(), model, metrics.ROCAUC(), delay=10)
    assert metric.get() > 0.88


@each_kind
@pytest.mark.parametrize("names", [("amount", "noise"), ("amount", "country")])
def test_one_at_a_time_it_predicts_what_the_worker_would(kind, names):
    features, labels = payments(500)
    features = [{name: x[name] for name in names} for x in features]
    expected, classes = prequential(new(kind), events_of(features, labels))
    model = TSKClassifier(kind)
    assert model.predict_proba_one(features[0]) == {} and model.predict_one(features[0]) is None
    for x, label, wanted in zip(features, labels, expected, strict=True):
        if model.classifier.ready:
            found = model.predict_proba_one(x)
            np.testing.assert_allclose([found.get(c, 0) for c in classes], wanted, atol=1e-6)
        model.learn_one(x, label)
    assert model.classifier.ready


def test_weights_and_frames_match_single_events():
    (features, labels), weights = payments(400), np.arange(400) % 3
    one, many = TSKClassifier("dia-tsk"), TSKClassifier("dia-tsk")
    for x, label, weight in zip(features, labels, weights, strict=True):
        one.learn_one(x, label, w=weight)
    frame = pd.DataFrame(features, index=range(7, 407))
    many.learn_many(frame, pd.Series(labels), w=pd.Series(weights))
    expected = pd.DataFrame(map(one.predict_proba_one, features), index=frame.index)
    pd.testing.assert_frame_equal(many.predict_proba_many(frame), expected, atol=1e-6)
    assert many.predict_many(frame).equals(expected.idxmax(axis=1))


def test_names_and_values_may_be_of_any_usual_type():
    model = TSKClassifier("dia-tsk")
    model.learn_one({0: np.float32(1), "d": Decimal(2), "s": np.str_("x"), "n": pd.NA}, np.int64(3))
    assert model.classifier.classes == (3,)
    assert list(map(str, model.classifier.encoder.columns)) == ["0", "d", "s=(unnamed)"]


@each_kind
def test_a_saved_model_resumes_exactly(kind, tmp_path):
    (features, labels), model = payments(400), TSKClassifier(kind, features={"max_classes": 5})
    model.learn_many(pd.DataFrame(features[:300]), labels[:300])
    model.save(str(tmp_path / "m"))
    loaded = TSKClassifier.load(tmp_path / "m")
    assert repr(loaded) == repr(model)
    for x, label in zip(features[300:], labels[300:], strict=True):
        assert loaded.predict_proba_one(x) == model.predict_proba_one(x)
        loaded.learn_one(x, label)
        model.learn_one(x, label)


@pytest.mark.parametrize(
    ("x", "y", "error", "problem"),
    [
        ({"a": "much", "b": 1}, 0, RefusedRows, "feature 'a' is numeric"),
        ({"a": [1], "b": 1}, 0, TypeError, "not list"),
        ({"a": 1, "b": 1}, None, ValueError, "a label must be"),
        ({"a": 1, "b": 1}, 0.5, ValueError, "a label must be"),
    ],
)
def test_a_refused_event_says_why_and_is_not_learnt(x, y, error, problem):
    model = TSKClassifier("dia-tsk")
    model.learn_one({"a": 1, "b": 2}, 0)
    with pytest.raises(error, match=problem):
        model.learn_one(x, y)
    assert model.classifier.version == 1
