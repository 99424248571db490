"""From stored cells to numbers or text, however they were spelled."""

import string
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from smcca.arrays import Bools, Floats, Ints
from smcca.cohort.ids import canonical_ids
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
    """One column as stored, with each cell's row in the file, and the file's decimal mark."""

    file: str
    name: str
    cells: pa.Array
    rows: Ints
    mark: str = "."
    plain_numbers: Floats | None = None  # from `cast`, for one call of `parse`, whose caller may alter them

    def place(self, i: int) -> str:
        return f"{self.file}, column {self.name!r}, row {self.rows[i]}"

    def take(self, at: Ints) -> "Column":
        """These cells, and an empty one for each -1."""
        return replace(
            self, plain_numbers=None, cells=self.cells.take(pa.array(at, mask=at < 0)), rows=self.rows[at]
        )

    def strings(self) -> pa.Array:
        """The cells without padding, and null where missing. A list is written as a|b."""
        try:
            cells = self.cells
            if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
                cells = pc.binary_join(cells.cast(pa.list_(pa.string())), "|")
            text = pc.utf8_trim_whitespace(pc.utf8_trim(cells.cast(pa.string()), ' "'))
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise DataError(
                f"{self.file}, column {self.name!r}, holds {self.cells.type}, not numbers. Leave it out."
            ) from None
        return pc.if_else(pc.is_in(pc.ascii_lower(text), _MISSING), None, text)

    def text(self) -> NDArray[np.object_]:
        return self.strings().to_numpy(zero_copy_only=False)

    def identifiers(self) -> pd.Index:
        """The cells as IDs of participants, families or sites, in one spelling. A missing one is ""."""
        if pa.types.is_floating(self.cells.type):  # as text, Arrow would write a long one as 1.2e+10
            return canonical_ids(pd.Index(np.asarray(self.cells, dtype=float)))
        return canonical_ids(pd.Index(self.text()))

    def spellings(self) -> pd.Categorical:
        """The same as `identifiers`, but each distinct cell is spelled once."""
        cells = self.strings() if pa.types.is_nested(self.cells.type) else self.cells
        cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
        encoded = cells.dictionary_encode(null_encoding="encode")
        distinct = pd.Categorical(replace(self, cells=encoded.dictionary).identifiers())
        return distinct[np.asarray(encoded.indices)]

    def answers(self) -> tuple[Ints, pa.Array]:
        """Every answer, with its cell's position. A cell may list several, as 3|4, [3,4] or ["a","b"]."""
        text = self.strings()
        numbers = pc.match_substring_regex(text, r"^\[[-\d., ]*\]$")
        text = pc.if_else(numbers, pc.replace_substring(text, ",", "|"), text)
        text = pc.replace_substring_regex(text, r"^\[(.*)\]$", r"\1")
        lists = pc.split_pattern_regex(text, r"""\||["'], ?["']""")
        answers = pc.utf8_trim(lists.flatten(), " \"'")
        given = pc.not_equal(answers, "")
        return np.asarray(pc.list_parent_indices(lists).filter(given)), answers.filter(given)

    def cast(self) -> "Column":
        """With the slow part of `parse` done, which any thread may do."""
        return replace(self, plain_numbers=_without_parsing(self.cells, self.mark))

    def parse(self) -> tuple[Floats, dict[str, Ints]]:
        """The finite numbers, with NaN elsewhere; and where each other spelling stands, but blanks."""
        values = _without_parsing(self.cells, self.mark) if self.plain_numbers is None else self.plain_numbers
        if values is not None and not np.isinf(values).any():
            return values, {}
        encoded = self.strings().dictionary_encode(null_encoding="encode")
        text, which = encoded.dictionary, np.asarray(encoded.indices)  # each spelling is parsed once
        mark = self.mark if _is_text(self.cells) else "."
        digits = pc.if_else(pc.match_substring_regex(text, _number_pattern(mark)), text, None)
        digits = pc.replace_substring_regex(digits, f"[{_OTHER_MARK[mark]}{_GAPS}]", "")
        digits = pc.replace_substring(pc.replace_substring(digits, mark, "."), "\u2212", "-")
        values = np.array(digits.cast(pa.float64()))
        others = np.flatnonzero(~np.isfinite(values) & np.asarray(text.is_valid()))
        values[others] = [YES_OR_NO.get(word.lower(), np.nan) for word in text.take(others).to_pylist()]
        stray = np.flatnonzero(np.isin(which, others[np.isnan(values[others])]))
        found = pd.Series(stray).groupby(which[stray], sort=False).indices
        return values[which], {text[k].as_py(): stray[at] for k, at in found.items()}


def equal_as_stored(values: Floats, number: float) -> Bools:
    """Where `values` are `number`, or what single precision makes of it: 6.4 is stored as 6.4000001."""
    with np.errstate(over="ignore"):
        return (values == number) | (values == float(np.float32(number)))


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
