"""How the result changes with the number of participants (Helmer et al. 2020, Figure 5)."""

from typing import TYPE_CHECKING, Literal

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, NullLocator

from smcca.plot.theme import GREY, INK, PALETTE, panels

if TYPE_CHECKING:
    from smcca.inference.stability import Stability

# Each panel's title, then the column and name of its solid line and of its dashed one.
_PANELS = {
    "Correlation": {"held_out": "held out", "in_sample": "in sample"},
    "Loadings agree": {"x_loading_similarity": "X", "y_loading_similarity": "Y"},
    "Weights agree": {"x_weight_similarity": "X", "y_weight_similarity": "Y"},
    "Weights follow PC 1": {"x_pc1_similarity": "X", "y_pc1_similarity": "Y"},
}
_STYLES: list[Literal["-", "--"]] = ["-", "--"]


def stability_figure(stability: "Stability", n_modes: int = 3) -> Figure:
    """Correlations, agreement between disjoint subsamples, and likeness to the first principal component."""
    curves = stability.curves[stability.curves["mode"] <= n_modes]
    sizes = sorted(set(curves["size"]))
    figure, grid = panels(2, 2, 4.9, sharex=True, gridspec_kw={"wspace": 0.06, "hspace": 0.06})
    for axes, (title, lines) in zip(grid.flat, _PANELS.items(), strict=True):
        for colour, (_, rows) in zip(PALETTE, curves.groupby("mode"), strict=False):
            for column, style in zip(lines, _STYLES, strict=True):
                axes.plot(rows["size"], rows[column], color=colour, linestyle=style, marker="o", markersize=3)
        keys = [Line2D([], [], color=INK, linestyle=style, linewidth=1.2) for style in _STYLES]
        axes.legend(
            keys, lines.values(), ncols=2, loc="lower right", bbox_to_anchor=(1.02, 0.97), columnspacing=1
        )
        axes.set(title=title, xscale="log")
        axes.xaxis.set_major_locator(FixedLocator(sizes, nbins=5))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter("{x:,.0f}")
        if title == "Correlation":
            axes.axhline(0, color=GREY, linewidth=0.8)
        else:
            axes.set(ylim=(0, 1.03), ylabel="Absolute cosine")
    grid[0, 0].set_ylabel("r")
    for axes in grid[1]:
        axes.set_xlabel("Participants in each subsample")
    if len(modes := sorted(set(curves["mode"]))) > 1:
        keys = [Line2D([], [], color=colour, linewidth=3) for colour in PALETTE[: len(modes)]]
        figure.legend(keys, [f"Mode {mode}" for mode in modes], loc="outside lower center", ncols=len(modes))
    return figure
