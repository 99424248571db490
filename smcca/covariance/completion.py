"""Covariances that no participant shows: take them to be what the other variables imply."""

from collections import defaultdict

import numpy as np

from smcca.arrays import Bools, Floats
from smcca.dense import invert

_SWEEPS, _TOLERANCE = 100, 1e-6


def completed(covariance: Floats, unknown: Bools) -> Floats:
    """Set the entries marked `unknown` so that those pairs have zero partial correlation (Dempster 1972)."""
    alike = defaultdict(list)
    for i in np.flatnonzero(np.triu(unknown).any(axis=1)):
        alike[tuple(np.flatnonzero(unknown[i, i:]) + i)].append(i)
    out = covariance + np.diag(1e-9 * covariance.diagonal())
    precision = invert(out)[0]
    for _ in range(_SWEEPS):
        largest = 0.0
        for columns, rows in alike.items():
            both, a = [*rows, *columns], len(rows)
            given_rest = invert(precision[np.ix_(both, both)])[0]
            partial, slopes = given_rest[:a, a:].copy(), precision[:, both] @ given_rest
            out[np.ix_(rows, columns)] -= partial
            out[np.ix_(columns, rows)] -= partial.T
            given_rest[:a, a:] = given_rest[a:, :a] = 0
            precision += slopes @ (invert(given_rest)[0] - precision[np.ix_(both, both)]) @ slopes.T
            largest = max(largest, np.abs(partial).max())
        if largest < _TOLERANCE:
            break
    return np.where(unknown, out, covariance)
