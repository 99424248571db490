"""Further columns made from the confounds: categories, splines and products. None holds anyone's value."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline

from smcca.arrays import Bools, Floats
from smcca.cohort.confounds import Confounds
from smcca.display import SMALLEST_COUNT
from smcca.errors import DataError

Labeller = Callable[[Hashable], str]


def _column(confounds: Confounds, name: Hashable, text: bool = False) -> Floats:
    at = confounds.names.index(name)
    if (confounds.levels[at] is not None) != text:
        raise DataError(f"The confound {name!r} is text in one data set and numeric in the other.")
    return confounds.values[:, at]


@dataclass(frozen=True)
class Linear:
    """A numeric confound about its mean, as a factor of a product."""

    name: Hashable
    centre: float

    def columns(self, confounds: Confounds) -> Floats:
        return _column(confounds, self.name)[:, None] - self.centre

    def describe(self, label: Labeller) -> str:
        return label(self.name)


@dataclass(frozen=True)
class Indicators:
    """Some levels of a confound, as a factor of a product. Any other level is the reference."""

    name: Hashable
    levels: tuple[str, ...] | tuple[float, ...]

    def columns(self, confounds: Confounds) -> Floats:
        column = _column(confounds, self.name, text=isinstance(self.levels[0], str))[:, None]
        spelt = confounds.levels[confounds.names.index(self.name)]
        position = {level: i for i, level in enumerate(spelt or ())}
        codes = self.levels if spelt is None else [position.get(str(level), -1) for level in self.levels]
        return np.where(np.isnan(column), np.nan, column == np.array(codes))

    def describe(self, label: Labeller) -> str:
        return label(self.name)


@dataclass(frozen=True)
class Categories:
    """An effect for each common value of a numeric confound. A rare or new value gets their linear trend."""

    name: Hashable
    values: tuple[float, ...]

    def columns(self, confounds: Confounds) -> Floats:
        column, values = _column(confounds, self.name)[:, None], np.array(self.values)
        spread, same = values - values.mean(), column == values
        trend = 1 / len(values) + (column - values.mean()) * spread / (spread @ spread)
        return np.where(same.any(axis=1, keepdims=True), same, trend)[:, 1:-1]

    def describe(self, label: Labeller) -> str:
        return f"{label(self.name)} as categories"


@dataclass(frozen=True)
class Spline:
    """What a natural cubic spline adds to a straight line. It is straight beyond its outer knots."""

    name: Hashable
    knots: tuple[float, ...]

    @classmethod
    def fit(cls, name: Hashable, column: Floats, n_knots: int) -> "Spline | None":
        """Knots at evenly spaced quantiles, each the mean of several values; None if under three differ."""
        ordered, margin = np.sort(column), min(0.1, 0.2 / (n_knots - 1))
        width = max(SMALLEST_COUNT, len(ordered) // 100)
        starts = np.round(np.linspace(margin, 1 - margin, n_knots) * (len(ordered) - width)).astype(int)
        knots = np.array([ordered[start : start + width].mean() for start in starts])
        knots = knots[np.diff(knots, prepend=-np.inf) > 1e-6 * np.ptp(knots)]
        return cls(name, tuple(knots.tolist())) if len(knots) > 2 else None

    def columns(self, confounds: Confounds) -> Floats:
        column, (basis, slopes) = _column(confounds, self.name), _natural_basis(self.knots)
        inside = np.clip(column, self.knots[0], self.knots[-1])
        return np.asarray(basis(inside) + (column - inside)[:, None] * slopes[(column > inside).astype(int)])

    def describe(self, label: Labeller) -> str:
        return f"a spline of {label(self.name)}"


@lru_cache(maxsize=512)  # every refit asks several times
def _natural_basis(knots: tuple[float, ...]) -> tuple[CubicSpline, Floats]:
    """With its slopes at the two ends."""
    basis = CubicSpline(knots, np.eye(len(knots))[:, 1:-1], bc_type="natural")
    return basis, basis([knots[0], knots[-1]], 1)


@dataclass(frozen=True)
class Product:
    """Each column of one factor times each of another."""

    first: Linear | Indicators | Spline
    second: Linear | Indicators

    def columns(self, confounds: Confounds) -> Floats:
        first, second = self.first.columns(confounds), self.second.columns(confounds)
        return (first[:, :, None] * second[:, None, :]).reshape(len(first), first.shape[1] * second.shape[1])

    def describe(self, label: Labeller) -> str:
        return f"{self.first.describe(label)} by {self.second.describe(label)}"


@dataclass(frozen=True)
class Absent:
    """Whether a confound is missing. Only a model that was saved in format 1 has this term."""

    name: Hashable

    def columns(self, confounds: Confounds) -> Floats:
        return np.isnan(confounds.values[:, [confounds.names.index(self.name)]]).astype(float)


Chosen = Categories | Spline | Product
Limits = tuple[tuple[Hashable, float | None, float | None], ...]  # confound, lowest, highest


def spline_spans(terms: Iterable[object]) -> dict[Hashable, tuple[float, float]]:
    """The outermost knots of each confound that has a spline."""
    spans: dict[Hashable, tuple[float, float]] = {}
    for term in terms:
        if isinstance(spline := term.first if isinstance(term, Product) else term, Spline):
            low, high = spans.get(spline.name, (np.inf, -np.inf))
            spans[spline.name] = min(low, spline.knots[0]), max(high, spline.knots[-1])
    return spans


def limits_of(confounds: Confounds, rows: Bools) -> Limits:
    """Where these rows end before a spline's knots do. They say nothing of its shape beyond that."""
    limits = []
    for name, (first, last) in spline_spans(confounds.terms).items():
        column = _column(confounds, name)[rows]
        low, high = (
            float(np.fmin.reduce(column, initial=np.nan)),
            float(np.fmax.reduce(column, initial=np.nan)),
        )
        if low > first or high < last:
            limits.append((name, low if low > first else None, high if high < last else None))
    return tuple(limits)


def held_within(confounds: Confounds, limits: Limits) -> Confounds:
    """The confounds with each value past a limit moved to it, so that its effect stays as it is there."""
    values = confounds.values.copy() if limits else confounds.values
    for name, low, high in limits:
        at = confounds.names.index(name)
        values[:, at] = np.clip(values[:, at], low, high)
    return replace(confounds, values=values)
