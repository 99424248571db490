"""Synthetic cohorts with a known covariance, absent blocks and scattered gaps.

The design is our reading of section 2.3 of Radosavljević et al. (2025), whose supplement is not available.
Each side is sigma_u Z W' + U V' + 0.7 E + B Gamma: factors Z that the sides share, factors U of its own,
noise E and confounds B.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.special import betainc, betaincinv

from smcca.arguments import check_count, check_number
from smcca.arrays import Bools, Floats
from smcca.display import Captioned, Shown
from smcca.errors import DataError
from smcca.limits import check_limit
from smcca.models.svd import svd_modes
from smcca.threads import row_chunks

SHARED_FACTORS = 10
_OWN_FACTORS = 20
_NOISE_SD = 0.7
_CONFOUNDS = 10
_DRIVERS = 5  # the first confounds, which drive absence and are never missing
_EFFECT_SD = 0.3


@dataclass(frozen=True, repr=False)
class SimulatedCohort(Shown):
    """A synthetic cohort and the truth behind it. A participant absent from a block is a row of NaN."""

    X: pd.DataFrame
    Y: pd.DataFrame
    confounds: pd.DataFrame
    X_complete: pd.DataFrame  # before anything was removed; still confounded
    Y_complete: pd.DataFrame
    covariance: pd.DataFrame  # of X and Y, given the confounds

    def true_correlations(self, x_weights: Floats | pd.DataFrame, y_weights: Floats | pd.DataFrame) -> Floats:
        """Each mode's correlation in an endless unconfounded test set.

        Weights are (variables, modes), for variables in their own units. A DataFrame is matched by name.
        """
        a, b = (
            weights.reindex(side.columns, fill_value=0.0) if isinstance(weights, pd.DataFrame) else weights
            for weights, side in ((x_weights, self.X), (y_weights, self.Y))
        )
        both = block_diag(a, b)
        scores = both.T @ self.covariance.to_numpy() @ both
        k, sd = len(scores) // 2, np.sqrt(scores.diagonal())
        return scores.diagonal(k) / (sd[:k] * sd[k:])

    def canonical_correlations(self, n_modes: int) -> Floats:
        """The population's: what the best weights give."""
        return svd_modes(self.covariance.to_numpy(), self.X.shape[1], n_modes)[1]

    def parts(self) -> Iterator[Captioned]:
        rows = {}
        for name, side in (("X", self.X), ("Y", self.Y)):
            gaps = side.isna().to_numpy()
            absent = gaps.all(axis=1)
            rows[name] = (side.shape[1], absent.mean(), gaps[~absent].mean())
        table = pd.DataFrame.from_dict(rows, orient="index", columns=["variables", "absent", "cells missing"])
        yield Captioned(table, f"Synthetic cohort of {len(self.X):,} participants.", digits=3)


def simulate_cohort(
    n: int = 50_000,
    px: int = 200,
    py: int = 200,
    p_sm: float | tuple[float, float] = (0.2, 0.3),
    p_um: float = 0.05,
    sigma_u: float = 0.03,
    auc: float = 0.8,
    p_confounds: float = 0.01,
    random_state: int | np.random.Generator | None = 0,
) -> SimulatedCohort:
    """Draw a synthetic cohort of `n` participants, with `px` + `py` variables and 10 confounds.

    p_sm: the shares absent from X and from Y. One number p means (p, 1.5 p), as in the paper.
    p_um: the share of the remaining cells that are missing. It varies between variables.
    sigma_u: the SD of the 10 shared factors, where a side's own factors have 1.
    auc: how well the first five confounds predict absence.
    p_confounds: the share missing from each of the other five.

    The same `random_state` gives the same participants at any rates.

    Examples
    --------
    >>> import smcca
    >>> smcca.simulate_cohort(n=200, px=5, py=4).X.shape
    (200, 5)
    """
    absence = absence_rates(p_sm)
    for name, count, least in (("n", n, 2), ("px", px, 1), ("py", py, 1)):
        check_count(name, count, least)
    check_number("p_um", p_um, 0, 1)
    check_number("p_confounds", p_confounds, 0, 1)
    check_number("auc", auc, 0.5, 1)
    check_number("sigma_u", sigma_u, 0)
    for what, count in (("participants", n), ("variables", px + py), ("cells", n * (px + py))):
        check_limit(what, count)

    rng = np.random.default_rng(random_state)
    own = [rng.standard_normal((p, _OWN_FACTORS)) / np.sqrt(np.arange(1, _OWN_FACTORS + 1)) for p in (px, py)]
    loadings = np.hstack([sigma_u * rng.standard_normal((px + py, SHARED_FACTORS)), block_diag(*own)])
    effects = np.hstack([loadings, _EFFECT_SD * rng.standard_normal((px + py, _CONFOUNDS))])
    causes = rng.standard_normal((n, effects.shape[1]))
    confounds = causes[:, -_CONFOUNDS:].copy()

    complete, observed = [], []
    for name, effect, rate, stream in zip("xy", np.split(effects, [px]), absence, rng.spawn(2), strict=True):
        values = _measure(causes, effect, stream)
        absent = _absent_rows(confounds[:, :_DRIVERS], rate, auc, stream)
        complete.append(_labelled(values, name))
        observed.append(_labelled(_with_gaps(values, absent, p_um, stream), name))
    confounds[:, _DRIVERS:][rng.random((n, _CONFOUNDS - _DRIVERS)) < p_confounds] = np.nan

    names = complete[0].columns.append(complete[1].columns)
    truth = pd.DataFrame(loadings @ loadings.T + _NOISE_SD**2 * np.eye(px + py), names, names)
    return SimulatedCohort(
        observed[0], observed[1], _labelled(confounds, "c"), complete[0], complete[1], truth
    )


