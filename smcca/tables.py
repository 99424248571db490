"""Tables for a page and for a CSV file, with small counts masked and text kept as text."""

import math
import re
from collections.abc import Collection, Mapping
from html import escape
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

SMALLEST_COUNT = 5
MASK = f"<{SMALLEST_COUNT}"

Digits = int | str | Mapping[Any, int | str]

_ABSENT = "\N{EN DASH}"
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?%?")
_LOOKS_NUMERIC = re.compile(rf"[-+<>\N{{MINUS SIGN}}]? ?\.?\d.{{0,28}}|{_ABSENT}|")


def masked(count: Any) -> Any:
    """A count of participants that is safe to publish: 1 to 4 become "<5"."""
    if pd.isna(count):
        return count
    return MASK if 0 < count < SMALLEST_COUNT else round(count)


def count_text(count: Any) -> str:
    """A masked count for a sentence or a label, such as "1,204" or "<5"."""
    return number_text(masked(count))


def number_text(value: Any, digits: int | str = 2) -> str:
    """`digits` is a number of decimals, or a format such as ".0%". Integers get thousands separators."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or value is pd.NA or (isinstance(value, Real) and math.isnan(value)):
        return _ABSENT
    if not isinstance(value, Real):
        return str(value)
    if isinstance(digits, int):
        digits = "," if isinstance(value, Integral) else f",.{digits}f"
    return re.sub(r"^-(?=[0.]+%?$)", "", format(value, digits))  # the sign of a zero differs by platform


def p_text(p: float) -> str:
    """A p-value for a sentence: "p = 0.012" or "p < 0.001"."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.{3 if p < 0.1 else 2}f}"


def flatten(table: pd.DataFrame, counts: Collection[Any]) -> pd.DataFrame:
    """Mask the columns in `counts`, and move the index into columns unless it only numbers the rows."""
    flat = table.copy()
    for column in counts:
        flat[column] = pd.Series(map(masked, table[column]), index=table.index, dtype=object)
    numbered = table.index.names == [None] and pd.api.types.is_integer_dtype(table.index)
    if not numbered:
        for level in reversed(range(table.index.nlevels)):
            labels = table.index.get_level_values(level)
            flat.insert(0, labels.name or "", labels, allow_duplicates=True)
    return flat.reset_index(drop=True)


def _heading(column: Any) -> str:
    return ", ".join(str(part) for part in column if part != "") if isinstance(column, tuple) else str(column)


def rounded(flat: pd.DataFrame, digits: Digits) -> list[list[str]]:
    """The table as rows of text, the first being its headings."""
    each = [digits.get(column, 2) if isinstance(digits, Mapping) else digits for column in flat.columns]
    rows = [list(map(number_text, row, each)) for row in flat.to_numpy(object)]
    return [list(map(_heading, flat.columns)), *rows]


def rows_text(rows: list[list[str]]) -> str:
    """Plain text that does not depend on the version of pandas."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def rows_html(rows: list[list[str]]) -> str:
    kinds = [
        ' class="number"' if all(map(_LOOKS_NUMERIC.fullmatch, column[1:])) else ""
        for column in zip(*rows, strict=True)
    ]

    def line(tag: str, row: list[str]) -> str:
        cells = (f"<{tag}{kind}>{escape(text)}</{tag}>" for kind, text in zip(kinds, row, strict=True))
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(line("td", row) for row in rows[1:])
    return f"<table><thead>{line('th', rows[0])}</thead><tbody>{body}</tbody></table>"


def csv_text(flat: pd.DataFrame) -> str:
    """CSV in full precision, in which a spreadsheet finds no formula."""
    cells = flat.set_axis(range(flat.shape[1]), axis=1)
    for position in cells.select_dtypes(exclude="number"):
        cells[position] = cells[position].astype(object).map(_inert)
    cells.columns = [_inert(_heading(column)) for column in flat.columns]
    return cells.to_csv(index=False, lineterminator="\r\n")


def _inert(value: Any) -> Any:
    if not isinstance(value, str):
        return "" if value is None or value is pd.NA or value != value else str(value)
    starts_formula = value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    return f"'{value}" if starts_formula and not _NUMBER.fullmatch(value) else value
