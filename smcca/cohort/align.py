"""Arrays and DataFrames, as users pass them, aligned by participant."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_complex_dtype, is_numeric_dtype

from smcca.arrays import Floats, Ints
from smcca.cohort.confounds import Confounds, text_levels
from smcca.cohort.ids import canonical_ids, join_ids
from smcca.cohort.kernels import any_observed
from smcca.cohort.records import Aligned, Block
from smcca.errors import DataError
from smcca.limits import check_limit

Table = Any  # an array, a Series or a DataFrame; as a side, also a dict of them


def align_sides(
    sides: Sequence[Table] | Mapping[str, Table],
    confounds: Table = None,
    groups: Table = None,
    sites: Table = None,
) -> Aligned:
    """Join pandas objects on their index and arrays by position.

    `sides` is [X, Y], or a dict of named sets. A side that is None has no blocks.
    """
    named = dict(sides) if isinstance(sides, Mapping) else dict(zip("XY", sides, strict=False))
    given = [
        (str(name), side, table)
        for side, (side_name, tables) in enumerate(named.items())
        if tables is not None
        for name, table in (tables.items() if isinstance(tables, Mapping) else [(side_name, tables)])
    ]
    if not given:
        raise DataError("No block was given. Pass an array, a DataFrame or a dict of them.")
    # Two sides may use one block name, as in {"visit1": A} against {"visit1": B}.
    names = [name for name, _, _ in given]
    given = [
        (name if names.count(name) == 1 else f"{list(named)[side]}.{name}", side, table)
        for name, side, table in given
    ]
    tables = {f"the block {name!r}": table for name, _, table in given}
    extras = {"the confounds": confounds, "the groups": groups, "the sites": sites}
    tables |= {what: table for what, table in extras.items() if table is not None}
    frames = {what: _as_frame(what, table) for what, table in tables.items()}
    block_titles = list(frames)[: len(given)]
    _check_size([frames[what].shape for what in block_titles])

    has_ids = {what: isinstance(table, pd.Series | pd.DataFrame) for what, table in tables.items()}
    ids, positions = join_ids(_indexes(frames, has_ids))
    # Those whom only the groups or sites list were never enrolled.
    enrolled = np.zeros(len(ids), dtype=bool)
    for what in frames.keys() - {"the groups", "the sites"}:
        enrolled[positions[what]] = True
    source = {what: _inverse(at, len(ids))[enrolled] for what, at in positions.items()}
    _check_shared_ids(source, block_titles)

    blocks, given_order, offset = [], np.full(enrolled.sum(), -1), 0
    for what, (name, side, _) in zip(block_titles, given, strict=True):
        frame, rows = frames[what], source[what]
        values = _numbers(what, frame)
        stem = name.lower() if name in ("X", "Y") else f"{name}_"
        columns = tuple(frame.columns) if has_ids[what] else tuple(f"{stem}{j}" for j in frame.columns)
        took_part = any_observed(values, rows, np.arange(len(columns)))
        blocks.append(Block(name, side, columns, values, np.where(took_part, rows, -1), has_ids[what]))
        given_order = np.where((given_order < 0) & (rows >= 0), offset + rows, given_order)
        offset += len(frame)

    coded = Confounds((), np.empty((len(given_order), 0)), ())
    if confounds is not None:
        coded = _confounds(frames["the confounds"], source["the confounds"], has_ids["the confounds"])
    families, centres = (
        _labels(what, frames[what], source[what]) if what in frames else None
        for what in ("the groups", "the sites")
    )
    return Aligned(
        ids[enrolled],
        tuple(blocks),
        tuple(map(str, named)),
        coded,
        None if families is None else _group_codes(families),
        centres,
        given_order,
    )


def _as_frame(what: str, table: Table) -> pd.DataFrame:
    if isinstance(table, pd.Series):
        table = table.to_frame()
    elif not isinstance(table, pd.DataFrame):
        if not isinstance(table, np.ndarray):
            table = np.asarray(table, dtype=object)
        if table.ndim not in (1, 2):
            raise DataError(f"Expected one row per participant in {what}, but its shape is {table.shape}.")
        table = pd.DataFrame(table, copy=False)
    if not len(table) or (not table.shape[1] and what != "the confounds"):
        raise DataError(f"There is nothing in {what}: its shape is {table.shape}.")
    if not table.columns.is_unique:
        repeated = table.columns[table.columns.duplicated()][0]
        raise DataError(f"The column name {repeated!r} is repeated in {what}. Rename or remove one.")
    return table


def _check_size(shapes: list[tuple[int, int]]) -> None:
    check_limit("variables", sum(columns for _, columns in shapes))
    check_limit("participants", max(rows for rows, _ in shapes))
    check_limit("cells", sum(rows * columns for rows, columns in shapes))


def _indexes(frames: dict[str, pd.DataFrame], has_ids: dict[str, bool]) -> dict[str, pd.Index]:
    """Each table's IDs. An array borrows those of the pandas objects, if they all have the same."""
    indexes = {what: frame.index for what, frame in frames.items()}
    lender = next((what for what in frames if has_ids[what]), next(iter(frames)))
    for what in frames:
        if has_ids[what]:
            continue
        if len(indexes[what]) != len(indexes[lender]):
            raise DataError(
                f"There are {len(indexes[what]):,} rows in {what} but {len(indexes[lender]):,} in {lender}. "
                "Arrays are matched by position: give them one length, or pass DataFrames indexed by ID."
            )
        if not all(indexes[lender].equals(indexes[other]) for other in frames if has_ids[other]):
            raise DataError(
                f"The rows of {what}, an array, cannot be matched to DataFrames whose indexes differ. "
                "Pass it as a DataFrame or Series indexed by ID."
            )
        indexes[what] = indexes[lender]
    return indexes


