"""More variables than rows: estimate the covariance in the few axes that the rows span.

A block's gap-free variables lie in as many dimensions as it has participants. A method that treats every
direction alike can work on their principal components, all of them, at the cube of the rows' cost in place
of the variables'.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from smcca.arrays import Bools, Floats, Ints
from smcca.cohort.residuals import Pattern, Residuals
from smcca.covariance.estimate import Bases, Estimate
from smcca.covariance.filling import side_slices
from smcca.covariance.whitening import NULL_VARIANCE, leading_eigenpairs


@dataclass(frozen=True)
class Axes:
    """One side's variables in terms of its axes. Without a basis, they are the same."""

    variables: slice  # among those of all sides
    axes: slice
    basis: Floats | None  # (p_s, r_s); each column has unit length, or is zero

    def widen(self, by_axis: Floats) -> Floats:
        return by_axis if self.basis is None else self.basis @ by_axis

    def narrow(self, by_variable: Floats) -> Floats:
        return by_variable if self.basis is None else self.basis.T @ by_variable

    def own(self, covariance: Floats) -> Floats:
        """This side's (r_s, r_s) part of a covariance of all axes."""
        return covariance[self.axes, self.axes]

    def times(self, covariance: Floats, by_variable: Floats) -> Floats:
        """The covariance of this side's variables, times a (p_s, k) array."""
        return self.widen(self.own(covariance) @ self.narrow(by_variable))

    def variances(self, covariance: Floats) -> Floats:
        if self.basis is None:
            return self.own(covariance).diagonal()
        return np.maximum(np.einsum("pr,pr->p", self.basis @ self.own(covariance), self.basis), 0)

    def covariance(self, covariance: Floats) -> Floats:
        return self.widen(self.widen(self.own(covariance)).T)


def side_axes(side: Ints, bases: Bases) -> list[Axes]:
    found, first = [], 0
    for s, variables in enumerate(side_slices(side)):
        basis = bases[s] if bases else None
        width = variables.stop - variables.start if basis is None else basis.shape[1]
        found.append(Axes(variables, slice(first, first + width), basis))
        first += width
    return found


def widened(estimate: Estimate, side: Ints) -> Estimate:
    """The same estimate, of the variables themselves."""
    if not estimate.bases:
        return estimate
    sides = side_axes(side, estimate.bases)

    def widen(by_axis: Floats) -> Floats:
        return np.concatenate([one.widen(by_axis[one.axes]) for one in sides])

    for_weights = widen(widen(estimate.for_weights).T)
    same = estimate.for_report is estimate.for_weights
    for_report = for_weights if same else widen(widen(estimate.for_report).T)
    return replace(
        estimate, for_weights=for_weights, for_report=for_report, mean=widen(estimate.mean), bases=()
    )


def narrowed(data: Residuals) -> tuple[Residuals, Bases]:
    """The data with each wide block on its axes, and each side's basis. Other data is returned as it is."""
    rows, gappy = np.zeros(data.p, dtype=np.intp), np.zeros(data.p, dtype=bool)
    for pattern in data.patterns:
        rows[pattern.columns] += len(pattern.rows)
    if (np.bincount(data.block)[data.block] <= rows).all():
        return data, ()
    for pattern in data.patterns:
        gappy[pattern.columns] |= pattern.gaps.any(axis=0)
    blocks = [_Block.of(data, np.flatnonzero(data.block == b), gappy, rows) for b in np.unique(data.block)]
    if all(block.rotation is None for block in blocks):
        return data, ()
    first, widths = [block.columns[0] for block in blocks], [block.width for block in blocks]
    block_of, side_of = np.repeat(data.block[first], widths), np.repeat(data.side[first], widths)

    def narrow(pattern: Pattern) -> Pattern:
        parts = [block.narrow(pattern) for block in blocks if block.columns[0] in pattern.columns]
        columns = np.flatnonzero(np.isin(block_of, data.block[pattern.columns]))
        values, gaps = (np.ascontiguousarray(np.hstack(arrays)) for arrays in zip(*parts, strict=True))
        return Pattern(pattern.rows, columns, values, gaps)

    by_side = [[b for b in blocks if data.side[b.columns[0]] == s] for s in np.unique(data.side)]
    return Residuals(tuple(map(narrow, data.patterns)), block_of, side_of), tuple(map(_basis, by_side))


@dataclass(frozen=True)
class _Block:
    """Its axes are the variables that stay as they are, and then the components of those that turn."""

    columns: Ints
    staying: Ints
    turning: Ints
    rotation: Floats | None  # (turning, participants)

    @classmethod
    def of(cls, data: Residuals, columns: Ints, gappy: Bools, rows: Ints) -> "_Block":
        turning = columns[~gappy[columns]]
        if len(turning) <= rows[columns[0]]:
            return cls(columns, columns, turning[:0], None)
        values = data.dense(turning)[1]
        squares, vectors = leading_eigenpairs(values @ values.T, len(values))
        # Empty axes are kept, so that what follows still sees as many variables as rows.
        lengths = np.sqrt(np.where(squares > NULL_VARIANCE * squares[0], squares, np.inf))
        return cls(columns, columns[gappy[columns]], turning, values.T @ (vectors / lengths))

    @property
    def width(self) -> int:
        return len(self.staying) + (0 if self.rotation is None else self.rotation.shape[1])

    def narrow(self, pattern: Pattern) -> tuple[Floats, Bools]:
        staying, turning = (np.searchsorted(pattern.columns, c) for c in (self.staying, self.turning))
        values, gaps = pattern.values[:, staying], pattern.gaps[:, staying]
        if self.rotation is None:
            return values, gaps
        turned = pattern.values[:, turning] @ self.rotation
        return np.hstack([values, turned]), np.pad(gaps, ((0, 0), (0, turned.shape[1])))

    def basis(self) -> Floats:
        basis = np.zeros((len(self.columns), self.width))
        basis[self.staying - self.columns[0], np.arange(len(self.staying))] = 1
        if self.rotation is not None:
            basis[self.turning - self.columns[0], len(self.staying) :] = self.rotation
        return basis


def _basis(blocks: Sequence[_Block]) -> Floats | None:
    if all(block.rotation is None for block in blocks):
        return None
    return blocks[0].basis() if len(blocks) == 1 else block_diag(*(block.basis() for block in blocks))
