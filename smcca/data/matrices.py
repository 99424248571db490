"""Wide blocks: NumPy arrays, stacks of symmetric matrices, and tables with participants as columns."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from smcca.arrays import Floats, Ints
from smcca.cohort.ids import canonical_ids
from smcca.data.cells import plain
from smcca.data.header import Table, matches
from smcca.data.keyed import unlike_ids
from smcca.data.source import Cells, Source, check_size, names_key, reading
from smcca.data.spec import BlockSpec
from smcca.data.tables import open_table, read_list
from smcca.errors import DataError
from smcca.limits import check_limit
from smcca.progress import progress
from smcca.words import series

_ASYMMETRY = 1e-4  # of a matrix's largest entry: rounding, as when it was saved as text


def open_ids(path: Path, keys: Sequence[str]) -> Source:
    """The IDs of an array's participants: one a line, or the ID column of a table. Its rows count them."""
    source = open_table(path, keys)
    if names_key(source.header, {*map(plain, keys)}):
        (column,) = source.columns([Table(source, keys).id or 0]).values()
        name, ids = column.name, column.identifiers().tolist()
        if "" in ids[: len(ids) - ids.count("")]:
            raise DataError(f"{path.name} has a blank among its IDs. Give one for each row of the array.")
    elif len(source.header) == 1 and source.delimiter:
        name, ids = "id", canonical_ids(pd.Index(read_list(path))).tolist()
    else:
        raise DataError(f"{path.name} must have one ID a line, or a column named by `id`.")
    cells = pa.array(list(filter(None, ids)), pa.string())
    return Source(path.name, [name], lambda _: ([cells], 1), len(cells), typed=False)


def read_array(block: BlockSpec, n_ids: int, rows: Ints) -> tuple[Floats, list[str], list[str]]:
    """These rows of a `.npy` file, its variables' names, and its nodes if it is a stack of matrices."""
    path = block.file
    assert isinstance(path, Path) and block.ids
    with reading(path):
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    square_first = array.ndim == 3 and array.shape[0] == array.shape[1] != array.shape[2]
    if block.participants == "columns" or square_first:
        array = np.moveaxis(array, -1, 0)
    if array.dtype.kind not in "fiub" or array.ndim not in (2, 3) or array.shape[1] != array.shape[-1]:
        raise DataError(
            f"{path.name} holds {array.dtype} values in the shape {array.shape}. It must hold real numbers: "
            "a row, or a square matrix, for each participant."
        )
    if len(array) != n_ids:
        turned = " If participants are its columns, set `participants: columns`." * (array.shape[-1] == n_ids)
        raise DataError(
            f"{path.name} has {len(array):,} participants, but {block.ids.name} has {n_ids:,} IDs. It must "
            f"list them all, in the array's order, under no header but the name in `id`.{turned}"
        )
    size, stacked = array.shape[1], array.ndim == 3
    width = size * (size - 1) // 2 if stacked else size
    check_limit("variables", width)
    check_size(len(rows), width)
    names = _names(block.names, size, "nodes" if stacked else "variables", "" if stacked else f"{path.stem}_")
    upper = np.triu_indices(size if stacked else 0, 1)
    above, below = upper[0] * size + upper[1], upper[1] * size + upper[0]
    columns = [f"{names[i]} \u2013 {names[j]}" for i, j in zip(*upper, strict=True)] if stacked else names
    values = np.empty((len(rows), width))
    for row, at in progress(zip(values, rows, strict=True), f"Reading {path.name}", len(rows)):
        cells = np.ravel(array[at])
        row[:] = cells[above] if stacked else cells
        if np.isinf(row).any():
            raise DataError(
                f"{path.name}, participant {at + 1}, has an infinite value for "
                f"{columns[np.argmax(np.isinf(row))]}. Replace it with a number, or NaN if missing."
            )
        if stacked and not _mirrors(row, cells[below]):
            raise DataError(
                f"{path.name}: matrix {at + 1} is not symmetric. Fill both triangles alike; or, to use each "
                "direction, save the array with one row for each participant."
            )
    return values, columns, names if stacked else []


def _mirrors(upper: Floats, lower: Floats) -> bool:
    tolerance = _ASYMMETRY * np.fmax.reduce(np.abs(upper), initial=0)
    return np.array_equal(upper, lower) or np.allclose(upper, lower, rtol=0, atol=tolerance, equal_nan=True)


def _names(path: Path | None, count: int, what: str, stem: str) -> list[str]:
    names = pd.Index(read_list(path) if path else [f"{stem}{j + 1}" for j in range(count)])
    if path and len(names) != count:
        raise DataError(f"{path.name} has {len(names):,} lines for {count:,} {what}. Give one name a line.")
    if path and names.has_duplicates:
        raise DataError(f"{path.name} repeats the name {names[names.duplicated()][0]!r}. Give each its own.")
    return names.tolist()


def transposed(source: Source, exclude: Sequence[str]) -> Source:
    """A table with a column for each participant, turned.

    Its first column names the variables. `exclude` may name other columns that describe them: these stay in
    the header, for `exclude` to find, and are never read.
    """
    names = source.header
    described = {name: None for name in names[1:] if name and any(matches(each, name) for each in exclude)}
    first, *people = (j for j, name in enumerate(names) if name not in described)
    if source.typed and people and not names[0] and pa.types.is_integer(source.columns([0])[0].cells.type):
        first, *people = people  # pandas' row numbers
    people = [j for j in people if names[j]]
    ids = pd.Index([names[j] for j in people], dtype=str)
    if (odd := unlike_ids(ids)).any():
        raise DataError(
            f"In {source.name}, {series(ids[odd], 8)} would be taken for participants. List columns that "
            "describe the variables under `exclude`."
        )
    labels, *columns = source.columns([first, *people]).values()
    alike = source.typed and len({column.cells.type for column in columns}) == 1
    arrays = [column.cells if alike else column.cells.cast(pa.large_string()) for column in columns]
    flat, starts = pa.concat_arrays(arrays or [labels.cells]), np.arange(len(people)) * len(labels.rows)

    def read(positions: list[int]) -> Cells:
        variables = (flat.take(starts + j - 1) for j in positions[1:])
        return [pa.array(ids.tolist(), pa.string()), *variables], np.array(people) + 1

    name, header = f"{source.name} (transposed)", ["id", *labels.identifiers(), *described]
    return replace(source, name=name, header=header, read=read, n_rows=len(ids), typed=False)
