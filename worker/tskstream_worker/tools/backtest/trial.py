"""One model on one table."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import orjson

from tskstream.batches.events import NO_LABEL, Events
from tskstream.batches.outcome import NO_CLASS, Outcome, Scored, decide
from tskstream.evaluation import LateLabels
from tskstream.features.options import select
from tskstream.models import model_type
from tskstream.numerics.arrays import Bools, Floats, Ints
from tskstream.storage.files import SHARED
from tskstream_worker.codecs.alerts import Alert
from tskstream_worker.codecs.predictions import encode_predictions
from tskstream_worker.codecs.records import Outbox, Records
from tskstream_worker.runtime.start import load_start_model, warm_up
from tskstream_worker.settings import Settings
from tskstream_worker.tasks.learner import Learner
from tskstream_worker.tasks.merger import AlertMerger
from tskstream_worker.tools.backtest import baselines
from tskstream_worker.tools.backtest.delay import Delay
from tskstream_worker.tools.backtest.scoreboard import Scoreboard, Verdicts
from tskstream_worker.tools.tables.rejections import Rejections
from tskstream_worker.tools.tables.table import Page

LINEAGE = "backtest"


class Trial:
    def __init__(
        self,
        settings: Settings,
        rows: int,
        delay: Delay,
        predictions: BinaryIO | None = None,
    ) -> None:
        explain = settings.explain and predictions is not None
        settings = settings.model_copy(update={"predict_labelled": True, "explain": explain})
        self.settings, self.delay, self._predictions = settings, delay, predictions
        self.learner, self._pager = Learner(settings, lineage=LINEAGE), AlertMerger(settings)
        self.learner.start_with(load_start_model(settings))
        self.board, self.rejections = Scoreboard(rows, settings.positive_label), Rejections()
        self.alerts: list[tuple[int, Alert]] = []  # each with the row that the table had reached
        self._unplaced: list[Alert] = []
        self._late = LateLabels(self._learn, model_type(settings.model.kind).views, delay.length)
        self._baselines = baselines.Baselines(delay.length)
        self._keys: dict[str, int] = {}
        self._seen = Counter[str]()  # accepted rows, by key
        self._rows, self._events, self._seconds, self._now = rows, 0, 0.0, -(2**62)
        warm_up(settings)

    def feed(self, batch: Page) -> None:
        rejected = dict(batch.rejected)
        _, faults = select(batch.events.rows, self.settings.features)
        if faults:
            rejected |= {int(batch.numbers[row]): fault.detail for row, fault in faults.items()}
            batch = batch.take(np.delete(np.arange(len(batch)), list(faults)))
        if len(batch):
            events, clock = batch.events, self._clock(batch)
            if batch.is_test is not None:
                assert events.label is not None
                events = replace(events, label=np.where(batch.is_test, NO_LABEL, events.label))
            outcome = self._timed(self._late.feed, events, clock)
            rejected |= {int(batch.numbers[r]): fault.detail for r, fault in outcome.faults.items()}
            self._judge(batch, outcome.runs, clock)
        self.rejections.add(rejected)

    def finish(self) -> None:
        """Learn the labels that are still on their way."""
        self._timed(self._late.finish)
        self.alerts += [(self._rows, alert) for alert in self._unplaced]
        self.alerts.sort(key=lambda pair: pair[0])

    def result(self) -> dict[str, Any]:
        return {
            "model": self.settings.model.kind,
            "rows": self._rows,
            "events": self._events,
            "rejected": self.rejections.count,
            "delay": self.delay.duration or self.delay.length,
            **self.board.figures(),
            "events_per_cpu_second": round(self._seen.total() / max(self._seconds, 1e-6)),
            "rejections": self.rejections.as_json(),
            "alerts": [alert for _, alert in self.alerts],
        }

    def _clock(self, batch: Page) -> Ints:
        if not self.delay.duration:
            return batch.numbers
        assert batch.events.times is not None
        clock = np.maximum.accumulate(np.maximum(batch.events.times, self._now))
        self._now = int(clock[-1])
        return clock

    def _timed(self, work: Callable[..., Any], *arguments: Any) -> Any:
        began = time.process_time()
        result = work(*arguments)
        self._seconds += time.process_time() - began
        return result

    def _learn(self, events: Events) -> Outcome:
        out = Outbox()
        outcome = self.learner.learn(events, out)
        for signal in out.values("signals"):
            self._pager.hear(LINEAGE, orjson.loads(signal), out)
        self._unplaced += map(orjson.loads, out.values("drift"))
        return outcome

    def _judge(self, batch: Page, runs: list[Scored], clock: Ints) -> None:
        assert batch.events.label is not None
        versions = np.full(len(batch), -1)
        for run in runs:
            versions[run.rows] = run.versions
        if not (accepted := versions >= 0).any():
            return
        truth = self.board.numbered(batch.events.labels)[batch.events.label]
        shown = accepted if batch.is_test is None else accepted & batch.is_test
        taught = truth if batch.is_test is None else np.where(batch.is_test, NO_CLASS, truth)
        keys = self._key_numbers(batch.events, accepted)
        guesses = np.empty((len(batch), len(baselines.NAMES)), np.int64)
        guesses[accepted] = self._baselines.guess(clock[accepted], keys, taught[accepted])
        verdicts = Verdicts(batch.numbers, truth, guesses, *self._answers(runs, truth))
        self.board.add(Verdicts(*(column[shown & (truth != NO_CLASS)] for column in verdicts)))
        self._events += int(shown.sum())
        self._place_alerts(batch.numbers[accepted], keys, versions[accepted])
        if self._predictions:
            messages = self._messages(batch, [run.take(shown[run.rows]) for run in runs])
            self._predictions.write(b"\n".join([*messages, b""]))

    def _answers(self, runs: list[Scored], truth: Ints) -> tuple[Ints, Floats, Floats, Floats]:
        """The predicted class, and the probabilities of it, the true class and the positive one."""
        policy, predicted = self.settings, np.full(len(truth), NO_CLASS)
        confidence, of_truth, of_positive = np.zeros((3, len(truth)))
        for run in (run for run in runs if run.classes):
            classes, shares = self.board.numbered(run.classes), run.scores[:, 0]
            positive = self.board.classes.get(policy.positive_label or "", NO_CLASS)
            chosen = decide(shares, run.classes, policy.positive_label, policy.threshold)
            predicted[run.rows], shares = classes[chosen], np.nan_to_num(shares)
            confidence[run.rows] = shares[np.arange(len(shares)), chosen]
            of_truth[run.rows] = (shares * (classes[:-1] == truth[run.rows, None])).sum(1)
            of_positive[run.rows] = shares @ (classes[:-1] == positive)
        return predicted, confidence, of_truth, of_positive

    def _key_numbers(self, events: Events, accepted: Bools) -> Ints:
        if events.key is None:
            return np.full(accepted.sum(), self._keys.setdefault(SHARED, 0))
        used, codes = np.unique(events.key[accepted], return_inverse=True)
        known = self._keys
        return np.array([known.setdefault(events.keys[k], len(known)) for k in used])[codes]

    def _place_alerts(self, numbers: Ints, keys: Ints, versions: Ints) -> None:
        """An alert counts its own key's events: all of them if it is about data, else labels."""
        for alert in self._unplaced:
            key = alert["key"] or SHARED
            own = np.flatnonzero(keys == self._keys.get(key))
            place = int(np.searchsorted(versions[own], alert["model_version"]))
            if alert["kind"] == "data":
                place = alert["events_seen"] - self._seen[key] - 1
            self.alerts.append((int(numbers[own[place] if 0 <= place < len(own) else -1]), alert))
        self._unplaced = []
        self._seen.update(dict(zip(self._keys, np.bincount(keys).tolist(), strict=False)))

    def _messages(self, batch: Page, runs: list[Scored]) -> list[bytes]:
        zeros = np.zeros(len(batch), np.int64)
        times = zeros if batch.events.times is None else batch.events.times
        records = Records(LINEAGE, zeros, batch.numbers - 1, times, [], [])
        ids = list(map(orjson.dumps, batch.ids))
        return encode_predictions(runs, records, ids, LINEAGE, self.settings).messages
