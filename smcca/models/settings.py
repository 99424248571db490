"""Checks of the settings that may differ by side."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from smcca.errors import DataError


def is_cv(value: object) -> bool:
    return isinstance(value, str) and value == "cv"


def ridges(ridge: object, n_sides: int) -> tuple[float, ...]:
    values = _by_side(
        "ridge", ridge, n_sides, lambda x: isinstance(x, Real) and 0 <= float(x) <= 1, "from 0 to 1"
    )
    return tuple(map(float, values))


def pc_limits(n_pcs: object, n_sides: int) -> tuple[int | None, ...]:
    def valid(x: object) -> bool:
        return x is None or (isinstance(x, Integral) and int(x) >= 1)

    values = _by_side("n_pcs", n_pcs, n_sides, valid, "that is whole and at least 1")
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
        tuned = ', or "cv"' if n_sides == 2 else ""
        raise DataError(
            f"{name} is {value!r}. Give a number {rule}, one such for each of the {n_sides} sides{tuned}."
        )
    return values
