"""Fill what a participant lacks of a side with its conditional mean, given the rest of that side alone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag

from smcca.arrays import Bools, Floats, Ints
from smcca.cohort.residuals import Pattern, Residuals
from smcca.covariance.cells import expect_gaps
from smcca.covariance.dense import invert, take
from smcca.covariance.moments import UNUSED, Moments
from smcca.threads import row_chunks, thread_map


def side_slices(side: Ints) -> list[slice]:
    """Where each side's variables lie among all of them."""
    edges = np.searchsorted(side, np.arange(side[-1] + 2)).tolist()
    return [slice(a, b) for a, b in pairwise(edges)]


def _among(columns: Ints, side: slice) -> slice:
    return slice(*np.searchsorted(columns, [side.start, side.stop]))


@dataclass(frozen=True)
class _Filler:
    """Fills one side for the participants who have the same columns of it."""

    here: slice  # among the pattern's columns
    precision: Floats | None  # of those columns and the constant; None if there is nothing to fill
    extension: Floats | None  # from them to the whole side; None if they are the whole side

    @classmethod
    def of(cls, columns: Ints, side: slice, moment_of: Callable[[], Floats], has_gaps: bool) -> "_Filler":
        here = _among(columns, side)
        own = columns[here] - side.start
        partial = len(own) < side.stop - side.start
        if not partial and not has_gaps:
            return cls(here, None, None)
        moment = moment_of()
        known = np.append(own, len(moment) - 1)
        precision = invert(take(moment, known, known))[0]
        return cls(here, precision, precision @ moment[known, :-1] if partial else None)

    def __call__(self, values: Floats, gaps: Bools | None) -> Floats:
        values = values[:, self.here]
        if gaps is not None and self.precision is not None:
            filled = np.empty((len(values), len(self.precision)))
            expect_gaps(values, gaps[:, self.here], self.precision, UNUSED, filled)
            values = filled[:, :-1]
        return values if self.extension is None else values @ self.extension[:-1] + self.extension[-1]

    def linear_map(self, width: int, n_side: int) -> Floats:
        """For rows without gaps: from the pattern's `width` columns and the constant to the whole side."""
        out = np.zeros((width + 1, n_side))
        if self.extension is None:
            out[self.here] = np.eye(n_side)
        else:
            out[np.r_[self.here, width]] = self.extension
        return out


def fill_side(
    data: Residuals, side: int, moment_of: Callable[[], Floats], projection: Floats | None = None
) -> tuple[Ints, Floats]:
    """Fill one side for all who have a block of it, given that side's (p_s + 1, p_s + 1) second moment.

    That is asked for only if there is something to fill.
    Returns their ascending positions in the cohort and their rows, times `projection` if given.
    """
    where = side_slices(data.side)[side]
    holders = [k for k in data.patterns if (data.side[k.columns] == side).any()]
    rows = np.sort(np.concatenate([k.rows for k in holders] or [np.empty(0, dtype=np.intp)]))
    out = np.empty((len(rows), where.stop - where.start if projection is None else projection.shape[1]))
    for pattern in holders:
        gaps = pattern.gaps if pattern.gaps[:, _among(pattern.columns, where)].any() else None
        filler = _Filler.of(pattern.columns, where, moment_of, gaps is not None)

        def fill(chunk: slice, k: Pattern = pattern, f: _Filler = filler, g: Bools | None = gaps) -> None:
            filled = f(k.values[chunk], None if g is None else g[chunk])
            out[np.searchsorted(rows, k.rows[chunk])] = filled if projection is None else filled @ projection

        list(thread_map(fill, row_chunks(*pattern.values.shape)))
    return rows, out


def filled_covariance(moments: Sequence[Moments], side: Ints, side_moments: Sequence[Floats]) -> Floats:
    """The (p, p) covariance of these participants with each side filled; a side they lack is at its mean."""
    total = np.asarray(sum(products for part in moments for products in _filled(part, side, side_moments)))
    mean = total[-1, :-1] / total[-1, -1]
    return total[:-1, :-1] / total[-1, -1] - np.outer(mean, mean)


def _filled(part: Moments, side: Ints, side_moments: Sequence[Floats]) -> Iterator[Floats]:
    fillers = [
        _Filler.of(part.columns, where, moment.view, part.has_gaps)
        for where, moment in zip(side_slices(side), side_moments, strict=True)
    ]
    if part.rows:

        def products(chunk: tuple[Floats, Bools | None]) -> Floats:
            filled = np.hstack([*(filler(*chunk) for filler in fillers), np.ones((len(chunk[0]), 1))])
            return filled.T @ filled

        yield from thread_map(products, part.rows)
    elif len(part.columns) == len(side):
        yield part.products
    else:
        width = len(part.columns)
        maps = [f.linear_map(width, len(moment) - 1) for f, moment in zip(fillers, side_moments, strict=True)]
        whole = np.hstack([*maps, np.eye(width + 1)[:, -1:]])
        yield whole.T @ part.products @ whole


def second_moment(covariance: Floats, mean: Floats) -> Floats:
    """The second moment of the variables and a last, constant one."""
    centre = np.append(mean, 1)
    return block_diag(covariance, 0.0) + np.outer(centre, centre)
