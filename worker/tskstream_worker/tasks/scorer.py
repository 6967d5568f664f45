"""Predicts one partition of `events`, watches its inputs, and joins its late labels."""

from collections.abc import Callable

import numpy as np

from tskstream.batches.events import Events
from tskstream.batches.outcome import Outcome
from tskstream.classifier import Classifier
from tskstream.numerics.arrays import State
from tskstream.storage.files import SHARED
from tskstream_worker.codecs.alerts import Origin
from tskstream_worker.codecs.dead_letters import send_dead_letters
from tskstream_worker.codecs.decode import decode_events, decode_feedback
from tskstream_worker.codecs.parsed import Parsed
from tskstream_worker.codecs.predictions import encode_predictions, send_predictions
from tskstream_worker.codecs.records import Outbox, Records
from tskstream_worker.settings import Policy, Settings
from tskstream_worker.settings.policy import logged_policy
from tskstream_worker.settings.schema import Role
from tskstream_worker.settings.values import milliseconds
from tskstream_worker.tasks.base import Task, by_key
from tskstream_worker.tasks.join.buffer import JoinBuffer
from tskstream_worker.tasks.join.segment import Segment
from tskstream_worker.tasks.learner import KEY_EXPIRED
from tskstream_worker.tasks.serving import Serving, count_gaps, score
from tskstream_worker.tasks.watch import Watches


class Scorer(Task):
    """Its changes hold the scores that were served, so a replay needs no model."""

    kind = "scorer"

    def __init__(self, settings: Settings, partition: int = 0, lineage: str = "") -> None:
        super().__init__(settings, partition, lineage)
        self.serving = Serving("", {})  # set from outside before each poll
        self.predicted_with: str | None = None  # the last model to give more than null
        self.watches, self.buffer = Watches(), JoinBuffer(settings.scope == "key")
        self._untrained = Classifier(settings.model.new(), settings.features)

    def process(self, polled: dict[Role, Records], out: Outbox) -> State:
        change: State = {"policy": self.settings.as_logged}
        events = None
        if "events" in polled:
            events = self._predict(Parsed(polled["events"], self.settings, out), change, out)
        if "feedback" in polled:
            parsed = Parsed(polled["feedback"], self.settings, out)
            ids, labels = decode_feedback(parsed, self.settings)
            change["feedback"] = {"ids": ids, "labels": labels, "times": parsed.records.clock}
        self._apply(change, events, self.settings, out)
        return change

    def replay(self, change: State) -> None:
        events = Events.from_state(change["events"]) if "events" in change else None
        self._apply(change, events, logged_policy(change["policy"]), None)

    def _model_for(self, key: str) -> Classifier:
        return self.serving.models.get(key) or self.serving.start_model or self._untrained

    def _predict(self, parsed: Parsed, change: State, out: Outbox) -> Events:
        settings, model_id = self.settings, self.serving.model_id
        events, outcome = decode_events(parsed, settings), Outcome()
        for key, rows, own in by_key(events):
            part = score(self._model_for(key), own, settings, settings.explain)
            outcome.include(part, np.arange(len(own)) if rows is None else rows)
        count_gaps(outcome, out)
        send_dead_letters(parsed.records, outcome.faults, out)
        made = encode_predictions(outcome.runs, parsed.records, parsed.ids, model_id, settings)
        send_predictions(made, parsed.records, out)
        change["events"] = events.state()
        change |= {"model_id": model_id, "ready": self.serving.ready, "refused": [*outcome.faults]}
        models = self.serving.models
        change["versions"] = [
            [k, models[k].version] for k in events.keys or [SHARED] if k in models
        ]
        if settings.join.max_age:
            is_keyed = settings.scope == "key"
            change["served"] = Segment.extras(outcome.runs, parsed, model_id, is_keyed, out)
        return events

    def _apply(
        self, change: State, events: Events | None, policy: Policy, out: Outbox | None
    ) -> None:
        served = None
        if events is not None:
            self.predicted_with = change["model_id"] if change["ready"] else None
            self._watch(events.without(change["refused"]), change, policy, out or Outbox())
            if "served" in change:
                served = Segment.of(events, change["served"])
        if policy.join.max_age:
            feedback = change.get("feedback")
            self.buffer.advance(served, feedback, policy.join, self.partition, out)
        elif len(self.buffer):
            self.buffer = self.buffer.emptied()

    def _watch(self, events: Events, change: State, policy: Policy, out: Outbox) -> None:
        origin = Origin(self.settings.name, self.lineage, self.partition, change["model_id"])
        watched, versions = self.watches.by_key, dict(change["versions"])
        for key, _, own in by_key(events):
            if key in watched or key in versions or len(watched) < policy.keys.max_per_partition:
                served_by = np.full(len(own), versions.get(key, 0))
                self.watches.of(key, own).see(own, served_by, policy, origin, out)
            else:
                out.counts["unwatched_events",] += len(own)
        if policy.keys.expire_after:
            since = self.watches.clock - milliseconds(policy.keys.expire_after)
            self.watches.drop(self.watches.idle_since(since), KEY_EXPIRED, self.lineage, out)

    def state(self) -> State:
        return {
            "predicted_with": self.predicted_with,
            "watches": self.watches.state(),
            "buffer": self.buffer.state(),
        }

    def parts(self) -> dict[int, State]:
        return self.buffer.parts()

    @property
    def first_part(self) -> int:
        return self.buffer.first_part

    def load(self, state: State, read_part: Callable[[int], State]) -> None:
        self.predicted_with = state["predicted_with"]
        self.watches.load(state["watches"])
        self.buffer.load(state["buffer"], read_part)
