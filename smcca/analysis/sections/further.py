"""What lies beyond the modes themselves: blocks, outcomes, groups and other choices."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from smcca.analysis.analysis import Analysis
from smcca.analysis.names import side_names
from smcca.analysis.sections.section import Parts, section, with_counts
from smcca.analysis.verdicts import with_interval
from smcca.display import Paragraph, number_text, p_text
from smcca.inference.sensitivity import FEWER_RESAMPLES
from smcca.words import counted, series

_SAME_MODE = 0.9  # agreement of loadings
_SAME_SIZE = 0.05  # difference in held-out correlation
_INTERVAL = "; lower and upper are its 95% interval."


@section
def blocks(analysis: Analysis) -> Parts:
    """Where a side has several blocks, what each contributes to each mode."""
    if len(analysis.fitted.prepared.cohort.blocks) == len(analysis.sides) or not analysis.random_folds:
        return
    table = analysis.blocks.sort_values("mode", kind="stable").set_index("mode")
    yield with_counts(
        table.assign(block=table["block"].map(analysis.cohort.block_label)),
        "What each block contributes.",
        ["n"],
        analysis.counts.details_rounded,
        name="contributions",
        digits={"share": ".0%"},
        meanings={
            "n": "Those who have the block and the other side.",
            "r": f"The held-out correlation of the block's part of the score with the other side{_INTERVAL}",
            "share": "The block's share of its side's score.",
        },
        max_rows=len(table.loc[: max(analysis.readable[:3], default=1)]),
    )


@section
def associations(analysis: Analysis) -> Parts:
    """The outcomes that were last given to `analysis.associate`, against the modes."""
    if not (found := analysis.associations):
        yield "No outcome has been related to the modes."
        return
    label, table = analysis.cohort.label, found.table
    table = table.iloc[np.lexsort([-table["r"].abs(), table["p"]])]
    names = table["variable"].map(label) + (": " + table["level"]).where(table["level"] != "", "")
    sides = dict(zip(analysis.sides, side_names(analysis.cohort, analysis.model), strict=True))
    table = table.assign(variable=names, side=table["side"].map(sides))
    linked = (table["p"] <= analysis.alpha) & table["mode"].isin(analysis.real)
    tested = found.table["variable"].nunique()
    text = f"Not shown. No outcome of the {tested:,} tested relates to a mode that passed."
    if linked.any():
        best, count = table[linked].iloc[0], found.table.loc[linked[linked].index, "variable"].nunique()
        text = (
            f"Yes, {count:,} of {counted(tested, 'outcome')}, corrected over all the tests. "
            f"The clearest is “{best['variable']}” with mode {best['mode']}'s score for "
            f"{best['side']}: r = {with_interval(best)}, {p_text(best['p'])}."
        )
    yield Paragraph(text, "Do the modes relate to the outcomes?", "answer")
    yield with_counts(
        table.drop(columns="level"),
        "Held-out scores against each outcome, given the confounds, the smallest p first.",
        ["n"],
        analysis.counts.hides_between([*table["n"], *analysis.fitted.prepared.cohort.has_side().sum(axis=0)]),
        name="associations",
        digits={"p": "p"},
        meanings={"r": f"The correlation with that side's score{_INTERVAL}", "p": "Corrected over all rows."},
        max_rows=10,
    )
    for note, rows in found.notes.groupby("note", sort=False):
        if rows["tested"].any():
            names = series((f"“{label(name)}”" for name in rows["variable"]), 2)
            yield f"{'Each of ' * (len(rows) > 1)}{names} {note}."


@section
def groups(analysis: Analysis, by: Hashable = None) -> Parts:
    """The groups that were given to `analysis.compare`, or only those named `by`."""
    for name, found in analysis.comparisons.items():
        if by not in (None, name):
            continue
        table, question = found.table, f"Does the link differ by {analysis.cohort.label(name)}?"
        first = table[table["mode"] == 1]
        sizes = series((f"{number_text(row.r)} for {row.group}" for row in first.itertuples()), 4)
        verdict = "Yes" if found.p_value <= analysis.alpha else "Not shown"
        yield Paragraph(f"{verdict} ({p_text(found.p_value)}). Mode 1 has r = {sizes}.", question, "answer")
        yield found.method
        yield with_counts(
            table.sort_values("mode", kind="stable").set_index("mode"),
            "Each mode in each group.",
            ["n"],
            analysis.counts.hides(first["n"], len(analysis.fitted.overlap)),
            name=f"groups-{name}",
            meanings={"r": f"The correlation of held-out scores, corrected for gaps{_INTERVAL}"},
        )


@section
def sensitivity(analysis: Analysis) -> Parts:
    """The same analysis under other reasonable choices."""
    if analysis.random_folds is None:
        yield "No other analysis was tried, because the model could not be cross-validated."
        return
    table = analysis.sensitivity
    first = table[table["mode"] == 1].set_index("analysis").dropna(subset="p")
    yield _changes(analysis, first.iloc[0], first.iloc[1:])
    moved = table["closest"].notna() & (table["closest"] != table["mode"]) & (table["note"] == "")
    note = table["note"].mask(moved, table["closest"].map("More like mode {:.0f} there.".format))
    table = table.assign(note=note).drop(columns=["closest"] if note.any() else ["closest", "note"])
    overlaps, tally = set(table["overlap"].dropna()), analysis.counts
    yield with_counts(
        table.sort_values("mode", kind="stable").set_index("mode"),
        f"Each mode under other choices. {analysis.variants.shortcut}".strip(),
        ["overlap"],
        tally.hides_between(overlaps) or (tally.details_rounded and len(overlaps) > 1),
        name="sensitivity",
        digits={"p": "p"},
        meanings={"agreement": "With the reported loadings, on the worst side."}
        | ({"held_out": "Across random folds."} if analysis.across_sites else {}),
        max_rows=int((table["mode"] <= max(analysis.readable[:3], default=1)).sum()),
    )


def _changes(analysis: Analysis, reported: pd.Series, others: pd.DataFrame) -> str:
    """Which variants change the first mode. The loadings of one that may be noise are not compared."""
    if others.empty:
        return "No other analysis differs from the one reported and can be computed."
    # With fewer flips, a p-value at their floor cannot show that a stricter level is missed.
    floor = 1 / (1 + min(analysis.test.n_resamples, FEWER_RESAMPLES)) if analysis.variants.shortcut else 0
    level = max(analysis.alpha, floor)
    real, changes = bool(reported["p"] <= level), []
    for name, row in others.iterrows():
        passes = row["p"] <= level
        sizes = f"{number_text(row['held_out'])} in place of {number_text(reported['held_out'])}"
        found = {
            f"{'passes' if passes else 'does not pass'} the test ({p_text(row['p'])})": passes != real,
            f"has a held-out r of {sizes}": abs(row["held_out"] - reported["held_out"]) > _SAME_SIZE,
            "has other loadings": real and row["agreement"] < _SAME_MODE,
        }
        if change := series(text for text, applies in found.items() if applies):
            changes.append(f"Under “{name}”, mode 1 {change}.")
    if changes:
        return " ".join(changes) + " The other choices hardly change it." * (len(changes) < len(others))
    if not real:
        return "Mode 1 passes the test in none of these analyses."
    worst = p_text(max(reported["p"], others["p"].max())).replace("=", "≤")
    return (
        f"Mode 1 holds in each of these analyses ({worst}), with much the same size, and its loadings agree "
        f"at {number_text(others['agreement'].min())} or more."
    )
