"""What a published canonical correlation says about the truth (Helmer et al. 2020, Figure 6)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from smcca.arguments import check_number
from smcca.arrays import Floats
from smcca.display import Captioned, Paragraph, Part, Shown
from smcca.planning.bidiagonal import Studies
from smcca.planning.design import Design
from smcca.planning.studies import microseconds_per_draw

ASSUMPTIONS = (
    "This assumes Gaussian data, unrelated participants, one true mode, and the first in-sample correlation "
    "of an unregularised CCA. With skewed data or outliers, noise can give a larger correlation."
)

_STRONGEST = 1 - 1e-9
_MATCHING_SHARE = 0.1


@dataclass(frozen=True, repr=False)
class Appraisal(Shown):
    """What a reported canonical correlation says. `smcca.appraise` returns it, and has an example."""

    n: int
    px: int
    py: int
    r_observed: float
    r_true: tuple[float, float]  # the true correlations compatible with it: a 95% confidence interval
    weight_error: float  # the mean over simulated studies that observe the same correlation
    weight_error_range: tuple[float, float]  # the middle 95% of those studies
    noise_r: float  # the mean correlation observed when the sides are unrelated
    p_value: float  # the chance of r_observed or more when they are unrelated

    def parts(self) -> Iterator[Part]:
        rows = {
            "observed r": f"{self.r_observed:.3f}",
            "r from noise alone": f"{self.noise_r:.3f} (p = {self.p_value:.2g})",
            "compatible true r": "{:.3f} to {:.3f}".format(*self.r_true),
            "expected weight error": "{:.3f} ({:.3f} to {:.3f})".format(
                self.weight_error, *self.weight_error_range
            ),
        }
        caption = f"CCA of {self.px:,} + {self.py:,} variables, n = {self.n:,}. Ranges hold 95%."
        yield Captioned(pd.Series(rows, name="value").to_frame(), caption, name="appraisal")
        yield Paragraph(ASSUMPTIONS)


def appraise(
    n: int, px: int, py: int, r_observed: float, random_state: int | np.random.Generator | None = 0
) -> Appraisal:
    """Appraise the first in-sample correlation of an unregularised CCA of Gaussian data.

    It assumes one true mode, and gives the weight error of whitened sides.
    A true correlation is compatible if `r_observed` lies in the middle 95% of what it gives. The weight
    error is that of matching studies, with true correlations spread evenly from 0 to 1. If noise nearly
    always gives more than `r_observed`, the interval is (0, 0): check the sizes, or for regularisation.

    Parameters
    ----------
    n, px, py : the participants, and the variables on each side.
    r_observed : the correlation that was reported.

    Returns
    -------
    Appraisal

    Examples
    --------
    >>> import smcca
    >>> round(smcca.appraise(n=461, px=100, py=100, r_observed=0.87).noise_r, 1)
    0.8
    """
    design = Design.checked(px, py, 0)
    n, px, py = design.check_size(n), design.px, design.py
    check_number("r_observed", r_observed, 0, 1, "[]")
    observed, rng = min(float(r_observed), _STRONGEST), np.random.default_rng(random_state)
    count = int(np.clip(1e5 / microseconds_per_draw(design), 1000, 4000))
    studies = Studies.draw(n, px, py, count, rng)
    needed = studies.first_step_to_reach(observed)

    def chance(r: float) -> float:
        return float(np.mean(studies.first_step(r) >= needed))

    def true_r_at(share: float) -> float:
        if chance(0) >= share or chance(_STRONGEST) <= share:
            return 0.0 if chance(0) >= share else _STRONGEST
        return brentq(lambda r: chance(r) - share, 0, _STRONGEST, xtol=1e-7)

    x_cosine, found, y_cosine = studies.modes(rng.uniform(true_r_at(0.001), true_r_at(0.999), count))
    cosine = np.minimum(x_cosine if px > 1 else 1, y_cosine if py > 1 else np.ones(count))
    errors = 1 - cosine[np.argsort(np.abs(found - observed))[: int(_MATCHING_SHARE * count)]]
    low, high = np.quantile(errors, [0.025, 0.975]).tolist()
    return Appraisal(
        n,
        px,
        py,
        float(r_observed),
        r_true=(true_r_at(0.025), true_r_at(0.975)),
        weight_error=float(errors.mean()),
        weight_error_range=(low, high),
        noise_r=float(studies.correlations(0).mean()),
        p_value=(1 + count * chance(0)) / (1 + count),
    )


def expected_correlations(
    px: int, py: int, sizes: Sequence[int], r_true: Sequence[float], seed: int
) -> Floats:
    """(sizes, r_true): the mean in-sample correlation that CCA observes."""
    studies = [Studies.draw(n, px, py, 200, np.random.default_rng(seed)) for n in sizes]
    return np.array([[batch.correlations(r).mean() for r in r_true] for batch in studies])
