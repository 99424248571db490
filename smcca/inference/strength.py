"""How large is each mode in the population? The estimate to quote, with its interval."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import ndtri

from smcca.algebra import ratio
from smcca.arrays import Floats
from smcca.covariance.em import maximise
from smcca.covariance.moments import pattern_moments
from smcca.covariance.shrunk import link_tolerance
from smcca.dense import invert
from smcca.inference.cross_validation import CrossValidation
from smcca.inference.fisher import LARGEST, fisher_z, interval
from smcca.inference.fitted import Fitted
from smcca.inference.influence import Chunks, each_chunk, influence_function
from smcca.inference.records import ByMode
from smcca.models.modes import as_correlations, mean_of_pairs, score_covariances, standard_deviations
from smcca.progress import progress
from smcca.threads import threads_for

_LEAST_Z = 0.05


@dataclass(frozen=True, repr=False)
class Strength(ByMode):
    """Each field is by mode. With more than two sides, a correlation is the mean over their pairs."""

    r: Floats
    lower: Floats
    upper: Floats
    held_out: Floats
    in_sample: Floats
    informing: Floats

    _MEANINGS = {  # noqa: RUF012
        "r": "The correlation in the population, for a person with every block: the figure to quote.",
        "lower": "With upper, its 95% interval.",
        "held_out": "Of new participants' scores as observed: too low by overfitting and by gaps.",
        "in_sample": "Of the fitted weights, on everyone's covariance: too high by overfitting.",
        "informing": "How many participants with complete data would tell as much about r.",
    }

    def _columns(self) -> dict[str, np.ndarray]:
        return vars(self) | {"informing": self.informing.round().astype(int)}

    def _title(self) -> str:
        return "The size of each mode"


def strength_of(fitted: Fitted, held_out: CrossValidation, random_state: int | None = 0) -> Strength:
    """Overfitting raises the in-sample value by d, and with K folds lowers the held-out by d K / (K - 1).

    Both are taken on the maximum-likelihood covariance, so that neither gaps nor who took part can move them.
    """
    fitted.count_groups("an interval")
    with threads_for(fitted.prepared.residuals.p):
        by_axis = fitted.layout.narrow(fitted.model.solution.modes.projection)
        inside, margin, informing = likeliest_correlations(
            fitted, by_axis, np.random.default_rng(random_state)
        )
        outside = _held_out(fitted, held_out) if fitted.has_rows_to_spare else held_out.correlations
    n_folds = len(held_out.projections)
    r = np.clip(outside + (inside - outside) * n_folds / (2 * n_folds - 1), 0, LARGEST)
    z_inside, z_outside, z = fisher_z([inside, outside, r])
    # The correction has an error of its own, which grows with the share of r that is overfitting.
    margin *= np.sqrt(1 + np.maximum(z_inside - z_outside, 0) / np.maximum(z, _LEAST_Z))
    upper = interval(r, margin)[1]
    if not fitted.has_rows_to_spare:  # overfitting is then no small, even error: only held-out rows are safe
        r = np.clip(outside, 0, r)
    lower = np.maximum(interval(r, margin)[0], 0)
    return Strength(r, lower, upper, held_out.correlations, inside, informing)


def likeliest_correlations(
    fitted: Fitted, by_axis: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """For given (r, k) weights: the correlations, the 95% margins of their arctanh, and who informs them."""
    covariance, chunks = fitted.covariance, Chunks.of(fitted, rng)
    scores = score_covariances(covariance, fitted.sides, by_axis)
    r = mean_of_pairs(as_correlations(scores))
    solved = [
        influence_function(fitted, _gradient(fitted, covariance, by_axis[:, k], scores[k]))
        for k in progress(range(len(r)), "Intervals")
    ]
    influence = list(each_chunk(fitted, chunks, lambda excess: [np.vdot(excess, one) for one, _ in solved]))
    error = np.sqrt(chunks.variance(np.array(influence))) / np.maximum(1 - r**2, 1e-9)
    informing = ratio(_complete_variance(scores), np.array([model_based for _, model_based in solved]))
    return r, ndtri(0.975) * chunks.widening * error, np.minimum(informing, len(fitted.overlap))


def _held_out(fitted: Fitted, held_out: CrossValidation) -> Floats:
    """Each fold's weights on its test rows' covariance, taken as what they add to the training rows'.

    A fold alone may be too small for EM. This jackknife agrees with that to first order.
    """
    data, whole = fitted.prepared.residuals, fitted.likeliest
    regulariser = whole.likelihood.regulariser if whole.likelihood else None
    weights = np.ones(len(data.design)) if data.weights is None else data.weights

    def added(fold: int) -> Floats:
        train = held_out.fold != fold
        fit = maximise(
            pattern_moments(data.among(train)),
            data.block,
            regulariser=regulariser,
            start=whole.regularised,
            tolerance=link_tolerance(data.side) / 2,
        )
        by_axis = fitted.layout.narrow(held_out.projections[fold])
        everyone = score_covariances(fitted.covariance, fitted.sides, by_axis)
        training = score_covariances(fitted.identified(fit.covariance), fitted.sides, by_axis)
        sd = standard_deviations(everyone)
        return ratio(everyone - training * (weights @ train / weights.sum()), sd[:, None] * sd[:, :, None])

    count = len(held_out.projections)
    total = np.sum(
        list(progress(fitted.refits(added, range(count)), "Correcting for overfitting", count)), axis=0
    )
    return np.clip(mean_of_pairs(as_correlations(total)), -1, 1)


def _score_gradient(scores: Floats) -> Floats:
    """Of the mean correlation between sides, in their (sides, sides) covariances."""
    sd, r = standard_deviations(scores), as_correlations(scores)
    between = 1 - np.eye(len(scores))
    return ratio(between - np.diag((r * between).sum(axis=1)), np.outer(sd, sd)) / between.sum()


def _complete_variance(scores: Floats) -> Floats:
    """(k,) n times the variance of that mean, among n complete Gaussian rows."""
    pulled = np.array([_score_gradient(one) @ one for one in scores])
    return 2 * np.einsum("kab,kba->k", pulled, pulled)


def _gradient(fitted: Fitted, covariance: Floats, by_axis: Floats, scores: Floats) -> Floats:
    """Of one mode's correlation, in the second moment of the axes and the design."""
    weights = by_axis[:, None] * (fitted.layout.side[:, None] == np.arange(len(scores)))
    gradient = weights @ _score_gradient(scores) @ weights.T
    if (unmet := fitted.prepared.unmet.mask) is not None:
        gradient = _through_completion(gradient, covariance, unmet)
    effects = fitted.likeliest.effects
    gradient = np.hstack([gradient, -gradient @ effects.T])
    return np.vstack([gradient, -effects @ gradient])


def _through_completion(gradient: Floats, covariance: Floats, unmet: np.ndarray) -> Floats:
    """Pass the gradient in covariances that no one shows on to those that imply them."""
    precision = invert(covariance + np.diag(1e-9 * covariance.diagonal()))[0]

    def spread(values: Floats) -> Floats:
        matrix = np.zeros(unmet.shape)
        matrix[unmet] = values.ravel()
        return precision @ matrix @ precision

    size = np.count_nonzero(unmet)
    operator = LinearOperator((size, size), lambda values: spread(values)[unmet], dtype=float)
    gradient = gradient - spread(cg(operator, gradient[unmet], maxiter=1_000)[0])
    return np.where(unmet, 0, gradient + gradient.T) / 2
