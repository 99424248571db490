"""Spot codes for "missing", such as -999, that a params file has not declared."""

import json
from collections.abc import Mapping

import numpy as np

from smcca.arrays import Floats

_RUNS = [int(str(digit) * length) for digit in (5, 6, 7, 8, 9) for length in range(2, 8)]
_NINES = [10**length - last for length in range(2, 8) for last in (2, 3, 4)]
_CODES = np.array(
    [sign * code for code in _RUNS + _NINES for sign in (1, -1)] + [-1, -3, -7, -8, -9, -121, -818]
)
_CODE_SET = frozenset(_CODES.tolist())
_MAX_NAMED = 5


def suspect_codes(values: Floats) -> list[int]:
    """The usual codes among `values` that lie far outside the range of the others."""
    if _CODE_SET.isdisjoint([np.fmin.reduce(values), np.fmax.reduce(values)]):
        return []
    values = values[~np.isnan(values)]
    coded = np.isin(values, _CODES)
    if coded.all():
        return []
    low, high = float(values[~coded].min()), float(values[~coded].max())
    span = max(high - low, 1)
    # Long upper tails are common and a negative amount is not, so the two ends differ.
    return [
        int(code)
        for code in np.unique(values[coded])
        if code > high + 2 * span or (code < 0 and code < low - span) or (code <= -7 and low >= 0)
    ]


def sentinel_notices(place: str, columns: Mapping[str, Floats]) -> list[str]:
    """A notice with the line to add at `place` in the params file, if any column has a suspect code."""
    found = {name: codes for name, values in columns.items() if (codes := suspect_codes(values))}
    if not found:
        return []
    codes = sorted({code for codes in found.values() for code in codes})
    elsewhere = any(
        np.isin(values, [code for code in codes if code not in found.get(name, [])]).any()
        for name, values in columns.items()
    )
    line = json.dumps(found if elsewhere else codes, ensure_ascii=False)
    names = ", ".join(list(found)[:_MAX_NAMED]) + (" and others" if len(found) > _MAX_NAMED else "")
    return [
        f"In {names}, {' or '.join(map(str, codes))} lies far from all other values, and was analysed as a "
        f"measurement. If it means missing, add this under {place} and run again: missing_codes: {line}"
    ]
