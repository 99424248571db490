"""Simulation studies: the errors of CCA and PLS, and comparisons of the ways to handle gaps."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from smcca.errors import DataError
from smcca.planning.design import NAMES
from smcca.plot.figure import legend_below, panel, panels, themed
from smcca.plot.theme import BLUE, GREY, INK, PALETTE, label
from smcca.words import did_you_mean

if TYPE_CHECKING:
    from smcca.simulation.paired import Comparison

_ROW = 0.21  # inches
_LABELS = NAMES | {
    "per_variable": "Samples per variable",
    "variables": "Variables, both sides",
    "r": "True correlation",
    "n": "Required n",
    "rank": "Rank of the true weight",
    "angle": "Degrees from the first component",
    "share": "Share of studies",
    "component": "Principal component",
    "weight_stability": "Similarity between studies",
    "pc1_similarity": "Similarity to component 1",
    "cross_loading_ratio": "Ratio of required n",
    "spread_ratio": "Bootstrap SD / true SD",
    "relative": "Relative score",
    "correlation": "Held-out correlation",
    "covariance_error": "Error of all covariances",
    "cross_error": "Error of covariances between X and Y",
    "seconds": "Seconds for one fit, on one core",
}


@themed
def experiment(
    table: pd.DataFrame,
    x: str,
    y: str | Sequence[str],
    hue: str = "r",
    *,
    band: float = 1,
    reference: float | Sequence[float | None] | None = None,
    log: str = "x",
    ylabel: str = "",
) -> Figure:
    """Curves from a table of `smcca.planning.Experiments`, with a column of panels for each method.

    Parameters
    ----------
    x, y, hue : columns of `table`. Each y gets a row of panels, and each value of `hue` a line of means.
    band : the share of the rows behind each mean that its band holds; 1 is their range.
    reference : the level of a dashed line, or one for each y.
    log : which axes are logarithmic: "x", "y", "xy" or "".
    ylabel : in place of the column's own.

    Examples
    --------
    >>> import smcca
    >>> profiles = smcca.planning.Experiments([8], [0.3]).component_profiles(variables=8)
    >>> figure = smcca.plot.experiment(profiles, "component", "similarity", hue="estimate")
    """
    measures = [y] if isinstance(y, str) else list(y)
    for name in ("method", x, hue, *measures):
        if name not in table:
            raise DataError(f"The table has no column {name!r}.{did_you_mean(name, table.columns)}")
    methods, colours = table.groupby("method"), _colours(table[hue])
    figure, grid = panels(
        len(measures), len(methods), 1.3 + 1.45 * len(measures), sharex=True, sharey="row", squeeze=False
    )
    for row, name, level in zip(
        grid, measures, np.broadcast_to(np.array(reference), len(measures)), strict=True
    ):
        for axes, (_, part) in zip(row, methods, strict=True):
            for value, colour in colours.items():
                values = part[part[hue] == value].dropna(subset=name).groupby(x)[name]
                mean, low, high = (
                    values.mean(),
                    values.quantile(0.5 - band / 2),
                    values.quantile(0.5 + band / 2),
                )
                axes.plot(mean, color=colour, label=f"{value:g}" if hue == "r" else label(value))
                axes.fill_between(mean.index, low, high, color=colour, alpha=0.18, linewidth=0)
            if level is not None:
                axes.axhline(level, color=GREY, linewidth=0.8, linestyle="--", zorder=0)
            axes.set(**{f"{axis}scale": "log" for axis in log})
        row[0].set_ylabel(ylabel or _label(name))
    for top, bottom, (method, _) in zip(grid[0], grid[-1], methods, strict=True):
        top.set_title(str(method).upper())
        bottom.set_xlabel(label(_label(x), 24, 2))
    handles = grid[0, 0].get_legend_handles_labels()
    title = "" if hue == "estimate" else _label(hue)
    figure.legend(
        *handles, title=title, loc="outside lower center", ncols=5 if hue == "r" else 2 + len(colours) % 2
    )
    return figure


@themed
def comparison(result: "Comparison", measure: str | None = None, *, ax: Axes | None = None) -> Axes:
    """How each way of handling gaps did.

    For one data set: each method's difference from the first, with its 95% interval. For simulations: its
    median in each setting, coloured by the share of cells missing, and the mean of those.

    Parameters
    ----------
    result : from `smcca.compare_methods` or `smcca.compare_on_simulations`.
    measure : another column of `result.draws`, such as "seconds".

    Examples
    --------
    >>> import smcca
    >>> methods = ["shrunk-em", "mean"]
    >>> study = smcca.compare_on_simulations(0.2, 0.1, 0.3, n=500, px=8, py=8, methods=methods, n_repeats=1)
    >>> figure = smcca.plot.comparison(study)
    """
    measure, rows = measure or result.measure, np.arange(len(result.methods))
    ax = panel(ax, 1.2 + _ROW * len(rows))
    if result.settings:
        table = result.table(measure)
        rates = table.index.get_level_values("p_um")
        for shift, (rate, colour) in enumerate((colours := _colours(rates)).items()):
            values = table[rates == rate].to_numpy()
            heights = np.broadcast_to(rows + 0.6 * ((shift + 0.5) / len(colours) - 0.5), values.shape)
            ax.plot(values.ravel(), heights.ravel(), ".", color=colour, label=f"{100 * rate:g}% of cells")
        ax.plot(
            table.mean(skipna=False), rows, "|", color=INK, markersize=11, markeredgewidth=1.8, label="Mean"
        )
        ax.set(xlabel=label(_label(measure), 30, 2), xscale="log" if measure == "seconds" else "linear")
        legend_below(ax, ncols=4)
    else:
        summary = result.summary(measure=measure).reindex(result.methods)
        _intervals(ax, summary["difference"], summary["lower"], summary["upper"])
        ax.set_xlabel(f"{_label(measure)},\nless that of {result.methods[0]}")
    ax.set_yticks(rows, result.methods)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.grid(axis="y")
    return ax


@themed
def leads(result: "Comparison", *, ax: Axes | None = None) -> Axes:
    """In each simulated setting, the first method's lead over the best other, with its 95% interval.

    Parameters
    ----------
    result : from `smcca.compare_on_simulations`.

    Examples
    --------
    >>> import smcca
    >>> methods = ["shrunk-em", "mean"]
    >>> study = smcca.compare_on_simulations(0.2, 0.1, 0.3, n=500, px=8, py=8, methods=methods, n_repeats=1)
    >>> figure = smcca.plot.leads(study)
    """
    table = result.leads()
    ax, rows = panel(ax, 1.3 + _ROW * len(table)), np.arange(len(table))
    _intervals(ax, table["lead"], table["lower"], table["upper"])
    ax.set_yticks(rows, [f"{100 * p_sm:g}%, {100 * p_um:g}%, {sd:g}" for p_sm, p_um, sd in table.index])
    ax.set(xlabel=f"Lead of {result.methods[0]}", ylim=(max(len(rows), 1) - 0.5, -0.5))
    ax.secondary_yaxis("right").set_ticks(rows, table["best other"].str.replace("complete-blocks", "cb"))
    ax.locator_params(axis="x", nbins=4)
    return ax


def _intervals(ax: Axes, values: pd.Series, lower: pd.Series, upper: pd.Series) -> None:
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.hlines(range(len(values)), lower, upper, color=BLUE)
    ax.plot(values, range(len(values)), "o", color=BLUE, markersize=4)


def _label(column: str) -> str:
    return _LABELS.get(column, column.replace("_", " ").capitalize())


def _colours(values: pd.Series | pd.Index) -> dict[Any, Any]:
    """Numbers get a rising scale, and names the palette."""
    levels = values.unique().tolist()
    if pd.api.types.is_numeric_dtype(values):
        return dict(zip(sorted(levels), colormaps["viridis"](np.linspace(0.85, 0, len(levels))), strict=True))
    return {level: PALETTE[i % len(PALETTE)] for i, level in enumerate(levels)}
