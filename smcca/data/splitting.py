"""Cut chosen columns out of delimited UTF-8 text, counting every row's fields on the way.

General CSV libraries either convert or index all 25,000 fields of a row, or skip the rest of the row and
so accept one whose cells have shifted. Quoting follows Python's csv module, which the tests compare with.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from smcca.arrays import Ints

Bytes = NDArray[np.uint8]

_QUOTE, _SPACE, _LF, _CR = b'" \n\r'
_STRIDE = 32


@njit(cache=True, nogil=True, inline="always")
def _delimiters_in_stride(text: Bytes, at: int, delimiter: int) -> int:
    """Count the delimiters in a stride, or give -1 if it has a quote or a line end. This vectorises."""
    count, special = np.uint8(0), np.uint8(0)
    for offset in range(_STRIDE):
        byte = text[np.uint64(at + offset)]
        count = np.uint8(count + (byte == delimiter))
        special = np.uint8(special | (byte == _QUOTE) | (byte == _LF) | (byte == _CR))
    return -1 if special else int(count)


@njit(cache=True, nogil=True, inline="always")
def _end_of_field(text: Bytes, at: int, delimiter: int) -> int:
    """From a field's first byte to the delimiter or line end after it, or to len(text) in an open quote."""
    if text[np.uint64(at)] == _QUOTE:
        inside = True
        at += 1
        while at < len(text) and (inside or text[np.uint64(at)] == _QUOTE):
            inside ^= text[np.uint64(at)] == _QUOTE
            at += 1
    while at < len(text):
        byte = text[np.uint64(at)]
        if byte == delimiter or byte == _LF or byte == _CR:  # noqa: SIM109
            break
        at += 1
    return at


@njit(cache=True, nogil=True)
def find_cells(text: Bytes, delimiter: int, wanted: Ints, bounds: NDArray[np.int32], rows: Ints) -> int:
    """Locate the fields at ascending positions `wanted`, in as many whole rows as fit. Return how many.

    `text` ends with a line end. Fills `bounds` (row, wanted, start and end) and `rows` (row, its end and
    its number of fields). Spaces before a field are skipped, so a run of spaces is one delimiter.
    """
    at = 0
    for row in range(len(rows)):
        field = found = retry = 0
        while True:
            target = wanted[found] if found < len(wanted) else len(text)
            if at >= retry and field < target and delimiter != _SPACE:
                while at + _STRIDE < len(text):
                    count = _delimiters_in_stride(text, at, delimiter)
                    if count < 0 or field + count >= target:
                        retry = at + _STRIDE * (8 if count < 0 else 1)
                        break
                    field += count
                    at += _STRIDE
                while at > 0 and text[at - 1] != delimiter and text[at - 1] != _LF and text[at - 1] != _CR:
                    at -= 1  # back to the start of the field in which the strides ended
            while at < len(text) and text[np.uint64(at)] == _SPACE:
                at += 1
            if at == len(text):
                return row
            start, at = at, _end_of_field(text, at, delimiter)
            if at == len(text):
                return row
            if field == target:
                bounds[row, found, 0], bounds[row, found, 1] = start, at
                found += 1
            field += 1
            at += 1
            if text[np.uint64(at - 1)] != delimiter:
                break
        if delimiter == _SPACE and field > 1 and start == at - 1:
            field -= 1  # spaces at the end of a line open no field
        if text[at - 1] == _CR and at < len(text) and text[at] == _LF:
            at += 1
        bounds[row, found:] = 0
        rows[row, 0], rows[row, 1] = at, field
    return len(rows)


@njit(cache=True, nogil=True)
def gather(text: Bytes, bounds: NDArray[np.int32]) -> tuple[NDArray[np.int64], Bytes]:
    """Copy the cells out unquoted, column after column, as the offsets and bytes of an Arrow string array."""
    n_rows, n_columns, _ = bounds.shape
    out = np.empty((bounds[:, :, 1] - bounds[:, :, 0]).sum(), np.uint8)
    offsets = np.zeros(n_rows * n_columns + 1, np.int64)
    size = 0
    for column in range(n_columns):
        for row in range(n_rows):
            at, end = bounds[row, column, 0], bounds[row, column, 1]
            inside = at < end and text[at] == _QUOTE
            at += inside
            while at < end:
                if inside and text[at] == _QUOTE:
                    at += 1
                    inside = at < end and text[at] == _QUOTE
                    if not inside:
                        continue
                out[size] = text[at]
                size += 1
                at += 1
            offsets[column * n_rows + row + 1] = size
    return offsets, out[:size]
