"""From an estimated covariance and a criterion to modes: weights, loadings and strengths."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.covariance.estimate import Estimate
from smcca.covariance.filling import side_slices
from smcca.models.criteria import Criterion, Dense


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


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """numerator / denominator, and 0 where a score or variable has no variance."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def _mean_of_pairs(matrices: Floats) -> Floats:
    return np.mean([matrices[:, a, b] for a, b in combinations(range(matrices.shape[1]), 2)], axis=0)


def model_units(estimate: Estimate, units: Floats | None) -> Floats:
    """What to multiply residuals by: to standardise them, or to restore `units`, their original SDs."""
    return ratio(np.ones(1), np.sqrt(estimate.for_weights.diagonal())) if units is None else units


def solve_modes(
    estimate: Estimate, side: Ints, criterion: Criterion, n_modes: int, units: Floats | None = None
) -> Modes:
    """Take weights from one covariance and evaluate them on the other.

    Modes beyond those that exist have zero weights. CCA's scores have unit variance; the weights of PLS and
    sparse CCA have unit length.
    """
    sides, factor = side_slices(side), model_units(estimate, units)
    covariance = estimate.for_weights * np.outer(factor, factor)
    found = np.vstack(criterion.steadied(estimate).weights(covariance, sides, n_modes))
    projection = np.pad(found, ((0, 0), (0, n_modes - found.shape[1]))) * factor[:, None]
    ridge = set(criterion.ridge) if isinstance(criterion, Dense) else None

    with_own = np.vstack([estimate.for_weights[s, s] @ projection[s] for s in sides])
    score_sd = np.sqrt(np.maximum([np.einsum("pk,pk->k", projection[s], with_own[s]) for s in sides], 0))
    loadings = ratio(with_own, np.sqrt(estimate.for_weights.diagonal())[:, None] * score_sd[side])
    if ridge is not None and ridge != {1.0}:
        projection = ratio(projection, score_sd[side])

    # (sides, p, k): the covariance of every variable with each side's scores.
    with_scores = np.array([estimate.for_report[:, s] @ projection[s] for s in sides])
    between = np.array([np.einsum("pk,bpk->kb", projection[s], with_scores[:, s]) for s in sides]).swapaxes(
        0, 1
    )

    # Each side is signed to agree with the first; then the largest loading on any side is made positive.
    signs = np.where(between[:, 0] < 0, -1.0, 1.0).T if len(sides) == 2 else np.ones((len(sides), n_modes))
    agreed = loadings * signs[side]
    largest = agreed[np.argmax(np.abs(agreed).round(10), axis=0), np.arange(n_modes)]
    signs *= np.where(largest < 0, -1.0, 1.0)

    report_sd = np.sqrt(np.maximum(np.einsum("kaa->ak", between), 0))
    correlated = ratio(with_scores, report_sd[:, None] * np.sqrt(estimate.for_report.diagonal())[:, None])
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
