"""The simulations behind the figures of Helmer et al. (2020), as tidy tables."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import beta

from smcca.arrays import Floats
from smcca.planning.design import CRITERIA, Design, Goal
from smcca.planning.fits import unit
from smcca.planning.sampling_error import MEASURES, simulate_draws
from smcca.planning.search import required_overlaps, seed_from
from smcca.planning.simulation import Simulation
from smcca.planning.studies import complete_fits
from smcca.simulation.populations import Populations
from smcca.sweep import Sweep

Measure = Callable[[Design, int, int, np.random.Generator], dict[str, float]]

_CURVE_EFFORT = 0.1


def mean_errors(design: Design, n: int, n_draws: int, rng: np.random.Generator) -> dict[str, float]:
    """What `sampling_error` reports, by the quickest exact route."""
    return simulate_draws(design, n, n_draws, partial(complete_fits, design), rng)[MEASURES].mean().to_dict()


def sweep_errors(
    sweep: Sweep,
    measure: Measure,
    designs: Iterable[Design],
    per_variable: Sequence[float],
    n_draws: int,
    seed: int,
) -> pd.DataFrame:
    """`measure` for each design at each number of samples per variable."""
    jobs = [(design, ratio) for design in designs for ratio in per_variable]
    cells = [
        {"design": asdict(design), "n": max(round(ratio * design.p), design.fewest), "n_draws": n_draws}
        for design, ratio in jobs
    ]
    results = sweep.run(partial(_measure_cell, measure), cells, seed, measure.__name__.replace("_", " "))
    return pd.DataFrame(
        _describe(design) | {"per_variable": ratio, "n": cell["n"]} | result
        for (design, ratio), cell, result in zip(jobs, cells, results, strict=True)
    )


def sweep_sizes(
    sweep: Sweep, designs: Sequence[Design], goal: Goal, effort: float, seed: int
) -> pd.DataFrame:
    """The number to enrol for each design: by criterion, and in `n` for all that are required.

    `effort` is the share of `sample_size`'s draws to spend. An infeasible size is NaN.
    """
    cells = [{"design": asdict(design)} for design in designs]
    sizes = pd.DataFrame(
        sweep.run(partial(_size_cell, goal, effort), cells, seed, "sample sizes"), dtype=float
    )
    sizes["n"] = sizes[list(goal.required)].max(axis=1, skipna=False)
    return pd.DataFrame(map(_describe, designs)).join(sizes)


def sweep_curves(sweep: Sweep, design: Design, sizes: Sequence[int], seed: int) -> pd.DataFrame:
    """Power and each error of one design, gaps and all, for each number enrolled."""
    cells = [{"overlap": max(round(n * design.overlap_share), design.fewest)} for n in sizes]
    rows = sweep.run(partial(_curve_cell, design, seed), cells, seed, "curves")
    return pd.DataFrame(rows, index=pd.Index(sizes, name="n"))


def _describe(design: Design) -> dict[str, Any]:
    return {"method": design.method, "variables": design.p, "r": design.r, "decay_sum": sum(design.decay)}


def _measure_cell(
    measure: Measure, design: dict[str, Any], n: int, n_draws: int, rng: np.random.Generator
) -> dict[str, float]:
    return measure(Design(**design), n, n_draws, rng)


def _size_cell(goal: Goal, effort: float, design: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
    study = Design(**design)
    found = required_overlaps(study, goal, seed_from(rng), effort)
    return {name: study.enrolment(at.value) if at.value < math.inf else None for name, at in found.items()}


def _curve_cell(design: Design, seed: int, overlap: int, rng: np.random.Generator) -> dict[str, float]:
    simulation = Simulation(design, overlap, seed)  # one seed for every size keeps the curves smooth
    return {name: simulation.expected(name, _CURVE_EFFORT) for name in CRITERIA}


def size_at_target(per_variable: Floats, errors: Floats, target: float) -> float:
    """Where a simulated curve last falls to `target`, by log-linear interpolation; NaN if it never does."""
    above = np.flatnonzero(errors > target)
    if not above.size or above[-1] == len(errors) - 1:
        return math.nan if above.size else float(per_variable[0])
    pair = [above[-1] + 1, above[-1]]
    levels = np.log(np.maximum(errors[pair], target / 100))
    return math.exp(np.interp(math.log(target), levels, np.log(per_variable[pair])))


def weight_bands(design: Design, per_variable: Sequence[float], n_draws: int, seed: int) -> pd.DataFrame:
    """One population's true X weights, in rising order, and the middle 95% of their estimates (Figure 3)."""
    rng = np.random.default_rng(seed)
    truth = design.populations(1, rng)
    true = truth.x.weights[0, :, 0]
    order, tables = np.argsort(true), []
    for ratio in per_variable:
        weights = _x_weights(design, truth.take(np.zeros(n_draws, dtype=np.intp)), ratio, rng)
        low, high = np.quantile(weights * np.sign(weights @ true)[:, None], [0.025, 0.975], axis=0)
        columns = {
            "rank": np.arange(design.px) + 1,
            "true": true[order],
            "low": low[order],
            "high": high[order],
        }
        tables.append(pd.DataFrame({"method": design.method, "per_variable": ratio, **columns}))
    return pd.concat(tables, ignore_index=True)


def weight_angles(design: Design, per_variable: Sequence[float], n_draws: int, seed: int) -> pd.DataFrame:
    """With two variables a side, X's weights as degrees from the first component (Figure 4).

    Of many populations it takes the one whose true weights are nearest 60 degrees on both sides.
    """
    rng = np.random.default_rng(seed)
    candidates = design.populations(2000, rng)
    distance = sum(np.abs(_degrees(side.weights[:, :, 0]) - 60) for side in (candidates.x, candidates.y))
    truth = candidates.take(np.full(n_draws, np.argmin(distance)))
    true = _degrees(truth.x.weights[:, :, 0])
    return pd.concat(
        pd.DataFrame(
            {
                "method": design.method,
                "per_variable": ratio,
                "true": true,
                "angle": _degrees(_x_weights(design, truth, ratio, rng)),
            }
        )
        for ratio in per_variable
    ).reset_index(drop=True)


def component_profiles(
    design: Design, per_variable: Sequence[float], n_draws: int, seed: int
) -> pd.DataFrame:
    """The mean |cosine| of X's weights with each principal component, also with no association (Figure 4)."""
    rng = np.random.default_rng(seed)
    truth = design.populations(n_draws, rng)
    profiles = {"true weights": truth.x.weights[:, :, 0]}
    profiles |= {f"{ratio:g} per variable": _x_weights(design, truth, ratio, rng) for ratio in per_variable}
    profiles["no association"] = _x_weights(design, truth.weakened(0), per_variable[0], rng)
    means = {name: np.abs(weights).mean(axis=0) for name, weights in profiles.items()}
    return pd.DataFrame({"method": design.method, "component": np.arange(design.px) + 1, **means})


def random_similarity(p: int) -> float:
    """The mean |cosine| of a random direction with an axis, whose law is 2 Beta((p-1)/2, (p-1)/2) - 1."""
    return 1.0 if p == 1 else 2 / ((p - 1) * beta(0.5, (p - 1) / 2))


def _x_weights(design: Design, truth: Populations, per_variable: float, rng: np.random.Generator) -> Floats:
    return unit(complete_fits(design, truth, max(round(per_variable * design.p), design.fewest), rng).x)


def _degrees(weights: Floats) -> Floats:
    """From -45 to 135, as a weight vector and its negative are the same."""
    return (np.degrees(np.arctan2(weights[:, 1], weights[:, 0])) + 45) % 180 - 45
