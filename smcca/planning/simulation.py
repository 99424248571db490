"""Power and errors of one design at one size, simulated only as precisely as a question needs."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from smcca.arrays import Floats
from smcca.planning import gaps
from smcca.planning.design import ALPHA, Design, Goal
from smcca.planning.fits import fit_errors
from smcca.planning.studies import complete_fits, microseconds_per_draw, null_strengths, strengths

Draw = Callable[[int, np.random.Generator], dict[str, Floats]]

_CLEAR = 6  # standard errors from the target, past which more draws would hardly move the answer
_POWER_PRECISION = 0.003


class Sample:
    """Draws that are kept, and doubled on request. Each batch's seed is the same at every n and r."""

    def __init__(self, draw: Draw, seed: tuple[int, int], first: int, most: float) -> None:
        self._draw, self._seed, self._most = draw, seed, most
        self.count = 0
        self.values: dict[str, Floats] = {}
        self._add(first)

    def _add(self, count: int) -> None:
        new = self._draw(count, np.random.default_rng([*self._seed, self.count]))
        self.values = {name: np.append(self.values.get(name, ()), part) for name, part in new.items()}
        self.count += count

    def grow(self, effort: float) -> bool:
        """Double the draws, unless `effort`, a share of the most that is affordable, is spent."""
        affordable = 1.5 * self.count <= effort * self._most
        if affordable:
            self._add(self.count)
        return affordable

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
            while sample.count < 2000 and sample.grow(effort):
                pass
        if criterion != "power":
            return self._error(criterion)[0]
        return float(np.mean(self._observed.values["log"] > self._null.quantile("log", 1 - ALPHA)[0]))

    def _error(self, criterion: str) -> tuple[float, float, list[Sample]]:
        """The mean, its standard error, and the samples worth growing, the noisier first."""
        mean, se = self._complete.mean(criterion)
        if not self.design.has_gaps:
            return mean, se, [self._complete]
        added, added_se = self._added.mean(criterion)
        if self._stand_in is not self:
            reference = self._stand_in.expected_complete(criterion)
            scale = np.clip(mean / reference, 0, 10) if reference > 0 else 1
            added, added_se = scale * added, scale * added_se
        parts = sorted([(se, 0, self._complete), (added_se, 1, self._added)], reverse=True)
        worthwhile = [sample for part, _, sample in parts if part >= parts[0][0] / 2]
        return mean + added, math.hypot(se, added_se), worthwhile

    def expected_complete(self, criterion: str) -> float:
        while self._complete.grow(0.1):
            pass
        return self._complete.mean(criterion)[0]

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

    def _sample(self, stream: int, draw: Draw) -> Sample:
        cost = microseconds_per_draw(self.design)
        if self.design.method == "cca":  # its draws are cheap only in bulk
            return Sample(draw, (self._seed, stream), 256, min(max(5e5 / cost, 4096), 32_768))
        first = 2 ** int(np.clip(math.log2(2e4 / cost), 4, 8))
        return Sample(draw, (self._seed, stream), first, min(max(1.2e6 / cost, 256), 32_768))

    @cached_property
    def _complete(self) -> Sample:
        def draw(count: int, rng: np.random.Generator) -> dict[str, Floats]:
            for_truth, for_fits, for_errors = rng.spawn(3)
            truth = self.design.populations(count, for_truth)
            fits = complete_fits(self.design, truth, self.overlap, for_fits)
            return fit_errors(fits, truth, self.overlap, for_errors)

        return self._sample(0, draw)

    @cached_property
    def _observed(self) -> Sample:
        """The test uses the overlap alone, with each side's gaps filled from that side's own variables.

        The model's variables are uncorrelated, so filling keeps 1 - p_um of each side's variance.
        """

        def draw(count: int, rng: np.random.Generator) -> dict[str, Floats]:
            for_truth, for_fits = rng.spawn(2)
            truth = self.design.populations(count, for_truth).weakened(1 - self.design.p_um)
            return {"log": np.log(strengths(self.design, truth, self.overlap, for_fits))}

        return self._sample(1, draw)

    @cached_property
    def _null(self) -> Sample:
        return self._sample(
            2, lambda count, rng: {"log": np.log(null_strengths(self.design, self.overlap, count, rng))}
        )

    @cached_property
    def _stand_in(self) -> "Simulation":
        design, overlap = gaps.stand_in(self.design, self.overlap)
        same = (design, overlap) == (self.design, self.overlap)
        return self if same else Simulation(design, overlap, self._seed)

    @cached_property
    def _added(self) -> Sample:
        design, overlap = self._stand_in.design, self._stand_in.overlap
        cost = gaps.microseconds_per_pair(design, overlap)
        first = 2 ** int(np.clip(math.log2(1e5 / cost), 2, 5))
        most = max(1.5e6 / cost, 16)
        return Sample(
            lambda count, rng: gaps.added_errors(design, overlap, count, rng), (self._seed, 3), first, most
        )
