"""From a params file's account of a study to its tables. Each file is read once, whoever asks for it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from smcca.cohort.cohort import Cohort, Origin
from smcca.data import nhanes, synthetic
from smcca.data.confounds import build_confounds, choose_confounds
from smcca.data.keyed import Reader, read_keyed
from smcca.data.ledger import Ledger
from smcca.data.participants import describe_filter, passing, read_withdrawn, refuse_lost_zeros
from smcca.data.selection import Header, Variable, choose_variables
from smcca.data.sentinels import sentinel_notices
from smcca.data.source import plain
from smcca.data.spec import (
    BlockSpec,
    ColumnSpec,
    ConfoundsSpec,
    FilterSpec,
    GroupingSpec,
    OutcomesSpec,
    SourceSpec,
    StudySpec,
    field_range,
)
from smcca.data.study import Study
from smcca.data.tables import open_table, read_table
from smcca.data.ukbiobank import presets
from smcca.data.ukbiobank.names import ID_COLUMNS
from smcca.errors import DataError
from smcca.limits import check_limit
from smcca.threads import thread_map

Variables = Mapping[str, Variable]

_COLUMNS_PER_TASK = 32


class _Place(NamedTuple):
    """Parts of a params file that agree on all of this share one reading."""

    file: Path | None
    id: str | None
    sheet: str | None
    encoding: str | None
    decimal: str | None

    @classmethod
    def of(cls, part: SourceSpec, study: StudySpec) -> "_Place":
        file = part.file or study.file
        sheet = part.sheet or (study.sheet if file == study.file else None)
        return cls(
            file, part.id or study.id, sheet, part.encoding or study.encoding, part.decimal or study.decimal
        )


def load_study(spec: StudySpec) -> Cohort:
    """Read the blocks, confounds, groups and sites, less withdrawn and filtered participants."""
    blocks = {name: _with_preset(block) for name, block in spec.blocks.items()}
    spec = spec.model_copy(update={"blocks": blocks})
    ledger = Ledger()
    readers, chosen = _read(spec, ledger)
    listed, ids = _participants(spec, readers, chosen, ledger)

    def kept(table: pd.DataFrame) -> pd.DataFrame:
        return table if len(ids) == len(listed) else table[table.index.isin(ids)]

    def typed(table):  # type: ignore[no-untyped-def]
        return table.set_axis(table.index.astype("int64")) if whole else table

    def grouping(name: str) -> pd.Series | None:
        if name not in readers:
            return None
        read = readers[name].categories if name == "sites" else readers[name].identifiers
        first, *others = (read(variable) for variable in chosen[name].values())
        return typed((first.str.cat(others, sep=" / ") if others else first).reindex(ids).rename(name))

    whole = listed.str.fullmatch(r"0|-?[1-9]\d{0,17}").all()
    confounds = weights = None
    if spec.confounds:
        confounds = typed(kept(build_confounds(readers["confounds"], spec.confounds, chosen["confounds"])))
    if spec.weights:
        reader = readers["weights"]
        weights = typed(pd.Series(reader.numbers(*chosen["weights"].values()), reader.table.ids).reindex(ids))
    others = {}
    for part in (part for part in readers if part.startswith(("outcomes", "compare"))):
        for name, variable in chosen[part].items():
            reader = readers[part]
            if part == "outcomes" and reader.is_numeric(variable):
                others[name] = pd.Series(reader.numbers(variable), reader.table.ids).reindex(ids)
            elif name not in others:
                others[name] = reader.categories(variable).reindex(ids).astype("category")
    tables = {
        name: typed(kept(_block(readers[f"blocks.{name}"], chosen[f"blocks.{name}"]))) for name in blocks
    }
    files = [part.file or spec.file or _example_file(spec) for part in spec.sources().values()]
    return Study(
        tables,
        confounds,
        groups=grouping("groups"),
        sites=grouping("sites"),
        weights=weights,
        strata=grouping("strata"),
        labels=_labels(spec, chosen),
        transform={name: block.transform or spec.transform for name, block in blocks.items()},
        adjust=spec.confounds.adjust if spec.confounds else "auto",
        others=typed(pd.DataFrame(others)) if others else None,
        origin=Origin(
            n_listed=len(listed),
            block_labels={name: block.label or name for name, block in blocks.items()},
            inputs=[path for path in dict.fromkeys([*files, *spec.withdrawn, _labels_file(spec)]) if path],
            ledger=ledger.table(),
            notices=ledger.notices,
            credit={None: "", "nhanes": nhanes.CREDIT, "synthetic-ukbiobank": synthetic.CREDIT}[spec.example],
            synthetic=spec.example == "synthetic-ukbiobank",
        ),
    )


def _with_preset(block: BlockSpec) -> BlockSpec:
    if block.preset is None:
        return block
    preset = (presets.BLOCKS | nhanes.BLOCKS)[block.preset]
    given = block.model_dump(exclude_defaults=True)
    if block.columns or block.fields:
        given = {"columns": [], "fields": []} | given
    return preset.model_copy(update=given)


def _example_file(spec: StudySpec) -> Path | None:
    return nhanes.data_file() if spec.example == "nhanes" else None


def _labels_file(spec: StudySpec) -> Path | None:
    return spec.labels if isinstance(spec.labels, Path) else None


def _read(spec: StudySpec, ledger: Ledger) -> tuple[dict[str, Reader], dict[str, Variables]]:
    """Choose every part's columns from the headers, so that a mistake is found before any long read."""
    parts = spec.sources()
    places = {name: _Place.of(part, spec) for name, part in parts.items()}
    headers = {place: _open(spec, place) for place in dict.fromkeys(places.values())}
    chosen = {name: _choose(name, part, headers[places[name]], ledger) for name, part in parts.items()}
    check_limit("variables", sum(len(chosen[f"blocks.{name}"]) for name in spec.blocks))
    readers: dict[str, Reader] = {}
    for place, header in headers.items():
        users = [name for name in parts if places[name] == place]
        positions = {j for name in users for variable in chosen[name].values() for j in variable.positions}
        try:
            table = read_keyed(header, sorted(positions), place.decimal, ledger)
        except DataError as error:
            raise DataError(f"{', '.join(users)}: {error}") from None
        readers |= {name: Reader(table, parts[name], _short(name), ledger) for name in users}
    return readers, chosen


