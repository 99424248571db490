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
from smcca.cohort.records import Aligned
from smcca.cohort.residuals import Pattern, Residuals
from smcca.covariance.em import block_em
from smcca.covariance.estimate import Bases, Estimate
from smcca.covariance.moments import Moments
from smcca.covariance.narrowing import Axes, narrowed, side_axes
from smcca.covariance.shrunk import shrunk_block_em
from smcca.inference.fitted import Fitted, families
from smcca.models.criteria import Dense
from smcca.models.scaling import ratio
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
    values: Floats  # (n_k, p_k)
    family: Ints  # (n_k,)

    def moments(self, counts: Ints) -> Moments | None:
        """With each family taken `counts` times; None if that leaves no one."""
        counts, p = counts[self.family], len(self.columns)
        rows = np.flatnonzero(counts)
        if len(rows) < p and len(self.family) < p:
            return Moments.of(self.columns, np.repeat(self.values, counts, axis=0)) if len(rows) else None
        products = np.zeros((p + 1, p + 1))
        for chunk in row_chunks(len(rows), p):
            weighted, root = self.values[rows[chunk]], np.sqrt(counts[rows[chunk]])
            weighted *= root[:, None]
            products[:p, :p] += weighted.T @ weighted
            products[p, :p] += root @ weighted
        products[:p, p], products[p, p] = products[p, :p], counts.sum()
        products[range(p), range(p)] += _JITTER * counts.sum()
        return Moments(self.columns, counts.sum(), products) if len(rows) else None


@dataclass(frozen=True)
class Redrawn:
    """A cohort's filled rows, ready to be drawn from."""

    patterns: tuple[_Pattern, ...]
    n_families: int
    block: Ints  # of each axis
    side: Ints
    bases: Bases
    ridge: tuple[float, ...]  # the fit's, which a draw keeps as it does a tuned setting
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
            values = np.ascontiguousarray(np.hstack(parts))
            patterns.append(Pattern(rows, np.flatnonzero(held), values, np.broadcast_to(False, values.shape)))
            squares[held] += np.einsum("ij,ij->j", values, values)
        filled, bases = narrowed(Residuals(tuple(patterns), data.block, data.side))
        n_values, observed = present.sum(axis=0)[data.block], np.zeros(data.p)
        for pattern in data.patterns:
            observed[pattern.columns] += (~pattern.gaps).sum(axis=0) / n_values[pattern.columns]
        reliability = np.clip(squares / n_values, observed, 1)  # the variance where observed is 1
        # The part of a variable that others do not predict has the variance d = (1 - reliability) / (1 - s),
        # where s is the share observed. It adds d / s to n times a covariance's variance; filled, only d s.
        hidden = np.sqrt((1 - reliability) * (1 + observed) / observed / n_values)
        likeliest = fitted.model.missing == "exact-em" or fitted.model.missing.endswith("+em")
        drawable = tuple(_Pattern(k.columns, k.values, family[k.rows]) for k in filled.patterns)
        return cls(
            drawable,
            family.max() + 1,
            filled.block,
            filled.side,
            bases,
            fitted.estimate.ridge,
            not likeliest,
            reliability,
            hidden,
        )

    def estimate(self, counts: Ints) -> Estimate:
        """The covariance with each family taken `counts` times."""
        moments = [part for pattern in self.patterns if (part := pattern.moments(counts))]
        if self.shrunk:
            found = shrunk_block_em(moments, self.block, self.side, _ITERATIONS, report=False)
        else:
            found = block_em(moments, self.block, max_iter=_ITERATIONS)
        covariance = found.for_weights.copy()
        covariance.flat[:: len(covariance) + 1] += _JITTER
        return replace(
            found, for_weights=covariance, for_report=covariance, ridge=self.ridge, bases=self.bases
        )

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

    axes: Axes  # of the draws
    lost: Floats  # (p_s, p_s) the fit's covariance less that of the filled rows
    root: Floats | None  # (p_s, any) a square root of the fit's covariance, if filling hides any error
    hidden_error: Floats  # (p_s,)
    reliability: Floats  # (p_s,)
    units: Floats | None  # (p_s,) for a model that works in the variables' own units
    unit_length: bool  # of the weights; otherwise the scores have unit variance

    @classmethod
    def of(cls, fitted: Fitted, side: int, redrawn: Redrawn, whole: Estimate) -> "Unfilled":
        solution, covariance = fitted.model.solution, fitted.estimate.for_weights
        of_fit, of_draws = (side_axes(solution.side, e.bases)[side] for e in (fitted.estimate, whole))
        where, criterion, root = of_fit.variables, solution.criterion, None
        if redrawn.hidden_error[where].max() > 1e-6:
            variances, vectors = np.linalg.eigh(of_fit.own(covariance))
            root = of_fit.widen(vectors * np.sqrt(np.maximum(variances, 0)))
        units = fitted.model.units(fitted.prepared)
        return cls(
            of_draws,
            of_fit.covariance(covariance) - of_draws.covariance(whole.for_weights),
            root,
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
        projection = projection[self.axes.variables]
        if self.units is not None:  # filling shrank each covariance, and no standardising has made up for it
            projection = projection / self.reliability[:, None]
        variances = self.axes.variances(draw.for_weights) + self.lost.diagonal()
        with_scores = self.axes.times(draw.for_weights, projection) + self.lost @ projection
        if rng is not None and self.root is not None:  # the error is root @ noise, plus its transpose
            noise = rng.standard_normal(self.root.shape[::-1]) * self.hidden_error
            variances += 2 * np.einsum("pr,rp->p", self.root, noise)
            with_scores += self.root @ (noise @ projection) + noise.T @ (self.root.T @ projection)
        sd = np.sqrt(np.maximum(variances, 0))[:, None]
        weights = projection * sd if self.units is None else projection / self.units[:, None]
        score_sd = np.sqrt(np.maximum(np.einsum("pk,pk->k", projection, with_scores), 0))
        weights = ratio(weights, np.linalg.norm(weights, axis=0) if self.unit_length else score_sd)
        return np.array([weights, np.clip(ratio(with_scores, sd * score_sd), -1, 1)])


def _present_once_filled(cohort: Aligned) -> Bools:
    """(n, blocks): who counts as having each block. The blocks least often absent are filled first."""
    present, has_side = cohort.present(), cohort.has_side()[:, [block.side for block in cohort.blocks]]
    absent = 1 - present.sum(axis=0) / has_side.sum(axis=0)
    for b in np.argsort(absent, kind="stable"):
        if absent[b] >= _SELDOM_ABSENT and pattern_codes(list(present.T)).max() < _MOST_PATTERNS:
            break
        present[:, b] = has_side[:, b]
    return present
