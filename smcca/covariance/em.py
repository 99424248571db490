"""Maximum likelihood by EM: over absent blocks alone (Radosavljević et al. 2025), or over cells too."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from smcca.arguments import check_count
from smcca.arrays import Floats, Ints
from smcca.cholesky import is_positive_definite
from smcca.cohort.checks import MIN_TOGETHER
from smcca.cohort.residuals import Residuals
from smcca.covariance.ascent import MAX_ITERATIONS, ascend
from smcca.covariance.estimate import Estimate, Fit
from smcca.covariance.likelihood import REGULARISING_ROWS, Likelihood, Prior
from smcca.covariance.moments import Moments, block_counts, mean_filled_moments, pattern_moments
from smcca.covariance.starts import first_guess
from smcca.display import count_text
from smcca.errors import DataError
from smcca.threads import own_threads

_TOLERANCE = 1e-3  # standard errors, in any direction


def maximise(
    moments: Sequence[Moments],
    block: Ints,
    *,
    regulariser: Floats | None = None,
    prior: Prior | None = None,
    start: Floats | None = None,
    tolerance: float = _TOLERANCE,
    max_iter: int = MAX_ITERATIONS,
) -> Fit:
    """Run EM, where anything is missing. `regulariser` and `prior` are as in Likelihood."""
    check_count("max_iter", max_iter)
    if prior is None and nothing_missing(moments, len(block)):
        products, n = np.asarray(sum(part.products for part in moments)), sum(part.n for part in moments)
        regularised = products if regulariser is None else products + regulariser
        return Fit(len(block), products / n, regularised / regularised[len(block), len(block)])
    start = first_guess(moments, block, regulariser) if start is None else start
    return maximum_of(Likelihood(moments, block, tolerance, regulariser, prior), start, max_iter)


def maximum_of(likelihood: Likelihood, start: Floats, max_iter: int = MAX_ITERATIONS) -> Fit:
    with own_threads():
        found = ascend(likelihood, start, max_iter)
        point, p = found.point, len(likelihood.block)
        # The next step costs no pass over the rows. Unlike an EM step, it may not end in a covariance.
        last = point.moment + found.step
        if not found.converged or not is_positive_definite(likelihood.without_regulariser(last)):
            last = point.moment + likelihood.em_step(point)
    ending = found.n_iter, found.converged, found.last_change, likelihood.tolerance / p
    return Fit(p, likelihood.without_regulariser(last), last, likelihood, point, *ending)


def nothing_missing(moments: Sequence[Moments], p: int) -> bool:
    return all(len(part.columns) == p and not part.has_gaps for part in moments)


def unbounded_pair(moments: Sequence[Moments], block: Ints, spare: int = 0) -> tuple[int, int, int] | None:
    """(rows, variables, blocks involved) for a block or pair with too few rows for a maximum, if any."""
    counts, widths = block_counts(moments, block), np.bincount(block)
    variables = widths + widths[:, None] - np.diag(widths)
    room = np.where(counts > 0, counts - variables, np.inf)  # blocks that never meet fit nothing
    a, b = np.unravel_index(np.argmin(room), counts.shape)
    return (
        (int(counts[a, b]), int(variables[a, b]), 1 + (a != b))
        if room[a, b] <= moments[0].q + spare
        else None
    )


def _tolerance(moments: Sequence[Moments]) -> float:
    """In a large cohort, a fiftieth of a standard error is still under 0.0001 of a correlation."""
    return _TOLERANCE * min(max(sum(part.n for part in moments) / 2_000, 1), 20)


def block_em(moments: Sequence[Moments], block: Ints, max_iter: int = MAX_ITERATIONS) -> Estimate:
    """Maximum likelihood from each pattern's moments; regularised where too few rows leave it no maximum."""
    if not unbounded_pair(moments, block, spare=MIN_TOGETHER - 1):
        return maximise(moments, block, tolerance=_tolerance(moments), max_iter=max_iter).estimate()
    # The top is then almost flat in directions that no data informs, so the tolerance is for each entry.
    identity, tolerance = REGULARISING_ROWS * np.eye(len(block) + 1), _TOLERANCE * len(block)
    return maximise(moments, block, regulariser=identity, tolerance=tolerance, max_iter=max_iter).estimate()


def mean_em(data: Residuals, rng: np.random.Generator, *, max_iter: int = MAX_ITERATIONS) -> Estimate:
    """Put each variable's mean in its scattered cells, then run EM over absent blocks."""
    return block_em(mean_filled_moments(data), data.block, max_iter)


def exact_em(data: Residuals, rng: np.random.Generator, *, max_iter: int = MAX_ITERATIONS) -> Estimate:
    """The maximum-likelihood covariance given the confounds, over absent blocks and scattered cells alike."""
    moments = pattern_moments(data)
    if not data.is_complete and (pair := unbounded_pair(moments, data.block)):
        rows, variables, blocks = pair
        raise DataError(
            f"exact-em has no answer here: {'a block has' if blocks == 1 else 'two blocks together have'} "
            f"{variables:,} variables but only {count_text(rows)} participants, so the likelihood has no "
            "maximum. Use missing='shrunk-em' or 'mean+em'."
        )
    fit = maximise(moments, data.block, tolerance=_tolerance(moments), max_iter=max_iter)
    return replace(fit.estimate(), likeliest=None if data.is_complete else fit)
