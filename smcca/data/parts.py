"""The parts of a study, such as a block or the groups: the files that each reads, and its columns in them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from smcca.data import nhanes, synthetic
from smcca.data.cells import plain
from smcca.data.confounds import choose_confounds
from smcca.data.facts import PRESETS
from smcca.data.header import Table, Variable, id_spellings
from smcca.data.keyed import read_rows
from smcca.data.ledger import Ledger
from smcca.data.matrices import open_ids, transposed
from smcca.data.selection import Chosen, choose_variables, named, require
from smcca.data.sentinels import Suspects
from smcca.data.spec import (
    BlockSpec,
    ColumnsSpec,
    Condition,
    ConfoundsSpec,
    FilterSpec,
    SourceSpec,
    StudySpec,
    as_list,
    field_numbers,
)
from smcca.data.tables import open_table
from smcca.data.ukbiobank.names import parse_name
from smcca.data.variables import Codebook
from smcca.errors import DataError
from smcca.limits import check_limit


@dataclass
class Part:
    name: str  # its place in the params file, such as blocks.diet
    spec: SourceSpec
    book: Codebook
    tables: list[Table] = field(default_factory=list)
    variables: Chosen = field(default_factory=dict)
    conditions: list[tuple[Condition, Variable]] = field(default_factory=list)  # its own `filters`
    elsewhere: list[Variable] = field(default_factory=list)  # a filter's column in other parts' tables
    labels: dict[str, str] = field(default_factory=dict)  # of its frame's columns, once that is made
    nodes: list[str] = field(default_factory=list)  # likewise, if it is a stack of matrices

    @property
    def short(self) -> str:
        return self.name.removeprefix("blocks.")

    @property
    def enrols(self) -> bool:
        """Whether those in its tables are participants of the study."""
        return isinstance(self.spec, BlockSpec | ConfoundsSpec)

    @property
    def has_variables(self) -> bool:
        """Whether it is a block, the confounds or the outcomes, rather than a column that labels people."""
        return isinstance(self.spec, ColumnsSpec | ConfoundsSpec)

    @property
    def takes_everything(self) -> bool:
        if isinstance(self.spec, ConfoundsSpec):
            return not (self.spec.terms or self.spec.names or self.spec.preset)
        return isinstance(self.spec, ColumnsSpec) and not (self.spec.columns or self.spec.fields)

    def flat(self) -> list[Variable]:
        return [variable for variables in self.variables.values() for variable in variables]


class _Place(NamedTuple):
    """Parts that agree on all of this share one reading."""

    file: Path | None
    sheet: str | None
    ids: tuple[str, ...]
    encoding: str | None
    decimal: str | None
    reshaped: str | None  # the block's name, if it is an array or has participants as columns


def read_parts(study: StudySpec, ledger: Ledger, suspects: Suspects) -> tuple[list[Part], list[Table]]:
    """Choose every part's columns from the headers, so that a mistake is found before any long read."""
    parts = [Part(name, spec, Codebook(study, spec, suspects)) for name, spec in study.sources().items()]
    places = {part.name: _places(part, study) for part in parts}
    opened = {
        place: _open(study, place, [part.spec for part in parts if place in places[part.name]])
        for place in dict.fromkeys(place for each in places.values() for place in each)
    }
    tables = list(opened.values())
    for part in parts:
        part.tables = [opened[place] for place in places[part.name]] or _lender(part, parts)
        _choose(part, tables, ledger)
    aliases = study.confounds.names if study.confounds else {}
    for setting in (study.missing_codes, study.below_limit, study.levels):
        if isinstance(setting, dict) and study.has_every_header:
            require(tables, (aliases.get(name, name) for name in setting))
    _leave_out_design(parts, ledger)
    check_limit("variables", sum(len(part.variables) for part in parts if isinstance(part.spec, BlockSpec)))

    used = [v for p in parts for v in (*p.flat(), *p.elsewhere, *(v for _, v in p.conditions))]
    alone = len({(place.file, place.sheet) for place in opened}) == 1 and not study.withdrawn
    for place, table in opened.items():
        wanted = {j for variable in used if variable.table is table for j in variable.positions}
        whole = any(part.takes_everything and table in part.tables for part in parts)
        read_rows(table, wanted, place.decimal, whole, alone, ledger)
    return parts, tables


def _places(part: Part, study: StudySpec) -> list[_Place]:
    spec = part.spec
    ids = tuple(as_list(study.id if spec.id is None else spec.id) or ())
    is_reshaped = isinstance(spec, BlockSpec) and (spec.ids or spec.participants == "columns")
    sheet = spec.sheet or (study.sheet if spec.file in (None, study.file) else None)
    how = sheet, ids, spec.encoding, spec.decimal or study.decimal, part.short if is_reshaped else None
    files: Sequence[Path | None] = spec.files(study) or [None] * bool(study.example)
    return [_Place(file, *how) for file in files]


