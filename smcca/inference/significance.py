"""Is each mode real? A stepwise test that controls the family-wise error over modes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smcca.algebra import orthonormal, ratio
from smcca.arguments import check_count
from smcca.arrays import Bools, Floats
from smcca.cohort.align import Table
from smcca.cohort.checks import one_of
from smcca.display import count_text
from smcca.errors import DataError
from smcca.inference import permutation
from smcca.inference.dependence import Dependence
from smcca.inference.fitted import Fitted
from smcca.inference.flips import Flips
from smcca.inference.nulls import Resamples, many_sided_null, two_sided_null
from smcca.inference.records import ByMode
from smcca.inference.sample import Sample, log_variance, under_null
from smcca.inference.statistics import Statistic, statistic_for
from smcca.limits import check_limit
from smcca.models.base import Model
from smcca.models.criteria import Criterion
from smcca.models.scaling import to_units
from smcca.models.scoring import column_correlations
from smcca.models.settings import along
from smcca.models.sizes import too_few_rows
from smcca.progress import working
from smcca.threads import threads_for

POOR_MATCH = 0.7  # below this, the fitted and the tested scores share less than half their variance
_SETTINGS_TRIED = 4
_HOPELESS = (
    0.25  # no later mode can have a smaller p-value, so past this they need no null model of their own
)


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
    null_models: int = 0  # how many modes had the gaps filled under a fit with the earlier ones

    _MEANINGS = {  # noqa: RUF012
        "p_value": "Tests that at least this many modes exist, with the family-wise error controlled.",
        "observed": "The statistic, without the earlier modes.",
        "null_95": "What 95% of resamples stay under.",
        "match": "The correlation of the fitted mode's scores with the tested one's, on the worst side.",
        "poor_match": "The p-value then counts the modes, but does not vouch for this fitted one.",
    }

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
        return (
            f"{self.n_resamples:,} {resamples} of {count_text(self.n_overlap)} participants: {self.statistic}"
        )


def significance(
    model: Model,
    X: Table,
    Y: Table = None,
    confounds: Table = None,
    groups: Table = None,
    n_resamples: int = 999,
    random_state: int | None = 0,
    method: str = "flip",
    permutations: Table = None,
    *,
    weights: Table = None,
) -> Significance:
    """Test each mode of a copy of `model`, fitted to these data.

    Parameters
    ----------
    model : CCA, PLS, SparseCCA or MultisetCCA
    X, Y : array, DataFrame, or dict of them
        For MultisetCCA, X is the dict of sets and there is no Y.
    confounds, groups, weights : array or pandas object, optional
        Groups are families or sampling units.
    n_resamples, random_state : int
    method : {"flip", "permutation"}
        "flip" flips each family's signs, and holds with gaps, confounds, families and weights. "permutation"
        is the test of Winkler et al. (2020), and refuses rows that it finds not to be exchangeable.
    permutations : array or DataFrame, optional
        For "permutation", a PALM matrix to use in place of random ones. It has a row per participant (a
        DataFrame is matched by ID) and a column per permutation.

    Returns
    -------
    Significance
        Its k-th ``p_values`` tests that at least k modes exist.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=500, px=4, py=3, sigma_u=0.5)  # synthetic
    >>> smcca.significance(smcca.CCA(1), data.X, data.Y, data.confounds, n_resamples=99).p_values
    array([0.01])
    """
    _check_settings(n_resamples, method, permutations)
    fitted = Fitted.of_sides(model, X, Y, confounds, groups, weights=weights)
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
    k, criteria = fitted.n_modes, _criteria(fitted)
    # Where the overlap has no gaps, or too few rows to fit a link, one filling serves every mode.
    refill = fitted.has_rows_to_spare and not fitted.prepared.residuals.overlap().is_complete
    values, match, p_values = [], np.empty(0), np.empty(0)
    with threads_for(fitted.prepared.residuals.p), working("Testing modes", k) as step:
        test = _Test(fitted, n_resamples, np.random.default_rng(random_state), method, permutations)
        while (done := len(p_values)) < k:
            hopeful = refill and not (p_values > _HOPELESS).any()
            if done and hopeful:
                test.refill(done)
            modes = range(done, done + 1 if hopeful else k)
            draws, matches = zip(*(test.run(criterion, modes) for criterion in criteria), strict=True)
            values.append(draws[0] if len(draws) == 1 else _largest_z(np.array(draws)))
            observed = values[-1][0]  # the data count as one draw
            p_values = np.append(p_values, np.mean(values[-1] >= observed - 1e-6 * np.abs(observed), axis=0))
            match = np.append(match, np.max(matches, axis=0))
            step.update(len(modes))
    name = test.last.name if len(criteria) == 1 else f"largest z-score of {len(criteria)} settings' criteria"
    every = np.hstack(values)
    counts = len(fitted.overlap), test.n_groups, test.n_refills
    return Significance(np.maximum.accumulate(p_values), name, every[0], every[1:], match, method, *counts)


def _check_settings(n_resamples: int, method: str, permutations: Table) -> None:
    check_count("n_resamples", n_resamples)
    check_limit("resamples", n_resamples)
    one_of("method", method, ("flip", "permutation"))
    if permutations is not None and method != "permutation":
        raise DataError('A matrix of `permutations` needs method="permutation".')


class _Test:
    """One set of resamples, and the overlap as last filled."""

    last: Statistic
    resamples: Resamples

    def __init__(
        self, fitted: Fitted, n_resamples: int, rng: np.random.Generator, method: str, matrix: Table
    ) -> None:
        self.fitted, self.n_groups, self.n_refills = fitted, fitted.count_groups("a test"), 0
        prepared, layout, rows = fitted.prepared, fitted.layout, fitted.overlap
        weights = prepared.residuals.weights
        weights = np.ones(len(rows)) if weights is None else weights[rows]
        self.mean_weight = weights.mean()
        self.root = np.sqrt(weights / self.mean_weight)[:, None]
        self.design = prepared.design[rows][:, ~np.isnan(prepared.residuals.design).any(axis=0)]
        self.family, self.flip = prepared.cohort.families(rows), method == "flip"
        # Theil's residuals lack some rows, which would break up families and a matrix's permutations.
        self.theil = not self.flip and matrix is None and self.n_groups == len(rows)
        self.to_units = to_units(layout)
        sides, uncertainty = under_null(fitted, [np.empty((s.stop - s.start, 0)) for s in layout.sides])
        if self.flip:
            logs = np.mean([log_variance(side, self.design) for side in sides], axis=0)
            self.scale, widths = np.exp(-logs / 2), np.bincount(layout.side)
            many = len(widths) > 2
            cells = widths.sum() ** 2 // 2 if many else (self.design.shape[1] + widths[0]) * widths[1]
            count = n_resamples * (len(widths) if many else 1)
            self.resamples = Flips.draw(prepared.cohort.take(rows), self.n_groups, cells, count, rng)
        else:
            permutation.check_exchangeable(fitted, sides[0], sides[1], self.design)
            self.scale = np.ones(len(rows))
            self.family = self.family[: len(rows) - self.theil * orthonormal(self.design).shape[1]]
            self.resamples = (
                permutation.among_families(
                    np.arange(len(self.family)) if self.theil else self.family, n_resamples, rng
                )
                if matrix is None
                else permutation.from_matrix(fitted, matrix)
            )
        self._use(sides, uncertainty)

    def refill(self, n_earlier: int) -> None:
        """Fill the gaps under the best fit with the modes tested so far."""
        earlier = [own[:, :n_earlier] for own in self.last.weights]
        by_axis = [
            own if turn is None else turn.T @ own for turn, own in zip(self.to_units, earlier, strict=True)
        ]
        self._use(*under_null(self.fitted, by_axis))
        self.n_refills += 1

    def _use(self, sides: list[Floats], uncertainty: Floats | None) -> None:
        if self.root.min() < 1:
            sides = [side * self.root for side in sides]
        by_axis = self.fitted.layout.narrow(self.fitted.model.solution.modes.projection)
        sample = Sample.of(
            sides,
            self.design * self.root,
            self.scale,
            None if uncertainty is None else uncertainty / self.mean_weight,
        )
        sample = permutation.theil_residuals(sample) if self.theil else sample
        self.scores = [side @ by_axis[s] for side, s in zip(sample.sides, self.fitted.sides, strict=True)]
        self.sample = sample.turned(self.to_units)
        family = np.arange(len(sample.design)) if self.theil else self.family
        self.dependence = Dependence.of(self.sample, family, self.flip) if len(sides) == 2 else None

    def run(self, criterion: Criterion, modes: range) -> tuple[Floats, Floats]:
        """The (1 + resamples, modes) statistics, the data's first; and how well the fitted modes match."""
        sample = self.sample
        self.last = statistic = statistic_for(criterion, sample, modes, self.fitted.scaled.directions)
        if self.dependence is not None:
            null = two_sided_null(statistic, sample, self.dependence, self.resamples)
        else:
            assert isinstance(self.resamples, Flips)
            null = many_sided_null(statistic, sample, self.resamples)
        tested = (side @ own[:, modes] for side, own in zip(sample.sides, statistic.weights, strict=True))
        match = [column_correlations(a[:, modes], b) for a, b in zip(self.scores, tested, strict=True)]
        return np.vstack([statistic.observed, null]), np.abs(match).min(axis=0)


def _criteria(fitted: Fitted) -> Sequence[Criterion]:
    """The model's criterion or, where it tunes a setting, a few from one end of its grid to the other.

    The tuned value has seen the link between the sides, so the test may not use it.
    """
    prepared = fitted.prepared
    grid = fitted.model.candidates(np.bincount(prepared.variables.side).tolist(), prepared.counts.overlap)
    by_sides = {tuple(zip(*criterion.settings.values(), strict=True)): criterion for criterion in grid}
    axes = [list(dict.fromkeys(settings)) for settings in zip(*by_sides, strict=True)]
    ends = [by_sides[key] for key in along(axes, _SETTINGS_TRIED) if key in by_sides]
    return [
        criterion
        for criterion, refusal in zip(ends, too_few_rows(ends, prepared), strict=True)
        if not refusal
    ]


def _largest_z(draws: Floats) -> Floats:
    """From (settings, draws, modes), each draw's best setting: every resample chooses afresh."""
    return ratio(draws - draws.mean(axis=1, keepdims=True), draws.std(axis=1, keepdims=True)).max(axis=0)
