"""From an estimated covariance and a criterion to modes: weights, loadings and strengths."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from smcca.algebra import ratio
from smcca.arrays import Floats
from smcca.cohort.layout import Layout
from smcca.covariance.estimate import Estimate
from smcca.models.criteria import Criterion
from smcca.models.pmd import PRECISE
from smcca.models.scaling import Scaled


@dataclass(frozen=True)
class Modes:
    """The (p, k) arrays have the sides one above the other."""

    weights: Floats  # on the standardised variables, or for unscaled PLS on their own units
    projection: Floats  # a score is filled residuals @ projection; for sparse CCA, given the earlier scores
    loadings: Floats  # each variable's correlation with its own side's score
    cross_loadings: Floats  # with the other side's score; with more sides, the mean over the others
    score_covariances: Floats  # (k, sides, sides)
    covariance_shares: Floats | None = None  # (k,) for PLS: of the summed squared covariances between sides

    @property
    def pair_correlations(self) -> Floats:
        """(k, sides, sides)"""
        return as_correlations(self.score_covariances)

    @property
    def correlations(self) -> Floats:
        """(k,) the mean over pairs of sides."""
        return mean_of_pairs(self.pair_correlations)

    @property
    def covariances(self) -> Floats:
        return mean_of_pairs(self.score_covariances)


def standard_deviations(covariances: Floats) -> Floats:
    """From (..., a, a) to (..., a). A variance that rounding made negative counts as 0."""
    return np.sqrt(np.maximum(np.einsum("...aa->...a", covariances), 0))


def as_correlations(covariances: Floats) -> Floats:
    sd = standard_deviations(covariances)
    return ratio(covariances, sd[..., :, None] * sd[..., None, :])


def mean_of_pairs(matrices: Floats) -> Floats:
    return np.mean([matrices[..., a, b] for a, b in combinations(range(matrices.shape[-1]), 2)], axis=0)


def with_scores(covariance: Floats, sides: list[slice], by_axis: Floats) -> Floats:
    """(sides, r, k): the covariance of every axis with each side's scores, from their (r, k) weights."""
    return np.array([covariance[:, s] @ by_axis[s] for s in sides])


def score_covariances(covariance: Floats, sides: list[slice], by_axis: Floats) -> Floats:
    """(k, sides, sides)"""
    pulled = with_scores(covariance, sides, by_axis)
    return np.stack([np.einsum("rk,brk->kb", by_axis[s], pulled[:, s]) for s in sides], axis=1)


def given_earlier(scores: Floats) -> Floats:
    """From (..., k, k) covariances of scores, the mixture that takes each given those before it."""
    mixture = np.zeros(scores.shape) + np.eye(scores.shape[-1])
    for j in range(scores.shape[-1] - 1):
        with_all = mixture[..., None, :, j] @ scores @ mixture
        variance = with_all[..., j, None]
        slopes = ratio(with_all[..., j + 1 :], np.where(variance > 1e-12, variance, 0))
        mixture[..., j + 1 :] -= mixture[..., j, None] * slopes
    return mixture


def solve_modes(
    estimate: Estimate, layout: Layout, criterion: Criterion, n_modes: int, tolerance: float = PRECISE
) -> Modes:
    """Take weights from one covariance and evaluate them on the other.

    Modes beyond those that exist have zero weights. CCA's scores have unit variance; the weights of PLS and
    sparse CCA have unit length.
    """
    scaled, covariance = Scaled.of(estimate.for_weights, layout), estimate.for_report
    sides, side = layout.sides, layout.variable_side
    weights = np.vstack(criterion.weights(scaled.covariance, sides, n_modes, scaled.directions, tolerance))
    projection = weights * scaled.factor[:, None]
    by_axis = layout.narrow(projection)
    for axes, variables in zip(sides, layout.variables, strict=True) if criterion.deflates else ():
        mixture = given_earlier(by_axis[axes].T @ covariance[axes, axes] @ by_axis[axes])
        projection[variables], by_axis[axes] = projection[variables] @ mixture, by_axis[axes] @ mixture

    between = score_covariances(covariance, sides, by_axis)
    score_sd = standard_deviations(between).T
    pulled = layout.widen(np.hstack(list(with_scores(covariance, sides, by_axis))))
    sd = np.sqrt(layout.variances(covariance))
    # (p, sides, k): the correlation of every variable with each side's scores.
    correlated = np.clip(
        ratio(pulled.reshape(len(side), len(sides), -1), sd[:, None, None] * score_sd), -1, 1
    )

    # Each side is signed to agree with the first; then the largest loading on any side is made positive.
    signs = np.where(between[:, 0] < 0, -1.0, 1.0).T if len(sides) == 2 else np.ones((len(sides), n_modes))
    agreed = correlated[np.arange(len(side)), side] * signs[side]
    largest = agreed[np.argmax(np.abs(agreed).round(10), axis=0), np.arange(n_modes)]
    signs *= np.where(largest < 0, -1.0, 1.0)
    correlated *= signs
    loadings = correlated[np.arange(len(side)), side]
    cross_loadings = (correlated.sum(axis=1) - loadings) / (len(sides) - 1)

    rescale = signs if criterion.unit_length else ratio(signs, score_sd)
    between *= rescale.T[:, :, None] * rescale.T[:, None, :]
    order = criterion.order(mean_of_pairs(as_correlations(between)), mean_of_pairs(between))
    shares = None
    if criterion.name == "pls" and len(sides) == 2:
        total = np.sum(Scaled.of(covariance, layout).covariance[*sides] ** 2)
        shares = ratio(between[order, 0, 1] ** 2, total)
    by_variable = weights * rescale[side], projection * rescale[side], loadings, cross_loadings
    weights, projection, loadings, cross_loadings = (array[:, order] for array in by_variable)
    return Modes(weights, projection, loadings, cross_loadings, between[order], shares)
