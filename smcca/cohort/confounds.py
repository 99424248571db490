"""Confounds as given, and the orthonormal design matrix fitted to them."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pandas as pd
from scipy.linalg import lapack

from smcca.algebra import orthonormal
from smcca.arrays import Bools, Floats, Ints
from smcca.errors import DataError
from smcca.limits import check_limit

_COLLINEAR = 1e-6  # a standardised combination of confounds with a smaller SD is rounding error


class Term(Protocol):
    """Further columns made from the confounds, such as a spline. It matches names and levels by spelling."""

    def columns(self, confounds: "Confounds") -> Floats:
        """(n, any), with NaN where a confound that it uses is missing, or has a level that it never saw."""


@dataclass(frozen=True)
class Confounds:
    names: tuple[Hashable, ...]
    values: Floats  # (n, len(names)); a text column holds positions in its levels; NaN is missing
    levels: tuple[tuple[str, ...] | None, ...]  # None for a numeric column
    named: bool = True  # false for an array, whose columns match by position
    terms: tuple[Term, ...] = ()

    def take(self, rows: Ints) -> "Confounds":
        return replace(self, values=self.values[rows])

    def complete(self) -> Bools:
        return np.asarray(~np.isnan(self.values).any(axis=1))


def text_levels(column: pd.Series) -> tuple[Floats, tuple[str, ...]]:
    """Code a text confound. Padding is ignored, and a blank is missing."""
    codes, given = pd.factorize(column)
    spelt = np.array([str(level).strip() for level in given], dtype=object)
    levels = tuple(sorted(set(spelt) - {""}))
    numeric = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce").notna().to_numpy()
    if numeric.sum() > 20 and 0 < (~numeric).sum() <= 3 and not isinstance(column.dtype, pd.CategoricalDtype):
        raise DataError(
            f"The confound {column.name!r} is numeric but holds the text {levels[np.argmin(numeric)]!r}. "
            "Replace that with NaN, or make the column categorical if it is."
        )
    check_limit("confound columns", len(levels))
    recode = np.append(pd.Index(levels, dtype=object).get_indexer(spelt), -1)[codes]
    return np.where(recode < 0, np.nan, recode), levels


@dataclass(frozen=True)
class Design:
    """Maps confounds to q columns, the first constant.

    Those that everyone has come first, with D'D = n I on the rows that it was fitted to.
    """

    names: tuple[Hashable, ...]
    levels: tuple[tuple[str, ...] | None, ...]  # those seen in fitting
    centre: Floats  # of each expanded column
    rotation: Floats  # (expanded columns, q - 1)
    terms: tuple[Term, ...] = ()

    @classmethod
    def fit(cls, confounds: Confounds) -> tuple["Design", Floats]:
        """The design, and its `matrix` for these rows."""
        levels = tuple(
            None if given is None else tuple(given[int(i)] for i in np.unique(column[~np.isnan(column)]))
            for given, column in zip(confounds.levels, confounds.values.T, strict=True)
        )
        check_limit("confound columns", sum(1 if seen is None else len(seen) for seen in levels))
        blank = cls(confounds.names, levels, np.empty(0), np.empty((0, 0)), confounds.terms)
        expanded = blank._expand(confounds)
        if not expanded.size:
            return blank, np.ones((len(confounds.values), 1))
        absent = np.isnan(expanded)
        expanded[absent] = 0
        observed = (~absent).sum(axis=0)
        centre = expanded.sum(axis=0) / np.maximum(observed, 1)
        expanded -= centre
        expanded[absent] = 0
        length = np.linalg.norm(expanded, axis=0)
        length[length <= 1e-14 * np.abs(centre) * len(expanded) ** 0.5] = np.inf  # constant
        expanded /= length
        # Columns that the same participants lack are rotated together, so that each gap stays a gap.
        alike = defaultdict(list)
        for j in np.argsort(-observed, kind="stable"):
            alike[np.packbits(absent[:, j]).tobytes()].append(j)
        rotations = [_rotation(expanded, absent, group) for group in alike.values() if observed[group[0]]]
        rotation = np.hstack([length[:, None][:, :0], *rotations])
        matrix = np.ones((len(expanded), 1 + rotation.shape[1]))
        matrix[:, 1:] = expanded @ rotation
        return replace(blank, centre=centre, rotation=rotation / length[:, None]), matrix

    def gaps(self, confounds: Confounds) -> Bools:
        """(n, q): where a column of the design is unknown. `matrix` has the average there."""
        out = np.zeros((len(confounds.values), 1 + self.rotation.shape[1]), dtype=bool)
        if not confounds.complete().all():
            out[:, 1:] = np.isnan(self._expand(confounds)) @ np.abs(self.rotation) > 0
        return out

    def matrix(self, confounds: Confounds) -> Floats:
        """The (n, q) design. A level not seen in fitting counts as average."""
        out = np.ones((len(confounds.values), 1 + self.rotation.shape[1]))
        if self.names:
            centred = self._expand(confounds) - self.centre
            centred[np.isnan(centred)] = 0
            out[:, 1:] = centred @ self.rotation
        return out

    def matching(self, confounds: Confounds) -> Confounds:
        """The confounds that this design was fitted to, in its order."""
        if not confounds.named and len(confounds.names) == len(self.names):
            return replace(confounds, names=self.names, terms=self.terms)
        if lacking := [name for name in self.names if name not in confounds.names]:
            raise DataError(f"The model was fitted with the confounds {lacking}. Pass them in `confounds`.")
        at = [confounds.names.index(name) for name in self.names]
        levels = tuple(confounds.levels[i] for i in at)
        return Confounds(self.names, confounds.values[:, at], levels, terms=self.terms)

    def _expand(self, confounds: Confounds) -> Floats:
        """Numeric columns, one dummy per level, and the terms; NaN where unknown."""
        columns = []
        for name, seen, given, column in zip(
            self.names, self.levels, confounds.levels, confounds.values.T, strict=True
        ):
            if seen is None and given is None:
                columns.append(column)
                continue
            if seen is None or given is None:
                raise DataError(f"The confound {name!r} is text in one data set and numeric in the other.")
            known = np.isin(column, [i for i, level in enumerate(given) if level in seen])
            position = {level: i for i, level in enumerate(given)}
            columns += [np.where(known, column == position.get(level, -1), np.nan) for level in seen]
        columns += [column for term in self.terms for column in term.columns(confounds).T]
        return np.array(columns, dtype=float).T


def _rotation(expanded: Floats, absent: Bools, group: list[int]) -> Floats:
    """Make this group of unit columns orthonormal, less any that better observed ones determine."""
    rows, columns = ~absent[:, group[0]], np.array(group)
    own = expanded[:, columns]
    if not rows.all():
        known = np.setdiff1d(np.flatnonzero(~absent[rows].any(axis=0)), columns)
        basis = orthonormal(
            np.column_stack([np.full(rows.sum(), rows.sum() ** -0.5), expanded[rows][:, known]])
        )
        left = own[rows] - basis @ (basis.T @ own[rows])
        _, pivots, rank, _ = lapack.dpstrf(left.T @ left, tol=_COLLINEAR**2)
        chosen = np.sort(pivots[: rank if np.abs(left).max() > _COLLINEAR else 0] - 1)
        own, columns = own[:, chosen], columns[chosen]
    squares, axes = np.linalg.eigh(own.T @ own)
    real = squares > _COLLINEAR**2
    axes = axes[:, real] / np.sqrt(squares[real])
    turned = own @ axes  # a second round restores the digits that squaring takes from near-collinear ones
    out = np.zeros((expanded.shape[1], axes.shape[1]))
    out[columns] = axes @ np.linalg.inv(np.linalg.cholesky(turned.T @ turned)).T * rows.sum() ** 0.5
    return out


def residualise(values: Floats, confounds: Confounds, weights: Floats | None = None) -> tuple[Floats, int]:
    """Regress complete columns on these rows' own confounds. Returns residuals and degrees of freedom."""
    design = Design.fit(confounds)[1]
    weighted = design if weights is None else design * weights[:, None]
    effects = np.linalg.solve(weighted.T @ design, weighted.T @ values)
    return values - design @ effects, len(values) - design.shape[1]
