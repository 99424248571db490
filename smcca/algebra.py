"""Whitening, and leading eigenvalues and singular values."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy.linalg import eigh, get_blas_funcs, get_lapack_funcs, lapack

from smcca.arrays import Floats
from smcca.cholesky import cholesky

NULL_VARIANCE = 1e-11  # relative to the largest; a direction with less holds only rounding error
_SOLVED_FROM = 300  # columns; below this, inverting a triangle is as quick as solving with it
_LANCZOS_FROM = 60  # columns; below this, finding every eigenvalue is as quick
_SMALL = 24  # columns; up to this, decomposing a stack of matrices whole beats one at a time
_CACHED_CELLS = 2_000_000  # each Lanczos step reads a whole stack, which should stay in cache


def whitener(covariance: Floats, ridge: float = 0.0, n_pcs: int | None = None) -> Floats:
    """Return a (p, rank) basis B of one side with B' M B = I, where M = (1 - ridge) covariance + ridge I.

    With `n_pcs` it spans only that many leading principal components.
    """
    p, metric = len(covariance), _metric(covariance, ridge)
    if n_pcs is None or n_pcs >= p:
        factor, failed = lapack.dpotrf(metric)
        if not failed:
            basis = lapack.dtrtri(factor)[0]
            # The inverse's diagonal shows a near-singular side even where every pivot looks sound.
            if (np.einsum("ij,ij->i", basis, basis) * metric.diagonal()).max() < 1 / NULL_VARIANCE:
                return basis
        n_pcs = p
    variances, axes = leading_eigenpairs(covariance, n_pcs)
    variances = (1 - ridge) * variances + ridge
    real = variances > NULL_VARIANCE * variances[0]
    return axes[:, real] / np.sqrt(variances[real])


class Whitening:
    """Products with `whitener`'s basis. Where a Cholesky factor serves, the basis is never formed."""

    def __init__(self, covariance: np.ndarray, ridge: float, n_pcs: int | None) -> None:
        self.width, self._factor, self._basis = len(covariance), None, None
        if ridge == 1 and n_pcs is None:
            return
        if self.width > _SOLVED_FROM and (n_pcs or self.width) >= self.width:
            metric = _metric(covariance, ridge)
            with suppress(np.linalg.LinAlgError):
                factor = cholesky(metric)
                condition = get_lapack_funcs("pocon", (factor,))(factor, metric.diagonal().max(), uplo="L")[0]
                if condition > max(100 * np.finfo(factor.dtype).eps, 10 * NULL_VARIANCE):
                    self._factor = factor
                    return
        self._basis = whitener(covariance.astype(float, copy=False), ridge, n_pcs)
        self.width = self._basis.shape[1]

    def times(self, columns: np.ndarray, transposed: bool = False) -> np.ndarray:
        """basis @ columns, or basis.T @ columns"""
        if self._factor is not None:
            solve = get_blas_funcs("trsm", (self._factor,))
            return solve(1, self._factor, columns, lower=True, trans_a=not transposed)
        return columns if self._basis is None else (self._basis.T if transposed else self._basis) @ columns


def _metric(covariance: np.ndarray, ridge: float) -> np.ndarray:
    if not ridge:
        return covariance
    metric = (1 - ridge) * covariance
    metric.flat[:: len(metric) + 1] += ridge
    return metric


def leading_eigenpairs(symmetric: Floats, k: int) -> tuple[Floats, Floats]:
    """The k largest eigenvalues, descending, and their (p, k) eigenvectors; of each matrix, for a stack."""
    p = symmetric.shape[-1]
    if symmetric.ndim == 3 and p > max(8 * k, _SMALL):
        values, vectors = map(np.array, zip(*(leading_eigenpairs(one, k) for one in symmetric), strict=True))
        return values, vectors
    if 8 * k < p and symmetric.ndim == 2:
        values, vectors = eigh(symmetric, subset_by_index=(p - k, p - 1), check_finite=False)
    else:
        values, vectors = np.linalg.eigh(symmetric)
    return values[..., ::-1][..., :k], vectors[..., ::-1][..., :k]


def leading_singular_triplets(matrix: Floats, k: int) -> tuple[Floats, Floats, Floats]:
    """The k leading (left vectors, singular values, right vectors), from the smaller Gram matrix.

    A stack of matrices gives stacks of each.
    """
    if matrix.shape[-2] < matrix.shape[-1]:
        right, values, left = leading_singular_triplets(matrix.mT, k)
        return left, values, right
    right = leading_eigenpairs(matrix.mT @ matrix, k)[1]
    # The SVD of this thin product restores the digits that squaring takes from small singular values.
    left, values, rotation = np.linalg.svd(matrix @ right, full_matrices=False)
    return left, values, right @ rotation.mT


def largest_singular_value(matrices: np.ndarray) -> Floats:
    """Of each in a stack; 0 for an empty matrix. For large ones it is good to about four figures."""
    if not matrices.size:
        return np.zeros(len(matrices))
    tall = matrices if matrices.shape[1] >= matrices.shape[2] else matrices.mT
    if tall.shape[2] > _LANCZOS_FROM:
        squares = _lanczos(lambda stack, v: ((stack @ v).mT @ stack).mT, tall)
    else:
        squares = np.linalg.eigvalsh(tall.mT @ tall)[:, -1]
    return np.sqrt(np.maximum(squares, 0), dtype=float)


def largest_eigenvalue(matrices: np.ndarray) -> Floats:
    """The same, of symmetric matrices with a zero diagonal."""
    if matrices.shape[1] > 2 * _LANCZOS_FROM:
        return _lanczos(np.matmul, matrices, rounds=2)
    return np.linalg.eigvalsh(matrices)[:, -1] if matrices.size else np.zeros(len(matrices))


def _lanczos(
    times: Callable[[np.ndarray, np.ndarray], np.ndarray], stack: np.ndarray, rounds: int = 1
) -> Floats:
    """The largest eigenvalue of each of a stack of products. The steps grow as the cube root of the width."""
    count, width = len(stack), int(stack.shape[2])
    if stack.size > _CACHED_CELLS and count > 1:
        return np.concatenate([_lanczos(times, half, rounds) for half in np.array_split(stack, 2)])
    steps = rounds * round(4 * width ** (1 / 3))
    vector = np.tile(np.random.default_rng(0).standard_normal(width).astype(stack.dtype), (count, 1))
    vector /= np.linalg.norm(vector[0])
    small, previous, size = np.zeros((count, steps + 1, steps)), np.zeros_like(vector), np.zeros(count)
    for i in range(steps):
        step = times(stack, vector[:, :, None])[:, :, 0] - previous
        small[:, i, i] = diagonal = np.vecdot(step, vector)
        step -= diagonal[:, None] * vector
        beside, size = np.sqrt(np.vecdot(step, step)), np.maximum(size, np.abs(diagonal))
        beside[beside <= 1e-5 * size] = 0  # the vectors so far span all that matters
        small[:, i + 1, i] = beside
        vector, previous = ratio(step, beside[:, None]), beside[:, None] * vector
    return np.linalg.eigvalsh(small[:, :steps])[:, -1]


def ratio(numerator: Floats, denominator: Floats | np.floating) -> Floats:
    """numerator / denominator, and 0 where a score or variable has no variance."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def orthonormal(columns: Floats) -> Floats:
    """An orthonormal basis of what the columns span."""
    return columns @ whitener(columns.T @ columns) if columns.size else columns
