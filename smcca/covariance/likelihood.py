"""The Gaussian likelihood of incomplete data, and the metric in which to climb it.

The parameter S is the (p + 1, p + 1) second moment of the variables and a constant, which carries the mean.
For pattern k with columns o, K = inv(S[o, o]) and expected products T, the gradient is
G = sum over k of (K T K - n_k K) placed at [o, o], and one EM step is S + S G S / n.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import lapack

from smcca.arrays import Floats, Ints
from smcca.covariance.moments import Moments, block_counts
from smcca.threads import thread_map

# Where variables approach rows the likelihood has no maximum. This many imagined rows give it one.
STEADYING_ROWS = 10.0


def invert(matrix: Floats) -> tuple[Floats, float]:
    """The inverse and log determinant. Raises LinAlgError unless the matrix is positive definite."""
    factor, failed = lapack.dpotrf(matrix.T)
    if failed or not np.isfinite(log_determinant := 2 * np.log(factor.diagonal()).sum()):
        raise np.linalg.LinAlgError("not positive definite")
    half = lapack.dtrtri(factor, overwrite_c=True)[0]
    return half @ half.T, float(log_determinant)


def submatrix(matrix: Floats, columns: Ints) -> Floats:
    """The rows and columns of these variables and of the constant."""
    at = np.append(columns, len(matrix) - 1)
    return matrix if len(at) == len(matrix) else matrix.take(at, axis=0).take(at, axis=1)


@dataclass(frozen=True)
class Point:
    moment: Floats
    precision: Floats
    log_likelihood: float
    gradient: Floats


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
        whole = invert(moment)
        p = len(moment) - 1

        def term(task: tuple[Moments, float]) -> tuple[float, Floats]:
            part, extra = task
            complete = len(part.columns) == p
            precision, log_determinant = whole if complete else invert(submatrix(moment, part.columns))
            products, of_gaps = part.expected(precision)
            if self.prior is not None and extra:
                products = products + extra * submatrix(self.prior, part.columns)
            n = part.n + extra
            if self.steady is not None and part is host:
                products, n = products + self.n_steady * self.steady, n + self.n_steady
            pulled = precision @ products
            fit = n * log_determinant + of_gaps + np.trace(pulled) - n * len(precision)
            pulled.flat[:: len(pulled) + 1] -= n
            return -fit / 2, pulled @ precision

        tasks = list(zip(self.moments, self.prior_rows, strict=True))
        host = next((part for part in self.moments if len(part.columns) == p), None)
        if host is None and self.steady is not None:
            host = Moments(np.arange(p), 0, np.zeros(moment.shape))
            tasks.append((host, 0.0))
        # Threads go to the patterns where those are many, and otherwise to each pattern's rows.
        terms = thread_map(term, tasks) if len(tasks) > 8 and p > 50 else map(term, tasks)
        log_likelihood, gradient = 0.0, np.zeros(moment.shape)
        for (part, _), (value, slope) in zip(tasks, terms, strict=True):
            log_likelihood += value
            _add_at(gradient, np.append(part.columns, p), slope)
        return Point(moment, whole[0], log_likelihood, (gradient + gradient.T) / 2)

    def em_step(self, point: Point, gradient: Floats) -> Floats:
        step = point.moment @ gradient @ point.moment
        return (step + step.T) / (2 * self.n)

    def scoring_step(self, point: Point, gradient: Floats) -> Floats:
        """An approximation to Fisher scoring: the EM step, plus what EM loses to each kind of missingness.

        EM divides by all n rows, though only some have a given pair of variables. Each added term makes up
        that difference on the part of a block, or of a variable, that the others do not predict.
        """
        own = 1 / point.precision.diagonal()
        extra = gradient * self._absence
        for block in self._blocks:
            unpredicted = invert(point.precision[block, block])[0]
            extra[block] = unpredicted @ extra[block]
            extra[:, block] = extra[:, block] @ unpredicted
        extra += gradient * self._gaps * own * own[:, None]
        return self.em_step(point, gradient) + (extra + extra.T) / 2

    def completed(self, point: Point) -> Floats:
        """The expected second moment of all but the steadying rows: one last EM step, without them."""
        moment = point.moment + self.em_step(point, point.gradient)
        if self.steady is None:
            return moment
        return (self.n * moment - self.n_steady * self.steady) / (self.n - self.n_steady)


def _add_at(total: Floats, at: Ints, part: Floats) -> None:
    """total[at, at] += part, by runs of consecutive columns."""
    edges = [0, *(np.flatnonzero(np.diff(at) > 1) + 1).tolist(), len(at)]
    runs = [(slice(a, b), slice(at[a], at[b - 1] + 1)) for a, b in pairwise(edges)]
    for rows, target_rows in runs:
        for columns, target_columns in runs:
            total[target_rows, target_columns] += part[rows, columns]


def _with_constant(counts: Floats, n: float) -> Floats:
    margin = counts.diagonal()
    return np.block([[counts, margin[:, None]], [margin, n]])


def _gap_counts(moments: Sequence[Moments], p: int) -> Floats:
    counts = np.zeros(p)
    for part in moments:
        counts[part.columns] += part.gap_counts
    return counts
