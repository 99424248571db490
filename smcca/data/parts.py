"""The parts of a study, such as a block or the groups: the files that each reads, and its columns in them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from smcca.data import nhanes, synthetic
from smcca.data.confounds import choose_confounds
from smcca.data.keyed import Keyed, read_keyed
from smcca.data.ledger import Ledger
from smcca.data.matrices import open_ids, transposed
from smcca.data.selection import Chosen, Header, Variable, choose_variables, matches, named, require
from smcca.data.spec import (
    BlockSpec,
    ColumnSpec,
    ColumnsSpec,
    Condition,
    ConfoundsSpec,
    FilterSpec,
    GroupingSpec,
    SourceSpec,
    StudySpec,
    field_range,
)
from smcca.data.tables import open_table
from smcca.data.ukbiobank import presets
from smcca.data.ukbiobank.names import ID_COLUMNS, parse_name
from smcca.errors import DataError
from smcca.limits import check_limit


@dataclass
class Part:
    name: str  # its place in the params file, such as blocks.diet
    spec: SourceSpec
    headers: list[Header]
    variables: Chosen = field(default_factory=dict)
    conditions: list[tuple[Condition, Variable]] = field(default_factory=list)  # its own `filters`
    elsewhere: list[Variable] = field(default_factory=list)  # a filter's column in other parts' tables

    @property
    def short(self) -> str:
        return self.name.removeprefix("blocks.")

    @property
    def enrols(self) -> bool:
        """Whether those in its tables are participants of the study."""
        return isinstance(self.spec, BlockSpec | ConfoundsSpec)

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
    ids: tuple[str, ...]
    sheet: str | None
    encoding: str | None
    decimal: str | None
    reshaped: str = ""  # the part's name, if it is an array or has participants as columns


def read_parts(study: StudySpec, ledger: Ledger) -> tuple[dict[str, Part], dict[Header, Keyed]]:
    """Choose every part's columns from the headers, so that a mistake is found before any long read."""
    specs = study.sources()
    places = {name: _places(name, spec, study) for name, spec in specs.items()}
    headers = {
        place: _open(study, place, [spec for name, spec in specs.items() if place in places[name]])
        for place in dict.fromkeys(place for each in places.values() for place in each)
    }
    parts = {
        name: Part(name, spec, [headers[place] for place in places[name]]) for name, spec in specs.items()
    }
    every = list(headers.values())
    for part in parts.values():
        part.headers = part.headers or _lender(part, parts)
        _choose(part, every, ledger)
    aliases = study.confounds.names if study.confounds else {}
    for setting in (study.missing_codes, study.below_limit, study.levels):
        if isinstance(setting, dict) and study.has_every_header:
            require(every, (aliases.get(name, name) for name in setting))
    _leave_out_design(list(parts.values()), ledger)
    check_limit("variables", sum(len(parts[f"blocks.{name}"].variables) for name in study.blocks))

    positions: dict[Header, set[int]] = {header: set() for header in every}
    for part in parts.values():
        for variable in [*part.flat(), *part.elsewhere, *(variable for _, variable in part.conditions)]:
            positions[variable.header].update(variable.positions)
    alone = len({(place.file, place.sheet) for place in headers}) == 1 and not study.withdrawn
    tables = {}
    for place, header in headers.items():
        whole = any(part.takes_everything and header in part.headers for part in parts.values())
        tables[header] = read_keyed(header, sorted(positions[header]), place.decimal, whole, alone, ledger)
    return parts, tables


def _places(name: str, spec: SourceSpec, study: StudySpec) -> list[_Place]:
    ids = study.id if spec.id is None else spec.id
    names = tuple([ids] if isinstance(ids, str) else ids or ())
    reshaped = name if isinstance(spec, BlockSpec) and (spec.ids or spec.participants == "columns") else ""
    sheet = spec.sheet or (study.sheet if spec.file in (None, study.file) else None)
    files: Sequence[Path | None] = spec.files(study) or [None] * bool(study.example)
    return [
        _Place(file, names, sheet, spec.encoding, spec.decimal or study.decimal, reshaped) for file in files
    ]


def _open(study: StudySpec, place: _Place, users: Sequence[SourceSpec]) -> Header:
    asked = _fields_asked_for(users)
    if place.file is None:
        example = (
            nhanes.source() if study.example == "nhanes" else synthetic.source(study.synthetic_participants)
        )
        return Header(example, example.header[:1], asked)
    keys = place.ids if place.ids and not {*place.ids} & {*ID_COLUMNS} else ID_COLUMNS
    block = users[0] if place.reshaped and isinstance(users[0], BlockSpec) else None
    if block and block.ids:
        source = open_ids(block.ids, keys)
        return Header(source, source.header)
    source = open_table(place.file, () if block else keys, place.sheet, place.encoding, study.encoding)
    if block:
        source = transposed(source, block.exclude)
    return Header(source, source.header[:1] if block else place.ids, asked)


