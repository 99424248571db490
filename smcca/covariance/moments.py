"""What EM needs of each pattern: its cross-products, and the rows themselves only where they have gaps."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smcca.arrays import Bools, Floats, Ints
from smcca.cohort.residuals import Residuals
from smcca.covariance.cells import expect_gaps
from smcca.threads import row_chunks, thread_map

UNUSED = np.empty((0, 0))


@dataclass(frozen=True)
class Moments:
    """The sufficient statistics of the participants who have the same columns."""

    columns: Ints  # (p_k,) ascending
    n: float
    stored: Floats | None  # the products; None where there are so few rows that those take less room
    rows: tuple[tuple[Floats, Bools | None], ...] = ()  # (values, gaps) chunks, kept only where needed

    @classmethod
    def of(cls, columns: Ints, values: Floats, gaps: Bools | None = None) -> "Moments":
        """From (n, p_k) rows. Cells marked in `gaps` must hold zero, and are left for EM to fill."""
        gaps = gaps if gaps is not None and gaps.any() else None
        chunks = tuple((values[c], None if gaps is None else gaps[c]) for c in row_chunks(*values.shape))
        if len(values) < len(columns):
            return cls(columns, len(values), None, chunks)
        return cls(columns, len(values), _products(chunks), () if gaps is None else chunks)

    @property
    def products(self) -> Floats:
        """(p_k + 1, p_k + 1) cross-products of the columns and a last column of ones, gaps counting as 0."""
        return _products(self.rows) if self.stored is None else self.stored

    @property
    def has_gaps(self) -> bool:
        return any(gaps is not None for _, gaps in self.rows)

    @cached_property
    def gap_counts(self) -> Floats:
        """(p_k,) how many of each column's cells are left for EM to fill."""
        counts = np.zeros(len(self.columns))
        for _, gaps in self.rows:
            counts += 0 if gaps is None else gaps.sum(axis=0, dtype=np.int32)
        return counts

    def expected(self, precision: Floats) -> tuple[Floats, float]:
        """The expected products, and the sum over rows of the log determinant of their gaps' precision."""

        def step(chunk: tuple[Floats, Bools | None]) -> tuple[Floats, float]:
            (values, gaps), update = chunk, np.zeros(precision.shape)
            return update, 0.0 if gaps is None else expect_gaps(values, gaps, precision, update, UNUSED)

        update, log_determinant = np.zeros(precision.shape), 0.0
        for part, part_determinant in thread_map(step, self.rows):
            update += part
            log_determinant += part_determinant
        return self.products + update + update.T, log_determinant

    def within(self, start: int, stop: int) -> "Moments":
        """The same participants on variables start to stop - 1 alone, renumbered from 0."""
        here = slice(*np.searchsorted(self.columns, [start, stop]))
        at = np.r_[here, len(self.columns)]
        return Moments(
            self.columns[here] - start,
            self.n,
            None if self.stored is None else self.stored[np.ix_(at, at)],
            tuple((values[:, here], None if gaps is None else gaps[:, here]) for values, gaps in self.rows),
        )


def _products(chunks: Sequence[tuple[Floats, Bools | None]]) -> Floats:
    p = chunks[0][0].shape[1]
    total = np.zeros((p + 1, p + 1))
    parts = thread_map(lambda c: (c[0].T @ c[0], np.ones(len(c[0])) @ c[0], len(c[0])), chunks)
    for square, sums, n in parts:
        total[:p, :p] += square
        total[p, :p] += sums
        total[p, p] += n
    total[:p, p] = total[p, :p]
    return total


def pattern_moments(data: Residuals, fill_gaps: bool = True) -> list[Moments]:
    """Each pattern's moments. Without `fill_gaps`, a gap stays at its variable's mean."""
    return [Moments.of(k.columns, k.values, k.gaps if fill_gaps else None) for k in data.patterns]


def merged(moments: Iterable[Moments]) -> list[Moments]:
    """Pool moments that have the same columns, and leave out those that have none."""
    alike = defaultdict(list)
    for part in moments:
        if part.columns.size:
            alike[part.columns.tobytes()].append(part)
    pooled = []
    for parts in alike.values():
        columns, n = parts[0].columns, sum(part.n for part in parts)
        few = n < len(columns) and all(part.stored is None for part in parts)
        stored = None if few else np.asarray(sum(part.products for part in parts))
        pooled.append(Moments(columns, n, stored, tuple(chunk for part in parts for chunk in part.rows)))
    return pooled


def block_counts(moments: Sequence[Moments], block: Ints, sizes: Sequence[float] | None = None) -> Floats:
    """(blocks, blocks): how many participants have both. `sizes` replaces each pattern's own n."""
    holds = np.zeros((len(moments), block.max() + 1))
    for flags, part in zip(holds, moments, strict=True):
        flags[block[part.columns]] = 1
    return holds.T * ([part.n for part in moments] if sizes is None else sizes) @ holds
