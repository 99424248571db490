"""`analyse_pairs`: the first mode of every pair of blocks, corrected over pairs."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from smcca.analysis import verdicts
from smcca.analysis.analyse import analyse
from smcca.analysis.analysis import Analysis
from smcca.analysis.tally import Tally
from smcca.arrays import Floats
from smcca.cohort.cohort import Cohort
from smcca.display import Captioned, Paragraph, Part, Shown, number_text, p_text
from smcca.errors import DataError
from smcca.models.base import Model
from smcca.models.cca import CCA
from smcca.models.two_sided import TwoSidedModel
from smcca.progress import progress
from smcca.simulation.comparison import comparison_of
from smcca.simulation.paired import Comparison
from smcca.simulation.variants import ALL_VARIANTS
from smcca.sweep import Sweep
from smcca.words import counted, series

Pair = tuple[str, str]

LINKED, UNREPLICATED, NOT_SHOWN = "linked", "passes, but is not seen held out", "not shown"
_MEANINGS = {
    "overlap": "Participants analysed who have both.",
    "holm_p": "Its p-value, corrected over pairs.",
    "r": verdicts.MEANINGS["r"],
    "held_out": "The correlation of the scores of participants who had no part in the fit.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Pairs(Shown):
    """An Analysis of each pair of a cohort's blocks, as `pairs["diet", "lipids"]`."""

    cohort: Cohort
    analyses: dict[Pair, Analysis]
    refusals: dict[Pair, str]  # why each other pair could not be analysed

    def __getitem__(self, pair: Pair) -> Analysis:
        """The analysis of these two blocks, named in either order."""
        for blocks, analysis in self.analyses.items():
            if set(blocks) == set(pair):
                return analysis
        why = next((why for blocks, why in self.refusals.items() if set(blocks) == set(pair)), "")
        raise DataError(
            f"{pair!r} is not among the pairs analysed: {series(self.analyses, 6)}. {why}".strip()
        )

    def __iter__(self) -> Iterator[Pair]:
        return iter(self.analyses)

    def title(self, pair: Pair) -> str:
        """Such as "Diet with Lipids"."""
        return " with ".join(map(self.cohort.block_label, pair))

    @cached_property
    def table(self) -> pd.DataFrame:
        """By pair: the overlap, `p` and `holm_p`, the columns of `Analysis.strength`, and a `verdict`."""
        analyses = list(self.analyses.values())
        table = pd.DataFrame(
            {"overlap": each.model.counts_.overlap, "p": each.test.p_values[0]}
            | dict(each.strength.loc[1, ["r", "lower", "upper", "held_out", "in_sample"]])
            for each in progress(analyses, "Pairs")
        )
        table.insert(2, "holm_p", holm(table["p"].to_numpy()))
        holding = np.where([each.replicates[0] for each in analyses], LINKED, UNREPLICATED)
        table["verdict"] = np.where(table["holm_p"] <= analyses[0].alpha, holding, NOT_SHOWN)
        return table.set_axis(pd.MultiIndex.from_tuples(self.analyses, names=["x", "y"]))

    @property
    def linked(self) -> list[Pair]:
        """The pairs that pass their test after Holm's correction, and hold in held-out participants."""
        return self.table.index[self.table["verdict"] == LINKED].tolist()

    @property
    def strongest(self) -> Pair:
        """The pair with the largest r, among the linked ones if there are any."""
        return max(self.linked or self, key=self.table["r"].fillna(-1).__getitem__)

    @property
    def blocks(self) -> list[str]:
        """Blocks of which every pair could be analysed: all, less those refused most often."""
        blocks = list(self.cohort.blocks)
        while refused := [name for pair in self.refusals if set(pair) <= set(blocks) for name in pair]:
            blocks.remove(max(reversed(blocks), key=refused.count))
        return blocks if len(blocks) > 1 else list(self.strongest)

    @cached_property
    def counts(self) -> Tally:
        """How exactly the pairs' counts may be published."""
        rows = np.unique(np.concatenate([each.fitted.prepared.rows for each in self.analyses.values()]))
        return Tally.of(self.cohort, self.cohort.given, rows=rows)

    def compare_methods(
        self, methods: Sequence[str] = ALL_VARIANTS, n_splits: int = 10, sweep: Sweep | None = None
    ) -> "PairComparisons":
        """`smcca.compare_methods` for each pair, against the method that the pairs were fitted by."""
        comparisons, refusals = {}, []
        for pair, each in self.analyses.items():
            names = list(
                dict.fromkeys([each.model.missing, *([methods] if isinstance(methods, str) else methods)])
            )
            try:
                comparisons[pair] = comparison_of(
                    each.fitted.cohort,
                    each.model,
                    names,
                    n_splits,
                    random_state=each.random_state or 0,
                    sweep=sweep,
                )
            except DataError as error:
                refusals.append(f"The methods were not compared for {self.title(pair)}. {error}")
        if not comparisons:
            raise DataError(refusals[0])
        return PairComparisons(self, comparisons, refusals)

    def parts(self) -> Iterator[Part]:
        yield Paragraph(self._answer(), "Which sub-studies are linked?", "answer")
        table = self.table.assign(overlap=self.table["overlap"].map(self.counts.detail))
        least = 1 / (1 + self[self.strongest].test.n_resamples)
        yield Captioned(
            table.set_axis(pd.Index(map(self.title, self), name="pair")),
            f"The first mode of each pair. The least possible p is {least:.2g}.",
            name="pairs",
            digits={"p": "p", "holm_p": "p"},
            meanings=_MEANINGS,
            max_rows=len(table),
        )
        for pair, why in self.refusals.items():
            yield Paragraph(f"{self.title(pair)} was not analysed. {why}", role="notice")
        if absent := [
            self.cohort.block_label(name) for name in self.cohort.blocks if name not in self.blocks
        ]:
            yield Paragraph(
                f"So an analysis of all blocks at once must leave out {series(absent)}.", role="notice"
            )
        for pair, each in self.analyses.items():
            for text in dict.fromkeys([*each.warned, *filter(None, [each.why_not.get("held_out")])]):
                yield Paragraph(f"{self.title(pair)}: {text}", role="notice")
        for name, frame in (("loadings", lambda a: a.loadings), ("dropped", lambda a: a.model.dropped_)):
            frames = {self.title(pair): frame(each) for pair, each in self.analyses.items()}
            yield Captioned(pd.concat(frames, names=["pair"]).droplevel(1), "", name=name, max_rows=0)

    def describe(self, pair: Pair) -> Paragraph:
        """The size of one pair's link and what it is made of, or why its loadings should not be read."""
        row = self.table.loc[pair]
        p = f"{p_text(row['holm_p'])}, corrected over pairs"
        if row["verdict"] == LINKED:
            r, lower, upper = map(number_text, row[["r", "lower", "upper"]])
            text = f"r = {r} (95% interval {lower} to {upper}; {p}). {verdicts.mode_meaning(self[pair], 1)}"
        else:
            fault = (
                "could be chance"
                if row["verdict"] == NOT_SHOWN
                else "passes its test, but is not seen held out"
            )
            text = f"The first mode {fault} ({p}), so its loadings should not be interpreted."
        return Paragraph(text)

    def _answer(self) -> str:
        n, doubtful = len(self.analyses), int((self.table["verdict"] == UNREPLICATED).sum())
        corrected = ", after Holm's correction," * (n > 1)
        text = (
            f"In {len(self.linked)} of {counted(n, 'pair')} the first mode passes its test{corrected} and "
            "holds in held-out participants."
        )
        if doubtful:
            text += f" In {doubtful} more it passes, but is not seen held out."
        if self.linked:
            text += (
                f" The strongest is {self.title(self.strongest)}, with {self.describe(self.strongest).text}"
            )
        return text


