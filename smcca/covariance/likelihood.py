"""The Gaussian likelihood of incomplete data, and the metric in which to climb it.

The parameter S is the (p + 1, p + 1) second moment of the variables and a constant, which carries the mean.
With K = inv(S), and T the products of all n rows that are expected given what was observed, one EM step goes
to T / n, and the gradient is G = K (T - n S) K.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.covariance.conditional import Conditional, Gaussian
from smcca.covariance.dense import add_at, mirror, product, sandwich, take
from smcca.covariance.moments import Moments, block_counts
from smcca.threads import thread_map

# Where variables approach rows the likelihood has no maximum. This many imagined rows give it one.
STEADYING_ROWS = 10.0

Piece = tuple[Ints, Ints, Floats]  # rows, columns, and what to add there


@dataclass(frozen=True)
class Point(Gaussian):
    log_likelihood: float
    gradient: Floats
    em_step: Floats


class Likelihood:
    """The likelihood of the real rows, and of two optional kinds of imagined ones.

    `steady` is the second moment of STEADYING_ROWS complete rows, which shape the E-step and no more.
    `prior` is a second moment and, for each pattern, a number of rows that have it on that pattern's columns.
    """

    def __init__(
        self,
        moments: Sequence[Moments],
        block: Ints,
        steady: Floats | None = None,
        prior: tuple[Floats, Sequence[float]] | None = None,
    ) -> None:
        self.moments, self.steady = moments, steady
        self.prior = None if prior is None else prior[0]
        self.prior_rows = [0.0] * len(moments) if prior is None else prior[1]
        self.n_steady = 0.0 if steady is None else STEADYING_ROWS
        self.n = sum(part.n for part in moments) + sum(self.prior_rows) + self.n_steady

        # The constant is a block of its own that everyone has.
        real = _with_constant(block_counts(moments, block), sum(part.n for part in moments))
        imagined = _with_constant(block_counts(moments, block, self.prior_rows), sum(self.prior_rows))
        blocks = np.append(block, block.max() + 1)
        real, imagined = real[np.ix_(blocks, blocks)], imagined[np.ix_(blocks, blocks)] + self.n_steady
        by_block = np.maximum(real + imagined, 1)
        share = np.append(1 - _gap_counts(moments, len(block)) / np.maximum(real.diagonal()[:-1], 1), 1)
        both = np.outer(share, share)
        np.fill_diagonal(both, share)
        self._absence = 1 / by_block - 1 / self.n
        self._gaps = 1 / np.maximum(real * both + imagined, 1) - 1 / by_block
        edges = np.flatnonzero(np.diff(blocks, prepend=-1, append=-1))
        absent = any(len(part.columns) < len(block) for part in moments)
        self._blocks = [slice(a, b) for a, b in pairwise(edges)] if absent else []

    def at(self, moment: Floats) -> Point:
        """Evaluate. Raises LinAlgError unless `moment` is positive definite."""
        whole, tasks = Gaussian.of(moment), zip(self.moments, self.prior_rows, strict=True)
        excess, fit = -self.n * moment, self.n_steady * whole.log_determinant
        if self.steady is not None:
            excess += self.n_steady * self.steady
        # Threads go to the patterns where those are many, and otherwise to each pattern's rows.
        many = len(self.moments) > 8 and len(moment) > 50
        for log_determinants, pieces in (thread_map if many else map)(
            lambda task: self._expected(whole, *task), tasks
        ):
            fit += log_determinants
            for piece in pieces:
                add_at(excess, *piece)
        fit += np.vdot(whole.precision, excess)
        gradient = sandwich(whole.precision, excess)
        excess /= self.n
        mirror(excess)
        return Point(moment, whole.precision, whole.log_determinant, -fit / 2, gradient, excess)

    def _expected(self, whole: Gaussian, part: Moments, imagined: float) -> tuple[float, list[Piece]]:
        """One pattern's sum of log determinants of what its rows observe, and its share of T."""
        n, known = part.n + imagined, np.append(part.columns, len(whole.moment) - 1)
        given = Conditional(whole, known) if len(known) < len(whole.moment) else None
        if part.has_gaps:
            products, of_gaps = part.expected(given.known_precision() if given else whole.precision)
        else:
            products, of_gaps = part.products, 0.0
        if self.prior is not None and imagined:
            products = products + imagined * take(self.prior, known, known)
        pieces = [(known, known, products)]
        if given:
            rest, cross = given.rest, product(given.slopes, products)
            own = product(cross, given.slopes.T) + n * given.covariance
            pieces += [(rest, known, cross), (known, rest, cross.T), (rest, rest, own)]
        return n * (given or whole).log_determinant + of_gaps, pieces

    def scoring_step(self, point: Point) -> Floats:
        """An approximation to Fisher scoring: the EM step, plus what EM loses to each kind of missingness.

        EM divides by all n rows, though only some have a given pair of variables. Each added term makes up
        that difference on the part of a block, or of a variable, that the others do not predict.
        """
        own, everything = 1 / point.precision.diagonal(), np.arange(len(point.moment))
        step = point.gradient * self._absence
        for b in self._blocks:
            unpredicted = Conditional(point, np.delete(everything, b)).covariance
            step[b, b.stop :] = product(unpredicted, step[b, b.stop :])
            step[: b.start, b] = product(step[: b.start, b], unpredicted)
            step[b, b] = sandwich(unpredicted, step[b, b])
        step += point.gradient * self._gaps * own * own[:, None]
        step += point.em_step
        mirror(step)
        return step

    def completed(self, point: Point) -> Floats:
        """The expected second moment of all but the steadying rows: one last EM step, without them."""
        moment = point.moment + point.em_step
        if self.steady is None:
            return moment
        return (self.n * moment - self.n_steady * self.steady) / (self.n - self.n_steady)


def _with_constant(counts: Floats, n: float) -> Floats:
    margin = counts.diagonal()
    return np.block([[counts, margin[:, None]], [margin, n]])


def _gap_counts(moments: Sequence[Moments], p: int) -> Floats:
    counts = np.zeros(p)
    for part in moments:
        counts[part.columns] += part.gap_counts
    return counts
