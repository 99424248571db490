"""What does each mode relate to? Held-out scores against variables outside the model."""

import warnings
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from smcca.algebra import orthonormal, ratio
from smcca.arguments import check_count
from smcca.arrays import Floats, Ints
from smcca.cohort.align import Table
from smcca.cohort.checks import one_of
from smcca.cohort.confounds import Design
from smcca.cohort.rank_normal import RankNormal, ranked
from smcca.cohort.records import Aligned, Block
from smcca.cohort.screening import barely_varying
from smcca.cohort.tails import far_from_normal
from smcca.display import Captioned, Paragraph, Part, Shown
from smcca.errors import DataError
from smcca.inference.cross_validation import CrossValidation
from smcca.inference.fitted import Fitted
from smcca.inference.flips import Flips
from smcca.inference.outcomes import Outcomes
from smcca.inference.partial import FEWEST, Adjustment, Correlations, Sampling, sums_by
from smcca.progress import progress
from smcca.threads import even_slices, own_threads, thread_map
from smcca.words import counted, series

IS_CONFOUND = "is a confound, or follows from the confounds"
TOO_FEW = f"varies in fewer than {FEWEST} participants, or has too few values for the confounds"
RANK_NORMAL = "has marked skew, heavy tails or a gross outlier, so was made rank-normal"
RARE_LEVELS = f"has levels of fewer than {FEWEST} participants, which count only among the rest"

_BATCH_CELLS = 250_000
_ROWS_PER_COLUMN = 8  # an outcome with fewer is adjusted without the further terms
_MEANINGS = {
    "r": "The correlation with that side's held-out score, given the confounds; lower and upper are its 95% "
    "interval, which does not allow for the other rows.",
    "p": "Allows for every variable, side and mode in the table.",
    "level": "The category that is set against all the others.",
}


@dataclass(frozen=True, repr=False)
class Associations(Shown):
    """Each mode's held-out scores against outcomes."""

    table: pd.DataFrame  # variable, side, mode, n, r, lower, upper, p, level
    notes: pd.DataFrame  # variable, note, tested
    n_resamples: int

    def parts(self) -> list[Part]:
        strongest = self.table.iloc[np.lexsort([-self.table["r"].abs(), self.table["p"]])]
        caption = (
            f"Held-out scores against {counted(self.table['variable'].nunique(), 'outcome')}, by "
            f"{self.n_resamples:,} sign flips, the smallest p first."
        )
        if not strongest["level"].any():
            strongest = strongest.drop(columns="level")
        table = Captioned(strongest, caption, name="associations", digits={"p": "p"}, meanings=_MEANINGS, max_rows=20)
        return [table, *map(Paragraph, _sentences(self.notes))]


def associations_of(
    fitted: Fitted,
    cross_validation: CrossValidation,
    outcomes: Table,
    n_resamples: int = 999,
    random_state: int | None = 0,
    transform: str = "auto",
    adjust: str = "auto",
) -> Associations:
    """Relate each side's held-out scores to each outcome, given the confounds.

    With `transform="auto"`, outcomes far from normal are made rank-normal. With `adjust="auto"`, curves and
    products of the confounds are removed too, whether or not the model needed them.
    """
    check_count("n_resamples", n_resamples)
    one_of("transform", transform, ("auto", "none"))
    one_of("adjust", adjust, ("auto", "as-given"))
    cohort, given = fitted.prepared.cohort, Outcomes.of(outcomes, fitted)
    block, tamed = _tamed(given.block, cohort) if transform == "auto" else (given.block, [])
    cells = len(block.columns) * cross_validation.scores[0].size
    rng = np.random.default_rng(random_state)
    flips = Flips.draw(cohort, fitted.count_groups("a test"), cells, n_resamples, rng)
    with own_threads():
        scores = cross_validation.scores.swapaxes(0, 1)
        sides = [_relate(cohort, one, block, flips, adjust == "auto") for one in scores]
    found = _Related(*(np.stack(arrays, axis=1) for arrays in zip(*sides, strict=True)))
    tested = (found.status == "")[:, :, None] & np.any(np.nan_to_num(scores), axis=1)
    notes = _notes(given, found.status, tamed, cohort)
    doubtful = " ".join(_sentences(notes[~notes["note"].isin([RANK_NORMAL, RARE_LEVELS])]))
    if not tested.any():
        raise DataError(f"No outcome can be tested. {doubtful} Choose other outcomes.")
    if doubtful:
        warnings.warn(doubtful, stacklevel=3)

    shared = _fold_dependence(fitted, cross_validation, np.where(tested, found.r, 0))[tested]
    correlations = Correlations(found.r[tested], found.variance[tested] * shared, found.freedom[tested])
    lower, upper = correlations.interval()
    column, side, mode = np.nonzero(tested)
    table = {
        "variable": pd.Index(given.variable, tupleize_cols=False)[column],
        "side": np.array(cohort.sides, dtype=object)[side],
        "mode": mode + 1,
        "n": found.n[column, side],
        "r": correlations.r,
        "lower": lower,
        "upper": upper,
        "p": step_down(found.statistic[tested] / np.sqrt(shared), found.chunks[tested], flips.signs),
        "level": np.array(given.level, dtype=object)[column],
    }
    return Associations(pd.DataFrame(table), notes, n_resamples)


