"""Owns models, and learns from `labelled`."""

import time
from dataclasses import replace

import numpy as np

from tskstream.batches.events import NO_LABEL, Events
from tskstream.batches.faults import Fault
from tskstream.batches.outcome import Outcome
from tskstream.classifier import Classifier
from tskstream.decision import LIKELIEST, Decision
from tskstream.numerics.arrays import State
from tskstream.storage.files import decision_in, models_in, models_state
from tskstream.storage.migrations import current_version, refuse_if_newer
from tskstream.storage.packing import pack, unpack
from tskstream_worker.codecs.alerts import Origin
from tskstream_worker.codecs.dead_letters import send_dead_letters
from tskstream_worker.codecs.decode import decode_labelled
from tskstream_worker.codecs.parsed import Parsed
from tskstream_worker.codecs.predictions import encode_predictions, send_predictions
from tskstream_worker.codecs.records import Outbox
from tskstream_worker.codecs.served import with_todays_views
from tskstream_worker.errors import Fatal
from tskstream_worker.settings import Policy, Settings
from tskstream_worker.settings.policy import logged_policy
from tskstream_worker.settings.values import milliseconds
from tskstream_worker.tasks.base import Given, Inputs, ReadPart, Task, by_key
from tskstream_worker.tasks.serving import Serving, count_gaps, score, versions_in
from tskstream_worker.tasks.watches import KEY_EXPIRED, Watches


