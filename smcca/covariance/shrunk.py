"""shrunk-em: EM with imagined rows in which the sides are unrelated.

Maximum likelihood gives the best covariance, but noisy weights where cells or overlap are scarce. The
imagined rows regularise the weights. They also understate the correlation, so the weights are evaluated on a
second, unshrunk covariance. The prior vanishes as the overlap grows, and changes nothing on complete data.
"""

from collections.abc import Sequence
from itertools import chain, combinations

import numpy as np
from scipy.linalg import block_diag, cho_solve

from smcca.algebra import leading_eigenpairs, whitener
from smcca.arrays import Floats, Ints
from smcca.cholesky import cholesky
from smcca.cohort.layout import side_slices
from smcca.cohort.residuals import Residuals
from smcca.covariance.ascent import MAX_ITERATIONS
from smcca.covariance.conditional import Conditional, Gaussian, given_design, joint_moment
from smcca.covariance.em import maximise, nothing_missing, unbounded_pair
from smcca.covariance.estimate import Estimate, Fit
from smcca.covariance.likelihood import REGULARISING_ROWS, Prior, is_rough, rows_to_spare
from smcca.covariance.moments import Moments, block_counts, merged, pattern_moments
from smcca.covariance.starts import by_regression, em_moment
from smcca.dense import add_at, take

TOLERANCE = 0.05  # standard errors: the root mean square, over entries, of the last step
_CAP = 20.0  # chosen on synthetic cohorts and NHANES splits other than those that the manual reports


def shrunk_em(data: Residuals, rng: np.random.Generator, *, max_iter: int = MAX_ITERATIONS) -> Estimate:
    """EM over absent blocks and scattered cells, with a prior that regularises the weights."""
    return shrunk_block_em(pattern_moments(data), data.block, data.side, max_iter)


def shrunk_block_em(
    moments: Sequence[Moments], block: Ints, side: Ints, max_iter: int = MAX_ITERATIONS
) -> Estimate:
    if nothing_missing(moments, len(block)):
        # The prior would only rescale the cross-covariance.
        return maximise(moments, block, max_iter=max_iter).estimate()
    unrelated = unrelated_fit(moments, block, side, max_iter)
    overlap = linking(moments, side)
    roomy = rows_to_spare(sum(part.n for part in overlap), len(block), moments[0].q)
    unlinked = Gaussian.of(unrelated.regularised, is_rough(moments, link_tolerance(side)))
    prior, share = _prior(moments, block, side, unlinked)
    start = None
    if not roomy:  # scoring steps would be poor from so far off
        imagined = regulariser_for(moments, block, unrelated)
        linked = em_moment(overlap, unlinked, imagined, [prior[i] for i in _linking(moments, side)])
        start = by_regression(linked, unlinked.moment, side)
    shrunk = linked_fit(moments, block, side, unrelated, start, prior, max_iter)
    start = shrunk.point.moment if shrunk.point else None
    if not roomy and shrunk.point and not nothing_missing(overlap, len(block)):
        start = em_moment(overlap, shrunk.point, regulariser_for(overlap, block, unrelated))
    plain = linked_fit(moments if roomy else overlap, block, side, unrelated, start, max_iter=max_iter)
    fits = [unrelated, shrunk, plain]
    return Estimate(
        shrunk.covariance,
        plain.covariance,
        (plain if roomy else unrelated).effects,
        max(fit.n_iter for fit in fits),
        all(fit.converged for fit in fits),
        max(fit.last_change for fit in fits),
        TOLERANCE,
        em=True,
        shrinkage=share,
        likeliest=plain if roomy else None,
        unrelated=unrelated,
    )


def linking(moments: Sequence[Moments], side: Ints) -> list[Moments]:
    """Those of the overlap."""
    return [moments[i] for i in _linking(moments, side)]


def _linking(moments: Sequence[Moments], side: Ints) -> list[int]:
    return [i for i, part in enumerate(moments) if side[part.columns[0]] != side[part.columns[-1]]]


def unrelated_fit(moments: Sequence[Moments], block: Ints, side: Ints, max_iter: int = MAX_ITERATIONS) -> Fit:
    """The best fit in which the sides are unrelated given the confounds: each side's own EM."""
    fits = []
    for where in side_slices(side):
        own, p = merged(part.within(where) for part in moments), where.stop - where.start
        identity = REGULARISING_ROWS * np.eye(p + moments[0].q)
        fits.append(
            maximise(own, block[where], regulariser=identity, tolerance=TOLERANCE * p, max_iter=max_iter)
        )
    design = np.mean([fit.regularised[fit.p :, fit.p :] for fit in fits], axis=0)

    def side_by_side(side_moments: Sequence[Floats]) -> Floats:
        covariances, effects = zip(*map(given_design, side_moments, [fit.p for fit in fits]), strict=True)
        return joint_moment(block_diag(*covariances), np.hstack(effects), design)

    return Fit(
        len(block),
        side_by_side([fit.moment for fit in fits]),
        side_by_side([fit.regularised for fit in fits]),
        n_iter=max(fit.n_iter for fit in fits),
        converged=all(fit.converged for fit in fits),
        last_change=max(fit.last_change for fit in fits),
    )


