"""A table's rows by participant, and its variables with codes for "missing" taken out."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from smcca.arrays import Floats
from smcca.cohort.ids import canonical_ids
from smcca.data.cells import Column, decimal_mark
from smcca.data.ledger import Ledger
from smcca.data.selection import Header, Variable, matches
from smcca.data.source import plain
from smcca.data.spec import ConfoundsSpec, SourceSpec
from smcca.data.ukbiobank.codes import codes_of_labels, coding_of, labels_of
from smcca.errors import DataError

_MISSING_WORD = float(np.finfo(float).min)  # stands for a word of `missing_codes` until it is counted
_LIKE_A_NUMBER = re.compile(r"\W{0,3}\d")  # such as 12%, <0.5 or a date
_MOST_NUMBERED_CATEGORIES = 20
_CATEGORIES = (
    "If it means missing, add it to `missing_codes`; list a column of categories under `categorical`."
)
_SUMMARY = r"(?i)(grand |sub-? ?)?totals?\b.*|(sum|mean|average|median|summe|gesamt)\b\W*"
_EXPORT_CODES = (
    "Export this field as codes, not labels; if the label means missing, add it to `missing_codes`."
)


@dataclass(frozen=True)
class Keyed:
    """The columns read from one table, by their position in its header, with a row per participant."""

    ids: pd.Index
    columns: dict[int, Column]
    mark: str


def read_keyed(header: Header, positions: Collection[int], mark: str | None, ledger: Ledger) -> Keyed:
    """Read the ID and `positions`. Rows without an ID are dropped and counted; a repeated ID is refused."""
    source = header.source
    cells = source.read(sorted({header.id, *positions}))
    columns = {j: Column(source.name, source.header[j], cells.columns[j], cells.rows) for j in cells.columns}
    key = columns[header.id]
    ids = identifiers(key)
    keep = _participant_rows(key, ids, [columns[j] for j in positions], ledger)
    if len(keep) < len(ids):
        ids = ids[keep]
        columns = {j: replace(c, cells=c.cells.take(keep), rows=c.rows[keep]) for j, c in columns.items()}
    if ids.empty:
        raise DataError(f"{source.name} has a header but no participants. Export it again.")
    mark = mark or decimal_mark([columns[j] for j in positions if j != header.id], source.semicolons)
    ids = _ungrouped(ids, columns[header.id], mark).rename(key.name)
    if ids.has_duplicates:
        repeated = ids[ids.duplicated()][0]
        first, second = columns[header.id].rows[ids == repeated][:2]
        raise DataError(
            f"The ID {repeated} is repeated in {source.name}, in rows {first} and {second}. Keep one row per "
            "participant: choose one visit, or give each visit its own columns."
        )
    return Keyed(ids, columns, mark)


def _ungrouped(ids: pd.Index, key: Column, mark: str) -> pd.Index:
    """A spreadsheet may format whole-number IDs like any other number, as 62,161 or 62161,0."""
    text = pd.Index(key.text())
    if text.str.contains(r"[^\d.]" if mark == "." else r"\D").any() and key.share_of_numbers(mark) == 1:
        numbers = key.numbers(mark)
        if ((numbers % 1 == 0) & (numbers < 1e15)).all() and not text.str.contains(r"^0\d|[A-Za-z]").any():
            return canonical_ids(pd.Index(numbers))
    return ids


def identifiers(column: Column) -> pd.Index:
    """IDs of participants, families or sites, in one spelling. A missing one is ""."""
    if pa.types.is_floating(column.cells.type):  # as text, Arrow would write a long one as 1.2e+10
        return canonical_ids(pd.Index(np.asarray(column.cells, dtype=float)))
    return canonical_ids(pd.Index(column.text()))


def _participant_rows(key: Column, ids: pd.Index, columns: list[Column], ledger: Ledger) -> np.ndarray:
    """All rows but blank ones, notes and those with no ID. A totals row or a second header is refused."""
    absent = np.asarray(ids == "")
    wordy = np.asarray(ids.str.contains(r"^#|[^\W\d]{2}.*\s|^\D+$"))
    odd = np.flatnonzero(absent | (wordy & (2 * wordy.sum() < len(ids))))
    filled = np.zeros(len(odd), bool)
    for column in columns if len(odd) else ():
        if column is not key:
            filled |= pd.notna(replace(column, cells=column.cells.take(odd)).text())
    for i in odd[filled & ~absent[odd]]:
        if re.fullmatch(_SUMMARY, ids[i]) or plain(ids[i]) == plain(key.name):
            raise DataError(
                f"{key.place(i)}: {ids[i]!r} marks a summary or a header, not a participant. Remove that row."
            )
    nameless = (filled & absent[odd]).sum()
    ledger.add(key.file, "rows", nameless, "Values but no ID")
    ledger.add(key.file, "rows", (~filled & ~absent[odd]).sum(), "A note in place of an ID, and no values")
    if nameless:
        ledger.notices.append(f"Rows of {key.file} that have values but no ID were left out.")
    return np.setdiff1d(np.arange(len(ids)), odd[~filled | absent[odd]])


@dataclass(frozen=True)
class Reader:
    """Gives one part of a params file its variables, and counts the cells that codes make missing."""

    table: Keyed
    spec: SourceSpec
    name: str
    ledger: Ledger

    def numbers(self, variable: Variable) -> Floats:
        """The variable as amounts: the mean of a participant's readings, if it has several."""
        readings = [self._amounts(variable, j) for j in variable.positions]
        return (
            readings[0] if len(readings) == 1 else pd.DataFrame(np.array(readings).T).mean(axis=1).to_numpy()
        )

    def is_numeric(self, variable: Variable) -> bool:
        """Whether it is meant as numbers, so that text in it is a mistake and not a category."""
        column = self._column(variable, variable.positions[0])
        if column.share_of_numbers(self.table.mark) > 0.5:
            return True
        spellings = set(column.text()) - {None}
        return sum(bool(_LIKE_A_NUMBER.match(text)) for text in spellings) > _MOST_NUMBERED_CATEGORIES

    def answers(self, variable: Variable, j: int) -> Floats:
        """One column's numbers as they were coded, with NaN for the codes that mean missing."""
        values = self._column(variable, j).numbers(self.table.mark)
        codes = [_MISSING_WORD if n is None else n for n in map(as_number, self._missing_codes(variable))]
        self._blank(values, codes, "Listed in missing_codes")
        if variable.field is not None:
            self._blank(
                values, coding_of(variable.field, values).no_answer, "A UK Biobank code for no answer"
            )
        return values

    def categories(self, variable: Variable) -> pd.Series:
        """The variable as text. Spellings that differ only in case, padding or a full stop are one."""
        column = self._column(variable, variable.positions[0])
        if variable.field is not None and column.share_of_numbers(self.table.mark) == 1:
            codes = pd.Series(self.answers(variable, variable.positions[0]), self.table.ids)
            labels = labels_of(variable.field)
            return codes.map({code: labels.get(code, f"{code:.15g}") for code in codes.dropna().unique()})
        text = self.identifiers(variable)
        spellings: dict[str, str] = {}
        by_count = text.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
        return text.map(
            {word: spellings.setdefault(plain(word).removesuffix("."), word) for word in by_count}
        )

    def identifiers(self, variable: Variable) -> pd.Series:
        """The variable as text, spelled as IDs are."""
        text = pd.Series(identifiers(self.table.columns[variable.positions[0]]), self.table.ids)
        missing = {plain(code) for code in canonical_ids(pd.Index(self._missing_codes(variable)))}
        if variable.field is not None:
            no_answer = coding_of(variable.field, np.empty(0)).no_answer
            words = codes_of_labels(variable.field)
            missing |= {word for word, code in words.items() if np.isnan(code) or code in no_answer}
            missing |= {f"{code:.15g}" for code in no_answer}
        coded = text.isin([word for word in text.unique() if plain(word) in missing])
        self.ledger.add(self.name, "cells", coded.sum(), "A code for missing")
        return text.mask(coded | (text == ""))

    def _amounts(self, variable: Variable, j: int) -> Floats:
        values = self.answers(variable, j)
        if variable.field is not None:
            amounts = coding_of(variable.field, values).amounts
            coded = np.isin(values, list(amounts))
            values[coded] = [amounts[code] for code in values[coded]]
            reason = "Kept, with a UK Biobank code changed to its amount (less than one is 0.5, none is 0)"
            self.ledger.add(self.name, "cells", coded.sum(), reason)
        return values

    def _column(self, variable: Variable, j: int) -> Column:
        column = self.table.columns[j]
        words = dict.fromkeys(map(plain, self._missing_codes(variable)), _MISSING_WORD)
        if variable.field is None:
            advice = _CATEGORIES if isinstance(self.spec, ConfoundsSpec) else column.advice
            return replace(column, words=words, advice=advice)
        return replace(column, words=codes_of_labels(variable.field) | words, advice=_EXPORT_CODES)

    def _missing_codes(self, variable: Variable) -> list[str]:
        codes = self.spec.missing_codes
        if not isinstance(codes, Mapping):
            return codes
        return [code for pattern in codes if self.is_called(variable, pattern) for code in codes[pattern]]

    def is_called(self, variable: Variable, pattern: str) -> bool:
        names = [variable.name, self.table.columns[variable.positions[0]].name, str(variable.field or "")]
        return any(matches(pattern, name) for name in names if name)

    def _blank(self, values: Floats, codes: Collection[float], reason: str) -> None:
        if codes:
            coded = np.isin(values, list(codes))
            values[coded] = np.nan
            self.ledger.add(self.name, "cells", coded.sum(), reason)


def as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
