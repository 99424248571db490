"""What a UK Biobank field's labels and special codes mean."""

import numpy as np

from smcca.arrays import Floats
from smcca.data.source import plain
from smcca.data.ukbiobank.catalogue import Coding, codings, fields

_NO_ANSWER = (-1.0, -3.0, -121.0, -818.0, -997.0)  # the last is a redacted coordinate
_NONE_OF_THE_ABOVE = -7.0
_LESS_THAN_ONE = -10.0

# The Showcase's labels, by coding.
_LABELS: dict[int, dict[float, str]] = {
    9: {0: "Female", 1: "Male"},
    90: {0: "Never", 1: "Previous", 2: "Current"},
    96: {1: "Extremely dislike", 5: "Neither like nor dislike", 9: "Extremely like", -121: "Never tried"},
    1001: {
        1: "White",
        1001: "British",
        1002: "Irish",
        1003: "Any other white background",
        2: "Mixed",
        2001: "White and Black Caribbean",
        2002: "White and Black African",
        2003: "White and Asian",
        2004: "Any other mixed background",
        3: "Asian or Asian British",
        3001: "Indian",
        3002: "Pakistani",
        3003: "Bangladeshi",
        3004: "Any other Asian background",
        4: "Black or Black British",
        4001: "Caribbean",
        4002: "African",
        4003: "Any other Black background",
        5: "Chinese",
        6: "Other ethnic group",
    },
    100294: {
        1: "Less than 18,000",
        2: "18,000 to 30,999",
        3: "31,000 to 51,999",
        4: "52,000 to 100,000",
        5: "Greater than 100,000",
    },
    100402: {
        1: "Daily or almost daily",
        2: "Three or four times a week",
        3: "Once or twice a week",
        4: "One to three times a month",
        5: "Special occasions only",
        6: "Never",
    },
}
_NO_ANSWER_LABELS = {"prefer not to answer": -3.0, "do not know": -1.0, "do not wish to answer": -818.0}
_SMALL_AMOUNT_LABELS = ("one", "a year", "once a week", "an hour a day", "one mile", "one a day")


def labels_of(field: int) -> dict[float, str]:
    """Code -> label, where known."""
    return _LABELS.get(fields()[field].coding, {}) if field in fields() else {}


def codes_of_labels(field: int) -> dict[str, float]:
    """Label, in its `plain` form -> code, for the labels that an export may hold in place of codes."""
    no_answer = _coding(field).no_answer
    return (
        {label: code if code in no_answer else np.nan for label, code in _NO_ANSWER_LABELS.items()}
        | {f"less than {amount}": _LESS_THAN_ONE for amount in _SMALL_AMOUNT_LABELS}
        | {"none of the above": _NONE_OF_THE_ABOVE}
        | {plain(label): code for code, label in labels_of(field).items()}
    )


def _coding(field: int) -> Coding:
    """A field newer than the catalogue, or a coding that it lacks, gets the usual codes."""
    number = fields()[field].coding if field in fields() else None
    if number == 0:
        return Coding((), {})
    listed = codings().get(number or 0, Coding(_NO_ANSWER, {_LESS_THAN_ONE: 0.5}))
    return Coding(listed.no_answer, {_NONE_OF_THE_ABOVE: 0.0} | listed.amounts)


def coding_of(field: int, values: Floats) -> Coding:
    """The special codes in a column. A field newer than the catalogue has none if it looks signed."""
    if field not in fields():
        negative = values[values < 0]
        if not np.isin(negative, [*_NO_ANSWER, _NONE_OF_THE_ABOVE, _LESS_THAN_ONE]).all():
            return Coding((), {})
    return _coding(field)
