"""Owns models, and learns from `labelled`."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tskstream.batches.events import Events
from tskstream.batches.faults import Fault
from tskstream.batches.outcome import Outcome
from tskstream.classifier import Classifier
from tskstream.numerics.arrays import State
from tskstream.storage.files import models_in, models_state
from tskstream.storage.packing import pack, unpack
from tskstream_worker.codecs.alerts import Origin
from tskstream_worker.codecs.dead_letters import send_dead_letters
from tskstream_worker.codecs.decode import decode_labelled
from tskstream_worker.codecs.parsed import Parsed
from tskstream_worker.codecs.predictions import encode_predictions, send_predictions
from tskstream_worker.codecs.records import Outbox, Records
from tskstream_worker.errors import Fatal
from tskstream_worker.settings import Policy, Settings
from tskstream_worker.settings.policy import logged_policy
from tskstream_worker.settings.schema import Role
from tskstream_worker.settings.values import milliseconds
from tskstream_worker.tasks.base import Task, by_key
from tskstream_worker.tasks.serving import Serving, count_gaps, score
from tskstream_worker.tasks.watch import Watch, Watches

KEY_EXPIRED = "The key was idle for keys.expire_after, and has been forgotten."


class Learner(Task):
    kind = "learner"

    def __init__(self, settings: Settings, partition: int = 0, lineage: str = "") -> None:
        super().__init__(settings, partition, lineage)
        self.models: dict[str, Classifier] = {}
        self.watches = Watches()
        # Set from outside, since a task reads no store and knows no other task.
        self.start_model: Classifier | None = None
        self.scorer_watches: Watches | None = None
        self._logged_start: Classifier | None = None
        self._packed_start = b""

    def serving(self) -> Serving:
        return Serving(self.lineage, self.models, self.start_model)

    def process(self, polled: dict[Role, Records], out: Outbox) -> State:
        parsed = Parsed(polled["labelled"], self.settings, out)
        events = decode_labelled(parsed, self.settings, self.lineage)
        change = {"policy": self.settings.as_logged, "events": events.state()}
        was_removed = self._packed_start and not self.start_model
        if self.start_model is not self._logged_start or was_removed:
            self._logged_start = self.start_model
            packed = pack(self.start_model.state()) if self.start_model else b""
            change["start_model"] = np.frombuffer(packed, np.uint8)
        change["expired"] = self._idle_keys(events)
        outcome = self._apply(change, events, self.settings, out, self.settings.explain)
        send_dead_letters(parsed.records, outcome.faults, out)
        if self.settings.predict_labelled:
            runs = outcome.runs
            if events.joined is not None:  # those have had their prediction
                runs = [run.take(~events.joined[run.rows]) for run in runs]
            made = encode_predictions(runs, parsed.records, parsed.ids, self.lineage, self.settings)
            send_predictions(made, parsed.records, out)
        return change

    def replay(self, change: State) -> None:
        events, policy = Events.from_state(change["events"]), logged_policy(change["policy"])
        self._apply(change, events, policy, Outbox(), explain=False)

    def learn(self, events: Events, out: Outbox) -> Outcome:
        """What `process` does between decoding and encoding, for events that are not messages."""
        return self._learn(events, self.settings, out, self.settings.explain)

    def start_with(self, model: Classifier | None) -> None:
        """Set the start model for `learn`, which has no changelog to take it from."""
        self._packed_start = pack(model.state()) if model else b""

    def _idle_keys(self, events: Events) -> list[str]:
        """Keys with neither labels nor events. Logged, since it depends on the scorer's timing."""
        limit, scored = self.settings.keys.expire_after, self.scorer_watches
        if not limit or scored is None or events.times is None or not len(events):
            return []
        since = max(self.watches.clock, int(events.times[0])) - milliseconds(limit)
        return [
            key
            for key in self.watches.idle_since(since)
            if key not in scored.by_key or scored.by_key[key].last_seen < since
        ]

    def _apply(
        self, change: State, events: Events, policy: Policy, out: Outbox, explain: bool
    ) -> Outcome:
        if "start_model" in change:
            self._packed_start = change["start_model"].tobytes()
        self.watches.drop(change["expired"], KEY_EXPIRED, self.lineage, out)
        for key in change["expired"]:
            del self.models[key]
            out.counts["keys_expired",] += 1
        return self._learn(events, policy, out, explain)

    def _learn(self, events: Events, policy: Policy, out: Outbox, explain: bool) -> Outcome:
        outcome = Outcome()
        if not policy.learn:
            events = replace(events, weights=np.zeros(len(events)))
        for key, rows, own in by_key(events):
            part = self._learn_key(key, own, policy, out, explain)
            if rows is None:
                outcome = part
            else:
                outcome.include(part, rows)
        count_gaps(outcome, out)
        out.counts["retractions",] += outcome.retracted
        return outcome

    def _learn_key(
        self, key: str, events: Events, policy: Policy, out: Outbox, explain: bool
    ) -> Outcome:
        if key not in self.models and len(self.models) >= (limit := policy.keys.max_per_partition):
            fault = Fault("over_limit", f"a new key would pass keys.max_per_partition={limit}")
            return Outcome(faults=dict.fromkeys(range(len(events)), fault))
        classifier = self.models.get(key) or self._new_classifier(policy)
        classifier.encoder.configure(policy.features)
        version = classifier.version
        if explain and policy.predict_labelled:
            outcome = _learn_explaining(classifier, events, policy)
        else:
            outcome = classifier.learn(events)
        out.counts["learnt",] += classifier.version - version + outcome.retracted
        if not outcome.runs:  # a key takes no place for events that were refused
            return outcome
        self.models[key], watch = classifier, self.watches.of(key, events)
        partition = self.partition if policy.scope == "key" else None
        origin = Origin(self.settings.name, self.lineage, partition, self.lineage)
        for run in outcome.runs:
            watch.judge(events, run, policy, origin, out)
        if policy.predict_labelled:
            versions = np.full(len(events), -1)
            for run in outcome.runs:
                versions[run.rows] = run.versions
            if events.joined is not None:
                versions[events.joined] = -1
            if len(served := np.flatnonzero(versions >= 0)) < len(events):
                events, versions = events.take(served), versions[served]
            watch.see(events, versions, policy, origin, out)
        return outcome

    def _new_classifier(self, policy: Policy) -> Classifier:
        if self._packed_start:
            return Classifier.from_state(unpack(self._packed_start))
        return Classifier(policy.model.new(), policy.features)

    def install(self, models: dict[str, Classifier]) -> None:
        """Begin with models that were learnt elsewhere. Their idle time counts from now."""
        self.models = models
        for key in models:
            self.watches.by_key[key] = Watch(key, round(time.time() * 1000))

    def check_settings(self) -> None:
        """Refuse to go on with models other than those that the settings ask for."""
        for classifier in self.models.values():
            check_model(classifier, self.settings, "the stored model")

    def state(self) -> State:
        start = np.frombuffer(self._packed_start, np.uint8)
        return {**models_state(self.models), "watches": self.watches.state(), "start_model": start}

    def load(self, state: State, read_part: Callable[[int], State]) -> None:
        self.models, self._packed_start = models_in(state), state["start_model"].tobytes()
        self.watches.load(state["watches"])


def check_model(classifier: Classifier, settings: Settings, what: str) -> None:
    """An option that is not set stays as the model has it, so new defaults break nothing."""
    model, choice = classifier.model, settings.model
    differences = [("kind", model.kind, choice.kind)]
    if model.kind == choice.kind:
        wanted = choice.options()
        names = choice.model_extra or ()
        differences = [(n, getattr(model.options, n), getattr(wanted, n)) for n in names]
    for name, has, asked in differences:
        if has != asked:
            raise Fatal(
                f"{what} has model.{name}={has}, but the settings say {asked}: set it to {has}, "
                "or start over with `tskstream restore empty`"
            )


def _learn_explaining(classifier: Classifier, events: Events, policy: Policy) -> Outcome:
    """One event at a time, since only the model that made a score can explain it."""
    outcome = Outcome()
    for row in range(len(events)):
        event = events.take(slice(row, row + 1))
        before = score(classifier, event, policy, explain=True).runs
        part = classifier.learn(event)
        for run in part.runs:
            run.explanations = before[0].explanations if before else [None]
        outcome.include(part, np.array([row]))
    return outcome
