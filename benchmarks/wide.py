"""The worker on many shapes of input, as a share of its rate on the plain one.

python -m benchmarks.wide [WORD...]    runs only the cases whose names have one of the words
"""

import sys
import time
from typing import NamedTuple

from benchmarks.common import print_table
from benchmarks.rig import Shape, fill, megabytes, rate, rig
from benchmarks.side_by_side import worker_rate


class Case(NamedTuple):
    shape: Shape = Shape()
    events: int = 400_000
    settings: dict = {}  # noqa: RUF012
    partitions: int = 1


CASES = {
    "10 features, 2 classes": Case(),
    "2 features": Case(Shape(features=2)),
    "100 features": Case(Shape(features=100), 150_000),
    "1,000 features": Case(Shape(features=1000), 30_000),
    "10 classes": Case(Shape(classes=10)),
    "100 classes": Case(Shape(classes=100), 100_000),
    "5 of 10 are categories": Case(Shape(categories=5)),
    "10% missing values": Case(Shape(missing=0.1)),
    "Arrays": Case(Shape(arrays=True)),
    "1% dead letters": Case(Shape(bad=0.01)),
    "Own message shape": Case(settings={"fields.id": "@key"}),
    "Polls of 1": Case(events=2000, settings={"max_poll": 1}),
    "Polls of 100": Case(events=100_000, settings={"max_poll": 100}),
    "48 partitions": Case(partitions=48),
    "1,000 keys": Case(Shape(keys=1000), settings={"scope": "key"}),
    "A checkpoint every 100 ms": Case(settings={"checkpoint_interval": "100ms"}),
    "`explain=true`": Case(events=100_000, settings={"explain": True}),
}


def rates(deploy, case):
    for topic in ("labelled", "events"):
        with deploy(
            case.settings, dict.fromkeys(("events", "labelled"), case.partitions)
        ) as deployment:
            fill(deployment, topic, case.shape, case.events)
            if topic == "events":
                taught = min(case.events // 10, 5000) + 50 * case.shape.keys
                fill(deployment, "labelled", case.shape, taught, seed=1)
            yield worker_rate(deployment, topic, case.events * (1 - 1.2 * case.shape.bad))


def table(deploy, words):
    plain = None
    for name, case in CASES.items():
        if plain is None or not words or any(word in name for word in words):
            found = list(rates(deploy, case))
            plain = plain or found
            yield (
                name,
                *(f"{each:,.0f} ({each / p:.2f})" for each, p in zip(found, plain, strict=True)),
            )


def joins(deploy, count=1_000_000):
    """Every event is scored and buffered, and only then does every label come."""
    messages, ids = Shape().messages(50_000), [f"{n:036}" for n in range(count)]
    with deploy({"join.max_age": "1d"}, {"feedback": 1}) as deployment:

        def measure(topic, flags=None):
            worker, series = deployment.start(flags), f'messages_total{{topic="{topic}"}}'
            found = rate(worker.process, lambda: worker.metric(series), count, seconds=120)
            time.sleep(2)
            size = megabytes(worker.process)
            worker.stop()
            return f"{found:,.0f}", f"{size:.0f}"

        def send(topic, field):
            rows = ({"id": i, field: messages[n % 50_000][field]} for n, i in enumerate(ids))
            deployment.send(topic, rows, ids)

        fill(deployment, "labelled", Shape(), 20_000, seed=1)
        send("events", "features")
        inputs = {f"topics.{role}": deployment.topic(role) for role in ("events", "labelled")}
        unjoined = inputs | {"name": f"{deployment.name}.plain", "join.max_age": None}
        yield "Scoring, with no join", *measure("events", unjoined)
        yield "Scoring and buffering", *measure("events")
        send("feedback", "label")
        yield "After a restart, joining and learning", *measure("feedback")


if __name__ == "__main__":
    with rig() as deploy:
        if sys.argv[1:] != ["joins"]:
            print_table(("Input", "Labelled", "Unlabelled"), table(deploy, sys.argv[1:]))
        if not sys.argv[1:] or "joins" in sys.argv:
            print_table(("A million joins", "Events a CPU-second", "MB at the end"), joins(deploy))
