"""A block, the outcomes or the confounds as a DataFrame, without the columns that are no variables."""

import re
from collections.abc import Collection, Iterator
from typing import TypeAlias

import numpy as np
import pandas as pd

from smcca.arrays import Floats
from smcca.cohort.misleading import is_identifier
from smcca.data.confounds import white_british
from smcca.data.keyed import Rows
from smcca.data.matrices import read_array
from smcca.data.parts import Part
from smcca.data.selection import Variable
from smcca.data.sentinels import CODES
from smcca.data.source import plain
from smcca.data.spec import BlockSpec, ConfoundsSpec
from smcca.data.variables import Decoder
from smcca.errors import DataError
from smcca.progress import progress
from smcca.threads import thread_map
from smcca.words import series

Values: TypeAlias = Floats | pd.Categorical

_BOOKKEEPING = re.compile(r"Unnamed: [\d.]+|\.\.\.\d+|#?[FI]ID")  # of pandas, R and PLINK
_ROW_NAMES = re.compile(r"X(\.\d+)?|V1|index|level_0")  # which measurements are called too
_FEWEST_LEVELS_OF_AN_ID = 20
_COLUMNS_AT_ONCE = 64
_TALL = 5_000  # rows that make a column worth a thread


def table_frame(
    part: Part, rows: Rows, decoder: Decoder, filtered: Collection[str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The part's variables, and their labels. `filtered` are the `plain` names of the filters' columns."""
    numbers = np.empty((len(part.variables), len(rows.ids)))  # one array, however many variables
    numeric: list[str] = []
    others: dict[str, Values] = {}
    labels: dict[str, str] = {}
    unasked = []
    for name, variable, values in progress(
        _decoded(part, rows, decoder), f"Checking {part.short}", len(numbers)
    ):
        label = variable.label if name == variable.name or part.name != "confounds" else ""
        if isinstance(values, pd.DataFrame):
            others |= {f"{name}={answer}": values[answer].to_numpy() for answer in values}
            labels |= {f"{name}={answer}": f"{label or name}: {answer}" for answer in values}
        elif not variable.by_name and _is_bookkeeping(variable, values, rows):
            decoder.ledger.add(part.short, "columns", 1, f"An ID, a row counter or free text: {name}")
        elif not variable.by_name and plain(name) in filtered and pd.Series(values).nunique() == 1:
            decoder.ledger.add(part.short, "columns", 1, f"Made constant by a filter: {name}")
        elif isinstance(values, pd.Categorical):
            others[name], labels[name] = values, label
            unasked += [] if decoder.is_declared(variable) else [name]
        else:
            numbers[len(numeric)], labels[name] = values, label
            numeric.append(name)
    if not labels:
        raise DataError(f"{part.name} has no variable left. Name those that you want under `columns`.")
    if unasked and part.takes_everything and isinstance(part.spec, BlockSpec):
        decoder.ledger.notices.append(
            f"The block {part.short} took every column, and so analyses these as categories: "
            f"{series(unasked, 8)}. List any that is no variable under `exclude`, and the others under "
            "`categorical`."
        )
    table = pd.DataFrame(numbers[: len(numeric)].T, rows.ids, numeric, copy=False)
    if others:
        table = pd.concat([table, pd.DataFrame(others, rows.ids)], axis=1)[list(labels)]
    return table, {name: label for name, label in labels.items() if label}


def array_frame(
    part: Part, block: BlockSpec, rows: Rows, decoder: Decoder, has_codes: bool
) -> tuple[pd.DataFrame, list[str]]:
    """A block from a `.npy` file, and its nodes if it is a stack of matrices."""
    (header,) = part.headers
    at = rows.tables[header].key.rows[rows.layers[header][0]] - 1
    values, names, nodes = read_array(block, len(header.source.read([0]).rows), at)
    ends = np.array([np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)])
    coded = np.isin(ends, list(CODES)) | ((ends == np.round(ends)) & (abs(ends) > 3))
    for j in np.flatnonzero(coded.any(axis=0) | has_codes):
        variable, column = Variable(names[j], header, (0,)), values[:, j].copy()
        decoder.blank(variable, column)
        decoder.look(variable, column)
        values[:, j] = column
    return pd.DataFrame(values, rows.ids, names, copy=False), nodes


def _decoded(
    part: Part, rows: Rows, decoder: Decoder
) -> Iterator[tuple[str, Variable, Values | pd.DataFrame]]:
    """Each variable with its values. Threads turn a few columns at a time into numbers."""
    is_preset = isinstance(part.spec, ConfoundsSpec) and part.spec.preset
    derived = white_british(decoder, rows, part.variables) if is_preset else {}
    items = list(part.variables.items())
    for start in range(0, len(items), _COLUMNS_AT_ONCE):
        some = items[start : start + _COLUMNS_AT_ONCE]
        cast = thread_map(lambda item: [c.cast() for c in rows.columns(item[1])], some, len(rows.ids) > _TALL)
        for (name, (variable, *_)), columns in zip(some, list(cast), strict=True):
            yield (
                name,
                variable,
                derived[name].to_numpy() if name in derived else decoder.read(variable, columns),
            )


def _is_bookkeeping(variable: Variable, values: Values, rows: Rows) -> bool:
    """Whether a column names or counts the rows."""
    name = variable.stored_name
    if variable.field:
        return False
    if _BOOKKEEPING.fullmatch(name):
        return True
    if isinstance(values, pd.Categorical):
        return len(values.categories) > max(values.notna().sum() / 2, _FEWEST_LEVELS_OF_AN_ID)
    if not len(values) or values[0] % 1 > 0:
        return False
    if len(values) > 1 and (values[1:] > values[:-1]).all():  # judged before any rows were left out
        values = rows.tables[variable.header].of(variable)[0].parse()[0]
        return is_identifier(name, values) or bool(_ROW_NAMES.fullmatch(name) and not (values % 1).any())
    same = f"{values[0]:.0f}" == rows.ids[0]
    return is_identifier(name, values, pd.to_numeric(rows.ids, "coerce") if same else None)
