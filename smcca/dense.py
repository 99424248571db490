"""Products and inverses of large matrices. Products are cut into strips, which threads share."""

import numpy as np
from numba import types

from smcca.arrays import Floats, Ints
from smcca.cholesky import cholesky, to_inverse
from smcca.compiled import FLOATS, INTS, kernel
from smcca.threads import even_slices, row_chunks, thread_map

_STRIP = 200  # rows
_TILE = 32


@kernel([(types.float64[:, :],), (types.float32[:, :],)])
def mirror(matrix: Floats) -> None:
    """Copy the upper triangle onto the lower, a tile at a time."""
    p = len(matrix)
    for top in range(0, p, _TILE):
        for left in range(0, top + 1, _TILE):
            for i in range(top, min(top + _TILE, p)):
                for j in range(left, min(left + _TILE, i)):
                    matrix[i, j] = matrix[j, i]


@kernel((types.float64[:, ::1], INTS, INTS, FLOATS))
def add_at(total: Floats, rows: Ints, columns: Ints, part: Floats) -> None:
    """total[np.ix_(rows, columns)] += part"""
    for i, row in enumerate(rows):
        target, source = total[row], part[i]
        for j, column in enumerate(columns):
            target[np.uintp(column)] += source[j]


def take(matrix: Floats, rows: Ints, columns: Ints) -> Floats:
    """matrix[np.ix_(rows, columns)], for ascending positions. The whole matrix is not copied."""
    matrix = matrix if len(rows) == len(matrix) else matrix.take(rows, axis=0)
    return matrix if len(columns) == matrix.shape[1] else matrix.take(columns, axis=1)


def invert(matrix: Floats) -> tuple[Floats, float]:
    """The inverse and log determinant. Raises LinAlgError unless the matrix is positive definite."""
    factor = cholesky(matrix)
    log_determinant = 2 * float(np.log(factor.diagonal(), dtype=float).sum())
    to_inverse(factor)
    mirror(factor.T)
    return factor.T, log_determinant


def _alike(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    kind = min(a.dtype, b.dtype)
    return a.astype(kind, copy=False), b.astype(kind, copy=False)


def product(a: Floats, b: Floats) -> Floats:
    """a @ b, in single precision if either is."""
    a, b = _alike(a, b)
    if len(a) <= 2 * _STRIP:
        return a @ b
    out = np.empty((len(a), b.shape[1]), a.dtype)
    strips = even_slices(len(a), max(_STRIP, len(a) // 12 + 1))
    list(thread_map(lambda rows: np.matmul(a[rows], b, out=out[rows]), strips))
    return out


def cross_product(a: Floats, b: Floats) -> Floats:
    """a.T @ b, for many rows."""
    return np.asarray(sum(thread_map(lambda rows: a[rows].T @ b[rows], row_chunks(*b.shape))))


def project_out(basis: Floats, values: Floats) -> None:
    """Take what the orthonormal `basis` explains off many rows, in place."""
    effects = cross_product(basis, values)
    chunks = row_chunks(*values.shape)
    list(thread_map(lambda rows: np.subtract(values[rows], basis[rows] @ effects, out=values[rows]), chunks))


def symmetric_product(a: Floats, b: Floats) -> Floats:
    """a @ b, where that is symmetric. Only its upper triangle is multiplied out."""
    a, b = _alike(a, b)
    out = np.empty((len(a), len(a)), a.dtype)

    def strip(rows: slice) -> None:
        np.matmul(a[rows], b[:, rows.start :], out=out[rows, rows.start :])

    if len(a) > 2 * _STRIP:
        list(thread_map(strip, even_slices(len(a), _STRIP)))
    else:
        strip(slice(0, len(a)))
    mirror(out)
    return out