def step_down(observed: Floats, chunks: Floats, signs: np.ndarray) -> Floats:
    """Westfall and Young's p-values, from each statistic's (tests, chunks) parts.

    Each is set against every flip's largest statistic among those that were observed to be no larger.
    """
    order = np.argsort(np.abs(observed))
    largest, reached = np.zeros(len(signs), dtype=np.float32), np.empty(len(order))
    for part in even_slices(len(order), max(8 * _BATCH_CELLS // len(signs), 1)):
        null = np.abs(chunks[order[part]] @ signs.T.astype(np.float32))
        null = np.maximum.accumulate(np.vstack([largest, null]))[1:]
        reached[part], largest = np.sum(null >= np.abs(observed[order[part], None]) - 1e-5, axis=1), null[-1]
    return ((1 + np.maximum.accumulate(reached[::-1])[::-1]) / (1 + len(signs)))[np.argsort(order)]


class _Related(NamedTuple):
    """By outcome; all but the first two are by mode too."""

    n: Ints
    status: np.ndarray  # "", or why it cannot be tested
    r: Floats
    variance: Floats
    freedom: Floats
    statistic: Floats  # of unit variance
    chunks: Floats  # each chunk's part in it


def _relate(cohort: Aligned, scores: Floats, outcomes: Block, flips: Flips, flexible: bool) -> _Related:
    """One side's scores against every outcome."""
    rows = np.flatnonzero(~np.isnan(scores[:, 0]) & (outcomes.source >= 0) & cohort.confounds.complete())
    sampling, m, k = Sampling.of(cohort).take(rows), len(outcomes.columns), scores.shape[1]
    found = _Related(
        np.zeros(m, dtype=np.intp),
        np.full(m, TOO_FEW, dtype=object),
        *np.ones((4, m, k)),
        np.zeros((m, k, flips.signs.shape[1]), dtype=np.float32),
    )
    if len(rows) < 2 * FEWEST:
        return found
    plain, curved = (orthonormal(design * sampling.root) for design in _designs(cohort.take(rows), flexible))

    def purged(values: Floats) -> Floats:
        return values - curved @ (curved.T @ (values * sampling.root)) / sampling.root

    scores = purged(scores[rows])
    # Flips need products that are symmetric. They are if either factor is, whatever the outcome's shape.
    symmetric = purged(np.transpose([RankNormal.fit(u, sampling.root[:, 0] ** 2)(u) for u in scores.T]))

    def batch(task: tuple[Ints, Floats]) -> None:
        columns, basis = task
        values = outcomes.values[np.ix_(outcomes.source[rows], columns)]
        adjustment = Adjustment.of(sampling.root, basis, ~np.isnan(values))
        adjusted, spare = adjustment.residuals(values), adjustment.spare
        found.status[columns] = np.where(spare < FEWEST, TOO_FEW, np.where(adjusted.any(axis=0), "", IS_CONFOUND))
        for mode in range(k):
            at = columns, mode
            one = Correlations.of(adjustment.residuals(scores[:, [mode]]), adjusted, adjustment, sampling)
            found.r[at], found.variance[at], found.freedom[at] = one.r, one.variance, one.freedom
            products = adjustment.residuals(symmetric[:, [mode]]) * adjusted
            chunks = sums_by(flips.chunk[rows], products, flips.signs.shape[1])
            found.chunks[at] = chunks = ratio(chunks, np.linalg.norm(chunks, axis=0)).T
            # Adjustment shrinks each row's product by more than it shrinks their sum.
            found.statistic[at] = chunks.sum(axis=1) * np.sqrt(np.maximum(spare, 0) / found.n[columns])

    found.n[:] = np.sum(~np.isnan(outcomes.values)[outcomes.source[rows]], axis=0)
    varying = np.setdiff1d(np.arange(m), list(barely_varying(outcomes, np.arange(m), rows, FEWEST)))
    affords = found.n[varying] >= _ROWS_PER_COLUMN * curved.shape[1]
    tasks = [
        (columns[part], basis)
        for columns, basis in ((varying[affords], curved), (varying[~affords], plain))
        for part in even_slices(len(columns), max(_BATCH_CELLS // len(rows), 8))
    ]
    list(progress(thread_map(batch, tasks), "Outcomes", len(tasks)))
    return found


def _designs(cohort: Aligned, flexible: bool) -> list[Floats]:
    """The model's design, and the same with every further term that these rows afford."""
    confounds = cohort.confounds
    further = candidate_terms(confounds) if flexible else ()
    return [Design.fit(c).matrix(c) for c in (confounds, replace(confounds, terms=(*confounds.terms, *further)))]


def _fold_dependence(fitted: Fitted, cross_validation: CrossValidation, r: Floats) -> Floats:
    """(outcomes, sides, k): the factor by which cross-validation raises a correlation's variance.

    Each fold's weights carry the other folds' chance correlations with the other side, and so with an outcome
    that follows the other side. To first order the factor is 1 + s t^2, for that outcome's correlation t and
    the share s of the score's variance that is the weights' noise. s is twice its jackknife estimate, which
    is too low in just those samples where the chance correlation is large.
    """
    layout, covariance = fitted.prepared.residuals.layout, fitted.estimate.for_weights
    weights = np.array([layout.narrow(fold) for fold in cross_validation.projections])
    noise, others = [], []
    for side, axes in enumerate(layout.sides):
        own, within = weights[:, axes], covariance[axes, axes]
        own = ratio(own, np.sqrt(np.sum(own * (within @ own), axis=1, keepdims=True)))
        own -= own.mean(axis=0)
        noise.append(np.minimum(2 * np.sum(own * (within @ own), axis=(0, 1)), 1))
        others.append(np.delete(r**2, side, axis=1).max(axis=1))
    return 1 + np.array(noise) * np.stack(others, axis=1)


def _tamed(block: Block, cohort: Aligned) -> tuple[Block, Ints]:
    """The outcomes with those far from normal made rank-normal, and which those are."""
    listed = block.source >= 0
    weights = np.zeros(len(block.values))
    weights[block.source[listed]] = 1 if cohort.weights is None else cohort.weights[listed]
    columns = far_from_normal(block.values, np.sort(block.source[listed]))
    return ranked(block, columns, weights), columns


def _notes(outcomes: Outcomes, status: np.ndarray, tamed: Ints, cohort: Aligned) -> pd.DataFrame:
    why: dict[Hashable, set[str]] = defaultdict(set)
    for name, by_side in zip(outcomes.variable, status, strict=True):
        why[name].update(by_side)
    rows = [(name, IS_CONFOUND if IS_CONFOUND in all_ else TOO_FEW) for name, all_ in why.items() if "" not in all_]
    rows += [
        (name, f"is in the model, in {block}, so its link with that side's scores is circular")
        for name, block in outcomes.in_model(cohort).items()
    ]
    done = [(outcomes.variable[j], RANK_NORMAL) for j in tamed]
    done += [(name, RARE_LEVELS) for name in outcomes.with_rare_levels]
    rows += [row for row in done if "" in why[row[0]]]
    return pd.DataFrame([(*row, "" in why[row[0]]) for row in rows], columns=["variable", "note", "tested"])


def _sentences(notes: pd.DataFrame) -> list[str]:
    return [
        f"{'Each of ' * (len(names) > 1)}{series(map(repr, names), 5)} {note}{'' if tested else ', and was not tested'}."
        for (note, tested), names in notes.groupby(["note", "tested"], sort=False)["variable"]
    ]
