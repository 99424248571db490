"""What EM needs of each pattern: its cross-products, and the rows themselves only where they have gaps."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from smcca.arrays import Bools, Floats, Ints
from smcca.cohort.residuals import Pattern, Residuals
from smcca.covariance.cells import CellStep
from smcca.covariance.conditional import Conditional
from smcca.threads import row_chunks, thread_map

_FEW = 2  # with more columns than this for each row, products are made afresh, to save room


class Rows(NamedTuple):
    """Some participants of one pattern."""

    values: Floats  # (n, p_k) with zero in each gap
    gaps: Bools | None  # None if neither the values nor the design have any
    design: Floats  # (n, q) the first column constant; NaN where a confound is missing
    weights: Floats | None

    @classmethod
    def of(cls, data: Residuals, pattern: Pattern, at: slice | Ints) -> "Rows":
        rows = pattern.rows[at]
        design = data.design[rows]
        gaps = pattern.gaps[at] if pattern.has_gaps or np.isnan(design.sum()) else None
        return cls(pattern.values[at], gaps, design, None if data.weights is None else data.weights[rows])

    def filled(self, step: CellStep | None, uncertain: bool = False) -> tuple[Floats, np.ndarray | None]:
        """(n, p_k + q) with conditional means in the gaps; and if asked, the sum of their uncertainty."""
        if self.gaps is None or step is None:
            return np.hstack([self.values, self.design]), None
        out = np.empty((len(self.values), step.size))
        sums = step(self.values, self.gaps, self.design, self.weights, int(uncertain), out)[0]
        return out, sums[0] if uncertain else None

    def weighted(self, columns: Floats) -> Floats:
        """Scaled so that its cross-products are the weighted ones."""
        return columns if self.weights is None else columns * np.sqrt(self.weights[:, None])

    def products(self) -> Floats:
        values, design = self.weighted(self.values), self.weighted(self.design)
        design = design if self.gaps is None else np.where(np.isnan(design), 0, design)
        p, q = values.shape[1], design.shape[1]
        out = np.empty((p + q, p + q))
        out[:p, :p], out[p:, :p], out[p:, p:] = values.T @ values, design.T @ values, design.T @ design
        out[:p, p:] = out[p:, :p].T
        return out


class Expected(NamedTuple):
    """What the E-step makes of some rows' scattered cells."""

    products: Floats  # as expected
    log_determinant: float = 0.0  # the sum of those of the gaps' precisions
    uncertainty: Callable[[], Floats | float] = float  # gives the part that is conditional covariances


