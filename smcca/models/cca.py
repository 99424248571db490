"""Canonical correlation analysis and partial least squares."""

from collections.abc import Sequence
from dataclasses import dataclass

from smcca.arrays import Floats
from smcca.models.base import DEFAULT_MODES
from smcca.models.criteria import Criterion
from smcca.models.settings import dense_candidates
from smcca.models.two_sided import TwoSidedModel

PcSetting = int | Sequence[int | None] | str | None


@dataclass(repr=False, eq=False, kw_only=True)
class CCA(TwoSidedModel):
    """The weighted sums of X and of Y that correlate most: classical CCA of the columns as given.

    Parameters
    ----------
    n_components : int, optional
        The number of modes; by default 3, or as many as exist.
    ridge : float, pair or "cv"
        Replaces each side's correlation matrix R by (1 - ridge) R + ridge I. `ridge_` holds the pair used.
    n_pcs : int, pair or "cv", optional
        Keeps that many of each side's principal components; loadings still refer to the variables.
    missing, missing_options, rows, rank_normal, screen, missing_confounds, random_state
        Shared by every model: see `smcca.models.base.Model`.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=500, px=4, py=3, sigma_u=0.5)  # synthetic
    >>> smcca.CCA(2).fit(data.X, data.Y, confounds=data.confounds).x_loadings_.shape
    (4, 2)
    """

    ridge: float | Sequence[float] | str = 0.0
    n_pcs: PcSetting = None

    def candidates(self, widths: Sequence[int], overlap: int) -> list[Criterion]:
        return dense_candidates(self.ridge, self.n_pcs, widths, overlap, self.n_components or DEFAULT_MODES)

    @property
    def ridge_(self) -> tuple[float, ...]:
        return self.solution.criterion.ridge

    @property
    def n_pcs_(self) -> tuple[int | None, ...]:
        return self.solution.criterion.n_pcs


@dataclass(repr=False, eq=False, kw_only=True)
class PLS(TwoSidedModel):
    """The unit-length weights whose scores covary most (PLS-SVD).

    Parameters
    ----------
    n_components : int, optional
        The number of modes; by default 3, or as many as exist.
    scale : bool
        Standardise the variables; if false, their units matter.
    n_pcs : int, pair or "cv", optional
        As in CCA.
    missing, missing_options, rows, rank_normal, screen, missing_confounds, random_state
        Shared by every model: see `smcca.models.base.Model`.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=500, px=4, py=3, sigma_u=0.5)  # synthetic
    >>> smcca.PLS(2).fit(data.X, data.Y).covariance_shares_.shape
    (2,)
    """

    scale: bool = True
    n_pcs: PcSetting = None

    def candidates(self, widths: Sequence[int], overlap: int) -> list[Criterion]:
        return dense_candidates(1.0, self.n_pcs, widths, overlap, self.n_components or DEFAULT_MODES)

    @property
    def in_units(self) -> bool:
        return not self.scale

    @property
    def covariance_shares_(self) -> Floats | None:
        """Each mode's share of the summed squared covariances between X's and Y's variables."""
        return self.solution.modes.covariance_shares

    @property
    def covariances_(self) -> Floats:
        """The covariance of each mode's scores, descending."""
        return self.solution.modes.covariances

    @property
    def n_pcs_(self) -> tuple[int | None, ...]:
        return self.solution.criterion.n_pcs
