"""Who is in a study, and which rows of its tables are whose."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from smcca.arrays import Bools, Ints
from smcca.cohort.ids import canonical_ids
from smcca.data.cells import Column, meaning, plain, stack
from smcca.data.header import Table, Variable
from smcca.data.ledger import Ledger
from smcca.data.spec import StudySpec
from smcca.data.tables import read_list
from smcca.data.ukbiobank.names import ID_COLUMNS
from smcca.errors import DataError


class Participants:
    """Everyone in any table, numbered once. The study starts with those `listed` in the `enrolling` tables.

    `kept` are those who remain: at first, all but the withdrawn and those whose UK Biobank ID is negative.
    """

    def __init__(self, study: StudySpec, tables: list[Table], enrolling: list[Table], ledger: Ledger) -> None:
        who, self.ids = tables[0].ids.append([table.ids for table in tables[1:]]).factorize()
        for table in tables:
            table.who, who = np.split(who, [len(table.ids)])
            table.chosen = np.ones(len(table.who), bool)
        self.listed = self.kept = self.among(table.who for table in enrolling)
        self.index = self._typed_ids(enrolling[0])
        lists = [(path.name, self._read_withdrawn(path)) for path in study.withdrawn]
        every = self.ids.append([gone for _, gone in lists]).unique() if lists else self.ids
        _refuse_near_misses(every, [(table.name, table.ids) for table in tables] + lists)
        for name, gone in lists:
            if not (withdrew := self.ids.isin(gone)).any() and not study.withdrawn_already_removed:
                raise DataError(
                    f"The withdrawal list {name} matches nobody. Its IDs may be another application's, or be "
                    "written in another way. If those on it were already taken out, set "
                    "`withdrawn_already_removed: true`."
                )
            self.keep(~withdrew, "Withdrew", ledger)
        is_export = any(plain(table.id_name) in ID_COLUMNS or table.by_field for table in tables)
        if is_export and (negative := self.ids.str.fullmatch(r"-\d+") & self.kept).any():
            self.keep(~negative, "Has a negative ID, as UK Biobank's withdrawn do", ledger)

    def among(self, numbers: Iterable[Ints]) -> Bools:
        return np.bincount(np.concatenate([*numbers]), minlength=len(self.ids)) > 0

    def keep(self, stay: Bools, reason: str, ledger: Ledger) -> None:
        ledger.add("all", "participants", (self.kept & ~stay).sum(), reason)
        self.kept = self.kept & stay

    def _typed_ids(self, first: Table) -> pd.Index:
        """IDs as pandas would read the first block's, except that 007 stays 007."""
        as_text = first.source.typed and not pa.types.is_primitive(first.key.cells.type)
        is_whole = self.ids.str.fullmatch(r"0|-?[1-9]\d{0,17}|[1-8]\d{18}")  # within 64 bits
        if as_text or not is_whole[self.listed].all():
            return self.ids
        return pd.Index(pa.array(self.ids.where(is_whole, "0")).cast(pa.int64()).to_numpy())

    def _read_withdrawn(self, path: Path) -> pd.Index:
        ids = canonical_ids(pd.Index(read_list(path)))
        if not ids[ids.str.contains(r"[\s,;|]") & ids.str.contains(r"\d")].difference(self.ids).empty:
            raise DataError(f"{path.name} has lines with more than an ID. It must have one ID a line.")
        return ids


def _refuse_near_misses(every: pd.Index, tables: list[tuple[str, pd.Index]]) -> None:
    """Refuse IDs that only case or leading zeros keep apart, unless some table has both, as two people."""
    loose = every.str.lower().str.lstrip("0")
    alike = loose.duplicated(keep=False)
    every, held = every[alike], np.array([every[alike].isin(ids) for _, ids in tables if alike.any()])
    for at in every.to_series().groupby(loose[alike]).indices.values():
        if held[:, at].sum(axis=1).max() == 1:
            one, other = (f"{tables[np.argmax(held[:, k])][0]} has the ID {every[k]}" for k in at[:2])
            same_length = len(every[at[0]]) == len(every[at[1]])
            cause = "their case differs" if same_length else "leading zeros were lost, as in a spreadsheet"
            raise DataError(f"{one} where {other}: {cause}. Write the IDs alike in both.")


class Rows:
    """The rows that one part of a study takes from each of its tables, arranged by participant.

    An ID may be repeated within a table only with `repeats`. Wherever a participant has several cells for one
    variable, those that are not blank must agree.
    """

    def __init__(self, part: str, taken: Mapping[Table, Ints], repeats: bool) -> None:
        self.part, self.taken = part, taken
        self.who = pd.unique(np.concatenate([table.who[at] for table, at in taken.items()]))
        self.places = {table: pd.Index(self.who).get_indexer(table.who[at]) for table, at in taken.items()}
        everyone = np.arange(len(self.who))
        self.in_order = {table for table, places in self.places.items() if np.array_equal(places, everyone)}
        for table, places in () if repeats else self.places.items():
            if (again := pd.Index(places).duplicated()).any():
                first, second = taken[table][places == places[again][0]][:2]
                raise self._repeated(table, first, second)

    def columns(self, variables: Sequence[Variable]) -> list[Column]:
        """A variable's readings, from whichever of its files and rows have them."""
        if len(variables) == 1 and (table := variables[0].table) in self.in_order:
            at, columns = self.taken[table], variables[0].columns
            return columns if len(at) == len(table.who) else [column.take(at) for column in columns]
        readings = zip_longest(*([(v.table, column) for column in v.columns] for v in variables))
        return [self._merged(dict(filter(None, pieces))) for pieces in readings]

    def _merged(self, pieces: Mapping[Table, Column]) -> Column:
        column = stack([piece.take(self.taken[table]) for table, piece in pieces.items()])
        places = np.concatenate([self.places[table] for table in pieces])
        first = np.full(len(self.who), -1)  # each participant's first cell that is not blank
        if np.bincount(places).max(initial=0) < 2:
            first[places] = np.arange(len(places))
            return column.take(first)
        text = column.strings()
        given = np.flatnonzero(text.is_valid())
        first[places[given][::-1]] = given[::-1]
        for second in given[np.asarray(pc.not_equal(text.take(given), text.take(first[places[given]])))]:
            pair = first[places[second]], second
            if len({meaning(text[k].as_py(), column.mark) for k in pair}) > 1:
                origins = [(table, i) for table in pieces for i in self.taken[table]]
                (table, i), (other, j) = (origins[k] for k in pair)
                if table is other:
                    raise self._repeated(table, i, j)
                raise DataError(
                    f"{self.part}: {pieces[table].place(i)} and {pieces[other].place(j)} give one "
                    "participant different values. Leave the column out of one file, or rename it."
                )
        return column.take(first)

    def _repeated(self, table: Table, first: int, second: int) -> DataError:
        return DataError(
            f"{self.part}: The ID {table.ids[first]} is repeated in {table.name}, in rows "
            f"{table.key.rows[first]} and {table.key.rows[second]}. Keep one row per participant. If they "
            "are visits, choose one for this part, as in `filters: [{column: visit, keep: baseline}]`."
        )
