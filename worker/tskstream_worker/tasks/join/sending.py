"""Sends what a poll has joined to `labelled`, and counts what became of the rest."""

import numpy as np

from tskstream_worker.codecs.ids import bare
from tskstream_worker.codecs.records import Outbox, Output, pick
from tskstream_worker.codecs.served import encode_joined
from tskstream_worker.tasks.join.buffer import JoinBuffer
from tskstream_worker.tasks.join.matcher import Due


def send_joined(buffer: JoinBuffer, due: Due, partition: int, out: Outbox) -> None:
    count_outcomes(due, partition, out)
    if not due.labels:
        return
    keys: list[bytes] = []
    values: list[bytes] = []
    pieces = list(buffer.pieces(due.numbers))
    for segment, rows, places in pieces:
        (ids, own_keys), labels = segment.identities(rows), pick(due.labels, places)
        keys += own_keys or bare(ids)
        features, scores = segment.rows.take(rows), segment.scores[rows]
        values += encode_joined(ids, features, labels, segment.served_by, scores)
    back = np.argsort(np.concatenate([piece.places for piece in pieces]))
    partitions = np.full(len(back), partition)
    out.outputs.append(Output("labelled", partitions, pick(keys, back), pick(values, back)))


def count_outcomes(due: Due, partition: int, out: Outbox) -> None:
    out.counts.update({("joins", outcome): n for outcome, n in due.outcomes.items() if n})
    for outcome, limit in (("evicted", "max_events"), ("label_evicted", "max_early_labels")):
        if due.outcomes[outcome]:
            line = f"labels are being lost: join.{limit} was reached before join.max_age"
            out.warnings[line] = {"partition": partition, "in_this_poll": due.outcomes[outcome]}
