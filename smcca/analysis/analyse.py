"""`analyse`: from a cohort and a model to an Analysis."""

from collections.abc import Sequence

import pandas as pd

from smcca.analysis.analysis import Analysis
from smcca.analysis.notices import keeping_warnings
from smcca.arguments import check_count
from smcca.cohort.align import Table
from smcca.cohort.cohort import Cohort
from smcca.errors import DataError
from smcca.inference.fitted import Fitted
from smcca.models.base import Model
from smcca.models.cca import CCA
from smcca.models.fingerprint import mark
from smcca.models.multiset import MultisetCCA
from smcca.words import did_you_mean, series

Blocks = str | Sequence[str] | None


def analyse(
    cohort: Cohort,
    x: Blocks = None,
    y: Blocks = None,
    model: Model | None = None,
    *,
    n_resamples: int = 999,
    n_bootstrap: int = 200,
    random_state: int | None = 0,
    alpha: float = 0.05,
    n_splits: int = 5,
    n_repeats: int = 1,
    test: str = "flip",
    permutations: Table = None,
    stability: bool = True,
) -> Analysis:
    """Fit a model to a cohort, to ask whether each mode is real, how large it is, and what it is made of.

    Parameters
    ----------
    cohort : Cohort
    x, y : str or list of str, optional
        The blocks on each side. Two blocks need neither, and if one is given the other is the rest.
        With MultisetCCA each block is a side; name them in `x` to use only some.
    model : CCA, PLS, SparseCCA or MultisetCCA, default CCA()
        A copy is fitted.
    n_resamples : int
        Resamples for the test. The least possible p-value is 1 / (1 + n_resamples).
    n_bootstrap : int
        Draws for the loadings' intervals; 0 for none.
    random_state : int or None
        Seeds the tests, folds and draws.
    alpha : float
        The family-wise level at which a mode is called real.
    n_splits, n_repeats : int
        Folds for cross-validation, and how many times they are dealt.
    test, permutations
        The `method` and `permutations` of `smcca.significance`.
    stability : bool
        Whether to refit to subsamples, to judge whether the loadings replicate.

    Returns
    -------
    Analysis

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=600, px=4, py=3, sigma_u=0.5)
    >>> cohort = smcca.Cohort({"brain": data.X, "blood": data.Y}, confounds=data.confounds)
    >>> smcca.analyse(cohort, model=smcca.CCA(1)).real
    [1]
    """
    if not isinstance(cohort, Cohort):
        raise DataError(
            f"analyse needs a Cohort, not a {type(cohort).__name__}. Make one from a table for each "
            'sub-study: smcca.Cohort({"diet": A, "lipids": B}).'
        )
    check_count("n_resamples", n_resamples)
    check_count("n_bootstrap", n_bootstrap, 2 if n_bootstrap else 0)
    check_count("n_splits", n_splits, 2)
    check_count("n_repeats", n_repeats)
    if not 0 < alpha < 1:
        raise DataError(f"alpha is {alpha!r}, but must be between 0 and 1.")
    if permutations is None and alpha * (n_resamples + 1) < 1:
        raise DataError(
            f"{n_resamples} resamples cannot give a p-value as small as `alpha`, {alpha:g}. "
            "Raise `n_resamples`."
        )
    model = CCA() if model is None else model
    sides = _sides(list(cohort.blocks), x, y, isinstance(model, MultisetCCA))
    warned: list[str] = []
    with keeping_warnings(warned):
        fitted = Fitted.of(model, cohort.aligned(sides))
    mark(fitted.model, fitted.cohort)
    return Analysis(
        cohort,
        sides,
        fitted,
        warned=warned,
        n_resamples=n_resamples,
        n_bootstrap=n_bootstrap,
        random_state=random_state,
        alpha=alpha,
        n_splits=n_splits,
        n_repeats=n_repeats,
        test_method=test,
        permutations=permutations,
        check_stability=stability,
    )


def _sides(blocks: list[str], x: Blocks, y: Blocks, multiset: bool) -> dict[str, list[str]]:
    x, y = (
        [side] if isinstance(side, str | pd.DataFrame) else [] if side is None else list(side)
        for side in (x, y)
    )
    for name in (named := x + y):
        if not isinstance(name, str):
            raise DataError(f"`x` and `y` name blocks, but one holds a {type(name).__name__}.")
        if name not in blocks:
            hint = did_you_mean(name, blocks) or f" The blocks are {series(blocks, 12)}."
            raise DataError(f"`x` or `y` names {name!r}, which is no block.{hint}")
        if named.count(name) > 1:
            raise DataError(f"The block {name!r} is named twice in `x` and `y`. Keep it on one side.")
    if multiset:
        return {name: [name] for name in named or blocks}
    if not named and len(blocks) == 2:
        x = blocks[:1]
    rest = [name for name in blocks if name not in x + y]
    if not (x or y) or not ((x or rest) and (y or rest)):
        raise DataError(
            f"`x` and `y` must each list some of the blocks: {series(blocks, 12)}. "
            "To make every block a side of its own, use multiset CCA."
        )
    return {"X": x or rest, "Y": y or rest}
