"""Partial correlations over the rows where a variable is observed, with design-based intervals.

Rows are multiplied by the square roots of their weights, so that weighted least squares is ordinary.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri, stdtrit

from smcca.algebra import orthonormal, ratio
from smcca.arrays import Bools, Floats, Ints
from smcca.cohort.confounds import Design
from smcca.cohort.records import Aligned
from smcca.inference.fisher import interval

FEWEST = 10  # participants in a category or group that is reported, and spare rows for a correlation
_ROWS_PER_CONFOUND = 3
_JITTER = 1e-9  # picks the shortest solution where a variable's rows lack a level of a confound
_DETERMINED = 1e-6  # the share of a variable's variance below which the confounds explain it wholly


def sums_by(codes: Ints, values: Floats, count: int) -> Floats:
    """The (count, m) sums of the rows that share a code."""
    rows = np.arange(len(codes))
    return csr_array((np.ones(len(codes)), (codes, rows)), shape=(count, len(codes))) @ values


@dataclass(frozen=True)
class Sampling:
    """How rows were sampled. A subset keeps every unit, as a domain of a survey does."""

    root: Floats  # (n, 1) the square roots of the weights
    unit: Ints  # (n,) the family or primary sampling unit
    stratum: Ints  # (units,)

    @classmethod
    def of(cls, cohort: Aligned) -> "Sampling":
        unit = cohort.families()
        stratum = np.zeros(unit.max() + 1, dtype=np.intp)
        if cohort.strata is not None:
            stratum[unit] = cohort.strata
        weights = np.ones(len(cohort)) if cohort.weights is None else cohort.weights
        root = np.sqrt(weights / weights.mean())[:, None]
        return cls(root, unit, np.unique(stratum, return_inverse=True)[1])

    def take(self, rows: Ints) -> "Sampling":
        return replace(self, root=self.root[rows], unit=self.unit[rows])

    @cached_property
    def size(self) -> Floats:
        """(units,) rows."""
        return np.bincount(self.unit, minlength=len(self.stratum)).astype(float)

    def squares(self, values: Floats) -> tuple[Floats, Floats]:
        """Of weighted columns, each unit's (units, m) sums of squares: of its mean, and about its mean."""
        weight, sums, squares = (
            sums_by(self.unit, x, len(self.stratum)) for x in (self.root**2, values * self.root, values**2)
        )
        return ratio(sums**2, weight), squares - ratio(sums**2, weight)

    def variance(self, influence: Floats) -> tuple[Floats, Floats]:
        """Of each column's sum, from the units' totals within strata; and its degrees of freedom.

        The columns sum to zero, so a stratum's only unit is measured from the grand mean.
        """
        size = np.bincount(self.stratum)[:, None]
        totals = sums_by(self.unit, influence, len(self.stratum))
        sums, squares, used = (sums_by(self.stratum, x, len(size)) for x in (totals, totals**2, totals != 0))
        within = np.where(size > 1, (size * squares - sums**2) / np.maximum(size - 1, 1), squares)
        return within.sum(axis=0), np.maximum(np.sum(used - ((used > 0) & (size > 1)), axis=0), 1)


