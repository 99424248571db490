"""CCA of three or more sub-studies at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import pandas as pd

from smcca.arrays import Floats
from smcca.cohort.align import Table, align_sides
from smcca.cohort.records import Aligned
from smcca.errors import DataError
from smcca.models.base import DEFAULT_MODES, Model
from smcca.models.criteria import Criterion
from smcca.models.settings import dense_candidates

Sets = Mapping[str, Table] | Sequence[Table]


@dataclass(repr=False, eq=False, kw_only=True)
class MultisetCCA(Model):
    """One score for each set, maximising the summed covariance between sets for a fixed summed variance.

    It is fitted to a dict of tables; a set may itself be a dict of blocks. `correlations_` is the mean over
    pairs of sets.

    Parameters
    ----------
    n_components : int, optional
        The number of modes; by default 3, or as many as exist.
    ridge, n_pcs : number, one for each set, or "cv"
        As in CCA.
    missing, missing_options, rows, rank_normal, screen, missing_confounds, random_state
        Shared by every model: see `smcca.models.base.Model`.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=500, px=4, py=3, sigma_u=0.5)  # synthetic
    >>> sets = {"a": data.X.iloc[:, :2], "b": data.X.iloc[:, 2:], "c": data.Y}
    >>> smcca.MultisetCCA(1).fit(sets).pair_correlations_.shape
    (3, 1)
    """

    ridge: float | Sequence[float] | str = 0.0
    n_pcs: int | Sequence[int | None] | str | None = None

    def candidates(self, widths: Sequence[int], overlap: int) -> list[Criterion]:
        if len(widths) < 2:
            raise DataError("Multiset CCA needs at least two sets. Pass a dict of tables, one for each.")
        return dense_candidates(self.ridge, self.n_pcs, widths, overlap, self.n_components or DEFAULT_MODES)

    def fit(
        self, sets: Sets, confounds: Table = None, groups: Table = None, *, weights: Table = None
    ) -> Self:
        """Find the modes of a dict of tables. The other arguments are those of `CCA.fit`."""
        return self.fit_cohort(align_sides(named_sets(sets), confounds, groups, weights=weights))

    def transform(
        self, sets: Sets, confounds: Table = None, *, sites: Table = None
    ) -> dict[str, pd.DataFrame]:
        """Scores by participant and mode for each set given, from that set alone. See `CCA.transform`."""
        scores = zip(
            self.solution.sides, self.cohort_scores(self._aligned(sets, confounds, sites)), strict=True
        )
        return {name: table for name, table in scores if name in named_sets(sets)}

    def score(
        self, sets: Sets, confounds: Table = None, *, sites: Table = None, weights: Table = None
    ) -> float:
        """The scores' mean correlation over modes and pairs of sets, adjusted within these participants."""
        return float(self.held_out_correlations(self._aligned(sets, confounds, sites, weights)).mean())

    @property
    def ridge_(self) -> tuple[float, ...]:
        return self.solution.criterion.ridge

    @property
    def n_pcs_(self) -> tuple[int | None, ...]:
        return self.solution.criterion.n_pcs

    @property
    def weights_(self) -> dict[str, pd.DataFrame]:
        return self._by_set(self.solution.modes.weights)

    @property
    def loadings_(self) -> dict[str, pd.DataFrame]:
        return self._by_set(self.solution.modes.loadings)

    @property
    def cross_loadings_(self) -> dict[str, pd.DataFrame]:
        """Each variable's mean correlation with the other sets' scores."""
        return self._by_set(self.solution.modes.cross_loadings)

    @property
    def pair_correlations_(self) -> pd.DataFrame:
        """Pair of sets by mode."""
        names, values = self.solution.sides, self.solution.modes.pair_correlations
        rows = {(names[a], names[b]): values[:, a, b] for a, b in combinations(range(len(names)), 2)}
        return pd.DataFrame(rows, self.mode_labels).T

    def _by_set(self, values: Floats) -> dict[str, pd.DataFrame]:
        return {name: self.side_table(values, side) for side, name in enumerate(self.solution.sides)}

    def _aligned(self, sets: Sets, confounds: Table, sites: Table, weights: Table = None) -> Aligned:
        given, fitted = named_sets(sets), self.solution.sides
        if strangers := [name for name in given if name not in fitted]:
            raise DataError(f"The model knows no set {strangers[0]!r}. Its sets are {list(fitted)}.")
        return align_sides(
            {name: given.get(name) for name in fitted}, confounds, None, sites, weights, fitting=False
        )


def named_sets(sets: Sets) -> dict[str, Table]:
    if isinstance(sets, Mapping):
        return {str(name): table for name, table in sets.items()}
    if not isinstance(sets, list | tuple):
        raise DataError("Multiset CCA takes a dict of tables, one for each set.")
    return {f"set{i + 1}": table for i, table in enumerate(sets)}
