"""Sends what a poll has joined to `labelled`, and counts what became of the rest."""

import numpy as np

from tskstream.batches.faults import Fault
from tskstream_worker.codecs.dead_letters import LONGEST_VALUE, send_dead_letters
from tskstream_worker.codecs.ids import bare
from tskstream_worker.codecs.parsed import longer_than
from tskstream_worker.codecs.records import Outbox, Output, Records, pick
from tskstream_worker.codecs.served import encode_joined
from tskstream_worker.tasks.join.buffer import JoinBuffer
from tskstream_worker.tasks.join.matcher import Due

_TOO_LARGE = Fault("over_limit", f"with its label, the event is over {LONGEST_VALUE:,} bytes")


def send_joined(buffer: JoinBuffer, due: Due, topic: str, partition: int, out: Outbox) -> None:
    _count_outcomes(due, partition, out)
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
    if too_large := longer_than(LONGEST_VALUE, values, _TOO_LARGE):
        nowhere = np.full(len(values), -1)
        unsent = Records(topic, np.full(len(values), partition), nowhere, nowhere, keys, values)
        send_dead_letters(unsent, too_large, out)
        back = back[~np.isin(back, list(too_large))]
    partitions = np.full(len(back), partition)
    out.outputs.append(Output("labelled", partitions, pick(keys, back), pick(values, back)))


def _count_outcomes(due: Due, partition: int, out: Outbox) -> None:
    out.counts.update({("joins", outcome): n for outcome, n in due.outcomes.items() if n})
    for outcome, limit in (("evicted", "max_events"), ("label_evicted", "max_early_labels")):
        if due.outcomes[outcome]:
            line = f"labels are being lost: join.{limit} was reached before join.max_age"
            out.warnings[line] = {"partition": partition, "in_this_poll": due.outcomes[outcome]}
