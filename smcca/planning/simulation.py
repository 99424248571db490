"""Power and errors of one design at one size, simulated only as precisely as a question needs."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from smcca.arrays import Floats
from smcca.planning import gaps
from smcca.planning.design import ALPHA, Design, Goal
from smcca.planning.fits import fit_errors
from smcca.planning.studies import complete_fits, microseconds_per_draw, null_strengths, strengths

Draw = Callable[[int, np.random.Generator], dict[str, Floats]]

_CLEAR = 6  # standard errors from the target, past which more draws would hardly move the answer
_POWER_PRECISION = 0.003
_STAND_IN_EFFORT = 0.15


class MonteCarlo:
    """Draws that are kept, and doubled on request. Each batch's seed is the same at every n and r."""

    def __init__(self, draw: Draw, seed: tuple[int, int], first: int, most: Callable[[float], float]) -> None:
        self._draw, self._seed, self._most = draw, seed, most
        self.count = 0
        self.values: dict[str, Floats] = {}
        self._add(first)

    def _add(self, count: int) -> None:
        new = self._draw(count, np.random.default_rng([*self._seed, self.count]))
        self.values = {name: np.append(self.values.get(name, ()), part) for name, part in new.items()}
        self.count += count

    def grow(self, effort: float) -> bool:
        """Double the draws, unless that is well past the most that this `effort` affords."""
        affordable = 1.5 * self.count <= self._most(effort)
        if affordable:
            self._add(self.count)
        return affordable

    def filled(self, effort: float) -> "MonteCarlo":
        """With about 2,000 draws, or as many as `effort` affords."""
        while self.count < 2000 and self.grow(effort):
            pass
        return self

    def mean(self, name: str) -> tuple[float, float]:
        """With its standard error."""
        return self.values[name].mean(), self.values[name].std(ddof=1) / math.sqrt(self.count)

    def quantile(self, name: str, share: float) -> tuple[float, float]:
        """With its standard error, from the slope of the quantiles around it."""
        reach = 0.7 * min(share, 1 - share)
        low, value, high = np.quantile(
            self.values[name], [share - reach, share, share + reach], method="hazen"
        )
        return value, (high - low) / (2 * reach) * math.sqrt(share * (1 - share) / self.count)


