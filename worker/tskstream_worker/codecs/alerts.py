"""Drift messages."""

import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import orjson

from tskstream.batches.events import label_text
from tskstream.batches.faults import quoted
from tskstream.batches.outcome import Scored
from tskstream.drift.finding import Finding
from tskstream.storage.files import SHARED
from tskstream_worker.codecs.records import Outbox

Alert = dict[str, Any]

# Classes met in a model's first events are the stream's own, and no news.
_SETTLED = 100
_WARNINGS = ("performance", "data")


class Origin(NamedTuple):
    """Who raises an alert, and about which model."""

    name: str | None  # the deployment
    lineage: str  # the task's
    partition: int | None
    model_id: str


def alert_id(*place: object) -> str:
    return hashlib.blake2b(orjson.dumps(place), digest_size=12).hexdigest()


def make_alert(
    finding: Finding, origin: Origin, key: str, born: int, time: int | None, version: int
) -> Alert:
    is_warning = finding.kind in _WARNINGS
    episode = alert_id(origin.lineage, key, born, finding.kind, finding.began)
    return {
        "id": alert_id(episode, finding.status),
        "episode": episode,
        "status": finding.status if is_warning else None,
        "kind": finding.kind,
        "severity": "warning" if is_warning else "info",
        "time": time,
        "name": origin.name,
        "key": None if key == SHARED else key,
        "partition": origin.partition,
        "model_id": origin.model_id,
        "model_version": version,
        "events_seen": finding.events_seen,
        "summary": finding.summary,
        "features": finding.features,
        "details": finding.details,
    }


def closing(firing: Alert, time: int | None, summary: str) -> Alert:
    """Resolves an episode that its detector will not."""
    return resolving(firing, firing | {"time": time, "summary": summary, "details": {}})


def resolving(firing: Alert, alert: Alert) -> Alert:
    """`alert`, as the end of the episode that `firing` began."""
    episode = firing["episode"]
    return alert | {"id": alert_id(episode, "resolved"), "episode": episode, "status": "resolved"}


def publish(alert: Alert, out: Outbox) -> None:
    key = alert["key"] if alert["key"] is not None else alert["kind"]
    out.send("drift", key.encode(), orjson.dumps(alert))
    out.counts["alerts", alert["kind"], alert["status"] or "info"] += 1


def raise_alert(alert: Alert, source: str, out: Outbox) -> None:
    """Many tasks may see the same shift in the data, so those alerts go by way of the merger."""
    if alert["kind"] == "data":
        out.send("signals", source.encode(), orjson.dumps(alert))
    else:
        publish(alert, out)


def model_changes(run: Scored) -> Iterator[Finding]:
    """New classes and split rules."""
    classes = run.classes if run.new_class is None else (*run.classes, run.new_class)
    if run.new_class is not None and (seen := int(run.versions[0]) + 1) > _SETTLED:
        summary = (
            f"The class {quoted(label_text(run.new_class))} appeared after {seen - 1:,} labelled "
            f"events, taking the classes from {len(run.classes)} to {len(classes)}."
        )
        yield Finding(0, "new_class", "firing", seen, seen, summary, [], {"class": run.new_class})
    for split in run.splits:
        seen, label = int(run.versions[split.row]) + 1, classes[split.class_index]
        sizes = np.nan_to_num(np.abs(split.shift))
        features = [
            {
                "name": str(run.columns[j]),
                "score": float(sizes[j]),
                "before": float(split.before[j]),
                "after": float(split.after[j]),
            }
            for j in np.argsort(-sizes, kind="stable")[:3]
            if sizes[j] > 0
        ]
        moves = ", ".join(
            f"{f['name']} from {f['before']:.4g} to {f['after']:.4g}" for f in features
        )
        summary = (
            f"Rule {split.rule} of class {quoted(label_text(label))} split off rule "
            f"{split.new_rule} as its events moved: {moves or 'no feature stands out'}."
        )
        details = {"rule": int(split.rule), "new_rule": int(split.new_rule), "class": label}
        yield Finding(split.row, "rule", "firing", seen, seen, summary, features, details)
