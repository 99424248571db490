"""Figures of the simulation study."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from smcca.plot.theme import BLUE, GREY, INK, ORANGE, panels
from smcca.simulation.paired import Comparison
from smcca.simulation.variants import OURS, PROPOSED

_ROW = 0.2  # inches for each row of a figure
_SETTING_AXIS = "Absent from X, cells missing, shared SD"
_FAMILIES = {"This package": BLUE, "Proposed by the paper": ORANGE, "Others in the paper": GREY}


def score_grid(table: pd.DataFrame) -> Figure:
    """Settings by methods, shaded by the shortfall from each row's best, which is in bold."""
    figure, axes = panels(height=1.9 + _ROW * len(table))
    shortfall = table.rsub(table.max(axis="columns"), axis="index")
    sns.heatmap(
        shortfall.to_numpy(),
        annot=table.to_numpy(),
        fmt=".3f",
        annot_kws={"size": 7.5},
        cmap=sns.light_palette(ORANGE, as_cmap=True),
        vmin=0,
        vmax=0.15,
        xticklabels=[name.replace(":", "\n") for name in table.columns],
        yticklabels=_setting_labels(table.index),
        cbar_kws={"label": "Shortfall from the row's best", "extend": "max", "location": "bottom"}
        | {"fraction": 0.3 / figure.get_figheight(), "shrink": 0.4, "pad": 0.02},
        ax=axes,
    )
    for text in axes.texts:
        x, y = text.get_position()
        text.set(color=INK, weight="bold" if shortfall.iloc[int(y), int(x)] == 0 else "normal")
    for edge in np.flatnonzero(np.diff(table.index.get_level_values(0))):
        axes.axhline(edge + 1, color="white", linewidth=3)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.tick_params(axis="x", labelrotation=90)
    axes.tick_params(axis="y", labelrotation=0)
    axes.set_ylabel(_SETTING_AXIS)
    return figure


def lead_intervals(reference: str, leads: pd.DataFrame) -> Figure:
    figure, axes = panels(height=0.9 + _ROW * len(leads))
    rows = np.arange(len(leads))
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.hlines(rows, leads["lower"], leads["upper"], color=BLUE, linewidth=1.2)
    axes.plot(leads["lead"], rows, "o", color=BLUE, markersize=4)
    axes.set(
        xlabel=f"Lead of {reference} in relative score", ylabel=_SETTING_AXIS, ylim=(len(rows) - 0.5, -0.5)
    )
    axes.set_yticks(rows, _setting_labels(leads.index))
    rivals = axes.secondary_yaxis("right")
    rivals.set_ticks(rows, leads["best other"].tolist())
    rivals.set_ylabel("Best other method")
    return figure


def times(draws: pd.DataFrame) -> Figure:
    seconds = draws.groupby("method")["seconds"].median().dropna().sort_values()
    figure, axes = panels(height=0.8 + _ROW * len(seconds))
    table = seconds.reset_index().assign(family=[_family(name) for name in seconds.index])
    sns.scatterplot(table, x="seconds", y="method", hue="family", palette=_FAMILIES, s=45, ax=axes)
    axes.set(
        xscale="log", xlabel="Seconds for one fit, on one core", ylabel="", ylim=(len(table) - 0.5, -0.5)
    )
    axes.grid(axis="y", color="#EEEEEE")
    axes.legend(loc="upper right")
    return figure


def covariance_errors(study: Comparison) -> Figure:
    draws = study.draws.assign(rate=study.draws["p_um"].map(lambda rate: f"{100 * rate:g}%"))
    figure, pair = panels(1, 2, height=1.2 + _ROW * len(study.methods), sharey=True)
    titles = {"covariance_error": "All covariances", "cross_error": "Between X and Y"}
    for axes, (measure, title) in zip(pair, titles.items(), strict=True):
        means = draws.groupby(["method", "rate"], sort=False)[measure].mean().reset_index()
        legend = axes is pair[1]
        sns.scatterplot(means, x=measure, y="method", hue="rate", style="rate", s=36, legend=legend, ax=axes)
        axes.set(title=title, xlabel="Root mean square error", ylabel="", xlim=(0, None))
        axes.grid(axis="y", color="#EEEEEE")
        axes.locator_params(axis="x", nbins=4)
    sns.move_legend(pair[1], "upper left", bbox_to_anchor=(1, 1), title="Cells missing")
    return figure


def _setting_labels(index: pd.Index) -> list[str]:
    return [f"{100 * p_sm:g}%, {100 * p_um:g}%, {sigma_u:g}" for p_sm, p_um, sigma_u in index]


def _family(method: str) -> str:
    return list(_FAMILIES)[0 if method in OURS else 1 if method in PROPOSED else 2]
