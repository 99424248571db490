"""Counts that add up to a total, shown so that a masked one cannot be had by subtraction."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from smcca.tables import MASK, SMALLEST_COUNT, count_text


@dataclass(frozen=True)
class Span:
    """What a reader may know of a count."""

    low: int
    high: int

    @classmethod
    def of(cls, count: int) -> "Span":
        return cls(1, SMALLEST_COUNT - 1) if is_small(count) else cls(int(count), int(count))

    def __add__(self, other: "Span") -> "Span":
        return Span(self.low + other.low, self.high + other.high)

    @property
    def exact(self) -> bool:
        return self.low == self.high

    def taken_from(self, total: int) -> "Span":
        return Span(max(total - self.high, 0), total - self.low)

    def __str__(self) -> str:
        if self.exact:
            return count_text(self.low)
        return MASK if self.high < SMALLEST_COUNT else f"{self.low:,}\N{EN DASH}{self.high:,}"


NOBODY = Span(0, 0)


def is_small(count: int) -> bool:
    return 0 < count < SMALLEST_COUNT


def partition(counts: Sequence[int]) -> tuple[list[Span], Span]:
    """The parts and their total. Where a part is masked, the smallest unmasked one becomes a range.

    If there is no such part, the total does.
    """
    parts = [Span.of(count) for count in counts]
    large = [i for i, count in enumerate(counts) if count >= SMALLEST_COUNT]
    if not large:
        return parts, sum(parts, NOBODY)
    cover, total = min(large, key=counts.__getitem__), int(sum(counts))
    parts[cover] = sum((part for i, part in enumerate(parts) if i != cover), NOBODY).taken_from(total)
    return parts, Span(total, total)


def masked_message(problem: object) -> str:
    """An error or warning's text for a page, with any small count of participants masked."""
    small = rf"(?<![\d,.])[1-{SMALLEST_COUNT - 1}](?= (held-out )?participant)"
    return re.sub(small, MASK, str(problem))
