"""Penalised matrix decomposition (Witten, Tibshirani and Hastie 2009), the core of sparse CCA.

The variables' cross-covariance is Dx @ core @ Dy', for directions D that are None where a side's axes are its
variables. It is never formed, and a whole stack of cores is solved at once.
"""

from collections.abc import Sequence

import numpy as np

from smcca.algebra import leading_singular_triplets, ratio
from smcca.arrays import Floats
from smcca.compiled import kernel

Directions = Sequence[np.ndarray | None]
Limits = Sequence[tuple[float, int | None]]  # by side: l1_bound, and any most non-zero weights

PRECISE, ROUGH = 1e-9, 1e-3  # tolerances of a weight: for a fit, and for a resample
_MAX_ITERATIONS = 2_000
# A clear mode settles within these. One of noise may take hundreds, each a pass over the directions.
_WIDE_CELLS, _ROUGH_ITERATIONS = 1_000_000, 12


def sparse_modes(
    covariances: Floats,
    sides: Sequence[slice],
    directions: Directions,
    n_modes: int,
    limits: Limits,
    tolerance: float,
) -> list[Floats]:
    """For a stack of covariances of the axes, each side's (stack, p_s, n_modes) weights.

    Before each later mode, each side is regressed on its own earlier scores.
    """
    cores = covariances[:, sides[0], sides[1]].copy()
    weights: list[list[Floats]] = [[], []]
    removed: list[list[tuple[Floats, Floats]]] = [[], []]  # each score's weights and its side's slopes on it
    wide = sum(own.size for own in directions if own is not None) > _WIDE_CELLS
    if hurried := wide and tolerance >= ROUGH:
        directions = [None if own is None else own.astype(np.float32, copy=False) for own in directions]
    most = _ROUGH_ITERATIONS if hurried else _MAX_ITERATIONS
    for _ in range(n_modes):
        left, _, right = leading_singular_triplets(cores, 1)
        u, v, strength = alternate(cores, directions, limits, right[..., 0], tolerance, most)
        if not hurried:  # the problem is not convex; starting from each side makes their order immaterial
            other_v, other_u, rival = alternate(
                cores.mT, directions[::-1], limits[::-1], left[..., 0], tolerance
            )
            better = (rival > strength)[:, None]
            u, v = np.where(better, other_u, u), np.where(better, other_v, v)
        for s, (found, core) in enumerate([(u, cores), (v, cores.mT)]):
            weights[s].append(found)
            score = _onto(found, directions[s]).astype(float)
            for earlier, slopes in removed[s]:
                score = score - earlier * np.vecdot(slopes, score)[:, None]
            slopes = _times(covariances[:, sides[s], sides[s]], score)
            variance = np.vecdot(slopes, score)[:, None]
            slopes = ratio(slopes, np.where(variance > 1e-12, variance, 0))
            core -= slopes[:, :, None] * (score[:, None] @ core)
            removed[s].append((score, slopes))
    return [np.stack(own, axis=-1).astype(float) for own in weights]


def alternate(
    cores: np.ndarray,
    directions: Directions,
    limits: Limits,
    start: np.ndarray,
    tolerance: float,
    max_iter: int = _MAX_ITERATIONS,
) -> tuple[np.ndarray, np.ndarray, Floats]:
    """Maximise u' cross v over unit vectors with |u|_1 <= l1_bound * sqrt(p), from Y's direction `start`.

    Returns the (stack, px) and (stack, py) weights and each maximum.
    """

    def best(pull: np.ndarray, side: int) -> np.ndarray:
        own = directions[side]
        weights = np.ascontiguousarray(pull if own is None else pull.astype(own.dtype) @ own.T)
        (share, count), p = limits[side], weights.shape[1]
        _bounded_units(weights, max(share * p**0.5, 1.0), count or p)
        return weights

    y = start
    for _ in range(max_iter):
        u = best(_times(cores, y), 0)
        pull = _times(cores.mT, _onto(u, directions[0]))
        v = best(pull.copy(), 1)
        previous, y = y, _onto(v, directions[1])
        if np.abs(y - previous).max() < tolerance:
            break
    return u, v, np.vecdot(pull, y).astype(float)


def _onto(weights: np.ndarray, directions: np.ndarray | None) -> np.ndarray:
    return weights if directions is None else weights @ directions


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[:, :, None].astype(matrices.dtype, copy=False))[:, :, 0]


@kernel()
def _bounded_units(rows: np.ndarray, bound: float, count: int) -> None:
    """Soft-threshold each row just enough that, scaled to unit length, its L1 norm is within `bound`.

    No more than `count` entries survive.
    If k entries of mean size m and variance s2 survive, that takes off m - bound * sqrt(s2 / (k - bound^2)).
    With too many counted it is too little, so dropping those below it and trying again converges.
    """
    p = rows.shape[1]
    for i in range(len(rows)):
        row, before = rows[i], p + 1
        threshold = np.partition(np.abs(row), p - count - 1)[p - count - 1] if count < p else 0.0
        while True:
            k, total, squares = _above(row, threshold)
            if k == before or k <= bound * bound:
                break
            spread = max(squares / k - (total / k) ** 2, 0.0)
            threshold += max(total / k - bound * np.sqrt(spread / (k - bound * bound)), 0.0)
            before = k
        if k == 0 or total < 1e-6 * threshold:  # ties for the largest all survive
            threshold = np.abs(row).max() * (1 - 1e-6)
        threshold *= 1 + 1e-12  # an entry right on it must not survive by rounding
        squares = _above(row, threshold)[2]
        scale = squares**-0.5 if squares > 0 else 0.0
        for j in range(p):
            row[j] = np.copysign(max(abs(row[j]) - threshold, 0.0) * scale, row[j]) + 0.0


@kernel(fastmath=True)
def _above(row: np.ndarray, threshold: float) -> tuple[int, float, float]:
    """How many sizes exceed the threshold, and the sum and the sum of squares of their excess."""
    k, total, squares = 0, 0.0, 0.0
    for j in range(len(row)):
        excess = max(abs(row[j]) - threshold, 0.0)
        k, total, squares = k + (excess > 0), total + excess, squares + excess * excess
    return k, total, squares
