"""Figures of whether the modes are real and how large they are."""

import math
import textwrap

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from smcca.analysis.analysis import Analysis
from smcca.inference.significance import Significance
from smcca.plot.theme import BLUE, GREY, INK, ORANGE, panels
from smcca.tables import p_text

_MOST_NULLS = 6
_MOST_SIZES = 20
_APART = {"wspace": 0.08}


def null_figure(test: Significance) -> Figure:
    """For each mode, the observed statistic beside a histogram of the resampled ones."""
    k = min(len(test.p_values), _MOST_NULLS)
    rows, columns = math.ceil(k / 3), min(k, 3)
    figure, grid = panels(rows, columns, 0.35 + 1.65 * rows, squeeze=False, sharex=True, gridspec_kw=_APART)
    for mode, axes in enumerate(grid.flat):
        if mode >= k:
            axes.set_axis_off()
            continue
        axes.stairs(*np.histogram(test.null[:, mode], 24), fill=True, color=GREY, label="Sides unrelated")
        axes.axvline(test.observed[mode], color=BLUE, linewidth=2, label="Observed")
        axes.set(title=f"Mode {mode + 1}: {p_text(test.p_values[mode])}", yticks=[])
        axes.spines["left"].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.tick_params(labelbottom=True)
        if mode + columns >= k:
            axes.set_xlabel(textwrap.fill(test.statistic[:1].upper() + test.statistic[1:], 30))
    grid[0, 0].set_xlim(left=min(0, test.null[:, :k].min(), test.observed[:k].min()))
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def size_figure(analysis: Analysis) -> Figure:
    """For each mode, its in-sample and held-out correlations, each over what noise gives."""
    held_out, k = analysis.held_out, min(len(analysis.modes), _MOST_SIZES)
    at = np.arange(1, k + 1)
    folds = held_out.folds[held_out.folds["mode"] <= k]
    figure, (inside, outside) = panels(1, 2, 1.2 + 0.3 * k, sharex=True, sharey=True, gridspec_kw=_APART)
    band = {"height": 0.5, "color": "#D8DDE3", "linewidth": 0}
    inside.barh(at, analysis.noise[:k], **band, label="What noise gives")
    inside.plot(analysis.model.correlations_[:k], at, "o", color=ORANGE, markersize=7)
    outside.barh(at, 2 * held_out.noise[:k], left=-held_out.noise[:k], **band)
    outside.plot(
        folds["held_out"], folds["mode"], "|", color=INK, markersize=11, markeredgewidth=0.8, label="One fold"
    )
    outside.plot(held_out.correlations[:k], at, "o", color=BLUE, markersize=7, label="Mean of folds")
    for axes, title in ((inside, "In sample"), (outside, "Held out")):
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set(title=title, xlabel="Correlation")
        axes.spines["left"].set_visible(False)
        axes.tick_params(axis="y", length=0)
    inside.set_yticks(at, [f"Mode {mode}" for mode in at])
    inside.set_ylim(k + 0.55, 0.45)
    figure.legend(loc="outside lower center", ncols=3)
    return figure
