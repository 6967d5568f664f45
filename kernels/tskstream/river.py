"""The models as a River classifier. Needs `pip install tskstream[river]`."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from river import base

from tskstream import estimators
from tskstream.batches import frames
from tskstream.batches.events import Label
from tskstream.batches.rows import Rows
from tskstream.estimators import FilePath, OptionValues
from tskstream.models import DEFAULT_KIND, KINDS

_LABEL_TYPES = (str, int, bool)


class TSKClassifier(estimators.Deciding, base.Classifier):  # type: ignore[misc]
    """A fuzzy rule classifier. Features may be numbers, categories or missing, and need no scaler.

    Parameters
    ----------
    kind
        "anticipating", "dia-tsk" or "parafis".
    options
        The model's own options, named as the worker's `model.*` settings.
    features
        Which features are read and as what, named as the worker's `features.*` settings.
    positive_label, threshold
        Predict this class exactly where its probability reaches the threshold. Without a
        threshold, the likeliest class is predicted. Both are saved with the model.

    Attributes
    ----------
    classifier
        What `tskstream.describe_rules` and `tskstream.feature_relevance` take.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> model = TSKClassifier()
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get() > 0.85
    True
    """

    def __init__(
        self,
        kind: str = DEFAULT_KIND,
        options: OptionValues = None,
        features: OptionValues = None,
        positive_label: Any = None,
        threshold: float | None = None,
    ) -> None:
        self.kind, self.options, self.features = kind, options, features
        self.positive_label, self.threshold = positive_label, threshold
        self._decision()  # refuses a bad one now, and not at the first prediction
        self.classifier = estimators.new_classifier(kind, options, features)

    @property
    def _multiclass(self) -> bool:
        return True

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        return ({"kind": kind} for kind in KINDS)

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        if w != 1 or type(y) not in _LABEL_TYPES or not self.classifier.learn_plain(x, y):
            event = estimators.labelled(frames.dict_rows(x), [y], None if w == 1 else w)
            estimators.learn(self.classifier, event)

    def predict_proba_one(self, x: dict[Any, Any], **_: Any) -> dict[Label, float]:
        """Empty before any label, and even among the classes seen until the model is ready."""
        classifier = self.classifier
        probabilities = classifier.score_plain(x)
        if probabilities is None:
            probabilities = estimators.probabilities(classifier, frames.dict_rows(x))[0]
        return dict(zip(classifier.classes, probabilities.tolist()))  # noqa: B905

    def predict_one(self, x: dict[Any, Any], **_: Any) -> Label | None:
        shares = self.predict_proba_one(x)
        if self.threshold is None or not shares:
            return max(shares, key=shares.__getitem__, default=None)
        return list(shares)[self._decide(np.array([list(shares.values())]), list(shares)).item()]

    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        """The same as `learn_one` on each row of a data frame in turn, and much faster."""
        events = estimators.labelled(_rows(X), np.asarray(y).tolist(), w)
        estimators.declare_categories(self.classifier, frames.categorical_columns(X, _names(X)))
        estimators.learn(self.classifier, events)

    def predict_proba_many(self, X: Any) -> Any:
        """A data frame of the same library as X, with a column for each class."""
        probabilities = estimators.probabilities(self.classifier, _rows(X))
        if hasattr(X, "index"):
            return type(X)(probabilities, index=X.index, columns=list(self.classifier.classes))
        return type(X)(dict(zip(map(str, self.classifier.classes), probabilities.T, strict=True)))

    def predict_many(self, X: Any) -> Any:
        """A series of the same library as X."""
        probabilities = estimators.probabilities(self.classifier, _rows(X))
        classes = self.classifier.classes
        chosen = self._decide(probabilities, classes)
        labels = [classes[c] for c in chosen] if classes else [None] * len(X)
        series = type(X[X.columns[0]])
        return series(labels, index=X.index) if hasattr(X, "index") else series(labels)

    def save(self, path: FilePath) -> None:
        """Write a model file, which `load`, `tskstream inspect` and `tskstream restore` take."""
        estimators.save(self.classifier, path, self._decision())

    @classmethod
    def load(cls, path: FilePath, key: str | None = None) -> Self:
        """From a model file or a learner's checkpoint. `key` picks one of per-key models."""
        classifier, arguments, _ = estimators.load(path, key)
        model = cls(**arguments)
        model.classifier = classifier
        return model


def _names(frame: Any) -> list[str]:
    return list(map(str, frame.columns))


def _rows(frame: Any) -> Rows:
    return frames.frame_rows(frame, _names(frame))
