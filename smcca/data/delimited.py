"""Delimited text: CSV, TSV and space-separated files, plain or compressed."""

import csv
import io
import re
from collections import ChainMap
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path
from statistics import mode
from threading import Lock

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.csv

from smcca.arrays import Ints
from smcca.data.source import Cells, Source, check_size, find_header, header_of, names_key
from smcca.errors import DataError
from smcca.limits import LIMITS
from smcca.threads import thread_map
from smcca.words import counted

COMPRESSION = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_DELIMITERS = "\t;|, "  # on a tie the first wins: a comma or a space is the likeliest to be part of a value
_SAMPLE_BYTES = 2**22
_SAMPLE_ROWS = 100
_WIDE_ROW = 20_000  # characters: a few such rows show the layout
_CHUNK_BYTES = 2**24
_CHUNK_BYTES_PER_COLUMN = 2**13  # each chunk costs an array for each column that is read
_CHUNKS_AT_ONCE = 16
_LINES_IN_A_CELL = 200
_COMPRESSION_RATIO = 20  # generous: it only decides whether rows are counted before they are read

# A chunk's cells, their rows' numbers in it, its count of rows, and its first faulty row with the reason.
_Parsed = tuple[pa.Table, Ints, int, tuple[int, str] | None]


@dataclass(frozen=True)
class _Layout:
    path: Path
    encoding: str
    delimiter: str  # a space stands for any run of spaces and tabs
    escaped: bool  # R writes a quotation mark within quotes as \"
    skip: int  # lines down to and including the header
    width: int  # fields in a data row, which may end in separators
    row_bytes: float


def open_delimited(path: Path, keys: Collection[str], encoding: str | None) -> Source:
    """Work out a text file's layout from its first rows. `keys` are names that its header may hold."""
    encoding, sample = _sample(path, encoding)
    lines = _first_lines(sample)
    escaped = bool(re.search(r'\\"[^\t;|,\r\n]', sample))
    splits = {delimiter: _split(lines, delimiter, escaped) for delimiter in _DELIMITERS}
    delimiter = max(splits, key=lambda each: _fit(list(splits[each].values()), keys))
    rows = list(splits[delimiter].values())
    if not any(cell.strip() for row in rows for cell in row):
        raise DataError(f"{path.name} holds no table. Export it again.")
    header, above = header_of(rows, keys)
    skip = list(splits[delimiter])[above - 1]
    body = [row for row in rows[above:] if any(cell.strip() for cell in row)]
    while not header[-1]:
        header.pop()
    width = max(mode(map(len, [*body, rows[above - 1]])), len(header))
    first_cells_are_names = not names_key(header, keys) or all(line[0] == '"' for line in lines[skip:])
    if width == len(header) + 1 and first_cells_are_names and any(row[-1].strip() for row in body):
        header.insert(0, "")  # R's write.table leaves the row names out of the header
    layout = _Layout(
        path, encoding, delimiter, escaped, skip, width, len(sample) / max(sample.count("\n"), 1)
    )
    header += [""] * (width - len(header))
    return Source(path.name, header, partial(_read, layout), delimiter=delimiter, typed=False)


def open_bytes(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, COMPRESSION.get(path.suffix.lower()))


def read_words(path: Path) -> list[str]:
    """The lines of a list such as a withdrawal list, less quotes, padding and separators at the end."""
    encoding, _ = _sample(path, None)
    with _utf8(path, encoding) as stream:
        lines = stream.read().decode("utf-8-sig", errors="replace").splitlines()
    return [word for line in lines if (word := line.strip(_DELIMITERS + '"'))]


def _sample(path: Path, encoding: str | None) -> tuple[str, str]:
    """The file's encoding, and its first lines."""
    with open_bytes(path) as stream:
        start = more = stream.read(_SAMPLE_BYTES)
        while len(more) == _SAMPLE_BYTES and start.count(b"\n") < 3 and len(start) < 16 * _SAMPLE_BYTES:
            start += (more := stream.read(_SAMPLE_BYTES))
    if len(more) == _SAMPLE_BYTES:  # end at a line end, on a whole character in UTF-8 and in UTF-16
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


def _split(lines: list[str], delimiter: str, escaped: bool) -> dict[int, list[str]]:
    """The first rows, by the number of the line on which each ends. They serve only to find the layout."""
    if delimiter == " ":
        lines = [_single_spaced(line.encode()).decode() for line in lines]
    reader = csv.reader(
        lines, delimiter=delimiter, skipinitialspace=True, escapechar="\\" if escaped else None
    )
    rows: dict[int, list[str]] = {}
    with suppress(csv.Error):  # a field of over 128 kB: a wide row under the wrong delimiter
        rows.update((reader.line_num, row) for row in reader)
    return rows


def _single_spaced(text: bytes) -> bytes:
    return b"".join(b" ".join(line.split()) + b"\n" for line in text.splitlines())


def _fit(rows: list[list[str]], keys: Collection[str]) -> tuple[bool, bool, float]:
    """How well a delimiter splits: the header names a key, has several fields, and rows have as many."""
    if not rows:
        return False, False, 0
    at = find_header(rows, keys)
    widths = [len(row) for row in rows[at:] if row] or [0]
    return names_key(rows[at], keys), widths[0] > 1, widths.count(widths[0]) / len(widths)


def _utf8(path: Path, encoding: str) -> pa.NativeFile:
    return pa.transcoding_input_stream(open_bytes(path), encoding, "utf-8")


