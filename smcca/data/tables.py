"""Open a file in whichever format its name says."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import pandas as pd

from smcca.data.cells import decimal_mark, plain
from smcca.data.delimited import COMPRESSION, DELIMITERS, Delimited, decode, open_bytes
from smcca.data.formats import STATISTICAL, open_excel, open_parquet, open_statistical
from smcca.data.source import Source, reading, repeated
from smcca.errors import DataError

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
            return open_parquet(path)
        if suffix in (".xlsx", ".xlsm"):
            return open_excel(path, keys, sheet)
        if suffix in STATISTICAL:
            return open_statistical(path, suffix, encoding)
        return Delimited(path, keys, encoding or text_encoding).source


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
    columns = list(source.columns(j for j, name in enumerate(source.header) if name).values())
    mark, values = decimal_mark(columns, source.delimiter == ";"), {}
    for column in columns:
        if column.name in values:
            raise repeated(source.name, column.name)
        numbers, words = replace(column, mark=mark).parse()
        values[column.name] = column.text() if words else numbers
    return pd.DataFrame(values, index=columns[0].rows).dropna(how="all")


def read_list(path: Path) -> list[str]:
    """The lines of a list such as a withdrawal list, less quotes, padding and separators at the end."""
    with reading(path), open_bytes(path) as stream:
        lines = decode(stream.read())[0].splitlines()
    return [word for line in lines if (word := line.strip(DELIMITERS + '"'))]
