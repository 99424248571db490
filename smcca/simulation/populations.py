"""Gaussian populations with known modes (Helmer et al. 2020, SI section 2), many at a time.

Each side is in its principal-component coordinates, where component i has variance i^decay. Every array
but the variances has a leading axis of populations, which differ only in their true weights.
"""

from dataclasses import dataclass, replace

import numpy as np

from smcca.arrays import Bools, Floats, Ints

_ATTEMPTS = 50
_LEADING_SHARE = 0.9  # of a side's variance, held by its high-variance subspace


@dataclass(frozen=True)
class Side:
    variances: Floats  # (p,)
    weights: Floats  # (count, p, modes) with unit columns
    axes: Floats  # (count, p, modes) the canonical directions of the whitened side, orthonormal
    components: Floats | None = None  # (p, p) orthogonal; without them, each component is a variable

    def take(self, which: Ints | slice) -> "Side":
        return replace(self, weights=self.weights[which], axes=self.axes[which])

    @property
    def variable_sds(self) -> Floats:
        return np.sqrt(self.variances if self.components is None else self.components**2 @ self.variances)

    def to_variables(self, rows: Floats) -> Floats:
        return rows if self.components is None else rows @ self.components.T

    def to_components(self, columns: Floats) -> Floats:
        return columns if self.components is None else self.components.T @ columns

    def loadings(self, correlations: Floats) -> Floats:
        """A score's correlations with the variables, from its (count, p) ones with the components."""
        if self.components is None:
            return correlations
        return self.to_variables(correlations * np.sqrt(self.variances)) / self.variable_sds


@dataclass(frozen=True)
class Populations:
    """The whitened cross-covariance of each population is x.axes diag(canonical) y.axes'."""

    x: Side
    y: Side
    canonical: Floats  # (count, modes) canonical correlations; under PLS they exceed the scores' correlations
    strengths: Floats  # (count, modes) what the method estimates: correlations (CCA) or covariances (PLS)

    def __len__(self) -> int:
        return len(self.canonical)

    @property
    def sds(self) -> Floats:
        """(px + py,) the standard deviations of X's variables and then Y's."""
        return np.sqrt(np.concatenate([self.x.variances, self.y.variances]))

    def take(self, which: Ints | slice) -> "Populations":
        return Populations(
            self.x.take(which), self.y.take(which), self.canonical[which], self.strengths[which]
        )

    def weakened(self, factor: float | Floats) -> "Populations":
        """The same populations with the cross-covariance multiplied by `factor`."""
        return replace(self, canonical=factor * self.canonical, strengths=factor * self.strengths)

    def swapped(self) -> "Populations":
        return replace(self, x=self.y, y=self.x)

    def colour(self, white: Floats) -> Floats:
        """Turn (count, rows, px + py) independent standard normals into each population's rows, in place."""
        px, canonical = len(self.x.variances), self.canonical[:, None, :]
        x, y = white[..., :px], white[..., px:]
        shift = (x @ self.x.axes) * canonical + (y @ self.y.axes) * (np.sqrt(1 - canonical**2) - 1)
        y += np.einsum("crm,cpm->crp", shift, self.y.axes)
        white *= self.sds
        return white


def draw_populations(
    variances: tuple[Floats, Floats], r: Floats, method: str, count: int, rng: np.random.Generator
) -> Populations:
    """Draw `count` populations whose modes' scores correlate at `r` (descending).

    Weights are redrawn until they meet the paper's constraints. Where that keeps failing, as for PLS at
    large r, the paper searches by differential evolution. Here the last draw is concentrated step by step on
    principal components of like variance, which always ends: single components meet every constraint.
    """
    weights = [np.empty((count, len(side), len(r))) for side in variances]
    todo = np.arange(count)

    def still_failing() -> Ints:
        return todo[~_admissible(assemble(variances, [w[todo] for w in weights], r, method), r)]

    for _ in range(_ATTEMPTS):
        for side, w in zip(variances, weights, strict=True):
            w[todo] = _random_weights(side, len(todo), len(r), rng)
        if not len(todo := still_failing()):
            break
    drawn = [w.copy() for w in weights]
    sharpness = 0.02
    while len(todo):
        for side, w, start in zip(variances, weights, drawn, strict=True):
            w[todo] = _concentrate(side, start[todo], sharpness)
        todo, sharpness = still_failing(), 1.5 * sharpness
    return assemble(variances, weights, r, method)


