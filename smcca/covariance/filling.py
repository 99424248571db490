"""The E-step, row by row: fill what each participant lacks with its conditional mean."""

from dataclasses import dataclass

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.cohort.residuals import Pattern, Residuals
from smcca.covariance.cells import CellStep
from smcca.covariance.conditional import Conditional, Gaussian
from smcca.covariance.moments import Rows
from smcca.dense import add_at
from smcca.threads import row_chunks, thread_map


@dataclass(frozen=True)
class Filled:
    rows: Ints  # ascending positions in the cohort
    values: Floats  # (len(rows), any)
    uncertainty: Floats | None = None  # (r, r) the weighted sum of the rows' conditional covariances

    def at(self, rows: Ints) -> Floats:
        """A copy of these rows' values, with the mean for anyone who has none."""
        found = np.minimum(np.searchsorted(self.rows, rows), len(self.rows) - 1)
        values = self.values.take(found, axis=0)
        values[self.rows[found] != rows] = 0
        return values


def fill(
    data: Residuals,
    moment: Floats,
    effects: Floats | None = None,
    projection: Floats | None = None,
    uncertain: bool = False,
    rough: bool = False,
) -> Filled:
    """Complete each row under this second moment of the axes and the design.

    The design's (q, r) `effects` are then taken off, and what is left multiplied by an (r, k) `projection`.
    `rough` is as in `Gaussian.of`.
    """
    p, size = data.p, len(moment)
    rows = np.sort(np.concatenate([k.rows for k in data.patterns] or [np.empty(0, dtype=np.intp)]))
    out, total = (
        np.empty((len(rows), p if projection is None else projection.shape[1])),
        np.zeros((size, size)),
    )
    whole = None if data.is_complete else Gaussian.of(moment, rough)

    def complete(task: tuple[Pattern, Conditional | None, CellStep | None, slice]) -> np.ndarray | None:
        pattern, given, step, at = task
        chunk, half = Rows.of(data, pattern, at), None
        values, design = chunk.values, chunk.design
        if given is not None and (chunk.gaps is not None or given.rest.size):
            known, half = chunk.filled(step, uncertain)
            values, design = known[:, : len(pattern.columns)], known[:, len(pattern.columns) :]
            if given.rest.size:
                values, own = np.empty((len(known), p)), values
                values[:, pattern.columns], values[:, given.rest] = own, known @ given.slopes.T
        if effects is not None:
            values = values - design @ effects
        out[np.searchsorted(rows, pattern.rows[at])] = values if projection is None else values @ projection
        return half

    for pattern in data.patterns:
        given = Conditional(whole, np.r_[pattern.columns, p:size]) if whole else None
        gappy = pattern.has_gaps or np.isnan(data.design[pattern.rows].sum())
        step = CellStep(given.precision, given.whole.kind) if given and gappy else None
        tasks = [(pattern, given, step, at) for at in row_chunks(*pattern.values.shape)]
        half = sum(part for part in thread_map(complete, tasks) if part is not None)
        if given and uncertain:
            cells = step.whole(np.asarray(half)) if step else np.zeros((len(given.known),) * 2)
            n = len(pattern.rows) if data.weights is None else data.weights[pattern.rows].sum()
            for piece in given.completed(cells, n):
                add_at(total, *piece)
    if not uncertain:
        return Filled(rows, out)
    if effects is not None:
        total = total[:, :p] - total[:, p:] @ effects
        total = total[:p] - effects.T @ total[p:]
    return Filled(rows, out, total[:p, :p])


def side_moment(moment: Floats, where: slice, p: int) -> Floats:
    """One side's part of a second moment of p axes and the design."""
    at = np.r_[where, p : len(moment)]
    return moment[np.ix_(at, at)]
