"""Cut chosen columns out of delimited UTF-8 text, counting every row's fields on the way.

General CSV libraries either convert or index all 25,000 fields of a row, or skip the rest of the row and
so accept one whose cells have shifted. Quoting follows Python's csv module, which the tests compare with.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import int64, intp, uint8, uint64
from numba.extending import intrinsic
from numpy.typing import NDArray

from smcca.arrays import Ints
from smcca.compiled import kernel

Bytes = NDArray[np.uint8]

_QUOTE, _SPACE, _LF, _CR = b'" \n\r'
_STRIDE = 64
_ONE = np.uint64(1)
_intrinsic: Any = intrinsic  # numba's annotations do not drop the first argument, as its decorator does


@_intrinsic
def _where(_: Any, text: Any, at: Any, byte: Any) -> Any:
    """Bit i says whether text[at + i] == byte, for a stride. LLVM makes this a few vector instructions."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stride = ir.VectorType(ir.IntType(8), _STRIDE)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        found = builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), stride.as_pointer()), align=1)
        first = builder.insert_element(stride(ir.Undefined), arguments[2], ir.IntType(32)(0))
        wanted = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _STRIDE)(None))
        return builder.bitcast(builder.icmp_unsigned("==", found, wanted), ir.IntType(_STRIDE))

    return uint64(text, intp, uint8), build


@_intrinsic
def _count_ones(_: Any, bits: Any) -> Any:
    return int64(uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@_intrinsic
def _leading_zeros(_: Any, bits: Any) -> Any:
    defined_at_zero = ir.IntType(1)(0)
    return int64(uint64), lambda context, builder, signature, args: builder.ctlz(args[0], defined_at_zero)


@kernel(inline="always")
def _skip_fields(text: Bytes, at: int, delimiter: int, most: int) -> tuple[int, int]:
    """From the start of a field, pass up to `most` fields within one stride. Give their bytes and number.

    A running parity of quotation marks tells which delimiters are quoted (Langdale and Lemire 2019). The
    stride stops short at a line end, and at a quotation mark inside a field, where parity would mislead.
    """
    quotes, ends = _where(text, at, _QUOTE), _where(text, at, delimiter)
    inside = quotes
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << np.uint64(shift)
    stops = (
        _where(text, at, _LF) | _where(text, at, _CR) | (quotes & inside & ~((ends | quotes) << _ONE | _ONE))
    )
    ends &= ~inside & ~stops & (stops - _ONE)
    if _count_ones(ends) > most:
        later = ends
        for _ in range(most):
            later &= later - _ONE
        ends ^= later
    return _STRIDE - _leading_zeros(ends), _count_ones(ends)


@kernel(inline="always")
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


@kernel()
def find_cells(
    text: Bytes, delimiter: int, wanted: Ints, kept: Bytes, bounds: NDArray[np.int32], rows: Ints
) -> int:
    """Copy out the fields at ascending positions `wanted`, in as many whole rows as fit. Return how many.

    `text` ends with a line end. Fills `kept` with those fields' bytes while they are still in cache,
    `bounds` (row, wanted, start and end in `kept`) and `rows` (row, its end in `text` and its number of
    fields). Spaces before a field are skipped, so a run of spaces is one delimiter.
    """
    at = n_kept = 0
    for row in range(len(rows)):
        field = found = 0
        while True:
            target = wanted[found] if found < len(wanted) else len(text)
            while field < target and at + _STRIDE < len(text) and delimiter != _SPACE:
                size, count = _skip_fields(text, at, delimiter, target - field)
                if not count:
                    break
                at += size
                field += count
            while at < len(text) and text[np.uint64(at)] == _SPACE:
                at += 1
            if at == len(text):
                return row
            start, at = at, _end_of_field(text, at, delimiter)
            if at == len(text):
                return row
            if field == target:
                bounds[row, found, 0], bounds[row, found, 1] = n_kept, n_kept + at - start
                for i in range(start, at):
                    kept[np.uint64(n_kept)] = text[np.uint64(i)]
                    n_kept += 1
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


@kernel()
def gather(text: Bytes, bounds: NDArray[np.int32]) -> tuple[NDArray[np.int32], Bytes]:
    """Copy the cells out unquoted, column after column, as the offsets and bytes of an Arrow string array."""
    n_rows, n_columns, _ = bounds.shape
    out = np.empty((bounds[:, :, 1] - bounds[:, :, 0]).sum(), np.uint8)
    offsets = np.zeros(n_rows * n_columns + 1, np.int32)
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
