"""What does each block contribute to a mode?"""

import numpy as np
import pandas as pd

from smcca.algebra import ratio
from smcca.arrays import Floats, Ints
from smcca.cohort.checks import together
from smcca.inference.cross_validation import CrossValidation
from smcca.inference.fitted import Fitted
from smcca.inference.partial import mean_correlation
from smcca.threads import threads_for


def block_table(fitted: Fitted, cross_validation: CrossValidation) -> pd.DataFrame:
    """By block and mode: side, block, mode, n, r, lower, upper and share.

    `r` is the block's own link: the held-out correlation with the other side of the score that this block
    alone gives, among the `n` who have both. With more sides, it is the mean over the others.
    `share` is the block's part in the variance of its side's score. A side's shares sum to 1; one is negative
    where a block serves to cancel noise in another.
    """
    cohort, layout = fitted.prepared.cohort, fitted.layout
    weights, covariance = layout.narrow(fitted.model.solution.modes.projection), fitted.estimate.for_weights
    parts = weights * np.vstack([covariance[axes, axes] @ weights[axes] for axes in layout.sides])
    scores, has_side = cross_validation.scores, cohort.has_side()
    by_fold = [layout.narrow(fold) for fold in cross_validation.projections]
    tables = []
    for b, block in enumerate(cohort.blocks):
        axes, others = layout.sides[block.side], np.arange(len(cohort.sides)) != block.side
        behind = np.flatnonzero((block.source >= 0) & has_side[:, others].any(axis=1))
        alone = scores[:, block.side]
        if (layout.block[axes] != b).any():
            rows = np.flatnonzero(block.source >= 0)
            alone = np.full_like(alone, np.nan)
            with threads_for(len(layout.block)):
                alone[rows] = _scores_alone(
                    fitted.filled[block.side].at(rows),
                    np.flatnonzero(layout.block[axes] == b),
                    [fold[axes] for fold in by_fold],
                    cross_validation.fold[rows],
                )
        link = mean_correlation(cohort, behind, [(alone, scores[:, s]) for s in np.flatnonzero(others)])
        lower, upper = link.interval()
        columns = {"n": len(behind), "r": link.r, "lower": lower, "upper": upper}
        share = ratio(parts[layout.block == b].sum(axis=0), parts[axes].sum(axis=0))
        labels = {"side": cohort.sides[block.side], "block": block.name, "mode": fitted.model.mode_labels}
        tables.append(pd.DataFrame(labels | columns | {"share": share}))
    return pd.concat(tables, ignore_index=True)


def _scores_alone(side: Floats, block: Ints, weights: list[Floats], fold: Ints) -> Floats:
    """Each row's held-out score from some of its side's columns: the others are predicted from those.

    The prediction is learnt on other folds, or a wide block would borrow the other blocks' link.
    """
    own, out = side[:, block], np.full((len(side), weights[0].shape[1]), np.nan)
    gram = own.T @ own
    gram += np.diag(gram.diagonal()) * len(block) / len(side)  # an imagined row for each column
    for f, whole in enumerate(weights):
        test, rest = fold == f, side @ whole - own @ whole[block]
        rest[test] = 0
        slopes = np.linalg.solve(gram - own[test].T @ own[test] + 1e-9 * np.eye(len(block)), own.T @ rest)
        out[test] = own[test] @ (whole[block] + slopes)
    return out


def overlap_table(fitted: Fitted) -> pd.DataFrame:
    """For each pair of blocks, how many of those analysed have both."""
    cohort = fitted.prepared.cohort
    names = pd.Index([block.name for block in cohort.blocks], name="block")
    return pd.DataFrame(together(cohort.present()), names, names.rename(None))
