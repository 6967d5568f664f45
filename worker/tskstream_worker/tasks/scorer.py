"""Predicts one partition of `events`, watches its inputs, and joins its late labels."""

import numpy as np

from tskstream.batches.events import Events
from tskstream.batches.outcome import Outcome
from tskstream.classifier import Classifier
from tskstream.numerics.arrays import Ints, State
from tskstream.storage.files import SHARED
from tskstream.storage.migrations import current_version
from tskstream_worker.codecs.alerts import Origin
from tskstream_worker.codecs.dead_letters import send_dead_letters
from tskstream_worker.codecs.decode import decode_events, decode_feedback
from tskstream_worker.codecs.ids import has_id
from tskstream_worker.codecs.parsed import Parsed
from tskstream_worker.codecs.predictions import encode_predictions, send_predictions
from tskstream_worker.codecs.records import Outbox
from tskstream_worker.codecs.served import ServedBy
from tskstream_worker.errors import Fatal
from tskstream_worker.settings import Policy, Settings
from tskstream_worker.settings.policy import logged_policy
from tskstream_worker.settings.values import milliseconds
from tskstream_worker.tasks.base import ENDLESS, Given, Inputs, ReadPart, Task, by_key
from tskstream_worker.tasks.join.buffer import JoinBuffer
from tskstream_worker.tasks.join.matcher import NO_FEEDBACK, Feedback
from tskstream_worker.tasks.join.segment import Segment
from tskstream_worker.tasks.join.sending import send_joined
from tskstream_worker.tasks.serving import count_gaps, score, versions_in
from tskstream_worker.tasks.watches import KEY_EXPIRED, Watches

NO_MODEL = -1


