"""Puts the rates of the `performance` detector into words."""

from collections.abc import Sequence

from tskstream.drift.episode import Report
from tskstream.drift.records import Record, Records
from tskstream.drift.wording import percent


def report(episode: Record, watched: Records, classes: Sequence[str]) -> Report:
    firing = bool(episode["firing"])
    index = int(watched["moved" if firing else "ended"].argmax())
    rate = watched[index]
    before, after = float(rate["before"]), float(rate["after" if firing else "last"])
    subject = f"The share of {classes[index - 1]} missed" if index else "The error"
    summary = f"{subject} went from {percent(before)} to {percent(after)}."
    return Report(summary, [], {"before": before, "after": after})
