"""The overlap as a test sees it: filled under the null model, weighted, and with the confounds removed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.special import fdtri

from smcca.algebra import orthonormal
from smcca.arrays import Floats
from smcca.cohort.layout import slices_of
from smcca.covariance.constrained import constrained_fit
from smcca.covariance.filling import fill
from smcca.dense import cross_product, project_out
from smcca.inference.fitted import Fitted

_PASSES = 3
_FLOOR = 1e-3  # of the mean square; keeps a residual near zero from ruling the logarithms


@dataclass(frozen=True)
class Sample:
    """Complete rows of each side, orthogonal to the design."""

    sides: list[Floats]  # each (m, r_s)
    design: Floats  # (m, q) orthonormal
    uncertainty: Floats | None = None  # (r, r) the sum of the rows' conditional covariances

    @classmethod
    def of(
        cls, sides: Sequence[Floats], design: Floats, scale: Floats, uncertainty: Floats | None = None
    ) -> "Sample":
        """Scale the rows, in place, to the same sum of squares; then remove the design."""
        basis = orthonormal(design * scale[:, None])
        for values in sides:
            if np.ptp(scale):
                squares = np.vecdot(values, values)
                values *= scale[:, None] * np.sqrt(squares.sum() / (squares @ scale**2))
            project_out(basis, values)
        return cls(list(sides), basis, uncertainty)

    def turned(self, turns: Sequence[Floats | None]) -> "Sample":
        """With each side's axes multiplied by its matrix, if it has one."""
        if all(turn is None for turn in turns):
            return self
        pairs = list(zip(self.sides, turns, strict=True))
        whole = block_diag(*(np.eye(side.shape[1]) if turn is None else turn for side, turn in pairs))
        uncertainty = None if self.uncertainty is None else whole @ self.uncertainty @ whole.T
        return Sample(
            [side if turn is None else side @ turn.T for side, turn in pairs], self.design, uncertainty
        )

    def offset(self, a: int, b: int) -> Floats | None:
        """What the filled rows' cross-product of two sides lacks of its expected value."""
        where = slices_of([side.shape[1] for side in self.sides])
        return None if self.uncertainty is None else self.uncertainty[where[a], where[b]]

    def cross(self, a: int, b: int) -> Floats:
        offset = self.offset(a, b)
        return cross_product(self.sides[a], self.sides[b]) + (0 if offset is None else offset)


def under_null(fitted: Fitted, earlier: Sequence[Floats]) -> tuple[list[Floats], Floats | None]:
    """Each side's overlap rows, and their uncertainty, under the best fit with only the `earlier` modes.

    Those are each side's (r_s, k) weights. Filling a side from itself alone is that fit for k = 0; past that
    it would turn one true mode into several, a different one for each pattern.
    """
    data, layout = fitted.prepared.residuals, fitted.layout
    if not earlier[0].size and not np.isnan(data.design).any():
        return [side.at(fitted.overlap) for side in fitted.filled], None
    between = fitted.likeliest.covariance * (layout.side != layout.side[:, None])
    loadings = [between[s] @ np.vstack(earlier) for s in layout.sides]
    fit = constrained_fit(
        fitted.moments, layout.block, layout.side, fitted.likeliest, fitted.unrelated, loadings
    )
    filled = fill(data.overlap(), fit.regularised, fit.effects, uncertain=True, rough=fitted.rough)
    values = filled.values if len(filled.rows) == len(fitted.overlap) else filled.at(fitted.overlap)
    return [values[:, s] for s in layout.sides], filled.uncertainty


def log_variance(values: Floats, design: Floats) -> Floats:
    """Each row's log residual variance, up to a constant, as far as the confounds predict it.

    Each pass regresses the log mean squared residual on the design, and weights the next by the result. The
    slopes are shrunk to nothing unless they are significant at 1%, so that rows of equal variance keep
    equal weights and the test its power.
    """
    basis = orthonormal(design)
    (m, q), total = basis.shape, np.zeros(len(values))
    if q == 1 or m <= q + 1:
        return total
    squares = np.einsum("ij,ij->i", values, values)
    for _ in range(_PASSES):
        weights = np.exp(-total / 2)[:, None]
        frame = orthonormal(basis * weights)
        effects = (frame * weights).T @ values
        fitted_square = np.einsum("ij,ij->i", frame @ (effects @ effects.T), frame)
        overlap = np.einsum("ij,ij->i", values @ effects.T, frame * weights)
        residual = np.maximum(squares * weights[:, 0] ** 2 - 2 * overlap + fitted_square, 0)
        spare = 1 - np.einsum("ij,ij->i", frame, frame)
        # A row that the design fits exactly, such as a site's only one, says nothing of its variance.
        informative = spare > 1e-6
        logs = np.log(residual[informative] / spare[informative] + _FLOOR * residual.mean())
        centred = np.zeros(m)
        centred[informative] = logs - logs.mean()
        predicted = basis @ (basis.T @ centred)
        chance = fdtri(q - 1, m - q, 0.99) * (q - 1) / (m - q) * np.sum((centred - predicted) ** 2)
        if predicted @ predicted <= chance:
            break
        total += predicted * (1 - chance / (predicted @ predicted))
    return total
