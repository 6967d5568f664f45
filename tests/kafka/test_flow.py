"""What reaches a task, and when: stray times, open transactions, quotas and large backlogs."""

import time
from collections import Counter

import orjson
import pytest
from confluent_kafka import Producer

from tests.services.kafka import limit_client
from tests.services.programs import wait_until
from tests.streams import stream, unlabelled
from tests.worker.driver import settings_from
from tskstream_worker.kafka.clients import Clients
from tskstream_worker.kafka.cluster import Cluster, Partition
from tskstream_worker.kafka.reader import Amount, Reader
from tskstream_worker.runtime.inbox import Inbox
from tskstream_worker.runtime.pacing import HELD_BYTES, MOST_POLL_BYTES, bound_held

JOIN = {"join.max_age": "10s", "join.default_label": "ok"}
HOUR = 3_600_000


def hours_ago(hours):
    return round(time.time() * 1000) - hours * HOUR


def reports(messages):
    return [{"id": message["id"], "label": "fraud"} for message in messages]


def labels_learnt(deployment, count, after):
    """Of the first events, once two more have moved time past them."""
    deployment.send("events", unlabelled(stream(2, first_id=10**6)), times=[after, after])
    return Counter(message["label"] for message in deployment.read("labelled", count))


def test_a_stray_time_that_ends_a_poll_expires_nothing(deploy):
    deployment, messages, began = deploy(JOIN, {"feedback": 1}), stream(300), hours_ago(5)
    times = [*range(began, began + 299), hours_ago(1)]
    deployment.send("events", unlabelled(messages), times=times)
    worker = deployment.start()
    deployment.read("predictions", 300)
    worker.stop()
    deployment.send("feedback", reports(messages[:299]), times=[began + 5000] * 299)
    deployment.send("events", unlabelled(stream(1, first_id=300)), times=[began + 6000])
    deployment.start()
    assert labels_learnt(deployment, 301, began + HOUR) == {"fraud": 299, "ok": 2}


@pytest.mark.parametrize("blocked", ["feedback", "events"])
def test_an_open_transaction_holds_join_time_back(deploy, blocked):
    deployment, messages, began = deploy(JOIN, {"feedback": 1}), stream(150), hours_ago(5)
    times = [began + 1000 * n for n in range(150)]
    inputs = {"events": unlabelled(messages), "feedback": reports(messages)}
    upstream = Producer(deployment.client | {"transactional.id": deployment.name})
    upstream.init_transactions(60)
    upstream.begin_transaction()
    for message, at in zip(inputs.pop(blocked), times, strict=True):
        upstream.produce(deployment.topic(blocked), orjson.dumps(message), timestamp=at)
    upstream.flush(60)
    deployment.send(*inputs.popitem(), times=times)
    worker = deployment.start()
    worker.wait(
        lambda: worker.logs("record time is waiting") or deployment.records("labelled"), "the wait"
    )
    assert deployment.read("labelled") == []
    assert f"transaction on {blocked}[0]" in worker.logs("record time is waiting")[0]["waiting_for"]
    deployment.read("predictions", 150 if blocked == "feedback" else 0)
    upstream.commit_transaction(60)
    assert labels_learnt(deployment, 150, began + HOUR) == {"fraud": 150}


def test_a_backlog_under_a_quota_is_scored_with_no_abort(deploy):
    deployment = deploy()
    deployment.send("events", unlabelled(stream(20_000, features=100)))
    limit_client(deployment.kafka, deployment.name, "producer_byte_rate", 524_288)
    worker = deployment.start({"instance_id": deployment.name})
    worker.wait(
        lambda: worker.metric("predictions_total") == 20_000 or worker.logs("transaction aborted"),
        "the backlog",
    )
    assert worker.logs("transaction aborted") == []


def reader_of(deployment, settings=None):
    clients = Clients(settings_from(deployment.settings | (settings or {})))
    return Reader(clients, cluster := Cluster(clients)), cluster


def test_the_end_is_known_with_the_last_record_though_a_marker_follows(deploy):
    deployment, partition = deploy(), Partition("events", 0)
    upstream = Producer(deployment.client | {"transactional.id": deployment.name})
    upstream.init_transactions(60)
    upstream.begin_transaction()
    upstream.produce(deployment.topic("events"), b"{}")
    upstream.commit_transaction(60)
    slow = {"kafka.fetch.wait.max.ms": 3000, "kafka.message.max.bytes": 2_000_000}
    reader, _ = reader_of(deployment, slow)
    reader.read({partition: 0})
    polled = reader.poll(100, 30)
    reader.close()
    assert (len(polled.records[partition]), polled.ends) == (1, {partition: 2})


@pytest.mark.parametrize("ending", ["commit", "abort"])
def test_the_readers_position_comes_to_the_end_past_markers(deploy, ending):
    deployment, partition = deploy(), Partition("events", 0)
    deployment.send("events", stream(2))
    upstream = deployment.open_transaction()
    deployment.send("events", stream(3), through=upstream)
    getattr(upstream, f"{ending}_transaction")(60)
    reader, _ = reader_of(deployment)
    reader.read({partition: 1})
    assert reader.position(partition) == 1
    wait_until(lambda: reader.poll(100, 0.1) and reader.position(partition) == 6, "the end")
    reader.stop([partition])
    assert reader.position(partition) is None
    reader.close()


@pytest.mark.parametrize(
    ("partitions", "count", "size", "compression"),
    [(48, 96_000, 1400, "none"), (2, 600, 400_000, "gzip")],
)
def test_a_backlog_is_merged_within_a_bound_in_bytes(deploy, partitions, count, size, compression):
    deployment, began = deploy(partitions={"labelled": partitions}), hours_ago(5)
    producer = Producer(
        deployment.client | {"compression.type": compression, "enable.idempotence": True}
    )
    for n in range(count):
        topic = deployment.topic("labelled")
        producer.produce(topic, bytes(size), partition=n % partitions, timestamp=began + n)
        if n % (20_000_000 // size) == 0:
            producer.flush(120)
    producer.flush(120)
    queued = []

    def note_queue(report):
        own = orjson.loads(report)["topics"].get(deployment.topic("labelled"), {})
        queued.extend(each["fetchq_size"] for each in own.get("partitions", {}).values())

    clients = Clients(settings_from(deployment.settings))
    cluster = Cluster(clients)
    make = clients._make
    watched = {"stats_cb": note_queue, "statistics.interval.ms": 50}
    clients._make = lambda client, defaults: make(client, defaults | watched)
    reader = Reader(clients, cluster)
    inbox = Inbox({Partition("labelled", n): 0 for n in range(partitions)}, 1000)
    most, times, deadline = Amount(10_000, MOST_POLL_BYTES), [], time.monotonic() + 120
    while len(times) < count and time.monotonic() < deadline:
        reader.read(inbox.wanted())
        inbox.receive(reader.poll(most.records, 0.01, most.bytes), hours_ago(0))
        for records in inbox.release(most, lambda p, u: cluster.offsets(p, "latest", u)).values():
            assert records.sizes().sum() <= MOST_POLL_BYTES
            if not times:
                time.sleep(2)  # as a busy worker would, so that the client's queue fills
            times += records.clock.tolist()
        reader.stop(bound_held([inbox]))
        assert inbox.amount.bytes <= HELD_BYTES
    reader.close()
    assert times == [*range(began, began + count)]
    assert 0 < max(queued) < 100 << 20, "in the client's own queue"
