"""Feeds a real broker, and reads a process's CPU and memory from outside. Linux only."""

import os
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import orjson
from confluent_kafka import Consumer, KafkaException, TopicPartition

from tests.deployment import Deployment
from tests.services.kafka import broker

DISTINCT = 50_000


@dataclass(frozen=True)
class Shape:
    """Of the messages. The classes have curved borders, and one label in 20 is noise."""

    features: int = 10
    classes: int = 2
    categories: int = 0  # how many of the features
    missing: float = 0
    bad: float = 0
    arrays: bool = False
    keys: int = 0

    def messages(self, count, seed=0):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(count, self.features)).round(4)
        rule = np.random.default_rng(1).normal(size=(min(self.features, 10), self.classes))
        y = (X[:, :10] @ rule + np.sin(2 * X[:, :10]) @ rule[::-1]).argmax(1)
        y = np.where(rng.random(count) < 0.05, rng.integers(self.classes, size=count), y)
        values = X.astype(object)
        levels = np.digitize(X[:, : self.categories], [-1, -0.5, 0, 0.5, 1])
        values[:, : self.categories] = np.array(["AT", "BE", "CH", "DE", "ES", "FR"], object)[
            levels
        ]
        values[rng.random(X.shape) < self.missing] = None
        names = [f"f{j}" for j in range(self.features)]
        rows = [
            row if self.arrays else dict(zip(names, row, strict=True)) for row in values.tolist()
        ]
        return [{"id": f"e{n}", "features": row, "label": f"c{y[n]}"} for n, row in enumerate(rows)]


def fill(deployment, topic, shape, count, seed=0):
    """Sends `count` messages, going round a set of distinct ones."""
    messages = shape.messages(min(count, DISTINCT, 2_000_000 // shape.features), seed)
    if topic == "events":
        messages = [{"id": m["id"], "features": m["features"]} for m in messages]
    is_bad = np.random.default_rng(seed).random(len(messages)) < shape.bad
    values = [
        orjson.dumps(m)[: -1 if bad else None] for m, bad in zip(messages, is_bad, strict=True)
    ]
    keys = [b"k%d" % (n % (shape.keys or 997)) for n in range(count)]
    deployment.send(topic, islice(cycle(values), count), keys)


@contextmanager
def rig():
    """A function that makes deployments on one broker."""
    with tempfile.TemporaryDirectory() as folder, broker(Path(folder) / "kafka") as address:

        @contextmanager
        def deploy(settings=None, partitions=None):
            with Deployment(address, Path(folder), settings, partitions) as deployment:
                yield deployment
                topics = deployment.admin.list_topics(timeout=30).topics
                own = [topic for topic in topics if topic.startswith(deployment.name)]
            for done in deployment.admin.delete_topics(own).values():
                done.result()

        yield deploy


def cpu_seconds(process):
    """Of all its threads, librdkafka's included."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(process, field="VmRSS"):
    """Resident now, or at its peak with `VmHWM`."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


def written(deployment, topic):
    """A function that gives the records in a topic so far, without reading them."""
    consumer = Consumer(
        deployment.client | {"group.id": "rig", "isolation.level": "read_uncommitted"}
    )

    def count():
        partitions = range(deployment.partitions(topic))
        addresses = [TopicPartition(deployment.topic(topic), p, -1) for p in partitions]
        try:
            return sum(end.offset for end in consumer.offsets_for_times(addresses, 30))
        except KafkaException:  # the topic is still being made
            return 0

    return count


def rate(process, progress, total, seconds=12):
    """Events a CPU-second in the steady state: from a tenth of the way, or 3 s in, to the end."""
    samples = []
    while not samples or (samples[-1][0] < total and time.monotonic() - samples[0][2] < seconds):
        assert process.poll() is None, "the process failed"
        done = progress()
        if done and (not samples or done > samples[-1][0]):
            samples.append((done, cpu_seconds(process), time.monotonic()))
        time.sleep(0.05)
    first = next(s for s in samples if s[0] >= total / 10 or s[2] - samples[0][2] >= 3)
    return (samples[-1][0] - first[0]) / (samples[-1][1] - first[1])
