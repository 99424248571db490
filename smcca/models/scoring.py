"""Scores for new participants, and their held-out correlations."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from smcca.algebra import leading_eigenpairs, ratio
from smcca.arrays import Floats, Ints
from smcca.cohort.confounds import residualise
from smcca.cohort.prepare import Prepared
from smcca.cohort.records import Aligned
from smcca.cohort.residuals import Residuals
from smcca.cohort.steps import Steps
from smcca.covariance.estimate import Estimate
from smcca.covariance.filling import Filled, fill
from smcca.covariance.likelihood import REGULARISING_ROWS
from smcca.display import count_text
from smcca.errors import DataError

_MOST_FACTORS = 30
_LEAST_UNIQUE = 0.05  # of a variable's variance, that the factors are taken to leave


@dataclass(frozen=True)
class Scorer:
    """What was fitted on the training rows to turn a new participant's blocks into complete residuals.

    What is missing of a side is filled from the rest of it, by a second moment or, if it is wide, by factors.
    """

    steps: Steps
    moments: tuple[Floats | None, ...]  # by side, of its variables and a last, constant one
    factors: tuple[Floats | None, ...]  # by side, (p_s, any) loadings on uncorrelated factors

    @classmethod
    def of(cls, prepared: Prepared, estimate: Estimate) -> "Scorer":
        layout, regression, n = prepared.residuals.layout, prepared.steps.regression, prepared.counts.analysed
        effects = regression.effects.copy()
        effects[: len(estimate.effects)] += layout.widen(estimate.effects.T).T * regression.scale
        moments: list[Floats | None] = []
        factors: list[Floats | None] = []
        for side, (basis, axes) in enumerate(zip(layout.bases, layout.sides, strict=True)):
            own = estimate.for_weights[axes, axes]
            if basis is not None and layout.signal is not None and side in layout.wide:
                factors.append(_factors(own, basis, layout.signal[axes], min(_MOST_FACTORS, n // 10 + 1)))
                moments.append(None)
            else:
                factors.append(None)
                moments.append(regularised_moment(own if basis is None else basis @ own @ basis.T, n))
        steps = replace(prepared.steps, regression=replace(regression, effects=effects))
        return cls(steps, tuple(moments), tuple(factors))

    def scores(self, cohort: Aligned, projection: Floats) -> list[Floats]:
        """For each side, (n, k) scores from that side alone; NaN for a participant who lacks it."""
        data, scores = self.steps.apply(cohort), []
        for side, (moment, factors) in enumerate(zip(self.moments, self.factors, strict=True)):
            own, weights = data.within(side), projection[data.layout.sides[side]]
            if moment is None:
                filled = _by_factors(own, np.asarray(factors), weights)
            else:
                filled = fill(own, moment, None, weights)
            scores.append(np.full((len(cohort), projection.shape[1]), np.nan))
            scores[-1][filled.rows] = filled.values
            scores[-1][~data.present[:, np.unique(own.block)].any(axis=1)] = np.nan
        return scores

    def adjusted_rows(
        self, cohort: Aligned, projection: Floats
    ) -> dict[tuple[int, int], tuple[Ints, list[Floats]]]:
        """`adjusted_pairs` of a cohort's scores."""
        overlap = np.flatnonzero(cohort.in_overlap())
        cohort = cohort.take(overlap)
        pairs = self.adjusted_pairs(cohort, self.scores(cohort, projection))
        return {pair: (overlap[rows], scores) for pair, (rows, scores) in pairs.items()}

    def adjusted_pairs(
        self, cohort: Aligned, scores: list[Floats]
    ) -> dict[tuple[int, int], tuple[Ints, list[Floats]]]:
        """For each pair of sides, those who have both and every confound, and their scores given these.

        The training rows' effects are only estimates, and say nothing of a new site; what they leave of the
        confounds would count as association. Each row is multiplied by the root of any weight.
        """
        confounds = self.steps.confounds_of(cohort)
        usable = confounds.complete() & (cohort.weights is None or cohort.weights > 0)
        pairs = {}
        for a, b in combinations(range(len(scores)), 2):
            rows: Ints = np.flatnonzero(usable & ~np.isnan(scores[a][:, 0] + scores[b][:, 0]))
            if len(rows) > 2:
                weights = cohort.take(rows).effective_weights()
                both = np.hstack([scores[a][rows], scores[b][rows]])
                adjusted, freedom = residualise(both, confounds.take(rows), weights)
            if len(rows) <= 2 or freedom < 2:
                raise DataError(
                    f"Only {count_text(len(rows))} held-out participants have both {cohort.sides[a]} and "
                    f"{cohort.sides[b]}, too few for a correlation once the confounds are removed."
                )
            pairs[a, b] = (
                rows,
                np.hsplit(adjusted if weights is None else adjusted * np.sqrt(weights[:, None]), 2),
            )
        return pairs


def regularised_moment(covariance: Floats, n: int) -> Floats:
    """The second moment of n centred rows and a constant, with the regularising rows."""
    moment = np.eye(len(covariance) + 1)
    moment[:-1, :-1] = (n * covariance + REGULARISING_ROWS * moment[:-1, :-1]) / (n + REGULARISING_ROWS)
    return moment


def _factors(covariance: Floats, basis: Floats, signal: Floats, most: int) -> Floats:
    """Loadings that hold for new participants: components that are noise would only add it to their gaps."""
    used = np.union1d(np.flatnonzero(signal), [0])
    shrunk = covariance[np.ix_(used, used)] * np.outer(signal[used], signal[used])
    variances, vectors = leading_eigenpairs(shrunk, min(most, len(used)))
    return basis[:, used] @ (vectors * np.sqrt(np.maximum(variances, 0)))


def _by_factors(data: Residuals, factors: Floats, projection: Floats) -> Filled:
    """Scores, with each missing value replaced by what the row's factors predict."""
    rows, scores = [np.empty(0, dtype=np.intp)], [np.empty((0, projection.shape[1]))]
    for k in data.patterns:
        rows.append(k.rows)
        scores.append(k.values @ projection[k.columns])
        if len(k.columns) == data.p and not k.has_gaps:
            continue
        own, weights = factors[k.columns], projection[k.columns]
        sd = np.sqrt(np.maximum(1 - np.vecdot(own, own), _LEAST_UNIQUE))[:, None]
        both, rank = np.hstack([own / sd, weights * sd]), own.shape[1]
        information = np.eye(rank) + both[:, :rank].T @ both[:, :rank]
        absent = factors.T @ projection - own.T @ weights
        for score, pull, gaps in zip(scores[-1], k.values @ (own / sd**2), k.gaps, strict=True):
            lacking = both.compress(gaps, axis=0)
            lost = lacking[:, :rank].T @ lacking
            score += np.linalg.solve(information - lost[:, :rank], pull) @ (absent + lost[:, rank:])
    return Filled(np.concatenate(rows), np.concatenate(scores))


def column_correlations(u: Floats, v: Floats) -> Floats:
    """Of each centred column of u with the same column of v."""
    return ratio(np.einsum("nk,nk->k", u, v), np.linalg.norm(u, axis=0) * np.linalg.norm(v, axis=0))
