"""Every metric. docs/metrics.md is generated from this."""

from typing import Literal, NamedTuple


class Metric(NamedTuple):
    kind: Literal["counter", "gauge", "histogram"]
    help: str
    labels: tuple[str, ...] = ()


# Exposed as tskstream_<name>, and a counter as tskstream_<name>_total.
CATALOGUE = {
    "messages": Metric("counter", "Input messages committed.", ("topic",)),
    "predictions": Metric("counter", "Predictions published."),
    "learnt": Metric("counter", "Labelled events learnt."),
    "retractions": Metric("counter", "Events unlearnt."),
    "dead_letters": Metric("counter", "Messages refused.", ("reason",)),
    "tombstones": Metric("counter", "Messages without a value, which are skipped."),
    "missing_values": Metric("counter", "Values of known features that were absent or null."),
    "unknown_values": Metric("counter", "Values of features or categories that no model reads."),
    "alerts": Metric("counter", "Drift alerts published.", ("kind", "status")),
    "joins": Metric("counter", "What became of labels and of buffered events.", ("outcome",)),
    "keys_expired": Metric("counter", "Idle keys whose models were dropped."),
    "unwatched_events": Metric("counter", "Events of keys past the cap, not watched for drift."),
    "aborted_transactions": Metric("counter", "Commits that failed, and were done again."),
    "checkpoint_failures": Metric("counter", "Uploads that failed."),
    "commit_seconds": Metric("histogram", "Time from a transaction's start to its commit."),
    "ready": Metric("gauge", "1 while /readyz answers 200."),
    "lag": Metric("gauge", "Unread offsets in the partitions being read.", ("topic",)),
    "accuracy": Metric("gauge", "Over about the last 2,000 labels that this worker learnt."),
    "precision": Metric("gauge", "Over about the last 500 predictions of a class.", ("class",)),
    "recall": Metric("gauge", "Over about the last 500 labels of a class.", ("class",)),
    "positive_label_known": Metric(
        "gauge", "1 if a model learnt here has that class; 0 if none has, after 500 labels."
    ),
    "model_version": Metric("gauge", "Labelled events behind the models served here."),
    "model_staleness_seconds": Metric(
        "gauge", "How long the served model took to arrive from the learner; 0 beside it."
    ),
    "models": Metric("gauge", "Models that this worker learns."),
    "rules": Metric("gauge", "Rules in the served model; with `scope=key`, in a sample of them."),
    "tasks": Metric("gauge", "Tasks that this worker runs.", ("kind",)),
    "join_buffered_events": Metric("gauge", "Events kept for their labels."),
    "checkpoint_age_seconds": Metric("gauge", "Age of the oldest change that no checkpoint holds."),
    "changelog_bytes": Metric("gauge", "Changes that a recovery would replay."),
}
