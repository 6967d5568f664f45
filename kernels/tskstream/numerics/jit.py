"""The decorators that make a function a kernel."""

import atexit
import shutil
import tempfile
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _find_a_cache() -> None:
    """numba refuses to declare a kernel if neither the package nor the home can be written to."""
    try:
        numba.njit(cache=True)(_find_a_cache)
    except RuntimeError:
        numba.config.CACHE_DIR = tempfile.mkdtemp(prefix="tskstream-kernels-")
        atexit.register(shutil.rmtree, numba.config.CACHE_DIR, ignore_errors=True)


def _compiler(fastmath: set[str] | bool) -> Callable[[Function], Function]:
    decorate = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=fastmath)
    return cast(Callable[[Function], Function], decorate)


_find_a_cache()
kernel = _compiler(False)

# May reorder sums so that they vectorise. Full fastmath would also erase checks for NaN.
vector_kernel = _compiler({"reassoc", "contract", "nsz", "arcp"})
