"""Each variable's loadings and weights, as one long table and a figure for each mode."""

import math
import textwrap
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from smcca.analysis.manuscript.wording import block_name, side_names, variable_name
from smcca.data.study import Study
from smcca.models.base import Model
from smcca.plot.theme import GREY, PALETTE, label, panels

if TYPE_CHECKING:
    from smcca.inference.bootstrap import Bootstrap

_NAME_WIDTH = 34  # characters on each of a name's two lines


def loadings_table(study: Study, model: Model, draws: "Bootstrap | None" = None) -> pd.DataFrame:
    """A row for each mode and variable; within a mode and side, the largest loading comes first."""
    solution = model.solution
    blocks, columns = zip(*solution.scorer.steps.variables(), strict=True)
    values = {"loading": solution.modes.loadings}
    weights = {"weight": solution.modes.weights}
    if draws is not None:
        for end in ("lower", "upper"):
            values[end] = np.vstack([getattr(draws, f"{side}_loadings_{end}") for side in "xy"])
            weights[f"weight {end}"] = np.vstack([getattr(draws, f"{side}_weights_{end}") for side in "xy"])
    values |= {"cross-loading": solution.modes.cross_loadings} | weights
    described = pd.DataFrame(
        {
            "side": np.array(side_names(study, model), dtype=object)[solution.side],
            "block": [block_name(study, block) for block in blocks],
            "variable": list(map(str, columns)),
            "label": [variable_name(study, column) for column in columns],
        }
    )
    parts = []
    for k, mode in enumerate(model.mode_labels):
        part = described.assign(**{name: array[:, k] for name, array in values.items()})
        part.insert(0, "mode", mode)
        parts.append(part.iloc[np.lexsort([-np.abs(part["loading"]).round(9), solution.side])])
    return pd.concat(parts, ignore_index=True)


def loadings_figure(table: pd.DataFrame, mode: int, top: int = 10) -> Figure:
    """A panel for each side, with its `top` loadings from `loadings_table`, coloured by block."""
    of_mode = table[table["mode"] == mode]
    sides = {side: rows for side, rows in of_mode.groupby("side", sort=False)}
    top = top if len(sides) == 2 else min(top, 6)
    n_rows, longest = math.ceil(len(sides) / 2), min(top, max(map(len, sides.values())))
    shown = pd.concat([rows.head(top) for rows in sides.values()])
    # Sorted within each side, so that a block keeps its colour from mode to mode.
    blocks = [block for rows in sides.values() for block in sorted(set(rows["block"]))]
    by_block = len(sides) < len(blocks) <= len(PALETTE)
    keys = blocks if by_block else list(sides)
    colours = {key: PALETTE[i % len(PALETTE)] for i, key in enumerate(keys)}
    legend = [block for block in blocks if by_block and block in set(shown["block"])]
    pitch = 0.32 if shown["label"].str.len().max() > _NAME_WIDTH else 0.215
    height = n_rows * (pitch * longest + 0.85) + 0.22 * math.ceil(len(legend) / 3)
    figure, grid = panels(n_rows, 2, height, squeeze=False, gridspec_kw={"wspace": 0.06})
    for axes, (side, rows) in zip(grid.flat, sides.items(), strict=False):
        best = rows.head(top)
        _draw_side(axes, best, [colours[key] for key in best["block" if by_block else "side"]], longest)
        own = rows["block"].unique()
        title = f"{side}: {own[0]}" if len(own) == 1 and own[0] != side else side
        axes.set_title(label(title, 24))
        axes.set_xlabel("Loading" if len(best) == len(rows) else f"Loading (top {top} of {len(rows):,})")
    for axes in grid.flat[len(sides) :]:
        axes.set_axis_off()
    if legend:
        marks = [Line2D([], [], color=colours[block], marker="o", linestyle="") for block in legend]
        names = [label(block, 24) for block in legend]
        figure.legend(
            marks,
            names,
            loc="outside lower center",
            ncols=4 if len(legend) in (4, 7, 8) else 3,
            handletextpad=0.1,
        )
    return figure


def _draw_side(axes: Axes, rows: pd.DataFrame, colours: list[str], slots: int) -> None:
    at, faces = np.arange(len(rows)), colours
    axes.axvline(0, color=GREY, linewidth=0.8)
    if "lower" in rows:
        axes.hlines(at, rows["lower"], rows["upper"], colors=colours, linewidth=1.8)
        faces = np.where(rows["lower"] * rows["upper"] > 0, colours, "white").tolist()
    else:
        axes.hlines(at, 0, rows["loading"], colors=colours, linewidth=5, alpha=0.3)
    axes.scatter(rows["loading"], at, 26, faces, edgecolors=colours, linewidths=1.1, zorder=3, clip_on=False)
    shared = rows["label"].duplicated(keep=False)
    names = rows["label"].mask(shared, rows["label"] + " (" + rows["block"] + ")")
    axes.set_yticks(at, list(map(_wrapped, names)), linespacing=1)
    axes.set(xlim=(-1.03, 1.03), xticks=[-1, -0.5, 0, 0.5, 1], ylim=(slots - 0.4, -0.6))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(axis="y", color="#ECEFF2")
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)


def _wrapped(name: str) -> str:
    """On two lines at most. Long names often differ only at their ends, so the middle is cut first."""
    lines = textwrap.wrap(name, _NAME_WIDTH) or [""]
    return "\n".join([lines[0], label(" ".join(lines[1:]), _NAME_WIDTH + 2)]).rstrip()
