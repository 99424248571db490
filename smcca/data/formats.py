"""Parquet, Excel, SAS, Stata and SPSS files, each through its own library."""

import io
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset

from smcca.data.delimited import open_bytes
from smcca.data.source import Cells, Source, check_size, header_of, names_key, plain
from smcca.errors import DataError

STATISTICAL_READERS = {
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
}
_HEADER_ROWS = 40


def open_parquet(path: Path) -> Source:
    """A file, or a folder of parts. What pandas records of its index and categories is honoured."""
    parts = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
    n_rows, about = parts.count_rows(), parts.schema.pandas_metadata or {}
    indexes = about.get("index_columns", [])
    ranges = {  # pandas does not store consecutive IDs, but their range
        index["name"] or "__index_level_0__": np.arange(index["start"], index["stop"], index["step"])
        for index in indexes
        if isinstance(index, dict) and path.is_file() and index["name"] not in parts.schema.names
    }
    ranges = {name: ids for name, ids in ranges.items() if len(ids) == n_rows}
    kinds = {each["field_name"]: each["metadata"] for each in about.get("columns", [])}
    names = sorted([*ranges, *parts.schema.names], key=lambda name: name not in [*ranges, *indexes])

    def read(positions: list[int]) -> Cells:
        check_size(n_rows, len(positions))
        table = parts.to_table([names[j] for j in positions if names[j] not in ranges])
        stored = dict(zip(table.column_names, table.columns, strict=True))

        def cells(name: str) -> pa.Array:
            if name in ranges:
                return pa.array(ranges[name])
            kind, array = kinds.get(name) or {}, stored[name].combine_chunks()
            return array.dictionary_encode() if kind.get("ordered") is False else array

        return Cells({j: cells(names[j]) for j in positions}, np.arange(n_rows) + 1)

    return Source(path.name, ["" if n.startswith("__index_level_") else n.strip() for n in names], read)


def open_statistical(path: Path, suffix: str, encoding: str | None) -> Source:
    """SAS, Stata or SPSS. Values that the file declares missing are missing; codes stay codes."""
    reader = getattr(_optional("pyreadstat", path), STATISTICAL_READERS[suffix])

    def load(**options: Any) -> tuple[dict[str, list], Any]:
        file: Any = str(path)
        if path.suffix.lower() != suffix:
            with open_bytes(path) as stream:
                file = io.BytesIO(stream.read())
        return reader(file, encoding=encoding, output_format="dict", **options)

    _, about = load(metadataonly=True)
    names = about.column_names

    def read(positions: list[int]) -> Cells:
        check_size(about.number_rows or 0, len(positions))
        values, _ = load(usecols=[names[j] for j in positions])
        columns = {j: pa.array(values.pop(names[j]), from_pandas=True) for j in positions}
        return Cells(columns, np.arange(len(columns[positions[0]])) + 1)

    labels = {name: label for name, label in about.column_names_to_labels.items() if label}
    levels = {
        name: {str(code): label for code, label in named.items()}
        for name, named in about.variable_value_labels.items()
    }
    return Source(path.name, names, read, labels, levels)


def open_excel(path: Path, keys: Collection[str], sheet: str | None) -> Source:
    with _workbook(path) as book:
        tops = {page.title: _top_rows(page) for page in book.worksheets}
    filled = [title for title, rows in tops.items() if any(map(any, rows))]
    keyed = [title for title in filled if names_key(header_of(tops[title], keys)[0], keys)]
    title = _choose_sheet(path, filled if sheet else keyed or filled, sheet)
    header, above = header_of(tops[title], keys)
    header += [""] * (max(map(len, tops[title])) - len(header))

    def read(positions: list[int]) -> Cells:
        columns: dict[int, list[str]] = {j: [] for j in positions}
        with _workbook(path) as book:
            book[title].reset_dimensions()
            for row in book[title].iter_rows(min_row=above + 1, max_col=len(header), values_only=True):
                for j, column in columns.items():
                    column.append(_cell_text(row[j]))
        arrays = {j: pa.array(column, pa.string()) for j, column in columns.items()}
        return Cells(arrays, np.arange(len(arrays[positions[0]])) + above + 1)

    return Source(path.name, header, read, typed=False)


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        book = _optional("openpyxl", path).load_workbook(path, read_only=True, data_only=True)
        try:
            yield book
        finally:
            book.close()


def _top_rows(page: Any) -> list[list[str]]:
    page.reset_dimensions()  # some programs store a wrong size, which would cut the table short
    return [list(map(_cell_text, row)) for row in islice(page.iter_rows(values_only=True), _HEADER_ROWS)]


def _cell_text(value: Any) -> str:
    return "" if value is None else str(value)


def _choose_sheet(path: Path, titles: Collection[str], sheet: str | None) -> str:
    matches = [title for title in titles if sheet is None or plain(title) == plain(sheet)]
    if len(matches) == 1:
        return matches[0]
    if not titles:
        raise DataError(f"{path.name} holds no table. Export it again.")
    problem = "has several sheets" if sheet is None else f"has no sheet {sheet!r}"
    raise DataError(f"{path.name} {problem}. Set `sheet` to one of: {', '.join(titles)}.")


def _optional(package: str, path: Path) -> ModuleType:
    try:
        return import_module(package)
    except ImportError:
        raise DataError(f"Reading {path.name} needs another package: pip install {package}") from None
