"""`estimate_covariance`: the covariance of blocks with gaps, in the data's units."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from smcca.cohort.align import Table, align_sides
from smcca.cohort.pairs import pairwise_correlations
from smcca.cohort.prepare import Counts, Prepared, dropped_table, prepare
from smcca.cohort.records import variable_labels
from smcca.covariance.methods import check_method, estimate
from smcca.covariance.narrowing import widened
from smcca.errors import DataError
from smcca.threads import own_threads


@dataclass(frozen=True, repr=False)
class CovarianceResult:
    covariance: pd.DataFrame  # after deconfounding, with divisor n
    mean: pd.Series  # at the average confounds of the participants analysed
    converged: bool
    n_iter: int
    dropped: pd.DataFrame  # block, variable, reason
    counts: Counts

    def __repr__(self) -> str:
        state = "converged" if self.converged else "NOT converged"
        dropped = f"\n\nDropped:\n{self.dropped}" if len(self.dropped) else ""
        return f"Covariance of {self.counts.analysed:,} participants ({state}):\n{self.covariance}{dropped}"


def estimate_covariance(
    blocks: Table,
    confounds: Table = None,
    missing: str = "exact-em",
    *,
    missing_options: Mapping[str, Any] | None = None,
    rows: str = "all",
    rank_normal: bool | Collection[str] = False,
    random_state: int | np.random.Generator | None = 0,
) -> CovarianceResult:
    """Estimate the covariance of one table, or a dict or list of them, despite absent blocks and cells.

    Constant, empty and exactly redundant columns are left out and named in `.dropped`.
    """
    if missing == "shrunk-em":
        raise DataError(
            "shrunk-em shrinks the link between two sides, and here there are none. Use exact-em."
        )
    check_method(missing, missing_options)
    if isinstance(blocks, list | tuple) and all(np.ndim(block) == 2 for block in blocks):
        blocks = {f"block{i + 1}": block for i, block in enumerate(blocks)}
    with own_threads():
        prepared = prepare(
            align_sides([blocks], confounds), rows, rank_normal, keep_gappy_totals=missing == "mean+em"
        )
    _check_variables_meet(prepared)
    result = estimate(prepared.residuals, missing, missing_options, np.random.default_rng(random_state))
    result = widened(result, prepared.residuals.side)
    labels = pd.Index(variable_labels(prepared.steps.variables()))
    fit = prepared.steps.regression
    return CovarianceResult(
        pd.DataFrame(result.for_report * np.outer(fit.scale, fit.scale), labels, labels),
        pd.Series(fit.shift + fit.effects[0] + result.mean * fit.scale, labels, name="mean"),
        result.converged,
        result.n_iter,
        dropped_table(prepared.dropped),
        prepared.counts,
    )


def _check_variables_meet(prepared: Prepared) -> None:
    """Refuse two variables that no one has both of, as with a skip pattern: their covariance is unknown."""
    data = prepared.residuals
    # Two variables that are each observed in most of a pattern's rows must meet there.
    if all(pattern.gaps.mean(axis=0).max() < 0.5 for pattern in data.patterns):
        return
    counts = pairwise_correlations(data.patterns, data.p)[1]
    for a, b in zip(*np.nonzero(counts == 0), strict=True):
        first, second = (prepared.steps.variables()[i][1] for i in (a, b))
        raise DataError(
            f"The variables {first!r} and {second!r} are never observed together, so their covariance cannot "
            "be estimated. Leave one of them out."
        )
