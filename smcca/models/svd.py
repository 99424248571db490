"""CCA, ridge CCA, PCA-CCA, PLS and multiset CCA: the leading links between whitened sides.

Real and simulated covariances both go through here.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from smcca.algebra import Whitening, leading_eigenpairs, leading_singular_triplets
from smcca.arrays import Floats
from smcca.cohort.layout import slices_of


def dense_modes(
    covariance: Floats,
    sides: Sequence[slice],
    n_modes: int,
    ridge: Sequence[float],
    n_pcs: Sequence[int | None],
) -> tuple[list[Floats], Floats]:
    """Each side's (p_s, k) weights, and the k strengths, descending; k <= n_modes.

    With two sides and ridge 0 a strength is a correlation, and with ridge 1 a covariance.
    """
    bases = [Whitening(covariance[s, s], own, pcs) for s, own, pcs in zip(sides, ridge, n_pcs, strict=True)]
    widths = [basis.width for basis in bases]

    def cross(a: int, b: int) -> Floats:
        part = bases[a].times(covariance[sides[a], sides[b]], transposed=True)
        return bases[b].times(part.T, transposed=True).T

    if len(sides) == 2:
        left, strengths, right = leading_singular_triplets(cross(0, 1), min(n_modes, *widths))
        directions = [left, right]
    else:  # the summed covariance between sets, with their summed variance fixed
        where, between = slices_of(widths), np.zeros((sum(widths), sum(widths)))
        for a, b in combinations(range(len(sides)), 2):
            between[where[a], where[b]] = cross(a, b)
        strengths, vectors = leading_eigenpairs(between + between.T, min(n_modes, *widths))
        directions = [vectors[s] for s in where]
    return [basis.times(own) for basis, own in zip(bases, directions, strict=True)], strengths


def svd_modes(
    covariance: Floats,
    px: int,
    n_modes: int,
    ridge: tuple[float, float] = (0.0, 0.0),
    n_pcs: tuple[int | None, int | None] = (None, None),
) -> tuple[Floats, Floats, Floats]:
    """For two sides, of which X is the first px variables: its weights, the strengths, and Y's weights."""
    (x, y), strengths = dense_modes(
        covariance, [slice(0, px), slice(px, len(covariance))], n_modes, ridge, n_pcs
    )
    return x, strengths, y
