"""Bases in which one side's variables are uncorrelated."""

import numpy as np
from scipy.linalg import eigh, lapack

from smcca.arrays import Floats

NULL_VARIANCE = 1e-11  # relative to the largest; a direction with less holds only rounding error


def whitener(covariance: Floats, ridge: float = 0.0, n_pcs: int | None = None) -> Floats:
    """Return a (p, rank) basis B of one side with B' M B = I, where M = (1 - ridge) covariance + ridge I.

    With `n_pcs` it spans only that many leading principal components.
    """
    p = len(covariance)
    metric = (1 - ridge) * covariance + ridge * np.eye(p) if ridge else covariance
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


def leading_eigenpairs(symmetric: Floats, k: int) -> tuple[Floats, Floats]:
    """The k largest eigenvalues, descending, and their (p, k) eigenvectors; of each matrix, for a stack."""
    p = symmetric.shape[-1]
    if 8 * k < p and symmetric.ndim == 2:
        values, vectors = eigh(symmetric, subset_by_index=(p - k, p - 1), check_finite=False)
    else:
        values, vectors = np.linalg.eigh(symmetric)
    return values[..., ::-1][..., :k], vectors[..., ::-1][..., :k]
