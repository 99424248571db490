"""The one record of how many participants were where, which decides how exactly each count is published.

A count of 1 to 4 is hidden. Counts that could restore it by subtraction are then rounded to the nearest 10.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from smcca.arrays import Bools, Ints
from smcca.cohort.cohort import Cohort
from smcca.cohort.patterns import pattern_codes
from smcca.cohort.prepare import Counts
from smcca.cohort.records import Aligned
from smcca.display import SMALLEST_COUNT, count_text

ROUNDING = 10
_MOST_PATTERNS = 12


@dataclass(frozen=True)
class Stage:
    name: str
    count: str
    losses: list[tuple[str, str]]  # each reason and count, on the way to the next stage


@dataclass(frozen=True)
class Patterns:
    """The commonest patterns of absent blocks. If `pooled`, one more count follows, for all the others."""

    blocks: list[str]  # their labels
    present: Bools  # (patterns, blocks)
    counts: list[int]  # as they may be published
    rounded: bool

    @property
    def pooled(self) -> bool:
        return len(self.counts) > len(self.present)

    @property
    def texts(self) -> list[str]:
        return list(map(count_text, self.counts))


@dataclass(frozen=True, repr=False)
class Tally:
    """Its fields are exact. Everything else that it gives may be published."""

    losses: Mapping[str, Mapping[str, int]]  # by stage, in order: those left out of the next, by reason
    last: tuple[str, int]  # the final stage
    blocks: list[str]
    present: Bools  # (patterns, blocks) among those enrolled, commonest first
    sizes: Ints  # (patterns,)
    rare_pattern: bool  # whether few have some pattern, among those analysed or those left out

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        aligned: Aligned | None = None,
        counts: Counts | None = None,
        rows: Ints | None = None,
    ) -> "Tally":
        """Of a cohort alone, or with a fit's `counts` and the positions in `aligned` of those analysed."""
        aligned = cohort.given if aligned is None else aligned
        present, origin = aligned.present(), cohort.origin
        ledger = origin.ledger[origin.ledger["unit"] == "participants"]
        filtered = dict(zip(ledger["reason"], ledger["count"], strict=True))
        enrolled = len(aligned) if origin.n_listed is None else origin.n_listed - sum(filtered.values())
        last = "In any block", int(present.any(axis=1).sum())
        losses = {"Listed in the files": filtered, "Enrolled": {"In none of the blocks": enrolled - last[1]}}
        if counts is not None:
            excluded = {
                "No sampling weight": counts.no_weight,
                "Missing a confound": counts.missing_confound,
                "Lacking a block": counts.incomplete_blocks,
            }
            unplaced = enrolled - counts.analysed - sum(excluded.values())
            losses["Enrolled"] = {"In none of the blocks": unplaced, **excluded}
            losses["Analysed"] = {"One side only": counts.analysed - counts.overlap}
            last = (
                f"Overlap: {'both sides' if len(aligned.sides) == 2 else 'two or more sets'}",
                counts.overlap,
            )
        _, first, pattern, sizes = np.unique(
            pattern_codes(list(present.T)), return_index=True, return_inverse=True, return_counts=True
        )
        analysed = sizes if rows is None else np.bincount(pattern[rows], minlength=len(sizes))
        order = np.argsort(-sizes, kind="stable")
        return cls(
            {stage: reasons for stage, reasons in losses.items() if reasons},
            last,
            [cohort.block_label(block.name) for block in aligned.blocks],
            present[first[order]],
            sizes[order],
            any_small([*analysed, *(sizes - analysed), enrolled - len(aligned)]),
        )

    @property
    def rounded(self) -> bool:
        """Whether the flow hides a count, so that every count is rounded."""
        return any_small(count for reasons in self.losses.values() for count in reasons.values())

    @property
    def details_rounded(self) -> bool:
        """Whether to round the counts of those who have certain blocks."""
        return self.rounded or self.rare_pattern

    def total(self, count: int) -> str:
        """A count of the flow for a sentence, such as "1,204", "about 1,200" or "<5"."""
        return _in_words(count, self.rounded)

    def detail(self, count: int) -> str:
        """The same for a count of those who have certain blocks."""
        return _in_words(count, self.details_rounded)

    def detail_number(self, count: int) -> int:
        """`detail` as a number, for a share or a bar."""
        return publishable(count, self.details_rounded)

    def hides_between(self, counts: Iterable[int]) -> bool:
        """Whether to round counts of nearly the same people, such as those with each outcome."""
        return self.rounded or any_small(np.diff(np.unique([0, *counts])))

    def hides(self, counts: Iterable[int], of: int) -> bool:
        """Whether to round other counts that are parts of a total, such as of folds or groups."""
        counts = list(counts)
        return self.rounded or any_small([*counts, *(of - count for count in counts), of - sum(counts)])

    @property
    def stages(self) -> list[Stage]:
        counts = self._stage_counts()
        return [
            Stage(name, self.total(count), [(why, self.total(n)) for why, n in lost.items() if n])
            for (name, count), lost in zip(counts.items(), [*self.losses.values(), {}], strict=True)
        ]

    @property
    def totals(self) -> dict[str, int]:
        """The entry `n` of results.json."""
        counts = list(self._stage_counts().values())[-3:]
        names = "enrolled", "analysed", "overlap"
        return {name: publishable(count, self.rounded) for name, count in zip(names, counts, strict=True)}

    @property
    def patterns(self) -> Patterns:
        """Rare patterns are pooled, with the next rarest until the pool is itself large enough to show."""
        shown = int((self.sizes >= SMALLEST_COUNT).sum())
        if len(self.sizes) > _MOST_PATTERNS + 1:
            shown = min(shown, _MOST_PATTERNS)
        while shown and any_small([self.sizes[shown:].sum()]):
            shown -= 1
        sizes = [*self.sizes[:shown], self.sizes[shown:].sum()]
        counts = [self.detail_number(size) for size in sizes if size]
        return Patterns(self.blocks, self.present[:shown], counts, self.details_rounded)

    def table(self) -> pd.DataFrame:
        """The flow."""
        rows = []
        for stage in self.stages:
            rows += [(stage.name, "", stage.count), *(("", *loss) for loss in stage.losses)]
        return pd.DataFrame(rows, columns=["Stage", "Left out of the next stage", "Participants"])

    def _stage_counts(self) -> dict[str, int]:
        counts = [self.last]
        for stage, reasons in reversed(list(self.losses.items())):
            counts.insert(0, (stage, counts[0][1] + sum(reasons.values())))
        return dict(counts)


def any_small(counts: Iterable[int]) -> bool:
    return any(0 < count < SMALLEST_COUNT for count in counts)


def publishable(count: float, rounded: bool) -> int:
    """A count that `count_text` or `masked` may show. A small one is left for them to hide."""
    count = round(count)
    return (count + ROUNDING // 2) // ROUNDING * ROUNDING if rounded and count >= SMALLEST_COUNT else count


def _in_words(count: int, rounded: bool) -> str:
    return "about " * (rounded and count >= SMALLEST_COUNT) + count_text(publishable(count, rounded))
