"""Splits of a cohort that keep families together."""

from collections.abc import Iterator

import numpy as np

from smcca.arrays import Ints
from smcca.cohort.records import Aligned
from smcca.errors import DataError


def deal(cohort: Aligned, n_parts: int, rng: np.random.Generator) -> Ints:
    """Give each participant a part from 0 to n_parts - 1: whole families, sharing out overlap and strata."""
    family = cohort.families()
    size = np.bincount(family, weights=cohort.in_overlap() & cohort.confounds.complete())
    if n_parts > len(size):
        kind = "participants" if cohort.groups is None else "groups"
        raise DataError(f"There are {len(size)} {kind}, too few for {n_parts} folds. Use fewer folds.")
    order = rng.permutation(len(size))
    order = order[np.argsort(-size[order], kind="stable")]
    if cohort.strata is not None:
        stratum = np.empty(len(size), dtype=np.intp)
        stratum[family] = cohort.strata
        order = order[np.argsort(stratum[order], kind="stable")]
    # Largest first, back and forth, as when picking teams.
    lap, turn = np.divmod(np.arange(len(size)), n_parts)
    part = np.empty(len(size), dtype=np.intp)
    part[order] = np.where(lap % 2, n_parts - 1 - turn, turn)
    return part[family]


def k_folds(cohort: Aligned, n_splits: int, rng: np.random.Generator) -> Iterator[tuple[Ints, Ints]]:
    """Yield (training rows, test rows) for each fold."""
    if n_splits < 2:
        raise DataError(f"n_splits is {n_splits}, but cross-validation needs at least 2 folds.")
    part = deal(cohort, n_splits, rng)
    for fold in range(n_splits):
        yield np.flatnonzero(part != fold), np.flatnonzero(part == fold)
