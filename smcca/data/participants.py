"""Who stays in a study: withdrawals, filters, and IDs that ought to match but do not."""

from collections.abc import Mapping
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

from smcca.cohort.ids import canonical_ids
from smcca.data.cells import YES_OR_NO
from smcca.data.keyed import Reader, as_number, identifiers
from smcca.data.selection import Variable
from smcca.data.source import plain
from smcca.data.spec import FilterSpec
from smcca.data.tables import read_list
from smcca.data.ukbiobank.codes import codes_of_labels
from smcca.errors import DataError


def read_withdrawn(path: Path, listed: pd.Index) -> pd.Index:
    """A list in another form would match nobody, and withdrawn participants would stay in. So refuse it."""
    ids = canonical_ids(pd.Index(read_list(path)))
    if (ids.str.contains(r"[\s,;|]") & ~ids.isin(listed) & ids.str.contains(r"\d")).any():
        raise DataError(f"{path.name} has lines with more than an ID. A withdrawal list has one ID a line.")
    return ids.unique()


def refuse_lost_zeros(tables: Mapping[str, pd.Index]) -> None:
    """A spreadsheet turns 007 into 7 but leaves 123 alone, so a join would quietly lose some people."""
    padded = {name: ids[ids.str.fullmatch(r"0\d+")] for name, ids in tables.items()}
    for kept, lost in permutations(tables, 2):
        if len(padded[kept]) and not len(padded[lost]):
            stripped = padded[kept].str.lstrip("0")
            if (twins := stripped.isin(tables[lost]) & ~stripped.isin(tables[kept])).any():
                raise DataError(
                    f"{kept} has the ID {padded[kept][twins][0]} where {lost} has {stripped[twins][0]}: "
                    "leading zeros were lost, perhaps in a spreadsheet. Write the IDs alike in both."
                )


def passing(reader: Reader, spec: FilterSpec, variable: Variable, ids: pd.Index) -> pd.Index:
    """Those of `ids` who meet the condition. With no bounds or values, it is to have any value."""
    bounded = spec.min is not None or spec.max is not None
    ok = pd.Series(True, ids)
    if bounded:
        low, high = -np.inf if spec.min is None else spec.min, np.inf if spec.max is None else spec.max
        ok &= pd.Series(reader.numbers(variable), reader.table.ids).reindex(ids).between(low, high)
    if spec.keep:
        ok &= ids.isin(_having(reader, variable, spec.keep))
    if spec.drop:
        ok &= ~ids.isin(_having(reader, variable, spec.drop))
    if not (bounded or spec.keep or spec.drop):
        ok &= reader.identifiers(variable).reindex(ids).notna()
    return ids[ok.to_numpy()]


def _having(reader: Reader, variable: Variable, answers: list[str]) -> pd.Index:
    """Those who gave one of these answers. Codes match their labels, those for no answer included."""
    words = YES_OR_NO | (codes_of_labels(variable.field) if variable.field else {})

    def meaning(text: str) -> float | str:
        number = words.get(plain(text), as_number(text.replace(reader.table.mark, ".")))
        return plain(text) if number is None or np.isnan(number) else number

    cells = identifiers(reader.table.columns[variable.positions[0]])
    meanings = {text: meaning(text) for text in cells.unique()}
    for answer in answers:
        if meaning(answer) not in meanings.values():
            reader.ledger.notices.append(f"A filter on {variable.name} lists {answer}, which nobody has.")
    wanted = set(map(meaning, answers))
    return reader.table.ids[cells.isin([text for text, each in meanings.items() if each in wanted])]


def describe_filter(spec: FilterSpec, name: str) -> str:
    conditions = [
        f"at least {spec.min:.15g}" if spec.min is not None else "",
        f"at most {spec.max:.15g}" if spec.max is not None else "",
        " or ".join(spec.keep),
        f"not {' or '.join(spec.drop)}" if spec.drop else "",
    ]
    return f"Did not meet the filter: {name} is {' and '.join(filter(None, conditions)) or 'recorded'}"
