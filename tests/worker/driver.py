"""Runs the real tasks on messages, with no broker."""

from collections import Counter, defaultdict

import numpy as np
import orjson

from tests.streams import as_bytes
from tskstream.storage.files import seal, unseal
from tskstream.storage.packing import pack, unpack
from tskstream_worker.codecs.records import Outbox, Records
from tskstream_worker.runtime.clock import steady
from tskstream_worker.settings import load_settings
from tskstream_worker.tasks.base import ENDLESS
from tskstream_worker.tasks.learner import Learner
from tskstream_worker.tasks.merger import AlertMerger
from tskstream_worker.tasks.scorer import Scorer

START = 1_700_000_000_000


def settings_from(values=None):
    pairs = {"name": "test", **(values or {})}
    return load_settings(None, [f"{key}={value}" for key, value in pairs.items()], {})


def probabilities(predictions, label="up"):
    return [p["probabilities"].get(label, np.nan) for p in predictions]


def reloaded(task, settings=None):
    """Another task, from a checkpoint of this one."""
    parts = {number: bytes(seal(part)) for number, part in task.parts().items()}
    fresh = type(task)(settings or task.settings, task.partition, task.lineage)
    fresh.load(unseal(bytes(seal(task.state()))), lambda number: unseal(parts[number]))
    return fresh


class Driver:
    def __init__(self, settings=None, scorers=1):
        self.settings = settings_from(settings)
        self.learner, self.merger = (
            Learner(self.settings, 0, "aa"),
            AlertMerger(self.settings, 0, "bb"),
        )
        self.scorers = [Scorer(self.settings, p, f"cc{p}") for p in range(scorers)]
        self.start_model = None
        self.sent, self.changes = defaultdict(list), defaultdict(list)
        self.judged, self._clocks = [], Counter()
        self.counts, self.warnings, self._offsets = Counter(), {}, Counter()

    def records(self, role, messages, keys=None, times=None, partition=0):
        count, first = len(messages), self._offsets[role, partition]
        self._offsets[role, partition] += count
        offsets = first + np.arange(count)
        times = START + (offsets if times is None else np.broadcast_to(times, count))
        clock = steady(times, self._clocks[role, partition], now=START + 10**11)
        self._clocks[role, partition] = clock[-1]
        keys = [key.encode() if isinstance(key, str) else key for key in keys or [None] * count]
        values = list(map(as_bytes, messages))
        return Records(
            self.settings.topic(role), offsets * 0 + partition, offsets, times, keys, values, clock
        )

    def poll(self, task, polled, time_reached=ENDLESS):
        out = Outbox()
        partner = self.learner if isinstance(task, Scorer) else self.scorers[0]
        given = partner.offer()._replace(start_model=self.start_model, time_reached=time_reached)
        self.changes[task.lineage].append(pack(task.process(polled, given, out)))
        self.counts += out.counts
        self.warnings |= out.warnings
        self.judged += out.judged
        for output in out.outputs:
            headers = output.headers or [None] * len(output.values)
            self.sent[output.role] += zip(output.keys, output.values, headers, strict=True)
        for output in out.outputs:
            reader = {"signals": self.merger, "labelled": self.learner}.get(output.role)
            if reader:
                records = self.records(output.role, output.values, list(output.keys))
                self.poll(reader, {output.role: records})

    def label(self, messages, **fields):
        self.poll(self.learner, {"labelled": self.records("labelled", messages, **fields)})
        return self

    def score(self, messages, partition=0, **fields):
        """The predictions for just these."""
        before = len(self.sent["predictions"])
        records = self.records("events", messages, partition=partition, **fields)
        self.poll(self.scorers[partition], {"events": records})
        return [orjson.loads(value) for _, value, _ in self.sent["predictions"][before:]]

    def give_feedback(self, messages, **fields):
        self.poll(self.scorers[0], {"feedback": self.records("feedback", messages, **fields)})

    def replayed(self, task, settings=None):
        """Another task, from the changelog of this one."""
        fresh = type(task)(settings or self.settings, task.partition, task.lineage)
        for change in self.changes[task.lineage]:
            fresh.replay(unpack(change))
        return fresh

    def messages(self, role):
        return [orjson.loads(value) for _, value, _ in self.sent[role]]

    @property
    def predictions(self):
        return self.messages("predictions")

    @property
    def alerts(self):
        return self.messages("drift")

    @property
    def refusals(self):
        return [
            (headers["reason"], headers["detail"]) for _, _, headers in self.sent["dead_letters"]
        ]

    @property
    def model(self):
        return self.learner.models[""]
