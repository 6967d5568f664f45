"""What `tskstream feed` does."""

import time
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from tskstream.batches.faults import quoted
from tskstream_worker.errors import Fatal
from tskstream_worker.kafka.clients import Clients
from tskstream_worker.kafka.cluster import Cluster
from tskstream_worker.kafka.creation import TopicPlan
from tskstream_worker.settings import Settings
from tskstream_worker.settings.schema import Fields, Role
from tskstream_worker.tools.feed.messages import (
    Messages,
    encode,
    plainly_typed,
    taught,
    with_labels_attached,
)
from tskstream_worker.tools.feed.pace import Pace
from tskstream_worker.tools.feed.sender import Sender
from tskstream_worker.tools.tables.page import Page
from tskstream_worker.tools.tables.progress import with_progress
from tskstream_worker.tools.tables.rejections import Rejections
from tskstream_worker.tools.tables.roles import clashes
from tskstream_worker.tools.tables.table import Table

_PIECE_ROWS = 500  # feedback goes a piece at a time, so this bounds how much later than asked


def feed_table(
    table: Table, settings: Settings, labels: str, delay: int, rate: float, partitions: int | None
) -> Iterator[str]:
    """`labels` is `attached`, `feedback` or `none`. Yields what there is to tell the user."""
    _check_shape(settings.fields, table.plan.features)
    clients = Clients(settings)
    yield from table.plan.notes
    if labels == "attached" and "label" not in table.plan.roles:
        yield "The table has no column of labels, so every row is an event. --label names one."
    roles = {*settings.inputs, "feedback"} if labels == "feedback" else {*settings.inputs}
    yield from _create_topics(Cluster(clients), sorted(roles), partitions)
    sender, rejections = Sender(clients), Rejections()
    with with_progress(table, "Sending") as pages:
        if table.plan.example is None:  # JSON, whose values keep the types that they were given
            pages = (plainly_typed(page, table.plan.declared) for page in pages)
        pieces = _paced(pages, Pace(rate, _PIECE_ROWS), rejections)
        for messages in _messages(pieces, settings.fields, labels, delay):
            sender.send(messages)
    sender.flush()
    yield from rejections.sentences()
    if not sender.sent:
        raise Fatal(f"every row of {table.path} was rejected")
    for role, count in sorted(sender.sent.items()):
        yield f"Sent {count:,} message{'s' * (count != 1)} to {settings.topic(role)}."


def _check_shape(fields: Fields, features: Iterable[str]) -> None:
    if fields.features == ".":
        for part, name in clashes(fields, features).items():
            raise Fatal(
                f"in a flat record, a worker would take the feature {quoted(name)} for the {part}: "
                f"set fields.{part} to another name or to nothing, here and in the worker"
            )


def _paced(pages: Iterator[Page], pace: Pace, rejections: Rejections) -> Iterator[Page]:
    for page in pages:
        rejections.add(page.rejected)
        for piece in pace.pieces(page):
            time.sleep(pace.wait())
            pace.count(len(piece))
            yield piece


def _messages(
    pieces: Iterator[Page], fields: Fields, labels: str, delay: int
) -> Iterator[Messages]:
    late = deque[tuple[int, Messages]]()  # feedback, with the row that it follows
    for piece in pieces:
        if labels == "attached":
            yield from with_labels_attached(piece, fields)
        else:
            yield encode("events", piece, fields)
        if labels == "feedback":
            labelled, row = piece.take(np.flatnonzero(taught(piece))), int(piece.numbers[-1])
            late.append((row + delay, encode("feedback", labelled, fields)))
            while late and late[0][0] <= row:
                yield late.popleft()[1]
    yield from (feedback for _, feedback in late)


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
