"""Covariances of bootstrap draws, at a small part of the cost of a fit.

Each side's scattered cells are filled once, from that side alone, so a draw reweights complete rows and runs
EM over absent blocks only. Filling weakens the link between the sides by about as much as the gaps cost in
information, so the draws scatter as refits would. They are compared with the same calculation on the
original rows, never with the fit itself.
"""

from dataclasses import dataclass, replace

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.cohort.deconfound import pattern_codes
from smcca.covariance.em import block_em
from smcca.covariance.estimate import Estimate
from smcca.covariance.moments import Moments
from smcca.covariance.shrunk import shrunk_block_em
from smcca.inference.fitted import Fitted, families
from smcca.threads import row_chunks

# A block that fewer than this share of its side's participants lack is filled, like scattered cells.
# Such blocks make most of the patterns, and so most of EM's cost.
_SELDOM_ABSENT = 0.15
_ITERATIONS = 8  # by then EM is far nearer its maximum than a draw is to the next
_JITTER = 1e-9  # added to each variance, so that a variable may go constant in a draw


@dataclass(frozen=True)
class _Pattern:
    columns: Ints
    values: Floats  # (n_k, p_k + 1), with a last column of ones
    family: Ints  # (n_k,)

    def moments(self, counts: Ints) -> Moments | None:
        """With each family taken `counts` times; None if that leaves no one."""
        counts, p = counts[self.family], len(self.columns)
        rows = np.flatnonzero(counts)
        if len(rows) < p and len(self.family) < p:
            return (
                Moments.of(self.columns, np.repeat(self.values[:, :-1], counts, axis=0))
                if len(rows)
                else None
            )
        products = np.zeros((p + 1, p + 1))
        for chunk in row_chunks(len(rows), p):
            weighted = self.values[rows[chunk]]
            weighted *= np.sqrt(counts[rows[chunk], None])
            products += weighted.T @ weighted
        products[range(p), range(p)] += _JITTER * counts.sum()
        return Moments(self.columns, counts.sum(), products) if len(rows) else None


@dataclass(frozen=True)
class Redrawn:
    """A cohort's filled rows, ready to be drawn from."""

    patterns: tuple[_Pattern, ...]
    n_families: int
    block: Ints
    side: Ints
    shrunk: bool
    reliability: Floats  # (p,) the share of each variable's variance that is left after filling

    @classmethod
    def of(cls, fitted: Fitted) -> "Redrawn":
        cohort, data = fitted.prepared.cohort, fitted.prepared.residuals
        present, has_side = cohort.present(), cohort.has_side()[:, [block.side for block in cohort.blocks]]
        seldom = present.sum(axis=0) > (1 - _SELDOM_ABSENT) * has_side.sum(axis=0)
        present = np.where(seldom, has_side, present)
        codes, family = pattern_codes(list(present.T)), families(cohort, np.arange(len(cohort)))
        patterns, squares = [], np.zeros(data.p)
        for rows in np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1]):
            held = present[rows[0], data.block]
            parts = [
                side.at(rows)[:, held[where]]
                for side, where in zip(fitted.filled, fitted.sides, strict=True)
                if held[where].any()
            ]
            values = np.ascontiguousarray(np.hstack([*parts, np.ones((len(rows), 1))]))
            patterns.append(_Pattern(np.flatnonzero(held), values, family[rows]))
            squares[held] += np.einsum("ij,ij->j", values, values)[:-1]
        # Each variable has variance 1 where it is observed.
        reliability = np.minimum(squares / present.sum(axis=0)[data.block], 1)
        likeliest = fitted.model.missing == "exact-em" or fitted.model.missing.endswith("+em")
        return cls(tuple(patterns), family.max() + 1, data.block, data.side, not likeliest, reliability)

    def estimate(self, counts: Ints) -> Estimate:
        """The covariance with each family taken `counts` times."""
        moments = [part for pattern in self.patterns if (part := pattern.moments(counts))]
        if self.shrunk:
            found = shrunk_block_em(moments, self.block, self.side, max_iter=_ITERATIONS)
        else:
            found = block_em(moments, self.block, max_iter=_ITERATIONS)
        jitter = _JITTER * np.eye(len(self.block))
        return replace(found, for_weights=found.for_weights + jitter, for_report=found.for_report + jitter)

    def draw(self, rng: np.random.Generator) -> Estimate:
        """Draw families with replacement, again if a block is left with no one."""
        while True:
            counts = np.bincount(
                rng.integers(self.n_families, size=self.n_families), minlength=self.n_families
            )
            held = [pattern.columns for pattern in self.patterns if counts[pattern.family].any()]
            linked = any(self.side[columns[0]] != self.side[columns[-1]] for columns in held)
            if linked and len(np.unique(np.concatenate(held))) == len(self.block):
                return self.estimate(counts)
