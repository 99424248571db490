"""A model fitted to a cohort once, for every kind of inference to start from."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.cohort.align import Table, align_sides
from smcca.cohort.prepare import Prepared
from smcca.cohort.records import Aligned
from smcca.covariance.estimate import Estimate
from smcca.covariance.filling import fill_side, side_slices
from smcca.covariance.moments import pattern_moments
from smcca.covariance.narrowing import narrowed, side_axes
from smcca.covariance.shrunk import fit_side
from smcca.errors import DataError
from smcca.models.base import Model
from smcca.models.scaling import Scaled
from smcca.models.two_sided import TwoSidedModel
from smcca.threads import threads_for

T = TypeVar("T")
R = TypeVar("R")

MIN_GROUPS = 20


@dataclass(frozen=True)
class FilledSide:
    """One side, filled from its own variables alone, so that it knows nothing of the other."""

    rows: Ints  # ascending positions among the participants analysed
    values: Floats  # (len(rows), p_s)

    def at(self, rows: Ints) -> Floats:
        return self.values[np.searchsorted(self.rows, rows)]


@dataclass(frozen=True)
class Fitted:
    model: Model  # a fitted copy of the caller's
    cohort: Aligned  # as given, before anyone was left out
    prepared: Prepared
    estimate: Estimate

    @classmethod
    def of(cls, model: Model, cohort: Aligned) -> "Fitted":
        """Fit a copy of the model to an aligned cohort."""
        if not isinstance(model, Model):
            raise DataError(f"The first argument is {model!r:.60}, but must be a model such as smcca.CCA().")
        model = replace(model)
        with threads_for(sum(len(block.columns) for block in cohort.blocks)):
            prepared = model.prepare(cohort)
            estimate = model.estimate(prepared)
            return cls(model.fit_prepared(prepared, estimate), cohort, prepared, estimate)

    @classmethod
    def of_sides(cls, model: Model, X: Table, Y: Table, confounds: Table, groups: Table) -> "Fitted":
        _check_two_sided(model)
        return cls.of(model, align_sides([X, Y], confounds, groups))

    @property
    def n_modes(self) -> int:
        return len(self.model.correlations_)

    @property
    def sides(self) -> list[slice]:
        return side_slices(self.prepared.residuals.side)

    @cached_property
    def scaled(self) -> Scaled:
        return Scaled.of(self.estimate, self.prepared.residuals.side, self.model.units(self.prepared))

    def two_sides(self) -> tuple[slice, slice]:
        _check_two_sided(self.model)
        x, y = self.sides
        return x, y

    @cached_property
    def overlap(self) -> Ints:
        """Positions among the participants analysed."""
        return np.flatnonzero(self.prepared.cohort.in_overlap())

    @cached_property
    def filled(self) -> tuple[FilledSide, ...]:
        whole, sides = self.prepared.residuals, []
        with threads_for(whole.p):
            data, bases = narrowed(whole)
            moments = pattern_moments(data)
            for side, one in enumerate(side_axes(whole.side, bases)):
                # Any fill from one side alone is valid, so a rough one will do.
                fit = fit_side(
                    moments, data.block, one.axes, tolerance=0.1 * (one.axes.stop - one.axes.start)
                )
                rows, values = fill_side(data, side, fit.steadied.view)
                sides.append(FilledSide(rows, one.widen(values.T).T))
        return tuple(sides)

    def refit(self, cohort: Aligned) -> Model:
        """A fresh fit of every step, tuning included, with as many modes as the whole cohort gave."""
        return replace(self.model, n_components=self.n_modes).fit_cohort(cohort, resampled=True)

    def count_groups(self, purpose: str) -> int:
        """The number of independent units in the overlap. Too few to resample are refused."""
        cohort = self.prepared.cohort
        count = int(families(cohort, self.overlap).max()) + 1
        if count >= MIN_GROUPS:
            return count
        if cohort.groups is None:
            raise DataError(f"The overlap has {count} participants, but {purpose} needs {MIN_GROUPS}.")
        raise DataError(
            f"The overlap has {count} groups, but {purpose} needs at least {MIN_GROUPS}. `groups` is for "
            "families and other small clusters; pass sites or scanners as a confound instead."
        )


def families(cohort: Aligned, rows: Ints) -> Ints:
    """These participants' families, numbered from 0. Without groups, each is a family of one."""
    if cohort.groups is None:
        return np.arange(len(rows))
    return np.unique(cohort.groups[rows], return_inverse=True)[1]


def each_that_fits(task: Callable[[T], R], parts: Iterable[T], what: str, remedy: str) -> list[R]:
    """Run `task` on each part of a cohort. A few that are refused are left out with a warning."""
    results, refusals = [], []
    for part in parts:
        try:
            results.append(task(part))
        except DataError as error:
            refusals.append(str(error))
    if refusals:
        count = f"{len(refusals)} of {len(refusals) + len(results)} {what} could not be used"
        if len(refusals) >= len(results):
            raise DataError(f"{count}. {remedy} In the first: {refusals[0]}")
        warnings.warn(f"{count}, and were left out. In the first: {refusals[0]}", stacklevel=3)
    return results


def _check_two_sided(model: Model) -> None:
    if not isinstance(model, TwoSidedModel):
        raise DataError(
            f"This needs a model of an X and a Y, such as smcca.CCA(), not a {type(model).__name__}. "
            "For three or more sets, use cross_validate, or take them two at a time."
        )
