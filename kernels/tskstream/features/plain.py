"""Reads the commonest kind of single event straight into a model's row.

A plain event has every feature and no other, with a number where one is expected and otherwise a
category that has been named. So it cannot be refused, and it teaches the schema nothing.

This is a second way to encode, kept for its speed: through the batch encoder, predicting and then
learning one event of 10 numbers takes over five times as long.
"""

import struct
from collections.abc import Callable
from math import hypot
from operator import itemgetter
from typing import Any

import numpy as np

from tskstream.batches.texts import hash_strings
from tskstream.features.columns import LARGEST_INPUT, Column
from tskstream.numerics.arrays import Floats, Ints


class PlainEncoder:
    def __init__(self, columns: tuple[Column, ...], category_hashes: Ints) -> None:
        self.columns = columns
        numeric = [column.feature for column in columns if not column.is_indicator]
        # A name that was made from a fraction is not the value that it stands for.
        is_exact = hash_strings([column.category or "" for column in columns]) == category_hashes
        places: dict[str, dict[str, int]] = {c.feature: {} for c in columns if c.is_indicator}
        for j, column in enumerate(columns):
            if column.category is not None and is_exact[j]:
                places[column.feature][column.category] = j
        names = {*numeric, *places}
        is_usable = len(names) == len(numeric) + len(places)  # no feature is of both types
        self._features = len(names) if is_usable and names else None
        self._numbers, self._places = _getter(numeric), list(places.items())
        self._shape = (1, len(columns))
        # Packing fills the indicators, which it takes for padding, with zeros.
        codes = "".join("8x" if column.is_indicator else "d" for column in columns)
        self._pack = struct.Struct(codes).pack_into

    def read(self, features: dict[Any, Any]) -> Floats | None:
        """None unless the event is plain."""
        if type(features) is not dict or len(features) != self._features:
            return None
        try:
            numbers = self._numbers(features)
            if not hypot(*numbers) <= LARGEST_INPUT:
                return None
            X = np.empty(self._shape)
            self._pack(X, 0, *numbers)  # type: ignore[arg-type]
            for name, place_of in self._places:
                X[0, place_of[features[name]]] = 1
        except (KeyError, TypeError, OverflowError):
            return None
        return X


def _getter(names: list[str]) -> Callable[[dict[Any, Any]], Any]:
    """itemgetter gives a tuple only for two names or more."""
    return itemgetter(*names) if len(names) > 1 else lambda features: [features[n] for n in names]
