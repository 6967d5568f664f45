"""The join of one partition: which label meets which event, and what becomes of the others."""

from bisect import bisect_right
from collections import Counter, OrderedDict
from collections.abc import Callable
from itertools import compress

import numpy as np

from tskstream.batches.events import Label
from tskstream.numerics.arrays import Ints, State
from tskstream_worker.codecs.records import Outbox, Output, pick
from tskstream_worker.settings.policy import JoinOptions
from tskstream_worker.settings.values import milliseconds
from tskstream_worker.tasks.join.index import NOT_FOUND, Index
from tskstream_worker.tasks.join.segment import Segment

SEALED = 8192  # a segment this long never changes again, so it is stored once


def lead_allowed(options: JoinOptions) -> int:
    """How far, in record time, either input may be read ahead of the other."""
    return min(5000, milliseconds(options.max_age or "") // 10)


class JoinBuffer:
    def __init__(self, by_key: bool, first: int = 0) -> None:
        self._by_key, self._index = by_key, Index(first)
        self._segments: list[Segment] = []
        self._starts: list[int] = []  # the number of each segment's first event
        self._early: OrderedDict[int, tuple[Label, int]] = OrderedDict()  # by id: label, time
        self._held: dict[int, Label] = {}  # by number: labels that wait for their event to expire
        self._clock = 0

    def __len__(self) -> int:
        return len(self._index)

    def emptied(self) -> "JoinBuffer":
        return JoinBuffer(self._by_key, self._index.end)

    def advance(
        self,
        served: Segment | None,
        feedback: State | None,
        options: JoinOptions,
        partition: int,
        out: Outbox | None,
    ) -> None:
        """Take in a poll's events and labels, and send on what is joined. No `out`: a replay."""
        max_age, outcomes = milliseconds(options.max_age or ""), Counter[str]()
        joined: dict[int, Label] = {}
        if served:
            joined |= self._add(served, max_age, outcomes)
        if feedback and feedback["labels"]:
            joined |= self._match(feedback, max_age, outcomes)
        if options.default_label is not None:
            # Learnt at once, reported labels would crowd ahead of the defaults of their own time.
            self._held |= joined
            joined = {}
        horizon = self._clock - max_age - lead_allowed(options)
        first = self._expire(horizon, options, joined, outcomes)
        self._expire_early(horizon, options.max_early_labels, outcomes)
        if out:
            self._send(joined, partition, out)
            _report(outcomes, partition, out)
        self._index.first = first
        while self._segments and self._starts[0] + len(self._segments[0]) <= first:
            del self._segments[0], self._starts[0]

    def _add(self, served: Segment, max_age: int, outcomes: Counter[str]) -> dict[int, Label]:
        ids, start = served.id_hashes(self._by_key), self._index.end
        self._index.add(ids, served.times)
        self._clock = max(self._clock, int(served.times.max()))
        self._append(served, start)
        joined = {}
        awaited = map(self._early.__contains__, ids.tolist()) if self._early else ()
        for row in list(compress(range(len(ids)), awaited)):
            if waiting := self._early.pop(int(ids[row]), None):
                in_time = served.times[row] - waiting[1] <= max_age
                outcomes["early" if in_time else "late"] += 1
                if in_time:
                    joined[start + row] = waiting[0]
        self._index.mark_labelled(np.array(list(joined), np.int64))
        return joined

    def _append(self, segment: Segment, start: int) -> None:
        """Merge short segments as a binary counter carries, so that few are ever open."""
        while (
            self._segments
            and len(last := self._segments[-1]) < min(SEALED, 2 * len(segment))
            and last.model_id == segment.model_id
        ):
            segment, start = self._segments.pop().joined_with(segment), self._starts.pop()
        self._segments.append(segment)
        self._starts.append(start)

    def _match(self, feedback: State, max_age: int, outcomes: Counter[str]) -> dict[int, Label]:
        ids, labels, times = feedback["ids"], feedback["labels"], feedback["times"]
        self._clock = max(self._clock, int(times.max()))
        numbers = self._index.find(ids)
        for row in np.flatnonzero(numbers == NOT_FOUND).tolist():
            outcomes["duplicate"] += int(ids[row]) in self._early
            self._early.setdefault(int(ids[row]), (labels[row], int(times[row])))
        found = np.flatnonzero(numbers != NOT_FOUND)
        in_time = found[times[found] - self._index.times(numbers[found]) <= max_age]
        fresh = in_time[~self._index.labelled(numbers[in_time])]
        fresh = np.sort(fresh[np.unique(numbers[fresh], return_index=True)[1]])
        self._index.mark_labelled(numbers[fresh])
        outcomes.update(
            joined=len(fresh), duplicate=len(in_time) - len(fresh), late=len(found) - len(in_time)
        )
        return dict(zip(numbers[fresh].tolist(), pick(labels, fresh), strict=True))

    def _expire(
        self, horizon: int, options: JoinOptions, joined: dict[int, Label], outcomes: Counter[str]
    ) -> int:
        """Add the labels that are due to `joined`, and return the first event that stays."""
        index, default = self._index, options.default_label
        aged = index.first_since(horizon)
        first = max(aged, index.end - options.max_events)
        leaving = np.arange(index.first, first)
        unlabelled = leaving[~index.labelled(leaving)]
        outcomes["evicted"] += int((unlabelled >= aged).sum())
        outcomes["never" if default is None else "defaulted"] += int((unlabelled < aged).sum())
        due = {} if default is None else dict.fromkeys(unlabelled.tolist(), default)
        if self._held:
            due |= {n: self._held.pop(n) for n in self._held.keys() & leaving.tolist()}
        joined |= sorted(due.items())
        return first

    def _expire_early(self, horizon: int, limit: int, outcomes: Counter[str]) -> None:
        while self._early:
            is_aged = next(iter(self._early.values()))[1] < horizon
            if not is_aged and len(self._early) <= limit:
                break
            self._early.popitem(last=False)
            outcomes["late" if is_aged else "label_evicted"] += 1

    def _send(self, joined: dict[int, Label], partition: int, out: Outbox) -> None:
        if not joined:
            return
        numbers, labels = np.array(list(joined)), list(joined.values())
        order = np.argsort(numbers)
        keys: list[bytes] = []
        values: list[bytes] = []
        while len(values) < len(order):
            rest = order[len(values) :]
            place = bisect_right(self._starts, numbers[rest[0]]) - 1
            segment, start = self._segments[place], self._starts[place]
            inside = rest[: np.searchsorted(numbers[rest], start + len(segment))]
            more_keys, more_values = segment.labelled(numbers[inside] - start, pick(labels, inside))
            keys += more_keys
            values += more_values
        back: Ints = np.argsort(order)
        partitions = np.full(len(back), partition)
        out.outputs.append(Output("labelled", partitions, pick(keys, back), pick(values, back)))

    @property
    def first_part(self) -> int:
        return self._starts[0] if self._starts else self._index.end

    def parts(self) -> dict[int, State]:
        pairs = zip(self._starts, self._segments, strict=True)
        return {start: segment.state() for start, segment in pairs if len(segment) >= SEALED}

    def state(self) -> State:
        index, early = self._index, self._early.values()
        return {
            "first": index.first,
            "clock": self._clock,
            "starts": self._starts,
            "segments": [s.state() if len(s) < SEALED else None for s in self._segments],
            "labelled": np.packbits(index.labelled(np.arange(index.first, index.end))),
            "early_ids": np.array(list(self._early), np.int64),
            "early_labels": [label for label, _ in early],
            "early_times": np.array([time for _, time in early], np.int64),
            "held_numbers": np.array(list(self._held), np.int64),
            "held_labels": list(self._held.values()),
        }

    def load(self, state: State, read_part: Callable[[int], State]) -> None:
        first, self._clock, self._starts = state["first"], state["clock"], state["starts"]
        self._index = Index(self._starts[0] if self._starts else first)
        self._segments = []
        for start, saved in zip(self._starts, state["segments"], strict=True):
            self._segments.append(segment := Segment.from_state(saved or read_part(start)))
            self._index.add(segment.id_hashes(self._by_key), segment.times)
        self._index.first = first
        self._index.mark_labelled(first + np.flatnonzero(np.unpackbits(state["labelled"])))
        early = zip(state["early_labels"], state["early_times"].tolist(), strict=True)
        self._early = OrderedDict(zip(state["early_ids"].tolist(), early, strict=True))
        self._held = dict(zip(state["held_numbers"].tolist(), state["held_labels"], strict=True))


def _report(outcomes: Counter[str], partition: int, out: Outbox) -> None:
    for outcome, count in outcomes.items():
        out.counts["joins", outcome] += count
    for outcome, limit in (("evicted", "max_events"), ("label_evicted", "max_early_labels")):
        if outcomes[outcome]:
            line = f"labels are being lost: join.{limit} was reached before join.max_age"
            out.warnings[line] = {"partition": partition, "in_this_poll": outcomes[outcome]}
