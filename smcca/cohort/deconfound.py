"""Group rows by pattern, regress each variable on the confounds where it is observed, and scale it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.cohort import kernels
from smcca.cohort.patterns import empty_patterns
from smcca.cohort.records import Block
from smcca.cohort.residuals import Pattern
from smcca.errors import DataError
from smcca.threads import cell_chunks, even_slices, thread_map

# Added to the normal equations, relative to n. It picks the shortest solution where they are singular,
# as when a site never measured a block, and is too small to move any other.
_JITTER = 1e-12

Selection = Sequence[tuple[Block, Ints]]  # blocks, each with the columns to use


@dataclass(frozen=True)
class Regression:
    """A variable's standardised residual is (value - shift - design @ effects) / scale."""

    shift: Floats  # (p,) a typical value, taken off first so that a large offset costs no digits
    effects: Floats  # (q, p)
    scale: Floats  # (p,)


@dataclass(frozen=True)
class Diagnostics:
    observed: Floats  # (p,) participants with a value
    unexplained: Floats  # (p,) the share of variance that the confounds leave


def fit_regression(
    selection: Selection, design: Floats, weights: Floats | None, pool: bool
) -> tuple[tuple[Pattern, ...], Regression, Diagnostics]:
    shift = np.concatenate([_typical_values(block, columns) for block, columns in selection])
    patterns, design = _empty_patterns(selection, pool), np.ascontiguousarray(design)
    p, q = len(shift), design.shape[1]

    def read(task: tuple[Pattern, slice]) -> tuple[Ints, Floats]:
        """By variable: the sum of squares, the rows, their weight, and the products with the design."""
        pattern, chunk = task
        squares, missing = _read_chunk(selection, pattern, chunk, shift)
        rows, values = pattern.rows[chunk], pattern.values[chunk]
        seen = len(rows) - missing
        if weights is None:
            return pattern.columns, np.vstack([squares, seen, seen, design[rows].T @ values])
        own = weights[rows]
        sums = [own @ values**2, seen, own @ ~pattern.gaps[chunk], (design[rows].T * own) @ values]
        return pattern.columns, np.vstack(sums)

    totals = np.zeros((3 + q, p))
    for columns, sums in thread_map(read, _tasks(patterns), _large(patterns)):
        totals[:, columns if len(columns) < p else slice(None)] += sums
    squares, observed, weight, cross = totals[0], totals[1], np.maximum(totals[2], 1e-300), totals[3:]
    if q == 1:
        effects = cross / weight
    else:
        root = design if weights is None else design * np.sqrt(weights[:, None])
        effects = np.hstack(list(_effects(selection, patterns, root, cross, observed)))
    residual = np.maximum(squares - np.einsum("qp,qp->p", effects, cross), 0)
    total = squares - cross[0] ** 2 / weight
    scale = np.sqrt(residual / weight)
    regression = Regression(shift, np.ascontiguousarray(effects), np.where(scale > 0, scale, 1.0))
    list(thread_map(lambda task: _residualise(*task, design, regression), _tasks(patterns), _large(patterns)))
    return patterns, regression, Diagnostics(observed, residual / np.where(total > 0, total, np.inf))


def apply_regression(selection: Selection, design: Floats, regression: Regression) -> tuple[Pattern, ...]:
    patterns = _empty_patterns(selection, pool=True)

    def read(task: tuple[Pattern, slice]) -> None:
        _read_chunk(selection, *task, regression.shift)
        _residualise(*task, design, regression)

    list(thread_map(read, _tasks(patterns), _large(patterns)))
    return patterns


def _empty_patterns(selection: Selection, pool: bool) -> tuple[Pattern, ...]:
    present = np.array([block.source >= 0 for block, _ in selection]).T
    widths, sides = np.array([(len(columns), block.side) for block, columns in selection]).T
    return empty_patterns(present, widths, sides, pool)


