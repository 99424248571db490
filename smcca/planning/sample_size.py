"""The sample size that a design needs, and the weakest correlation that a sample size supports."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from smcca.errors import DataError
from smcca.planning.design import CRITERIA, MOST_PARTICIPANTS, REQUIRED, Design, Goal
from smcca.planning.search import STEP, Crossing, find_crossings
from smcca.planning.simulation import Simulation

_Z = 1.96
_ROUGH_EFFORT = 0.02
_R_RANGE = (1e-6, 0.999)


@dataclass(frozen=True, repr=False)
class SampleSize:
    """Participants to enrol. A criterion that no feasible size meets has None."""

    design: Design
    goal: Goal
    n: int  # the most that any required criterion asks for
    interval: tuple[int, int]  # its 95% Monte Carlo interval
    overlap: int  # how many of them are expected to have both sides
    binding: str  # the criterion that asks for n
    by_criterion: dict[str, int | None]
    intervals: dict[str, tuple[int, int] | None]

    def table(self) -> pd.DataFrame:
        return _criteria_table(self.goal, "n", self.by_criterion, self.intervals)

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self)
        return {"format_version": 1, **fields.pop("design"), **fields.pop("goal"), **fields}

    def __repr__(self) -> str:
        both = f", so that {self.overlap:,} have both sides" if self.overlap < self.n else ""
        return (
            f"{self.design}, true r = {self.design.r:g}\n"
            f"Enrol {self.n:,} participants{both} ({self.overlap / self.design.p:,.1f} per variable). "
            f"The {self.binding} criterion decides.\n\n{self.table().to_string()}\n\n"
            "low to high is the 95% Monte Carlo interval."
        )


@dataclass(frozen=True, repr=False)
class WeakestCorrelation:
    """The least true correlation at which n participants meet the criteria. One that none meets has None."""

    design: Design  # with that correlation
    goal: Goal
    n: int
    r: float
    interval: tuple[float, float]  # its 95% Monte Carlo interval
    binding: str
    by_criterion: dict[str, float | None]
    intervals: dict[str, tuple[float, float] | None]

    def table(self) -> pd.DataFrame:
        return _criteria_table(self.goal, "r", self.by_criterion, self.intervals)

    def __repr__(self) -> str:
        return (
            f"{self.design}, n = {self.n:,}\nThe true correlation must be {self.r:.3g} or more. "
            f"The {self.binding} criterion decides.\n\n{self.table().to_string(float_format='{:.3g}'.format)}"
        )


def sample_size(
    px: int,
    py: int,
    r: float,
    method: str = "cca",
    decay: float | Sequence[float] = (0, 0),
    power: float = 0.9,
    error: float = 0.1,
    p_sm: float | Sequence[float] = (0, 0),
    p_um: float = 0,
    criterion: str | Sequence[str] | None = None,
    random_state: int | np.random.Generator | None = 0,
) -> SampleSize:
    """How many participants to enrol, found by simulating this design.

    Parameters
    ----------
    px, py, r, method, decay : as in `GenerativeModel`.
    power : the least chance of p < 0.05 for the first mode.
    error : the largest mean error, as `sampling_error` defines each.
    p_sm : the shares of participants who lack all of X and all of Y, independently.
    p_um : the share of the remaining cells that are missing. The analysis is the models' default.
    criterion : those that must be met; by default power, association, weight, score and loading.
    """
    design, goal = Design.checked(px, py, r, method, decay, p_sm, p_um), Goal.checked(power, error, criterion)
    if design.r < _R_RANGE[0]:
        raise DataError(f"r is {r!r}, which no sample can detect. Give the weakest correlation that matters.")
    found = required_overlaps(design, goal, seed_from(random_state))
    binding = max(goal.required, key=lambda name: found[name].value)
    if found[binding].value == math.inf:
        raise DataError(
            f"At r = {design.r:g}, the {binding} criterion needs over {MOST_PARTICIPANTS:,} participants. "
            "Plan for a stronger correlation, fewer variables or a larger error."
        )
    sizes = {
        name: [design.enrolment(max(crossing.bound(z), design.fewest)) for z in (0, -_Z, _Z)]
        for name, crossing in found.items()
        if crossing.value < math.inf
    }
    n, low, high = sizes[binding]
    overlap = int(n * design.overlap_share + 1e-9)
    return SampleSize(design, goal, n, (low, high), overlap, binding, *_split(sizes))


def weakest_correlation(
    px: int,
    py: int,
    n: int,
    method: str = "cca",
    decay: float | Sequence[float] = (0, 0),
    power: float = 0.9,
    error: float = 0.1,
    p_sm: float | Sequence[float] = (0, 0),
    p_um: float = 0,
    criterion: str | Sequence[str] | None = None,
    random_state: int | np.random.Generator | None = 0,
) -> WeakestCorrelation:
    """The inverse of `sample_size`: the weakest true correlation that n enrolled participants support."""
    design, goal = Design.checked(px, py, 0, method, decay, p_sm, p_um), Goal.checked(power, error, criterion)
    n, seed = design.check_size(n), seed_from(random_state)
    overlap = round(n * design.overlap_share)

    def correlation(odds: float) -> float:  # errors fall with r^2 / (1 - r^2) much as they do with n
        return math.sqrt(odds / (1 + odds))

    def search(design: Design, starts: dict[str, float], effort: float) -> dict[str, Crossing]:
        ladder = _ladder(*(r**2 / (1 - r**2) for r in _R_RANGE))
        return find_crossings(
            ladder,
            lambda odds: Simulation(replace(design, r=correlation(odds)), overlap, seed),
            starts,
            goal,
            effort,
        )

    starts = {name: size / overlap for name, size in _first_guesses(design, goal, CRITERIA).items()}
    if design.has_gaps:
        starts = _with_gaps(design, search(design.without_gaps(), starts, _ROUGH_EFFORT))
    found = search(design, starts, 1)
    binding = max(goal.required, key=lambda name: found[name].value)
    if found[binding].value == math.inf:
        raise DataError(
            f"n is {n:,}, which meets the {binding} criterion at no correlation up to {_R_RANGE[1]}. "
            "Give a larger n, fewer variables or a larger error."
        )
    values = {
        name: [correlation(crossing.bound(z)) for z in (0, -_Z, _Z)]
        for name, crossing in found.items()
        if crossing.value < math.inf
    }
    r, low, high = values[binding]
    return WeakestCorrelation(replace(design, r=r), goal, n, r, (low, high), binding, *_split(values))


def overlap_needed(
    px: int, py: int, r: float, method: str = "cca", decay: tuple[float, float] = (0.0, 0.0)
) -> int | None:
    """`sample_size(...).n` for complete data, from a tenth of the draws, for any observed correlation.

    None if r is not positive or no feasible size would do.
    """
    if not r >= _R_RANGE[0]:
        return None
    design = Design.checked(px, py, min(r, _R_RANGE[1]), method, decay)
    needed = max(found.value for found in required_overlaps(design, Goal(), 0, 0.1, REQUIRED).values())
    return design.enrolment(needed) if needed < math.inf else None


def required_overlaps(
    design: Design, goal: Goal, seed: int, effort: float = 1, criteria: Sequence[str] = CRITERIA
) -> dict[str, Crossing]:
    """For each criterion, how many participants must have both sides."""
    if design.has_gaps:  # fits with gaps are slow, so start them close to the answer
        starts = _with_gaps(
            design, required_overlaps(design.without_gaps(), goal, seed, _ROUGH_EFFORT, criteria)
        )
    else:
        odds = design.r**2 / (1 - design.r**2)
        starts = {
            name: design.fewest + n / odds for name, n in _first_guesses(design, goal, criteria).items()
        }
    # Errors are steep just above the smallest size that can be fitted, so the rungs are closer there.
    ladder = np.unique(np.round(design.fewest - 1 + _ladder(1, MOST_PARTICIPANTS)))
    return find_crossings(ladder, lambda n: Simulation(design, int(n), seed), starts, goal, effort)


def seed_from(random_state: int | np.random.Generator | None) -> int:
    return int(np.random.default_rng(random_state).integers(2**63))


def _ladder(low: float, high: float) -> np.ndarray:
    return np.geomspace(low, high, math.ceil(math.log(high / low, STEP)) + 1)


def _first_guesses(design: Design, goal: Goal, criteria: Sequence[str]) -> dict[str, float]:
    """n r^2 / (1 - r^2) at each target, to first order for white CCA."""
    larger = max(design.px, design.py)
    guesses = {
        "power": 10 + math.sqrt(design.px * design.py) + 2 * math.sqrt(larger),
        "association": design.p / 2 / goal.error,
    }
    return {name: guesses.get(name, larger / 2 / goal.error) for name in criteria}


def _with_gaps(design: Design, complete: dict[str, Crossing]) -> dict[str, float]:
    """A cross-product of two variables is observed in (1 - p_um)^2 of the rows."""
    return {name: found.value / (1 - design.p_um) ** 2 for name, found in complete.items()}


def _split(triples: dict[str, list[Any]]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each criterion's value, and each one's interval."""
    values = {name: triples[name][0] if name in triples else None for name in CRITERIA}
    return values, {name: tuple(triples[name][1:]) if name in triples else None for name in CRITERIA}


def _criteria_table(
    goal: Goal, label: str, values: dict[str, Any], intervals: dict[str, Any]
) -> pd.DataFrame:
    rows = {
        name: (goal.target(name), name in goal.required, value, *(intervals[name] or (None, None)))
        for name, value in values.items()
    }
    columns = ["target", "required", label, "low", "high"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns, dtype=object)