def _fields_asked_for(users: Sequence[SourceSpec]) -> Collection[int]:
    texts = [text for spec in users if isinstance(spec, ColumnsSpec) for text in spec.fields]
    asked = {number for text in texts for number in field_range(text)[:1_000_000]}
    if any(isinstance(spec, ConfoundsSpec) and spec.preset for spec in users):
        asked.update(*presets.CONFOUND_FIELDS.values())
    return asked


def _columns_of(spec: SourceSpec) -> list[str]:
    if isinstance(spec, ColumnSpec):
        return [spec.column]
    return spec.column if isinstance(spec, GroupingSpec) else getattr(spec, "columns", [])


def _lender(part: Part, parts: Mapping[str, Part]) -> list[Header]:
    """A part with no file, in a study with none, takes each column from the first part that has it."""
    lenders = sorted((p for p in parts.values() if p.enrols), key=lambda p: p.name != "confounds")
    if not (wanted := _columns_of(part.spec)):
        raise DataError(f"{part.name} has no `file`: give it one, or give one for the whole study.")
    require(list(dict.fromkeys(header for lender in lenders for header in lender.headers)), wanted)
    found = (next(p for p in lenders if any(h.covered(name) for h in p.headers)) for name in wanted)
    return list(dict.fromkeys(header for lender in found for header in lender.headers))


def _choose(part: Part, every: Sequence[Header], ledger: Ledger) -> None:
    spec, headers = part.spec, part.headers
    for condition in spec.filters:
        part.conditions += [(condition, variable) for variable in named(headers, condition.column)]
    if isinstance(spec, BlockSpec) and spec.ids:
        return
    if isinstance(spec, ConfoundsSpec):
        part.variables = choose_confounds(headers, spec)
    elif isinstance(spec, ColumnsSpec):
        if getattr(spec, "participants", "") == "columns":  # some of `exclude` went with the file's columns
            gone = [name for header in headers for name in header.source.dropped]
            left = [entry for entry in spec.exclude if not any(matches(entry, name) for name in gone)]
            spec = spec.model_copy(update={"exclude": left})
        part.variables, excluded = choose_variables(headers, spec)
        ledger.add(part.short, "columns", excluded, "Listed in exclude")
        require(headers, [*spec.categorical, *spec.ordered])
    else:
        part.variables = {name: named(headers, name) for name in _columns_of(spec)}
    if not part.variables:
        raise DataError(
            f"{part.name} takes no column from {headers[0].source.name}. Check the choice of columns."
        )
    require(headers, spec.missing_codes if isinstance(spec.missing_codes, dict) else ())
    if isinstance(spec, FilterSpec) and not (spec.file or spec.filters):
        having = [h for h in every if h not in headers and len(h.covered(spec.column)) == 1]
        part.elsewhere = [variable for header in having for variable in header.named(spec.column)]
    filtered = [variable for _, variable in part.conditions] + part.flat() * isinstance(spec, FilterSpec)
    if any(variable.positions == (variable.header.id,) for variable in filtered):
        raise DataError(
            "A filter on the ID column would copy IDs into the report. List them in a `withdrawn` file."
        )
    if isinstance(spec, BlockSpec) and spec.fields:
        _check_fields(part, spec, ledger)


def _check_fields(part: Part, block: BlockSpec, ledger: Ledger) -> None:
    file = part.headers[0].source.name
    if block.preset in presets.BLOCKS:
        asked = {*presets.fields_of(block.preset)} & {*_fields_asked_for([block])}
        if absent := len(asked.difference(*(header.by_field for header in part.headers))):
            ledger.add(part.short, "columns", absent, "In the preset but not in the file")
            ledger.notices.append(f"{file} lacks {absent} of the {len(asked)} fields of {part.short}.")
    if shared := [v.label for v in part.flat() if len(parse_name(v.stored_name)) > 1]:
        ledger.notices.append(
            f"UK Biobank gives more than one field each of these titles, and {file} has no field numbers. "
            f"Check that they are the ones meant: {'; '.join(shared)}."
        )


def _leave_out_design(parts: Sequence[Part], ledger: Ledger) -> None:
    """A column of families, weights or visits is no variable, unless it is asked for by name."""
    design = [v for part in parts if part.name in ("groups", "weights", "strata") for v in part.flat()]
    design += [variable for part in parts for _, variable in part.conditions]
    used = {(variable.header, variable.positions) for variable in design}
    for part in parts:
        if isinstance(part.spec, ColumnsSpec | ConfoundsSpec):
            for name, variables in list(part.variables.items()):
                if any((v.header, v.positions) in used and not v.by_name for v in variables):
                    del part.variables[name]
                    ledger.add(part.short, "columns", 1, f"Serves to group, weight or choose rows: {name}")
