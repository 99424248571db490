"""What each model maximises, with its settings fixed: a covariance in, weights for each side out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from smcca.algebra import NULL_VARIANCE, leading_eigenpairs
from smcca.arrays import Floats
from smcca.cohort.layout import side_slices
from smcca.cohort.wide import ALL
from smcca.models.pmd import PRECISE, ROUGH, Directions, Limits, sparse_modes
from smcca.models.svd import dense_modes


class Criterion(ABC):
    ridge: tuple[float, ...]  # by side: its weights have unit length in (1 - ridge) covariance + ridge I
    n_pcs: tuple[int | None, ...]
    deflates: ClassVar[bool] = False  # whether a later score is taken given its side's earlier ones

    @abstractmethod
    def weights_of_each(
        self,
        covariances: Floats,
        sides: Sequence[slice],
        n_modes: int,
        directions: Directions,
        tolerance: float,
    ) -> list[Floats]:
        """For a stack of covariances, each side's (stack, p_s, n_modes) weights; 0 for a mode too many.

        A side's variables are its `directions` times its axes or, where that is None, the axes themselves.
        """

    def weights(
        self,
        covariance: Floats,
        sides: Sequence[slice],
        n_modes: int,
        directions: Directions | None = None,
        tolerance: float = PRECISE,
    ) -> list[Floats]:
        """For each side, (p_s, n_modes) weights, strongest mode first."""
        stack = self.weights_of_each(
            covariance[None], sides, n_modes, directions or [None] * len(sides), tolerance
        )
        return [side[0] for side in stack]

    @classmethod
    def first_weights(
        cls, candidates: Sequence[Self], covariance: Floats, sides: Sequence[slice], directions: Directions
    ) -> list[Floats]:
        """For each side, the (p_s, candidates) weights of each one's first mode."""
        found = [one.weights_of_each(covariance[None], sides, 1, directions, ROUGH) for one in candidates]
        return [np.hstack([stack[0] for stack in side]) for side in zip(*found, strict=True)]

    @property
    def name(self) -> str:
        return "pls" if set(self.ridge) == {1.0} else "ridge" if any(self.ridge) else "cca"

    @property
    def penalised(self) -> tuple[bool, ...]:
        return tuple(ridge > 0 for ridge in self.ridge)

    @property
    def settings(self) -> dict[str, Any]:
        return asdict(self)  # type: ignore[call-overload]

    @property
    def unit_length(self) -> bool:
        """Whether weights are given at unit length; otherwise the scores have unit variance."""
        return set(self.ridge) == {1.0}

    @property
    def components(self) -> tuple[int | None, ...]:
        """By side, how many principal components of a wide block it needs; None if it cannot take one."""
        return tuple(
            pcs or (ALL if ridge else None) for ridge, pcs in zip(self.ridge, self.n_pcs, strict=True)
        )

    def order(self, correlations: Floats, covariances: Floats) -> np.ndarray:
        """A penalised mode keeps its place: in-sample correlation would promote the most overfitted one."""
        strength = {"cca": correlations, "pls": covariances}.get(self.name, np.zeros(len(correlations)))
        return np.argsort(-strength, kind="stable")

    def dimensions(self, widths: Sequence[int]) -> list[int]:
        """How many directions each side's weights may take."""
        return [min(p, pcs or p) for p, pcs in zip(widths, self.n_pcs, strict=True)]

    def free_dimensions(self, widths: Sequence[int]) -> list[int]:
        """Those of them that no penalty restrains, and so can fit noise perfectly."""
        return [0 if ridge else p for p, ridge in zip(self.dimensions(widths), self.ridge, strict=True)]


@dataclass(frozen=True)
class Dense(Criterion):
    """CCA at ridge 0, PLS at ridge 1, and all between; with three or more sides, multiset CCA."""

    ridge: tuple[float, ...]
    n_pcs: tuple[int | None, ...]

    def weights_of_each(
        self,
        covariances: Floats,
        sides: Sequence[slice],
        n_modes: int,
        directions: Directions,
        tolerance: float,
    ) -> list[Floats]:
        stacks = [np.zeros((len(covariances), s.stop - s.start, n_modes)) for s in sides]
        for i, covariance in enumerate(covariances):
            for stack, own in zip(
                stacks, dense_modes(covariance, sides, n_modes, self.ridge, self.n_pcs)[0], strict=True
            ):
                stack[i, :, : own.shape[1]] = own
        return [
            own if d is None else stacked_product(d, own) for d, own in zip(directions, stacks, strict=True)
        ]

    @classmethod
    def first_weights(
        cls, candidates: Sequence[Self], covariance: Floats, sides: Sequence[slice], directions: Directions
    ) -> list[Floats]:
        """In the principal axes, every candidate is PLS of one covariance, rescaled and truncated."""
        variances, axes = [], []
        for s in sides:
            values, vectors = leading_eigenpairs(covariance[s, s], s.stop - s.start)
            variances.append(values[values > NULL_VARIANCE * values[0]])
            axes.append(vectors[:, : len(variances[-1])])
        turned = np.hstack([covariance[:, s] @ own for s, own in zip(sides, axes, strict=True)])
        turned = np.vstack([own.T @ turned[s] for s, own in zip(sides, axes, strict=True)])
        side = np.repeat(np.arange(len(sides)), [len(values) for values in variances])
        found = np.zeros((len(side), len(candidates)))
        for column, one in zip(found.T, candidates, strict=True):
            settings = list(zip(variances, one.ridge, one.n_pcs, strict=True))
            kept = np.concatenate([np.arange(len(values)) < (pcs or np.inf) for values, _, pcs in settings])
            scale = np.concatenate(
                [((1 - ridge) * values[:pcs] + ridge) ** -0.5 for values, ridge, pcs in settings]
            )
            scaled = turned[kept][:, kept] * scale * scale[:, None]
            weights = dense_modes(scaled, side_slices(side[kept]), 1, [1] * len(sides), [None] * len(sides))[
                0
            ]
            column[kept] = scale * np.vstack(weights)[:, 0]
        by_axis = [own @ found[s] for own, s in zip(axes, side_slices(side), strict=True)]
        return [own if d is None else d @ own for d, own in zip(directions, by_axis, strict=True)]


@dataclass(frozen=True)
class Sparse(Criterion):
    """Sparse CCA by penalised matrix decomposition."""

    l1_bound: tuple[float, float]
    n_nonzero: tuple[int | None, ...] = (None, None)
    ridge, n_pcs, deflates = (1.0, 1.0), (None, None), True

    @property
    def name(self) -> str:
        return "sparse"

    @property
    def limits(self) -> Limits:
        return list(zip(self.l1_bound, self.n_nonzero, strict=True))

    def weights_of_each(
        self,
        covariances: Floats,
        sides: Sequence[slice],
        n_modes: int,
        directions: Directions,
        tolerance: float,
    ) -> list[Floats]:
        return sparse_modes(covariances, sides, directions, n_modes, self.limits, tolerance)


def stacked_product(matrix: Floats, stack: Floats) -> Floats:
    """matrix @ each of the stack, as one product."""
    return np.tensordot(stack, matrix, axes=(1, 1)).mT
