"""The exact sampling distribution of CCA's first mode on complete Gaussian data, at O(p) a draw.

Let x1 be X's true score. Project it on the span of Y, that on the rest of X, that on the rest of Y, and so
on. In the bases this builds, the whitened cross-covariance is bidiagonal, and each step's squared cosine is
an independent Beta variable (the Jacobi matrix model of Edelman and Sutton). Only the first step depends on
the true correlation: it is the R^2 of x1 on Y. The top singular pair gives the observed correlation and how
much of each score lies along the first basis vector; a few more variates turn those into the weights.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from smcca.arrays import Floats
from smcca.planning.fits import Fits, unit
from smcca.simulation.populations import Populations, Side

_HALVINGS = 30


@dataclass(frozen=True)
class Studies:
    """The random part of `count` studies, which serves for any true correlation."""

    normals: Floats  # (4, count)
    fixed: Floats  # (3, count) chi-squares of py - 1, py - 2 and py - 2 degrees of freedom
    sized: Floats  # (4, count) chi-squares of N, N - py, N - px + 1 and N - py + 1, where N = n - 1
    onto_y: Floats  # (K - 1, count) the squared cosines of the later steps onto Y; K = min(px, py)
    onto_x: Floats  # (K, count) those of the steps onto X

    @classmethod
    def draw(cls, n: int, px: int, py: int, count: int, rng: np.random.Generator) -> "Studies":
        """What does not depend on n comes first, so that one seed gives nearly the same studies at any n."""

        def chi_squares(degrees: ArrayLike) -> Floats:
            halves = np.maximum(degrees, 0) / 2
            return 2 * rng.standard_gamma(halves[:, None], (len(halves), count))

        rows, step = n - 1, np.arange(min(px, py))
        normals, fixed = rng.standard_normal((4, count)), chi_squares([py - 1, py - 2, py - 2])
        in_y, in_x = chi_squares(py - step[1:]), chi_squares(px - 1 - step)
        sized = chi_squares([rows, rows - py, rows - px + 1, rows - py + 1])
        onto_y = in_y / (in_y + chi_squares(rows - py - step[1:]))
        return cls(normals, fixed, sized, onto_y, in_x / (in_x + chi_squares(rows - px - step)))

    def first_step(self, r: float | Floats) -> Floats:
        """The R^2 of x1 on Y."""
        explained = self._signal(r) ** 2 + self.fixed[0]
        return explained / (explained + self.sized[1])

    def _signal(self, r: float | Floats) -> Floats:
        return r * np.sqrt(self.sized[0] / (1 - r**2)) + self.normals[0]

    def _gram(self, first_step: Floats) -> tuple[Floats, Floats]:
        """The diagonal and the squared off-diagonal of B'B, whose eigenvalues are squared correlations."""
        onto_y = np.vstack([first_step, self.onto_y])
        below = (1 - onto_y) * self.onto_x
        onto_y[1:] *= 1 - self.onto_x[:-1]
        return onto_y + below, below[:-1] * onto_y[1:]

    def correlations(self, r: float | Floats) -> Floats:
        """The observed first canonical correlations."""
        return np.sqrt(_top_eigenvalue(*self._gram(self.first_step(r))))

    def first_step_to_reach(self, observed: float) -> Floats:
        """The least `first_step` at which each study's correlation is `observed` or more."""
        pivots = _pivots(*self._gram(np.zeros_like(self.normals[0])), observed**2)
        # The first pivot is linear in the first step, and is observed^2 - 1 when that is 1.
        below = (pivots > 0).all(axis=0)
        return np.divide(pivots[0], pivots[0] + 1 - observed**2, out=np.zeros_like(pivots[0]), where=below)

    def modes(self, r: float | Floats) -> tuple[Floats, Floats, Floats]:
        """The cosine of X's whitened weights with the truth, the observed correlation, and Y's cosine."""
        first_step = self.first_step(r)
        diagonal, off = self._gram(first_step)
        top = _top_eigenvalue(diagonal, off)
        later = np.cumprod(off / _pivots(diagonal, off, top)[1:] ** 2, axis=0)
        y_share = 1 / (1 + later.sum(axis=0))  # of Y's score, along the projection of x1
        x_share = np.minimum(first_step * y_share / top, 1)  # of X's score, along x1
        return self._x_cosine(x_share), np.sqrt(top), self._y_cosine(y_share, r)

    def _x_cosine(self, share: Floats) -> Floats:
        """Solve for the weights with X's Bartlett factor, whose first row belongs to x1."""
        across = np.sqrt((1 - share) / self.sized[2])
        along = (np.sqrt(share) - across * self.normals[1]) / np.sqrt(self.sized[0])
        return np.abs(along) / np.hypot(along, across)

    def _y_cosine(self, share: Floats, r: float | Floats) -> Floats:
        """The same along and across z = Y'x1, where Y's noise is white; then turn to the true axis."""
        signal = self._signal(r)
        z_squared = signal**2 + self.fixed[0]
        along = np.sqrt(share / (z_squared + self.sized[1]))
        across = (np.sqrt(1 - share) - along * self.normals[2]) ** 2 + along**2 * self.fixed[1]
        across = np.sqrt(across / self.sized[3])
        turn = self.normals[3] / np.sqrt(self.normals[3] ** 2 + self.fixed[2])
        on_axis = (along * signal + across * turn * np.sqrt(self.fixed[0])) ** 2 / z_squared
        off_axis = np.maximum(along**2 + across**2 - on_axis, 0) * (1 - r**2)
        return np.sqrt(on_axis / (on_axis + off_axis))


def bidiagonal_fits(truth: Populations, n: int, rng: np.random.Generator) -> Fits:
    """Draw what CCA finds in n complete participants from each population."""
    px, py = len(truth.x.variances), len(truth.y.variances)
    x_noise, y_noise = rng.standard_normal((len(truth), px)), rng.standard_normal((len(truth), py))
    x_cosine, observed, y_cosine = Studies.draw(n, px, py, len(truth), rng).modes(truth.canonical[:, 0])
    return Fits(_turned(truth.x, x_cosine, x_noise), observed, _turned(truth.y, y_cosine, y_noise))


def _turned(side: Side, cosine: Floats, noise: Floats) -> Floats:
    """Weights whose whitened direction has `cosine` with the true axis, and is otherwise uniform."""
    axis = side.axes[:, :, 0]
    if axis.shape[1] == 1:
        return axis
    across = unit(noise - axis * np.vecdot(noise, axis)[:, None])
    return (cosine[:, None] * axis + np.sqrt(1 - cosine**2)[:, None] * across) / np.sqrt(side.variances)


def _pivots(diagonal: Floats, off: Floats, shift: float | Floats) -> Floats:
    """The pivots of shift I - T from the last row up. All are positive if shift is above every eigenvalue."""
    pivots = shift - diagonal
    with np.errstate(divide="ignore", invalid="ignore"):
        for row, below, link in zip(pivots[-2::-1], pivots[:0:-1], off[::-1], strict=True):
            row -= link / below
    return pivots


def _top_eigenvalue(diagonal: Floats, off: Floats) -> Floats:
    """Bisect for all the tridiagonal matrices at once, and return the upper end."""
    low = diagonal.max(axis=0)
    high = np.minimum(low + 2 * np.sqrt(off.max(axis=0, initial=0)), 1)
    for _ in range(_HALVINGS if len(off) else 0):
        middle = (low + high) / 2
        above = _pivots(diagonal, off, middle).min(axis=0) > 0
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return high
