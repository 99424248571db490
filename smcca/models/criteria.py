"""What each model maximises, with its settings fixed: a covariance in, weights for each side out."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from smcca.arrays import Floats
from smcca.covariance.estimate import Estimate
from smcca.covariance.whitening import leading_eigenpairs, whitener
from smcca.models.pmd import pmd_modes
from smcca.models.svd import svd_modes


@dataclass(frozen=True)
class Dense:
    """CCA at ridge 0, PLS at ridge 1, and all between; with three or more sides, multiset CCA."""

    ridge: tuple[float, ...]  # by side
    n_pcs: tuple[int | None, ...]

    def weights(self, covariance: Floats, sides: Sequence[slice], n_modes: int) -> list[Floats]:
        """For each side, (p_s, k) weights, strongest mode first; k <= n_modes."""
        if len(sides) == 2:
            ridges, n_pcs = (self.ridge[0], self.ridge[1]), (self.n_pcs[0], self.n_pcs[1])
            x_weights, _, y_weights = svd_modes(covariance, sides[0].stop, n_modes, ridges, n_pcs)
            return [x_weights, y_weights]
        # The summed covariance between sets, with their summed variance fixed: after whitening each set,
        # an eigenproblem in the blocks off the diagonal.
        bases = [
            whitener(covariance[s, s], ridge, pcs)
            for s, ridge, pcs in zip(sides, self.ridge, self.n_pcs, strict=True)
        ]
        edges = np.cumsum([0, *(basis.shape[1] for basis in bases)])
        between = np.zeros((edges[-1], edges[-1]))
        for a, b in combinations(range(len(sides)), 2):
            cross = bases[a].T @ covariance[sides[a], sides[b]] @ bases[b]
            between[edges[a] : edges[a + 1], edges[b] : edges[b + 1]] = cross
        vectors = leading_eigenpairs(between + between.T, min(n_modes, *np.diff(edges)))[1]
        return [basis @ part for basis, part in zip(bases, np.split(vectors, edges[1:-1]), strict=True)]

    def steadied(self, estimate: Estimate) -> "Dense":
        """With the estimate's ridge on each side that has no penalty of its own."""
        settings = zip(self.ridge, self.n_pcs, estimate.ridge or self.ridge, strict=True)
        return Dense(tuple(own if own or pcs else offered for own, pcs, offered in settings), self.n_pcs)

    def dimensions(self, widths: Sequence[int]) -> list[int]:
        """How many directions each side's weights may take."""
        return [min(p, pcs or p) for p, pcs in zip(widths, self.n_pcs, strict=True)]

    def free_dimensions(self, widths: Sequence[int]) -> list[int]:
        """Those of them that no penalty restrains, and so can fit noise perfectly."""
        return [0 if ridge else p for p, ridge in zip(self.dimensions(widths), self.ridge, strict=True)]


@dataclass(frozen=True)
class Sparse:
    """Sparse CCA by penalised matrix decomposition."""

    l1_bound: tuple[float, float]

    def weights(self, covariance: Floats, sides: Sequence[slice], n_modes: int) -> list[Floats]:
        cross = covariance[sides[0], sides[1]]
        x_weights, _, y_weights = pmd_modes(cross, min(n_modes, *cross.shape), self.l1_bound)
        return [x_weights, y_weights]

    def steadied(self, estimate: Estimate) -> "Sparse":
        return self

    def dimensions(self, widths: Sequence[int]) -> list[int]:
        return list(widths)

    def free_dimensions(self, widths: Sequence[int]) -> list[int]:
        return [0, 0]


Criterion = Dense | Sparse
