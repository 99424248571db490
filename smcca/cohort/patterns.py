"""Group participants by which blocks they have."""

from collections.abc import Sequence

import numpy as np

from smcca.arrays import Bools, Ints
from smcca.cohort.residuals import Pattern
from smcca.limits import check_limit

_FEW = 12  # patterns; no more than this are never pooled


def pattern_codes(present: Sequence[np.ndarray]) -> Ints:
    """Number the distinct combinations of these (n,) flags from 0."""
    codes = np.zeros(len(present[0]), dtype=np.intp)
    for flags in present:
        codes = 2 * codes + ~flags
        codes = (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
    return codes


def members(codes: Ints) -> list[Ints]:
    """For each code from 0, its ascending positions."""
    counts = np.bincount(codes)
    order = np.argsort(codes.astype(np.min_scalar_type(len(counts))), kind="stable")
    return np.split(order, np.cumsum(counts)[:-1])


def empty_patterns(present: Bools, widths: Ints, side: Ints, pool: bool) -> tuple[Pattern, ...]:
    """From (n, blocks) flags, and each block's width and side, patterns whose arrays are yet to be set."""
    held = _pooled(present, widths, side) if pool else present
    codes = pattern_codes(list(held.T))
    check_limit("patterns of absent blocks", codes.max() + 1)
    patterns = []
    for rows in members(codes):
        columns = np.flatnonzero(np.repeat(held[rows[0]], widths))
        if columns.size:
            shape = (len(rows), len(columns))
            patterns.append(Pattern(rows, columns, np.empty(shape), np.empty(shape, dtype=bool)))
    return tuple(patterns)


def _pooled(present: Bools, widths: Ints, side: Ints) -> Bools:
    """The blocks to give each participant. For a rare pattern, EM is quicker with absent blocks as gaps."""
    codes = pattern_codes(list(present.T))
    counts = np.bincount(codes)
    if len(counts) <= _FEW:
        return present
    first = np.where(present, side, side.max()).min(axis=1)
    last = np.where(present, side, 0).max(axis=1)
    whole = np.where((first == last)[:, None], side == first[:, None], present.any(axis=1, keepdims=True))
    # In floating-point operations, with what a pattern costs in Python.
    p, lacking = float(widths.sum()), (whole & ~present) @ widths.astype(float)
    by_row, by_pattern = 2 * lacking**3 + 4 * p * lacking, 4e6 + p * p * (100 + 4 * lacking)
    return np.where((counts[codes] * by_row < by_pattern)[:, None], whole, present)
