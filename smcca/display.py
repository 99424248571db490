"""How results show: paragraphs and captioned tables, as HTML in Jupyter and as text in a terminal."""

import math
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from html import escape
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
import pandas as pd

SMALLEST_COUNT = 5  # of participants that may be published
MASK = f"<{SMALLEST_COUNT}"
ABSENT = "\N{EN DASH}"

Digits = int | str | Mapping[Any, int | str]

_WIDTH = 100
_LOOKS_NUMERIC = re.compile(rf"(about |[-+<>\N{{MINUS SIGN}}] ?)?\.?\d.{{0,28}}|{ABSENT}|")


def masked(count: Any) -> Any:
    """A count of participants that is safe to publish: 1 to 4 become "<5"."""
    if pd.isna(count):
        return count
    return MASK if 0 < count < SMALLEST_COUNT else round(count)


def count_text(count: Any) -> str:
    """A count of participants for a sentence, a label or a message, such as "1,204" or "<5"."""
    return number_text(masked(count))


def number_text(value: Any, digits: int | str = 2) -> str:
    """`digits` is a number of decimals, or a format such as ".0%". Integers get thousands separators."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or value is pd.NA or (isinstance(value, Real) and math.isnan(value)):
        return ABSENT
    if not isinstance(value, Real):
        return str(value)
    if isinstance(digits, int):
        digits = "," if isinstance(value, Integral) else f",.{digits}f"
    return re.sub(r"^-(?=[0.]+%?$)", "", format(value, digits))  # the sign of a zero differs by platform


def p_text(p: float) -> str:
    """A p-value for a sentence: "p = 0.012" or "p < 0.001"."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.{3 if p < 0.1 else 2}f}"


def html_text(text: str) -> str:
    """Text that stays text. JupyterLab reads mathematics between dollar signs, but not across elements."""
    return escape(text).replace("$", "<span>$</span>")


class Shown(ABC):
    """A result that shows as its `parts`. Declare a dataclass that inherits this with `repr=False`."""

    @abstractmethod
    def parts(self) -> Iterable["Paragraph | Captioned"]:
        """The paragraphs and tables that show this result, in order."""

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, (part.as_text() for part in self.parts())))

    def _repr_html_(self) -> str:
        return "".join(part.as_html() for part in self.parts())


@dataclass(frozen=True, repr=False)
class Paragraph(Shown):
    """Plain text, after `lead` in bold. A report opens with the answers and notices."""

    text: str
    lead: str = ""
    role: Literal["", "answer", "notice", "heading"] = ""

    def parts(self) -> Iterable["Paragraph"]:
        return [self]

    def as_text(self) -> str:
        return textwrap.fill(f"{self._lead()} {self.text}".strip(), _WIDTH, break_on_hyphens=False)

    def as_html(self) -> str:
        tag, lead = "h3" if self.role == "heading" else "p", self._lead()
        return f"<{tag}>{lead and f'<strong>{html_text(lead)}</strong> '}{html_text(self.text)}</{tag}>"

    def _lead(self) -> str:
        return self.lead or "Notice:" * (self.role == "notice")


@dataclass(frozen=True, repr=False, eq=False)
class Captioned(Shown):
    """A table, with a caption and the meanings of its columns. `frame` keeps full precision."""

    frame: pd.DataFrame
    caption: str
    _: KW_ONLY
    name: str = ""  # of its file in a report
    digits: Digits = 2  # decimals or a format (".0%"), or a dict of them by column; "p" is for p-values
    meanings: Mapping[Any, str] = field(default_factory=dict)  # by column; those not in `frame` are ignored
    max_rows: int = 40  # shown; with 0, a report only writes the file
    folded: bool = False  # whether it opens on a click

    def parts(self) -> Iterable["Captioned"]:
        return [self]

    def flat(self) -> pd.DataFrame:
        """The frame with its index as columns, unless that only numbers the rows."""
        flat, index = self.frame.copy(deep=False), self.frame.index
        if index.names != [None] or not pd.api.types.is_integer_dtype(index):
            for level in reversed(range(index.nlevels)):
                labels = index.get_level_values(level)
                flat.insert(0, labels.name or "", labels, allow_duplicates=True)
        return flat.reset_index(drop=True)

    def rows(self) -> list[list[str]]:
        """The rows that are shown, as text, after a row of headings."""
        flat, digits = self.flat().head(self.max_rows), self.digits
        each = [digits.get(column, 2) if isinstance(digits, Mapping) else digits for column in flat.columns]
        return [list(map(heading, flat.columns)), *(list(map(_cell, r, each)) for r in flat.to_numpy(object))]

    def full_caption(self) -> str:
        cut = len(self.frame) > self.max_rows
        return self.caption + f" The first {self.max_rows} of {len(self.frame):,} rows are shown." * cut

    def key(self) -> list[tuple[str, str]]:
        """Each explained column's heading and meaning."""
        return [(heading(name), self.meanings[name]) for name in self.frame if name in self.meanings]

    def as_text(self) -> str:
        """Plain text that does not depend on the version of pandas."""
        if not self.max_rows:
            return ""
        rows = self.rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        key = [textwrap.fill(f"  {n}: {text}", _WIDTH, subsequent_indent=" " * 4) for n, text in self.key()]
        return "\n".join([textwrap.fill(self.full_caption(), _WIDTH), *lines, *key])

    def as_html(self, caption: str = "") -> str:
        """`caption` is HTML to use in place of the plain caption, such as one with a number."""
        if not self.max_rows:
            return ""
        head, *body = self.rows()
        kinds = [
            ' class="number"' if all(map(_LOOKS_NUMERIC.fullmatch, column[1:])) else ""
            for column in zip(head, *body, strict=True)
        ]

        def line(tag: str, row: list[str]) -> str:
            cells = (f"<{tag}{kind}>{html_text(text)}</{tag}>" for kind, text in zip(kinds, row, strict=True))
            return f"<tr>{''.join(cells)}</tr>"

        rows = f"<thead>{line('th', head)}</thead><tbody>{''.join(line('td', row) for row in body)}</tbody>"
        key = " ".join(f"<b>{html_text(name)}</b>: {html_text(text)}" for name, text in self.key())
        key = key and f'<p class="key"><small>{key}</small></p>'
        outer, inner = ("details", "summary") if self.folded else ("figure", "figcaption")
        return (
            f'<{outer} class="table"><{inner}>{caption or html_text(self.full_caption())}</{inner}>'
            f'<div class="scroll"><table>{rows}</table></div>{key}</{outer}>'
        )


Part = Paragraph | Captioned


class Section(Shown):
    """Paragraphs and tables that belong together. `section[name]` is the DataFrame of one of its tables."""

    def __init__(self, parts: Iterable[Part | str]) -> None:
        self._parts = [Paragraph(part) if isinstance(part, str) else part for part in parts if part]

    def parts(self) -> list[Part]:
        return self._parts

    def __getitem__(self, name: str) -> pd.DataFrame:
        return {part.name: part.frame for part in self._parts if isinstance(part, Captioned)}[name]


def heading(column: Any) -> str:
    """A column's name as text; that of several levels is joined by commas."""
    return ", ".join(str(part) for part in column if part != "") if isinstance(column, tuple) else str(column)


def _cell(value: Any, digits: int | str) -> str:
    if digits != "p":
        return number_text(value, digits)
    return "<0.001" if isinstance(value, Real) and value < 0.001 else number_text(value, 3)
