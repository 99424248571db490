"""An estimated covariance in a model's units, on orthonormal axes: what a criterion takes weights from."""

from dataclasses import dataclass

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.covariance.estimate import Estimate
from smcca.covariance.narrowing import Axes, side_axes
from smcca.covariance.whitening import whitener


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """numerator / denominator, and 0 where a score or variable has no variance."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


@dataclass(frozen=True)
class Scaled:
    """Weights on these axes have the same lengths and scores as their `widen`ed form on the variables."""

    covariance: Floats  # (r, r)
    sides: list[Axes]
    sd: Floats  # (p,) of the residuals
    factor: Floats  # (p,) what residuals are multiplied by: to standardise them, or to restore their units
    straighteners: list[Floats | None]  # by side: makes its rescaled basis orthonormal again

    @classmethod
    def of(cls, estimate: Estimate, side: Ints, units: Floats | None) -> "Scaled":
        """`units` are the variables' original SDs, for a model that works in those."""
        sides = side_axes(side, estimate.bases)
        sd = np.sqrt(np.concatenate([one.variances(estimate.for_weights) for one in sides]))
        factor = ratio(np.ones(1), sd) if units is None else units
        covariance, straighteners = estimate.for_weights.copy(), []
        for one in sides:
            own, at, straightener = factor[one.variables], one.axes, None
            if one.basis is None:
                covariance[at] *= own[:, None]
                covariance[:, at] *= own
            else:
                stretched = one.basis * (own / own.max())[:, None]
                gram = stretched.T @ stretched
                straightener = whitener(gram + np.diag(gram.diagonal() == 0))
                straightener = np.pad(straightener, ((0, 0), (0, len(gram) - straightener.shape[1])))
                turn = gram @ straightener * own.max()
                covariance[at] = turn.T @ covariance[at]
                covariance[:, at] = covariance[:, at] @ turn
                straightener /= own.max()
            straighteners.append(straightener)
        return cls(covariance, sides, sd, factor, straighteners)

    @property
    def slices(self) -> list[slice]:
        """Where each side lies in the covariance."""
        return [one.axes for one in self.sides]

    def widen(self, side: int, weights: Floats) -> Floats:
        """One side's (r_s, k) weights as (p_s, k), on its variables in the model's units."""
        one, straightener = self.sides[side], self.straighteners[side]
        if straightener is None:
            return weights
        return self.factor[one.variables, None] * one.widen(straightener @ weights)