@dataclass(frozen=True)
class Adjustment:
    """For each variable, the regression on the confounds over the rows where it is observed."""

    sampling: Sampling
    basis: Floats  # (n, q) orthonormal: the weighted design
    seen: Bools  # (n, m)
    inverse: Floats  # (m, q, q) of each variable's normal equations
    n: Ints  # (m,) rows
    spare: Floats  # (m,) those, less the confounds' columns that vary among them

    @classmethod
    def of(cls, sampling: Sampling, basis: Floats, seen: Bools) -> "Adjustment":
        identity, n = np.eye(basis.shape[1]), seen.sum(axis=0)
        inverse = np.tile(identity, (len(n), 1, 1))
        for j in np.flatnonzero(n < len(seen)):
            few_gaps = 2 * n[j] > len(seen)
            rows = basis[seen[:, j] != few_gaps]
            normal = identity - rows.T @ rows if few_gaps else rows.T @ rows
            inverse[j] = np.linalg.inv(normal + _JITTER * identity)
        rank = np.rint(len(identity) - _JITTER * np.einsum("jqq->j", inverse))
        return cls(sampling, basis, seen, inverse, n, n - rank)

    def residuals(self, values: Floats) -> Floats:
        """Weighted, of unit length, and 0 in each gap; all 0 for a column that the confounds determine.

        `values` has a column for each variable, or one column to adjust over each variable's rows.
        """
        out = np.where(self.seen, values * self.sampling.root, 0.0)
        total = np.einsum("nm,nm->m", out, out)
        out -= self.basis @ np.einsum("jab,bj->aj", self.inverse, self.basis.T @ out)
        out *= self.seen
        left = np.einsum("nm,nm->m", out, out)
        out *= ratio(left > _DETERMINED * total, np.sqrt(left))
        return out

    def shrinkage(self, u: Floats, v: Floats) -> Floats:
        """(m,) the factor by which the units' sums of u v, two residuals, understate their total's variance.

        Rows lose a share of their spread to the confounds. The units' means lose more, to any confound that
        a unit's members share: half, where there is an indicator for each pair of units.
        """
        by_rows = np.maximum(self.n, 1) / np.maximum(self.spare, 1)
        if (size := self.sampling.size).max() == 1:
            return by_rows
        (u_mean, u_rest), (v_mean, v_rest) = self.sampling.squares(u), self.sampling.squares(v)
        total = np.sum(u_mean * v_mean + ratio(u_rest * v_rest, size[:, None] - 1.0), axis=0)
        return by_rows * (1 + ratio(self._lost_by_means @ (u_mean * v_mean), total))

    @cached_property
    def _lost_by_means(self) -> Floats:
        """(units,) from the leverage of each unit's mean, beyond that of its average row."""
        of_mean, of_rest = (part.sum(axis=1) for part in self.sampling.squares(self.basis))
        of_row = ratio(of_mean + of_rest, self.sampling.size)
        return np.maximum((1 - of_row) / (1 - of_mean + _DETERMINED) - 1, 0)


@dataclass(frozen=True)
class Correlations:
    """Arrays of one shape."""

    r: Floats
    margin: Floats  # half the width of the 95% interval of arctanh(r)

    @classmethod
    def of(cls, u: Floats, v: Floats, adjustment: Adjustment, n_sets: int = 1) -> "Correlations":
        """Column by column, of two of `adjustment`'s residuals; then the mean over sets of columns."""

        def mean(values: Floats) -> Floats:
            return values if n_sets == 1 else np.mean(np.split(values, n_sets, axis=-1), axis=0)

        influence = u * v
        each = np.clip(influence.sum(axis=0), -1 + 1e-12, 1 - 1e-12)
        influence -= each / 2 * (u * u + v * v)
        variance, freedom = adjustment.sampling.variance(mean(influence))
        r, spare = mean(each), np.maximum(adjustment.spare, 3)
        sandwich = variance / (1 - r**2) ** 2 * mean(adjustment.shrinkage(u, v))
        # Few units give a noisy estimate, so the interval of independent normal rows sets a floor.
        values, at = np.unique(freedom, return_inverse=True)
        floor = ndtri(0.975) ** 2 * mean(1 / (spare - 2)) / n_sets
        return cls(r, np.sqrt(np.maximum(stdtrit(values, 0.975)[at] ** 2 * sandwich, floor)))

    def interval(self) -> tuple[Floats, Floats]:
        return interval(self.r, self.margin)


def adjustment_among(cohort: Aligned, rows: Ints, seen: Bools) -> Adjustment:
    """For these rows' own confounds or, where they are too few for that, for their mean alone."""
    sampling, confounds = Sampling.of(cohort).take(rows), cohort.confounds.take(rows)
    design = Design.fit(confounds)[1]
    if len(rows) < max(_ROWS_PER_CONFOUND * design.shape[1], FEWEST + design.shape[1]):
        design = design[:, :1]
    return Adjustment.of(sampling, orthonormal(design * sampling.root), seen)


def mean_correlation(cohort: Aligned, rows: Ints, pairs: Sequence[tuple[Floats, Floats]]) -> Correlations:
    """By mode, the mean over pairs of (n, k) held-out scores, each among those of `rows` who have both."""
    rows, k = rows[cohort.confounds.complete()[rows]], pairs[0][0].shape[1]
    pairs = [(u[rows], v[rows]) for u, v in pairs if np.sum(~np.isnan(u[rows, 0] + v[rows, 0])) >= FEWEST]
    if not pairs:
        return Correlations(*np.full((2, k), np.nan))
    u, v = map(np.hstack, zip(*pairs, strict=True))
    adjustment = adjustment_among(cohort, rows, ~np.isnan(u + v))
    return Correlations.of(adjustment.residuals(u), adjustment.residuals(v), adjustment, len(pairs))
