"""What all models share: prepare a cohort, estimate its covariance, solve for modes, and score new data."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from smcca.arrays import Floats, Ints
from smcca.cohort.checks import one_of
from smcca.cohort.disclosure import shareable
from smcca.cohort.folds import k_folds
from smcca.cohort.prepare import Counts, Dropped, Prepared, dropped_table, prepare
from smcca.cohort.records import Aligned, variable_labels
from smcca.cohort.screening import Screen
from smcca.cohort.steps import Steps
from smcca.cohort.wide import ALL, Reduction
from smcca.covariance.estimate import Estimate
from smcca.covariance.methods import check_method, estimate, recipe_for, warn_of_unmet
from smcca.display import Captioned, count_text
from smcca.errors import DataError
from smcca.models import tuning
from smcca.models.criteria import Criterion
from smcca.models.fingerprint import mark
from smcca.models.modes import Modes, solve_modes
from smcca.models.pmd import PRECISE, ROUGH
from smcca.models.record import Record
from smcca.models.rowwise import with_whole_cross_loadings
from smcca.models.scoring import Scorer, column_correlations
from smcca.models.sizes import check_modes, too_few_rows
from smcca.progress import progress, working
from smcca.threads import own_threads, threads_for

DEFAULT_MODES = 3
_MEANINGS = {
    "correlation": "In sample, so too high: `analyse` gives the figure to quote.",
    "x_variance_explained": "The share of X's variance that goes with its own score; likewise for Y.",
    "x_redundancy": "The share that goes with the other side's score.",
}


@dataclass(frozen=True)
class Solution:
    """All that fitting learns. It holds no participant's ID or row."""

    sides: tuple[str, ...]
    side: Ints  # (p,) of each kept variable
    criterion: Criterion  # with any tuned setting as chosen
    modes: Modes
    scorer: Scorer
    dropped: Dropped
    counts: Counts
    n_iter: int
    converged: bool
    record: Record | None = None  # None for a model saved in format 1
    fingerprint: Ints | None = None  # a sketch of who was analysed, by which a replication can refuse them
    shareable: Steps | None = None  # the steps to save, if the scorer's describe a few participants


