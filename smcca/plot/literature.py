"""The literature report's figures and sentences."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from smcca.planning.appraisal import expected_correlations
from smcca.plot.theme import BLUE, GREY, INK, ORANGE, label, panels

CURVE_VARIABLES = 64  # a side

_TRUE_R = (0, 0.3, 0.5, 0.7)
_MOST_NAMED = 25


def correlation_figure(studies: pd.DataFrame, seed: int) -> Figure:
    """The paper's Figure 6A."""
    figure, axes = panels(height=4.2)
    ratios = np.geomspace(1.05, max(100, 1.3 * studies["per_variable"].max()), 24)
    sizes = np.round(ratios * 2 * CURVE_VARIABLES).astype(int).tolist()
    curves = expected_correlations(CURVE_VARIABLES, CURVE_VARIABLES, sizes, _TRUE_R, seed)
    for r, curve in zip(_TRUE_R, curves.T, strict=True):
        axes.plot(
            ratios, curve, color=GREY if r else INK, linewidth=1, linestyle="-" if r else "--", zorder=1
        )
        text = f"true r = {r}" if r else "noise alone"
        axes.annotate(text, (ratios[-1], curve[-1]), (4, 0), textcoords="offset points", va="center")
    points = axes.scatter(
        *(studies[name] for name in ("per_variable", "r")),
        c=studies["weight_error"],
        cmap="viridis_r",
        vmin=0,
        vmax=1,
        s=30,
        edgecolor=INK,
        linewidth=0.4,
    )
    rest = studies[studies["weight_error"].isna()]
    if len(rest):
        axes.scatter(rest["per_variable"], rest["r"], marker="x", s=20, color=GREY, label="Not appraised")
        axes.legend(loc="lower left")
    axes.set(xscale="log", ylim=(0, 1.03), xlabel="Samples per variable", ylabel="Reported correlation")
    figure.colorbar(points, ax=axes, label="Expected weight error", aspect=30)
    return figure


def range_figure(appraised: pd.DataFrame, error: float) -> Figure:
    """The paper's Figure 6B, with the compatible true correlations above it."""
    ordered = appraised.sort_values("weight_error")
    place, named = np.arange(len(ordered)) + 1, len(ordered) <= _MOST_NAMED
    figure, (top, bottom) = panels(2, 1, height=5.6 if named else 4.8, sharex=True)
    top.vlines(place, ordered["r_true_low"], ordered["r_true_high"], color=BLUE, label="Compatible true r")
    top.plot(place, ordered["r"], ".", color=ORANGE, label="Reported r")
    top.set(ylim=(0, 1.15), yticks=np.linspace(0, 1, 6), ylabel="Correlation")
    top.legend(ncols=2, loc="upper right")
    bottom.vlines(place, ordered["error_low"], ordered["error_high"], color=GREY)
    bottom.plot(place, ordered["weight_error"], ".", color=INK)
    bottom.axhline(error, color=ORANGE, linestyle="--", linewidth=1)
    bottom.set(ylim=(0, 1.03), ylabel="Weight error", xlabel="CCAs, by expected weight error")
    if named:
        bottom.set_xticks(place, [label(name, 24) for name in ordered["study"]], rotation=40, ha="right")
    return figure


def size_sentence(studies: pd.DataFrame, r_squared: float) -> str:
    ratios = studies["per_variable"].dropna()
    return (
        f"Samples per variable alone explain {r_squared:.0%} of the variance in {len(ratios):,} reported "
        f"correlations (R\N{SUPERSCRIPT TWO} = {r_squared:.2f}, on log scales). The median study has "
        f"{ratios.median():.1f} samples per variable."
    )


def stability_sentence(appraised: pd.DataFrame, error: float) -> str:
    stable = (appraised["weight_error"] <= error).sum()
    return (
        f"{stable:,} of the {len(appraised):,} that can be appraised {'has' if stable == 1 else 'have'} an "
        f"expected weight error of {error:g} or less. The median is "
        f"{appraised['weight_error'].median():.2f}, where 0 is perfect and 1 is unrelated to the truth."
    )


def truth_sentence(appraised: pd.DataFrame) -> str:
    null = (appraised["r_true_low"] == 0).sum()
    return (
        f"{null:,} of {len(appraised):,} {'is' if null == 1 else 'are'} compatible with no "
        f"association at all. The median reported correlation is {appraised['r'].median():.2f}; noise "
        f"alone would give a median of {appraised['noise_r'].median():.2f} at the same sizes."
    )


def readable(studies: pd.DataFrame) -> pd.DataFrame:
    """The appraisals under headings for a reader."""
    names = {
        "p_value": "p",
        "r_true_low": "true r from",
        "r_true_high": "true r to",
        "error_low": "error from",
        "error_high": "error to",
    }
    return studies.rename(columns=lambda name: names.get(name, name.replace("_", " ")))
