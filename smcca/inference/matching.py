"""Compare the modes of two fits."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from smcca.algebra import ratio
from smcca.arrays import Floats, Ints
from smcca.models.base import Model
from smcca.models.modes import standard_deviations


def matched(similarity: Floats) -> tuple[Ints, Floats]:
    """From signed (targets, modes) similarities, the order and signs of the modes; unmatched ones follow."""
    rows, chosen = linear_sum_assignment(similarity**2, maximize=True)
    order = np.concatenate([chosen, np.delete(np.arange(similarity.shape[1]), chosen)])
    signs = np.ones(len(order))
    signs[rows] = np.where(similarity[rows, chosen] < 0, -1, 1)
    return order, signs


def on_variables_of(target: Model, other: Model, values: Floats) -> Floats:
    """Another fit's (p, k) values on the target's variables, with 0 for those that it lacks."""
    blocks = other.solution.scorer.steps.blocks
    starts = dict(
        zip((block.name for block in blocks), np.cumsum([0, *(len(b.kept) for b in blocks)]), strict=False)
    )
    rows = []
    for block in target.solution.scorer.steps.blocks:
        position = np.full(len(block.columns), -1)
        for own in blocks:
            if own.name == block.name and own.columns == block.columns:
                position[own.kept] = starts[own.name] + np.arange(len(own.kept))
        rows.append(position[block.kept])
    return np.vstack([values, np.zeros(values.shape[1])])[np.concatenate(rows)]


def matched_projection(target: Model, other: Model) -> tuple[Floats, Ints, Floats]:
    """Another fit's projection on the target's residuals, in the target's order and signs; and those two."""
    ours, theirs = target.solution, other.solution
    raw = theirs.modes.projection / theirs.scorer.steps.regression.scale[:, None]
    projection = on_variables_of(target, other, raw) * ours.scorer.steps.regression.scale[:, None]
    score_sd = standard_deviations(theirs.modes.score_covariances).T
    order, signs = matched(ours.modes.loadings.T @ ratio(projection, score_sd[ours.side]))
    return projection[:, order] * signs, order, signs


def loading_agreement(first: Model, second: Model) -> Floats:
    """Mode by mode, the absolute cosine of two fits' loadings on the side where it is least."""
    b = on_variables_of(first, second, second.solution.modes.loadings)
    a, side = first.solution.modes.loadings * b.any(axis=1, keepdims=True), first.solution.side
    cosines = [
        ratio(np.abs(a[at].T @ b[at]), np.outer(np.linalg.norm(a[at], axis=0), np.linalg.norm(b[at], axis=0)))
        for at in (side == s for s in range(side[-1] + 1))
    ]
    return np.min(cosines, axis=0)
