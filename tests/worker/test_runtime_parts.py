from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from confluent_kafka import Producer, murmur2

from tskstream_worker.kafka.writer import produce_all
from tskstream_worker.runtime.checkpoints import prunable
from tskstream_worker.runtime.chunks import CHUNK_BYTES, Assembler, Whole, cut
from tskstream_worker.runtime.pointer import Checkpoint
from tskstream_worker.runtime.store import Stored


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
