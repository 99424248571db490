"""Sample covariances of Gaussian studies, drawn at a cost free of n and fitted by the real model code."""

from functools import lru_cache

import numpy as np

from smcca.algebra import leading_singular_triplets
from smcca.arrays import Floats, Ints
from smcca.limits import check_limit
from smcca.models.svd import svd_modes
from smcca.planning.fits import Fits
from smcca.simulation.populations import Populations
from smcca.threads import thread_map

Triplets = tuple[Floats, Floats, Floats]  # X's weights, the strengths, and Y's weights

_CELLS_PER_STACK = 100_000
_WORTH_A_THREAD = 48  # variables on the narrower side


def wishart_rows(truth: Populations, n: int, rng: np.random.Generator, keep: int | None = None) -> Floats:
    """For each population, at most p rows whose cross-products are distributed as those of n real rows."""
    return truth.colour(bartlett_rows(len(truth), len(truth.sds), n, rng, keep))


def bartlett_rows(count: int, p: int, n: int, rng: np.random.Generator, keep: int | None = None) -> Floats:
    """`count` sets of at most p rows, which stand for n rows of p independent standard normals.

    They are Bartlett's triangular factor, or its first `keep` rows. The normals come first, so that one
    seed gives nearly the same studies at every n.
    """
    rank = min(n, keep or p)
    rows, above = np.zeros((count, rank * p)), _above_diagonal(rank, p)
    rows[:, above] = rng.standard_normal((count, len(above)))
    rows[:, :: p + 1] = np.sqrt(rng.chisquare(n - np.arange(rank), (count, rank)))
    return rows.reshape(count, rank, p)


@lru_cache(maxsize=2)
def _above_diagonal(rank: int, p: int) -> Ints:
    return np.flatnonzero(~np.tri(rank, p, dtype=bool))


def wishart_fits(method: str, truth: Populations, n: int, rng: np.random.Generator) -> Fits:
    """Fit CCA or PLS to n complete participants from each population."""
    px, py = len(truth.x.variances), len(truth.y.variances)
    if px > py:  # PLS needs only as many Bartlett rows as the first side has variables
        fits = wishart_fits(method, truth.swapped(), n, rng)
        return Fits(fits.y, fits.strength, fits.x)
    check_limit("variables to simulate", px + py)
    size = max(_CELLS_PER_STACK // ((px if method == "pls" else px + py) * (px + py)), 1)
    stacks = [truth.take(slice(start, start + size)) for start in range(0, len(truth), size)]

    def fit(job: tuple[Populations, np.random.Generator]) -> list[Triplets]:
        stack, stream = job
        if method == "cca":
            return [svd_modes(rows.T @ rows, px, 1) for rows in wishart_rows(stack, n - 1, stream)]
        rows = wishart_rows(stack, n - 1, stream, keep=px)
        cross = rows[..., :px].mT @ rows[..., px:] / (n - 1)
        return [leading_singular_triplets(cross, 1)]

    jobs = zip(stacks, rng.spawn(len(stacks)), strict=True)
    return Fits.stack(
        modes for stack in thread_map(fit, jobs, parallel=px > _WORTH_A_THREAD) for modes in stack
    )
