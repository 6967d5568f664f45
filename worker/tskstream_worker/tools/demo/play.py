"""Sends a table through a staged deployment, and reads back all that comes of it."""

import time
from collections.abc import Callable, Generator, Iterator

import numpy as np

from tskstream_worker.errors import Fatal
from tskstream_worker.kafka.cluster import Partition
from tskstream_worker.kafka.reader import Reader
from tskstream_worker.settings.schema import Role
from tskstream_worker.tools.demo.stage import Stage
from tskstream_worker.tools.demo.tally import Tally
from tskstream_worker.tools.feed.messages import taught, with_labels_attached
from tskstream_worker.tools.feed.pace import Pace
from tskstream_worker.tools.feed.sender import Sender
from tskstream_worker.tools.tables.page import Page
from tskstream_worker.tools.tables.table import Table

# The mock broker keeps 5 MiB of a partition, so only this much may be on its way at once.
_WINDOW_BYTES = 2 << 20
_PIECES_IN_WINDOW = 4
_STALLED_SECONDS = 120
_OUTPUTS: tuple[Role, ...] = ("predictions", "dead_letters", "drift", "signals")


class Player:
    """Everything goes to partition 0, so that the worker meets the rows in the table's order."""

    def __init__(self, stage: Stage, tally: Tally) -> None:
        self._stage, self._tally = stage, tally
        self._sender = Sender(stage.clients, partition=0)
        self._reader = Reader(stage.clients, stage.cluster)
        self._reached = {Partition(role, 0): 0 for role in _OUTPUTS}
        self._reader.read(dict(self._reached))

    def play(self, table: Table, rate: float) -> Generator[None, None, None]:
        """Yields many times a second, for the caller to draw or to stop."""
        tally, stage = self._tally, self._stage
        try:
            yield from self._until(lambda: stage.worker.health.ready)
            left = tally.expected
            for page in table.pages():
                last = tally.expected
                tally.rejections.add(
                    {row: why for row, why in page.rejected.items() if row <= last}
                )
                left -= len(page) + len(page.rejected)
                yield from self._send(page.take(np.flatnonzero(page.numbers <= last)), rate)
                if left <= 0:
                    break
            self._sender.flush()
            yield from self._until(lambda: self._committed("labelled", "events") >= tally.sent)
            yield from self._read_to_end()
            yield from self._until(lambda: self._committed("signals") >= tally.signals)
            yield from self._read_to_end()
        finally:
            self._reader.close()

    def _send(self, page: Page, rate: float) -> Iterator[None]:
        tally, settings = self._tally, self._stage.clients.settings
        if not len(page):
            return
        window = self._window(page)
        pace = Pace(rate, window // _PIECES_IN_WINDOW)
        for piece in pace.pieces(page):
            yield from self._until(lambda: tally.unanswered < window and not pace.wait())
            pace.count(len(piece))
            for messages in with_labels_attached(piece, settings.fields):
                self._sender.send(messages)
            codes = np.asarray(piece.events.label)[taught(piece)].tolist()
            tally.expect(len(piece), list(map(piece.events.labels.__getitem__, codes)))
        yield from self._until(lambda: not pace.wait())

    def _window(self, page: Page) -> int:
        """In rows, from the most that a row's message or its prediction could take."""
        settings, rows = self._stage.clients.settings, page.events.rows
        cell = 24 + max(map(len, map(str.encode, rows.texts.strings)), default=0)
        sent = 100 + sum(len(name.encode()) + cell for name in rows.names.strings)
        sent += 2 * max(map(len, map(str, page.ids)))
        labels = list(map(str, page.events.labels[: settings.features.max_classes]))
        answered = 250 + sum(len(label) + 16 for label in labels) + 4000 * settings.explain
        return max(_PIECES_IN_WINDOW, _WINDOW_BYTES // max(sent, answered))

    def _committed(self, *roles: Role) -> float:
        values = self._stage.worker.metrics.values()
        return sum(values.get(("messages", role), 0) for role in roles)

    def _read_to_end(self) -> Iterator[None]:
        ends = self._stage.cluster.offsets(self._reached, "latest")
        yield from self._until(lambda: all(self._reached[p] >= end for p, end in ends.items()))

    def _until(self, condition: Callable[[], bool]) -> Iterator[None]:
        heard_at = time.monotonic()
        while not condition():
            if self._stage.running.done():
                self._stage.running.result()
            polled = self._reader.poll(10_000, 0.01)
            for partition, records in polled.records.items():
                self._tally.hear(partition.role, records)
                self._reached[partition], heard_at = int(records.offsets[-1]) + 1, time.monotonic()
            for partition, end in polled.ends.items():
                self._reached[partition] = max(self._reached[partition], end)
            if self._tally.unanswered and time.monotonic() - heard_at > _STALLED_SECONDS:
                raise Fatal(f"the demo's worker has not answered for {_STALLED_SECONDS} s")
            yield
