"""Each variable's loadings and weights, as one long table or, for a block of connections, as a matrix."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from smcca.cohort.cohort import Cohort
from smcca.errors import DataError
from smcca.models.base import Model
from smcca.words import series

if TYPE_CHECKING:
    from smcca.inference.bootstrap import Bootstrap

MEANINGS = {
    "loading": "The variable's correlation with its own side's score; lower and upper are its 95% interval.",
    "weight": "Its coefficient in that score.",
    "cross_loading": "Its correlation with the other side's score.",
    "selected": "The share of bootstrap draws that gave it a weight.",
    "bootstrap_ratio": "Its weight over that weight's bootstrap standard error.",
}


def loadings_table(model: Model, cohort: Cohort, draws: "Bootstrap | None" = None) -> pd.DataFrame:
    """A row for each mode and variable; within a mode and side, the largest loading comes first."""
    solution, modes = model.solution, model.solution.modes
    blocks, columns = zip(*solution.scorer.steps.variables(), strict=True)
    unknown = np.full_like(modes.loadings, np.nan)
    values = {"loading": modes.loadings, "lower": unknown, "upper": unknown}
    values |= {"weight": modes.weights, "cross_loading": modes.cross_loadings}
    if draws is not None:
        values |= {"lower": draws.loadings_lower, "upper": draws.loadings_upper}
        values |= {"weight_lower": draws.weights_lower, "weight_upper": draws.weights_upper}
        values |= {"sparse": {"selected": draws.selected}, "pls": {"bootstrap_ratio": draws.ratios}}.get(
            solution.criterion.name, {}
        )
    described = pd.DataFrame(
        {
            "side": np.array(solution.sides, dtype=object)[solution.side],
            "block": blocks,
            "variable": pd.Index(columns, tupleize_cols=False),
            "label": [cohort.label(column) for column in columns],
        }
    )
    parts = [
        described.assign(mode=k + 1, **{name: array[:, k] for name, array in values.items()}).iloc[
            np.lexsort([-np.abs(modes.loadings[:, k]).round(9), solution.side])
        ]
        for k in range(modes.loadings.shape[1])
    ]
    return pd.concat(parts, ignore_index=True)


def loadings_matrix(model: Model, cohort: Cohort, block: str | None, mode: int) -> pd.DataFrame:
    """Node by node and symmetric, with NaN on the diagonal and for connections that were left out."""
    blocks, nodes = model.solution.scorer.steps.blocks, cohort.origin.nodes
    names = [steps.name for steps in blocks if steps.name in nodes]
    if block is None and len(names) == 1:
        block = names[0]
    if block not in names:
        raise DataError(
            f"block is {block!r}, but must name a block that was read from symmetric matrices. "
            f"This analysis has {series(map(repr, names)) or 'none'}."
        )
    if mode not in model.mode_labels:
        raise DataError(f"mode is {mode!r}, but must be from 1 to {len(model.mode_labels)}.")
    b = [steps.name for steps in blocks].index(block)
    kept, start = blocks[b].kept, sum(len(steps.kept) for steps in blocks[:b])
    labels = pd.Index(nodes[block], name="node")
    rows, columns = (ends[kept] for ends in np.triu_indices(len(labels), 1))
    matrix = np.full((len(labels), len(labels)), np.nan)
    matrix[rows, columns] = matrix[columns, rows] = model.solution.modes.loadings[
        start : start + len(kept), mode - 1
    ]
    return pd.DataFrame(matrix, labels, labels)
