"""Each export tool spells a column's field, instance and array index in its own way."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from smcca.data.cells import plain
from smcca.data.ukbiobank.codes import fields

ID_COLUMNS = ("eid", "f.eid", "n_eid", "participant.eid", "participant id")
_SPELLINGS = (
    re.compile(r"(\d+)-(\d+)\.(\d+)"),  # ukbconv csv and tsv, FUNPACK
    re.compile(r"(?:f\.|x)(\d+)\.(\d+)\.(\d+)"),  # ukbconv r; R's read.csv
    re.compile(r"(?:n_|s_|ts_|.+_f)(\d+)_(\d+)_(\d+)"),  # Stata and SAS; ukbtools
    re.compile(r"participant\.p(\d+)(?:_i(\d+))?(?:_a(\d+))?"),  # dx extract_dataset
    re.compile(r"p(\d+)_i(\d+)(?:_a(\d+))?"),  # Table Exporter
)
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
    """What a `plain` name may stand for: one field, or several if it is a title that they share.

    Without `bare`, names such as `p31` and `sex` are not taken for fields, as any study might use them.
    """
    for spelling in (*_SPELLINGS, _BARE_NUMBER) if bare else _SPELLINGS:
        if found := spelling.fullmatch(name):
            return [FieldColumn(*map(int, found.groups("0")))]
    if (bare or " | instance " in name) and (found := _TITLE.fullmatch(name)):
        return [FieldColumn(f, int(found[2] or 0), int(found[3] or 0)) for f in _titles().get(found[1], [])]
    return []


def parse_header(names: Sequence[str], id_column: str, asked: Collection[int]) -> list[list[FieldColumn]]:
    """Parse every `plain` name. `asked` are the fields that a params file wants from this table.

    Any study might call a column `p31` or `sex`. So such a name is a field only if that field is asked for,
    or if it is how the Research Analysis Platform would write it and the rest of the header agrees.
    """
    sure, titled = [parse_name(name, bare=False) for name in names], id_column == "participant id"
    in_doubt = asked or id_column in ID_COLUMNS
    bare = {j: parse_name(name) for j, name in enumerate(names) if in_doubt and not sure[j]}
    alike = [j for j in bare if titled or _BARE_NUMBER.fullmatch(names[j])]
    once = {j: [c for c in bare[j] if c.field in fields() and not fields()[c.field].instanced] for j in alike}
    half = max(len(names) / 2, _MIN_BARE_TITLES) if titled else len(alike) / 2
    wanted = {j: [column for column in found if column.field in asked] for j, found in bare.items()}
    is_export = any(sure) or any(wanted.values()) or sum(map(bool, once.values())) > half
    for j in bare:
        sure[j] = wanted[j] or once.get(j, []) * is_export
    return sure


@cache
def _titles() -> dict[str, list[int]]:
    """Some titles belong to several fields, such as albumin by NMR and by blood biochemistry."""
    found: dict[str, list[int]] = {}
    for number, field in fields().items():
        found.setdefault(plain(field.title), []).append(number)
    return found
