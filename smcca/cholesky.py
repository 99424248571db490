"""Cholesky's factorisation by SciPy's LAPACK. SciPy's own wrappers hold the GIL, so threads would queue."""

from collections.abc import Callable
from ctypes import CFUNCTYPE, PYFUNCTYPE, byref, c_char_p, c_int, c_void_p, py_object, pythonapi
from functools import cache

import numpy as np
from scipy.linalg import cython_lapack

from smcca.arrays import Floats


def cholesky(matrix: Floats) -> Floats:
    """The factor, in the lower triangle. Raises LinAlgError unless the matrix is positive definite."""
    factor = matrix.T.copy("F")
    if _in_place("potrf", factor) or not np.isfinite(factor.trace()):
        raise np.linalg.LinAlgError("not positive definite")
    return factor


def is_positive_definite(matrix: Floats) -> bool:
    return not _in_place("potrf", matrix.T.copy("F"))


def to_inverse(factor: Floats) -> None:
    """Turn what `cholesky` gave into the lower triangle of the inverse."""
    _in_place("potri", factor)


def _in_place(name: str, matrix: Floats) -> int:
    """Run a routine on the lower triangle, and return its status."""
    n, status, kind = len(matrix), c_int(), {"f": "s", "d": "d"}[matrix.dtype.char]
    if matrix.shape != (n, n) or not matrix.flags.f_contiguous:  # LAPACK would go beyond its memory
        raise ValueError("not a square, column-major matrix")
    _routine(kind + name)(b"L", byref(c_int(n)), matrix.ctypes.data, byref(c_int(max(n, 1))), byref(status))
    return status.value


@cache
def _routine(name: str) -> Callable[..., None]:
    capsule = cython_lapack.__pyx_capi__[name]
    signature = PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", pythonapi))(capsule)
    address = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))
    return CFUNCTYPE(None, *[c_void_p] * 5)(address(capsule, signature))
