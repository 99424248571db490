"""Which of a table's columns a params file asks for."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Generic, TypeVar

from smcca.data.source import Source, plain
from smcca.data.spec import ColumnsSpec, field_range
from smcca.data.ukbiobank.catalogue import fields
from smcca.data.ukbiobank.names import ID_COLUMNS, FieldColumn, parse_header, parse_name
from smcca.errors import DataError
from smcca.words import did_you_mean, series

T = TypeVar("T")

_UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+")  # as pandas and R's readr call a column that had no name
_LIKE_AN_ID = re.compile(r"(.*[\W_])?([eips]?id|seqn|subj(ect)?(_?id|key)?|participant|patient|ptid)")


@dataclass(frozen=True)
class Variable:
    """One column, or the several readings or answers of a UK Biobank `field` that make one variable."""

    name: str
    header: "Header"
    positions: tuple[int, ...]
    label: str = ""
    field: int | None = None
    by_name: bool = False  # whether it was asked for by name, rather than by a pattern or by default

    @property
    def stored_name(self) -> str:
        return self.header.source.header[self.positions[0]]


Chosen = dict[str, list[Variable]]  # by name, the variable in each file that has it


class Header:
    """Finds columns whatever their case, their padding, or their UK Biobank spelling.

    `id` is the position of the ID column. Failing one of `id_names` it is an unnamed first column, or None.
    """

    def __init__(self, source: Source, id_names: Sequence[str], asked_fields: Collection[int] = ()) -> None:
        self.source, self.id_names = source, id_names
        self._positions: dict[str, list[int]] = {}
        for j, name in enumerate(source.header):
            if name:
                self._positions.setdefault(plain(name), []).append(j)
        self.id = self._find_id()
        self.id_name = (
            "" if self.id is None or _UNNAMED.fullmatch(source.header[self.id]) else source.header[self.id]
        )
        self.parsed = parse_header(source.header, self.id_name, asked_fields)
        self.by_field: dict[int, list[tuple[FieldColumn, int]]] = {}
        for j, meanings in enumerate(self.parsed):
            for column in meanings:
                self.by_field.setdefault(column.field, []).append((column, j))

    def named(self, name: str) -> list[Variable]:
        """The column called `name`, if any. A UK Biobank field's number will do if it makes one variable."""
        if found := self._lookup(name):
            return [replace(self._variable(self._only(found, name), name.strip()), by_name=True)]
        columns = self.by_field.get(int(name), []) if name.isdecimal() else []
        variables = list(dict.fromkeys(self.reading(*pair) for pair in columns))
        if len(variables) > 1:
            choices = series((variable.name for variable in variables), 8)
            raise DataError(f"Field {name} has several columns in {self.source.name}. Name one: {choices}.")
        return variables

    def matching(self, pattern: str) -> list[Variable]:
        """The column called `pattern`, or else those that it matches, with * for any text."""
        if self._lookup(pattern) or not is_pattern(pattern):
            return self.named(pattern)
        return [v for v in self.everything if matches(pattern, v.name) or matches(pattern, v.stored_name)]

    def covered(self, pattern: str) -> list[int]:
        """The columns that a name or pattern covers, repeats included; a field's number covers all of its."""
        if pattern.isdecimal() and int(pattern) in self.by_field:
            return [j for _, j in self.by_field[int(pattern)]]
        exact = [j for j in self._lookup(pattern) if self.source.header[j] == pattern]
        return exact or [j for variable in self.matching(pattern) for j in variable.positions]

    @cached_property
    def everything(self) -> list[Variable]:
        return [self._variable(j, name) for j, name in enumerate(self.source.header) if name and j != self.id]

    def reading(self, column: FieldColumn, j: int) -> Variable:
        """One column of a field, or all the answers at its instance if it takes several."""
        others = self.by_field[column.field]
        if column.field in fields() and fields()[column.field].multiple:
            positions = tuple(k for other, k in sorted(others) if other.instance == column.instance)
            return Variable(str(column._replace(array=0)), self, positions, self.title(column), column.field)
        index = f", reading {column.array + 1}" if any(o.array != column.array for o, _ in others) else ""
        return Variable(str(column), self, (j,), self.title(column) + index, column.field)

    def title(self, column: FieldColumn) -> str:
        """The field's title, and its instance where the file has others."""
        title = fields()[column.field].title if column.field in fields() else f"Field {column.field}"
        several = any(other.instance != column.instance for other, _ in self.by_field[column.field])
        return f"{title}, instance {column.instance}" if several else title

    def no_id(self) -> DataError:
        if not self.id_names:
            return DataError(f"Set `id` to the ID column of {self.source.name}.{_hint([self], '')}")
        return DataError(
            f"{absent([self], self.id_names[0])} Set `id` to its ID column, for the study or for this file."
        )

    def _variable(self, j: int, name: str) -> Variable:
        if len(self.parsed[j]) == 1:
            return self.reading(self.parsed[j][0], j)
        field = self.parsed[j][0].field if self.parsed[j] else None
        return Variable(name, self, (j,), self.source.labels.get(self.source.header[j], ""), field)

    def _lookup(self, name: str) -> list[int]:
        if found := self._positions.get(plain(name)):
            return found
        meanings = parse_name(name) if self.by_field else []
        return sorted({j for m in meanings for column, j in self.by_field.get(m.field, []) if column == m})

    def _find_id(self) -> int | None:
        spellings = list(self.id_names)
        if not spellings or {*map(plain, spellings)} & {*map(plain, ID_COLUMNS)}:
            spellings += ID_COLUMNS
        for spelling in spellings:
            if found := self._positions.get(plain(spelling)):
                return self._only(found, spelling)
        unnamed = _UNNAMED.fullmatch(self.source.header[0])
        if not (unnamed and "" in self.id_names) and (
            any(map(_LIKE_AN_ID.fullmatch, self._positions)) or (self.id_names and not unnamed)
        ):
            raise self.no_id()
        return 0 if unnamed else None

    def _only(self, found: list[int], name: str) -> int:
        exact = [j for j in found if self.source.header[j] == name.strip()]
        if len(exact or found) > 1:
            raise DataError(repeated_column(self.source.name, name))
        return (exact or found)[0]