def absence_rates(p_sm: float | tuple[float, float]) -> tuple[float, float]:
    """The shares absent from X and from Y."""
    if np.ndim(p_sm) == 0:
        check_number("p_sm, of which Y's rate is 1.5 times,", p_sm, 0, 2 / 3)
    rates = np.multiply(p_sm, (1, 1.5)).tolist() if np.ndim(p_sm) == 0 else np.asarray(p_sm).tolist()
    if len(rates) != 2:
        raise DataError(f"p_sm is {p_sm!r}; give one share for X and one for Y, such as (0.2, 0.3).")
    for rate in rates:
        check_number("A share in p_sm", rate, 0, 1)
    return rates[0], rates[1]


def _labelled(values: Floats, prefix: str) -> pd.DataFrame:
    names = [f"{prefix}{j + 1}" for j in range(values.shape[1])]
    return pd.DataFrame(values, index=pd.RangeIndex(len(values), name="id"), columns=names, copy=False)


def _measure(causes: Floats, effects: Floats, rng: np.random.Generator) -> Floats:
    """The (n, p) values of variables with (p, k) effects of (n, k) causes, plus noise."""
    values = np.empty((len(causes), len(effects)))
    for rows in row_chunks(*values.shape):
        part = rng.standard_normal(out=values[rows])
        part *= _NOISE_SD
        part += causes[rows] @ effects.T
    return values


def _absent_rows(drivers: Floats, rate: float, auc: float, rng: np.random.Generator) -> Bools:
    """Absence that is logistic in the drivers, with the rate and AUC met in this very sample.

    The rows with the largest slope * risk + logistic noise are absent, which sets the intercept. The slope
    is tan(angle), found by bisection.
    """
    n, count = len(drivers), min(round(rate * len(drivers)), len(drivers) - 1)
    direction, noise = rng.standard_normal(drivers.shape[1]), rng.logistic(size=n)
    absent = np.zeros(n, dtype=bool)
    if count == 0:
        return absent
    risk = drivers @ direction / np.linalg.norm(direction)
    ranks = risk.argsort().argsort()
    low, high = 0.0, np.pi / 2
    for _ in range(14):
        angle = (low + high) / 2
        chosen = np.argpartition(np.tan(angle) * risk + noise, n - count)[n - count :]
        reached = (ranks[chosen].mean() - (count - 1) / 2) / (n - count)
        low, high = (angle, high) if reached < auc else (low, angle)
    absent[chosen] = True
    return absent


def _cell_rates(p: int, p_um: float) -> Floats:
    """The mean of each of p equally likely slices of Beta(2, 2 (1 - p_um) / p_um), so their mean is p_um."""
    b = 2 * (1 - p_um) / p_um
    edges = betaincinv(2, b, np.linspace(0, 1, p + 1))
    return p * p_um * np.diff(betainc(3, b, edges))


def _with_gaps(values: Floats, absent: Bools, p_um: float, rng: np.random.Generator) -> Floats:
    out = values.copy()
    if p_um:
        rates = rng.permutation(_cell_rates(out.shape[1], p_um)).astype(np.float32)
        for rows in row_chunks(*out.shape):
            np.putmask(out[rows], rng.random(out[rows].shape, dtype=np.float32) < rates, np.nan)
    out[absent] = np.nan
    return out
