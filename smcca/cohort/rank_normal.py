"""The rank-based inverse normal transform, as a fitted step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from smcca.arrays import Floats, Ints
from smcca.cohort.records import Block
from smcca.threads import thread_map

Map = Callable[[Floats], Floats]

_THREADED_ROWS = 5_000


@dataclass(frozen=True)
class RankNormal:
    """One variable's map from values to normal scores. Ties stay tied; new values are interpolated."""

    values: Floats  # distinct, ascending
    scores: Floats
    counts: Ints | None = None  # participants with each value; None for a saved model's smoothed quantiles

    @classmethod
    def fit(cls, column: Floats, weights: Floats | None = None) -> "RankNormal":
        """Blom's scores of the mean ranks. A row counts as its weight, scaled to a mean of 1."""
        used = np.isfinite(column)
        if weights is None:
            return cls._of_sorted(np.sort(column[used]), None)[0]
        order = _ascending(column, used & (weights > 0))
        return cls._of_sorted(column[order], weights[order])[0]

    @classmethod
    def _of_sorted(cls, ordered: Floats, weights: Floats | None) -> tuple["RankNormal", Floats]:
        """The map, and the score of each value."""
        starts = np.ones(len(ordered), dtype=bool)
        np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
        if not len(ordered) or (weights is None and starts.all()):
            scores = _untied_scores(len(ordered))
            return cls(ordered, scores, np.broadcast_to(1, len(ordered))), scores
        tie = np.cumsum(starts) - 1
        counts = np.bincount(tie)
        scores = blom_scores(counts if weights is None else np.bincount(tie, weights / weights.mean()))
        return cls(ordered[starts], scores, counts), scores[tie]

    def __call__(self, column: Floats) -> Floats:
        out = column.copy()  # infinity passes through, to be refused with its row
        order = _ascending(column, np.isfinite(column))  # interpolation is several times faster in order
        out[order] = np.interp(column[order], self.values, self.scores) if len(self.values) else np.nan
        return out


def blom_scores(counts: Floats | Ints) -> Floats:
    """The normal score of each of some ascending values, from how many participants have it."""
    mean_rank = np.cumsum(counts) - (counts - 1) / 2
    return np.asarray(ndtri((mean_rank - 3 / 8) / (counts.sum() + 1 / 4)))


@lru_cache(maxsize=8)
def _untied_scores(n: int) -> Floats:
    """One array, shared by all the variables that have n distinct values."""
    scores = blom_scores(np.ones(n))
    scores.flags.writeable = False
    return scores


def _ascending(column: Floats, used: np.ndarray) -> Ints:
    if used.all():
        return np.argsort(column)
    rows = np.flatnonzero(used)
    return rows[np.argsort(column[rows])]


def fit_maps(block: Block, columns: Ints, weights: Floats | None = None) -> tuple[RankNormal, ...]:
    """A map for each of these columns. `weights` has one for each participant."""
    threaded = len(block.source) > _THREADED_ROWS
    return tuple(thread_map(lambda j: RankNormal.fit(block.column(j), weights), columns, threaded))


def apply_maps(block: Block, columns: Ints, maps: Sequence[Map | None]) -> Block:
    """The block with each of these columns put through its map, if it has one."""
    mapped = [(j, each) for j, each in zip(columns, maps, strict=True) if each is not None]
    if not mapped:
        return block
    values = np.array(block.values, order="F")

    def transform(pair: tuple[int, Map]) -> None:
        values[:, pair[0]] = pair[1](values[:, pair[0]])

    list(thread_map(transform, mapped, len(values) > _THREADED_ROWS))
    return replace(block, values=values)


def ranked(block: Block, columns: Ints, weights: Floats | None = None) -> Block:
    """`fit_maps` and `apply_maps` from one sort, for a whole cohort's block. It records the maps.

    `weights` has one for each row of the block's values.
    """
    if not len(columns):
        return block
    values = np.array(block.values, order="F")

    def transform(j: int) -> RankNormal:
        column = values[:, j]
        finite = np.isfinite(column)
        order = _ascending(column, finite if weights is None else finite & (weights > 0))
        fitted, scores = RankNormal._of_sorted(column[order], None if weights is None else weights[order])
        column[order] = scores
        if weights is not None:
            column[~(weights > 0)] = fitted(column[~(weights > 0)])
        return fitted

    maps: list[Map | None] = [None] * len(block.columns)
    for j, fitted in zip(columns, thread_map(transform, columns, len(values) > _THREADED_ROWS), strict=True):
        maps[j] = fitted
    return replace(block, values=values, maps=tuple(maps))
