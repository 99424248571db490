"""`describe_missingness`: who lacks what, and how well the confounds predict it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from smcca.arrays import Bools, Floats
from smcca.cohort.align import Table, align_sides
from smcca.cohort.checks import together
from smcca.cohort.cohort import Cohort
from smcca.cohort.confounds import Design
from smcca.cohort.folds import deal
from smcca.cohort.patterns import pattern_codes
from smcca.cohort.records import Aligned, Block, variable_labels
from smcca.cohort.sampling import by_row
from smcca.display import Captioned, Part, Shown
from smcca.errors import DataError
from smcca.threads import even_slices

_FOLDS = 5
_FEWEST = 10  # absent, and present, participants for an AUC
_MOST = 10_000  # absent, and present, participants for an AUC; more would not move its second decimal
_CELLS_AT_ONCE = 1_000_000

_MEANINGS = {
    "block_rate": "The share of participants who lack the block.",
    "cell_rate": "The share of cells that are missing, among those who have it.",
    "auc": "How well the confounds predict who lacks it: 0.5 is not at all, and 1 is perfectly.",
}


@dataclass(frozen=True, repr=False)
class Missingness(Shown):
    """Absent blocks and scattered cells. Counts are of people; rates and the AUC use any weights."""

    n: int  # participants in any block or in the confounds
    rates: pd.DataFrame  # by block: variables, participants, block_rate, cell_rate, auc
    patterns: pd.DataFrame  # a true/false column for each block, then participants; commonest first
    overlap: pd.DataFrame  # block by block: participants who have both
    cell_rates: pd.Series  # by variable, among those who took part in its block
    weighted: bool = False

    @property
    def auc(self) -> pd.Series:
        """By block, the held-out AUC of absence from the confounds; NaN where it cannot be estimated."""
        return self.rates["auc"]

    def parts(self) -> list[Part]:
        caption = f"What is missing among {self.n:,} participants." + " Rates are weighted." * self.weighted
        digits = {"block_rate": ".1%", "cell_rate": ".1%"}
        return [
            Captioned(self.rates, caption, digits=digits, meanings=_MEANINGS),
            Captioned(self.patterns, "Which blocks participants have.", max_rows=12),
            Captioned(self.overlap, "Participants who have both blocks."),
        ]


def describe_missingness(blocks: Table, confounds: Table = None, *, random_state: int = 0) -> Missingness:
    """Describe absent blocks and scattered cells.

    Parameters
    ----------
    blocks : Cohort, DataFrame, array, or a dict of tables
    confounds : DataFrame or array, optional
        To predict who lacks each block. A Cohort brings its own, with its groups and weights.
    random_state : int
        Seeds the folds of that prediction.

    Returns
    -------
    Missingness
        With `rates` by block, `patterns`, `overlap` and `cell_rates` by variable.

    Examples
    --------
    >>> import numpy as np, smcca
    >>> diet, scans = np.ones((8, 2)), np.ones((8, 3))
    >>> scans[:2] = np.nan
    >>> smcca.describe_missingness({"diet": diet, "scans": scans}).rates["block_rate"].tolist()
    [0.0, 0.25]
    """
    if not isinstance(blocks, Cohort):
        return missingness_of(align_sides([blocks], confounds, fitting=False), random_state)
    if confounds is not None:
        raise DataError("A Cohort has its own confounds. Leave out `confounds`, or pass `cohort.blocks`.")
    return missingness_of(blocks.given, random_state)


def missingness_of(cohort: Aligned, random_state: int = 0) -> Missingness:
    """`describe_missingness`, for tables that are aligned already."""
    names = pd.Index([block.name for block in cohort.blocks], name="block")
    present = cohort.present()
    weights = np.ones(len(cohort)) if cohort.weights is None else np.nan_to_num(cohort.weights)
    cell_rates = [_cell_rates(block, weights) for block in cohort.blocks]
    rates = pd.DataFrame(
        {
            "variables": [len(block.columns) for block in cohort.blocks],
            "participants": present.sum(axis=0),
            "block_rate": weights @ ~present / weights.sum(),
            "cell_rate": [rate.mean() for rate in cell_rates],
            "auc": _held_out_aucs(cohort, weights, np.random.default_rng(random_state)),
        },
        index=names,
    )
    _, first, counts = np.unique(pattern_codes(list(present.T)), return_index=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    patterns = pd.DataFrame(present[first[order]], columns=list(names))
    patterns.insert(len(names), "participants", counts[order], allow_duplicates=True)
    labels = variable_labels([(block.name, column) for block in cohort.blocks for column in block.columns])
    return Missingness(
        len(cohort),
        rates,
        patterns,
        pd.DataFrame(together(present), names, list(names)),
        pd.Series(np.concatenate(cell_rates), labels, name="cell_rate"),
        cohort.weights is not None,
    )


def _cell_rates(block: Block, weights: Floats) -> Floats:
    own = by_row(block, weights)
    if not own.any():
        return np.ones(len(block.columns))
    lacking = np.zeros(len(block.columns))
    for part in even_slices(len(lacking), max(_CELLS_AT_ONCE // len(own), 16)):
        if (gaps := np.isnan(block.values[:, part])).any():
            lacking[part] = own @ gaps
    return np.asarray(lacking / own.sum())


def _held_out_aucs(cohort: Aligned, weights: Floats, rng: np.random.Generator) -> Floats:
    """For each block, the mean over folds of a logistic regression's AUC, among those with all confounds."""
    rows = np.flatnonzero(cohort.confounds.complete() & (weights > 0))
    cohort, weights = cohort.take(rows), weights[rows]
    absent = ~cohort.present()
    auc = np.full(absent.shape[1], np.nan)
    estimable = np.flatnonzero(np.minimum(absent.sum(axis=0), (~absent).sum(axis=0)) >= _FEWEST)
    if not cohort.confounds.names or not estimable.size:
        return auc
    design = Design.fit(cohort.confounds)[1]
    few_groups = cohort.groups is not None and len(np.unique(cohort.groups)) < _FOLDS
    fold = deal(replace(cohort, groups=None) if few_groups else cohort, _FOLDS, rng)
    turn = rng.permutation(len(cohort))
    for b in estimable:
        used = np.concatenate([turn[absent[turn, b] == outcome][:_MOST] for outcome in (True, False)])
        x, y, w = design[used], absent[used, b], weights[used] / weights[used].mean()
        scores = [
            roc_auc_score(y[test], x[test] @ _logistic(x[~test], y[~test], w[~test]), sample_weight=w[test])
            for test in (fold[used] == k for k in range(_FOLDS))
            if 0 < y[test].sum() < test.sum()
        ]
        auc[b] = np.mean(scores) if scores else np.nan
    return auc


def _logistic(design: Floats, outcome: Bools, weights: Floats) -> Floats:
    """Newton's method, with a unit ridge so that a site that never measured a block has a finite effect."""
    slopes = np.zeros(design.shape[1])
    for _ in range(25):
        chance = expit(design @ slopes)
        curvature = design.T * (weights * chance * (1 - chance)) @ design + np.eye(len(slopes))
        step = np.linalg.solve(curvature, design.T @ (weights * (outcome - chance)) - slopes)
        slopes += step
        if np.abs(step).max() < 1e-3:
            break
    return slopes
