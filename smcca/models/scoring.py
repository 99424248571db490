"""Scores for new participants, and their held-out correlations."""

from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.cohort.confounds import residualise
from smcca.cohort.prepare import Prepared, Steps
from smcca.cohort.records import Aligned
from smcca.covariance.estimate import Bases, Estimate
from smcca.covariance.filling import fill_side, second_moment
from smcca.covariance.likelihood import STEADYING_ROWS
from smcca.covariance.narrowing import Axes, side_axes
from smcca.errors import DataError
from smcca.models.scaling import ratio


@dataclass(frozen=True)
class Scorer:
    """What was fitted on the training rows to turn a new participant's blocks into complete residuals."""

    steps: Steps
    covariance: Floats  # of the sides' axes, for filling what is missing of a side from the rest of it
    mean: Floats
    bases: Bases
    n: int

    @classmethod
    def of(cls, prepared: Prepared, estimate: Estimate) -> "Scorer":
        return cls(
            prepared.steps, estimate.for_weights, estimate.mean, estimate.bases, prepared.counts.analysed
        )

    def _moment(self, side: Axes) -> Floats:
        moment = self.n * second_moment(side.covariance(self.covariance), side.widen(self.mean[side.axes]))
        moment.flat[:: len(moment) + 1] += STEADYING_ROWS
        return moment / (self.n + STEADYING_ROWS)

    def scores(self, cohort: Aligned, projection: Floats | None, strict: bool = True) -> list[Floats]:
        """For each side, (n, k) scores from that side alone; NaN for a participant who lacks it.

        Without a (p, k) projection they are the filled residuals themselves.
        """
        data = self.steps.apply(cohort, strict)
        scores = []
        for side, axes in enumerate(side_axes(data.side, self.bases)):
            own = None if projection is None else projection[axes.variables]
            rows, filled = fill_side(data, side, cache(partial(self._moment, axes)), own)
            scores.append(np.full((len(cohort), filled.shape[1]), np.nan))
            scores[-1][rows] = filled
        return scores

    def adjusted_pairs(
        self, cohort: Aligned, projection: Floats | None
    ) -> dict[tuple[int, int], list[Floats]]:
        """For each pair of sides, the scores of those who have both, adjusted for their own confounds."""
        return {pair: scores for pair, (_, scores) in self.adjusted_rows(cohort, projection).items()}

    def adjusted_rows(
        self, cohort: Aligned, projection: Floats | None
    ) -> dict[tuple[int, int], tuple[Ints, list[Floats]]]:
        """`adjusted_pairs`, each with its participants' positions in the cohort.

        The training rows' effects are only estimates, and say nothing of a new site; what they leave of the
        confounds would count as association.
        """
        overlap = np.flatnonzero(cohort.in_overlap())
        cohort = cohort.take(overlap)
        scores = self.scores(cohort, projection, strict=False)
        confounds = self.steps.design.matching(cohort.confounds)
        pairs = {}
        for a, b in combinations(range(len(scores)), 2):
            rows: Ints = np.flatnonzero(~np.isnan(scores[a][:, 0] + scores[b][:, 0]))
            if len(rows) > 2:
                adjusted, freedom = residualise(
                    np.hstack([scores[a][rows], scores[b][rows]]), confounds.take(rows)
                )
            if len(rows) <= 2 or freedom < 2:
                raise DataError(
                    f"Only {len(rows)} held-out participants have both {cohort.sides[a]} and "
                    f"{cohort.sides[b]}, too few for a correlation once the confounds are removed. "
                    "Hold out more, as with fewer folds."
                )
            pairs[a, b] = overlap[rows], np.hsplit(adjusted, [scores[a].shape[1]])
        return pairs


def column_correlations(u: Floats, v: Floats) -> Floats:
    """Of each centred column of u with the same column of v."""
    return ratio(np.einsum("nk,nk->k", u, v), np.linalg.norm(u, axis=0) * np.linalg.norm(v, axis=0))
