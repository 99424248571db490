"""What pilot data say of a population: each side's principal components, and where the first mode lies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import softmax

from smcca.algebra import NULL_VARIANCE, leading_eigenpairs
from smcca.arrays import Floats
from smcca.errors import DataError
from smcca.models.svd import svd_modes
from smcca.simulation.generative import whole_number
from smcca.simulation.populations import Populations, assemble

if TYPE_CHECKING:
    from smcca.inference.fitted import Fitted
    from smcca.models.base import Model

# The prior: a component's squared correlation with the other side's score is about its variance to one of
# these powers, and all of them sum to one of these totals.
_POWERS = np.linspace(0, 2, 9)
_TOTALS = np.geomspace(1e-4, 1, 25)
MOST_CORRELATED = 0.999


@dataclass(frozen=True, eq=False)
class PilotSide:
    """One side, on its principal components."""

    variances: Floats  # (k,) descending
    components: Floats  # (p, k) orthonormal
    link: Floats  # (k,) each component's correlation with the other side's score
    n: float  # the participants behind `link`: infinite if it is exact, 0 if nothing is known

    @classmethod
    def of(cls, covariance: Floats, with_score: Floats, n: float = np.inf) -> "PilotSide":
        """`with_score` is each variable's covariance with the other side's standardised score."""
        variances, components = leading_eigenpairs(covariance, len(covariance))
        real = variances > NULL_VARIANCE * variances[0]
        variances, components = variances[real], components[:, real]
        return cls(variances, components, with_score @ components / np.sqrt(variances), n)

    def leading(self, k: int | None) -> "PilotSide":
        return PilotSide(self.variances[:k], self.components[:, :k], self.link[:k], self.n)

    def directions(self, count: int, rng: np.random.Generator) -> Floats:
        """(count, k) unit vectors: where the true mode may lie in the whitened side.

        They are draws from its posterior. `link` itself has noise of variance 1 / n in every component, which
        would pass for large true weights on the components of least variance.
        """
        if self.n == np.inf:
            drawn = np.tile(self.link, (count, 1))
        elif self.n == 0:  # weights at random
            drawn = np.sqrt(self.variances) * rng.standard_normal((count, len(self.link)))
        else:
            priors, chances = self._priors
            prior = priors[rng.choice(len(priors), count, p=chances)]
            kept = prior / (prior + 1 / self.n)
            drawn = kept * self.link + np.sqrt(kept / self.n) * rng.standard_normal(prior.shape)
        return drawn / np.linalg.norm(drawn, axis=1, keepdims=True)

    @cached_property
    def _priors(self) -> tuple[Floats, Floats]:
        """Each candidate's prior variances, and its posterior probability."""
        shares = softmax(np.outer(_POWERS, np.log(self.variances)), axis=1)
        priors = np.multiply.outer(_TOTALS, shares).reshape(-1, len(self.link))
        observed = priors + 1 / self.n
        return priors, softmax(-(np.log(observed) + self.link**2 / observed).sum(axis=1) / 2)


def fitted_sides(fitted: "Fitted") -> list[PilotSide]:
    """Each side of a fit, in the model's units, with its first mode alone.

    A wide side's components are on its axes; any other's are on its variables.
    """
    scaled, layout, sides = fitted.scaled, fitted.layout, []
    with_score = _with_score(fitted.model) * (1 if layout.units is None else layout.units)
    for s, (axes, variables, frame) in enumerate(
        zip(layout.sides, layout.variables, scaled.directions, strict=True)
    ):
        own = with_score[variables]
        side = PilotSide.of(scaled.covariance[axes, axes], own if frame is None else own @ frame)
        sides.append(
            side if frame is None or s in layout.wide else replace(side, components=frame @ side.components)
        )
    return _with_noise(sides, fitted.model)


def _saved_sides(model: "Model") -> list[PilotSide]:
    """The same from a model alone, which keeps each side's covariance in order to fill gaps."""
    from smcca.covariance.likelihood import REGULARISING_ROWS  # the calculator starts without numba

    solution, sides = model.solution, []
    added = REGULARISING_ROWS / (solution.counts.analysed + REGULARISING_ROWS)
    for s, moment in enumerate(solution.scorer.moments):
        if moment is None:
            raise DataError(
                "The pilot model has a wide block, and does not keep its covariance. Give its Analysis."
            )
        covariance, here = moment[:-1, :-1] - added * np.eye(len(moment) - 1), solution.side == s
        units = solution.scorer.steps.regression.scale[here] if model.in_units else np.ones(here.sum())
        scale = units / np.sqrt(covariance.diagonal())
        sides.append(PilotSide.of(covariance * np.outer(scale, scale), _with_score(model)[here] * units))
    return _with_noise(sides, model)


def _with_score(model: "Model") -> Floats:
    return model.solution.modes.cross_loadings[:, 0]


def _with_noise(sides: list[PilotSide], model: "Model") -> list[PilotSide]:
    criterion, record = model.solution.criterion, model.record_
    n = record.effective_n if record and record.weighted else model.counts_.overlap
    settings = zip(sides, criterion.n_pcs, criterion.ridge, strict=True)
    free = np.array([_effective_dimensions(side.variances[:k], ridge) for side, k, ridge in settings])
    noises = _noise_factors(free / n, model.correlations_[0])
    return [replace(side, n=n / noise) for side, noise in zip(sides, noises, strict=True)]


