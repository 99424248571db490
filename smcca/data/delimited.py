"""Delimited text: CSV, TSV and space-separated files, plain or compressed."""

import codecs
import csv
import io
import mmap
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import numpy as np
import pyarrow as pa

from smcca.arrays import Bools, Ints
from smcca.data.source import Cells, Source, check_size, commonest, find_header, names_key
from smcca.data.splitting import Bytes, find_cells, gather
from smcca.errors import DataError
from smcca.limits import LIMITS
from smcca.threads import thread_map

_DELIMITERS = "\t;|, "  # on a tie the first wins: a comma or a space is the likeliest to be part of a value
_SAMPLE_BYTES = 2**22
_SAMPLE_ROWS = 100
_WIDE_ROW = 20_000  # characters: a few such rows show the layout
_CHUNK_BYTES = 2**24
_CELLS_PER_BATCH = 2**20
_LONGEST_ROW = 2**23
_COMPRESSION_RATIO = 20  # generous: it only decides whether rows are counted before they are read


@dataclass(frozen=True)
class _Layout:
    path: Path
    encoding: str
    delimiter: str
    header: list[str]  # without separators at its end
    skip: int  # rows down to and including the header
    width: int  # fields in a data row, which may end in separators too
    row_bytes: float


def open_delimited(path: Path, keys: Collection[str], encoding: str | None) -> Source:
    """Work out a text file's layout from its first rows. `keys` are names that its header may hold."""
    encoding, sample = _sample(path, encoding)
    lines = _first_lines(sample)
    splits = {delimiter: _split(lines, delimiter) for delimiter in _DELIMITERS}
    delimiter = max(splits, key=lambda each: _fit(splits[each], keys))
    rows = splits[delimiter]
    if not any(cell.strip() for row in rows for cell in row):
        raise DataError(f"{path.name} holds no table. Export it again.")
    at = find_header(rows, keys)
    header = [name.strip() for name in rows[at]]
    while not header[-1]:
        header.pop()
    widths = [len(row) for row in rows[at + 1 :] if any(cell.strip() for cell in row)]
    width = max(commonest([*widths, len(rows[at])]), len(header))
    row_bytes = len(sample) / max(sample.count("\n"), 1)
    layout = _Layout(path, encoding, delimiter, header, at + 1, width, row_bytes)
    return Source(path.name, header, partial(_read, layout), semicolons=delimiter == ";")


def read_words(path: Path) -> list[str]:
    """The lines of a list such as a withdrawal list, less quotes, padding and separators at the end."""
    encoding, _ = _sample(path, None)
    with _utf8(path, encoding) as stream:
        lines = stream.read().decode("utf-8-sig", errors="replace").splitlines()
    return [word for line in lines if (word := line.strip(_DELIMITERS + '"'))]


