"""Many complete studies of one design, by the quickest exact route."""

import numpy as np

from smcca.arrays import Floats
from smcca.planning.bidiagonal import Studies, bidiagonal_fits
from smcca.planning.design import Design
from smcca.planning.fits import Fits
from smcca.planning.wishart import wishart_fits
from smcca.simulation.populations import Populations


def complete_fits(design: Design, truth: Populations, n: int, rng: np.random.Generator) -> Fits:
    """The first mode found in n complete participants from each population."""
    return bidiagonal_fits(truth, n, rng) if design.method == "cca" else wishart_fits("pls", truth, n, rng)


def strengths(design: Design, truth: Populations, n: int, rng: np.random.Generator) -> Floats:
    """The same modes' correlations (CCA) or covariances (PLS) alone."""
    if design.method == "pls":
        return wishart_fits("pls", truth, n, rng).strength
    return Studies.draw(n, design.px, design.py, len(truth), rng).correlations(truth.canonical[:, 0])


def null_strengths(design: Design, n: int, count: int, rng: np.random.Generator) -> Floats:
    """Strengths when the sides are unrelated: the distribution that a permutation test estimates."""
    unrelated = design.populations(1, rng).weakened(0)
    return strengths(design, unrelated.take(np.zeros(count, dtype=np.intp)), n, rng)


def microseconds_per_draw(design: Design) -> float:
    """A rough cost, which sets how many draws are affordable. It is a formula so that results repeat."""
    small, large = sorted((design.px, design.py))
    if design.method == "cca":
        return 1.5 + 0.12 * design.p + 0.2 * small
    return 2 + 0.15 * design.p + small * (1 + 0.025 * small + 0.01 * large + 5e-5 * small * design.p)
