"""The decorators that make a function a kernel."""

import atexit
import shutil
import tempfile
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# A NamedTuple's fields as a plain tuple, which the kernel names again. numba takes a microsecond to
# recognise a NamedTuple, or to return one, and that is a tenth of the cost of a single event.
Fields: TypeAlias = tuple[Any, ...]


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


def inlined(function: Function) -> Function:
    """Part of a kernel: merged into it, and free of reference counting, so it cannot allocate.

    No fastmath: a loop's vector and scalar forms would round differently, the arrays' addresses
    choose between them, and a model's discrete choices would magnify the difference.
    """
    decorate = register_jitable(_nrt=False, forceinline=True, fastmath=False, error_model="numpy")
    return cast(Function, decorate(function))


def inlined_kernel(function: Function) -> Function:
    """Also merged into its callers, but compiled like a whole kernel.

    ParaFIS learns 7% more slowly under `inlined`, which is the only reason for having both.
    """
    options = {"cache": True, "nogil": True, "error_model": "numpy", "forceinline": True}
    return cast(Function, numba.njit(**options)(function))
