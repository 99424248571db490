"""Invert many participants' small matrices at once. Each has one lane of a packed lower triangle."""

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.compiled import kernel
from smcca.covariance.lanes import BYTES, load, repeated, store


@kernel()
def packed(i: int, j: int) -> int:
    """Where an entry lies in a packed lower triangle."""
    return i * (i + 1) // 2 + j


@kernel()
def sweep(a: Floats, m: int, columns: Floats, ratios: Floats, determinants: Floats) -> None:
    """Sweep the first m pivots of a triangle of m + 1 rows, in which each lane is another participant's.

    [K; b'] becomes [-inv(K); (inv(K) b)']. Each pass takes four pivots, and records their product.
    """
    n = BYTES // a.itemsize
    zero, one = repeated(a, 0), repeated(a, 1)
    for first in range(0, m, 4):
        determinant = one
        for t, k in enumerate(range(first, first + 4)):
            for j in range(m + 1):
                value = load(a, n * packed(max(j, k), min(j, k))) if k < m else zero
                for s in range(t if k < m else 0):
                    value = value - load(columns, n * (4 * k + s)) * load(ratios, n * (4 * j + s))
                store(columns, n * (4 * j + t), value)
            inverse = zero
            if k < m:  # with these two changes, the one update below sets the pivot's row and column too
                pivot = load(columns, n * (4 * k + t))
                store(columns, n * (4 * k + t), pivot - one)
                store(a, n * packed(k, k), load(a, n * packed(k, k)) - one - one)
                determinant, inverse = determinant * pivot, one / pivot
            for j in range(m + 1):
                store(ratios, n * (4 * j + t), load(columns, n * (4 * j + t)) * inverse)
        store(determinants, n * (first // 4), determinant)
        for i in range(m + 1):
            row, own = n * packed(i, 0), 4 * n * i
            c0, c1 = load(columns, own), load(columns, own + n)
            c2, c3 = load(columns, own + 2 * n), load(columns, own + 3 * n)
            for j in range(0, n * (i + 1), n):
                value = load(a, row + j) - c0 * load(ratios, 4 * j) - c1 * load(ratios, 4 * j + n)
                store(a, row + j, value - c2 * load(ratios, 4 * j + 2 * n) - c3 * load(ratios, 4 * j + 3 * n))


@kernel()
def gather(
    precision: Floats, pull: Floats, rows: Ints, missing: np.ndarray, counts: Ints, out: Floats
) -> None:
    """Give each row a lane: K at its gaps, padded with the identity as far as the first's, then its pulls."""
    n, most = BYTES // out.itemsize, counts[rows[0]]
    for a in range(most + 1):
        for b in range(a + 1):
            store(out, n * packed(a, b), repeated(out, a == b))
    for lane, i in enumerate(rows):
        for a in range(counts[i]):
            j, start = missing[i, a], n * packed(a, 0) + lane
            for b in range(a):
                out[np.uintp(start + n * b)] = precision[j, missing[i, np.uintp(b)]]
            out[n * packed(most, a) + lane] = pull[j, i]


@kernel()
def scatter(swept: Floats, at: np.ndarray, weight: float, half: Floats) -> None:
    """Add the first lane's inverse to `half`, at these variables, with half of its diagonal."""
    n = BYTES // swept.itemsize
    for a, j in enumerate(at):
        for b in range(a):
            half[j, at[np.uintp(b)]] -= weight * swept[np.uintp(n * packed(a, b))]
        half[j, j] -= weight * swept[n * packed(a, a)] / 2
