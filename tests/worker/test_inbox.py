import numpy as np
import pytest

from tests.streams import feedback, stream, unlabelled
from tests.worker.driver import START, Driver, reloaded
from tests.worker.fetching import ALL, EVENTS, FEEDBACK, NOW, Partitions
from tskstream.storage.packing import pack
from tskstream_worker.kafka.cluster import Partition
from tskstream_worker.kafka.reader import Amount, Polled
from tskstream_worker.runtime.clock import Clock
from tskstream_worker.runtime.inbox import Inbox
from tskstream_worker.runtime.pacing import FIRST_POLL_BYTES, MOST_POLL_BYTES, Pace, bound_held

MINUTE, DAY = 60_000, 86_400_000
MESSAGES = stream(100)
LABELLED = [Partition("labelled", n) for n in range(96)]


def times_of(released):
    return {role: (records.clock - START).tolist() for role, records in released.items()}


def pair(lead=10):
    log = Partitions(EVENTS, FEEDBACK)
    return log, Inbox(log.starts, lead)


def test_an_input_waits_for_one_that_has_unread_records_but_not_for_an_empty_one():
    log, inbox = pair()
    log.send(EVENTS, range(100))
    log.send(FEEDBACK, [50, 60])
    log.fetch(inbox, EVENTS)
    assert inbox.release(ALL, log.find_ends) == {}
    assert inbox.waiting_for == "unread records of feedback[0]"
    log.fetch(inbox, FEEDBACK, tells_end=False)
    released = inbox.release(ALL, log.find_ends)
    assert times_of(released) == {"events": [*range(51)], "feedback": [50]}
    assert times_of(log.poll(inbox)) == {"events": [*range(51, 100)], "feedback": [60]}
    assert inbox.waiting_for is None


def test_a_label_waits_for_every_event_of_its_own_time():
    log, inbox = pair()
    log.send(EVENTS, [5, 5, 5])
    log.send(FEEDBACK, [5, 9])
    log.fetch(inbox, FEEDBACK)
    log.fetch(inbox, EVENTS, 2)
    assert times_of(inbox.release(ALL, log.find_ends)) == {"events": [5]}


def test_a_release_is_the_earliest_records_and_no_more_than_was_asked():
    log, inbox = pair()
    log.send(EVENTS, range(0, 100, 2), [b"x" * 10_000] * 50)
    log.send(FEEDBACK, range(15, 100, 10))
    released = times_of(log.poll(inbox, Amount(12, 10**9)))
    assert (released["events"][-1], released["feedback"]) == (20, [15])
    assert inbox.has_more and inbox.positions == {EVENTS: 11, FEEDBACK: 1}
    assert times_of(log.poll(inbox, Amount(12, 25_000))) == {"events": [22, 24], "feedback": [25]}
    assert times_of(log.poll(inbox, Amount(12, 1))) == {"events": [26]}


def test_an_end_that_was_seen_earlier_is_not_trusted():
    log, inbox = pair()
    log.poll(inbox)
    log.send(EVENTS, range(100))
    log.send(FEEDBACK, [3])
    log.fetch(inbox, EVENTS)
    assert inbox.release(ALL, log.find_ends) == {}


@pytest.mark.parametrize(("inputs", "requests"), [([EVENTS], 0), ([EVENTS, FEEDBACK], 10)])
def test_live_records_go_at_once_and_the_broker_is_asked_once_a_lead(inputs, requests):
    log = Partitions(*inputs)
    inbox = Inbox(log.starts, lead=1000)
    for time in range(0, 9900, 20):
        log.send(EVENTS, [time, time + 10])
        assert times_of(log.poll(inbox)) == {"events": [time, time + 10]}
    assert log.requests == requests


@pytest.mark.parametrize("stray", [DAY, -DAY, 10**12])
@pytest.mark.parametrize("cut", range(1, 5))
def test_a_stray_time_is_replaced_wherever_a_poll_or_a_restart_falls(stray, cut):
    log, clock = Partitions(EVENTS), Clock()
    log.send(EVENTS, [10, 20, stray, 40, 50])
    inbox = Inbox(log.starts, 0, clock)
    log.fetch(inbox, EVENTS, cut)
    first = times_of(inbox.release(ALL, log.find_ends)).get("events", [])
    rest = times_of(log.poll(Inbox(inbox.positions, 0, clock)))["events"]
    assert first + rest == ([10, 10, 10, 40, 50] if stray < 0 else [10, 20, 40, 40, 50])


