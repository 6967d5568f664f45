"""What commands draw for people. Users' text is never markup, nor an escape sequence."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from tskstream_worker.tables.table import Batch, Table


def percent(share: float | None, places: int = 1) -> str:
    return "-" if share is None else f"{share:.{places}%}"


def plain_console(stderr: bool = False) -> Console:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def with_progress(table: Table, doing: str) -> Iterator[Iterator[Batch]]:
    """The table's batches, under a bar if standard error is a terminal."""
    console, columns = plain_console(stderr=True), Progress.get_default_columns()
    with Progress(
        *columns,
        MofNCompleteColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(doing, total=len(table))

        def batches() -> Iterator[Batch]:
            for batch in table.batches():
                yield batch
                bar.advance(task, len(batch) + len(batch.rejected))

        yield batches()
