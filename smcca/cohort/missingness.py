"""`describe_missingness`: who lacks what, and how well the confounds predict it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from smcca.arrays import Bools, Floats
from smcca.cohort.align import Table, align_sides
from smcca.cohort.checks import together
from smcca.cohort.confounds import Design
from smcca.cohort.deconfound import pattern_codes
from smcca.cohort.folds import k_folds
from smcca.cohort.records import Aligned, variable_labels

_FOLDS = 5
_FEWEST = 10  # absent, and present, participants for an AUC


@dataclass(frozen=True, repr=False)
class Missingness:
    n: int  # participants in any block or in the confounds
    rates: pd.DataFrame  # by block: variables, participants, block_rate, cell_rate, auc
    patterns: pd.DataFrame  # a true/false column for each block, then participants; commonest first
    overlap: pd.DataFrame  # block by block: participants who have both
    cell_rates: pd.Series  # by variable, among those who took part in its block

    @property
    def auc(self) -> pd.Series:
        """By block, the held-out AUC of absence from the confounds; NaN where it cannot be estimated."""
        return self.rates["auc"]

    def __repr__(self) -> str:
        return (
            f"{self.n:,} participants\n\n{self.rates.round(3)}\n\nPatterns:\n{self.patterns}\n\n"
            f"Participants with both:\n{self.overlap}"
        )


def describe_missingness(blocks: Table, confounds: Table = None, *, random_state: int = 0) -> Missingness:
    """Describe absent blocks and scattered cells in one table, or a dict of them."""
    cohort = align_sides([blocks], confounds)
    names = pd.Index([block.name for block in cohort.blocks], name="block")
    present = cohort.present()
    cell_rates = []
    for block in cohort.blocks:
        took_part = np.count_nonzero(block.source >= 0)
        cell_rates.append(1 - (~np.isnan(block.values)).sum(axis=0) / max(took_part, 1))
    rates = pd.DataFrame(
        {
            "variables": [len(block.columns) for block in cohort.blocks],
            "participants": present.sum(axis=0),
            "block_rate": 1 - present.mean(axis=0),
            "cell_rate": [rate.mean() for rate in cell_rates],
            "auc": _held_out_auc(cohort, ~present, np.random.default_rng(random_state)),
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
    )


def _held_out_auc(cohort: Aligned, absent: Bools, rng: np.random.Generator) -> Floats:
    """For each block, the mean over folds of a logistic regression's AUC, among those with all confounds."""
    rows = np.flatnonzero(cohort.confounds.complete())
    cohort, absent = cohort.take(rows), absent[rows]
    auc = np.full(absent.shape[1], np.nan)
    estimable = np.flatnonzero(np.minimum(absent.sum(axis=0), (~absent).sum(axis=0)) >= _FEWEST)
    if not cohort.confounds.names or not estimable.size:
        return auc
    design = Design.fit(cohort.confounds).matrix(cohort.confounds)
    folds = list(k_folds(cohort, _FOLDS, rng))
    for b in estimable:
        scores = [
            roc_auc_score(absent[test, b], design[test] @ _logistic(design[train], absent[train, b]))
            for train, test in folds
            if 0 < absent[test, b].sum() < len(test)
        ]
        auc[b] = np.mean(scores)
    return auc


def _logistic(design: Floats, outcome: Bools) -> Floats:
    """Newton's method, with a unit ridge so that a site that never measured a block has a finite effect."""
    slopes = np.zeros(design.shape[1])
    for _ in range(25):
        chance = expit(design @ slopes)
        curvature = design.T * (chance * (1 - chance)) @ design + np.eye(len(slopes))
        step = np.linalg.solve(curvature, design.T @ (outcome - chance) - slopes)
        slopes += step
        if np.abs(step).max() < 1e-3:
            break
    return slopes
