"""Keeps the metrics of the catalogue. The poll loop writes, and a scrape only copies."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, TypeAlias, get_args

import numpy as np
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from tskstream.batches.events import label_text
from tskstream.batches.faults import Reason
from tskstream.batches.outcome import NO_CLASS
from tskstream_worker.codecs.records import Judged, Outbox
from tskstream_worker.monitoring.catalogue import CATALOGUE

Gauges: TypeAlias = dict[tuple[str, ...], float]  # by (name, *label values)

MOST_CLASSES = 64  # that get a label of their own
_MEMORY = {"accuracy": 2000, "precision": 500, "recall": 500}
# Series that alert rules watch start at 0, or `increase` would miss their first step.
_FROM_ZERO = [
    *(
        (name,)
        for name, metric in CATALOGUE.items()
        if metric.kind == "counter" and not metric.labels
    ),
    *(("dead_letters", reason) for reason in get_args(Reason)),
    *(("alerts", kind, s) for kind in ("performance", "data") for s in ("firing", "resolved")),
    *(("joins", outcome) for outcome in ("joined", "evicted", "label_evicted")),
]


class Metrics(Collector):
    def __init__(self) -> None:
        self.counts = Counter[tuple[str, ...]](dict.fromkeys(_FROM_ZERO, 0))
        self.ready = False  # set at each scrape, since an outage freezes the other gauges
        self._gauges: Gauges = {}
        self._rolling: dict[tuple[str, ...], tuple[float, float]] = {}  # faded hits and trials
        self._classes: set[str] = set()
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self._commit_seconds = Histogram(
            "tskstream_commit_seconds", CATALOGUE["commit_seconds"].help, registry=self.registry
        )

    def count(self, name: str) -> None:
        self.counts[name,] += 1

    def record(self, out: Outbox, commit_seconds: float) -> None:
        self.counts.update(out.counts)
        self._commit_seconds.observe(commit_seconds)
        by_classes: dict[tuple[str, ...], list[Judged]] = {}
        for judged in out.judged:
            by_classes.setdefault(tuple(map(label_text, judged.classes)), []).append(judged)
        for names, alike in by_classes.items():
            predicted = np.concatenate([judged.predicted for judged in alike])
            truth = np.concatenate([judged.truth for judged in alike])
            self._judge(names, predicted[predicted != NO_CLASS], truth[predicted != NO_CLASS])

    def _judge(self, names: tuple[str, ...], predicted: Any, truth: Any) -> None:
        hits, chosen, actual = (
            np.bincount(classes, minlength=len(names)).tolist()
            for classes in (truth[predicted == truth], predicted, truth)
        )
        self._roll(("accuracy",), sum(hits), len(truth))
        for place, name in enumerate(names):
            if name in self._classes or len(self._classes) < MOST_CLASSES:
                self._classes.add(name)
                self._roll(("precision", name), hits[place], chosen[place])
                self._roll(("recall", name), hits[place], actual[place])

    def _roll(self, series: tuple[str, ...], hits: int, trials: int) -> None:
        if trials:
            old_hits, old_trials = self._rolling.get(series, (0.0, 0.0))
            fade = (1 - 1 / _MEMORY[series[0]]) ** trials
            self._rolling[series] = fade * old_hits + hits, fade * old_trials + trials

    def set_gauges(self, gauges: Gauges) -> None:
        self._gauges = dict(gauges)
        if ("models",) not in gauges:  # the learner has moved, and its figures with it
            self._rolling = {}

    def values(self) -> Gauges:
        rates = {series: hits / trials for series, (hits, trials) in self._rolling.copy().items()}
        return {**dict.copy(self.counts), **self._gauges, **rates, ("ready",): self.ready}

    def collect(self) -> Iterator[Any]:
        values = self.values()
        for name, metric in CATALOGUE.items():
            if metric.kind == "histogram":
                continue
            kind = CounterMetricFamily if metric.kind == "counter" else GaugeMetricFamily
            family = kind(f"tskstream_{name}", metric.help, labels=metric.labels)
            for series, value in values.items():
                if series[0] == name:
                    family.add_metric(series[1:], value)
            yield family
