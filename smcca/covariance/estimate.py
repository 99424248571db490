"""The record that every way of handling gaps returns."""

from dataclasses import dataclass
from functools import cached_property

from smcca.arrays import Floats
from smcca.covariance.conditional import given_design
from smcca.covariance.information import Point
from smcca.covariance.likelihood import Likelihood


@dataclass(frozen=True)
class Fit:
    """Second moments of p axes and then the design."""

    p: int
    moment: Floats  # of the completed rows
    regularised: Floats  # with any regularising rows too: what an E-step uses
    likelihood: Likelihood | None = None  # None where nothing was missing
    point: Point | None = None  # the last at which it was evaluated
    n_iter: int = 0
    converged: bool = True
    last_change: float = 0.0
    tolerance: float = 0.0  # standard errors, the root mean square over entries

    @cached_property
    def _given_design(self) -> tuple[Floats, Floats]:
        return given_design(self.moment, self.p)

    @property
    def covariance(self) -> Floats:
        return self._given_design[0]

    @property
    def effects(self) -> Floats:
        return self._given_design[1]

    def estimate(self) -> "Estimate":
        ending = self.n_iter, self.converged, self.last_change, self.tolerance
        return Estimate(self.covariance, self.covariance, self.effects, *ending, em=self.point is not None)


@dataclass(frozen=True)
class Estimate:
    """A covariance of standardised residuals, with divisor n, and what was done to get it."""

    for_weights: Floats  # (r, r) the covariance to take weights from
    for_report: Floats  # (r, r) the covariance to evaluate them on; the same array unless the first is shrunk
    effects: Floats  # (q, r) of the design on the residuals; or (1, r), their means
    n_iter: int = 0
    converged: bool = True
    last_change: float = 0.0  # of any correlation, in the last iteration
    tolerance: float = 0.0
    em: bool = False  # whether EM had anything to do
    shrinkage: float = 0.0  # imagined rows for each one of the overlap
    likeliest: Fit | None = None  # the maximum of the likelihood, and that with the sides unrelated,
    unrelated: Fit | None = None  # where the method came by them: inference starts from these
