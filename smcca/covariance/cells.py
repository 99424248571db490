"""The E-step for scattered cells.

With K the precision of a row's columns and m its gaps, the gaps' conditional covariance is inv(K[m, m]) and
their conditional mean is -inv(K[m, m]) (K x)[m], where x has zeros in the gaps and a final 1 to carry the
mean. So a row costs about p m + m^3, not p^3, and its filled products are a sparse update of x x'.
"""

import numpy as np
from numba import types

from smcca.arrays import Bools, Floats, Ints
from smcca.cohort.kernels import BOOLS, FLOATS, REORDER
from smcca.compiled import kernel

_TILE = 96  # rows held in cache while each row of K, and of the update, is visited once
_LANES = 16  # small matrices are padded to a multiple of this, so their loops are all vector instructions


@kernel(fastmath=REORDER, error_model="numpy")
def _invert(a: Floats, m: int, pivots: Floats) -> float:
    """Invert the positive definite a[:m, :m] in place, two pivots at a time. Returns its log determinant.

    m must be even, and the columns of `a` that pad it must hold finite values.
    """
    width = -(-m // _LANES) * _LANES
    first, second = pivots[0], pivots[1]
    log_determinant, product = 0.0, 1.0
    for k in range(0, m, 2):
        r, s, t = a[k, k], a[k, k + 1], a[k + 1, k + 1]
        determinant = r * t - s * s
        product *= determinant
        if not 1e-100 < product < 1e100:
            log_determinant, product = log_determinant + np.log(product), 1.0
        r, s, t = t / determinant, -s / determinant, r / determinant
        upper, lower = a[k], a[k + 1]
        for j in range(width):
            first[j] = r * upper[j] + s * lower[j]
            second[j] = s * upper[j] + t * lower[j]
        for i in range(m):
            row = a[i]
            u, v = row[k], row[k + 1]
            for j in range(width):
                row[j] -= u * first[j] + v * second[j]
            row[k], row[k + 1] = -(u * r + v * s), -(u * s + v * t)
        for j in range(width):
            upper[j], lower[j] = first[j], second[j]
        upper[k], upper[k + 1], lower[k], lower[k + 1] = r, s, s, t
    return log_determinant + np.log(product)


@kernel()
def _group_by_variable(gaps: Bools, missing: Ints, counts: Ints, holders: Ints, n_holders: Ints) -> int:
    """List each row's gaps, and for each variable the rows that lack it. Returns the most in one row."""
    n_holders[:] = 0
    most = 0
    for i in range(len(gaps)):
        m = 0
        for j in range(gaps.shape[1]):
            missing[i, m] = j
            m += gaps[i, j]
        counts[i], most = m, max(most, m)
        for j in missing[i, :m]:
            holders[j, n_holders[j]] = i
            n_holders[j] += 1
    return most


@kernel(
    (FLOATS, BOOLS, types.float64[:, ::1], types.float64[:, ::1], types.float64[:, ::1]),
    fastmath=REORDER,
    error_model="numpy",
)
def expect_gaps(values: Floats, gaps: Bools, precision: Floats, update: Floats, filled: Floats) -> float:
    """Take the E-step over (n, p) rows, given their (p + 1, p + 1) precision.

    Unless it is empty, `update` gains U such that the expected products are the zero-filled ones + U + U'.
    Unless it is empty, the (n, p + 1) `filled` gets the rows with their conditional means and the final 1.
    Returns the sum over rows of log det K[m, m].
    """
    n, p = values.shape
    x, pull = np.ones((_TILE, p + 1)), np.empty((_TILE, p))
    missing, counts = np.empty((_TILE, p + 1), dtype=np.intp), np.empty(_TILE, dtype=np.intp)
    holders, n_holders = np.empty((p, _TILE), dtype=np.intp), np.empty(p, dtype=np.intp)
    small, pivots, forces = np.zeros((0, 0)), np.empty((2, p + _LANES + 1)), np.empty(p)
    log_determinant = 0.0
    for start in range(0, n, _TILE):
        size = min(_TILE, n - start)
        for i in range(size):
            source, target = values[start + i], x[i]
            for j in range(p):
                target[j] = source[j]
        most = _group_by_variable(gaps[start : start + size], missing, counts, holders, n_holders)
        if most >= len(small):
            side = (most // _LANES + 1) * _LANES
            small = np.zeros((side, side + 8))  # the extra columns keep rows off one cache set

        for j in range(p):
            weights = precision[j]
            for i in holders[j, : n_holders[j]]:
                row, total = x[i], 0.0
                for c in range(p + 1):
                    total += weights[c] * row[c]
                pull[i, j] = total

        for i in range(size):
            m = counts[i]
            if m == 0:
                continue
            at = missing[i, :m].view(np.uintp)
            even = m + m % 2
            small[:even, m : -(-even // _LANES) * _LANES] = 0.0
            for a in range(m):
                weights = precision[at[a]]
                forces[a] = pull[i, at[a]]
                for b in range(a + 1):
                    small[a, b] = small[b, a] = weights[at[b]]
            if even > m:
                small[m, :m] = 0.0
                small[m, m] = 1.0
            log_determinant += _invert(small, even, pivots)
            for a in range(m):
                mean, inverse = 0.0, small[a]
                for b in range(m):
                    mean -= inverse[b] * forces[b]
                # Half the mean, so that U + U' counts the product of two gaps once.
                pull[i, at[a]], x[i, at[a]] = mean, mean / 2
                if len(update):
                    target = update[at[a]]
                    for b in range(a):
                        target[at[b]] += inverse[b]
                    target[at[a]] += inverse[a] / 2

        for j in range(p if len(update) else 0):
            target = update[j]
            for i in holders[j, : n_holders[j]]:
                row, mean = x[i], pull[i, j]
                for c in range(p + 1):
                    target[c] += mean * row[c]
        for i in range(size if len(filled) else 0):
            source, target = x[i], filled[start + i]
            for c in range(p + 1):
                target[c] = source[c]
            for j in missing[i, : counts[i]]:
                target[j] = pull[i, j]
    return log_determinant
