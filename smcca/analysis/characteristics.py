"""Table 1: included against excluded participants, on the confounds and the sites."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from smcca.analysis.tally import Tally, any_small, publishable
from smcca.arrays import Bools, Floats, Ints
from smcca.cohort.adjustment import SITE
from smcca.cohort.cohort import Cohort
from smcca.cohort.records import Aligned
from smcca.display import ABSENT, SMALLEST_COUNT, count_text, number_text
from smcca.inference.fitted import Fitted

_OVERLAP = "Overlap"
_OTHERS = {"One side only": "Those with one side only", "Excluded": "Those excluded"}
_MOST_LEVELS = 8
_NEGLIGIBLE = 0.1  # standardised mean difference
_FEWEST = 2 * SMALLEST_COUNT  # people behind a mean
_FEWEST_ONE_SIDED = 50  # a smaller group would add two columns of chance differences
_FEWEST_FOR_SHARES = 100  # in a smaller group, percentages would undo the rounding of counts


@dataclass(frozen=True)
class _Cell:
    """One group's mean and SD of a number; or, with a `count`, those of having a level."""

    mean: float = math.nan
    sd: float = math.nan
    count: int | None = None
    share: float = math.nan  # of the whole group, with those whose level is unknown

    def text(self, digits: int, rounded: bool, group: int) -> str:
        if self.count is not None:
            hidden = math.isnan(self.share) or (rounded and group < _FEWEST_FOR_SHARES)
            return count_text(publishable(self.count, rounded)) + f" ({self.share:.0%})" * (not hidden)
        return (
            ABSENT
            if math.isnan(self.mean)
            else "{} ({})".format(*(number_text(v, digits) for v in (self.mean, self.sd)))
        )

    def difference(self, first: "_Cell") -> float:
        pooled = math.hypot(self.sd, first.sd) / math.sqrt(2)
        return round((self.mean - first.mean) / pooled, 2) if pooled > 0 else math.nan


def characteristics(cohort: Cohort, fitted: Fitted, tally: Tally) -> tuple[pd.DataFrame, bool]:
    """A row for each confound or level and a column for each large group; and whether counts are rounded.

    Each group after the overlap has its standardised mean difference (SMD) from it. With weights, all but the
    counts are weighted, and those without a weight are in no group.
    """
    aligned = fitted.cohort
    weights = np.ones(len(aligned)) if aligned.weights is None else np.nan_to_num(aligned.weights)
    status = np.zeros(len(aligned))
    status[fitted.prepared.rows] = 1 + fitted.prepared.cohort.in_overlap()
    groups = {
        name: rows
        for name, code, fewest in zip(
            [_OVERLAP, *_OTHERS], (2, 1, 0), (_FEWEST, _FEWEST_ONE_SIDED, _FEWEST), strict=True
        )
        if len(rows := np.flatnonzero((status == code) & (weights > 0))) >= fewest
    }
    table = {
        label: cells
        for name, values, levels in _columns(cohort, aligned)
        for label, cells in _described(name, values, levels, list(groups.values()), weights)
    }
    if not table or _OVERLAP not in groups:
        return pd.DataFrame(), False
    rounded = tally.rounded or any_small(cell.count or 0 for cells in table.values() for cell in cells)
    columns: dict[str, list] = {"Characteristic": ["Participants", *table]}
    for i, (name, rows) in enumerate(groups.items()):
        texts = (cells[i].text(_digits(cells[0].sd), rounded, len(rows)) for cells in table.values())
        columns[name] = [count_text(publishable(len(rows), rounded)), *texts]
        if i:
            columns[f"SMD, {name.lower()}"] = [math.nan, *(c[i].difference(c[0]) for c in table.values())]
    return pd.DataFrame(columns), rounded


def imbalance_text(table: pd.DataFrame) -> str:
    """For each group in a table of `characteristics`, how it differs from the overlap."""
    parts = []
    for group, who in _OTHERS.items():
        if (column := f"SMD, {group.lower()}") not in table or table[column].isna().all():
            continue
        name, largest = table.loc[table[column].abs().idxmax(), ["Characteristic", column]]
        parts.append(
            f"{who} resemble the overlap on what can be compared (every SMD is under {_NEGLIGIBLE})."
            if abs(largest) < _NEGLIGIBLE
            else f"{who} differ from the overlap most in “{name}” (SMD {largest:.2f})."
        )
    return " ".join(parts)