def _inverse(positions: Ints, n: int) -> Ints:
    source = np.full(n, -1)
    source[positions] = np.arange(len(positions))
    return source


def _check_shared_ids(source: dict[str, Ints], blocks: list[str]) -> None:
    listed = sum((source[what] >= 0).astype(int) for what in blocks)
    for what, rows in source.items():
        others = [block for block in blocks if block != what]
        if others and not ((rows >= 0) & (listed > (what in blocks))).any():
            raise DataError(
                f"No ID in {what} is also in {' or '.join(others)}, so they are never observed together. "
                "Check that each is indexed by the participant ID, spelt the same way."
            )


def _numbers(what: str, frame: pd.DataFrame) -> Floats:
    """The frame as floats, without a copy where it already is."""
    kinds = set(frame.dtypes)
    if not all(is_numeric_dtype(kind) and not is_complex_dtype(kind) for kind in kinds):
        return np.array([_column_numbers(what, column) for _, column in frame.items()]).T
    if all(isinstance(kind, np.dtype) for kind in kinds):
        return frame.to_numpy(dtype=float)
    return frame.to_numpy(dtype=float, na_value=np.nan)


def _column_numbers(what: str, column: pd.Series) -> Floats:
    if column.dtype.kind in "cmM":
        raise DataError(
            f"The column {column.name!r} of {what} holds {column.dtype} values, not real numbers."
        )
    numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    stray = np.flatnonzero(np.isnan(numbers) & column.notna().to_numpy())
    if stray.size:
        raise DataError(
            f"The column {column.name!r} of {what} holds the text {column.iloc[stray[0]]!r} in row "
            f"{stray[0] + 1} (index {column.index[stray[0]]}). Replace it with a number, or NaN if missing."
        )
    return numbers


def _confounds(frame: pd.DataFrame, source: Ints, named: bool) -> Confounds:
    check_limit("confound columns", frame.shape[1])
    values = np.empty((len(source), frame.shape[1]), order="F")
    levels: list[tuple[str, ...] | None] = []
    for j, (name, column) in enumerate(frame.infer_objects().items()):
        if column.dtype.kind == "M":
            column = (column - pd.Timestamp(0, tz=column.dt.tz)) / pd.Timedelta(days=1)
        elif column.dtype.kind == "m":
            column = column / pd.Timedelta(days=1)
        if is_numeric_dtype(column) or (column.dtype == object and _holds_numbers(column)):
            numbers, seen = column.to_numpy(dtype=float, na_value=np.nan), None
        else:
            numbers, seen = text_levels(column)
        if np.isinf(numbers).any():
            row = np.argmax(np.isinf(numbers))
            raise DataError(
                f"The confound {name!r} holds {numbers[row]} in row {row + 1} (index {frame.index[row]}). "
                "Replace it with a number, or NaN if missing."
            )
        values[:, j] = np.where(source < 0, np.nan, numbers[source])
        levels.append(seen)
    return Confounds(tuple(frame.columns), values, tuple(levels), named)


def _holds_numbers(column: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(column, skipna=True)
    return kind in ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


def _labels(what: str, frame: pd.DataFrame, source: Ints) -> pd.Categorical:
    if frame.shape[1] != 1:
        raise DataError(f"Expected one label per participant in {what}, but it has {frame.shape[1]} columns.")
    codes, given = pd.factorize(frame.iloc[:, 0])
    spelt = canonical_ids(given)
    levels = spelt[spelt != ""].unique().sort_values()
    codes = np.append(levels.get_indexer(spelt), -1)[codes]
    return pd.Categorical.from_codes(np.where(source < 0, -1, codes[source]), levels)


def _group_codes(labels: pd.Categorical) -> Ints:
    """Codes in order of first member, so that they do not depend on how groups are named."""
    alone = len(labels.categories) + np.arange(len(labels))
    return pd.factorize(np.where(labels.codes < 0, alone, labels.codes))[0]
