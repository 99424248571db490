"""Correlations of a wide side's variables with scores. Its axes may leave part out, so they use the rows."""

from dataclasses import replace

import numpy as np

from smcca.algebra import ratio
from smcca.arrays import Floats
from smcca.cohort.prepare import Prepared
from smcca.cohort.residuals import Pattern
from smcca.covariance.filling import fill
from smcca.models.modes import Modes
from smcca.models.scoring import regularised_moment
from smcca.threads import even_slices, thread_map


def own_scores(prepared: Prepared, covariance: Floats, side: int, by_axis: Floats) -> Floats:
    """(analysed, k) from one side's (r_s, k) weights and that side alone; NaN for those who lack it."""
    data, axes = prepared.residuals, prepared.residuals.layout.sides[side]
    own = replace(data.within(side), design=data.design[:, :1])
    filled = fill(own, regularised_moment(covariance[axes, axes], len(data.design)), None, by_axis)
    scores = np.full((len(data.design), by_axis.shape[1]), np.nan)
    scores[filled.rows] = filled.values
    return scores


def row_correlations(prepared: Prepared, side: int, scores: Floats, weights: np.ndarray) -> np.ndarray:
    """(p_s, draws, k): each variable's correlation with (analysed, draws, k) scores, by each draw's weights.

    Those without a score, or without the variable's block, take no part.
    """
    data, (n, draws, k) = prepared.variables.within(side), scores.shape
    weights = weights * ~np.isnan(scores[:, :, 0])
    if data.weights is not None:
        weights = weights * data.weights[:, None]
    scores = np.nan_to_num(scores)
    pulled = (scores * weights[:, :, None]).reshape(n, -1)
    kind = float if draws == 1 else np.float32
    out, squares = np.zeros((data.p, draws * k), kind), np.zeros((data.p, draws), kind)
    for pattern in data.patterns:
        by_score, by_row = pulled[pattern.rows].astype(kind), weights[pattern.rows].astype(kind)

        def add(part: slice, k: Pattern = pattern, a: np.ndarray = by_score, b: np.ndarray = by_row) -> None:
            values = k.values[:, part].astype(kind)
            out[k.columns[part]] += values.T @ a
            squares[k.columns[part]] += np.square(values, out=values).T @ b

        list(thread_map(add, even_slices(len(pattern.columns), max(1_000_000 // len(pattern.rows), 64))))
    blocks = data.block - data.block[0]
    present = prepared.variables.present[:, data.block[0] : data.block[-1] + 1]
    score_squares = (present.T @ (pulled * scores.reshape(n, -1))).reshape(-1, draws, k).astype(kind)
    observed = prepared.observed[prepared.variables.layout.sides[side]] / present.sum(axis=0)[blocks]
    scale = np.sqrt((squares * observed[:, None].astype(kind))[:, :, None] * score_squares[blocks])
    return ratio(out.reshape(data.p, draws, k), scale)


def with_whole_cross_loadings(modes: Modes, prepared: Prepared, covariance: Floats) -> Modes:
    """A few components hold all of a variable's link with its own side's score, but not with the other's."""
    layout, cross = prepared.residuals.layout, modes.cross_loadings.copy()
    by_axis, ones = layout.narrow(modes.projection), np.ones((len(prepared.cohort), 1))
    for side in layout.wide:
        scores = [
            own_scores(prepared, covariance, b, by_axis[s]) for b, s in enumerate(layout.sides) if b != side
        ]
        found = [row_correlations(prepared, side, one[:, None], ones)[:, 0] for one in scores]
        cross[layout.variables[side]] = np.clip(np.mean(found, axis=0), -1, 1)
    return replace(modes, cross_loadings=cross)