class Learner(Task):
    kind, holds_models = "learner", True
    replays_with = ("classifier", "encoder", "data detector", "performance detector")

    def __init__(self, settings: Settings, partition: int = 0, lineage: str = "") -> None:
        super().__init__(settings, partition, lineage)
        self.models: dict[str, Classifier] = {}
        self.watches = Watches(lineage)
        self.inherited = LIKELIEST  # the decision rule of the saved file that it began with
        self.retractions = 0  # since this object was made
        self._start_model: Classifier | None = None  # as it was last given
        self._packed_start = b""  # as the changelog has it

    def serving(self) -> Serving:
        return Serving(self.lineage, self.models, self.inherited)

    def offer(self) -> Given:
        return Given(serving=self.serving())

    def _process(self, inputs: Inputs, given: Given, out: Outbox) -> State:
        settings = self.settings.deciding(self.inherited)
        parsed = Parsed(inputs["labelled"], settings, out)
        events = decode_labelled(parsed, settings, self.lineage)
        change: State = {
            "algorithm_version": current_version(settings.model.kind),
            "events": events.state(),
            "expired": self._idle_keys(events, given),
            "time_reached": given.time_reached,
        }
        if self._take_start_model(given.start_model):
            change["start_model"] = np.frombuffer(self._packed_start, np.uint8)
        with self.watches.logged_in(change):
            self._expire(change["expired"], out)
            explain = settings.explain and settings.predict_labelled
            outcome = self._learn(events, settings, explain, out)
        send_dead_letters(parsed.records, outcome.faults, out)
        if settings.predict_labelled:
            runs = outcome.runs
            if events.joined is not None:  # those have had their prediction
                runs = [run.take(~events.joined[run.rows]) for run in runs]
            made = encode_predictions(runs, parsed.records, parsed.ids, self.lineage, settings)
            send_predictions(made, parsed.records, out)
        return change

    def _replay(self, change: State, policy: Policy) -> None:
        kind, version = policy.model.kind, change["algorithm_version"]
        refuse_if_newer(kind, version)
        events, out = Events.from_state(change["events"]), Outbox()
        if events.served is not None:
            events.served = with_todays_views(events.served, kind, version)
        if "start_model" in change:
            self._packed_start = change["start_model"].tobytes()
        with self.watches.replaying(change):
            self._expire(change["expired"], out)
            self._learn(events, policy.deciding(self.inherited), False, out)

    def learn(self, events: Events, given: Given, out: Outbox) -> Outcome:
        """What `process` does between decoding and encoding. Events with no label are scored."""
        self._take_start_model(given.start_model)
        return self._learn(events, self.settings, self.settings.explain, out)

    def _take_start_model(self, model: Classifier | None) -> bool:
        """Says whether it differs from the one before."""
        if model is self._start_model and bool(model) == bool(self._packed_start):
            return False
        self._start_model, self._packed_start = model, pack(model.state()) if model else b""
        return True

    def _idle_keys(self, events: Events, given: Given) -> list[str]:
        """Keys with neither labels nor events. Logged, since it depends on the scorer's timing."""
        limit, last_scored = self.settings.keys.expire_after, given.last_scored
        if not limit or last_scored is None or events.times is None or not len(events):
            return []
        now = max(self.watches.clock, min(int(events.times[0]), given.time_reached))
        since = now - milliseconds(limit)
        idle = self.watches.idle_since(since)
        return [key for key in idle if key not in last_scored or last_scored[key] < since]

    def _expire(self, keys: list[str], out: Outbox) -> None:
        self.watches.drop(keys, KEY_EXPIRED, out)
        for key in keys:
            del self.models[key]
            out.counts["keys_expired",] += 1

    def _learn(self, events: Events, policy: Policy, explain: bool, out: Outbox) -> Outcome:
        outcome = Outcome()
        if not policy.learn:
            events = replace(events, weights=np.zeros(len(events)))
        for key, rows, own in by_key(events):
            outcome.include(self._learn_key(key, own, policy, explain, out), rows)
        count_gaps(outcome, out)
        out.counts["retractions",] += outcome.retracted
        self.retractions += outcome.retracted
        return outcome

    def _learn_key(
        self, key: str, events: Events, policy: Policy, explain: bool, out: Outbox
    ) -> Outcome:
        classifier = self.models.get(key) or self._new_classifier(policy)
        if key not in self.models and len(self.models) >= policy.keys.max_per_partition:
            return _without_a_place(classifier, events, policy, explain)
        classifier.encoder.configure(policy.features)
        version = classifier.version
        outcome = (
            _learn_explaining(classifier, events, policy) if explain else classifier.learn(events)
        )
        out.counts["learnt",] += classifier.version - version + outcome.retracted
        if outcome.runs:  # a key takes no place for events that were refused
            self.models[key] = classifier
            self._watch(key, events, outcome, policy, out)
        return outcome

    def _watch(
        self, key: str, events: Events, outcome: Outcome, policy: Policy, out: Outbox
    ) -> None:
        partition = None if events.key is None else self.partition
        origin = Origin(self.settings.name, self.lineage, partition, self.lineage)
        self.watches.judge(key, events, outcome.runs, policy, origin, out)
        if policy.predict_labelled:
            versions = versions_in(outcome.runs, len(events))
            if events.joined is not None:
                versions[events.joined] = -1
            if len(served := np.flatnonzero(versions >= 0)) < len(events):
                events, versions = events.take(served), versions[served]
            if len(events):
                self.watches.see(key, events, versions, policy, origin, out)

    def _new_classifier(self, policy: Policy) -> Classifier:
        if self._packed_start:
            return Classifier.from_state(unpack(self._packed_start))
        return Classifier(policy.model.new(), policy.features)

    def install(self, models: dict[str, Classifier], decision: Decision) -> None:
        """Begin with models that were learnt elsewhere. Their idle time counts from now."""
        self.models, self.inherited = models, decision
        for key in models:
            self.watches.add(key, round(time.time() * 1000))

    def check_settings(self) -> None:
        for classifier in self.models.values():
            check_model(classifier, self.settings, "the stored model")

    def gauges(self) -> dict[str, float]:
        return {"models": len(self.models)}

    def _state(self) -> State:
        in_force = logged_policy(self.logged_policy).deciding(self.inherited).decision
        return {
            **models_state(self.models, in_force),
            "inherited": self.inherited.model_dump(),
            "watches": self.watches.state(),
            "start_model": np.frombuffer(self._packed_start, np.uint8),
        }

    def _load(self, state: State, read_part: ReadPart) -> None:
        self.models, self._packed_start = models_in(state), state["start_model"].tobytes()
        self.inherited = inherited_in(state)
        self.watches.load(state["watches"])


def inherited_in(state: State) -> Decision:
    """A saved model's rule. Of a checkpoint's, not what the settings of its time gave."""
    return decision_in({"decision": state["inherited"]} if "inherited" in state else state)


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
                "and try another model under another name"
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


def _without_a_place(
    untaught: Classifier, events: Events, policy: Policy, explain: bool
) -> Outcome:
    """Labels are refused. Events that have none are scored, as a scorer would."""
    assert events.label is not None
    limit, is_event = policy.keys.max_per_partition, events.label == NO_LABEL
    if events.retract is not None:
        is_event &= ~events.retract
    fault = Fault("over_limit", f"a new key would pass keys.max_per_partition={limit}")
    outcome = Outcome(faults=dict.fromkeys(np.flatnonzero(~is_event).tolist(), fault))
    if len(rows := np.flatnonzero(is_event)):
        outcome.include(score(untaught, events.take(rows), policy, explain), rows)
    return outcome