def _short(name: str) -> str:
    return name.removeprefix("blocks.")


def _open(spec: StudySpec, place: _Place) -> Header:
    ukbiobank = any(block.fields for block in spec.blocks.values())
    ukbiobank |= bool(spec.confounds and spec.confounds.preset)
    if place.file:
        keys = [place.id] if place.id and place.id not in ID_COLUMNS else ID_COLUMNS
        return Header(open_table(place.file, keys, place.sheet, place.encoding), place.id, ukbiobank)
    source = nhanes.source() if spec.example == "nhanes" else synthetic.source(spec.synthetic_participants)
    return Header(source, source.header[0], ukbiobank)


def _choose(name: str, part: SourceSpec, header: Header, ledger: Ledger) -> Variables:
    if isinstance(part, BlockSpec):
        chosen = _choose_block(_short(name), part, header, ledger)
    elif isinstance(part, ConfoundsSpec):
        chosen = choose_confounds(header, part)
    elif isinstance(part, OutcomesSpec):
        chosen = {variable.name: variable for variable in choose_variables(header, part)[0]}
    elif isinstance(part, GroupingSpec):
        chosen = {column: header.named(column) for column in part.column}
    else:
        assert isinstance(part, ColumnSpec)
        chosen = {part.column: header.named(part.column)}
        if isinstance(part, FilterSpec) and chosen[part.column].positions == (header.id,):
            raise DataError(
                "A filter on the ID column would copy IDs into the report. List them in a `withdrawn` file."
            )
    if not chosen:
        raise DataError(
            f"{name} takes no column from {header.source.name}. Check the file and the choice of columns."
        )
    for pattern in part.missing_codes if isinstance(part.missing_codes, dict) else ():
        if not (pattern.isdecimal() and int(pattern) in header.by_field):
            header.matching(pattern)  # refuses a misspelt name, whose codes would stay in
    return chosen