def _read(layout: _Layout, positions: list[int]) -> Cells:
    """pyarrow is handed a chunk at a time: given a whole file, it holds all of it in memory."""
    _refuse_if_large(layout, len(positions))
    size = min(max(_CHUNK_BYTES, _CHUNK_BYTES_PER_COLUMN * len(positions)), 2**29)
    chunks, reading = enumerate(_chunks(layout, size)), Lock()

    def parse_next(_: int) -> dict[int, _Parsed]:
        with reading:  # one thread reads while the others split
            taken = list(islice(chunks, 1))
        return {i: _parse(layout, positions, text) for i, text in taken}

    tables, numbers, seen = [], [], layout.skip
    try:
        while group := ChainMap(*thread_map(parse_next, range(_CHUNKS_AT_ONCE))):
            for _, (table, rows, count, fault) in sorted(group.items()):
                if fault:
                    raise DataError(f"{layout.path.name}, row {seen + fault[0]}{fault[1]}")
                tables.append(table)
                numbers.append(seen + rows)
                seen += count
                check_size(seen - layout.skip, len(positions))
    except (UnicodeError, pa.ArrowInvalid):
        raise DataError(_undecodable(layout.path)) from None
    pieces = pa.concat_tables(tables).columns[::-1]
    tables.clear()  # so that each column's pieces are freed as they are joined
    return Cells({j: pieces.pop().combine_chunks() for j in positions}, np.concatenate(numbers))


def _refuse_if_large(layout: _Layout, n_columns: int) -> None:
    """Count the lines first if there may be too many, so that a refusal allocates nothing."""
    with open_bytes(layout.path) as stream:
        size = layout.path.stat().st_size * (1 if stream.seekable() else _COMPRESSION_RATIO)
        most = min(LIMITS["participants"][0], LIMITS["cells"][0] // n_columns)
        if 2 * size / layout.row_bytes < most:
            return
        lines = -layout.skip
        while lines <= 2 * most and (chunk := stream.read(_CHUNK_BYTES)):
            lines += chunk.count(b"\n")
    check_size(lines, n_columns)


def _chunks(layout: _Layout, size: int) -> Iterator[bytes]:
    """The text under the header, cut at line ends that are not within quotes."""
    with io.BufferedReader(_utf8(layout.path, layout.encoding)) as stream:
        start = stream.read(size) + stream.readline()
        chunk = b"".join(re.split(rb"\r\n?|\n", start, maxsplit=layout.skip)[layout.skip :])
        chunk = chunk or stream.read(size) or b"\n"
        while chunk:
            pieces, quotes = [chunk], _count(chunk, b'"')
            while len(pieces) <= _LINES_IN_A_CELL and (quotes % 2 or not pieces[-1].endswith(b"\n")):
                pieces.append(stream.readline() or b"\n")
                quotes += pieces[-1].count(b'"')
            yield b"".join(pieces)
            chunk = stream.read(size)


def _count(text: bytes, byte: bytes) -> int:
    """Several times as fast as `text.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(byte))) if byte in text else 0


def _parse(layout: _Layout, positions: list[int], text: bytes) -> _Parsed:
    text = _single_spaced(text) if layout.delimiter == " " else text
    odd: list[pyarrow.csv.InvalidRow] = []
    table = _split_rows(layout, text, layout.width, positions, odd.append)
    count = table.num_rows + len(odd)
    rows = np.setdiff1d(np.arange(count) + 1, [row.number for row in odd])
    if count != _count(text, b"\n"):  # some row spans lines: ask for too many fields, to see each row's text
        _split_rows(layout, text, layout.width + 1, [0], odd.append)
    faults = [(row.number, why) for row in odd if (why := _fault(layout, row.text, row.actual_columns))]
    return table, rows, count, min(faults, default=None)


def _split_rows(layout: _Layout, text: bytes, width: int, positions: list[int], misfit: Callable) -> pa.Table:
    """The cells, as text, of the rows that have `width` fields. `misfit` is called with each other row."""
    names = _numbered(width)
    wanted = {names[j]: pa.string() for j in positions}
    return pyarrow.csv.read_csv(
        pa.py_buffer(text),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=layout.delimiter,
            escape_char="\\" if layout.escaped else False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: misfit(row) or "skip",
        ),
        pyarrow.csv.ConvertOptions(
            include_columns=list(wanted), column_types=wanted, null_values=[""], strings_can_be_null=True
        ),
    )


@cache
def _numbered(width: int) -> list[str]:
    return [str(j) for j in range(width)]


def _fault(layout: _Layout, text: str, fields: int) -> str:
    """What is wrong with a row, if anything. A blank one is no fault."""
    lines = text.rstrip("\r\n").splitlines()
    mark = re.escape(layout.delimiter)
    unquoted = (re.sub(f'(?<![^{mark}])"[^"]*"(?![^{mark}])', "", line) for line in lines if line)
    whole_rows = sum(line.count(layout.delimiter) >= layout.width - 1 for line in unquoted)
    if len(lines) > 1 and (whole_rows > 1 or fields != layout.width):
        return ": a quotation mark is opened and runs on into the next rows. Remove it, or export again."
    if fields == layout.width or not text.strip(' \t\r\n\x1a"' + layout.delimiter):
        return ""
    cause = (
        "Remove any notes below the table, and check that the file was not cut short"
        if fields < layout.width
        else "Remove any stray separator, and put quotes round values that hold one"
    )
    found = counted(fields, "field")
    return f", has {found}, where {layout.width:,} are expected, so its cells may have shifted. {cause}."
