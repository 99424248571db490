"""Plots with a named row for each estimate, in groups under headings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from smcca.arrays import Floats
from smcca.errors import DataError
from smcca.plot.figure import legend_below, panel
from smcca.plot.theme import FAINT, GREY, PALE, label

_NAME_WIDTH = 28  # characters on each of a name's three lines
_PITCH = 0.19  # inches from row to row
_LINE = 0.125  # inches for each further line of a name


def named_rows(
    ax: Axes | None,
    groups: Sequence[tuple[str, Sequence[object]]],
    margin: float = 0.6,
    pitch: float = _PITCH,
) -> tuple[Axes, Floats]:
    """Axes with each group's heading over its names, and the y of every name.

    A new figure has `margin` inches for its title, axis and legend.
    """
    names, at, headings, y = [], [], [], 0.0
    for heading, members in groups:
        if heading:
            headings.append((y + 0.7 * _PITCH / pitch, heading))
            y += 1.3 * _PITCH / pitch
        for member in members:
            names.append(label(member, _NAME_WIDTH, lines=3))
            room = max(1, (_PITCH + _LINE * names[-1].count("\n")) / pitch)
            at.append(y + room / 2)
            y += room
    ax = panel(ax, margin + pitch * (y + 0.2))
    behind = {"facecolor": ax.get_facecolor(), "linewidth": 0, "pad": 1.5}
    for height, heading in headings:
        text = ax.text(0, height, heading, transform=ax.get_yaxis_transform(), va="center", weight="bold")
        text.set_bbox(behind)
    ax.set_yticks(at, names, linespacing=1)
    ax.set_ylim(y + 0.2, 0)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    ax.grid(axis="y", color=FAINT)
    ax.set_axisbelow(True)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    ax.xaxis.set_major_formatter(lambda value, _: f"{round(value, 10) + 0:g}".replace("-", "\N{MINUS SIGN}"))
    return ax, np.array(at)


def intervals(
    ax: Axes,
    at: Floats,
    rows: pd.DataFrame,
    value: str,
    colours: Any,
    filled: Any = None,
    size: float = 26,
    **marks: Any,
) -> None:
    """A point at `value` on a line from `lower` to `upper`. By default it is hollow if that includes zero."""
    if filled is None:
        filled = ~(rows["lower"] * rows["upper"] <= 0)
    ax.hlines(at, rows["lower"], rows["upper"], colors=colours, linewidth=1.6)
    faces = np.where(filled, colours, "white").tolist()
    ax.scatter(rows[value], at, size, faces, edgecolors=colours, linewidths=1.1, zorder=3, **marks)


def rules_between(ax: Axes, at: Floats) -> None:
    """For rows that hold several marks: lines between the rows, in place of those through them."""
    ax.grid(visible=False, axis="y")
    for y in (at[1:] + at[:-1]) / 2:
        ax.axhline(y, color=PALE, linewidth=0.6, zorder=0)


def dot(colour: str) -> Line2D:
    """A mark for a legend."""
    return Line2D([], [], color=colour, marker="o", linestyle="")


def colour_key(ax: Axes, colours: Mapping[str, str]) -> None:
    """A legend of dots, from each name to its colour."""
    if colours:
        legend_below(ax, list(map(dot, colours.values())), [label(name, 24) for name in colours], ncols=2)


def key_height(colours: Mapping[str, str]) -> float:
    """The inches that `colour_key` takes."""
    return 0.1 * bool(colours) + 0.2 * ((len(colours) + 1) // 2)


def of_mode(table: pd.DataFrame, mode: int) -> pd.DataFrame:
    """The rows of a tidy table that are about one mode."""
    check_mode(mode, table["mode"].max())
    return table[table["mode"] == mode]


def check_mode(mode: object, n_modes: int) -> None:
    if not isinstance(mode, int | np.integer) or not 1 <= mode <= n_modes:
        raise DataError(f"mode is {mode!r}, but must be a whole number from 1 to {n_modes}.")
