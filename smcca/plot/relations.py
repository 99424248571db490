"""Figures of correlations by block, by group, with outcomes, and in a new cohort."""

from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from smcca.analysis.analysis import Analysis
from smcca.display import p_text
from smcca.errors import DataError
from smcca.inference.groups import GroupComparison
from smcca.plot.callouts import call_out
from smcca.plot.figure import legend_below, panel, themed
from smcca.plot.rows import colour_key, dot, intervals, key_height, named_rows, of_mode, rules_between
from smcca.plot.sides import checked
from smcca.plot.theme import BLUE, ORANGE, PALETTE, label

_MOST_ROWS = 30
_MOST_NAMED = 8


@themed
def blocks(analysis: Analysis, mode: int = 1, *, ax: Axes | None = None) -> Axes:
    """Each block's own held-out correlation with the other side's score, with its 95% interval.

    Parameters
    ----------
    analysis : Analysis
    mode : int
        From 1.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=300, px=4, py=3, sigma_u=0.5)
    >>> analysis = smcca.analyse(smcca.Cohort({"brain": data.X, "blood": data.Y}), n_bootstrap=20)
    >>> figure = smcca.plot.blocks(analysis)
    """
    rows = of_mode(checked(analysis, "blocks").blocks.reset_index(), mode)
    names = rows["block"].map(analysis.cohort.block_label)
    sides = [(str(side), own.tolist()) for side, own in names.groupby(rows["side"], sort=False)]
    ax, at = named_rows(ax, sides if len(sides) < len(rows) else [("", names.tolist())])
    intervals(ax, at, rows, "r", BLUE)
    ax.set_xlabel(f"Held-out r with the other side, mode {mode}")
    return ax


@themed
def groups(comparison: GroupComparison, mode: int | None = None, *, ax: Axes | None = None) -> Axes:
    """Each mode's held-out correlation in each group, with its 95% interval.

    Parameters
    ----------
    comparison : the result of `Analysis.compare`
    mode : int, optional
        By default, as many of the first modes as fit.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=300, px=4, py=3, sigma_u=0.5)
    >>> analysis = smcca.analyse(smcca.Cohort({"brain": data.X, "blood": data.Y}), n_bootstrap=20)
    >>> figure = smcca.plot.groups(analysis.compare(["a", "b"] * 150))
    """
    if not isinstance(comparison, GroupComparison):
        raise DataError(f"This plot needs the result of analysis.compare, not a {type(comparison).__name__}.")
    rows = _first_modes(comparison.table, mode, comparison.table["group"].nunique())
    ax, at = named_rows(ax, _under_modes(rows, "group"), 0.85)
    intervals(ax, at, rows, "r", BLUE)
    ax.set_title(f"Any difference: {p_text(comparison.p_value)}")
    ax.set_xlabel("Held-out r, with 95% interval")
    return ax


@themed
def associations(
    table: pd.DataFrame, mode: int | None = None, *, alpha: float = 0.05, ax: Axes | None = None
) -> Axes:
    """The modes' correlations with outcomes: a forest plot of up to 30, or a Manhattan plot of more.

    Parameters
    ----------
    table : DataFrame
        The result of `Analysis.associate`, or some of its rows.
    mode : int, optional
        By default, every mode; in a forest plot, as many of the first as fit.
    alpha : float
        A point is filled with colour if its family-wise p-value is at most this.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=300, px=4, py=3, sigma_u=0.5)
    >>> analysis = smcca.analyse(smcca.Cohort({"brain": data.X, "blood": data.Y}), n_bootstrap=20)
    >>> figure = smcca.plot.associations(analysis.associate(data.confounds))
    """
    if not isinstance(table, pd.DataFrame) or not {"variable", "side", "mode", "r", "p"} <= set(table):
        raise DataError("This plot needs the table that analysis.associate returns.")
    if table.empty:
        raise DataError("The table of associations has no row to draw.")
    names, levels = table.get("label", table["variable"]).astype(str), table["level"].astype(str)
    outcome = table.groupby(["variable", "level"], sort=False, dropna=False).ngroup()
    table = table.assign(
        name=names.where(levels == "", names + ": " + levels), outcome=outcome, passes=table["p"] <= alpha
    )
    if outcome.max() < _MOST_ROWS:
        return _forest(ax, _first_modes(table, mode, outcome.max() + 1), alpha)
    return _manhattan(ax, table if mode is None else of_mode(table, mode), alpha)


def _forest(ax: Axes | None, rows: pd.DataFrame, alpha: float) -> Axes:
    colours = dict(zip(rows["side"].unique(), cycle(PALETTE)))
    key = {f"{side} score": colour for side, colour in colours.items()}
    line = rows.groupby(["mode", "outcome"], sort=False).ngroup().to_numpy()
    named = _under_modes(rows.drop_duplicates(["mode", "outcome"]), "name")
    ax, at = named_rows(ax, named, 0.75 + key_height(key), pitch=0.1 + 0.085 * len(colours))
    shift = (pd.factorize(rows["side"])[0] - (len(colours) - 1) / 2) / (len(colours) + 1)
    intervals(ax, at[line] + shift, rows, "r", rows["side"].map(colours).tolist(), rows["passes"])
    ax.set_xlabel(f"r, with 95% interval\nFilled: family-wise p \N{LESS-THAN OR EQUAL TO} {alpha:g}")
    colour_key(ax, key)
    return ax


