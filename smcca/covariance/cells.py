"""The E-step for scattered cells.

With K the precision of a row's columns and m its gaps, the gaps' conditional covariance is inv(K[m, m]) and
their conditional mean is -inv(K[m, m]) (K x)[m], where x has zeros in the gaps and ends with the row's
design. So a row costs about p m + m^3, not p^3, and its filled products are a sparse update of x x'.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numba import from_dtype, types

from smcca.arrays import Bools, Floats, Ints
from smcca.compiled import BOOLS, FLOATS, kernel
from smcca.covariance.inverses import gather, packed, scatter, sweep
from smcca.covariance.lanes import BYTES, aligned_zeros, load, repeated, store, summed

_TILE = 256  # rows held in cache while each row of K, and of the update, is visited once


class CellStep:
    """The E-step, given the precision matrix of some variables and then the design, in floats of this `kind`.

    Inside, variables are scaled so that K has a unit diagonal, and rows are padded to whole lanes.
    """

    def __init__(self, precision: Floats, kind: type[np.floating] = np.float64) -> None:
        _check(precision.diagonal().min() > 0)
        self.size, self.kind = len(precision), np.dtype(kind)
        self.scale, lanes = np.sqrt(precision.diagonal()), BYTES // self.kind.itemsize
        self.width = -(-self.size // lanes) * lanes
        self.unit = self._zeros(1)[0]
        np.divide(precision / self.scale, self.scale[:, None], out=self.unit[:, : self.size])

    def _zeros(self, count: int) -> np.ndarray:
        return aligned_zeros(count * self.size * self.width, self.kind).reshape(count, self.size, self.width)

    def __call__(
        self,
        values: Floats,
        gaps: Bools,
        design: Floats,
        weights: Floats | None,
        n_sums: int,
        filled: Floats | None = None,
    ) -> tuple[np.ndarray, float]:
        """Take the step over (n, p) rows and their (n, q) design. Any `filled` gets the completed rows.

        Returns `n_sums` matrices for `whole`, and the weighted sum over rows of log det K[m, m]. The first is
        of the conditional covariances, and the second of what the conditional means add to the products.
        """
        sums = self._zeros(n_sums)
        rows = values, gaps, design, np.ones(len(values)) if weights is None else weights
        out = np.empty((0, 0)) if filled is None else filled
        log_determinant = _compiled(self.kind)(*rows, self.unit, self.scale, out, sums)
        _check(np.isfinite(log_determinant))
        return sums, log_determinant

    def whole(self, half: np.ndarray) -> Floats:
        """The symmetric matrix that one of those sums stands for. They may be added up first."""
        half = half[:, : self.size]
        out = (half + half.T) / self.scale
        out /= self.scale[:, None]
        return out


def _check(positive: bool) -> None:
    if not positive:
        raise np.linalg.LinAlgError("not positive definite")


@cache
def _compiled(kind: np.dtype) -> Callable[..., float]:
    """Each kind is compiled when first used."""
    own, vector = from_dtype(kind), types.float64[::1]
    rows = FLOATS, BOOLS, FLOATS, vector
    signature = *rows, own[:, ::1], vector, types.float64[:, ::1], own[:, :, ::1]
    return kernel(signature, error_model="numpy")(_step)


def _step(
    values: Floats,
    gaps: Bools,
    design: Floats,
    weights: Floats,
    unit: Floats,
    scale: Floats,
    filled: Floats,
    sums: Floats,
) -> float:
    size, n, logs, log_determinant = len(unit), BYTES // unit.itemsize, 2 * np.log(scale), 0.0
    pull, missing = np.zeros((size, _TILE + 1), unit.dtype), np.empty((_TILE, size + 1), np.uint32)
    holders, n_holders = np.empty((size, _TILE + 3), np.uint16), np.empty(size, np.intp)
    x = aligned_zeros((_TILE + 1) * unit.shape[1], unit.dtype).reshape(_TILE + 1, unit.shape[1])
    work, small = aligned_zeros(12 * n * (size + 1), unit.dtype).reshape(3, -1), aligned_zeros(0, unit.dtype)
    for start in range(0, len(values), _TILE):
        here = slice(start, start + _TILE)
        counts = _load(values[here], gaps[here], design[here], scale, x, missing)
        _list_holders(missing, counts, holders, n_holders)
        _pulls(unit, x, holders, n_holders, pull)
        order = _most_first(counts)
        for first in range(0, len(order), n):
            rows, most = order[first : first + n], counts[order[first]]
            if len(small) < n * packed(most + 1, 0):
                small = aligned_zeros(n * packed(most + 1, 0), unit.dtype)
            gather(unit, pull, rows, missing, counts, small)
            sweep(small, most, work[0], work[1], work[2])
            for lane, i in enumerate(rows):
                at, weight = missing[i, : counts[i]], weights[start + i]
                for a, j in enumerate(at):
                    mean = -small[n * packed(most, a) + lane]
                    # For the sums, half the mean, so that U + U' counts the product of two gaps once.
                    pull[j, i], x[i, j] = weight * mean, mean if len(filled) else mean / 2
                    log_determinant += weight * logs[j]
                for a in range(-(-len(at) // 4)):
                    log_determinant += weight * np.log(work[2, n * a + lane])
                if len(sums):
                    scatter(small[lane:], at, unit.dtype.type(weight), sums[0])
        for i in range(len(counts) if len(filled) else 0):
            for j in range(size):
                filled[start + i, j] = x[i, j] / scale[j]
        if len(sums) > 1:
            _add_products(sums[1], x, holders, n_holders, pull)
    return log_determinant


@kernel()
def _load(values: Floats, gaps: Bools, design: Floats, scale: Floats, x: Floats, missing: np.ndarray) -> Ints:
    """Copy rows into x, scaled and with zero in each gap, and list their gaps. Returns each one's count."""
    p, counts = values.shape[1], np.empty(len(values), dtype=np.intp)
    for i in range(len(values)):
        source, target, mask, listed, m = values[i], x[i], gaps[i], missing[i], 0
        for j in range(p):
            target[j] = source[j] * scale[j]
        for j in range(p):
            listed[m] = j
            m += mask[j]
        for c in range(design.shape[1]):
            gap = np.isnan(design[i, c])
            target[p + c], listed[m] = 0.0 if gap else design[i, c] * scale[p + c], p + c
            m += gap
        counts[i] = m
    return counts