def _sample(path: Path, encoding: str | None) -> tuple[str, str]:
    """The file's encoding, and its first lines."""
    with pa.input_stream(path) as stream:
        start = stream.read(_SAMPLE_BYTES)
    if len(start) == _SAMPLE_BYTES:  # end at a line end, on a whole character in UTF-8 and in UTF-16
        start = start[: (max(start.rfind(b"\n"), start.rfind(b"\r")) + 1) // 2 * 2]
    match = charset_normalizer.from_bytes(
        start,
        cp_isolation=[encoding] if encoding else ["utf_8", "utf_16", "cp1252"],
        threshold=np.inf,  # a table of numbers does not read like prose
        preemptive_behaviour=False,
        enable_fallback=False,
    ).best()
    if match is None or "\0" in str(match):
        raise DataError(_undecodable(path))
    return match.encoding, str(match)


def _undecodable(path: Path) -> str:
    return (
        f"{path.name} could not be read as text. Save it as CSV in UTF-8, or name its encoding in the "
        "params file, such as `encoding: cp1252`."
    )


def _first_lines(sample: str) -> list[str]:
    lines = [line.rstrip(" \r\n") + "\n" for line in islice(io.StringIO(sample, newline=""), _SAMPLE_ROWS)]
    wide = [i for i, line in enumerate(lines) if len(line) > _WIDE_ROW]
    return lines[: wide[3]] if len(wide) > 3 else lines


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # a field of over 128 kB: a wide row under the wrong delimiter
        rows.extend(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    return rows


def _fit(rows: list[list[str]], keys: Collection[str]) -> tuple[bool, bool, float]:
    """How well a delimiter splits: the header names a key, has several fields, and rows have as many."""
    if not rows:
        return False, False, 0
    at = find_header(rows, keys)
    widths = [len(row) for row in rows[at:] if row] or [0]
    return names_key(rows[at], keys), widths[0] > 1, widths.count(widths[0]) / len(widths)


def _utf8(path: Path, encoding: str) -> pa.NativeFile:
    return pa.transcoding_input_stream(pa.input_stream(path), encoding, "utf-8")


def _read(layout: _Layout, positions: list[int]) -> Cells:
    _refuse_if_large(layout, len(positions))
    wanted = np.array([*positions, *range(len(layout.header), layout.width)])
    batches, numbers, n_rows = [], [], 0
    try:
        for batch, rows in _batches(layout, wanted):
            n_rows += len(rows)
            check_size(n_rows, len(positions))
            batch.validate(full=True)
            batches.append(batch)
            numbers.append(rows)
    except (UnicodeError, pa.ArrowInvalid):
        raise DataError(_undecodable(layout.path)) from None
    columns = [
        pa.concat_arrays([b.slice(j * len(r), len(r)) for b, r in zip(batches, numbers, strict=True)])
        for j in range(len(wanted))
    ]
    rows = np.concatenate(numbers)
    for unnamed in columns[len(positions) :]:
        if filled := [i for i, cell in enumerate(unnamed.to_pylist()) if cell.strip()]:
            raise DataError(_ragged(layout, rows[filled[0]], layout.width))
    return Cells(dict(zip(positions, columns, strict=False)), rows)


def _refuse_if_large(layout: _Layout, n_columns: int) -> None:
    """Count the lines first if there may be too many, so that a refusal allocates nothing."""
    with pa.input_stream(layout.path) as stream:
        size = layout.path.stat().st_size * (1 if stream.seekable() else _COMPRESSION_RATIO)
        most = min(LIMITS["participants"][0], LIMITS["cells"][0] // n_columns)
        if 2 * size / layout.row_bytes < most:
            return
        lines = -layout.skip
        while lines <= 2 * most and (chunk := stream.read(_CHUNK_BYTES)):
            lines += chunk.count(b"\n")
    check_size(lines, n_columns)


class _Piece(NamedTuple):
    """Some whole rows: their bytes, each one's end and number of fields, and their wanted cells."""

    text: Bytes
    ends: Ints
    cells: pa.Array  # column after column


def _batches(layout: _Layout, wanted: Ints) -> Iterator[tuple[pa.Array, Ints]]:
    """Yield the wanted cells of some data rows, column after column, and those rows' numbers."""
    cut = partial(_cut, ord(layout.delimiter), wanted)
    buffer = mmap.mmap(-1, _LONGEST_ROW + _CHUNK_BYTES + 1)  # like a bytearray, but free until it is used
    view = np.frombuffer(buffer, np.uint8)
    held = seen = 0
    with _utf8(layout.path, layout.encoding) as stream:
        while held <= _LONGEST_ROW:
            added = stream.readinto(memoryview(buffer)[held : held + _CHUNK_BYTES])
            held += added
            at = len(codecs.BOM_UTF8) if seen == 0 and buffer[: min(held, 3)] == codecs.BOM_UTF8 else 0
            if not added:
                buffer[held] = ord("\n")
                held += 1
            # A last CR waits for the next chunk, which may start with its LF.
            stop = buffer.rfind(b"\n", 0, held) + 1 or buffer.rfind(b"\r", 0, held - 1) + 1
            middle = max(buffer.rfind(b"\n", 0, stop // 2) + 1, at)
            first, second = thread_map(
                cut, [view[at:middle], view[middle:stop]], parallel=stop > _SAMPLE_BYTES
            )
            if (reached := at + sum(len(piece.text) for piece in first)) < middle:
                second = cut(view[reached:stop])  # the line end in the middle was within quotes
            for piece in first + second:
                keep = _data_rows(layout, piece, seen)
                cells = piece.cells if keep.all() else piece.cells.filter(np.tile(keep, len(wanted)))
                yield cells, seen + 1 + np.flatnonzero(keep)
                seen += len(keep)
                at += len(piece.text)
            held -= at
            view[:held] = view[at : at + held]
            if not added:
                break
    if held:
        raise DataError(
            f"{layout.path.name}, row {seen + 1}: a quotation mark is opened and never closed. "
            "Remove it, or export the file again."
        )


def _cut(delimiter: int, wanted: Ints, text: Bytes) -> list[_Piece]:
    """All the whole rows of `text`, which starts at the start of a row."""
    capacity = max(_CELLS_PER_BATCH // len(wanted), 1)
    bounds, ends = np.empty((capacity, len(wanted), 2), np.int32), np.empty((capacity, 2), np.intp)
    kept, pieces = np.empty_like(text), []
    while count := find_cells(text, delimiter, wanted, kept, bounds, ends):
        cells = pa.StringArray.from_buffers(
            count * len(wanted), *map(pa.py_buffer, gather(kept, bounds[:count]))
        )
        pieces.append(_Piece(text[: ends[count - 1, 0]], ends[:count].copy(), cells))
        text = text[ends[count - 1, 0] :]
    return pieces


def _data_rows(layout: _Layout, piece: _Piece, seen: int) -> Bools:
    """Which of these rows are below the header and not blank. One with the wrong fields is refused."""
    ends, fields = piece.ends.T
    below = np.arange(len(ends)) >= layout.skip - seen
    for i in np.flatnonzero(below & (fields != layout.width)):
        line = piece.text[ends[i - 1] if i else 0 : ends[i]].tobytes()
        if line.strip(b' \t\r\n\x1a"' + layout.delimiter.encode()):
            raise DataError(_ragged(layout, seen + 1 + int(i), fields[i]))
    return below & (fields == layout.width)


def _ragged(layout: _Layout, row: int, fields: int) -> str:
    place = f"{layout.path.name}, row {row}, has {fields:,} field{'s' * int(fields != 1)}"
    if fields == layout.width:
        return (
            f"{place}, but the header in row {layout.skip} names {len(layout.header):,}. Name every column "
            "(in R, write with row.names = FALSE), and put quotes round values that hold the separator."
        )
    cause = (
        "Remove any notes below the table, and check that the file was not cut short"
        if fields < layout.width
        else "Remove any stray separator, and put quotes round values that hold one"
    )
    return f"{place}, where {layout.width:,} are expected, so its cells may have shifted. {cause}."
