"""The Gaussian likelihood of incomplete data, and the metric in which to maximise it.

The parameter S is the second moment of the variables and then the design, whose first column is constant.
With K = inv(S), and T the products of all n rows that are expected given what was observed, one EM step goes
to T / n, and twice the gradient is G = K (T - n S) K.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.covariance.conditional import Conditional, Gaussian
from smcca.covariance.dense import add_at, mirror, product, symmetric_product, take
from smcca.covariance.moments import Moments, block_counts
from smcca.threads import thread_map

# Where variables approach rows the likelihood has no maximum. This many imagined rows give it one.
REGULARISING_ROWS = 10.0


@dataclass(frozen=True)
class Slope:
    """One gradient, in the three forms that a scoring step needs."""

    excess: Floats  # S G S, which is T - n S
    pull: Floats  # G S
    gradient: Floats

    @classmethod
    def of_excess(cls, at: Gaussian, excess: Floats) -> "Slope":
        pull = product(at.precision, excess)
        return cls(excess, pull, symmetric_product(pull, at.precision))

    @classmethod
    def of_gradient(cls, at: Gaussian, gradient: Floats) -> "Slope":
        pull = product(gradient, at.moment)
        return cls(symmetric_product(at.moment, pull), pull, gradient)


@dataclass(frozen=True)
class Point(Gaussian):
    log_likelihood: float
    slope: Slope
    unpredicted: dict[int, Floats] = field(default_factory=dict)  # blocks' covariances given all else


class Likelihood:
    """The likelihood of the real rows, and of two optional kinds of imagined ones.

    `regulariser` is the second moment of REGULARISING_ROWS complete rows, which shape the E-step and no more.
    `prior` is a second moment and, for each pattern, a number of rows that have it on that pattern's columns.
    """

    def __init__(
        self,
        moments: Sequence[Moments],
        block: Ints,
        regulariser: Floats | None = None,
        prior: tuple[Floats, Sequence[float]] | None = None,
    ) -> None:
        self.moments, self.block, self.regulariser = moments, block, regulariser
        self.prior = None if prior is None else prior[0]
        self.prior_rows = [0.0] * len(moments) if prior is None else prior[1]
        self.n_regularising = 0.0 if regulariser is None else REGULARISING_ROWS
        n_real = sum(part.n for part in moments)
        self.n = n_real + sum(self.prior_rows) + self.n_regularising

        # The design is a block of its own that everyone has.
        blocks = np.append(block, [block.max() + 1] * moments[0].q)
        real = _with_design(block_counts(moments, block), n_real)
        imagined = _with_design(block_counts(moments, block, self.prior_rows), sum(self.prior_rows))
        imagined += self.n_regularising
        by_block = 1 / np.maximum(real + imagined, 1)
        lost = by_block.diagonal() - 1 / self.n
        edges = np.flatnonzero(np.diff(blocks, prepend=-1, append=-1)).tolist()
        self._absent = [slice(a, b) for a, b in pairwise(edges) if lost[blocks[a]] * self.n > 1e-9]
        pairs = np.ix_(blocks, blocks)
        self._lost, self._lost_in_pairs = lost[blocks], (by_block - 1 / self.n - lost - lost[:, None])[pairs]

        self._lost_cells: tuple[Floats, Floats] | None = None
        if any(part.has_gaps for part in moments):
            seen = np.zeros(len(blocks))
            for part in moments:
                seen[part.known(len(block))] += part.n - part.gap_counts
            share = np.minimum(seen / np.maximum(real.diagonal()[blocks], 1e-9), 1)
            both = np.outer(share, share)
            np.fill_diagonal(both, share)
            by_cell = 1 / np.maximum(real[pairs] * both + imagined[pairs], 1) - by_block[pairs]
            lost = by_cell.diagonal().copy()
            self._lost_cells = lost, by_cell - lost - lost[:, None]

    def at(self, moment: Floats) -> Point:
        """Evaluate. Raises LinAlgError unless `moment` is positive definite."""
        whole, tasks = Gaussian.of(moment), zip(self.moments, self.prior_rows, strict=True)
        excess, fit = -self.n * moment, self.n_regularising * whole.log_determinant
        if self.regulariser is not None:
            excess += self.n_regularising * self.regulariser

        def expected(task: tuple[Moments, float]) -> tuple[float, list[tuple[Ints, Ints, Floats]]]:
            part, imagined = task
            given = Conditional(whole, part.known(len(self.block)))
            products, of_gaps = part.expected(given.precision) if part.has_gaps else (part.products, 0.0)
            if self.prior is not None and imagined:
                products = products + imagined * take(self.prior, given.known, given.known)
            n = part.n + imagined
            return n * given.log_determinant + of_gaps, given.completed(products, n)

        # Threads go to the patterns where those are many, and otherwise to each pattern's rows.
        many = len(moment) > 50 and len(self.moments) > max(8, *(4 * len(part.rows) for part in self.moments))
        for log_determinants, pieces in (thread_map if many else map)(expected, tasks):
            fit += log_determinants
            for piece in pieces:
                add_at(excess, *piece)
        mirror(excess)
        fit += np.vdot(whole.precision, excess)
        return Point(moment, whole.precision, whole.log_determinant, -fit / 2, self._slope(whole, excess))

    def _slope(self, at: Gaussian, excess: Floats) -> Slope:
        return Slope.of_excess(at, excess)

    def em_step(self, point: Point) -> Floats:
        return point.slope.excess / self.n

    def scoring_step(self, point: Point, slope: Slope) -> Floats:
        """The inverse information times a gradient: exact if one block or one variable is missing by chance.

        EM divides by all n rows, though only some have a given variable. The added terms make that up, on
        the part of each block, and of each variable, that the others do not predict.
        """
        half, everything = slope.excess / (2 * self.n), np.arange(len(point.moment))
        if self._absent:
            paired = slope.gradient * self._lost_in_pairs / 2
            for b in self._absent:
                if b.start not in point.unpredicted:
                    point.unpredicted[b.start] = Conditional(point, np.delete(everything, b)).covariance
                paired[:, b] = product(paired[:, b], point.unpredicted[b.start])
            for b in self._absent:
                paired[b] += self._lost[b.start] * slope.pull[b]
                half[b] += product(point.unpredicted[b.start], paired[b])
        if self._lost_cells is not None:
            (lost, in_pairs), own = self._lost_cells, 1 / point.precision.diagonal()
            half += own[:, None] * (lost[:, None] * slope.pull + slope.gradient * in_pairs * (own / 2))
        return half + half.T

    def without_regulariser(self, moment: Floats) -> Floats:
        """From the second moment of all rows to that of all but the regularising ones."""
        if self.regulariser is None:
            return moment
        return (self.n * moment - self.n_regularising * self.regulariser) / (self.n - self.n_regularising)


def _with_design(counts: Floats, n: float) -> Floats:
    out = np.full((len(counts) + 1,) * 2, float(n))
    out[:-1, :-1] = counts
    out[-1, :-1] = out[:-1, -1] = counts.diagonal()
    return out
