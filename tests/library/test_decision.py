"""A model's decision rule travels with its file."""

import pandas as pd
import pytest

from tests.library.untidy import payments, trained
from tskstream import river, sklearn
from tskstream.decision import Decision
from tskstream.storage import files

RULE = Decision(positive_label="fraud", threshold=0.03)
FEATURES, LABELS = payments(600)
FRAME = pd.DataFrame(payments(300, seed=1)[0])


def predictions(model):
    """The labels, and the probabilities of fraud."""
    if isinstance(model, sklearn.TSKClassifier):
        return model.predict(FRAME).tolist(), model.predict_proba(FRAME)[:, 0]
    labels = [model.predict_one(x) for x in FRAME.to_dict("records")]
    assert model.predict_many(FRAME).tolist() == labels
    return labels, model.predict_proba_many(FRAME)["fraud"].to_numpy()


def from_threshold(shares, threshold):
    return ["fraud" if share >= threshold else "ok" for share in shares]


@pytest.mark.parametrize("module", [sklearn, river])
def test_a_loaded_model_predicts_by_its_rule_unless_overruled_and_saves_it_again(module, tmp_path):
    files.save({files.SHARED: trained("anticipating", FEATURES, LABELS)}, tmp_path / "a", RULE)
    model = module.TSKClassifier.load(tmp_path / "a")
    labels, shares = predictions(model)
    assert labels == from_threshold(shares, 0.03) != from_threshold(shares, 0.5)
    model.save(tmp_path / "b")
    assert files.decision_in(files.unseal((tmp_path / "b").read_bytes())) == RULE
    model.threshold = None
    assert predictions(model)[0] == from_threshold(shares, 0.5)


@pytest.mark.parametrize("positive", [1, "1", 1.0])
def test_the_positive_label_is_found_however_it_is_spelt(positive):
    y = [float(label == "fraud") for label in LABELS]
    model = sklearn.TSKClassifier(positive_label=positive, threshold=0.03)
    model.fit(pd.DataFrame(FEATURES), y)
    assert (model.predict(FRAME) == (model.predict_proba(FRAME)[:, 1] >= 0.03)).all()


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ({"threshold": 0.1}, "needs positive_label"),
        ({"positive_label": "fraud", "threshold": 3}, "less than 1"),
        ({"positive_label": "Fraud", "threshold": 0.1}, "no row has the label 'Fraud'"),
    ],
)
def test_a_rule_that_cannot_apply_is_refused(rule, problem):
    with pytest.raises(ValueError, match=problem):
        sklearn.TSKClassifier(**rule).fit(pd.DataFrame(FEATURES), LABELS)
