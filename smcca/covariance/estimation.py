"""`estimate_covariance`: the covariance of blocks with gaps, in the data's units."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from smcca.cohort.align import Table, align_sides
from smcca.cohort.prepare import Counts, dropped_table, prepare
from smcca.cohort.records import variable_labels
from smcca.covariance.methods import check_method, estimate, recipe_for, warn_of_unmet
from smcca.display import Captioned, Part, Shown, count_text
from smcca.errors import DataError
from smcca.threads import own_threads


@dataclass(frozen=True, repr=False)
class CovarianceResult(Shown):
    covariance: pd.DataFrame  # after deconfounding, with divisor n
    mean: pd.Series  # at the average confounds of the participants analysed
    converged: bool
    n_iter: int
    dropped: pd.DataFrame  # block, variable, reason
    counts: Counts

    def parts(self) -> Sequence[Part]:
        state = "converged" if self.converged else "NOT converged"
        caption = f"Covariance of {count_text(self.counts.analysed)} participants ({state})."
        return [Captioned(self.covariance, caption, digits=3), Captioned(self.dropped, "Left out.")][
            : 1 + bool(len(self.dropped))
        ]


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

    Constant and empty columns are left out and named in `.dropped`.

    Parameters
    ----------
    blocks : table, or a dict or list of them
    confounds : array or DataFrame, optional
    missing, missing_options, rows, rank_normal, random_state
        As for a model. Every method but shrunk-em, which needs sides, is available.

    Returns
    -------
    CovarianceResult
        The ``covariance`` given the confounds, in the data's units and with divisor n, and the ``mean``.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=500, px=4, py=3, sigma_u=0.5)  # synthetic
    >>> smcca.estimate_covariance({"a": data.X, "b": data.Y}, data.confounds).covariance.shape
    (7, 7)
    """
    if missing == "shrunk-em":
        raise DataError(
            "shrunk-em shrinks the link between two sides, and here there are none. Use exact-em."
        )
    recipe = recipe_for(check_method(missing, missing_options), rows, rank_normal)
    if isinstance(blocks, list | tuple) and all(np.ndim(block) == 2 for block in blocks):
        blocks = {f"block{i + 1}": block for i, block in enumerate(blocks)}
    with own_threads():
        prepared = prepare(align_sides([blocks], confounds), recipe)
    warn_of_unmet(prepared)
    data, rng = prepared.residuals, np.random.default_rng(random_state)
    result = estimate(data, missing, missing_options, rng, prepared.unmet.mask)
    covariance, mean = (
        data.layout.widen(data.layout.widen(result.for_report).T),
        data.layout.widen(result.effects[0]),
    )
    labels = pd.Index(variable_labels(prepared.steps.variables()))
    fit = prepared.steps.regression
    return CovarianceResult(
        pd.DataFrame(covariance * np.outer(fit.scale, fit.scale), labels, labels),
        pd.Series(fit.shift + fit.effects[0] + mean * fit.scale, labels, name="mean"),
        result.converged,
        result.n_iter,
        dropped_table(prepared.dropped),
        prepared.counts,
    )
