"""`replicate`: a fitted model's scores in a new cohort, and how well its sides correlate there."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from smcca.analysis.analysis import Analysis, scores_table
from smcca.analysis.loadings import loadings_table
from smcca.analysis.methods import model_name
from smcca.analysis.names import modes_text, sentence, side_names
from smcca.analysis.pairs import holm
from smcca.analysis.tally import Tally, publishable
from smcca.arrays import Bools, Floats, Ints
from smcca.cohort.adjustment import SITE, with_sites
from smcca.cohort.cohort import Cohort
from smcca.cohort.confounds import Design
from smcca.cohort.prepare import Counts
from smcca.cohort.records import Aligned
from smcca.display import Captioned, Paragraph, Part, Shown, count_text, number_text
from smcca.errors import DataError
from smcca.inference.cross_validation import fisher_variance
from smcca.inference.fisher import fisher_z, interval
from smcca.inference.fitted import MIN_GROUPS
from smcca.models.base import Model
from smcca.models.fingerprint import was_fitted_to
from smcca.models.modes import given_earlier
from smcca.models.scoring import column_correlations
from smcca.storage import load_model
from smcca.words import counted, did_you_mean, series

_ALPHA = 0.05
_COLUMNS = ["mode", "sides", "r", "lower", "upper", "p", "in_sample"]
_MEANINGS = {
    "r": "The correlation of the scores in this cohort; lower and upper are its 95% interval.",
    "p": "Two-sided, and corrected over the rows by Holm's method.",
    "in_sample": "That in the sample which the model was fitted to, where overfitting raised it.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Replication(Shown):
    """A fitted model applied to a new cohort. `smcca.replicate` makes one."""

    model: Model
    cohort: Cohort
    table: pd.DataFrame  # a row for each mode and each pair of sides that enough participants have
    counts: Tally
    notices: list[str]
    aligned: Aligned

    @property
    def replicated(self) -> list[int]:
        """The modes whose correlation here is clearly above zero, for every pair of sides in `table`."""
        return [mode for mode, passes in self._passes().items() if passes.all()]

    @cached_property
    def loadings(self) -> pd.DataFrame:
        """The model's own loadings and weights, from the sample that it was fitted to."""
        return loadings_table(self.model, self.cohort)

    def scores(self, held_out: bool = False) -> pd.DataFrame:
        """Each participant's scores by ID, in columns X_1, Y_1, X_2 and so on. All of them are held out."""
        return scores_table(self.model, self.aligned).dropna(axis="columns", how="all")

    def to_dict(self) -> dict[str, Any]:
        """The numbers of a report's results.json. With more than two sides, r is the mean over pairs."""
        r = self.table.groupby("mode")["r"].mean().tolist() or None
        one_pair = self.table["sides"].nunique() == 1
        ends = {f"r_{end}": self.table[end].tolist() if one_pair else None for end in ("lower", "upper")}
        counts = {"n": self.counts.totals, "n_rounded": self.counts.rounded}
        return counts | {"held_out_correlations": r, "r": r, **ends, "replicated": self.replicated}

    def parts(self) -> Iterator[Part]:
        yield Paragraph(self._verdict(), "Does it replicate?", "answer")
        if len(self.table):
            yield Paragraph(self._size(), "How large?", "answer")
        yield Paragraph(self._method(), "Model.")
        if len(self.table):
            caption = "The correlations between the sides' scores."
            table = self.table.drop(columns="sides") if len(self.aligned.sides) == 2 else self.table
            yield Captioned(table, caption, name="correlations", digits={"p": "p"}, meanings=_MEANINGS)
        yield from (Paragraph(text, role="notice") for text in self.notices)

    def _passes(self) -> dict[Any, pd.Series]:
        passes = (self.table["p"] <= _ALPHA) & (self.table["r"] > 0)
        return dict(list(passes.groupby(self.table["mode"])))

    def _verdict(self) -> str:
        if self.table.empty:
            scored = self.counts.stages[-2].count
            return f"Not known: too few participants have two sides. Scores were computed for {scored}."
        passes, passed = self._passes(), self.replicated
        partly = [mode for mode in passes if passes[mode].any() and mode not in passed]
        failed = [mode for mode in passes if not passes[mode].any()]
        if not (passed or partly):
            return "Not shown. For no mode is the correlation here clearly above zero."
        every = " for every pair of sets" * (len(passes[1]) > 1)
        clauses = [
            passed and f"yes for {modes_text(passed)}, where the correlation is clearly above zero{every}",
            partly and f"in part for {modes_text(partly)}, where only some pairs of sets correlate clearly",
            failed and f"not shown for {modes_text(failed)}",
        ]
        return sentence("; ".join(clause for clause in clauses if clause))

    def _size(self) -> str:
        first = self.table[self.table["mode"] == 1]
        r, lower, upper, fitted = map(number_text, first[["r", "lower", "upper", "in_sample"]].mean())
        size = f"r = {r} (95% interval {lower} to {upper})" if len(first) == 1 else f"a mean r of {r}"
        return (
            f"In {self.counts.stages[-1].count} participants, mode 1 has {size}, against {fitted} in the "
            "sample that it was fitted to."
        )

    def _method(self) -> str:
        aligned, steps = self.cohort.given, self.model.solution.scorer.steps
        n_ranked = sum(each is not None for block in steps.blocks for each in block.rank_normal or ())
        fitted_to = count_text(publishable(self.model.counts_.analysed, rounded=True))
        text = f"It was fitted to about {fitted_to} participants by {model_name(self.model)}."
        text += f" Its own rank-normal transform was applied to {counted(n_ranked, 'variable')}." * bool(
            n_ranked
        )
        if self.table.empty:
            return text
        names = [*map(self.cohort.label, aligned.confounds.names), *["site"] * (aligned.sites is not None)]
        text += f" The scores were adjusted within this cohort for {series(names, 12)}." * bool(names)
        text += " Participants were weighted." * (aligned.weights is not None)
        return text + " The intervals take groups as the independent units." * (aligned.groups is not None)


