"""How each part of a cohort moves the maximum of the likelihood. Intervals are built from this.

Families are dealt into chunks. The rows are read once, for each chunk's share of the gradient.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.special import ndtri, stdtrit

from smcca.arrays import Floats, Ints
from smcca.cohort.folds import deal
from smcca.cohort.patterns import members
from smcca.covariance.conditional import Conditional
from smcca.covariance.information import Slope
from smcca.covariance.moments import Moments, Rows
from smcca.dense import add_at, product, symmetric_product
from smcca.inference.fitted import Fitted
from smcca.progress import progress
from smcca.threads import row_chunks, thread_map

R = TypeVar("R")

_MOST_CHUNKS, _FEWEST_CHUNKS = 100, 32
_STORED_CELLS = 64_000_000
_NUDGE = 1e-3  # the relative change in the moment over which the curvature is taken
_PRECISION, _MOST_STEPS = 0.003, 20  # of a variance, in solving for it


@dataclass(frozen=True)
class Chunks:
    of_row: Ints  # (analysed,)
    stratum: Ints  # (chunks,) each with two or more

    @classmethod
    def of(cls, fitted: Fitted, rng: np.random.Generator) -> "Chunks":
        """Few groups are each a chunk, in their strata. Many are dealt so that each chunk has all strata."""
        cohort, family = fitted.prepared.cohort, fitted.prepared.cohort.families()
        most = int(np.clip(_STORED_CELLS // fitted.likeliest.moment.size, _FEWEST_CHUNKS, _MOST_CHUNKS))
        if family.max() >= most:
            return cls(deal(cohort, most, rng), np.zeros(most, dtype=np.intp))
        stratum = np.zeros(family.max() + 1, dtype=np.intp)
        if cohort.strata is not None:
            stratum[family] = np.unique(cohort.strata, return_inverse=True)[1]
            lone = np.bincount(stratum)[stratum] == 1  # these are pooled; or if only one, put with the last
            stratum[lone] = -1 if lone.sum() > 1 else stratum[~lone].max()
        return cls(family, np.unique(stratum, return_inverse=True)[1])

    @property
    def widening(self) -> float:
        """Of a 95% interval, for the error in a variance estimated from this many: t over z."""
        return float(stdtrit(len(self.stratum) - self.stratum.max() - 1, 0.975) / ndtri(0.975))

    def draw(self, n_draws: int, rng: np.random.Generator) -> Floats:
        """(draws, chunks) multipliers: all but one of each stratum's number, rescaled (Rao and Wu 1988)."""
        out = np.empty((n_draws, len(self.stratum)))
        for own in members(self.stratum):
            n = len(own)
            out[:, own] = rng.multinomial(n - 1, np.full(n, 1 / n), n_draws) * (n / (n - 1))
        return out

    def variance(self, influence: Floats) -> Floats:
        """Of the sum of each column of (chunks, any) influences."""
        return np.sum(
            [len(own) * influence[own].var(axis=0, ddof=1) for own in members(self.stratum)], axis=0
        )


def each_chunk(fitted: Fitted, chunks: Chunks, use: Callable[[Floats], R]) -> Iterator[R]:
    """`use` each chunk's expected products, less what the fit expects of as many rows."""
    data, point = fitted.informative, fitted.likeliest.point
    moment, n_chunks = fitted.likeliest.moment if point is None else point.moment, len(chunks.stratum)
    parts = [
        (
            k,
            Conditional(point, np.r_[k.columns, data.p : len(moment)]) if point else None,
            members(chunks.of_row[k.rows]),
        )
        for k in data.patterns
    ]

    def excess(c: int) -> R:
        total = np.zeros(moment.shape)
        n = 0.0
        for k, given, by_chunk in parts:
            if c >= len(by_chunk) or not len(at := by_chunk[c]):
                continue
            part = Moments.of(
                k.columns, [Rows.of(data, k, at[s]) for s in row_chunks(len(at), len(k.columns))]
            )
            n += part.n
            if given is None:
                total += part.products
                continue
            for piece in given.completed(part.expected(given).products, part.n):
                add_at(total, *piece)
        return use(total - n * moment)

    return progress(thread_map(excess, range(n_chunks), parallel=data.p > 60), "Influence", n_chunks)


def shift_from(fitted: Fitted, excess: Floats) -> Floats:
    """How far rows with this excess move the second moment: by a scoring step or, among few, an EM step."""
    likelihood, point = fitted.likeliest.likelihood, fitted.likeliest.point
    if likelihood is None or point is None or not fitted.has_rows_to_spare:
        return excess / fitted.informative.total_weight
    return likelihood.scoring_step(point, Slope.of_excess(point, excess))


def influence_function(fitted: Fitted, gradient: Floats) -> tuple[Floats, float]:
    """For a function of the second moment with this gradient, what its change is by an excess of rows.

    That is the inner product of the excess with the matrix returned. Also returns the function's variance
    if rows are Gaussian and independent. The observed information is inverted by conjugate gradients.
    """
    likelihood, point = fitted.likeliest.likelihood, fitted.likeliest.point
    if likelihood is None or point is None or not fitted.has_rows_to_spare:
        n, pulled = fitted.informative.total_weight, product(gradient, fitted.likeliest.moment)
        return gradient / n, 2 * float(np.vdot(pulled, pulled.T)) / n
    found, left, direction, size = 0 * gradient, gradient, 0 * gradient, np.inf
    for step in range(_MOST_STEPS):
        scored = likelihood.scoring_step(point, Slope.of_gradient(point, left))
        previous, size = size, float(np.vdot(left, scored))
        if size <= _PRECISION * np.vdot(found, gradient):
            break
        direction, nudge = scored + size / previous * direction, _NUDGE * (likelihood.n / size) ** 0.5
        bent = (point.slope.gradient - likelihood.at(point.moment + nudge * direction).slope.gradient) / nudge
        if (curvature := np.vdot(direction, bent)) <= 0:  # the likelihood is flat here, as with few rows
            found = found if step else scored
            break
        found, left = found + size / curvature * direction, left - size / curvature * bent
    return symmetric_product(product(point.precision, found), point.precision), 2 * float(
        np.vdot(found, gradient)
    )