@dataclass(frozen=True, eq=False, repr=False)
class PairComparisons(Shown):
    """The ways of handling gaps, compared in each pair of blocks."""

    pairs: Pairs
    by_pair: dict[Pair, Comparison]
    refusals: list[str]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Mean held-out r, method by pair. A method that refused any split has none."""
        return pd.DataFrame(
            {pair: each.by_repeat().mean(skipna=False) for pair, each in self.by_pair.items()}
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """By pair and method: the mean held-out r, and its `difference` from the first method's."""
        summaries = {
            self.pairs.title(pair): each.summary().drop(columns="seconds")
            for pair, each in self.by_pair.items()
        }
        return pd.concat(summaries, names=["pair", "method"])

    @property
    def n_splits(self) -> int:
        return len(next(iter(self.by_pair.values())).by_repeat())

    def to_dict(self) -> list[dict[str, Any]]:
        """The entry `pairs` of results.json."""
        names = {"p": "p_value", "holm_p": "holm_p_value", "lower": "r_lower", "upper": "r_upper"}
        table = self.pairs.table.rename(
            columns=names | {"in_sample": "correlation", "held_out": "held_out_correlation"}
        )
        table["overlap"] = table["overlap"].map(self.pairs.counts.detail_number)
        by_method = self.scores.to_dict()
        return [
            {"blocks": pair, **row, "held_out_by_method": by_method.get(pair, {})}
            for pair, row in table.to_dict("index").items()
        ]

    def parts(self) -> Iterator[Part]:
        yield Paragraph(self._answer(), "Does the handling of gaps matter?", "answer")
        caption = (
            f"Mean held-out r of the first mode over {self.n_splits} splits. A dash means the method refused."
        )
        if any(self.pairs[pair].record.kept_missing_confounds for pair in self.by_pair):
            caption += " Only shrunk-em and exact-em are fitted to those who lack a confound."
        scores = self.scores.set_axis([", ".join(pair) for pair in self.by_pair], axis="columns")
        yield Captioned(scores, caption, name="methods", digits=3)
        yield Captioned(self.table, "", name="method-differences", max_rows=0)
        yield from (Paragraph(text, role="notice") for text in self.refusals)
        troubled = defaultdict(list)
        for pair, each in self.by_pair.items():
            for problem in each.problems():
                troubled[problem].append(self.pairs.title(pair))
        for problem, titles in troubled.items():
            where = "every pair" if len(titles) == len(self.by_pair) > 1 else series(titles, 3)
            yield Paragraph(f"For {where}, {problem}", role="notice")

    def _answer(self) -> str:
        """Pairs with no link are left out of the average, to which they would add only noise."""
        linked = [pair for pair in self.pairs.linked if pair in self.by_pair]
        means = self.scores[linked or list(self.by_pair)].mean(axis="columns", skipna=False)
        own, others = means.index[0], means.iloc[1:].dropna()
        if others.empty or pd.isna(means.iloc[0]):
            return f"No other method could be compared with {own} on every pair."
        gains = self.table.loc[self.table["lower"] > 0, "difference"]
        clear = "No other method is clearly better for any pair."
        if len(gains):
            clear = (
                f"Another method is clearly better for {counted(len(gains.index.unique('pair')), 'pair')}, "
                f"by at most {number_text(gains.max(), 3)}, with no correction for multiple tests."
            )
        ends = dict.fromkeys(
            f"{number_text(others[name], 3)} under {name}" for name in (others.idxmin(), others.idxmax())
        )
        return (
            f"Averaged over {'linked ' * bool(linked)}pairs, held-out r is {number_text(means.iloc[0], 3)} "
            f"under {own}, and {'from ' * (len(ends) > 1)}{' to '.join(ends)}. {clear}"
        )


