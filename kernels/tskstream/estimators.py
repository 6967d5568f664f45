"""What the scikit-learn and River estimators share: a Classifier that raises where it refuses."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from tskstream.batches.events import LARGEST_WEIGHT, Events, class_places, label_text
from tskstream.batches.faults import Fault, Faults, RefusedRows
from tskstream.batches.outcome import decide
from tskstream.batches.rows import Rows
from tskstream.classifier import Classifier
from tskstream.decision import Decision
from tskstream.features import FeatureOptions
from tskstream.features.options import declared_type, select
from tskstream.models import new_model
from tskstream.numerics.arrays import Floats, Ints, State
from tskstream.storage import files

OptionValues: TypeAlias = Mapping[str, Any] | None
FilePath: TypeAlias = str | PathLike[str]


def new_classifier(kind: str, options: OptionValues, features: OptionValues) -> Classifier:
    return Classifier(new_model(kind, **(options or {})), FeatureOptions(**(features or {})))


def _arguments_of(classifier: Classifier) -> dict[str, Any]:
    """The arguments of `new_classifier` that would make another like it."""
    options, features = classifier.model.options, classifier.encoder.options
    return {
        "kind": classifier.model.kind,
        "options": options.model_dump(exclude_defaults=True) or None,
        "features": features.model_dump(exclude_defaults=True) or None,
    }


def declare_categories(classifier: Classifier, names: Sequence[str]) -> None:
    options = classifier.encoder.options
    if added := [name for name in names if not declared_type(name, options)]:
        update = {"categorical": (*options.categorical, *added)}
        classifier.encoder.configure(options.model_copy(update=update))


def labelled(rows: Rows, labels: list[Any], weights: Any = None) -> Events:
    """Raises ValueError unless there is a usable label and weight for every row."""
    if len(labels) != len(rows):
        raise ValueError(f"there are {len(rows)} rows and {len(labels)} labels")
    events = Events.labelled(rows, labels)
    assert events.label is not None
    if events.label.min(initial=0) < 0:
        labels = [label.item() if isinstance(label, np.generic) else label for label in labels]
        events = Events.labelled(rows, labels)
        assert events.label is not None
        if len(bad := np.flatnonzero(events.label < 0)):
            problem = "a label must be an integer, a boolean or a string that is not empty"
            raise ValueError(f"{problem}, and row {bad[0]} has {labels[bad[0]]!r}")
    if weights is not None:
        weights = np.asarray(weights, np.float64)
        if weights.shape not in ((), (len(rows),)):
            raise ValueError(f"there are {len(rows)} rows, and weights of shape {weights.shape}")
        events.weights = np.full(len(rows), weights)
        if not ((events.weights >= 0) & (events.weights <= LARGEST_WEIGHT)).all():
            raise ValueError(f"a weight must be a number from 0 to {LARGEST_WEIGHT:,.0f}")
    return events


def learn(classifier: Classifier, events: Events, order: Ints | None = None) -> None:
    """Learn every event that can be, in `order` if it is given, and then raise for any other."""
    events.rows, faults = select(events.rows, classifier.encoder.options)
    if faults:
        order = np.arange(len(events)) if order is None else order
        order = order[~np.isin(order, list(faults))]
    if order is None:
        faults = classifier.learn(events).faults
    else:
        refused = classifier.learn(events.take(order)).faults
        faults |= {int(order[row]): fault for row, fault in refused.items()}
    faults = {row: fault for row, fault in faults.items() if not _is_blank(events, row, fault)}
    _refuse(faults, len(events), "; the other rows were learnt")


def _is_blank(events: Events, row: int, fault: Fault) -> bool:
    """A table may well begin with a row whose cells are all empty, and it teaches nothing."""
    if fault.reason != "no_known_feature":
        return False
    (features,) = events.rows.take(slice(row, row + 1)).to_features()
    values = features.values() if isinstance(features, dict) else features
    return all(value is None for value in values)


def probabilities(classifier: Classifier, rows: Rows) -> Floats:
    """(rows × classes). Until the model is ready, the classes seen so far are equally likely."""
    rows, faults = select(rows, classifier.encoder.options)
    outcome = classifier.score(rows)
    _refuse(outcome.faults | faults, len(rows))
    if not classifier.ready:
        return np.full((len(rows), len(classifier.classes)), 1 / max(1, len(classifier.classes)))
    return outcome.runs[0].scores[:, 0]


def _refuse(faults: Faults, rows: int, aftermath: str = "") -> None:
    if not faults:
        return
    first = min(faults)
    if rows == 1:
        raise RefusedRows(faults[first].detail, faults)
    count = f"{len(faults)} of {rows} rows refused{aftermath if len(faults) < rows else ''}"
    raise RefusedRows(f"row {first}: {faults[first].detail} ({count})", faults)


def places_among(classifier: Classifier, labels: Sequence[Any]) -> list[int]:
    """Where each of the classifier's classes stands in `labels`."""
    places = class_places([int(label) if type(label) is float else label for label in labels])
    return [places[label_text(label)] for label in classifier.classes]


class Deciding:
    """An estimator's decision rule. The defaults also serve pickles from before there was one."""

    positive_label: Any = None
    threshold: float | None = None

    def _decision(self) -> Decision:
        return Decision(positive_label=self.positive_label, threshold=self.threshold)

    def _decide(self, probabilities: Floats, classes: Sequence[Any]) -> Ints:
        """Each row's place in `classes`."""
        rule = self._decision()
        return decide(probabilities, tuple(classes), rule.positive_label, rule.threshold)


def save(classifier: Classifier, path: FilePath, decision: Decision, **more: Any) -> None:
    state = files.models_state({files.SHARED: classifier}, decision)
    Path(path).write_bytes(files.seal(state | more))


def load(path: FilePath, key: str | None) -> tuple[Classifier, dict[str, Any], State]:
    """One model of a file, the arguments for an estimator like it, and all that the file holds."""
    with files.naming(path):
        state = files.unseal(Path(path).read_bytes())
        classifier = files.one_of(files.models_in(state), key)
        return classifier, _arguments_of(classifier) | files.decision_in(state).model_dump(), state