def _choose_block(name: str, block: BlockSpec, header: Header, ledger: Ledger) -> Variables:
    variables, excluded = choose_variables(header, block)
    ledger.add(name, "columns", excluded, "Listed in exclude")
    if not (block.columns or block.fields):
        ledger.add(name, "columns", header.source.header.count(""), "No name in the header")
    if block.preset in presets.BLOCKS and block.fields:
        asked = {
            f for text in block.fields for f in presets.fields_of(block.preset) if f in field_range(text)
        }
        if absent := len(asked - header.by_field.keys()):
            ledger.add(name, "columns", absent, "In the preset but not in the file")
            ledger.notices.append(
                f"{header.source.name} lacks {absent} of the {len(asked)} fields of {name}."
            )
    if shared := [v for v in variables if block.fields and len(header.parsed[v.positions[0]]) > 1]:
        ledger.notices.append(
            f"UK Biobank gives more than one field each of these titles, and {header.source.name} has no "
            f"field numbers. Check that they are the ones meant: {'; '.join(v.label for v in shared)}."
        )
    return {variable.name: variable for variable in variables}


def _participants(
    spec: StudySpec, readers: Mapping[str, Reader], chosen: Mapping[str, Variables], ledger: Ledger
) -> tuple[pd.Index, pd.Index]:
    """Everyone in a block's or the confounds' table, and those of them who remain."""
    first, *others = (r.table.ids for r in readers.values() if isinstance(r.spec, BlockSpec | ConfoundsSpec))
    ids = listed = first.append(others).unique()
    withdrawn = {str(path): read_withdrawn(path, listed) for path in spec.withdrawn}
    refuse_lost_zeros({_file_of(reader): reader.table.ids for reader in readers.values()} | withdrawn)
    if spec.withdrawn:
        ids = listed[~listed.isin([each for gone in withdrawn.values() for each in gone])]
        ledger.add("all", "participants", len(listed) - len(ids), "Withdrew")
    for name, reader in readers.items():
        if isinstance(reader.spec, FilterSpec):
            (variable,) = chosen[name].values()
            reason = describe_filter(reader.spec, variable.label or variable.name)
            remaining = passing(reader, reader.spec, variable, ids)
            if remaining.empty:
                raise DataError(f"Nobody is left. {reason}. Check `filters` against {_file_of(reader)}.")
            ledger.add("all", "participants", len(ids) - len(remaining), reason)
            ids = remaining
    return listed, ids


def _file_of(reader: Reader) -> str:
    return next(iter(reader.table.columns.values())).file


def _block(reader: Reader, variables: Variables) -> pd.DataFrame:
    values = np.empty((len(variables), len(reader.table.ids)))
    listed = list(variables.values())

    def fill(part: slice) -> Ledger:
        own = replace(reader, ledger=Ledger())
        for row, variable in zip(values[part], listed[part], strict=True):
            row[:] = own.numbers(variable)
        return own.ledger

    parts = [slice(j, j + _COLUMNS_PER_TASK) for j in range(0, len(listed), _COLUMNS_PER_TASK)]
    for counts in thread_map(fill, parts):
        reader.ledger.absorb(counts)
    reader.ledger.notices += sentinel_notices(
        f"the block {reader.name}", dict(zip(variables, values, strict=True))
    )
    return pd.DataFrame(values.T, reader.table.ids, list(variables), copy=False)


def _labels(spec: StudySpec, chosen: Mapping[str, Variables]) -> dict[str, str]:
    """The user's labels, and failing those the file's or the Showcase's."""
    given = _read_labels(spec.labels) if isinstance(spec.labels, Path) else spec.labels
    given = {plain(name): label for name, label in given.items()}
    labels = dict(presets.CONFOUND_LABELS) if spec.confounds and spec.confounds.preset else {}
    for part, variables in chosen.items():
        for name, variable in variables.items():
            own = variable.label if part != "confounds" or name == variable.name else ""
            if label := given.get(plain(name), own):
                labels[name] = label
    return labels


def _read_labels(path: Path) -> dict[str, str]:
    table = read_table(path, ["variable"]).rename(columns=plain)
    if not {"variable", "label"} <= set(table.columns):
        raise DataError(
            f"{path.name} needs the columns `variable` and `label`. It has: {', '.join(table.columns)}."
        )
    return dict(table[["variable", "label"]].dropna().astype(str).to_numpy())
