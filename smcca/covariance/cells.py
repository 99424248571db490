"""The E-step for scattered cells.

With K the precision of a row's columns and m its gaps, the gaps' conditional covariance is inv(K[m, m]) and
their conditional mean is -inv(K[m, m]) (K x)[m], where x has zeros in the gaps and ends with the row's
design. So a row costs about p m + m^3, not p^3, and its filled products are a sparse update of x x'.
"""

import numpy as np
from numba import types

from smcca.arrays import Bools, Floats, Ints
from smcca.cohort.kernels import BOOLS, FLOATS, REORDER
from smcca.compiled import kernel

UNUSED, UNWEIGHTED = np.empty((0, 0)), np.empty(0)

_MATRIX = types.float64[:, ::1]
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
def _load(values: Floats, gaps: Bools, design: Floats, x: Floats, missing: Ints, counts: Ints) -> int:
    """Copy rows into x, with zero in each gap, and list their gaps. Returns the most in one row."""
    p, most = values.shape[1], 0
    for i in range(len(values)):
        source, target, mask, listed, m = values[i], x[i], gaps[i], missing[i], 0
        for j in range(p):
            target[j] = source[j]
        for j in range(p):
            listed[m] = j
            m += mask[j]
        for c in range(design.shape[1]):
            gap = np.isnan(design[i, c])
            target[p + c], listed[m] = 0.0 if gap else design[i, c], p + c
            m += gap
        counts[i], most = m, max(most, m)
    return most


@kernel(
    (FLOATS, BOOLS, FLOATS, types.float64[::1], _MATRIX, _MATRIX, _MATRIX),
    fastmath=REORDER,
    error_model="numpy",
)
def expect_gaps(
    values: Floats,
    gaps: Bools,
    design: Floats,
    weights: Floats,
    precision: Floats,
    update: Floats,
    filled: Floats,
) -> float:
    """Take the E-step over (n, p) rows and their (n, q) design, given the precision of both.

    Unless it is empty, `filled` gets the rows with their conditional means. Unless it is empty, `update`
    gains U such that the expected products are U + U' plus those of `filled` or, without that, of the rows
    as they are. Returns the weighted sum over rows of log det K[m, m].
    """
    n, width = len(values), len(precision)
    x, pull = np.empty((_TILE, width)), np.empty((_TILE, width))
    missing, counts = np.empty((_TILE, width + 1), dtype=np.intp), np.empty(_TILE, dtype=np.intp)
    holders, n_holders = np.empty((width, _TILE), dtype=np.intp), np.empty(width, dtype=np.intp)
    small, pivots, forces = np.zeros((0, 0)), np.empty((2, width + _LANES + 1)), np.empty(width)
    log_determinant, share = 0.0, 1.0 if len(filled) else 0.5
    for start in range(0, n, _TILE):
        size = min(_TILE, n - start)
        here = slice(start, start + size)
        most = _load(values[here], gaps[here], design[here], x, missing, counts)
        if most >= len(small):
            side = (most // _LANES + 1) * _LANES
            small = np.zeros((side, side + 8))  # the extra columns keep rows off one cache set
        n_holders[:] = 0
        for i in range(size):
            for j in missing[i, : counts[i]]:
                holders[j, n_holders[j]] = i
                n_holders[j] += 1

        for j in range(width):
            slopes = precision[j]
            for i in holders[j, : n_holders[j]]:
                row, total = x[i], 0.0
                for c in range(width):
                    total += slopes[c] * row[c]
                pull[i, j] = total

        for i in range(size):
            m, weight = counts[i], weights[start + i] if len(weights) else 1.0
            if m == 0:
                continue
            at = missing[i, :m].view(np.uintp)
            even = m + m % 2
            small[:even, m : -(-even // _LANES) * _LANES] = 0.0
            for a in range(m):
                slopes = precision[at[a]]
                forces[a] = pull[i, at[a]]
                for b in range(a + 1):
                    small[a, b] = small[b, a] = slopes[at[b]]
            if even > m:
                small[m, :m] = 0.0
                small[m, m] = 1.0
            log_determinant += weight * _invert(small, even, pivots)
            for a in range(m):
                mean, inverse = 0.0, small[a]
                for b in range(m):
                    mean -= inverse[b] * forces[b]
                # For the update, half the mean, so that U + U' counts the product of two gaps once.
                pull[i, at[a]], x[i, at[a]] = weight * mean, share * mean
                if len(update):
                    target = update[at[a]]
                    for b in range(a):
                        target[at[b]] += weight * inverse[b]
                    target[at[a]] += weight * inverse[a] / 2

        if len(filled):
            for i in range(size):
                source, target = x[i], filled[start + i]
                for c in range(width):
                    target[c] = source[c]
            continue
        for j in range(width):
            target = update[j]
            for i in holders[j, : n_holders[j]]:
                row, mean = x[i], pull[i, j]
                for c in range(width):
                    target[c] += mean * row[c]
    return log_determinant
