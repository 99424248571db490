"""One look for every figure, and its conversion to SVG that is the same on every run."""

import io
import re
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import seaborn as sns
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.collections import Collection, QuadMesh
from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with any common colour-blindness can tell apart.
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
AMBER, SKY, INK, GREY = "#E69F00", "#56B4E9", "#222222", "#8C8C8C"
PALETTE = [BLUE, ORANGE, GREEN, PINK, AMBER, SKY, INK, GREY]
SEQUENTIAL = "mako_r"
DIVERGING = "vlag"
WIDTH = 8.0  # inches: the width of the page's text

_MAX_VECTOR_MARKS = 1_500
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_STYLE = {
    "axes.edgecolor": "#555555",
    "axes.linewidth": 0.8,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.labelsize": 9.5,
    "figure.constrained_layout.use": True,
    "figure.figsize": (WIDTH, 3.2),
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],  # the first comes with matplotlib
    "font.size": 9,
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "legend.title_fontsize": 9,
    "lines.linewidth": 1.6,
    "savefig.bbox": "standard",
    "svg.fonttype": "none",  # text stays editable, and files small
    "svg.hashsalt": "smcca",
    "text.parse_math": False,  # a variable may be named with dollar signs
    "text.usetex": False,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
}


def use_theme() -> None:
    sns.set_theme(context="paper", style="ticks", palette=PALETTE, rc=_STYLE)


def panels(rows: int = 1, columns: int = 1, height: float = 3.2, **options: Any) -> tuple[Figure, Any]:
    """A figure as wide as the page and `height` inches tall, with its axes as from `plt.subplots`."""
    use_theme()
    figure = Figure(figsize=(WIDTH, height))
    return figure, figure.subplots(rows, columns, **options)


def label(text: object, width: int = 44) -> str:
    """A user's name for a tick or a legend. matplotlib would leave one that starts with _ out of a legend."""
    name = str(text)
    if len(name) > width:  # long names often differ only at their ends
        name = f"{name[: width - 13]}\N{HORIZONTAL ELLIPSIS}{name[-12:]}"
    return f"\N{ZERO WIDTH SPACE}{name}" if name.startswith("_") else name


def svg_text(figure: Figure, synthetic: bool) -> str:
    """Render and close the figure."""
    for axes in figure.axes:
        _plain_log_ticks(axes)
        for marks in axes.collections:
            if _count_marks(marks) > _MAX_VECTOR_MARKS:
                marks.set_rasterized(True)
    if synthetic:
        _stamp(figure)
    buffer = io.StringIO()
    figure.savefig(
        buffer, format="svg", dpi=170, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
    )
    plt.close(figure)
    svg = buffer.getvalue()
    svg = re.sub(r' d="[^"]*"', _shorter_path, svg[svg.index("<svg") :])
    return _NOT_IN_XML.sub("", re.sub(r">\n\s+<", ">\n<", svg))


def _shorter_path(path: re.Match[str]) -> str:
    """A hundredth of a point is finer than any printer."""
    return re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", path[0]))


def _count_marks(marks: Collection) -> int:
    if isinstance(marks, QuadMesh):
        return np.size(marks.get_coordinates()) // 2
    return max(len(marks.get_paths()), len(marks.get_offsets()))  # type: ignore[arg-type]


def _plain_log_ticks(axes: Axes) -> None:
    """The default labels of a log axis are mathtext, which is switched off."""
    for axis in (axes.xaxis, axes.yaxis):
        if not isinstance(axis.get_major_formatter(), ticker.LogFormatterMathtext):
            continue
        axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if abs(value) >= 1000 else f"{value:g}")
        axis.set_minor_formatter(ticker.NullFormatter())
        low, high = sorted(axis.get_view_interval())
        if (
            axis.get_scale() == "log"
            and high < 40 * low
            and isinstance(axis.major.locator, ticker.LogLocator)
        ):
            axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))


def _stamp(figure: Figure) -> None:
    engine = figure.get_layout_engine()
    if engine is not None and "rect" in engine.get():
        engine.set(rect=(0, 0, 1, 1 - 0.16 / figure.get_figheight()))  # type: ignore[call-arg]
    figure.text(0.995, 0.995, "SYNTHETIC DATA", ha="right", va="top", size=8, weight="bold", color=ORANGE)
