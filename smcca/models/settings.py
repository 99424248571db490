"""From the settings that may differ by side, or be "cv", to the criteria that they stand for."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from numbers import Integral, Real
from typing import Any

import numpy as np

from smcca.errors import DataError
from smcca.models import tuning
from smcca.models.criteria import Criterion, Dense


def is_cv(value: object) -> bool:
    return isinstance(value, str) and value == "cv"


def dense_candidates(
    ridge: object, n_pcs: object, widths: Sequence[int], overlap: int, n_modes: int
) -> list[Criterion]:
    """Two sides are tuned in every combination; more than two move along their grids together."""
    n = len(widths)
    if is_cv(ridge) and is_cv(n_pcs):
        raise DataError('ridge and n_pcs are both "cv". They do the same job: tune one and fix the other.')
    if is_cv(ridge):
        return [Dense(each, pc_limits(n_pcs, n)) for each in _combinations([tuning.RIDGES] * n)]
    if is_cv(n_pcs):
        grids = [tuning.pc_counts(p, n_modes, overlap) for p in widths]
        return [Dense(ridges(ridge, n), each) for each in _combinations(grids)]
    return [Dense(ridges(ridge, n), pc_limits(n_pcs, n))]


def _combinations(grids: Sequence[Sequence[Any]]) -> Iterable[tuple[Any, ...]]:
    return product(*grids) if len(grids) == 2 else along(grids, max(map(len, grids)))


def along(grids: Sequence[Sequence[Any]], count: int) -> list[tuple[Any, ...]]:
    """Up to `count` settings, from the start of every side's grid to its end."""
    shares = np.linspace(0, 1, count)
    return list(
        dict.fromkeys(tuple(grid[round(share * (len(grid) - 1))] for grid in grids) for share in shares)
    )


def ridges(ridge: object, n_sides: int) -> tuple[float, ...]:
    values = _by_side(
        "ridge", ridge, n_sides, lambda x: isinstance(x, Real) and 0 <= float(x) <= 1, "from 0 to 1"
    )
    return tuple(map(float, values))


def pc_limits(n_pcs: object, n_sides: int, name: str = "n_pcs") -> tuple[int | None, ...]:
    def valid(x: object) -> bool:
        return x is None or (isinstance(x, Integral) and int(x) >= 1)

    values = _by_side(name, n_pcs, n_sides, valid, "that is whole and at least 1")
    return tuple(None if count is None else int(count) for count in values)


def l1_bounds(l1_bound: object) -> tuple[float, float]:
    x, y = _by_side(
        "l1_bound", l1_bound, 2, lambda x: isinstance(x, Real) and 0 < float(x) <= 1, "above 0, up to 1"
    )
    return float(x), float(y)


def _by_side(
    name: str, value: Any, n_sides: int, valid: Callable[[object], bool], rule: str
) -> tuple[Any, ...]:
    values = tuple(value) if isinstance(value, list | tuple | np.ndarray) else (value,) * n_sides
    if len(values) != n_sides or not all(map(valid, values)):
        tuned = "" if name == "n_nonzero" else ', or "cv"'
        raise DataError(
            f"{name} is {value!r}. Give a number {rule}, one such for each of the {n_sides} sides{tuned}."
        )
    return values
