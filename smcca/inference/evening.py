"""The overlap as a test sees it: each side filled, its variance evened out, and the confounds removed."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtri

from smcca.arrays import Floats
from smcca.covariance.whitening import whitener

_PASSES = 3
_FLOOR = 1e-3  # of the mean square; keeps a residual near zero from ruling the logarithms


@dataclass(frozen=True)
class Sample:
    """Complete rows of both sides, orthogonal to the design."""

    x: Floats  # (m, px)
    y: Floats  # (m, py)
    design: Floats  # (m, q) orthonormal

    @classmethod
    def of(cls, x: Floats, y: Floats, design: Floats, weights: Floats) -> "Sample":
        """Weight the rows and remove the design. Each side keeps its sum of squares through the weighting."""
        basis = orthonormal(design * weights[:, None])
        sides = []
        for values in (x, y):
            weighted = values * weights[:, None]
            weighted *= np.linalg.norm(values) / np.linalg.norm(weighted)
            weighted -= basis @ (basis.T @ weighted)
            sides.append(weighted)
        return cls(sides[0], sides[1], basis)


def orthonormal(columns: Floats) -> Floats:
    """An orthonormal basis of what the columns span."""
    return columns @ whitener(columns.T @ columns) if columns.size else columns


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
        telling = spare > 1e-6
        logs = np.log(residual[telling] / spare[telling] + _FLOOR * residual.mean())
        centred = np.zeros(m)
        centred[telling] = logs - logs.mean()
        predicted = basis @ (basis.T @ centred)
        chance = fdtri(q - 1, m - q, 0.99) * (q - 1) / (m - q) * np.sum((centred - predicted) ** 2)
        if predicted @ predicted <= chance:
            break
        total += predicted * (1 - chance / (predicted @ predicted))
    return total
