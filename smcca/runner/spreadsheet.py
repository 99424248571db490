"""Tables as CSV files, in full precision, in which a spreadsheet finds no formula."""

import re
from typing import Any

import pandas as pd

from smcca.display import heading

_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?%?")


def csv_text(flat: pd.DataFrame) -> str:
    cells = flat.set_axis(range(flat.shape[1]), axis=1)
    for position in cells.select_dtypes(exclude="number"):
        cells[position] = cells[position].astype(object).map(_inert)
    cells.columns = [_inert(heading(column)) for column in flat.columns]
    return cells.to_csv(index=False, lineterminator="\r\n")


def _inert(value: Any) -> Any:
    if not isinstance(value, str):
        return "" if value is None or value is pd.NA or value != value else str(value)
    starts_formula = value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    return f"'{value}" if starts_formula and not _NUMBER.fullmatch(value) else value
