"""Covariances of bootstrap draws, at a small part of the cost of a fit.

Each side's scattered cells are filled once, from that side alone, so a draw reweights complete rows and runs
EM over absent blocks only. Filling weakens the link between the sides by about as much as the gaps cost in
information, so the draws' modes scatter as refits' would. They are then evaluated on a covariance with
what filling hides put back. Draws are compared with the same calculation on the original rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from smcca.arrays import Bools, Floats, Ints
from smcca.cohort.deconfound import pattern_codes
from smcca.cohort.records import Cohort
from smcca.covariance.em import block_em
from smcca.covariance.estimate import Estimate
from smcca.covariance.moments import Moments
from smcca.covariance.shrunk import shrunk_block_em
from smcca.inference.fitted import Fitted, families
from smcca.models.criteria import Dense
from smcca.models.modes import ratio
from smcca.threads import row_chunks

# A block that fewer than this share of its side's participants lack is filled, like scattered cells.
# Such blocks make most of the patterns, and so most of EM's cost. More are filled if many patterns remain.
_SELDOM_ABSENT = 0.15
_MOST_PATTERNS = 32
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
    hidden_error: Floats  # (p,) the standard error of its covariances that a fixed filling hides

    @classmethod
    def of(cls, fitted: Fitted) -> "Redrawn":
        cohort, data = fitted.prepared.cohort, fitted.prepared.residuals
        present = _present_once_filled(cohort)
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
        n_values, observed = present.sum(axis=0)[data.block], np.zeros(data.p)
        for pattern in data.patterns:
            observed[pattern.columns] += (~pattern.gaps).sum(axis=0) / n_values[pattern.columns]
        reliability = np.clip(squares / n_values, observed, 1)  # the variance where observed is 1
        # The part of a variable that others do not predict has the variance d = (1 - reliability) / (1 - s),
        # where s is the share observed. It adds d / s to n times a covariance's variance; filled, only d s.
        hidden = np.sqrt((1 - reliability) * (1 + observed) / observed / n_values)
        likeliest = fitted.model.missing == "exact-em" or fitted.model.missing.endswith("+em")
        return cls(
            tuple(patterns), family.max() + 1, data.block, data.side, not likeliest, reliability, hidden
        )

    def estimate(self, counts: Ints) -> Estimate:
        """The covariance with each family taken `counts` times."""
        moments = [part for pattern in self.patterns if (part := pattern.moments(counts))]
        if self.shrunk:
            found = shrunk_block_em(moments, self.block, self.side, _ITERATIONS, report=False)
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


@dataclass(frozen=True)
class Unfilled:
    """Turns one side's modes in a draw into what they would be without the filling."""

    where: slice
    lost: Floats  # (p_s, p_s) the fit's covariance less that of the filled rows
    root: Floats  # (p_s, p_s) a square root of the fit's covariance
    hidden_error: Floats  # (p_s,)
    reliability: Floats  # (p_s,)
    units: Floats | None  # (p_s,) for a model that works in the variables' own units
    unit_length: bool  # of the weights; otherwise the scores have unit variance

    @classmethod
    def of(cls, fitted: Fitted, where: slice, redrawn: Redrawn, whole: Estimate) -> "Unfilled":
        covariance, criterion = fitted.estimate.for_weights[where, where], fitted.model.solution.criterion
        variances, axes = np.linalg.eigh(covariance)
        units = fitted.model.units(fitted.prepared)
        return cls(
            where,
            covariance - whole.for_weights[where, where],
            axes * np.sqrt(np.maximum(variances, 0)),
            redrawn.hidden_error[where],
            redrawn.reliability[where],
            None if units is None else units[where],
            not isinstance(criterion, Dense) or set(criterion.ridge) == {1.0},
        )

    @property
    def widening(self) -> Floats:
        """(p_s,) PLS and sparse CCA lean on a filled variable, so its draws vary less than refits do."""
        return self.reliability**-0.5 if self.unit_length else np.ones(len(self.reliability))

    def modes(self, draw: Estimate, projection: Floats, rng: np.random.Generator | None) -> Floats:
        """(2, p_s, k) weights and loadings. With `rng`, they have the sampling error that filling hides."""
        covariance, projection = draw.for_weights[self.where, self.where] + self.lost, projection[self.where]
        if rng is not None and self.hidden_error.max() > 1e-6:
            error = self.root @ rng.standard_normal(self.root.shape) * self.hidden_error
            covariance += error + error.T
        sd = np.sqrt(np.maximum(covariance.diagonal(), 0))[:, None]
        if self.units is None:
            weights = projection * sd
        else:  # filling shrank each covariance, and no standardising has made up for it
            projection = projection / self.reliability[:, None]
            weights = projection / self.units[:, None]
        with_scores = covariance @ projection
        score_sd = np.sqrt(np.maximum(np.einsum("pk,pk->k", projection, with_scores), 0))
        weights = ratio(weights, np.linalg.norm(weights, axis=0) if self.unit_length else score_sd)
        return np.array([weights, np.clip(ratio(with_scores, sd * score_sd), -1, 1)])


def _present_once_filled(cohort: Cohort) -> Bools:
    """(n, blocks): who counts as having each block. The blocks least often absent are filled first."""
    present, has_side = cohort.present(), cohort.has_side()[:, [block.side for block in cohort.blocks]]
    absent = 1 - present.sum(axis=0) / has_side.sum(axis=0)
    for b in np.argsort(absent, kind="stable"):
        if absent[b] >= _SELDOM_ABSENT and pattern_codes(list(present.T)).max() < _MOST_PATTERNS:
            break
        present[:, b] = has_side[:, b]
    return present
