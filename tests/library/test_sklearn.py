"""The scikit-learn estimator."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.library.untidy import payments, trained
from tskstream import RefusedRows, UnreadableFile
from tskstream.models import KINDS
from tskstream.sklearn import TSKClassifier
from tskstream.storage import files

each_kind = pytest.mark.parametrize("kind", KINDS)
WEIGHT_CHECK = "check_sample_weight_equivalence_on_dense_data"


def table(count, seed=0):
    features, labels = payments(count, seed)
    return pd.DataFrame(features), np.array(labels)


@parametrize_with_checks([TSKClassifier(kind) for kind in KINDS])
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or one check skips itself
    if check.func.__name__ == WEIGHT_CHECK and estimator.kind != "dia-tsk":
        # A model that follows drift depends on the rows' order, and a repeated row takes time.
        with pytest.raises(AssertionError, match="not equivalent"):
            check(estimator)
    else:
        check(estimator)


@each_kind
def test_a_frame_may_hold_categories_and_gaps_of_every_type(kind):
    (X, y), (test_X, test_y) = table(2000), table(500, 1)
    for frame in (X, test_X):
        gaps = np.arange(len(frame)) % 7 == 0
        frame["country"] = frame["country"].map({"FR": 2, "DE": 1, "US": 3}).astype("category")
        frame["noise"] = frame["noise"].astype("Float64").mask(gaps)
        frame["card"] = frame["card"].mask(gaps)
        frame["flag"] = pd.Series(frame["amount"] % 2 > 1, dtype="boolean").mask(gaps)
    model = TSKClassifier(kind).fit(X, y)
    assert model.score(test_X, test_y) > 0.92
    assert "country=2" in map(str, model.classifier_.encoder.columns)


def test_arrays_and_lists_with_strings_learn_what_a_frame_does():
    X, y = table(300)
    X.columns = ["x0", "x1", "x2", "x3"]
    expected = TSKClassifier("dia-tsk").fit(X, y).predict_proba(X)
    for same in (X.to_numpy(), X.to_numpy().tolist()):
        np.testing.assert_allclose(
            TSKClassifier("dia-tsk").fit(same, y).predict_proba(same), expected
        )


@each_kind
def test_a_tiny_table_gives_a_model(kind):
    X, y = [[np.nan, np.nan], [0, 0], [0, 1], [5, 5], [5, 6]], ["a", "a", "a", "b", "b"]
    model = TSKClassifier(kind, shuffle=False).fit(X, y)
    assert model.classifier_.ready and model.predict(X[1:]).tolist() == y[1:]


@each_kind
def test_a_table_sorted_by_class_is_learnt_whole(kind):
    X, y = load_iris(return_X_y=True)
    assert TSKClassifier(kind).fit(X, y).score(X, y) > 0.9


@each_kind
def test_partial_fit_is_the_stream_however_it_is_cut_or_questioned(kind):
    (X, y), model = table(600), TSKClassifier(kind)
    for start in range(0, 600, 50):
        model.partial_fit(
            X[start : start + 50], y[start : start + 50], classes=["a", "fraud", "ok"]
        )
        assert model.score(X, y) > 0.7
    whole = TSKClassifier(kind).partial_fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(X), np.c_[np.zeros(600), whole], atol=1e-6)


def test_options_can_be_searched():
    grid = {"options": [{"rules": 1}, {"rules": 30}]}
    search = GridSearchCV(TSKClassifier("dia-tsk"), grid, cv=3).fit(*load_iris(return_X_y=True))
    assert search.best_params_ == {"options": {"rules": 30}}


@each_kind
def test_a_saved_model_resumes_exactly(kind, tmp_path):
    (X, y), more = table(300), table(100, 1)
    model = TSKClassifier(kind, features={"ignored": ["card"]}).fit(X, y)
    model.save(tmp_path / "m")
    loaded = TSKClassifier.load(tmp_path / "m")
    assert loaded.kind == kind and loaded.feature_names_in_.tolist() == list(X)
    results = [each.partial_fit(*more).predict_proba(X) for each in (model, loaded)]
    np.testing.assert_array_equal(*results)
    assert files.load(tmp_path / "m")[files.SHARED].version == 300


def test_a_workers_model_reads_a_frame_by_name(tmp_path):
    files.save({key: trained("dia-tsk", *payments(900)) for key in "ab"}, tmp_path / "m")
    with pytest.raises(UnreadableFile, match="give a key, such as 'a', 'b'"):
        TSKClassifier.load(tmp_path / "m")
    model, (X, y) = TSKClassifier.load(tmp_path / "m", key="b"), table(200, 1)
    assert model.score(X[["country", "amount"]], y) > 0.9
    with pytest.raises(ValueError, match="by name"):
        model.predict(X.to_numpy())


def test_a_refused_row_is_named_and_the_others_are_learnt():
    X, y = table(300)
    model = TSKClassifier("dia-tsk", features={"required": ["country"]}).partial_fit(X, y)
    X = X.astype({"amount": object})
    X.loc[4, "amount"], X.loc[9, "country"] = "a lot", None
    with pytest.raises(RefusedRows, match=r"row 4: feature 'amount' is numeric.*2 of 300"):
        model.predict(X)
    with pytest.raises(RefusedRows, match="the other rows were learnt") as refusal:
        model.partial_fit(X, y)
    assert sorted(refusal.value.faults) == [4, 9] and model.classifier_.version == 598


@pytest.mark.parametrize(
    ("model", "arguments", "problem"),
    [
        (TSKClassifier("forest"), {}, "unknown model 'forest'"),
        (TSKClassifier(options={"rulez": 3}), {}, "rulez"),
        (TSKClassifier(), {"sample_weight": [1, -1]}, "a weight must be"),
        (TSKClassifier(), {"y": ["a", ""]}, "row 1 has ''"),
        (TSKClassifier(), {"X": [[np.nan], [np.nan]]}, "nothing to learn"),
        (TSKClassifier(), {"X": pd.DataFrame({"t": pd.to_datetime([0, 1])})}, "dates"),
    ],
)
def test_a_mistake_is_explained(model, arguments, problem):
    with pytest.raises((ValueError, TypeError), match=problem):
        model.fit(**{"X": [[0], [1]], "y": [0, 1]} | arguments)
