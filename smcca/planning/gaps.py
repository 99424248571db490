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
from smcca.planning.wishart import Triplets, wishart_rows
from smcca.simulation.generative import spectra
from smcca.simulation.populations import Populations
from smcca.threads import thread_map

_PAIR_MICROSECONDS = 50_000
_FEWEST_VARIABLES = 10  # a side
_WEAKEST_R_BY_ROW = 0.2
_MOST_CELLS = 2_000_000


def stand_in(design: Design, overlap: int) -> tuple[Design, int]:
    """A design and overlap of like difficulty, which EM fits quickly; a small design stands for itself.

    Gaps cost nearly the same share of the participants in both. A pilot keeps its variables.
    """
    proxy = replace(design, r=max(design.r, _WEAKEST_R_BY_ROW)) if design.p_um else design
    while not design.pilot and max(proxy.px, proxy.py) > _FEWEST_VARIABLES:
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

    def pair(i: int) -> list[Triplets]:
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


def _fit_both(design: Design, truth: Populations, overlap: int, rng: np.random.Generator) -> list[Triplets]:
    from smcca.covariance.moments import Moments  # these load numba, which complete designs do without
    from smcca.covariance.shrunk import shrunk_block_em
    from smcca.models.criteria import Dense
    from smcca.models.modes import solve_modes

    px, everything = design.px, np.arange(design.p)
    for_both, for_gaps, *for_one = rng.spawn(4)
    sds, control = np.concatenate([truth.x.variable_sds, truth.y.variable_sds]), 0.0
    if design.p_um:  # scattered cells have no sufficient statistic, so the overlap is drawn row by row
        rows = _standardised(truth, truth.colour(for_both.standard_normal((1, overlap, design.p)))[0])
        gaps = for_gaps.random(rows.shape, dtype=np.float32) < design.p_um
        holed = np.where(gaps, 0, rows)
        control = _control_variate(design, truth, rows, holed)
        complete, moments = Moments.of_table(everything, rows), [Moments.of_table(everything, holed, gaps)]
    else:
        complete = Moments(everything, overlap, _products(truth, everything, overlap, for_both))
        moments = [complete]
    for columns, ratio, stream in zip(np.split(everything, [px]), design.alone, for_one, strict=True):
        if alone := round(overlap * ratio):
            moments.append(Moments(columns, alone, _products(truth, columns, alone, stream)))

    side, is_pls = (everything >= px).astype(np.intp), design.method == "pls"
    layout = Layout.plain(side, side, sds if is_pls else None)
    found = solve_modes(shrunk_block_em(moments, side, side), layout, Dense(design.ridge, (None, None)), 1)
    strength = (found.covariances if is_pls else found.correlations) - control
    sums = complete.products[-1, :-1]
    covariance = (complete.products[:-1, :-1] - np.outer(sums, sums) / overlap) / (overlap - 1)
    fits = (
        svd_modes(covariance * np.outer(sds, sds), px, 1, design.ridge),
        (found.projection[:px] / sds[:px, None], strength, found.projection[px:] / sds[px:, None]),
    )
    return [(truth.x.to_components(x), value, truth.y.to_components(y)) for x, value, y in fits]


def _control_variate(design: Design, truth: Populations, rows: Floats, holed: Floats) -> float:
    """How the cells that happened to go moved the true scores' link. Its mean is zero."""
    px, sides = design.px, (truth.x, truth.y)
    u, v = (side.to_variables(side.weights[0, :, 0]) * side.variable_sds for side in sides)
    before, after = ((part[:, :px] @ u) @ (part[:, px:] @ v) for part in (rows, holed))
    change = (after / (1 - design.p_um) ** 2 - before) / len(rows)
    if design.method == "cca":
        change /= np.sqrt(np.prod([side.variances @ side.weights[0, :, 0] ** 2 for side in sides]))
    return float(change * (1 - design.r**2))


def _standardised(truth: Populations, rows: Floats) -> Floats:
    """Rows of components as variables in true standard deviations, which is what EM expects."""
    parts = zip((truth.x, truth.y), np.hsplit(rows, [len(truth.x.variances)]), strict=True)
    return np.hstack([side.to_variables(part) / side.variable_sds for side, part in parts])


def _products(truth: Populations, columns: Ints, n: int, rng: np.random.Generator) -> Floats:
    """The cross-products of n rows of `columns`, and of a last column of ones."""
    mean_row = truth.colour(rng.standard_normal((1, 1, len(truth.sds))))[0]  # sqrt(n) times the mean
    rows = _standardised(truth, np.vstack([mean_row, wishart_rows(truth, n - 1, rng)[0]]))[:, columns]
    rows = np.column_stack([rows, np.sqrt(n) * (np.arange(len(rows)) == 0)])
    return rows.T @ rows
