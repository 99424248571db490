"""Read back what a figure draws."""

from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.text import Text


def marks(ax, kind):
    return [each for each in ax.collections if type(each) is kind]


def points(ax):
    return np.vstack([each.get_offsets() for each in marks(ax, PathCollection)])


def names(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def forest(ax):
    """A row for each point: its value and interval, the name beside it, and whether it is hollow."""
    x, y = points(ax).T
    ends = np.vstack([np.array(each.get_segments())[:, :, 0] for each in marks(ax, LineCollection)])
    faces = np.vstack([each.get_facecolors() for each in marks(ax, PathCollection)])
    beside = np.array(names(ax.yaxis))[np.abs(y[:, None] - ax.get_yticks()).argmin(axis=1)]
    return pd.DataFrame(
        {
            "name": beside,
            "x": x,
            "lower": ends[:, 0],
            "upper": ends[:, 1],
            "hollow": faces[:, :3].min(axis=1) == 1,
        }
    )


def assert_draws(drawn, table, value):
    np.testing.assert_allclose(drawn[["x", "lower", "upper"]], table[[value, "lower", "upper"]].astype(float))


def text_faults(figure):
    """Text that runs off the figure, or over other text."""
    figure.draw_without_rendering()
    hidden = {
        tick.label1
        for ax in figure.axes
        for axis in (ax.xaxis, ax.yaxis)
        for tick in axis.majorTicks + axis.minorTicks
    }
    hidden -= {
        tick.label1
        for ax in figure.axes
        if ax.axison
        for axis in (ax.xaxis, ax.yaxis)
        for tick in axis._update_ticks()
    }
    texts = [
        text
        for text in dict.fromkeys(figure.findobj(Text))
        if text.get_visible() and text.get_text() and text not in hidden
    ]
    boxes = [(text.get_text(), Text.get_window_extent(text).padded(-1)) for text in texts]
    clipped = [
        name for name, box in boxes if not all(figure.bbox.contains(*corner) for corner in box.corners())
    ]
    return clipped + [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)]
