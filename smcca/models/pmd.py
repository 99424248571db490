"""Penalised matrix decomposition (Witten, Tibshirani and Hastie 2009), the core of sparse CCA."""

import numpy as np

from smcca.arrays import Floats
from smcca.compiled import kernel
from smcca.models.svd import leading_singular_triplets

_TOLERANCE = 1e-9
_MAX_ITERATIONS = 2_000


def pmd_modes(
    cross: Floats, n_modes: int, l1_bound: tuple[float, float], tolerance: float = _TOLERANCE
) -> tuple[Floats, Floats, Floats]:
    """Maximise u' cross v over unit vectors with |u|_1 <= l1_bound * sqrt(p), subtracting each mode in turn.

    Returns (px, k) weights, the k values of u' cross v, and (py, k) weights.
    """
    cross = np.array(cross, order="C")
    bounds = [max(share * p**0.5, 1.0) for share, p in zip(l1_bound, cross.shape, strict=True)]
    left, strengths, right = (
        np.empty((len(cross), n_modes)),
        np.empty(n_modes),
        np.empty((cross.shape[1], n_modes)),
    )
    for k in range(n_modes):
        # The problem is not convex. Starting from each side in turn makes the answer the same if they swap.
        u, _, v = leading_singular_triplets(cross, 1)
        from_y = _alternate(cross, v[:, 0].copy(), bounds[0], bounds[1], tolerance)
        from_x = _alternate(cross.T.copy(), u[:, 0].copy(), bounds[1], bounds[0], tolerance)[::-1]
        u, v = from_y if from_y[0] @ cross @ from_y[1] >= from_x[0] @ cross @ from_x[1] else from_x
        left[:, k], strengths[k], right[:, k] = u, u @ cross @ v, v
        cross -= strengths[k] * np.outer(u, v)
    return left, strengths, right


@kernel()
def _alternate(
    cross: Floats, v: Floats, u_bound: float, v_bound: float, tolerance: float
) -> tuple[Floats, Floats]:
    for _ in range(_MAX_ITERATIONS):
        u = _bounded_unit(cross @ v, u_bound)
        previous, v = v, _bounded_unit(u @ cross, v_bound)
        if np.abs(v - previous).max() < tolerance:
            break
    return u, v


@kernel()
def _bounded_unit(a: Floats, bound: float) -> Floats:
    """Soft-threshold just enough that the unit vector's L1 norm is within `bound`.

    If k entries of mean size m and variance s2 survive, it takes off m - bound * sqrt(s2 / (k - bound^2)).
    """
    size = np.abs(a)
    threshold = 0.0
    if size.sum() > bound * np.sqrt(a @ a):
        ordered = np.sort(size)[::-1]
        mean = spread = 0.0
        for k in range(1, len(a) + 1):
            change = ordered[k - 1] - mean
            mean += change / k
            spread += change * (ordered[k - 1] - mean)
            if k > bound * bound:
                threshold = mean - bound * np.sqrt(spread / k / (k - bound * bound))
                if k == len(a) or threshold >= ordered[k]:
                    break
        threshold = min(threshold, ordered[0] * (1 - 1e-12))  # exact ties for the largest all survive
    shrunk = np.sign(a) * np.maximum(size - threshold, 0.0)
    length = np.sqrt(shrunk @ shrunk)
    return shrunk / length if length > 0 else shrunk
