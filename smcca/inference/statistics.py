"""Each model's own criterion as a stepwise test statistic.

The statistic for mode k leaves out the earlier modes, so it is noise if fewer than k exist. It depends on
the data only through the cross-product of two sets of columns, u from X and v from Y.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from smcca.arrays import Floats
from smcca.covariance.whitening import whitener
from smcca.inference.dependence import Dependence
from smcca.inference.evening import Sample, orthonormal
from smcca.models.criteria import Criterion, Dense, Sparse
from smcca.models.pmd import pmd_modes

_PMD_TOLERANCE = 1e-3  # of a weight; the criterion's error is about its square
_LANCZOS_FROM = 250  # columns; below this, finding every eigenvalue is as quick


@dataclass(frozen=True)
class Statistic:
    name: str
    u: Floats  # (m, a)
    v: Floats  # (m, b)
    evaluate: Callable[[Floats], Floats]  # (resamples, a, b) cross-products -> (resamples, modes)
    scores: tuple[Floats, Floats]  # (m, modes) of the modes tested
    allowance: Floats | float = 1.0  # (modes,) the null's factor for what the earlier modes used up

    def observed(self) -> Floats:
        return self.evaluate((self.u.T @ self.v)[None])[0]


@dataclass(frozen=True)
class Resampled:
    """A statistic as a function of `left.T @ right`, once the rows of `right` are flipped or reordered.

    `right` is an orthonormal basis of Y, and the first columns of `left` are the design. Each resample is
    residualised on them and made orthonormal again, so that it keeps Y's covariance.
    """

    statistic: Statistic
    left: Floats  # (m, q + a)
    right: Floats  # (m, rank of Y)
    colouring: Floats  # (rank of Y, b) from `right` back to the statistic's v

    @classmethod
    def of(cls, statistic: Statistic, design: Floats, dependence: Dependence) -> "Resampled":
        design, v = orthonormal(dependence.whiten(design)), dependence.whiten(statistic.v)
        v -= design @ (design.T @ v)
        right = orthonormal(v)
        return cls(statistic, np.hstack([design, dependence.adjoint(statistic.u)]), right, right.T @ v)

    def evaluate(self, products: Floats) -> Floats:
        """(resamples, modes). With A the design's rows of a product, whitening is by (I - A'A)^(-1/2)."""
        nuisance, cross = np.split(products, [self.left.shape[1] - self.statistic.u.shape[1]], axis=1)
        if nuisance.size:
            _, lost, axes = np.linalg.svd(nuisance, full_matrices=False)
            gain = np.maximum(1 - lost**2, 1e-12) ** -0.5 - 1
            cross = cross + (cross @ axes.mT * gain[:, None]) @ axes
        return self.statistic.evaluate(cross @ self.colouring) * self.statistic.allowance


def statistic_for(criterion: Criterion, sample: Sample, n_modes: int) -> Statistic:
    if isinstance(criterion, Dense):
        return _dense(criterion, sample, n_modes)
    return _sparse(criterion, sample, n_modes)


def _dense(criterion: Dense, sample: Sample, n_modes: int) -> Statistic:
    """u and v are the scores of all modes in order, so leaving out a mode is leaving out a column."""
    m, q = sample.design.shape
    x, y = _narrow(sample.x), _narrow(sample.y)
    bx, by = (
        whitener(side.T @ side / m, ridge, n_pcs) / m**0.5
        for side, ridge, n_pcs in zip((x, y), criterion.ridge, criterion.n_pcs, strict=True)
    )
    to_x, _, to_y = np.linalg.svd(bx.T @ (x.T @ y) @ by)
    u, v = x @ (bx @ to_x), y @ (by @ to_y.T)

    def evaluate(cross: Floats) -> Floats:
        return np.column_stack([largest_singular_value(cross[:, k:, k:]) for k in range(n_modes)])

    scores = _first(u, n_modes), _first(v, n_modes)
    if any(criterion.ridge):
        name = "covariance" if set(criterion.ridge) == {1.0} else "ridge-penalised correlation"
        return Statistic(name, u, v, evaluate, scores)
    # Later canonical scores are orthogonal to the earlier ones of both sides, which a resample is not.
    allowance = np.sqrt((m - q) / np.maximum(m - q - np.arange(n_modes), 1))
    return Statistic("canonical correlation", u, v, evaluate, scores, allowance)


def _sparse(criterion: Sparse, sample: Sample, n_modes: int) -> Statistic:
    """Earlier modes are projected out (Wedderburn's rank reduction).

    Subtracting them, as the model does, leaves whatever the sparse weights missed, which would count as a
    second mode.
    """
    m = len(sample.x)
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

    def evaluate(cores: Floats) -> Floats:
        crosses = (x.T @ core @ y for core in cores for x, y in stages)
        strengths = [pmd_modes(cross, 1, criterion.l1_bound, _PMD_TOLERANCE)[1] for cross in crosses]
        return np.reshape(strengths, (len(cores), n_modes))

    return Statistic("sparse covariance", u, v, evaluate, (scores[0], scores[1]))


def largest_singular_value(matrices: Floats) -> Floats:
    """Of each in a stack; 0 for an empty matrix."""
    if not matrices.size:
        return np.zeros(len(matrices))
    tall = matrices if matrices.shape[1] >= matrices.shape[2] else matrices.mT
    if tall.shape[2] > _LANCZOS_FROM:
        return np.array([_lanczos(matrix) for matrix in tall])
    return np.sqrt(np.maximum(np.linalg.eigvalsh(tall.mT @ tall)[:, -1], 0))


def _lanczos(tall: Floats) -> float:
    """The largest singular value. The steps needed grow as the cube root of the width, even for noise."""
    width = tall.shape[1]
    vector, previous = np.random.default_rng(0).standard_normal(width), np.zeros(width)
    vector /= np.linalg.norm(vector)
    diagonal, beside = [], [0.0]
    for _ in range(round(8 * width ** (1 / 3))):
        image = tall @ vector
        diagonal.append(image @ image)
        step = image @ tall - diagonal[-1] * vector - beside[-1] * previous
        beside.append(float(np.linalg.norm(step)))
        if beside[-1] <= 1e-12 * max(diagonal):
            break
        vector, previous = step / beside[-1], vector
    return float(np.linalg.eigvalsh(np.diag(diagonal) + np.diag(beside[1:-1], -1))[-1] ** 0.5)


def _narrow(values: Floats) -> Floats:
    """The same rows after a rotation that leaves no more columns than rows."""
    return values if values.shape[1] <= len(values) else np.linalg.qr(values.T).R.T


def _first(columns: Floats, count: int) -> Floats:
    return np.pad(columns[:, :count], ((0, 0), (0, max(count - columns.shape[1], 0))))
