"""Small synthetic cohorts, each with a known answer and something that breaks a naive analysis."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import toeplitz
from scipy.special import expit, logit, ndtri

from smcca.arrays import Floats
from smcca.cohort.align import align_sides
from smcca.cohort.records import Aligned

CARRIERS = 3  # each side's first variables carry the mode, and have its largest loadings
_NEIGHBOURS = 0.5  # the correlation of adjacent variables
_TWINS = 0.7  # the correlation of twins on every variable


@dataclass(frozen=True)
class Scenario:
    n: int = 400  # enrolled
    p: int = 8  # variables on each side
    r: float = 0.0  # of the only true mode
    n_confounds: int = 3
    confounding: float = 0.5  # the SD of each confound's effect, where a variable's own SD is 1
    absent: tuple[float, float] = (0.2, 0.3)  # from each block of X and of Y, at average confounds
    n_blocks: int = 1  # on each side
    twins: bool = False
    skipping: float = 0.0  # the share of cells missing, all in a third of the people, the same on both sides
    log_normal: bool = False
    prevalence: float | None = None  # makes the variables binary
    uneven: bool = False  # the SD of both sides is exp(first confound)

    @cached_property
    def _within(self) -> Floats:
        return toeplitz(_NEIGHBOURS ** np.arange(self.p))

    @cached_property
    def loadings(self) -> Floats:
        """(p,) the true mode's, on either side."""
        with_score = self._within[:, :CARRIERS].sum(axis=1)
        return with_score / np.sqrt(with_score[:CARRIERS].sum())

    @cached_property
    def _factor(self) -> Floats:
        cross = self.r * np.outer(self.loadings, self.loadings)
        return np.linalg.cholesky(np.block([[self._within, cross], [cross, self._within]]))

    def draw(self, rng: np.random.Generator) -> Aligned:
        confounds = rng.standard_normal((self.n, self.n_confounds))
        family = np.arange(self.n) // 2 if self.twins else None
        values = self._values(confounds, rng)
        skips = 3 * self.skipping * (rng.random((self.n, 1)) < 1 / 3)
        values[rng.random(values.shape) < skips] = np.nan
        sides = []
        for name, side, rate in zip("xy", np.hsplit(values, 2), self.absent, strict=True):
            blocks = np.array_split(side, self.n_blocks, axis=1)
            for block in blocks if rate else ():
                direction = rng.standard_normal(self.n_confounds)
                risk = 1.3 * confounds @ direction / np.linalg.norm(direction)  # an AUC of about 0.8
                block[rng.random(self.n) < expit(logit(rate) + risk)] = np.nan
            sides.append({f"{name}{b + 1}": block for b, block in enumerate(blocks)})
        return replace(align_sides(sides, confounds if self.n_confounds else None), groups=family)

    def _values(self, confounds: Floats, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((self.n, 2 * self.p))
        if self.twins:
            shared = rng.standard_normal(noise.shape)[np.arange(self.n) // 2]
            noise = _TWINS**0.5 * shared + (1 - _TWINS) ** 0.5 * noise
        values = noise @ self._factor.T
        if self.prevalence is not None:
            return (values < ndtri(self.prevalence)).astype(float)
        if self.log_normal:
            values = np.exp(values)
        if self.uneven:
            values *= np.exp(confounds[:, :1])
        return values + confounds @ rng.normal(0, self.confounding, (self.n_confounds, 2 * self.p))
