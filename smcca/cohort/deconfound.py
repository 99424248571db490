"""Group rows by pattern, regress each variable on the confounds where it is observed, and scale it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.cohort import kernels
from smcca.cohort.records import Block
from smcca.cohort.residuals import Pattern
from smcca.errors import DataError
from smcca.limits import check_limit
from smcca.threads import row_chunks, thread_map

# Added to the normal equations, relative to n. It picks the shortest solution where they are singular,
# as when a site never measured a block, and is too small to move any other.
_JITTER = 1e-12
_FEW_CONFOUNDS = 16  # up to here, one pass over the gaps beats one matrix product per variable

Selection = Sequence[tuple[Block, Ints]]  # blocks, each with the columns to use


@dataclass(frozen=True)
class Regression:
    """A variable's standardised residual is (value - shift - design @ effects) / scale."""

    shift: Floats  # (p,) a typical value, taken off first so that a large offset costs no digits
    effects: Floats  # (q, p)
    scale: Floats  # (p,)


@dataclass(frozen=True)
class Diagnostics:
    observed: Ints  # (p,) participants with a value
    unexplained: Floats  # (p,) the share of variance that the confounds leave


def fit_regression(
    selection: Selection, design: Floats
) -> tuple[tuple[Pattern, ...], Regression, Diagnostics]:
    shift = np.concatenate([_typical_values(block, columns) for block, columns in selection])
    patterns = _empty_patterns(selection)
    p, q = len(shift), design.shape[1]

    def read(task: tuple[Pattern, slice]) -> tuple[Ints, Floats, Ints, Floats]:
        pattern, chunk = task
        squares, missing = _read_chunk(selection, pattern, chunk, shift)
        seen = len(pattern.rows[chunk]) - missing
        return pattern.columns, squares, seen, design[pattern.rows[chunk]].T @ pattern.values[chunk]

    squares, observed, cross = np.zeros(p), np.zeros(p, dtype=np.intp), np.zeros((q, p))
    for columns, chunk_squares, seen, chunk_cross in thread_map(read, _tasks(patterns), _large(patterns)):
        squares[columns] += chunk_squares
        observed[columns] += seen
        cross[:, columns] += chunk_cross

    if q == 1:
        effects = cross / np.maximum(observed, 1)
    else:
        effects = np.ascontiguousarray(
            np.hstack(list(_effects(selection, patterns, design, cross, observed)))
        )
    residual = np.maximum(squares - np.einsum("qp,qp->p", effects, cross), 0)
    total = squares - cross[0] ** 2 / np.maximum(observed, 1)
    scale = np.sqrt(residual / np.maximum(observed, 1))
    regression = Regression(shift, effects, np.where(scale > 0, scale, 1.0))
    list(thread_map(lambda task: _residualise(*task, design, regression), _tasks(patterns), _large(patterns)))
    return patterns, regression, Diagnostics(observed, residual / np.where(total > 0, total, np.inf))


def apply_regression(selection: Selection, design: Floats, regression: Regression) -> tuple[Pattern, ...]:
    patterns = _empty_patterns(selection)

    def read(task: tuple[Pattern, slice]) -> None:
        _read_chunk(selection, *task, regression.shift)
        _residualise(*task, design, regression)

    list(thread_map(read, _tasks(patterns), _large(patterns)))
    return patterns


def pattern_codes(present: Sequence[np.ndarray]) -> Ints:
    """Number the distinct combinations of these (n,) flags from 0."""
    codes = np.zeros(len(present[0]), dtype=np.intp)
    for flags in present:
        codes = 2 * codes + ~flags
        codes = (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
    return codes


def _empty_patterns(selection: Selection) -> tuple[Pattern, ...]:
    present = [block.source >= 0 for block, _ in selection]
    codes = pattern_codes(present)
    counts = np.bincount(codes)
    check_limit("patterns of absent blocks", len(counts))
    widths = [len(columns) for _, columns in selection]
    patterns = []
    for rows in np.split(np.argsort(codes.astype(np.int16), kind="stable"), np.cumsum(counts)[:-1]):
        columns = np.flatnonzero(np.repeat([flags[rows[:1]].any() for flags in present], widths))
        if columns.size:
            shape = (len(rows), len(columns))
            patterns.append(Pattern(rows, columns, np.empty(shape), np.empty(shape, dtype=bool)))
    return tuple(patterns)


def _tasks(patterns: Sequence[Pattern]) -> list[tuple[Pattern, slice]]:
    return [(pattern, chunk) for pattern in patterns for chunk in row_chunks(*pattern.values.shape)]


def _large(patterns: Sequence[Pattern]) -> bool:
    return sum(pattern.values.size for pattern in patterns) > 500_000


def _typical_values(block: Block, columns: Ints) -> Floats:
    """The first observed value of each column."""
    rows = block.source[block.source >= 0]
    glance = block.values[np.ix_(rows[:32], columns)]
    typical = glance[np.argmax(np.isfinite(glance), axis=0), np.arange(len(columns))]
    for i in np.flatnonzero(~np.isfinite(typical)):
        column = block.values[rows, columns[i]]
        typical[i] = next(iter(column[np.isfinite(column)]), 0.0)
    return typical


def _read_chunk(selection: Selection, pattern: Pattern, chunk: slice, shift: Floats) -> tuple[Floats, Ints]:
    rows, values = pattern.rows[chunk], pattern.values[chunk]
    held = [(block, columns) for block, columns in selection if block.source[rows[0]] >= 0]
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
    selection: Selection, patterns: Sequence[Pattern], design: Floats, cross: Floats, observed: Ints
) -> Iterator[Floats]:
    """Solve each block's normal equations: its rows' products of the design, less those of each gap."""
    n, q = design.shape
    lacking = _gap_products(patterns, design, len(observed)) if q <= _FEW_CONFOUNDS else None
    start = 0
    for block, columns in selection:
        rows = design[block.source >= 0]
        normal = rows.T @ rows + _JITTER * n * np.eye(q)
        here = slice(start, start + len(columns))
        if lacking is not None:
            yield np.linalg.solve(normal - lacking[here], cross[:, here].T[:, :, None])[:, :, 0].T
        else:
            effects = np.linalg.solve(normal, cross[:, here])
            for i in np.flatnonzero(observed[here] < len(rows)):
                gaps = rows[np.isnan(block.values[block.source[block.source >= 0], columns[i]])]
                effects[:, i] = np.linalg.solve(normal - gaps.T @ gaps, cross[:, start + i])
            yield effects
        start = here.stop


def _gap_products(patterns: Sequence[Pattern], design: Floats, p: int) -> Floats:
    def count(task: tuple[Pattern, slice]) -> Floats:
        pattern, chunk = task
        return kernels.gap_products(pattern.gaps[chunk], design[pattern.rows[chunk]])

    q = design.shape[1]
    tasks = _tasks([pattern for pattern in patterns if pattern.gaps.any()])
    total = np.zeros((p, q * q))
    for (pattern, _), products in zip(tasks, thread_map(count, tasks, _large(patterns)), strict=True):
        total[pattern.columns] += products
    return total.reshape(p, q, q)


def _residualise(pattern: Pattern, chunk: slice, design: Floats, regression: Regression) -> None:
    kernels.subtract_and_scale(
        pattern.values[chunk],
        pattern.gaps[chunk],
        design[pattern.rows[chunk]],
        regression.effects.take(pattern.columns, axis=1),
        regression.scale[pattern.columns],
    )
