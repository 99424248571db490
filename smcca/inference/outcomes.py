"""Variables outside the model: matched to a cohort by ID, coded as numbers, and checked against the model."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from smcca.arrays import Floats, Ints
from smcca.cohort.align import Table, as_frame
from smcca.cohort.categories import OTHER, Coding, coded, codings_of, spelt_levels
from smcca.cohort.ids import join_ids
from smcca.cohort.records import Block
from smcca.errors import DataError
from smcca.inference.fitted import Fitted
from smcca.inference.partial import FEWEST

_GLANCE = 100  # rows whose order tells most variables apart
_MOST_ALIKE = 20  # of those that they do not, to compare on every row


def matched_rows(what: str, table: Table, fitted: Fitted) -> tuple[pd.DataFrame, Ints]:
    """The table as a DataFrame, and each analysed participant's row in it, or -1."""
    frame, cohort = as_frame(what, table), fitted.cohort
    if isinstance(table, pd.Series | pd.DataFrame):
        ids, positions = join_ids({"the cohort": cohort.ids, what: frame.index})
        row = np.full(len(ids), -1)
        row[positions[what]] = np.arange(len(frame))
        source = row[positions["the cohort"]]
    else:
        source = cohort.given_order
        in_step = all(((b.source == source) | (b.source < 0)).all() for b in cohort.blocks)
        if not in_step or {len(frame), *(len(b.values) for b in cohort.blocks)} != {len(cohort)}:
            raise DataError(
                f"The {len(frame):,} rows of {what}, an array, cannot be matched by position to the cohort's "
                "tables. Pass a DataFrame or Series indexed by ID."
            )
    source = source[fitted.prepared.rows]
    if (source < 0).all():
        raise DataError(
            f"No ID in {what} is that of a participant who was analysed. Index it by the participant ID, "
            "spelt as in the blocks."
        )
    return frame, source


@dataclass(frozen=True)
class Outcomes:
    """A column for each number, and for each level of a category against all its others."""

    block: Block
    variable: list[Hashable]  # of each column
    level: list[str]  # "" for a number
    with_rare_levels: list[Hashable]

    @classmethod
    def of(cls, table: Table, fitted: Fitted) -> "Outcomes":
        what = "the outcomes"
        frame, source = matched_rows(what, table, fitted)
        codings, rare = {}, []
        for coding in codings_of(what, frame):
            if not coding.ordered:
                codes, levels = spelt_levels(frame[coding.variable].iloc[source[source >= 0]])
                common = levels[np.bincount(codes[codes >= 0], minlength=len(levels)) >= FEWEST]
                rare += [coding.variable] * (len(common) < len(levels))
                coding = _AgainstTheRest(coding.variable, (*common[len(common) == len(levels) == 2 :], OTHER))
            codings[coding.variable] = coding
        names, values = coded(what, frame, list(codings.values()))
        levels_of = {name: c.levels[:-1] or [""] for name, c in codings.items() if not c.ordered}
        labels = [(name, level) for name in frame.columns.tolist() for level in levels_of.get(name, [""])]
        if (infinite := np.isinf(values).any(axis=0)).any():
            raise DataError(
                f"The outcome {names[np.argmax(infinite)]!r} has an infinite value. Replace it with a "
                "number, or NaN if missing."
            )
        variable, level = map(list, zip(*labels, strict=True))
        return cls(Block("outcomes", 0, names, values, source), variable, level, rare)

    def copies(self, block: Block) -> list[int]:
        """The columns that are one of this block's variables, under any name or increasing transform."""
        rows = np.flatnonzero((block.source >= 0) & (self.block.source >= 0))
        glance = rows[:: max(len(rows) // _GLANCE, 1)]
        alike = defaultdict(list)
        for j, key in enumerate(_orders(block, glance)):
            alike[key].append(j)
        namesake = {name: [j] for j, name in enumerate(block.columns)}
        return [
            i
            for i, (name, key) in enumerate(zip(self.block.columns, _orders(self.block, glance), strict=True))
            if any(
                _same_order(self.block.column(i, rows), block.column(j, rows))
                for j in namesake.get(name, []) + alike[key][:_MOST_ALIKE]
            )
        ]


class _AgainstTheRest(Coding):
    """No column for the last level, which stands for all that are not listed; unless it is the only one."""

    @property
    def names(self) -> list[Hashable]:
        return super().names[: max(len(self.levels) - 1, 1)]

    def columns(self, column: pd.Series) -> Floats:
        return super().columns(column)[:, : len(self.names)]


def _orders(block: Block, rows: Ints) -> list[bytes]:
    """For each column, whether it rises from each of these rows to the next."""
    rises = np.diff(block.values[block.source[rows]], axis=0) > 0
    return [column.tobytes() for column in np.packbits(rises, axis=0).T]


def _same_order(a: Floats, b: Floats) -> bool:
    both = np.flatnonzero(~np.isnan(a + b))
    order = both[np.argsort(a[both])]
    steps = np.sign(np.diff(a[order]))
    return len(both) >= FEWEST and bool(steps.any()) and np.array_equal(steps, np.sign(np.diff(b[order])))
