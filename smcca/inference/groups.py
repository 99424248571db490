"""Does the link differ between groups, such as sexes, diagnoses or sites?"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from smcca.algebra import ratio
from smcca.arguments import check_count
from smcca.arrays import Floats, Ints
from smcca.cohort.align import Table
from smcca.cohort.categories import spelt_levels
from smcca.cohort.checks import MIN_TOGETHER
from smcca.covariance.filling import fill, side_moment
from smcca.display import Captioned, Paragraph, Part, Shown, count_text, p_text
from smcca.errors import DataError
from smcca.inference.contrasts import Standardised, contrast_p_value
from smcca.inference.cross_validation import CrossValidation
from smcca.inference.fisher import interval
from smcca.inference.fitted import Fitted
from smcca.inference.flips import Flips
from smcca.inference.outcomes import matched_rows
from smcca.inference.partial import FEWEST, adjustment_among, mean_correlation
from smcca.inference.selected import heterogeneity_p_value, is_selected, whole_group
from smcca.progress import working
from smcca.threads import own_threads
from smcca.words import counted

_FEWEST_UNITS = 5  # families or sampling units in a group
_MOST_GROUPS = 100
_CHUNKS = 200  # over all folds
_MEANINGS = {
    "r": "The correlation of held-out scores, given the confounds and corrected for the group's gaps; lower "
    "and upper are its 95% interval. The weights are those of all groups together, so links of opposite sign "
    "can cancel and make no mode."
}


@dataclass(frozen=True, repr=False)
class GroupComparison(Shown):
    p_value: float  # of the hypothesis that each correlation between the sides is the same in every group
    table: pd.DataFrame  # group, mode, n, r, lower, upper
    by: str
    n_left_out: int  # of the overlap: without a label, with a missing confound, or in too small a group
    n_resamples: int
    selected: bool = False  # who has both sides depends on the scores, so only the modes were compared

    @property
    def method(self) -> str:
        """What was tested, and how."""
        if self.selected:
            return (
                "Who has both sides depends on the scores, so the test compares only the fitted modes, by "
                "Cochran's Q. Each group's correlations are those of maximum likelihood in the whole group "
                "or, if it is too small for that, those of its overlap."
            )
        return (
            "The test compares the whole link, not only the fitted modes, among those who have both sides "
            f"({self.n_resamples:,} sign flips)."
        )

    def parts(self) -> list[Part]:
        text = (
            f"Test of a difference between the {self.table['group'].nunique()} groups of {self.by}: "
            f"{p_text(self.p_value)}. {self.method}"
        )
        if self.n_left_out:
            text += (
                f" Left out of the overlap, for a missing label or confound or too small a group: "
                f"{count_text(self.n_left_out)}."
            )
        caption = f"Each mode in each group of {self.by}."
        return [Paragraph(text), Captioned(self.table, caption, name="groups", meanings=_MEANINGS)]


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
    name, everyone = _groups(fitted, by)
    members = {level: np.intersect1d(rows, fitted.overlap) for level, rows in everyone.items()}
    rows, rng = np.concatenate(list(members.values())), np.random.default_rng(random_state)
    cohort, scores = fitted.prepared.cohort, cross_validation.scores
    fewest = MIN_TOGETHER + fitted.prepared.design.shape[1]  # for a group's own likelihood
    large = {level: own for level, own in everyone.items() if len(members[level]) >= fewest}

    def modes_in(level: str) -> Floats:
        if selected and level in large:
            return _modes_in(fitted, large[level], *whole_group(cohort, scores, large[level], rng))
        link = mean_correlation(cohort, members[level], list(combinations(scores.swapaxes(0, 1), 2)))
        return _modes_in(fitted, members[level], link.r, link.margin)

    with own_threads(), working("Comparing groups"):
        selected = any(is_selected(cohort, scores, own) for own in large.values())
        found = [modes_in(level) for level in members]
        if selected:
            p_value = heterogeneity_p_value(*np.swapaxes(found, 0, 1))
        else:
            flips, modes = _flips(fitted, cross_validation, rows, n_resamples, rng)
            standardised = _standardised(fitted, list(members.values()))
            p_value = contrast_p_value(standardised, fitted.sides, flips, modes)
    tables = [
        pd.DataFrame(
            {
                "group": level,
                "mode": fitted.model.mode_labels,
                "n": len(own),
                "r": r,
                "lower": lower,
                "upper": upper,
            }
        )
        for (level, own), (r, lower, upper) in zip(members.items(), found, strict=True)
    ]
    table = pd.concat(tables, ignore_index=True)
    return GroupComparison(p_value, table, name, len(fitted.overlap) - len(rows), n_resamples, selected)


def _groups(fitted: Fitted, by: Table) -> tuple[str, dict[str, Ints]]:
    """The grouping's name, and the members of each group that has enough of the overlap."""
    frame, source = matched_rows("`by`", by, fitted)
    if frame.shape[1] != 1:
        raise DataError(f"`by` has {frame.shape[1]} columns, but must have one label for each participant.")
    name = frame.columns[0] if isinstance(frame.columns[0], str) else "group"
    cohort, (codes, levels) = fitted.prepared.cohort, spelt_levels(frame.iloc[:, 0])
    code = np.where((source >= 0) & cohort.confounds.complete(), codes[source], -1)
    labelled = fitted.overlap[code[fitted.overlap] >= 0]
    size = np.bincount(code[labelled], minlength=len(levels))
    pairs = np.unique(np.column_stack([code[labelled], cohort.families(labelled)]), axis=0)
    large = (size >= FEWEST) & (np.bincount(pairs[:, 0], minlength=len(levels)) >= _FEWEST_UNITS)
    if not 2 <= large.sum() <= _MOST_GROUPS or 2 * size[large].sum() < len(labelled):
        raise DataError(
            f"{name!r} has {counted(len(levels), 'different value')}. A comparison needs 2 to {_MOST_GROUPS} "
            f"groups that hold most of the overlap, each with at least {FEWEST} participants in "
            f"{_FEWEST_UNITS} families or sampling units. Merge small groups, or cut a number into bands."
        )
    return name, {levels[g]: np.flatnonzero(code == g) for g in np.flatnonzero(large)}


