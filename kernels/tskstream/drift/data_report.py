"""Puts the signals of the `data` detector into words, feature by feature."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tskstream.columns import Column
from tskstream.drift.episode import Report
from tskstream.drift.records import Record, Records
from tskstream.drift.wording import LISTED, listing, numbers, percent

# A column's signals. For indicators, VALUE is the category's share, and SPREAD the share of the
# categories that have no column.
VALUE, SPREAD, MISSING = range(3)


def report(episode: Record, signals: Records, columns: Sequence[Column]) -> Report:
    firing = bool(episode["firing"])
    involved = signals["score"] > 0 if firing else signals["ended"] > episode["began"]
    changes = [
        _change(int(index), signals[index], columns, firing) for index in np.flatnonzero(involved)
    ]
    by_feature: dict[str, dict[str, Any]] = {}
    for change in sorted(changes, key=lambda change: -change["score"]):
        by_feature.setdefault(change["name"], change)
    features = list(by_feature.values())
    details: dict[str, Any] = {"features_moved": len(features)}
    opening = "The inputs moved"
    if not firing:
        back = bool(signals["back"][involved].all())
        details["outcome"] = "recovered" if back else "new_normal"
        opening = "The inputs are back to normal" if back else "The inputs have a new normal"
    summary = f"{opening}: {listing([_phrase(change) for change in features], 'moved')}."
    return Report(summary, features[:LISTED], details)


def _change(index: int, signal: Record, columns: Sequence[Column], firing: bool) -> dict[str, Any]:
    column, part = columns[index // 3], index % 3
    measures = ("share", "other_share") if column.is_indicator else ("mean", "spread")
    change = {
        "name": column.feature,
        "score": float(signal["score"]),
        "measure": (*measures, "missing")[part],
        "before": float(signal["before"]),
        "after": float(signal["after" if firing else "level"]),
    }
    if change["measure"] == "share":
        change["category"] = column.category
    return change


def _phrase(change: dict[str, Any]) -> str:
    name, measure = change["name"], change["measure"]
    if measure in ("mean", "spread"):
        before, after = numbers(change["before"], change["after"])
        return f"the {measure} of {name} went from {before} to {after}"
    subject = {
        "missing": f"the missing rate of {name}",
        "other_share": f"the share of new or rare values of {name}",
        "share": f"the share of {Column(name, True, change.get('category'))}",
    }[measure]
    return f"{subject} went from {percent(change['before'])} to {percent(change['after'])}"
