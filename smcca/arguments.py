"""Refusals of a numerical setting that is of the wrong kind or out of range."""

from math import inf
from numbers import Integral, Real

from smcca.errors import DataError


def check_count(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise DataError(f"{name} is {value!r}, but must be a whole number of at least {least}.")


def check_number(name: str, value: object, low: float, high: float = inf, ends: str = "[)") -> None:
    """Refuse all but a number between `low` and `high`. A square bracket in `ends` admits that end."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if low < number < high or (number == low and ends[0] == "[") or (number == high and ends[1] == "]"):
            return
    bounds = f"{'at least' if ends[0] == '[' else 'above'} {low:g}"
    if high < inf:
        bounds += f" and {'at most' if ends[1] == ']' else 'below'} {high:.3g}"
    raise DataError(f"{name} is {value!r}, but must be a number {bounds}.")
