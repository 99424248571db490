"""Choosing `ridge`, `n_pcs` or `l1_bound` by the held-out correlation of the first mode."""

from collections.abc import Iterator, Sequence

import numpy as np

from smcca.arrays import Floats
from smcca.covariance.whitening import NULL_VARIANCE, leading_eigenpairs
from smcca.models.criteria import Criterion, Dense
from smcca.models.scaling import Scaled
from smcca.models.scoring import column_correlations
from smcca.models.svd import leading_singular_triplets

N_FOLDS = 5
RIDGES = (0.0, 0.01, 0.1, 0.3, 0.6, 0.9, 1.0)
L1_BOUNDS = (0.2, 0.4, 0.6, 0.8, 1.0)  # the grid of Helmer et al. (2020)


def pc_counts(p: int, fewest: int, rows: int) -> list[int]:
    """Up to eight numbers of principal components, evenly spaced in their logarithm."""
    most = max(min(p, rows // 3), min(p, fewest))
    return sorted({round(count) for count in np.geomspace(min(fewest, most), most, 8)})


def first_mode_correlations(
    candidates: Sequence[Criterion], scaled: Scaled, held_out: Sequence[Floats]
) -> Floats:
    """Each candidate's correlation on the held-out residuals of X and Y, with weights from `scaled`."""
    by_side = zip(*_first_weights(candidates, scaled.covariance, scaled.slices), strict=True)
    u, v = (
        held_out[s] * scaled.factor[scaled.sides[s].variables] @ scaled.widen(s, np.hstack(weights))
        for s, weights in enumerate(by_side)
    )
    return column_correlations(u, v)


def _first_weights(
    candidates: Sequence[Criterion], covariance: Floats, sides: Sequence[slice]
) -> Iterator[Sequence[Floats]]:
    if not isinstance(candidates[0], Dense):
        yield from (candidate.weights(covariance, sides, 1) for candidate in candidates)
        return
    # In the principal axes every dense candidate only rescales and truncates one cross-covariance.
    spectra = []
    for where in sides:
        variances, axes = leading_eigenpairs(covariance[where, where], where.stop - where.start)
        real = variances > NULL_VARIANCE * variances[0]
        spectra.append((variances[real], axes[:, real]))
    cross = spectra[0][1].T @ covariance[sides[0], sides[1]] @ spectra[1][1]
    for candidate in candidates:
        assert isinstance(candidate, Dense)
        x, y = (
            ((1 - ridge) * variances[:pcs] + ridge) ** -0.5
            for (variances, _), ridge, pcs in zip(spectra, candidate.ridge, candidate.n_pcs, strict=True)
        )
        left, _, right = leading_singular_triplets(cross[: len(x), : len(y)] * np.outer(x, y), 1)
        yield (
            spectra[0][1][:, : len(x)] @ (x[:, None] * left),
            spectra[1][1][:, : len(y)] @ (y[:, None] * right),
        )
