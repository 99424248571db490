"""A part of a study as a DataFrame, without the columns that are no variables."""

import re
from functools import reduce

import numpy as np
import pandas as pd

from smcca.arrays import Floats
from smcca.cohort.misleading import is_identifier
from smcca.data.cells import plain
from smcca.data.filters import rows_of
from smcca.data.header import Variable
from smcca.data.ledger import Ledger
from smcca.data.matrices import read_array
from smcca.data.participants import Participants, Rows
from smcca.data.parts import Part
from smcca.data.sentinels import CODES, extremes
from smcca.data.spec import BlockSpec
from smcca.data.variables import Decoder, Values
from smcca.errors import DataError
from smcca.progress import progress
from smcca.threads import thread_map
from smcca.words import series

_BOOKKEEPING = re.compile(r"Unnamed: [\d.]+|\.\.\.\d+|#?[FI]ID")  # of pandas, R and PLINK
_ROW_NAMES = re.compile(r"X(\.\d+)?|V1|index|level_0")  # which measurements are called too
_FEWEST_LEVELS_OF_AN_ID = 20
_TALL = 5_000  # rows that make a column worth a thread


def frame(part: Part, people: Participants, ledger: Ledger) -> pd.DataFrame:
    """The part's variables, for the participants who remain. The part is given their labels."""
    rows = rows_of(part, people, ledger)
    ids = people.index[rows.who].rename(part.tables[0].ids.name)
    if isinstance(part.spec, BlockSpec) and part.spec.ids:
        return _array_frame(part, part.spec, rows, ids, ledger)

    def decode(name: str) -> tuple[str, Decoder, Values]:
        decoder = Decoder(part.book, part.variables[name][0], rows.columns(part.variables[name]), name)
        return name, decoder, _values(part, name, decoder)

    numbers = np.empty((len(part.variables), len(ids)))  # one array, however many variables
    numeric: list[str] = []
    others: dict[str, Values] = {}
    labels, unasked = part.labels, []
    filtered = {plain(condition.column) for condition in part.book.study.filters}
    decoded = thread_map(decode, part.variables, len(ids) > _TALL)
    for name, decoder, values in progress(decoded, f"Checking {part.short}", len(numbers)):
        variable = decoder.variable
        for reason, count in decoder.changed.items():
            ledger.add(part.short, "cells", count, reason)
        label = variable.label if name == variable.name or part.name != "confounds" else ""
        optional = not variable.by_name and part.has_variables
        if isinstance(values, pd.DataFrame):
            others |= {f"{name}={answer}": values[answer].to_numpy() for answer in values}
            labels |= {f"{name}={answer}": f"{label or name}: {answer}" for answer in values}
        elif optional and not variable.field and _is_bookkeeping(variable, values, ids):
            ledger.add(part.short, "columns", 1, f"An ID, a row counter or free text: {name}")
        elif optional and plain(name) in filtered and pd.Series(values).nunique() == 1:
            ledger.add(part.short, "columns", 1, f"Made constant by a filter: {name}")
        elif values.dtype == np.float64:
            numbers[len(numeric)], labels[name] = values, label
            numeric.append(name)
        else:
            others[name], labels[name] = values, label
            unasked += [] if decoder.is_declared else [name]
    if not labels:
        raise DataError(f"{part.name} has no variable left. Name those that you want under `columns`.")
    if unasked and part.takes_everything and isinstance(part.spec, BlockSpec):
        ledger.notices.append(
            f"The block {part.short} took every column, and so analyses these as categories: "
            f"{series(unasked, 8)}. List any that is no variable under `exclude`, and the others under "
            "`categorical`."
        )
    table = pd.DataFrame(numbers[: len(numeric)].T, ids, numeric, copy=False)
    return pd.concat([table, pd.DataFrame(others, ids)], axis=1)[list(labels)] if others else table


def _values(part: Part, name: str, decoder: Decoder) -> Values:
    """The variable in the form that its part needs."""
    column = decoder.columns[0]
    if part.name == "weights":
        return decoder.amounts()
    if part.name in ("groups", "strata"):
        return np.where(decoder.codes(column).isna(), None, column.identifiers())
    if not part.has_variables:
        return decoder.categories(column).as_unordered()
    if (getattr(part.spec, "preset", None), name, decoder.variable.field) == ("ukb", "white_british", 21000):
        visits = (pd.Series(decoder.categories(each), dtype=object) for each in decoder.columns)
        first = reduce(lambda earlier, later: earlier.where(earlier.notna(), later), visits)  # with an answer
        return np.where(first.isna(), np.nan, first == "British")
    return decoder.read()


def _is_bookkeeping(variable: Variable, values: Floats | pd.Categorical, ids: pd.Index) -> bool:
    """Whether a column names or counts the rows."""
    name = variable.stored_name
    if _BOOKKEEPING.fullmatch(name):
        return True
    if isinstance(values, pd.Categorical):
        return len(values.categories) > max(values.notna().sum() / 2, _FEWEST_LEVELS_OF_AN_ID)
    if not len(values) or values[0] % 1 > 0:
        return False
    if len(values) > 1 and (values[1:] > values[:-1]).all():  # judged before any rows were left out
        values = variable.columns[0].parse()[0]
        return is_identifier(name, values) or bool(_ROW_NAMES.fullmatch(name) and not (values % 1).any())
    starts_alike = f"{values[0]:.0f}" == str(ids[0])
    return is_identifier(name, values, pd.to_numeric(ids, "coerce") if starts_alike else None)


def _array_frame(part: Part, block: BlockSpec, rows: Rows, ids: pd.Index, ledger: Ledger) -> pd.DataFrame:
    """A block from a `.npy` file. Only the columns that may hold codes are decoded."""
    (table,) = part.tables
    values, names, part.nodes = read_array(block, table.source.n_rows, table.key.rows[rows.taken[table]] - 1)
    ends = extremes(values)
    coded = np.isin(ends, list(CODES)) | ((ends == np.round(ends)) & (abs(ends) > 3))
    for j in np.flatnonzero(coded.any(axis=0) | bool(block.missing_codes or part.book.study.missing_codes)):
        decoder = Decoder(part.book, Variable(table, (0,), names[j]), [])
        values[:, j] = decoder.without_codes(values[:, j].copy())
        ledger.add(part.short, "cells", sum(decoder.changed.values()), "Listed in missing_codes")
    return pd.DataFrame(values, ids, names, copy=False)