# As dataclasses, the models inherit these settings in an __init__ that scikit-learn can read.
@dataclass(repr=False, eq=False)
class Model(BaseEstimator, ABC):
    """Settings of every model.

    n_components: the number of modes; by default 3, or as many as exist if that is fewer.
    missing, missing_options: the way of handling gaps, and its own settings.
    rows: "complete-blocks" first drops participants who lack any block.
    rank_normal: True, or the names of blocks, for the rank-based inverse normal transform.
    screen: a Screen, to drop mostly missing, nearly constant or nearly duplicated variables.
    missing_confounds: "drop" such participants, or "keep" them, with gaps in the likelihood.
        Only shrunk-em and exact-em can; the other methods drop them.
    random_state: seeds MICE and the folds of any tuning.
    """

    n_components: int | None = None
    _: KW_ONLY
    missing: str = "shrunk-em"
    missing_options: Mapping[str, Any] | None = None
    rows: str = "all"
    rank_normal: bool | Collection[str] = False
    screen: Screen | None = None
    missing_confounds: str = "drop"
    random_state: int | None = 0

    @abstractmethod
    def candidates(self, widths: Sequence[int], overlap: int) -> list[Criterion]:
        """The criterion for sides of these widths or, where a setting is "cv", those to choose from."""

    @property
    def in_units(self) -> bool:
        """Whether the model works in the variables' own units."""
        return False

    def prepare(self, cohort: Aligned, resampled: bool = False) -> Prepared:
        method = check_method(self.missing, self.missing_options, cohort.weights is not None)
        one_of("missing_confounds", self.missing_confounds, ("drop", "keep"))
        widths = [sum(len(k.columns) for k in cohort.blocks if k.side == s) for s in range(len(cohort.sides))]
        candidates = self.candidates(np.maximum(widths, 1).tolist(), int(cohort.in_overlap().sum()))
        needs = (set(side) - {None} for side in zip(*(one.components for one in candidates), strict=True))
        components = tuple(ALL if ALL in need else max(need, default=None) for need in needs)
        recipe = replace(
            recipe_for(method, self.rows, self.rank_normal),
            screen=self.screen,
            keep_missing_confounds=self.missing_confounds == "keep" and method.likelihood,
            in_units=self.in_units,
            reduction=Reduction(components, method.wide_fill),
        )
        return prepare(cohort, recipe, resampled)

    def estimate(self, prepared: Prepared) -> Estimate:
        rng = np.random.default_rng(self.random_state)
        return estimate(prepared.residuals, self.missing, self.missing_options, rng, prepared.unmet.mask)

    def fit_cohort(self, cohort: Aligned, resampled: bool = False) -> Self:
        """Fit to an aligned cohort. In a `resampled` one, modes that cease to exist get zero weights."""
        self.fit_keeping(cohort, resampled)
        if not resampled:
            mark(self, cohort)
        return self

    def fit_keeping(self, cohort: Aligned, resampled: bool = False) -> tuple[Prepared, Estimate]:
        """`fit_cohort`, for a caller who goes on to use the residuals and their covariance."""
        with working("Fitting"), threads_for(sum(len(block.columns) for block in cohort.blocks)):
            prepared = self.prepare(cohort, resampled)
            return prepared, self.fit_prepared(prepared, resampled=resampled)

    def fit_prepared(
        self, prepared: Prepared, estimate: Estimate | None = None, resampled: bool = False
    ) -> Estimate:
        """Fit to what `prepare` returned. Returns the estimate, which the caller may already have."""
        layout = prepared.residuals.layout
        criterion = self._criterion(prepared)
        n_modes = self._n_modes(criterion, prepared, resampled)
        estimate = estimate or self.estimate(prepared)
        modes = solve_modes(
            estimate, layout, criterion, n_modes, ROUGH if resampled and layout.wide else PRECISE
        )
        if not resampled:
            warn_of_unmet(prepared)
            if layout.wide and any(criterion.n_pcs):
                modes = with_whole_cross_loadings(modes, prepared, estimate.for_weights)
        scorer = Scorer.of(prepared, estimate)
        self.solution_ = Solution(
            prepared.cohort.sides,
            layout.variable_side,
            criterion,
            modes,
            scorer,
            prepared.dropped,
            prepared.counts,
            estimate.n_iter,
            estimate.converged,
            Record.of(self.missing, prepared, estimate, criterion),
            shareable=None if resampled else shareable(scorer.steps, prepared.cohort),
        )
        return estimate

    def held_out_pairs(self, cohort: Aligned) -> dict[tuple[int, int], Floats]:
        """For each pair of sides, each mode's correlation over the participants who have both."""
        with own_threads():
            pairs = self.solution.scorer.adjusted_rows(cohort, self.solution.modes.projection)
            return {pair: column_correlations(*scores) for pair, (_, scores) in pairs.items()}

    def held_out_correlations(self, cohort: Aligned) -> Floats:
        """Each mode's correlation in this cohort; with more than two sides, the mean over pairs."""
        return np.mean(list(self.held_out_pairs(cohort).values()), axis=0)

    def cohort_scores(self, cohort: Aligned) -> list[pd.DataFrame]:
        """Each side's scores, for everyone in any block and in the order given; NaN without that side."""
        solution = self.solution
        rows = np.flatnonzero(cohort.given_order >= 0)
        cohort = cohort.take(rows[np.argsort(cohort.given_order[rows])])
        with own_threads():
            scores = solution.scorer.scores(cohort, solution.modes.projection)
        solution.scorer.steps.warn_of_new_levels(cohort)
        return [pd.DataFrame(side, cohort.ids, self.mode_labels) for side in scores]

    @property
    def solution(self) -> Solution:
        if not hasattr(self, "solution_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call `fit` first.")
        return self.solution_

    @property
    def mode_labels(self) -> pd.Index:
        return pd.RangeIndex(1, self.solution.modes.weights.shape[1] + 1, name="mode")

    def side_table(self, values: Floats, side: int) -> pd.DataFrame:
        """One side's part of a (p, k) array, labelled by variable and mode."""
        labels = variable_labels(self.solution.scorer.steps.variables(side))
        index = pd.Index(labels, name="variable", tupleize_cols=False)
        return pd.DataFrame(values[self.solution.side == side], index, self.mode_labels)

    def mean_square(self, values: Floats, side: int) -> pd.Series:
        """For each mode, the mean of one side's squared loadings: a share of its standardised variance."""
        return pd.Series(np.mean(values[self.solution.side == side] ** 2, axis=0), self.mode_labels)

    @property
    def correlations_(self) -> Floats:
        return self.solution.modes.correlations

    @property
    def dropped_(self) -> pd.DataFrame:
        """The variables left out, each with its block and the reason."""
        return dropped_table(self.solution.dropped)

    @property
    def counts_(self) -> Counts:
        return self.solution.counts

    @property
    def converged_(self) -> bool:
        return self.solution.converged

    @property
    def n_iter_(self) -> int:
        return self.solution.n_iter

    @property
    def record_(self) -> Record | None:
        """What the fit did: whether EM ran, its shrinkage, any wide blocks, and so on."""
        return self.solution.record

    @property
    def shrinkage_(self) -> float | None:
        """The imagined rows without a link that shrunk-em added for each row of the overlap."""
        return self.record_.shrinkage if self.record_ else None

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        """In Jupyter, a fitted model shows its modes."""
        if not hasattr(self, "solution_"):
            return super()._repr_mimebundle_(**kwargs)
        caption = f"{self!r}, fitted to an overlap of {count_text(self.counts_.overlap)} participants."
        shown = Captioned(self.summary(), caption, digits=3, meanings=_MEANINGS)
        return {"text/plain": repr(shown), "text/html": shown._repr_html_()}

    def summary(self) -> pd.DataFrame:
        """One row for each mode."""
        return pd.DataFrame({"correlation": self.correlations_}, self.mode_labels)

    def _n_modes(self, criterion: Criterion, prepared: Prepared, resampled: bool) -> int:
        asked = self.n_components
        if asked is not None and (not isinstance(asked, Integral) or asked < 1):
            raise DataError(f"n_components is {asked!r}, but must be a whole number of at least 1.")
        if asked is not None and resampled:
            return int(asked)
        return check_modes(asked, DEFAULT_MODES, criterion, prepared)

    def _criterion(self, prepared: Prepared) -> Criterion:
        """The model's criterion, tuned if asked, once it is known that there are rows enough for it."""
        widths = np.bincount(prepared.variables.side).tolist()
        candidates = self.candidates(widths, prepared.counts.overlap)
        share = 1 if len(candidates) == 1 else 1 - 1 / tuning.N_FOLDS
        refusals = too_few_rows(candidates, prepared, share)
        if all(refusals):
            raise DataError(refusals[0])
        candidates = [
            candidate for candidate, refusal in zip(candidates, refusals, strict=True) if not refusal
        ]
        if len(candidates) == 1:
            return candidates[0]
        cohort, total = prepared.cohort, np.zeros(len(candidates))
        folds = k_folds(cohort, tuning.N_FOLDS, np.random.default_rng(self.random_state))
        for train, test in progress(folds, "Tuning", tuning.N_FOLDS):
            part = self.prepare(cohort.take(train), resampled=True)
            total += tuning.held_out_first_modes(candidates, part, self.estimate(part), cohort.take(test))
        return candidates[int(np.argmax(total.round(9)))]
