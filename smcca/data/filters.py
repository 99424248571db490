"""Filters: which participants stay, and which of their rows each part of a study takes."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from smcca.arrays import Bools, Ints
from smcca.data.cells import as_number, equal_as_stored
from smcca.data.header import is_pattern, matches
from smcca.data.ledger import Ledger
from smcca.data.participants import Participants, Rows
from smcca.data.parts import Part
from smcca.data.spec import Condition, FilterSpec
from smcca.data.variables import Decoder
from smcca.display import SMALLEST_COUNT
from smcca.errors import DataError
from smcca.words import series

_FEW_LEVELS = 20


def apply_filters(parts: Collection[Part], people: Participants, ledger: Ledger) -> None:
    """Apply the study's filters in order.

    On a table from which a block would otherwise take several rows a person, a filter chooses rows. On any
    other it chooses participants. A part that has `filters` of its own takes the rows that those choose.
    """
    read = {table for part in parts if part.enrols and not part.conditions for table in part.tables}
    long = {table for table in read if pd.Index(table.who[people.kept[table.who]]).has_duplicates}
    for part, condition in ((part, part.spec) for part in parts if isinstance(part.spec, FilterSpec)):
        if not part.conditions and any(v.table in long for v in [*part.flat(), *part.elsewhere]):
            passed, failed, said = _choose_rows(part, condition, ledger)
        else:
            rows = rows_of(part, people, ledger)
            decoder = Decoder(part.book, part.flat()[0], rows.columns(part.flat()))
            meets, said = _meets(condition, decoder, rows.who, ledger)
            passed, failed = [rows.who[meets]], [rows.who[~meets]]
        only_drops = condition.drop and not (condition.keep or _is_bounded(condition))
        reason = f"Did not meet the filter: {said}"
        people.keep(~people.among(failed) if only_drops else people.among(passed), reason, ledger)
        if not people.kept.any():
            files = series(table.name for table in part.tables)
            raise DataError(f"Nobody is left. {reason}. Check `filters` against {files}.")


def _choose_rows(part: Part, condition: Condition, ledger: Ledger) -> tuple[list[Ints], list[Ints], str]:
    """For each table, those who have a row left and those who lose their last; and a description."""
    passed, failed, said = [], [], []
    for variable in [*part.flat(), *part.elsewhere]:
        table = variable.table
        meets, text = _meets(condition, Decoder(part.book, variable, variable.columns), table.who, ledger)
        if not meets.any():
            raise DataError(
                f"No row of {table.name} meets the filter on {condition.column}. Check it, or give the "
                "parts that read this file `filters` of their own."
            )
        passed.append(table.who[table.chosen & meets])
        failed.append(np.setdiff1d(table.who[table.chosen], passed[-1]))
        said.append(text)
        table.chosen &= meets
    return passed, failed, said[0]


def rows_of(part: Part, people: Participants, ledger: Ledger) -> Rows:
    """The part's rows, of the participants who remain."""
    taken = {table: people.kept[table.who] for table in part.tables}
    for condition, variable in part.conditions:
        table = variable.table
        meets, said = _meets(condition, Decoder(part.book, variable, variable.columns), table.who, ledger)
        ledger.add(part.short, "rows", (taken[table] & ~meets).sum(), f"Not among those in which {said}")
        taken[table] &= meets
    for table in () if part.conditions else part.tables:
        passed_over = (taken[table] & ~table.chosen).sum() * part.enrols
        ledger.add(part.short, "rows", passed_over, "Not at the visit that the filters choose")
        taken[table] &= table.chosen
    if part.enrols and part.conditions and not all(rows.any() for rows in taken.values()):
        raise DataError(f"The `filters` of {part.name} leave no row. Check their values against its table.")
    positions = {table: np.flatnonzero(rows) for table, rows in taken.items()}
    return Rows(part.name, positions, repeats=not part.has_variables)


def _meets(condition: Condition, decoder: Decoder, who: Ints, ledger: Ledger) -> tuple[Bools, str]:
    """Which cells meet the condition, and its description, in which no value picks out a few people."""
    name, is_coded = decoder.variable.label or decoder.variable.name, decoder.coding.categorical
    (rows, codes), n_people = decoder.answers(), len(pd.unique(who))
    identifies = not is_coded and len(codes.categories) > max(n_people / 10, _FEW_LEVELS)
    meets, said = np.ones(len(who), bool), []
    if _is_bounded(condition):
        meets &= _within(condition, decoder)
        numbers = np.array([as_number(code) or 0 for code in codes.categories])
        is_an_id = identifies and len(numbers) > n_people / 2 and not (numbers % 1).any()
        is_rare = condition.min == condition.max and 0 < len(pd.unique(who[meets])) < SMALLEST_COUNT
        bounds = {"at least": condition.min, "at most": condition.max}
        said = [f"{word} {bound:.15g}" for word, bound in bounds.items() if bound is not None]
        said = ["within a range"] if is_an_id or is_rare else said
    for listed, keeps in ((condition.keep, True), (condition.drop, False)):
        has, shown = np.zeros(len(who), bool), not identifies
        for value in listed:
            has[at := rows[codes.isin(_codes_for(decoder, value, codes.categories))]] = True
            shown &= len(pd.unique(who[at])) >= SMALLEST_COUNT
            if not len(at):
                few = is_coded or len(codes.categories) <= min(_FEW_LEVELS, len(who) / 2)
                ledger.notices.append(
                    f"A filter on {name} lists {value if few else 'a value'}, which nobody has."
                )
        if listed:
            meets &= has == keeps
            said.append("not " * (not keeps) + (" or ".join(listed) if shown else "one of those listed"))
    if not said:
        meets = np.isin(np.arange(len(who)), rows[~decoder.is_missing(codes)])
    return meets, f"{name} is {' and '.join(said) or 'recorded'}"


def _is_bounded(condition: Condition) -> bool:
    return condition.min is not None or condition.max is not None


def _within(condition: Condition, decoder: Decoder) -> Bools:
    low = -np.inf if condition.min is None else condition.min
    high = np.inf if condition.max is None else condition.max
    scale = decoder.coding.values.items() if decoder.coding.is_scale else ()
    if decoder.coding.multiple or any((low <= float(c) <= high) != (low <= v <= high) for c, v in scale):
        raise DataError(
            f"The codes of UK Biobank field {decoder.variable.field} are not amounts, so `min` and `max` are "
            "unclear. List codes or labels under `keep` or `drop`."
        )
    values = decoder.amounts()
    return ((low <= values) & (values <= high)) | equal_as_stored(values, low) | equal_as_stored(values, high)


def _codes_for(decoder: Decoder, value: str, present: pd.Index) -> list[str]:
    """The codes that a listed value stands for. In ICD-10 and the like, a code covers those under it."""
    code, coding = decoder.code(value), decoder.coding
    if coding.tree or (is_pattern(value) and code not in present):
        return [each for each in present if matches(code + "*" * coding.tree, each)]
    has_labels = all(as_number(each) is None for each in present)
    if coding.categorical and not coding.labels and len(present) and (as_number(code) is None) != has_labels:
        raise DataError(
            f"The filter on {decoder.variable.name} lists {value!r}, and smcca cannot match this field's "
            "labels to its codes. List its answers as the file has them."
        )
    return [code]
