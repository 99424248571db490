"""Figures of the participants: who was analysed, what they lack, and their scores."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, LinearSegmentedColormap, ListedColormap

from smcca.analysis.tally import Tally
from smcca.arrays import Floats
from smcca.cohort.checks import together
from smcca.cohort.cohort import Cohort
from smcca.display import SMALLEST_COUNT, number_text
from smcca.errors import DataError
from smcca.plot.figure import panel, themed
from smcca.plot.rows import check_mode
from smcca.plot.sides import checked, side_title, two_sides
from smcca.plot.theme import BLUE, FAINT, GREY, ORANGE, PALE, label

_MOST_POINTS = 10_000  # beyond which a scatter is binned by default
_REACH = 5  # SDs from the mean that the bins cover
_LINE, _PAD = 0.16, 0.07  # inches, in the flow diagram


@themed
def scores(
    analysis: Any,
    mode: int = 1,
    *,
    sides: Sequence[str] | None = None,
    held_out: bool = False,
    binned: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One side's scores against the other's, for the participants who have both.

    The title gives the plain correlation of these scores. It differs from the mode's `r`, which is
    corrected for overfitting and allows for gaps and weights.

    Parameters
    ----------
    analysis : Analysis or Replication
    mode : int
        From 1.
    sides : pair of str, optional
        For a multiset model, the two sets: by default, the most closely linked.
    held_out : bool
        Whether to take each score from a fit that left its participant out.
    binned : bool, optional
        True shows no individual: it shades a grid by the number of participants, and leaves blank each
        cell with fewer than 5. False draws a point for each. By default, more than 10,000 are binned.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=300, px=4, py=3, sigma_u=0.5)
    >>> analysis = smcca.analyse(smcca.Cohort({"brain": data.X, "blood": data.Y}), n_bootstrap=20)
    >>> figure = smcca.plot.scores(analysis, binned=True)
    """
    solution = checked(analysis).model.solution
    check_mode(mode, len(analysis.model.mode_labels))
    values = analysis.scores(held_out).reindex(columns=[f"{side}_{mode}" for side in solution.sides])
    pair = two_sides(analysis, sides, mode, together(values.notna().to_numpy()))
    names = [solution.sides[side] for side in pair]
    x, y = values.iloc[:, list(pair)].dropna().to_numpy().T
    if len(x) < SMALLEST_COUNT:
        raise DataError(
            f"Fewer than {SMALLEST_COUNT} participants have scores for {names[0]} and {names[1]}."
        )
    ax = panel(ax, 4.0)
    if len(x) > _MOST_POINTS if binned is None else binned:
        _bins(ax, x, y)
    else:
        alpha = float(np.clip(20 / math.sqrt(len(x)), 0.05, 0.8))
        ax.scatter(x, y, float(np.clip(500 / math.sqrt(len(x)), 2, 24)), BLUE, alpha=alpha, linewidths=0)
    r = math.nan
    if x.std() and y.std():
        r = np.corrcoef(x, y)[0, 1]
        ends = np.array([-2, 2])  # SDs: the extremes would be two participants' own scores
        ax.plot(x.mean() + ends * x.std(), y.mean() + r * ends * y.std(), color=ORANGE)
    ax.set_title(f"Mode {mode}: {'held-out' if held_out else 'these'} scores correlate at {number_text(r)}")
    for axis, side in zip((ax.xaxis, ax.yaxis), pair, strict=True):
        axis.set_label_text(f"{label(side_title(analysis, side), 34)} (score)")
    return ax


def _bins(ax: Axes, x: Floats, y: Floats) -> None:
    """The grid comes from means and SDs alone, and its shades stand for ranges of counts."""
    step = max(3.6 * len(x) ** -0.28, 0.125)  # SDs: a central cell of 200 participants holds about 20
    grid = step * (np.arange(-math.ceil(_REACH / step), math.ceil(_REACH / step) + 2) - 0.5)
    edges = [values.mean() + grid * (values.std() or 1) for values in (x, y)]
    counts = np.ma.masked_less(np.histogram2d(x, y, edges)[0], SMALLEST_COUNT)
    if not counts.count():
        text = f"No cell of the grid holds {SMALLEST_COUNT} participants."
        ax.text(0.5, 0.9, text, transform=ax.transAxes, ha="center")
        return
    steps = np.outer(10 ** np.arange(8), [SMALLEST_COUNT, 10, 20]).ravel()
    bounds = steps[: max(np.searchsorted(steps, counts.max(), "right") + 1, 3)]
    shades = LinearSegmentedColormap.from_list("counts", ["#CFE5F3", BLUE, "#06283F"])
    rows, columns = (slice(held.min(), held.max() + 1) for held in np.nonzero(~np.ma.getmaskarray(counts)))
    x_edges, y_edges = edges[0][rows.start : rows.stop + 1], edges[1][columns.start : columns.stop + 1]
    mesh = ax.pcolormesh(
        x_edges, y_edges, counts[rows, columns].T, cmap=shades, norm=BoundaryNorm(bounds, 256)
    )
    mesh.set_rasterized(True)
    ax.use_sticky_edges = False
    meaning = f"Participants in a cell (blank: under {SMALLEST_COUNT})"
    ax.figure.colorbar(mesh, ax=ax, label=meaning, format="{x:,.0f}", ticks=bounds, aspect=28, pad=0.02)


