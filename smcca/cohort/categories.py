"""A block's table as numbers: an indicator for each level of a category, and ranks for ordered levels."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_complex_dtype, is_numeric_dtype

from smcca.arrays import Floats, Ints
from smcca.cohort.ids import canonical_ids
from smcca.display import SMALLEST_COUNT
from smcca.errors import DataError
from smcca.limits import check_limit

OTHER = "(other)"  # stands for all the levels that too few participants have for them to be named
_LIKE_A_NUMBER = r"[<>]?=?\s*[-+]?[\d.,]*\d[\d.,]*\s*%?"


@dataclass(frozen=True)
class Coding:
    """How one categorical variable becomes columns. Levels are matched by spelling."""

    variable: Hashable
    levels: tuple[str, ...]
    ordered: bool = False
    rare: frozenset[str] = frozenset()  # the ordered levels that too few have for them to be named in a file

    @property
    def names(self) -> list[Hashable]:
        return [self.variable] if self.ordered else [f"{self.variable}={level}" for level in self.levels]

    def columns(self, column: pd.Series) -> Floats:
        """(n, len(names)). A level that is not listed counts as OTHER if that is, and else as missing."""
        codes, spelt = spelt_levels(column)
        position = {level: i for i, level in enumerate(self._named_as(column))}
        level = np.array([*(position.get(each, position.get(OTHER, -1)) for each in spelt), -1])[codes, None]
        return np.where(level < 0, np.nan, level if self.ordered else level == np.arange(len(self.levels)))

    def without_rare(self) -> "Coding":
        return Coding(self.variable, tuple("" if k in self.rare else k for k in self.levels), self.ordered)

    def _named_as(self, column: pd.Series) -> Sequence[str]:
        """The levels. A Categorical that lists them all gives back any names that a file left blank."""
        if isinstance(column.dtype, pd.CategoricalDtype) and "" in self.levels:
            listed = canonical_ids(column.dtype.categories).tolist()
            if len(listed) == len(self.levels) and all(
                a in ("", b) for a, b in zip(self.levels, listed, strict=True)
            ):
                return list(listed)
        return self.levels


def spelt_levels(column: pd.Series) -> tuple[Ints, pd.Index]:
    """Each row's level (-1 if blank), and the levels that occur: in a Categorical's order, else sorted."""
    categorical = isinstance(column.dtype, pd.CategoricalDtype)
    codes, given = pd.factorize(column, sort=categorical)
    spelt = canonical_ids(given)
    levels = spelt[spelt != ""].unique()
    levels = levels if categorical else levels.sort_values()
    return np.append(levels.get_indexer(spelt), -1)[codes], levels


def codings_of(what: str, frame: pd.DataFrame) -> tuple[Coding, ...]:
    """A coding for each column that holds categories."""
    found = (_coding(frame.iloc[:, j]) for j in _not_numeric(frame))
    codings = tuple(coding for coding in found if coding)
    for name in (name for coding in codings if not coding.ordered for name in coding.names):
        if name in frame.columns:
            raise DataError(f"The column {name!r} of {what} has the name of another's level. Rename it.")
    return codings


def _coding(column: pd.Series) -> Coding | None:
    kind = column.dtype
    if isinstance(kind, pd.CategoricalDtype):
        if kind.ordered and is_numeric_dtype(kind.categories) and kind.categories.is_monotonic_increasing:
            return None
        if kind.ordered:
            listed = canonical_ids(kind.categories)
            rare = listed[column.value_counts(sort=False).to_numpy() < SMALLEST_COUNT]
            return Coding(column.name, tuple(listed), True, frozenset(rare))
    elif kind.kind in "cmM" or _has_numbers(column):
        return None
    codes, levels = spelt_levels(column)
    counts = np.bincount(codes[codes >= 0], minlength=len(levels))
    common = counts >= SMALLEST_COUNT
    pooled = counts[~common].sum() >= SMALLEST_COUNT or not common.any()  # if fewer, they count as missing
    return Coding(column.name, (*levels[common], *[OTHER] * bool(pooled)))


def _has_numbers(column: pd.Series) -> bool:
    """Whether a column of objects or text is empty, or has any number: other text in it is then a mistake."""
    distinct = pd.Series(column.dropna().unique(), dtype=object)
    if distinct.empty or pd.to_numeric(distinct, errors="coerce").notna().any():
        return True
    return bool(distinct.astype(str).str.strip().str.fullmatch(_LIKE_A_NUMBER).all())


def _not_numeric(frame: pd.DataFrame) -> list[int]:
    kinds = frame.dtypes.tolist()
    odd = {kind for kind in set(kinds) if not is_numeric_dtype(kind) or is_complex_dtype(kind)}
    return [j for j, kind in enumerate(kinds) if kind in odd] if odd else []


def coded(what: str, frame: pd.DataFrame, codings: Sequence[Coding]) -> tuple[tuple[Hashable, ...], Floats]:
    """The names and values of the frame's columns as floats, without a copy where they already are."""
    coding_at = {frame.columns.get_loc(c.variable): c for c in codings if c.variable in frame.columns}
    special = sorted({*_not_numeric(frame), *coding_at})
    if not special:
        return tuple(frame.columns.tolist()), _floats(frame)
    check_limit("cells", len(frame) * (frame.shape[1] + sum(len(coding.levels) for coding in codings)))
    names: list[Hashable] = []
    parts = []
    for start, j in zip([-1, *special], [*special, frame.shape[1]], strict=True):
        names += frame.columns[start + 1 : j].tolist()
        parts.append(_floats(frame.iloc[:, start + 1 : j]).T)
        if j in coding_at:
            names += coding_at[j].names
            parts.append(coding_at[j].columns(frame.iloc[:, j]).T)
        elif j < frame.shape[1]:
            names.append(frame.columns[j])
            parts.append(numbers(what, frame.iloc[:, j])[None])
    return tuple(names), np.concatenate(parts).T


def _floats(frame: pd.DataFrame) -> Floats:
    if all(isinstance(kind, np.dtype) for kind in set(frame.dtypes.tolist())):
        return frame.to_numpy(dtype=float)
    return frame.to_numpy(dtype=float, na_value=np.nan)


def numbers(what: str, column: pd.Series) -> Floats:
    """A column of any type as floats. Stray text is refused with its row."""
    if column.dtype.kind in "cmM":
        raise DataError(
            f"The column {column.name!r} of {what} holds {column.dtype} values, not real numbers."
        )
    if is_numeric_dtype(column):
        return column.to_numpy(dtype=float, na_value=np.nan)
    values = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    stray = np.flatnonzero(np.isnan(values) & column.notna().to_numpy())
    if stray.size:
        raise DataError(
            f"The column {column.name!r} of {what} holds the text {column.iloc[stray[0]]!r} in row "
            f"{stray[0] + 1} (index {column.index[stray[0]]}). Replace it with a number, or NaN if missing. "
            "If the column holds categories, make it a pandas Categorical."
        )
    return values
