"""What `tskstream feed` does."""

import time
from collections import deque
from collections.abc import Iterator

import numpy as np

from tskstream_worker.errors import Fatal
from tskstream_worker.feeding.messages import Messages, encode, taught, with_labels_attached
from tskstream_worker.feeding.pace import Pace
from tskstream_worker.feeding.sender import Sender
from tskstream_worker.kafka.clients import Clients
from tskstream_worker.kafka.cluster import Cluster, TopicPlan
from tskstream_worker.settings import Settings
from tskstream_worker.settings.schema import Role
from tskstream_worker.tables.rejections import Rejections
from tskstream_worker.tables.table import Table
from tskstream_worker.terminal import with_progress

_PIECE_ROWS = 500  # feedback is late by at most this many rows more than was asked


def feed_table(
    table: Table, settings: Settings, labels: str, delay: int, rate: float, partitions: int | None
) -> Iterator[str]:
    """`labels` is `attached`, `feedback` or `none`. Yields what there is to tell the user."""
    clients = Clients(settings)
    yield from table.plan.notes
    if labels == "attached" and "label" not in table.plan.roles:
        yield "The table has no column of labels, so every row is an event. --label names one."
    roles = {*settings.inputs, "feedback"} if labels == "feedback" else {*settings.inputs}
    yield from _create_topics(Cluster(clients), sorted(roles), partitions)
    sender, pace, rejections = Sender(clients), Pace(rate, _PIECE_ROWS), Rejections()
    late = deque[tuple[int, Messages]]()  # feedback, with the row that it follows
    for batch in with_progress(table, "Sending"):
        rejections.add(batch.rejected)
        for piece in pace.pieces(batch):
            time.sleep(pace.wait())
            pace.count(len(piece))
            if labels == "attached":
                for messages in with_labels_attached(piece, settings.fields):
                    sender.send(messages)
            else:
                sender.send(encode("events", piece, settings.fields))
            if labels == "feedback":
                feedback = encode(
                    "feedback", piece.take(np.flatnonzero(taught(piece))), settings.fields
                )
                late.append((piece.numbers[-1] + delay, feedback))
                while late and late[0][0] <= piece.numbers[-1]:
                    sender.send(late.popleft()[1])
    for _, feedback in late:
        sender.send(feedback)
    sender.flush()
    yield from rejections.sentences()
    if not sender.sent:
        raise Fatal(f"every row of {table.path} was rejected")
    for role, count in sorted(sender.sent.items()):
        yield f"Sent {count:,} message{'s' * (count != 1)} to {settings.topic(role)}."


def _create_topics(cluster: Cluster, roles: list[Role], partitions: int | None) -> Iterator[str]:
    cluster.connect()
    existing = [cluster.counts[role] for role in roles if role in cluster.counts]
    missing = [role for role in roles if role not in cluster.counts]
    plan = TopicPlan(partitions or (existing[0] if existing else 1), {})
    cluster.create(dict.fromkeys(missing, plan))
    for role in roles:
        topic, count = cluster.settings.topic(role), cluster.counts[role]
        if role in missing:
            yield f"Created {topic} with {plan}."
        elif partitions and count != partitions:
            yield f"{topic} exists, and keeps its {count} partition(s)."