def replicate(model: Model | Analysis | str | os.PathLike[str], cohort: Cohort) -> Replication:
    """Score a new cohort with a fitted model, and ask whether each mode's correlation holds there.

    Nothing is refitted. The model brings its own transforms, so the cohort's `transform` does not reach the
    scores. Before they are correlated, the scores are adjusted for the new cohort's own confounds and sites.
    A cohort is refused if it is the model's own sample. One that shares part of it, under the same IDs, is
    refused too if the model's fingerprint shows that: half of 400 people, or a fifth of 5,000. A model that
    smcca 0.1 saved has no fingerprint.

    Parameters
    ----------
    model : fitted model, Analysis, or the path of a saved model
    cohort : Cohort
        Its blocks, variables and confounds have the names that they had in fitting. Any block may be left
        out; with one side alone there are scores and no correlation.

    Returns
    -------
    Replication
        With `.replicated`, `.table` and `.scores()`.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=600, px=4, py=3, sigma_u=0.5)
    >>> model = smcca.CCA(1).fit(data.X[:300], data.Y[:300])
    >>> smcca.replicate(model, smcca.Cohort({"X": data.X[300:], "Y": data.Y[300:]})).replicated
    [1]
    """
    model = load_model(model) if isinstance(model, str | os.PathLike) else getattr(model, "model", model)
    if not isinstance(model, Model) or not isinstance(cohort, Cohort):
        raise DataError("replicate needs a fitted model, an Analysis or a saved model's path; then a Cohort.")
    solution, sides = model.solution, _sides(model, cohort)
    given = _as_the_model_reads(model, cohort.as_given().aligned(sides))
    scores = solution.scorer.scores(given, solution.modes.projection)
    if was_fitted_to(model, given):
        raise DataError(
            "This cohort includes participants that the model was fitted to, so its correlations would be "
            "overfitted and could not show replication. Leave them out, with a filter or other files. Their "
            "own scores come from the original analysis (in params, `scores: true`)."
        )
    solution.scorer.steps.warn_of_new_levels(given)
    own = with_sites(replace(cohort.aligned(sides), sites=given.sites))
    own = replace(
        own,
        confounds=replace(own.confounds, terms=(*solution.scorer.steps.design.terms, *own.confounds.terms)),
    )
    table, notices = _correlations(model, cohort, own, scores)
    counts, rows = _counts(given, scores, own.confounds.complete() | table.empty)
    return Replication(
        model,
        cohort,
        table,
        Tally.of(cohort, given, counts, rows),
        notices,
        given,
    )