class Live:
    """A scorer that reads each message as soon as it is sent, and restarts after each poll."""

    def __init__(self, **settings):
        join = {"join.max_age": "10m", "join.default_label": "ok"}
        self.driver, self.log = Driver(join | settings), Partitions(EVENTS, FEEDBACK)
        self.clock = Clock()
        self.inbox = Inbox(self.log.starts, 5000, self.clock)

    def send(self, partition, messages, times, **options):
        shaped = unlabelled(messages) if partition == EVENTS else feedback(messages)
        self.log.send(partition, np.broadcast_to(times, len(messages)), shaped, **options)
        self.poll()

    def poll(self):
        driver = self.driver
        while polled := self.log.poll(self.inbox, room=driver.scorers[0].room_ahead):
            driver.poll(driver.scorers[0], polled, self.inbox.time_reached)
            assert pack(driver.replayed(driver.scorers[0]).state()) == pack(
                driver.scorers[0].state()
            )
            driver.scorers[0] = reloaded(driver.scorers[0])
            self.inbox = Inbox(self.inbox.positions, 5000, self.clock)

    @property
    def outcomes(self):
        return {key[1]: count for key, count in self.driver.counts.items() if key[0] == "joins"}


@pytest.mark.parametrize("stray", [DAY, NOW - START, 10**12])
@pytest.mark.parametrize("partition", [EVENTS, FEEDBACK])
def test_a_stray_that_is_last_of_all_goes_at_once_and_expires_nothing(partition, stray):
    live = Live()
    live.send(EVENTS, MESSAGES[:50], range(50))
    live.send(partition, MESSAGES[:1] if partition == FEEDBACK else MESSAGES[50:51], stray)
    assert live.log.is_read_by(live.inbox)
    live.send(FEEDBACK, MESSAGES[1:50], MINUTE)
    assert live.outcomes == {"joined": 49 + (partition == FEEDBACK)}
    live.send(EVENTS, MESSAGES[51:53], 2 * MINUTE)
    live.send(EVENTS, MESSAGES[53:55], 20 * MINUTE)
    assert len(live.driver.scorers[0].buffer) == 2, "nor does it keep anything from expiring"


def test_a_stray_that_is_last_of_all_expires_no_key():
    live = Live(scope="key", **{"keys.expire_after": "1h"})
    live.send(EVENTS, MESSAGES[:2], 0, keys=[b"a", b"b"])
    live.send(EVENTS, MESSAGES[2:3], DAY, keys=[b"c"])
    assert [*live.driver.scorers[0].watches.last_seen] == ["a", "b", "c"]


def test_records_that_come_one_at_a_time_hours_apart_keep_their_own_times():
    live = Live()
    for n, message in enumerate(MESSAGES[:6]):
        first, second = (EVENTS, FEEDBACK) if n % 2 else (FEEDBACK, EVENTS)
        live.send(first, [message], n * DAY)
        live.send(second, [message], n * DAY + MINUTE)
    live.send(EVENTS, MESSAGES[6:7], 6 * DAY)
    live.send(EVENTS, MESSAGES[7:8], 7 * DAY)
    live.send(EVENTS, MESSAGES[8:9], 8 * DAY)
    assert live.outcomes == {"joined": 3, "early": 3, "defaulted": 1}


def test_events_are_scored_while_an_open_transaction_on_feedback_holds_the_join():
    live = Live()
    live.send(FEEDBACK, MESSAGES[:50], np.arange(1, 51) * MINUTE, commit=False)
    live.send(EVENTS, MESSAGES, np.arange(100) * MINUTE)
    assert (len(live.driver.predictions), live.outcomes) == (100, {})
    live.log.commit(FEEDBACK)
    live.poll()
    live.send(EVENTS, MESSAGES[:2], DAY)
    assert live.outcomes == {"joined": 50, "defaulted": 50}


def test_scoring_waits_for_an_open_transaction_once_the_join_is_full():
    live = Live(**{"join.max_events": 30})
    live.send(FEEDBACK, MESSAGES, np.arange(1, 101) * MINUTE, commit=False)
    live.send(EVENTS, MESSAGES, np.arange(100) * MINUTE)
    assert len(live.driver.predictions) == 30
    assert live.inbox.waiting_for == "an open transaction on feedback[0], at offset 0"
    live.inbox.receive(Polled({}, {}), NOW + 7000)
    assert live.inbox.blocked_ms == 7000
    live.log.commit(FEEDBACK)
    live.poll()
    assert (live.outcomes, live.inbox.waiting_for) == ({"joined": 100}, None)


