"""The evidence behind the answers: the test, the sizes, the loadings and their stability."""

import numpy as np
import pandas as pd

from smcca.analysis import verdicts
from smcca.analysis.analysis import Analysis
from smcca.analysis.loadings import MEANINGS
from smcca.analysis.methods import folds_text, model_name
from smcca.analysis.names import side_names
from smcca.analysis.notices import most_modes
from smcca.analysis.sections.section import Parts, section, with_counts
from smcca.display import Captioned, Digits, Paragraph, number_text
from smcca.inference.classical import confounding_needed, selection_needed, why_not_classical
from smcca.models.settings import is_cv
from smcca.words import series

_CAUTIONS = {
    verdicts.TIED: " It is near-tied, so another sample could blend it with a neighbour.",
    verdicts.BROADLY: " Only the largest loadings are likely to replicate.",
    verdicts.UNCHECKED: " Whether its loadings would replicate was not checked.",
}
_REFUSALS = {
    verdicts.NOT_REAL: "It was not shown to be real, so these loadings may describe only noise.",
    verdicts.UNREPLICATED: "It does not replicate, so these loadings may describe only noise.",
    verdicts.UNSTABLE: "Its loadings differ between halves of the cohort. Do not interpret them.",
}
_SIZES = {
    "r": "The estimate for the population, in people who have every block. Quote it, with its 95% interval, "
    "for a mode that passes.",
    "held_out": "The correlation of the scores of participants who had no part in the fit. Overfitting and "
    "gaps lower it, and selective attendance can move it either way.",
    "held_out_random": "The same, across random folds in place of sites.",
    "held_out_noise": "What unrelated sides stay under 95% of the time.",
    "in_sample": "The fit's own correlation, which overfitting raises.",
    "in_sample_noise": "Its mean for unrelated sides.",
    "informing": "How many participants with complete data would tell as much about r.",
}


@section
def significance(analysis: Analysis) -> Parts:
    """The model, and how it was tested."""
    test = analysis.test
    scheme = "sign flips" if test.method == "flip" else "permutations"
    yield (
        f"The model is {model_name(analysis.model)}. With {test.n_resamples:,} {scheme}, the least possible "
        f"p is {1 / (1 + test.n_resamples):.2g}."
    )
    if len(analysis.real) == analysis.fitted.n_modes < most_modes(analysis):
        yield "Every mode that was fitted passes. More may exist: raise n_components to look."
    if why_not_classical(analysis.fitted):
        return
    if analysis.counts.rounded:
        yield "Wilks' table is left out, as its degrees of freedom would give the overlap exactly."
    else:
        caption = "Wilks' lambda with Rao's F, for each mode with those after it. It assumes normal data."
        digits: Digits = {"wilks": 3, "df1": 0, "df2": 1, "p": "p"}
        yield Captioned(analysis.wilks(), caption, name="wilks", digits=digits, folded=True)


@section
def sizes(analysis: Analysis) -> Parts:
    """Each mode's three correlations, the variance that it accounts for, and the folds."""
    table, held_out, tally = analysis.strength.copy(), analysis.held_out, analysis.counts
    table["in_sample_noise"], table["held_out_noise"] = analysis.noise, held_out.noise if held_out else np.nan
    table = table.filter(["r", "lower", "upper", *list(_SIZES)[1:]]).dropna(axis="columns", how="all")
    caption = "The size of each mode." + " Each is a mean over pairs of sets." * (len(analysis.sides) > 2)
    if held_out:
        caption += f" Held-out values are from {folds_text(held_out, held_out is analysis.across_sites)}."
    if not (table.get("informing", pd.Series()) < analysis.model.counts_.overlap - 1).any():
        table = table.drop(columns="informing", errors="ignore")
    counts = table.columns.intersection(["informing"])
    yield with_counts(
        table, caption, counts, tally.details_rounded and len(counts) > 0, name="strength", meanings=_SIZES
    )
    if len(analysis.sides) == 2 and "r" in table:
        yield _of_scores(analysis)
        yield (
            _explained_away(table.loc[1, "held_out" if analysis.record.unmet_blocks else "r"])
            if analysis.real and analysis.replicates[0]
            else ""
        )
    if len(analysis.sides) > 2 and held_out:
        names = [
            " \N{EN DASH} ".join(analysis.cohort.block_label(s) for s in pair)
            for pair in held_out.pairs.index
        ]
        pairs = held_out.pairs.set_axis(pd.Index(names, name="Pair")).add_prefix("Mode ")
        caption = "Held-out correlations by pair of sets."
        yield Captioned(pairs.sort_values("Mode 1", ascending=False), caption, name="pairs", max_rows=15)
    yield _variance(analysis)
    if held_out:
        folds = held_out.folds.drop(columns="n_train")  # which would give away the size of a small site
        each = folds[(folds["mode"] == 1) & (folds["repeat"] == 1)]["n_test"]
        rounded = tally.hides(each, analysis.model.counts_.overlap)
        tuned = any(map(is_cv, analysis.model.get_params().values()))
        caption = "Each fold" + ", with the setting that it chose for each side" * tuned + "."
        yield with_counts(folds, caption, ["n_test"], rounded, name="folds", folded=True)


def _of_scores(analysis: Analysis) -> str:
    """Why the scores that a user exports have a correlation of their own."""
    scores = analysis.scores()
    seen, r = scores.iloc[:, 0].corr(scores.iloc[:, 1]), analysis.strength.loc[1, "r"]
    if number_text(seen) == number_text(r):
        return ""
    analysed, record = analysis.fitted.prepared.cohort, analysis.record
    gaps = record.absent_blocks or record.scattered_cells
    reasons = {
        "They come from the fit itself, so they share its overfitting.": True,
        "They use only the values that each person has.": gaps,
        "They describe the overlap alone.": not analysed.in_overlap().all(),
        "Their plain correlation ignores the sampling weights.": analysed.weights is not None,
    }
    lead = (
        f"Participants' own scores for mode 1 correlate at {number_text(seen)}, where r is {number_text(r)}."
    )
    return " ".join([lead, *(reason for reason, applies in reasons.items() if applies)])


