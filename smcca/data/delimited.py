"""Delimited text: CSV, TSV and space-separated files, plain or compressed. pyarrow splits the rows."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import accumulate, islice
from pathlib import Path
from statistics import mode

import charset_normalizer
import numpy as np
import pyarrow as pa
from pyarrow.csv import ConvertOptions, InvalidRow, ParseOptions, ReadOptions, read_csv

from smcca.data.source import Cells, Source, check_size, find_header, header_of, names_key
from smcca.errors import DataError
from smcca.limits import LIMITS
from smcca.threads import thread_map
from smcca.words import counted

COMPRESSION = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
DELIMITERS = "\t;|, "  # on a tie the first wins: a comma or a space is the likeliest to be part of a value
_BLANKS = ["", "NA", ".", "n/a", "N/A"]  # the usual spellings of a missing number; `Column` knows the others
_SAMPLE_BYTES = 2**22
_BLOCK_BYTES = 28 * 2**20  # each block has a fixed cost, but malloc reuses none of over 32 MiB
_BLOCK_BYTES_PER_COLUMN = 2**13  # each block costs an array for each column that is read
_LINES_IN_A_CELL = 200
_COMPRESSION_RATIO = 20  # generous: it only decides whether rows are counted before they are read
_OPEN_QUOTE = ": a quotation mark is opened and runs on into the next rows. Remove it, or export again."

_Text = bytes | bytearray


def open_bytes(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, COMPRESSION.get(path.suffix.lower()))


def decode(content: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text, and its encoding."""
    matches = charset_normalizer.from_bytes(
        content,
        cp_isolation=[encoding] if encoding else ["utf_8", "utf_16", "cp1252"],
        threshold=np.inf,  # a table of numbers does not read like prose
        preemptive_behaviour=False,
        enable_fallback=False,
    )
    match = min(
        matches, key=lambda each: each.encoding != "utf_8", default=None
    )  # valid UTF-8 is no accident
    if match is None or "\0" in str(match):
        raise UnicodeError
    return str(match), match.encoding


class Delimited:
    """A text file, and the layout that its first rows show. `keys` are names that its header may hold."""

    def __init__(self, path: Path, keys: Collection[str], encoding: str | None) -> None:
        self.path, (sample, self.encoding) = path, _sample(path, encoding)
        text = io.StringIO(sample, newline="")
        lines = [line.rstrip(" \r\n") + "\n" for line in [*text.readlines(2**16), *islice(text, 3)][:100]]
        self.escape = "\\" if re.search(r'\\"[^\t;|,\r\n]', sample) else None  # R writes \" within quotes
        splits = {delimiter: _first_rows(lines, delimiter, self.escape) for delimiter in DELIMITERS}
        self.delimiter = max(splits, key=lambda each: _fit(list(splits[each].values()), keys))
        rows = list(splits[self.delimiter].values())
        if not any(cell.strip() for row in rows for cell in row):
            raise DataError(f"{path.name} holds no table. Export it again.")

        header, above = header_of(rows, keys)
        self.skip = list(splits[self.delimiter])[above - 1]  # lines down to and including the header
        body = [row for row in rows[above:] if any(cell.strip() for cell in row)]
        while not header[-1]:
            header.pop()
        self.width = max(mode(map(len, [*body, rows[above - 1]])), len(header))  # rows may end in separators
        has_row_names = not names_key(header, keys) or all(line[0] == '"' for line in lines[self.skip :])
        if self.width == len(header) + 1 and has_row_names and any(row[-1].strip() for row in body):
            header.insert(0, "")  # R's write.table leaves them out of the header
        header += [""] * (self.width - len(header))

        size = path.stat().st_size * (_COMPRESSION_RATIO if path.suffix.lower() in COMPRESSION else 1)
        self.most_lines = 2 * size * sample.count("\n") / len(sample)
        self.source = Source(path.name, header, self._read, delimiter=self.delimiter, typed=False)

    def _read(self, positions: list[int]) -> Cells:
        """pyarrow is handed a block at a time, so that memory is bounded and a faulty row has a number."""
        if self.most_lines > min(LIMITS["participants"][0], LIMITS["cells"][0] / len(positions)):
            for n_lines in accumulate(map(_n_lines, self._blocks(_BLOCK_BYTES))):
                check_size(n_lines, len(positions))  # counted first, so that a refusal allocates nothing
        types = {str(j): pa.string() for j in positions}
        convert = ConvertOptions(
            include_columns=list(types), column_types=types, null_values=_BLANKS, strings_can_be_null=True
        )
        names = [name if name in types else "" for name in map(str, range(self.width))]
        read = ReadOptions(use_threads=False, block_size=2**31 - 1, column_names=names)
        size = min(max(_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * len(positions)), 2**29)
        tables, rows, seen = [], [], self.skip
        for table, skipped, faults in thread_map(partial(self._split, read, convert), self._blocks(size)):
            if faults:
                raise DataError(f"{self.path.name}, row {seen + min(faults)}{faults[min(faults)]}")
            tables.append(table)
            rows.append(seen + np.delete(np.arange(table.num_rows + len(skipped) + 1), [0, *skipped]))
            seen += table.num_rows + len(skipped)
            check_size(seen - self.skip, len(positions))
        pieces = pa.concat_tables(tables).columns[::-1]
        del tables, table  # so that each column's pieces are freed as they are joined
        columns = [pieces.pop().combine_chunks() for _ in positions]
        pa.default_memory_pool().release_unused()
        return columns, np.concatenate(rows)

    def _blocks(self, size: int) -> Iterator[bytearray]:
        """The text under the header, as UTF-8, cut at line ends that are not within quotes."""
        utf8 = pa.transcoding_input_stream(open_bytes(self.path), self.encoding, "utf-8")
        with io.BufferedReader(utf8) as stream:
            first = stream.read(min(size, _SAMPLE_BYTES)) + b"".join(
                stream.readline() for _ in range(self.skip)
            )
            first = b"".join(re.split(rb"\r\n?|\n", first, maxsplit=self.skip)[self.skip :])
            block = bytearray(first) or _block(stream, size) or bytearray(b"\n")
            while block:
                quotes = _n_quotes(block)
                for _ in range(_LINES_IN_A_CELL):
                    if quotes % 2 or not block.endswith(b"\n"):
                        block += (line := stream.readline() or b"\n")
                        quotes += line.count(b'"')
                yield block
                block = _block(stream, size)

    def _split(self, read: ReadOptions, convert: ConvertOptions, block: _Text) -> tuple[pa.Table, list, dict]:
        """A block's cells as text; its rows that have too few or too many fields; and its faults, by row."""
        block = _single_spaced(block) if self.delimiter == " " else block
        misfits: list[InvalidRow] = []

        def skip(row: InvalidRow) -> str:
            misfits.append(row)
            return "skip"

        parse = ParseOptions(delimiter=self.delimiter, escape_char=self.escape, invalid_row_handler=skip)
        parse.newlines_in_values, parse.ignore_empty_lines = True, False
        parse.quote_char = b'"' in block and '"'  # without, the parser is faster
        try:
            table = read_csv(pa.py_buffer(block), read, parse, convert)
            skipped = [row.number for row in misfits]
            if parse.quote_char and table.num_rows + len(skipped) != _n_lines(block):
                # Some row spans lines. Ask for a field too many, to see the text of every row.
                wider = copy(read)
                wider.column_names += [""]
                read_csv(pa.py_buffer(block), wider, parse, convert)
        except pa.ArrowInvalid:
            raise UnicodeError from None
        return table, skipped, {row.number: fault for row in misfits if (fault := self._fault(row))}

    def _fault(self, row: InvalidRow) -> str:
        """What is wrong with a row, if anything. A blank one is no fault."""
        lines, fields = row.text.rstrip("\r\n").splitlines(), row.actual_columns
        if len(lines) > 1:
            mark = re.escape(self.delimiter)
            unquoted = (re.sub(f'(?<![^{mark}])"[^"]*"(?![^{mark}])', "", line) for line in lines if line)
            whole_rows = sum(line.count(self.delimiter) >= self.width - 1 for line in unquoted)
            return _OPEN_QUOTE if whole_rows > 1 or fields != self.width else ""
        if fields == self.width or not row.text.strip(' \t\r\n\x1a"' + self.delimiter):
            return ""
        cause = (
            "Remove any notes below the table, and check that the file was not cut short"
            if fields < self.width
            else "Remove any stray separator, and put quotes round values that hold one"
        )
        found = counted(fields, "field")
        return f", has {found}, where {self.width:,} are expected, so its cells may have shifted. {cause}."


