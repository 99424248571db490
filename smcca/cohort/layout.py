"""Which columns are which block and side, and how the variables follow from the axes that are analysed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from smcca.arrays import Floats, Ints


@dataclass(frozen=True)
class Frame:
    """Orthonormal directions among one side's variables, in a model's units, that span its axes."""

    directions: Floats  # (p_s, r_s)
    from_axes: Floats | None  # (r_s, r_s) coordinates are from_axes @ axes; None if they are the axes


@dataclass(frozen=True)
class Layout:
    """A covariance is estimated on axes: the variables, unless some are redundant or a block is wide.

    Both are ordered by block, and blocks by side.
    """

    block: Ints  # (r,) of each axis
    side: Ints
    variable_side: Ints  # (p,)
    bases: tuple[Floats | None, ...]  # by side, (p_s, r_s): variables = basis @ axes. None if they are alike
    wide: frozenset[int] = frozenset()  # the sides with a block on its principal components
    units: Floats | None = None  # (p,) the variables' SDs, for a model that works in their own units
    signal: Floats | None = None  # (r,) the share of each axis's SD that is no noise of these very rows

    @classmethod
    def plain(cls, block: Ints, side: Ints, units: Floats | None = None) -> "Layout":
        return cls(block, side, side, (None,) * (side[-1] + 1), units=units)

    @cached_property
    def sides(self) -> list[slice]:
        """Where each side lies among the axes."""
        return side_slices(self.side)

    @cached_property
    def variables(self) -> list[slice]:
        """Where each side lies among the variables."""
        return side_slices(self.variable_side)

    def widen(self, by_axis: Floats) -> Floats:
        """From the axes' covariances with anything, (r, k), to the variables', (p, k)."""
        parts = zip(self.bases, self.sides, strict=True)
        return np.concatenate([by_axis[s] if basis is None else basis @ by_axis[s] for basis, s in parts])

    def narrow(self, by_variable: Floats) -> Floats:
        """From (p, k) weights of the variables to the (r, k) weights of the axes with the same scores."""
        parts = zip(self.bases, self.variables, strict=True)
        return np.concatenate([by_variable[s] if b is None else b.T @ by_variable[s] for b, s in parts])

    def variable_of_axis(self) -> Ints:
        """(r,) the variable that each axis is; for a principal component, the one that loads most."""
        parts = zip(self.bases, self.variables, strict=True)
        return np.concatenate(
            [np.arange(s.start, s.stop) if b is None else s.start + _own_rows(b) for b, s in parts]
        )

    def variances(self, covariance: Floats) -> Floats:
        """(p,) from a covariance of the axes. A wide side keeps the variance of 1 that it was given."""
        found = np.ones(len(self.variable_side))
        for side, (basis, axes, here) in enumerate(zip(self.bases, self.sides, self.variables, strict=True)):
            if basis is None:
                found[here] = covariance.diagonal()[axes]
            elif side not in self.wide:
                found[here] = np.vecdot(basis @ covariance[axes, axes], basis)
        return np.maximum(found, 0)

    @cached_property
    def frames(self) -> list[Frame | None]:
        """For each side that has a basis."""
        return [
            None if basis is None else _frame(basis if self.units is None else basis * self.units[s, None])
            for basis, s in zip(self.bases, self.variables, strict=True)
        ]


def slices_of(widths: Sequence[int]) -> list[slice]:
    """Where parts of these widths lie, one after another."""
    return [slice(end - width, end) for width, end in zip(widths, accumulate(widths), strict=True)]


def side_slices(side: Ints) -> list[slice]:
    edges = np.searchsorted(side, np.arange(side[-1] + 2)).tolist()
    return [slice(a, b) for a, b in pairwise(edges)]


def _own_rows(basis: Floats) -> Ints:
    return np.argmax(np.abs(basis) / np.linalg.norm(basis, axis=1, keepdims=True), axis=0)


def _frame(basis: Floats) -> Frame:
    probe = np.random.default_rng(0).standard_normal(basis.shape[1])
    if np.allclose(basis.T @ (basis @ probe), probe, rtol=0, atol=1e-7):
        return Frame(basis, None)
    upper = cholesky(basis.T @ basis)
    return Frame(solve_triangular(upper, basis.T, trans="T", check_finite=False).T, upper)