def test_labels_wait_for_an_open_transaction_on_events():
    live = Live()
    live.send(EVENTS, MESSAGES, np.arange(100) * MINUTE, commit=False)
    live.send(FEEDBACK, MESSAGES, np.arange(1, 101) * MINUTE)
    assert live.inbox.waiting_for == "an open transaction on events[0], at offset 0"
    live.log.commit(EVENTS)
    live.poll()
    assert live.outcomes == {"joined": 100}


def test_time_moves_past_a_producer_that_always_has_a_transaction_open():
    log, inbox = pair(lead=100)
    for time in range(0, 5000, 50):
        log.open_from.clear()
        log.send(FEEDBACK, [0], commit=False)
        log.send(EVENTS, [time, time])
        assert len(log.poll(inbox, room=10)["events"]) == 2
    assert inbox.time_reached - START >= 4800


def test_a_shared_learner_goes_on_past_a_blocked_partition():
    log = Partitions(*LABELLED[:3])
    inbox, room = Inbox(log.starts, 10), Driver().learner.room_ahead
    log.send(LABELLED[0], [1, 2], commit=False)
    log.send(LABELLED[1], [100, 300])
    log.send(LABELLED[2], [200, 400])
    assert times_of(log.poll(inbox, room=room)) == {"labelled": [100, 200, 300, 400]}
    log.commit(LABELLED[0])
    assert len(log.poll(inbox, room=room)["labelled"]) == 2


@pytest.mark.parametrize(("size", "batch"), [(1400, 150), (20_000, 10), (400_000, 4)])
def test_what_is_held_is_bounded_and_the_merge_goes_on(size, batch):
    rng, log, most = np.random.default_rng(size), Partitions(*LABELLED[:24]), 1 << 20
    for partition in log.rows:
        times = np.sort(rng.integers(0, 10**6, 2 * batch)) + partition.number % 2 * 10**6
        log.send(partition, times, [bytes(size)] * len(times))
    inbox, released = Inbox(log.starts, 1000), []
    for _ in range(2 * 24 * 2 * batch):
        if unread := [p for p in inbox.wanted() if not inbox.held[p].is_at_end]:
            log.fetch(inbox, unread[rng.integers(len(unread))], batch)
        released += times_of(inbox.release(Amount(10_000, most), log.find_ends)).get("labelled", [])
        bound_held([inbox], most)
        assert inbox.amount.bytes <= max(most, 24 * 2 * (size + 128))
        if log.is_read_by(inbox):
            break
    assert released == sorted(time for rows in log.rows.values() for time, _, _ in rows)


def full_poll(pace, work=0.01, commit=0.01):
    pace.note_poll(pace.limit.bytes, has_more=False)
    pace.note_times(work, commit)
    return pace.limit.bytes


def test_polls_shrink_with_slow_work_slow_commits_and_aborts_and_grow_back():
    pace = Pace(10_000)
    assert [full_poll(pace) for _ in range(30)][-1] == MOST_POLL_BYTES
    assert full_poll(pace, work=1) == MOST_POLL_BYTES // 2
    assert full_poll(pace, commit=4) == MOST_POLL_BYTES // 8
    assert [full_poll(pace, commit=4) for _ in range(9)][-1] == FIRST_POLL_BYTES
    pace.note_abort()
    assert pace.limit.bytes == FIRST_POLL_BYTES // 4
    assert [full_poll(pace) for _ in range(30)][-1] == MOST_POLL_BYTES


def test_tasks_share_a_poll_and_those_with_little_leave_more_to_the_rest():
    log, pace = Partitions(*LABELLED[:3]), Pace(100)
    inboxes = [Inbox({partition: 0}, 0) for partition in log.rows]
    for partition, inbox, count in zip(log.rows, inboxes, (300, 20, 300), strict=True):
        log.send(partition, range(count))
        log.fetch(inbox, partition)
    portion = pace.portion(inboxes)
    assert [len(each.release(portion, None)["labelled"]) for each in inboxes] == [40, 20, 40]
