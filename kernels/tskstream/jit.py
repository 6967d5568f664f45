"""The decorators that make a function a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiler(fastmath: set[str] | bool) -> Callable[[Function], Function]:
    decorate = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=fastmath)
    return cast(Callable[[Function], Function], decorate)


kernel = _compiler(False)

# May reorder sums so that they vectorise. Full fastmath would also erase checks for NaN.
vector_kernel = _compiler({"reassoc", "contract", "nsz", "arcp"})
