"""What gaps add to each error: the default method against a complete-data fit to the same overlap.

The two errors move together, so a few such pairs measure their difference well.
"""

from dataclasses import replace

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.cohort.layout import Layout
from smcca.models.svd import svd_modes
from smcca.planning.design import Design
from smcca.planning.fits import Fits, fit_errors
from smcca.planning.wishart import Modes, wishart_rows
from smcca.simulation.generative import spectra
from smcca.simulation.populations import Populations
from smcca.threads import thread_map

_PAIR_MICROSECONDS = 50_000
_FEWEST_VARIABLES = 10  # a side
_WEAKEST_R_BY_ROW = 0.2
_MOST_CELLS = 2_000_000


def stand_in(design: Design, overlap: int) -> tuple[Design, int]:
    """A design and overlap of like difficulty, which EM fits quickly; a small design stands for itself.

    Gaps cost nearly the same share of the participants in both.
    """
    proxy = replace(design, r=max(design.r, _WEAKEST_R_BY_ROW)) if design.p_um else design
    while max(proxy.px, proxy.py) > _FEWEST_VARIABLES:
        if microseconds_per_pair(proxy, round(2.5 * _difficulty(proxy))) <= _PAIR_MICROSECONDS:
            break
        px, py = (max(round(0.85 * p), min(p, _FEWEST_VARIABLES)) for p in (proxy.px, proxy.py))
        proxy = replace(proxy, px=px, py=py)
    size = overlap * _difficulty(proxy) / _difficulty(design)
    if design.p_um:
        size = min(size, _MOST_CELLS / proxy.p)
    return proxy, max(round(size), proxy.fewest)


def _difficulty(design: Design) -> float:
    """Roughly the n at which the true mode is as strong as the strongest made by noise."""
    x, y = spectra(design.px, design.py, design.decay if design.method == "pls" else (0, 0))
    return (np.sqrt(x.sum()) + np.sqrt(y.sum())) ** 2 / (design.r**2 * x.mean() * y.mean())


def added_errors(design: Design, overlap: int, count: int, rng: np.random.Generator) -> dict[str, Floats]:
    """For `count` studies, each error with gaps less that error without them."""
    truth = design.populations(count, rng)
    *streams, for_errors = rng.spawn(count + 1)

    def pair(i: int) -> tuple[Modes, Modes]:
        return _fit_both(design, truth.take(slice(i, i + 1)), overlap, streams[i])

    pairs = list(thread_map(pair, range(count), parallel=design.p > 100))  # small fits only contend
    seed = for_errors.integers(2**63)  # both fits meet the same new participants
    complete, with_gaps = (
        fit_errors(Fits.stack(modes), truth, overlap, np.random.default_rng(seed))
        for modes in zip(*pairs, strict=True)
    )
    return {name: with_gaps[name] - complete[name] for name in complete}


def microseconds_per_pair(design: Design, overlap: int) -> float:
    """A rough cost, as `microseconds_per_draw` gives for complete studies."""
    per_cell = 0.05 + design.p_um * (1 + 0.06 * design.p * design.p_um) if design.p_um else 0
    return (3500 if design.p_um else 1500) + 0.6 * design.p**2 + per_cell * overlap * design.p


def _fit_both(
    design: Design, truth: Populations, overlap: int, rng: np.random.Generator
) -> tuple[Modes, Modes]:
    from smcca.covariance.moments import Moments  # these load numba, which complete designs do without
    from smcca.covariance.shrunk import shrunk_block_em
    from smcca.models.criteria import Dense
    from smcca.models.modes import solve_modes

    px, everything = design.px, np.arange(design.p)
    sds = truth.sds  # EM expects standardised data
    for_both, for_gaps, *for_one = rng.spawn(4)
    if design.p_um:  # scattered cells have no sufficient statistic, so the overlap is drawn row by row
        rows = truth.colour(for_both.standard_normal((1, overlap, design.p)))[0]
        gaps = for_gaps.random(rows.shape, dtype=np.float32) < design.p_um
        holed = np.where(gaps, 0, rows)
        luck = _luck(design, truth, rows, holed)
        complete, moments = (
            Moments.of_table(everything, rows / sds),
            [Moments.of_table(everything, holed / sds, gaps)],
        )
    else:
        complete = Moments(everything, overlap, _products(truth, everything, overlap, for_both))
        moments, luck = [complete], 0.0
    for columns, other, stream in zip(np.split(everything, [px]), design.p_sm[::-1], for_one, strict=True):
        if alone := round(overlap * other / (1 - other)):
            moments.append(Moments(columns, alone, _products(truth, columns, alone, stream)))

    side = (everything >= px).astype(np.intp)
    estimate, is_pls = shrunk_block_em(moments, side, side), design.method == "pls"
    found = solve_modes(
        estimate, Layout.plain(side, side, sds if is_pls else None), Dense(design.ridge, (None, None)), 1
    )
    x, y = np.split(found.projection / sds[:, None], [px])
    strength = (found.covariances if is_pls else found.correlations) - luck
    sums = complete.products[-1, :-1]
    covariance = (complete.products[:-1, :-1] - np.outer(sums, sums) / overlap) / (overlap - 1)
    return svd_modes(covariance * np.outer(sds, sds), px, 1, design.ridge), (x, strength, y)


def _luck(design: Design, truth: Populations, rows: Floats, holed: Floats) -> float:
    """How the cells that happened to go moved the true scores' link: a control variate, with mean zero."""
    u, v = truth.x.weights[0, :, 0], truth.y.weights[0, :, 0]
    before, after = ((part[:, : design.px] @ u) @ (part[:, design.px :] @ v) for part in (rows, holed))
    change = (after / (1 - design.p_um) ** 2 - before) / len(rows)
    if design.method == "cca":
        change /= np.sqrt((truth.x.variances @ u**2) * (truth.y.variances @ v**2))
    return float(change * (1 - design.r**2))


def _products(truth: Populations, columns: Ints, n: int, rng: np.random.Generator) -> Floats:
    """The cross-products of n rows of `columns`, in true standard deviations, and a last column of ones."""
    sds = truth.sds
    mean_row = truth.colour(rng.standard_normal((1, 1, len(sds))))[0]  # sqrt(n) times the mean
    rows = np.vstack([mean_row, wishart_rows(truth, n - 1, rng)[0]])[:, columns] / sds[columns]
    rows = np.column_stack([rows, np.sqrt(n) * (np.arange(len(rows)) == 0)])
    return rows.T @ rows