def _open(study: StudySpec, place: _Place, users: Sequence[SourceSpec]) -> Table:
    asked = {field for spec in users for field in field_numbers(*getattr(spec, "fields", []))}
    if any(isinstance(spec, ConfoundsSpec) and spec.preset for spec in users):
        asked.update(*(each["fields"] for each in PRESETS["ukb"]["confounds"].values()))
    block, keys = study.blocks[place.reshaped] if place.reshaped else None, id_spellings(place.ids)
    if place.file is None:
        n = study.synthetic_participants
        source = nhanes.source() if study.example == "nhanes" else synthetic.source(n)
    elif block and block.ids:
        source = open_ids(block.ids, keys)
    else:
        source = open_table(place.file, () if block else keys, place.sheet, place.encoding, study.encoding)
        source = transposed(source, block.exclude) if block else source
    return Table(source, place.ids if place.file and not block else source.header[:1], asked)


def _columns_of(spec: SourceSpec) -> list[str]:
    return as_list(getattr(spec, spec.short_form, []))


def _lender(part: Part, parts: Sequence[Part]) -> list[Table]:
    """A part with no file, in a study with none, takes each column from the first part that has it."""
    lenders = sorted((p for p in parts if p.enrols), key=lambda p: p.name != "confounds")
    if not (wanted := _columns_of(part.spec)):
        raise DataError(f"{part.name} has no `file`: give it one, or give one for the whole study.")
    require(list(dict.fromkeys(table for lender in lenders for table in lender.tables)), wanted)
    found = (next(p for p in lenders if any(table.covered(name) for table in p.tables)) for name in wanted)
    return list(dict.fromkeys(table for lender in found for table in lender.tables))


def _choose(part: Part, every: Sequence[Table], ledger: Ledger) -> None:
    spec, tables = part.spec, part.tables
    part.conditions = [(each, variable) for each in spec.filters for variable in named(tables, each.column)]
    if isinstance(spec, BlockSpec) and spec.ids:
        return
    if isinstance(spec, ConfoundsSpec):
        part.variables = choose_confounds(tables, spec)
    elif isinstance(spec, ColumnsSpec):
        part.variables, excluded = choose_variables(tables, spec)
        ledger.add(part.short, "columns", excluded, "Listed in exclude")
    else:
        part.variables = {name: named(tables, name) for name in _columns_of(spec)}
    if not part.variables:
        raise DataError(f"{part.name} takes no column from {tables[0].name}. Check the choice of columns.")
    require(tables, spec.missing_codes if isinstance(spec.missing_codes, dict) else ())
    if isinstance(spec, FilterSpec) and not (spec.file or spec.filters):
        having = [table for table in every if table not in tables and len(table.covered(spec.column)) == 1]
        part.elsewhere = [variable for table in having for variable in table.named(spec.column)]
    if any(v.is_id for v in [*(v for _, v in part.conditions), *part.flat() * isinstance(spec, FilterSpec)]):
        raise DataError("A filter on the ID column would copy IDs into the report. List them as `withdrawn`.")
    if isinstance(spec, BlockSpec) and spec.fields:
        _check_fields(part, spec, ledger)


def _check_fields(part: Part, block: BlockSpec, ledger: Ledger) -> None:
    file, preset = part.tables[0].name, PRESETS["blocks"].get(block.preset, {})
    asked = {*field_numbers(*preset.get("fields", []))} & {*field_numbers(*block.fields)}
    if absent := len(asked.difference(*(table.by_field for table in part.tables))):
        ledger.add(part.short, "columns", absent, "In the preset but not in the file")
        ledger.notices.append(f"{file} lacks {absent} of the {len(asked)} fields of {part.short}.")
    if shared := [v.label for v in part.flat() if len(parse_name(plain(v.stored_name))) > 1]:
        ledger.notices.append(
            f"UK Biobank gives more than one field each of these titles, and {file} has no field numbers. "
            f"Check that they are the ones meant: {'; '.join(shared)}."
        )


def _leave_out_design(parts: Sequence[Part], ledger: Ledger) -> None:
    """A column of families, weights or visits is no variable, unless it is asked for by name."""
    design = [v for part in parts if part.name in ("groups", "weights", "strata") for v in part.flat()]
    used = {(v.table, v.positions) for v in design + [v for part in parts for _, v in part.conditions]}
    for part in (part for part in parts if part.has_variables):
        for name, variables in list(part.variables.items()):
            if any((v.table, v.positions) in used and not v.by_name for v in variables):
                del part.variables[name]
                ledger.add(part.short, "columns", 1, f"Serves to group, weight or choose rows: {name}")
