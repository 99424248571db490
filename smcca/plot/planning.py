"""A study's plan, and the appraisal of published results."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

from smcca.planning.appraisal import expected_correlations
from smcca.planning.design import NAMES
from smcca.plot.figure import legend_below, panel, panels, themed
from smcca.plot.theme import BLUE, GREY, INK, ORANGE, SEQUENTIAL, label

if TYPE_CHECKING:
    from smcca.planning.literature import Review
    from smcca.planning.plans import SampleSize

_CURVE_VARIABLES = 64  # a side
_CURVE_R = (0, 0.3, 0.5, 0.7)
_MOST_NAMED = 25


@themed
def sample_size(plan: "SampleSize", curves: pd.DataFrame | None = None) -> Figure:
    """Power and each error against the number enrolled.

    The dashed line is a criterion's target, the dot is where it is met, and the dotted line is `plan.n`.
    The criterion that decides is orange, and one that is not required is grey.

    Parameters
    ----------
    plan : from `smcca.sample_size`.
    curves : from `plan.curves`, which is called if they are not given.

    Examples
    --------
    >>> import smcca
    >>> figure = smcca.plot.sample_size(smcca.sample_size(px=8, py=6, r=0.4))
    """
    curves = plan.curves() if curves is None else curves
    figure, grid = panels(3, 2, height=5.2, sharex=True)
    for axes, (name, title) in zip(grid.flat, NAMES.items(), strict=True):
        target, needed = plan.goal.target(name), plan.by_criterion[name]
        colour = ORANGE if name == plan.binding else BLUE if name in plan.goal.required else GREY
        axes.plot(curves[name], color=colour)
        if needed and needed >= curves.index.min():
            axes.plot(needed, target, "o", color=colour)
        axes.axhline(target, color=GREY, linewidth=0.8, linestyle="--")
        axes.axvline(plan.n, color=INK, linewidth=0.8, linestyle=":")
        top = 1.04 if name == "power" else max(min(1.05 * curves[name].max(), 8 * target), 1.5 * target)
        axes.set(xscale="log", ylim=(min(curves[name].min(), 0), top), title=title)
    if curves.index.max() < 60 * curves.index.min():  # the default ticks would crowd these narrow panels
        grid[0, 0].xaxis.set_major_locator(FixedLocator([step * 10**k for k in range(13) for step in (1, 3)]))
    figure.supxlabel("Participants enrolled")
    return figure


@themed
def size_by_correlation(sizes: pd.DataFrame, available: int | None = None, *, ax: Axes | None = None) -> Axes:
    """The participants to enrol, against the true correlation.

    Parameters
    ----------
    sizes : from a plan's `by_correlation`.
    available : the participants that can be enrolled, for a dashed line.

    Examples
    --------
    >>> import smcca
    >>> sizes = smcca.sample_size(px=8, py=6, r=0.4).by_correlation([0.2, 0.6])
    >>> figure = smcca.plot.size_by_correlation(sizes, available=500)
    """
    ax = panel(ax, 3)
    ax.plot(sizes["enrol"], "o-", color=ORANGE, label="Required criteria")
    ax.plot(sizes["for power alone"], "o-", color=BLUE, label="Power alone")
    if available:
        ax.axhline(available, color=GREY, linestyle="--", linewidth=1, label=f"{available:,} available")
    ax.set(yscale="log", xlabel="True correlation", ylabel="Participants to enrol")
    legend_below(ax)
    return ax


@themed
def published(review: "Review", *, ax: Axes | None = None) -> Axes:
    """Reported correlations against samples per variable (Helmer et al. 2020, Figure 6A).

    The curves are what CCA of 64 + 64 variables reports on average, at each true correlation.

    Parameters
    ----------
    review : from `smcca.planning.appraise_published`.

    Examples
    --------
    >>> import pandas as pd, smcca
    >>> studies = pd.DataFrame({"n": [461], "px": [100], "py": [100], "r": [0.87]})
    >>> figure = smcca.plot.published(smcca.planning.appraise_published(studies))
    """
    ax, studies = panel(ax, 4), review.studies.dropna(subset="per_variable")
    ratios = np.geomspace(1.05, max(100, 1.3 * studies["per_variable"].max()), 24)
    sizes = np.round(ratios * 2 * _CURVE_VARIABLES).astype(int).tolist()
    curves = expected_correlations(_CURVE_VARIABLES, _CURVE_VARIABLES, sizes, _CURVE_R, 0)
    for r, curve in zip(_CURVE_R, curves.T, strict=True):
        ax.plot(ratios, curve, color=GREY if r else INK, linewidth=1, linestyle="-" if r else "--", zorder=1)
        text = f"true r = {r}" if r else "noise alone"
        ax.annotate(text, (ratios[-1], curve[-1]), (4, 0), textcoords="offset points", va="center")
    appraised, rest = review.appraised, studies[studies["weight_error"].isna()]
    style = {"cmap": SEQUENTIAL, "vmin": 0, "vmax": 1, "s": 24, "edgecolor": INK, "linewidth": 0.4}
    points = ax.scatter("per_variable", "r", c="weight_error", data=appraised, **style)  # type: ignore[arg-type]
    if len(rest):
        crosses = ax.scatter(rest["per_variable"], rest["r"], marker="x", s=20, color=GREY)
        ax.legend([crosses], ["Not appraised"], loc="lower left")
    ax.set(xscale="log", ylim=(0, 1.03), xlabel="Samples per variable", ylabel="Reported correlation")
    ax.figure.colorbar(points, ax=ax, label="Expected weight error", location="bottom", aspect=35)
    return ax


@themed
def appraisals(review: "Review") -> Figure:
    """Each CCA's compatible true correlations, above its weight error (Helmer et al. 2020, Figure 6B).

    Parameters
    ----------
    review : from `smcca.planning.appraise_published`.

    Examples
    --------
    >>> import pandas as pd, smcca
    >>> studies = pd.DataFrame({"n": [461], "px": [100], "py": [100], "r": [0.87]})
    >>> figure = smcca.plot.appraisals(smcca.planning.appraise_published(studies))
    """
    ordered = review.appraised.sort_values("weight_error")
    place, named = np.arange(len(ordered)) + 1, len(ordered) <= _MOST_NAMED
    figure, (top, bottom) = panels(2, 1, height=5.4 if named else 4.6, sharex=True)
    top.vlines(place, ordered["r_true_low"], ordered["r_true_high"], color=BLUE, label="Compatible true r")
    top.plot(place, ordered["r"], ".", color=ORANGE, label="Reported r")
    top.set(ylim=(0, 1.03), ylabel="Correlation")
    bottom.vlines(place, ordered["error_low"], ordered["error_high"], color=GREY)
    bottom.plot(place, ordered["weight_error"], ".", color=INK)
    bottom.axhline(review.error, color=ORANGE, linestyle="--", linewidth=1)
    bottom.set(ylim=(0, 1.03), ylabel="Weight error", xlabel="CCAs, by expected weight error")
    if named:
        bottom.set_xticks(place, [label(name, 18) for name in ordered["study"]], rotation=90)
    legend_below(top)
    return figure
