"""Puts the signals of the `data` detector into words, feature by feature."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tskstream.drift.data.alarms import describe, evidence
from tskstream.drift.data.levels import ALARM
from tskstream.drift.episode import Report, ending
from tskstream.drift.wording import LISTED, listing, movement, numbers, percent
from tskstream.features.columns import Column
from tskstream.numerics.structs import Struct, Structs

_NUMBER_MEASURES = ("mean", "spread", "missing")
_CATEGORY_MEASURES = ("share", "other_share", "missing")
_SUBJECTS = {"missing": "missing rate", "other_share": "share of new or rare values"}
_LARGEST_SCORE = 100.0  # which a constant gets for any move


def report(episode: Struct, signals: Structs, columns: Sequence[Column]) -> Report:
    firing = bool(episode["firing"])
    details: dict[str, Any] = {}
    if firing:
        # Signals on their way to an alarm are named too, such as a renamed feature's new column.
        runs = np.maximum(abs(signals["fast"]["evidence"]), abs(signals["slow"]["evidence"]))
        involved, opening = (signals["moved"] > 0) | (runs >= ALARM / 4), "The inputs moved"
    else:
        involved, details["outcome"] = ending(episode, signals)
        back = details["outcome"] == "recovered"
        opening = "The inputs are back to normal" if back else "The inputs have a new normal"
    changes = [
        _change(signals[index], columns[index // 3], index % 3, firing)
        for index in np.flatnonzero(involved).tolist()
    ]
    by_feature: dict[str, dict[str, Any]] = {}
    for change in sorted(changes, key=lambda change: -change["score"]):
        by_feature.setdefault(change["name"], change)
    features = list(by_feature.values())
    details["features_moved"] = len(features)
    recovered = details.get("outcome") == "recovered"
    phrases = listing([_phrase(change, recovered) for change in features], "feature", "features")
    return Report(f"{opening}: {phrases}.", features[:LISTED], details)


def _change(signal: Struct, column: Column, part: int, firing: bool) -> dict[str, Any]:
    if firing and evidence(signal):
        describe(signal)
    measure = (_CATEGORY_MEASURES if column.is_indicator else _NUMBER_MEASURES)[part]
    before, after, variance = (float(signal[name]) for name in ("before", "after", "variance"))
    if measure not in ("mean", "spread"):
        variance = (before + after) / 2 * (1 - (before + after) / 2)
    distance = abs(after - before)
    score = distance / max(math.sqrt(max(variance, 0)), distance / _LARGEST_SCORE, 1e-300)
    change = {"name": column.feature, "score": score, "measure": measure, "before": before}
    change["after"] = after if firing else float(signal["level"])
    if measure == "share":
        change["category"] = column.category
    return change


def _phrase(change: dict[str, Any], recovered: bool) -> str:
    name, measure = change["name"], change["measure"]
    if measure in ("mean", "spread"):
        figures = numbers(change["before"], change["after"])
    else:
        figures = percent(change["before"]), percent(change["after"])
    if measure == "share":
        name = Column(name, True, change["category"])
    return f"the {_SUBJECTS.get(measure, measure)} of {name} {movement(*figures, recovered)}"
