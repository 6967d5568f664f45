"""One event that needs no encoding: its numbers, in the columns' order, are the model's row."""

from math import hypot
from operator import itemgetter
from struct import Struct
from typing import Any

import numpy as np

from tskstream.arrays import Floats
from tskstream.columns import LARGEST_INPUT, Column
from tskstream.encoding.options import LONGEST_NAME


class PlainReader:
    def __init__(self, columns: tuple[Column, ...], only_numbers: bool) -> None:
        self.columns = columns
        names = [column.feature for column in columns]
        # With one name, itemgetter gives no tuple; and a name of the greatest length may be cut.
        usable = only_numbers and len(names) > 1 and max(map(len, names)) < LONGEST_NAME
        self._values = itemgetter(*names) if usable else None
        self._shape, self._pack = (1, len(names)), Struct(f"{len(names)}d").pack_into

    def read(self, features: dict[Any, Any]) -> Floats | None:
        """None if a value is absent, extra, not a number, or in need of clamping."""
        if self._values is None or len(features) != len(self.columns) or type(features) is not dict:
            return None
        try:
            values = self._values(features)
            if not hypot(*values) <= LARGEST_INPUT:
                return None
        except (KeyError, TypeError, OverflowError):
            return None
        X = np.empty(self._shape)
        self._pack(X, 0, *values)  # type: ignore[arg-type]
        return X
