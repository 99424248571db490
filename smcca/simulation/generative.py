"""The generative model of Helmer et al. (2020): two Gaussian sides linked by known modes."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from smcca.arguments import check_count, check_number
from smcca.arrays import Floats
from smcca.errors import DataError
from smcca.limits import check_limit
from smcca.simulation.populations import draw_populations

METHODS = ("cca", "pls")
STEEPEST_DECAY = -5.0
_STRONGEST_R = 0.999999


class GenerativeModel:
    """A population in which CCA or PLS has a known answer.

    Each side's variables are its principal components, so fit PLS to them with `scale=False`.

    Parameters
    ----------
    px, py : the number of variables on each side.
    r : the correlation of the true scores; several values give several modes, strongest first.
    method : "cca" or "pls", the method whose true solution the weights are.
    decay : (ax, ay), zero or negative. A side's variable i has variance i^a, so 0 is white.
    random_state : fixes the weights, and the samples that follow.

    Attributes
    ----------
    x_weights, y_weights : (p, modes) the true weights, of unit length.
    correlations, covariances : (modes,) of the true scores.

    Examples
    --------
    >>> import smcca
    >>> X, Y = smcca.GenerativeModel(px=5, py=4, r=0.5).sample(5000)
    >>> smcca.CCA(1).fit(X, Y).correlations_.round(1)
    array([0.5])
    """

    def __init__(
        self,
        px: int,
        py: int,
        r: float | Sequence[float],
        method: str = "cca",
        decay: float | Sequence[float] = (0, 0),
        random_state: int | np.random.Generator | None = 0,
    ) -> None:
        self.px, self.py = check_sides(px, py)
        self.method, self.decay = check_method(method), check_decay(decay)
        self.correlations = np.sort([check_correlation(value) for value in np.ravel(r).tolist()])[::-1]
        if not 1 <= len(self.correlations) <= min(self.px, self.py):
            raise DataError(f"r has {len(self.correlations)} modes. Give 1 to {min(self.px, self.py)}.")
        self._rng = np.random.default_rng(random_state)
        variances = spectra(self.px, self.py, self.decay)
        self._population = draw_populations(variances, self.correlations, self.method, 1, self._rng)
        self.x_weights, self.y_weights = self._population.x.weights[0], self._population.y.weights[0]
        score_variances = (variances[0] @ self.x_weights**2) * (variances[1] @ self.y_weights**2)
        self.covariances = self.correlations * np.sqrt(score_variances)

    @property
    def covariance(self) -> Floats:
        """The (px + py, px + py) covariance of X and Y together."""
        x, y = self._population.x, self._population.y
        cross = (x.axes[0] * self._population.canonical[0]) @ y.axes[0].T
        sds = self._population.sds
        return np.block([[np.eye(self.px), cross], [cross.T, np.eye(self.py)]]) * np.outer(sds, sds)

    def sample(self, n: int, random_state: int | np.random.Generator | None = None) -> tuple[Floats, Floats]:
        """Draw X (n, px) and Y (n, py). Without `random_state`, each call gives new participants."""
        n = whole_number("n", n)
        check_limit("participants", n)
        check_limit("cells", n * (self.px + self.py))
        rng = self._rng if random_state is None else np.random.default_rng(random_state)
        rows = self._population.colour(rng.standard_normal((1, n, self.px + self.py)))[0]
        return rows[:, : self.px], rows[:, self.px :]

    def __repr__(self) -> str:
        return (
            f"GenerativeModel(px={self.px}, py={self.py}, r={self.correlations.tolist()}, "
            f"method={self.method!r}, decay={self.decay})"
        )


def spectra(px: int, py: int, decay: tuple[float, float]) -> tuple[Floats, Floats]:
    """Each side's variances."""
    return np.arange(1.0, px + 1) ** decay[0], np.arange(1.0, py + 1) ** decay[1]


def estimate_decay(data: ArrayLike, *, scale: bool = True, explained: float = 0.9) -> float:
    """Estimate one side's decay constant from its (participants, variables) table, which may have gaps.

    It is the slope of log variance on log rank over the principal components that explain `explained` of
    the variance (the paper's SI section 5E). `scale` standardises the variables first, as the models do.
    Sampling noise steepens a flat spectrum, so give many more participants than variables.

    Examples
    --------
    >>> import smcca
    >>> X, _ = smcca.GenerativeModel(px=20, py=4, r=0.5, decay=-1).sample(20_000)
    >>> round(smcca.estimate_decay(X, scale=False), 1)
    -1.0
    """
    from smcca.covariance.estimation import estimate_covariance  # the calculator starts without it

    check_number("explained", explained, 0, 1, "(]")
    covariance = estimate_covariance(data).covariance.to_numpy()
    if scale:
        covariance = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    variances = np.linalg.eigvalsh(covariance)[::-1]
    variances = variances[variances > 1e-12 * variances[0]]
    if len(variances) < 2:
        return 0.0
    kept = variances[: max(np.searchsorted(np.cumsum(variances), explained * variances.sum()) + 1, 2)]
    slope = np.polyfit(np.log(np.arange(1, len(kept) + 1)), np.log(kept), 1)[0]
    return float(np.clip(slope, STEEPEST_DECAY, 0))


def whole_number(name: str, value: Any) -> int:
    """A positive count, which may be a float such as 1e4 or a number read from a table."""
    if isinstance(value, float | np.floating) and value.is_integer():
        value = int(value)
    check_count(name, value)
    return int(value)


def check_sides(px: Any, py: Any) -> tuple[int, int]:
    px, py = whole_number("px", px), whole_number("py", py)
    check_limit("variables", px + py)
    return px, py


def check_correlation(value: Any, name: str = "r") -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= _STRONGEST_R:
        raise DataError(f"{name} is {value!r}. Give a correlation between 0 and 1, short of 1, such as 0.3.")
    return float(value)


def check_method(method: Any) -> str:
    if str(method).lower() not in METHODS:
        raise DataError(f"method is {method!r}. Give 'cca' or 'pls'.")
    return str(method).lower()


def check_pair(name: str, value: Any) -> tuple[float, float]:
    """One number for each side; a single number stands for both."""
    try:
        x, y = np.broadcast_to(np.asarray(value, dtype=float), 2).tolist()
    except (TypeError, ValueError):
        raise DataError(f"{name} is {value!r}. Give two numbers, one for X and one for Y.") from None
    return x, y


def check_decay(decay: Any) -> tuple[float, float]:
    pair = check_pair("decay", decay)
    if not all(STEEPEST_DECAY <= value <= 0 for value in pair):
        raise DataError(
            f"decay is {decay!r}. Variances fall with rank, so give values from {STEEPEST_DECAY:g} to 0: "
            "0 for equal variances, about -1 for typical data."
        )
    return pair
