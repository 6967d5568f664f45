"""Which label meets which event, and when. It knows only ids, times and labels."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from tskstream.batches.events import Label
from tskstream.numerics.arrays import Ints, Ints32, State
from tskstream.storage.migrations.join_ids import is_placeholder
from tskstream_worker.codecs.records import pick
from tskstream_worker.settings.policy import JoinOptions
from tskstream_worker.settings.values import milliseconds
from tskstream_worker.tasks.base import ENDLESS
from tskstream_worker.tasks.join import meeting as m
from tskstream_worker.tasks.join.ring import END, FIRST, entries, has_room, new_ring, ring_of

_BEFORE_ALL = -(2**62)
_LONGEST_AGE = 2**61  # as good as endless, and sums of times still fit in 64 bits
_SPARE_CODES = 1024
NO_ARRIVALS = m.Arrivals(np.empty((0, 2), np.int64), np.empty(0, np.int64))


def lead_allowed(options: JoinOptions) -> int:
    """How far, in record time, either input may be read ahead of the other."""
    return min(5000, milliseconds(options.max_age or "") // 10)


def _ages(options: JoinOptions) -> tuple[int, int]:
    """The `max_age` and `lifetime` of `Limits`."""
    max_age = min(milliseconds(options.max_age or ""), _LONGEST_AGE)
    return max_age, max_age + lead_allowed(options)


class Feedback(NamedTuple):
    ids: Ints  # (labels × 2) digests
    times: Ints
    labels: list[Label]


NO_FEEDBACK = Feedback(*NO_ARRIVALS, [])


class Due(NamedTuple):
    """The labels that are to be learnt, in order."""

    numbers: Ints  # of their events
    labels: list[Label]
    before: Ints  # how many of the poll's events came before each
    outcomes: dict[str, int]  # of all that the poll settled


class Matcher:
    def __init__(self, first: int = 0) -> None:
        self._events, self._early = new_ring(first, 2), new_ring(0, 2)
        self._clock, self.early_labels = _BEFORE_ALL, 0
        self._codes: dict[tuple[type, Label], int] = {}  # by type too, since True == 1
        self._most_codes = _SPARE_CODES
        self.has_placeholders = False

    @property
    def span(self) -> range:
        """The numbers of the events that are kept."""
        return range(self._events.span[FIRST], self._events.span[END])

    def match(
        self,
        events: m.Arrivals,
        feedback: Feedback,
        options: JoinOptions,
        after: Ints | None = None,
        until: int = _BEFORE_ALL,
        time_reached: int = ENDLESS,
    ) -> Due:
        """Each label comes `after` so many of the events: by default, all up to its own time."""
        if after is None:
            after = np.searchsorted(events.times, feedback.times, "right")
        self._make_room(len(events.times), len(feedback.times))
        self.has_placeholders |= bool(is_placeholder(feedback.ids).any())
        codes, default = self._coded(feedback.labels), options.default_label
        limits = m.Limits(
            *_ages(options),
            options.max_events,
            options.max_early_labels,
            m.NO_DEFAULT if default is None else int(self._coded([default])[0]),
            time_reached,
        )
        progress = np.array([self._clock, self.early_labels, 0, 0])
        outcomes = np.zeros(len(m.OUTCOMES), np.int64)
        due = np.empty((len(self.span) + len(events.times), 3), np.int64)
        meeting = m.Meeting(self._events, self._early, limits, progress, outcomes, due)
        m.meet(meeting, events, m.Arrivals(feedback.ids, feedback.times), codes, after, until)
        self._clock, self.early_labels = int(progress[m.CLOCK]), int(progress[m.EARLY_HELD])
        numbers, codes, before = due[: progress[m.DUE_COUNT]].T
        counts = dict(zip(m.OUTCOMES, outcomes.tolist(), strict=True))
        return Due(numbers, self._labels(codes), before, counts)

    def time_to_expire(self, count: int, options: JoinOptions) -> int:
        """When the oldest `count` events will have left. ENDLESS if it keeps no more than that."""
        if len(self.span) <= count:
            return ENDLESS
        places = (self.span.start + np.arange(count)) % len(self._events.times)
        _, lifetime = _ages(options)
        return int(self._events.times[places].max()) + lifetime + 1

    def _coded(self, labels: Sequence[Label]) -> Ints32:
        typed = list(zip(map(type, labels), labels, strict=True))
        for label in dict.fromkeys(typed):
            self._codes.setdefault(label, len(self._codes))
        return np.fromiter(map(self._codes.__getitem__, typed), np.int32, len(typed))

    def _labels(self, codes: Ints | Ints32) -> list[Label]:
        return pick([label for _, label in self._codes], codes.astype(np.int64))

    def _make_room(self, events: int, labels: int) -> None:
        if not has_room(self._events, events):
            self._events = ring_of(self.span.start, *entries(self._events), room=events)
        if not has_room(self._early, labels):
            self._early = ring_of(0, *self._held_early(), room=labels)
        if len(self._codes) > self._most_codes:  # as when each label is a UUID
            self._forget_unused_codes()

    def _forget_unused_codes(self) -> None:
        held = []
        for ring in (self._events, self._early):
            places = np.arange(*ring.span) % len(ring.marks)
            places = places[ring.marks[places] >= 0]
            held.append((ring, places, self._labels(ring.marks[places])))
        self._codes = {}
        for ring, places, labels in held:
            ring.marks[places] = self._coded(labels)
        self._most_codes = 2 * len(self._codes) + _SPARE_CODES

    def _held_early(self) -> tuple[Ints, Ints, Ints32]:
        ids, times, marks = entries(self._early)
        return ids[marks >= 0], times[marks >= 0], marks[marks >= 0]

    def replace_placeholders(self, former: Ints, digests: Ints) -> None:
        """Give early labels from format 1 the digests of these events, where they are theirs."""
        ids, times, marks = self._held_early()
        rows = np.flatnonzero(is_placeholder(ids))
        _, found, events = np.intersect1d(ids[rows, 0], former[:, 0], return_indices=True)
        self.has_placeholders = len(found) < len(rows)
        if len(found):
            ids[rows[found]] = digests[events]
            self._early = ring_of(0, ids, times, marks)

    def state(self) -> State:
        """Without the events' ids and times, which their segments have."""
        marks = self._events.marks[np.arange(*self._events.span) % len(self._events.marks)]
        ids, times, codes = self._held_early()
        held = np.flatnonzero(marks >= 0)
        return {
            "first": self.span.start,
            "clock": self._clock,
            "labelled": np.packbits((marks >= 0) | (marks == m.DONE)),
            "repeated": np.packbits(marks == m.REPEATED),
            "held": {"numbers": self.span.start + held, "labels": self._labels(marks[held])},
            "early": {"ids": ids, "labels": self._labels(codes), "times": times},
        }

    @classmethod
    def from_state(cls, state: State, events: m.Arrivals) -> Self:
        """`events` are those that it keeps."""
        matcher, first, held, early = cls(), state["first"], state["held"], state["early"]
        marks = np.full(len(events.times), m.WAITING, np.int32)
        marks[np.flatnonzero(np.unpackbits(state["labelled"]))] = m.DONE
        marks[np.flatnonzero(np.unpackbits(state["repeated"]))] = m.REPEATED
        marks[held["numbers"] - first] = matcher._coded(held["labels"])
        matcher._events = ring_of(first, events.ids, events.times, marks)
        matcher._early = ring_of(0, early["ids"], early["times"], matcher._coded(early["labels"]))
        matcher._clock, matcher.early_labels = state["clock"], len(early["times"])
        matcher.has_placeholders = bool(is_placeholder(early["ids"]).any())
        return matcher
