"""Who stays in a study: withdrawals, and IDs that ought to match but do not."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from smcca.cohort.ids import canonical_ids
from smcca.data.keyed import Keyed
from smcca.data.ledger import Ledger
from smcca.data.selection import Header
from smcca.data.source import plain
from smcca.data.spec import StudySpec
from smcca.data.tables import read_list
from smcca.data.ukbiobank.names import ID_COLUMNS
from smcca.errors import DataError


def not_withdrawn(
    study: StudySpec, tables: Mapping[Header, Keyed], listed: pd.Index, ledger: Ledger
) -> pd.Index:
    """Those `listed` who are on no withdrawal list, and whose UK Biobank ID is not negative."""
    known = [(header.source.name, table.ids) for header, table in tables.items()]
    lists = [(path.name, _read_withdrawn(path, listed)) for path in study.withdrawn]
    _refuse_near_misses(known + lists)
    ids = listed
    for name, gone in lists:
        if not (study.withdrawn_already_removed or any(gone.isin(each).any() for _, each in known)):
            raise DataError(
                f"The withdrawal list {name} matches nobody. Its IDs may be another application's, or be "
                "written in another way. If those on it were already taken out, set "
                "`withdrawn_already_removed: true`."
            )
        ids = ids[~ids.isin(gone)]
    if lists:
        ledger.add("all", "participants", len(listed) - len(ids), "Withdrew")
    is_export = any(plain(header.id_name) in ID_COLUMNS or header.by_field for header in tables)
    if is_export and (negative := ids.str.fullmatch(r"-\d+")).any():
        ledger.add("all", "participants", negative.sum(), "Has a negative ID, as UK Biobank's withdrawn do")
        ids = ids[~negative]
    return ids


def _read_withdrawn(path: Path, listed: pd.Index) -> pd.Index:
    ids = canonical_ids(pd.Index(read_list(path)))
    if (ids.str.contains(r"[\s,;|]") & ~ids.isin(listed) & ids.str.contains(r"\d")).any():
        raise DataError(f"{path.name} has lines with more than an ID. A withdrawal list has one ID a line.")
    return ids.unique()


def _refuse_near_misses(tables: list[tuple[str, pd.Index]]) -> None:
    """Refuse IDs that only case or leading zeros keep apart, unless some table has both, as two people."""
    every = tables[0][1].append([ids for _, ids in tables[1:]]).unique()
    loose = every.str.lower().str.lstrip("0")
    alike = np.flatnonzero(loose.duplicated(keep=False))
    held = np.array([every[alike].isin(ids) for _, ids in tables])
    for at in pd.Series(alike).groupby(loose[alike]).indices.values():
        if held[:, at].sum(axis=1).max() == 1:
            one, other = (f"{tables[np.argmax(held[:, k])][0]} has the ID {every[alike[k]]}" for k in at[:2])
            same_length = len(every[alike[at[0]]]) == len(every[alike[at[1]]])
            cause = (
                "their case differs" if same_length else "leading zeros were lost, perhaps in a spreadsheet"
            )
            raise DataError(f"{one} where {other}: {cause}. Write the IDs alike in both.")
