"""The sample size that a design needs, and the weakest correlation that a sample size supports."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from smcca.errors import DataError
from smcca.planning.design import CRITERIA, MOST_PARTICIPANTS, Design, Goal
from smcca.planning.plans import SampleSize, WeakestCorrelation
from smcca.planning.search import R_RANGE, Crossing, required_odds, required_overlaps, seed_from
from smcca.simulation.generative import whole_number

_Z = 1.96


def sample_size(
    px: int | None = None,
    py: int | None = None,
    r: float | None = None,
    method: str | None = None,
    decay: float | Sequence[float] = (0, 0),
    power: float = 0.9,
    error: float = 0.1,
    p_sm: float | Sequence[float] = (0, 0),
    p_um: float = 0,
    criterion: str | Sequence[str] | None = None,
    random_state: int | np.random.Generator | None = 0,
    *,
    design_effect: float = 1,
    overlap: float | None = None,
    pilot: Any = None,
) -> SampleSize:
    """How many participants to enrol, found by simulating this design.

    Parameters
    ----------
    px, py : the number of variables, or of principal components kept, on each side.
    r : the true correlation of the first mode.
    method : "cca" or "pls", without a penalty. By default CCA, unless the pilot is a PLS.
    decay : each side's component i has variance i^decay; 0 is flat and -1 is typical.
    power : the least chance of p < 0.05 for the first mode.
    error : the largest mean error, as `sampling_error` defines each.
    p_sm : the shares of participants who lack all of X and all of Y.
    p_um : the share of the remaining cells that are missing. The analysis is the models' default.
    criterion : those that must be met; by default power, association, weight, score and loading.
    design_effect : how many participants are worth one, because of clusters or survey weights.
    overlap : the share who have both sides, where the design fixes it. By default absences are independent.
    pilot : an Analysis, a fitted model, or the covariance matrix of X's `px` variables and then Y's. It gives
        the correlations within each side and the first mode's direction, in place of `decay`. A matrix is
        taken as exact, and a fitted model's noise is allowed for.

    Returns
    -------
    SampleSize

    Examples
    --------
    >>> import smcca
    >>> plan = smcca.sample_size(px=8, py=6, r=0.4)
    >>> plan.binding, round(plan.n, -2)
    ('association', 300)
    """
    design = Design.checked(px, py, r, method, decay, p_sm, p_um, design_effect, overlap, pilot)
    goal, seed = Goal.checked(power, error, criterion), seed_from(random_state)
    if design.r < R_RANGE[0]:
        raise DataError(f"r is {r!r}, which no sample can detect. Give the weakest correlation that matters.")
    found = required_overlaps(design, goal, seed)
    binding = max(goal.required, key=lambda name: found[name].value)
    if found[binding].value == math.inf:
        raise DataError(
            f"At r = {design.r:g}, the {binding} criterion needs over {MOST_PARTICIPANTS:,} participants. "
            "Plan for a stronger correlation, fewer variables or a larger error."
        )
    answers = _answers(found, lambda size: design.enrolment(max(size, design.fewest)))
    return SampleSize(design, goal, binding, *answers, seed)


def weakest_correlation(
    px: int | None = None,
    py: int | None = None,
    n: int | None = None,
    method: str | None = None,
    decay: float | Sequence[float] = (0, 0),
    power: float = 0.9,
    error: float = 0.1,
    p_sm: float | Sequence[float] = (0, 0),
    p_um: float = 0,
    criterion: str | Sequence[str] | None = None,
    random_state: int | np.random.Generator | None = 0,
    *,
    design_effect: float = 1,
    overlap: float | None = None,
    pilot: Any = None,
) -> WeakestCorrelation:
    """What n participants can do: the weakest true correlation at which they meet the criteria.

    Parameters
    ----------
    n : the participants enrolled.
    overlap : the share or, if it is above 1, the number of them who have both sides.
    px, py, method, decay, power, error, p_sm, p_um, criterion, design_effect, pilot : as in `sample_size`.

    Returns
    -------
    WeakestCorrelation

    Examples
    --------
    >>> import smcca
    >>> round(smcca.weakest_correlation(px=8, py=6, n=5000, overlap=300).r, 1)
    0.4
    """
    n = whole_number("n", n)
    if isinstance(overlap, Real) and overlap > 1:
        if overlap > n:
            raise DataError(f"overlap is {overlap!r}, but n is {n:,}. Give at most n.")
        overlap /= n
    design = Design.checked(px, py, 0, method, decay, p_sm, p_um, design_effect, overlap, pilot)
    goal = Goal.checked(power, error, criterion)
    found = required_odds(
        design, round(design.effective(design.check_size(n))), goal, seed_from(random_state)
    )
    binding = max(goal.required, key=lambda name: found[name].value)
    if found[binding].value == math.inf:
        raise DataError(
            f"n is {n:,}, which meets the {binding} criterion at no correlation up to {R_RANGE[1]}. "
            "Give a larger n, fewer variables or a larger error."
        )
    values, intervals = _answers(found, lambda odds: math.sqrt(odds / (1 + odds)))
    return WeakestCorrelation(replace(design, r=values[binding]), goal, binding, values, intervals, n)


def _answers(
    found: dict[str, Crossing], convert: Callable[[float], float]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each criterion's value, and each one's interval; None for one that is never met."""
    values, intervals = dict.fromkeys(CRITERIA), dict.fromkeys(CRITERIA)
    for name, crossing in found.items():
        if crossing.value < math.inf:
            values[name], *ends = (convert(crossing.bound(z)) for z in (0, -_Z, _Z))
            intervals[name] = tuple(ends)
    return values, intervals
