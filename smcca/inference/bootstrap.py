"""How precise are the weights and loadings? Intervals from resampling families."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from smcca.arguments import check_count
from smcca.arrays import Bools, Floats
from smcca.cohort.align import Table
from smcca.covariance.estimate import Estimate
from smcca.inference.draws import Redrawn, Unfilled
from smcca.inference.fitted import Fitted
from smcca.inference.records import ByMode
from smcca.models.base import Model
from smcca.models.criteria import Dense
from smcca.models.modes import Modes, solve_modes
from smcca.models.scaling import Scaled, ratio
from smcca.models.scoring import column_correlations
from smcca.threads import own_threads, thread_map

# Two modes whose gap is under 2.5 standard errors turn into each other by about this much, as a cosine.
NEAR_TIE = 0.2
_SPARE_MODES = 2  # fitted beyond those reported, so that the last can be matched, and found to be tied

Metric = Callable[[Floats], Floats]  # multiplies (p, k) weights by the matrix of an inner product


@dataclass(frozen=True, repr=False)
class Bootstrap(ByMode):
    """95% intervals, each for one variable and mode. Every table is variable by mode."""

    x_loadings: pd.DataFrame
    x_loadings_lower: pd.DataFrame
    x_loadings_upper: pd.DataFrame
    y_loadings: pd.DataFrame
    y_loadings_lower: pd.DataFrame
    y_loadings_upper: pd.DataFrame
    x_weights: pd.DataFrame
    x_weights_lower: pd.DataFrame
    x_weights_upper: pd.DataFrame
    y_weights: pd.DataFrame
    y_weights_lower: pd.DataFrame
    y_weights_upper: pd.DataFrame
    x_similarity: Floats  # (resamples, k) the cosine of each draw's loadings with the whole sample's
    y_similarity: Floats
    mixing: Floats  # (k,) the root mean square cosine of a mode's draws with the other mode that is nearest

    @property
    def n_resamples(self) -> int:
        return len(self.x_similarity)

    @property
    def near_tied(self) -> Bools:
        """Where a mode is too close to another to be told from it, so its intervals do not hold."""
        return self.mixing > NEAR_TIE

    def _columns(self) -> dict[str, np.ndarray]:
        def clear(lower: pd.DataFrame, upper: pd.DataFrame) -> np.ndarray:
            return ((lower > 0) | (upper < 0)).sum().to_numpy()

        return {
            "x_similarity": np.median(self.x_similarity, axis=0),
            "y_similarity": np.median(self.y_similarity, axis=0),
            "x_loadings_off_zero": clear(self.x_loadings_lower, self.x_loadings_upper),
            "y_loadings_off_zero": clear(self.y_loadings_lower, self.y_loadings_upper),
            "near_tied": self.near_tied,
        }

    def _title(self) -> str:
        return f"{self.n_resamples:,} bootstrap draws"


def bootstrap(
    model: Model,
    X: Table,
    Y: Table,
    confounds: Table = None,
    groups: Table = None,
    n_resamples: int = 200,
    random_state: int | None = 0,
) -> Bootstrap:
    """Intervals for the weights and loadings of a copy of `model`, fitted to these data.

    They hold for a mode that is real and not near-tied. A tuned setting stays as it was chosen.
    """
    check_count("n_resamples", n_resamples, 2)
    return bootstrap_of(Fitted.of_sides(model, X, Y, confounds, groups), n_resamples, random_state)


def bootstrap_of(fitted: Fitted, n_resamples: int = 200, random_state: int | None = 0) -> Bootstrap:
    """`bootstrap` for a fit that the caller already has."""
    check_count("n_resamples", n_resamples, 2)
    sides, fit = fitted.two_sides(), fitted.model.solution.modes
    fitted.count_groups("the bootstrap")
    with own_threads():
        centre, draws, mixing = _draws(fitted, np.random.default_rng(random_state).spawn(n_resamples))
    # The draws reuse one set of residuals, so they miss the degrees of freedom that the confounds cost.
    m, q = len(fitted.overlap), fitted.prepared.design.shape[1]
    errors = (draws - centre) * np.sqrt(m / max(m - q, 1))
    dense = isinstance(fitted.model.solution.criterion, Dense)
    estimates = {
        "weights": (fit.weights, *_interval(fit.weights, errors[:, 0], reflect=dense)),
        "loadings": (fit.loadings, *np.clip(_interval(fit.loadings, errors[:, 1]), -1, 1)),
    }
    fields: dict[str, Any] = {"mixing": mixing}
    for side, (name, s) in enumerate(zip("xy", sides, strict=True)):
        fields[f"{name}_similarity"] = np.array(
            [column_correlations(one, centre[1, s]) for one in draws[:, 1, s]]
        )
        for kind, three in estimates.items():
            for end, values in zip(("", "_lower", "_upper"), three, strict=True):
                fields[f"{name}_{kind}{end}"] = fitted.model.side_table(values, side)
    return Bootstrap(**fields)


def _draws(fitted: Fitted, streams: list[np.random.Generator]) -> tuple[Floats, Floats, Floats]:
    """The (2, p, k) weights and loadings of the original rows, those of each draw, and each mode's mixing."""
    redrawn, k = Redrawn.of(fitted), fitted.n_modes
    whole = redrawn.estimate(np.ones(redrawn.n_families, dtype=np.intp))
    metric, sides = _metric(fitted, whole), [Unfilled.of(fitted, s, redrawn, whole) for s in (0, 1)]

    def solve(estimate: Estimate, target: Floats, rng: np.random.Generator | None) -> tuple[Floats, Floats]:
        weights, projection = _matched(_modes(fitted, estimate), target, metric)
        return weights, np.hstack([side.modes(estimate, projection[:, :k], rng) for side in sides])

    original, centre = solve(whole, fitted.model.solution.modes.weights, None)

    def draw(rng: np.random.Generator) -> tuple[Floats, Floats]:
        weights, modes = solve(redrawn.draw(rng), original, rng)
        return modes, _cosines(weights[:, :k], original, metric)

    # Threads only contend where the matrices are small.
    draws, cosines = map(np.array, zip(*thread_map(draw, streams, parallel=len(original) > 100), strict=True))
    draws = centre + (draws - centre) * np.concatenate([side.widening for side in sides])[:, None]
    return centre, draws, _mixing(cosines, _cosines(original, original, metric))


