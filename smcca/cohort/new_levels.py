"""New participants at a site, or any other level of a confound, that a model never saw."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from smcca.arrays import Ints
from smcca.cohort.confounds import Confounds, Design
from smcca.cohort.residuals import Pattern
from smcca.cohort.terms import Categories

FEWEST = 10  # participants, to estimate a new level's effect from; with fewer it counts as average


def new_levels(design: Design, confounds: Confounds) -> Iterator[tuple[Hashable, Ints]]:
    """Each confound that has such levels, with their codes from 0 by row; -1 for any other row."""
    common = {term.name: term.values for term in design.terms if isinstance(term, Categories)}
    for name, seen, given, column in zip(
        design.names, design.levels, confounds.levels, confounds.values.T, strict=True
    ):
        known = common.get(name) if seen is None else np.flatnonzero(np.isin(given or (), seen))
        if known is not None and (new := ~np.isin(column, known) & ~np.isnan(column)).any():
            codes = np.full(len(column), -1)
            codes[new] = np.unique(column[new], return_inverse=True)[1]
            yield name, codes


def centre_within(patterns: Sequence[Pattern], codes: Ints, p: int) -> None:
    """Take each level's own mean off its participants' residuals, in place."""
    for level in np.flatnonzero(np.bincount(codes[codes >= 0]) >= FEWEST):
        members = [np.flatnonzero(codes[pattern.rows] == level) for pattern in patterns]
        total, count = np.zeros((2, p))
        for pattern, rows in zip(patterns, members, strict=True):
            total[pattern.columns] += pattern.values[rows].sum(axis=0)
            count[pattern.columns] += (~pattern.gaps[rows]).sum(axis=0)
        mean = np.where(count >= FEWEST, total / np.maximum(count, 1), 0)
        for pattern, rows in zip(patterns, members, strict=True):
            pattern.values[rows] -= mean[pattern.columns] * ~pattern.gaps[rows]
