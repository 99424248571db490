"""The arrays that a fit reads: blocks on their sides, with confounds and sampling design, by participant."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from smcca.arrays import Bools, Floats, Ints
from smcca.cohort.categories import Coding
from smcca.cohort.confounds import Confounds


@dataclass(frozen=True)
class Block:
    """One sub-study. `values` may be the user's own array, so it is never written to."""

    name: str
    side: int
    columns: tuple[Hashable, ...]
    values: Floats  # (rows as given, len(columns))
    source: Ints  # (n,) each participant's row of `values`, or -1 for one who did not take part
    named: bool = True  # false for an array, whose columns match by position
    # By column, any transform that `values` has been through already. A fit keeps them for new data.
    maps: tuple[Callable[[Floats], Floats] | None, ...] | None = None
    codings: tuple[Coding, ...] = ()  # of the variables that are categories
    table: pd.DataFrame | None = None  # as given, to code again as a fitted model did

    def column(self, j: int, rows: Ints | slice = slice(None)) -> Floats:
        """Variable j for these participants, NaN for those who did not take part."""
        source = self.source[rows]
        return np.where(source < 0, np.nan, self.values[source, j])


@dataclass(frozen=True)
class Aligned:
    ids: pd.Index  # (n,) sorted
    blocks: tuple[Block, ...]  # ordered by side
    sides: tuple[str, ...]  # the sides' names
    confounds: Confounds
    groups: Ints | None  # (n,) codes; a participant in no group has a code of their own
    sites: pd.Categorical | None  # (n,)
    given_order: Ints  # (n,) where each participant's first row stood among the blocks; -1 if in none
    weights: Floats | None = None  # (n,) on any scale; a participant with 0 or NaN is not analysed
    strata: Ints | None = None  # (n,) codes

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Ints) -> "Aligned":
        """These participants, by position; repeats are allowed. No block's values are copied."""
        return Aligned(
            self.ids[rows],
            tuple(replace(block, source=block.source[rows]) for block in self.blocks),
            self.sides,
            self.confounds.take(rows),
            None if self.groups is None else self.groups[rows],
            None if self.sites is None else self.sites[rows],
            self.given_order[rows],
            None if self.weights is None else self.weights[rows],
            None if self.strata is None else self.strata[rows],
        )

    def effective_weights(self) -> Floats | None:
        """The weights, scaled so that their sum is Kish's effective sample size; None if they are equal."""
        if self.weights is None or not np.ptp(self.weights):
            return None
        relative = self.weights / self.weights.max()
        return relative * (relative.sum() / (relative @ relative))

    def families(self, rows: Ints | slice = slice(None)) -> Ints:
        """These participants' families, numbered from 0. Without groups, each is a family of one."""
        if self.groups is None:
            return np.arange(len(self.given_order[rows]))
        return np.unique(self.groups[rows], return_inverse=True)[1]

    def present(self) -> Bools:
        """(n, blocks): who took part in what."""
        return np.array([block.source >= 0 for block in self.blocks]).T

    def has_side(self) -> Bools:
        """(n, sides): who has at least one block of each side."""
        has = np.zeros((len(self.sides), len(self)), dtype=bool)
        for block in self.blocks:
            has[block.side] |= block.source >= 0
        return has.T

    def in_overlap(self) -> Bools:
        """Who has a block on at least two sides; where there is only one side, who has any block."""
        return self.has_side().sum(axis=1) >= min(2, len(self.sides))


def variable_labels(columns: Sequence[tuple[str, Hashable]]) -> list[Hashable]:
    """Label (block, column) pairs by column, and as "block:column" where two blocks share the name."""
    uses = Counter(column for _, column in columns)
    return [column if uses[column] == 1 else f"{block}:{column}" for block, column in columns]
