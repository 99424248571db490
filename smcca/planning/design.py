"""A study as the calculator sees it, and what it must achieve."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smcca.arguments import check_number
from smcca.errors import DataError
from smcca.simulation import generative
from smcca.simulation.populations import Populations, draw_populations

ALPHA = 0.05
ERRORS = ("association", "weight", "score", "loading", "cross_loading")
CRITERIA = ("power", *ERRORS)
REQUIRED = CRITERIA[:5]
MOST_PARTICIPANTS = 10**10

_MOST_ABSENT = 0.99
_MOST_CELLS_MISSING = 0.6


@dataclass(frozen=True)
class Design:
    """One true mode between two sides, with blocks and cells missing completely at random."""

    px: int
    py: int
    r: float
    method: str = "cca"
    decay: tuple[float, float] = (0.0, 0.0)
    p_sm: tuple[float, float] = (0.0, 0.0)  # the share of participants who lack each side
    p_um: float = 0.0  # the share of the remaining cells that are missing

    @classmethod
    def checked(
        cls, px: Any, py: Any, r: Any, method: Any = "cca", decay: Any = 0, p_sm: Any = 0, p_um: Any = 0
    ) -> "Design":
        absent = generative.check_pair("p_sm", p_sm)
        if not all(0 <= share <= _MOST_ABSENT for share in absent):
            raise DataError(
                f"p_sm is {p_sm!r}. Give the share of participants who lack each side, "
                f"from 0 to {_MOST_ABSENT}, such as (0.2, 0.3)."
            )
        check_number("p_um", p_um, 0, _MOST_CELLS_MISSING, "[]")
        return cls(
            *generative.check_sides(px, py),
            generative.check_correlation(r),
            generative.check_method(method),
            generative.check_decay(decay),
            absent,
            float(p_um),
        )

    @property
    def p(self) -> int:
        return self.px + self.py

    @property
    def overlap_share(self) -> float:
        return (1 - self.p_sm[0]) * (1 - self.p_sm[1])

    @property
    def has_gaps(self) -> bool:
        return self.overlap_share < 1 or self.p_um > 0

    @property
    def ridge(self) -> tuple[float, float]:
        """The setting of `svd_modes` that gives this method."""
        return (0.0, 0.0) if self.method == "cca" else (1.0, 1.0)

    @property
    def fewest(self) -> int:
        """The smallest overlap that the method can be fitted to."""
        least = 20 if self.has_gaps else 6  # below these the models refuse, or drop every variable
        return max(self.p + 2, least) if self.method == "cca" else least

    def without_gaps(self) -> "Design":
        return replace(self, p_sm=(0.0, 0.0), p_um=0.0)

    def enrolment(self, overlap: float) -> int:
        """How many to enrol so that `overlap` of them are expected to have both sides."""
        return math.ceil(math.ceil(overlap - 1e-9) / self.overlap_share - 1e-9)

    def check_size(self, n: Any) -> int:
        """Refuse a number of participants whose overlap is too small to fit."""
        n = generative.whole_number("n", n)
        if n > MOST_PARTICIPANTS:
            raise DataError(f"n is {n:,}. Give at most {MOST_PARTICIPANTS:,} participants.")
        if n * self.overlap_share < self.fewest - 1e-9:
            remedy = " Give a larger n, or fewer variables." if self.method == "cca" else ""
            both = (
                f", of whom {n * self.overlap_share:,.0f} have both sides" if self.overlap_share < 1 else ""
            )
            raise DataError(
                f"n is {n:,}{both}, but {self.method.upper()} of {self.px} + {self.py} variables needs "
                f"at least {self.fewest:,} participants.{remedy}"
            )
        return n

    def populations(self, count: int, rng: np.random.Generator) -> Populations:
        variances = generative.spectra(self.px, self.py, self.decay)
        return draw_populations(variances, np.array([self.r]), self.method, count, rng)

    def __str__(self) -> str:
        text = f"{self.method.upper()} of {self.px:,} + {self.py:,} variables"
        if any(self.decay):
            text += f", decay {self.decay[0]:g} and {self.decay[1]:g}"
        if any(self.p_sm):
            text += f", {100 * self.p_sm[0]:g}% and {100 * self.p_sm[1]:g}% of blocks absent"
        return text + (f", {100 * self.p_um:g}% of cells missing" if self.p_um else "")


@dataclass(frozen=True)
class Goal:
    """The least power and the largest mean error, and the criteria that must all be met."""

    power: float = 0.9
    error: float = 0.1
    required: tuple[str, ...] = REQUIRED

    @classmethod
    def checked(cls, power: Any, error: Any, criterion: Any) -> "Goal":
        check_number("power", power, 0.1, 0.99, "[]")
        check_number("error", error, 0.001, 0.9, "[]")
        required = REQUIRED if criterion is None else tuple(np.ravel(criterion).tolist())
        if not required or not set(required) <= set(CRITERIA):
            raise DataError(f"criterion is {criterion!r}. Give one or more of: {', '.join(CRITERIA)}.")
        return cls(float(power), float(error), required)

    def target(self, criterion: str) -> float:
        return self.power if criterion == "power" else self.error