@kernel()
def _list_holders(missing: np.ndarray, counts: Ints, holders: np.ndarray, n_holders: Ints) -> None:
    """The rows that lack each variable. They are taken four at a time, so a row of zeros fills up."""
    n_holders[:] = 0
    for i, count in enumerate(counts):
        for j in missing[i, :count]:
            holders[j, n_holders[j]] = i
            n_holders[j] += 1
    for j, count in enumerate(n_holders):
        for t in range(count, count + 3):
            holders[j, t] = _TILE


@kernel()
def _most_first(counts: Ints) -> Ints:
    """The rows with any gaps, so ordered that those which share lanes have about as many."""
    order, found = np.empty(len(counts), np.intp), 0
    for count in range(counts.max(), 0, -1):
        for i in range(len(counts)):
            if counts[i] == count:
                order[found], found = i, found + 1
    return order[:found]


@kernel()
def _pulls(precision: Floats, x: Floats, holders: np.ndarray, n_holders: Ints, pull: Floats) -> None:
    """pull[j, i] = precision[j] @ x[i], for each row i that lacks the variable j."""
    width = x.shape[1]
    for j in range(len(precision)):
        for t in range(0, n_holders[j], 4):
            a, b, c, d = holders[j, t], holders[j, t + 1], holders[j, t + 2], holders[j, t + 3]
            first = second = third = fourth = repeated(x, 0)
            for k in range(0, width, BYTES // x.itemsize):
                slopes = load(precision, j * width + k)
                first = first + slopes * load(x, a * width + k)
                second = second + slopes * load(x, b * width + k)
                third = third + slopes * load(x, c * width + k)
                fourth = fourth + slopes * load(x, d * width + k)
            pull[j, a], pull[j, b] = summed(first), summed(second)
            pull[j, c], pull[j, d] = summed(third), summed(fourth)


@kernel()
def _add_products(update: Floats, x: Floats, holders: np.ndarray, n_holders: Ints, means: Floats) -> None:
    """update[j] += means[j, i] * x[i], likewise."""
    width = x.shape[1]
    for j in range(len(update)):
        for t in range(0, n_holders[j], 4):
            a, b, c, d = holders[j, t], holders[j, t + 1], holders[j, t + 2], holders[j, t + 3]
            first, second = repeated(x, means[j, a]), repeated(x, means[j, b])
            third, fourth = repeated(x, means[j, c]), repeated(x, means[j, d])
            for k in range(0, width, BYTES // x.itemsize):
                value = load(update, j * width + k) + first * load(x, a * width + k)
                value = value + second * load(x, b * width + k) + third * load(x, c * width + k)
                store(update, j * width + k, value + fourth * load(x, d * width + k))
