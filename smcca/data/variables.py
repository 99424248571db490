"""From a variable's cells to amounts, categories or answers, with codes for "missing" taken out."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from smcca.arrays import Bools, Floats, Ints
from smcca.data.cells import Column, as_number, equal_as_stored, meaning, plain
from smcca.data.header import Variable, is_pattern, matches
from smcca.data.sentinels import Suspects
from smcca.data.spec import BlockSpec, ColumnsSpec, ConfoundsSpec, SourceSpec, StudySpec
from smcca.data.ukbiobank.codes import coding_of
from smcca.data.ukbiobank.names import parse_name
from smcca.errors import DataError
from smcca.limits import check_limit

_LIKE_A_NUMBER = re.compile(r"\W{0,3}\d|[-+]?inf", re.IGNORECASE)  # such as 12% or a date
_MOST_NUMBERED_CATEGORIES = 20
_MOST_FIXED_LEVELS = 20  # UK Biobank adds to its longer lists, such as that of centres
_BEYOND_A_LIMIT = re.compile(r"([<≤>≥])=?\s*(?:(-?[\d.,]+(?:e-?\d+)?)|[lu]?(?:lo[dq]|m?dl))", re.IGNORECASE)

Values: TypeAlias = Floats | pd.Categorical | pd.DataFrame


class Codebook:
    """What a params file says of the columns of one part, by name, by pattern or by UK Biobank field."""

    def __init__(self, study: StudySpec, spec: SourceSpec, suspects: Suspects) -> None:
        self.study, self.spec, self.suspects = study, spec, suspects
        self.recoded = study.recoded if spec.recoded is None else spec.recoded
        self.entries: dict[str, list[tuple[str, Sequence]]] = defaultdict(list)  # by key: setting, values
        settings = [
            ("missing_codes", study.missing_codes),
            ("missing_codes", spec.missing_codes),
            ("not_missing", study.not_missing),
            ("below_limit", study.below_limit),
            ("levels", {key: [levels] for key, levels in study.levels.items()}),
            *((name, {key: [key] for key in getattr(spec, name, ())}) for name in ("categorical", "ordered")),
        ]
        for setting, given in (each for each in settings if each[1]):
            for key, values in (given if isinstance(given, Mapping) else {"*": given}).items():
                for name in {plain(key), *map(str, parse_name(plain(key), bare=False))}:
                    self.entries[name].append((setting, values))
        self.patterns = list(filter(is_pattern, self.entries))

    def of(self, *names: str) -> dict[str, list]:
        """Each setting's values for the column that goes by these names."""
        found: dict[str, list] = defaultdict(list)
        patterns = (key for key in self.patterns if any(matches(key, name) for name in names if name))
        for key in dict.fromkeys([*map(plain, names), *patterns]) if self.entries else ():
            for setting, values in self.entries.get(key, ()):
                found[setting] += values
        return found


