"""Plays a table to the worker's scorer, join and learner, with its labels as late feedback."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from tskstream.batches.events import Events, code_labels
from tskstream.batches.faults import Fault
from tskstream.batches.interleaving import EARLIER, Late, interleave
from tskstream.batches.outcome import Outcome
from tskstream.batches.texts import factorise
from tskstream.models import model_type
from tskstream.numerics.arrays import Ints
from tskstream.storage.migrations import current_version
from tskstream_worker.codecs.ids import digests, has_id, key_text
from tskstream_worker.codecs.json_columns import json_each
from tskstream_worker.codecs.records import Outbox
from tskstream_worker.codecs.served import ServedBy
from tskstream_worker.settings import Settings
from tskstream_worker.settings.policy import JoinOptions
from tskstream_worker.tasks.join.buffer import Piece
from tskstream_worker.tasks.join.matcher import NO_ARRIVALS, Due
from tskstream_worker.tasks.join.meeting import Arrivals
from tskstream_worker.tasks.join.segment import Segment, keys_of
from tskstream_worker.tasks.scorer import Scorer
from tskstream_worker.tasks.serving import versions_in
from tskstream_worker.tools.backtest.delay import Delay
from tskstream_worker.tools.backtest.in_flight import InFlight
from tskstream_worker.tools.tables.page import Page

_ENDLESS = 2**62


class Joining:
    """With `join.max_age`, the join is the user's, and goes by the table's ids and times.

    Otherwise it goes by row numbers, and has no limit that could lose a label.
    """

    def __init__(
        self, settings: Settings, delay: Delay, lineage: str, learn: Callable[[Events], Outcome]
    ) -> None:
        self._settings, self._learn, self._is_users = settings, learn, bool(settings.join.max_age)
        self._options = settings.join
        if not self._is_users:
            self._options = JoinOptions(max_age=f"{2 * delay.length}ms", max_events=_ENDLESS)
        self._scorer = Scorer(settings, lineage=lineage)
        self._in_flight = InFlight(delay.length, self._is_users and not delay.duration)
        self._by = ServedBy(lineage, current_version(settings.model.kind))
        self._views = model_type(settings.model.kind).views
        self._weights = np.empty(0)  # of the events that are kept, since a join carries none
        self._last_time: int | None = None
        self.outcomes, self.refusals = Counter[str](), Counter[str]()
        self.ignored_weights = 0  # rows with a weight other than 1, in the user's join

    def play(self, page: Page, clock: Ints, times: Ints, out: Outbox) -> Outcome:
        """Score the page. The delay is counted on `clock`, and the user's join goes by `times`.

        Matching needs no scores, so it comes first, and says which labels fall between the rows.
        """
        events, buffer, times = page.events, self._scorer.buffer, times if self._is_users else clock
        ids = json_each(page.ids if self._is_users else page.numbers.tolist())
        is_taught = np.ones(len(page), bool) if page.is_test is None else ~page.is_test
        can_wait = is_taught & has_id(ids)
        self.outcomes["no_id"] += int((is_taught & ~can_wait).sum())
        chosen, kept = np.flatnonzero(can_wait), buffer.matcher.span
        keys = keys_of(events, np.arange(len(events)))
        arrivals = Arrivals(digests(ids, keys) * can_wait[:, None], times)
        feedback, after = self._in_flight.send(events, arrivals, chosen, clock)
        due = buffer.matcher.match(arrivals, feedback, self._options, after)
        weights = np.ones(len(chosen)) if events.weights is None else events.weights[chosen]
        if self._is_users:
            self.ignored_weights += int((weights != 1).sum())
            weights = np.ones(len(chosen))
        self._weights = np.concatenate((self._weights, weights))

        source = np.append(chosen, EARLIER)[np.maximum(due.numbers - kept.stop, -1)]
        unscored = Events(events.rows, keys=events.keys, key=events.key)
        unscored.served = np.zeros((len(events), self._views, 0), np.float32)
        late = self._labelled(due, kept, unscored.take(source[source != EARLIER]))
        if events.times is not None:
            late.times = events.times[np.minimum(due.before, len(events) - 1)]
            self._last_time = int(events.times[-1])
        outcome, refused = interleave(self._learn, events, Late(late, due.before, source))
        self._note(refused.values())

        if len(chosen):
            extras = Segment.extras(events, ids, chosen, outcome.runs, self._by)
            buffer.keep(Segment.of(replace(events, times=times), extras))
        buffer.trim()
        versions = np.delete(versions_in(outcome.runs, len(events)), list(outcome.faults))
        accepted = events.without(outcome.faults)
        self._scorer.watch(accepted, versions, self._by.model_id, self._settings, out)
        return outcome

    def finish(self) -> None:
        """Learn the labels that are still on their way, and the defaults that are to come."""
        matcher = self._scorer.buffer.matcher
        kept = matcher.span
        due = matcher.match(NO_ARRIVALS, self._in_flight.rest(), self._options, until=_ENDLESS)
        if not due.labels:
            return self.outcomes.update(due.outcomes)
        late = self._labelled(due, kept)
        late.joined = np.ones(len(late), bool)
        late.times = None if self._last_time is None else np.full(len(late), self._last_time)
        self._note(self._learn(late).faults.values())

    def _labelled(self, due: Due, kept: range, *of_this_page: Events) -> Events:
        """What a scorer would send to `labelled`. The buffer has only the events in `kept`."""
        self.outcomes.update(due.outcomes)
        is_kept, buffer = due.numbers < kept.stop, self._scorer.buffer
        earlier = np.flatnonzero(is_kept)
        pieces = list(buffer.pieces(due.numbers[earlier]))
        places = [*(earlier[piece.places] for piece in pieces), np.flatnonzero(~is_kept)]
        late = Events.concatenate([*map(self._events_in, pieces), *of_this_page])
        late = late.take(np.argsort(np.concatenate(places)))
        late.labels, late.label = code_labels(due.labels)
        late.weights = self._weights[due.numbers - kept.start]
        self._weights = self._weights[buffer.matcher.span.start - kept.start :]
        return late

    def _events_in(self, piece: Piece) -> Events:
        segment, rows, _ = piece
        events = Events(segment.rows.take(rows), served=segment.scores[rows])
        if not segment.scores.size:
            events.served = np.zeros((len(rows), self._views, 0), np.float32)
        if self._settings.by_key:
            keys, events.key = factorise(segment.keys.take(rows))
            events.keys = list(map(key_text, keys))
        return events

    def _note(self, faults: Iterable[Fault]) -> None:
        """Other faults are those of the event, whose row has been rejected."""
        self.refusals.update(fault.detail for fault in faults if fault.reason == "over_limit")
