"""Multiple imputation by chained equations, with Bayesian linear regression draws.

This is the `norm` method of R's mice, with the few predictors per variable of Radosavljević et al. (2025).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from smcca.arrays import Floats
from smcca.cohort.pairs import pairwise_correlations
from smcca.cohort.residuals import Pattern
from smcca.compiled import kernel

Table = NDArray[np.float32]  # (variables, rows). Its rounding is far below the noise that imputation adds.
Positions = NDArray[np.uint32]  # unsigned, so that compiled code tests for no negative index

_RIDGE = 1e-5  # of each sum of squares, as in R; it lets collinear predictors through, and outweighs rounding
_TILE = 512  # rows handled at a time: a regression's share of them stays in cache


@dataclass(frozen=True)
class Chain:
    """A table to impute, with its rows pattern after pattern, and one regression per incomplete variable."""

    table: Table
    variables: tuple[Positions, ...]  # for each regression, its predictors and then its target
    missing: tuple[Positions, ...]  # for each regression, the ascending rows that lack its target

    @classmethod
    def of(cls, patterns: Sequence[Pattern], p: int, n_predictors: int) -> "Chain":
        """Rank predictors by squared correlation, times the rows that have them and lack the target."""
        correlations, together = pairwise_correlations(patterns, p)
        table = _transposed(patterns, p)
        variables, missing = [], []
        for j, values in enumerate(table):
            rows = np.flatnonzero(np.isnan(values))
            if len(rows):
                strength = correlations[j] ** 2
                best = np.lexsort((-strength, -strength * (together.diagonal() - together[j])))
                # Half the degrees of freedom stay with the residual, or its drawn variance has no bound.
                count = min(n_predictors, max(len(values) - len(rows) - 2, 0) // 2)
                variables.append(np.append(best[best != j][:count], j).astype(np.uint32))
                missing.append(rows.astype(np.uint32))
        return cls(table, tuple(variables), tuple(missing))

    def copy(self) -> "Chain":
        return replace(self, table=self.table.copy())

    def impute(self, n_sweeps: int, rng: np.random.Generator, on_sweep: Callable[[], object]) -> None:
        """Overwrite the table's missing cells with a new imputation, starting from random observed values."""
        equations = list(zip(self.variables, self.missing, strict=True))
        for variables, missing in equations:
            values = self.table[variables[-1]]
            observed = np.delete(values, missing)
            values[missing] = observed[rng.integers(len(observed), size=len(missing))]
        for _ in range(n_sweeps):
            for variables, missing in equations:
                _redraw(self.table, variables, missing, rng)
            on_sweep()


def _transposed(patterns: Sequence[Pattern], p: int) -> Table:
    table = np.full((p, sum(len(pattern.rows) for pattern in patterns)), np.nan, dtype=np.float32)
    start = 0
    for pattern in patterns:
        for first in range(0, len(pattern.rows), _TILE):
            values = pattern.values[first : first + _TILE].astype(np.float32)
            np.putmask(values, pattern.gaps[first : first + _TILE], np.nan)
            table[pattern.columns, start : start + len(values)] = values.T
            start += len(values)
    return table


@kernel(fastmath=True)
def _redraw(table: Table, variables: Positions, missing: Positions, rng: np.random.Generator) -> None:
    """Draw a regression from its posterior, then the missing values from it (van Buuren 2018, algorithm 3.1).

    The Cholesky factor of the products of [1, predictors, target] is [[L, 0], [l', s]]. The least-squares
    coefficients solve L' b = l, and s^2 is the residual sum of squares.
    """
    k, n = len(variables), table.shape[1] - len(missing)
    products = _observed_products(table, variables, missing)
    for a in range(k + 1):
        products[a, a] += _RIDGE * max(products[a, a], 1)
    factor = np.linalg.cholesky(products)
    sd = factor[k, k] / np.sqrt(rng.chisquare(max(n - k, 1)))
    coefficients = np.empty(k)
    for a in range(k - 1, -1, -1):
        total = factor[k, a] + sd * rng.standard_normal()
        for b in range(a + 1, k):
            total -= factor[b, a] * coefficients[b]
        coefficients[a] = total / factor[a, a]

    drawn = np.empty(len(missing))
    for i in range(len(missing)):
        drawn[i] = coefficients[0] + sd * rng.standard_normal()
    for a in range(1, k):
        predictor, coefficient = table[variables[a - 1]], coefficients[a]
        for i in range(len(missing)):
            drawn[i] += coefficient * predictor[missing[i]]
    target = table[variables[k - 1]]
    for i in range(len(missing)):
        target[missing[i]] = drawn[i]


@kernel(fastmath=True)
def _observed_products(table: Table, variables: Positions, missing: Positions) -> Floats:
    """The cross-products of a column of ones and `variables`, over the rows not in `missing`.

    BLAS takes three times as long on so thin a matrix.
    """
    size = len(variables) + 1
    even = size + size % 2
    tile, sums = np.zeros((even, _TILE), table.dtype), np.zeros((even, even))
    keep, passed = np.empty(_TILE, table.dtype), 0
    for start in range(0, table.shape[1], _TILE):
        width, first = min(_TILE, table.shape[1] - start), passed
        for i in range(width):
            keep[i] = 1
        while passed < len(missing) and missing[passed] < start + width:
            keep[missing[passed] - start] = 0
            passed += 1
        if passed - first == width:
            continue
        for i in range(width):
            tile[0, i] = keep[i]
        for a in range(1, size):
            values = table[variables[a - 1]][start : start + width]
            for i in range(width):
                tile[a, i] = values[i] * keep[i]
        for a in range(0, even, 2):
            for b in range(0, a + 1, 2):
                s00 = s01 = s10 = s11 = np.float32(0)
                for i in range(width):
                    s00 += tile[a, i] * tile[b, i]
                    s01 += tile[a, i] * tile[b + 1, i]
                    s10 += tile[a + 1, i] * tile[b, i]
                    s11 += tile[a + 1, i] * tile[b + 1, i]
                sums[a, b] += s00
                sums[a, b + 1] += s01
                sums[a + 1, b] += s10
                sums[a + 1, b + 1] += s11
    products = np.empty((size, size))
    for a in range(size):
        for b in range(a + 1):
            products[a, b] = products[b, a] = sums[a, b]
    return products