def linked_fit(
    moments: Sequence[Moments],
    block: Ints,
    side: Ints,
    unrelated: Fit,
    start: Floats | None = None,
    prior: Prior | None = None,
    max_iter: int = MAX_ITERATIONS,
) -> Fit:
    """The best fit of all sides together, regularised toward the one in which they are unrelated."""
    return maximise(
        moments,
        block,
        regulariser=regulariser_for(moments, block, unrelated),
        prior=prior,
        start=unrelated.regularised if start is None else start,
        tolerance=link_tolerance(side),
        max_iter=max_iter,
    )


def regulariser_for(moments: Sequence[Moments], block: Ints, unrelated: Fit) -> Floats:
    """Rows without a link. They bias it, the more so under selection, so plenty of real rows get just one."""
    scarce = unbounded_pair(moments, block, spare=2 * len(block))
    return (REGULARISING_ROWS if scarce else 1) * unrelated.regularised


def link_tolerance(side: Ints) -> float:
    """The distance is over all entries, so those of the link count for no less than an eighth of them."""
    return (
        TOLERANCE
        * float(max(sum(a * b for a, b in combinations(np.bincount(side), 2)), len(side) ** 2 / 8)) ** 0.5
    )


def _prior(moments: Sequence[Moments], block: Ints, side: Ints, unrelated: Gaussian) -> tuple[Prior, float]:
    """Each pattern's imagined rows, and how many there are for each real one."""
    p, filled = len(block), np.zeros(unrelated.moment.shape)
    unlinked: dict[int, Floats] = {}
    for i in _linking(moments, side):
        given = Conditional(unrelated, moments[i].known(p))
        cells, usual = moments[i].expected(given), take(unrelated.moment, given.known, given.known)
        for piece in given.completed(cells.products - cells.uncertainty(), 0):
            add_at(filled, *piece)
        unlinked[i] = _selected_like(cells.products, usual, side[moments[i].columns])
    share = _imagined_share(
        [moments[i] for i in unlinked], block, side, given_design(filled / filled[p, p], p)[0]
    )
    prior: list[tuple[float, Floats | float]] = [(0.0, 0.0)] * len(moments)
    for i, moment in unlinked.items():
        # They have all of a pattern's columns, and must not swamp a pair of blocks that few there have.
        together = moments[i].together
        rows = share * (moments[i].n if together is None else together[together > 0].min())
        prior[i] = rows, rows * moment
    return prior, share


def _selected_like(products: Floats, unrelated: Floats, side: Ints) -> Floats:
    """The second moment of unrelated sides, in people selected as these were.

    Rows like the whole cohort's would outweigh the real ones where those were selected, as when only the top
    of X is recalled for Y. So they take the real rows' means, and their variance along the shift in those.
    """
    p, n = len(side), products[len(side), len(side)]
    trust = n**2 / (n**2 + (5 * (len(products) - p)) ** 2)  # a few rows cannot show the design's effects
    moment = trust * products / n + (1 - trust) * unrelated
    (covariance, usual), (own, effects) = given_design(unrelated, p), given_design(moment, p)
    shift = moment[p, p:] @ (effects - usual)
    for s in side_slices(side - side[0]):
        index = cho_solve((cholesky(covariance[s, s]), True), shift[s], check_finite=False)
        if (variance := index @ shift[s]) > 1e-12:
            covariance[s, s] += (
                np.outer(shift[s], shift[s]) * (index @ own[s, s] @ index / variance - 1) / variance
            )
    return joint_moment(covariance, effects, moment[p:, p:])


def _imagined_share(overlap: Sequence[Moments], block: Ints, side: Ints, covariance: Floats) -> float:
    """Imagined rows for each real one, nu / m, by empirical Bayes.

    With nu imagined rows, each whitened cross-covariance has prior variance 1 / nu, and is observed with
    variance 1 / m. Their mean square is the sum of squared canonical correlations over their number. That
    gives nu / m = 1 / s for a signal-to-noise ratio s. A link is a few modes, not spread over all entries,
    so once it stands clear of the noise shrinking only costs accuracy: hence a further 1 / (1 + s).
    """
    counts, widths, slices = _side_counts(overlap, block, side), np.bincount(side), side_slices(side)
    # A side with as many variables as rows fits any other perfectly, which says nothing of the link.
    pairs = [(a, b) for a, b in combinations(range(len(slices)), 2) if widths[[a, b]].max() < counts[a, b]]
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
    return float(min(1 / (clarity * (1 + clarity)), ((1 - strongest) / max(strongest, 0.01)) ** 2 / _CAP))


def _side_counts(overlap: Sequence[Moments], block: Ints, side: Ints) -> Floats:
    """How many of the overlap have both of two sides. Among more sides, their best shared blocks tell."""
    if side[-1] == 1:
        return np.full((2, 2), sum(part.n for part in overlap))
    first = block[[where.start for where in side_slices(side)]]
    return np.maximum.reduceat(np.maximum.reduceat(block_counts(overlap, block), first), first, axis=1)


def _beyond_noise(whitened: Floats, rows: float) -> float:
    """The first squared canonical correlation, less what noise gives (the edge of Wachter's law)."""
    a, b = np.divide(whitened.shape, rows)
    if a + b >= 1:
        return 0.0
    noise = ((a * (1 - b)) ** 0.5 + (b * (1 - a)) ** 0.5) ** 2
    gram = whitened.T @ whitened if b < a else whitened @ whitened.T
    return float(np.clip((leading_eigenpairs(gram, 1)[0][0] - noise) / (1 - noise), 0, 1))
