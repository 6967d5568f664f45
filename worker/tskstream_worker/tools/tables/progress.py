"""A progress bar over a table."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import MofNCompleteColumn, Progress

from tskstream_worker.tools.tables.page import Page
from tskstream_worker.tools.tables.table import Table
from tskstream_worker.tools.terminal import plain_console


@contextmanager
def with_progress(table: Table, doing: str) -> Iterator[Iterator[Page]]:
    """The table's pages, under a bar if standard error is a terminal."""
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

        def pages() -> Iterator[Page]:
            for page in table.pages():
                yield page
                bar.advance(task, len(page) + len(page.rejected))

        yield pages()
