"""Whether a cohort holds the participants that a model was fitted to, though the model holds none of them.

A fingerprint is a count sketch. A hash of each participant's ID and a few of their values picks a bin and a
sign, and only each bin's sum is kept. The inner product of two sketches estimates how many they share.
"""

from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pandas.util import hash_array
from scipy.special import stdtrit

from smcca.arrays import Floats, Ints
from smcca.cohort.records import Aligned, Block

if TYPE_CHECKING:
    from smcca.models.base import Model

_MOST_BINS = 1024
_LEAST_IN_BIN = 4  # participants on average, so that a sum says little of any one
_MOST_SKETCHED = 16_000  # participants; a larger overlap is sampled by ID
_CHANCE = 1e-5  # of refusing a cohort that is wholly new
_FEWEST_BINS = 5
_VARIABLES_HASHED = 4
_VARIABLES_COMPARED = 20


def mark(model: "Model", cohort: Aligned) -> None:
    """Give a model the fingerprint of the cohort that it has just been fitted to."""
    model.solution_ = replace(model.solution, fingerprint=_sketch(model, cohort))


def count_bins(overlap: int) -> int:
    """The length of a fingerprint. It is the same once a saved model's counts are rounded."""
    return int(np.clip(round(overlap, -1) // _LEAST_IN_BIN, 1, _MOST_BINS))


def was_fitted_to(model: "Model", cohort: Aligned) -> bool:
    """Whether the cohort is the model's own sample or, by its fingerprint, shares a clear part of it."""
    if (saved := model.solution.fingerprint) is not None and len(saved) >= _FEWEST_BINS:
        here = _sketch(model, cohort)
        # With nobody in common the sketches point in unrelated directions, and their cosine gives a t.
        t = stdtrit(len(saved) - 1, 1 - _CHANCE)
        if saved @ here > t / np.sqrt(len(saved) - 1 + t**2) * np.linalg.norm(saved) * np.linalg.norm(here):
            return True
    return _is_the_sample(model, cohort)


def _sketch(model: "Model", cohort: Aligned) -> Ints:
    """Of the overlap. IDs alone would not do: two studies may both number their participants from 1."""
    steps, blocks = model.solution.scorer.steps, {block.name: block for block in cohort.blocks}
    usable = cohort.in_overlap() & steps.confounds_of(cohort).complete()
    usable &= (cohort.weights is None or cohort.weights > 0) & (
        model.rows == "all" or cohort.present().all(axis=1)
    )
    keys = hash_array(cohort.ids.to_numpy(), categorize=False)
    rows = np.flatnonzero(usable & (keys % (1 + round(model.counts_.overlap, -1) // _MOST_SKETCHED) == 0))
    unkeyed = rows
    for fitted in steps.blocks:  # each participant's first block
        if (block := blocks.get(fitted.name)) is not None:
            held, unkeyed = unkeyed[block.source[unkeyed] >= 0], unkeyed[block.source[unkeyed] < 0]
            for j in fitted.kept[:_VARIABLES_HASHED]:
                values = np.nan_to_num(_as_given(block, fitted.columns[j], held)).astype(np.float32) + 0
                keys[held] = hash_array(keys[held] + values.view(np.uint32))
    n_bins = count_bins(model.counts_.overlap)
    bins, signs = np.divmod(keys[rows] % (2 * n_bins), 2)
    return np.bincount(bins.astype(int), 2.0 * signs - 1, n_bins).astype(np.int64)


def _as_given(block: Block, column: Hashable, rows: Ints) -> Floats:
    """A variable before any transform; zeros if the block lacks it."""
    table = block.table
    if table is not None and column in table and pd.api.types.is_numeric_dtype(table[column]):
        return table[column].iloc[block.source[rows]].to_numpy(float, na_value=np.nan)
    return block.column(block.columns.index(column), rows) if column in block.columns else np.zeros(len(rows))


def _is_the_sample(model: "Model", cohort: Aligned) -> bool:
    """As many participants, whose residuals have exactly the variances that fitting gave them."""
    steps = model.solution.scorer.steps
    if cohort.in_overlap().sum() < model.counts_.overlap - 5:  # a saved model's counts may be rounded
        return False
    data, weights = steps.apply(cohort), np.ones(len(cohort)) if cohort.weights is None else cohort.weights
    analysed = (weights > 0) & (data.present.all if model.rows == "complete-blocks" else data.present.any)(
        axis=1
    )
    if abs(analysed.sum() - model.counts_.analysed) > 5:
        return False
    data = data.among(analysed)
    rows, values = data.dense(np.arange(min(data.p, _VARIABLES_COMPARED)))
    design = steps.design.matrix(steps.confounds_of(cohort))
    for column in values.T:
        seen = rows[~np.isnan(column)]
        root = np.sqrt(weights[seen] / weights[seen].sum())
        y, x = column[~np.isnan(column)] * root, design[seen] * root[:, None]
        if abs(np.sum((y - x @ np.linalg.lstsq(x, y)[0]) ** 2) - 1) > 1e-5:
            return False
    if design.shape[1] > 1:
        return True
    # Two samples that were each standardised have the same variances too.
    if data.is_complete:
        return bool(abs(model.held_out_correlations(cohort)[0] - model.correlations_[0]) < 1e-5)
    return int((cohort.in_overlap() & analysed).sum()) == model.counts_.overlap
