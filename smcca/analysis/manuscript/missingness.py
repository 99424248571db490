"""Who lacks which blocks, by pattern and never by participant."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from smcca.analysis.manuscript.masking import Span
from smcca.analysis.manuscript.wording import block_name, counted, series
from smcca.arrays import Bools, Ints
from smcca.cohort.missingness import Missingness
from smcca.data.study import Study
from smcca.plot.theme import BLUE, GREY, label, panels
from smcca.tables import SMALLEST_COUNT, count_text

BLOCK_DIGITS = {"Block absent": ".0%", "Cells missing": ".1%"}  # for `Report.table`

_MOST_PATTERNS = 12
_PREDICTABLE = 0.65  # AUC


@dataclass(frozen=True)
class _Patterns:
    present: Bools  # (patterns, blocks), commonest first
    counts: Ints
    shown: int  # the rest are pooled

    @classmethod
    def of(cls, found: Missingness) -> "_Patterns":
        """Rare patterns are pooled, with the next rarest until the pool is itself large enough to show."""
        counts = found.patterns.iloc[:, -1].to_numpy()
        shown = int((counts >= SMALLEST_COUNT).sum())
        if len(counts) > _MOST_PATTERNS + 1:
            shown = min(shown, _MOST_PATTERNS)
        while shown and 0 < counts[shown:].sum() < SMALLEST_COUNT:
            shown -= 1
        return cls(found.patterns.iloc[:, :-1].to_numpy(bool), counts, shown)

    def took_part(self, block: int) -> Span:
        """A block's count, as a range where the patterns shown would otherwise give away a small one."""
        has, counts, shown = self.present[:, block], self.counts, self.shown
        known, pool = int(counts[:shown] @ has[:shown]), int(counts[shown:].sum())
        inside = int(counts[shown:] @ has[shown:])
        outside = Span.of(pool - inside)
        return Span(known, known) + (Span.of(inside) if outside.exact else outside.taken_from(pool))


def block_table(study: Study, found: Missingness) -> pd.DataFrame:
    """A row for each block. `found` is from `describe_missingness`."""
    patterns, rates = _Patterns.of(found), found.rates
    spans = [patterns.took_part(block) for block in range(len(rates))]
    table = pd.DataFrame(
        {
            "Block": [block_name(study, name) for name in rates.index],
            "Variables": rates["variables"].to_numpy(),
            "Took part": list(map(str, spans)),
            "Block absent": [round(1 - (span.low + span.high) / 2 / found.n, 2) for span in spans],
            "Cells missing": rates["cell_rate"].to_numpy().round(3),
            "AUC of absence": rates["auc"].to_numpy().round(3),
        }
    )
    return table.dropna(axis="columns", how="all")


def absence_text(study: Study, found: Missingness) -> str:
    """How much is absent, and whether the confounds say who."""
    rates = found.rates
    if not rates["block_rate"].any():
        return "Everyone took part in every block."
    name = block_name(study, rates["block_rate"].idxmax())
    rate = block_table(study, found)["Block absent"].max()
    text = (
        f"The block most often absent is {name}, in {f'{rate:.0%}' if rate else 'under 1%'} of participants."
    )
    if predicted := [block_name(study, block) for block in rates.index[rates["auc"] >= _PREDICTABLE]]:
        text += f" The confounds predict who lacks {series(predicted, 4)}, so complete cases are not typical."
    return text


def pattern_table(study: Study, found: Missingness) -> pd.DataFrame:
    """The numbers behind `pattern_figure`."""
    patterns = _Patterns.of(found)
    names = np.array([block_name(study, name) for name in found.rates.index], dtype=object)
    rows = [
        ("; ".join(names[~has]) or "None", count)
        for has, count in zip(patterns.present[: patterns.shown], patterns.counts, strict=False)
    ]
    if len(rest := patterns.counts[patterns.shown :]):
        rows.append((_pool_name(patterns), rest.sum()))
    return pd.DataFrame(
        [(absent, count_text(n)) for absent, n in rows], columns=["Blocks absent", "Participants"]
    )


def _pool_name(patterns: _Patterns) -> str:
    rest = len(patterns.counts) - patterns.shown
    return counted(rest, "rarer pattern") if rest > _MOST_PATTERNS else "Rarer patterns"


def pattern_figure(study: Study, found: Missingness) -> Figure:
    """A column for each common pattern: how many have it above, and which blocks it has below."""
    patterns = _Patterns.of(found)
    present, rest = patterns.present[: patterns.shown], patterns.counts[patterns.shown :]
    counts = [*patterns.counts[: patterns.shown], *([rest.sum()] if len(rest) else [])]
    n_blocks = patterns.present.shape[1]
    heights = [1.25, min(0.23 * n_blocks, 7) + 0.1]
    figure, (above, below) = panels(2, 1, sum(heights) + 0.35, sharex=True, height_ratios=heights)

    bars = above.bar(range(len(counts)), counts, 0.78, color=[BLUE] * len(present) + [GREY], linewidth=0)
    above.bar_label(bars, list(map(count_text, counts)), padding=2, size=8.5)
    above.set(yticks=[], ylim=(0, 1.2 * max(counts)), xlim=(-0.5, max(len(counts), 6) - 0.5))
    above.set_title("Participants with each pattern")
    if len(present):
        edges = np.arange(len(present) + 1) - 0.5, np.arange(n_blocks + 1) - 0.5
        colours = ListedColormap(["#ECEFF2", BLUE])
        below.pcolormesh(*edges, present.T, cmap=colours, vmin=0, vmax=1, edgecolor="white", linewidth=2.5)
    if len(rest):
        below.text(len(present), (n_blocks - 1) / 2, "all\nothers", ha="center", va="center", size=8.5)
    names = [label(block_name(study, name), 30) for name in found.rates.index]
    below.set_yticks(range(n_blocks), names, size=min(8.5, 400 / n_blocks))
    below.set(
        xticks=[], ylim=(n_blocks - 0.5, -0.5), xlabel="Blue: took part. Pale: the whole block is absent."
    )
    for axes in (above, below):
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
    return figure
