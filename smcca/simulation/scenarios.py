"""Small synthetic cohorts, each with a known answer and something that breaks a naive analysis."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag, toeplitz
from scipy.special import expit, logit, ndtri

from smcca.arrays import Floats, Ints
from smcca.cohort.align import align_sides
from smcca.cohort.cohort import Cohort
from smcca.cohort.records import Aligned

CARRIERS = 3  # each side's first variables carry the mode, and have its largest loadings
_NEIGHBOURS = 0.5  # the correlation of adjacent variables
_TWINS, _UNITS = 0.7, 0.05  # the correlation of twins, and of those in a sampling unit, on every variable


@dataclass(frozen=True)
class Scenario:
    """Variables that correlate with their neighbours, in blocks whose absence follows the confounds."""

    n: int = 400  # enrolled
    p: int = 8  # variables on each side
    r: float = 0.0  # of the first true mode
    second_r: float = 0.0  # of another, on each side's last variable
    n_sides: int = 2
    n_confounds: int = 3
    confounding: float = 0.5  # the SD of each confound's effect, where a variable's own SD is 1
    absent: tuple[float, float] = (0.2, 0.3)  # from each block of X and of the others, at average confounds
    n_blocks: int = 1  # on each side
    twins: bool = False
    skipping: float = 0.0  # the share of cells missing, all in a third of the people, the same on every side
    log_normal: bool = False
    prevalence: float | None = None  # makes the variables binary
    uneven: bool = False  # the SD of every side is exp(first confound)
    recalled: str = ""  # only a quarter have Y: those whose X is at the "top", or at both "extremes"
    apart: bool = False  # X's first two blocks are measured in disjoint halves
    lacking: float = 0.0  # the share who lack the first confound
    n_sites: int = 0  # a further confound, coded from 1, which a Cohort is left to recognise
    n_units: int = 0  # a survey: sampling units, two to a stratum, and weights that undo a biased selection

    @cached_property
    def covariance(self) -> Floats:
        """Of all sides' variables, given the confounds."""
        within = toeplitz(_NEIGHBOURS ** np.arange(self.p))
        first = within[:, :CARRIERS].sum(axis=1)
        first /= np.sqrt(first[:CARRIERS].sum())
        cross = self.r * np.outer(first, first)
        if self.second_r:
            second = (within[:, -1] - first[-1] * first) / np.sqrt(1 - first[-1] ** 2)
            cross += self.second_r * np.outer(second, second)
        return np.kron(np.eye(self.n_sides), within - cross) + np.kron(np.ones((self.n_sides,) * 2), cross)

    def draw(self, rng: np.random.Generator) -> Aligned:
        family = np.arange(self.n) * self.n_units // self.n if self.n_units else np.arange(self.n) // 2
        values, weights = self._surveyed(family, rng) if self.n_units else (_rows(self, rng), None)
        confounds = rng.standard_normal((self.n, self.n_confounds))
        sides = self._with_gaps(self._confounded(values, confounds, rng), confounds, rng)
        confounds[rng.random(self.n) < self.lacking, :1] = np.nan
        groups = family if self.twins or self.n_units else None
        if not self.n_sites:
            given = confounds if self.n_confounds else None
            strata = family // 2 if self.n_units else None
            return align_sides(sides, given, groups, None, weights, strata, fitting=False)
        site = rng.integers(self.n_sites, size=self.n)
        blocks = {name: block for side in sides.values() for name, block in side.items()}
        for block in blocks.values():
            block += rng.normal(0, 0.3, (self.n_sites, block.shape[1]))[site]
        cohort = Cohort(blocks, np.column_stack([confounds, site + 1]), groups)
        return cohort.aligned({name: list(side) for name, side in sides.items()})

    def _surveyed(self, unit: Ints, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Those whose sides agree in sign are likelier to be sampled, which links them if unweighted."""
        root = np.linalg.cholesky(self.covariance).T
        shared = rng.standard_normal((self.n_units, len(root)))[unit]
        candidates = (
            _UNITS**0.5 * shared + (1 - _UNITS) ** 0.5 * rng.standard_normal((20, *shared.shape))
        ) @ root
        chance = np.where(np.ptp(np.sign(candidates[..., :: self.p]), axis=-1), 0.4, 1)
        chosen = np.argmax(rng.random(chance.shape) < chance, axis=0), np.arange(self.n)
        return candidates[chosen], 1 / chance[chosen]

    def _confounded(self, values: Floats, confounds: Floats, rng: np.random.Generator) -> Floats:
        if self.prevalence is not None:
            return (values < ndtri(self.prevalence)).astype(float)
        if self.log_normal:
            values = np.exp(values)
        if self.uneven:
            values *= np.exp(confounds[:, :1])
        return values + confounds @ rng.normal(0, self.confounding, (self.n_confounds, values.shape[1]))

    def _with_gaps(
        self, values: Floats, confounds: Floats, rng: np.random.Generator
    ) -> dict[str, dict[str, Floats]]:
        _skip(values, self.skipping, rng)
        if self.recalled:  # on what was observed of X
            index = np.nansum(values[:, :CARRIERS], axis=1)
            index = index if self.recalled == "top" else np.abs(index)
            values[index < np.quantile(index, 0.75), self.p :] = np.nan
        sides = {}
        for s, (name, side) in enumerate(zip("XYZW", np.hsplit(values, self.n_sides), strict=False)):
            blocks, rate = np.array_split(side, self.n_blocks, axis=1), self.absent[min(s, 1)]
            for block in blocks if rate else ():
                direction = rng.standard_normal(self.n_confounds)
                risk = 1.3 * confounds @ direction / (np.linalg.norm(direction) or 1)  # an AUC of about 0.8
                block[rng.random(self.n) < expit(logit(rate) + risk)] = np.nan
            if self.apart and not s:
                half = rng.random(self.n) < 0.5
                blocks[0][half], blocks[1][~half] = np.nan, np.nan
            sides[name] = {f"{name.lower()}{b + 1}": block for b, block in enumerate(blocks)}
        return sides


@dataclass(frozen=True)
class Visits:
    """Factors behind a baseline block on each side, and follow-up blocks that the same people miss."""

    n: int = 4_000
    p: int = 4  # variables in each block
    follow_ups: tuple[int, int] = (1, 1)  # blocks, on X and on Y
    loadings: tuple[float, float, float] = (0.45, 0.0, 0.4)  # on the shared factor, the side's, the block's
    driven: bool = False  # 40% attend, by their baselines and age; otherwise 30% do, by chance
    absent: float = 0.0  # from each baseline block
    twins: bool = False
    skipping: float = 0.0

    @cached_property
    def covariance(self) -> Floats:
        shared, side, block = np.square(self.loadings)
        sides = [
            side + block * np.kron(np.eye(1 + count), np.ones((self.p,) * 2)) for count in self.follow_ups
        ]
        covariance = shared + block_diag(*sides)
        np.fill_diagonal(covariance, 1)
        return covariance

    def draw(self, rng: np.random.Generator) -> Aligned:
        age = rng.standard_normal((self.n, 1))
        values = _rows(self, rng) + 0.3 * age
        _skip(values, self.skipping, rng)
        blocks = np.hsplit(values, 2 + sum(self.follow_ups))
        x, y = blocks[: 1 + self.follow_ups[0]], blocks[1 + self.follow_ups[0] :]
        index = rng.logistic(size=self.n)
        if self.driven:  # on what was observed
            index += (
                np.nansum(x[0], axis=1) / self.p / 0.85 + np.nansum(y[0], axis=1) / self.p / 0.85 - age[:, 0]
            )
        for block in x[1:] + y[1:]:
            block[index < np.quantile(index, 0.6 if self.driven else 0.7)] = np.nan
        for block in (x[0], y[0]):
            block[rng.random(self.n) < self.absent] = np.nan
        sides = [
            {f"{name}{b + 1}": block for b, block in enumerate(side)} for name, side in (("x", x), ("y", y))
        ]
        return replace(
            align_sides(sides, age, fitting=False), groups=np.arange(self.n) // 2 if self.twins else None
        )


def _rows(design: Scenario | Visits, rng: np.random.Generator) -> Floats:
    noise = rng.standard_normal((design.n, len(design.covariance)))
    if design.twins:
        shared = rng.standard_normal(noise.shape)[np.arange(design.n) // 2]
        noise = _TWINS**0.5 * shared + (1 - _TWINS) ** 0.5 * noise
    return noise @ np.linalg.cholesky(design.covariance).T


def _skip(values: Floats, share: float, rng: np.random.Generator) -> None:
    if share:
        values[rng.random(values.shape) < 3 * share * (rng.random((len(values), 1)) < 1 / 3)] = np.nan
