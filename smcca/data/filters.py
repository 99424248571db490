"""Filters: which participants stay, and which of their rows each part of a study takes."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from smcca.arrays import Bools
from smcca.data.cells import Column, equal_as_stored
from smcca.data.keyed import Keyed, Rows
from smcca.data.ledger import Ledger
from smcca.data.parts import Part
from smcca.data.selection import Header, Variable, is_pattern, matches
from smcca.data.source import as_number
from smcca.data.spec import ColumnsSpec, Condition, ConfoundsSpec, FilterSpec
from smcca.data.variables import Decoder
from smcca.display import SMALLEST_COUNT
from smcca.errors import DataError

_FEW_LEVELS = 20


class Filters:
    """Applies the study's filters in order, starting from the participants `ids`.

    On a table from which a block would otherwise take several rows a person, a filter chooses rows. On any
    other it chooses participants. A part that has `filters` of its own takes the rows that those choose.
    """

    def __init__(
        self,
        parts: Collection[Part],
        tables: Mapping[Header, Keyed],
        ids: pd.Index,
        decoder: Callable[[Part], Decoder],
        ledger: Ledger,
    ) -> None:
        self.tables, self.ids, self._decoder, self._ledger = tables, ids, decoder, ledger
        self._chosen = {header: table.ids.isin(ids) for header, table in tables.items()}
        read = {header for part in parts if part.enrols and not part.conditions for header in part.headers}
        long = {header for header in read if tables[header].ids[self._chosen[header]].has_duplicates}
        for part in parts:
            if isinstance(part.spec, FilterSpec):
                variables = [*part.flat(), *part.elsewhere]
                if not part.conditions and any(variable.header in long for variable in variables):
                    passed, failed, said = self._choose_rows(part, part.spec, variables)
                else:
                    rows = self.rows(part)
                    meets, said = self._meets(
                        part, part.spec, variables[0], rows.columns(part.flat()), rows.ids
                    )
                    passed, failed = rows.ids[meets], rows.ids[~meets]
                only_drops = part.spec.drop and not (part.spec.keep or _is_bounded(part.spec))
                remaining = self.ids[~self.ids.isin(failed) if only_drops else self.ids.isin(passed)]
                reason = f"Did not meet the filter: {said}"
                if remaining.empty:
                    file = variables[0].header.source.name
                    raise DataError(f"Nobody is left. {reason}. Check `filters` against {file}.")
                ledger.add("all", "participants", len(self.ids) - len(remaining), reason)
                self.ids = remaining

    def rows(self, part: Part) -> Rows:
        """The part's rows, of the participants who remain."""
        taken = {header: self.tables[header].ids.isin(self.ids) for header in part.headers}
        for condition, variable in part.conditions:
            table, before = self.tables[variable.header], taken[variable.header]
            meets, said = self._meets(part, condition, variable, table.of(variable), table.ids)
            self._ledger.add(part.short, "rows", (before & ~meets).sum(), f"Not among those in which {said}")
            taken[variable.header] = before & meets
        for header in () if part.conditions else part.headers:
            if part.enrols:
                passed_over = (taken[header] & ~self._chosen[header]).sum()
                self._ledger.add(part.short, "rows", passed_over, "Not at the visit that the filters choose")
            taken[header] &= self._chosen[header]
        if part.enrols and part.conditions and not all(rows.any() for rows in taken.values()):
            raise DataError(
                f"The `filters` of {part.name} leave no row. Check their values against its table."
            )
        return Rows(part.name, self.tables, taken, not isinstance(part.spec, ColumnsSpec | ConfoundsSpec))

    def _choose_rows(
        self, part: Part, condition: Condition, variables: Sequence[Variable]
    ) -> tuple[list[str], list[str], str]:
        """Those who have a row left in some table, those who lose their last in one, and a description."""
        passed, failed, said = [], [], []
        for variable in variables:
            table, before = self.tables[variable.header], self._chosen[variable.header]
            meets, text = self._meets(part, condition, variable, table.of(variable), table.ids)
            if not meets.any():
                raise DataError(
                    f"No row of {variable.header.source.name} meets the filter on {condition.column}. Check "
                    "it, or give the parts that read this file `filters` of their own."
                )
            self._chosen[variable.header] = before & meets
            passed += table.ids[before & meets].tolist()
            failed += table.ids[before].difference(table.ids[before & meets]).tolist()
            said.append(text)
        return passed, failed, said[0]

    def _meets(
        self, part: Part, condition: Condition, variable: Variable, columns: Sequence[Column], ids: pd.Index
    ) -> tuple[Bools, str]:
        """Which cells meet the condition, and its description, in which no value picks out a few people."""
        decoder, name = self._decoder(part), variable.label or variable.name
        rows, codes = decoder.answers(variable, columns)
        is_coded = decoder.coding(variable).categorical
        identifies = not is_coded and len(codes.categories) > max(ids.nunique() / 10, _FEW_LEVELS)
        meets, said = np.ones(len(ids), bool), []
        if _is_bounded(condition):
            meets &= _within(condition, decoder, variable, columns)
            numbers = np.array([as_number(code) or 0 for code in codes.categories])
            if (len(numbers) > ids.nunique() / 2 and identifies and not (numbers % 1).any()) or (
                0 < ids[meets].nunique() < SMALLEST_COUNT and condition.min == condition.max
            ):
                said.append("within a range")
            else:
                bounds = {"at least": condition.min, "at most": condition.max}
                said += [f"{word} {bound:.15g}" for word, bound in bounds.items() if bound is not None]
        for listed, keeps in ((condition.keep, True), (condition.drop, False)):
            has, shown = np.zeros(len(ids), bool), not identifies
            for value in listed:
                at = rows[codes.isin(_codes_for(decoder, variable, value, codes.categories))]
                has[at] = True
                shown &= ids[at].nunique() >= SMALLEST_COUNT
                if not len(at):
                    few = is_coded or len(codes.categories) <= min(_FEW_LEVELS, len(ids) / 2)
                    self._ledger.notices.append(
                        f"A filter on {name} lists {value if few else 'a value'}, which nobody has."
                    )
            if listed:
                meets &= has == keeps
                said.append("not " * (not keeps) + (" or ".join(listed) if shown else "one of those listed"))
        if not said:
            meets = np.isin(np.arange(len(ids)), rows[~decoder.is_missing(variable, codes)])
        return meets, f"{name} is {' and '.join(said) or 'recorded'}"


