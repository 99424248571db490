"""The flow of participants from the files to the overlap, as a table and as a diagram."""

import textwrap
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure

from smcca.analysis.manuscript.masking import Span, partition
from smcca.analysis.manuscript.wording import block_name, variable_name
from smcca.cohort.prepare import Counts
from smcca.data.study import Study
from smcca.plot.theme import BLUE, GREY, INK, panels
from smcca.tables import masked

_LINE = 0.17  # inches
_PAD = 0.08


@dataclass(frozen=True)
class Stage:
    name: str
    count: Span
    losses: list[tuple[str, Span]]  # on the way to the next stage


@dataclass(frozen=True)
class Flow:
    """Its last three stages are those enrolled, those analysed and the overlap."""

    stages: list[Stage]

    @property
    def enrolled(self) -> Span:
        return self.stages[-3].count

    @property
    def analysed(self) -> Span:
        return self.stages[-2].count

    @property
    def overlap(self) -> Span:
        return self.stages[-1].count

    def table(self) -> pd.DataFrame:
        rows = []
        for stage in self.stages:
            rows.append((stage.name, "", str(stage.count)))
            rows += [("", reason, str(count)) for reason, count in stage.losses]
        return pd.DataFrame(rows, columns=["Stage", "Left out of the next stage", "Participants"])


def participant_flow(study: Study, counts: Counts, n_sides: int = 2) -> Flow:
    """`counts` is a fitted model's. Anyone in the study who is in none of its tables has no block."""
    ledger = study.ledger[study.ledger["unit"] == "participants"]
    filtered = dict(zip(ledger["reason"], ledger["count"], strict=True))
    enrolled = study.n_listed - sum(filtered.values())
    steps = {
        "Listed in the files": filtered,
        "Enrolled": {
            "In none of the blocks": counts.no_block + enrolled - counts.enrolled,
            "Missing a confound": counts.missing_confound,
            "Lacking a block": counts.incomplete_blocks,
        },
        "Analysed": {"One side only": counts.analysed - counts.overlap},
    }
    name = f"Overlap: {'both sides' if n_sides == 2 else 'two or more sets'}"
    stages = [Stage(name, Span(counts.overlap, counts.overlap), [])]
    for name, losses in reversed(steps.items()):
        if losses:
            parts, total = partition(list(losses.values()))
            shown = [(reason, part) for reason, part in zip(losses, parts, strict=True) if part.high]
            stages.insert(0, Stage(name, stages[0].count + total, shown))
    return Flow(stages)


def totals(counts: Counts) -> dict[str, int | str]:
    """The entry `n` of results.json."""
    return {name: masked(getattr(counts, name)) for name in ("enrolled", "analysed", "overlap")}


def left_out_table(study: Study, dropped: pd.DataFrame) -> pd.DataFrame:
    """Rows, columns and cells that reading left out, then the variables in a model's `dropped_`."""
    ledger = study.ledger[study.ledger["unit"] != "participants"]
    rows = [
        (
            block_name(study, source),
            f"{unit.capitalize()}: {count if unit == 'columns' else masked(count)}",
            why,
        )
        for source, unit, count, why in ledger.itertuples(index=False)
    ]
    rows += [
        (block_name(study, block), variable_name(study, variable), why[:1].upper() + why[1:])
        for block, variable, why in dropped.itertuples(index=False)
    ]
    return pd.DataFrame(rows, columns=["From", "Left out", "Why"])


def _n(count: Span) -> str:
    return f"n = {count}".replace("= <", "< ")


def flow_figure(flow: Flow) -> Figure:
    """Stages down the left and losses on the right, laid out in inches."""
    notes = [
        [line for reason, count in stage.losses for line in textwrap.wrap(f"{reason} ({_n(count)})", 58)]
        for stage in flow.stages
    ]
    box = 2 * _LINE + 2 * _PAD
    gaps = [len(lines) * _LINE + 4 * _PAD for lines in notes[:-1]]
    height = box * len(flow.stages) + sum(gaps)
    figure, axes = panels(height=height + 0.12)
    axes.set(xlim=(0, 8), ylim=(height + 0.02, -0.02))
    axes.set_axis_off()
    arrow = {"arrowstyle": "-|>", "color": GREY, "shrinkA": 0, "shrinkB": 0}
    top = 0.0
    for stage, lines, gap in zip(flow.stages, notes, [*gaps, 0.0], strict=True):
        fill = "white" if gap else "#E3F0F8"
        axes.fill_between([0.6, 3.0], top, top + box, facecolor=fill, edgecolor=BLUE, linewidth=1)
        axes.text(1.8, top + _PAD + _LINE / 2, stage.name, ha="center", va="center", weight="bold")
        axes.text(1.8, top + box - _PAD - _LINE / 2, _n(stage.count), ha="center", va="center")
        top += box
        if gap:
            axes.annotate("", (1.8, top + gap), (1.8, top), arrowprops=arrow)
        if lines:
            axes.annotate("", (3.4, top + gap / 2), (1.8, top + gap / 2), arrowprops=arrow)
            edges = top + _PAD, top + gap - _PAD
            axes.fill_between([3.4, 7.5], *edges, facecolor="#F5F7F9", edgecolor=GREY, linewidth=0.7)
            for i, line in enumerate(lines):
                axes.text(3.52, top + 2 * _PAD + (i + 0.55) * _LINE, line, va="center", color=INK)
        top += gap
    return figure
