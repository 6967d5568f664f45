"""Prints a line for each drift warning. Put your pager where it prints.

python examples/watch_drift.py BOOTSTRAP_SERVERS NAME.drift
"""

import json
import sys
from contextlib import closing, suppress

from confluent_kafka import Consumer


def watch(bootstrap_servers: str, topic: str) -> None:
    properties = {
        "bootstrap.servers": bootstrap_servers,
        "group.id": f"{topic}-watcher",
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        # Java's default is read_uncommitted, which also shows alerts that were rolled back.
        "isolation.level": "read_committed",
    }
    with closing(Consumer(properties)) as consumer, suppress(KeyboardInterrupt):
        consumer.subscribe([topic])
        while True:
            if (message := consumer.poll(0.5)) is None:
                continue
            if message.error():
                print(message.error().str(), file=sys.stderr)
                continue
            alert = json.loads(message.value())
            if alert["severity"] == "warning":
                # `episode` is the same when it fires and resolves: use it as the incident's key.
                print(
                    alert["status"], alert["kind"], alert["episode"], alert["summary"], flush=True
                )
            consumer.commit(message)


if __name__ == "__main__":
    watch(*sys.argv[1:])
