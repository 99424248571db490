"""Refusals of frames whose columns are not all variables, or whose rows are not participants."""

import re
from collections.abc import Hashable, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from smcca.arrays import Floats
from smcca.cohort.categories import numbers, spelt_levels
from smcca.display import SMALLEST_COUNT
from smcca.errors import DataError

MEASURED = "measured"  # in `DataFrame.attrs`: the columns known to be variables, or True for all

_FEWEST = 20  # rows, to tell an identifier from a measurement
_ID_NAME = re.compile(
    r"(.*[\W_])?(?i:[efiprs]?id|ptid|subjid|seqn)|.*[a-z]I[dD]"
    r"|(?i:subj(ect)?|participant|patient|sample|index|row|level_0|unnamed: \d+)|\.\.\.1"
)
_FEATURE_AXIS = re.compile(
    r"(gene|probe|feature|transcript|protein|metabolite|cpg|snp|otu|asv)s?(\b|_)", re.I
)
_SAMPLE_NAME = re.compile(
    r"(sample|sub(j|ject)?|participant|patient|donor)[\W_]?\d|TCGA\W|GTEX\W|GSM\d", re.I
)
_ROW_SHARE = 0.7  # of a table's variance that lies between rows, when columns are samples


def is_identifier(name: Hashable, values: Floats, ids: pd.Index | None = None, counters: bool = True) -> bool:
    """Whether a numeric column names or counts the rows, rather than measuring anything.

    It does if it holds whole numbers and is named like an ID, or repeats `ids`, or (with `counters`) rises
    in small steps down the rows.
    """
    seen = values[np.isfinite(values)]
    if len(seen) < _FEWEST or (seen != np.round(seen)).any():
        return False
    if _ID_NAME.fullmatch(str(name)) and len(np.unique(seen)) > max(len(seen) / 5, _FEWEST / 2):
        return True
    if (
        ids is not None
        and ids.dtype.kind in "iuf"
        and not is_row_numbers(ids)
        and np.array_equal(values, ids)
    ):
        return True
    return bool(counters and (np.diff(seen) > 0).all() and np.ptp(seen) < 5 * len(seen))


def is_row_numbers(index: pd.Index) -> bool:
    """Whether this is the index that pandas gives a table that has none."""
    return isinstance(index, pd.RangeIndex) and index.name is None and (index.start, index.step) == (0, 1)


def no_identifier(what: str, frame: pd.DataFrame, names: tuple[Hashable, ...], values: Floats) -> None:
    """Refuse an ID or a row counter among a block's coded columns."""
    if frame.attrs.get(MEASURED) is True:
        return
    whole = np.flatnonzero(~(np.round(values[0]) < values[0]) & ~(np.round(values[0]) > values[0]))
    head = values[:_FEWEST, whole]
    varied = (head[1:] != head[:-1]).any(axis=0) & ~(head <= 2).all(axis=0)  # unlike genotypes
    suspect = np.asarray((head[1:] > head[:-1]).all(axis=0))
    if frame.index.dtype.kind in "iuf":
        suspect |= head[0] == frame.index[0]
    for j, rising in zip(whole[varied], suspect[varied], strict=True):
        if (rising or _ID_NAME.fullmatch(str(names[j]))) and is_identifier(
            names[j], values[:, j], frame.index
        ):
            refuse_identifier(what, frame, names[j])


def refuse_identifier(what: str, frame: pd.DataFrame, name: Hashable) -> None:
    measured = frame.attrs.get(MEASURED, ())
    if measured is not True and name not in measured:
        raise DataError(
            f"The column {name!r} of {what} is an ID or a row counter, not a variable. Leave it out, or "
            f"make it the index. If it was measured, set `frame.attrs[{MEASURED!r}] = [{name!r}]`."
        )


def few_enough_levels(what: str, column: pd.Series, most: int) -> None:
    """Refuse categories that tell participants apart, as IDs, dates and free text do."""
    codes, levels = spelt_levels(column)
    counts = np.bincount(codes[codes >= 0])
    if len(levels) > most or (counts.sum() >= _FEWEST and len(levels) > counts.sum() / 2):
        if pd.to_numeric(levels, errors="coerce").notna().mean() > 0.5:
            numbers(what, column)  # names any stray text
        raise DataError(
            f"The column {column.name!r} of {what} has {len(levels):,} levels, so it looks like an ID; the "
            f"limit is {min(most, counts.sum() // 2):,}. Leave it out, or merge its levels. If it names "
            "families, give it as `groups`."
        )


def rows_have_ids(indexes: Mapping[str, pd.Index]) -> None:
    """Refuse a join on default row numbers where they cannot mean the same participants."""
    for what, index in indexes.items():
        for other, ids in indexes.items() if is_row_numbers(index) else ():
            if is_row_numbers(ids) and len(ids) != len(index):
                found = f"There are {len(index):,} rows in {what} but {len(ids):,} in {other}, and both have"
            elif ids.name is not None and ids.dtype.kind in "iu" and ids.min() < len(index) <= ids.max():
                found = f"The index of {other} is {ids.name!r}, but {what} has"
            else:
                continue
            raise DataError(
                f"{found} default row numbers, so rows would be joined by position. Index each by the "
                "participant ID with `set_index`. If the row numbers are the IDs, say so with "
                "`rename_axis('id')`."
            )


def rows_are_independent(what: str, index: pd.Index) -> None:
    """Refuse an index such as (subject, trial), for a caller that was given no groups."""
    if not isinstance(index, pd.MultiIndex):
        return
    sizes = [len(np.unique(codes)) for codes in index.codes]
    repeated = [level for level, size in enumerate(sizes) if 1 < size < len(index)]
    if len(index) in sizes:  # such as (site, subject)
        repeated = [level for level in repeated if sizes[level] >= _FEWEST]
    if repeated:
        level = repeated[0] if index.names[repeated[0]] is None else index.names[repeated[0]]
        raise DataError(
            f"The index of {what} has several rows for each value of its level {level!r}. Repeated rows are "
            f"not independent participants: pass `groups=index.get_level_values({level!r})`, or keep one "
            "row each. If each row is a different, unrelated person, give the tables one ID as their index."
        )


def participants_are_rows(frames: Mapping[str, pd.DataFrame]) -> None:
    """Refuse two blocks that have the same samples as columns, and features such as genes as rows."""
    for (what, first), (other, second) in combinations(frames.items(), 2):
        narrower, wider = sorted((first.columns, second.columns), key=len)
        names = set(wider.tolist())
        if len(narrower) < SMALLEST_COUNT or np.mean([name in names for name in narrower[:1_000]]) < 0.8:
            continue
        if _has_samples_as_columns(first) and _has_samples_as_columns(second):
            raise DataError(
                f"The columns of {what} and {other} have the same names, and look like samples, with "
                "variables such as genes as rows. Rows must be participants: transpose each with `.T`. If "
                "the columns are variables, give those of one block other names, as with `add_suffix`."
            )


def _has_samples_as_columns(frame: pd.DataFrame) -> bool:
    if _FEATURE_AXIS.match(str(frame.index.name)) or _ID_NAME.fullmatch(str(frame.columns.name)):
        return True
    if all(_SAMPLE_NAME.match(str(name)) for name in frame.columns[:_FEWEST]):
        return True
    corner = frame.iloc[:500, :500].select_dtypes("number").astype(float)
    if frame.index.dtype.kind in "iuf" or corner.shape[1] < _FEWEST / 2:
        return False
    return bool(corner.mean(axis=1).var() > _ROW_SHARE * corner.stack().var())
