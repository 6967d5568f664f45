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
from tskstream.features.options import select
from tskstream.numerics.arrays import Bools, Floats, Ints
from tskstream.storage.files import SHARED
from tskstream_worker.codecs.alerts import Alert
from tskstream_worker.codecs.predictions import encode_predictions
from tskstream_worker.codecs.records import Outbox, Records
from tskstream_worker.runtime.start import load_start_model, warm_up
from tskstream_worker.settings import Settings
from tskstream_worker.settings.policy import JoinOptions
from tskstream_worker.tasks.base import ENDLESS, Given
from tskstream_worker.tasks.learner import Learner
from tskstream_worker.tasks.merger import AlertMerger
from tskstream_worker.tasks.serving import versions_in
from tskstream_worker.tools.backtest import baselines
from tskstream_worker.tools.backtest.delay import Delay
from tskstream_worker.tools.backtest.joining import Joining
from tskstream_worker.tools.backtest.scoreboard import Scoreboard, Verdicts
from tskstream_worker.tools.tables.page import Page
from tskstream_worker.tools.tables.rejections import Rejections

LINEAGE = "backtest"


class Trial:
    def __init__(
        self,
        settings: Settings,
        rows: int,
        delay: Delay,
        has_times: bool,
        predictions: BinaryIO | None = None,
    ) -> None:
        is_late = bool(delay.length or (settings.join.default_label is not None and has_times))
        explain = settings.explain and predictions is not None
        own: dict[str, Any] = {"predict_labelled": not is_late, "explain": explain}
        own["keys"] = settings.keys.model_copy(update={"expire_after": None})
        if not has_times:  # ages mean nothing without them
            own["join"] = JoinOptions()
        self._default_label = settings.join.default_label
        self.settings = settings = settings.model_copy(update=own)
        self.delay, self._predictions = delay, predictions
        self.learner, self._merger = Learner(settings, lineage=LINEAGE), AlertMerger(settings)
        self._given, self._out = Given(load_start_model(settings)), Outbox()
        self.joining = Joining(settings, delay, LINEAGE, self._learn) if is_late else None
        self.board, self.rejections = Scoreboard(rows, settings.positive_label), Rejections()
        self.alerts: list[tuple[int, Alert]] = []  # each with the row that the table had reached
        self._unplaced: list[Alert] = []
        self._baselines = baselines.Baselines(self.label_delay.length)
        self._keys: dict[str, int] = {}
        self._seen = Counter[str]()  # accepted rows, by key
        self._rows, self._events, self._seconds, self._now = rows, 0, 0.0, -ENDLESS
        self.learnt_in_time = 0  # labels, before the last row was scored
        warm_up(settings, joins=is_late)

    @property
    def label_delay(self) -> Delay:
        """With a default label, the join holds every label until its event's age is up."""
        join = self.settings.join
        return self.delay if join.default_label is None else Delay.parse(join.max_age or "", True)

    @property
    def has_learnt(self) -> bool:
        return any(model.version for model in self.learner.models.values())

    def feed(self, page: Page) -> None:
        rejected = dict(page.rejected)
        _, faults = select(page.events.rows, self.settings.features)
        if faults:
            rejected |= {int(page.numbers[row]): fault.detail for row, fault in faults.items()}
            page = page.take(np.delete(np.arange(len(page)), list(faults)))
        if len(page):
            times = self._steady_times(page)
            outcome = self._timed(self._play, page, times)
            clock = times if self.label_delay.duration else page.numbers
            rejected |= {int(page.numbers[r]): fault.detail for r, fault in outcome.faults.items()}
            self._judge(page, outcome.runs, clock)
        self.rejections.add(rejected)

    def finish(self) -> None:
        """Learn the labels that are still on their way."""
        if self.joining:
            self._timed(self.joining.finish)
            self._collect_alerts()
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
            **self._join_outcomes(),
            "rejections": self.rejections.as_json(),
            "alerts": [alert for _, alert in self.alerts],
        }

    def _join_outcomes(self) -> dict[str, Any]:
        if self.joining is None or not self.settings.join.max_age:
            return {}
        return {"joins": dict(+self.joining.outcomes)}

    def _steady_times(self, page: Page) -> Ints:
        """A row that is out of order has the latest time so far, since ages cannot fall."""
        if page.events.times is None:
            return page.numbers
        times = np.maximum.accumulate(np.maximum(page.events.times, self._now))
        self._now = int(times[-1])
        return times

    def _play(self, page: Page, times: Ints) -> Outcome:
        if not self.settings.join.max_age:
            page = replace(page, events=self._with_default(page.events))
        if self.joining:
            clock = times if self.delay.duration else page.numbers
            outcome = self.joining.play(page, clock, times, self._out)
        else:
            events = page.events
            if page.is_test is not None:
                events = replace(events, label=np.where(page.is_test, NO_LABEL, events.label))  # type: ignore[arg-type]
            outcome = self._learn(events)
        self.learnt_in_time += self._out.counts["learnt",]
        self._collect_alerts()
        return outcome

    def _with_default(self, events: Events) -> Events:
        """A row without a label has the default one, if there is such."""
        if self._default_label is None:
            return events
        assert events.label is not None
        label = np.where(events.label == NO_LABEL, len(events.labels), events.label)
        return replace(events, labels=[*events.labels, self._default_label], label=label)

    def _timed(self, work: Callable[..., Any], *arguments: Any) -> Any:
        began = time.process_time()
        result = work(*arguments)
        self._seconds += time.process_time() - began
        return result

    def _learn(self, events: Events) -> Outcome:
        return self.learner.learn(events, self._given, self._out)

    def _collect_alerts(self) -> None:
        out = self._out
        for signal in out.values("signals"):
            self._merger.hear(LINEAGE, orjson.loads(signal), out)
        self._unplaced += map(orjson.loads, out.values("drift"))
        self._out = Outbox()

    def _judge(self, page: Page, runs: list[Scored], clock: Ints) -> None:
        versions = versions_in(runs, len(page))
        if not (accepted := versions >= 0).any():
            return
        events = self._with_default(page.events)
        truth = self.board.numbered(events.labels)[events.label]
        shown = accepted if page.is_test is None else accepted & page.is_test
        taught = truth if page.is_test is None else np.where(page.is_test, NO_CLASS, truth)
        keys = self._key_numbers(page.events, accepted)
        guesses = np.empty((len(page), len(baselines.NAMES)), np.int64)
        guesses[accepted] = self._baselines.guess(clock[accepted], keys, taught[accepted])
        verdicts = Verdicts(page.numbers, truth, guesses, *self._answers(runs, truth))
        self.board.add(Verdicts(*(column[shown & (truth != NO_CLASS)] for column in verdicts)))
        self._events += int(shown.sum())
        self._place_alerts(page.numbers[accepted], keys, versions[accepted])
        if self._predictions:
            messages = self._messages(page, [run.take(shown[run.rows]) for run in runs])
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

    def _messages(self, page: Page, runs: list[Scored]) -> list[bytes]:
        zeros = np.zeros(len(page), np.int64)
        times = zeros if page.events.times is None else page.events.times
        records = Records(LINEAGE, zeros, page.numbers - 1, times, [], [])
        ids = list(map(orjson.dumps, page.ids))
        return encode_predictions(runs, records, ids, LINEAGE, self.settings).messages
