"""Fit, test and compare the methods on every pair of sub-studies."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from smcca.analysis.manuscript.masking import masked_message
from smcca.analysis.manuscript.wording import block_name, series
from smcca.arrays import Floats
from smcca.cohort.align import align_sides
from smcca.data.study import Study
from smcca.errors import DataError
from smcca.inference.fitted import Fitted
from smcca.inference.significance import Significance, significance_of
from smcca.models.base import Model
from smcca.runner.schemas.ukbiobank import Settings
from smcca.simulation.comparison import compare_methods
from smcca.simulation.paired import Comparison
from smcca.sweep import Sweep


@dataclass(frozen=True)
class Pair:
    """The first mode of two sub-studies. `model` is fitted to everyone."""

    blocks: tuple[str, str]
    names: tuple[str, str]
    model: Model
    test: Significance
    comparison: Comparison

    @property
    def title(self) -> str:
        return " with ".join(self.names)

    @property
    def scores(self) -> pd.Series:
        """Mean held-out r by method. One that refused any split has none: it would be of other splits."""
        return self.comparison.by_repeat().mean(skipna=False)

    @property
    def held_out(self) -> float:
        return float(self.scores[self.model.missing])


def fit_blocks(study: Study, settings: Settings, blocks: Sequence[str], method: str = "cca") -> Fitted:
    """Fit a model in which each of `blocks` is a side."""
    sides = {name: {name: study.blocks[name]} for name in blocks}
    cohort = align_sides(
        sides if method == "multiset" else list(sides.values()), study.confounds, study.groups
    )
    model = settings.unfitted(method, [name for name in study.rank_normal if name in blocks])
    return Fitted.of(model, cohort)


def fit_together(study: Study, settings: Settings) -> tuple[Fitted, list[str]]:
    """The multiset CCA of all sub-studies; failing that, with a notice, of all but one, or of a pair."""
    names, refusals = list(study.blocks), []
    for size in sorted({len(names), max(len(names) - 1, 2), 2}, reverse=True):
        for blocks in combinations(names, size):
            try:
                fitted = fit_blocks(study, settings, blocks, "multiset")
            except DataError as error:
                refusals.append(error)
                continue
            absent = series(block_name(study, name) for name in names if name not in blocks)
            notice = f"The multiset CCA and the participant flow leave out {absent}."
            return fitted, [f"{notice} {masked_message(error)}" for error in refusals[:1]]
    raise refusals[0]


def analyse_pairs(study: Study, settings: Settings, sweep: Sweep) -> tuple[list[Pair], list[str]]:
    """The pairs that could be analysed, and a sentence on each that could not or had trouble."""
    pairs, problems = [], []
    for x, y in combinations(study.blocks, 2):
        names = block_name(study, x), block_name(study, y)
        try:
            fitted = fit_blocks(study, settings, [x, y])
            test = significance_of(fitted, settings.n_resamples, settings.seed)
            comparison = compare_methods(
                {x: study.blocks[x]},
                {y: study.blocks[y]},
                study.confounds,
                study.groups,
                methods=settings.compared(),
                model=fitted.model,
                n_splits=settings.n_splits,
                random_state=settings.seed,
                sweep=sweep,
            )
        except DataError as error:
            problems.append(f"{' with '.join(names)} was not analysed. {masked_message(error)}")
            continue
        pairs.append(Pair((x, y), names, fitted.model, test, comparison))
        problems += [f"{pairs[-1].title}: {masked_message(problem)}" for problem in comparison.problems()]
    if not pairs:
        raise DataError(problems[0])
    return pairs, problems


def holm(p_values: Sequence[float]) -> Floats:
    """Holm's (1979) adjusted p-values, which hold the chance of any false link under any dependence."""
    order = np.argsort(p_values, kind="stable")
    stepped = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(stepped, 1)[np.argsort(order)]


def pair_table(pairs: Sequence[Pair]) -> pd.DataFrame:
    p_values = [float(pair.test.p_values[0]) for pair in pairs]
    return pd.DataFrame(
        {
            "Overlap": [pair.model.counts_.overlap for pair in pairs],
            "Variables": [" + ".join(map(str, np.bincount(pair.model.solution.side))) for pair in pairs],
            "In-sample r": [pair.model.correlations_[0] for pair in pairs],
            "Held-out r": [pair.held_out for pair in pairs],
            "p": p_values,
            "Holm p": holm(p_values),
        },
        pd.Index([pair.title for pair in pairs], name="Pair"),
    )


def method_table(pairs: Sequence[Pair]) -> pd.DataFrame:
    """By pair and method: the mean held-out correlation, and its difference from the first method's."""
    summaries = {pair.title: pair.comparison.summary().drop(columns="seconds") for pair in pairs}
    return pd.concat(summaries, names=["pair", "method"])


def score_table(pairs: Sequence[Pair]) -> pd.DataFrame:
    """Methods by pairs, which go by their blocks' short names."""
    return pd.DataFrame({", ".join(pair.blocks): pair.scores for pair in pairs})
