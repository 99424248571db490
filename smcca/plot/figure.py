"""What every plot shares: a figure that carries the theme with it, and shows itself once in a notebook."""

import io
import re
import sys
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from inspect import cleandoc, signature
from typing import Any, ParamSpec

import matplotlib as mpl
import numpy as np
from matplotlib import style, ticker
from matplotlib.axes import Axes
from matplotlib.collections import Collection, QuadMesh
from matplotlib.figure import Figure
from matplotlib.text import Text

from smcca.errors import DataError
from smcca.plot.theme import LITERAL_TEXT, ORANGE, STYLE, WIDTH

P = ParamSpec("P")

_MAX_VECTOR_MARKS = 1_500
_SCREEN_DPI = 110
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_RETURNS = "\n\nReturns\n-------\nmatplotlib.figure.Figure"
_AX_AND_RETURNS = (
    f"\nax : Axes, optional\n    Where to draw, in your own style.{_RETURNS}, or `ax` if it was given"
)

_unshown: list["ThemedFigure"] = []  # made in the notebook cell that is running


def _theme() -> AbstractContextManager[None]:
    return style.context(["default", STYLE])


class ThemedFigure(Figure):
    """A matplotlib figure that pyplot does not hold, and that is saved in the theme."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with _theme():
            super().savefig(*args, **kwargs)

    def _ipython_display_(self) -> None:
        from IPython.display import Image, display

        # The hook holds a message while it shows a cell's result, which should follow the cell's other plots.
        if self in _unshown and getattr(_notebook().displayhook, "msg", None):
            while _unshown[0] is not self:
                _unshown[0]._ipython_display_()
        self.count_as_shown()
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=2 * _SCREEN_DPI)
        display(Image(png.getvalue(), retina=True))

    def count_as_shown(self) -> None:
        if self in _unshown:
            _unshown.remove(self)


def themed(draw: Callable[P, Figure | Axes]) -> Callable[P, Any]:
    """Make a plot function of one that draws on `panel` or `panels`.

    It returns the figure; or, given `ax=`, those axes, which keep their owner's style. Its docstring
    is given both facts, after its other parameters.
    """

    @wraps(draw)
    def plot(*args: P.args, **kwargs: P.kwargs) -> Any:
        if (ax := kwargs.get("ax")) is not None:
            if not isinstance(ax, Axes):
                raise DataError(f"ax is {ax!r:.60}, but must be one matplotlib Axes.")
            theirs = {text: text.get_text() for text in ax.findobj(Text)}
            with mpl.rc_context(LITERAL_TEXT):
                draw(*args, **kwargs)
                _finish(ax)
            for text in ax.findobj(Text):
                if text.get_text() != theirs.get(text):
                    text.set(parse_math=False, usetex=False)
            return ax
        with _theme():
            figure = draw(*args, **kwargs).figure
            for axes in figure.axes:
                _finish(axes)
        if isinstance(figure, ThemedFigure) and figure not in _unshown and (shell := _notebook()):
            _unshown.append(figure)
            shell.events.register("post_execute", _show_the_rest)
        return figure

    shared = _AX_AND_RETURNS if "ax" in signature(draw).parameters else _RETURNS
    plot.__doc__ = cleandoc(draw.__doc__ or "").replace("\n\nExamples\n", f"{shared}\n\nExamples\n")
    return plot


def panels(
    rows: int = 1, columns: int = 1, height: float = 3.2, width: float = WIDTH, **options: Any
) -> tuple[Figure, Any]:
    """A new figure, in inches, with its axes as from `plt.subplots`."""
    figure = ThemedFigure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def panel(ax: Axes | None, height: float = 3.2) -> Axes:
    """The caller's axes, or those of a new figure."""
    return panels(height=height)[1] if ax is None else ax


def legend_below(ax: Axes, *entries: Any, ncols: int = 3) -> None:
    """A legend under the plot, as from `ax.legend`. On the caller's own axes it goes where there is room."""
    marks, names = entries or ax.get_legend_handles_labels()
    # matplotlib 3.9 leaves out a name that starts with _.
    names = ["\N{ZERO WIDTH SPACE}" * name.startswith("_") + name for name in names]
    if isinstance(ax.figure, ThemedFigure):
        ax.figure.legend(marks, names, loc="outside lower center", ncols=ncols)
    else:
        ax.legend(marks, names, fontsize="small")


def svg_text(figure: Figure, synthetic: bool) -> str:
    """The figure as SVG that is the same on every run. A notebook will not show it again."""
    if isinstance(figure, ThemedFigure):
        figure.count_as_shown()
    buffer = io.StringIO()
    with _theme(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the browser draws the text
        if synthetic:
            _stamp(figure)
        unstamped = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        figure.savefig(buffer, format="svg", dpi=200, metadata=unstamped)
    svg = buffer.getvalue()
    svg = re.sub(r' d="[^"]*"', _shorter_path, svg[svg.index("<svg") :])
    return _NOT_IN_XML.sub("", re.sub(r">\n\s+<", ">\n<", svg))


def _notebook() -> Any:
    """The running Jupyter kernel's shell, or None."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") else None


def _show_the_rest() -> None:
    """As with pyplot, the end of a cell shows each figure that the cell made and did not show."""
    while _unshown:
        _unshown[0]._ipython_display_()


def _finish(axes: Axes) -> None:
    _plain_log_ticks(axes)
    for marks in axes.collections:
        if _count_marks(marks) > _MAX_VECTOR_MARKS:
            marks.set_rasterized(True)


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
        engine.set(rect=(0, 0, 1, 1 - 0.18 / figure.get_figheight()))  # type: ignore[call-arg]
    figure.text(0.995, 0.995, "SYNTHETIC DATA", ha="right", va="top", size=9, weight="bold", color=ORANGE)
