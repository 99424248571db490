"""From stored cells to numbers or text, however they were spelled."""

import string
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from smcca.arrays import Bools, Floats, Ints
from smcca.data.source import plain
from smcca.errors import DataError

# `.a` to `.z` are how Stata and SAS export their kinds of missing value.
_MISSING = pa.array(
    ["", ".", "na", "n/a", "n.a.", "nan", "null", "#n/a", "#null!", "<na>"]
    + [f".{letter}" for letter in string.ascii_lowercase]
)
_USUALLY_MISSING = pa.array(["", "NA", ".", "n/a", "N/A"])
YES_OR_NO = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_GAPS = " '\u2019\u00a0\u202f"  # besides the other mark, these may group thousands
_OTHER_MARK = {".": ",", ",": "."}


def _number_pattern(mark: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{_OTHER_MARK[mark]}{_GAPS}]\d{{3}})+)"
    return rf"^[+\-\x{{2212}}]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"


@dataclass(frozen=True)
class Column:
    """One column as stored. `words` gives the number that a label stands for, or NaN, by its `plain` form."""

    file: str
    name: str
    cells: pa.Array
    rows: Ints
    words: Mapping[str, float] = field(default_factory=dict)
    advice: str = (
        "If it means missing, add it to `missing_codes`; if the column is no measurement, leave it out."
    )

    def place(self, i: int) -> str:
        return f"{self.file}, column {self.name!r}, row {self.rows[i]}"

    def text(self) -> NDArray[np.object_]:
        """The cells without padding, and None where missing."""
        return self._strings().to_numpy(zero_copy_only=False)

    def numbers(self, mark: str) -> Floats:
        """The cells as numbers with this decimal mark, and NaN where missing. Anything else is refused."""
        values, stray = self._parse(mark)
        if (bad := np.flatnonzero(stray | np.isinf(values))).size:
            found = self.text()[bad[0]]
            problem = "is not a finite number" if np.isinf(values[bad[0]]) else "is not a number"
            raise DataError(f"{self.place(bad[0])}: {found!r} {problem}. {self.advice}")
        return values

    def share_of_numbers(self, mark: str) -> float:
        """Of the cells that are not missing, the share that are numbers or known labels."""
        values, stray = self._parse(mark)
        return 1 - stray.sum() / max((stray | ~np.isnan(values)).sum(), 1)

    def _strings(self) -> pa.Array:
        try:
            text = pc.utf8_trim_whitespace(self.cells.cast(pa.large_string()))
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise DataError(
                f"{self.file}, column {self.name!r}, holds {self.cells.type}, not numbers. Leave it out."
            ) from None
        return pc.if_else(pc.is_in(pc.ascii_lower(text), _MISSING), None, text)

    def _parse(self, mark: str) -> tuple[Floats, Bools]:
        """The numbers, and which cells are neither a number, a known label nor missing."""
        if (values := _without_parsing(self.cells, mark)) is not None:
            return values, np.zeros(len(values), bool)
        encoded = self._strings().dictionary_encode(null_encoding="encode")
        text = encoded.dictionary  # each distinct spelling is parsed once
        is_number = pc.match_substring_regex(text, _number_pattern(mark))
        digits = pc.if_else(is_number, text, None)
        digits = pc.replace_substring_regex(digits, f"[{_OTHER_MARK[mark]}{_GAPS}]", "")
        digits = pc.replace_substring(pc.replace_substring(digits, mark, "."), "\u2212", "-")
        values = np.array(digits.cast(pa.float64()))
        others = np.flatnonzero(pc.invert(is_number).fill_null(False))
        words = YES_OR_NO | dict(self.words)
        # Infinity stands in for "unknown", as no label means it.
        values[others] = [words.get(plain(word), np.inf) for word in text.take(others).to_pylist()]
        stray = np.zeros(len(values), bool)
        stray[others] = np.isinf(values[others])
        values[stray] = np.nan
        return values[np.asarray(encoded.indices)], stray[np.asarray(encoded.indices)]


def _is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def _without_parsing(cells: pa.Array, mark: str) -> Floats | None:
    """The numbers, if they are stored as such or written in the plainest way."""
    if _is_text(cells):
        cells = pc.if_else(pc.is_in(cells, _USUALLY_MISSING), None, cells)
        if mark == ",":  # swapped, so that a point, which groups thousands, fails the cast
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    elif not pa.types.is_primitive(cells.type) or pa.types.is_temporal(cells.type):
        return None
    try:
        return np.array(cells.cast(pa.float64(), safe=False))
    except pa.ArrowInvalid:
        return None


def decimal_mark(columns: Iterable[Column], semicolons: bool) -> str:
    """The decimal mark of one file, from the cells that are numbers under only one of the two."""
    columns = [column for column in columns if _is_text(column.cells)]
    if not semicolons and not any(_has(column.cells, ",") for column in columns):
        return "."
    proofs: dict[str, str] = {}
    doubt = ""
    for column in columns:
        if not any(_has(column.cells, mark) for mark in ".," if mark not in proofs):
            continue
        text = pc.utf8_trim_whitespace(column.cells)
        fits = {mark: pc.match_substring_regex(text, _number_pattern(mark)) for mark in ".,"}
        for mark in fits.keys() - proofs.keys():
            if example := _first(column, pc.and_not(fits[mark], fits[_OTHER_MARK[mark]])):
                proofs[mark] = example
        marked = pc.match_substring_regex(text, "[.,]" if semicolons else ",")
        doubt = doubt or _first(column, pc.and_(pc.and_(*fits.values()), marked))
    if len(proofs) == 2:
        raise DataError(f"Decimal marks are mixed: {proofs['.']}, but {proofs[',']}. Use one throughout.")
    if doubt and not proofs:
        raise DataError(
            f"{doubt}, in which the mark could be decimal or could group thousands. "
            'Set `decimal: ","` or `decimal: "."` for this file.'
        )
    return next(iter(proofs), ".")


def _has(cells: pa.Array, mark: str) -> bool:
    data = cells.buffers()[2]
    return data is not None and mark.encode() in data.to_pybytes()


def _first(column: Column, chosen: pa.Array) -> str:
    i = pc.index(chosen, True).as_py()
    return f"{column.place(i)} has {column.cells[i].as_py().strip()!r}" if i >= 0 else ""
