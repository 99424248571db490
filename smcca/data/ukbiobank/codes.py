"""What a UK Biobank field's codes and labels mean."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from smcca.arrays import Bools, Floats
from smcca.data.source import plain
from smcca.data.ukbiobank.catalogue import codings, fields

_NO_ANSWER = ("-1", "-3", "-121", "-313", "-818", "-997")  # the last is a redacted coordinate
_NO_ANSWER_LABELS = ("do not know", "prefer not to answer", "not applicable")
_SMALL_AMOUNTS = {"-10": 0.5, "-7": 0.0}  # less than one; none of the above
_SIGNED = (0, 1317)  # codings of amounts that may be negative: plain measurements, and scanner positions
_RENUMBERED = (100271, 100305, 100658)  # categories to which FUNPACK gives each other's codes
_TREES = (19, 87, 240, 259)  # ICD-10, ICD-9, OPCS-4 and OPCS-3, in which a code starts with its parent's


@dataclass(frozen=True)
class Coding:
    """Codes are spelled as text, such as "-3" or "I639". The default is that of a column with none."""

    categorical: bool = False
    multiple: bool = False
    tree: bool = False
    signed: bool | None = True  # None for a field newer than the catalogue
    labels: dict[str, str] = field(default_factory=dict)  # in the order of the scale
    values: dict[str, float] = field(default_factory=dict)  # amounts, or places on the scale
    no_answer: frozenset[str] = frozenset()  # codes, and labels in their `plain` form
    none: frozenset[str] = frozenset()  # "none of the above", among multiple answers

    @property
    def is_scale(self) -> bool:
        return self.categorical and bool(self.values)

    def amount_code(self, label: str) -> float | None:
        """The code of a label that stands among amounts, NaN for no answer, or None if it is unknown."""
        if plain(label) in self.no_answer:
            return np.nan
        halves = (float(code) for code, amount in self.values.items() if amount == 0.5)
        return next(halves, None) if plain(label).startswith("less than") else None

    def decode(self, values: Floats) -> tuple[Bools, Bools]:
        """Put amounts in place of their codes, and NaN for other codes. Returns where each was done."""
        known = [float(code) for code in [*self.no_answer, *self.values] if code[-1].isdigit()]
        if self.signed is None and not np.isin(values[values < 0], known).all():
            known = []  # it looks signed
        special = np.isin(values, known) | ((values < 0) & (self.signed is False))
        values[special] = [self.values.get(f"{code:g}", np.nan) for code in values[special]]
        return special & ~np.isnan(values), special & np.isnan(values)


@cache
def coding_of(number: int | None, recoded: bool = False) -> Coding:
    """A field's coding. In a file that is `recoded`, a scale's numbers are its values already."""
    if number is None:
        return Coding()
    about = fields().get(number)
    if about is None:
        return Coding(signed=None, values=_SMALL_AMOUNTS, no_answer=frozenset(_NO_ANSWER + _NO_ANSWER_LABELS))
    listed = codings().get(about.coding, {})
    labels = {code: label for code, (_, label) in listed.items() if label}
    values = {code: float(value) for code, (value, _) in listed.items() if value[-1:].isdigit()}
    no_answer = {code for code, (value, _) in listed.items() if value == "NA"}
    if about.categorical and not labels:
        no_answer |= set(_NO_ANSWER)
    if recoded and about.categorical and values:
        return Coding(signed=False)
    none = {code for code, (value, _) in listed.items() if value == "none"}
    if recoded and none and "0" not in labels:
        none.add("0")
    return Coding(
        about.categorical,
        about.multiple,
        about.coding in _TREES,
        about.coding in _SIGNED,
        {} if recoded and about.coding in _RENUMBERED else labels,
        values,
        frozenset([*no_answer, *_NO_ANSWER_LABELS]),
        frozenset(none),
    )
