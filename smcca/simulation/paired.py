"""The result of comparing ways of handling gaps, with the uncertainty of each paired difference."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from smcca.cohort.checks import one_of
from smcca.display import Captioned, Paragraph, Part, Shown
from smcca.errors import DataError
from smcca.simulation.variants import PUBLISHED
from smcca.words import counted

TIE = 0.01  # a smaller difference in relative score counts as none


@dataclass(frozen=True, repr=False)
class Comparison(Shown):
    """The result of `smcca.compare_methods` or `smcca.compare_on_simulations`, which have examples.

    `draws` has one row for each setting, repeat and method, and these measures:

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

    def paired_means(self) -> pd.DataFrame:
        """Settings by the methods that answered in every setting: means over the cohorts that all saw."""
        everywhere = self.table().dropna(axis="columns").columns
        return self.by_repeat()[everywhere].dropna().groupby(list(self.settings)).mean()

    def leads(self, among: Collection[str] | None = None) -> pd.DataFrame:
        """For each setting, the first method's paired lead over the other method that did best there."""
        if not self.settings:
            raise DataError("Leads are by simulated setting. For one data set, use `summary`.")
        others = (
            self.summary()
            .drop(self.methods[0], level="method")
            .dropna(subset="difference")
            .reset_index("method")
        )
        others = others if among is None else others[others["method"].isin(among)]
        best = others.sort_values("difference").groupby(list(self.settings)).tail(1).sort_index()
        ends = {"lead": -best["difference"], "lower": -best["upper"], "upper": -best["lower"]}
        return pd.DataFrame({"best other": best["method"], **ends})

    def parts(self) -> Iterator[Part]:
        if self.settings:
            yield Paragraph(self._ranking(), "Which method?", "answer")
            yield Paragraph(self._margins(), "By how much?", "answer")
            repeats = self.draws.groupby("method", sort=False)["repeat"].nunique()
            fewer = "".join(
                f" {name} has only the first {n}." for name, n in repeats.items() if n < repeats.max()
            )
            caption = f"Median relative score over {counted(repeats.max(), 'synthetic cohort')}.{fewer}"
            digits = dict.fromkeys(self.settings, "g") | dict.fromkeys(self.methods, ".3f")
            yield Captioned(self.table(), caption, name="scores", digits=digits)
        else:
            caption = f"Held-out correlation, and its difference from {self.methods[0]} (95% interval)."
            yield Captioned(self.summary(), caption, name="methods", digits=3)
        yield from (Paragraph(problem, role="notice") for problem in self.problems())

    def _ranking(self) -> str:
        scores = self.paired_means().mean().dropna().sort_values(ascending=False)
        if len(scores) < 2:
            return "Too few methods answered on the same cohorts to rank them."
        last = f"; last is {scores.index[-1]} with {scores.iloc[-1]:.1%}" * (len(scores) > 2)
        return (
            f"Averaged over settings, {scores.index[0]} keeps {scores.iloc[0]:.1%} of the out-of-sample "
            f"correlation that complete data would give. Next is {scores.index[1]} "
            f"with {scores.iloc[1]:.1%}{last}."
        )

    def _margins(self) -> str:
        reference, lead, published = self.methods[0], self.leads()["lead"], self.leads(PUBLISHED)["lead"]
        if lead.empty:
            return f"There is no setting in which both {reference} and another method gave an answer."
        ahead, behind = (lead > TIE).sum(), (lead < -TIE).sum()
        aside = f" Against the paper's alone, from {published.min():+.3f} to {published.max():+.3f}."
        return (
            f"Against the best other method in each setting, {reference} is ahead by over {TIE:g} in "
            f"{ahead}, level in {len(lead) - ahead - behind} and behind in {behind}. Its margin in relative "
            f"score runs from {lead.min():+.3f} to {lead.max():+.3f}."
        ) + aside * (len(published) > 0 and not published.equals(lead))
