"""Names beside points, placed so that they do not overlap."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.text import Text

from smcca.arrays import Floats
from smcca.plot.theme import GREY, label

_GAP = 2.0  # points, around each name and marker
_STEPS = np.linspace(0, 1, 70)


def call_out(ax: Axes, points: Floats, names: Sequence[object], colours: Sequence[str]) -> None:
    """Put each name in the free place nearest its point, in turn. One that fits nowhere is left out.

    Call this last: it measures the axes as they will be laid out.
    """
    figure = ax.figure
    figure.draw_without_rendering()  # type: ignore[union-attr]
    box, gap = ax.get_window_extent(), _GAP * figure.dpi / 72
    targets = ax.transData.transform(np.reshape(points, (-1, 2)))
    places = box.p0 + np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2) * box.size
    taken = [(target, np.full(2, gap)) for target in targets]
    for point, target, name, colour in zip(points, targets, names, colours, strict=True):
        text = label(name, 24)
        half = np.array(Text(text=text, figure=figure).get_window_extent().size) / 2 + gap / 2
        free = ((places - half >= box.p0) & (places + half <= box.p1)).all(axis=1)
        for centre, reach in taken:
            free &= (np.abs(places - centre) > half + reach).any(axis=1)
        if not free.any():
            continue
        # The distance to the name's edge; then, among near ties, to its centre.
        apart = np.abs(places[free] - target)
        cost = np.hypot(*np.maximum(apart - half, 0).T) + 0.05 * np.hypot(*apart.T) + 0.2 * apart[:, 1]
        place = places[free][np.argmin(cost)]
        taken.append((place, half))
        edge = np.clip((target - place) / half / 2 + 0.5, 0, 1)
        line = {
            "arrowstyle": "-",
            "color": GREY,
            "linewidth": 0.5,
            "relpos": edge,
            "shrinkA": 0,
            "shrinkB": 3,
        }
        ax.annotate(
            text,
            point,
            tuple(ax.transData.inverted().transform(place)),
            ha="center",
            va="center",
            color=0.75 * np.array(to_rgb(colour)),  # the paler colours are too faint for text
            bbox={"facecolor": ax.get_facecolor(), "alpha": 0.75, "linewidth": 0, "pad": 0.5},
            arrowprops=line,
            in_layout=False,
            zorder=5,
        )
