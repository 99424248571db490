"""How far a study of n participants lands from the truth (Helmer et al. 2020, Figures 2 to 4)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from smcca.arrays import Floats
from smcca.display import Captioned, Shown
from smcca.errors import DataError
from smcca.planning.design import ALPHA, CRITERIA, Design
from smcca.planning.fits import Fits, cosine, fit_errors, unit
from smcca.planning.studies import microseconds_per_draw, null_strengths
from smcca.planning.wishart import wishart_fits
from smcca.simulation.generative import whole_number
from smcca.simulation.populations import Populations

Fitter = Callable[[Populations, int, np.random.Generator], Fits]

MEASURES = [*CRITERIA, "weight_stability", "pc1_similarity"]
_MEANINGS = [
    "the share of studies with p < 0.05",
    "estimate / truth - 1",
    "1 - |cosine| with the true weights",
    "1 - |Spearman correlation| with the true scores",
    "1 - |correlation| with the true loadings",
    "the same for cross-loadings, in a new sample",
    "|cosine| between two studies' weights",
    "|cosine| of the weights with the first principal component",
]

_MOST_WEIGHTS = 20_000_000  # draws times variables
_NULL_MICROSECONDS = 40_000


@dataclass(frozen=True, repr=False)
class SamplingError(Shown):
    """Means over simulated studies. Where the two sides differ, an error is that of the worse side."""

    design: Design
    n: int
    power: float  # the share of studies with p < 0.05
    association: float  # estimate / truth - 1: of the correlation for CCA, the covariance for PLS
    weight: float  # 1 - |cosine| of estimated and true weights
    score: float  # 1 - |Spearman correlation| of estimated and true scores on new data
    loading: float  # 1 - |Pearson correlation| of estimated and true loadings
    cross_loading: float  # the same for cross-loadings, measured on n new participants
    weight_stability: float  # |cosine| between the weights of two independent studies
    pc1_similarity: float  # |cosine| of the weights with the first principal component, over both sides
    draws: pd.DataFrame = field(compare=False)  # one row per study

    def table(self) -> pd.DataFrame:
        """Each mean with its Monte Carlo standard error."""
        draws = self.draws[MEASURES]
        by_population = draws.groupby(self.draws["population"]).mean()
        return pd.DataFrame({"mean": draws.mean(), "standard error": by_population.sem()})

    def parts(self) -> Iterator[Captioned]:
        caption = f"{self.design}, true r = {self.design.r:g}, n = {self.n:,}: {len(self.draws):,} studies."
        yield Captioned(self.table().assign(meaning=_MEANINGS), caption, name="sampling-error", digits=3)


def sampling_error(
    px: int | None = None,
    py: int | None = None,
    r: float | None = None,
    n: int | None = None,
    method: str | None = None,
    decay: float | Sequence[float] = (0, 0),
    n_draws: int = 100,
    random_state: int | np.random.Generator | None = 0,
    *,
    pilot: Any = None,
) -> SamplingError:
    """Simulate `n_draws` studies of n complete participants, and measure their first mode against the truth.

    Each study is a Wishart draw of the covariance, so n costs nothing. Every two share a population.

    Parameters
    ----------
    px, py, r, method, decay, pilot : as in `sample_size`.

    Returns
    -------
    SamplingError
        The power and each mean error as attributes, and every study in `.draws`.

    Examples
    --------
    >>> import smcca
    >>> round(smcca.sampling_error(px=8, py=8, r=0.5, n=256).association, 1)
    0.1
    """
    design = Design.checked(px, py, r, method, decay, pilot=pilot)
    n, n_draws = design.check_size(n), whole_number("n_draws", n_draws)
    if n_draws * design.p > _MOST_WEIGHTS:
        raise DataError(
            f"n_draws is {n_draws:,}. With these variables, give at most {_MOST_WEIGHTS // design.p:,}."
        )
    rng = np.random.default_rng(random_state)
    n_null = int(np.clip(_NULL_MICROSECONDS / microseconds_per_draw(design), 99, 10_000))
    draws = simulate_draws(design, n, n_draws, partial(wishart_fits, design.method), rng, n_null)
    means = {name: float(draws[name].mean()) for name in MEASURES}
    return SamplingError(design, n, draws=draws, **means)


def simulate_draws(
    design: Design, n: int, count: int, fit: Fitter, rng: np.random.Generator, n_null: int = 199
) -> pd.DataFrame:
    """One row per study, of everything that `SamplingError` averages.

    All are tested against one null distribution, of `n_null` draws or of as many as there are studies.
    """
    for_truth, for_fits, for_errors, for_null = rng.spawn(4)
    population = np.arange(count) // 2
    truth = design.populations(population[-1] + 1, for_truth).take(population)
    fits = fit(truth, n, for_fits)
    null = np.sort(null_strengths(design, n, max(min(count, 999), n_null), for_null))
    p_value = (1 + len(null) - np.searchsorted(null, fits.strength)) / (1 + len(null))
    pc1 = (np.abs(unit(weights)[:, 0]) for weights in (fits.x, fits.y))
    return pd.DataFrame(
        {
            "population": population,
            "strength": fits.strength,
            "p_value": p_value,
            "power": p_value <= ALPHA,
            **fit_errors(fits, truth, n, for_errors),
            "weight_stability": np.minimum(_with_partner(fits.x), _with_partner(fits.y)),
            "pc1_similarity": sum(pc1) / 2,
        }
    )


def _with_partner(weights: Floats) -> Floats:
    """Each study's similarity to the other one from its population; NaN for an odd one out."""
    paired = len(weights) // 2 * 2
    similarity = np.full(len(weights), np.nan)
    similarity[:paired] = cosine(weights[:paired:2], weights[1:paired:2]).repeat(2)
    return similarity
