"""From a params file's account of a study to a Cohort. Each file is read once, whoever asks for it."""

from collections.abc import Hashable, Iterable
from pathlib import Path

import pandas as pd

from smcca.cohort.cohort import Cohort, Origin
from smcca.cohort.misleading import MEASURED
from smcca.data import nhanes
from smcca.data.cells import plain
from smcca.data.confounds import with_terms
from smcca.data.facts import EXAMPLES, PRESETS
from smcca.data.filters import apply_filters
from smcca.data.frames import frame
from smcca.data.ledger import Ledger
from smcca.data.participants import Participants
from smcca.data.parts import Part, read_parts
from smcca.data.sentinels import Suspects
from smcca.data.spec import BlockSpec, FilterSpec, StudySpec
from smcca.data.tables import read_table
from smcca.errors import DataError
from smcca.settings.files import read_part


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
    ledger, suspects = Ledger(), Suspects()
    parts, tables = read_parts(spec, ledger, suspects)
    people = Participants(spec, tables, [t for part in parts if part.enrols for t in part.tables], ledger)
    apply_filters(parts, people, ledger)
    frames = _frames(parts, people, ledger)
    suspects.refuse(spec.missing_codes, spec.not_missing)
    if spec.confounds:
        frames["confounds"] = with_terms(spec.confounds, frames["confounds"])
    others = dict(frames.get("outcomes", {}))
    for i, each in enumerate(spec.compare):
        others.setdefault(each.column, frames[f"compare.{i}"][each.column])
    frames |= {"others": pd.DataFrame(others)} if others else {}
    for table in frames.values():
        table.attrs[MEASURED] = True  # IDs and counters have been left out, unless asked for by name
    return Cohort(
        {name: frames[f"blocks.{name}"] for name in spec.blocks},
        frames.get("confounds"),
        **{name: _as_one(frames[name]) for name in frames.keys() & {"groups", "sites", "weights", "strata"}},
        labels=_labels(spec, parts, frames.values()),
        transform={name: block.transform or spec.transform for name, block in spec.blocks.items()},
        adjust=spec.confounds.adjust if spec.confounds else "auto",
        others=frames.get("others"),
        origin=Origin(
            n_listed=int(people.listed.sum()),
            ledger=ledger.table(),
            notices=list(dict.fromkeys(ledger.notices)),
            inputs=_inputs(spec),
            credit=EXAMPLES[spec.example]["credit"] if spec.example else "",
            synthetic=spec.example == "synthetic-ukbiobank",
            block_labels={name: block.label or name for name, block in spec.blocks.items()},
            nodes={part.short: part.nodes for part in parts if part.nodes},
            outcomes=list(frames.get("outcomes", [])),
            compare=list(dict.fromkeys(each.column for each in spec.compare)),
        ),
    )


def _with_preset(block: BlockSpec) -> BlockSpec:
    preset = PRESETS["blocks"].get(block.preset, {})
    preset = preset | {"columns": list(preset.get("columns", []))}
    if block.columns or block.fields:
        preset |= {"columns": [], "fields": []}
    return BlockSpec.model_validate(preset | block.model_dump(exclude_defaults=True))


def _frames(parts: list[Part], people: Participants, ledger: Ledger) -> dict[str, pd.DataFrame]:
    """Each part's table. The others have a row for everyone in a block or in the confounds."""
    frames = {part.name: frame(part, people, ledger) for part in parts if part.enrols}
    first, *rest = (table.index for table in frames.values())
    ids = first.append(rest).unique().rename(first.name)
    if absent := people.kept.sum() - len(ids):
        ledger.add("all", "participants", absent, "Has no row at the visits chosen")
    others = (part for part in parts if not (part.enrols or isinstance(part.spec, FilterSpec)))
    return frames | {part.name: frame(part, people, ledger).reindex(ids) for part in others}


def _as_one(table: pd.DataFrame) -> pd.Series:
    """One column; or one label from several, as for units within strata."""
    first, *others = (
        column for _, column in (table if table.shape[1] == 1 else table.astype(object)).items()
    )
    return first.str.cat(others, " / ").rename(" / ".join(table)) if others else first


def _labels(spec: StudySpec, parts: list[Part], frames: Iterable[pd.DataFrame]) -> dict[Hashable, str]:
    """The user's labels, and failing those the preset's, the file's or the Showcase's."""
    labels: dict[Hashable, str] = {name: label for p in parts for name, label in p.labels.items() if label}
    if spec.confounds and spec.confounds.preset:
        labels |= {name: about["label"] for name, about in PRESETS["ukb"]["confounds"].items()}
    given = _read_labels(spec.labels) if isinstance(spec.labels, Path) else spec.labels
    given = {plain(name): label for name, label in given.items()}
    names = (name for each in [*frames, *(part.variables for part in parts)] for name in each if given)
    return labels | {name: given[plain(name)] for name in names if plain(name) in given}


def _read_labels(path: Path) -> dict[str, str]:
    table = read_table(path, ["variable"]).rename(columns=plain)
    if not {"variable", "label"} <= set(table):
        raise DataError(f"{path.name} needs the columns `variable` and `label`. It has: {', '.join(table)}.")
    return dict(table[["variable", "label"]].dropna().astype(str).to_numpy())


def _inputs(spec: StudySpec) -> list[Path]:
    """Every file that was read. A folder of Parquet parts gives its files."""
    paths = [path for part in spec.sources().values() for path in part.files(spec)]
    paths += [path for block in spec.blocks.values() for path in (block.ids, block.names) if path]
    paths += [nhanes.data_file()] * (spec.example == "nhanes") + spec.withdrawn
    paths += [spec.labels] if isinstance(spec.labels, Path) else []
    files = (each for path in paths for each in (sorted(path.rglob("*")) if path.is_dir() else [path]))
    return [path for path in dict.fromkeys(files) if path.is_file()]
