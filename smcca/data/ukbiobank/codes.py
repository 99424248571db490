"""What a UK Biobank field is, and what its codes mean. The tables beside this file carry their credit."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from smcca.arrays import Floats
from smcca.data.cells import meaning, plain

_NO_ANSWER = ("-1", "-3", "-121", "-313", "-818", "-997")  # the last is a redacted coordinate
_NO_ANSWER_LABELS = ("do not know", "prefer not to answer", "do not wish to answer", "not applicable")
_SMALL_AMOUNTS = {"-10": 0.5, "-7": 0.0}  # less than one; none of the above
_SIGNED = (0, 1317)  # codings of amounts that may be negative: plain measurements, and scanner positions
_RENUMBERED = (100271, 100305, 100658)  # categories to which FUNPACK gives each other's codes
_TREES = (19, 87, 240, 259)  # ICD-10, ICD-9, OPCS-4 and OPCS-3, in which a code starts with its parent's


class Field(NamedTuple):
    title: str
    coding: int  # 0 for a plain measurement, in which a negative value is a value
    categorical: bool
    multiple: bool  # a participant may give several answers
    instanced: bool


@cache
def _records(name: str) -> list[list[str]]:
    lines = Path(__file__).with_name(name).read_text("utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


@cache
def fields() -> dict[int, Field]:
    return {
        int(number): Field(title, int(coding), kind != "A", kind == "M", instanced == "1")
        for number, coding, kind, instanced, title in _records("fields.tsv")
    }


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

    def spell(self, text: str, mark: str = ".") -> str:
        """A code in one spelling. ICD-10's I63.9, or its label "I63.9 Cerebral infarction", is I639."""
        return text.partition(" ")[0].replace(".", "").upper() if self.tree else meaning(text, mark)

    def amount_code(self, label: str) -> float | None:
        """The code of a label that stands among amounts, NaN for no answer, or None if it is unknown."""
        if plain(label) in self.no_answer:
            return np.nan
        halves = (float(code) for code, amount in self.values.items() if amount == 0.5)
        return next(halves, None) if plain(label).startswith("less than") else None

    def decode(self, values: Floats) -> tuple[int, int]:
        """Put amounts in place of their codes, and NaN for other codes. Returns how often each was done."""
        known = [float(code) for code in [*self.no_answer, *self.values] if code[-1].isdigit()]
        lowest = np.fmin.reduce(values, initial=0)  # it settles most columns
        if self.signed is None and not (lowest in [0, *known] and np.isin(values[values < 0], known).all()):
            return 0, 0  # it looks signed
        special = np.flatnonzero(np.isin(values, known) | ((values < 0) & (self.signed is False)))
        values[special] = [self.values.get(f"{code:g}", np.nan) for code in values[special]]
        unanswered = int(np.isnan(values[special]).sum())
        return len(special) - unanswered, unanswered


@cache
def coding_of(number: int | None, recoded: bool = False) -> Coding:
    """A field's coding. In a file that is `recoded`, a scale's numbers are its values already."""
    if number is None:
        return Coding()
    about = fields().get(number)
    if about is None:
        return Coding(signed=None, values=_SMALL_AMOUNTS, no_answer=frozenset(_NO_ANSWER + _NO_ANSWER_LABELS))
    wanted = str(about.coding)
    listed = [record[1:] for record in _records("codings.tsv") if record[0] == wanted]
    labels = {code: label for code, _, label in listed if label}
    values = {code: float(value) for code, value, _ in listed if value[-1:].isdigit()}
    no_answer = [code for code, value, _ in listed if value == "NA"]
    no_answer += _NO_ANSWER if about.categorical and not labels else []
    if recoded and about.categorical and values:
        return Coding(signed=False)
    none = [code for code, value, _ in listed if value == "none"]
    none += ["0"] if recoded and none and "0" not in labels else []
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
