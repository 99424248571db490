"""What every file format is reduced to: a header, and a way to read chosen columns."""

import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate, zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa

from smcca.arrays import Ints
from smcca.data.cells import Column, as_number, plain
from smcca.errors import DataError
from smcca.limits import check_limit
from smcca.progress import working

Cells = tuple[Sequence[pa.Array], Ints | int]  # columns as stored; each row's number, or the first row's


@dataclass(frozen=True)
class Source:
    """An opened file, of which only the header has been read. `read` takes ascending positions in it."""

    name: str
    header: list[str]
    read: Callable[[list[int]], Cells]
    n_rows: int = 0  # if the format records it
    labels: Mapping[str, str] = field(default_factory=dict)  # by column name
    level_names: Mapping[str, Mapping[object, str]] = field(default_factory=dict)  # by column name and code
    delimiter: str = ""  # of a text file
    typed: bool = True  # whether it tells the text "17" from the number

    def columns(self, positions: Iterable[int]) -> dict[int, Column]:
        wanted = sorted(positions)
        check_size(self.n_rows, len(wanted))
        with reading(self.name), working(f"Reading {self.name}"):
            arrays, rows = self.read(wanted)
        rows = np.arange(len(arrays[0])) + rows if isinstance(rows, int) else rows
        return {j: Column(self.name, self.header[j], a, rows) for j, a in zip(wanted, arrays, strict=True)}


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Name the file in whatever a library raises: each has its own errors for a damaged one."""
    if isinstance(path, Path) and not path.exists():
        raise DataError(f"There is no file {path}. A path in a params file starts from that file's folder.")
    file = Path(path).name
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
            yield
    except (DataError, MemoryError):
        raise
    except ImportError as error:
        raise DataError(f"Reading {file} needs another package: pip install {error.name}") from None
    except UnicodeError:
        raise DataError(
            f"{file} could not be read as text. Save it as CSV in UTF-8, or name its encoding in the "
            "params file, such as `encoding: cp1252`."
        ) from None
    except Exception as error:
        raise DataError(
            f"{file} could not be read ({error}). Check that it is whole, and that the ending of its "
            "name matches its format."
        ) from error


def check_size(n_rows: int, n_columns: int) -> None:
    check_limit("participants", n_rows)
    check_limit("cells", n_rows * n_columns)


def repeated(file: str, name: object) -> DataError:
    return DataError(f"{file} has several columns named {str(name)!r}. Rename or remove all but one.")


def header_of(rows: Sequence[Sequence[str]], keys: Collection[str]) -> tuple[list[str], int]:
    """The columns' names, and the number of rows down to and including them.

    A second row of names that fills gaps in the first, as under merged cells, is joined to it.
    """
    at = find_header(rows, keys)
    top, under = ([cell.strip() for cell in row] for row in [*rows[at : at + 2], []][:2])
    pairs = list(zip_longest(top, under, fillvalue=""))
    fills_gaps = any(lower and not upper for upper, lower in pairs[1:])
    if not (fills_gaps and top[0]) or under[0] or any(as_number(cell) is not None for cell in under):
        return top, at + 1
    groups: Iterable[str] = accumulate((upper for upper, _ in pairs), lambda last, upper: upper or last)
    return [f"{g} {lower}" if lower else top for g, (top, lower) in zip(groups, pairs, strict=True)], at + 2


def find_header(rows: Sequence[Sequence[str]], keys: Collection[str]) -> int:
    """The header's place among a table's first rows, which may start with titles and blank rows.

    It is the first row that names one of `keys` and is not much emptier than the fullest row; failing that,
    the first that names one; failing that, the first that is full enough. Row names need no heading.
    """
    filled = [len(row) - list(map(str.strip, row)).count("") for row in rows]
    filled = [n + (0 < n == len(row) - 1 and not row[0]) for n, row in zip(filled, rows, strict=True)]
    candidates = sorted(range(len(rows)), key=lambda i: 2 * filled[i] <= max(filled))
    return next((i for i in candidates if names_key(rows[i], keys)), candidates[0])


def names_key(row: Iterable[str], keys: Collection[str]) -> bool:
    return any(plain(cell) in keys for cell in row if cell)