@dataclass(frozen=True)
class Moments:
    """The sufficient statistics of the participants who have the same columns. The design follows those."""

    columns: Ints  # (p_k,) ascending
    n: float  # the sum of their weights
    stored: Floats | None  # the products; None where there are few rows
    rows: tuple[Rows, ...] = ()  # kept only where needed
    together: Floats | None = None  # (blocks, blocks) how many have both, if some lack blocks of `columns`

    @classmethod
    def of(cls, columns: Ints, chunks: Sequence[Rows], together: Floats | None = None) -> "Moments":
        n = float(sum(len(c.values) if c.weights is None else c.weights.sum() for c in chunks))
        if _FEW * sum(len(chunk.values) for chunk in chunks) < len(columns):
            return cls(columns, n, None, tuple(chunks), together)
        needed = any(chunk.gaps is not None for chunk in chunks)
        return cls(columns, n, _products(chunks), tuple(chunks) if needed else (), together)

    @classmethod
    def of_table(cls, columns: Ints, values: Floats, gaps: Bools | None = None) -> "Moments":
        """From unweighted rows without confounds. Cells marked in `gaps` must hold zero."""
        ones, gaps = np.ones((len(values), 1)), gaps if gaps is not None and gaps.any() else None
        chunks = row_chunks(*values.shape)
        return cls.of(
            columns, [Rows(values[c], None if gaps is None else gaps[c], ones[c], None) for c in chunks]
        )

    @property
    def q(self) -> int:
        return self.rows[0].design.shape[1] if self.stored is None else len(self.stored) - len(self.columns)

    def known(self, p: int) -> Ints:
        """Where its columns and the design lie, among p axes and the design."""
        return np.concatenate([self.columns, np.arange(p, p + self.q)])

    @property
    def products(self) -> Floats:
        """(p_k + q, p_k + q) cross-products, gaps counting as 0."""
        return _products(self.rows) if self.stored is None else self.stored

    @cached_property
    def has_gaps(self) -> bool:
        return any(chunk.gaps is not None for chunk in self.rows)

    @cached_property
    def gap_counts(self) -> Floats:
        """(p_k + q,) how many of each column's cells are left for EM to fill."""
        counts = np.zeros(len(self.columns) + self.q)
        for chunk in self.rows:
            if chunk.gaps is not None:
                counts += np.concatenate([_count(chunk.gaps, chunk), _count(np.isnan(chunk.design), chunk)])
        return counts

    def expected(self, given: Conditional) -> Expected:
        """The E-step under this Gaussian. The last is kept: one fit often starts where another ended."""
        if not self.has_gaps:
            return Expected(self.products)
        for last, found in self._kept.copy():
            if np.array_equal(last, given.precision):
                return found
        step = CellStep(given.precision, given.whole.kind)
        gappy = [(c.values, c.gaps, c.design, c.weights) for c in self.rows if c.gaps is not None]
        results = thread_map(lambda rows: step(*rows, n_sums=2), gappy)
        total, log_determinant = next(results)
        for sums, own in results:
            total += sums
            log_determinant += own
        products = step.whole(total[0] + total[1])
        products += self.products
        found = Expected(products, log_determinant, partial(step.whole, total[0]))
        self._kept[:] = [(given.precision, found)]
        return found

    @cached_property
    def _kept(self) -> list[tuple[Floats, Expected]]:
        return []

    def within(self, where: slice) -> "Moments":
        """The same participants on these axes alone, numbered from 0."""
        here = slice(*np.searchsorted(self.columns, [where.start, where.stop]))
        at = np.r_[here, len(self.columns) : len(self.columns) + self.q]

        def narrow(chunk: Rows) -> Rows:
            gaps = None if chunk.gaps is None else chunk.gaps[:, here]
            gaps = gaps if gaps is not None and (gaps.any() or np.isnan(chunk.design.sum())) else None
            return chunk._replace(values=chunk.values[:, here], gaps=gaps)

        stored = None if self.stored is None else self.stored[np.ix_(at, at)]
        return replace(
            self, columns=self.columns[here] - where.start, stored=stored, rows=tuple(map(narrow, self.rows))
        )


def _count(gaps: Bools, chunk: Rows) -> Floats:
    return gaps.sum(axis=0, dtype=np.int32) if chunk.weights is None else chunk.weights @ gaps


def _products(chunks: Sequence[Rows]) -> Floats:
    parts = thread_map(Rows.products, chunks)
    total = next(parts)
    for part in parts:
        total += part
    return total


def pattern_moments(data: Residuals) -> list[Moments]:
    """Each pattern's moments, with the confounds beside the variables and its gaps left for EM."""
    found = []
    for k in data.patterns:
        chunks, together = [Rows.of(data, k, at) for at in row_chunks(*k.values.shape)], None
        present = data.present[k.rows]
        if (present != present[0]).any() or not present[0, data.block[k.columns]].all():
            together = (present.T * (1.0 if data.weights is None else data.weights[k.rows])) @ present
        found.append(Moments.of(k.columns, chunks, together))
    return found


def mean_filled_moments(data: Residuals) -> list[Moments]:
    """Each pattern's moments as the paper takes them: no confounds, and each gap at its variable's mean."""
    return [Moments.of_table(k.columns, k.values) for k in data.patterns]


def merged(moments: Iterable[Moments]) -> list[Moments]:
    """Pool moments that have the same columns, and leave out those that have none."""
    alike = defaultdict(list)
    for i, part in enumerate(moments):
        if part.columns.size:
            alike[part.columns.tobytes() if part.together is None else i].append(part)
    pooled = []
    for parts in alike.values():
        n = sum(part.n for part in parts)
        few = _FEW * n < len(parts[0].columns) and all(part.stored is None for part in parts)
        stored = None if few else np.asarray(sum(part.products for part in parts))
        rows = tuple(chunk for part in parts for chunk in part.rows)
        pooled.append(replace(parts[0], n=n, stored=stored, rows=rows))
    return pooled


def block_counts(moments: Sequence[Moments], block: Ints, sizes: Sequence[float] | None = None) -> Floats:
    """(blocks, blocks): how many participants have both. With `sizes`, that many have each one's columns."""
    size = block.max() + 1
    counts = np.zeros((size, size))
    for i, part in enumerate(moments):
        if sizes is None and part.together is not None:
            counts += part.together[:size, :size]
        else:
            held = np.bincount(block[part.columns], minlength=size) > 0
            counts += np.outer(held, held) * (part.n if sizes is None else sizes[i])
    return counts
