"""The passes over all cells that prepare a cohort. Each fuses what NumPy would do in several."""

import numpy as np
from numba import types

from smcca.arrays import Bools, Floats, Ints
from smcca.compiled import BOOLS, FLOATS, INTS, kernel

_VECTOR = types.Array(types.float64, 1, "C", readonly=True)
_MATRIX = types.float64[:, ::1]
_SINGLE = types.float32[:, ::1]
_MASK = types.boolean[:, ::1]

_TILE = 128  # rows; long enough runs for a column-major source, few enough cache lines in the target
REORDER = {"reassoc", "contract"}  # lets sums vectorise, and leaves NaN and infinity meaningful


@kernel((FLOATS, INTS, INTS))
def any_observed(values: Floats, rows: Ints, columns: Ints) -> Bools:
    """Whether each of `rows` (-1 for none) has a value in any of `columns`."""
    found = np.zeros(len(rows), dtype=np.bool_)
    waiting, count = np.zeros(len(rows), dtype=np.intp), 0
    for i in range(len(rows)):
        waiting[count] = i
        count += rows[i] >= 0
    for j in columns:
        still = 0
        for t in range(count):
            i = waiting[t]
            if np.isnan(values[rows[i], j]):
                waiting[still] = i
                still += 1
            else:
                found[i] = True
        count = still
    return found


@kernel((FLOATS, INTS, INTS, _MATRIX, types.intp))
def gather(values: Floats, rows: Ints, columns: Ints, out: Floats, offset: int) -> None:
    """Copy values[rows][:, columns] into `out`, from its column `offset` on. A row of -1 gives NaN."""
    if (rows < 0).any():
        out[:, offset : offset + len(columns)] = np.nan
    if values.strides[1] <= values.strides[0]:
        for i in range(len(rows)):
            row, target = values[max(rows[i], 0)], out[i, offset:]
            for j in range(len(columns) if rows[i] >= 0 else 0):
                target[j] = row[np.uintp(columns[j])]
        return
    for start in range(0, len(rows), _TILE):
        tile = rows[start : start + _TILE]
        for j in range(len(columns)):
            column, target = values[:, columns[j]], out[start:, offset + j]
            for i in range(len(tile)):
                if tile[i] >= 0:
                    target[i] = column[np.uintp(tile[i])]


@kernel((_MATRIX, _MASK, _VECTOR))
def shift_and_mask(values: Floats, gaps: Bools, shift: Floats) -> tuple[Floats, Ints]:
    """Subtract `shift`, and move each NaN into `gaps`. Returns each column's sum of squares and gaps."""
    squares = np.zeros(len(shift))
    missing = np.zeros(len(shift), dtype=np.intp)
    for i in range(len(values)):
        row, mask = values[i], gaps[i]
        for j in range(len(shift)):
            gap = np.isnan(row[j])
            value = 0.0 if gap else row[j] - shift[j]
            row[j], mask[j] = value, gap
            squares[j] += value * value
            missing[j] += gap
    return squares, missing


@kernel((BOOLS, _MATRIX, _MATRIX), fastmath=REORDER, error_model="numpy")
def solve_with_gaps(gaps: Bools, design: Floats, cross: Floats) -> None:
    """Turn each row of `cross` into a variable's least-squares effects, over the rows where it has no gap.

    `gaps` is (variables, rows).
    """
    n, q = design.shape
    whole, normal = design.T @ design, np.empty((q, q))
    listed, lacking = np.empty(n + 1, dtype=np.intp), np.empty((n, q))
    for j in range(len(gaps)):
        m, b = 0, cross[j]
        for i in range(n):
            listed[m] = i
            m += gaps[j, i]
        for t in range(m):
            for c in range(q):
                lacking[t, c] = design[listed[t], c]
        np.dot(lacking[:m].T, lacking[:m], normal)
        # Cholesky's method. A confound that these rows leave undetermined gets no effect.
        for a in range(q):
            for c in range(a + 1):
                total = whole[a, c] - normal[a, c]
                for t in range(c):
                    total -= normal[a, t] * normal[c, t]
                if c < a:
                    normal[a, c] = total / normal[c, c]
                else:
                    normal[a, a] = np.sqrt(total) if total > 1e-10 * whole[0, 0] else np.inf
            for t in range(a):
                b[a] -= normal[a, t] * b[t]
            b[a] /= normal[a, a]
        for a in range(q - 1, -1, -1):
            for t in range(a + 1, q):
                b[a] -= normal[t, a] * b[t]
            b[a] /= normal[a, a]


@kernel((_SINGLE, BOOLS, _SINGLE, _SINGLE), fastmath=True)
def refill(table: np.ndarray, gaps: Bools, left: np.ndarray, right: np.ndarray) -> float:
    """Set the gaps of `table` to those of left @ right.T. Returns the change in its sum of squares."""
    listed, change = np.empty(table.shape[1] + 1, dtype=np.uintp), 0.0
    for i in range(len(table)):
        m, row, scores = 0, table[i], left[i]
        for j in range(len(row)):
            listed[m] = j
            m += gaps[i, j]
        for j in listed[:m]:
            value, loadings = np.float32(0), right[j]
            for c in range(len(scores)):
                value += scores[c] * loadings[c]
            change += value * value - row[j] * row[j]
            row[j] = value
    return change


@kernel((_MATRIX, _MASK, _MATRIX, _MATRIX, _VECTOR), fastmath=REORDER)
def subtract_and_scale(values: Floats, gaps: Bools, design: Floats, effects: Floats, scale: Floats) -> None:
    """values <- (values - design @ effects) / scale, with gaps left at zero."""
    inverse = 1 / scale
    for i in range(len(values)):
        row, mask = values[i], gaps[i]
        for c in range(len(effects)):
            effect, amount = effects[c], design[i, c]
            for j in range(len(row)):
                row[j] -= amount * effect[j]
        for j in range(len(row)):
            row[j] = 0.0 if mask[j] else row[j] * inverse[j]
