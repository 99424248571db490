"""Sparse CCA."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from smcca.models import tuning
from smcca.models.criteria import Criterion, Sparse
from smcca.models.settings import is_cv, l1_bounds, pc_limits
from smcca.models.two_sided import TwoSidedModel


@dataclass(repr=False, eq=False, kw_only=True)
class SparseCCA(TwoSidedModel):
    """CCA with few non-zero weights, by penalised matrix decomposition.

    A later mode's weights are for what its side's earlier scores leave, so its scores are unrelated to those.

    Parameters
    ----------
    n_components : int, optional
        The number of modes; by default 3, or as many as exist.
    l1_bound : float, pair or "cv"
        Each side's unit weights have an L1 norm of at most l1_bound * sqrt(p), so smaller is sparser, and at
        1 the first mode is PLS's. `l1_bound_` holds the pair used.
    n_nonzero : int or pair, optional
        How many variables each mode selects, in place of `l1_bound` on that side.
    missing, missing_options, rows, rank_normal, screen, missing_confounds, random_state
        Shared by every model: see `smcca.models.base.Model`.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=500, px=4, py=3, sigma_u=0.5)  # synthetic
    >>> smcca.SparseCCA(1, l1_bound=0.5).fit(data.X, data.Y).x_weights_[1].ne(0).sum().item()
    1
    """

    l1_bound: float | Sequence[float] | str = (0.4, 0.4)
    n_nonzero: int | Sequence[int | None] | None = None

    def candidates(self, widths: Sequence[int], overlap: int) -> list[Criterion]:
        counts = pc_limits(self.n_nonzero, 2, "n_nonzero")
        grids = (
            [tuning.L1_BOUNDS] * 2 if is_cv(self.l1_bound) else [[own] for own in l1_bounds(self.l1_bound)]
        )
        free = ([1.0] if count else grid for count, grid in zip(counts, grids, strict=True))
        return [Sparse((x, y), counts) for x, y in product(*free)]

    @property
    def l1_bound_(self) -> tuple[float, float]:
        return self.solution.criterion.settings["l1_bound"]
