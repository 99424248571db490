"""Open a table in whichever format its name says."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd

from smcca.data.cells import Column, decimal_mark
from smcca.data.delimited import COMPRESSION, open_delimited, read_words
from smcca.data.formats import STATISTICAL_READERS, open_excel, open_parquet, open_statistical
from smcca.data.source import Cells, Source, plain
from smcca.errors import DataError
from smcca.progress import working

_UNREADABLE = (".xls", ".ods", ".numbers", ".rds", ".rdata", ".mat", ".npy", ".npz", ".pkl", ".json", ".zip")


def open_table(
    path: Path,
    keys: Collection[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    text_encoding: str | None = None,
) -> Source:
    """Read a file's header. `keys` are names that it may hold, by which it is told from title rows.

    `text_encoding` stands in for `encoding` in a text file; other formats record their own.
    """
    keys = {plain(key) for key in keys}
    suffix = (path.with_suffix("") if path.suffix.lower() in COMPRESSION else path).suffix.lower()
    if suffix in _UNREADABLE:
        only = ", except as a block with `ids`" if suffix == ".npy" else ""
        raise DataError(f"{path.name}: {suffix} files cannot be read{only}. Save the table as .csv or .xlsx.")
    with reading(path):
        if suffix in (".parquet", ".pq") or path.is_dir():
            source = open_parquet(path)
        elif suffix in (".xlsx", ".xlsm"):
            source = open_excel(path, keys, sheet)
        elif suffix in STATISTICAL_READERS:
            source = open_statistical(path, suffix, encoding)
        else:
            source = open_delimited(path, keys, encoding or text_encoding)

    def read(positions: list[int]) -> Cells:
        with reading(path), working(f"Reading {path.name}"):
            return source.read(positions)

    return replace(source, read=read)


def read_table(path: Path | str, keys: Collection[str] = ()) -> pd.DataFrame:
    """A whole small table, in any format. A column is float if all its cells are numbers, else text.

    The index is each row's number in the file. Blank rows and unnamed columns are left out.

    Parameters
    ----------
    path : path
        A text, Parquet, Excel, SAS, Stata or SPSS file.
    keys : collection of str, optional
        Names that the header may hold, by which it is told from title rows.

    Examples
    --------
    >>> import pathlib, tempfile, smcca
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "studies.csv")
    ...     _ = path.write_text("study;r\\nFirst;0,5\\n")
    ...     smcca.read_table(path)["r"].tolist()
    [0.5]
    """
    source = open_table(Path(path), keys)
    names = {j: name for j, name in enumerate(source.header) if name}
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise DataError(f"{source.name} has several columns named {repeated[0]!r}. Rename all but one.")
    cells = source.read(list(names))
    columns = [Column(source.name, name, cells.columns[j], cells.rows) for j, name in names.items()]
    mark = decimal_mark(columns, source.delimiter == ";")
    values = {}
    for column in columns:
        numbers, words = replace(column, mark=mark).parse()
        values[column.name] = column.text() if words else numbers
    return pd.DataFrame(values, index=cells.rows).dropna(how="all")


def read_list(path: Path) -> list[str]:
    """The entries of a text file with one a line."""
    with reading(path):
        return read_words(path)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in whatever a library raises: each has its own errors for a damaged one."""
    if not path.exists():
        raise DataError(f"There is no file {path}. A path in a params file starts from that file's folder.")
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:
        raise DataError(
            f"{path.name} could not be read ({error}). Check that it is whole, and that the ending of its "
            "name matches its format."
        ) from error
