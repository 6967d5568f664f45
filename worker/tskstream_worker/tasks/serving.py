"""The models that a scorer serves, and scoring with one."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tskstream.batches.events import Events
from tskstream.batches.outcome import Outcome, Scored, decide
from tskstream.classifier import Classifier
from tskstream.decision import LIKELIEST, Decision
from tskstream.numerics.arrays import Ints
from tskstream.reasons import explanations
from tskstream_worker.codecs.records import Outbox
from tskstream_worker.settings import Policy


class Serving(NamedTuple):
    model_id: str
    models: Mapping[str, Classifier]
    decision: Decision = LIKELIEST  # that came with the models, from a saved file
    is_published: bool = False  # a copy from the `models` topic, and not the learner's own

    @property
    def ready(self) -> bool:
        return any(classifier.model.ready for classifier in self.models.values())


def score(classifier: Classifier, events: Events, policy: Policy, explain: bool) -> Outcome:
    outcome = classifier.score(events.rows)
    for run in outcome.runs if explain else ():
        predicted = decide(run.scores[:, 0], run.classes, policy.positive_label, policy.threshold)
        run.explanations = explanations.explain(classifier.model, run, predicted)
    return outcome


def count_gaps(outcome: Outcome, out: Outbox) -> None:
    out.counts["missing_values",] += outcome.missing
    out.counts["unknown_values",] += outcome.unknown


def versions_in(runs: list[Scored], count: int) -> Ints:
    """The model's version at each of a batch's events, or -1 for those that were refused."""
    versions = np.full(count, -1)
    for run in runs:
        versions[run.rows] = run.versions
    return versions
