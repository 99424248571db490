"""Whether further confound columns predict one block, given those that are already adjusted for."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import betaincc

from smcca.arrays import Bools, Floats, Ints

MOST_VARIABLES = 512  # of a wider block, a random set of this many stands for it
_LEADING = 3  # components that are also tested alone, where an effect on most variables shows best
_ROWS_PER_COMPONENT = 4
_GAP_PASSES = 4


def orthonormal(columns: Floats, most: int | None = None, floor: float | None = None) -> Floats:
    """The leading principal components, of unit length, without those whose sum of squares is negligible."""
    squares, axes = np.linalg.eigh(columns.T @ columns)
    kept = np.flatnonzero(squares > (1e-9 * squares.max(initial=0) if floor is None else floor))[::-1][:most]
    return np.asarray(columns @ (axes[:, kept] / np.sqrt(squares[kept])))


def unit_columns(columns: Floats) -> Floats:
    """Centred columns of unit length, with zeros for a constant one and for anything that is not a number."""
    known = np.isfinite(columns)
    columns = np.where(known, columns, 0.0)
    mean = columns.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    columns -= mean
    columns *= known
    length = np.linalg.norm(columns, axis=0)
    columns /= np.where(length > 1e-13 * np.abs(mean) * len(columns) ** 0.5, length, np.inf)
    return columns


@dataclass(frozen=True)
class Panel:
    """One block's values for some participants."""

    rows: Ints  # their positions among all who are tested
    values: Floats  # from `unit_columns`
    gaps: Bools
    families: sparse.csr_array | None  # sums rows by group

    @classmethod
    def of(cls, rows: Ints, values: Floats, groups: Ints | None) -> "Panel":
        families = None
        if groups is not None:
            codes = np.unique(groups, return_inverse=True)[1]
            families = sparse.csr_array((np.ones(len(rows)), (codes, np.arange(len(rows)))))
        return cls(rows, unit_columns(values), ~np.isfinite(values), families)

    def given(self, design: Floats) -> "Residual":
        """What these columns and a constant leave of the block, as whitened components."""
        basis = np.column_stack(
            [np.full(len(self.rows), len(self.rows) ** -0.5), orthonormal(unit_columns(design[self.rows]))]
        )
        left = self.values - basis @ (basis.T @ self.values)
        for _ in range(_GAP_PASSES * bool(self.gaps.any())):  # so that a gap counts as its fitted value
            left[self.gaps] = 0
            left -= basis @ (basis.T @ left)
        length = np.linalg.norm(left, axis=0)
        left /= np.where(length > 1e-6, length, np.inf)
        freedom = len(basis) - basis.shape[1]
        return Residual(self, basis, orthonormal(left, max(freedom // _ROWS_PER_COMPONENT, 1)))


@dataclass(frozen=True)
class Residual:
    panel: Panel
    basis: Floats  # orthonormal columns of what is adjusted for
    components: Floats  # orthonormal, and orthogonal to `basis`

    def p_values(self, columns: Floats, widths: list[int]) -> Floats:
        """For each run of `columns`, the smaller p of two tests: of the leading components, and of them all.

        Each is Pillai's trace, divided by how far unequal variances and families inflate its null mean
        (the first-order correction of Rao and Scott 1981).
        """
        p = np.ones(len(widths))
        freedom = len(self.basis) - self.basis.shape[1]
        if not self.components.size or freedom < _ROWS_PER_COMPONENT:
            return p
        own = np.asfortranarray(columns[self.panel.rows])
        own -= self.basis @ (self.basis.T @ own)
        cross = own.T @ self.components
        sizes = {min(_LEADING, cross.shape[1]), cross.shape[1]}
        lengths = {k: np.einsum("nk,nk->n", self.components[:, :k], self.components[:, :k]) for k in sizes}
        for i, (end, width) in enumerate(zip(np.cumsum(widths), widths, strict=True)):
            run = slice(end - width, end)
            squares, axes = np.linalg.eigh(own[:, run].T @ own[:, run])
            whitening = axes[:, squares > 1e-9] / np.sqrt(squares[squares > 1e-9])
            if not 0 < (t := whitening.shape[1]) <= freedom / 2:
                continue
            term, link = own[:, run] @ whitening, whitening.T @ cross[run]
            leverage, clustering = np.einsum("nt,nt->n", term, term), self._clustering(term)
            for k, length in lengths.items():
                inflation = max(clustering * (leverage @ length) * len(term) / (k * t), 1)
                trace, s = np.sum(link[:, :k] ** 2) / inflation, min(k, t)
                p[i] = min(p[i], betaincc(k * t / 2, (s * freedom - k * t) / 2, min(trace / s, 1)))
        return p

    def _clustering(self, term: Floats) -> float:
        """The design effect of the groups, on the term's products with the leading components."""
        if self.panel.families is None:
            return 1.0
        products = (term[:, :, None] * self.components[:, None, :_LEADING]).reshape(len(term), -1)
        return float(np.sum((self.panel.families @ products) ** 2) / max(np.sum(products**2), 1e-300))