def analyse_pairs(cohort: Cohort, model: Model | None = None, **options: Any) -> Pairs:
    """Analyse the first mode of every pair of a cohort's blocks, and correct the p-values over pairs.

    Parameters
    ----------
    cohort : Cohort
    model : CCA, PLS or SparseCCA, default CCA()
        A copy with one mode is fitted to each pair, from everyone who has either block.
    **options
        Those of `smcca.analyse`, such as `n_resamples` and `random_state`.

    Returns
    -------
    Pairs
        With `.table`, `.linked`, `.strongest`, `.compare_methods()`, and `pairs[x, y]` for each Analysis.
        A pair that cannot be analysed is named in `.refusals`, with the reason.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=600, px=6, py=3, sigma_u=0.5)
    >>> cohort = smcca.Cohort({"grey": data.X.iloc[:, :3], "white": data.X.iloc[:, 3:], "blood": data.Y})
    >>> list(smcca.analyse_pairs(cohort))
    [('grey', 'white'), ('grey', 'blood'), ('white', 'blood')]
    """
    if not isinstance(cohort, Cohort) or len(cohort.blocks) < 2:
        raise DataError("analyse_pairs needs a Cohort with at least two blocks.")
    if not isinstance(model := CCA() if model is None else model, TwoSidedModel):
        raise DataError(f"model is {model!r:.60}, but each pair needs one of two sides, such as smcca.CCA().")
    analyses, refusals = {}, {}
    for pair in progress(list(combinations(cohort.blocks, 2)), "Pairs"):
        try:
            analysis = analyse(cohort, *pair, replace(model, n_components=1), **options)
            _ = analysis.test  # too few groups are refused only here
        except DataError as error:
            refusals[pair] = str(error)
        else:
            analyses[pair] = analysis
    if not analyses:
        raise DataError(f"No pair could be analysed. {next(iter(refusals.values()))}")
    first = next(iter(analyses.values()))
    if first.test.n_resamples < (least := math.ceil(len(analyses) / first.alpha - 1e-9) - 1):
        raise DataError(
            f"With so many pairs, none could pass its test. Set `n_resamples` to {least} or more."
        )
    return Pairs(cohort, analyses, refusals)


def holm(p_values: Floats) -> Floats:
    """Holm's (1979) adjusted p-values, which hold the chance of any false link under any dependence."""
    order = np.argsort(p_values, kind="stable")
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(stepped, 1)[np.argsort(order)]
