"""A test of whether the correlations between the sides are the same in every group.

It is a score test. Each variable is adjusted and scaled within each group, and R holds the pooled
correlations over the rows that have both variables. Such a row contributes x y - R (x^2 + y^2) / 2. If the
group's correlation is R, that has a mean of zero whatever its size, variances and share of gaps, and for
normal data it is symmetric however strong the link. So the contributions of whole families can be flipped.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.linalg import block_diag

from smcca.algebra import ratio, whitener
from smcca.arrays import Bools, Floats, Ints
from smcca.inference.flips import Flips
from smcca.threads import even_slices, thread_map

MOST_AXES = 100  # principal components of a side, among which a difference is sought
_BATCH_CELLS = 3_000_000


@dataclass(frozen=True)
class Standardised:
    """Rows adjusted within their groups, and multiplied by the square roots of their weights."""

    values: Floats  # (n, p) of unit variance in each group, with 0 in each gap
    seen: Bools  # (n, p)
    group: Ints  # (n,)
    inflation: Floats  # (groups,) how far the adjustment shrank the contributions' variance

    def moments(self, rows: Ints, x: slice, y: slice) -> tuple[Floats, Floats]:
        """For each pair of variables, over these rows that have both: the sums of x y and (x^2 + y^2) / 2."""
        values, seen = self.values[rows], self.seen[rows].astype(float)
        squares = values**2 / 2
        return values[:, x].T @ values[:, y], squares[:, x].T @ seen[:, y] + seen[:, x].T @ squares[:, y]


def contrast_p_value(
    data: Standardised, sides: Sequence[slice], flips: Flips, modes: Sequence[Floats]
) -> float:
    """From the more extreme of two contrasts: the largest in any direction, and the largest along a mode.

    `modes` has, for each chunk, (p, k) weights that were fitted without its rows. Weights fitted to them
    would follow the noise of whichever group has more of it.
    """
    signs = block_diag(1, flips.signs).astype(np.float32)  # the data, then each flip
    axes = [_whitening(data.values[:, side]) for side in sides]
    pairs = list(combinations(range(len(sides)), 2))
    anywhere, along = zip(
        *(_contributions(data, sides[a], sides[b], axes[a], axes[b], flips.chunk, modes) for a, b in pairs),
        strict=True,
    )

    def largest(signs: Floats) -> Floats:
        """For each side, the leading eigenvalue of the groups' contrasts with every other side."""
        grams = [np.zeros((len(signs), one.shape[1], one.shape[1])) for one in axes]
        for (a, b), chunks in zip(pairs, anywhere, strict=True):
            contrasts = np.tensordot(signs, chunks, axes=1)  # (flips, groups, a, b)
            for side, stacked in ((a, contrasts.swapaxes(2, 3)), (b, contrasts)):
                stacked = stacked.reshape(len(signs), -1, stacked.shape[-1])
                grams[side] += stacked.swapaxes(1, 2) @ stacked
        return np.sum([np.linalg.eigvalsh(gram)[:, -1] for gram in grams], axis=0)

    batches = even_slices(len(signs), max(_BATCH_CELLS // max(one[0].size for one in anywhere), 1))
    overall = np.concatenate(list(thread_map(lambda rows: largest(signs[rows]), batches)))
    by_mode = np.tensordot(signs, _unit_variance(np.sum(along, axis=0), (0,)), axes=1)  # (flips, groups, k)
    both = np.sqrt([overall, np.sum(by_mode**2, axis=1).max(axis=1)])
    best = ratio(both - both.mean(axis=1, keepdims=True), both.std(axis=1, keepdims=True)).max(axis=0)
    return float(np.mean(best >= best[0] - 1e-6))


def _whitening(values: Floats) -> Floats:
    """With gaps as zeros, a side's covariance is that of the contributions' noise. Few rows get a ridge."""
    n, p = values.shape
    covariance = values.T @ values
    return whitener(covariance * p / np.trace(covariance), p / (p + n), MOST_AXES)


def _contributions(
    data: Standardised,
    x: slice,
    y: slice,
    x_axes: Floats,
    y_axes: Floats,
    chunk: Ints,
    modes: Sequence[Floats],
) -> tuple[Floats, Floats]:
    """Each group's departure from the pooled correlations, then each chunk's part: by axis, and by mode."""
    n_groups = len(data.inflation)
    products, squares = np.swapaxes(
        [data.moments(np.flatnonzero(data.group == g), x, y) for g in range(n_groups)], 0, 1
    )
    pooled, share = ratio(products.sum(axis=0), squares.sum(axis=0)), ratio(squares, squares.sum(axis=0))
    anywhere = np.zeros((1 + len(modes), n_groups, x_axes.shape[1], y_axes.shape[1]), dtype=np.float32)
    along = np.zeros((1 + len(modes), n_groups, modes[0].shape[1]))
    anywhere[0] = x_axes.T @ (products - pooled * squares) @ y_axes
    for c, weights in enumerate(modes):
        members, scores = np.flatnonzero(chunk == c), np.zeros_like(share)
        for g in np.unique(data.group[members]):
            product, square = data.moments(members[data.group[members] == g], x, y)
            scores[g] = product - pooled * square
        both = np.array([scores, scores * np.sqrt(data.inflation)[:, None, None]])
        both -= share * both.sum(axis=1, keepdims=True)  # what this chunk moves the pooled correlations by
        observed, along[1 + c] = np.sum(weights[x] * (both @ weights[y]), axis=2)
        along[0] += observed
        anywhere[1 + c] = x_axes.T @ both[1] @ y_axes
    return _unit_variance(anywhere, (0, 2, 3)), along


def _unit_variance(contributions: np.ndarray, axes: tuple[int, ...]) -> Floats:
    """Gives every group's contrast the same variance under the flips."""
    return ratio(contributions, np.sqrt(np.sum(contributions[1:] ** 2, axis=axes, keepdims=True)))
