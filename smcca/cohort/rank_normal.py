"""The rank-based inverse normal transform, as a fitted step."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from smcca.arrays import Floats, Ints
from smcca.cohort.records import Block
from smcca.threads import thread_map


@dataclass(frozen=True)
class RankNormal:
    """One variable's map from values to normal scores. Ties stay tied; new values are interpolated."""

    values: Floats  # distinct, ascending
    scores: Floats

    @classmethod
    def fit(cls, column: Floats) -> "RankNormal":
        values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
        mean_rank = np.cumsum(counts) - (counts - 1) / 2
        return cls(values, ndtri((mean_rank - 3 / 8) / (counts.sum() + 1 / 4)))  # Blom's offset

    def __call__(self, column: Floats) -> Floats:
        out = column.copy()  # infinity passes through, to be refused with its row
        finite = np.flatnonzero(np.isfinite(column))
        order = finite[np.argsort(column[finite])]  # interpolation is several times faster in order
        out[order] = np.interp(column[order], self.values, self.scores)
        return out


def fit_maps(block: Block, columns: Ints) -> tuple[RankNormal, ...]:
    return tuple(thread_map(lambda j: RankNormal.fit(block.column(j)), columns, len(block.source) > 5_000))


def apply_maps(block: Block, columns: Ints, maps: tuple[RankNormal, ...]) -> Block:
    """The block with these columns transformed. Its other columns are left unset."""
    values = np.empty(block.values.shape, order="F")
    mapped = thread_map(
        lambda pair: pair[1](block.values[:, pair[0]]), zip(columns, maps, strict=True), len(values) > 5_000
    )
    for j, column in zip(columns, mapped, strict=True):
        values[:, j] = column
    return replace(block, values=values)
