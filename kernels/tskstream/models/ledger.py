"""A bounded record of learnt events, so that one can be retracted by its id."""

import numpy as np

from tskstream.numerics.arrays import Floats, Ints, State, padded


class Ledger:
    """A ring of the latest events that had an id. An id of 0 marks an empty place."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._added = capacity, 0
        self._ids = np.zeros(0, np.int64)
        self._rows = np.zeros((0, 2))  # class, weight, then the columns

    def add(self, ids: Ints, X: Floats, y: Ints, weights: Floats) -> None:
        chosen = np.flatnonzero((ids != 0) & (weights > 0))
        places = (self._added + np.arange(len(chosen)))[-self._capacity :] % self._capacity
        self._added += len(chosen)
        chosen = chosen[-self._capacity :]
        size = min(self._capacity, 1 << self._added.bit_length())
        if self._rows.shape != (size, 2 + X.shape[1]):
            self._ids = padded(self._ids, (size,))
            self._rows = padded(self._rows, (size, 2 + X.shape[1]), np.nan)
        self._ids[places] = ids[chosen]
        self._rows[places] = np.column_stack((y[chosen], weights[chosen], X[chosen]))

    def find(self, event_id: int) -> int | None:
        """The place of the latest event with this id."""
        places = np.flatnonzero(self._ids == event_id)
        if not event_id or not len(places):
            return None
        return int(places[((places - self._added) % self._capacity).argmax()])

    def event(self, place: int) -> tuple[Floats, int, float]:
        """Its columns, class and weight."""
        row = self._rows[place]
        return row[2:], int(row[0]), float(row[1])

    def remove(self, place: int) -> None:
        self._ids[place], self._rows[place] = 0, np.nan

    def state(self) -> State:
        return {"added": self._added, "ids": self._ids, "rows": self._rows}

    def load(self, state: State) -> None:
        self._added, self._ids, self._rows = state["added"], state["ids"], state["rows"]