@themed
def missingness(cohort: Any, *, ax: Axes | None = None) -> Axes:
    """The common patterns of absent blocks: which blocks each has, and how many participants have it.

    Parameters
    ----------
    cohort : Cohort or Analysis

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=300, px=4, py=3, sigma_u=0.5)
    >>> cohort = smcca.Cohort({"brain": data.X, "blood": data.Y})
    >>> figure = smcca.plot.missingness(cohort)
    """
    patterns = _tally(cohort).patterns
    present, n_blocks, n_shown = patterns.present, len(patterns.blocks), len(patterns.counts)
    pitch = min(0.23, 7 / n_blocks)  # inches for each block; y is in blocks, and the bars stand above 0
    ax = panel(ax, 2.0 + pitch * n_blocks)
    heights = 0.9 / pitch * np.array(patterns.counts) / max(patterns.counts)
    bars = ax.bar(range(n_shown), -heights, 0.78, -0.6, color=[GREY] * len(present) + [PALE])
    for bar, height, text in zip(bars, heights, patterns.texts, strict=True):
        above: dict[str, Any] = {
            "textcoords": "offset points",
            "ha": "center",
            "va": "bottom",
            "rotation": 90 * (n_shown > 5),
        }
        ax.annotate(text, (bar.get_center()[0], -0.6 - height), (0, 3), **above)
    if len(present):
        edges = np.arange(len(present) + 1) - 0.5, np.arange(n_blocks + 1) - 0.5
        style: dict[str, Any] = {"vmin": 0, "vmax": 1, "edgecolor": "white", "linewidth": 9 * pitch}
        ax.pcolormesh(*edges, present.T, cmap=ListedColormap([FAINT, BLUE]), **style)
    if patterns.pooled:
        ax.text(len(present), -0.4, "Others", ha="center", va="top", rotation=90 * (n_shown > 5))
    ax.set_yticks(range(n_blocks), [label(name, 22) for name in patterns.blocks], size=min(9, 60 * pitch))
    ax.set(xticks=[], xlim=(-0.5, max(n_shown, 4) - 0.5), ylim=(max(n_blocks, 2) - 0.5, -0.6 - 1.45 / pitch))
    ax.set_title("Participants by pattern" + " (rounded)" * patterns.rounded)
    ax.set_xlabel("Blue: took part. Pale: the block is absent.")
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


@themed
def flow(analysis: Any, *, ax: Axes | None = None) -> Axes:
    """The flow of participants from the files to the overlap, with the reason for each loss.

    Parameters
    ----------
    analysis : Analysis, Replication or Cohort
        A cohort alone has no sides, so its flow ends with those who are in any block.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=300, px=4, py=3, sigma_u=0.5)
    >>> cohort = smcca.Cohort({"brain": data.X, "blood": data.Y})
    >>> figure = smcca.plot.flow(cohort)
    """
    stages = _tally(analysis).stages
    notes = [
        [
            line
            for why, count in stage.losses
            for line in textwrap.wrap(f"{label(why, 120)} ({_n(count)})", 40)
        ]
        for stage in stages
    ]
    box = 2 * _LINE + 2 * _PAD
    gaps = [len(lines) * _LINE + 4 * _PAD for lines in notes[:-1]]
    height = box * len(stages) + sum(gaps)
    ax = panel(ax, height + 0.12)
    ax.set(xlim=(-0.02, 4.92), ylim=(height + 0.02, -0.02))  # in inches
    ax.set_axis_off()
    arrow = {"arrowstyle": "-|>", "color": GREY, "shrinkA": 0, "shrinkB": 0}
    top, middle = 0.0, 1.15
    for stage, lines, gap in zip(stages, notes, [*gaps, 0.0], strict=True):
        ax.fill_between(
            [0, 2 * middle], top, top + box, facecolor="white" if gap else "#E3F0F8", edgecolor=BLUE
        )
        ax.text(middle, top + _PAD + _LINE / 2, stage.name, ha="center", va="center", weight="bold")
        ax.text(middle, top + box - _PAD - _LINE / 2, _n(stage.count), ha="center", va="center")
        top += box
        if gap:
            ax.annotate("", (middle, top + gap), (middle, top), arrowprops=arrow)
        if lines:
            ax.annotate("", (1.6, top + gap / 2), (middle, top + gap / 2), arrowprops=arrow)
            edges = top + _PAD, top + gap - _PAD
            ax.fill_between([1.6, 4.9], *edges, facecolor="#F5F7F9", edgecolor=GREY, linewidth=0.7)
            for i, line in enumerate(lines):
                ax.text(1.7, top + 2 * _PAD + (i + 0.55) * _LINE, line, va="center")
        top += gap
    return ax


def _n(count: str) -> str:
    """Such as "n = 120", "n < 5" or "n ≈ 120"."""
    return f"n = {count}".replace("= <", "< ").replace("= about", "\N{ALMOST EQUAL TO}")


def _tally(source: Any) -> Tally:
    return Tally.of(source) if isinstance(source, Cohort) else checked(source).counts
