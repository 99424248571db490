"""Find where each criterion is first met, along rising sample sizes or rising correlations."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from smcca.arrays import Floats
from smcca.planning.design import CRITERIA, MOST_PARTICIPANTS, Design, Goal
from smcca.planning.simulation import Simulation

R_RANGE = (1e-6, 0.999)

_STEP = 2 ** (1 / 3)  # between neighbours on a ladder: close enough to interpolate, and shared by criteria
_ROUGH_EFFORT = 0.02
_SIDE_EFFORT = 0.25  # for criteria that do not decide the answer
_CLOSE_CALL = 2  # standard errors


@dataclass(frozen=True)
class Crossing:
    value: float  # infinite if the criterion is never met
    log_error: float  # the Monte Carlo standard error of its logarithm

    def bound(self, errors: float) -> float:
        return self.value * math.exp(errors * self.log_error)


def ladder(low: float, high: float, step: float = _STEP) -> Floats:
    return np.geomspace(low, high, math.ceil(math.log(high / low, step)) + 1)


def seed_from(random_state: int | np.random.Generator | None) -> int:
    return int(np.random.default_rng(random_state).integers(2**63))


def required_overlaps(design: Design, goal: Goal, seed: int, effort: float = 1) -> dict[str, Crossing]:
    """For each criterion, how many independent participants must have both sides."""
    if design.has_gaps:  # fits with gaps are slow, so start them close to the answer
        starts = _with_gaps(design, required_overlaps(design.without_gaps(), goal, seed, _ROUGH_EFFORT))
    else:
        odds = design.r**2 / (1 - design.r**2)
        starts = {name: design.fewest + n / odds for name, n in _first_guesses(design, goal).items()}
    # Errors are steep just above the smallest size that can be fitted, so the rungs are closer there.
    sizes = np.unique(np.round(design.fewest - 1 + ladder(1, MOST_PARTICIPANTS)))
    return _find_crossings(sizes, lambda n: Simulation(design, int(n), seed), starts, goal, effort)


def required_odds(
    design: Design, overlap: int, goal: Goal, seed: int, effort: float = 1
) -> dict[str, Crossing]:
    """For each criterion, the least r^2 / (1 - r^2). Errors fall with that much as they do with n."""
    if design.has_gaps:
        starts = _with_gaps(design, required_odds(design.without_gaps(), overlap, goal, seed, _ROUGH_EFFORT))
    else:
        starts = {name: size / overlap for name, size in _first_guesses(design, goal).items()}

    def simulate(odds: float) -> Simulation:
        return Simulation(replace(design, r=math.sqrt(odds / (1 + odds))), overlap, seed)

    low, high = (r**2 / (1 - r**2) for r in R_RANGE)
    return _find_crossings(ladder(low, high), simulate, starts, goal, effort)


def _first_guesses(design: Design, goal: Goal) -> dict[str, float]:
    """n r^2 / (1 - r^2) at each target, to first order for white CCA."""
    larger = max(design.px, design.py)
    return dict.fromkeys(CRITERIA, larger / 2 / goal.error) | {
        "power": 10 + math.sqrt(design.px * design.py) + 2 * math.sqrt(larger),
        "association": design.p / 2 / goal.error,
    }


def _with_gaps(design: Design, complete: dict[str, Crossing]) -> dict[str, float]:
    """A cross-product of two variables is observed in (1 - p_um)^2 of the rows."""
    return {name: found.value / (1 - design.p_um) ** 2 for name, found in complete.items()}


def _find_crossings(
    ladder: Floats,
    simulate: Callable[[float], Simulation],
    starts: dict[str, float],
    goal: Goal,
    effort: float,
) -> dict[str, Crossing]:
    """The crossing of each criterion in `starts`, searched from there. Errors fall up the ladder."""
    rung = cache(simulate)

    def search(criterion: str, start: float, effort: float) -> Crossing:
        return find_crossing(ladder, lambda at: rung(at).shortfall(criterion, goal, effort), start)

    found = {
        criterion: search(criterion, start, _SIDE_EFFORT * effort) for criterion, start in starts.items()
    }
    decided = 0.0
    for criterion in sorted(goal.required, key=lambda name: -found[name].value):
        if decided <= found[criterion].bound(_CLOSE_CALL) < math.inf:
            found[criterion] = search(criterion, found[criterion].value, effort)
        decided = max(decided, found[criterion].value)
    return found


def find_crossing(ladder: Floats, measure: Callable[[float], tuple[float, float]], start: float) -> Crossing:
    """Stride out from `start` until the target is bracketed, halve down to neighbours, and interpolate.

    `measure` gives the shortfall from the target, with its standard error.
    """
    shortfall = cache(lambda k: measure(float(ladder[k])))
    k = min(int(np.searchsorted(ladder, start)), len(ladder) - 1)
    unmet, met = -1, len(ladder)
    stride = 1
    while met - unmet > 1:
        if shortfall(k)[0] > 0:
            unmet, k = k, k + stride
        else:
            met, k = k, k - stride
        stride *= 2
        k = (unmet + met) // 2 if unmet >= 0 and met < len(ladder) else min(max(k, 0), len(ladder) - 1)
    if unmet < 0 or met == len(ladder):
        return Crossing(float(ladder[0]) if unmet < 0 else math.inf, 0.0)
    (above, above_se), (below, below_se) = shortfall(unmet), shortfall(met)
    share, width = above / (above - below), math.log(ladder[met] / ladder[unmet])
    se = (1 - share) * above_se + share * below_se
    return Crossing(float(ladder[unmet]) * math.exp(share * width), min(width * se / (above - below), 1))