def _random_weights(variances: Floats, count: int, modes: int, rng: np.random.Generator) -> Floats:
    """c times a unit vector of the high-variance subspace plus sqrt(1 - c^2) times one of the rest."""
    leading = max(int(np.searchsorted(np.cumsum(variances), _LEADING_SHARE * variances.sum())) + 1, 2)
    weights = rng.standard_normal((count, len(variances), modes))
    if variances[0] == variances[-1]:  # a flat spectrum has no such subspace
        return weights
    share = rng.random((count, 1, modes))
    for part, length in ((weights[:, :leading], share), (weights[:, leading:], np.sqrt(1 - share**2))):
        if part.size:
            part *= length / np.linalg.norm(part, axis=1, keepdims=True)
    return weights


def _concentrate(variances: Floats, weights: Floats, sharpness: float) -> Floats:
    """Damp each mode away from a component of its own, near where the first mode's weight already lies."""
    p, modes = weights.shape[1:]
    log_rank = np.log(np.arange(1, p + 1))
    mass = weights[:, :, 0] ** 2
    typical = np.exp(mass @ log_rank / mass.sum(axis=1)).astype(np.intp) - 1
    last = min(np.count_nonzero(variances > variances.mean() / 2) - 1, p - modes)
    centres = log_rank[np.clip(typical, 0, last)[:, None] + np.arange(modes)]
    return weights * np.exp(-sharpness * (log_rank[:, None] - centres[:, None, :]) ** 2)


def _orthonormalise(columns: Floats) -> tuple[Floats, Floats]:
    """The QR factors of each matrix in a stack."""
    if columns.shape[2] > 1:
        return np.linalg.qr(columns)
    lengths = np.sqrt(columns.mT @ columns)
    return columns / lengths, lengths


def assemble(variances: tuple[Floats, Floats], weights: list[Floats], r: Floats, method: str) -> Populations:
    """The populations in which `method` has these (count, p, modes) weights, whose scores correlate at r."""
    sds = [np.sqrt(side)[:, None] for side in variances]
    if method == "cca":  # Sxy = sum of r Sxx u v' Syy / (sx sy), with uncorrelated scores within a side
        axes = [_orthonormalise(sd * w)[0] for sd, w in zip(sds, weights, strict=True)]
        weights = [a / sd for a, sd in zip(axes, sds, strict=True)]
        weights = [w / np.linalg.norm(w, axis=1, keepdims=True) for w in weights]
        canonical = strengths = np.tile(r, (len(axes[0]), 1))
    else:  # Sxy = sum of r sx sy u v', with orthonormal weights within a side
        weights = [_orthonormalise(w)[0] for w in weights]
        sx, sy = (np.sqrt(side @ w**2) for side, w in zip(variances, weights, strict=True))
        strengths = r * sx * sy
        (qx, rx), (qy, ry) = (_orthonormalise(w / sd) for sd, w in zip(sds, weights, strict=True))
        left, canonical, right = np.linalg.svd((rx * strengths[:, None, :]) @ ry.mT)
        axes = [qx @ left, qy @ right.mT]
    x, y = map(Side, variances, weights, axes)
    return Populations(x, y, canonical, strengths)


def _admissible(populations: Populations, r: Floats) -> Bools:
    """The first mode carries over half the mean variance, modes keep their order, and S is definite."""
    fine = populations.canonical[:, 0] <= 1 - 1e-3 * (1 - r[0]) + 1e-15
    fine &= (np.diff(populations.strengths, axis=1) <= 1e-12).all(axis=1)
    for side in (populations.x, populations.y):
        fine &= side.weights[:, :, 0] ** 2 @ side.variances > side.variances.mean() / 2
    return fine