class Simulation:
    """Studies of `design` in which `overlap` participants have both sides."""

    def __init__(self, design: Design, overlap: int, seed: int) -> None:
        self.design, self.overlap, self._seed = design, overlap, seed

    def shortfall(self, criterion: str, goal: Goal, effort: float) -> tuple[float, float]:
        """How far the criterion is from met, which is smooth in log n and zero at the target; and its error.

        `effort`, up to 1, is the share of the full number of draws to spend on a close call.
        """
        if criterion == "power":
            return self._power_shortfall(goal.power, effort)
        relative = 0.02 if self.design.has_gaps else {"cca": 0.006, "pls": 0.015}[self.design.method]
        precision = relative * min(goal.error, 0.12) / math.sqrt(effort)
        while True:
            mean, se, noisiest = self._error(criterion)
            mean = abs(mean)  # with gaps, a tiny study can understate the association
            settled = se <= max(precision, abs(mean - goal.error) / _CLEAR)
            if settled or not any(sample.grow(effort) for sample in noisiest):
                scale = mean + goal.error
                return (mean - goal.error) / scale, se / scale

    def expected(self, criterion: str, effort: float) -> float:
        """The power or the mean error."""
        samples = [self._observed, self._null] if criterion == "power" else self._error(criterion)[2]
        for sample in samples:
            sample.filled(effort)
        if criterion != "power":
            return self._error(criterion)[0]
        return float(np.mean(self._observed.values["log"] > self._null.quantile("log", 1 - ALPHA)[0]))

    def _error(self, criterion: str) -> tuple[float, float, list[MonteCarlo]]:
        """The mean, its standard error, and the samples worth growing, the noisier first."""
        if not self.design.has_gaps:
            return *self._complete.mean(criterion), [self._complete]
        added, added_se = self._added.mean(criterion)
        if self._stand_in is self:
            base = self._complete
            mean, se = base.mean(criterion)
        else:  # the stand-in says how far gaps are from simply losing their share of the cross-products
            base = self._thinned
            mean, se = base.mean(criterion)
            whole, thinned = (
                sample.filled(_STAND_IN_EFFORT).mean(criterion)[0]
                for sample in (self._stand_in._complete, self._stand_in._thinned)
            )
            scale = np.clip(mean / thinned, 0, 10) if thinned > 0 else 1
            added, added_se = scale * (whole + added - thinned), scale * added_se
        parts = sorted([(se, 0, base), (added_se, 1, self._added)], reverse=True)
        worthwhile = [sample for part, _, sample in parts if part >= parts[0][0] / 2]
        return mean + added, math.hypot(se, added_se), worthwhile

    def _power_shortfall(self, power: float, effort: float) -> tuple[float, float]:
        """Power itself saturates at 1, so compare the critical value with a low quantile of the strength."""
        enough = effort * max(power * (1 - power), 0.09) / _POWER_PRECISION**2
        while True:
            critical, null_se = self._null.quantile("log", 1 - ALPHA)
            reached, observed_se = self._observed.quantile("log", 1 - power)
            se = math.hypot(null_se, observed_se)
            trusted = self._observed.count * (1 - power) >= 1.5
            if trusted and abs(critical - reached) > _CLEAR * se:
                return critical - reached, se
            samples = [self._observed, self._null] if null_se > observed_se / 2 else [self._observed]
            if not sum(sample.count < enough and sample.grow(effort) for sample in samples):
                return critical - reached, se

    def _sample(self, stream: int, draw: Draw) -> MonteCarlo:
        cost = microseconds_per_draw(self.design)
        if self.design.method == "cca":  # its draws are cheap only in bulk
            first, most = 256, max(5e5 / cost, 4096)
        else:
            first, most = 2 ** int(np.clip(math.log2(2e4 / cost), 4, 8)), max(1.2e6 / cost, 256)
        return MonteCarlo(draw, (self._seed, stream), first, lambda effort: effort * min(most, 32_768))

    @cached_property
    def _complete(self) -> MonteCarlo:
        def draw(count: int, rng: np.random.Generator) -> dict[str, Floats]:
            for_truth, for_fits, for_errors = rng.spawn(3)
            truth = self.design.populations(count, for_truth)
            fits = complete_fits(self.design, truth, self.overlap, for_fits)
            return fit_errors(fits, truth, self.overlap, for_errors)

        return self._sample(0, draw)

    @cached_property
    def _thinned(self) -> MonteCarlo:
        """Complete studies with as many rows as observe any two variables together."""
        rows = max(round(self.overlap * (1 - self.design.p_um) ** 2), self.design.fewest)
        return self._complete if rows == self.overlap else Simulation(self.design, rows, self._seed)._complete

    @cached_property
    def _observed(self) -> MonteCarlo:
        """The test uses the overlap alone, with each side's gaps filled from that side's own variables.

        The model's variables are uncorrelated, so filling keeps 1 - p_um of each side's variance.
        """

        def draw(count: int, rng: np.random.Generator) -> dict[str, Floats]:
            for_truth, for_fits = rng.spawn(2)
            truth = self.design.populations(count, for_truth).weakened(1 - self.design.p_um)
            return {"log": np.log(strengths(self.design, truth, self.overlap, for_fits))}

        return self._sample(1, draw)

    @cached_property
    def _null(self) -> MonteCarlo:
        return self._sample(
            2, lambda count, rng: {"log": np.log(null_strengths(self.design, self.overlap, count, rng))}
        )

    @cached_property
    def _stand_in(self) -> "Simulation":
        design, overlap = gaps.stand_in(self.design, self.overlap)
        same = (design, overlap) == (self.design, self.overlap)
        return self if same else Simulation(design, overlap, self._seed)

    @cached_property
    def _added(self) -> MonteCarlo:
        design, overlap = self._stand_in.design, self._stand_in.overlap
        cost = gaps.microseconds_per_pair(design, overlap)
        first = 2 ** int(np.clip(math.log2(1e5 / cost), 2, 5))
        draw = partial(gaps.added_errors, design, overlap)
        # These fits are slow, so nearly all of them go to the criterion that decides.
        return MonteCarlo(
            draw, (self._seed, 3), first, lambda effort: max(effort**2 * 8e6 / cost, effort * 32)
        )
