"""The join of one partition: its matcher, and the segments that hold the waiting events."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tskstream.numerics.arrays import Ints, State
from tskstream.storage.migrations.join_ids import KnownIds, is_placeholder, placeholders_of
from tskstream_worker.codecs.ids import digests
from tskstream_worker.settings.policy import JoinOptions
from tskstream_worker.tasks.base import ENDLESS
from tskstream_worker.tasks.join.matcher import NO_ARRIVALS, NO_FEEDBACK, Due, Feedback, Matcher
from tskstream_worker.tasks.join.meeting import Arrivals
from tskstream_worker.tasks.join.segment import Segment

SEALED = 8192  # a segment this long never changes again, so it is stored once
_ALL = slice(None)
_EVENT_BYTES, _FEATURE_BYTES = 128, 16  # roughly, in a message to `labelled`


class Piece(NamedTuple):
    """Some events that were asked for, and lie in one segment."""

    segment: Segment
    rows: Ints  # in the segment
    places: Ints  # among those asked for


class JoinBuffer:
    def __init__(self, first: int = 0) -> None:
        self.matcher = Matcher(first)
        self._segments: list[Segment] = []
        self._starts: list[int] = []  # the number of each segment's first event
        self._end = first
        self._known_ids = KnownIds()

    def __len__(self) -> int:
        return len(self.matcher.span)

    def emptied(self) -> "JoinBuffer":
        return JoinBuffer(self._end)

    def advance(
        self, served: Segment | None, feedback: Feedback, options: JoinOptions, time_reached: int
    ) -> Due:
        """Take in a poll. Get the `pieces` of what is due, and then `trim`."""
        arrivals = NO_ARRIVALS
        if served:
            identities = served.identities(_ALL)
            arrivals = Arrivals(digests(*identities), served.times)
            self.keep(served)
            if self.matcher.has_placeholders:
                self.matcher.replace_placeholders(placeholders_of(*identities), arrivals.ids)
        if feedback.labels:
            feedback = self._without_placeholders(feedback)
        return self.matcher.match(arrivals, feedback, options, time_reached=time_reached)

    def age(self, until: int, options: JoinOptions) -> Due:
        """As `advance`, for a poll in which only time moves."""
        return self.matcher.match(NO_ARRIVALS, NO_FEEDBACK, options, until=until)

    def time_to_expire(self, events: int, size: int, options: JoinOptions) -> int:
        """When so many events will have left, or about so many bytes of them if that is sooner."""
        if not self._segments:
            return ENDLESS
        oldest = self._segments[0]
        each = _EVENT_BYTES + _FEATURE_BYTES * len(oldest.rows.name) // len(oldest)
        return self.matcher.time_to_expire(max(1, min(events, size // each)), options)

    def _without_placeholders(self, feedback: Feedback) -> Feedback:
        known = self._known_ids
        if not is_placeholder(feedback.ids).any():
            self._known_ids = KnownIds()
            return feedback
        for start, segment in zip(self._starts, self._segments, strict=True):
            if (end := start + len(segment)) > known.end:
                identities = segment.identities(slice(max(0, known.end - start), None))
                known.add(placeholders_of(*identities), digests(*identities), end)
        return feedback._replace(ids=known.translated(feedback.ids))

    def keep(self, segment: Segment) -> None:
        """Merge short segments as a binary counter carries, so that few are ever open."""
        start, self._end = self._end, self._end + len(segment)
        while (
            self._segments
            and len(last := self._segments[-1]) < min(SEALED, 2 * len(segment))
            and last.served_by == segment.served_by
        ):
            segment, start = self._segments.pop().joined_with(segment), self._starts.pop()
        self._segments.append(segment)
        self._starts.append(start)

    def pieces(self, numbers: Ints) -> Iterator[Piece]:
        rest = np.argsort(numbers)
        while len(rest):
            place = bisect_right(self._starts, numbers[rest[0]]) - 1
            segment, start = self._segments[place], self._starts[place]
            inside, rest = np.split(rest, [np.searchsorted(numbers[rest], start + len(segment))])
            yield Piece(segment, numbers[inside] - start, inside)

    def trim(self) -> None:
        """Drop the segments whose events have all left."""
        while (
            self._segments and self._starts[0] + len(self._segments[0]) <= self.matcher.span.start
        ):
            del self._segments[0], self._starts[0]

    @property
    def first_part(self) -> int:
        return self._starts[0] if self._starts else self._end

    def parts(self) -> dict[int, State]:
        pairs = zip(self._starts, self._segments, strict=True)
        return {start: segment.state() for start, segment in pairs if len(segment) >= SEALED}

    def state(self) -> State:
        return {
            "starts": self._starts,
            "segments": [s.state() if len(s) < SEALED else None for s in self._segments],
            "matcher": self.matcher.state(),
        }

    def load(self, state: State, read_part: Callable[[int], State]) -> None:
        first, self._starts, self._segments = state["matcher"]["first"], state["starts"], []
        kept = [NO_ARRIVALS]
        for start, saved in zip(self._starts, state["segments"], strict=True):
            self._segments.append(segment := Segment.from_state(saved or read_part(start)))
            rows = slice(max(0, first - start), None)
            kept.append(Arrivals(digests(*segment.identities(rows)), segment.times[rows]))
        events = Arrivals(*map(np.concatenate, zip(*kept, strict=True)))
        self.matcher = Matcher.from_state(state["matcher"], events)
        self._end = self.matcher.span.stop
