"""Does the link differ between groups, such as sexes, diagnoses or sites?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from smcca.arguments import check_count
from smcca.arrays import Floats, Ints
from smcca.cohort.align import Table
from smcca.cohort.categories import spelt_levels
from smcca.display import Captioned, Paragraph, Part, Shown, count_text, p_text
from smcca.errors import DataError
from smcca.inference.contrasts import Standardised, contrast_p_value
from smcca.inference.cross_validation import CrossValidation
from smcca.inference.fitted import Fitted
from smcca.inference.flips import Flips
from smcca.inference.outcomes import matched_rows
from smcca.inference.partial import FEWEST, adjustment_among, score_correlations
from smcca.progress import working
from smcca.threads import own_threads

_FEWEST_UNITS = 5  # families or sampling units in a group
_MOST_GROUPS = 100
_CHUNKS = 200  # over all folds


@dataclass(frozen=True, repr=False)
class GroupComparison(Shown):
    p_value: float  # of the hypothesis that each correlation between the sides is the same in every group
    table: pd.DataFrame  # group, mode, n, r, lower, upper
    by: str
    n_left_out: int  # of the overlap: without a label, with a missing confound, or in too small a group
    n_resamples: int

    def parts(self) -> list[Part]:
        raise NotImplementedError


def comparison_of(
    fitted: Fitted,
    cross_validation: CrossValidation,
    by: Table,
    n_resamples: int = 999,
    random_state: int | None = 0,
) -> GroupComparison:
    """Test whether the link differs between the groups that `by` labels, and give each mode in each."""
    check_count("n_resamples", n_resamples)
    fitted.count_groups("a test")
    name, members = _groups(fitted, by)
    rows = np.concatenate(list(members.values()))
    with own_threads(), working("Comparing groups"):
        flips, modes = _flips(fitted, cross_validation, rows, n_resamples, np.random.default_rng(random_state))
        data = _standardised(fitted, list(members.values()))
        p_value = contrast_p_value(data, fitted.prepared.residuals.layout.sides, flips, modes)
    return GroupComparison(p_value, table, name, len(fitted.overlap) - len(rows), n_resamples)


def _groups(fitted: Fitted, by: Table) -> tuple[str, dict[str, Ints]]:
    """The grouping's name and, for each group that is large enough, its members in the overlap."""
    frame, source = matched_rows("`by`", by, fitted)
    if frame.shape[1] != 1:
        raise DataError(f"`by` has {frame.shape[1]} columns, but must have one label for each participant.")
    name = frame.columns[0] if isinstance(frame.columns[0], str) else "group"
    cohort, (codes, levels) = fitted.prepared.cohort, spelt_levels(frame.iloc[:, 0])
    code = np.where((source >= 0) & cohort.in_overlap() & cohort.confounds.complete(), codes[source], -1)
    large = np.flatnonzero(np.bincount(code[code >= 0], minlength=len(levels)) >= FEWEST)
    members = {levels[g]: np.flatnonzero(code == g) for g in large[: _MOST_GROUPS + 1]}
    members = {level: rows for level, rows in members.items() if cohort.families(rows).max() + 1 >= _FEWEST_UNITS}
    if len(members) < 2 or len(large) > _MOST_GROUPS or 2 * sum(map(len, members.values())) < np.sum(code >= 0):
        raise DataError(
            f"{name!r} has {len(levels):,} different values. A comparison needs 2 to {_MOST_GROUPS} groups that "
            f"hold most of the overlap, each with at least {FEWEST} participants in {_FEWEST_UNITS} families or "
            "sampling units. Merge small groups, or cut a number into bands."
        )
    return name, members


def _standardised(fitted: Fitted, groups: list[Ints]) -> Standardised:
    """Each group is adjusted by itself, as the confounds may act differently in each."""
    cohort = fitted.prepared.cohort
    rows, dense = fitted.prepared.residuals.overlap().dense()
    position = np.empty(len(cohort), dtype=np.intp)
    position[rows] = np.arange(len(rows))
    parts, inflation = [], []
    for members in groups:
        values = dense[position[members]]
        adjustment, sampling = adjustment_among(cohort, members, ~np.isnan(values))
        adjusted = adjustment.residuals(values) * np.sqrt(sampling.root.T**2 @ adjustment.seen)
        # A variable that is constant in a group, or all but absent, has no correlations there.
        seen = adjustment.seen & adjusted.any(axis=0) & (adjustment.spare >= 3)
        parts.append((adjusted * seen, seen))
        units = len(np.unique(sampling.unit))
        inflation.append(adjustment.seen.sum() / max(adjustment.spare.sum(), 1) * units / (units - 1))
    values, seen = map(np.vstack, zip(*parts, strict=True))
    return Standardised(values, seen, np.repeat(np.arange(len(groups)), list(map(len, groups))), np.array(inflation))


def _flips(
    fitted: Fitted, cross_validation: CrossValidation, rows: Ints, n_resamples: int, rng: np.random.Generator
) -> tuple[Flips, list[Floats]]:
    """Flips whose chunks each lie within a fold, and for each chunk the weights that were fitted without it."""
    cohort, layout = fitted.prepared.cohort.take(rows), fitted.prepared.residuals.layout
    family = cohort.families()
    fold = np.full(family.max() + 1, -1)
    np.maximum.at(fold, family, cross_validation.fold[rows])  # a fold that holds anyone out trains on no relative
    chunk, signs, modes = np.empty(len(rows), dtype=np.intp), [], []
    for f, units in zip(*np.unique(fold, return_counts=True), strict=True):
        here = np.flatnonzero(fold[family] == f)
        count = min(units, -(-_CHUNKS * len(here) // len(rows)) if len(fold) > _CHUNKS else units)
        flips = Flips.draw(cohort.take(here), count, 1, n_resamples, rng)
        chunk[here] = len(modes) + flips.chunk
        signs.append(flips.signs)
        modes += [layout.narrow(cross_validation.projections[f]) * (f >= 0)] * flips.signs.shape[1]
    return Flips(chunk, np.hstack(signs)), modes
