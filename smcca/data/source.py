"""What every file format is reduced to: a header, and a way to read chosen columns."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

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
    semicolons: bool = False  # whoever separates by semicolons may well write 1.234 for 1234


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
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()


def find_header(rows: Sequence[Sequence[str]], keys: Collection[str]) -> int:
    """The header's place among a table's first rows, which may start with titles and blank rows.

    It is the first row that names one of `keys` and is not much emptier than the fullest row; failing that,
    the first that names one; failing that, the first that is full enough.
    """
    filled = [len(row) - list(map(str.strip, row)).count("") for row in rows]
    most = max(filled)
    candidates = sorted(range(len(rows)), key=lambda i: 2 * filled[i] <= most)
    return next((i for i in candidates if names_key(rows[i], keys)), candidates[0])


def names_key(row: Iterable[str], keys: Collection[str]) -> bool:
    return any(plain(cell) in keys for cell in row if cell)


def commonest(values: Iterable[int]) -> int:
    return Counter(values).most_common(1)[0][0]
