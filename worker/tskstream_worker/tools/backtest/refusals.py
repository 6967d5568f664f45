"""Tables and flags on which a backtest's figures would mean nothing."""

from collections import Counter

import numpy as np

from tskstream.batches.events import NO_LABEL, label_text
from tskstream.batches.faults import quoted
from tskstream.batches.texts import Texts
from tskstream_worker.errors import Fatal
from tskstream_worker.settings import Settings
from tskstream_worker.tools.backtest.delay import Delay
from tskstream_worker.tools.backtest.trial import Trial
from tskstream_worker.tools.tables.page import Page
from tskstream_worker.tools.tables.table import Table

_MOST_COUNTED = 100_000  # distinct labels
_FEWEST_ROWS, _MOST_FRACTIONS = 50, 20
_LARGEST_REMAINDER = 0.1  # share of rows whose label is not among the commonest max_classes
_NEARLY_ALL = 0.9


class LabelCensus:
    def __init__(self, table: Table, settings: Settings) -> None:
        self._column, self._settings = quoted(table.plan.roles["label"]), settings
        self._counts = Counter[str]()

    def see(self, page: Page) -> None:
        codes, labels = np.asarray(page.events.label), page.events.labels
        counts = np.bincount(codes[codes != NO_LABEL], minlength=len(labels)).tolist()
        for label, count in zip(map(label_text, labels), counts, strict=True):
            if count:
                self._counts[label] += count
        if len(self._counts) > _MOST_COUNTED:
            raise self._not_classes()

    def check(self) -> None:
        counts, settings = self._counts, self._settings
        rows, numbers = counts.total(), Texts(counts).numbers
        fitting = sum(count for _, count in counts.most_common(settings.features.max_classes))
        if (
            rows - fitting > _LARGEST_REMAINDER * rows
            or _FEWEST_ROWS <= rows < 2 * len(counts)
            or (numbers % 1 > 0).sum() > _MOST_FRACTIONS
        ):
            raise self._not_classes()
        positive, default = settings.positive_label, settings.join.default_label
        known = [*counts, *([] if default is None else [label_text(default)])]
        if positive is not None and counts and positive not in known:
            commonest = ", ".join(quoted(label) for label, _ in counts.most_common(5))
            raise Fatal(
                f"positive_label={quoted(positive)} is no label in {self._column}, whose "
                f"commonest are {commonest}: set it to one of its labels"
            )

    def _not_classes(self) -> Fatal:
        return Fatal(
            f"{self._column} has {len(self._counts):,} different values in "
            f"{self._counts.total():,} rows, like a quantity or an id. tskstream predicts classes, "
            f"up to features.max_classes={self._settings.features.max_classes}: group the values "
            "into a few, or give another --label"
        )


def check_delay(table: Table, delay: Delay) -> None:
    if not delay.duration and delay.length and delay.length + 1 >= len(table):
        raise _no_label_in_time(f"--delay is {delay}, and the table has only {len(table):,}")


def check_outcome(table: Table, trial: Trial) -> None:
    if (rejected := trial.rejections.count) > _NEARLY_ALL * len(table):
        reason = max(trial.rejections.as_json(), key=lambda each: each["count"])["reason"]
        which = "every" if rejected == len(table) else "nearly every"
        raise Fatal(f"{which} row of {table.path} was rejected: {reason}")
    if trial.joining is None or trial.learnt_in_time or not trial.settings.learn:
        return
    if trial.joining.outcomes["late"]:
        raise _no_label_in_time(f"--delay {trial.delay} is over join.max_age")
    if trial.joining.outcomes["no_id"] and not trial.has_learnt:
        raise _no_label_in_time("join.max_age is set, and the rows have no id to be joined by")
    if trial.has_learnt:
        raise _no_label_in_time(f"labels take {trial.label_delay}, longer than the table lasts")


def _no_label_in_time(cause: str) -> Fatal:
    return Fatal(f"no label would be learnt before the last row is scored: {cause}")
