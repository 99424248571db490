"""What a mode is made of: figures of the variables' loadings and correlations."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import Any, Literal

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator

from smcca.algebra import ratio
from smcca.analysis.analysis import Analysis
from smcca.arguments import check_count
from smcca.arrays import Floats, Ints
from smcca.errors import DataError
from smcca.plot.callouts import call_out
from smcca.plot.figure import panel, themed
from smcca.plot.rows import check_mode, colour_key, intervals, key_height, named_rows, of_mode
from smcca.plot.sides import checked, side_title, two_sides
from smcca.plot.theme import DIVERGING, GREY, PALE, PALETTE, label

_MOST_ROWS = 24  # by default, over all sides
_MOST_NAMED_NODES = 20
_MOST_PIXELS = 400  # a side, beyond which cells are averaged


@themed
def loadings(analysis: Any, mode: int = 1, *, top: int | None = None, ax: Axes | None = None) -> Axes:
    """Each side's largest loadings on a mode, with their 95% intervals.

    A loading is a variable's correlation with its own side's score. A hollow point's interval includes zero.

    Parameters
    ----------
    analysis : Analysis or Replication
    mode : int
        From 1.
    top : int, optional
        Variables to show of each side: by default 10, or fewer where there are many sides.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=300, px=4, py=3, sigma_u=0.5)
    >>> analysis = smcca.analyse(smcca.Cohort({"brain": data.X, "blood": data.Y}), n_bootstrap=20)
    >>> figure = smcca.plot.loadings(analysis, mode=1)
    """
    ax, at, rows = _largest(analysis, mode, ["loading"], top, ax)
    if rows["lower"].isna().all():
        ax.hlines(at, 0, rows["loading"], colors=rows["colour"].tolist(), linewidth=5, alpha=0.3)
    intervals(ax, at, rows, "loading", rows["colour"].tolist(), clip_on=False)
    interval = ", with 95% interval" if rows["lower"].notna().any() else ""
    ax.set(xlim=(-1.03, 1.03), xlabel=f"Loading on mode {mode}{interval}")
    return ax


@themed
def selection(analysis: Analysis, mode: int = 1, *, top: int | None = None, ax: Axes | None = None) -> Axes:
    """For a sparse model, the share of bootstrap draws that gave each variable a weight.

    A pale bar is a variable that the fit to everyone did not select.

    Parameters
    ----------
    analysis : Analysis
    mode, top
        As for `loadings`.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=300, px=4, py=3, sigma_u=0.5)
    >>> cohort = smcca.Cohort({"brain": data.X, "blood": data.Y})
    >>> analysis = smcca.analyse(cohort, model=smcca.SparseCCA(1, l1_bound=0.7), n_bootstrap=20)
    >>> figure = smcca.plot.selection(analysis)
    """
    if "selected" not in checked(analysis).loadings:
        raise DataError("This plot needs a sparse model, such as smcca.SparseCCA(), and n_bootstrap above 0.")
    ax, at, rows = _largest(analysis, mode, ["selected", "loading"], top, ax)
    bars = ax.barh(at, rows["selected"], 0.65, color=rows["colour"].tolist())
    for bar, weight in zip(bars, rows["weight"], strict=True):
        bar.set_alpha(1 if weight else 0.3)
    ax.set(
        xlim=(0, 1.02),
        xlabel=f"Share of draws selected, mode {mode}\nPale: not selected in the fit to everyone",
    )
    return ax


@themed
def circle(
    analysis: Any, modes: Sequence[int] | None = None, *, top: int | None = None, ax: Axes | None = None
) -> Axes:
    """The correlation circle: every variable at its loadings on two modes.

    Parameters
    ----------
    analysis : Analysis or Replication
    modes : pair of int, optional
        By default 1 and 2. With only one mode, the variables lie on a line.
    top : int, optional
        Variables to name of each side, farthest from the centre first: by default, 12 over all sides.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=300, px=4, py=3, sigma_u=0.5)
    >>> analysis = smcca.analyse(smcca.Cohort({"brain": data.X, "blood": data.Y}), n_bootstrap=20)
    >>> figure = smcca.plot.circle(analysis, modes=(1, 2))
    """
    table, sides = checked(analysis).loadings, analysis.model.solution.sides
    if modes is not None and np.shape(modes) != (2,):
        raise DataError(f"modes is {modes!r}, but must be two modes, such as (1, 2).")
    modes = (1, 2)[: table["mode"].max()] if modes is None else modes
    top = max(12 // len(sides), 1) if top is None else top
    check_count("top", top, least=0)
    points = of_mode(table, modes[0]).assign(x=lambda rows: rows["loading"], y=0.0)
    if len(modes) > 1:
        second = of_mode(table, modes[1])[["block", "variable", "loading"]].rename(columns={"loading": "y"})
        points = points.drop(columns="y").merge(second, on=["block", "variable"])
    points = points.iloc[np.argsort(-np.hypot(points["x"], points["y"]).to_numpy(), kind="stable")]
    points, key = _coloured(analysis, points)
    named = points.groupby("side", sort=False).head(top)

    ax = panel(ax, 4.75 + key_height(key))
    for radius, colour in ((1, GREY), (0.5, PALE)):
        ax.add_patch(Circle((0, 0), radius, fill=False, color=colour, linewidth=0.8))
    for line in (ax.axhline, ax.axvline):
        line(0, color=PALE, linewidth=0.8, zorder=0)
    size = np.clip(3000 / len(points), 2, 20)
    for colour, rows in points.groupby("colour", sort=False):
        ax.scatter(rows["x"], rows["y"], size, colour, alpha=0.55, linewidths=0)
    ax.scatter(
        named["x"], named["y"], 24, named["colour"].tolist(), edgecolors="white", linewidths=0.5, zorder=4
    )
    ticks = [-1, -0.5, 0, 0.5, 1]
    ax.set(xlim=(-1.1, 1.1), ylim=(-1.1, 1.1), xticks=ticks, yticks=ticks, aspect="equal")
    ax.set_xlabel(f"Loading on mode {modes[0]}")
    ax.set_ylabel(f"Loading on mode {modes[1]}" if len(modes) > 1 else "There is no second mode")
    colour_key(ax, key)
    call_out(ax, named[["x", "y"]].to_numpy(), _names(analysis, named), named["colour"].tolist())
    return ax


@themed
def heatmap(
    analysis: Analysis,
    mode: int | None = None,
    *,
    sides: Sequence[str] | None = None,
    top: int = 15,
    ax: Axes | None = None,
) -> Axes:
    """The correlations between two sides' variables, given the confounds, with like variables together.

    They come from the covariance that the model estimated, so they allow for the gaps.

    Parameters
    ----------
    analysis : Analysis
    mode : int, optional
        To choose the variables and sets by this mode alone.
    sides : pair of str, optional
        For a multiset model, the sets in the rows and the columns: by default, the most closely linked.
    top : int
        The most variables to show of each side: those most correlated with the other side's scores.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=300, px=4, py=3, sigma_u=0.5)
    >>> analysis = smcca.analyse(smcca.Cohort({"brain": data.X, "blood": data.Y}), n_bootstrap=20)
    >>> figure = smcca.plot.heatmap(analysis)
    """
    check_count("top", top)
    solution = checked(analysis, "test").model.solution
    squares = solution.modes.cross_loadings**2
    check_mode(1 if mode is None else mode, squares.shape[1])
    pair = two_sides(analysis, sides, mode or 1)
    weight = squares.sum(axis=1) if mode is None else squares[:, mode - 1]
    members = [np.flatnonzero(solution.side == side) for side in pair]
    chosen = [own[np.argsort(-weight[own], kind="stable")[:top]] for own in members]
    values = _correlations(analysis, *chosen)
    orders = _clustered(values), _clustered(values.T)
    variables = solution.scorer.steps.variables()
    names = []
    for own, order in zip(chosen, orders, strict=True):
        rows = [
            (block, analysis.cohort.label(column)) for block, column in (variables[j] for j in own[order])
        ]
        names.append(
            [label(name, 28) for name in _names(analysis, pd.DataFrame(rows, columns=["block", "label"]))]
        )
    ax = panel(ax, 1.1 + 0.19 * max(len(names[0]), 5) + 0.068 * max(map(len, names[1])))
    _shade(ax, values[np.ix_(*orders)], "Correlation", aspect="auto")
    ax.set_yticks(range(len(names[0])), names[0])
    ax.set_xticks(range(len(names[1])), names[1], rotation=90)
    for axis, side, own, shown in zip((ax.yaxis, ax.xaxis), pair, members, chosen, strict=True):
        cut = f"\n(top {len(shown)} of {len(own):,})" * (len(shown) < len(own))
        axis.set_label_text(label(side_title(analysis, side), 22) + cut, weight="bold")
    return ax


@themed
def matrix(analysis: Analysis, block: str | None = None, mode: int = 1, *, ax: Axes | None = None) -> Axes:
    """The loadings of a block of connections, node by node. Grey cells are not in the model.

    Parameters
    ----------
    analysis : Analysis
    block : str, optional
        A block that was read from symmetric matrices; needed only if there are several.
    mode : int

    Examples
    --------
    >>> import numpy as np, smcca
    >>> from smcca.cohort.cohort import Origin
    >>> edges, traits = np.hsplit(np.random.default_rng(0).normal(size=(100, 8)), [6])
    >>> origin = Origin(nodes={"edges": ["A", "B", "C", "D"]})
    >>> cohort = smcca.Cohort({"edges": edges, "traits": traits}, origin=origin)
    >>> analysis = smcca.analyse(cohort)
    >>> figure = smcca.plot.matrix(analysis)
    """
    table = checked(analysis).matrix(block, mode)
    ax = panel(ax, 4.9)
    _shade(ax, table.to_numpy(), f"Loading on mode {mode}", aspect="equal")
    at = range(0, len(table), math.ceil(len(table) / _MOST_NAMED_NODES))
    names = [label(table.index[i], 14) for i in at]
    ax.set_yticks(at, names)
    ax.set_xticks(at, names, rotation=90)
    return ax


def _largest(
    analysis: Any, mode: int, by: list[str], top: int | None, ax: Axes | None
) -> tuple[Axes, Floats, pd.DataFrame]:
    """Named rows for the variables of each side that are largest in the columns `by`."""
    table, sides = of_mode(checked(analysis).loadings, mode), analysis.model.solution.sides
    top = int(np.clip(_MOST_ROWS // len(sides), 2, 10)) if top is None else top
    check_count("top", top)
    table = table.sort_values(by, key=lambda column: -column.abs().round(9), kind="stable")
    groups, shown = [], []
    for side, name in enumerate(sides):
        rows = table[table["side"] == name]
        cut = f" ({top} of {len(rows):,})" * (len(rows) > top)
        shown.append(rows.head(top))
        groups.append((label(side_title(analysis, side), 35 - len(cut)) + cut, _names(analysis, shown[-1])))
    rows, key = _coloured(analysis, pd.concat(shown))
    key = key if _by_block(analysis) else {}  # the headings name the sides
    ax, at = named_rows(ax, groups, 0.55 + key_height(key))
    colour_key(ax, key)
    return ax, at, rows


def _by_block(analysis: Any) -> bool:
    solution = analysis.model.solution
    return len(solution.sides) < len(solution.scorer.steps.blocks) <= len(PALETTE)


def _coloured(analysis: Any, rows: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """The rows with a `colour`, which is the same in every figure; and the names of those colours."""
    solution = analysis.model.solution
    if _by_block(analysis):
        by, names = (
            "block",
            {b.name: analysis.cohort.block_label(b.name) for b in solution.scorer.steps.blocks},
        )
    else:
        by, names = "side", {name: side_title(analysis, side) for side, name in enumerate(solution.sides)}
    colours = dict(zip(names, cycle(PALETTE)))
    key = {names[name]: colour for name, colour in colours.items() if (rows[by] == name).any()}
    return rows.assign(colour=rows[by].map(colours)), key if len(names) <= len(PALETTE) else {}


def _names(analysis: Any, rows: pd.DataFrame) -> list[str]:
    """The variables' labels, each with its block's where two are alike."""
    alike = rows["label"].duplicated(keep=False)
    return [
        f"{name} ({analysis.cohort.block_label(block)})" if twice else name
        for name, block, twice in zip(rows["label"], rows["block"], alike, strict=True)
    ]


def _correlations(analysis: Analysis, rows: Ints, columns: Ints) -> Floats:
    """Of a few variables with a few others, by way of the axes that were analysed."""
    layout, covariance = analysis.fitted.layout, analysis.fitted.estimate.for_report
    sd, values = np.sqrt(layout.variances(covariance)), []
    for column in columns:
        alone = np.zeros(len(sd))
        alone[column] = 1
        values.append(layout.widen(covariance @ layout.narrow(alone))[rows])
    return ratio(np.transpose(values), np.outer(sd[rows], sd[columns]))


def _clustered(values: Floats) -> Ints:
    """An order of the rows in which like ones are neighbours."""
    from scipy.cluster import hierarchy

    if len(values) < 3:
        return np.arange(len(values))
    return hierarchy.leaves_list(hierarchy.linkage(values, "average", optimal_ordering=True))


def _shade(ax: Axes, values: Floats, meaning: str, aspect: Literal["auto", "equal"]) -> None:
    """Cells coloured on a scale that is white at zero."""
    reach = np.nanmax(np.abs(values)) or 1
    colours = mpl.colormaps[DIVERGING].resampled(41).with_extremes(bad=PALE)
    smoothing = "none" if len(values) <= _MOST_PIXELS else "antialiased"
    image = ax.imshow(values, colours, vmin=-reach, vmax=reach, aspect=aspect, interpolation=smoothing)
    ticks = [t for t in MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(-reach, reach) if abs(t) <= reach]
    bar = ax.figure.colorbar(image, ax=ax, location="top", label=meaning, shrink=0.8, pad=0.02, ticks=ticks)
    bar.ax.spines[:].set_visible(False)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