def _explained_away(r: float) -> str:
    selection = selection_needed(r)
    selected = f"would need {selection:.2f}" if selection > 0 else "could not do it"
    return (
        f"To explain away mode 1's {r:.2f}, an unmeasured factor would need a correlation of "
        f"{confounding_needed(r):.2f} with both scores; selection of half the population on one trait "
        f"{selected}."
    )


def _variance(analysis: Analysis) -> Captioned:
    model, modes = analysis.model, analysis.model.solution.modes
    shares = {"Variance explained": modes.loadings, "Redundancy": modes.cross_loadings}
    table = pd.concat(
        pd.DataFrame({"Side": name} | {what: model.mean_square(v, side) for what, v in shares.items()})
        for side, name in enumerate(side_names(analysis.cohort, model))
    )
    if model.solution.criterion.name == "pls":
        table["Share of covariance"] = pd.Series(modes.covariance_shares, model.mode_labels)
    return Captioned(
        table.sort_index(kind="stable"),
        "The share of each side's variance that goes with its own score and, as redundancy, the other's.",
        name="variance",
        digits=dict.fromkeys(table, ".1%"),
        meanings={
            "Share of covariance": "The mode's share of the summed squared covariances between the sides."
        },
        folded="Share of covariance" not in table,
    )


@section
def mode(analysis: Analysis, mode: int = 1) -> Parts:
    """What one mode is made of, or why its loadings should not be read."""
    verdict = verdicts.readability(analysis)[mode - 1]
    yield Paragraph(f"Mode {mode}", role="heading")
    yield _REFUSALS.get(verdict) or verdicts.mode_meaning(analysis, mode, 3) + _CAUTIONS.get(verdict, "")
    rows, record = analysis.loadings[analysis.loadings["mode"] == mode], analysis.record
    if analysis.model.solution.criterion.name == "sparse":
        chosen = rows[rows["weight"] != 0].sort_values(["side", "weight"], key=_largest_first)
        counts = (f"{(w != 0).sum():,} of {side}'s {len(w):,}" for side, w in rows.groupby("side")["weight"])
        table = chosen.filter(["side", "label", "weight", "selected"]).reset_index(drop=True)
        caption = f"The variables that mode {mode} selects: {series(counts)}."
        yield Captioned(
            table,
            caption,
            name=f"selected-{mode}",
            digits={"selected": ".0%"},
            meanings=MEANINGS,
            max_rows=20,
            folded=mode > 1,
        )
    if record.unmet_blocks and mode == 1:
        best = rows.sort_values("cross_loading", key=_largest_first).groupby("block").head(3)
        table = best.sort_values(["side", "block"], kind="stable")[["block", "label", "cross_loading"]]
        table = table.assign(block=table["block"].map(analysis.cohort.block_label)).reset_index(drop=True)
        caption = (
            "Each block's largest cross-loadings. Where blocks never meet, read these first: a loading also "
            "rests on the covariance that was assumed between them."
        )
        yield Captioned(table, caption, name="cross-loadings", meanings=MEANINGS)


def _largest_first(column: pd.Series) -> pd.Series:
    return -column.abs() if column.dtype.kind == "f" else column


@section
def loadings(analysis: Analysis) -> Parts:
    """Every variable's loadings and weights."""
    if analysis.draws is None:
        yield f"The loadings have no intervals. {analysis.why_not['draws']}"
    table = analysis.loadings.dropna(axis="columns", how="all")
    caption = "Loadings, cross-loadings and weights of every variable and mode."
    yield Captioned(table, caption, name="loadings", meanings=MEANINGS, folded=True)
    if not why_not_classical(analysis.fitted):
        caption = "Unstandardised coefficients: a score's change for one unit of each variable, as analysed."
        yield Captioned(
            analysis.coefficients(), caption, name="coefficients", digits={"coefficient": ".3g"}, folded=True
        )


@section
def stability(analysis: Analysis) -> Parts:
    """Whether the loadings would replicate, and how many participants the first mode needs."""
    if analysis.stability is None:
        yield f"Stability was not checked. {analysis.why_not['stability']}"
    else:
        curves = analysis.stability.curves
        for counts in {"size", "overlap"} & set(curves):
            curves[counts] = curves[counts].round(-1 * analysis.counts.rounded)
        yield Captioned(curves, "Agreement between subsamples.", name="stability", max_rows=0)
    table = pd.DataFrame({"agreement": verdicts.shown_agreement(analysis)}, analysis.model.mode_labels)
    if analysis.draws is not None:
        rows = analysis.loadings
        clear = (rows["lower"] * rows["upper"] > 0).groupby(rows["mode"])
        table["intervals without 0"] = clear.sum().map("{:,} of ".format) + clear.size().map("{:,}".format)
        table["near-tied"] = analysis.draws.near_tied
    table["interpretable"] = verdicts.readability(analysis)
    caption = (
        "Whether loadings can be interpreted. Agreement is on the worst side: "
        f"{verdicts.STABLE:g} or more is stable, and under {verdicts.ROUGH:g} unstable."
    )
    yield Captioned(table.dropna(axis="columns", how="all"), caption, name="interpretation", folded=True)
    yield Paragraph(analysis.sufficiency.method, "How many participants are needed?")
