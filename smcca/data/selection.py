"""Which columns a params file asks for."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from smcca.data.cells import plain
from smcca.data.header import Table, Variable, absent
from smcca.data.source import repeated
from smcca.data.spec import ColumnsSpec, field_range
from smcca.data.ukbiobank.codes import coding_of
from smcca.errors import DataError
from smcca.words import series

Chosen = dict[str, list[Variable]]  # by name, the variable in each file that has it


def named(tables: Sequence[Table], name: str) -> list[Variable]:
    """The column called `name` in each file that has it."""
    if found := [variable for table in tables for variable in table.named(name)]:
        return found
    raise DataError(absent(tables, name))


def require(tables: Sequence[Table], patterns: Iterable[str]) -> None:
    """Refuse a misspelt name in a setting, which would otherwise do nothing."""
    for pattern in patterns:
        if not any(table.covered(pattern) for table in tables):
            raise DataError(absent(tables, pattern))


def choose_variables(tables: Sequence[Table], spec: ColumnsSpec) -> tuple[Chosen, int]:
    """The variables asked for, and how many `exclude` left out."""
    require(tables, [*spec.columns, *spec.exclude, *spec.categorical, *spec.ordered])
    found = [variable for pattern in spec.columns for table in tables for variable in table.matching(pattern)]
    for text, wanted in zip(spec.fields, map(field_range, spec.fields), strict=True):
        having = [table for table in tables if any(field in wanted for field in table.by_field)]
        found += [variable for table in having or tables for variable in _of_fields(table, text, spec)]
    unique: dict[tuple, Variable] = {}
    for variable in found or (variable for table in tables for variable in table.everything):
        key = variable.table, variable.positions
        if not variable.is_id and (variable.by_name or key not in unique):
            unique[key] = variable
    excluded = {(table, j) for pattern in spec.exclude for table in tables for j in table.covered(pattern)}
    kept = [v for v in unique.values() if not any((v.table, j) in excluded for j in v.positions)]
    chosen: Chosen = {}
    spellings: dict[str, Variable] = {}  # the first file's, for a name that differs in case between files
    for variable in kept:
        first = spellings.setdefault(plain(variable.name), variable)
        same = chosen.setdefault((variable if first.table is variable.table else first).name, [])
        if any(other.table is variable.table for other in same):
            raise repeated(variable.table.name, variable.stored_name)
        same.append(variable)
    return chosen, len(unique) - len(kept)


def _of_fields(table: Table, text: str, spec: ColumnsSpec) -> list[Variable]:
    """The variables of one field or range. A range may have gaps, but must not come up empty."""
    wanted = field_range(text)
    columns = [pair for field in sorted(table.by_field) if field in wanted for pair in table.readings(field)]
    if not columns:
        raise DataError(
            f"{table.name} has no column of UK Biobank field {text}. Export it, or change `fields`."
        )
    _, instances, arrays = (series(sorted({*each})) for each in zip(*dict(columns), strict=True))
    if not spec.instance and len({c[:2] for c, _ in columns}) > len({c.field for c, _ in columns}):
        raise DataError(f"{table.name} has field {text} at instances {instances}. Choose with `instance`.")
    variables = []
    chosen = (pair for pair in columns if not spec.instance or pair[0].instance in spec.instance)
    for (field, instance), group in groupby(chosen, key=lambda pair: pair[0][:2]):
        readings = list(group)
        if spec.array == "mean" or coding_of(field).multiple:
            variables.append(table.reading(*readings))
        elif spec.array is None and len(readings) > 1:
            raise DataError(
                f"Field {field} has {len(readings)} readings at instance {instance} in {table.name}. Set "
                "`array` to `mean`, to `all`, or to one index."
            )
        else:
            variables += [table.reading(r) for r in readings if spec.array in (None, "all", r[0].array)]
    if not variables:
        raise DataError(
            f"{table.name} has field {text} only at instance {instances} and array index {arrays}. Change "
            "`instance` or `array`."
        )
    return variables
