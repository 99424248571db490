"""How precise are the weights and loadings? Intervals from resampling families."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from smcca.algebra import ratio
from smcca.arguments import check_count
from smcca.arrays import Bools, Floats
from smcca.cohort.align import Table
from smcca.display import Captioned, Part
from smcca.inference.draws import Draws
from smcca.inference.fitted import Fitted
from smcca.inference.records import ByMode
from smcca.limits import check_limit
from smcca.models.base import Model
from smcca.threads import own_threads

# Two modes whose gap is under 2.5 standard errors turn into each other by about this much, as a cosine.
NEAR_TIE = 0.2


def _side_table(field: str, side: int) -> Any:
    def table(self: "Bootstrap") -> pd.DataFrame:
        return self.model.side_table(getattr(self, field), side)

    return property(table, doc=f"The part of `{field}` for side {side + 1}, by variable and mode.")


@dataclass(frozen=True, repr=False)
class Bootstrap(ByMode):
    """95% intervals, each for one variable and mode.

    The (p, k) arrays have the sides one above the other. Those named `x_...` and `y_...` are labelled tables.
    """

    model: Model
    loadings: Floats
    loadings_lower: Floats
    loadings_upper: Floats
    weights: Floats
    weights_lower: Floats
    weights_upper: Floats
    ratios: Floats  # each weight over its standard error
    selected: Floats  # the share of draws in which a weight is not zero
    similarity: Floats  # (sides, resamples, k) the cosine of each draw's loadings with the whole sample's
    mixing: Floats  # (k,) the root mean square cosine of a mode's draws with the other mode that is nearest

    x_loadings, y_loadings = (_side_table("loadings", side) for side in (0, 1))
    x_loadings_lower, y_loadings_lower = (_side_table("loadings_lower", side) for side in (0, 1))
    x_loadings_upper, y_loadings_upper = (_side_table("loadings_upper", side) for side in (0, 1))
    x_weights, y_weights = (_side_table("weights", side) for side in (0, 1))
    x_weights_lower, y_weights_lower = (_side_table("weights_lower", side) for side in (0, 1))
    x_weights_upper, y_weights_upper = (_side_table("weights_upper", side) for side in (0, 1))

    _MEANINGS = {  # noqa: RUF012
        "similarity": "The median cosine of a draw's loadings with the fit's, on the worst side.",
        "loadings_off_zero": "How many loadings have an interval without zero.",
        "near_tied": "The mode is too close to another to be told from it, so its intervals do not hold.",
    }

    @property
    def x_similarity(self) -> Floats:
        return self.similarity[0]

    @property
    def y_similarity(self) -> Floats:
        return self.similarity[1]

    @property
    def n_resamples(self) -> int:
        return self.similarity.shape[1]

    @property
    def near_tied(self) -> Bools:
        """Where a mode is too close to another to be told from it, so its intervals do not hold."""
        return self.mixing > NEAR_TIE

    def intervals(self) -> pd.DataFrame:
        """A row for each mode and variable: its loading, and the interval's ends."""
        ends = {"loading": self.loadings, "lower": self.loadings_lower, "upper": self.loadings_upper}
        sides = {
            name: pd.DataFrame(
                {end: self.model.side_table(values, side).unstack() for end, values in ends.items()}
            )
            for side, name in enumerate(self.model.solution.sides)
        }
        return pd.concat(sides, names=["side"]).swaplevel(0, 1).sort_index(level=0, sort_remaining=False)

    def parts(self) -> list[Part]:
        caption = "Loadings, with their 95% intervals."
        return [*super().parts(), Captioned(self.intervals(), caption, max_rows=60)]

    def _columns(self) -> dict[str, np.ndarray]:
        return {
            "similarity": np.median(self.similarity, axis=1).min(axis=0),
            "loadings_off_zero": ((self.loadings_lower > 0) | (self.loadings_upper < 0)).sum(axis=0),
            "near_tied": self.near_tied,
        }

    def _title(self) -> str:
        return f"{self.n_resamples:,} bootstrap draws"


