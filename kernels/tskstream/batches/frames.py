"""Python's own containers as Rows: arrays, data frames of pandas or Polars, and dicts."""

from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tskstream.batches.rows import Rows, positions

_JSON_TYPES = frozenset((float, int, bool, str, type(None)))


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def frame_rows(frame: Any, names: Sequence[str] | None) -> Rows:
    """The columns take `names` in order, or their positions as an array's do."""
    if len(set(frame.columns)) < len(frame.columns):
        raise ValueError("the columns of X must have distinct names")
    if not len(frame) or not len(frame.columns):
        raise ValueError(f"X must have at least one row and one column, and is {frame.shape}")
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes):
        return Rows.from_matrix(frame.to_numpy(float), names)
    return _column_rows([frame[name] for name in frame.columns], names)


def array_rows(X: NDArray[Any], names: Sequence[str] | None) -> Rows:
    return Rows.from_matrix(X, names) if X.dtype.kind in "biuf" else _column_rows(list(X.T), names)


def dict_rows(features: Mapping[Any, Any]) -> Rows:
    values = features.values()
    plain = values if _JSON_TYPES.issuperset(map(type, values)) else map(_plain, values)
    return Rows.from_features([dict(zip(map(str, features), plain, strict=True))])


def categorical_columns(X: Any, names: Sequence[str] | None) -> list[str]:
    """Those of a frame whose type says that they are categories, even if they hold numbers."""
    if not is_frame(X):
        return []
    pairs = zip(names or positions(len(X.columns)), X.dtypes, strict=True)
    return [name for name, dtype in pairs if str(dtype).lower().startswith(("categor", "enum"))]


def _column_rows(columns: list[Any], names: Sequence[str] | None) -> Rows:
    named = zip(names or positions(len(columns)), map(_values, columns), strict=True)
    rows = Rows.from_columns(dict(named))
    rows.is_array[:] = names is None
    return rows


def _values(column: Any) -> NDArray[Any]:
    """Numbers with NaN, or plain Python values with None."""
    values = np.asarray(column)
    if values.dtype.kind in "biuf":
        return values
    if values.dtype.kind in "mM":
        raise TypeError("X holds dates or durations: turn them into numbers, or drop them")
    values = values.astype(object)
    if hasattr(column, "isna"):
        values[np.asarray(column.isna())] = None
    if not _JSON_TYPES.issuperset(map(type, values)):
        values[:] = list(map(_plain, values))
    return values


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) in _JSON_TYPES:
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Number):
        return float(value)  # type: ignore[arg-type]
    if type(value).__name__ == "NAType":  # pandas' missing value, without importing pandas
        return None
    raise TypeError(
        "each value in the features argument must be a string, a number, a boolean or missing, "
        f"not {type(value).__name__}"
    )
