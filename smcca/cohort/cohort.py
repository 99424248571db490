"""The Cohort: a study's tables, what is decided about them, and the account of what was left out."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from smcca.cohort.align import Table, align_sides
from smcca.cohort.records import Aligned


@dataclass(frozen=True)
class Origin:
    """Where a cohort's tables came from, and what reading them left out. It holds no ID or value."""

    n_listed: int | None = None  # participants in the files, before withdrawals and filters
    # A row for each thing left out, in order. Its unit is participants, rows, columns or cells.
    ledger: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["source", "unit", "count", "reason"])
    )
    notices: Sequence[str] = ()
    inputs: Sequence[Path] = ()
    credit: str = ""  # for shipped data
    synthetic: bool = False
    block_labels: Mapping[str, str] = field(default_factory=dict)
    # For a block read from symmetric matrices, its nodes. Its columns are np.triu_indices(len(nodes), 1).
    nodes: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """One table for each sub-study, keyed by participant."""

    blocks: Mapping[str, Table]
    confounds: Table = None
    groups: Table = None
    sites: Table = None
    weights: Table = None
    strata: Table = None
    labels: Mapping[Hashable, str] | None = None
    transform: str | Mapping[str, str] = "auto"
    adjust: str = "auto"
    others: pd.DataFrame | None = None  # variables outside the model: outcomes, and groups to compare
    origin: Origin = field(default_factory=Origin)

    def aligned(self, sides: Mapping[str, Sequence[str]]) -> Aligned:
        """The arrays for a fit, from each side's name and its blocks."""
        tables = {side: {name: self.blocks[name] for name in names} for side, names in sides.items()}
        return align_sides(tables, self.confounds, self.groups, self.sites)