class Scorer(Task):
    """Its changes hold the scores that were served, so a replay needs no model."""

    kind = "scorer"
    replays_with = ("encoder", "data detector", "join segment")

    def __init__(self, settings: Settings, partition: int = 0, lineage: str = "") -> None:
        super().__init__(settings, partition, lineage)
        self.watches, self.buffer = Watches(lineage), JoinBuffer()
        self._predicted_with: str | None = None  # the last model to give more than null
        self._untrained = Classifier(settings.model.new(), settings.features)

    def can_work(self, given: Given) -> bool:
        if (serving := given.serving) is None:
            return False
        # An older publication can be the newest visible while a dead learner's commit is open.
        is_known = serving.is_published and self._predicted_with == serving.model_id
        return not is_known or serving.ready

    @property
    def room_ahead(self) -> int:
        return self.settings.join.max_events - len(self.buffer)

    def furthest_time(self, records: int, size: int) -> int:
        if (join := self.settings.join).default_label is None:
            return ENDLESS
        return self.buffer.time_to_expire(records, size, join)

    def offer(self) -> Given:
        return Given(last_scored=self.watches.last_seen)

    def _process(self, inputs: Inputs, given: Given, out: Outbox) -> State:
        change: State = {"time_reached": given.time_reached}
        events = None
        if "events" in inputs:
            events = self._predict(Parsed(inputs["events"], self.settings, out), given, change, out)
        if "feedback" in inputs:
            parsed = Parsed(inputs["feedback"], self.settings, out)
            ids, labels = decode_feedback(parsed, self.settings)
            change["feedback"] = Feedback(ids, parsed.records.clock, labels)._asdict()
        with self.watches.logged_in(change):
            self._apply(change, events, self.settings, out)
        return change

    def _replay(self, change: State, policy: Policy) -> None:
        events = Events.from_state(change["events"]) if "events" in change else None
        with self.watches.replaying(change):
            self._apply(change, events, policy, None)

    def _predict(self, parsed: Parsed, given: Given, change: State, out: Outbox) -> Events:
        assert given.serving is not None
        model_id, models, decision, _ = given.serving
        settings = self.settings.deciding(decision)
        events, outcome = decode_events(parsed, settings), Outcome()
        for key, rows, own in by_key(events):
            classifier = models.get(key) or given.start_model or self._untrained
            outcome.include(score(classifier, own, settings, settings.explain), rows)
        count_gaps(outcome, out)
        send_dead_letters(parsed.records, outcome.faults, out)
        made = encode_predictions(outcome.runs, parsed.records, parsed.ids, model_id, settings)
        send_predictions(made, parsed.records, out)
        change |= {
            "events": events.state(),
            "model_id": model_id,
            "ready": given.serving.ready,
            "refused": [*outcome.faults],
            "versions": [[k, models[k].version] for k in events.keys or [SHARED] if k in models],
        }
        if settings.join.max_age:
            was_served, can_wait = versions_in(outcome.runs, len(events)) >= 0, has_id(parsed.ids)
            out.counts["joins", "no_id"] += int((was_served & ~can_wait).sum())
            chosen = np.flatnonzero(was_served & can_wait)
            by = ServedBy(model_id, current_version(settings.model.kind))
            change["served"] = Segment.extras(events, parsed.ids, chosen, outcome.runs, by)
        return events

    def _apply(
        self, change: State, events: Events | None, policy: Policy, out: Outbox | None
    ) -> None:
        """No `out`: a replay."""
        served = None
        if events is not None:
            self._predicted_with = change["model_id"] if change["ready"] else None
            accepted, known = events.without(change["refused"]), dict(change["versions"])
            by_code = np.array([known.get(key, NO_MODEL) for key in events.keys or [SHARED]])
            versions = by_code[np.zeros(len(accepted), int) if events.key is None else accepted.key]
            self.watch(accepted, versions, change["model_id"], policy, out or Outbox())
            if "served" in change:
                served = Segment.of(events, change["served"])
        if policy.join.max_age:
            feedback = Feedback(**change["feedback"]) if "feedback" in change else NO_FEEDBACK
            reached = self.watches.time_reached
            if events is None and "feedback" not in change and reached < ENDLESS:
                due = self.buffer.age(reached, policy.join)
            else:
                due = self.buffer.advance(served, feedback, policy.join, reached)
            if out:
                send_joined(self.buffer, due, self.settings.topic("labelled"), self.partition, out)
            self.buffer.trim()
        elif len(self.buffer):  # only in a replay of format 1, which let a join be turned off
            self.buffer = self.buffer.emptied()

    def watch(
        self, events: Events, versions: Ints, model_id: str, policy: Policy, out: Outbox
    ) -> None:
        """`versions` are those of the models that served the events, or NO_MODEL."""
        origin = Origin(self.settings.name, self.lineage, self.partition, model_id)
        watched, limit = self.watches.last_seen, policy.keys.max_per_partition
        for key, rows, own in by_key(events):
            if key in watched or versions[rows[-1]] != NO_MODEL or len(watched) < limit:
                self.watches.see(key, own, np.maximum(versions[rows], 0), policy, origin, out)
            else:
                out.counts["unwatched_events",] += len(own)
        if policy.keys.expire_after:
            since = self.watches.clock - milliseconds(policy.keys.expire_after)
            self.watches.drop(self.watches.idle_since(since), KEY_EXPIRED, out)

    def check_settings(self) -> None:
        was_joining = logged_policy(self.logged_policy).join.max_age or len(self.buffer)
        if was_joining and not self.settings.join.max_age:
            raise Fatal(
                f"this deployment joins labels to events, of which {len(self.buffer):,} wait in "
                f"partition {self.partition}, but join.max_age is not set: set it again"
            )

    def conform(self) -> None:
        self.buffer, self.logged_policy = self.buffer.emptied(), ""

    def gauges(self) -> dict[str, float]:
        return {"join_buffered_events": len(self.buffer)}

    def parts(self) -> dict[int, State]:
        return self.buffer.parts()

    @property
    def first_part(self) -> int:
        return self.buffer.first_part

    def _state(self) -> State:
        return {
            "predicted_with": self._predicted_with,
            "watches": self.watches.state(),
            "buffer": self.buffer.state(),
        }

    def _load(self, state: State, read_part: ReadPart) -> None:
        self._predicted_with = state["predicted_with"]
        self.watches.load(state["watches"])
        self.buffer.load(state["buffer"], read_part)
