"""In-place BLAS for kernels. numba's `@` always allocates and cannot accumulate.

Matrices are row-major with contiguous rows, so a leading corner of a larger array will do. BLAS
is column-major, and therefore sees each one transposed.
"""

from typing import Any

import llvmlite.binding
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from tskstream.numerics.arrays import Floats
from tskstream.numerics.jit import kernel


def _routine(name: str, arguments: int) -> Any:
    # Bound by symbol, because a ctypes pointer would keep its callers out of numba's cache.
    address = get_cython_function_address("scipy.linalg.cython_blas", name)
    llvmlite.binding.add_symbol(f"tskstream_{name}", address)
    return types.ExternalFunction(f"tskstream_{name}", types.void(*[types.voidptr] * arguments))


_dgemm = _routine("dgemm", 13)
_dtrsm = _routine("dtrsm", 11)
_PLAIN, _TRANSPOSED, _RIGHT, _UPPER, _UNIT = b"NTRUU"


@intrinsic  # type: ignore[untyped-decorator]
def _ref(_typing: Any, value: Any) -> Any:
    """The address of a copy of `value` on the stack: Fortran takes everything by reference."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(cgutils.alloca_once_value(builder, arguments[0]), cgutils.voidptr_t)

    return types.voidptr(value), generate


@kernel
def _stride(matrix: Floats) -> np.int32:
    return np.int32(max(1, matrix.shape[1], matrix.strides[0] // 8))


@kernel
def gemm(alpha: float, A: Floats, ta: bool, B: Floats, tb: bool, beta: float, C: Floats) -> None:
    """C = alpha A B + beta C, with A transposed if `ta` and B if `tb`."""
    _dgemm(
        _ref(np.uint8(_TRANSPOSED if tb else _PLAIN)),
        _ref(np.uint8(_TRANSPOSED if ta else _PLAIN)),
        _ref(np.int32(C.shape[1])),
        _ref(np.int32(C.shape[0])),
        _ref(np.int32(A.shape[0] if ta else A.shape[1])),
        _ref(alpha),
        B.ctypes,
        _ref(_stride(B)),
        A.ctypes,
        _ref(_stride(A)),
        _ref(beta),
        C.ctypes,
        _ref(_stride(C)),
    )


@kernel
def solve_unit_lower(L: Floats, B: Floats) -> None:
    """B = L⁻¹ B, reading only what is below L's diagonal and taking the diagonal as ones."""
    _dtrsm(
        _ref(np.uint8(_RIGHT)),
        _ref(np.uint8(_UPPER)),
        _ref(np.uint8(_PLAIN)),
        _ref(np.uint8(_UNIT)),
        _ref(np.int32(B.shape[1])),
        _ref(np.int32(B.shape[0])),
        _ref(1.0),
        L.ctypes,
        _ref(_stride(L)),
        B.ctypes,
        _ref(_stride(B)),
    )
