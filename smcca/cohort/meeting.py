"""Blocks and variables that hardly anyone has together, so that their covariance is not identified."""

from dataclasses import dataclass

import numpy as np

from smcca.arrays import Bools, Ints
from smcca.cohort.checks import MIN_TOGETHER, together
from smcca.cohort.residuals import Residuals
from smcca.threads import row_chunks

_FEWEST_FOR_VARIABLES = 3


@dataclass(frozen=True)
class Unmet:
    blocks: list[tuple[int, int]]
    axes: Ints  # (pairs, 2) of blocks that do meet
    mask: Bools | None  # (r, r) over both kinds; None if there are none

    @classmethod
    def of(cls, data: Residuals) -> "Unmet":
        counts = together(data.present)
        apart = counts < np.minimum(MIN_TOGETHER, np.minimum.outer(counts.diagonal(), counts.diagonal()) / 2)
        blocks = [(int(a), int(b)) for a, b in np.argwhere(np.triu(apart, 1))]
        pairs = _unmet_axes(data)
        pairs = pairs[~apart[data.block[pairs[:, 0]], data.block[pairs[:, 1]]]]
        if not blocks and not len(pairs):
            return cls(blocks, pairs, None)
        mask = apart[np.ix_(data.block, data.block)]
        mask[pairs[:, 0], pairs[:, 1]] = mask[pairs[:, 1], pairs[:, 0]] = True
        return cls(blocks, pairs, mask)


def _unmet_axes(data: Residuals) -> Ints:
    # Two variables that most of one pattern's rows have must meet there.
    usual = np.zeros((len(data.patterns), data.p), dtype=np.float32)
    for flags, k in zip(usual, data.patterns, strict=True):
        glance = k.gaps[:256]
        flags[k.columns] = 2 * glance.sum(axis=0) + _FEWEST_FOR_VARIABLES <= len(glance)
    if not data.has_gaps or usual.all(axis=1).any():
        return np.empty((0, 2), dtype=np.intp)
    counts = np.zeros((data.p, data.p))
    for k in data.patterns:
        for rows in row_chunks(*k.gaps.shape):
            seen = (~k.gaps[rows]).astype(np.float32)
            counts[np.ix_(k.columns, k.columns)] += seen.T @ seen
    return np.argwhere(np.triu(counts < _FEWEST_FOR_VARIABLES, 1))
