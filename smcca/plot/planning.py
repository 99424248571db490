"""The planning report's figures, and the tables behind them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

from smcca.analysis.planning.sentences import NAMES
from smcca.planning.experiments import sweep_sizes
from smcca.planning.linear_model import PUBLISHED
from smcca.planning.sample_size import SampleSize
from smcca.plot.theme import BLUE, GREY, INK, ORANGE, panels
from smcca.sweep import Sweep

_OTHER_R_EFFORT = 0.1


def criteria_table(plan: SampleSize) -> pd.DataFrame:
    table = plan.table().rename(index=NAMES, columns={"n": "enrol"})
    return table.rename_axis("criterion")


def curve_sizes(plan: SampleSize) -> list[int]:
    """Numbers enrolled, from well below the first criterion to be met to past the last."""
    fewest = plan.design.enrolment(1.3 * plan.design.fewest)
    needed = [n for n in plan.by_criterion.values() if n and n > fewest] or [fewest]
    return np.unique(np.geomspace(max(min(needed) / 2.5, fewest), 2.2 * max(needed), 10).astype(int)).tolist()


def curves_figure(curves: pd.DataFrame, plan: SampleSize) -> Figure:
    figure, grid = panels(2, 3, height=4.6, sharex=True)
    for axes, (name, title) in zip(grid.flat, NAMES.items(), strict=True):
        target, needed = plan.goal.target(name), plan.by_criterion[name]
        colour = ORANGE if name == plan.binding else BLUE if name in plan.goal.required else GREY
        axes.axhline(target, color=GREY, linewidth=0.8, linestyle="--")
        axes.axvline(plan.n, color=INK, linewidth=0.8, linestyle=":")
        axes.plot(curves.index, curves[name], color=colour)
        if needed and needed >= curves.index[0]:
            axes.plot(needed, target, "o", color=colour)
        top = 1.04 if name == "power" else max(min(1.05 * curves[name].max(), 8 * target), 1.5 * target)
        axes.set(xscale="log", ylim=(min(curves[name].min(), 0), top), title=title)
    if curves.index[-1] < 100 * curves.index[0]:  # the default ticks would crowd these narrow panels
        grid[0, 0].xaxis.set_major_locator(FixedLocator([step * 10**k for k in range(13) for step in (1, 3)]))
    figure.supxlabel("Participants enrolled", size=9.5)
    return figure


def by_correlation(sweep: Sweep, plan: SampleSize, other_r: list[float], seed: int) -> pd.DataFrame:
    """The number to enrol at each true correlation, beside the published lines' for the same overlap."""
    design, others = plan.design, sorted(set(other_r) - {plan.design.r})
    sizes = {design.r: (plan.n, plan.by_criterion["power"])}
    if others:
        found = sweep_sizes(sweep, [replace(design, r=r) for r in others], plan.goal, _OTHER_R_EFFORT, seed)
        sizes |= dict(zip(others, zip(found["n"], found["power"], strict=True), strict=True))
    table = pd.DataFrame.from_dict(sizes, "index", columns=["enrol", "for power alone"]).sort_index()
    for version, models in PUBLISHED.items():
        overlap = models[design.method].predict(table.index, design.p, sum(design.decay))
        table[version] = np.floor(overlap / design.overlap_share)
    return table.astype(float).rename_axis("true r")


def correlation_figure(table: pd.DataFrame, plan: SampleSize, available: int | None) -> Figure:
    figure, axes = panels(height=3)
    axes.plot(table.index, table["enrol"], "o-", color=ORANGE, label="All required criteria")
    axes.plot(table.index, table["for power alone"], "o-", color=BLUE, label="Power alone")
    axes.plot(plan.design.r, plan.n, "o", markersize=11, markerfacecolor="none", color=INK, label="This plan")
    if available:
        axes.axhline(available, color=GREY, linestyle="--", linewidth=1, label=f"{available:,} available")
    axes.set(yscale="log", xlabel="True correlation", ylabel="Participants to enrol")
    axes.legend()
    return figure
