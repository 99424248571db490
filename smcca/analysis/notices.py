"""What a reader should know before trusting the answers."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from smcca.analysis.names import modes_text, sentence
from smcca.words import counted, series

if TYPE_CHECKING:
    from smcca.analysis.analysis import Analysis

_LIKE_PC1 = 0.9


def notices(analysis: "Analysis") -> Iterator[str]:
    yield from _of_data(analysis)
    yield from _of_folds(analysis)
    yield from _of_modes(analysis)
    yield from dict.fromkeys(analysis.warned)


def _of_data(analysis: "Analysis") -> Iterator[str]:
    model = analysis.model
    if dropped := model.solution.dropped:
        named = [f"{analysis.cohort.label(column)} ({why})" for _, column, why in dropped]
        verb = "was" if len(dropped) == 1 else "were"
        yield f"{counted(len(dropped), 'variable')} {verb} left out: {series(named, 3)}."
    if (lost := model.counts_.missing_confound / model.counts_.enrolled) > 1 / 4:
        yield (
            f"{lost:.0%} of participants were left out for a missing confound. With "
            "`missing_confounds: keep`, shrunk-em and exact-em treat such confounds as gaps in the "
            "likelihood; other methods still leave those participants out."
        )


def _of_folds(analysis: "Analysis") -> Iterator[str]:
    if analysis.random_folds is None:
        yield f"The model could not be cross-validated. {analysis.why_not['held_out']}"
    if analysis.across_sites is None and analysis.fitted.cohort.sites is not None:
        yield f"The sites could not be held out in turn. {analysis.why_not['across_sites']}"
    if analysis.across_sites and (skipped := analysis.across_sites.skipped):
        yield f"The correlations across sites leave out {counted(len(skipped), 'site')} too small to score."


def _of_modes(analysis: "Analysis") -> Iterator[str]:
    """Reasons to doubt a mode that passed the test."""
    real, draws, solution = analysis.real, analysis.draws, analysis.model.solution
    if tied := [mode for mode in real if draws is not None and draws.near_tied[mode - 1]]:
        unseen = " (perhaps one that was not fitted)" * (
            tied[-1] == analysis.fitted.n_modes < most_modes(analysis)
        )
        yield sentence(
            f"{modes_text(tied)} {'is' if len(tied) == 1 else 'are'} near-tied with a neighbouring "
            f"mode{unseen}. Another sample could swap or blend them, so do not rely on their order or their "
            "loadings' intervals"
        )
    if modes := [mode for mode in real if analysis.test.poor_match[mode - 1] and mode not in tied]:
        yield (
            f"For {modes_text(modes)}, the fitted scores are unlike those that were tested. The p-value says "
            "how many modes exist, not that the one shown is among them."
        )
    if analysis.stability is None or not real:
        return
    for side, (name, width) in enumerate(zip(solution.sides, np.bincount(solution.side), strict=True)):
        likeness = analysis.stability.split_half.filter(like="pc1_similarity").iloc[0, side]
        if solution.criterion.penalised[side] and width > 2 and likeness > _LIKE_PC1:
            yield (
                f"Mode 1's weights for {name} closely follow that side's first principal component (cosine "
                f"{likeness:.2f}). This model is drawn to it, so they can be stable without being accurate."
            )


def most_modes(analysis: "Analysis") -> int:
    """How many modes could be fitted."""
    solution = analysis.model.solution
    return min(solution.criterion.dimensions(np.bincount(solution.side).tolist()))


@contextmanager
def keeping_warnings(kept: list[str]) -> Iterator[None]:
    """A kept result cannot warn again, so its first warning of each kind is kept too, to show as a notice."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    for warning in {each.category: each for each in reversed(caught)}.values():
        if issubclass(warning.category, UserWarning):
            kept.append(str(warning.message))
        warnings.warn(warning.message, stacklevel=4)