def _is_bounded(condition: Condition) -> bool:
    return condition.min is not None or condition.max is not None


def _within(condition: Condition, decoder: Decoder, variable: Variable, columns: Sequence[Column]) -> Bools:
    low = -np.inf if condition.min is None else condition.min
    high = np.inf if condition.max is None else condition.max
    coding = decoder.coding(variable)
    scale = coding.values.items() if coding.is_scale else ()
    if coding.multiple or any(
        (low <= float(code) <= high) != (low <= place <= high) for code, place in scale
    ):
        raise DataError(
            f"The codes of UK Biobank field {variable.field} are not amounts, so `min` and `max` are "
            "unclear. List codes or labels under `keep` or `drop`."
        )
    values = decoder.amounts(variable, columns)
    return ((values >= low) | equal_as_stored(values, low)) & (
        (values <= high) | equal_as_stored(values, high)
    )


def _codes_for(decoder: Decoder, variable: Variable, value: str, present: pd.Index) -> list[str]:
    """The codes that a listed value stands for. In ICD-10 and the like, a code covers those under it."""
    code, coding = decoder.code(variable, value), decoder.coding(variable)
    if coding.tree or (is_pattern(value) and code not in present):
        return [each for each in present if matches(code + "*" * coding.tree, each)]
    mismatched = len(present) and (as_number(code) is None) != all(
        as_number(each) is None for each in present
    )
    if coding.categorical and not coding.labels and mismatched:
        raise DataError(
            f"The filter on {variable.name} lists {value!r}, and smcca cannot match this field's labels to "
            "its codes. List its answers as the file has them."
        )
    return [code]
