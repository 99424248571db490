"""Parquet, Excel, SAS, Stata and SPSS files, each through its own library."""

import io
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from smcca.data.cells import plain
from smcca.data.delimited import open_bytes
from smcca.data.source import Cells, Source, header_of, names_key
from smcca.errors import DataError

STATISTICAL = {".sas7bdat": "sas7bdat", ".xpt": "xport", ".dta": "dta", ".sav": "sav", ".zsav": "sav"}
_HEADER_ROWS = 40


def open_parquet(path: Path) -> Source:
    """A file, or a folder of parts. What pandas records of its index and categories is honoured."""
    import pyarrow.dataset

    parts = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
    n_rows, about = parts.count_rows(), parts.schema.pandas_metadata or {}
    indexes = about.get("index_columns", [])
    ranges = {  # pandas does not store consecutive IDs, but their range
        index["name"] or "__index_level_0__": pa.array(ids)
        for index in indexes
        if isinstance(index, dict) and path.is_file() and index["name"] not in parts.schema.names
        if len(ids := np.arange(index["start"], index["stop"], index["step"])) == n_rows
    }
    kinds = {column["field_name"]: column["metadata"] or {} for column in about.get("columns", [])}
    unordered = {name for name, kind in kinds.items() if kind.get("ordered") is False}
    names = sorted([*ranges, *parts.schema.names], key=lambda name: name not in [*ranges, *indexes])

    def read(positions: list[int]) -> Cells:
        table = parts.to_table([names[j] for j in positions if names[j] not in ranges])
        cells = ranges | {name: table[name].combine_chunks() for name in table.column_names}
        cells |= {name: cells[name].dictionary_encode() for name in unordered & cells.keys()}
        return [cells[names[j]] for j in positions], 1

    header = ["" if name.startswith("__index_level_") else name.strip() for name in names]
    return Source(path.name, header, read, n_rows)


def open_statistical(path: Path, suffix: str, encoding: str | None) -> Source:
    """SAS, Stata or SPSS. Values that the file declares missing are missing; codes stay codes."""
    import pyreadstat

    def load(**options: Any) -> tuple[dict[str, list], Any]:
        file = str(path) if path.suffix.lower() == suffix else io.BytesIO(open_bytes(path).read())
        reader = getattr(pyreadstat, f"read_{STATISTICAL[suffix]}")
        return reader(file, encoding=encoding, output_format="dict", **options)

    _, about = load(metadataonly=True)
    names, labels = about.column_names, about.column_names_to_labels

    def read(positions: list[int]) -> Cells:
        values, _ = load(usecols=[names[j] for j in positions])
        return [pa.array(values.pop(names[j]), from_pandas=True) for j in positions], 1

    return Source(path.name, names, read, about.number_rows or 0, labels, about.variable_value_labels)


def open_excel(path: Path, keys: Collection[str], sheet: str | None) -> Source:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)

    def rows(title: str, **bounds: int) -> Iterator[list[str]]:
        book[title].reset_dimensions()  # some programs store a wrong size, which would cut the table short
        for row in book[title].iter_rows(values_only=True, **bounds):
            yield ["" if cell is None else str(cell) for cell in row]

    tops = {page.title: list(islice(rows(page.title), _HEADER_ROWS)) for page in book.worksheets}
    if not (filled := [title for title, top in tops.items() if any(map(any, top))]):
        raise DataError(f"{path.name} holds no table. Export it again.")
    keyed = [title for title in filled if names_key(header_of(tops[title], keys)[0], keys)] or filled
    titles = [title for title in filled if plain(title) == plain(sheet)] if sheet else keyed
    if len(titles) != 1:
        problem = f"has no sheet {sheet!r}" if sheet else "has several sheets"
        raise DataError(f"{path.name} {problem}. Set `sheet` to one of: {', '.join(titles or filled)}.")
    header, above = header_of(tops[titles[0]], keys)
    header += [""] * (max(map(len, tops[titles[0]])) - len(header))

    def read(positions: list[int]) -> Cells:
        every = rows(titles[0], min_row=above + 1, max_col=len(header))
        body = [[row[j] for j in positions] for row in every]
        return [pa.array([row[k] for row in body], pa.string()) for k in range(len(positions))], above + 1

    return Source(path.name, header, read, typed=False)
