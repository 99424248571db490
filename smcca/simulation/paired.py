"""The result of comparing ways of handling gaps, with the uncertainty of each paired difference."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from smcca.cohort.checks import one_of


@dataclass(frozen=True, repr=False)
class Comparison:
    """`draws` has one row for each setting, repeat and method, and these measures:

    correlation, first_mode: out of sample; the mean over modes, and the first alone.
    seconds: processor time of the whole fit, on one core.
    converged; refusal: why the method gave no answer, in which case its measures are NaN.

    and, where the truth is known:

    relative: `correlation` over that of the same model with nothing missing from X or Y.
    covariance_error, cross_error: root mean square error on the correlation scale, of all covariances and of
    those between X and Y.
    """

    draws: pd.DataFrame
    settings: tuple[str, ...] = ()  # the columns that tell designs apart; none for one data set
    test_to_train: float = 0.0  # the ratio of their sizes, if the repeats are splits of one data set

    @property
    def methods(self) -> list[str]:
        return self.draws["method"].unique().tolist()

    @property
    def measure(self) -> str:
        """The one that methods are judged by, unless another is asked for."""
        return "relative" if "relative" in self.draws else "correlation"

    def table(self, measure: str | None = None, statistic: str = "median") -> pd.DataFrame:
        """Settings by methods: the median over repeats, or another statistic that pandas knows by name."""
        values = self.by_repeat(measure)
        if self.settings:
            return values.groupby(list(self.settings), sort=False).agg(statistic)
        return values.agg([statistic])

    def summary(self, reference: str | None = None, measure: str | None = None) -> pd.DataFrame:
        """For each setting and method: the mean, and the difference from `reference` (by default, the first).

        `difference`, `se` and the 95% interval from `lower` to `upper` use the repeats that both methods ran.
        Splits of one data set overlap, so more of them cannot remove all uncertainty: the variance is that of
        Nadeau and Bengio (2003), s^2 (1 / splits + test / train).
        """
        reference = self.methods[0] if reference is None else reference
        one_of("reference", reference, self.methods)
        values = self.by_repeat(measure)
        keys = [*self.settings, "method"]
        differences = values.sub(values[reference], axis="index").stack().groupby(keys, sort=False)
        count = differences.count()
        table = pd.DataFrame(
            {
                "repeats": count,
                measure or self.measure: values.stack().groupby(keys, sort=False).mean(),
                "difference": differences.mean(),
                "se": np.sqrt(differences.var() * (1 / count + self.test_to_train)),
            }
        )
        margin = stdtrit(count - 1, 0.975) * table["se"]
        return table.assign(
            lower=table["difference"] - margin,
            upper=table["difference"] + margin,
            seconds=self.draws.groupby(keys)["seconds"].median(),
        )

    def problems(self) -> list[str]:
        """A sentence for each method that ever refused, or stopped before converging."""
        sentences = []
        for method, fits in self.draws.groupby("method", sort=False):
            refusals = fits["refusal"][fits["refusal"] != ""]
            if len(refusals):
                sentences.append(f"{method} refused {len(refusals)} of {len(fits)} fits. {refusals.iloc[0]}")
            if stopped := (~fits["converged"]).sum() - len(refusals):
                sentences.append(f"{method} did not converge in {stopped} of {len(fits)} fits.")
        return sentences

    def by_repeat(self, measure: str | None = None) -> pd.DataFrame:
        """One row for each setting and repeat, one column for each method."""
        measure = measure or self.measure
        keys = [*self.settings, "repeat"]
        one_of("measure", measure, [name for name in self.draws.select_dtypes(float) if name not in keys])
        return self.draws.pivot(index=keys, columns="method", values=measure)[self.methods]

    def __repr__(self) -> str:
        if self.settings:
            head, table = "Median out-of-sample correlation, relative to no missing data", self.table()
        else:
            head, table = f"Held-out correlation, and its difference from {self.methods[0]}", self.summary()
        return "\n".join([head, table.round(3).to_string(), *self.problems()])
