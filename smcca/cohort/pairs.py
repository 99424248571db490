"""Pairwise-complete correlations of variables that are roughly centred and scaled."""

from collections.abc import Sequence

import numpy as np

from smcca.arrays import Floats
from smcca.cohort.residuals import Pattern
from smcca.threads import row_chunks, thread_map

_FLAT = 1e-12  # a variable with less variance in a pair's rows is constant there


def as_pattern(table: Floats) -> Pattern:
    """A table with NaN for its gaps as one pattern. It writes zero over them."""
    gaps = np.isnan(table)
    np.putmask(table, gaps, 0)
    return Pattern(np.arange(len(table)), np.arange(table.shape[1]), table, gaps)


def pairwise_correlations(patterns: Sequence[Pattern], p: int) -> tuple[Floats, Floats]:
    """The (p, p) correlations over the rows that have both variables, and the counts of those rows.

    A correlation is 0 where it is undefined: where either variable does not vary in those rows.
    """
    tasks = [(pattern, rows) for pattern in patterns for rows in row_chunks(*pattern.values.shape)]
    totals = np.zeros((4, p, p))
    for (pattern, _), sums in zip(tasks, thread_map(lambda task: _pair_sums(*task), tasks), strict=True):
        here = np.ix_(pattern.columns, pattern.columns)
        for total, part in zip(totals, sums, strict=True):
            total[here] += part
    counts = totals[0]
    means, squares, products = totals[1:] / np.maximum(counts, 1)
    variances = squares - means**2
    variances[variances < _FLAT] = np.inf
    correlations = (products - means * means.T) / np.sqrt(variances * variances.T)
    np.fill_diagonal(correlations, 1)
    return correlations, counts


def _pair_sums(pattern: Pattern, rows: slice) -> tuple[np.ndarray, ...]:
    """At [i, j], over rows with both variables: their count, and the sums of x_i, x_i^2 and x_i x_j."""
    values, gaps = pattern.values[rows], pattern.gaps[rows]
    products = values.T @ values
    if not gaps.any():
        return (
            np.array(float(len(values))),
            values.sum(axis=0)[:, None],
            products.diagonal()[:, None],
            products,
        )
    seen = (~gaps).astype(np.float32)  # counts within a chunk are exact in single precision
    counts, seen = seen.T @ seen, seen.astype(float)
    return counts, values.T @ seen, np.square(values).T @ seen, products
