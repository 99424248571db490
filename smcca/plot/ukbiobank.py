"""The figure that sets the ways of handling gaps side by side."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from smcca.analysis.ukbiobank.pairs import Pair
from smcca.plot.theme import BLUE, GREY, ORANGE, label, panels

_COLUMNS = 3


def difference_figure(pairs: Sequence[Pair]) -> Figure:
    """A panel for each pair: every method's held-out correlation less the first's, with its interval."""
    own, *others = pairs[0].comparison.methods
    n_columns = min(len(pairs), _COLUMNS)
    n_rows = math.ceil(len(pairs) / n_columns)
    figure, grid = panels(n_rows, n_columns, n_rows * (0.17 * len(others) + 0.85), sharey=True, squeeze=False)
    at = np.arange(len(others))
    for axes, pair in zip(grid.flat, pairs, strict=False):
        rows = pair.comparison.summary().reindex(others)
        colours = np.where(rows["lower"] * rows["upper"] > 0, ORANGE, BLUE).tolist()
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.hlines(at, rows["lower"], rows["upper"], colors=colours, linewidth=1.3)
        axes.scatter(rows["difference"], at, 14, colours, zorder=3)
        axes.set_title("\nwith ".join(label(name, 22) for name in pair.names), size=9)
        axes.set(ylim=(len(others) - 0.5, -0.5))
        axes.set_yticks(at, others)
        axes.locator_params(axis="x", nbins=3)
        axes.grid(axis="y", color="#ECEFF2")
    for axes in grid.flat[len(pairs) :]:
        axes.set_axis_off()
    figure.supxlabel(f"Held-out correlation, less that of {own}", size=9.5)
    return figure
