"""Spot codes for "missing", such as -999 or a 9 on a scale of 0 to 3, that a params file has not declared.

A value is suspect if it is one of the customary codes, only such codes lie beyond it, and a gap parts it from
the other values which their own tail does not explain. Evidence is roughly -log(chance of such a gap).
"""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from smcca.arrays import Floats
from smcca.errors import DataError
from smcca.words import series

_RUNS = [int(str(digit) * length) for digit in (5, 6, 7, 8, 9) for length in range(2, 8)]
_NINES = [10**length - last for length in range(2, 8) for last in (2, 3, 4)] + [99.9, 99.99, 999.9, 9999.9]
_CODES: list[float] = [sign * code for code in [7, 8, 9, *_RUNS, *_NINES] for sign in (1, -1)]
_CODES += [-1, -2, -3, -4, -5, -6, -9.9, -9.99, -121, -818]
CODES = {stored: code for code in _CODES for stored in (code, float(np.float32(code)))}
_ENOUGH = 5  # evidence; it rises with the number of columns that end nearby by chance
_ITEMS_OF_A_SCALE = 3  # columns that end alike and have the same suspect, which is evidence enough


class _Suspect(NamedTuple):
    codes: list[float]
    edge: float  # the nearest of the other values
    evidence: float


@dataclass
class Suspects:
    """Collects a whole study's suspects, so that a run stops only once."""

    _found: dict[str, list[_Suspect]] = field(default_factory=dict)
    _ends: list[float] = field(default_factory=list)  # columns' extremes that are whole numbers but no code

    def look(self, name: str, values: Floats, real: Collection[float] = ()) -> None:
        """Examine one column, apart from the values that are declared `real`."""
        low, high = extremes(values).tolist()
        self._ends.extend([end for end in (low, high) if end not in CODES and end % 1 == 0 and abs(end) > 3])
        if low not in CODES and high not in CODES:
            return
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        for sign in (-1, 1, -1):  # codes at one end widen the range that the other is judged by
            kept = ~np.isin(distinct, [stored for stored, code in CODES.items() if code in real])
            distinct, counts = distinct[kept], counts[kept]
            if found := _at_the_end(distinct[::sign], counts[::sign], sign):
                self._found.setdefault(name, []).append(found)
                real = found.codes if found.evidence >= _ENOUGH else ()

    def codes(self) -> dict[str, list[float]]:
        """Each column's suspects. A code that is suspect on a scale is so on every scale no longer."""
        ends = np.sort(self._ends)
        scales: dict[float, float] = {}
        every = [found for each in self._found.values() for found in each]
        alike = Counter((found.edge, code) for found in every for code in found.codes)
        for found in every:
            code = found.codes[0]
            nearby = np.ptp(np.searchsorted(ends, [code - 2.5 - abs(code) / 10, code + 2.5 + abs(code) / 10]))
            recurs = not nearby and max(alike[found.edge, c] for c in found.codes) >= _ITEMS_OF_A_SCALE
            if recurs or found.evidence >= _ENOUGH + 2 * np.log1p(nearby):
                scales |= {c: max(scales.get(c, -np.inf), np.sign(c) * found.edge) for c in found.codes}
        codes = {
            name: {
                c for found in each for c in found.codes if np.sign(c) * found.edge <= scales.get(c, -np.inf)
            }
            for name, each in self._found.items()
        }
        return {name: sorted(each) for name, each in sorted(codes.items()) if each}

    def refuse(self, missing: Sequence[str] | Mapping, real: Sequence[str] | Mapping) -> None:
        """Stop, with the study's `missing_codes` and `not_missing` as they would have to read."""
        if not (found := self.codes()):
            return
        values = series(sorted({code for codes in found.values() for code in codes}))
        raise DataError(
            f"Values that look like codes for missing ({values}) stand apart from the others in "
            f"{series(found, 12)}. If they mean missing, put this line in the params file, not indented:\n"
            f"missing_codes: {_line(missing, found)}\n"
            f"If they are real values, put this line instead, or divide the columns between the two:\n"
            f"not_missing: {_line(real, found)}"
        )


def extremes(values: Floats) -> Floats:
    """The least and the greatest value, of one column or of each."""
    return np.array([np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)])


def _line(given: Sequence[str] | Mapping, found: Mapping[str, list[float]]) -> str:
    line = dict(given) if isinstance(given, Mapping) else {"*": given} if given else {}
    line |= {name: [*line.get(name, []), *codes] for name, codes in found.items()}
    return json.dumps(line, ensure_ascii=False)


def _at_the_end(values: Floats, counts: np.ndarray, sign: int) -> _Suspect | None:
    """The best supported suspects among the last of these distinct values, which run toward `sign`."""
    found, cut = [], len(values) - 1
    while cut > 0 and values[cut] in CODES and sign * values[cut] > 0:
        if (evidence := _evidence(sign * values, counts, cut, sign)) is not None:
            found.append(_Suspect([CODES[code] for code in values[cut:]], values[cut - 1], evidence))
        cut -= 1
    return max(found, key=lambda each: (each.evidence >= _ENOUGH, len(each.codes)), default=None)


def _evidence(values: Floats, counts: np.ndarray, cut: int, sign: int) -> float | None:
    """How strongly these rising values from `cut` on look like codes; None if they run on from the others."""
    code, edge, ties = values[cut], values[cut - 1], counts[cut:].sum()
    gap, span = code - edge, max(edge - values[0], 1)
    step = edge - values[cut - 2] if cut > 1 else span
    wrong_sign = sign < 0 and edge <= 0
    if wrong_sign and (code >= 7 or (gap > span and counts.sum() >= 20)):
        return np.inf
    if code >= 7 and gap > span * (1 if sign < 0 else 2 if code > 100 else 10):
        return _ENOUGH * ties * (2 if code > 100 or sign < 0 else 1)
    if wrong_sign and span >= 5 * values[-1] and gap <= step:  # such as -1 among counts
        tails_off = cut < len(values) - 1 and counts[cut:].max() < 2 * counts[cut - 1] + _ENOUGH
        return None if tails_off and values[-1] - code == len(values) - 1 - cut else counts[cut:].max()
    days_of_a_week = (values[0], edge, values[-1]) == (0, 5, 7)
    if gap <= max(step, span / 10) or cut == 1 or days_of_a_week or (sign < 0 and code < 7 and edge > 0):
        return None
    # On a scale that ends abruptly, the next two steps would have had about this many participants.
    last = counts[cut - 1] - np.sqrt(counts[cut - 1])
    decay = min(last / counts[cut - 2], 1)
    expected = last * decay * (1 + decay * (gap > 2 * step)) if code < 10 or code > 2 * edge else 0
    return max(expected, ties if gap > 2 * step else 0)
