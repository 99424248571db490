"""Each export tool spells a column's field, instance and array index in its own way."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from smcca.data.source import plain
from smcca.data.ukbiobank.catalogue import fields_by_title

ID_COLUMNS = ("eid", "f.eid", "n_eid", "participant.eid", "Participant ID")

_SPELLINGS = [
    re.compile(pattern)
    for pattern in (
        r"(\d+)-(\d+)\.(\d+)",  # ukbconv csv and tsv, FUNPACK
        r"(?:f\.|x)(\d+)\.(\d+)\.(\d+)",  # ukbconv r; R's read.csv
        r"(?:n|s|ts)_(\d+)_(\d+)_(\d+)",  # Stata and SAS
        r".+_f(\d+)_(\d+)_(\d+)",  # ukbtools
        r"participant\.p(\d+)(?:_i(\d+))?(?:_a(\d+))?",  # dx extract_dataset
        r"p(\d+)_i(\d+)(?:_a(\d+))?",  # Table Exporter
    )
]
_BARE_NUMBER = re.compile(r"p(\d+)()(?:_a(\d+))?")
_TITLE = re.compile(r"(.+?)(?: \| instance (\d+))?(?: \| array (\d+))?")
_MIN_BARE_TITLES = 5


class FieldColumn(NamedTuple):
    field: int
    instance: int
    array: int

    def __str__(self) -> str:
        return f"{self.field}-{self.instance}.{self.array}"


def parse_name(name: str, bare: bool = True) -> list[FieldColumn]:
    """What a column's name may stand for: one field, or several if it is a title that they share.

    Without `bare`, names such as `p31` and `Sex` are not taken for fields, as any study might use them.
    """
    name = plain(name)
    for spelling in [*_SPELLINGS, _BARE_NUMBER] if bare else _SPELLINGS:
        if found := spelling.fullmatch(name):
            return [FieldColumn(*(int(part or 0) for part in found.groups()))]
    if (bare or " | instance " in name) and (found := _TITLE.fullmatch(name)):
        instance, array = int(found[2] or 0), int(found[3] or 0)
        return [FieldColumn(field, instance, array) for field in fields_by_title().get(found[1], [])]
    return []


def parse_header(header: Sequence[str], id_column: str, expected: bool) -> list[list[FieldColumn]]:
    """Parse every name. Bare ones count if an export is `expected`, or if the file is clearly one."""
    if expected or plain(id_column) in ID_COLUMNS:
        return [parse_name(name) for name in header]
    if plain(id_column) == "participant id":
        parsed = [parse_name(name) for name in header]
        if sum(map(bool, parsed)) >= max(len(header) / 2, _MIN_BARE_TITLES):
            return parsed
    return [parse_name(name, bare=False) for name in header]