class ByColumn(Generic[T]):
    """A setting that is given by column name, pattern or UK Biobank field."""

    def __init__(self, entries: Iterable[tuple[str, T]]) -> None:
        self._exact: dict[str, list[T]] = {}
        self._patterns = []
        for key, value in entries:
            if is_pattern(key):
                self._patterns.append((key, value))
            else:
                for name in {plain(key), *(str(column) for column in parse_name(key, bare=False))}:
                    self._exact.setdefault(name, []).append(value)

    def of(self, variable: Variable, *aliases: str) -> list[T]:
        if not (self._exact or self._patterns):
            return []
        names = dict.fromkeys(
            map(plain, [variable.name, variable.stored_name, str(variable.field or ""), *aliases])
        )
        found = [value for name in names for value in self._exact.get(name, [])]
        return found + [value for key, value in self._patterns if any(matches(key, n) for n in names if n)]


def absent(headers: Sequence[Header], name: str) -> str:
    files = series(dict.fromkeys(header.source.name for header in headers), 4)
    return f"{files} {'has' if len(headers) == 1 else 'have'} no column {name!r}.{_hint(headers, name)}"


def _hint(headers: Sequence[Header], name: str) -> str:
    names = [column for header in headers for column in header.source.header if column]
    return did_you_mean(name, names) or f" The header reads: {series([n[:40] for n in names], 8)}."


def named(headers: Sequence[Header], name: str) -> list[Variable]:
    """The column called `name` in each file that has it."""
    if found := [variable for header in headers for variable in header.named(name)]:
        return found
    raise DataError(absent(headers, name))


