"""The interface of the models that link an X to a Y."""

from typing import Self

import pandas as pd

from smcca.cohort.align import Table, align_sides
from smcca.models.base import Model


class TwoSidedModel(Model):
    """X and Y are each an array, a DataFrame, or a dict of them, one for each sub-study.

    pandas objects are joined on their index, arrays by position. NaN is missing; a row that is all NaN in a
    block, or not in its index, did not take part. Text confounds become dummies. `groups` labels families.
    """

    def fit(self, X: Table, Y: Table, confounds: Table = None, groups: Table = None) -> Self:
        return self.fit_cohort(align_sides([X, Y], confounds, groups))

    def transform(
        self, X: Table = None, Y: Table = None, confounds: Table = None
    ) -> pd.DataFrame | tuple[pd.DataFrame, pd.DataFrame]:
        """Scores by participant and mode: (u, v), or one of them if only one side is given.

        A side's scores use that side alone, and are NaN for a participant who lacks it or a confound.
        """
        u, v = self.cohort_scores(align_sides([X, Y], confounds))
        return u if Y is None else v if X is None else (u, v)

    def fit_transform(
        self, X: Table, Y: Table, confounds: Table = None, groups: Table = None
    ) -> pd.DataFrame | tuple[pd.DataFrame, pd.DataFrame]:
        return self.fit(X, Y, confounds, groups).transform(X, Y, confounds)

    def score(self, X: Table, Y: Table, confounds: Table = None) -> float:
        """The mean over modes of the scores' correlation, adjusted within these participants."""
        return float(self.held_out_correlations(align_sides([X, Y], confounds)).mean())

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
