"""Puts the rates of the `performance` detector into words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tskstream.drift.episode import Report
from tskstream.drift.records import Record, Records
from tskstream.drift.recovery import describe
from tskstream.drift.wording import LISTED, listing, movement, percent

_SUSPECT = 300.0  # evidence at which a class is named beside a rise that is certain


def report(episode: Record, watched: Records, classes: Sequence[str]) -> Report:
    firing = bool(episode["firing"])
    details: dict[str, Any] = {}
    if firing:
        involved, opening = watched["moved"] > 0, "The model got worse"
        suspects = ~involved & (watched["evidence"].max(axis=1) > _SUSPECT)
        watched = watched.copy()
        for index in np.flatnonzero(suspects).tolist():
            describe(watched[index])
        involved |= suspects & (watched["after"] > watched["before"])
    elif (involved := watched["ended"] > episode["began"]).any():
        details["outcome"], opening = "new_normal", "The model has a new normal"
    else:
        involved = -watched["ended"] > episode["began"]
        details["outcome"], opening = "recovered", "The model is back to normal"
    recovered = details.get("outcome") == "recovered"

    # Classes with the most mistakes beyond their usual ones come first.
    extra = (watched["after"] - watched["before"]) * watched["length"]
    indexes = sorted(np.flatnonzero(involved).tolist(), key=lambda i: (i > 0, -extra[i]))
    changes, phrases = [], []
    for index in indexes:
        rate = watched[index]
        before, after = float(rate["before"]), float(rate["after" if firing else "now"])
        subject = f"the recall of {classes[index - 1]}" if index else "the error"
        if index:
            before, after = 1 - before, 1 - after
        change: dict[str, Any] = {"before": before, "after": after}
        phrase = f"{subject} {movement(percent(before), percent(after), recovered)}"
        if firing:
            change["events"] = round(float(rate["length"]))
            if index == indexes[0]:
                phrase += f" over {'its' if index else 'the'} last {change['events']:,} events"
        phrases.append(phrase)
        if index:
            changes.append({"name": classes[index - 1], **change})
        else:
            details["error"] = change
    details["classes"] = changes[:LISTED]
    return Report(f"{opening}: {listing(phrases, 'class', 'classes')}.", [], details)
