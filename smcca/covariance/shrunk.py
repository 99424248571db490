"""shrunk-em: EM with imagined rows in which the sides are unrelated.

Maximum likelihood gives the best covariance, but noisy weights where cells or overlap are scarce. The
imagined rows steady the weights. They also understate the correlation, so the weights are evaluated on a
second, unshrunk covariance of the overlap.

Filled-in data also makes each side's weakest directions unreliable, so the weights get a small ridge, larger
if the tails are heavy. Both priors vanish as the overlap grows, and change nothing on complete data.
"""

from collections.abc import Sequence
from functools import partial
from itertools import chain, combinations

import numpy as np
from scipy.linalg import block_diag

from smcca.arrays import Floats, Ints
from smcca.cohort.residuals import Residuals
from smcca.covariance.ascent import MAX_ITERATIONS
from smcca.covariance.em import Fit, maximise, nothing_missing
from smcca.covariance.estimate import Estimate
from smcca.covariance.filling import filled_covariance, second_moment, side_slices
from smcca.covariance.moments import UNUSED, Moments, block_counts, merged, pattern_moments
from smcca.covariance.whitening import leading_eigenpairs, whitener
from smcca.threads import row_chunks

_TOLERANCE = 0.01  # standard errors: the root mean square, over entries, of the distance left to go
_WIDE = 600  # variables; from here the iterations cost far more than the pass over the rows
# Both were chosen on synthetic cohorts and NHANES splits other than those that the manual reports.
_TAILS = 4.0
_CAP = 20.0


def shrunk_em(data: Residuals, rng: np.random.Generator, *, max_iter: int = MAX_ITERATIONS) -> Estimate:
    """EM over absent blocks and scattered cells, with a prior that steadies the weights."""
    moments = pattern_moments(data)
    if nothing_missing(moments, data.p):
        return shrunk_block_em(moments, data.block, data.side, max_iter)
    # By side, not by variable: that would steer the weights away from a skewed variable that holds the link.
    kurtosis = _kurtosis(data.overlap())
    excess = np.array([max(np.median(kurtosis[where]) - 3, 0) for where in side_slices(data.side)])
    return shrunk_block_em(moments, data.block, data.side, max_iter, tails=1 + _TAILS * excess)


def _kurtosis(data: Residuals) -> Floats:
    counts, second, fourth = np.zeros((3, data.p))
    for pattern in data.patterns:
        for rows in row_chunks(*pattern.values.shape):
            squares = pattern.values[rows] ** 2
            counts[pattern.columns] += len(squares) - pattern.gaps[rows].sum(axis=0, dtype=np.int32)
            second[pattern.columns] += squares.sum(axis=0)
            fourth[pattern.columns] += np.einsum("ij,ij->j", squares, squares)
    return counts * fourth / np.maximum(second**2, 1e-300)


def shrunk_block_em(
    moments: Sequence[Moments],
    block: Ints,
    side: Ints,
    max_iter: int = MAX_ITERATIONS,
    report: bool = True,
    tails: Floats | float = 1.0,
) -> Estimate:
    """Without `report` only the weights are wanted, and the shrunk covariance stands in for the other.

    Then wide data also leaves those with one side out of the joint EM. They still inform its prior, so the
    weights hardly move, and a complete overlap needs no iteration at all. `tails` multiplies the ridges.
    """
    if nothing_missing(moments, len(block)):
        return maximise(moments, block).estimate()  # the prior would only rescale the cross-covariance
    sides = [
        fit_side(moments, block, s, _TOLERANCE * (s.stop - s.start), max_iter) for s in side_slices(side)
    ]
    unrelated = _side_by_side([fit.moment for fit in sides])
    steady = _side_by_side([fit.steadied for fit in sides])

    overlap = [part for part in moments if _links(part, side)]
    share = _imagined_share(overlap, side, [fit.steadied for fit in sides])
    joint = moments if report or len(block) < _WIDE else overlap
    prior = unrelated, [share * part.n * _links(part, side) for part in joint]
    tolerance = _TOLERANCE * sum(a * b for a, b in combinations(np.bincount(side), 2)) ** 0.5
    run = partial(maximise, block=block, steady=steady, tolerance=tolerance, max_iter=max_iter)
    shrunk = run(joint, prior=prior, start=steady)
    plain = run(overlap, start=shrunk.steadied) if report else shrunk

    fits = [*sides, shrunk, plain]
    return Estimate(
        shrunk.covariance,
        plain.covariance,
        shrunk.mean,
        max(fit.n_iter for fit in fits),
        all(fit.converged for fit in fits),
        max(fit.last_change for fit in fits),
        _ridge(moments, overlap, side, tails * share / (1 + share)),
    )


