"""A working model of how Y's rows depend on each other, so that resampling can undo the confound regression.

Removing the confounds leaks a little of each row into all others. Whitening a resample again repairs that
exactly for independent rows of equal variance, but not for families, and with many confounds or variables
the difference shows. So the repair is made where the working model has made rows independent. The model
commutes with resampling and leaves the observed statistic alone: if it is wrong, only the repair suffers.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from smcca.arrays import Floats, Ints
from smcca.inference.sample import Sample

_MOST_ALIKE = 0.9  # a larger correlation of relatives would magnify their slightest differences
_FEW_CONFOUNDS = 0.005  # for each row; these leave both sides alike
_LEAST_VARIANCE = 0.1  # of a row, relative to the mean


@dataclass(frozen=True)
class Dependence:
    """Rows have the covariance L L', where L first scales each family's mean and then each row."""

    family: Ints  # (m,)
    stretch: Floats  # (families,) the SD of a family's mean, relative to that of its differences
    scale: Floats  # (m,)
    flipped: bool  # whether resamples flip rows, rather than move them

    @classmethod
    def of(cls, sample: Sample, family: Ints, flipped: bool) -> "Dependence":
        """Relatives share one correlation. If `flipped`, a row's variance follows that of its X."""
        scale = _row_scale(sample) if flipped else np.ones(len(family))
        size = np.bincount(family)
        if size.max() == 1:
            return cls(family, np.ones(len(size)), scale, flipped)
        y = sample.sides[1] / scale[:, None]
        between, total = np.sum(_family_sums(y, family) ** 2), np.sum(y**2)
        kept = 1 - sample.design.shape[1] / len(y)  # of that correlation, once the confounds are removed
        alike = np.clip((between / total - 1) * len(y) / (size @ (size - 1)) / kept, 0, _MOST_ALIKE)
        return cls(family, np.sqrt(1 + size * alike / (1 - alike)), scale, flipped)

    def whiten(self, values: Floats) -> Floats:
        """inv(L) @ values"""
        return self._stretched(values / self.scale[:, None], 1 / self.stretch)

    def adjoint(self, values: Floats) -> Floats:
        """L' @ values, in place, so that adjoint(x).T @ whiten(y) is x.T @ y."""
        values *= self.scale[:, None]
        return self._stretched(values, self.stretch)

    def unexplained(self, design: Floats, values: Floats) -> float:
        """The share of these columns' variance that the orthonormal design leaves, once families flip.

        The design takes more of relatives' differences than of their means, which the sides mix unequally.
        """
        if (
            not self.flipped
            or len(self.stretch) == len(design)
            or design.shape[1] < _FEW_CONFOUNDS * len(design)
        ):
            return 1.0
        lost = sum(np.sum(_family_sums(values * column[:, None], self.family) ** 2) for column in design.T)
        return max(1 - float(lost / np.sum(values**2)), 1e-6)

    def _stretched(self, values: Floats, factor: Floats) -> Floats:
        if (factor != 1).any():
            change = (factor - 1) / np.bincount(self.family)
            values += (_family_sums(values, self.family) * change[:, None])[self.family]
        return values


def _family_sums(values: Floats, family: Ints) -> Floats:
    return csr_array((np.ones(len(family)), (family, np.arange(len(family))))) @ values


def _row_scale(sample: Sample) -> Floats:
    """Y's SD in each row, by regression on X's mean square there. Y's own would mistake skew for variance."""
    spare = np.maximum(1 - np.einsum("ij,ij->i", sample.design, sample.design), 1e-6)
    x, y = (np.einsum("ij,ij->i", side, side) / spare for side in sample.sides)
    x, y = x / x.mean() - 1, y / y.mean() - 1
    slope = np.clip(x @ y / max(x @ x, 1e-12), 0, 1)
    return np.sqrt(np.maximum(1 + slope * x, _LEAST_VARIANCE))
