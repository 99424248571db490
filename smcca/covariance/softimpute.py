"""SoftImpute (Mazumder, Hastie and Tibshirani 2010), iterated on the Gram matrix rather than by a tall SVD.

Let the filled matrix have singular values d and right singular vectors V. Soft thresholding maps each row x
to x B B', where B = V sqrt(1 - threshold / d). At the solution each missing cell equals its image.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smcca.arguments import check_count, check_number
from smcca.arrays import Floats, Ints
from smcca.cohort.pairs import as_pattern
from smcca.cohort.residuals import Pattern
from smcca.covariance.moments import Moments
from smcca.progress import working
from smcca.threads import own_threads, row_chunks, thread_map

_NULL = 1e-12  # relative to the largest; a smaller eigenvalue is rounding error


@dataclass(frozen=True)
class Convergence:
    n_iter: int
    last_change: float  # the largest in any cross-product, over the mean sum of squares


@dataclass(frozen=True)
class SoftImpute:
    """By default `rank` is the elbow of the singular values, and `threshold` is the value of that rank."""

    rank: int | None
    threshold: float | None
    tol: float
    max_iter: int

    def __post_init__(self) -> None:
        if self.rank is not None:
            check_count("rank", self.rank)
        if self.threshold is not None:
            check_number("threshold", self.threshold, 0, ends="()")
        check_number("tol", self.tol, 0, ends="()")
        check_count("max_iter", self.max_iter)

    def fill(self, table: Floats) -> Convergence:
        """Replace each NaN of `table`, in place."""
        wide = table.shape[0] < table.shape[1]  # the transpose has the same solution
        pattern = as_pattern(table.T.copy() if wide else table)
        if not pattern.gaps.any():
            return Convergence(0, 0.0)
        convergence = self.complete([pattern], len(pattern.columns))[1]
        if wide:
            table[:] = pattern.values.T
        return convergence

    def complete(self, patterns: Sequence[Pattern], p: int) -> tuple[Floats, Convergence]:
        """Fill scattered cells in place; return the products of the whole filled matrix, as in Moments.

        A row's absent blocks are a linear function of the rest, so they are never written out.
        """
        chunks = [
            (k, pattern.values[rows], np.flatnonzero(pattern.gaps[rows]).astype(np.int32))
            for k, pattern in enumerate(patterns)
            for rows in row_chunks(*pattern.values.shape)
            if pattern.gaps[rows].any()
        ]
        strides = _strides(patterns, chunks, p)
        with own_threads(), working("softimpute") as bar:
            moments = [Moments.of_table(k.columns, k.values) for k in patterns]
            products = zero_filled_products(moments, p)
            squares, vectors = _spectrum(products)
            rank = min(self.rank or elbow(np.sqrt(squares)), len(squares))
            threshold = self.threshold or np.sqrt(squares[rank - 1])
            for n_iter in range(1, self.max_iter + 1):
                basis = vectors[:, :rank] * np.sqrt(np.maximum(1 - threshold / np.sqrt(squares[:rank]), 0))
                maps = [_to_scores(basis, k.columns) for k in patterns]
                if chunks:
                    own = [
                        (maps[k], basis[pattern.columns], strides[pattern.columns])
                        for k, pattern in enumerate(patterns)
                    ]
                    tasks = [(values, gaps, *own[k]) for k, values, gaps in chunks]
                    list(thread_map(lambda task: _refill(*task), tasks))
                    moments = [Moments.of_table(k.columns, k.values) for k in patterns]
                previous, products = products, _filled_products(moments, maps, basis)
                change = float(np.abs(products - previous).max() / products.diagonal()[:-1].mean())
                bar.update()
                if change <= self.tol or n_iter == self.max_iter:
                    break
                squares, vectors = _spectrum(products)
        return products, Convergence(n_iter, change)


def elbow(values: Floats) -> int:
    """The rank, from 1, of the value farthest from the chord between the first and the last."""
    return int(np.abs(values - np.linspace(values[0], values[-1], len(values))).argmax()) + 1


def zero_filled_products(moments: Sequence[Moments], p: int) -> Floats:
    """The (p + 1, p + 1) products of all rows, with zero for absent blocks."""
    total = np.zeros((p + 1, p + 1))
    for part in moments:
        at = np.append(part.columns, p)
        total[np.ix_(at, at)] += part.products
    return total


def _spectrum(products: Floats) -> tuple[Floats, Floats]:
    """The squared singular values that are not zero, descending, and their right vectors."""
    squares, vectors = np.linalg.eigh(products[:-1, :-1])
    real = np.flatnonzero(squares > _NULL * squares[-1])[::-1]
    return squares[real], vectors[:, real]


def _to_scores(basis: Floats, columns: Ints) -> np.ndarray:
    """The (p_k, rank) map from a row's own columns to t = x B, where its absent part is t B_absent'."""
    absent = np.delete(basis, columns, axis=0)
    if not len(absent):
        return basis
    return np.linalg.solve(np.eye(basis.shape[1]) - absent.T @ absent, basis[columns].T).T


def _strides(patterns: Sequence[Pattern], chunks: Sequence[tuple[int, Floats, np.ndarray]], p: int) -> Floats:
    """How far each variable's cells go past their image, as a multiple of the way there.

    A variable's loadings lag by about its missing share m. A stride of 2 / (2 - m) halves that lag and, being
    under 2, overshoots nothing by more than it gains.
    """
    gaps, rows = np.zeros(p), np.zeros(p)
    for pattern in patterns:
        rows[pattern.columns] += len(pattern.rows)
    for k, values, at in chunks:
        gaps[patterns[k].columns] += np.bincount(at % values.shape[1], minlength=values.shape[1])
    return 2 / (2 - gaps / rows)


def _refill(values: Floats, gaps: np.ndarray, to_scores: Floats, basis: Floats, strides: Floats) -> None:
    old, image = values.take(gaps), (values @ to_scores @ basis.T).take(gaps)
    values.put(gaps, old + strides[gaps % len(strides)] * (image - old))


def _filled_products(moments: Sequence[Moments], maps: Sequence[Floats], basis: Floats) -> Floats:
    p = len(basis)
    total = zero_filled_products(moments, p)
    for part, to_scores in zip(moments, maps, strict=True):
        if len(part.columns) < p:
            absent, at = np.delete(np.arange(p), part.columns), np.append(part.columns, p)
            with_scores = part.products[:, :-1] @ to_scores
            cross = with_scores @ basis[absent].T
            total[np.ix_(at, absent)] += cross
            total[np.ix_(absent, at)] += cross.T
            total[np.ix_(absent, absent)] += (
                basis[absent] @ (to_scores.T @ with_scores[:-1]) @ basis[absent].T
            )
    return total
