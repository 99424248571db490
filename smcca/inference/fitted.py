"""A model fitted to a cohort once, for every kind of inference to start from."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.cohort.align import Table, align_sides
from smcca.cohort.layout import Layout
from smcca.cohort.prepare import Prepared
from smcca.cohort.records import Aligned
from smcca.cohort.residuals import Residuals
from smcca.covariance.completion import completed
from smcca.covariance.conditional import given_design
from smcca.covariance.em import maximise
from smcca.covariance.estimate import Estimate, Fit
from smcca.covariance.filling import Filled, fill, side_moment
from smcca.covariance.likelihood import is_rough, rows_to_spare
from smcca.covariance.moments import Moments, pattern_moments
from smcca.covariance.shrunk import link_tolerance, linked_fit, linking, unrelated_fit
from smcca.display import count_text
from smcca.errors import DataError
from smcca.models.base import Model
from smcca.models.modes import given_earlier
from smcca.models.multiset import MultisetCCA, named_sets
from smcca.models.scaling import Scaled
from smcca.models.scoring import column_correlations
from smcca.progress import progress
from smcca.threads import own_threads, task_map, threads_for

T = TypeVar("T")
R = TypeVar("R")

MIN_GROUPS = 20
_WORTH_A_THREAD = 500_000  # work
_FILLS_MEMORY = 160_000_000  # cells


@dataclass(frozen=True)
class HeldOut:
    """A model fitted to some participants, and its scores for others."""

    model: Model
    test: Aligned
    scores: list[Floats]  # by side, (test rows, k); NaN without that side
    pairs: dict[tuple[int, int], tuple[Ints, list[Floats]]]  # as Scorer.adjusted_pairs gives them

    @property
    def correlations(self) -> Floats:
        """(k,) with more than two sides, the mean over pairs."""
        return np.mean([column_correlations(*scores) for _, scores in self.pairs.values()], axis=0)

    @classmethod
    def of(cls, model: Model, test: Aligned) -> "HeldOut":
        scorer = model.solution.scorer
        with own_threads():
            scores = scorer.scores(test, model.solution.modes.projection)
            pairs = scorer.adjusted_pairs(test, scores)
        if model.solution.criterion.name in ("cca", "sparse"):
            # These scores are unrelated to earlier ones in training. Gaps and error undo that in new rows.
            pairs = {
                pair: (rows, [u @ given_earlier(u.T @ u) for u in both])
                for pair, (rows, both) in pairs.items()
            }
        return cls(model, test, scores, pairs)


@dataclass(frozen=True)
class Fitted:
    model: Model  # a fitted copy of the caller's
    cohort: Aligned  # as given, before anyone was left out
    prepared: Prepared
    estimate: Estimate

    @classmethod
    def of(cls, model: Model, cohort: Aligned) -> "Fitted":
        """Fit a copy of the model to an aligned cohort."""
        model = replace(_checked(model))
        return cls(model, cohort, *model.fit_keeping(cohort))

    @classmethod
    def of_sides(cls, model: Model, X: Table, Y: Table, *others: Table, **named: Table) -> "Fitted":
        """The rest are as in `align_sides`. For MultisetCCA, X is the dict of sets, and there is no Y."""
        multiset = isinstance(_checked(model), MultisetCCA)
        if multiset and Y is not None:
            raise DataError("MultisetCCA takes one dict of sets and no Y. Pass confounds as `confounds=`.")
        return cls.of(model, align_sides(named_sets(X) if multiset else [X, Y], *others, **named))

    @property
    def n_modes(self) -> int:
        return len(self.model.correlations_)

    @property
    def layout(self) -> Layout:
        return self.prepared.residuals.layout

    @property
    def sides(self) -> list[slice]:
        """Where each side lies among the axes."""
        return self.layout.sides

    @cached_property
    def scaled(self) -> Scaled:
        return Scaled.of(self.estimate.for_weights, self.layout)

    @cached_property
    def overlap(self) -> Ints:
        """Positions among the participants analysed."""
        return np.flatnonzero(self.prepared.cohort.in_overlap())

    @property
    def has_rows_to_spare(self) -> bool:
        return rows_to_spare(len(self.overlap), self.prepared.residuals.p, self.prepared.design.shape[1])

    @cached_property
    def informative(self) -> Residuals:
        """Those who inform the link: everyone or, without rows to spare, the overlap alone."""
        return self.prepared.residuals if self.has_rows_to_spare else self.prepared.residuals.overlap()

    @cached_property
    def moments(self) -> list[Moments]:
        if self.estimate.likeliest and self.estimate.likeliest.likelihood:
            return list(self.estimate.likeliest.likelihood.moments)
        return pattern_moments(self.prepared.residuals)

    @cached_property
    def unrelated(self) -> Fit:
        """The best fit in which the sides are unrelated, whatever the model's way of handling gaps."""
        return self.estimate.unrelated or unrelated_fit(self.moments, self.layout.block, self.layout.side)

    @cached_property
    def likeliest(self) -> Fit:
        """The maximum of the informative rows' likelihood, likewise."""
        block, side = self.layout.block, self.layout.side
        moments = self.moments if self.has_rows_to_spare else linking(self.moments, side)
        if self.informative.is_complete:
            return maximise(moments, block)
        known = self.estimate.likeliest if self.has_rows_to_spare else None
        return known or linked_fit(moments, block, side, self.unrelated)

    @property
    def rough(self) -> bool:
        """Whether its gaps may be filled in single precision."""
        return is_rough(self.moments, link_tolerance(self.layout.side))

    def identified(self, covariance: Floats) -> Floats:
        """With what no participant shows set to what the rest implies."""
        unmet = self.prepared.unmet.mask
        return covariance if unmet is None else completed(covariance, unmet)

    @cached_property
    def covariance(self) -> Floats:
        """The likeliest one, so identified."""
        return self.identified(self.likeliest.covariance)

    @cached_property
    def filled(self) -> tuple[Filled, ...]:
        """Each side's axes given the confounds, filled from those and that side alone."""
        data, sides = self.prepared.residuals, []
        with threads_for(data.p):
            fit = self.likeliest if data.is_complete else self.unrelated
            for side, where in enumerate(self.sides):
                effects = given_design(side_moment(fit.moment, where, data.p), where.stop - where.start)[1]
                moment = side_moment(fit.regularised, where, data.p)
                sides.append(fill(data.within(side), moment, effects, rough=self.rough))
        return tuple(sides)

    def refit(self, cohort: Aligned) -> Model:
        """A fresh fit of every step, tuning included, with as many modes as the whole cohort gave."""
        return replace(self.model, n_components=self.n_modes).fit_cohort(cohort, resampled=True)

    def held_out(self, train: Ints, test: Ints) -> HeldOut:
        """Refit to some positions of the cohort as given, and score others."""
        return HeldOut.of(self.refit(self.cohort.take(train)), self.cohort.take(test))

    @cached_property
    def work(self) -> float:
        """Roughly what a fit costs, in the time that it takes to prepare one cell."""
        data, total = self.prepared.residuals, float(len(self.prepared.cohort) * self.prepared.variables.p)
        for k in data.patterns:
            gaps = np.count_nonzero(k.gaps[:256]) / len(k.gaps[:256])
            total += len(k.rows) * (len(k.columns) * gaps / 5 + gaps**3 / 100)
        total += data.p**3 / (300 if data.is_complete else 40) + data.n * data.p**2 / 500
        tuned = (
            len(self.model.candidates(np.bincount(self.layout.variable_side).tolist(), len(self.overlap))) > 1
        )
        return total * (6 if tuned else 1)

    def refits(self, task: Callable[[T], R], parts: Iterable[T]) -> Iterator[R]:
        """Run tasks that each refit: side by side, unless they are slight or one alone fills much memory."""
        held = 4 * len(self.prepared.cohort) * self.prepared.variables.p + 15 * len(self.layout.side) ** 2
        return (
            task_map(task, parts)
            if self.work > _WORTH_A_THREAD and held < _FILLS_MEMORY
            else map(task, parts)
        )

    def count_groups(self, purpose: str) -> int:
        """The number of independent units in the overlap. Too few to resample are refused."""
        cohort = self.prepared.cohort
        count = int(cohort.families(self.overlap).max()) + 1
        if count >= MIN_GROUPS:
            return count
        if cohort.groups is None:
            raise DataError(
                f"The overlap has {count_text(count)} participants, but {purpose} needs {MIN_GROUPS}."
            )
        raise DataError(
            f"The overlap has {count} groups, but {purpose} needs at least {MIN_GROUPS}. `groups` is for "
            "families and other small clusters; pass sites or scanners as a confound instead."
        )


def refusal_or(task: Callable[[T], R]) -> Callable[[T], R | DataError]:
    def attempt(part: T) -> R | DataError:
        try:
            return task(part)
        except DataError as error:
            return error

    return attempt


def those_that_fit(attempts: Iterable[R | DataError], what: str, remedy: str, count: int) -> list[R]:
    """The results for `count` parts of a cohort. A few that were refused are left out with a warning."""
    found = list(progress(attempts, what.capitalize(), count))
    results = [each for each in found if not isinstance(each, DataError)]
    refusals = [str(each) for each in found if isinstance(each, DataError)]
    if refusals:
        lost = f"{len(refusals)} of {len(refusals) + len(results)} {what} could not be used"
        if len(refusals) >= len(results):
            raise DataError(f"{lost}. {remedy} In the first: {refusals[0]}")
        warnings.warn(f"{lost}, and were left out. In the first: {refusals[0]}", stacklevel=3)
    return results


def _checked(model: Model) -> Model:
    if not isinstance(model, Model):
        raise DataError(f"The model is {model!r:.60}, but must be a model such as smcca.CCA().")
    return model
