"""A table's rows with their IDs, and its columns with one cell for each participant."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from smcca.arrays import Bools, Ints
from smcca.cohort.ids import canonical_ids
from smcca.data.cells import Column, decimal_mark
from smcca.data.ledger import Ledger
from smcca.data.selection import Header, Variable
from smcca.data.source import plain
from smcca.errors import DataError

_SUMMARY = r"(?i)(grand |sub-? ?)?totals?\b.*|(sum|mean|average|median|summe|gesamt)\b\W*"
_DESCRIPTION_ROWS = 3


@dataclass(frozen=True)
class Keyed:
    """The columns read from one table, by their position in its header. An ID may have several rows."""

    ids: pd.Index
    key: Column
    columns: dict[int, Column]

    def of(self, variable: Variable) -> list[Column]:
        return [self.columns[j] for j in variable.positions]


def read_keyed(
    header: Header, positions: Collection[int], mark: str | None, whole: bool, alone: bool, ledger: Ledger
) -> Keyed:
    """Read the ID and `positions`. Rows that are not participants' are dropped and counted.

    `whole` says that every column is wanted, and `alone` that nothing else is joined to this table.
    """
    source, names = header.source, header.source.header
    if header.id is None and not alone:
        raise header.no_id()
    if header.id is None:
        ledger.notices.append(
            f"{source.name} has no ID column, so each row was taken for another participant."
        )
    labelled = [j for j, name in enumerate(names) if name] or [0]
    start = labelled[0] if whole else labelled[-1] if source.delimiter else len(names)
    unnamed = [j for j in range(start + 1, len(names)) if not names[j]]
    cells = source.read(sorted({header.id or 0, *positions, *unnamed}))
    columns = {j: Column(source.name, names[j], cells.columns[j], cells.rows) for j in cells.columns}
    for j in unnamed:
        if (filled := np.flatnonzero(pd.notna(columns[j].text()))).size:
            raise DataError(
                f"{source.name}, row {cells.rows[filled[0]]}, has a value in column {j + 1}, which has no "
                "name. Name every column (in R, write with row.names = FALSE), and put quotes round values "
                "that hold the separator."
            )
    numbered = Column(source.name, "", pa.array(np.arange(len(cells.rows))), cells.rows)
    key = numbered if header.id is None else columns[header.id]
    ids = key.identifiers()
    values = [columns[j] for j in positions if j != header.id]
    keep = _participant_rows(key, ids, values, ledger)
    if not len(keep):
        raise DataError(f"{source.name} has a header but no participants. Export it again.")
    if len(keep) < len(ids):
        ids, key, columns = ids[keep], key.take(keep), {j: c.take(keep) for j, c in columns.items()}
    if not (header.id_name or alone or any(name == "" or name == key.name for name in header.id_names)):
        _refuse_row_numbers(key)
    mark = mark or decimal_mark([columns[j] for j in positions if j != header.id], source.delimiter == ";")
    if mark != key.mark:
        key, columns = replace(key, mark=mark), {j: replace(c, mark=mark) for j, c in columns.items()}
    ids = ids if source.typed or header.id is None else _ungrouped(ids, key)
    return Keyed(ids.rename(header.id_name or "id"), key, columns)


def _refuse_row_numbers(key: Column) -> None:
    numbers, words = key.parse()
    if not words and (np.diff(numbers) > 0).all() and numbers[0] <= len(numbers):
        raise DataError(
            f"The first column of {key.file} has no name and counts the rows, so it may not match other "
            'tables. Set `id` to the ID column, or to "" if those numbers are the IDs.'
        )


def _ungrouped(ids: pd.Index, key: Column) -> pd.Index:
    """A spreadsheet may format whole-number IDs like any other number, as 62,161 or 62161,0."""
    text = pd.Index(key.text())
    marked = text.str.contains(r"[^\d.]" if key.mark == "." else r"\D").any()
    if marked and not text.str.contains(r"^0\d|[A-Za-z]").any():
        numbers = key.parse()[0]
        if ((numbers % 1 == 0) & (numbers < 1e15)).all():
            return canonical_ids(pd.Index(numbers))
    return ids


def unlike_ids(ids: pd.Index) -> Bools:
    """Those that are words or phrases, where most are not."""
    kinds = (np.asarray(ids.str.contains(kind)) for kind in (r"^#|[^\W\d]{2}.*\s", r"^\D+$"))
    return np.any([kind & (2 * kind.sum() < len(ids)) for kind in kinds], axis=0)


def _participant_rows(key: Column, ids: pd.Index, columns: Sequence[Column], ledger: Ledger) -> Ints:
    """All but blank rows, notes, descriptions and rows with no ID. Totals or a second header are refused."""
    absent = np.asarray(ids == "")
    odd = np.flatnonzero(absent | unlike_ids(ids))
    absent, filled = absent[odd], np.zeros(len(odd), bool)
    describes = ~absent & (odd == np.arange(len(odd))) & (odd < _DESCRIPTION_ROWS)
    for column in columns if len(odd) else ():
        some = column.take(odd)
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
    return np.setdiff1d(np.arange(len(ids)), odd[~filled | absent | describes])


class Rows:
    """The rows that one part of a study takes from each of its tables, arranged by participant.

    An ID may be repeated within a table only with `repeats`. Wherever a participant has several cells for one
    variable, those that are not blank must agree.
    """

    def __init__(
        self, part: str, tables: Mapping[Header, Keyed], taken: Mapping[Header, Bools], repeats: bool
    ) -> None:
        self.part, self.tables = part, tables
        first, *others = (tables[header].ids[rows] for header, rows in taken.items())
        self.ids = first.append(others).unique().rename(first.name)
        self.layers: dict[Header, list[Ints]] = {}  # each participant's first row, their second...; or -1
        self._in_order = set()
        for header, rows in taken.items():
            at, who = np.flatnonzero(rows), self.ids.get_indexer(tables[header].ids[rows])
            turn = pd.Series(who).groupby(who).cumcount().to_numpy()
            if turn.any() and not repeats:
                again = np.argmax(turn)
                lines = tables[header].key.rows[at[who == who[again]]]
                raise self._repeated(who[again], lines[0], lines[1], header)
            layers = np.full((turn.max(initial=0) + 1, len(self.ids)), -1)
            layers[turn, who] = at
            self.layers[header] = list(layers)
            if np.array_equal(layers, [np.arange(len(rows))]):
                self._in_order.add(header)
        every = [layer >= 0 for layers in self.layers.values() for layer in layers]
        self._overlap = bool((np.sum(every, axis=0) > 1).any())

    def columns(self, variables: Sequence[Variable]) -> list[Column]:
        """A variable's readings, from whichever of its files and rows have them."""
        if len(variables) == 1 and variables[0].header in self._in_order:
            return self.tables[variables[0].header].of(variables[0])
        readings: dict[int, list[tuple[Column, Ints]]] = {}
        for variable in variables:
            for k, column in enumerate(self.tables[variable.header].of(variable)):
                readings.setdefault(k, []).extend(
                    (column.take(at), at) for at in self.layers[variable.header]
                )
        return [self._merged(pieces, variables[0].header) for pieces in readings.values()]

    def _merged(self, pieces: Sequence[tuple[Column, Ints]], header: Header) -> Column:
        merged = pieces[0][0]
        for column, at in pieces[1:]:
            ours, theirs = merged.cells, column.cells
            if self._overlap or ours.type != theirs.type or merged.mark != column.mark:
                ours, theirs = (_with_points(each) for each in (merged, column))
                merged = replace(merged, mark=".")
                for i in np.flatnonzero(pc.not_equal(ours, theirs).fill_null(False)).tolist():
                    if len(canonical_ids(pd.Index([ours[i].as_py(), theirs[i].as_py()])).unique()) > 1:
                        if column.file == merged.file:
                            raise self._repeated(i, merged.rows[i], column.rows[i], header)
                        raise DataError(
                            f"{self.part}: {merged.place(i)} and {column.place(i)} give one participant "
                            "different values. Leave the column out of one file, or rename it."
                        )
            rows = np.where(np.asarray(ours.is_null()) & (at >= 0), column.rows, merged.rows)
            file = merged.file if column.file in merged.file else f"{merged.file} or {column.file}"
            merged = replace(merged, file=file, cells=pc.coalesce(ours, theirs), rows=rows)
        return merged

    def _repeated(self, who: int, first: int, second: int, header: Header) -> DataError:
        return DataError(
            f"{self.part}: The ID {self.ids[who]} is repeated in {header.source.name}, in rows {first} and "
            f"{second}. Keep one row per participant. If they are visits, choose one for this part, as in "
            "`filters: [{column: visit, keep: baseline}]`."
        )


def _with_points(column: Column) -> pa.Array:
    """The cells as text in which numbers have decimal points, so that files of any format compare."""
    if column.mark == ".":
        return column.strings()
    numbers = pa.array(column.parse()[0], from_pandas=True)
    return pc.coalesce(numbers.cast(pa.string()), column.strings())