def _manhattan(ax: Axes | None, rows: pd.DataFrame, alpha: float) -> Axes:
    """Its height is the size of r: family-wise p-values are all at their floor or near 1."""
    rows = rows.assign(x=rows["outcome"] + 1, y=rows["r"].abs()).dropna(subset="y")
    passed, rest = rows[rows["passes"]], rows[~rows["passes"]]
    colours = {mode: PALETTE[(mode - 1) % (len(PALETTE) - 1)] for mode in sorted(set(passed["mode"]))}
    ax = panel(ax, 3.8)
    ax.scatter(rest["x"], rest["y"], 7, "#B4BBC3", linewidths=0, label=f"Family-wise p > {alpha:g}")
    for mode, own in passed.groupby("mode"):
        ax.scatter(own["x"], own["y"], 14, colours[mode], linewidths=0, label=f"Mode {mode}")
    ax.set(xlabel="Outcomes, in the order given", ylabel="Size of r with a side's score")
    ax.set_ylim(0, 1.25 * max(rows["y"].tolist(), default=1))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    legend_below(ax)
    best = passed.sort_values("y", ascending=False).drop_duplicates("outcome")
    best = best.groupby("mode").head(max(_MOST_NAMED // max(len(colours), 1), 1))
    call_out(ax, best[["x", "y"]].to_numpy(), best["name"].tolist(), best["mode"].map(colours).tolist())
    return ax


@themed
def replication(result: Any, *, ax: Axes | None = None) -> Axes:
    """Each mode's correlation in a new cohort, with its 95% interval, beside that where it was fitted.

    Parameters
    ----------
    result : the result of `smcca.replicate`

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=600, px=4, py=3, sigma_u=0.5)
    >>> model = smcca.CCA(2).fit(data.X[:300], data.Y[:300])
    >>> new = smcca.Cohort({"X": data.X[300:], "Y": data.Y[300:]})
    >>> figure = smcca.plot.replication(smcca.replicate(model, new))
    """
    if checked(result, "replicated").table.empty:
        raise DataError("Nobody in this cohort has two sides, so there is no correlation to draw.")
    n_pairs = result.table["sides"].nunique()
    rows = _first_modes(result.table, None, n_pairs)
    named = _under_modes(rows, "sides") if n_pairs > 1 else [("", [f"Mode {m}" for m in rows["mode"]])]
    ax, at = named_rows(ax, named, 0.85, pitch=0.34)
    intervals(ax, at - 0.15, rows, "r", BLUE, label="Here, with 95% interval")
    ax.plot(rows["in_sample"], at + 0.15, "s", color=ORANGE, markersize=5, label="Where fitted, in sample")
    rules_between(ax, at)
    ax.set_xlabel("Correlation between the sides")
    legend_below(ax, ncols=2)
    return ax


@themed
def methods_by_pair(comparisons: Any, *, ax: Axes | None = None) -> Axes:
    """Each way of handling gaps against the first, with 95% intervals, in each pair of blocks.

    If any pair is linked, the others are left out; and of more than 7, the strongest are shown.

    Parameters
    ----------
    comparisons : the result of `Pairs.compare_methods`

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=300, px=4, py=3, sigma_u=0.5)
    >>> pairs = smcca.analyse_pairs(smcca.Cohort({"brain": data.X, "blood": data.Y}))
    >>> figure = smcca.plot.methods_by_pair(pairs.compare_methods(["mean"], n_splits=2))
    """
    own, *others = comparisons.scores.index
    if not others:
        raise DataError(f"No other method was compared with {own}. Name some in `methods`.")
    linked = [pair for pair in comparisons.by_pair if pair in comparisons.pairs.linked]
    scores = comparisons.scores.loc[own, linked or list(comparisons.by_pair)]
    shown = scores.index[scores.index.isin(scores.fillna(-1).nlargest(len(PALETTE) - 1).index)]
    total = len(comparisons.by_pair)
    cut = f"\nin {len(shown)} of {total} pairs" * (len(shown) < total)
    margin = 0.8 + 0.15 * bool(cut) + 0.2 * len(shown)
    ax, at = named_rows(ax, [("", others)], margin, pitch=0.14 + 0.07 * len(shown))
    for i, (pair, colour) in enumerate(zip(shown, PALETTE, strict=False)):
        rows = comparisons.by_pair[pair].summary().reindex(others)
        intervals(ax, at + (i - (len(shown) - 1) / 2) / (len(shown) + 2), rows, "difference", colour, size=16)
    rules_between(ax, at)
    ax.set_xlabel(f"Held-out r, less that of {own}{cut}")
    names = [
        " with ".join(label(comparisons.pairs.cohort.block_label(name), 28) for name in pair)
        for pair in shown
    ]
    legend_below(ax, [dot(colour) for colour in PALETTE[: len(shown)]], names, ncols=1)
    return ax


def _first_modes(table: pd.DataFrame, mode: int | None, rows_each: int) -> pd.DataFrame:
    if mode is not None:
        return of_mode(table, mode)
    modes = sorted(set(table["mode"]))[: max(_MOST_ROWS // rows_each, 1)]
    return table[table["mode"].isin(modes)].sort_values("mode", kind="stable")


def _under_modes(rows: pd.DataFrame, names: str) -> list[tuple[str, list[object]]]:
    return [(f"Mode {mode}", own[names].tolist()) for mode, own in rows.groupby("mode")]
