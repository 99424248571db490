"""A study's tables, read and keyed by participant, with an account of what was left out."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd


@dataclass(frozen=True)
class Study:
    """Only `blocks`, `confounds`, `groups` and `sites` hold IDs or values; the rest may go in a report.

    `ledger` has a row per thing left out, in order, with columns `source` (a block's name, "confounds",
    "all"...), `unit` ("participants", "rows", "columns" or "cells"), `count` and `reason`. Its
    "participants" rows lead from `n_listed` to the participants that remain.
    """

    blocks: dict[str, pd.DataFrame]
    confounds: pd.DataFrame | None
    groups: pd.Series | None
    sites: pd.Series | None
    n_listed: int  # participants in any block's or the confounds' table, before withdrawals and filters
    labels: dict[str, str]  # variable -> readable name, where there is one
    block_labels: dict[str, str]  # for every block
    rank_normal: list[str]  # the blocks for the model's `rank_normal=`
    inputs: list[Path]  # the files that were read, for a report to hash
    ledger: pd.DataFrame
    notices: list[str]  # plain text, for the top of a report
    credit: str  # where shipped data comes from; empty for the user's own
    synthetic: bool
