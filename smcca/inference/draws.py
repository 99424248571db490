"""The modes of bootstrap draws, at a small part of the cost of a fit.

A draw reweights chunks of families. Its covariance is the fit's plus each chunk's shift, reweighted: exact
for complete data, and one scoring step from exact otherwise.
"""

from dataclasses import dataclass

import numpy as np

from smcca.algebra import ratio
from smcca.arrays import Floats
from smcca.covariance.conditional import given_design
from smcca.inference.fitted import Fitted
from smcca.inference.influence import Chunks, each_chunk, shift_from
from smcca.inference.matching import matched
from smcca.models.modes import given_earlier
from smcca.models.pmd import ROUGH
from smcca.models.rowwise import own_scores, row_correlations
from smcca.models.scaling import Scaled
from smcca.progress import progress
from smcca.threads import even_slices, thread_map

_SPARE_MODES = 2  # fitted beyond those reported, so that the last can be matched, and found to be tied
_BATCH_BYTES = 200_000_000
_JITTER = 1e-7  # added to each variance, so that a variable may go constant in a draw


@dataclass(frozen=True)
class Draws:
    """The first of each is the same calculation on the original rows, to compare the others with."""

    weights: np.ndarray  # (1 + draws, p, k)
    loadings: np.ndarray
    cosines: Floats  # (1 + draws, k + spare, k + spare) with the original's modes, in the model's metric
    widening: float

    @classmethod
    def of(cls, fitted: Fitted, n_draws: int, rng: np.random.Generator) -> "Draws":
        layout, point = fitted.layout, fitted.likeliest.point
        moment = (fitted.likeliest.moment + _JITTER * np.eye(len(fitted.likeliest.moment))).astype(
            point.kind if point else float
        )
        chunks = Chunks.of(fitted, rng)
        shifts = np.empty((len(chunks.stratum), *moment.shape), np.float32)
        for shift, found in zip(
            shifts, each_chunk(fitted, chunks, lambda e: shift_from(fitted, e)), strict=True
        ):
            shift[:] = found
        multipliers = np.vstack([np.ones(len(shifts)), chunks.draw(n_draws, rng)])
        solver = _Solver(fitted)

        def batch(some: slice) -> tuple[np.ndarray, ...]:
            changes = np.tensordot((multipliers[some] - 1).astype(np.float32), shifts, axes=1)
            covariances = (solver.covariance(moment + change) for change in changes)
            return solver.matched(np.fromiter(covariances, (moment.dtype, solver.centre.shape), len(changes)))

        held = moment.nbytes + fitted.model.solution.modes.weights.nbytes  # for each draw
        batches = even_slices(len(multipliers), int(np.clip(_BATCH_BYTES // held, 1, 51)))
        results = progress(thread_map(batch, batches, parallel=len(moment) > 60), "Bootstrap", len(batches))
        weights, loadings, by_axis, cosines = map(np.concatenate, zip(*results, strict=True))
        for side in layout.wide:
            stacked = np.hstack(list(by_axis[:, layout.sides[side]]))
            scores = own_scores(fitted.prepared, solver.centre, side, stacked).reshape(
                -1, *by_axis.shape[::2]
            )
            found = row_correlations(fitted.prepared, side, scores, multipliers[:, chunks.of_row].T)
            loadings[:, layout.variables[side]] = found.swapaxes(0, 1)
        return cls(weights, loadings, cosines, chunks.widening)


class _Solver:
    """Finds the modes of a stack of covariances, in the order and with the signs of the fit's."""

    def __init__(self, fitted: Fitted) -> None:
        solution, self.fitted, self.layout = fitted.model.solution, fitted, fitted.layout
        self.criterion, self.k = solution.criterion, fitted.n_modes
        exist = min(self.criterion.dimensions(np.bincount(self.layout.side).tolist()))
        self.n_modes = max(min(self.k + _SPARE_MODES - self.criterion.deflates, exist), self.k)
        self.kind = np.float32 if self.layout.wide else np.float64
        self.directions = [None if d is None else d.astype(self.kind) for d in fitted.scaled.directions]
        self.centre = fitted.covariance
        self.target = (
            solution.modes.weights,
            self.layout.narrow(solution.modes.weights * fitted.scaled.factor[:, None]),
        )
        weights, by_axis = self._solve(self.centre[None])
        order, signs = matched(self._cosines(weights, by_axis)[0].T)
        self.target = (weights[0][:, order] * signs, by_axis[0][:, order] * signs)

    def covariance(self, moment: Floats) -> Floats:
        covariance = given_design(moment, len(self.centre))[0]
        if (unmet := self.fitted.prepared.unmet.mask) is not None:
            covariance[unmet] = self.centre[unmet]
            if np.linalg.eigvalsh(covariance)[0] > 0:
                return self.fitted.identified(covariance)
        return covariance

    def matched(self, covariances: Floats) -> tuple[np.ndarray, ...]:
        """Stacks of the weights, loadings, weights of the axes, and cosines."""
        weights, by_axis = self._solve(covariances)
        cosines, layout = self._cosines(weights, by_axis), self.layout
        for arrays in zip(weights, by_axis, cosines.mT, strict=True):
            order, signs = matched(arrays[2])
            for array in arrays:
                array[:] = array[:, order] * signs
        weights, by_axis = weights[..., : self.k], by_axis[..., : self.k]
        loadings = np.empty(weights.shape, self.kind)
        for side, (axes, variables, basis) in enumerate(
            zip(layout.sides, layout.variables, layout.bases, strict=True)
        ):
            own = covariances[:, axes, axes]
            if self.criterion.deflates:
                by_axis[:, axes] = by_axis[:, axes] @ given_earlier(
                    by_axis[:, axes].mT @ own @ by_axis[:, axes]
                )
            pulled = own @ by_axis[:, axes].astype(own.dtype)
            score_sd = np.sqrt(np.maximum(np.vecdot(pulled.mT, by_axis[:, axes].mT), 0))[:, None]
            if not self.criterion.unit_length:
                weights[:, variables] = ratio(weights[:, variables], score_sd)
            if side not in layout.wide:
                variances = own.diagonal(0, 1, 2) if basis is None else np.vecdot(basis @ own, basis)
                pulled = pulled if basis is None else basis @ pulled
                loadings[:, variables] = ratio(
                    pulled, np.sqrt(np.maximum(variances, 0))[..., None] * score_sd
                )
        return weights.astype(self.kind), loadings, by_axis, cosines

    def _solve(self, covariances: Floats) -> tuple[Floats, Floats]:
        stack, factors = np.empty_like(covariances), []
        for covariance, out in zip(covariances, stack, strict=True):
            scaled = Scaled.of(covariance, self.layout)
            out[:] = scaled.covariance
            factors.append(scaled.factor)
        by_side = self.criterion.weights_of_each(
            stack, self.layout.sides, self.n_modes, self.directions, ROUGH
        )
        weights = np.concatenate(by_side, axis=1)
        projections = weights * np.array(factors)[..., None]
        by_axis = self.layout.narrow(projections.swapaxes(0, 1).reshape(weights.shape[1], -1))
        return weights, by_axis.reshape(-1, *weights.shape[::2]).swapaxes(0, 1)

    def _cosines(self, weights: Floats, by_axis: Floats) -> Floats:
        """(stack, modes, targets), in the inner product in which the model's weights are orthogonal."""
        ridge, layout = np.array(self.criterion.ridge), self.layout

        def pulled(own: Floats, axes: Floats) -> tuple[Floats, Floats]:
            within = np.concatenate([self.centre[s, s] @ axes[..., s, :] for s in layout.sides], axis=-2)
            return own * ridge[layout.variable_side, None], within * (1 - ridge[layout.side, None])

        def length(pair: tuple[Floats, Floats]) -> Floats:
            return np.sqrt(
                np.maximum(sum(np.vecdot(a.mT, b.mT) for a, b in zip(pair, pulled(*pair), strict=True)), 0)
            )

        inner = sum(a.mT @ b for a, b in zip((weights, by_axis), pulled(*self.target), strict=True))
        return ratio(np.asarray(inner), length((weights, by_axis))[..., None] * length(self.target))