def bootstrap(
    model: Model,
    X: Table,
    Y: Table = None,
    confounds: Table = None,
    groups: Table = None,
    n_resamples: int = 200,
    random_state: int | None = 0,
    *,
    weights: Table = None,
    strata: Table = None,
) -> Bootstrap:
    """Intervals for the weights and loadings of a copy of `model`, fitted to these data.

    They hold for a mode that is real and not near-tied. A tuned setting stays as it was chosen.

    Parameters
    ----------
    model : CCA, PLS, SparseCCA or MultisetCCA
    X, Y : array, DataFrame, or dict of them
        For MultisetCCA, X is the dict of sets and there is no Y.
    confounds, groups, weights, strata : array or pandas object, optional
        Groups, such as families or sampling units, are drawn whole, within any strata.
    n_resamples, random_state : int

    Returns
    -------
    Bootstrap
        With tables such as ``x_loadings_lower``, and all of them in ``intervals()``.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=500, px=4, py=3, sigma_u=0.5)  # synthetic
    >>> smcca.bootstrap(smcca.CCA(1), data.X, data.Y, n_resamples=50).x_loadings_lower.shape
    (4, 1)
    """
    check_count("n_resamples", n_resamples, 2)
    fitted = Fitted.of_sides(model, X, Y, confounds, groups, weights=weights, strata=strata)
    return bootstrap_of(fitted, n_resamples, random_state)


def bootstrap_of(fitted: Fitted, n_resamples: int = 200, random_state: int | None = 0) -> Bootstrap:
    """`bootstrap` for a fit that the caller already has."""
    check_count("n_resamples", n_resamples, 2)
    fit = fitted.model.solution.modes
    check_limit("bootstrap values", n_resamples * fit.weights.size)
    fitted.count_groups("the bootstrap")
    with own_threads():
        draws = Draws.of(fitted, n_resamples, np.random.default_rng(random_state))
    similarity = [_cosines(draws.loadings[1:, s], draws.loadings[0, s]) for s in fitted.layout.variables]
    loadings = np.clip(_interval(fit.loadings, draws.loadings, draws.widening), -1, 1)
    weights = _interval(fit.weights, draws.weights, draws.widening)
    return Bootstrap(
        fitted.model,
        fit.loadings,
        loadings[0],
        loadings[1],
        fit.weights,
        weights[0],
        weights[1],
        ratio(fit.weights, draws.weights[1:].std(axis=0, ddof=1)),
        np.mean(draws.weights[1:] != 0, axis=0),
        np.array(similarity, dtype=float),
        _mixing(draws.cosines[1:, : fitted.n_modes], draws.cosines[0]),
    )


def _cosines(stack: np.ndarray, original: np.ndarray) -> Floats:
    lengths = np.sqrt(np.einsum("dpk,dpk->dk", stack, stack)) * np.linalg.norm(original, axis=0)
    return ratio(np.einsum("dpk,pk->dk", stack, original), lengths)


def _interval(estimate: Floats, draws: np.ndarray, widening: float) -> Floats:
    """The (2, p, k) ends: as wide as the middle 95% of the draws, and centred on the estimate.

    Sampling error draws large loadings toward zero, and a draw does so again. Percentiles double that bias,
    and reflecting them overcorrects where the draws are skewed; each covers too seldom for some model.
    """
    ordered = np.ascontiguousarray(np.moveaxis(draws[1:], 0, -1))
    ordered.sort()
    margin = (_sorted_quantile(ordered, 0.975) - _sorted_quantile(ordered, 0.025)) * widening / 2
    return estimate + np.array([-margin, margin])


def _sorted_quantile(values: np.ndarray, share: float) -> Floats:
    """Along the last axis, at the position that a further draw falls below with this chance."""
    below, part = divmod(
        float(np.clip(share * (values.shape[-1] + 1) - 1, 0, values.shape[-1] - 1 - 1e-9)), 1
    )
    return (1 - part) * values[..., int(below)] + part * values[..., int(below) + 1]


def _mixing(cosines: Floats, own: Floats) -> Floats:
    """From the draws' (resamples, k, modes) cosines with the whole sample's modes, and those modes' own."""
    shares = cosines @ np.linalg.pinv(own)
    spread = np.sqrt(np.mean(shares**2, axis=0))
    np.fill_diagonal(spread, 0)
    return spread.max(axis=1)
