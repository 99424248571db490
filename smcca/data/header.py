"""A table of participants: its columns, found whatever their case, padding or UK Biobank spelling."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import pandas as pd

from smcca.arrays import Bools, Ints
from smcca.data.cells import Column, plain
from smcca.data.source import Source, repeated
from smcca.data.ukbiobank.codes import fields
from smcca.data.ukbiobank.names import ID_COLUMNS, FieldColumn, parse_header, parse_name
from smcca.errors import DataError
from smcca.words import did_you_mean, series

_UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+")  # as pandas and R's readr call a column that had no name
_LIKE_AN_ID = re.compile(r"(.*[\W_])?([eips]?id|seqn|subj(ect)?(_?id|key)?|participant|patient|ptid)")


class Variable(NamedTuple):
    """One column, or the several readings or answers of a UK Biobank `field` that make one variable."""

    table: "Table"
    positions: tuple[int, ...]
    name: str
    label: str = ""
    field: int | None = None
    by_name: bool = False  # whether it was asked for by name, rather than by a pattern or by default

    @property
    def stored_name(self) -> str:
        return self.table.header[self.positions[0]]

    @property
    def is_id(self) -> bool:
        return self.positions == (self.table.id,)

    @property
    def columns(self) -> list[Column]:
        return [self.table.columns[j] for j in self.positions]


class Table:
    """`id` is the position of the ID column: one of `id_names`; else an unnamed first column, or None."""

    # Once its rows are read:
    columns: dict[int, Column]  # by position
    key: Column  # the ID column
    ids: pd.Index
    who: Ints  # each row's number among the study's `Participants`
    chosen: Bools  # the rows at the visit that the study's filters choose

    def __init__(self, source: Source, id_names: Sequence[str], asked_fields: Collection[int] = ()) -> None:
        self.source, self.name, self.header, self.id_names = source, source.name, source.header, id_names
        names = list(map(plain, self.header))
        self._positions = _places((name, j) for j, name in enumerate(names) if name)
        self.id = self._find_id()
        id_name = "" if self.id is None else self.header[self.id]
        self.id_name = "" if _UNNAMED.fullmatch(id_name) else id_name
        self.parsed = parse_header(names, plain(self.id_name), asked_fields)
        self.by_field = _places((c.field, j) for j, meanings in enumerate(self.parsed) for c in meanings)

    def readings(self, field: int) -> list[tuple[FieldColumn, int]]:
        """A UK Biobank field's columns in order, each with its position."""
        return sorted(
            (c, j) for j in self.by_field.get(field, ()) for c in self.parsed[j] if c.field == field
        )

    def named(self, name: str) -> list[Variable]:
        """The column called `name`, if any. A UK Biobank field's number will do if it makes one variable."""
        if self._lookup(name):
            return [self._variable(self._only(name), name.strip())._replace(by_name=True)]
        variables = list(dict.fromkeys(self.reading(pair) for pair in self._field(name)))
        if len(variables) > 1:
            choices = series((variable.name for variable in variables), 8)
            raise DataError(f"Field {name} has several columns in {self.name}. Name one: {choices}.")
        return variables

    def matching(self, pattern: str) -> list[Variable]:
        """The column called `pattern`, or else those that it matches, with * for any text."""
        if not is_pattern(pattern) or self._lookup(pattern):
            return self.named(pattern)
        return [v for v in self.everything if matches(pattern, v.name) or matches(pattern, v.stored_name)]

    def covered(self, pattern: str) -> list[int]:
        """The columns that a name or pattern covers, repeats included; a field's number covers all of its."""
        found = [j for _, j in self._field(pattern)] or self._lookup(pattern)
        return found or [j for variable in self.matching(pattern) for j in variable.positions]

    @cached_property
    def everything(self) -> list[Variable]:
        return [self._variable(j, name) for j, name in enumerate(self.header) if name and j != self.id]

    def reading(self, *readings: tuple[FieldColumn, int]) -> Variable:
        """One reading of a field, or the mean of several; or all the answers at its instance."""
        (column, *_), positions = zip(*readings, strict=True)
        if len(dict(readings)) < len(readings):
            raise repeated(self.name, self.header[positions[0]])
        about, others = fields().get(column.field), self.readings(column.field)
        name, label = str(column), about.title if about else f"Field {column.field}"
        if any(other.instance != column.instance for other, _ in others):
            label += f", instance {column.instance}"
        if about and about.multiple:
            positions = tuple(j for other, j in others if other.instance == column.instance)
            name = str(column._replace(array=0))
        elif len(positions) > 1:
            name = f"{column.field}-{column.instance}.mean"
        elif any(other.array != column.array for other, _ in others):
            label += f", reading {column.array + 1}"
        return Variable(self, positions, name, label, column.field)

    def no_id(self) -> DataError:
        if not self.id_names:
            return DataError(f"Set `id` to the ID column of {self.name}.{_hint([self])}")
        lacks = absent([self], self.id_names[0])
        return DataError(f"{lacks} Set `id` to its ID column, for the study or for this file.")

    def _variable(self, j: int, name: str) -> Variable:
        if len(self.parsed[j]) == 1:
            return self.reading((self.parsed[j][0], j))
        field = self.parsed[j][0].field if self.parsed[j] else None
        return Variable(self, (j,), name, self.source.labels.get(self.header[j]) or "", field)

    def _field(self, name: str) -> list[tuple[FieldColumn, int]]:
        return self.readings(int(name)) if name.isdecimal() else []

    def _lookup(self, name: str) -> list[int]:
        """The columns spelt just so; failing that, in another case; failing that, as another export would."""
        if found := self._positions.get(plain(name)):
            return [j for j in found if self.header[j] == name.strip()] or [*found]
        meanings = parse_name(plain(name)) if self.by_field else []
        return sorted({j for m in meanings for column, j in self.readings(m.field) if column == m})

    def _only(self, name: str) -> int:
        first, *others = self._lookup(name)
        if others:
            raise repeated(self.name, name)
        return first

    def _find_id(self) -> int | None:
        for name in id_spellings(self.id_names):
            if plain(name) in self._positions:
                return self._only(name)
        unnamed = _UNNAMED.fullmatch(self.header[0])
        overlooked = any(map(_LIKE_AN_ID.fullmatch, self._positions)) or (self.id_names and not unnamed)
        if overlooked and not (unnamed and "" in self.id_names):
            raise self.no_id()
        return 0 if unnamed else None


