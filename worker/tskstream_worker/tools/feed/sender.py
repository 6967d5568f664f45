"""Produces input messages, and knows how many the broker has taken."""

import time
from collections import Counter
from typing import Any

from tskstream_worker.errors import Fatal
from tskstream_worker.kafka.clients import Clients, explained
from tskstream_worker.kafka.writer import produce_all
from tskstream_worker.settings.schema import Role
from tskstream_worker.tools.feed.messages import Messages

STALLED_SECONDS = 30
BY_KEY = -1


class Sender:
    def __init__(self, clients: Clients, partition: int = BY_KEY) -> None:
        self._settings, self._producer = clients.settings, clients.producer()
        self._partition = partition
        self.sent = Counter[Role]()
        self._delivered, self._failure = 0, ""
        self._progress = (0, time.monotonic())  # how many had been delivered, and since when

    def send(self, messages: Messages) -> None:
        """Blocks while the queue is full."""
        topic, count = self._settings.topic(messages.role), len(messages.values)
        if not count:
            return
        with explained(f"write to {topic}"):
            if messages.role not in self.sent:
                # Otherwise the first message waits up to a second for the topic's metadata.
                self._producer.list_topics(topic, STALLED_SECONDS)
            self._check()
            self.sent[messages.role] += count
            columns = [messages.values, messages.keys, [self._partition] * count]
            produce_all(self._producer, topic, [*columns, [self._note] * count], self._check)  # type: ignore[list-item]

    def flush(self) -> None:
        with explained("send the table"):
            while self._producer.flush(0.2):
                self._check()
            self._check()

    def _note(self, error: Any, message: Any) -> None:
        if error is None:
            self._delivered += 1
        elif not self._failure:
            self._failure = f"cannot write to {message.topic()}: {error.str()}"

    def _check(self) -> None:
        self._producer.poll(0)
        if self._delivered != self._progress[0] or self._delivered == self.sent.total():
            self._progress = self._delivered, time.monotonic()
        elif time.monotonic() - self._progress[1] > STALLED_SECONDS:
            self._failure = self._failure or f"Kafka has taken nothing for {STALLED_SECONDS} s"
        if self._failure:
            self._producer.purge(blocking=False)
            raise Fatal(f"{self._failure}; it had confirmed {self._delivered:,} messages")
