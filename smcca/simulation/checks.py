"""What a calibration check is, and how one is run."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from smcca.arrays import Floats
from smcca.errors import DataError, UnmetWarning
from smcca.inference.fitted import Fitted
from smcca.models.base import Model

RESAMPLES = 99  # with the data themselves 100, so that an exact test rejects exactly 5%


@dataclass(frozen=True)
class Measure:
    """`of(fitted, scenario, seed)` is a number, or NaN where it does not apply; with `also`, one for each."""

    name: str
    of: Callable[[Fitted, Any, int], float | Sequence[float]]
    low: float
    high: float
    n_sets: int
    also: tuple[tuple[str, float, float], ...] = ()  # the names and ranges of others from the same work

    @property
    def ranges(self) -> list[tuple[str, float, float]]:
        return [(self.name, self.low, self.high), *self.also]


@dataclass(frozen=True)
class Check:
    measure: Measure
    design: str
    scenario: Any  # with `draw(rng)`, which gives an Aligned
    model: Model

    @property
    def name(self) -> str:
        return f"{self.measure.name}: {self.design}"


def measure(check: Check, n_sets: int, rng: np.random.Generator) -> Floats:
    """(data sets, measures) for `n_sets` new data sets, less any that smcca refuses."""
    values = []
    with warnings.catch_warnings(action="ignore", category=UnmetWarning):
        for _ in range(n_sets):
            cohort, seed = check.scenario.draw(rng), int(rng.integers(2**31))
            try:
                values.append(check.measure.of(Fitted.of(check.model, cohort), check.scenario, seed))
            except DataError:
                continue
    return np.reshape(values, (-1, len(check.measure.ranges))).astype(float)
