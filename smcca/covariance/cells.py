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
_TILE = 256  # rows held in cache while each row of K, and of the update, is visited once
_LANES = 8  # small matrices are padded to a multiple of this, so their loops are all vector instructions


@kernel(fastmath=REORDER, error_model="numpy")
def _invert(a: Floats, m: int, work: Floats) -> float:
    """Turn the lower triangle of the positive definite a[:m, :m] into that of minus its inverse, by sweeping.

    Returns the log determinant. m must be a multiple of four, and all of `a` and the (8, any) `work` finite.
    Each pass over the triangle takes four pivots, whose columns and multipliers are the rows of `work`.
    """
    log_determinant, product = 0.0, 1.0
    c0, c1, c2, c3, f0, f1, f2, f3 = work[0], work[1], work[2], work[3], work[4], work[5], work[6], work[7]
    whole = -(-m // _LANES) * _LANES
    for k in range(0, m, 4):
        for t in range(4):
            column, row = work[t], a[k + t]
            for j in range(k + t):
                column[j] = row[j]
            for j in range(k + t, m):
                column[j] = a[j, k + t]
        # Invert the pivots' 4 by 4 block, as two 2 by 2 ones.
        first = c0[k] * c1[k + 1] - c0[k + 1] ** 2
        p00, p01, p11 = c1[k + 1] / first, -c0[k + 1] / first, c0[k] / first
        s02, s03 = p00 * c2[k] + p01 * c2[k + 1], p00 * c3[k] + p01 * c3[k + 1]
        s12, s13 = p01 * c2[k] + p11 * c2[k + 1], p01 * c3[k] + p11 * c3[k + 1]
        r22, r33 = c2[k + 2] - c2[k] * s02 - c2[k + 1] * s12, c3[k + 3] - c3[k] * s03 - c3[k + 1] * s13
        r23 = c2[k + 3] - c2[k] * s03 - c2[k + 1] * s13
        second = r22 * r33 - r23 * r23
        p22, p23, p33 = r33 / second, -r23 / second, r22 / second
        product *= first * second
        if not 1e-100 < product < 1e100:
            log_determinant, product = log_determinant + np.log(product), 1.0
        # With the block less the identity, the one update below sets the pivots' rows and columns too.
        for t in range(4):
            work[t, k + t] -= 1
        for j in range(whole):
            u, v = c2[j] - s02 * c0[j] - s12 * c1[j], c3[j] - s03 * c0[j] - s13 * c1[j]
            u, v = p22 * u + p23 * v, p23 * u + p33 * v
            work[4, j] = p00 * c0[j] + p01 * c1[j] - s02 * u - s03 * v
            work[5, j] = p01 * c0[j] + p11 * c1[j] - s12 * u - s13 * v
            work[6, j], work[7, j] = u, v
        for i in range(m):
            row, w0, w1, w2, w3 = a[i], c0[i], c1[i], c2[i], c3[i]
            for j in range((i // _LANES + 1) * _LANES):
                row[j] -= w0 * f0[j] + w1 * f1[j] + w2 * f2[j] + w3 * f3[j]
        q02, q03 = s02 * p22 + s03 * p23, s02 * p23 + s03 * p33
        q12, q13 = s12 * p22 + s13 * p23, s12 * p23 + s13 * p33
        a[k, k], a[k + 1, k] = -p00 - q02 * s02 - q03 * s03, -p01 - q12 * s02 - q13 * s03
        a[k + 1, k + 1] = -p11 - q12 * s12 - q13 * s13
        a[k + 2, k], a[k + 2, k + 1], a[k + 2, k + 2] = q02, q12, -p22
        a[k + 3, k], a[k + 3, k + 1], a[k + 3, k + 2], a[k + 3, k + 3] = q03, q13, -p23, -p33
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


@kernel(fastmath=REORDER)
def _pulls(precision: Floats, x: Floats, holders: Ints, n_holders: Ints, pull: Floats) -> None:
    """pull[i, j] = precision[j] @ x[i], for each row i that lacks the variable j."""
    for j in range(len(precision)):
        slopes = precision[j]
        for t in range(0, n_holders[j], 4):
            a, b, c, d = holders[j, t], holders[j, t + 1], holders[j, t + 2], holders[j, t + 3]
            first = second = third = fourth = 0.0
            for k in range(len(slopes)):
                first += slopes[k] * x[a, k]
                second += slopes[k] * x[b, k]
                third += slopes[k] * x[c, k]
                fourth += slopes[k] * x[d, k]
            pull[a, j], pull[b, j], pull[c, j], pull[d, j] = first, second, third, fourth


@kernel(fastmath=REORDER)
def _add_products(update: Floats, x: Floats, holders: Ints, n_holders: Ints, means: Floats) -> None:
    """update[j] += means[i, j] * x[i], likewise."""
    for j in range(len(update)):
        target = update[j]
        for t in range(0, n_holders[j], 4):
            a, b, c, d = holders[j, t], holders[j, t + 1], holders[j, t + 2], holders[j, t + 3]
            first, second, third, fourth = means[a, j], means[b, j], means[c, j], means[d, j]
            for k in range(len(target)):
                target[k] += first * x[a, k] + second * x[b, k] + third * x[c, k] + fourth * x[d, k]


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
    x, pull = np.zeros((_TILE + 1, width)), np.zeros((_TILE + 1, width))
    missing, counts = np.empty((_TILE, width + 1), dtype=np.intp), np.empty(_TILE, dtype=np.intp)
    holders, n_holders = np.empty((width, _TILE + 3), dtype=np.intp), np.empty(width, dtype=np.intp)
    small, work, forces, means = np.zeros((0, 0)), np.zeros((8, 0)), np.empty(width), np.empty(width)
    log_determinant, share = 0.0, 1.0 if len(filled) else 0.5
    for start in range(0, n, _TILE):
        size = min(_TILE, n - start)
        here = slice(start, start + size)
        most = _load(values[here], gaps[here], design[here], x, missing, counts)
        if most >= len(small):
            side = (most // _LANES + 1) * _LANES
            small = np.zeros((side, side + 8))  # the extra columns keep rows off one cache set
            work = np.zeros((8, side + 8))
        n_holders[:] = 0
        for i in range(size):
            for j in missing[i, : counts[i]]:
                holders[j, n_holders[j]] = i
                n_holders[j] += 1
        for j in range(
            width
        ):  # rows are taken four at a time, and the last of x and pull makes up the number
            holders[j, n_holders[j] : n_holders[j] + 3] = _TILE

        _pulls(precision, x, holders, n_holders, pull)

        for i in range(size):
            m, weight = counts[i], weights[start + i] if len(weights) else 1.0
            if m == 0:
                continue
            at = missing[i, :m].view(np.uintp)
            padded = -(-m // 4) * 4
            for a in range(padded):
                row = small[a]
                row[: (a // _LANES + 1) * _LANES] = 0.0
                if a >= m:
                    row[a] = 1.0
                    continue
                slopes, forces[a] = precision[at[a]], pull[i, at[a]]
                for b in range(a + 1):
                    row[b] = slopes[at[b]]
            log_determinant += weight * _invert(small, padded, work)
            means[:m] = 0.0
            for a in range(m):
                row, force, mean = small[a], forces[a], 0.0
                for b in range(a):
                    mean += row[b] * forces[b]
                    means[b] += row[b] * force
                means[a] += mean + row[a] * force
                if len(update):
                    target = update[at[a]]
                    for b in range(a):
                        target[at[b]] -= weight * row[b]
                    target[at[a]] -= weight * row[a] / 2
            for a in range(m):
                # For the update, half the mean, so that U + U' counts the product of two gaps once.
                pull[i, at[a]], x[i, at[a]] = weight * means[a], share * means[a]

        if len(filled):
            for i in range(size):
                source, target = x[i], filled[start + i]
                for c in range(width):
                    target[c] = source[c]
        else:
            _add_products(update, x, holders, n_holders, pull)
    return log_determinant
