"""Canonical correlation analysis and partial least squares."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from smcca.arrays import Floats
from smcca.cohort.prepare import Prepared
from smcca.errors import DataError
from smcca.models import tuning
from smcca.models.base import DEFAULT_MODES
from smcca.models.criteria import Criterion, Dense
from smcca.models.settings import is_cv, pc_limits, ridges
from smcca.models.two_sided import TwoSidedModel

PcSetting = int | Sequence[int | None] | str | None


@dataclass(repr=False, eq=False, kw_only=True)
class CCA(TwoSidedModel):
    """The weighted sums of X and of Y that correlate most. See Model for the shared settings.

    ridge: replaces each side's correlation matrix R by (1 - ridge) R + ridge I.
    n_pcs: keeps that many of each side's principal components; loadings still refer to the variables.
    Each is a number, a pair, or "cv"; `ridge_` and `n_pcs_` hold the pairs used.
    """

    ridge: float | Sequence[float] | str = 0.0
    n_pcs: PcSetting = None

    def candidates(self, widths: Sequence[int], overlap: int) -> list[Criterion]:
        return _dense_candidates(self.ridge, self.n_pcs, widths, overlap, self.n_components)

    @property
    def ridge_(self) -> tuple[float, ...]:
        return vars(self.solution.criterion)["ridge"]

    @property
    def n_pcs_(self) -> tuple[int | None, ...]:
        return vars(self.solution.criterion)["n_pcs"]


@dataclass(repr=False, eq=False, kw_only=True)
class PLS(TwoSidedModel):
    """The unit-length weights whose scores covary most (PLS-SVD). See Model for the shared settings.

    scale: standardise the variables; if false, their units matter.
    n_pcs: as in CCA.
    """

    scale: bool = True
    n_pcs: PcSetting = None

    def candidates(self, widths: Sequence[int], overlap: int) -> list[Criterion]:
        return _dense_candidates(1.0, self.n_pcs, widths, overlap, self.n_components)

    def units(self, prepared: Prepared) -> Floats | None:
        return None if self.scale else prepared.steps.regression.scale

    @property
    def covariances_(self) -> Floats:
        """The covariance of each mode's scores, descending."""
        return self.solution.modes.covariances

    @property
    def n_pcs_(self) -> tuple[int | None, ...]:
        return vars(self.solution.criterion)["n_pcs"]


def _dense_candidates(
    ridge: object, n_pcs: object, widths: Sequence[int], overlap: int, n_modes: int | None
) -> list[Criterion]:
    if is_cv(ridge) and is_cv(n_pcs):
        raise DataError('ridge and n_pcs are both "cv". They do the same job: tune one and fix the other.')
    if is_cv(ridge):
        return [Dense(pair, pc_limits(n_pcs, 2)) for pair in product(tuning.RIDGES, repeat=2)]
    if is_cv(n_pcs):
        counts = (tuning.pc_counts(p, n_modes or DEFAULT_MODES, overlap) for p in widths)
        return [Dense(ridges(ridge, 2), pair) for pair in product(*counts)]
    return [Dense(ridges(ridge, 2), pc_limits(n_pcs, 2))]