class Decoder:
    """Decodes one variable, which its part calls `name`. `changed` counts the cells changed, by reason."""

    def __init__(self, book: Codebook, variable: Variable, columns: Sequence[Column], name: str = "") -> None:
        self.book, self.variable, self.columns = book, variable, columns
        self.coding = coding_of(variable.field, book.recoded)
        self.said = book.of(name, variable.name, variable.stored_name, str(variable.field or ""))
        self.is_declared = any(self.said[setting] for setting in ("categorical", "ordered", "levels"))
        self.changed: dict[str, int] = defaultdict(int)

    def read(self) -> Values:
        """Amounts; or categories; or, where one may give several answers, an indicator for each."""
        coding, column, several = self.coding, self.columns[0], len(self.columns) > 1
        is_coded = self.is_declared or coding.categorical
        is_scale = coding.is_scale and not self.is_declared and not isinstance(self.book.spec, ConfoundsSpec)
        if is_scale or (several and not is_coded):
            return self.amounts()
        if coding.multiple or several:
            return self._indicators()
        if is_coded or pa.types.is_dictionary(column.cells.type):  # a pandas Categorical or an R factor
            return self.categories(column)
        values, words = column.parse()
        if words and self.variable.field is None and self._holds_categories(values, words):
            return self.categories(column)
        return self._amounts(column, values, words)

    def amounts(self) -> Floats:
        """The variable as numbers: the mean of a participant's readings, if it has several."""
        if self.coding.is_scale:
            readings = [self.codes(c).map(self.coding.values, "ignore") for c in self.columns]
        else:
            readings = [self._amounts(column, *column.parse()) for column in self.columns]
        return pd.DataFrame(np.array(readings, float).T).mean(axis=1).to_numpy()

    def categories(self, column: Column) -> pd.Categorical:
        """Spellings that differ only in case, padding or a full stop are one level, in its commonest form."""
        codes, ordered = self.codes(column), bool(self.said["ordered"])
        stored = self.variable.table.source.level_names.get(column.name, {})
        names = {meaning(str(code)): label for code, label in stored.items()} | self.coding.labels
        if self.book.recoded and not codes.categories.isin(list(self.coding.labels)).all():
            names = {}
        order = [*self.coding.labels, *sorted(codes.categories, key=_in_order)]
        if levels := next(iter(self.said["levels"]), None):
            given = levels if isinstance(levels, dict) else {level: level for level in levels}
            order = [self.code(code) for code in given]
            names = dict(zip(order, given.values(), strict=True))
            _refuse_unlisted(column, codes, order, "its `levels`. Add it there, or to `missing_codes`")
        elif pa.types.is_dictionary(column.cells.type) and column.cells.type.ordered:
            order, ordered = [meaning(str(level)) for level in column.cells.dictionary.to_pylist()], True
        elif ordered and None in map(as_number, codes.categories):
            raise DataError(
                f"{self.variable.name} is `ordered`, but holds words. List them in order under `levels`."
            )
        spelt = pd.DataFrame({"code": codes, "text": column.spellings()}).astype(object).value_counts()
        for code, text in spelt.sort_index().sort_values(ascending=False, kind="stable").index:
            names.setdefault(code, text)
        shown = dict.fromkeys(names.get(code, code) for code in order if ordered or code in codes.categories)
        named = np.array([*(names[code] for code in codes.categories), None])[codes.codes]
        return pd.Categorical(named, list(shown), ordered and isinstance(self.book.spec, ColumnsSpec))

    def codes(self, column: Column) -> pd.Categorical:
        """Each cell's code, or NaN for no answer."""
        codes = self._encode(column)
        codes[self.is_missing(codes)] = np.nan
        self._check_coding(column, codes)
        return codes.remove_unused_categories()

    def answers(self) -> tuple[Ints, pd.Categorical]:
        """Every answer's row, and its code. Those that mean no answer are kept."""
        rows, answers = zip(*(column.answers() for column in self.columns), strict=True)
        return np.concatenate(rows), self._encode(replace(self.columns[0], cells=pa.concat_arrays(answers)))

    def code(self, text: str) -> str:
        """The code that a params file means by a value, a UK Biobank label, or the name of a level."""
        named = [levels for levels in self.said["levels"] if isinstance(levels, dict)]
        if as_number(text) is None and not any(plain(text) in map(plain, levels) for levels in named):
            pairs = (pair for names in [*named, self.coding.labels] for pair in names.items())
            text = next((code for code, label in pairs if plain(label) == plain(text)), text)
        return self.coding.spell(text)

    def is_missing(self, codes: pd.Categorical) -> Bools:
        missing = codes.isin({*map(self.code, self.said["missing_codes"]), *self.coding.no_answer})
        self.changed["A code for missing or for no answer"] += missing.sum()
        return missing

    def without_codes(self, values: Floats) -> Floats:
        """Replace the numbers that are known to be codes, in place, and look out for others."""
        for code in self._numbers("missing_codes"):
            values[coded := equal_as_stored(values, code)] = np.nan
            self.changed["Listed in missing_codes"] += coded.sum()
        real, variable = self._numbers("not_missing"), self.variable
        if variable.field is not None:
            amounts, unanswered = self.coding.decode(values)
            self.changed["A UK Biobank code for no answer"] += unanswered
            reason = "Kept, with a UK Biobank code changed to its amount (less than one is 0.5)"
            self.changed[reason] += amounts
            real += range(-9, 10)  # the Showcase lists the codes that a field has
        self.book.suspects.look(
            str(variable.field) if variable.positions[1:] else variable.name, values, real
        )
        return values

    def _check_coding(self, column: Column, codes: pd.Categorical) -> None:
        coding = self.coding
        if coding.is_scale or (0 < len(coding.labels) <= _MOST_FIXED_LEVELS and not self.book.recoded):
            among = (
                f"the codes of UK Biobank field {self.variable.field}. If the file was recoded, as by "
                "FUNPACK, set `recoded: true`; if it means missing, add it to `missing_codes`"
            )
            _refuse_unlisted(column, codes, [*coding.values, *map(meaning, coding.labels)], among)

    def _numbers(self, setting: str) -> list[float]:
        return [number for number in map(as_number, self.said[setting]) if number is not None]

    def _encode(self, column: Column) -> pd.Categorical:
        text = column.spellings()
        spellings = text.categories.tolist()
        codes = [self.coding.spell(each, column.mark) for each in spellings]
        labelled = {plain(label): meaning(code) for code, label in self.coding.labels.items()}
        if any(as_number(each) is None and plain(each) in labelled for each in spellings):
            codes = [labelled.get(plain(each), code) for each, code in zip(spellings, codes, strict=True)]
        elif self.said["levels"]:  # the file may hold the levels' names already
            codes = list(map(self.code, codes))
        at, distinct = pd.factorize(pd.Index([code or None for code in codes], dtype=object))
        return pd.Categorical.from_codes(at[text.codes], distinct)

    def _indicators(self) -> pd.DataFrame:
        """1 for an answer that was given, and 0 for the others unless part of the question was declined."""
        (rows, codes), n_rows = self.answers(), len(self.columns[0].rows)
        unanswered = self.is_missing(codes)
        given = ~unanswered & ~codes.isin(self.coding.none)
        self._check_coding(self.columns[0].take(rows[given]), codes[given])
        levels = sorted(codes[given].unique(), key=_in_order)
        check_limit("cells", len(levels) * n_rows)
        table = np.full((n_rows, len(levels)), np.nan, order="F")
        table[np.setdiff1d(rows, rows[unanswered])] = 0
        table[rows[given], codes[given].set_categories(levels).codes] = 1
        names = [self.coding.labels.get(code, code) for code in levels]
        return pd.DataFrame(table, columns=names, copy=False)

    def _holds_categories(self, values: Floats, words: Mapping[str, Ints]) -> bool:
        """Whether the text in a column is its substance, rather than a mistake among numbers."""
        known = {meaning(code) for code in [*self.said["missing_codes"], *self.said["below_limit"]]}
        numbers = np.isfinite(values) & ~np.isin(values, [as_number(code) or np.nan for code in known])
        left = [word for word in words if meaning(word) not in known]
        numbered = sum(bool(_LIKE_A_NUMBER.match(word)) for word in left)
        n_words = sum(len(words[word]) for word in left if not _BEYOND_A_LIMIT.fullmatch(word))
        if isinstance(self.book.spec, BlockSpec):
            return n_words > 0 and not (numbered or numbers.any())
        return n_words >= max(numbers.sum(), 1) and numbered <= _MOST_NUMBERED_CATEGORIES

    def _amounts(self, column: Column, values: Floats, words: Mapping[str, Ints]) -> Floats:
        limits: dict[str, list[tuple[Ints, float | None]]] = {"below": [], "above": []}  # cells, and a bound
        for word, at in words.items():
            if meaning(word) in map(meaning, self.said["missing_codes"]):
                self.changed["Listed in missing_codes"] += len(at)
            elif (code := self.coding.amount_code(word)) is not None:
                values[at] = code
                self.changed["A UK Biobank code for no answer"] += len(at) * np.isnan(code)
            elif plain(word) in map(plain, self.said["below_limit"]):
                limits["below"].append((at, None))
            elif found := _BEYOND_A_LIMIT.fullmatch(word):
                bound = as_number((found[2] or "").replace(column.mark, "."))
                limits["below" if found[1] in "<≤" else "above"].append((at, bound))
            else:
                raise _not_a_number(self.variable, column.place(at[0]), word)
        for code in self._numbers("below_limit"):
            values[at := np.flatnonzero(equal_as_stored(values, code))] = np.nan
            limits["below"].append((at, None))
        self.without_codes(values)
        for side, beyond in (each for each in limits.items() if each[1]):
            at = np.concatenate([at for at, _ in beyond])
            values[at] = _past(np.r_[values, [bound for _, bound in beyond if bound is not None]], side)
            self.changed[f"Kept: {side} a detection limit, and tied {side} every detected value"] += len(at)
        return values


def _in_order(code: str) -> tuple[float, str]:
    return as_number(code) or 0, code


def _refuse_unlisted(column: Column, codes: pd.Categorical, listed: list[str], among: str) -> None:
    if (unlisted := np.flatnonzero(codes.notna() & ~codes.isin(listed))).size:
        raise DataError(f"{column.place(unlisted[0])}: {codes[unlisted[0]]!r} is not among {among}.")


def _not_a_number(variable: Variable, place: str, word: str) -> DataError:
    finite = "finite " if as_number(word) is not None else ""
    labels = "Export this field as codes." if variable.field else "List categories under `categorical`."
    return DataError(
        f"{place}: {word!r} is not a {finite}number. If it means missing, add it to `missing_codes`, and if "
        f"too low to detect, to `below_limit`. {labels}"
    )


def _past(values: Floats, side: str) -> float:
    """One value for all that lie beyond a limit: by custom, a lower limit over the root of 2."""
    if not len(values := values[~np.isnan(values)]):
        return 0.0
    low, high, step = values.min(), values.max(), (np.ptp(values) or 1) / 100
    return float(high + step if side == "above" else low / np.sqrt(2) if low > 0 else low - step)
