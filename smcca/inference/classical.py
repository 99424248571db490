"""What reviewers ask for: Wilks' lambda, unstandardised coefficients, and what would explain a mode away."""

import math

import numpy as np
import pandas as pd
from scipy.special import fdtrc, ndtri

from smcca.algebra import whitener
from smcca.arguments import check_number
from smcca.errors import DataError
from smcca.inference.fitted import Fitted


def why_not_classical(fitted: Fitted) -> str:
    """Why Wilks' lambda does not apply to this fit, or "" if it does."""
    cohort, data = fitted.prepared.cohort, fitted.prepared.residuals
    criterion = fitted.model.solution.criterion
    obstacles = {
        "there are more than two sides": len(cohort.sides) > 2,
        "the model is not plain CCA": criterion.name != "cca" or any(criterion.settings["n_pcs"]),
        "the data has gaps": not data.is_complete,
        "participants are in groups": cohort.families().max() + 1 < len(cohort),
        "participants are weighted": cohort.effective_weights() is not None,
        "there are too few participants for the variables": data.p + fitted.prepared.design.shape[1]
        >= data.n,
    }
    return next((reason for reason, holds in obstacles.items() if holds), "")


def wilks_table(fitted: Fitted) -> pd.DataFrame:
    """For every canonical correlation, Rao's (1951) F test that it and all later ones are zero.

    It assumes normal data of constant variance. Each column of the confounds costs a degree of freedom.
    """
    if reason := why_not_classical(fitted):
        raise DataError(
            f"Wilks' lambda is for plain CCA of complete, independent, unweighted data, but {reason}. "
            "Use the p-values of the sign-flip test."
        )
    data, covariance = fitted.prepared.residuals, fitted.estimate.for_report
    x, y = fitted.sides
    whitened = whitener(covariance[x, x]).T @ covariance[x, y] @ whitener(covariance[y, y])
    r = np.linalg.svd(whitened, compute_uv=False)
    wilks = np.cumprod(1 - r[::-1] ** 2)[::-1]
    p, q = (width - np.arange(len(r)) for width in whitened.shape)
    df1, spread = p * q, p**2 + q**2 - 5
    t = np.sqrt(np.divide(df1**2 - 4, spread, out=np.ones(len(r)), where=spread > 0))
    df2 = (data.n - fitted.prepared.design.shape[1] - (sum(whitened.shape) + 1) / 2) * t - df1 / 2 + 1
    f = (wilks ** (-1 / t) - 1) * df2 / df1
    columns = {"r": r, "wilks": wilks, "f": f, "df1": df1, "df2": df2, "p": fdtrc(df1, df2, f)}
    return pd.DataFrame(columns, pd.RangeIndex(1, len(r) + 1, name="mode"))


def coefficients(fitted: Fitted) -> pd.DataFrame:
    """The change in a side's score for one unit of each variable, as analysed: after any transform."""
    solution, steps = fitted.model.solution, fitted.prepared.steps
    names = pd.DataFrame(steps.variables(), columns=["block", "variable"])
    names.insert(0, "side", np.array(solution.sides, dtype=object)[solution.side])
    values = solution.modes.projection / steps.regression.scale[:, None]
    by_mode = [names.assign(mode=k + 1, coefficient=column) for k, column in enumerate(values.T)]
    return pd.concat(by_mode, ignore_index=True)


def confounding_needed(r: float) -> float:
    """The correlation that an unmeasured factor needs with both scores to make all of their correlation r.

    One that is weaker on one side must be stronger on the other: the two multiply to r.
    """
    check_number("r", r, -1, 1, "[]")
    return math.sqrt(abs(r))


def selection_needed(r: float, kept: float = 0.5) -> float:
    """How strongly taking part must follow both scores to make a correlation r between independent ones.

    Those who take part are the top share, `kept`, on a normal index. The result is the size of that index's
    correlation with each score, or NaN if even an index made of the two scores alone falls short.
    """
    check_number("r", r, -1, 1, "[]")
    check_number("kept", kept, 0, 1, "()")
    threshold = -ndtri(kept)
    mean = math.exp(-(threshold**2) / 2) / math.sqrt(2 * math.pi) / kept
    removed = mean * (mean - threshold)  # the share of the index's variance
    square = abs(r) / (removed * (1 + abs(r)))
    return math.sqrt(square) if square <= 0.5 else math.nan