def _modes_in(fitted: Fitted, rows: Ints, r: Floats, margin: Floats) -> Floats:
    """(3, k): r and its interval, for a person with no gaps.

    Filled scores correlate less than whole ones, by the root of each one's reliability (Spearman 1904).
    """
    reliability, pairs = _reliability(fitted, rows), combinations(range(len(fitted.sides)), 2)
    attenuation = np.mean([np.sqrt(reliability[a] * reliability[b]) for a, b in pairs], axis=0)
    return np.clip(np.array([r, *interval(r, margin)]) / np.maximum(attenuation, 1e-6), -1, 1)


def _reliability(fitted: Fitted, rows: Ints) -> Floats:
    """(sides, k): the share of a score's variance that these participants' observed values determine."""
    whole, weights = fitted.prepared.residuals, fitted.layout.narrow(fitted.model.solution.modes.projection)
    data = whole.among(np.isin(np.arange(len(whole.design)), rows))
    found = np.ones((len(fitted.sides), fitted.n_modes))
    for side, axes in enumerate(fitted.sides):
        if not (own := data.within(side)).is_complete:
            w, moment = weights[axes], side_moment(fitted.unrelated.regularised, axes, whole.p)
            filled = fill(own, moment, projection=w, uncertain=True)
            total = len(filled.rows) if whole.weights is None else whole.weights[filled.rows].sum()
            variance = np.diag(w.T @ fitted.unrelated.covariance[axes, axes] @ w)
            found[side] -= ratio(np.diag(w.T @ np.asarray(filled.uncertainty) @ w), total * variance)
    return np.maximum(found, 0)


def _standardised(fitted: Fitted, groups: list[Ints]) -> Standardised:
    """Each group is adjusted by itself, as the confounds may act differently in each."""
    cohort = fitted.prepared.cohort
    rows, dense = fitted.prepared.residuals.overlap().dense()
    position = np.empty(len(cohort), dtype=np.intp)
    position[rows] = np.arange(len(rows))
    parts, inflation = [], []
    for members in groups:
        values = dense[position[members]]
        adjustment = adjustment_among(cohort, members, ~np.isnan(values))
        adjusted, sampling = adjustment.residuals(values), adjustment.sampling
        # A variable that is constant in a group, or all but absent, has no correlations there.
        varies = adjusted.any(axis=0) & (adjustment.spare >= 3)
        parts.append(
            (adjusted * varies * np.sqrt(sampling.root.T**2 @ adjustment.seen), adjustment.seen & varies)
        )
        # Each variable is paired with its neighbour, for a typical product.
        shrinkage = adjustment.shrinkage(adjusted, np.roll(adjusted, 1, axis=1))
        units = np.count_nonzero(sampling.size)
        inflation.append(np.average(shrinkage, weights=adjustment.n * varies + 1e-9) * units / (units - 1))
    values, seen = map(np.vstack, zip(*parts, strict=True))
    return Standardised(
        values, seen, np.repeat(np.arange(len(groups)), list(map(len, groups))), np.array(inflation)
    )


def _flips(
    fitted: Fitted, cross_validation: CrossValidation, rows: Ints, n_resamples: int, rng: np.random.Generator
) -> tuple[Flips, list[Floats]]:
    """Flips whose chunks each lie within a fold, and for each chunk the weights fitted without it."""
    cohort, layout = fitted.prepared.cohort.take(rows), fitted.layout
    family = cohort.families()
    fold = np.full(family.max() + 1, -1)
    # A fold that holds anyone out trains on none of their relatives.
    np.maximum.at(fold, family, cross_validation.fold[rows])
    chunk, signs = np.empty(len(rows), dtype=np.intp), []
    modes: list[Floats] = []
    for f, units in zip(*np.unique(fold, return_counts=True), strict=True):
        here = np.flatnonzero(fold[family] == f)
        count = min(units, -(-_CHUNKS * len(here) // len(rows)) if len(fold) > _CHUNKS else units)
        flips = Flips.draw(cohort.take(here), count, 1, n_resamples, rng)
        chunk[here] = len(modes) + flips.chunk
        signs.append(flips.signs)
        modes += [layout.narrow(cross_validation.projections[f]) * (f >= 0)] * flips.signs.shape[1]
    return Flips(chunk, np.hstack(signs)), modes
