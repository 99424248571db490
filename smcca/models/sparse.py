"""Sparse CCA."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from smcca.models import tuning
from smcca.models.criteria import Criterion, Sparse
from smcca.models.settings import is_cv, l1_bounds
from smcca.models.two_sided import TwoSidedModel


@dataclass(repr=False, eq=False, kw_only=True)
class SparseCCA(TwoSidedModel):
    """CCA with few non-zero weights, by penalised matrix decomposition. See Model for the shared settings.

    l1_bound: each side's unit weights have an L1 norm of at most l1_bound * sqrt(p), so smaller is sparser
    and 1 is PLS. A number, a pair, or "cv"; `l1_bound_` holds the pair used.
    """

    l1_bound: float | Sequence[float] | str = (0.4, 0.4)

    def candidates(self, widths: Sequence[int], overlap: int) -> list[Criterion]:
        if is_cv(self.l1_bound):
            return [Sparse((x, y)) for x, y in product(tuning.L1_BOUNDS, repeat=2)]
        return [Sparse(l1_bounds(self.l1_bound))]

    @property
    def l1_bound_(self) -> tuple[float, float]:
        return vars(self.solution.criterion)["l1_bound"]
