"""Latency, start-up, fail-over and memory, all with default settings.

python -m benchmarks.operations [NAME...]
"""

import signal
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import numpy as np
import orjson
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.common import print_table
from benchmarks.rig import Shape, cpu_seconds, fill, megabytes, rig
from tests.deployment import Deployment
from tests.services.kafka import LocalKafka
from tests.services.releases import RELEASE_0_1, release


@contextmanager
def traffic(deployment, per_second, topics=("events",)):
    """Steady input. Gives a list that gains (partition, sent, received) for each prediction."""
    values, seen, done = cycle(map(orjson.dumps, Shape().messages(5000))), [], threading.Event()
    partitions = deployment.partitions("predictions")
    reader = Consumer(
        deployment.client
        | {"group.id": "rig", "fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100}
    )
    reader.assign(
        [TopicPartition(deployment.topic("predictions"), p, -1) for p in range(partitions)]
    )

    def run():
        began, sent = time.time(), 0
        while not done.is_set():
            while sent < (time.time() - began) * per_second:
                for topic in topics:
                    deployment.producer.produce(deployment.topic(topic), next(values), b"%d" % sent)
                sent += 1
            deployment.producer.poll(0)
            arrived, now = reader.consume(10_000, 0.002), time.time()
            seen.extend(
                (m.partition(), orjson.loads(m.value())["time"] / 1000, now) for m in arrived
            )

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield seen
    finally:
        done.set()
        thread.join()
        reader.close()


def trained(deployment, settings=None):
    fill(deployment, "labelled", Shape(), 20_000)
    worker = deployment.start(settings)
    worker.wait(lambda: worker.metric("model_version") == 20_000, "the model")
    return worker


def latency(deploy):
    with deploy() as deployment:
        trained(deployment)
        with traffic(deployment, 10_000) as seen:
            time.sleep(45)
    waits = [1000 * (received - sent) for _, sent, received in seen[150_000:]]
    middle, tail = np.percentile(waits, [50, 99])
    yield "Latency at 10,000 events a second: median, p99", f"{middle:.0f} ms, {tail:.0f} ms"


def start(deploy):
    with deploy() as deployment:
        trained(deployment).stop()
        fill(deployment, "events", Shape(), 1)
        deployment.records("predictions")
        began, worker = time.monotonic(), deployment.start()
        deployment.read("predictions", 1)
        yield "Start to first prediction, kernels cached", f"{time.monotonic() - began:.1f} s"
        time.sleep(2)
        used = cpu_seconds(worker.process)
        time.sleep(20)
        share = (cpu_seconds(worker.process) - used) / 20
        yield "Idle worker", f"{share:.1%} of a core, {megabytes(worker.process):.0f} MB"


def failover(deploy):
    """The worker that goes has the learner. The gap is the longest that any prediction waits."""
    for name, how in (("SIGTERM", signal.SIGTERM), ("SIGKILL", signal.SIGKILL)):
        gaps = []
        for _ in range(3):
            with deploy(partitions={"events": 6}) as deployment:
                first = trained(deployment)
                deployment.start().wait_ready()
                with traffic(deployment, 2000, ("events", "labelled")) as seen:
                    time.sleep(8)
                    first.process.send_signal(how)
                    struck = time.time()
                    while len({p for p, sent, _ in seen[-5000:] if sent > struck + 3}) < 6:
                        time.sleep(0.2)
            gaps.append(max(received - max(sent, struck) for _, sent, received in seen))
        yield f"Scoring resumes after {name}, three runs", ", ".join(f"{gap:.1f} s" for gap in gaps)


def memory(deploy):
    with deploy({"predict_labelled": True}) as deployment:
        learnt, sizes, worker = 0, [], deployment.start()
        for backlog in (200_000, *[2_000_000] * 10):
            worker.wait_ready().process.send_signal(signal.SIGSTOP)
            fill(deployment, "labelled", Shape(), backlog)
            worker.process.send_signal(signal.SIGCONT)
            learnt += backlog
            worker.wait(lambda n=learnt: worker.metric("model_version") == n, "the labels", 600)
            sizes.append(f"{megabytes(worker.process, 'VmHWM'):.0f} MB")
    yield "Peak memory after a backlog of 200,000, then of 2 million", ", ".join(sizes[:2])
    yield "Peak memory after 10 and 20 million events", f"{sizes[5]}, {sizes[10]}"


def backlogs(deploy):
    """Beside release 0.1. Each message is one labelled event, and padding that is not read."""
    cases = {
        "1.4 kB messages on 96 partitions": (96, 400_000, 1400, "none"),
        "very compressible 400 kB messages": (1, 3000, 400_000, "gzip"),
    }
    for name, (partitions, count, size, compression) in cases.items():
        with deploy(partitions={"labelled": partitions}) as deployment:
            values = [orjson.dumps(m | {"pad": "x" * size}) for m in Shape().messages(50)]
            producer = Producer(deployment.client | {"compression.type": compression})
            for n in range(count):
                topic = deployment.topic("labelled")
                producer.produce(topic, values[n % 50], partition=n % partitions)
                if n % (50_000_000 // size) == 0:
                    producer.flush(120)
            producer.flush(120)
            inputs = {f"topics.{role}": deployment.topic(role) for role in ("events", "labelled")}
            for version, env in (("now", {}), ("0.1", release(RELEASE_0_1))):
                own = {"name": f"{deployment.name}.{version}"}
                worker = deployment.start(inputs | own, env=env)
                worker.wait(lambda w=worker, n=count: w.metric("model_version") == n, "the labels")
                peak, used = megabytes(worker.process, "VmHWM"), cpu_seconds(worker.process)
                worker.kill()
                yield f"A backlog of {name}, {version}", f"{peak:.0f} MB at most, {used:.1f} CPU s"


def keys(deploy):
    with deploy(
        {"scope": "key", "predict_labelled": True, "checkpoint_interval": "10s"}
    ) as deployment:
        fill(deployment, "labelled", Shape(keys=1000), 3_000_000)
        fill(deployment, "events", Shape(keys=1000), 100_000)
        worker = deployment.start()
        worker.wait(lambda: worker.metric("predictions_total") == 3_100_000, "the events", 900)
        peak = megabytes(worker.process, "VmHWM")
        worker.stop()
        worker = deployment.start().wait_ready()
        peak = max(peak, megabytes(worker.process, "VmHWM"))
    yield (
        "Peak memory with 1,000 keys of 3,000 labels, through checkpoints and a restart",
        f"{peak:.0f} MB",
    )


def recovery(deploy):
    """The most that is ever replayed while the store is up: just short of a checkpoint."""
    with deploy() as deployment:
        fill(deployment, "labelled", Shape(), 130_000)
        worker = deployment.start({"instance_id": "w"})
        worker.wait(lambda: worker.metric("model_version") == 130_000, "the labels")
        worker.kill()
        line = deployment.start({"instance_id": "w"}).wait_ready().logs("recovered")[0]
    assert (line["task"], line["checkpoint"]) == ("learner-0", 0)
    yield "Replaying 130,000 labelled events after a crash", f"{line['seconds']:.1f} s"


def slow_broker(_deploy):
    """The broker is frozen for four seconds in every five, while a backlog waits."""
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalKafka(Path(folder)) as kafka,
        Deployment(kafka.address, Path(folder), {"predict_labelled": True}) as deployment,
    ):
        fill(deployment, "labelled", Shape(), 2_000_000)
        worker = deployment.start().wait_ready()
        while worker.metric("predictions_total") < 2_000_000:
            kafka.process.send_signal(signal.SIGSTOP)
            time.sleep(4)
            kafka.process.send_signal(signal.SIGCONT)
            time.sleep(1)
        peak = megabytes(worker.process, "VmHWM")
    yield (
        "Peak memory on a backlog of 2 million, with the broker frozen 80% of the time",
        f"{peak:.0f} MB",
    )


MEASURES = {
    measure.__name__: measure
    for measure in (latency, start, failover, recovery, memory, backlogs, slow_broker, keys)
}

if __name__ == "__main__":
    with rig() as deploy:
        rows = (row for name in sys.argv[1:] or MEASURES for row in MEASURES[name](deploy))
        print_table(("Measure", "Result"), rows)
