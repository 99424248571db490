"""CCA, ridge CCA, PCA-CCA and PLS: the SVD of the cross-covariance between two whitened sides.

Real and simulated covariances both go through `svd_modes`.
"""

import numpy as np

from smcca.arrays import Floats
from smcca.covariance.whitening import leading_eigenpairs, whitener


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


def svd_modes(
    covariance: Floats,
    px: int,
    n_modes: int,
    ridge: tuple[float, float] = (0.0, 0.0),
    n_pcs: tuple[int | None, int | None] = (None, None),
) -> tuple[Floats, Floats, Floats]:
    """Return X's (px, k) weights, the k strengths, and Y's (py, k) weights; k <= n_modes.

    The first px variables are X. With ridge 0 this is CCA and a strength is a correlation; with ridge 1 it
    is PLS and a strength is a covariance.
    """
    sides = (covariance[:px, :px], covariance[px:, px:])
    bx, by = (
        None if shrinkage == 1 and pcs is None else whitener(side, shrinkage, pcs)
        for side, shrinkage, pcs in zip(sides, ridge, n_pcs, strict=True)
    )
    cross = covariance[:px, px:]
    cross = cross if bx is None else bx.T @ cross
    cross = cross if by is None else cross @ by
    left, strengths, right = leading_singular_triplets(cross, min(n_modes, *cross.shape))
    return (left if bx is None else bx @ left), strengths, (right if by is None else by @ right)
