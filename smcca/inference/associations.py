"""What does each mode relate to? Held-out scores against variables outside the model."""

import warnings
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from smcca.algebra import ratio
from smcca.arguments import check_count
from smcca.arrays import Floats, Ints
from smcca.cohort.align import Table
from smcca.cohort.checks import one_of
from smcca.cohort.rank_normal import ranked
from smcca.cohort.records import Aligned, Block
from smcca.cohort.tails import far_from_normal
from smcca.display import Captioned, Paragraph, Part, Shown
from smcca.errors import DataError
from smcca.inference.cross_validation import CrossValidation
from smcca.inference.fitted import Fitted
from smcca.inference.flips import Flips
from smcca.inference.many_outcomes import IS_CONFOUND, TOO_FEW, Related, relate, step_down
from smcca.inference.outcomes import Outcomes
from smcca.inference.partial import FEWEST, Correlations
from smcca.threads import own_threads
from smcca.words import counted, series

RANK_NORMAL = "has marked skew, heavy tails or a gross outlier, so was made rank-normal"
RARE_LEVELS = f"has levels of fewer than {FEWEST} participants, which count only among the rest"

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
        table = Captioned(
            strongest, caption, name="associations", digits={"p": "p"}, meanings=_MEANINGS, max_rows=20
        )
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
    block, tamed = _tamed(given.block, cohort) if transform == "auto" else (given.block, np.arange(0))
    cells = len(block.columns) * cross_validation.scores[0].size // 10 + 1  # only sums are kept, so more fit
    rng = np.random.default_rng(random_state)
    flips = Flips.draw(cohort, fitted.count_groups("a test"), cells, n_resamples, rng)
    with own_threads():
        scores = cross_validation.scores.swapaxes(0, 1)
        sides = [relate(cohort, one, block, flips, adjust == "auto") for one in scores]
    found = Related(*(np.stack(arrays, axis=1) for arrays in zip(*sides, strict=True)))
    confounds = Block("", 0, cohort.confounds.names, cohort.confounds.values, np.arange(len(cohort)))
    found.status[given.copies(confounds)] = IS_CONFOUND
    tested = (found.status == "")[:, :, None] & np.any(np.nan_to_num(scores), axis=1)
    notes = _notes(given, found.status, tamed, cohort)
    doubtful = " ".join(_sentences(notes[~notes["note"].isin([RANK_NORMAL, RARE_LEVELS])]))
    if not tested.any():
        raise DataError(f"No outcome can be tested. {doubtful} Choose other outcomes.")
    if doubtful:
        warnings.warn(doubtful, stacklevel=3)

    widening = np.sqrt(_fold_dependence(fitted, cross_validation, found)[tested])
    correlations = Correlations(found.r[tested], found.margin[tested] * widening)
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
        "p": step_down(found.statistic[tested] / widening, found.chunks[tested], flips.signs),
        "level": np.array(given.level, dtype=object)[column],
    }
    return Associations(pd.DataFrame(table), notes, n_resamples)


def _fold_dependence(fitted: Fitted, cross_validation: CrossValidation, found: Related) -> Floats:
    """(outcomes, sides, k): the factor by which cross-validation raises a correlation's variance.

    Each fold's weights carry the other folds' chance correlations with the other side, and so with an outcome
    that follows the other side. To first order the factor is 1 + s t^2, for that outcome's correlation t and
    the share s of the score's variance that is the weights' noise. s is twice its jackknife estimate, which
    is too low in just those samples where the chance correlation is large. Rows that have the outcome but
    are outside the overlap, or the reverse, dilute it.
    """
    layout, covariance = fitted.layout, fitted.estimate.for_weights
    weights = np.array([layout.narrow(fold) for fold in cross_validation.projections])
    noise, others, r = [], [], found.r * (found.status == "")[:, :, None]
    for side, axes in enumerate(layout.sides):
        own, within = weights[:, axes], covariance[axes, axes]
        own = ratio(own, np.sqrt(np.sum(own * (within @ own), axis=1, keepdims=True)))
        own -= own.mean(axis=0)
        noise.append(np.minimum(2 * np.sum(own * (within @ own), axis=(0, 1)), 1))
        others.append(np.delete(r**2, side, axis=1).max(axis=1))
    shared = found.n_overlap**2 / np.maximum(found.n, 1) / len(fitted.overlap)
    return 1 + shared[:, :, None] * np.array(noise) * np.stack(others, axis=1)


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
    rows = [
        (name, IS_CONFOUND if IS_CONFOUND in all_ else TOO_FEW)
        for name, all_ in why.items()
        if "" not in all_
    ]
    rows += [
        (name, f"is in the model, in {block.name}, so its link with that side's scores is circular")
        for block in cohort.blocks
        for name in dict.fromkeys(outcomes.variable[j] for j in outcomes.copies(block))
    ]
    done = [(outcomes.variable[j], RANK_NORMAL) for j in tamed]
    done += [(name, RARE_LEVELS) for name in outcomes.with_rare_levels]
    rows += [row for row in done if "" in why[row[0]]]
    return pd.DataFrame([(*row, "" in why[row[0]]) for row in rows], columns=["variable", "note", "tested"])


def _sentences(notes: pd.DataFrame) -> list[str]:
    sentences = []
    for (note, tested), names in notes.groupby(["note", "tested"], sort=False)["variable"]:
        subject = "Each of " * (len(names) > 1) + series(map(repr, names), 5)
        sentences.append(f"{subject} {note}{'' if tested else ', and was not tested'}.")
    return sentences
