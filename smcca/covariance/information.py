"""The information in incomplete data: the metric in which to maximise the likelihood, and to perturb it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.linalg import lapack

from smcca.arrays import Floats, Ints
from smcca.covariance.conditional import Conditional, Gaussian
from smcca.covariance.moments import Moments, block_counts
from smcca.dense import product, symmetric_product, take

_SMALL, _NARROW = 300, 40  # axes in all, and for each block
_MOST_EXAMINED, _OFTEN_ABSENT = 6, 0.1  # blocks, for selection; and their absent rows for each one present


@dataclass(frozen=True)
class Slope:
    """One gradient, in the three forms that a scoring step needs."""

    excess: Floats  # S G S, which is T - n S
    pull: Floats  # G S
    gradient: Floats

    @classmethod
    def of_excess(cls, at: Gaussian, excess: Floats) -> "Slope":
        precision = at.precision.astype(at.kind, copy=False)
        pull = product(precision, excess)
        return cls(excess, pull, symmetric_product(pull, precision))

    @classmethod
    def of_gradient(cls, at: Gaussian, gradient: Floats) -> "Slope":
        moment = at.moment.astype(at.kind, copy=False)
        pull = product(gradient, moment)
        return cls(symmetric_product(moment, pull), pull, gradient)


@dataclass(frozen=True)
class Point(Gaussian):
    log_likelihood: float
    slope: Slope
    _slopes: dict[int, Floats] = field(default_factory=dict)  # of each block on all the other axes

    def unpredicted(self, blocks: Sequence[slice]) -> Callable[[Floats], Floats]:
        """Maps a matrix to each block's rows less their regression on its other rows, and 0 elsewhere."""
        if len(self.moment) > min(_SMALL, _NARROW * len(blocks)):
            return partial(self._by_slopes, blocks)
        whole = np.zeros(self.moment.shape)  # one product is quicker than a few for each block
        for b in blocks:
            whole[b] = lapack.dposv(self.precision[b, b], self.precision[b])[1]
        return partial(product, whole)

    def _by_slopes(self, blocks: Sequence[slice], matrix: Floats) -> Floats:
        out = np.zeros(matrix.shape, matrix.dtype)
        for b in blocks:
            if b.start not in self._slopes:
                self._slopes[b.start] = Conditional(self, np.delete(np.arange(len(matrix)), b)).slopes
            out[b] = matrix[b]
            out[b] -= product(self._slopes[b.start], np.delete(matrix, b, axis=0))
        return out


class Information:
    """An approximation that is exact where a single block is absent, or a single variable missing by chance.

    EM divides by all n rows, though only some have a given variable. Added terms make that up, on the part
    of each block, and of each variable, that the others do not predict.
    """

    def __init__(
        self, moments: Sequence[Moments], block: Ints, prior_rows: Sequence[float], n_complete: float
    ) -> None:
        n_real = sum(part.n for part in moments)
        self.n = n_real + sum(prior_rows) + n_complete
        # The design is a block of its own that everyone has.
        blocks = np.append(block, [block.max() + 1] * moments[0].q)
        real = _with_design(block_counts(moments, block), n_real)
        imagined = _with_design(block_counts(moments, block, prior_rows), sum(prior_rows))
        imagined += n_complete
        by_block = 1 / np.maximum(real + imagined, 1)
        lost = by_block.diagonal() - 1 / self.n
        edges = np.flatnonzero(np.diff(blocks, prepend=-1, append=-1)).tolist()
        self._absent = [slice(a, b) for a, b in pairwise(edges) if lost[blocks[a]] * self.n > 1e-9]
        self._lost, self._blocks = lost[blocks], blocks
        self._lost_in_pairs = (by_block - 1 / self.n - lost - lost[:, None])[:, blocks]

        often = [
            b
            for b in self._absent
            if _OFTEN_ABSENT < self._lost[b.start] * self.n < self.n / (2 * len(blocks)) - 1
        ]
        self._unexamined = {
            b.start: b for b in sorted(often, key=lambda b: -self._lost[b.start])[:_MOST_EXAMINED]
        }
        self._selected: dict[int, tuple[Ints, Floats]] = {}

        self._lost_cells: tuple[Floats, Floats] | None = None
        if any(part.has_gaps for part in moments):
            seen = np.zeros(len(blocks))
            for part in moments:
                seen[part.known(len(block))] += part.n - part.gap_counts
            share = np.minimum(seen / np.maximum(real.diagonal()[blocks], 1e-9), 1)
            both, pairs = np.outer(share, share), np.ix_(blocks, blocks)
            np.fill_diagonal(both, share)
            by_cell = 1 / np.maximum(real[pairs] * both + imagined[pairs], 1) - by_block[pairs]
            lost = by_cell.diagonal().copy()
            self._lost_cells = lost, by_cell - lost - lost[:, None]

    def to_examine(self) -> list[int]:
        """The first axis of each block for which it is yet to be seen how those who have it were selected."""
        return list(self._unexamined)

    def examine(self, start: int, everyone: Floats, lacking: Floats, rough: bool) -> None:
        """From the expected products of all rows, and of those that lack the block."""
        rest = np.delete(np.arange(len(everyone)), self._unexamined.pop(start))
        usual = take(everyone, rest, rest)
        # The floor is for a site that never measured the block.
        having = usual * (1 + 1 / self.n) - take(lacking, rest, rest)
        usual = usual / (1 + self._lost[start] * self.n)
        self._selected[start] = (
            rest,
            Gaussian.of(having, rough).precision - Gaussian.of(usual, rough).precision,
        )

    def solve(self, point: Point, slope: Slope) -> Floats:
        """The inverse information times a gradient."""
        half = slope.excess / (2 * self.n)
        if self._absent:
            unpredicted = point.unpredicted(self._absent)
            rows = unpredicted(slope.excess)
            half += self._lost[:, None] * rows
            half += unpredicted(rows.T) * self._lost_in_pairs[self._blocks] / 2
            for b in (b for b in self._absent if b.start in self._selected):
                rest, change = self._selected[b.start]
                half[b] += product(product(rows[b][:, rest], change), point.moment[rest])
        if self._lost_cells is not None:
            (lost, in_pairs), own = self._lost_cells, 1 / point.precision.diagonal()
            half += own[:, None] * (lost[:, None] * slope.pull + slope.gradient * in_pairs * (own / 2))
        return half + half.T


def _with_design(counts: Floats, n: float) -> Floats:
    out = np.full((len(counts) + 1,) * 2, float(n))
    out[:-1, :-1] = counts
    out[-1, :-1] = out[:-1, -1] = counts.diagonal()
    return out
