from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from confluent_kafka import Producer, murmur2

from tskstream_worker.codecs.records import Records
from tskstream_worker.kafka.cluster import Partition
from tskstream_worker.kafka.reader import Polled
from tskstream_worker.kafka.writer import produce_all
from tskstream_worker.runtime.checkpoints import prunable
from tskstream_worker.runtime.chunks import CHUNK_BYTES, Assembler, Whole, cut
from tskstream_worker.runtime.inbox import MOST_HELD, Inbox
from tskstream_worker.runtime.pointer import Checkpoint
from tskstream_worker.runtime.store import Stored

EVENTS, FEEDBACK = Partition("events", 0), Partition("feedback", 0)


def fetched(partition, times):
    offsets, blanks = np.arange(len(times)), [None] * len(times)
    return Polled(
        {partition: Records("t", offsets * 0, offsets, np.array(times), blanks, blanks)}, {}
    )


def test_an_input_waits_for_one_that_has_unread_records_but_not_for_an_empty_one():
    inbox = Inbox({EVENTS: 0, FEEDBACK: 0}, lead=10)
    inbox.receive(fetched(EVENTS, range(MOST_HELD + 200)), now=10**9)
    assert inbox.release(10**6, lambda _: {FEEDBACK: 2}) == {}
    assert inbox.wanted() == {FEEDBACK: 0}
    inbox.receive(fetched(FEEDBACK, [50]), now=10**9)
    assert {role: len(r) for role, r in inbox.release(10**6, lambda _: {}).items()} == {
        "events": 61,
        "feedback": 1,
    }
    assert inbox.positions == {EVENTS: 61, FEEDBACK: 1}
    inbox.receive(Polled({}, {FEEDBACK: 2}), now=10**9)  # the other offset was a commit marker
    assert len(inbox.release(10**6, lambda _: {FEEDBACK: 2})["events"]) == MOST_HELD + 139


def test_a_release_is_the_earliest_records_and_no_more_than_was_asked():
    inbox = Inbox({EVENTS: 0, FEEDBACK: 0}, lead=1000)
    inbox.receive(fetched(EVENTS, range(0, 100, 2)), now=10**9)
    inbox.receive(fetched(FEEDBACK, range(15, 100, 10)), now=10**9)
    released = inbox.release(12, lambda _: {})
    assert (released["events"].times[-1], released["feedback"].times.tolist()) == (20, [15])
    assert inbox.has_more and inbox.positions == {EVENTS: 11, FEEDBACK: 1}


def test_chunks_are_put_together_and_a_whole_without_its_start_is_passed_over():
    first, second = (Whole("ab", n, bytes([n]) * (2 * CHUNK_BYTES + 5)) for n in (1, 2))
    chunks = [b"stray", None, *cut(first)[1:], *cut(second)]
    assert [whole for whole in map(Assembler().add, chunks) if whole] == [second]


def test_pruning_keeps_recent_hourly_and_daily_checkpoints_and_all_past_the_pointer():
    start, minutes = datetime(2027, 1, 1, tzinfo=UTC), 40 * 24 * 60
    stored = []
    for number in range(1, minutes, 7):  # pruned as time goes, as a worker does
        stored.append(
            Stored("", "learner-0", "ab", False, number, start + timedelta(minutes=number), 1)
        )
        old = prunable(stored, [Checkpoint(max(0, number - 14), 0)], keep_history=True)
        stored = [each for each in stored if each not in old]
    ages = [(stored[-1].time - each.time) / timedelta(hours=1) for each in stored]
    assert sum(age < 1 for age in ages) >= 8
    assert sum(1 <= age < 48 for age in ages) in (46, 47)
    assert sum(age >= 48 for age in ages) in (27, 28, 29) and max(ages) < 30 * 24
    assert prunable(stored, [Checkpoint(stored[0].number, 0)], keep_history=False) == []


def test_only_parts_that_no_kept_checkpoint_needs_are_pruned():
    parts = [Stored("", "scorer-0", "ab", True, n, datetime.now(UTC), 1) for n in (0, 10, 20)]
    assert prunable(parts, [Checkpoint(9, 0, 20), Checkpoint(8, 0, 10)], False) == parts[:1]


@pytest.fixture
def mock_producer():
    settings = {"test.mock.num.brokers": 1, "partitioner": "murmur2_random", "log_level": 0}
    return Producer(settings | {"queue.buffering.max.messages": 50})


def test_a_full_queue_loses_nothing_and_keys_go_where_the_client_sends_them(mock_producer):
    rng, sent = np.random.default_rng(0), []
    keys = [rng.bytes(length % 23 + 1) for length in range(300)]
    columns = [keys, keys, [-1] * 300, [lambda _, message: sent.append(message)] * 300]
    produce_all(mock_producer, "topic", columns, lambda: None)
    mock_producer.flush(30)
    assert sorted(message.key() for message in sent) == sorted(keys)
    assert [murmur2(m.key(), 4) for m in sent] == [m.partition() for m in sent]
