"""Who and what was analysed."""

import pandas as pd

from smcca.analysis import methods
from smcca.analysis.analysis import Analysis
from smcca.analysis.characteristics import characteristics, imbalance_text
from smcca.analysis.names import side_descriptions
from smcca.analysis.sections.section import Parts, section, with_counts
from smcca.analysis.tally import ROUNDING, any_small, publishable
from smcca.cohort.missingness import missingness_of
from smcca.display import SMALLEST_COUNT, Captioned, Paragraph, count_text
from smcca.inference.blocks import overlap_table
from smcca.words import series

_MOST_NAMED = 60
_PREDICTABLE = 0.65  # AUC


@section
def design(analysis: Analysis) -> Parts:
    """The blocks on each side."""
    sides = side_descriptions(analysis.cohort, analysis.model)
    if list(analysis.sides) == ["X", "Y"]:
        yield Paragraph(f"X is {sides[0]}. Y is {sides[1]}.", "Variables.")
    else:
        yield Paragraph(f"Each of these sets is a side: {series(sides)}.", "Variables.")


@section
def participants(analysis: Analysis) -> Parts:
    """The flow of participants, the included against the excluded (Table 1), and all else left out."""
    tally = analysis.counts
    yield Captioned(tally.table(), "The flow of participants.", name="participant-flow", max_rows=0)
    if tally.rounded:
        yield (
            f"A count under {SMALLEST_COUNT} is hidden, so the counts that could restore it are rounded to "
            f"the nearest {ROUNDING}."
        )
    compared, rounded = characteristics(analysis.cohort, analysis.fitted, tally)
    if len(compared):
        yield (text := imbalance_text(compared))
        caption = "The participants, as mean (SD) or count (%). Small groups are not described."
        if analysis.fitted.cohort.weights is not None:
            caption += " Means, SDs and percentages are weighted, and those with no weight are left out."
        caption += " SMD is the standardised mean difference from the overlap." * bool(text)
        yield with_counts(compared, caption, [], rounded, name="included-excluded")
    ledger = analysis.cohort.origin.ledger
    people = ledger.loc[ledger["unit"].isin(["rows", "cells"]), "count"]
    rounded = len(people) > 0 and (tally.details_rounded or any_small(people))
    if len(left_out := _left_out(analysis, rounded)):
        caption = "Variables, rows and cells that were left out or recoded."
        yield with_counts(left_out, caption, [], rounded, name="left-out", folded=len(left_out) > 8)


def _left_out(analysis: Analysis, rounded: bool) -> pd.DataFrame:
    cohort = analysis.cohort
    rows = [
        (
            cohort.block_label(source),
            f"{unit.capitalize()}: {n if unit == 'columns' else count_text(publishable(n, rounded))}",
            why,
        )
        for source, unit, n, why in cohort.origin.ledger.itertuples(index=False)
        if unit != "participants"
    ]
    rows += [
        (cohort.block_label(block), cohort.label(variable), why[:1].upper() + why[1:])
        for block, variable, why in analysis.model.solution.dropped
    ]
    return pd.DataFrame(rows, columns=["From", "Left out", "Why"])


@section
def missingness(analysis: Analysis) -> Parts:
    """How much of each block is missing, and whether the confounds say who lacks it."""
    tally, patterns = analysis.counts, analysis.counts.patterns
    found = missingness_of(analysis.fitted.cohort, analysis.random_state or 0)
    rates = found.rates.set_axis(pd.Index(tally.blocks, name="Block"))
    absent = 1 - rates["participants"].map(tally.detail_number) / tally.detail_number(tally.sizes.sum())
    absent = rates["block_rate"] if found.weighted else absent
    text = "Everyone took part in every block."
    if rates["block_rate"].any():
        share = f"{absent.max():.0%}" if absent.max() >= 0.01 else "few"
        text = f"The block most often absent is {rates['block_rate'].idxmax()}, in {share} of participants."
    if len(predicted := rates.index[rates["auc"] >= _PREDICTABLE]):
        text += f" The confounds predict who lacks {series(predicted, 4)}, so complete cases are not typical."
    yield text
    columns = {
        "Variables": rates["variables"],
        "Took part": rates["participants"],
        "Block absent": absent.round(2),
        "Cells missing": rates["cell_rate"].round(3),
        "AUC of absence": rates["auc"].round(3),
    }
    yield with_counts(
        pd.DataFrame(columns).dropna(axis="columns", how="all"),
        "The blocks, among those enrolled." + " Shares and AUCs are weighted." * found.weighted,
        ["Took part"],
        tally.details_rounded,
        name="blocks",
        digits={"Block absent": ".0%", "Cells missing": ".1%"},
        meanings={
            "Cells missing": "Among those who took part.",
            "AUC of absence": "How well the confounds predict who is absent: 0.5 is not at all, 1 perfectly.",
        },
    )
    lacking = ["; ".join(rates.index[~has]) or "None" for has in patterns.present]
    columns = {
        "Blocks absent": lacking + ["Rarer patterns"] * patterns.pooled,
        "Participants": patterns.texts,
    }
    yield Captioned(pd.DataFrame(columns), "Patterns of absent blocks.", name="patterns", max_rows=0)


@section
def preparation(analysis: Analysis) -> Parts:
    """What was transformed and what was adjusted for, whether on request or by the cohort's own judgement."""
    yield " ".join(methods.preparation(analysis))
    label = analysis.cohort.label
    names = {
        analysis.cohort.block_label(block): list(map(label, each))
        for block, each in analysis.transformed.items()
    }
    if names:
        lists = pd.Series(
            {block: series(each, _MOST_NAMED) for block, each in names.items()}, name="Variables"
        )
        caption = "The variables that were made rank-normal."
        yield Captioned(lists.rename_axis("Block").to_frame(), caption, name="transformed", folded=True)


@section
def overlaps(analysis: Analysis) -> Parts:
    """For three blocks or more, how many of those analysed have each pair."""
    analysed = analysis.fitted.prepared.cohort
    if len(analysed.blocks) > 2:
        names = [analysis.cohort.block_label(block.name) for block in analysed.blocks]
        table = overlap_table(analysis.fitted).set_axis(pd.Index(names, name="Block")).set_axis(names, axis=1)
        caption = "Participants analysed who have both blocks."
        yield with_counts(
            table, caption, names, analysis.counts.details_rounded, name="overlaps", folded=len(names) > 4
        )
