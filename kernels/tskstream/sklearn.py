"""The models as a scikit-learn estimator. Needs `pip install tskstream[sklearn]`."""

from copy import deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from tskstream import estimators
from tskstream.batches import frames
from tskstream.batches.events import Events, class_places, label_text
from tskstream.batches.rows import Rows
from tskstream.estimators import FilePath, OptionValues
from tskstream.models import DEFAULT_KIND, model_type
from tskstream.numerics.arrays import Floats


class TSKClassifier(estimators.Deciding, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A fuzzy rule classifier. Columns may hold numbers, categories and missing values.

    Parameters
    ----------
    kind : "anticipating", "dia-tsk" or "parafis"
    options : dict, optional
        The model's own options, named as the worker's `model.*` settings.
    features : dict, optional
        Which features are read and as what, named as the worker's `features.*` settings.
    shuffle : bool
        Whether `fit` learns the rows in random order. Turn it off for rows in order of time,
        so that a model that follows drift ends on the latest. `partial_fit` never shuffles.
    random_state : int, RandomState or None
        Seeds that order.
    positive_label, threshold : optional
        Predict this class exactly where its probability reaches the threshold. Without a
        threshold, the likeliest class is predicted. Both are saved with the model.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.
    classifier_ : tskstream.Classifier
        What `tskstream.describe_rules` and `tskstream.feature_relevance` take.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = TSKClassifier(kind="dia-tsk").fit(X, y)
    >>> model.predict(X[[0, 60, 120]]).tolist()
    [0, 1, 2]
    """

    classes_: NDArray[Any]

    def __init__(
        self,
        kind: str = DEFAULT_KIND,
        *,
        options: OptionValues = None,
        features: OptionValues = None,
        shuffle: bool = True,
        random_state: Any = 0,
        positive_label: Any = None,
        threshold: float | None = None,
    ) -> None:
        self.kind, self.options, self.features = kind, options, features
        self.shuffle, self.random_state = shuffle, random_state
        self.positive_label, self.threshold = positive_label, threshold

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classifier_") and bool(self.classifier_.classes)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh and learn each row once. However few the rows, they give a model."""
        options = {**model_type(self.kind).whole_table_options, **(self.options or {})}
        self.classifier_ = estimators.new_classifier(self.kind, options, self.features)
        events = self._events(X, y, sample_weight, None, reset=True)
        positive = self._decision().positive_label
        if positive is not None and positive not in class_places(events.labels):
            raise ValueError(f"no row has the label {positive!r}, which is the positive_label")
        order = None
        if self.shuffle:
            order = check_random_state(self.random_state).permutation(len(events))
        while not self.classifier_.ready:  # a table shorter than a model's warm-up is repeated
            estimators.learn(self.classifier_, events, order)
            if not self.classifier_.classes:
                raise ValueError("nothing to learn: every row is empty or has a weight of zero")
            self.classifier_.model.settle()
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows, in order. `classes` is optional: a new class may come at any time."""
        if is_first := not hasattr(self, "classes_"):
            self.classifier_ = estimators.new_classifier(self.kind, self.options, self.features)
        estimators.learn(self.classifier_, self._events(X, y, sample_weight, classes, is_first))
        return self

    def predict_proba(self, X: Any) -> Floats:
        """(rows × classes), in the order of `classes_`."""
        check_is_fitted(self)
        rows, classifier = self._rows(X, reset=False), self.classifier_
        if not classifier.ready:  # a copy settles for the rows so far, and the model waits on
            classifier = deepcopy(classifier)
            classifier.model.settle()
        probabilities = np.zeros((len(rows), len(self.classes_)))
        places = estimators.places_among(classifier, self.classes_.tolist())
        probabilities[:, places] = estimators.probabilities(classifier, rows)
        return probabilities

    def predict(self, X: Any) -> NDArray[Any]:
        chosen = self._decide(self.predict_proba(X), self.classes_.tolist())
        return np.asarray(self.classes_[chosen])

    def save(self, path: FilePath) -> None:
        """Write a model file, which `load`, `tskstream inspect` and `tskstream restore` take."""
        check_is_fitted(self)
        table = {"classes": self.classes_.tolist(), "names": self._names()}
        estimators.save(self.classifier_, path, self._decision(), table=table)

    @classmethod
    def load(cls, path: FilePath, key: str | None = None) -> Self:
        """From a model file or a learner's checkpoint. `key` picks one of per-key models."""
        classifier, arguments, state = estimators.load(path, key)
        model, table = cls(**arguments), state.get("table", {})
        model.classifier_ = classifier
        model.classes_ = _sorted_labels(table.get("classes", classifier.classes))
        if names := table.get("names"):
            model.feature_names_in_ = np.array(names, object)
        if width := len(names or ()) or classifier.encoder.array_length:
            model.n_features_in_ = width
        return model

    def _names(self) -> list[str] | None:
        return self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None

    def _rows(self, X: Any, reset: bool) -> Rows:
        if not reset and not hasattr(self, "n_features_in_"):
            return _rows_by_name(X)
        if frames.is_frame(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return frames.frame_rows(X, self._names())
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
            X = np.array(X, object)  # so that the numbers beside strings stay numbers
        array = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
        return frames.array_rows(array, self._names())

    def _events(self, X: Any, y: Any, weights: Any, classes: Any, reset: bool) -> Events:
        if y is None:
            raise ValueError("TSKClassifier requires y to be passed, but the target y is None")
        rows = self._rows(X, reset)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_classification_targets(y)
        events = estimators.labelled(rows, y.tolist(), weights)
        declared = [] if classes is None else [classes]
        self.classes_ = unique_labels(y, *declared, *([] if reset else [self.classes_]))
        estimators.declare_categories(
            self.classifier_, frames.categorical_columns(X, self._names())
        )
        return events


def _rows_by_name(X: Any) -> Rows:
    """For a model that learnt from a stream, whose features have names and no order."""
    if not frames.is_frame(X):
        raise ValueError("this model knows its features by name: pass a data frame")
    return frames.frame_rows(X, list(map(str, X.columns)))


def _sorted_labels(labels: Any) -> NDArray[Any]:
    if len(set(map(type, labels))) > 1:  # a stream's classes need not be of one type
        return np.array(sorted(labels, key=label_text), object)
    return np.array(sorted(labels))
