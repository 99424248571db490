"""Figures of whether the modes are real, how large they are, and whether they would replicate."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from smcca.analysis.analysis import Analysis
from smcca.arrays import Ints
from smcca.display import p_text
from smcca.errors import DataError
from smcca.inference.significance import Significance
from smcca.inference.stability import STABLE
from smcca.plot.figure import legend_below, panels, themed
from smcca.plot.rows import check_mode, intervals, named_rows, rules_between
from smcca.plot.sides import checked, side_title
from smcca.plot.theme import BLUE, GREEN, GREY, INK, ORANGE, PALE, PALETTE, label

_MOST_MODES = 10
_MOST_CURVES = 3
_DASHES = ["-", "--", ":", "-."]


@themed
def null(analysis: Analysis | Significance, mode: int | None = None, *, ax: Axes | None = None) -> Axes:
    """For each of the first 10 modes, the test's statistic beside its values with the link broken.

    Parameters
    ----------
    analysis : Analysis, or the result of `smcca.significance`
    mode : int, optional
        To show only this one.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=300, px=4, py=3, sigma_u=0.5)
    >>> analysis = smcca.analyse(smcca.Cohort({"brain": data.X, "blood": data.Y}), n_bootstrap=20)
    >>> figure = smcca.plot.null(analysis)
    """
    test = analysis if isinstance(analysis, Significance) else checked(analysis, "test").test
    shown = _shown(mode, len(test.p_values), _MOST_MODES)
    ax, at = named_rows(ax, [("", [f"Mode {k + 1}" for k in shown])], 1.0, pitch=0.5)
    for k, y in zip(shown.tolist(), at, strict=True):
        counts, edges = np.histogram(test.null[:, k], 24)
        heights = y + 0.35 - 0.7 * counts / counts.max()
        ax.stairs(
            heights, edges, baseline=y + 0.35, fill=True, color=GREY, label="Link broken" * (not ax.patches)
        )
        place: dict[str, Any] = {
            "textcoords": "offset points",
            "xycoords": ax.get_yaxis_transform(),
            "va": "center",
        }
        ax.annotate(p_text(test.p_values[k]), (1, y), (8, 0), **place)
    ax.vlines(test.observed[shown], at - 0.4, at + 0.4, color=BLUE, linewidth=2, label="Observed")
    ax.grid(visible=False, axis="y")
    ax.set_xlabel(label(test.statistic[:1].upper() + test.statistic[1:], 46, lines=2))
    legend_below(ax)
    return ax


@themed
def strength(analysis: Analysis, mode: int | None = None, *, ax: Axes | None = None) -> Axes:
    """For each of the first 10 modes: r with its 95% interval, and the in-sample and held-out correlations.

    Each of those two lies on a band of what noise gives: its mean in sample, and its 95% limit held out.
    A hollow r is that of a mode that did not pass its test.

    Parameters
    ----------
    analysis : Analysis
    mode : int, optional
        To show only this one.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=300, px=4, py=3, sigma_u=0.5)
    >>> analysis = smcca.analyse(smcca.Cohort({"brain": data.X, "blood": data.Y}), n_bootstrap=20)
    >>> figure = smcca.plot.strength(analysis)
    """
    shown = _shown(mode, len(checked(analysis, "strength").strength), _MOST_MODES)
    table = analysis.strength.iloc[shown]
    ax, at = named_rows(ax, [("", [f"Mode {mode}" for mode in table.index])], 1.1, pitch=0.6)
    band: dict[str, Any] = {"height": 0.19, "color": PALE, "linewidth": 0}
    if table["r"].notna().any():
        intervals(
            ax, at - 0.24, table, "r", BLUE, table.index.isin(analysis.real), label="r, with 95% interval"
        )
    ax.plot(table["in_sample"], at, "s", color=ORANGE, markersize=5, label="In sample")
    ax.barh(at, analysis.noise[shown], **band, label="What noise gives")
    if analysis.held_out is not None:
        noise, sites = analysis.held_out.noise[shown], "held_out_random" in table
        ax.barh(at + 0.24, 2 * noise, left=-noise, **band)
        marks: dict[str, Any] = {"color": GREEN, "markersize": 5}
        ax.plot(table["held_out"], at + 0.24, "D", **marks, label="Held out" + ", by site" * sites)
        if sites:
            ax.plot(table["held_out_random"], at + 0.24, "x", **marks, label="Held out, at random")
    rules_between(ax, at)
    ax.use_sticky_edges = False
    ax.set_xlabel("Correlation between the sides")
    legend_below(ax, ncols=2)
    return ax


@themed
def stability(analysis: Analysis, mode: int | None = None) -> Figure:
    """How the first 3 modes change with the number of participants, as in Helmer et al. (2020), Figure 5.

    Fits to separate subsamples are compared by the absolute cosine of their loadings, and of their weights.
    The last panel compares the weights with their side's first principal component.

    Parameters
    ----------
    analysis : Analysis
    mode : int, optional
        To show only this one.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=300, px=4, py=3, sigma_u=0.5)
    >>> analysis = smcca.analyse(smcca.Cohort({"brain": data.X, "blood": data.Y}), n_bootstrap=20)
    >>> figure = smcca.plot.stability(analysis)
    """
    if checked(analysis, "stability").stability is None:
        raise DataError(f"This analysis has no check of stability. {analysis.why_not['stability']}")
    curves = analysis.stability.curves  # type: ignore[union-attr]
    modes, n_sides = 1 + _shown(mode, curves["mode"].max(), _MOST_CURVES), len(analysis.sides)
    keys = {
        f"Mode {mode}": Line2D([], [], color=c, linewidth=3) for mode, c in zip(modes, PALETTE, strict=False)
    }
    if n_sides <= len(_DASHES):
        for side in range(n_sides):
            keys[side_title(analysis, side)] = Line2D([], [], color=INK, linestyle=_DASHES[side])  # type: ignore[arg-type]
    figure, grid = panels(2, 2, 4.1 + 0.2 * ((len(keys) + 1) // 2), sharex=True)
    lines = {
        "Correlation": curves[["held_out", "in_sample"]],
        "Loadings agree": curves.filter(like="loading_similarity"),
        "Weights agree": curves.filter(like="weight_similarity"),
        "Weights follow PC 1": curves.filter(like="pc1_similarity"),
    }
    for axes, (title, values) in zip(grid.flat, lines.items(), strict=True):
        first = title == "Correlation"
        looks = (
            [{"marker": "o"}, {"marker": "o", "mfc": "white"}]
            if first
            else [{"marker": ".", "ls": d} for d in _DASHES]
        )
        for mode, colour in zip(modes, PALETTE, strict=False):
            rows = curves["mode"] == mode
            for column, look in zip(values, cycle(looks)):
                axes.plot(
                    curves["size"][rows], values[column][rows], color=colour, markersize=4, lw=1.2, **look
                )
        axes.set(title=title, xscale="log", ylim=None if first else (0, 1.04))
    marks = [Line2D([], [], color=INK, marker="o", mfc=face, markersize=4, ls="") for face in ("white", INK)]
    grid[0, 0].legend(
        marks,
        ["In sample", "Held out"],
        ncols=2,
        loc="upper center",
        columnspacing=0.2,
        handlelength=1,
        borderpad=0,
    )
    low, high = min(grid[0, 0].get_ylim()[0], 0), grid[0, 0].get_ylim()[1]
    grid[0, 0].set_ylim(low, high + 0.2 * (high - low))
    grid[0, 1].axhline(STABLE, color=GREY, linewidth=0.8, zorder=1)
    keys["Stable"] = Line2D([], [], color=GREY, linewidth=0.8)
    sizes = curves["size"]
    grid[1, 0].set_xlim(sizes.min() / 1.5, sizes.max() * 1.5)
    grid[1, 0].xaxis.set_major_locator(
        LogLocator(subs=(1, 3) if sizes.max() > 3 * sizes.min() else (1, 2, 5))
    )
    grid[1, 0].xaxis.set_minor_locator(NullLocator())
    grid[1, 0].xaxis.set_major_formatter(lambda n, _: f"{n / 1000:g}k" if n >= 1000 else f"{n:g}")
    for axes in grid[1]:
        axes.set_xlabel("Participants in a subsample")
    legend_below(grid[0, 0], list(keys.values()), [label(name, 24) for name in keys], ncols=2)
    return figure


def _shown(mode: int | None, n_modes: int, most: int) -> Ints:
    """The positions of the modes to draw."""
    if mode is None:
        return np.arange(min(n_modes, most))
    check_mode(mode, n_modes)
    return np.array([int(mode) - 1])
