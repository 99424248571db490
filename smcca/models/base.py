"""What all models share: prepare a cohort, estimate its covariance, solve for modes, and score new data."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from smcca.arrays import Floats, Ints
from smcca.cohort.folds import k_folds
from smcca.cohort.prepare import Counts, Dropped, Prepared, dropped_table, prepare
from smcca.cohort.records import Aligned, variable_labels
from smcca.cohort.screening import Screen
from smcca.covariance.estimate import Estimate
from smcca.covariance.methods import check_method, estimate
from smcca.errors import DataError
from smcca.models import tuning
from smcca.models.criteria import Criterion
from smcca.models.modes import Modes, for_criterion, solve_modes
from smcca.models.scaling import Scaled
from smcca.models.scoring import Scorer, column_correlations
from smcca.models.sizes import check_modes, too_few_rows
from smcca.threads import own_threads, threads_for

DEFAULT_MODES = 3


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


# As dataclasses, the models inherit these settings in an __init__ that scikit-learn can read.
@dataclass(repr=False, eq=False)
class Model(BaseEstimator, ABC):
    """Settings of every model.

    n_components: the number of modes; by default 3, or as many as exist if that is fewer.
    missing, missing_options: the way of handling gaps, and its own settings.
    rows: "complete-blocks" first drops participants who lack any block.
    rank_normal: True, or the names of blocks, for the rank-based inverse normal transform.
    screen: a Screen, to drop mostly missing, nearly constant or nearly duplicated variables.
    missing_confounds: "drop" such participants, or "keep" them with the mean and an indicator.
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

    def units(self, prepared: Prepared) -> Floats | None:
        """The variables' SDs, for a model that works in their own units."""
        return None

    def prepare(self, cohort: Aligned, resampled: bool = False) -> Prepared:
        check_method(self.missing, self.missing_options)
        with own_threads():
            return prepare(
                cohort,
                self.rows,
                self.rank_normal,
                self.screen,
                self.missing_confounds,
                resampled,
                keep_gappy_totals=self.missing == "mean+em",
            )

    def estimate(self, prepared: Prepared) -> Estimate:
        rng = np.random.default_rng(self.random_state)
        return estimate(prepared.residuals, self.missing, self.missing_options, rng)

    def fit_cohort(self, cohort: Aligned, resampled: bool = False) -> Self:
        """Fit to an aligned cohort. In a `resampled` one, modes that cease to exist get zero weights."""
        with threads_for(sum(len(block.columns) for block in cohort.blocks)):
            return self.fit_prepared(self.prepare(cohort, resampled), resampled=resampled)

    def fit_prepared(
        self, prepared: Prepared, estimate: Estimate | None = None, resampled: bool = False
    ) -> Self:
        """Fit to what `prepare` returned, with the result of `estimate` if the caller already has it."""
        side = prepared.residuals.side
        with threads_for(len(side)):
            criterion = self._criterion(prepared)
            n_modes = self._n_modes(criterion, prepared, resampled)
            estimate = estimate or self.estimate(prepared)
            self.solution_ = Solution(
                prepared.cohort.sides,
                side,
                criterion,
                solve_modes(estimate, side, criterion, n_modes, self.units(prepared)),
                Scorer.of(prepared, estimate),
                prepared.dropped,
                prepared.counts,
                estimate.n_iter,
                estimate.converged,
            )
        return self

    def held_out_pairs(self, cohort: Aligned) -> dict[tuple[int, int], Floats]:
        """For each pair of sides, each mode's correlation over the participants who have both."""
        with own_threads():
            pairs = self.solution.scorer.adjusted_pairs(cohort, self.solution.modes.projection)
            return {pair: column_correlations(*scores) for pair, scores in pairs.items()}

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

    def _n_modes(self, criterion: Criterion, prepared: Prepared, resampled: bool) -> int:
        asked = self.n_components
        if asked is not None and (not isinstance(asked, Integral) or asked < 1):
            raise DataError(f"n_components is {asked!r}, but must be a whole number of at least 1.")
        if asked is not None and resampled:
            return int(asked)
        return check_modes(asked, DEFAULT_MODES, criterion, prepared)

    def _criterion(self, prepared: Prepared) -> Criterion:
        """The model's criterion, tuned if asked, once it is known that there are rows enough for it."""
        widths = np.bincount(prepared.residuals.side).tolist()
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
        for train, test in k_folds(cohort, tuning.N_FOLDS, np.random.default_rng(self.random_state)):
            part = self.prepare(cohort.take(train), resampled=True)
            fitted = self.estimate(part)
            side = part.residuals.side
            scaled = Scaled.of(for_criterion(fitted, side, candidates[0]), side, self.units(part))
            held_out = Scorer.of(part, fitted).adjusted_pairs(cohort.take(test), None)[0, 1]
            steadied = [candidate.steadied(fitted) for candidate in candidates]
            total += tuning.first_mode_correlations(steadied, scaled, held_out)
        return candidates[int(np.argmax(total.round(9)))]
