"""Which of a table's columns a params file asks for."""

import difflib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby

from smcca.data.source import Source, plain
from smcca.data.spec import ColumnsSpec, field_range
from smcca.data.ukbiobank.catalogue import fields
from smcca.data.ukbiobank.names import ID_COLUMNS, FieldColumn, parse_header, parse_name
from smcca.errors import DataError

_MAX_SHOWN = 8


@dataclass(frozen=True)
class Variable:
    """One column, or the several readings of a UK Biobank `field` that make one variable."""

    name: str
    positions: tuple[int, ...]
    label: str = ""
    field: int | None = None


class Header:
    """Finds columns whatever their case, their padding, or their UK Biobank spelling."""

    def __init__(self, source: Source, id_column: str | None, ukbiobank: bool) -> None:
        self.source = source
        self._positions: dict[str, list[int]] = {}
        for j, name in enumerate(source.header):
            if name:
                self._positions.setdefault(plain(name), []).append(j)
        self.id = self._find_id(id_column)
        self.parsed = parse_header(source.header, source.header[self.id], ukbiobank)
        self.by_field: dict[int, list[tuple[FieldColumn, int]]] = {}
        for j, meanings in enumerate(self.parsed):
            for column in meanings:
                self.by_field.setdefault(column.field, []).append((column, j))

    def named(self, name: str) -> Variable:
        """The column called `name`. In a UK Biobank export, a field's number will do if it has one column."""
        if found := self._lookup(name):
            return self._variable(self._only(found, name), name.strip())
        if name.isdecimal() and (columns := self.by_field.get(int(name))):
            if len(columns) > 1:
                choices = _listed([str(column) for column, _ in columns])
                raise DataError(
                    f"Field {name} has several columns in {self.source.name}. Name one: {choices}."
                )
            return self.reading(*columns[0])
        raise DataError(self._absent(name))

    def matching(self, pattern: str) -> list[Variable]:
        """The column called `pattern`, or else those that it matches, with * for any text."""
        if self._lookup(pattern) or not is_pattern(pattern):
            return [self.named(pattern)]
        found = [
            variable
            for variable in self.everything()
            if matches(pattern, variable.name) or matches(pattern, self.source.header[variable.positions[0]])
        ]
        if not found:
            raise DataError(self._absent(pattern))
        return found

    def everything(self) -> list[Variable]:
        return [self._variable(j, name) for j, name in enumerate(self.source.header) if name and j != self.id]

    def reading(self, column: FieldColumn, j: int) -> Variable:
        """One column of a field. Its label names the instance and index where the file has others."""
        others = [other for other, _ in self.by_field[column.field]]
        index = f", reading {column.array + 1}" if any(o.array != column.array for o in others) else ""
        return Variable(str(column), (j,), self.title(column) + index, column.field)

    def title(self, column: FieldColumn) -> str:
        title = fields()[column.field].title if column.field in fields() else f"Field {column.field}"
        several = any(other.instance != column.instance for other, _ in self.by_field[column.field])
        return f"{title}, instance {column.instance}" if several else title

    def _variable(self, j: int, name: str) -> Variable:
        if len(self.parsed[j]) == 1:
            return self.reading(self.parsed[j][0], j)
        field = self.parsed[j][0].field if self.parsed[j] else None
        return Variable(name, (j,), self.source.labels.get(self.source.header[j], ""), field)

    def _lookup(self, name: str) -> list[int]:
        if found := self._positions.get(plain(name)):
            return found
        meanings = parse_name(name) if self.by_field else []
        return sorted({j for m in meanings for column, j in self.by_field.get(m.field, []) if column == m})

    def _find_id(self, name: str | None) -> int:
        spellings = [name] if name else []
        if name is None or plain(name) in map(plain, ID_COLUMNS):
            spellings += ID_COLUMNS
        for spelling in spellings:
            if found := self._positions.get(plain(spelling)):
                return self._only(found, spelling)
        if name is None:
            raise DataError(f"Set `id` to the ID column of {self.source.name}. {self._columns()}")
        raise DataError(f"{self._absent(name)} Set `id` to its ID column, for the study or for this file.")

    def _only(self, found: list[int], name: str) -> int:
        exact = [j for j in found if self.source.header[j] == name.strip()]
        if len(exact or found) > 1:
            raise DataError(repeated_column(self.source.name, name))
        return (exact or found)[0]

    def _absent(self, name: str) -> str:
        close = difflib.get_close_matches(plain(name), self._positions, n=1)
        hint = (
            f"Did you mean {self.source.header[self._positions[close[0]][0]]!r}?"
            if close
            else self._columns()
        )
        return f"{self.source.name} has no column {name!r}. {hint}"

    def _columns(self) -> str:
        return f"Its header reads: {_listed([name[:40] for name in self.source.header if name])}."


