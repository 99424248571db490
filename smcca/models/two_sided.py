"""The interface of the models that link an X to a Y."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import pandas as pd

from smcca.cohort.align import Table, align_sides
from smcca.cohort.misleading import is_row_numbers
from smcca.errors import DataError
from smcca.models.base import Model


class TwoSidedModel(Model):
    """X and Y are each an array, a DataFrame, or a dict of them, one for each sub-study.

    pandas objects are joined on their index, arrays by position. NaN is missing; a row that is all NaN in a
    block, or not in its index, did not take part.
    """

    def fit(
        self, X: Table, Y: Table, confounds: Table = None, groups: Table = None, *, weights: Table = None
    ) -> Self:
        """Find the modes of these very columns, adjusted for these very confounds.

        Parameters
        ----------
        X, Y : DataFrame, array, or a dict of them
            Text and unordered Categorical columns get an indicator for each level.
        confounds : DataFrame, Series or array, optional
            Text columns are categories.
        groups : Series or array, optional
            Families, which the folds of any "cv" setting keep together.
        weights : Series or array, optional
            On any scale. A participant whose weight is 0 or missing is left out.

        Returns
        -------
        self

        Examples
        --------
        >>> import smcca
        >>> data = smcca.simulate_cohort(n=500, px=4, py=3, sigma_u=0.5)  # synthetic
        >>> smcca.CCA(2).fit(data.X, data.Y, data.confounds).x_loadings_.shape
        (4, 2)
        """
        return self.fit_cohort(align_sides(_sides(X, Y), confounds, groups, weights=weights))

    def transform(
        self, X: Table = None, Y: Table = None, confounds: Table = None, *, sites: Table = None
    ) -> pd.DataFrame | tuple[pd.DataFrame, pd.DataFrame]:
        """Score participants, with the transforms and confound effects that were fitted.

        A side's scores use that side alone. Those at a new site, or any other new level of a confound, are
        centred on their own mean if they are at least 10; otherwise the level counts as average.

        Parameters
        ----------
        X, Y : DataFrame, array, or a dict of them, optional
            Blocks, columns and levels match by name.
        confounds : DataFrame, Series or array, optional
            Needed if the model was fitted with any.
        sites : Series or array, optional
            Needed if the model is of a Cohort that was adjusted for its sites.

        Returns
        -------
        DataFrame, or a pair of them if both sides are given
            By participant and mode; NaN for one who lacks the side or a confound.

        Examples
        --------
        >>> import smcca
        >>> data = smcca.simulate_cohort(n=500, px=4, py=3, sigma_u=0.5)  # synthetic
        >>> model = smcca.CCA(2).fit(data.X[:400], data.Y[:400])
        >>> u, v = model.transform(data.X[400:], data.Y[400:])
        >>> u.shape
        (100, 2)
        """
        u, v = self.cohort_scores(align_sides(_sides(X, Y), confounds, sites=sites, fitting=False))
        return u if Y is None else v if X is None else (u, v)

    def fit_transform(
        self, X: Table, Y: Table, confounds: Table = None, groups: Table = None, *, weights: Table = None
    ) -> pd.DataFrame:
        """`fit`, and then X's scores, as the next step of a scikit-learn Pipeline needs.

        Examples
        --------
        >>> import numpy as np, smcca
        >>> from sklearn.linear_model import LinearRegression
        >>> from sklearn.pipeline import make_pipeline
        >>> X, Y = np.random.default_rng(0).normal(size=(2, 100, 3))
        >>> make_pipeline(smcca.PLS(2), LinearRegression()).fit(X, Y).predict(X).shape
        (100, 3)
        """
        scores: pd.DataFrame = self.fit(X, Y, confounds, groups, weights=weights).transform(
            X, None, confounds
        )
        if isinstance(Y, pd.Series | pd.DataFrame) and not scores.index.equals(Y.index):
            raise DataError(
                "X and Y have different rows, or the same in another order, and the next step of a "
                "Pipeline would join them by position. Pass `Y.reindex(X.index)`, or call `fit` and then "
                "`transform`."
            )
        return scores

    def score(
        self, X: Table, Y: Table, confounds: Table = None, *, sites: Table = None, weights: Table = None
    ) -> float:
        """The mean over modes of the scores' correlation, adjusted within these participants.

        It takes the arguments of `transform`, and `weights` as in `fit`.

        Examples
        --------
        >>> import numpy as np, smcca
        >>> X, noise = np.random.default_rng(0).normal(size=(2, 2_000, 3))
        >>> Y = X + noise
        >>> round(smcca.CCA(1).fit(X[:1_000], Y[:1_000]).score(X[1_000:], Y[1_000:]), 1)
        0.7
        """
        cohort = align_sides(_sides(X, Y), confounds, sites=sites, weights=weights, fitting=False)
        return float(self.held_out_correlations(cohort).mean())

    def set_output(self, *, transform: str | None = None) -> Self:
        """For a Pipeline's `set_output`. Scores are always a pandas DataFrame."""
        if transform not in (None, "default", "pandas"):
            raise DataError(f"transform is {transform!r}, but scores are always a pandas DataFrame.")
        return self

    def summary(self) -> pd.DataFrame:
        """One row for each mode."""
        return pd.DataFrame(
            {
                "correlation": pd.Series(self.correlations_, self.mode_labels),
                "x_variance_explained": self.x_variance_explained_,
                "y_variance_explained": self.y_variance_explained_,
                "x_redundancy": self.x_redundancy_,
                "y_redundancy": self.y_redundancy_,
            }
        )

    @property
    def x_weights_(self) -> pd.DataFrame:
        return self.side_table(self.solution.modes.weights, 0)

    @property
    def y_weights_(self) -> pd.DataFrame:
        return self.side_table(self.solution.modes.weights, 1)

    @property
    def x_loadings_(self) -> pd.DataFrame:
        return self.side_table(self.solution.modes.loadings, 0)

    @property
    def y_loadings_(self) -> pd.DataFrame:
        return self.side_table(self.solution.modes.loadings, 1)

    @property
    def x_cross_loadings_(self) -> pd.DataFrame:
        return self.side_table(self.solution.modes.cross_loadings, 0)

    @property
    def y_cross_loadings_(self) -> pd.DataFrame:
        return self.side_table(self.solution.modes.cross_loadings, 1)

    @property
    def x_variance_explained_(self) -> pd.Series:
        return self.mean_square(self.solution.modes.loadings, 0)

    @property
    def y_variance_explained_(self) -> pd.Series:
        return self.mean_square(self.solution.modes.loadings, 1)

    @property
    def x_redundancy_(self) -> pd.Series:
        return self.mean_square(self.solution.modes.cross_loadings, 0)

    @property
    def y_redundancy_(self) -> pd.Series:
        return self.mean_square(self.solution.modes.cross_loadings, 1)


def _sides(X: Table, Y: Table) -> list[Table]:
    """Refuse an X that has lost its IDs, as after a scaler, beside a Y that is to be joined by them."""
    tables = Y.values() if isinstance(Y, Mapping) else [Y]
    if isinstance(X, np.ndarray) and any(
        isinstance(table, pd.Series | pd.DataFrame) and not is_row_numbers(table.index) for table in tables
    ):
        raise DataError(
            "X is an array but Y is indexed by ID, so their rows would be joined by position. In a "
            "Pipeline, keep X's IDs with `set_output(transform='pandas')`. If the rows do match, pass "
            "`Y.to_numpy()`."
        )
    return [X, Y]
