"""Cross-validation, the bootstrap and sparse CCA where the truth is known (Figures S7, S8 and S18).

Each function is a sweep cell: for each estimate, its means over `n_draws` studies of n participants.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from smcca.arrays import Floats
from smcca.models.criteria import Sparse
from smcca.models.svd import svd_modes
from smcca.models.tuning import L1_BOUNDS, N_FOLDS
from smcca.planning.design import Design
from smcca.planning.fits import Fits, fit_errors, unit
from smcca.planning.wishart import Triplets, wishart_rows
from smcca.simulation.populations import Populations

_RESAMPLES = 20


def cross_validation_errors(
    design: Design, n: int, n_draws: int, rng: np.random.Generator
) -> list[dict[str, Any]]:
    """The relative error of the in-sample and the 5-fold cross-validated strength, and of their average."""
    truth = design.populations(n_draws, rng)

    def fit(covariance: Floats) -> Triplets:
        return svd_modes(covariance, design.px, 1, design.ridge)

    strengths = [
        (fit(folds.mean(axis=0))[1][0], _held_out(design, fit, folds)) for folds in _folds(truth, n, rng)
    ]
    inside, outside = (np.array(strengths) / truth.strengths - 1).mean(axis=0)
    errors = {"in sample": inside, "cross-validated": outside, "their average": (inside + outside) / 2}
    return [{"estimate": name, "association": error} for name, error in errors.items()]


def bootstrap_errors(design: Design, n: int, n_draws: int, rng: np.random.Generator) -> list[dict[str, Any]]:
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
    spread_ratio = np.sqrt(weights[:, 1:].var(axis=1, ddof=1).mean() / true_variance)
    fit, resamples = (
        {"estimate": name, "association": association[:, which].mean(), "weight": weight[:, which].mean()}
        for name, which in (("the fit", slice(1)), ("its resamples", slice(1, None)))
    )
    return [fit, resamples | {"spread_ratio": spread_ratio}]


def sparse_errors(design: Design, n: int, n_draws: int, rng: np.random.Generator) -> list[dict[str, Any]]:
    """The errors of CCA, and of sparse CCA with each study's two bounds tuned by 5-fold cross-validation."""
    truth, px = design.populations(n_draws, rng), design.px

    def sparse(bounds: tuple[float, float]) -> Callable[[Floats], Triplets]:
        def fit(covariance: Floats) -> Triplets:
            sds = np.sqrt(covariance.diagonal())[:, None]
            x, y = Sparse(bounds).weights(covariance / sds / sds.T, [slice(0, px), slice(px, design.p)], 1)
            x, y = x / sds[:px], y / sds[px:]
            return x, _strength(design.method, x, y, covariance), y

        return fit

    candidates = [sparse(bounds) for bounds in product(L1_BOUNDS, L1_BOUNDS)]
    modes: dict[str, list[Triplets]] = {"CCA": [], "sparse CCA": []}
    for folds in _folds(truth, n, rng):
        best = np.argmax([_held_out(design, fit, folds) for fit in candidates])
        modes["sparse CCA"].append(candidates[best](folds.mean(axis=0)))
        modes["CCA"].append(svd_modes(folds.mean(axis=0), px, 1))
    errors = {name: fit_errors(Fits.stack(found), truth, n, rng) for name, found in modes.items()}
    return [{"estimate": name, **{key: each.mean() for key, each in errors[name].items()}} for name in modes]


def _folds(truth: Populations, n: int, rng: np.random.Generator) -> Floats:
    """(studies, folds, p, p): the sample covariance of each fifth of each study."""
    degrees = max(round(n / N_FOLDS) - 1, 1)
    parts = (wishart_rows(truth, degrees, rng) for _ in range(N_FOLDS))
    return np.stack([rows.mT @ rows / degrees for rows in parts], axis=1)


def _held_out(design: Design, fit: Callable[[Floats], Triplets], folds: Floats) -> float:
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
