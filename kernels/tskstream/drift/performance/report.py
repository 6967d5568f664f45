"""Puts the rates of the `performance` detector into words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tskstream.drift.episode import Report, ending
from tskstream.drift.wording import LISTED, listing, movement, percent
from tskstream.numerics.arrays import Ints32
from tskstream.numerics.structs import Struct, Structs

Change = dict[str, Any]


def report(episode: Struct, watched: Structs, recent: Ints32, classes: Sequence[str]) -> Report:
    """`recent` is a ring of the last events, each as twice its class, plus 1 if it was missed."""
    details: dict[str, Any] = {}
    if episode["firing"]:
        opening = "The model got worse"
        changes = _rises(int(episode["seen"]), watched, recent)
    else:
        involved, details["outcome"] = ending(episode, watched)
        back = details["outcome"] == "recovered"
        opening = "The model is back to normal" if back else "The model has a new normal"
        changes = {
            index: {
                "before": float(watched[index]["before"]),
                "after": float(watched[index]["now"]),
            }
            for index in np.flatnonzero(involved).tolist()
        }

    def rank(index: int) -> tuple[bool, float]:
        """The error, then the classes with the most mistakes beyond their usual ones."""
        change = changes[index]
        return index > 0, (change["before"] - change["after"]) * change.get("events", 1)

    phrases: list[str] = []
    named = []
    for index in sorted(changes, key=rank):
        change, subject = changes[index], "the error"
        if index:
            change = {**change, "before": 1 - change["before"], "after": 1 - change["after"]}
            named.append({"name": classes[index - 1], **change})
            subject = f"the recall of {classes[index - 1]}"
        else:
            details["error"] = change
        figures = percent(change["before"]), percent(change["after"])
        phrase = f"{subject} {movement(*figures, details.get('outcome') == 'recovered')}"
        if "events" in change and not phrases:
            phrase += f" over {'its' if index else 'the'} last {change['events']:,} events"
        phrases.append(phrase)
    details["classes"] = named[:LISTED]
    return Report(f"{opening}: {listing(phrases, 'class', 'classes')}.", [], details)


def _rises(seen: int, watched: Structs, recent: Ints32) -> dict[int, Change]:
    """Each raised rate and, if the error is one, the classes that its extra mistakes fell on."""
    changes = {}
    if watched[0]["moved"]:
        length = min(int(watched[0]["length"]), len(recent))
        codes = recent[np.arange(seen - length + 1, seen + 1) % len(recent)]
        counts = np.bincount(codes, minlength=2 * (len(watched) - 1)).reshape(-1, 2)
        for index, (right, wrong) in enumerate(counts.tolist(), 1):
            # The smallest test looks furthest back, so its usual rate is from before the rise.
            before, events = float(watched[index]["usual"][0]), right + wrong
            if wrong - before * events >= max(2, (before * (1 - before) * events) ** 0.5):
                changes[index] = {"before": before, "after": wrong / events, "events": events}
    for index in np.flatnonzero(watched["moved"]).tolist():
        before, after, events = watched[index][["before", "after", "length"]].item()
        changes[index] = {"before": before, "after": after, "events": int(events)}
    return changes
