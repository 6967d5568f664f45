"""The rules of the join, applied to one record after another in order of time.

So the labels that come out, and their order, do not depend on where polls were cut.
"""

from typing import NamedTuple

from tskstream.numerics.arrays import Ints, Ints32
from tskstream.numerics.jit import inlined, kernel
from tskstream_worker.tasks.join.ring import END, FIRST, NOT_FOUND, Ring, find, push

# An entry's mark is the code of the label that it holds, or one of these.
WAITING = -1  # for a label
DONE = -2  # its label has gone on
REPEATED = -3  # as WAITING, but another event with its id stands for it, so it gets no default
NO_DEFAULT = -1

OUTCOMES = (
    "joined", "early", "duplicate", "late", "never", "defaulted", "repeated", "evicted",
    "label_evicted",
)  # fmt: skip
JOINED, EARLY, DUPLICATE, LATE, NEVER, DEFAULTED, REPEAT, EVICTED, LABEL_EVICTED = range(9)
CLOCK, EARLY_HELD, DUE_COUNT, EVENTS_TAKEN = range(4)
NUMBER, CODE, BEFORE = range(3)


class Limits(NamedTuple):
    max_age: int
    lifetime: int  # a little longer, since one input may be read ahead of the other
    max_events: int
    max_early_labels: int
    default_code: int
    time_reached: int  # a later record waits under its own time, but ages nothing else


class Arrivals(NamedTuple):
    """A poll's events, or its labels, in order of time."""

    ids: Ints  # (records × 2) digests; an event with zeros is not kept, and only marks the time
    times: Ints


class Meeting(NamedTuple):
    events: Ring
    early: Ring  # labels whose event has not come
    limits: Limits
    progress: Ints  # CLOCK, EARLY_HELD, DUE_COUNT and EVENTS_TAKEN
    outcomes: Ints  # a count for each of OUTCOMES
    due: Ints  # for each label to be learnt: the event's NUMBER, CODE, and events taken BEFORE it


@inlined
def _send(m: Meeting, number: int, code: int) -> None:
    row = m.progress[DUE_COUNT]
    m.due[row, NUMBER], m.due[row, CODE], m.due[row, BEFORE] = (
        number,
        code,
        m.progress[EVENTS_TAKEN],
    )
    m.progress[DUE_COUNT] += 1


@inlined
def _label(m: Meeting, number: int, code: int) -> None:
    # Learnt at once, reported labels would crowd ahead of the defaults of their own time.
    is_held = m.limits.default_code != NO_DEFAULT
    m.events.marks[number % len(m.events.marks)] = code if is_held else DONE
    if not is_held:
        _send(m, number, code)


@inlined
def _let_event_go(m: Meeting, is_aged: bool) -> None:
    number, default = m.events.span[FIRST], m.limits.default_code
    mark = m.events.marks[number % len(m.events.marks)]
    m.events.span[FIRST] += 1
    if mark >= 0:
        _send(m, number, mark)
    elif mark == REPEATED:
        m.outcomes[REPEAT] += 1
    elif mark == WAITING:
        m.outcomes[EVICTED if not is_aged else NEVER if default == NO_DEFAULT else DEFAULTED] += 1
        if default != NO_DEFAULT:
            _send(m, number, default)


@inlined
def _expire(m: Meeting, time: int) -> None:
    """Move the clock, and let go of what is too old or too many."""
    m.progress[CLOCK] = max(m.progress[CLOCK], time)
    events, early, horizon = m.events, m.early, m.progress[CLOCK] - m.limits.lifetime
    while events.span[FIRST] < events.span[END]:
        is_aged = events.times[events.span[FIRST] % len(events.times)] < horizon
        if not is_aged and events.span[END] - events.span[FIRST] <= m.limits.max_events:
            break
        _let_event_go(m, is_aged)
    while early.span[FIRST] < early.span[END]:
        place = early.span[FIRST] % len(early.times)
        if early.marks[place] != DONE:
            is_aged = early.times[place] < horizon
            if not is_aged and m.progress[EARLY_HELD] <= m.limits.max_early_labels:
                break
            m.outcomes[LATE if is_aged else LABEL_EVICTED] += 1
            m.progress[EARLY_HELD] -= 1
        early.span[FIRST] += 1


@inlined
def _take_event(m: Meeting, high: int, low: int, time: int) -> None:
    m.progress[EVENTS_TAKEN] += 1
    if not (high or low):
        return
    mark, twin = WAITING, find(m.events, high, low)
    if twin != NOT_FOUND:
        place = twin % len(m.events.marks)
        if m.events.marks[place] == WAITING:
            m.events.marks[place] = REPEATED
        else:
            mark = REPEATED
    push(m.events, high, low, time, mark)
    label = find(m.early, high, low) if m.progress[EARLY_HELD] else NOT_FOUND
    place = label % len(m.early.marks)
    if label != NOT_FOUND and m.early.marks[place] != DONE:
        is_in_time = min(time, m.limits.time_reached) - m.early.times[place] <= m.limits.max_age
        m.outcomes[EARLY if is_in_time else LATE] += 1
        if is_in_time:
            _label(m, m.events.span[END] - 1, m.early.marks[place])
        m.early.marks[place] = DONE
        m.progress[EARLY_HELD] -= 1


@inlined
def _take_label(m: Meeting, high: int, low: int, time: int, code: int) -> None:
    number = find(m.events, high, low)
    place = number % len(m.events.marks)
    if number == NOT_FOUND:
        twin = find(m.early, high, low)
        if twin != NOT_FOUND and m.early.marks[twin % len(m.early.marks)] != DONE:
            m.outcomes[DUPLICATE] += 1
        else:
            push(m.early, high, low, time, code)
            m.progress[EARLY_HELD] += 1
    elif min(time, m.limits.time_reached) - m.events.times[place] > m.limits.max_age:
        m.outcomes[LATE] += 1
    elif m.events.marks[place] == WAITING or m.events.marks[place] == REPEATED:
        m.outcomes[JOINED] += 1
        _label(m, number, code)
    else:
        m.outcomes[DUPLICATE] += 1


@kernel
def meet(
    m: Meeting, events: Arrivals, labels: Arrivals, codes: Ints32, after: Ints, until: int
) -> None:
    """Take in a poll, and go on to the time `until`. Each label comes `after` so many events."""
    e = f = 0
    while e < len(events.times) or f < len(labels.times):
        if f == len(labels.times) or e < after[f]:
            _expire(m, min(events.times[e], m.limits.time_reached))
            _take_event(m, events.ids[e, 0], events.ids[e, 1], events.times[e])
            e += 1
        else:
            _expire(m, min(labels.times[f], m.limits.time_reached))
            _take_label(m, labels.ids[f, 0], labels.ids[f, 1], labels.times[f], codes[f])
            f += 1
        _expire(m, m.progress[CLOCK])
    _expire(m, until)
