"""What the demo has sent, and what has come back."""

import time
from collections import deque
from typing import Any

import numpy as np
import orjson

from tskstream.batches.events import Label, label_text
from tskstream_worker.codecs.alerts import Alert
from tskstream_worker.codecs.records import Records
from tskstream_worker.tools.tables.rejections import Rejections

STRETCHES = 600  # of the stream, for accuracy over time
_RATE_SECONDS = 0.5


class Tally:
    def __init__(self, expected: int) -> None:
        self.expected = expected
        self.sent = self.predictions = self.dead_letters = self.signals = 0
        self.rejections = Rejections()
        self.timeline = np.zeros((2, STRETCHES))  # labelled events, and those predicted right
        self.alerts: list[tuple[int, Alert]] = []  # each with its place, in events
        self.latest: dict[str, Any] | None = None  # prediction
        self._truths = deque[str]()  # of `labelled`, from the offset `_next` on
        self._next = 0
        self._marks = deque[tuple[float, int]]()

    def expect(self, count: int, labels: list[Label]) -> None:
        """So many more events have been sent, and these were on the labelled ones."""
        self._marks = self._marks or deque([(time.monotonic(), 0)])
        self.sent += count
        self._truths.extend(map(label_text, labels))

    @property
    def unanswered(self) -> int:
        return self.sent - self.predictions - self.dead_letters

    @property
    def accuracy(self) -> float | None:
        labelled, right = self.timeline.sum(1).tolist()
        return right / labelled if labelled else None

    @property
    def rate(self) -> float:
        """Predictions a second, of late."""
        if len(self._marks) < 2:
            return 0
        (began, before), (ended, after) = self._marks[0], self._marks[-1]
        return (after - before) / max(ended - began, 1e-3)

    def hear(self, role: str, records: Records) -> None:
        if role == "predictions":
            self._judge(list(map(orjson.loads, records.values)))
        elif role == "dead_letters":
            self.dead_letters += len(records)
        elif role == "signals":
            self.signals += len(records)
        else:
            for alert in map(orjson.loads, records.values):
                place = alert["events_seen"] if alert["key"] is None else self.predictions
                self.alerts.append((place, alert))
            # Those about data come by way of the merger, and so a little late.
            self.alerts.sort(key=lambda pair: (pair[0], pair[1]["kind"]))

    def _judge(self, predictions: list[dict[str, Any]]) -> None:
        places, hits = [], []
        for place, message in enumerate(predictions, self.predictions):
            if message["source"]["topic"].endswith("labelled"):
                while self._next <= message["source"]["offset"]:  # past any dead letters
                    truth, self._next = self._truths.popleft(), self._next + 1
                places.append(place * STRETCHES // self.expected)
                guess = message["prediction"]
                hits.append(guess is not None and label_text(guess) == truth)
        for total, amounts in zip(self.timeline, (None, hits), strict=True):
            total += np.bincount(np.array(places, np.int64), amounts, STRETCHES)
        self.predictions, self.latest = self.predictions + len(predictions), predictions[-1]
        self._marks.append((time.monotonic(), self.predictions))
        while len(self._marks) > 2 and self._marks[-1][0] - self._marks[1][0] > _RATE_SECONDS:
            self._marks.popleft()

    def as_json(self) -> dict[str, Any]:
        return {
            "predictions": self.predictions,
            "accuracy": self.accuracy,
            "rejected": self.rejections.count + self.dead_letters,
            "alerts": [alert for _, alert in self.alerts],
        }
