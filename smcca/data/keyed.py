"""Read a table's rows, and keep those that are participants'."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from smcca.arrays import Bools, Ints
from smcca.cohort.ids import canonical_ids
from smcca.data.cells import Column, decimal_mark, plain
from smcca.data.header import Table
from smcca.data.ledger import Ledger
from smcca.errors import DataError

_SUMMARY = r"(?i)(grand |sub-? ?)?totals?\b.*|(sum|mean|average|median|summe|gesamt)\b\W*"
_DESCRIPTION_ROWS = 3


def read_rows(
    table: Table, wanted: Collection[int], mark: str | None, whole: bool, alone: bool, ledger: Ledger
) -> None:
    """Give the table its IDs and the `wanted` columns. Rows that are not participants' are counted.

    `whole` says that every column is wanted, and `alone` that nothing else is joined to this table.
    """
    source, names, at = table.source, table.header, table.id
    if at is None and not alone:
        raise table.no_id()
    if at is None:
        ledger.notices.append(
            f"{table.name} has no ID column, so each row was taken for another participant."
        )
    labelled = [j for j, name in enumerate(names) if name] or [0]
    start = labelled[0] if whole else labelled[-1] if source.delimiter else len(names)
    unnamed = [j for j in range(start + 1, len(names)) if not names[j]]
    columns = source.columns({at or 0, *wanted, *unnamed})
    for j in unnamed:
        if (filled := columns[j].rows[pd.notna(columns[j].text())]).size:
            raise DataError(
                f"{table.name}, row {filled[0]}, has a value in column {j + 1}, which has no name. Name "
                "every column (in R, write with row.names = FALSE), and put quotes round values that hold "
                "the separator."
            )
    key = replace(columns[0], cells=pa.array(np.arange(len(columns[0].rows)))) if at is None else columns[at]
    ids, values = key.identifiers(), sorted({*wanted} - {at})
    keep = _participant_rows(key, ids, [columns[j] for j in values], ledger)
    if not len(keep):
        raise DataError(f"{table.name} has a header but no participants. Export it again.")
    if len(keep) < len(ids):
        ids, key, columns = ids[keep], key.take(keep), {j: c.take(keep) for j, c in columns.items()}
    if not (table.id_name or alone or {"", key.name} & {*table.id_names}):
        numbers = key.parse()[0]
        if (np.diff(numbers) > 0).all() and numbers[0] <= len(numbers):
            raise DataError(
                f"The first column of {table.name} has no name and counts the rows, so it may not match "
                'other tables. Set `id` to the ID column, or to "" if those numbers are the IDs.'
            )
    mark = mark or decimal_mark([columns[j] for j in values], source.delimiter == ";")
    table.key, table.columns = replace(key, mark=mark), {j: replace(c, mark=mark) for j, c in columns.items()}
    table.ids = (ids if source.typed else _ungrouped(ids, table.key)).rename(table.id_name or "id")


def _ungrouped(ids: pd.Index, key: Column) -> pd.Index:
    """A spreadsheet may format whole-number IDs like any other number, as 62,161 or 62161,0."""
    text = key.strings().to_pandas().str
    has_marks = text.contains(r"[^\d.]" if key.mark == "." else r"\D").any()
    if has_marks and not text.contains(r"^0\d|[A-Za-z]").any():
        numbers = key.parse()[0]
        if ((numbers % 1 == 0) & (numbers < 1e15)).all():
            return canonical_ids(pd.Index(numbers))
    return ids


def unlike_ids(ids: pd.Index) -> Bools:
    """Those that are words or phrases, where most are not."""
    odd = ~ids.str.isdecimal()
    kinds = [ids[odd].str.contains(kind) for kind in (r"^#|[^\W\d]{2}.*\s", r"^\D+$")]
    odd[odd] = np.any([kind & (2 * kind.sum() < len(ids)) for kind in kinds], axis=0)
    return odd


def _participant_rows(key: Column, ids: pd.Index, columns: Sequence[Column], ledger: Ledger) -> Ints:
    """All but blank rows, notes, descriptions and rows with no ID. Totals or a second header are refused."""
    odd = np.flatnonzero((ids == "") | unlike_ids(ids))
    absent, filled = np.asarray(ids[odd] == ""), np.zeros(len(odd), bool)
    describes = ~absent & (odd == np.arange(len(odd))) & (odd < _DESCRIPTION_ROWS)
    for some in (column.take(odd) for column in columns if len(odd)):
        if some.cells.null_count < len(odd):
            filled |= pd.notna(some.text())
            describes &= np.isnan(some.parse()[0]) if describes.any() else False
    describes &= filled
    for i in odd[filled & ~absent & ~describes]:
        if re.fullmatch(_SUMMARY, ids[i]) or plain(ids[i]) == plain(key.name):
            raise DataError(
                f"{key.place(i)}: {ids[i]!r} marks a summary or a header, not a participant. Remove that row."
            )
    ledger.add(key.file, "rows", describes.sum(), "Descriptions under the header")
    ledger.add(key.file, "rows", (filled & absent).sum(), "Values but no ID")
    ledger.add(key.file, "rows", (~filled & ~absent).sum(), "A note in place of an ID, and no values")
    if (filled & absent).any():
        ledger.notices.append(f"Rows of {key.file} that have values but no ID were left out.")
    return np.delete(np.arange(len(ids)), odd[~filled | absent | describes])
