"""Cuts pages into pieces, and lets them go at a steady rate."""

import time
from collections.abc import Iterator

from tskstream_worker.tools.tables.page import Page

_PIECES_A_SECOND = 20


class Pace:
    def __init__(self, rate: float, most_rows: int) -> None:
        """Rows a second, or 0 for no limit."""
        self._rate, self._due = rate, 0.0
        self._size = max(1, int(min(most_rows, rate / _PIECES_A_SECOND or most_rows)))

    def pieces(self, page: Page) -> Iterator[Page]:
        return (page.take(slice(n, n + self._size)) for n in range(0, len(page), self._size))

    def wait(self) -> float:
        """Seconds until the next piece is due."""
        return max(0, self._due - time.monotonic())

    def count(self, rows: int) -> None:
        """Time lost in a stall is not made up in a burst."""
        if self._rate:
            self._due = max(self._due, time.monotonic() - 1 / _PIECES_A_SECOND) + rows / self._rate