def _sample(path: Path, encoding: str | None) -> tuple[str, str]:
    """The file's first lines, and its encoding."""
    with io.BufferedReader(open_bytes(path)) as stream:
        start = stream.read(_SAMPLE_BYTES) + b"".join(stream.readline(_BLOCK_BYTES) for _ in range(3))
    return decode(start.removesuffix(b"\n") if len(start) % 2 else start, encoding)  # whole, in UTF-16 too


def _block(stream: io.BufferedReader, size: int) -> bytearray:
    """It has room for the rest of its last line, which would otherwise cost a copy."""
    block = bytearray(size + size // 16 if stream.peek(1) else 0)
    del block[stream.readinto(memoryview(block)[:size]) :]
    return block


def _n_lines(text: _Text) -> int:
    count = end = 0
    while end := text.find(b"\n", end) + 1:  # far faster than `text.count`, where lines are long
        count += 1
    return count


def _n_quotes(text: _Text) -> int:
    """Several times as fast as `text.count`, in pieces that fit in cache."""
    pieces = np.array_split(np.frombuffer(text, np.uint8), len(text) // 2**18 + 1) if b'"' in text else []
    return sum(int(np.count_nonzero(piece == ord('"'))) for piece in pieces)


def _first_rows(lines: list[str], delimiter: str, escape: str | None) -> dict[int, list[str]]:
    """The first rows, by the number of the line on which each ends. They serve only to find the layout."""
    if delimiter == " ":
        lines = [_single_spaced(line.encode()).decode() for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, escapechar=escape)
    rows: dict[int, list[str]] = {}
    with suppress(csv.Error):  # a field of over 128 kB: a wide row under the wrong delimiter
        rows.update((reader.line_num, row) for row in reader)
    return rows


def _single_spaced(text: _Text) -> bytes:
    """As a delimiter, a space stands for any run of spaces and tabs."""
    return b"".join(b" ".join(line.split()) + b"\n" for line in text.splitlines())


def _fit(rows: list[list[str]], keys: Collection[str]) -> tuple[bool, bool, float]:
    """How well a delimiter splits: the header names a key, has several fields, and rows have as many."""
    if not rows:
        return False, False, 0
    at = find_header(rows, keys)
    widths = [len(row) for row in rows[at:] if row] or [0]
    return names_key(rows[at], keys), widths[0] > 1, widths.count(widths[0]) / len(widths)
