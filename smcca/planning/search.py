"""Find where each criterion is first met, along rising sample sizes or rising correlations."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from smcca.arrays import Floats
from smcca.planning.design import Goal
from smcca.planning.simulation import Simulation

STEP = 2 ** (1 / 3)  # between neighbours on a ladder: close enough to interpolate, and shared by criteria

_SIDE_EFFORT = 0.25  # for criteria that do not decide the answer
_CLOSE_CALL = 2  # standard errors


@dataclass(frozen=True)
class Crossing:
    value: float  # infinite if the criterion is never met
    log_error: float  # the Monte Carlo standard error of its logarithm

    def bound(self, errors: float) -> float:
        return self.value * math.exp(errors * self.log_error)


def find_crossings(
    ladder: Floats,
    simulate: Callable[[float], Simulation],
    starts: dict[str, float],
    goal: Goal,
    effort: float,
) -> dict[str, Crossing]:
    """The crossing of each criterion in `starts`, searched from there. Errors fall up the ladder."""
    rung = cache(lambda k: simulate(float(ladder[k])))

    def search(criterion: str, start: float, effort: float) -> Crossing:
        first = min(int(np.searchsorted(ladder, start)), len(ladder) - 1)
        return _cross(ladder, lambda k: rung(k).shortfall(criterion, goal, effort), first)

    found = {
        criterion: search(criterion, start, _SIDE_EFFORT * effort) for criterion, start in starts.items()
    }
    undecided = [criterion for criterion in goal.required if criterion in found]
    decided = 0.0
    for criterion in sorted(undecided, key=lambda name: -found[name].value):
        if decided <= found[criterion].bound(_CLOSE_CALL) < math.inf:
            found[criterion] = search(criterion, found[criterion].value, effort)
        decided = max(decided, found[criterion].value)
    return found


def _cross(ladder: Floats, shortfall: Callable[[int], tuple[float, float]], k: int) -> Crossing:
    """Stride out from rung k until the target is bracketed, halve down to neighbours, and interpolate."""
    shortfall = cache(shortfall)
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
