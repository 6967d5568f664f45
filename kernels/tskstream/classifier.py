"""A model with its features and classes: events in, scores out."""

from typing import Self

import numpy as np

from tskstream.arrays import Bools, Floats, Ints, State, padded
from tskstream.encoding import Encoded, Encoder, FeatureOptions
from tskstream.encoding.options import LONGEST_NAME
from tskstream.events import Events, Label, label_text
from tskstream.faults import Fault
from tskstream.ledger import Ledger
from tskstream.models import new_model
from tskstream.models.base import Model
from tskstream.outcome import NO_CLASS, Outcome, Scored
from tskstream.rows import Rows

_UNSEEN = -2


class Classifier:
    """Nothing that it gives back depends on how a stream was cut into batches."""

    def __init__(self, model: Model, features: FeatureOptions | None = None) -> None:
        self.model = model
        self.encoder = Encoder(features or FeatureOptions(), model.column_horizon)
        self.classes: tuple[Label, ...] = ()
        self.version = 0  # labelled events behind the model
        self._class_of: dict[str, int] = {}
        self._width = 0
        self._ledger = Ledger(model.retraction_window)

    @property
    def ready(self) -> bool:
        """Whether events get predictions."""
        return bool(self.classes) and self.model.ready

    def score(self, rows: Rows) -> Outcome:
        """Change nothing. Until an event has been learnt, no row is refused as unknown."""
        outcome = Outcome()
        for encoded in self.encoder.encode(rows, np.zeros(len(rows), bool)):
            encoded = self._note(encoded, outcome)
            if len(encoded.rows):
                outcome.runs.append(self._scored(encoded.rows, encoded.X))
        return outcome

    def learn(self, events: Events) -> Outcome:
        """Score each event, then learn it if it has a label and a weight above 0."""
        if events.retract is None:
            return self._learn_all(events)
        outcome, start = Outcome(), 0
        for stop in (*np.flatnonzero(events.retract).tolist(), len(events)):
            outcome.include(
                self._learn_all(events.take(slice(start, stop))), np.arange(start, stop)
            )
            if stop < len(events):
                self._retract(events, stop, outcome)
            start = stop + 1
        return outcome

    def _note(self, encoded: Encoded, outcome: Outcome, learn: Bools | None = None) -> Encoded:
        faults = encoded.faults
        if faults and not encoded.columns:
            # With no schema yet, an event to be scored is owed a null prediction, not a refusal.
            early = [
                row
                for row, fault in faults.items()
                if fault.reason == "no_known_feature" and (learn is None or not learn[row])
            ]
            faults = {row: faults[row] for row in faults.keys() - set(early)}
            encoded = encoded._replace(rows=np.array(early, np.int64), X=np.empty((len(early), 0)))
        outcome.faults |= faults
        outcome.missing += encoded.missing
        outcome.unknown += encoded.unknown
        return encoded

    def _scored(self, rows: Ints, X: Floats) -> Scored:
        if self.classes:
            scores = self.model.score(X)
        else:
            scores = np.empty((len(rows), self.model.views, 0))
        versions, y = np.full(len(rows), self.version), np.full(len(rows), NO_CLASS)
        return Scored(rows, X, self.encoder.columns, self.classes, scores, versions, y)

    def _learn_all(self, events: Events) -> Outcome:
        assert events.label is not None
        outcome, learn = Outcome(), events.label >= 0
        if events.weights is not None:
            learn &= events.weights > 0
        for encoded in self.encoder.encode(events.rows, learn):
            encoded = self._note(encoded, outcome, learn)
            self._grow()
            if len(encoded.rows):
                self._learn_encoded(events, encoded, learn[encoded.rows], outcome)
        self._grow()
        return outcome

    def _grow(self) -> None:
        columns = self.encoder.columns
        if self.classes and self._width != len(columns):
            self._width = len(columns)
            self.model.grow(np.array([c.is_indicator for c in columns]), len(self.classes))

    def _learn_encoded(
        self, events: Events, encoded: Encoded, learn: Bools, outcome: Outcome
    ) -> None:
        """Cut the run at each new class, whose event is scored before the class exists."""
        assert events.label is not None
        rows, X = encoded.rows, encoded.X
        while len(rows):
            known = [self._class_of.get(label_text(label), _UNSEEN) for label in events.labels]
            y = np.where(learn, np.array([*known, NO_CLASS])[events.label[rows]], NO_CLASS)
            unseen = np.flatnonzero(y == _UNSEEN) if _UNSEEN in known else np.empty(0, np.int64)
            cut = unseen[0] if len(unseen) else len(rows)
            if cut < len(rows) and (fault := self._refuse_class(events, rows[cut])):
                full = len(self.classes) >= self.encoder.options.max_classes
                refused = unseen if full else unseen[:1]
                outcome.faults |= dict.fromkeys(rows[refused].tolist(), fault)
                kept = np.delete(np.arange(len(rows)), refused)
                rows, X, learn = rows[kept], X[kept], learn[kept]
                continue
            if cut:
                outcome.runs.append(self._learn_run(events, rows[:cut], X[:cut], y[:cut]))
            if cut < len(rows):
                outcome.runs.append(self._add_class(events, rows[cut : cut + 1], X[cut : cut + 1]))
            rows, X, learn = rows[cut + 1 :], X[cut + 1 :], learn[cut + 1 :]

    def _refuse_class(self, events: Events, row: int) -> Fault | None:
        assert events.label is not None
        limit = self.encoder.options.max_classes
        if len(self.classes) >= limit:
            return Fault("over_limit", f"a new class would pass features.max_classes={limit}")
        if len(label_text(events.labels[events.label[row]])) > LONGEST_NAME:
            return Fault("over_limit", f"a label may have {LONGEST_NAME} characters at most")
        return None

    def _add_class(self, events: Events, row: Ints, x: Floats) -> Scored:
        assert events.label is not None
        run = self._scored(row, x)
        run.new_class = events.labels[events.label[row[0]]]
        run.y[0] = self._class_of[label_text(run.new_class)] = len(self.classes)
        self.classes += (run.new_class,)
        self._width = 0
        self._grow()
        run.splits = self._learn_run(events, row, x, run.y).splits
        return run

    def _learn_run(self, events: Events, rows: Ints, X: Floats, y: Ints) -> Scored:
        if not self.classes:
            return self._scored(rows, X)
        learnt = y >= 0
        weights = learnt.astype(np.float64)
        if events.weights is not None:
            weights *= events.weights[rows]
        served = None if events.served is None else served_scores(events, rows, len(self.classes))
        scores, splits = self.model.learn(X, np.maximum(y, 0), weights, served)
        if events.ids is not None and self.model.retraction_window:
            self._ledger.add(events.ids[rows], X, y, weights)
        versions = self.version + learnt.cumsum()
        self.version = int(versions[-1])
        columns = self.encoder.columns
        return Scored(rows, X, columns, self.classes, scores, versions - learnt, y, splits)

    def _retract(self, events: Events, row: int, outcome: Outcome) -> None:
        window = self.model.retraction_window
        found = self._ledger.remove(events.ids[row]) if window and events.ids is not None else None
        if found:
            x, y, weight = found
            self.model.unlearn(padded(x, (self._width,), np.nan), y, weight)
            self.version -= 1
            outcome.retracted += 1
        elif window:
            detail = f"its id is not among the last model.retraction_window={window} learnt"
            outcome.faults[row] = Fault("bad_retraction", detail)
        else:
            outcome.faults[row] = Fault("bad_retraction", f"this {self.model.kind} cannot unlearn")

    def state(self) -> State:
        return {
            "kind": self.model.kind,
            "algorithm_version": self.model.algorithm_version,
            "options": self.model.options.model_dump(mode="json"),
            "features": self.encoder.options.model_dump(mode="json"),
            "classes": list(self.classes),
            "version": self.version,
            "encoder": self.encoder.state(),
            "ledger": self._ledger.state(),
            "model": self.model.state() if self.classes else None,
        }

    def serving_state(self) -> State:
        """Without the record of learnt events, which scoring does not need."""
        return self.state() | {"ledger": Ledger(0).state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        model = new_model(state["kind"], **state["options"])
        if state["algorithm_version"] > model.algorithm_version:
            raise ValueError(
                f"it holds version {state['algorithm_version']} of {model.kind}, and this release "
                f"knows up to {model.algorithm_version}: upgrade tskstream"
            )
        classifier = cls(model, FeatureOptions(**state["features"]))
        classifier.classes, classifier.version = tuple(state["classes"]), state["version"]
        classifier._class_of = {label_text(c): i for i, c in enumerate(classifier.classes)}
        classifier.encoder.load(state["encoder"])
        classifier._ledger.load(state["ledger"])
        if classifier.classes:
            model.load(state["model"])
            classifier._width = len(classifier.encoder.columns)
        return classifier


def served_scores(events: Events, rows: Ints, classes: int) -> Floats:
    """What the rows were served, with 0 for the classes added since, or all NaN if unknown."""
    assert events.served is not None
    served = events.served[rows, :, :classes].astype(np.float64)
    served = padded(served, (*served.shape[:2], classes))
    served[~(served[:, 0].sum(1) > 0)] = np.nan
    return served