def _tasks(patterns: Sequence[Pattern]) -> list[tuple[Pattern, slice]]:
    return [(pattern, chunk) for pattern in patterns for chunk in cell_chunks(*pattern.values.shape)]


def _large(patterns: Sequence[Pattern]) -> bool:
    return sum(pattern.values.size for pattern in patterns) > 500_000


def _typical_values(block: Block, columns: Ints) -> Floats:
    """Near each column's mean. A site that never measured a block is left with this."""
    rows = block.source[block.source >= 0]
    glance = block.values[rows[:: max(len(rows) // 32, 1)]][:, columns]
    seen = np.isfinite(glance)
    with np.errstate(invalid="ignore"):
        typical = glance.sum(axis=0, where=seen) / seen.sum(axis=0)
    for i in np.flatnonzero(~np.isfinite(typical)):
        column = block.values[rows, columns[i]]
        typical[i] = column[np.isfinite(column)].sum() / max(np.isfinite(column).sum(), 1)
    return typical


def _read_chunk(selection: Selection, pattern: Pattern, chunk: slice, shift: Floats) -> tuple[Floats, Ints]:
    rows, values = pattern.rows[chunk], pattern.values[chunk]
    starts = np.cumsum([0, *(len(columns) for _, columns in selection)])
    counts = np.diff(np.searchsorted(pattern.columns, starts))
    held = [pair for pair, count in zip(selection, counts, strict=True) if count]
    offset = 0
    for block, columns in held:
        kernels.gather(block.values, block.source[rows], columns, values, offset)
        offset += len(columns)
    squares, missing = kernels.shift_and_mask(values, pattern.gaps[chunk], shift[pattern.columns])
    if not np.isfinite(squares).all():
        j = int(np.argmin(np.isfinite(squares)))
        block, column = [(block, column) for block, columns in held for column in columns][j]
        row = block.source[rows[np.argmax(np.abs(values[:, j]))]]
        raise DataError(
            f"The column {block.columns[column]!r} of the block {block.name!r} holds "
            f"{block.values[row, column]} in row {row + 1}. Replace it with a number, or NaN if missing."
        )
    return squares, missing


def _effects(
    selection: Selection, patterns: Sequence[Pattern], design: Floats, cross: Floats, observed: Floats
) -> Iterator[Floats]:
    """Solve each block's normal equations: its rows' products of the design, less those of each gap."""
    start = 0
    for block, columns in selection:
        here, rows = slice(start, start + len(columns)), design[block.source >= 0]
        normal = rows.T @ rows + _JITTER * len(design) * np.eye(design.shape[1])
        effects: Floats = np.asarray(np.linalg.solve(normal, cross[:, here]))
        if (gappy := np.flatnonzero(observed[here] < len(rows))).size:
            parts = [part for pattern in patterns if (part := pattern.within(here)).columns.size]
            rows, sums = design[np.concatenate([k.rows for k in parts])], cross[:, here].T[gappy]

            def solve(
                some: slice,
                parts: list[Pattern] = parts,
                at: Ints = gappy,
                d: Floats = rows,
                b: Floats = sums,
            ) -> None:
                chosen = at[some]
                span = slice(chosen[0], chosen[-1] + 1)
                gaps = np.hstack([k.gaps[:, span].T for k in parts])[chosen - chosen[0]]
                kernels.solve_with_gaps(gaps, d, b[some])

            list(thread_map(solve, even_slices(len(gappy), max(2_000_000 // len(rows), 32))))
            effects[:, gappy] = sums.T
        yield effects
        start = here.stop


def _residualise(pattern: Pattern, chunk: slice, design: Floats, regression: Regression) -> None:
    kernels.subtract_and_scale(
        pattern.values[chunk],
        pattern.gaps[chunk],
        design[pattern.rows[chunk]],
        regression.effects.take(pattern.columns, axis=1),
        regression.scale[pattern.columns],
    )