def _sides(model: Model, cohort: Cohort) -> dict[str, list[str]]:
    side_of = {block.name: block.side for block in model.solution.scorer.steps.blocks}
    for name in cohort.blocks:
        if name not in side_of:
            hint = did_you_mean(name, side_of) or f" Its blocks are {series(side_of, 12)}."
            raise DataError(f"The model has no block {name!r}.{hint}")
    return {
        name: [block for block in side_of if side_of[block] == side and block in cohort.blocks]
        for side, name in enumerate(model.solution.sides)
    }


def _as_the_model_reads(model: Model, given: Aligned) -> Aligned:
    """With the confounds that the model had. A cohort without sites is one site that it never saw."""
    names = model.solution.scorer.steps.design.names
    if SITE in names and given.sites is None:
        given = replace(given, sites=pd.Categorical(["(new)"] * len(given)))
    given = with_sites(given)
    if lacking := [name for name in names if name not in given.confounds.names]:
        raise DataError(f"The model was adjusted for {series(lacking)}. Give the same under `confounds`.")
    return given


def _counts(given: Aligned, scores: list[Floats], adjustable: Bools) -> tuple[Counts, Ints]:
    """The flow of participants, and the positions of those analysed."""
    n_sides = np.sum([~np.isnan(side[:, 0]) for side in scores], axis=0)
    present = given.present().any(axis=1)
    weighed = present & (True if given.weights is None else given.weights > 0)
    analysed = weighed & adjustable & (n_sides > 0)
    lost = (~present).sum(), (weighed & ~analysed).sum(), 0
    kept = analysed.sum(), (analysed & (n_sides > 1)).sum()
    return Counts(len(given), *map(int, (*lost, *kept, (present & ~weighed).sum()))), np.flatnonzero(analysed)


def _correlations(
    model: Model, cohort: Cohort, own: Aligned, scores: list[Floats]
) -> tuple[pd.DataFrame, list[str]]:
    """The table, and a notice for each pair of sides that is left out of it."""
    solution, names, parts, notices = model.solution, side_names(cohort, model), [], []
    design = Design.fit(own.confounds)[0]
    here = replace(solution.scorer, steps=replace(solution.scorer.steps, design=design))
    for a, b in combinations(sorted({block.side for block in own.blocks}), 2):
        try:
            rows, (u, v) = here.adjusted_pairs(own, [scores[a], scores[b]])[0, 1]
        except DataError:
            rows = np.empty(0, dtype=np.intp)
        if len(set(own.families(rows))) < MIN_GROUPS:
            notices.append(
                f"{names[a]} and {names[b]} are not correlated: that needs {MIN_GROUPS} participants or "
                "groups with both, and more participants than confounds."
            )
            continue
        columns = _tested(own, rows, u, v)
        # An imperfect later mode picks up some of an earlier one, so it must hold given those too.
        alone = _tested(own, rows, *(side @ given_earlier(side.T @ side) for side in (u, v)))
        columns["p"] = np.maximum(columns["p"], np.where(alone["r"] * columns["r"] > 0, alone["p"], 1))
        columns["in_sample"] = solution.modes.pair_correlations[:, a, b]
        parts.append(
            pd.DataFrame({"mode": model.mode_labels, "sides": f"{names[a]} with {names[b]}", **columns})
        )
    if not parts:
        return pd.DataFrame(columns=_COLUMNS), notices
    table = pd.concat(parts).sort_values("mode", kind="stable", ignore_index=True)
    return table.assign(p=holm(table["p"].to_numpy())), notices


def _tested(cohort: Aligned, rows: Ints, u: Floats, v: Floats) -> dict[str, Floats]:
    """Each mode's r, with its interval and p-value on Fisher's scale, taking groups as the units."""
    r, freedom = column_correlations(u, v), cohort.families(rows).max()
    error = np.sqrt(fisher_variance(cohort, rows, u, v))
    lower, upper = interval(r, stdtrit(freedom, 0.975) * error)
    return {"r": r, "lower": lower, "upper": upper, "p": 2 * stdtr(freedom, -np.abs(fisher_z(r)) / error)}
