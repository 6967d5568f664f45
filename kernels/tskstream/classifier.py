"""A model with its features and classes: events in, scores out."""

from functools import cache
from typing import Any, Self

import numpy as np

from tskstream.batches.events import Events, Label, class_places, label_text
from tskstream.batches.faults import Fault
from tskstream.batches.outcome import NO_CLASS, Outcome, Scored
from tskstream.batches.rows import Rows
from tskstream.batches.targets import UNSEEN, targets
from tskstream.batches.texts import LONGEST_NAME
from tskstream.features import Encoded, Encoder, FeatureOptions
from tskstream.models import KINDS, new_model
from tskstream.models.base import Model
from tskstream.models.ledger import Ledger
from tskstream.numerics.arrays import Bools, Floats, Ints, State, padded
from tskstream.storage.errors import NewerFile
from tskstream.storage.migrations import current_version, stamped, upgraded
from tskstream.storage.packing import pack, unpack

_NO_WEIGHTS, _UNIT_WEIGHT = np.empty(0), np.ones(1)


class Classifier:
    """Nothing that it gives back depends on how a stream was cut into batches."""

    def __init__(self, model: Model, features: FeatureOptions | None = None) -> None:
        self.model = model
        self.encoder = Encoder(features or FeatureOptions(), model.column_horizon)
        self.classes: tuple[Label, ...] = ()
        self.version = 0  # labelled events behind the model
        self._class_of: dict[str, int] = {}
        self._twins: list[tuple[int, int]] = []  # places of one class: one disused, one in use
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
            self._note(encoded, outcome)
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

    def score_plain(self, features: dict[Any, Any]) -> Floats | None:
        """`score` for one event, without the cost of a batch. None if the event needs `score`."""
        X = self.encoder.encode_plain(features, learn=False) if self.ready else None
        return None if X is None else self._joined_twins(self.model.score(X))[0, 0]

    def learn_plain(self, features: dict[Any, Any], label: Label) -> bool:
        """`learn` for one event of weight 1, likewise. False if the event needs `learn`."""
        y = self._class_of.get(label_text(label))
        if y is None or (X := self.encoder.encode_plain(features, learn=True)) is None:
            return False
        self.model.learn(X, _single(y), _UNIT_WEIGHT)
        self.version += 1
        return True

    def _note(self, encoded: Encoded, outcome: Outcome, learn: Bools | None = None) -> None:
        outcome.missing += encoded.missing
        outcome.unknown += encoded.unknown
        if encoded.faults and not encoded.columns:
            # With no schema yet, an event to be scored is owed a null prediction, not a refusal.
            early = [
                row
                for row, fault in encoded.faults.items()
                if fault.reason == "no_known_feature" and (learn is None or not learn[row])
            ]
            for row in early:
                del encoded.faults[row]
            encoded.rows, encoded.X = np.array(early, np.int64), np.empty((len(early), 0))
        outcome.faults |= encoded.faults

    def _scored(self, rows: Ints, X: Floats) -> Scored:
        scores = self.model.score(X) if self.classes else np.empty((len(rows), self.model.views, 0))
        versions, y = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
        versions.fill(self.version)  # np.full takes three times as long on a small batch
        y.fill(NO_CLASS)
        scores = self._joined_twins(scores)
        return Scored(rows, X, self.encoder.columns, self.classes, scores, versions, y)

    def _joined_twins(self, scores: Floats) -> Floats:
        """A class that format 1 held under two spellings has all its probability under one.

        It keeps both places, because detectors and served scores know classes by their places.
        """
        for disused, used in self._twins:
            scores[:, 0, used] += scores[:, 0, disused]
            scores[:, 0, disused] *= 0  # which keeps NaN
        return scores

    def _learn_all(self, events: Events) -> Outcome:
        assert events.label is not None
        outcome, learn = Outcome(), events.label >= 0
        if events.weights is not None:
            learn &= events.weights > 0
        for encoded in self.encoder.encode(events.rows, learn):
            self._note(encoded, outcome, learn)
            self._grow()
            self._learn_encoded(events, learn, encoded.rows, encoded.X, outcome)
        self._grow()
        return outcome

    def _grow(self) -> None:
        columns = self.encoder.columns
        if self.classes and self._width != len(columns):
            self._width = len(columns)
            self.model.grow(np.array([c.is_indicator for c in columns]), len(self.classes))

    def _learn_encoded(
        self, events: Events, learn: Bools, rows: Ints, X: Floats, outcome: Outcome
    ) -> None:
        """Cut the run at each new class, whose event is scored before the class exists."""
        assert events.label is not None
        while len(rows):
            if run := self._learn_run(events, learn, rows, X):
                outcome.runs.append(run)
                if len(run.rows) == len(rows):
                    return
                rows, X = rows[len(run.rows) :], X[len(run.rows) :]
            if fault := self._refuse_class(events, rows[0]):
                refused = np.arange(len(rows)) == 0
                if len(self.classes) >= self.encoder.options.max_classes:
                    classes = self._classes_of_labels(events, rows)[events.label[rows]]
                    refused = learn[rows] & (classes == UNSEEN)
                outcome.faults |= dict.fromkeys(rows[refused].tolist(), fault)
                rows, X = rows[~refused], X[~refused]
            else:
                outcome.runs.append(self._add_class(events, learn, rows[:1], X[:1]))
                rows, X = rows[1:], X[1:]

    def _classes_of_labels(self, events: Events, rows: Ints) -> Ints:
        """Indexed by `events.label`, and right for the labels of `rows`."""
        assert events.label is not None
        labels, find = events.labels, self._class_of.get
        if len(labels) <= len(rows) + 4:
            return np.array([*[find(label_text(label), UNSEEN) for label in labels], NO_CLASS])
        # A key's few events share the labels of the whole poll.
        classes = np.zeros(len(labels), np.int64)
        for code in events.label[rows].tolist():
            classes[code] = find(label_text(labels[code]), UNSEEN)
        return classes

    def _refuse_class(self, events: Events, row: int) -> Fault | None:
        assert events.label is not None
        limit = self.encoder.options.max_classes
        if len(self.classes) >= limit:
            return Fault("over_limit", f"a new class would pass features.max_classes={limit}")
        if len(label_text(events.labels[events.label[row]])) > LONGEST_NAME:
            return Fault("over_limit", f"a label may have {LONGEST_NAME} characters at most")
        return None

    def _add_class(self, events: Events, learn: Bools, row: Ints, x: Floats) -> Scored:
        assert events.label is not None
        run = self._scored(row, x)
        run.new_class = events.labels[events.label[row[0]]]
        run.y[0] = self._class_of[label_text(run.new_class)] = len(self.classes)
        self.classes += (run.new_class,)
        self._width = 0
        self._grow()
        learnt = self._learn_run(events, learn, row, x)
        assert learnt is not None
        run.splits = learnt.splits
        return run

    def _learn_run(self, events: Events, learn: Bools, rows: Ints, X: Floats) -> Scored | None:
        """As many of the rows as come before a new class, if there are any."""
        assert events.label is not None
        classes = self._classes_of_labels(events, rows)
        given = _NO_WEIGHTS if events.weights is None else events.weights
        y, safe_y, weights, versions, version = targets(
            rows, learn, events.label, classes, given, self.version
        )
        if not len(y):
            return None
        if len(y) < len(rows):
            rows, X = rows[: len(y)], X[: len(y)]
        if not self.classes:
            return self._scored(rows, X)
        served = None if events.served is None else served_scores(events, rows, len(self.classes))
        scores, splits = self.model.learn(X, safe_y, weights, served)
        if events.ids is not None and self.model.retraction_window:
            self._ledger.add(events.ids[rows], X, y, weights)
        self.version, scores = version, self._joined_twins(scores)
        return Scored(rows, X, self.encoder.columns, self.classes, scores, versions, y, splits)

    def _retract(self, events: Events, row: int, outcome: Outcome) -> None:
        window = self.model.retraction_window
        place = self._ledger.find(events.ids[row]) if window and events.ids is not None else None
        if not window:
            detail = f"this {self.model.kind} cannot unlearn"
        elif place is None:
            detail = f"its id is not among the last model.retraction_window={window} learnt"
        else:
            x, y, weight = self._ledger.event(place)
            if self.model.unlearn(padded(x, (self._width,), np.nan), y, weight):
                self._ledger.remove(place)
                self.version -= 1
                outcome.retracted += 1
                return
            detail = (
                "too little of the weight learnt would remain for the model to stay accurate: "
                "restore it to a time before this event"
            )
        outcome.faults[row] = Fault("bad_retraction", detail)

    def state(self) -> State:
        # Every release reads the first four keys, so an earlier one can say that it is too old.
        state = {
            "kind": self.model.kind,
            "algorithm_version": current_version(self.model.kind),
            "options": self.model.options.model_dump(mode="json"),
            "features": self.encoder.options.model_dump(mode="json"),
            "classes": list(self.classes),
            "version": self.version,
            "encoder": self.encoder.state(),
            "ledger": self._ledger.state(),
            "model": self.model.state() if self.classes else None,
        }
        return stamped("classifier", state)

    def serving_state(self) -> State:
        """Without the record of learnt events, which scoring does not need."""
        return self.state() | {"ledger": Ledger(0).state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Takes the state of this or any earlier release. Raises NewerFile for a later one's."""
        state = upgraded("classifier", state)
        if state["kind"] in KINDS:
            state = upgraded(state["kind"], state, state["algorithm_version"])
        try:
            model = new_model(state["kind"], **state["options"])
            features = FeatureOptions(**state["features"])
        except ValueError as error:
            raise NewerFile(
                f"this release does not know its model, {state['kind']!r}, or one of its options: "
                "upgrade tskstream"
            ) from error
        classifier = cls(model, features)
        classifier.classes, classifier.version = tuple(state["classes"]), state["version"]
        classifier._class_of = class_places(classifier.classes)
        used = (classifier._class_of[label_text(label)] for label in classifier.classes)
        classifier._twins = [pair for pair in enumerate(used) if pair[0] != pair[1]]
        classifier.encoder.load(state["encoder"])
        classifier._ledger.load(state["ledger"])
        if classifier.classes:
            model.load(state["model"])
            classifier._width = len(classifier.encoder.columns)
        return classifier

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and pickles go by way of the saved state, which resumes exactly."""
        return _unpacked, (pack(self.state()),)


@cache
def _single(y: int) -> Ints:
    return np.array([y])


def _unpacked(packed: bytes) -> Classifier:
    """Pickles name this function, so it keeps its name and its module."""
    return Classifier.from_state(unpack(packed))


def served_scores(events: Events, rows: Ints, classes: int) -> Floats:
    """What the rows were served, with 0 for the classes added since, or all NaN if unknown."""
    assert events.served is not None
    served = events.served[rows, :, :classes].astype(np.float64)
    served = padded(served, (*served.shape[:2], classes))
    served[~(served[:, 0].sum(1) > 0)] = np.nan
    return served
