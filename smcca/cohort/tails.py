"""`transform="auto"`: which variables have marked skew, heavy tails or a gross outlier.

Each limit is the larger of a size that matters and one that normal data passes in under 3 of 100,000
variables. So near-normal data is left alone in a cohort of any size.
"""

import numpy as np
from numba import types
from scipy.special import stdtrit

from smcca.arrays import Bools, Floats, Ints
from smcca.cohort.kernels import REORDER
from smcca.compiled import FLOATS, INTS, kernel
from smcca.threads import even_slices, thread_map

SKEW = 1.0
KURTOSIS = 2.0  # in excess of the normal's
OUTLIER = 8.0  # SDs of the other values from their mean
_OUTLIER_SHARE = 0.001  # of the variance; an outlier that holds less changes no correlation
_FEWEST = 10  # values, to judge a shape from
_TILE = 128  # rows and columns at a time, so that either layout is read from cache


def far_from_normal(values: Floats, rows: Ints) -> Ints:
    """The columns to transform, judged on these rows. One with only two values is never among them."""
    parts = even_slices(values.shape[1], 8 if len(rows) > 20_000 else _TILE)
    sums = np.hstack(
        list(thread_map(lambda part: _power_sums(values[:, part], rows), parts, values.size > 1e6))
    )
    with np.errstate(all="ignore"):  # an empty, constant or infinite column gives NaN, and is left alone
        return np.flatnonzero(_past_a_limit(*sums))


def _past_a_limit(
    n: Floats, s1: Floats, s2: Floats, s3: Floats, s4: Floats, low: Floats, high: Floats, third: Floats
) -> Bools:
    mean = s1 / n
    variance = s2 / n - mean**2
    skew = (s3 / n - 3 * mean * variance - mean**3) / variance**1.5
    kurtosis = (s4 / n - 4 * mean * s3 / n + 6 * mean**2 * variance + 3 * mean**4) / variance**2 - 3
    share = np.maximum(high - mean, mean - low) ** 2 / (variance * (n - 1))  # the farthest value's
    distance = np.sqrt((n - 2) * share / np.maximum(1 - share, 0))  # its externally studentised residual
    sizes, size = np.unique(n, return_inverse=True)
    by_chance = -stdtrit(sizes - 2, 1e-6 / sizes)[size]
    skewed = np.abs(skew) > np.maximum(SKEW, 5 * np.sqrt(6 / n))
    heavy = kurtosis > np.maximum(KURTOSIS, 60 / np.sqrt(n))
    outlier = (distance > np.maximum(OUTLIER, by_chance)) & (share > _OUTLIER_SHARE)
    return np.asarray((skewed | heavy | outlier) & (third > 0) & (n >= _FEWEST))


@kernel(types.float64[:, ::1](FLOATS, INTS), fastmath=REORDER)
def _power_sums(values: Floats, rows: Ints) -> Floats:
    """By column, about its first value: the count, four power sums, the extremes, and any third value."""
    out = np.zeros((8, values.shape[1]))
    first = np.full(values.shape[1], np.nan)
    for start in range(0, len(rows), _TILE):
        tile = rows[start : start + _TILE]
        for j in range(values.shape[1]):
            column, origin = values[:, j], first[j]
            n, s1, s2, s3, s4, low, high, third = out[:, j]
            for i in tile:
                value = column[np.uintp(i)]
                if np.isnan(value):
                    continue
                if n == 0:
                    origin = value
                d = value - origin
                if third == 0 and low < high and d != low and d != high:
                    third = 1.0
                square = d * d
                n, s1, s2, s3, s4 = n + 1, s1 + d, s2 + square, s3 + square * d, s4 + square * square
                low, high = min(low, d), max(high, d)
            first[j] = origin
            out[:, j] = n, s1, s2, s3, s4, low, high, third
    return out
