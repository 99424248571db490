"""Second moments for EM to start from."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from scipy.linalg import cho_solve

from smcca.arrays import Floats, Ints
from smcca.cholesky import cholesky
from smcca.covariance.conditional import Conditional, Gaussian
from smcca.covariance.likelihood import REGULARISING_ROWS, Prior, rows_to_spare
from smcca.covariance.moments import Moments
from smcca.dense import add_at, product, take


def first_guess(moments: Sequence[Moments], block: Ints, regulariser: Floats | None) -> Floats:
    """The products with zero for all that is missing, rescaled to each variable's own variance.

    Where participants with every value are enough, but none to spare, they give the links between blocks.
    """
    p = len(block)
    size = p + moments[0].q
    total = np.zeros((size, size)) if regulariser is None else regulariser.copy()
    counts = np.full(size, total[p, p])
    for part in moments:
        at = part.known(p)
        total[np.ix_(at, at)] += part.products
        counts[at] += part.n - part.gap_counts
    total.flat[:: size + 1] *= 1 + 1e-10
    total /= np.sqrt(np.outer(counts, counts))
    for part in moments:
        complete = len(part.columns) == p and not part.has_gaps
        if complete and part.n > size + REGULARISING_ROWS and not rows_to_spare(part.n, p, part.q):
            with suppress(np.linalg.LinAlgError):  # a variable may be constant among them
                cholesky(guess := by_regression(part.products / part.n, total, block))
                return guess
    return total


def em_moment(
    moments: Sequence[Moments], at: Gaussian, regulariser: Floats, prior: Prior | None = None
) -> Floats:
    """Where one plain EM step goes. `regulariser` and `prior` are as in Likelihood."""
    total, p = regulariser.copy(), len(at.moment) - moments[0].q
    for part, (rows, more) in zip(moments, prior or [(0.0, 0.0)] * len(moments), strict=True):
        given = Conditional(at, part.known(p))
        for piece in given.completed(part.expected(given).products + more, part.n + rows):
            add_at(total, *piece)
    return total / total[p, p]


def by_regression(overlap: Floats, alone: Floats, part: Ints) -> Floats:
    """The widest of the axes' parts as it is `alone`, and the others by their regression on it in `overlap`.

    That is the maximum itself if no one lacks the widest part and the overlap is complete.
    """
    narrow = part != np.argmax(np.bincount(part))
    rest, known = np.flatnonzero(narrow), np.r_[np.flatnonzero(~narrow), len(part) : len(overlap)]
    seen = take(overlap, known, rest)
    slopes = cho_solve((cholesky(take(overlap, known, known)), True), seen, check_finite=False)
    start, between = alone.copy(), product(take(alone, known, known), slopes)
    own = take(overlap, rest, rest) + slopes.T @ (between - seen)
    start[np.ix_(known, rest)], start[np.ix_(rest, known)] = between, between.T
    start[np.ix_(rest, rest)] = (own + own.T) / 2
    return start