def _places(pairs: Iterable[tuple[Any, int]]) -> dict[Any, tuple[int, ...]]:
    """Each key's positions. Unlike so many lists, tuples of numbers cost the garbage collector nothing."""
    found: dict[Any, tuple[int, ...]] = {}
    for key, j in pairs:
        found[key] = (*found.get(key, ()), j)
    return found


def id_spellings(names: Sequence[str]) -> list[str]:
    """UK Biobank's ID is the default, and any of its spellings stands for the others."""
    return [*names, *ID_COLUMNS] if not names or {*map(plain, names)} & {*ID_COLUMNS} else [*names]


def absent(tables: Sequence[Table], name: str) -> str:
    files = series(dict.fromkeys(table.name for table in tables), 4)
    return f"{files} {'has' if len(tables) == 1 else 'have'} no column {name!r}.{_hint(tables, name)}"


def _hint(tables: Sequence[Table], name: str = "") -> str:
    names = [column for table in tables for column in table.header if column]
    return did_you_mean(name, names) or f" The header reads: {series([n[:40] for n in names], 8)}."


def is_pattern(text: str) -> bool:
    return "*" in text or "?" in text


def matches(pattern: str, name: str) -> bool:
    return _expression(pattern).fullmatch(plain(name)) is not None


@lru_cache
def _expression(pattern: str) -> re.Pattern:
    """Only * and ? are special, so that brackets in a name such as `weight [kg]` stay text."""
    return re.compile(re.escape(plain(pattern)).replace(r"\*", ".*").replace(r"\?", "."))