def _columns(cohort: Cohort, aligned: Aligned) -> Iterator[tuple[str, Floats, dict[str, float] | None]]:
    """Label, values, and each level's code. Two values are levels, as their mean would give their counts."""
    confounds = aligned.confounds
    for name, values, levels in zip(confounds.names, confounds.values.T, confounds.levels, strict=True):
        if "^" in str(name) or "*" in str(name) or name == SITE:
            continue
        codes = None
        if levels is not None:
            codes = {level: float(levels.index(level)) for level in _in_order(cohort, name, levels)}
        elif len(distinct := np.unique(values[~np.isnan(values)])) <= 2:
            codes = {f"{value:g}": value for value in distinct}
        yield cohort.label(name), values, codes
    site = getattr(cohort.sites, "name", None) or "site"
    if aligned.sites is not None and site not in confounds.names:
        codes = {str(level): float(i) for i, level in enumerate(aligned.sites.categories)}
        yield (
            cohort.label(site),
            np.where(aligned.sites.codes < 0, np.nan, aligned.sites.codes),
            codes,
        )


def _in_order(cohort: Cohort, name: object, levels: Sequence[str]) -> list[str]:
    """A categorical confound's levels in its own order; those of text stay in the alphabet's."""
    column = cohort.confounds.get(name) if isinstance(cohort.confounds, pd.DataFrame) else None
    given = [str(level).strip() for level in getattr(getattr(column, "dtype", None), "categories", [])]
    return [level for level in dict.fromkeys([*given, *levels]) if level in levels]


def _described(
    name: str, values: Floats, codes: dict[str, float] | None, groups: list[Ints], weights: Floats
) -> Iterator[tuple[str, Sequence[_Cell]]]:
    """Rare levels are pooled, so that a level that few people have is not named."""
    known = ~np.isnan(values)
    if codes is None:
        yield name, [_moments(values[rows[known[rows]]], weights[rows[known[rows]]]) for rows in groups]
        flags = {"": known}
    else:
        totals = pd.Series(values).value_counts()
        common = totals.index[totals >= SMALLEST_COUNT][:_MOST_LEVELS]
        flags = {level: values == code for level, code in codes.items() if code in common}
        flags["all others"] = known & ~np.isin(values, common)
    flags = {level: flag for level, flag in (flags | {"missing": ~known}).items() if flag.any()}
    by_group = [
        _levels([flag[rows] for flag in flags.values()], known[rows], weights[rows]) for rows in groups
    ]
    for level, cells in zip(flags, zip(*by_group, strict=True), strict=True):
        if level:
            yield f"{name}: {level}", cells


def _moments(values: Floats, weights: Floats) -> _Cell:
    if len(values) < _FEWEST:
        return _Cell()
    return _Cell(np.average(values, weights=weights), math.sqrt(np.cov(values, aweights=weights)))


def _levels(flags: list[Bools], known: Bools, weights: Floats) -> list[_Cell]:
    """The commonest level is counted with any hidden ones, so that its rounding tells nothing of them."""
    counts = [int(flag.sum()) for flag in flags]
    hidden, commonest = sum(count for count in counts if count < SMALLEST_COUNT), np.argmax(counts)
    cells = []
    for i, (flag, count) in enumerate(zip(flags, counts, strict=True)):
        if hidden and (i == commonest or count < SMALLEST_COUNT):
            cells.append(_Cell(count=count + hidden * (count >= SMALLEST_COUNT)))
            continue
        p = np.average(flag[known], weights=weights[known]) if known.any() else math.nan
        cells.append(_Cell(p, math.sqrt(p * (1 - p)), count, np.average(flag, weights=weights)))
    return cells


def _digits(sd: float) -> int:
    return max(0, 2 - math.floor(math.log10(2 * sd))) if sd > 0 else 1
