"""The in-sample correlation that a model finds in these data once the link between the sides is gone."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from smcca.arrays import Floats
from smcca.cohort.folds import deal
from smcca.cohort.records import Block
from smcca.inference.fitted import Fitted

_MOST_FITS = 20


def noise_correlations(fitted: Fitted, random_state: int | None = 0) -> Floats:
    """Each mode's mean correlation over full refits, with Y's sign flipped in half the families.

    Gaps, families and confounds stay as they are. With many variables noise hardly varies, so one fit does.
    """
    fitted.count_groups("an estimate of noise")
    rng, cohort = np.random.default_rng(random_state), fitted.prepared.cohort
    model = replace(fitted.model, n_components=fitted.n_modes, rank_normal=False, screen=None)
    cells = sum(a * b for a, b in combinations(np.bincount(fitted.prepared.residuals.side), 2))
    correlations = []
    for _ in range(min(-(-600 // cells), _MOST_FITS)):
        signs = np.array([np.ones(len(cohort)), *(1 - 2 * deal(cohort, 2, rng) for _ in cohort.sides[1:])])
        blocks = tuple(_flipped(fitted, b, signs[block.side]) for b, block in enumerate(cohort.blocks))
        correlations.append(model.fit_cohort(replace(cohort, blocks=blocks), resampled=True).correlations_)
    return np.mean(correlations, axis=0)


def _flipped(fitted: Fitted, number: int, signs: Floats) -> Block:
    """One block's residuals, in the variables' own units, with each participant's sign."""
    prepared = fitted.prepared
    block, columns = prepared.cohort.blocks[number], np.flatnonzero(prepared.residuals.block == number)
    rows, values = prepared.residuals.dense(columns)
    values *= signs[rows, None]
    values *= prepared.steps.regression.scale[columns]
    source = np.full(len(signs), -1)
    source[rows] = np.arange(len(rows))
    return Block(block.name, block.side, tuple(columns), values, source)