def _effective_dimensions(variances: Floats, ridge: float) -> float:
    shrunk = variances / ((1 - ridge) * variances + ridge)
    return shrunk.sum() ** 2 / (shrunk**2).sum()


def _noise_factors(per_row: Floats, r: float) -> Floats:
    """By side, n times the variance of the noise in `link`, given each side's dimensions per participant.

    The other side's weights were fitted to that noise, which multiplies it by (1 + q / (n rho^2))^2: the
    limit for a rank-one matrix plus noise, in which a true rho^2 below sqrt(p q) / n leaves no trace.
    """
    others = (per_row.sum() - per_row) / (len(per_row) - 1)
    excess, edge = r**2 - per_row - others, np.sqrt(per_row * others)
    excess = np.maximum(excess, 2 * edge)
    rho_squared = (excess + np.sqrt(np.maximum(excess**2 - 4 * edge**2, 0))) / 2
    return (1 + others / rho_squared) ** 2 * np.maximum(1 - rho_squared, 0.01)


@dataclass(frozen=True, eq=False)
class Pilot:
    """Two sides to plan from, and the method that their mode is of."""

    x: PilotSide
    y: PilotSide
    method: str

    @classmethod
    def checked(cls, pilot: Any, px: Any, py: Any, method: str | None) -> "Pilot":
        """From an Analysis, a fitted model, or the covariance matrix of X's variables and then Y's."""
        model = getattr(pilot, "model", pilot)
        if not hasattr(model, "get_params"):
            found = cls._of_matrix(pilot, px, method or "cca")
        elif hasattr(model, "solution_"):
            found = cls._of_model(model, getattr(pilot, "fitted", None), method)
        else:
            raise DataError("The pilot model is not fitted. Call `fit` first.")
        for name, given, width in zip(("px", "py"), (px, py), found.widths, strict=True):
            if given is not None and given != width:
                raise DataError(f"{name} is {given!r}, but that side of the pilot has {width}. Leave it out.")
        return found

    @classmethod
    def _of_model(cls, model: "Model", fitted: "Fitted | None", method: str | None) -> "Pilot":
        solution = model.solution
        if len(solution.sides) != 2:
            raise DataError(f"The pilot has {len(solution.sides)} sets. Fit the two that you plan for.")
        widths = solution.criterion.dimensions(np.bincount(solution.side).tolist())
        if max(widths) >= solution.counts.overlap:
            raise DataError(
                f"The pilot has {max(widths):,} variables on one side, and too few participants to estimate "
                "their covariance. Fit it with n_pcs, or give `decay` in its place."
            )
        sides = fitted_sides(fitted) if fitted else _saved_sides(model)
        x, y = (side.leading(k) for side, k in zip(sides, widths, strict=True))
        return cls(x, y, method or ("pls" if solution.criterion.name == "pls" else "cca"))

    @classmethod
    def _of_matrix(cls, pilot: Any, px: Any, method: str) -> "Pilot":
        wanted = "Give a fitted model, or the covariance matrix of X's variables and then Y's."
        try:
            matrix = np.asarray(pilot, dtype=float)
        except (TypeError, ValueError):
            raise DataError(f"pilot is a {type(pilot).__name__} that is not all numbers. {wanted}") from None
        if matrix.ndim != 2 or matrix.shape != matrix.T.shape or not np.allclose(matrix, matrix.T):
            raise DataError(f"pilot has shape {matrix.shape}, and is not symmetric or has gaps. {wanted}")
        if px is None or whole_number("px", px) >= len(matrix):
            raise DataError(f"px is {px!r}. Give how many of the pilot's {len(matrix)} variables are in X.")
        px, sds = int(px), np.sqrt(np.abs(matrix.diagonal()))
        matrix = matrix / np.outer(sds, sds).clip(1e-300)
        for name, own in (("X", matrix[:px, :px]), ("Y", matrix[px:, px:])):
            if np.linalg.eigvalsh(own)[0] <= NULL_VARIANCE * len(own):
                raise DataError(
                    f"The pilot's covariance of {name} is not positive definite. Leave out constant and "
                    "redundant variables, or give a fitted model."
                )
        a, _, b = svd_modes(matrix, px, 1, (0.0, 0.0) if method == "cca" else (1.0, 1.0))
        cross = matrix[:px, px:]
        n = np.inf if cross.any() else 0
        x = PilotSide.of(matrix[:px, :px], cross @ b[:, 0], n)
        return cls(x, PilotSide.of(matrix[px:, px:], a[:, 0] @ cross, n), method)

    @property
    def sides(self) -> Sequence[PilotSide]:
        return self.x, self.y

    @property
    def widths(self) -> tuple[int, int]:
        return len(self.x.variances), len(self.y.variances)

    def populations(self, r: float, count: int, rng: np.random.Generator) -> Populations:
        """Their scores correlate at r or, for PLS, as near to it as each one's covariance allows.

        On a side with fewer components than variables, the components are the variables that are planned for.
        """
        power = -0.5 if self.method == "cca" else 0.5
        weights = [(side.directions(count, rng) * side.variances**power)[:, :, None] for side in self.sides]
        found = assemble((self.x.variances, self.y.variances), weights, np.array([r]), self.method)
        x, y = (
            replace(drawn, components=side.components) if len(side.components) == len(side.link) else drawn
            for drawn, side in zip((found.x, found.y), self.sides, strict=True)
        )
        limit = max(r, MOST_CORRELATED)
        return replace(found, x=x, y=y).weakened(limit / np.maximum(found.canonical, limit))
