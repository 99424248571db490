"""Groups in which who has both sides depends on the scores, as in a recall of high scorers.

That narrows or widens the scores' range, so the overlap's correlation is not the group's. The maximum of the
likelihood of the whole group's held-out scores is.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, ndtri

from smcca.arrays import Floats, Ints
from smcca.cohort.records import Aligned, Block
from smcca.inference.fisher import fisher_z
from smcca.inference.fitted import Fitted
from smcca.inference.partial import mean_correlation
from smcca.inference.strength import likeliest_correlations
from smcca.models.multiset import MultisetCCA

_CLEAR = 1.5  # 95% margins: about three standard errors
_MATTERS = 1.2  # over the fourth root of the rows, a correlation that moves r by half its standard error


def is_selected(cohort: Aligned, scores: Floats, rows: Ints) -> bool:
    """Whether, among these rows, being in the overlap follows any of (n, sides, k) scores or its square."""
    for own in scores.swapaxes(0, 1):
        both = np.hstack([own, own**2])
        flag = np.broadcast_to(cohort.in_overlap()[:, None], both.shape).astype(float)
        link = mean_correlation(cohort, rows, [(both, flag)])
        least = np.repeat([_MATTERS * len(rows) ** -0.25, 0], own.shape[1])
        if (np.abs(np.arctanh(link.r)) > np.maximum(least, _CLEAR * link.margin)).any():
            return True
    return False


def whole_group(cohort: Aligned, scores: Floats, rows: Ints, rng: np.random.Generator) -> Floats:
    """(2, k): each mode's correlation in all of these rows, and the 95% margin of its arctanh."""
    found = []
    for mode in scores.transpose(2, 1, 0):
        blocks = tuple(
            Block(name, side, (name,), own[:, None], np.where(np.isnan(own), -1, np.arange(len(own))))
            for side, (name, own) in enumerate(zip(cohort.sides, mode, strict=True))
        )
        fitted = Fitted.of(MultisetCCA(1), replace(cohort, blocks=blocks).take(rows))
        found.append(likeliest_correlations(fitted, np.ones((len(blocks), 1)), rng)[:2])
    return np.hstack(found)


def heterogeneity_p_value(r: Floats, lower: Floats, upper: Floats) -> float:
    """Cochran's Q for each mode of (groups, k) correlations, with Bonferroni's correction over modes."""
    z, low, high = fisher_z([r, lower, upper])
    weights = (2 * ndtri(0.975) / np.maximum(high - low, 1e-9)) ** 2
    q = np.sum(weights * (z - np.average(z, axis=0, weights=weights)) ** 2, axis=0)
    return float(min(len(q) * chdtrc(len(z) - 1, q.max()), 1))
