"""Each export tool spells a column's field, instance and array index in its own way."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from smcca.data.source import plain
from smcca.data.ukbiobank.catalogue import fields, fields_by_title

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
_BARE_NUMBER = re.compile(r"p(\d+)(?:_i(\d+))?(?:_a(\d+))?")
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
            return [FieldColumn(*map(int, found.groups("0")))]
    if (bare or " | instance " in name) and (found := _TITLE.fullmatch(name)):
        instance, array = int(found[2] or 0), int(found[3] or 0)
        return [FieldColumn(field, instance, array) for field in fields_by_title().get(found[1], [])]
    return []


def parse_header(header: Sequence[str], id_column: str, asked: Collection[int]) -> list[list[FieldColumn]]:
    """Parse every name. `asked` are the fields that a params file wants from this table.

    Any study might call a column `p31` or `Sex`. So such a name is a field only if that field is asked for,
    or if it is how the Research Analysis Platform would write it and the rest of the header agrees.
    """
    sure = [parse_name(name, bare=False) for name in header]
    titled = plain(id_column) == "participant id"
    if not (asked or titled or plain(id_column) in ID_COLUMNS):
        return sure
    bare = {j: parse_name(name) for j, name in enumerate(header) if not sure[j]}
    numbered = {j for j, found in bare.items() if found and _BARE_NUMBER.fullmatch(plain(header[j]))}
    fitting = {
        j: once
        for j, found in bare.items()
        if (titled or j in numbered)
        and (once := [c for c in found if c.field in fields() and not fields()[c.field].instanced])
    }
    half = max(len(header) / 2, _MIN_BARE_TITLES) if titled else len(numbered) / 2
    export = any(sure) or len(fitting) > half or any(c.field in asked for f in bare.values() for c in f)
    for j, found in bare.items():
        sure[j] = [column for column in found if column.field in asked] or fitting.get(j, []) * export
    return sure
