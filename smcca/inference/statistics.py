"""Each model's own criterion as a stepwise test statistic.

A resample reorders or flips the rows of `right`, an orthonormal basis of Y, and a statistic sees only the
product `left.T @ right`. The first columns of `left` are the design: the resampled Y is residualised on them
and made orthonormal again, so it keeps Y's covariance exactly. The statistic for mode k leaves out the
earlier modes, so it is noise if fewer than k exist.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from smcca.arrays import Floats
from smcca.covariance.whitening import whitener
from smcca.inference.evening import Sample, orthonormal
from smcca.models.criteria import Criterion, Dense, Sparse
from smcca.models.pmd import pmd_modes

_PMD_TOLERANCE = 1e-3  # of a weight; the criterion's error is about its square


@dataclass(frozen=True)
class Statistic:
    name: str
    left: Floats  # (m, q + a)
    right: Floats  # (m, b)
    evaluate: Callable[[Floats], Floats]  # (resamples, q + a, b) products -> (resamples, modes)
    scores: tuple[Floats, Floats]  # (m, modes) of the modes tested

    def observed(self) -> Floats:
        return self.evaluate((self.left.T @ self.right)[None])[0]


def statistic_for(criterion: Criterion, sample: Sample, n_modes: int) -> Statistic:
    if isinstance(criterion, Dense):
        return _dense(criterion, sample, n_modes)
    return _sparse(criterion, sample, n_modes)


def _dense(criterion: Dense, sample: Sample, n_modes: int) -> Statistic:
    m, q = sample.design.shape
    x, y = _narrow(sample.x), _narrow(sample.y)
    bx, by = (
        whitener(side.T @ side / m, ridge, n_pcs) / m**0.5
        for side, ridge, n_pcs in zip((x, y), criterion.ridge, criterion.n_pcs, strict=True)
    )
    to_x, _, to_y = np.linalg.svd(bx.T @ (x.T @ y) @ by)
    u, v = x @ (bx @ to_x), y @ (by @ to_y.T)
    left, scores = np.hstack([sample.design, u]), (_first(u, n_modes), _first(v, n_modes))
    if not any(criterion.ridge):
        return Statistic("canonical correlation", left, v, partial(_canonical, q, n_modes), scores)
    right = orthonormal(v)
    name = "covariance" if set(criterion.ridge) == {1.0} else "ridge-penalised correlation"
    return Statistic(name, left, right, partial(_penalised, q, n_modes, right.T @ v), scores)


def _canonical(q: int, n_modes: int, products: Floats) -> Floats:
    """For mode k, the later columns of Y are also residualised on the earlier ones of X."""
    values = [
        largest_singular_value(_residualised(products[:, : q + k, k:], products[:, q + k :, k:]))
        for k in range(n_modes)
    ]
    return np.column_stack(values)


def _penalised(q: int, n_modes: int, colouring: Floats, products: Floats) -> Floats:
    """Penalised scores are correlated within a side: residualising on earlier ones would shrink the null."""
    cross = _residualised(products[:, :q], products[:, q:]) @ colouring
    return np.column_stack([largest_singular_value(cross[:, k:, k:]) for k in range(n_modes)])


def _sparse(criterion: Sparse, sample: Sample, n_modes: int) -> Statistic:
    """Earlier modes are projected out (Wedderburn's rank reduction).

    Subtracting them, as the model does, leaves whatever the sparse weights missed, which would count as a
    second mode.
    """
    m, q = sample.design.shape
    u, v = orthonormal(_narrow(sample.x)), orthonormal(_narrow(sample.y))
    x, y, core = u.T @ sample.x / m**0.5, v.T @ sample.y / m**0.5, u.T @ v
    stages, scores = [], np.zeros((2, m, n_modes))
    for k in range(n_modes):
        stages.append((x, y))
        cross = x.T @ core @ y
        a, strength, b = pmd_modes(cross, 1, criterion.l1_bound)
        scores[:, :, k] = u @ (x @ a[:, 0]), v @ (y @ b[:, 0])
        if strength[0] > 0:
            x, y = x - (x @ a) @ (cross @ b).T / strength, y - (y @ b) @ (a.T @ cross) / strength

    def evaluate(products: Floats) -> Floats:
        return np.array(
            [
                [pmd_modes(x.T @ core @ y, 1, criterion.l1_bound, _PMD_TOLERANCE)[1][0] for x, y in stages]
                for core in _residualised(products[:, :q], products[:, q:])
            ]
        )

    return Statistic("sparse covariance", np.hstack([sample.design, u]), v, evaluate, (scores[0], scores[1]))


def _residualised(nuisance: Floats, rest: Floats) -> Floats:
    """The products `rest`, had Y been residualised on the columns behind `nuisance` and whitened again.

    With A for `nuisance` that is rest @ (I - A'A)^(-1/2), a low-rank change.
    """
    if not nuisance.size or not rest.size:
        return rest
    _, lost, axes = np.linalg.svd(nuisance, full_matrices=False)
    gain = np.maximum(1 - lost**2, 1e-12) ** -0.5 - 1
    return rest + (rest @ axes.mT * gain[:, None]) @ axes


def largest_singular_value(matrices: Floats) -> Floats:
    """Of each in a stack; 0 for an empty matrix."""
    if not matrices.size:
        return np.zeros(len(matrices))
    tall = matrices if matrices.shape[1] >= matrices.shape[2] else matrices.mT
    return np.sqrt(np.maximum(np.linalg.eigvalsh(tall.mT @ tall)[:, -1], 0))


def _narrow(values: Floats) -> Floats:
    """The same rows after a rotation that leaves no more columns than rows."""
    return values if values.shape[1] <= len(values) else np.linalg.qr(values.T, mode="r").T


def _first(columns: Floats, count: int) -> Floats:
    return np.pad(columns[:, :count], ((0, 0), (0, max(count - columns.shape[1], 0))))
