"""What the UK Biobank Showcase says of each field. The two tables beside this file carry their credit."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from smcca.data.source import plain


@dataclass(frozen=True)
class Field:
    title: str
    coding: int  # 0 for a plain measurement, in which a negative value is a value
    categorical: bool
    multiple: bool  # a participant may give several answers
    instanced: bool


def _records(name: str) -> Iterator[list[str]]:
    for line in files(__package__).joinpath(name).read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            yield line.split("\t")


@cache
def fields() -> dict[int, Field]:
    return {
        int(number): Field(title, int(coding), kind != "A", kind == "M", instanced == "1")
        for number, coding, kind, instanced, title in _records("fields.tsv")
    }


@cache
def fields_by_title() -> dict[str, list[int]]:
    """Some titles belong to several fields, such as albumin by NMR and by blood biochemistry."""
    found: dict[str, list[int]] = {}
    for number, field in fields().items():
        found.setdefault(plain(field.title), []).append(number)
    return found


@cache
def codings() -> dict[int, dict[str, tuple[str, str]]]:
    """Coding -> code -> its value and label."""
    found: dict[int, dict[str, tuple[str, str]]] = {}
    for number, code, value, label in _records("codings.tsv"):
        found.setdefault(int(number), {})[code] = value, label
    return found
