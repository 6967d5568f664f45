"""Finds the ways in which a table would make a model look better than it will be in service."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np

from tskstream.batches.events import NO_LABEL, label_text
from tskstream.batches.faults import quoted
from tskstream.batches.texts import Texts, hash_strings
from tskstream.numerics.arrays import Floats, Ints
from tskstream_worker.tools.tables.page import Page
from tskstream_worker.tools.tables.plan import TablePlan

_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_ROWS = 20_000, 1_000_000, 30
_TELLING = 0.85  # share of chance's mistakes that one feature alone removes
_RUNS = 0.25  # share of the majority baseline's mistakes that the last label removes
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|no|nr|number|index|key)$|^id[\W_])|[a-z]I[dD]$")


class Cautions:
    """Looks at rows drawn evenly from the whole table, with categories as hashes."""

    def __init__(self, plan: TablePlan) -> None:
        self._plan, self._rng = plan, np.random.default_rng(0)
        self._features = dict(plan.features)  # of JSON Lines, those in the first lines
        self._columns = {name: j for j, name in enumerate(Texts(plan.features).strings)}
        self._share = min(_SAMPLE_ROWS, _SAMPLE_CELLS / len(plan.features)) / plan.rows
        self._values: list[Floats] = []
        self._labels: list[Ints] = []
        self._newest, self._out_of_order = np.iinfo(np.int64).min, 0

    def see(self, page: Page) -> None:
        events = page.events
        if events.times is not None and len(events):
            newest = np.maximum.accumulate(np.maximum(events.times, self._newest))
            self._out_of_order += int((events.times < newest).sum())
            self._newest = newest[-1]
        is_drawn = self._rng.random(len(events)) < self._share
        events = events.take(np.flatnonzero(is_drawn & (np.asarray(events.label) != NO_LABEL)))
        rows = events.rows
        values = rows.number.copy()
        if len(rows.text):
            values[rows.text >= 0] = rows.texts.hashes[rows.text[rows.text >= 0]]
        columns = np.array([self._columns.get(name, -1) for name in rows.names.strings], int)
        grid = np.full((len(rows), len(self._features) + 1), np.nan)  # the last takes the others
        grid[np.repeat(np.arange(len(rows)), np.diff(rows.starts)), columns[rows.name]] = values
        self._values.append(grid)
        self._labels.append(hash_strings(list(map(label_text, events.labels)))[events.label])

    def notes(self, result: dict[str, Any]) -> Iterator[str]:
        values, labels = np.concatenate(self._values), np.concatenate(self._labels)
        features = self._features if len(labels) >= _FEWEST_ROWS else {}
        ids, telling = [], []
        for column, (name, is_numeric) in zip(values.T, features.items(), strict=False):
            if _is_id(name, is_numeric, column[~np.isnan(column)]):
                ids.append(name)
            if self._tells(column, labels):
                telling.append(name)
        if ids:
            yield (
                f"Like an id or a time, {_listed(ids)} is different in nearly every row, which "
                "tells nothing about a new event. Leave it out with features.ignored or --time."
            )
        if telling:
            yield (
                f"By itself, {_listed(telling)} nearly gives the label away. If it is not known "
                "when an event is scored, leave it out with features.ignored."
            )
        if self._out_of_order:
            yield (
                f"{self._out_of_order:,} rows are earlier than a row above them, so the model "
                f"has seen their future. Sort the table by {quoted(self._plan.roles['time'])}."
            )
        if "split" in self._plan.features:
            yield "The column 'split' is read as a feature. --split split would hold rows out."
        yield from _about_labels(result)

    def _tells(self, column: Floats, labels: Ints) -> bool:
        """Whether rows that are neighbours in this column have the same label, far past chance."""
        shuffled = self._rng.permutation(len(labels))  # or ties would keep the table's own runs
        ordered = labels[shuffled[np.argsort(column[shuffled], kind="stable")]]
        counts = np.unique(labels, return_counts=True)[1]
        by_chance = len(labels) - (counts**2).sum() / len(labels)
        return bool((ordered[1:] != ordered[:-1]).sum() < (1 - _TELLING) * by_chance)


def _is_id(name: str, is_numeric: bool, present: Floats) -> bool:
    if len(present) < _FEWEST_ROWS or len(np.unique(present)) < 0.9 * len(present):
        return False
    steps = np.diff(present)
    is_ordered = bool((steps >= 0).all() or (steps <= 0).all())
    is_code = bool(_ID_NAME.search(name) and (present == np.floor(present)).all())
    return not is_numeric or is_ordered or is_code


def _about_labels(result: dict[str, Any]) -> Iterator[str]:
    if not result["labelled"]:
        yield "No scored row has a label, so there is no accuracy to report."
        return
    last, commonest = result["no_change_accuracy"], result["majority_accuracy"]
    if not result["delay"] and last - commonest > max(_RUNS * (1 - commonest), 0.05):
        yield (
            f"Labels come in runs: repeating the last one is right {last:.0%} of the time. That "
            "helps only if each label is known before the next event. If not, give --delay."
        )
    spellings: dict[str, str] = {}
    for name in result["classes"]:
        plain = unicodedata.normalize("NFKC", name).casefold().strip().rstrip(".")
        if (other := spellings.setdefault(plain, name)) != name:
            yield f"The labels {quoted(other)} and {quoted(name)} look alike, but are two classes."
            break


def _listed(names: list[str]) -> str:
    shown = ", ".join(map(quoted, names[:5])) + f" and {len(names) - 5} more" * (len(names) > 5)
    return shown if len(names) == 1 else f"each of {shown}"
