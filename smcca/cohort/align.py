"""Arrays and DataFrames, as users pass them, aligned by participant."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from smcca.arrays import Ints
from smcca.cohort import misleading, sampling
from smcca.cohort.categories import coded, codings_of
from smcca.cohort.confounds import Confounds, text_levels
from smcca.cohort.ids import join_ids
from smcca.cohort.kernels import any_observed
from smcca.cohort.records import Aligned, Block
from smcca.errors import DataError
from smcca.limits import LIMITS, check_limit

Table = Any  # an array, a Series or a DataFrame; as a side, also a dict of them

_MOST_LEVELS = LIMITS["confound columns"][0]


def align_sides(
    sides: Sequence[Table] | Mapping[str, Table],
    confounds: Table = None,
    groups: Table = None,
    sites: Table = None,
    weights: Table = None,
    strata: Table = None,
    *,
    fitting: bool = True,
) -> Aligned:
    """Join pandas objects on their index and arrays by position.

    `sides` is [X, Y], or a dict of named sets. A side that is None has no blocks. Unless `fitting`, the
    tables are only to be scored or described, and nothing that would mislead a fit is refused.
    """
    named = dict(sides) if isinstance(sides, Mapping) else dict(zip("XY", sides, strict=False))
    given = _named_blocks(named)
    extras = {"confounds": confounds, "groups": groups, "sites": sites, "weights": weights, "strata": strata}
    frames, has_ids = _frames({name: table for name, _, table in given}, extras)
    titles = list(frames)[: len(given)]
    if fitting:
        misleading.participants_are_rows({what: frames[what] for what in titles if has_ids[what]})
        for what in titles if groups is None and len(named) > 1 else ():
            misleading.rows_are_independent(what, frames[what].index)

    ids, positions = join_ids({what: frame.index for what, frame in frames.items()})
    enrolled = np.zeros(len(ids), dtype=bool)  # not those whom only the sampling design lists
    for what in frames.keys() & {*titles, "the confounds"}:
        enrolled[positions[what]] = True
    source = {what: _inverse(at, len(ids))[enrolled] for what, at in positions.items()}
    _check_shared_ids(source, titles, fitting)

    blocks, given_order, offset = [], np.full(enrolled.sum(), -1), 0
    for what, (name, side, _) in zip(titles, given, strict=True):
        rows = source[what]
        blocks.append(_block(name, side, frames[what], rows, has_ids[what], fitting))
        given_order = np.where((given_order < 0) & (rows >= 0), offset + rows, given_order)
        offset += len(frames[what])

    def part(name: str) -> tuple[pd.DataFrame, Ints]:
        return frames[f"the {name}"], source[f"the {name}"]

    units, stratum = sampling.units_and_strata(
        None if groups is None else sampling.codes_of(*part("groups")),
        None if strata is None else sampling.codes_of(*part("strata")),
    )
    return Aligned(
        ids[enrolled],
        tuple(blocks),
        tuple(map(str, named)),
        Confounds((), np.empty((len(given_order), 0)), ())
        if confounds is None
        else _confounds(*part("confounds"), has_ids["the confounds"], fitting),
        units,
        None if sites is None else sampling.labels_of("the sites", *part("sites")),
        given_order,
        None if weights is None else sampling.weights_of(*part("weights")),
        stratum,
    )


def with_ids(
    blocks: Mapping[Any, Table], extras: Mapping[str, Table]
) -> tuple[dict[str, pd.DataFrame], dict[str, pd.DataFrame]]:
    """The blocks, and the other tables that are not None, as DataFrames indexed by ID."""
    frames, _ = _frames({str(name): table for name, table in blocks.items()}, extras)
    return (
        {str(name): frames[block_title(str(name))] for name in blocks},
        {name: frames[f"the {name}"] for name, table in extras.items() if table is not None},
    )


def block_title(name: str) -> str:
    return f"the block {name!r}"


def _named_blocks(sides: Mapping[str, Table]) -> list[tuple[str, int, Table]]:
    """Each block's name, side and table."""
    given = [
        (str(name), side, table)
        for side, (side_name, tables) in enumerate(sides.items())
        if tables is not None
        for name, table in (tables.items() if isinstance(tables, Mapping) else [(side_name, tables)])
    ]
    if not given:
        raise DataError("No block was given. Pass an array, a DataFrame or a dict of them.")
    # Two sides may use one block name, as in {"visit1": A} against {"visit1": B}.
    names = [name for name, _, _ in given]
    return [
        (name if names.count(name) == 1 else f"{list(sides)[side]}.{name}", side, table)
        for name, side, table in given
    ]


def _frames(
    blocks: Mapping[str, Table], extras: Mapping[str, Table]
) -> tuple[dict[str, pd.DataFrame], dict[str, bool]]:
    """By its title in messages, each table as a DataFrame indexed by ID, and whether it came with IDs."""
    tables = {block_title(name): table for name, table in blocks.items()}
    tables |= {f"the {name}": table for name, table in extras.items() if table is not None}
    frames = {what: as_frame(what, table) for what, table in tables.items()}
    _check_size([frames[block_title(name)].shape for name in blocks])
    has_ids = {what: isinstance(table, pd.Series | pd.DataFrame) for what, table in tables.items()}
    misleading.rows_have_ids({what: frame.index for what, frame in frames.items() if has_ids[what]})
    for what, index in _indexes(frames, has_ids).items():
        frames[what] = frames[what].set_axis(index)
    for name in blocks:
        if not has_ids[what := block_title(name)]:
            stem = name.lower() if name in ("X", "Y") else f"{name}_"
            frames[what].columns = pd.Index(
                [f"{stem}{j}" for j in range(frames[what].shape[1])], dtype=object
            )
            frames[what].attrs[misleading.MEASURED] = True
    return frames, has_ids


def as_frame(what: str, table: Table) -> pd.DataFrame:
    if isinstance(table, pd.Series):
        table = table.to_frame()
    elif not isinstance(table, pd.DataFrame):
        if not isinstance(table, np.ndarray | pd.Categorical):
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


def _check_shared_ids(source: dict[str, Ints], blocks: list[str], fitting: bool) -> None:
    """Refuse a table that meets no block. Blocks need not meet each other in data that is only scored."""
    listed = sum((source[what] >= 0).astype(int) for what in blocks)
    for what, rows in source.items():
        others = [block for block in blocks if block != what and (fitting or what not in blocks)]
        if others and not ((rows >= 0) & (listed > (what in blocks))).any():
            raise DataError(
                f"No ID in {what} is also in {' or '.join(others)}, so they are never observed together. "
                "Check that each is indexed by the participant ID, spelt the same way."
            )


def _block(name: str, side: int, frame: pd.DataFrame, rows: Ints, named: bool, fitting: bool) -> Block:
    what = block_title(name)
    codings = codings_of(what, frame)
    for coding in codings if fitting else ():
        if not coding.ordered:
            misleading.few_enough_levels(what, frame[coding.variable], _MOST_LEVELS)
    columns, values = coded(what, frame, codings)
    if fitting:
        misleading.no_identifier(what, frame, columns, values)
    took_part = any_observed(values, rows, np.arange(len(columns)))
    return Block(name, side, columns, values, np.where(took_part, rows, -1), named, None, codings, frame)


def _confounds(frame: pd.DataFrame, source: Ints, named: bool, fitting: bool) -> Confounds:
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
            if fitting and misleading.is_identifier(name, numbers, frame.index, counters=False):
                misleading.refuse_identifier("the confounds", frame, name)
        else:
            if fitting:
                misleading.few_enough_levels("the confounds", column, _MOST_LEVELS)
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
