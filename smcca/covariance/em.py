"""Maximum likelihood by EM: over absent blocks alone (Radosavljević et al. 2025), or over cells too."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.cohort.residuals import Residuals
from smcca.covariance.ascent import MAX_ITERATIONS, climb
from smcca.covariance.estimate import Estimate
from smcca.covariance.likelihood import STEADYING_ROWS, Likelihood
from smcca.covariance.moments import Moments, block_counts, pattern_moments
from smcca.errors import DataError
from smcca.threads import own_threads

_TOLERANCE = 1e-3  # standard errors


@dataclass(frozen=True)
class Fit:
    """Second moments of the variables and a last, constant one."""

    moment: Floats  # of the completed rows
    steadied: Floats  # with any steadying rows too: what the E-step uses
    n_iter: int = 0
    converged: bool = True
    last_change: float = 0.0

    @property
    def mean(self) -> Floats:
        return self.moment[-1, :-1]

    @property
    def covariance(self) -> Floats:
        return self.moment[:-1, :-1] - np.outer(self.mean, self.mean)

    def estimate(self) -> Estimate:
        covariance = self.covariance
        return Estimate(covariance, covariance, self.mean, self.n_iter, self.converged, self.last_change)


def maximise(
    moments: Sequence[Moments],
    block: Ints,
    *,
    steady: Floats | None = None,
    prior: tuple[Floats, Sequence[float]] | None = None,
    start: Floats | None = None,
    tolerance: float = _TOLERANCE,
    max_iter: int = MAX_ITERATIONS,
) -> Fit:
    """Run EM, where anything is missing. `steady` and `prior` are as in Likelihood."""
    if max_iter < 1:
        raise DataError(f"max_iter is {max_iter}, but must be at least 1.")
    if nothing_missing(moments, len(block)):
        products, n = np.asarray(sum(part.products for part in moments)), sum(part.n for part in moments)
        if prior is not None:
            products, n = products + sum(prior[1]) * prior[0], n + sum(prior[1])
        steadied = (
            products / n if steady is None else (products + STEADYING_ROWS * steady) / (n + STEADYING_ROWS)
        )
        return Fit(products / n, steadied)
    likelihood = Likelihood(moments, block, steady, prior)
    start = _first_guess(moments, len(block), steady) if start is None else start
    with own_threads():
        summit = climb(likelihood, start, tolerance, max_iter)
    moment = likelihood.completed(summit.point)
    return Fit(moment, summit.point.moment, summit.n_iter, summit.converged, summit.last_change)


def nothing_missing(moments: Sequence[Moments], p: int) -> bool:
    return all(len(part.columns) == p and not part.has_gaps for part in moments)


def _first_guess(moments: Sequence[Moments], p: int, steady: Floats | None) -> Floats:
    """The products with zero for all that is missing, rescaled to each variable's own variance."""
    total = np.zeros((p + 1, p + 1)) if steady is None else STEADYING_ROWS * steady
    counts = np.full(p + 1, 0.0 if steady is None else STEADYING_ROWS)
    for part in moments:
        at = np.append(part.columns, p)
        total[np.ix_(at, at)] += part.products
        counts[at] += part.n
    total.flat[:: p + 2] *= 1 + 1e-10
    return total / np.sqrt(np.outer(counts, counts))


def unbounded_pair(moments: Sequence[Moments], block: Ints, spare: int = 1) -> tuple[int, int, int] | None:
    """(rows, variables, blocks involved) for a block or pair with too few rows for a maximum, if any."""
    counts, widths = block_counts(moments, block), np.bincount(block)
    variables = widths + widths[:, None] - np.diag(widths)
    a, b = np.unravel_index(np.argmin(counts - variables), counts.shape)
    return (
        (int(counts[a, b]), int(variables[a, b]), 1 + (a != b))
        if counts[a, b] <= variables[a, b] + spare
        else None
    )


def block_em(moments: Sequence[Moments], block: Ints, max_iter: int = MAX_ITERATIONS) -> Estimate:
    """Maximum likelihood from each pattern's moments; steadied where too few rows leave it no maximum."""
    if not unbounded_pair(moments, block, spare=20):
        return maximise(moments, block, max_iter=max_iter).estimate()
    # The top is then almost flat in directions that no data informs, so the tolerance is for each entry.
    steady, tolerance = np.eye(len(block) + 1), _TOLERANCE * len(block)
    return maximise(moments, block, steady=steady, tolerance=tolerance, max_iter=max_iter).estimate()


def mean_em(data: Residuals, rng: np.random.Generator, *, max_iter: int = MAX_ITERATIONS) -> Estimate:
    """Put each variable's mean in its scattered cells, then run EM over absent blocks."""
    return block_em(pattern_moments(data, fill_gaps=False), data.block, max_iter)


def exact_em(data: Residuals, rng: np.random.Generator, *, max_iter: int = MAX_ITERATIONS) -> Estimate:
    """The maximum-likelihood covariance, over absent blocks and scattered cells alike."""
    moments = pattern_moments(data)
    if not data.is_complete and (pair := unbounded_pair(moments, data.block)):
        rows, variables, blocks = pair
        raise DataError(
            f"exact-em has no answer here: {'a block has' if blocks == 1 else 'two blocks together have'} "
            f"{variables:,} variables but only {rows:,} participants, so the likelihood has no maximum. "
            "Use missing='shrunk-em' or 'mean+em'."
        )
    return maximise(moments, data.block, max_iter=max_iter).estimate()
