"""A table, read as often as needed, a page at a time."""

import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import duckdb
import numpy as np

from tskstream_worker.errors import Fatal
from tskstream_worker.tools.tables.files import open_source
from tskstream_worker.tools.tables.json_lines import json_pages, plan_json
from tskstream_worker.tools.tables.page import Page, typed_page
from tskstream_worker.tools.tables.plan import TablePlan
from tskstream_worker.tools.tables.planner import make_plan
from tskstream_worker.tools.tables.reading import Reading
from tskstream_worker.tools.tables.source import Cells, connect
from tskstream_worker.tools.terminal import printable

_PAGE_CELLS, _MOST_ROWS = 200_000, 10_000


@dataclass
class Table:
    path: Path
    plan: TablePlan
    _pages: Callable[[], Iterator[Page]]

    def __len__(self) -> int:
        return self.plan.rows

    def pages(self) -> Iterator[Page]:
        with _explained(self.path):
            yield from self._pages()


@contextmanager
def open_table(path: Path, reading: Reading) -> Iterator[Table]:
    """Goes through the file once, so that a bad file fails before any work."""
    with tempfile.TemporaryDirectory(prefix="tskstream-") as scratch, connect() as database:
        with _explained(path):
            source = open_source(database, path, Path(scratch), reading)
            if isinstance(source, Cells):
                plan = make_plan(database, source, reading)
                pages = partial(_typed_pages, database, plan)
            else:
                plan = plan_json(database, source, Path(scratch), reading)
                pages = partial(json_pages, database, source, plan, reading.settings, _MOST_ROWS)
        yield Table(path, plan, pages)


def _typed_pages(database: duckdb.DuckDBPyConnection, plan: TablePlan) -> Iterator[Page]:
    size = min(_MOST_ROWS, max(1, _PAGE_CELLS // len(plan.features)))
    result, done = database.execute(plan.query), 0
    while rows := result.fetchmany(size):
        yield typed_page(plan, np.array(rows, object), np.arange(len(rows)) + done + 1)
        done += len(rows)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (Fatal, OSError, EOFError, zlib.error, UnicodeError, duckdb.Error) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        if isinstance(error, UnicodeError) or "Invalid unicode" in str(error):
            cause = "it is not UTF-8 text: give its --encoding, such as cp1252"
        elif "Maximum line size" in str(error):
            cause = f"a row is over 2 MB ({cause})"
        cause = printable(cause.replace("Invalid Input Error: ", ""))
        raise Fatal(f"cannot read {path}: {cause}") from None
    except RuntimeError as error:  # which is how duckdb passes on Ctrl-C
        if "interrupted" in str(error):
            raise KeyboardInterrupt from None
        raise
