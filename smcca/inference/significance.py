"""Is each mode real? A stepwise test that controls the family-wise error over modes."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from smcca.arguments import check_count
from smcca.arrays import Bools, Floats
from smcca.cohort.align import Table
from smcca.cohort.checks import one_of
from smcca.errors import DataError
from smcca.inference import permutation
from smcca.inference.dependence import Dependence
from smcca.inference.evening import Sample, log_variance
from smcca.inference.fitted import Fitted, families
from smcca.inference.flips import Flips
from smcca.inference.records import ByMode
from smcca.inference.statistics import Resampled, statistic_for
from smcca.models.base import Model
from smcca.models.criteria import Criterion
from smcca.models.scaling import ratio
from smcca.models.scoring import column_correlations
from smcca.models.sizes import too_few_rows
from smcca.threads import own_threads

POOR_MATCH = 0.7  # below this, the fitted and the tested scores share less than half their variance
_SETTINGS_TRIED = 4


@dataclass(frozen=True, repr=False)
class Significance(ByMode):
    """The k-th p-value tests "at least k modes exist"."""

    p_values: Floats  # (k,)
    statistic: str  # what `observed` and `null` measure
    observed: Floats  # (k,)
    null: Floats  # (resamples, k)
    match: Floats  # (k,) the correlation of the fitted mode's scores with the tested one's, on the worse side
    method: str
    n_overlap: int
    n_groups: int

    @property
    def n_resamples(self) -> int:
        return len(self.null)

    @property
    def poor_match(self) -> Bools:
        """Where the p-value counts the modes but does not vouch for this fitted one."""
        return self.match < POOR_MATCH

    def _columns(self) -> dict[str, np.ndarray]:
        return {
            "p_value": self.p_values,
            "observed": self.observed,
            "null_95": np.quantile(self.null, 0.95, axis=0),
            "match": self.match,
            "poor_match": self.poor_match,
        }

    def _title(self) -> str:
        resamples = "sign flips" if self.method == "flip" else "permutations"
        return f"{self.n_resamples:,} {resamples} of {self.n_overlap:,} participants: {self.statistic}"


def significance(
    model: Model,
    X: Table,
    Y: Table,
    confounds: Table = None,
    groups: Table = None,
    n_resamples: int = 999,
    random_state: int | None = 0,
    method: str = "flip",
    permutations: Table = None,
) -> Significance:
    """Test each mode of a copy of `model`, fitted to these data.

    method: "flip" flips each family's signs, and holds with gaps, confounds and families. "permutation" is
        the test of Winkler et al. (2020), and refuses a design whose rows it finds not to be exchangeable.
    permutations: for "permutation", a PALM matrix to use in place of `n_resamples` random ones. It has a
        row per participant (a DataFrame is matched by ID) and a column per permutation.
    """
    _check_settings(n_resamples, method, permutations)
    fitted = Fitted.of_sides(model, X, Y, confounds, groups)
    return significance_of(fitted, n_resamples, random_state, method, permutations)


def significance_of(
    fitted: Fitted,
    n_resamples: int = 999,
    random_state: int | None = 0,
    method: str = "flip",
    permutations: Table = None,
) -> Significance:
    """`significance` for a fit that the caller already has."""
    _check_settings(n_resamples, method, permutations)
    sides, n_groups = fitted.two_sides(), fitted.count_groups("a test")
    with own_threads():
        sample, dependence, resamples = _resampling(
            fitted, n_groups, n_resamples, np.random.default_rng(random_state), method, permutations
        )
        units, projection = fitted.model.units(fitted.prepared), fitted.model.solution.modes.projection
        scores = sample.x @ projection[sides[0]], sample.y @ projection[sides[1]]
        if units is not None:
            sample = Sample(sample.x * units[sides[0]], sample.y * units[sides[1]], sample.design)
        draws, matches = [], []
        for criterion in _criteria(fitted):
            statistic = statistic_for(criterion, sample, fitted.n_modes)
            null = resamples.null(Resampled.of(statistic, sample.design, dependence))
            draws.append(np.vstack([statistic.observed(), null]))
            matches.append(np.abs(list(map(column_correlations, scores, statistic.scores))).min(axis=0))
    name = statistic.name if len(draws) == 1 else f"largest z-score of {len(draws)} settings' criteria"
    values = draws[0] if len(draws) == 1 else _largest_z(np.array(draws))
    reached = np.mean(values >= values[0] - 1e-10 * np.abs(values[0]), axis=0)  # the data count as one draw
    return Significance(
        np.maximum.accumulate(reached),
        name,
        values[0],
        values[1:],
        np.max(matches, axis=0),
        method,
        len(fitted.overlap),
        n_groups,
    )


def _check_settings(n_resamples: int, method: str, permutations: Table) -> None:
    check_count("n_resamples", n_resamples)
    one_of("method", method, ("flip", "permutation"))
    if permutations is not None and method != "permutation":
        raise DataError('A matrix of `permutations` needs method="permutation".')


def _resampling(
    fitted: Fitted, n_groups: int, n_resamples: int, rng: np.random.Generator, method: str, matrix: Table
) -> tuple[Sample, Dependence, Flips | permutation.Permutations]:
    x, y = (side.at(fitted.overlap) for side in fitted.filled)
    design, overlap = fitted.prepared.design[fitted.overlap], fitted.prepared.cohort.take(fitted.overlap)
    family = families(fitted.prepared.cohort, fitted.overlap)
    if method == "flip":
        sample = Sample.of(x, y, design, np.exp(-(log_variance(x, design) + log_variance(y, design)) / 4))
        cells = (design.shape[1] + min(x.shape)) * min(y.shape)
        flips = Flips.draw(overlap, n_groups, cells, n_resamples, rng)
        return sample, Dependence.of(sample, family, unequal=True), flips
    permutation.check_exchangeable(fitted, x, y, design)
    sample = Sample.of(x, y, design, np.ones(len(x)))
    # Theil's residuals lack some rows, which would break up families and a matrix's permutations.
    if matrix is None and n_groups == len(x):
        sample = permutation.theil_residuals(sample)
        family = np.arange(len(sample.x))
    permutations = (
        permutation.among_families(family, n_resamples, rng)
        if matrix is None
        else permutation.from_matrix(fitted, matrix)
    )
    return sample, Dependence.of(sample, family, unequal=False), permutations


def _criteria(fitted: Fitted) -> Sequence[Criterion]:
    """The model's criterion or, where it tunes a setting, a few from one end of its grid to the other.

    The tuned value has seen the link between the sides, so the test may not use it.
    """
    prepared = fitted.prepared
    grid = fitted.model.candidates(np.bincount(prepared.residuals.side).tolist(), prepared.counts.overlap)
    by_settings = {tuple(zip(*astuple(criterion), strict=True)): criterion for criterion in grid}
    axes = [list(dict.fromkeys(settings)) for settings in zip(*by_settings, strict=True)]
    diagonal = dict.fromkeys(
        by_settings[tuple(axis[round(share * (len(axis) - 1))] for axis in axes)]
        for share in np.linspace(0, 1, _SETTINGS_TRIED)
    )
    refusals = too_few_rows(list(diagonal), prepared)
    return [criterion for criterion, refusal in zip(diagonal, refusals, strict=True) if not refusal]


def _largest_z(draws: Floats) -> Floats:
    """From (settings, draws, modes), each draw's best setting: every resample chooses afresh."""
    return ratio(draws - draws.mean(axis=1, keepdims=True), draws.std(axis=1, keepdims=True)).max(axis=0)
