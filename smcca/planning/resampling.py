"""Cross-validation, the bootstrap and sparse CCA where the truth is known (Figures S7, S8 and S18).

Each function is a sweep cell: it returns means over `n_draws` studies of n complete participants.
"""

from collections.abc import Callable
from itertools import product

import numpy as np

from smcca.arrays import Floats
from smcca.models.pmd import pmd_modes
from smcca.models.svd import svd_modes
from smcca.models.tuning import L1_BOUNDS, N_FOLDS
from smcca.planning.design import Design
from smcca.planning.fits import Fits, fit_errors, unit
from smcca.planning.wishart import Modes, wishart_rows
from smcca.simulation.populations import Populations

_RESAMPLES = 20


def cross_validation_errors(
    design: Design, n: int, n_draws: int, rng: np.random.Generator
) -> dict[str, float]:
    """The relative error of the in-sample and the 5-fold cross-validated strength, and of their average."""
    truth = design.populations(n_draws, rng)

    def fit(covariance: Floats) -> Modes:
        return svd_modes(covariance, design.px, 1, design.ridge)

    strengths = [
        (fit(folds.mean(axis=0))[1][0], _held_out(design, fit, folds)) for folds in _folds(truth, n, rng)
    ]
    inside, outside = (np.array(strengths) / truth.strengths - 1).mean(axis=0)
    return {"in-sample": inside, "cross-validated": outside, "their average": (inside + outside) / 2}


def bootstrap_errors(design: Design, n: int, n_draws: int, rng: np.random.Generator) -> dict[str, float]:
    """Errors of the fit and of its bootstrap resamples, and how well their spread gives that of the weights.

    Every two studies share a population, and their difference measures the true spread of X's weights.
    """
    truth = design.populations(-(-n_draws // 2), rng)
    truth = truth.take(np.arange(len(truth)).repeat(2))
    modes = []
    for index in range(len(truth)):
        rows = truth.take(slice(index, index + 1)).colour(rng.standard_normal((1, n, design.p)))[0]
        for chosen in (np.arange(n), *rng.integers(n, size=(_RESAMPLES, n))):
            modes.append(svd_modes(np.cov(rows[chosen], rowvar=False), design.px, 1, design.ridge))
    fits, shape = Fits.stack(modes), (len(truth), 1 + _RESAMPLES)
    errors = fit_errors(fits, truth.take(np.arange(len(truth)).repeat(shape[1])), n, rng)
    association, weight = errors["association"].reshape(shape), errors["weight"].reshape(shape)
    weights = unit(fits.x).reshape(*shape, design.px)
    weights *= np.sign(weights[:, :1] @ truth.x.weights)  # each study toward the truth
    weights *= np.sign(weights @ weights[:, :1].mT)  # each resample toward its study
    true_variance = np.mean((weights[::2, 0] - weights[1::2, 0]) ** 2) / 2
    return {
        "association": association[:, 0].mean(),
        "bootstrap association": association[:, 1:].mean(),
        "weight": weight[:, 0].mean(),
        "bootstrap weight": weight[:, 1:].mean(),
        "spread ratio": np.sqrt(weights[:, 1:].var(axis=1, ddof=1).mean() / true_variance),
    }


def sparse_errors(design: Design, n: int, n_draws: int, rng: np.random.Generator) -> dict[str, float]:
    """The errors of sparse CCA, with each study's two bounds tuned by 5-fold cross-validation."""
    truth, px = design.populations(n_draws, rng), design.px

    def sparse(bounds: tuple[float, float]) -> Callable[[Floats], Modes]:
        def fit(covariance: Floats) -> Modes:
            sds = np.sqrt(covariance.diagonal())[:, None]
            x, _, y = pmd_modes((covariance / sds / sds.T)[:px, px:], 1, bounds)
            x, y = x / sds[:px], y / sds[px:]
            return x, _strength(design.method, x, y, covariance), y

        return fit

    candidates = [sparse(bounds) for bounds in product(L1_BOUNDS, L1_BOUNDS)]
    modes = []
    for folds in _folds(truth, n, rng):
        best = np.argmax([_held_out(design, fit, folds) for fit in candidates])
        modes.append(candidates[best](folds.mean(axis=0)))
    return {name: values.mean() for name, values in fit_errors(Fits.stack(modes), truth, n, rng).items()}


def _folds(truth: Populations, n: int, rng: np.random.Generator) -> Floats:
    """(studies, folds, p, p): the sample covariance of each fifth of each study."""
    degrees = max(round(n / N_FOLDS) - 1, 1)
    parts = (wishart_rows(truth, degrees, rng) for _ in range(N_FOLDS))
    return np.stack([rows.mT @ rows / degrees for rows in parts], axis=1)


def _held_out(design: Design, fit: Callable[[Floats], Modes], folds: Floats) -> float:
    total, strengths = folds.sum(axis=0), []
    for test in folds:
        x, _, y = fit((total - test) / (N_FOLDS - 1))
        strengths.append(_strength(design.method, x, y, test))
    return float(np.mean(strengths))


def _strength(method: str, x: Floats, y: Floats, covariance: Floats) -> Floats:
    """The correlation (CCA) or covariance (PLS) that (px, 1) and (py, 1) weights give under `covariance`."""
    px = len(x)
    link = (x.T @ covariance[:px, px:] @ y)[0]
    if method == "pls":
        return link
    return link / np.sqrt((x.T @ covariance[:px, :px] @ x) * (y.T @ covariance[px:, px:] @ y))[0]
