"""From stored cells to numbers or text, however they were spelled."""

import string
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from smcca.arrays import Bools, Floats, Ints
from smcca.cohort.ids import canonical_ids
from smcca.errors import DataError

# `.a` to `.z` are how Stata and SAS export their kinds of missing value.
_MISSING = pa.array(
    ["", ".", "na", "n/a", "n.a.", "nan", "null", "#n/a", "#null!", "<na>"]
    + [f".{letter}" for letter in string.ascii_lowercase]
)
_YES_OR_NO = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_GAPS = " '\u2019\u00a0\u202f"  # besides the other mark, these may group thousands
_OTHER_MARK = {".": ",", ",": "."}
_TEXT = (pa.string(), pa.large_string())


def plain(name: str) -> str:
    """A name without the case, padding and Unicode form that differ between a file and what people type."""
    return " ".join((name if name.isascii() else unicodedata.normalize("NFKC", name)).split()).casefold()


def as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def meaning(text: str, mark: str = ".") -> str:
    """One spelling for the ways of typing a value: 1.0 and yes are 1, and "Male." is "male"."""
    number = _YES_OR_NO.get(word := plain(text), as_number(word.replace(mark, ".")))
    return word.removesuffix(".") if number is None else f"{number:.17g}".removesuffix(".0")


@dataclass(frozen=True)
class Column:
    """One column as stored, with each cell's row in the file, and the file's decimal mark."""

    file: str
    name: str
    cells: pa.Array
    rows: Ints
    mark: str = "."

    def place(self, i: int) -> str:
        return f"{self.file}, column {self.name!r}, row {self.rows[i]}"

    def take(self, at: Ints) -> "Column":
        """These cells, and an empty one for each -1."""
        rows = self.rows[at] if len(self.rows) else at
        return replace(self, cells=self.cells.take(pa.array(at, mask=at < 0)), rows=rows)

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

    def text(self) -> np.ndarray:
        return self.strings().to_numpy(zero_copy_only=False)

    def identifiers(self) -> pd.Index:
        """The cells as IDs of participants, families or sites, in one spelling. A missing one is ""."""
        if pa.types.is_floating(self.cells.type):  # as text, Arrow would write a long one as 1.2e+10
            return canonical_ids(pd.Index(np.asarray(self.cells, dtype=float)))
        ids = pd.Index(self.strings().fill_null("").to_pandas(), dtype=str)
        return canonical_ids(ids) if ids.str.contains(r"\.0|e\+|[^ -~]").any() else ids  # most need no change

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

    def parse(self) -> tuple[Floats, dict[str, Ints]]:
        """The finite numbers, with NaN elsewhere; and where each other spelling stands, but blanks."""
        is_text, cells = self.cells.type in _TEXT, self.cells
        if is_text and self.mark == ",":  # swapped, so that a point, which groups thousands, fails the cast
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
        if is_text or (pa.types.is_primitive(cells.type) and not pa.types.is_temporal(cells.type)):
            with suppress(pa.ArrowInvalid):  # most columns hold nothing but plain numbers
                values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False, writable=True)
                if not np.isinf(values).any():
                    return values, {}
        encoded = self.strings().dictionary_encode(null_encoding="encode")
        text, which = encoded.dictionary, np.asarray(encoded.indices)  # each spelling is parsed once
        mark = self.mark if is_text else "."
        digits = pc.if_else(_is_number(text, mark), text, None)
        digits = pc.replace_substring_regex(digits, f"[{_OTHER_MARK[mark]}{_GAPS}]", "")
        digits = pc.replace_substring(pc.replace_substring(digits, mark, "."), "\u2212", "-")
        values = np.array(digits.cast(pa.float64()))
        others = np.flatnonzero(~np.isfinite(values) & np.asarray(text.is_valid()))
        values[others] = [_YES_OR_NO.get(word.lower(), np.nan) for word in text.take(others).to_pylist()]
        stray = np.flatnonzero(np.isin(which, others[np.isnan(values[others])]))
        found = pd.Series(stray).groupby(which[stray], sort=False).indices
        return values[which], {text[k].as_py(): stray[at] for k, at in found.items()}


def stack(columns: Sequence[Column]) -> Column:
    """Columns end to end. If they are stored unalike, it is as text in which numbers have decimal points."""
    alike = len({(column.cells.type, column.mark) for column in columns}) == 1
    cells = pa.concat_arrays([column.cells if alike else _with_points(column) for column in columns])
    file, rows = " or ".join(dict.fromkeys(c.file for c in columns)), [column.rows for column in columns]
    return Column(file, columns[0].name, cells, np.concatenate(rows), columns[0].mark if alike else ".")


def _with_points(column: Column) -> pa.Array:
    if column.mark == ".":
        return column.strings()
    return pc.coalesce(pa.array(column.parse()[0], from_pandas=True).cast(pa.string()), column.strings())


def equal_as_stored(values: Floats, number: float) -> Bools:
    """Where `values` are `number`, or what single precision makes of it: 6.4 is stored as 6.4000001."""
    with np.errstate(over="ignore"):
        return (values == number) | (values == float(np.float32(number)))


def decimal_mark(columns: Iterable[Column], semicolons: bool) -> str:
    """The decimal mark of one file, from the cells that are numbers under only one of the two."""
    columns = [column for column in columns if column.cells.type in _TEXT]
    if not semicolons and not any(_has(column, ",") for column in columns):
        return "."
    proofs, doubt = {".": "", ",": ""}, ""
    for column in (c for c in columns if any(_has(c, mark) for mark in proofs if not proofs[mark])):
        text = pc.utf8_trim_whitespace(column.cells)
        fits = {mark: _is_number(text, mark) for mark in proofs}
        for mark, other in _OTHER_MARK.items():
            proofs[mark] = proofs[mark] or _first(column, pc.and_not(fits[mark], fits[other]))
        marked = pc.match_substring_regex(text, "[.,]" if semicolons else ",")
        doubt = doubt or _first(column, pc.and_(pc.and_(*fits.values()), marked))
    if all(proofs.values()):
        raise DataError(f"Decimal marks are mixed: {proofs['.']}, but {proofs[',']}. Use one throughout.")
    if doubt and not any(proofs.values()):
        raise DataError(
            f"{doubt}, in which the mark could be decimal or could group thousands. "
            'Set `decimal: ","` or `decimal: "."` for this file.'
        )
    return "," if proofs[","] else "."


def _is_number(text: pa.Array, mark: str) -> pa.Array:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{_OTHER_MARK[mark]}{_GAPS}]\d{{3}})+)"
    pattern = rf"^[+\-\x{{2212}}]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"
    return pc.match_substring_regex(text, pattern)


def _has(column: Column, mark: str) -> bool:
    return mark.encode() in bytes(column.cells.buffers()[2] or b"")


def _first(column: Column, chosen: pa.Array) -> str:
    i = pc.index(chosen, True).as_py()
    return f"{column.place(i)} has {column.cells[i].as_py().strip()!r}" if i >= 0 else ""