def repeated_column(file: str, name: str) -> str:
    return f"{file} has several columns named {name!r}. Rename or remove all but one."


def is_pattern(text: str) -> bool:
    return "*" in text or "?" in text


def matches(pattern: str, name: str) -> bool:
    return _expression(pattern).fullmatch(plain(name)) is not None


@lru_cache
def _expression(pattern: str) -> re.Pattern:
    """Only * and ? are special, so that brackets in a name such as `weight [kg]` stay text."""
    return re.compile(re.escape(plain(pattern)).replace(r"\*", ".*").replace(r"\?", "."))


def require(headers: Sequence[Header], patterns: Iterable[str]) -> None:
    """Refuse a misspelt name in a setting, which would otherwise do nothing."""
    for pattern in patterns:
        if not any(header.covered(pattern) for header in headers):
            raise DataError(absent(headers, pattern))


def choose_variables(headers: Sequence[Header], spec: ColumnsSpec) -> tuple[Chosen, int]:
    """The variables asked for, and how many `exclude` left out."""
    require(headers, [*spec.columns, *spec.exclude])
    found = [
        variable for pattern in spec.columns for header in headers for variable in header.matching(pattern)
    ]
    for text in spec.fields:
        having = [h for h in headers if any(field in field_range(text) for field in h.by_field)]
        found += [variable for header in having or headers for variable in _of_fields(header, text, spec)]
    if not (spec.columns or spec.fields):
        found = [variable for header in headers for variable in header.everything]
    unique: dict[tuple, Variable] = {}
    for variable in found:
        key = variable.header, variable.positions
        if variable.positions != (variable.header.id,) and (variable.by_name or key not in unique):
            unique[key] = variable
    excluded = {
        (header, j) for pattern in spec.exclude for header in headers for j in header.covered(pattern)
    }
    kept = [v for v in unique.values() if not any((v.header, j) in excluded for j in v.positions)]
    chosen: Chosen = {}
    spellings: dict[str, Variable] = {}
    for variable in kept:
        first = spellings.setdefault(plain(variable.name), variable)
        same = chosen.setdefault((variable if first.header is variable.header else first).name, [])
        if any(other.header is variable.header for other in same):
            raise DataError(repeated_column(variable.header.source.name, variable.stored_name))
        same.append(variable)
    return chosen, len(unique) - len(kept)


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
        raise DataError(f"{file} has field {text} at instances {series(instances)}. Choose with `instance`.")
    variables = []
    for (_, instance), readings in groupby(columns, key=lambda pair: pair[0][:2]):
        if not block.instance or instance in block.instance:
            variables += _of_readings(header, list(readings), block.array)
    if not variables:
        arrays = sorted({column.array for column, _ in columns})
        raise DataError(
            f"{file} has field {text} only at instance {series(instances)} and array index "
            f"{series(arrays)}. Change `instance` or `array`."
        )
    return variables


def _of_readings(
    header: Header, readings: list[tuple[FieldColumn, int]], array: int | str | None
) -> list[Variable]:
    first, j = readings[0]
    if len({column for column, _ in readings}) < len(readings):
        raise DataError(repeated_column(header.source.name, header.source.header[j]))
    if first.field in fields() and fields()[first.field].multiple:
        return [header.reading(first, j)]
    if array is None and len(readings) > 1:
        raise DataError(
            f"Field {first.field} has {len(readings)} readings at instance {first.instance} in "
            f"{header.source.name}. Set `array` to `mean`, to `all`, or to one index."
        )
    if array == "mean" and len(readings) > 1:
        positions = tuple(j for _, j in readings)
        return [
            Variable(
                f"{first.field}-{first.instance}.mean", header, positions, header.title(first), first.field
            )
        ]
    return [
        header.reading(*pair) for pair in readings if not isinstance(array, int) or pair[0].array == array
    ]
