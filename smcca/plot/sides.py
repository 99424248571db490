"""The analysis that a plot is given, and its sides."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, TypeVar

from smcca.arrays import Ints
from smcca.cohort.checks import one_of
from smcca.errors import DataError

T = TypeVar("T")

_FEWEST = 20


def checked(analysis: T, needs: str = "loadings") -> T:
    if not hasattr(type(analysis), needs) or not hasattr(analysis, "cohort"):
        raise DataError(f"This plot needs the result of smcca.analyse, not a {type(analysis).__name__}.")
    return analysis


def side_title(analysis: Any, side: int) -> str:
    """Such as "X: Diet" or, for a side of several blocks, "X". A multiset model's side is a block."""
    solution = analysis.model.solution
    name, blocks = solution.sides[side], [b.name for b in solution.scorer.steps.blocks if b.side == side]
    if len(blocks) > 1:
        return name
    return f"{name}: " * (blocks[0] != name) + analysis.cohort.block_label(blocks[0])


def two_sides(
    analysis: Any, sides: Sequence[str] | None, mode: int, met: Ints | None = None
) -> tuple[int, int]:
    """The positions of these sides; by default, of the two whose scores correlate most.

    `met` counts the participants with each two sides, so that a pair which hardly meets is passed over.
    """
    solution = analysis.model.solution
    if sides is None:
        correlations = solution.modes.pair_correlations[mode - 1] - (
            0 if met is None else 2 * (met < _FEWEST)
        )
        return max(combinations(range(len(solution.sides)), 2), key=lambda pair: correlations[pair])
    if isinstance(sides, str) or len(sides) != 2 or sides[0] == sides[1]:
        raise DataError(f"sides is {sides!r}, but must name two sides, such as {solution.sides[:2]}.")
    for name in sides:
        one_of("A side", name, solution.sides)
    return solution.sides.index(sides[0]), solution.sides.index(sides[1])