def _links(part: Moments, side: Ints) -> bool:
    return bool(side[part.columns[0]] != side[part.columns[-1]])


def _ridge(
    moments: Sequence[Moments], overlap: Sequence[Moments], side: Ints, weight: Floats | float
) -> tuple[float, ...]:
    """By side: in proportion to what is missing, and to variables per row."""
    observed = sum(part.n * len(part.columns) - part.gap_counts.sum() for part in moments)
    missing = 1 - observed / (len(side) * sum(part.n for part in moments))
    added = weight * missing * np.bincount(side) / sum(part.n for part in overlap)
    return tuple((added / (1 + added)).tolist())


def fit_side(
    moments: Sequence[Moments], block: Ints, where: slice, tolerance: float, max_iter: int = MAX_ITERATIONS
) -> Fit:
    """One side's own EM, which knows nothing of the other."""
    own, p = merged(part.within(where.start, where.stop) for part in moments), where.stop - where.start
    steady, blocks = np.eye(p + 1), block[where] - block[where.start]
    return maximise(own, blocks, steady=steady, tolerance=tolerance, max_iter=max_iter)


def _side_by_side(side_moments: Sequence[Floats]) -> Floats:
    """The second moment of all variables if the sides are unrelated."""
    means = [moment[-1, :-1] for moment in side_moments]
    covariances = [
        moment[:-1, :-1] - np.outer(mean, mean) for moment, mean in zip(side_moments, means, strict=True)
    ]
    return second_moment(block_diag(*covariances), np.concatenate(means))


def _imagined_share(overlap: Sequence[Moments], side: Ints, side_moments: Sequence[Floats]) -> float:
    """Imagined rows for each real one, nu / m, by empirical Bayes.

    With nu imagined rows, each whitened cross-covariance has prior variance 1 / nu, and is observed with
    variance 1 / m. Their mean square is the sum of squared canonical correlations over their number. That
    gives nu / m = 1 / s for a signal-to-noise ratio s. A link is a few modes, not spread over all entries,
    so once it stands clear of the noise shrinking only costs accuracy: hence a further 1 / (1 + s).
    """
    counts, widths, slices = block_counts(overlap, side), np.bincount(side), side_slices(side)
    # A side with as many variables as rows fits any other perfectly, which says nothing of the link.
    pairs = [(a, b) for a, b in combinations(range(len(slices)), 2) if widths[[a, b]].max() < counts[a, b]]
    covariance = filled_covariance(overlap, side, side_moments) if pairs else UNUSED
    bases = {s: whitener(covariance[slices[s], slices[s]]) for s in set(chain(*pairs))}
    signal = cells = strongest = 0.0
    for a, b in pairs:
        whitened = bases[a].T @ covariance[slices[a], slices[b]] @ bases[b]
        # Those who lack one of the two sides add zeros: undo that dilution.
        whitened *= (counts[a, a] * counts[b, b]) ** 0.5 / counts[a, b]
        signal += np.sum(whitened**2) * counts[a, b] - whitened.size
        cells += whitened.size
        strongest = max(strongest, _beyond_noise(whitened, counts[a, b]))
    clarity = max(signal / max(cells, 1), 0.1)
    # Imagined rows keep the overlap's errors within and between sides from cancelling, which matters as a
    # mode's correlation nears 1. Among many variables, one such mode barely moves the mean square.
    return min(1 / (clarity * (1 + clarity)), ((1 - strongest) / max(strongest, 0.01)) ** 2 / _CAP)


def _beyond_noise(whitened: Floats, rows: float) -> float:
    """The first squared canonical correlation, less what noise gives (the edge of Wachter's law)."""
    a, b = np.divide(whitened.shape, rows)
    if a + b >= 1:
        return 0.0
    noise = ((a * (1 - b)) ** 0.5 + (b * (1 - a)) ** 0.5) ** 2
    gram = whitened.T @ whitened if b < a else whitened @ whitened.T
    return float(np.clip((leading_eigenpairs(gram, 1)[0][0] - noise) / (1 - noise), 0, 1))
