"""A study as the calculator sees it, and what it must achieve."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from smcca.arguments import check_number
from smcca.errors import DataError
from smcca.planning.pilot import MOST_CORRELATED, Pilot
from smcca.simulation import generative
from smcca.simulation.populations import Populations, draw_populations

ALPHA = 0.05
ERRORS = ("association", "weight", "score", "loading", "cross_loading")
CRITERIA = ("power", *ERRORS)
REQUIRED = CRITERIA[:5]
NAMES = {"power": "Power", **{name: f"{name.replace('_', '-').capitalize()} error" for name in ERRORS}}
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
    design_effect: float = 1.0  # how many participants are worth one independent participant
    fixed_overlap: float | None = None  # the share who have both sides, if absences are not independent
    pilot: Pilot | None = None  # in place of `decay` and of random weights

    @classmethod
    def checked(
        cls,
        px: Any,
        py: Any,
        r: Any,
        method: Any = None,
        decay: Any = 0,
        p_sm: Any = 0,
        p_um: Any = 0,
        design_effect: Any = 1,
        overlap: Any = None,
        pilot: Any = None,
    ) -> "Design":
        method, decay = method and generative.check_method(method), generative.check_decay(decay)
        if pilot is not None:
            if any(decay):
                raise DataError(f"decay is {decay!r}, but the pilot gives the variances. Leave one out.")
            pilot = Pilot.checked(pilot, px, py, method)
            (px, py), method = pilot.widths, pilot.method
        absent = generative.check_pair("p_sm", p_sm)
        if not all(0 <= share <= _MOST_ABSENT for share in absent):
            raise DataError(
                f"p_sm is {p_sm!r}. Give the share of participants who lack each side, "
                f"from 0 to {_MOST_ABSENT}, such as (0.2, 0.3)."
            )
        check_number("p_um", p_um, 0, _MOST_CELLS_MISSING, "[]")
        check_number("design_effect", design_effect, 0.1, 1000, "[]")
        if overlap is not None:
            least, most = max(1 - sum(absent), 0) * any(absent), 1 - max(absent)
            if not isinstance(overlap, Real) or not max(least - 1e-9, 1e-6) <= float(overlap) <= most + 1e-9:
                raise DataError(
                    f"overlap is {overlap!r}. Give the share of participants who have both sides, between "
                    f"{least:g} and {most:g}{f' with p_sm of {absent}' * any(absent)}. For what a fixed "
                    "number of them can show, use weakest_correlation."
                )
        design = cls(
            *generative.check_sides(px, py),
            generative.check_correlation(r),
            method or "cca",
            decay,
            absent,
            float(p_um),
            float(design_effect),
            overlap and float(overlap),
            pilot,
        )
        if not design.is_possible:
            raise DataError(f"r is {r!r}, more than the pilot's PLS mode can have. Give a smaller r.")
        return design

    @property
    def is_possible(self) -> bool:
        """PLS's scores correlate less than CCA's would, and those cannot pass 1."""
        if self.pilot is None or self.method == "cca":
            return True
        canonical = self.populations(100, np.random.default_rng(0)).canonical
        return float(np.median(canonical)) < MOST_CORRELATED - 1e-9

    @property
    def p(self) -> int:
        return self.px + self.py

    @property
    def overlap_share(self) -> float:
        return self.fixed_overlap or (1 - self.p_sm[0]) * (1 - self.p_sm[1])

    @property
    def alone(self) -> list[float]:
        """For each participant with both sides, how many have only X, and how many only Y."""
        return [max((1 - share) / self.overlap_share - 1, 0) * any(self.p_sm) for share in self.p_sm]

    @property
    def has_gaps(self) -> bool:
        return any(self.alone) or self.p_um > 0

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
        return replace(self, p_sm=(0.0, 0.0), p_um=0.0, fixed_overlap=None)

    def enrolment(self, overlap: float) -> int:
        """How many to enrol for the worth of `overlap` independent participants with both sides."""
        return math.ceil(math.ceil(overlap - 1e-9) * self.design_effect / self.overlap_share - 1e-9)

    def effective(self, n: int) -> float:
        """The reverse of `enrolment`."""
        return n * self.overlap_share / self.design_effect

    def check_size(self, n: Any) -> int:
        """Refuse a number of participants whose overlap is too small to fit."""
        n = generative.whole_number("n", n)
        if n > MOST_PARTICIPANTS:
            raise DataError(f"n is {n:,}. Give at most {MOST_PARTICIPANTS:,} participants.")
        if self.effective(n) < self.fewest - 1e-9:
            remedy = " Give a larger n, or fewer variables." if self.method == "cca" else ""
            both = (
                f", of whom {n * self.overlap_share:,.0f} have both sides" if self.overlap_share < 1 else ""
            )
            both += f", worth {self.effective(n):,.0f} after the design effect" * (self.design_effect != 1)
            raise DataError(
                f"n is {n:,}{both}, but {self.method.upper()} of {self.px} + {self.py} variables needs "
                f"at least {self.fewest:,} participants.{remedy}"
            )
        return n

    def populations(self, count: int, rng: np.random.Generator) -> Populations:
        if self.pilot:
            return self.pilot.populations(self.r, count, rng)
        variances = generative.spectra(self.px, self.py, self.decay)
        return draw_populations(variances, np.array([self.r]), self.method, count, rng)

    def __str__(self) -> str:
        text = f"{self.method.upper()} of {self.px:,} + {self.py:,} variables"
        if self.pilot:
            text += " that correlate as in the pilot"
        if any(self.decay):
            text += f", decay {self.decay[0]:g} and {self.decay[1]:g}"
        if any(self.p_sm):
            text += f", {100 * self.p_sm[0]:g}% and {100 * self.p_sm[1]:g}% of blocks absent"
        if self.fixed_overlap:
            text += f", {100 * self.fixed_overlap:.3g}% with both sides"
        if self.p_um:
            text += f", {100 * self.p_um:g}% of cells missing"
        return text + f", a design effect of {self.design_effect:g}" * (self.design_effect != 1)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"pilot": self.pilot is not None}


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
