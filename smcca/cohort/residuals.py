"""Deconfounded, standardised data, grouped by which blocks each participant has."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from smcca.arrays import Bools, Floats, Ints
from smcca.cohort.layout import Layout


@dataclass(frozen=True)
class Pattern:
    """The participants who have the same blocks; or those of many rare patterns, with gaps for the rest."""

    rows: Ints  # (n_k,) ascending positions in the cohort
    columns: Ints  # (p_k,) ascending positions among all axes
    values: Floats  # (n_k, p_k) with zero in each gap
    gaps: Bools  # (n_k, p_k) true where a cell is missing

    @cached_property
    def has_gaps(self) -> bool:
        return bool(self.gaps.any())

    def within(self, where: slice) -> "Pattern":
        """The same participants on these axes alone, numbered from 0. Nothing is copied."""
        here = slice(*np.searchsorted(self.columns, [where.start, where.stop]))
        return Pattern(self.rows, self.columns[here] - where.start, self.values[:, here], self.gaps[:, here])


@dataclass(frozen=True)
class Residuals:
    """What every way of handling gaps starts from.

    Over its observed cells, each variable has mean 0 and variance 1. Nothing may write to these arrays:
    they are shared between methods.
    """

    patterns: tuple[Pattern, ...]
    layout: Layout
    present: Bools  # (cohort, blocks)
    design: Floats  # (cohort, q) the confounds, the first constant; NaN where one is missing
    weights: Floats | None = None  # (cohort,) summing to the effective sample size

    @property
    def block(self) -> Ints:
        return self.layout.block

    @property
    def side(self) -> Ints:
        return self.layout.side

    @property
    def n(self) -> int:
        return sum(len(pattern.rows) for pattern in self.patterns)

    @property
    def total_weight(self) -> float:
        weights = self.weights
        return self.n if weights is None else float(sum(weights[k.rows].sum() for k in self.patterns))

    @property
    def p(self) -> int:
        return len(self.block)

    @property
    def has_gaps(self) -> bool:
        return any(pattern.has_gaps for pattern in self.patterns)

    @cached_property
    def is_complete(self) -> bool:
        whole = all(len(pattern.columns) == self.p for pattern in self.patterns) and not self.has_gaps
        return whole and not any(np.isnan(self.design[k.rows].sum()) for k in self.patterns)

    def overlap(self) -> "Residuals":
        """The participants with a block on at least two sides."""
        linking = (k for k in self.patterns if self.side[k.columns[0]] != self.side[k.columns[-1]])
        return replace(self, patterns=tuple(linking))

    def among(self, chosen: Bools) -> "Residuals":
        """The participants marked in `chosen`, at the same positions."""
        picks = ((k, np.flatnonzero(chosen[k.rows])) for k in self.patterns)
        parts = (Pattern(k.rows[at], k.columns, k.values[at], k.gaps[at]) for k, at in picks if at.size)
        return replace(self, patterns=tuple(parts))

    def within(self, side: int) -> "Residuals":
        """One side's axes alone, for those who have any of them."""
        where = self.layout.sides[side]
        parts = (pattern.within(where) for pattern in self.patterns)
        layout = Layout.plain(self.block[where], self.side[where] - side)
        return replace(self, patterns=tuple(k for k in parts if k.columns.size), layout=layout)

    def select(self, columns: Ints, layout: Layout) -> "Residuals":
        """A copy of these axes (ascending), for those who have any of them."""
        patterns = []
        for k in self.patterns:
            _, source, target = np.intersect1d(k.columns, columns, assume_unique=True, return_indices=True)
            if source.size:
                patterns.append(Pattern(k.rows, target, k.values.take(source, 1), k.gaps.take(source, 1)))
        return replace(self, patterns=tuple(patterns), layout=layout)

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
