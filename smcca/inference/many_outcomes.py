"""One side's scores against many outcomes at once, with the family-wise error controlled by sign flips."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from smcca.algebra import orthonormal, ratio
from smcca.arrays import Floats, Ints
from smcca.cohort.adjustment import candidate_terms
from smcca.cohort.confounds import Design
from smcca.cohort.rank_normal import RankNormal
from smcca.cohort.records import Aligned, Block
from smcca.cohort.screening import barely_varying
from smcca.inference.flips import Flips
from smcca.inference.partial import FEWEST, Adjustment, Correlations, Sampling, sums_by
from smcca.progress import progress
from smcca.threads import even_slices, thread_map

IS_CONFOUND = "is a confound, or follows from the confounds"
TOO_FEW = f"varies in fewer than {FEWEST} participants, or has too few values for the confounds"

_BATCH_CELLS, _NARROWEST_BATCH = 250_000, 32
_ROWS_PER_COLUMN = 8  # an outcome with fewer is adjusted without the further terms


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


class Related(NamedTuple):
    """By outcome; all but the first three are by mode too."""

    n: Ints
    n_overlap: Ints
    status: np.ndarray  # "", or why it cannot be tested
    r: Floats
    margin: Floats
    statistic: Floats  # of unit variance
    chunks: Floats  # each chunk's part in it


def relate(cohort: Aligned, scores: Floats, outcomes: Block, flips: Flips, flexible: bool) -> Related:
    """One side's scores against every outcome."""
    rows = np.flatnonzero(~np.isnan(scores[:, 0]) & (outcomes.source >= 0) & cohort.confounds.complete())
    sampling, m, k = Sampling.of(cohort).take(rows), len(outcomes.columns), scores.shape[1]
    found = Related(
        np.zeros(m, dtype=np.intp),
        np.zeros(m, dtype=np.intp),
        np.full(m, TOO_FEW, dtype=object),
        np.zeros((m, k)),
        np.ones((m, k)),
        np.zeros((m, k)),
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
        values -= np.nanmean(values, axis=0)  # or a large offset would pass for a confound
        adjustment = Adjustment.of(sampling, basis, ~np.isnan(values))
        adjusted, spare = adjustment.residuals(values), adjustment.spare
        found.status[columns] = np.where(
            spare < FEWEST, TOO_FEW, np.where(adjusted.any(axis=0), "", IS_CONFOUND)
        )
        for mode in range(k):
            at = columns, mode
            one = Correlations.of(adjustment.residuals(scores[:, [mode]]), adjusted, adjustment)
            found.r[at], found.margin[at] = one.r, one.margin
            flipped = adjustment.residuals(symmetric[:, [mode]])
            chunks = sums_by(flips.chunk[rows], flipped * adjusted, flips.signs.shape[1])
            found.chunks[at] = chunks = ratio(chunks, np.linalg.norm(chunks, axis=0)).T
            found.statistic[at] = chunks.sum(axis=1) / np.sqrt(adjustment.shrinkage(flipped, adjusted))

    seen = ~np.isnan(outcomes.values)[outcomes.source[rows]]
    found.n[:], found.n_overlap[:] = seen.sum(axis=0), seen[cohort.in_overlap()[rows]].sum(axis=0)
    varying = np.setdiff1d(np.arange(m), list(barely_varying(outcomes, np.arange(m), rows, FEWEST)))
    affords = found.n[varying] >= _ROWS_PER_COLUMN * curved.shape[1]
    tasks = [
        (columns[part], basis)
        for columns, basis in ((varying[affords], curved), (varying[~affords], plain))
        for part in even_slices(len(columns), max(_BATCH_CELLS // len(rows), _NARROWEST_BATCH))
    ]
    list(progress(thread_map(batch, tasks), "Outcomes", len(tasks)))
    return found


def _designs(cohort: Aligned, flexible: bool) -> list[Floats]:
    """The model's design, and the same with every further term that these rows afford."""
    confounds = cohort.confounds
    further = candidate_terms(confounds) if flexible else ()
    return [Design.fit(c)[1] for c in (confounds, replace(confounds, terms=(*confounds.terms, *further)))]
