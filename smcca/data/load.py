"""From a params file's account of a study to a Cohort. Each file is read once, whoever asks for it."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from smcca.cohort.cohort import Cohort, Origin
from smcca.cohort.misleading import MEASURED
from smcca.data import nhanes, synthetic
from smcca.data.confounds import with_terms
from smcca.data.filters import Filters
from smcca.data.frames import array_frame, table_frame
from smcca.data.ledger import Ledger
from smcca.data.participants import not_withdrawn
from smcca.data.parts import Part, read_parts
from smcca.data.sentinels import Suspects
from smcca.data.source import plain
from smcca.data.spec import BlockSpec, StudySpec
from smcca.data.tables import read_table
from smcca.data.ukbiobank import presets
from smcca.data.variables import Decoder
from smcca.errors import DataError
from smcca.settings.files import read_part

Table = TypeVar("Table", pd.DataFrame, pd.Series)


def load_study(study: StudySpec | Path | str) -> Cohort:
    """Read a study's tables, less withdrawn and filtered participants.

    Parameters
    ----------
    study : path, str or StudySpec
        A params file, the name of a shipped one, or the data settings of one.

    Returns
    -------
    Cohort
        With the study's `transform` and `adjust`. Its `ledger` counts what was left out, and why.

    Examples
    --------
    >>> import smcca
    >>> cohort = smcca.load_study("nhanes")
    >>> list(cohort.blocks["lipids"])
    ['LBDHDD', 'LBXTC']
    """
    spec = study if isinstance(study, StudySpec) else read_part(study, StudySpec)
    spec = spec.model_copy(update={"blocks": {name: _with_preset(b) for name, b in spec.blocks.items()}})
    return _Loader(spec).cohort()


def _with_preset(block: BlockSpec) -> BlockSpec:
    if block.preset is None:
        return block
    preset = (presets.BLOCKS | nhanes.BLOCKS)[block.preset]
    given = {name: getattr(block, name) for name in block.model_dump(exclude_defaults=True)}
    if block.columns or block.fields:
        given = {"columns": [], "fields": []} | given
    return preset.model_copy(update=given)


class _Loader:
    def __init__(self, spec: StudySpec) -> None:
        self.spec, self.ledger, self.suspects = spec, Ledger(), Suspects()
        self.labels: dict[str, str] = {}
        self.nodes: dict[str, list[str]] = {}
        self.parts, tables = read_parts(spec, self.ledger)
        headers = [header for part in self.parts.values() if part.enrols for header in part.headers]
        self.listed = tables[headers[0]].ids.append([tables[header].ids for header in headers[1:]]).unique()
        ids = not_withdrawn(spec, tables, self.listed, self.ledger)
        self.filters = Filters(
            self.parts.values(), tables, ids, lambda part: self._decoder(part, Ledger()), self.ledger
        )
        as_text = headers[0].source.typed and not pa.types.is_primitive(tables[headers[0]].key.cells.type)
        as_text &= not spec.blocks[next(iter(spec.blocks))].ids
        self.numbered = not as_text and _are_whole_numbers(self.listed)

    def cohort(self) -> Cohort:
        spec = self.spec
        blocks = {name: self._table(self.parts[f"blocks.{name}"]) for name in spec.blocks}
        confounds = self._table(self.parts["confounds"]) if spec.confounds else None
        first, *others = (table.index for table in [*blocks.values(), confounds] if table is not None)
        ids = first.append(others).unique().rename(first.name)
        if absent := len(self.filters.ids) - len(ids):
            self.ledger.add("all", "participants", absent, "Has no row at the visits chosen")
        design = {name: self._design(name, ids) for name in ("groups", "sites", "weights", "strata")}
        outcomes = (
            self._table(self.parts["outcomes"]).reindex(ids) if spec.outcomes else pd.DataFrame(index=ids)
        )
        compared = {c.column: self._design(f"compare.{i}", ids) for i, c in enumerate(spec.compare)}
        extras = outcomes.assign(**{name: each for name, each in compared.items() if name not in outcomes})
        self.suspects.refuse(spec.missing_codes, spec.not_missing)
        if spec.confounds and confounds is not None:
            confounds = self._typed(with_terms(spec.confounds, confounds))
        return Cohort(
            {name: self._typed(block) for name, block in blocks.items()},
            confounds,
            **{name: self._typed(labels) for name, labels in design.items() if labels is not None},
            labels=self._labels([*blocks.values(), confounds, extras]),
            transform={name: block.transform or spec.transform for name, block in spec.blocks.items()},
            adjust=spec.confounds.adjust if spec.confounds else "auto",
            others=self._typed(extras) if len(extras.columns) else None,
            origin=Origin(
                n_listed=len(self.listed),
                ledger=self.ledger.table(),
                notices=list(dict.fromkeys(self.ledger.notices)),
                inputs=_inputs(spec),
                credit={None: "", "nhanes": nhanes.CREDIT}.get(spec.example, synthetic.CREDIT),
                synthetic=spec.example == "synthetic-ukbiobank",
                block_labels={name: block.label or name for name, block in spec.blocks.items()},
                nodes=self.nodes,
                outcomes=list(outcomes),
                compare=list(compared),
            ),
        )

    def _decoder(self, part: Part, ledger: Ledger) -> Decoder:
        return Decoder(part.short, part.spec, self.spec, ledger, self.suspects)

    def _typed(self, table: Table) -> Table:
        """IDs as pandas would read them, except that 007 stays 007."""
        table.index = table.index.astype(np.int64) if self.numbered else table.index
        table.attrs[MEASURED] = True  # IDs and counters have been left out, unless asked for by name
        return table

    def _table(self, part: Part) -> pd.DataFrame:
        """A block, the outcomes, or the columns that the confounds are made of."""
        rows, decoder = self.filters.rows(part), self._decoder(part, self.ledger)
        if isinstance(part.spec, BlockSpec) and part.spec.ids:
            has_codes = bool(part.spec.missing_codes or self.spec.missing_codes)
            table, nodes = array_frame(part, part.spec, rows, decoder, has_codes)
            self.nodes |= {part.short: nodes} if nodes else {}
            return table
        table, labels = table_frame(part, rows, decoder, {plain(each.column) for each in self.spec.filters})
        self.labels |= labels
        return table

    def _design(self, name: str, ids: pd.Index) -> pd.Series | None:
        """The weights; or labels, which several columns may make together."""
        if (part := self.parts.get(name)) is None:
            return None
        rows, decoder = self.filters.rows(part), self._decoder(part, self.ledger)
        found = []
        for key, variables in part.variables.items():
            variable, columns = variables[0], rows.columns(variables)
            self.labels |= {key: variable.label} if variable.label else {}
            if name == "weights":
                values = decoder.amounts(variable, columns)
            elif name in ("groups", "strata"):
                values = decoder.identifiers(variable, columns[0]).to_numpy()
            else:
                values = decoder.categories(variable, columns[0]).as_unordered()
            found.append(pd.Series(values, rows.ids, name=key).reindex(ids))
        if len(found) == 1:
            return found[0]
        first, *others = (labels.astype(object) for labels in found)
        return first.str.cat(others, sep=" / ").rename(" / ".join(part.variables))

    def _labels(self, tables: list[pd.DataFrame | None]) -> dict[Hashable, str]:
        """The user's labels, and failing those the file's or the Showcase's."""
        given = self.spec.labels
        given = {
            plain(name): label
            for name, label in (_read_labels(given) if isinstance(given, Path) else given).items()
        }
        labels = self.labels | (
            presets.CONFOUND_LABELS if self.spec.confounds and self.spec.confounds.preset else {}
        )
        names = [name for table in tables if table is not None for name in table] if given else []
        names += [name for part in self.parts.values() for name in part.variables] if given else []
        return labels | {name: given[plain(name)] for name in names if plain(name) in given}


def _are_whole_numbers(ids: pd.Index) -> bool:
    return bool(ids.str.fullmatch(r"0|-?[1-9]\d{0,17}|[1-8]\d{18}").all())  # within 64 bits


def _inputs(spec: StudySpec) -> list[Path]:
    """Every file that was read. A folder of Parquet parts gives its files."""
    paths = [path for part in spec.sources().values() for path in part.files(spec)]
    paths += [path for block in spec.blocks.values() for path in (block.ids, block.names) if path]
    paths += [nhanes.data_file()] * (spec.example == "nhanes") + spec.withdrawn
    paths += [spec.labels] if isinstance(spec.labels, Path) else []
    files = (each for path in paths for each in (sorted(path.rglob("*")) if path.is_dir() else [path]))
    return [path for path in dict.fromkeys(files) if path.is_file()]


def _read_labels(path: Path) -> Mapping[str, str]:
    table = read_table(path, ["variable"]).rename(columns=plain)
    if not {"variable", "label"} <= set(table.columns):
        raise DataError(
            f"{path.name} needs the columns `variable` and `label`. It has: {', '.join(table.columns)}."
        )
    return dict(table[["variable", "label"]].dropna().astype(str).to_numpy())
