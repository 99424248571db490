"""The best fit in which the sides are linked by given modes alone.

With A spanning what those modes leave of each side, the constraint is that A' S A has nothing between sides.
It is linear in S, so the same ascent serves, with each gradient and step projected on it.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from smcca.arrays import Floats, Ints
from smcca.covariance.conditional import Gaussian, given_design
from smcca.covariance.em import maximum_of
from smcca.covariance.estimate import Fit
from smcca.covariance.information import Point, Slope
from smcca.covariance.likelihood import Likelihood
from smcca.covariance.moments import Moments
from smcca.covariance.shrunk import link_tolerance, regulariser_for
from smcca.dense import product, symmetric_product

_MOST_ITERATIONS = 50


class _Constrained(Likelihood):
    def constrain(self, moment: Floats, rest: Sequence[Floats]) -> None:
        within = block_diag(*rest)
        self._rest = np.vstack([within, -given_design(moment, len(within))[1] @ within])
        pulled = moment @ self._rest
        self._dual = np.linalg.solve(self._rest.T @ pulled, pulled.T).T  # so that rest' dual = I
        side = np.repeat(np.arange(len(rest)), [basis.shape[1] for basis in rest])
        self._between = side != side[:, None]

    def allowed(self, change: Floats) -> Floats:
        return change - self._link(change, self._rest, self._dual)

    def _link(self, matrix: Floats, inner: Floats, outer: Floats) -> Floats:
        between = symmetric_product(product(inner.T, matrix), inner) * self._between
        return symmetric_product(product(outer, between), outer.T)

    def _slope(self, at: Gaussian, excess: Floats) -> Slope:
        gradient = Slope.of_excess(at, excess).gradient
        return Slope.of_gradient(at, gradient - self._link(gradient, self._dual, self._rest))

    def scoring_step(self, point: Point, slope: Slope) -> Floats:
        return self.allowed(super().scoring_step(point, slope))

    def em_step(self, point: Point) -> Floats:
        return self.allowed(super().em_step(point))


def constrained_fit(
    moments: Sequence[Moments],
    block: Ints,
    side: Ints,
    likeliest: Fit,
    unrelated: Fit,
    loadings: Sequence[Floats],
) -> Fit:
    """`loadings` has, for each side, the (r_s, k) covariances of its axes with the modes that stay."""
    rest = [np.linalg.qr(own, mode="complete").Q[:, own.shape[1] :] for own in loadings]
    if sum(basis.shape[1] > 0 for basis in rest) < 2:
        return likeliest
    likelihood = _Constrained(
        moments, block, 2 * link_tolerance(side), regulariser_for(moments, block, unrelated)
    )
    likelihood.constrain(likeliest.regularised, rest)
    start = likelihood.allowed(likeliest.regularised)
    return maximum_of(likelihood, start, _MOST_ITERATIONS)
