"""Pairwise-complete correlations, moved to the nearest correlation matrix."""

import numpy as np
from scipy.optimize import minimize

from smcca.arguments import check_count, check_number
from smcca.arrays import Floats
from smcca.cholesky import is_positive_definite
from smcca.cohort.pairs import pairwise_correlations
from smcca.cohort.residuals import Residuals
from smcca.covariance.em import mean_em
from smcca.covariance.estimate import Estimate
from smcca.progress import working

_FLOOR = 1e-8  # of the eigenvalues after a repair, relative to the largest, as in R's Matrix::nearPD


def pairwise(
    data: Residuals, rng: np.random.Generator, *, tol: float = 1e-7, max_iter: int = 200
) -> Estimate:
    """Each correlation from the rows that have both variables; then the nearest correlation matrix."""
    check_number("tol", tol, 0, ends="()")
    check_count("max_iter", max_iter)
    if data.is_complete:
        return mean_em(data, rng)
    matrix, n_iter, error = nearest_correlation(
        pairwise_correlations(data.patterns, data.p)[0], tol, max_iter
    )
    # A repaired matrix is singular, and CCA would report r = 1 along its null direction whatever the data.
    singular_link = n_iter > 0 and data.side[0] != data.side[-1]
    for_report = mean_em(data.overlap(), rng).for_report if singular_link else matrix
    # Over its own observed cells each variable has mean 0 and SD 1, so these are the covariances too.
    return Estimate(matrix, for_report, np.zeros((1, data.p)), n_iter, error <= tol, error, tol)


def nearest_correlation(matrix: Floats, tol: float, max_iter: int) -> tuple[Floats, int, float]:
    """The nearest correlation matrix in Frobenius norm (Higham 2002), the steps taken, and the error left.

    It is the positive part of matrix + diag(y), for the y that makes its diagonal 1. Higham's alternating
    projections are plain gradient descent on y (Malick 2004); a quasi-Newton method needs far fewer steps.
    """
    if is_positive_definite(matrix):
        return matrix, 0, 0.0

    def dual(y: Floats) -> tuple[float, Floats]:
        values, vectors = np.linalg.eigh(matrix + np.diag(y))
        negative = np.minimum(values, 0)
        bar.update()
        return (y @ y - negative @ negative) / 2, y - vectors**2 @ negative

    with working("pairwise") as bar:
        options = {"gtol": tol, "ftol": 0, "maxiter": max_iter}
        found = minimize(dual, np.zeros(len(matrix)), jac=True, method="L-BFGS-B", options=options)
    values, vectors = np.linalg.eigh(matrix + np.diag(found.x))
    root = vectors * np.sqrt(np.maximum(values, _FLOOR * values[-1]))
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    return root @ root.T, found.nit, float(np.abs(found.jac).max())
