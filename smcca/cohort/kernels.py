"""The passes over all cells that prepare a cohort. Each fuses what NumPy would do in several."""

import numpy as np
from numba import types

from smcca.arrays import Bools, Floats, Ints
from smcca.compiled import kernel

# One signature for arrays of any layout, writable or not, so that each kernel compiles once.
FLOATS = types.Array(types.float64, 2, "A", readonly=True)
BOOLS = types.Array(types.boolean, 2, "A", readonly=True)
INTS = types.Array(types.intp, 1, "A", readonly=True)
_VECTOR = types.Array(types.float64, 1, "C", readonly=True)
_MATRIX = types.float64[:, ::1]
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
    """Copy values[rows][:, columns] into `out`, from its column `offset` on."""
    if values.strides[1] <= values.strides[0]:
        for i in range(len(rows)):
            row, target = values[rows[i]], out[i, offset:]
            for j in range(len(columns)):
                target[j] = row[np.uintp(columns[j])]
        return
    for start in range(0, len(rows), _TILE):
        tile = rows[start : start + _TILE]
        for j in range(len(columns)):
            column, target = values[:, columns[j]], out[start:, offset + j]
            for i in range(len(tile)):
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


@kernel((_MASK, _MATRIX), fastmath=REORDER)
def gap_products(gaps: Bools, design: Floats) -> Floats:
    """For each variable, the (q * q) cross-products of the design over the rows where it is missing."""
    q = design.shape[1]
    products = np.zeros((gaps.shape[1], q * q))
    outer = np.empty(q * q)
    for i in range(len(gaps)):
        for a in range(q):
            for b in range(q):
                outer[a * q + b] = design[i, a] * design[i, b]
        for j in range(gaps.shape[1]):
            if gaps[i, j]:
                total = products[j]
                for t in range(q * q):
                    total[t] += outer[t]
    return products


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
