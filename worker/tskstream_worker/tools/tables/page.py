"""As many of a table's rows as are read at once."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tskstream.batches.events import Events
from tskstream.batches.rows import Rows
from tskstream.batches.texts import factorise
from tskstream.numerics.arrays import Bools, Floats, Ints
from tskstream_worker.codecs.ids import key_text
from tskstream_worker.codecs.records import pick
from tskstream_worker.tools.tables.plan import TablePlan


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

    def mark(self, roles: dict[str, Any]) -> Self:
        """Gives the rows the times, keys and split that are among these columns."""
        self.events.times = roles["time"].astype(np.int64) if "time" in roles else None
        if "key" in roles:
            keys, self.events.key = factorise(roles["key"].tolist())
            self.events.keys = [key_text(key.encode()) for key in keys]
        self.is_test = roles["split"].astype(bool) if "split" in roles else None
        return self


def typed_page(plan: TablePlan, cells: Any, numbers: Ints) -> Page:
    """From rows of the plan's query."""
    flawed = cells[:, 0].astype(bool)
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
    return Page(events, numbers, roles.get("id", numbers).tolist(), None, rejected).mark(roles)


def _as_numbers(cells: Any) -> Floats:
    """An infinity is missing, as it is in a message."""
    numbers = cells.astype(float)
    return np.where(np.isinf(numbers), np.nan, numbers)
