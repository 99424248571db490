"""Deconfounded, standardised data, grouped by which blocks each participant has."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from smcca.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Pattern:
    """The participants who have exactly the same blocks."""

    rows: Ints  # (n_k,) ascending positions in the cohort
    columns: Ints  # (p_k,) ascending positions among all variables
    values: Floats  # (n_k, p_k) C-ordered, with zero in each gap
    gaps: Bools  # (n_k, p_k) true where a scattered cell is missing


@dataclass(frozen=True)
class Residuals:
    """What every way of handling gaps starts from.

    Over its observed cells, each variable has mean 0 and variance 1. Variables are ordered by block, and
    blocks by side. Nothing may write to these arrays: they are shared between methods.
    """

    patterns: tuple[Pattern, ...]
    block: Ints  # (p,) the block of each variable
    side: Ints  # (p,) the side of each variable

    @property
    def n(self) -> int:
        return sum(len(pattern.rows) for pattern in self.patterns)

    @property
    def p(self) -> int:
        return len(self.block)

    @cached_property
    def has_gaps(self) -> bool:
        return any(pattern.gaps.any() for pattern in self.patterns)

    @property
    def is_complete(self) -> bool:
        return all(len(pattern.columns) == self.p for pattern in self.patterns) and not self.has_gaps

    def overlap(self) -> "Residuals":
        """The participants with a block on at least two sides."""
        linking = (k for k in self.patterns if self.side[k.columns[0]] != self.side[k.columns[-1]])
        return replace(self, patterns=tuple(linking))

    def dense(self, columns: Ints | None = None) -> tuple[Ints, Floats]:
        """Copy `columns` (ascending; by default all) into one array, with NaN for all that is missing.

        Returns the cohort positions of the participants who have any of their blocks, pattern after
        pattern, and the (rows, columns) array.
        """
        columns = np.arange(self.p) if columns is None else columns
        holders = [k for k in self.patterns if np.isin(k.columns, columns).any()]
        rows = np.concatenate([k.rows for k in holders])
        out = np.full((len(rows), len(columns)), np.nan)
        start = 0
        for k in holders:
            _, source, target = np.intersect1d(k.columns, columns, return_indices=True)
            breaks = np.flatnonzero((np.diff(source) > 1) | (np.diff(target) > 1)) + 1
            for run in np.split(np.arange(len(source)), breaks):
                here = slice(source[run[0]], source[run[-1]] + 1)
                part = out[start : start + len(k.rows), target[run[0]] : target[run[-1]] + 1]
                np.copyto(part, k.values[:, here], where=~k.gaps[:, here])
            start += len(k.rows)
        return rows, out
