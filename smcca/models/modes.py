"""From an estimated covariance and a criterion to modes: weights, loadings and strengths."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.covariance.estimate import Estimate
from smcca.covariance.narrowing import widened
from smcca.models.criteria import Criterion, Dense
from smcca.models.scaling import Scaled, ratio


@dataclass(frozen=True)
class Modes:
    """The (p, k) arrays have the sides one above the other."""

    weights: Floats  # on the standardised variables, or for unscaled PLS on their own units
    projection: Floats  # the same weights on the residuals, so a score is filled residuals @ projection
    loadings: Floats  # each variable's correlation with its own side's score
    cross_loadings: Floats  # with the other side's score; with more sides, the mean over the others
    score_covariances: Floats  # (k, sides, sides)

    @property
    def pair_correlations(self) -> Floats:
        """(k, sides, sides)"""
        sd = np.sqrt(np.einsum("kaa->ka", self.score_covariances))
        return ratio(self.score_covariances, sd[:, :, None] * sd[:, None, :])

    @property
    def correlations(self) -> Floats:
        """(k,) the mean over pairs of sides."""
        return _mean_of_pairs(self.pair_correlations)

    @property
    def covariances(self) -> Floats:
        return _mean_of_pairs(self.score_covariances)


def _mean_of_pairs(matrices: Floats) -> Floats:
    return np.mean([matrices[:, a, b] for a, b in combinations(range(matrices.shape[1]), 2)], axis=0)


def for_criterion(estimate: Estimate, side: Ints, criterion: Criterion) -> Estimate:
    """Sparse weights need the variables themselves; for the others, any axes will do."""
    return estimate if isinstance(criterion, Dense) else widened(estimate, side)


def solve_modes(
    estimate: Estimate, side: Ints, criterion: Criterion, n_modes: int, units: Floats | None = None
) -> Modes:
    """Take weights from one covariance and evaluate them on the other.

    Modes beyond those that exist have zero weights. CCA's scores have unit variance; the weights of PLS and
    sparse CCA have unit length.
    """
    estimate = for_criterion(estimate, side, criterion)
    scaled = Scaled.of(estimate, side, units)
    sides, factor = [one.variables for one in scaled.sides], scaled.factor
    by_side = criterion.steadied(estimate).weights(scaled.covariance, scaled.slices, n_modes)
    found = np.vstack([scaled.widen(s, weights) for s, weights in enumerate(by_side)])
    projection = np.pad(found, ((0, 0), (0, n_modes - found.shape[1]))) * factor[:, None]
    ridge = set(criterion.ridge) if isinstance(criterion, Dense) else None

    with_own = np.vstack([one.times(estimate.for_weights, projection[one.variables]) for one in scaled.sides])
    score_sd = np.sqrt(np.maximum([np.einsum("pk,pk->k", projection[s], with_own[s]) for s in sides], 0))
    loadings = ratio(with_own, scaled.sd[:, None] * score_sd[side])
    if ridge is not None and ridge != {1.0}:
        projection = ratio(projection, score_sd[side])

    # (sides, p, k): the covariance of every variable with each side's scores.
    by_axis = [
        estimate.for_report[:, one.axes] @ one.narrow(projection[one.variables]) for one in scaled.sides
    ]
    with_scores = np.array(
        [np.vstack([one.widen(part[one.axes]) for one in scaled.sides]) for part in by_axis]
    )
    between = np.array([np.einsum("pk,bpk->kb", projection[s], with_scores[:, s]) for s in sides]).swapaxes(
        0, 1
    )

    # Each side is signed to agree with the first; then the largest loading on any side is made positive.
    signs = np.where(between[:, 0] < 0, -1.0, 1.0).T if len(sides) == 2 else np.ones((len(sides), n_modes))
    agreed = loadings * signs[side]
    largest = agreed[np.argmax(np.abs(agreed).round(10), axis=0), np.arange(n_modes)]
    signs *= np.where(largest < 0, -1.0, 1.0)

    report_sd = np.sqrt(np.maximum(np.einsum("kaa->ak", between), 0))
    sd = scaled.sd
    if estimate.for_report is not estimate.for_weights:
        sd = np.sqrt(np.concatenate([one.variances(estimate.for_report) for one in scaled.sides]))
    correlated = ratio(with_scores, report_sd[:, None] * sd[:, None])
    others = (np.arange(len(sides))[:, None] != side)[:, :, None]
    cross_loadings = (correlated * signs[:, None] * others).sum(axis=0) / (len(sides) - 1)
    projection, between = projection * signs[side], between * signs.T[:, :, None] * signs.T[:, None, :]
    modes = Modes(
        ratio(projection, factor[:, None]), projection, loadings * signs[side], cross_loadings, between
    )

    # A penalised mode keeps its place: in-sample correlation would promote the most overfitted one.
    strength = (
        modes.correlations if ridge == {0.0} else modes.covariances if ridge == {1.0} else np.zeros(n_modes)
    )
    order = np.argsort(-strength, kind="stable")
    by_variable = {name: array[:, order] for name, array in vars(modes).items() if array.ndim == 2}
    return Modes(**by_variable, score_covariances=between[order])
