"""What every file format is reduced to: a header, and a way to read chosen columns."""

import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa

from smcca.arrays import Ints
from smcca.limits import check_limit


@dataclass(frozen=True)
class Cells:
    """Columns by their position in the header, as stored, and each row's number in the file."""

    columns: dict[int, pa.Array]
    rows: Ints


@dataclass(frozen=True)
class Source:
    """An opened table, of which only the header has been read. `read` takes ascending positions."""

    name: str
    header: list[str]
    read: Callable[[list[int]], Cells]
    labels: Mapping[str, str] = field(default_factory=dict)  # by column name
    level_names: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by column name and code
    delimiter: str = ""  # of a text file
    typed: bool = True  # whether it tells the text "17" from the number
    dropped: Collection[str] = ()  # columns that were left out in transposing it


def frame_source(name: str, frame: pd.DataFrame, labels: Mapping[str, str]) -> Source:
    """A table that is already in memory."""

    def read(positions: list[int]) -> Cells:
        columns = {j: pa.array(frame.iloc[:, j], from_pandas=True) for j in positions}
        return Cells(columns, np.arange(len(frame)) + 1)

    return Source(name, list(frame.columns), read, labels)


def check_size(n_rows: int, n_columns: int) -> None:
    check_limit("participants", n_rows)
    check_limit("cells", n_rows * n_columns)


def plain(name: str) -> str:
    """A name without the case, padding and Unicode form that differ between a file and what people type."""
    return " ".join((name if name.isascii() else unicodedata.normalize("NFKC", name)).split()).casefold()


def as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def header_of(rows: Sequence[Sequence[str]], keys: Collection[str]) -> tuple[list[str], int]:
    """The columns' names, and the number of rows down to and including them.

    A second row of names that fills gaps in the first, as under merged cells, is joined to it.
    """
    at = find_header(rows, keys)
    top, under = ([cell.strip() for cell in row] for row in [*rows[at : at + 2], []][:2])
    pairs = list(zip_longest(top, under, fillvalue=""))
    gaps = [lower for upper, lower in pairs[1:] if not upper]
    if not (top[0] and any(gaps)) or under[0] or any(as_number(cell) is not None for cell in under):
        return top, at + 1
    groups: Iterable[str] = accumulate((upper for upper, _ in pairs), lambda last, upper: upper or last)
    names = [
        f"{group} {lower}" if lower else upper for group, (upper, lower) in zip(groups, pairs, strict=True)
    ]
    return names, at + 2


def find_header(rows: Sequence[Sequence[str]], keys: Collection[str]) -> int:
    """The header's place among a table's first rows, which may start with titles and blank rows.

    It is the first row that names one of `keys` and is not much emptier than the fullest row; failing that,
    the first that names one; failing that, the first that is full enough.
    """
    filled = [len(row) - list(map(str.strip, row)).count("") for row in rows]
    filled = [
        n + (0 < n == len(row) - 1 and not row[0]) for n, row in zip(filled, rows, strict=True)
    ]  # row names
    most = max(filled)
    candidates = sorted(range(len(rows)), key=lambda i: 2 * filled[i] <= most)
    return next((i for i in candidates if names_key(rows[i], keys)), candidates[0])


def names_key(row: Iterable[str], keys: Collection[str]) -> bool:
    return any(plain(cell) in keys for cell in row if cell)