def repeated_column(file: str, name: str) -> str:
    return f"{file} has several columns named {name!r}. Rename or remove all but one."


def is_pattern(text: str) -> bool:
    return "*" in text or "?" in text


def matches(pattern: str, name: str) -> bool:
    """Only * and ? are special, so that brackets in a name such as `weight [kg]` stay text."""
    expression = re.escape(plain(pattern)).replace(r"\*", ".*").replace(r"\?", ".")
    return re.fullmatch(expression, plain(name)) is not None


def choose_variables(header: Header, block: ColumnsSpec) -> tuple[list[Variable], int]:
    """A block's variables, and how many `exclude` left out."""
    chosen = [variable for pattern in block.columns for variable in header.matching(pattern)]
    chosen += [variable for text in block.fields for variable in _of_fields(header, text, block)]
    if not (block.columns or block.fields):
        chosen = header.everything()
    excluded = {j for pattern in block.exclude for j in _positions(header, pattern)}
    unique = {variable.positions: variable for variable in chosen if variable.positions != (header.id,)}
    kept = [variable for variable in unique.values() if excluded.isdisjoint(variable.positions)]
    refuse_repeats(header, kept)
    return kept, len(unique) - len(kept)


def refuse_repeats(header: Header, variables: Sequence[Variable]) -> None:
    seen = set()
    for variable in variables:
        if variable.name in seen:
            raise DataError(repeated_column(header.source.name, header.source.header[variable.positions[0]]))
        seen.add(variable.name)


def _positions(header: Header, pattern: str) -> list[int]:
    """What an entry of `exclude` covers: a name, a pattern, or every column of a field."""
    if pattern.isdecimal() and int(pattern) in header.by_field:
        return [j for _, j in header.by_field[int(pattern)]]
    if repeats := [j for j, name in enumerate(header.source.header) if name == pattern]:
        return repeats
    return [variable.positions[0] for variable in header.matching(pattern)]


def _of_fields(header: Header, text: str, block: ColumnsSpec) -> list[Variable]:
    """The variables of one field or range. A range may have gaps, but must not come up empty."""
    wanted, file = field_range(text), header.source.name
    columns = sorted(pair for field, pairs in header.by_field.items() if field in wanted for pair in pairs)
    if not columns:
        raise DataError(f"{file} has no column of UK Biobank field {text}. Export it, or change `fields`.")
    instances = sorted({column.instance for column, _ in columns})
    if not block.instance and len({(c.field, c.instance) for c, _ in columns}) > len(
        {c.field for c, _ in columns}
    ):
        raise DataError(f"{file} has field {text} at instances {_listed(instances)}. Choose with `instance`.")
    variables = []
    for (_, instance), readings in groupby(columns, key=lambda pair: pair[0][:2]):
        if not block.instance or instance in block.instance:
            variables += _of_readings(header, list(readings), block.array)
    if not variables:
        arrays = sorted({column.array for column, _ in columns})
        raise DataError(
            f"{file} has field {text} only at instance {_listed(instances)} and array index "
            f"{_listed(arrays)}. Change `instance` or `array`."
        )
    return variables


def _of_readings(
    header: Header, readings: list[tuple[FieldColumn, int]], array: int | str | None
) -> list[Variable]:
    first, j = readings[0]
    if len({column for column, _ in readings}) < len(readings):
        raise DataError(repeated_column(header.source.name, header.source.header[j]))
    if array is None and len(readings) > 1:
        raise DataError(
            f"Field {first.field} has {len(readings)} readings at instance {first.instance} in "
            f"{header.source.name}. Set `array` to `mean`, to `all`, or to one index."
        )
    if array == "mean" and len(readings) > 1:
        positions = tuple(j for _, j in readings)
        return [Variable(f"{first.field}-{first.instance}.mean", positions, header.title(first), first.field)]
    return [
        header.reading(*pair) for pair in readings if not isinstance(array, int) or pair[0].array == array
    ]


def _listed(items: Collection[object]) -> str:
    shown = ", ".join(map(str, list(items)[:_MAX_SHOWN]))
    return f"{shown} and {len(items) - _MAX_SHOWN:,} more" if len(items) > _MAX_SHOWN else shown
