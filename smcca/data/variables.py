"""From a variable's cells to amounts, categories or answers, with codes for "missing" taken out."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from smcca.arrays import Floats, Ints
from smcca.data.cells import YES_OR_NO, Column, equal_as_stored
from smcca.data.ledger import Ledger
from smcca.data.selection import ByColumn, Variable
from smcca.data.sentinels import Suspects
from smcca.data.source import as_number, plain
from smcca.data.spec import BlockSpec, ColumnsSpec, ConfoundsSpec, SourceSpec, StudySpec
from smcca.data.ukbiobank.codes import Coding, coding_of
from smcca.errors import DataError
from smcca.limits import check_limit

_LIKE_A_NUMBER = re.compile(r"\W{0,3}\d|[-+]?inf", re.IGNORECASE)  # such as 12% or a date
_MOST_NUMBERED_CATEGORIES = 20
_MOST_FIXED_LEVELS = 20  # UK Biobank adds to its longer lists, such as that of centres
_BEYOND_A_LIMIT = re.compile(r"([<≤>≥])=?\s*(?:(-?[\d.,]+(?:e-?\d+)?)|[lu]?(?:lo[dq]|m?dl))", re.IGNORECASE)


def by_column(*settings: Sequence[str] | Mapping[str, Sequence[str]]) -> ByColumn[str]:
    """Settings such as `missing_codes`: each is one list, or a list per column."""
    tables = (each if isinstance(each, Mapping) else {"*": each} for each in settings)
    return ByColumn((key, code) for table in tables for key, codes in table.items() for code in codes)


def meaning(text: str, mark: str = ".") -> str:
    """One spelling for the ways of typing a value: 1.0 and yes are 1, and "Male." is "male"."""
    number = YES_OR_NO.get(word := plain(text), as_number(word.replace(mark, ".")))
    return word.removesuffix(".") if number is None else f"{number:.17g}".removesuffix(".0")


class Decoder:
    """Decodes the variables of one part of a study, and counts the cells that it changes."""

    def __init__(self, name: str, spec: SourceSpec, study: StudySpec, ledger: Ledger, suspects: Suspects):
        self.name, self.spec, self.ledger, self.suspects = name, spec, ledger, suspects
        self._recoded = study.recoded if spec.recoded is None else spec.recoded
        self._missing = by_column(study.missing_codes, spec.missing_codes)
        self._real, self._below = by_column(study.not_missing), by_column(study.below_limit)
        aliases = spec.names if isinstance(spec, ConfoundsSpec) else {}
        categorical = spec.categorical if isinstance(spec, ColumnsSpec | ConfoundsSpec) else []
        self._categorical = by_column({aliases.get(name, name): [name] for name in categorical})
        self._ordered = by_column({name: [name] for name in getattr(spec, "ordered", [])})
        self._levels = ByColumn((aliases.get(name, name), levels) for name, levels in study.levels.items())

    def coding(self, variable: Variable) -> Coding:
        return coding_of(variable.field, self._recoded)

    def is_declared(self, variable: Variable) -> bool:
        """Whether the params file says that it holds categories."""
        return bool(self._categorical.of(variable) or self._levels.of(variable) or self._ordered.of(variable))

    def read(self, variable: Variable, columns: Sequence[Column]) -> Floats | pd.Categorical | pd.DataFrame:
        """Amounts; or categories; or, where one may give several answers, an indicator for each."""
        coding, column = self.coding(variable), columns[0]
        declared = self.is_declared(variable)
        if coding.is_scale and not declared and not isinstance(self.spec, ConfoundsSpec):
            return self.amounts(variable, columns)
        if coding.multiple or (len(columns) > 1 and (coding.categorical or declared)):
            return self._indicators(variable, columns)
        # Parquet stores a pandas Categorical or an R factor as a dictionary.
        if declared or coding.categorical or pa.types.is_dictionary(column.cells.type):
            return self.categories(variable, column)
        if len(columns) > 1:
            return self.amounts(variable, columns)
        values, words = column.parse()
        if words and variable.field is None and self._holds_categories(variable, values, words):
            return self.categories(variable, column)
        return self._amounts(variable, column, values, words)

    def amounts(self, variable: Variable, columns: Sequence[Column]) -> Floats:
        """The variable as numbers: the mean of a participant's readings, if it has several."""
        if (coding := self.coding(variable)).is_scale:
            codes = (self._codes(variable, column) for column in columns)
            readings = [
                np.append([coding.values[c] for c in cs.categories], np.nan)[cs.codes] for cs in codes
            ]
        else:
            readings = [self._amounts(variable, column, *column.parse()) for column in columns]
        return readings[0] if len(readings) == 1 else pd.DataFrame(readings).mean().to_numpy()

    def categories(self, variable: Variable, column: Column) -> pd.Categorical:
        """Spellings that differ only in case, padding or a full stop are one level, in its commonest form."""
        codes, coding = self._codes(variable, column), self.coding(variable)
        stored = variable.header.source.level_names.get(column.name, {})
        names = {meaning(code): label for code, label in stored.items()} | coding.labels
        if self._recoded and not codes.categories.isin(list(coding.labels)).all():
            names = {}
        order = [*coding.labels, *sorted(codes.categories, key=lambda c: (as_number(c) or 0, c))]
        ordered = bool(self._ordered.of(variable))
        if levels := self._levels.of(variable):
            given = levels[0] if isinstance(levels[0], dict) else {level: level for level in levels[0]}
            order = [self.code(variable, code) for code in given]
            names = dict(zip(order, given.values(), strict=True))
            self._refuse_unlisted(
                column, codes, order, "is not among its `levels`. Add it there, or to `missing_codes`"
            )
        elif pa.types.is_dictionary(column.cells.type) and column.cells.type.ordered:
            order, ordered = [meaning(str(level)) for level in column.cells.dictionary.to_pylist()], True
        elif ordered and None in map(as_number, codes.categories):
            raise DataError(
                f"{variable.name} is `ordered`, but holds words. List them in order under `levels`."
            )
        spelt = pd.DataFrame({"code": codes, "text": column.spellings()}).astype(object).value_counts()
        for code, text in spelt.sort_index().sort_values(ascending=False, kind="stable").index:
            names.setdefault(code, text)
        present = set(codes.categories)
        shown = (names.get(code, code) for code in order if code in present or ordered)
        named = np.array([*(names[code] for code in codes.categories), None])[codes.codes]
        return pd.Categorical(
            named, list(dict.fromkeys(shown)), ordered and isinstance(self.spec, ColumnsSpec)
        )

    def identifiers(self, variable: Variable, column: Column) -> pd.Series:
        """The variable as text, spelled as IDs are."""
        return pd.Series(column.identifiers()).mask(self._codes(variable, column).isna())

    def answers(self, variable: Variable, columns: Sequence[Column]) -> tuple[Ints, pd.Categorical]:
        """Every answer's row, and its code. Those that mean no answer are kept."""
        rows, answers = zip(*(column.answers() for column in columns), strict=True)
        listed = replace(columns[0], cells=pa.concat_arrays(answers))
        return np.concatenate(rows), self._encode(variable, listed)

    def code(self, variable: Variable, text: str) -> str:
        """The code that a params file means by a value, a UK Biobank label, or the name of a level."""
        coding = self.coding(variable)
        named = [levels for levels in self._levels.of(variable) if isinstance(levels, dict)]
        if as_number(text) is None and not any(plain(text) in map(plain, levels) for levels in named):
            for code, label in (pair for names in [*named, coding.labels] for pair in names.items()):
                if plain(label) == plain(text):
                    return _in_tree(code) if coding.tree else meaning(code)
        return _in_tree(text) if coding.tree else meaning(text)

    def is_missing(self, variable: Variable, codes: pd.Categorical) -> np.ndarray:
        declared = {self.code(variable, code) for code in self._missing.of(variable)}
        return codes.isin(declared | self.coding(variable).no_answer)

    def blank(self, variable: Variable, values: Floats) -> None:
        """Make the numbers that are listed in `missing_codes` NaN."""
        for code in map(as_number, self._missing.of(variable)):
            if code is not None:
                values[coded := equal_as_stored(values, code)] = np.nan
                self.ledger.add(self.name, "cells", coded.sum(), "Listed in missing_codes")

    def look(self, variable: Variable, values: Floats) -> None:
        real = [number for number in map(as_number, self._real.of(variable)) if number is not None]
        real += range(-9, 10) if variable.field else []  # the Showcase lists the codes that a field has
        self.suspects.look(
            str(variable.field) if len(variable.positions) > 1 else variable.name, values, real
        )

    def _encode(self, variable: Variable, column: Column) -> pd.Categorical:
        coding, text = self.coding(variable), column.spellings()
        spellings = text.categories.tolist()
        codes = [_in_tree(each) if coding.tree else meaning(each, column.mark) for each in spellings]
        labelled = {plain(label): meaning(code) for code, label in coding.labels.items()}
        if any(as_number(each) is None and plain(each) in labelled for each in spellings):
            codes = [labelled.get(plain(each), code) for each, code in zip(spellings, codes, strict=True)]
        elif self._levels.of(variable):  # the file may hold the levels' names already
            codes = [self.code(variable, each) for each in codes]
        at, distinct = pd.factorize(pd.Index([code or None for code in codes], dtype=object))
        return pd.Categorical.from_codes(at[text.codes], distinct)

    def _codes(self, variable: Variable, column: Column) -> pd.Categorical:
        """Each cell's code, or NaN for no answer."""
        codes, coding = self._encode(variable, column), self.coding(variable)
        codes[coded := self.is_missing(variable, codes)] = np.nan
        self.ledger.add(self.name, "cells", coded.sum(), "A code for missing or for no answer")
        codes = codes.remove_unused_categories()
        if coding.is_scale or (0 < len(coding.labels) <= _MOST_FIXED_LEVELS and not self._recoded):
            why = (
                f"is not among the codes of UK Biobank field {variable.field}. If the file was recoded, as "
                "by FUNPACK, set `recoded: true`; if it means missing, add it to `missing_codes`"
            )
            self._refuse_unlisted(column, codes, [*coding.values, *map(meaning, coding.labels)], why)
        return codes

    def _refuse_unlisted(self, column: Column, codes: pd.Categorical, listed: list[str], why: str) -> None:
        if (unlisted := np.flatnonzero(codes.notna() & ~codes.isin(listed))).size:
            raise DataError(f"{column.place(unlisted[0])}: {column.text()[unlisted[0]]!r} {why}.")

    def _indicators(self, variable: Variable, columns: Sequence[Column]) -> pd.DataFrame:
        """1 for an answer that was given, and 0 for the others unless part of the question was declined."""
        (rows, codes), coding = self.answers(variable, columns), self.coding(variable)
        unanswered = self.is_missing(variable, codes)
        self.ledger.add(self.name, "cells", unanswered.sum(), "A code for missing or for no answer")
        given = ~unanswered & ~codes.isin(coding.none)
        levels = sorted(codes[given].unique(), key=lambda code: (as_number(code) or 0, code))
        check_limit("cells", len(levels) * len(columns[0].rows))
        table = np.full((len(columns[0].rows), len(levels)), np.nan, order="F")
        table[np.setdiff1d(rows, rows[unanswered])] = 0
        table[rows[given], codes[given].set_categories(levels).codes] = 1
        return pd.DataFrame(table, columns=[coding.labels.get(code, code) for code in levels], copy=False)

    def _holds_categories(self, variable: Variable, values: Floats, words: Mapping[str, Ints]) -> bool:
        """Whether the text in a column is its substance, rather than a mistake among numbers."""
        known = {meaning(code) for code in [*self._missing.of(variable), *self._below.of(variable)]}
        numbers = np.isfinite(values) & ~np.isin(values, [as_number(code) or np.nan for code in known])
        left = [word for word in words if meaning(word) not in known]
        numbered = sum(bool(_LIKE_A_NUMBER.match(word)) for word in left)
        left = [word for word in left if not _BEYOND_A_LIMIT.fullmatch(word)]
        if isinstance(self.spec, BlockSpec):
            return bool(left) and not (numbered or numbers.any())
        return sum(len(words[word]) for word in left) >= max(numbers.sum(), 1) and (
            numbered <= _MOST_NUMBERED_CATEGORIES
        )

    def _amounts(
        self, variable: Variable, column: Column, values: Floats, words: Mapping[str, Ints]
    ) -> Floats:
        coding = self.coding(variable)
        limits: list[tuple[int, float | None, Ints]] = []  # each one's side and bound, and its cells
        below = [plain(code) for code in self._below.of(variable)]
        for word, at in words.items():
            if meaning(word) in map(meaning, self._missing.of(variable)):
                self.ledger.add(self.name, "cells", len(at), "Listed in missing_codes")
            elif (code := coding.amount_code(word)) is not None:
                values[at] = code
                self.ledger.add(
                    self.name, "cells", len(at) * np.isnan(code), "A UK Biobank code for no answer"
                )
            elif plain(word) in below:
                limits.append((-1, None, at))
            elif found := _BEYOND_A_LIMIT.fullmatch(word):
                bound = as_number((found[2] or "").replace(column.mark, "."))
                limits.append((-1 if found[1] in "<≤" else 1, bound, at))
            else:
                raise _not_a_number(variable, column.place(at[0]), word)
        for code in (number for number in map(as_number, below) if number is not None):
            values[at := np.flatnonzero(equal_as_stored(values, code))] = np.nan
            limits.append((-1, None, at))
        self.blank(variable, values)
        if variable.field is not None:
            changed, unanswered = coding.decode(values)
            self.ledger.add(self.name, "cells", unanswered.sum(), "A UK Biobank code for no answer")
            reason = "Kept, with a UK Biobank code changed to its amount (less than one is 0.5)"
            self.ledger.add(self.name, "cells", changed.sum(), reason)
        self.look(variable, values)
        for sign, side in ((-1, "below"), (1, "above")) if limits else ():
            if beyond := [(bound, at) for each, bound, at in limits if each == sign]:
                at = np.concatenate([at for _, at in beyond])
                values[at] = _past(values, [bound for bound, _ in beyond if bound is not None], sign)
                reason = f"Kept: {side} a detection limit, and tied {side} every detected value"
                self.ledger.add(self.name, "cells", len(at), reason)
        return values


def _not_a_number(variable: Variable, place: str, word: str) -> DataError:
    finite = "finite " if as_number(word) is not None else ""
    labels = "Export this field as codes." if variable.field else "List categories under `categorical`."
    return DataError(
        f"{place}: {word!r} is not a {finite}number. If it means missing, add it to `missing_codes`, and if "
        f"too low to detect, to `below_limit`. {labels}"
    )


def _in_tree(text: str) -> str:
    """ICD-10's I63.9, or its label "I63.9 Cerebral infarction", is the code I639."""
    return text.partition(" ")[0].replace(".", "").upper()


def _past(values: Floats, bounds: Sequence[float], sign: int) -> float:
    """One value for all that lie beyond a limit: by custom, a lower limit over the root of 2."""
    every = np.r_[values[~np.isnan(values)], bounds]
    if not len(every):
        return 0.0
    if sign < 0 and every.min() > 0:
        return float(every.min() / np.sqrt(2))
    return float(sign * ((sign * every).max() + (np.ptp(every) or 1) / 100))
