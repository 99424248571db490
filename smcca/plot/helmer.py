"""The figures of Helmer et al. (2020), from our simulations. CCA is on the left and PLS on the right."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from smcca.analysis.planning.grid import cross_loading_ratios, per_variable, with_profile
from smcca.analysis.planning.sentences import NAMES
from smcca.planning.experiments import random_similarity
from smcca.plot.theme import BLUE, GREEN, GREY, INK, ORANGE, SEQUENTIAL, panels
from smcca.simulation.generative import METHODS

_SAMPLES = "Samples per variable"
_COLOURS = {"cca": BLUE, "pls": ORANGE}
_TYPICAL = 5  # samples per variable in the brain-behaviour literature


def _by_method(row: Any, table: pd.DataFrame, titled: bool = True) -> Iterator[tuple[Axes, pd.DataFrame]]:
    for axes, method in zip(row, METHODS, strict=True):
        axes.set_title(method.upper() if titled else "")
        yield axes, table[table["method"] == method]


def _reference(axes: Axes, level: float) -> None:
    axes.axhline(level, color=GREY, linewidth=0.8, linestyle="--", zorder=0)


def _lines_by_r(axes: Axes, table: pd.DataFrame, x: str, y: str, **style: Any) -> None:
    """One line for each true correlation, through the mean, with a band over the range."""
    groups = table.groupby("r")
    for colour, (r, part) in zip(sns.color_palette("flare", len(groups)), groups, strict=True):
        summary = part.groupby(x)[y].agg(["mean", "min", "max"])
        axes.plot(summary.index, summary["mean"], color=colour, label=f"{r:g}", **style)
        if len(part) > len(summary):
            axes.fill_between(
                summary.index, summary["min"], summary["max"], color=colour, alpha=0.15, linewidth=0
            )
    axes.set_xscale("log")


def _legend(figure: Figure, axes: Axes, title: str = "") -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, title=title, loc="outside upper center", ncols=min(len(labels), 8))


def error_curves(curves: pd.DataFrame) -> Figure:
    """Figure 2."""
    figure, grid = panels(5, 2, height=9, sharex=True, sharey="row")
    for index, (row, name) in enumerate(zip(grid, NAMES, strict=False)):
        shown = with_profile(curves) if name == "loading" else curves
        for axes, part in _by_method(row, shown, titled=index == 0):
            _lines_by_r(axes, part, "per_variable", name)
            _reference(axes, 0.9 if name == "power" else 0.1)
            axes.axvline(_TYPICAL, color=INK, linewidth=0.8, linestyle=":")
        row[0].set(ylabel=NAMES[name], ylim=(-0.03, 2 if name == "association" else 1.03))
    figure.supxlabel(_SAMPLES, size=9.5)
    _legend(figure, grid[0, 0], "True correlation")
    return figure


def weight_bands(bands: pd.DataFrame) -> Figure:
    """Figure 3A and B."""
    figure, row = panels(1, 2, height=2.9, sharey=True)
    for axes, part in _by_method(row, bands):
        for colour, (ratio, band) in zip((ORANGE, BLUE), part.groupby("per_variable"), strict=True):
            style: dict[str, Any] = {
                "facecolor": (colour, 0.25),
                "edgecolor": colour,
                "linewidth": 0.7,
                "label": f"{ratio:g} per variable",
            }
            axes.fill_between(band["rank"], band["low"], band["high"], **style)
        axes.plot(band["rank"], band["true"], color=INK, label="True weights")
        axes.set_xlabel("Variables, by true weight")
    row[0].set_ylabel("Weight")
    _legend(figure, row[0])
    return figure


def similarity_curves(curves: pd.DataFrame, name: str, ylabel: str) -> Figure:
    """Figure 3C and D, or Figure 4E and F, for the grid's largest designs."""
    variables = curves["variables"].max()
    figure, row = panels(1, 2, height=2.9, sharey=True)
    for axes, part in _by_method(row, curves[curves["variables"] == variables]):
        _lines_by_r(axes, part, "per_variable", name)
        axes.set_xlabel(_SAMPLES)
        if name == "pc1_similarity":
            _reference(axes, random_similarity(variables // 2))
    row[0].set(ylabel=ylabel, ylim=(0, None))
    _legend(figure, row[0], "True correlation")
    return figure


def size_maps(sizes: pd.DataFrame, criterion: str) -> Figure:
    """Figure 3E and F."""
    figure, row = panels(1, 2, height=1.2 + 0.3 * sizes["variables"].nunique(), sharey=True)
    norm = LogNorm(sizes[criterion].min(), sizes[criterion].max())
    for axes, part in _by_method(row, sizes):
        cells = part.pivot(index="variables", columns="r", values=criterion)[::-1]
        sns.heatmap(
            cells,
            annot=True,
            fmt=",.0f",
            norm=norm,
            cmap=SEQUENTIAL,
            cbar=False,
            annot_kws={"size": 8},
            ax=axes,
        )
        axes.set(xlabel="True correlation", ylabel="")
        axes.tick_params(length=0, labelrotation=0)
    row[0].set_ylabel("Variables, both sides")
    return figure


def weight_angles(angles: pd.DataFrame) -> Figure:
    """Figure 4A and B, unrolled."""
    figure, row = panels(1, 2, height=2.7, sharey=True)
    for axes, part in _by_method(row, angles):
        for colour, (ratio, draws) in zip((ORANGE, BLUE), part.groupby("per_variable"), strict=True):
            counts, edges = np.histogram(draws["angle"], 24, (-45, 135))
            axes.stairs(
                counts / len(draws), edges, color=colour, linewidth=1.6, label=f"{ratio:g} per variable"
            )
        axes.axvline(part["true"].iloc[0], color=INK, linewidth=1, label="True weights")
        axes.axvline(0, color=GREY, linewidth=1, linestyle="--", label="First component")
        axes.set(xticks=range(-45, 136, 45), xlabel="Degrees from the first component")
    row[0].set_ylabel("Share of studies")
    _legend(figure, row[0])
    return figure


def component_profiles(profiles: pd.DataFrame) -> Figure:
    """Figure 4C and D."""
    figure, row = panels(1, 2, height=2.9, sharey=True)
    for axes, part in _by_method(row, profiles):
        for colour, line, name in zip(
            (INK, ORANGE, BLUE, GREY), ("-", "-", "-", "--"), part.columns[2:], strict=True
        ):
            axes.plot(part["component"], part[name], line, color=colour, label=name.capitalize())
        axes.set(xscale="log", xlabel="Principal component")
    row[0].set(ylabel="Similarity of the weights", ylim=(0, None))
    _legend(figure, row[0])
    return figure


def cross_loadings(sizes: pd.DataFrame) -> Figure:
    """Figure 7."""
    figure, row = panels(1, 2, height=2.9, sharey=True)
    for axes, part in _by_method(row, cross_loading_ratios(sizes)):
        _lines_by_r(axes, part, "variables", "ratio", marker="o")
        _reference(axes, 1)
        axes.set_xlabel("Variables, both sides")
    row[0].set(ylabel="Cross-loadings' n / loadings' n", ylim=(0, None))
    _legend(figure, row[0], "True correlation")
    return figure


def required_sizes(sizes: pd.DataFrame, published: pd.DataFrame, r: float) -> Figure:
    """Figure 8."""
    figure, (left, right) = panels(1, 2, height=3.3)
    means = per_variable(sizes)
    for method, colour in _COLOURS.items():
        part = sizes[sizes["method"] == method].sort_values("variables")
        left.plot("variables", "n", "o-", data=part[part["r"] == r], color=colour)
        ratios = (part["n"] / part["variables"]).groupby(part["r"])
        right.fill_between(means.index, ratios.min(), ratios.max(), color=colour, alpha=0.15, linewidth=0)
        right.plot(means.index, means[method], "o-", color=colour, label=method.upper())
        right.plot(
            published[method],
            "D",
            color=colour,
            markerfacecolor="white",
            label=f"{method.upper()}, published",
        )
    left.set(
        xscale="log",
        yscale="log",
        xlabel="Variables, both sides",
        ylabel="Required n",
        title=f"True r = {r:g}",
    )
    right.set(
        yscale="log", xlabel="True correlation", ylabel="Required samples per variable", title="All sizes"
    )
    _legend(figure, right)
    return figure


def split_half(checks: pd.DataFrame) -> Figure:
    """Figure S17B and C."""
    figure, row = panels(1, 2, height=3, sharex=True, sharey=True)
    ends = [checks["n"].min(), checks["n"].max()]
    for axes, part in _by_method(row, checks):
        axes.plot(ends, ends, color=GREY, linewidth=0.8, linestyle="--")
        axes.plot(part["n"], part["predicted"], "o", markersize=4, color=_COLOURS[part["method"].iloc[0]])
        axes.set(xscale="log", yscale="log", xlabel="Simulated n")
    row[0].set_ylabel("Predicted from the other half")
    return figure


def cross_validation(errors: pd.DataFrame) -> Figure:
    """Figure S7."""
    figure, row = panels(1, 2, height=2.9, sharey=True)
    for axes, part in _by_method(row, errors):
        for colour, name in zip(
            (ORANGE, BLUE, GREEN), ("in-sample", "cross-validated", "their average"), strict=True
        ):
            axes.plot(part["per_variable"], part[name], "o-", color=colour, label=name.capitalize())
        _reference(axes, 0)
        axes.set(xscale="log", xlabel=_SAMPLES)
    row[0].set_ylabel(NAMES["association"])
    _legend(figure, row[0])
    return figure


def bootstrap(errors: pd.DataFrame) -> Figure:
    """Figure S8."""
    figure, row = panels(1, 3, height=2.9, sharex=True)
    for method, part in errors.groupby("method"):
        ratios, style = part["per_variable"], {"color": _COLOURS[str(method)]}
        for axes, name in zip(row, ("association", "weight"), strict=False):
            axes.plot(ratios, part[name], label=str(method).upper(), **style)
            axes.plot(
                ratios, part[f"bootstrap {name}"], "--", label=f"{str(method).upper()}, resamples", **style
            )
            axes.set(title=NAMES[name], xscale="log")
        row[2].plot(ratios, part["spread ratio"], **style)
    _reference(row[2], 1)
    row[2].set(title="Bootstrap SD / true SD", ylim=(0, None))
    figure.supxlabel(_SAMPLES, size=9.5)
    _legend(figure, row[0])
    return figure


def sparse(sparse_errors: pd.DataFrame, plain_errors: pd.DataFrame) -> Figure:
    """Figure S18."""
    figure, row = panels(1, 3, height=2.9, sharex=True)
    for axes, name in zip(row, ("association", "weight", "loading"), strict=True):
        axes.plot(plain_errors["per_variable"], plain_errors[name], color=BLUE, label="CCA")
        axes.plot(sparse_errors["per_variable"], sparse_errors[name], color=GREEN, label="Sparse CCA")
        _reference(axes, 0.1)
        axes.set(title=NAMES[name], xscale="log", ylim=(0, None))
    figure.supxlabel(_SAMPLES, size=9.5)
    _legend(figure, row[0])
    return figure
