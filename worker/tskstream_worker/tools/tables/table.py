"""A table, read as often as needed, a batch at a time."""

import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import duckdb
import numpy as np

from tskstream.batches.events import Events
from tskstream.batches.rows import Rows
from tskstream.batches.texts import factorise
from tskstream.numerics.arrays import Bools, Floats, Ints
from tskstream_worker.codecs.records import pick
from tskstream_worker.errors import Fatal
from tskstream_worker.tools.tables.files import open_source
from tskstream_worker.tools.tables.plan import TablePlan, make_plan
from tskstream_worker.tools.tables.reading import Reading
from tskstream_worker.tools.tables.source import connect
from tskstream_worker.tools.terminal import printable

_BATCH_CELLS, _MOST_ROWS = 200_000, 10_000


@dataclass
class Page:
    """The rows that could be read, and why the others could not."""

    events: Events
    numbers: Ints  # of the rows, from 1, without the header and empty rows
    ids: list[Any]
    is_test: Bools | None  # with a split
    rejected: dict[int, str]  # by row number

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, chosen: Ints | slice) -> Self:
        is_test = None if self.is_test is None else self.is_test[chosen]
        events, ids = self.events.take(chosen), pick(self.ids, chosen)
        return type(self)(events, self.numbers[chosen], ids, is_test, {})


class Table:
    def __init__(self, path: Path, database: duckdb.DuckDBPyConnection, plan: TablePlan) -> None:
        self.path, self.plan, self._database = path, plan, database

    def __len__(self) -> int:
        return self.plan.rows

    def batches(self) -> Iterator[Page]:
        size = min(_MOST_ROWS, max(1, _BATCH_CELLS // len(self.plan.features)))
        with _explained(self.path):
            result, done = self._database.execute(self.plan.query), 0
        while True:
            with _explained(self.path):
                rows = result.fetchmany(size)
            if not rows:
                return
            yield self._batch(np.array(rows, object), np.arange(len(rows)) + done + 1)
            done += len(rows)

    def _batch(self, cells: Any, numbers: Ints) -> Page:
        plan, flawed = self.plan, cells[:, 0].astype(bool)
        rejected = dict(zip(numbers[flawed].tolist(), cells[flawed, 0].tolist(), strict=True))
        if rejected:
            cells, numbers = cells[~flawed], numbers[~flawed]
        roles = dict(zip(plan.roles, cells.T[1:], strict=False))
        features = zip(plan.features.items(), cells.T[1 + len(roles) :], strict=True)
        columns = {name: _as_numbers(c) if numeric else c for (name, numeric), c in features}
        labels = roles["label"].tolist() if "label" in roles else [None] * len(numbers)
        events = Events.labelled(Rows.from_columns(columns), labels)
        if "weight" in roles:
            events.weights = roles["weight"].astype(float)
        if "time" in roles:
            events.times = roles["time"].astype(np.int64)
        if "key" in roles:
            events.keys, events.key = factorise(roles["key"].tolist())
        is_test = roles["split"].astype(bool) if "split" in roles else None
        return Page(events, numbers, roles.get("id", numbers).tolist(), is_test, rejected)


def _as_numbers(cells: Any) -> Floats:
    """An infinity is missing, since no message could carry it."""
    numbers = cells.astype(float)
    return np.where(np.isinf(numbers), np.nan, numbers)


@contextmanager
def open_table(path: Path, reading: Reading) -> Iterator[Table]:
    """Goes through the file for its columns' types, so that a bad file fails before any work."""
    with tempfile.TemporaryDirectory(prefix="tskstream-") as scratch, connect() as database:
        with _explained(path):
            source = open_source(database, path, Path(scratch), reading)
            plan = make_plan(database, source, reading)
        yield Table(path, database, plan)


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
