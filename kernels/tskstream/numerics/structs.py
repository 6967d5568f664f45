"""Arrays of records, which give kernels named fields. Every field is made of float64."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Struct: TypeAlias = Any
Structs: TypeAlias = NDArray[Any]


def struct_type(*numbers: str, **others: Any) -> np.dtype[Any]:
    """A record of `numbers`, and of `others` given as a record type or a vector's length."""
    fields: list[Any] = [(name, "f8") for name in numbers]
    for name, kind in others.items():
        fields.append((name, "f8", (kind,)) if isinstance(kind, int) else (name, kind))
    return np.dtype(fields, align=True)


def flat(records: Structs) -> NDArray[Any]:
    """The same memory as plain numbers, for saving. `.view(dtype)` turns them back."""
    return records.view(np.float64) if records.dtype.names else records
