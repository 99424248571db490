"""Included against excluded participants, on the confounds and the sites."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from smcca.analysis.manuscript.masking import Span, partition
from smcca.analysis.manuscript.wording import variable_name
from smcca.arrays import Bools, Floats
from smcca.cohort.prepare import Prepared
from smcca.cohort.records import Aligned
from smcca.data.study import Study
from smcca.tables import SMALLEST_COUNT, count_text, number_text

DIFFERENCE = "SMD"

_MOST_LEVELS = 8
_NEGLIGIBLE = 0.1
_FEWEST = 2 * SMALLEST_COUNT  # people behind a mean
_FEWEST_ONE_SIDED = 50  # a smaller group would add two columns of chance differences
_WITHHELD = "\N{EN DASH}"

Row = tuple[str, list[str], list[float]]  # label, text by group, each later group's difference from the first


def characteristics(study: Study, cohort: Aligned, prepared: Prepared) -> pd.DataFrame:
    """A row for each confound or level, and a column for each group of `cohort` that is large enough.

    Each group after the first, the overlap, has its standardised mean difference from it.
    """
    status = np.zeros(len(cohort))
    status[prepared.rows] = 1 + prepared.cohort.in_overlap()
    groups = {"Included, overlap": status == 2, "Included, one side": status == 1, "Excluded": status == 0}
    groups = {name: who for name, who in groups.items() if who.sum() >= _FEWEST}
    if (status == 1).sum() < _FEWEST_ONE_SIDED:
        groups.pop("Included, one side", None)
    members = list(groups.values())
    rows = [
        row
        for name, values, levels in _columns(study, cohort)
        for row in (
            _numeric(name, values, members) if levels is None else _levels(name, values, levels, members)
        )
    ]
    if not rows or "Included, overlap" not in groups:
        return pd.DataFrame()
    rows.insert(0, ("Participants", [count_text(who.sum()) for who in members], [math.nan] * len(members)))
    table = pd.DataFrame({"Characteristic": [label for label, _, _ in rows]})
    for i, name in enumerate(groups):
        table[name] = [texts[i] for _, texts, _ in rows]
        if i:
            table[f"{DIFFERENCE}, {name.split(', ')[-1].lower()}"] = [round(d[i - 1], 2) for _, _, d in rows]
    return table


def imbalance_text(table: pd.DataFrame) -> str:
    """For each group in a table of `characteristics`, how it differs from the overlap."""
    parts = []
    for group, who in (("one side", "Those with one side only"), ("excluded", "Those excluded")):
        if (column := f"{DIFFERENCE}, {group}") not in table or table[column].isna().all():
            continue
        largest = table.loc[table[column].abs().idxmax()]
        if abs(largest[column]) < _NEGLIGIBLE:
            parts.append(
                f"{who} resemble the overlap on what can be compared (every SMD is under {_NEGLIGIBLE})."
            )
        else:
            name = largest["Characteristic"]
            parts.append(f"{who} differ from the overlap most in “{name}” (SMD {largest[column]:.2f}).")
    return " ".join(parts)


def _columns(study: Study, cohort: Aligned) -> Iterator[tuple[str, Floats, Sequence[str] | None]]:
    """Label, values and levels. Two values count as levels, because their mean would give their counts."""
    confounds = cohort.confounds
    for name, values, levels in zip(confounds.names, confounds.values.T, confounds.levels, strict=True):
        if "^" in str(name) or "*" in str(name):
            continue
        if levels is None and len(distinct := np.unique(values[~np.isnan(values)])) <= 2:
            levels = tuple(f"{value:g}" for value in distinct)
            values = np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))
        yield variable_name(study, name), values, levels
    if cohort.sites is not None and study.sites is not None and study.sites.name not in confounds.names:
        codes = np.where(cohort.sites.codes < 0, np.nan, cohort.sites.codes)
        yield variable_name(study, study.sites.name), codes, list(map(str, cohort.sites.categories))


def _numeric(name: str, values: Floats, members: list[Bools]) -> Iterator[Row]:
    known = [values[who & ~np.isnan(values)] for who in members]
    moments = [(v.mean(), v.std(ddof=1)) if len(v) >= _FEWEST else (math.nan, math.nan) for v in known]
    spread = moments[0][1] if moments else math.nan
    digits = max(0, 2 - math.floor(math.log10(2 * spread))) if spread > 0 else 1
    texts = [
        _WITHHELD if math.isnan(mean) else f"{number_text(mean, digits)} ({number_text(sd, digits)})"
        for mean, sd in moments
    ]
    yield name, texts, _differences(moments)
    if np.isnan(values).any():
        spans = [partition([who.sum() - len(v), len(v)])[0][0] for who, v in zip(members, known, strict=True)]
        yield f"{name}: missing", list(map(_share_text, spans, members)), [math.nan] * (len(members) - 1)


def _levels(name: str, codes: Floats, levels: Sequence[str], members: list[Bools]) -> Iterator[Row]:
    """Rare levels are pooled, so that a level that few people have is not named."""
    totals = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(levels))
    commonest = np.argsort(-totals, kind="stable")[:_MOST_LEVELS]
    flags = {levels[i]: codes == i for i in sorted(commonest) if totals[i] >= SMALLEST_COUNT}
    named = np.any([np.isnan(codes), *flags.values()], axis=0)
    listed = [*flags.items(), ("all others", ~named), ("missing", np.isnan(codes))]
    listed = [(level, flag) for level, flag in listed if flag.any()]
    spans = [partition([int((flag & who).sum()) for _, flag in listed])[0] for who in members]
    for i, (level, flag) in enumerate(listed):
        known = [flag[who & ~np.isnan(codes)] for who in members]
        shares = [
            v.mean() if by_level[i].exact and level != "missing" and len(v) else math.nan
            for v, by_level in zip(known, spans, strict=True)
        ]
        texts = [_share_text(by_level[i], who) for by_level, who in zip(spans, members, strict=True)]
        yield f"{name}: {level}", texts, _differences([(p, math.sqrt(p * (1 - p))) for p in shares])


def _share_text(count: Span, who: Bools) -> str:
    return f"{count} ({count.low / who.sum():.0%})" if count.exact else str(count)


def _differences(moments: list[tuple[float, float]]) -> list[float]:
    """Each later group's mean less the first's, over the root mean square of their SDs."""
    return [
        (mean - moments[0][0]) / pooled
        if (pooled := math.hypot(sd, moments[0][1]) / 2**0.5) > 0
        else math.nan
        for mean, sd in moments[1:]
    ]