def _modes(fitted: Fitted, estimate: Estimate) -> Modes:
    solution = fitted.model.solution
    exist = min(solution.criterion.dimensions(np.bincount(solution.side).tolist()))
    n_modes = min(fitted.n_modes + _SPARE_MODES, exist)
    return solve_modes(
        estimate, solution.side, solution.criterion, n_modes, fitted.model.units(fitted.prepared)
    )


def _metric(fitted: Fitted, estimate: Estimate) -> Metric:
    """The inner product in which the model's weights are orthogonal, or for sparse CCA nearly so."""
    solution = fitted.model.solution
    scaled = Scaled.of(estimate, solution.side, fitted.model.units(fitted.prepared))
    ridges = solution.criterion.ridge if isinstance(solution.criterion, Dense) else (1.0, 1.0)
    factor, ridge = scaled.factor[:, None], np.array(ridges)[solution.side, None]

    def times(weights: Floats) -> Floats:
        parts = [one.times(estimate.for_weights, (factor * weights)[one.variables]) for one in scaled.sides]
        return (1 - ridge) * factor * np.vstack(parts) + ridge * weights

    return times


def _cosines(a: Floats, b: Floats, metric: Metric) -> Floats:
    """Of each column of weights in a with each in b, both sides together."""
    pulled_a, pulled_b = metric(a), metric(b)
    lengths = np.outer(np.einsum("pk,pk->k", a, pulled_a), np.einsum("pk,pk->k", b, pulled_b))
    return ratio(a.T @ pulled_b, np.sqrt(np.maximum(lengths, 0)))


def _matched(modes: Modes, target: Floats, metric: Metric) -> tuple[Floats, Floats]:
    """Weights and projection, in the order and with the signs of the `target` weights; any others follow."""
    cosines = _cosines(target, modes.weights, metric)
    rows, chosen = linear_sum_assignment(cosines**2, maximize=True)
    order = np.r_[chosen, np.setdiff1d(np.arange(cosines.shape[1]), chosen)]
    signs = np.ones(len(order))
    signs[rows] = np.where(cosines[rows, chosen] < 0, -1, 1)
    return modes.weights[:, order] * signs, modes.projection[:, order] * signs


def _interval(estimate: Floats, errors: Floats, reflect: bool = True) -> Floats:
    """The (2, p, k) ends, stretched where need be to hold the estimate.

    Sampling error draws large loadings toward zero, and a draw does so again; reflecting the errors undoes
    the bias that percentiles would double. A sparse weight of zero can only err outward, so is not reflected.
    """
    low, high = np.quantile(-errors if reflect else errors, [0.025, 0.975], axis=0, method="weibull")
    return estimate + np.array([np.minimum(low, 0), np.maximum(high, 0)])


def _mixing(cosines: Floats, own: Floats) -> Floats:
    """From the draws' (resamples, k, modes) cosines with the whole sample's modes, and those modes' own."""
    shares = cosines @ np.linalg.pinv(own, hermitian=True)
    spread = np.sqrt(np.mean(shares**2, axis=0))
    np.fill_diagonal(spread, 0)
    return spread.max(axis=1)
