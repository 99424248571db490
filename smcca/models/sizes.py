"""Whether there are participants and variables enough for the modes asked for."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from smcca.cohort.checks import together
from smcca.cohort.prepare import Prepared
from smcca.display import count_text
from smcca.errors import DataError
from smcca.models.criteria import Criterion


def too_few_rows(candidates: Sequence[Criterion], prepared: Prepared, share: float = 1) -> list[str | None]:
    """For each criterion, why it would fit noise perfectly on this share of the cohort, or None."""
    cohort, data = prepared.cohort, prepared.residuals
    n_confounds = prepared.design.shape[1] - 1
    side_rows, block_rows = together(cohort.has_side()), together(cohort.present())
    side_widths, block_widths = (
        np.bincount(data.side).tolist(),
        np.bincount(data.block, minlength=len(cohort.blocks)),
    )

    def refusal(names: Sequence[str], rows: int, widths: Sequence[int]) -> str | None:
        if share * rows - n_confounds > max(sum(widths), 2):
            return None
        return (
            f"Only {count_text(rows)} participants have both {names[0]} and {names[1]}. "
            f"Less {n_confounds} confounds, that is no more than the {widths[0]:,} + {widths[1]:,} weights "
            "to be fitted, so noise alone would give r = 1. Use fewer variables, "
            "a smaller n_pcs, ridge, or PLS."
        )

    def first_refusal(criterion: Criterion) -> str | None:
        free = criterion.free_dimensions(side_widths)
        reasons = [
            refusal([cohort.sides[a], cohort.sides[b]], side_rows[a, b], [free[a], free[b]])
            for a, b in combinations(range(len(free)), 2)
        ]
        # Weights can gather on any two blocks, so each such pair must have rows enough too.
        reasons += [
            refusal(
                [f"the block {one.name!r}", f"the block {other.name!r}"],
                block_rows[a, b],
                [min(block_widths[a], free[one.side]), min(block_widths[b], free[other.side])],
            )
            for (a, one), (b, other) in combinations(enumerate(cohort.blocks), 2)
            if one.side != other.side and (a, b) not in prepared.unmet.blocks
        ]
        return next(filter(None, reasons), None)

    return [first_refusal(criterion) for criterion in candidates]


def check_modes(asked: int | None, default: int, criterion: Criterion, prepared: Prepared) -> int:
    """The number of modes to fit."""
    dimensions = criterion.dimensions(np.bincount(prepared.residuals.side).tolist())
    freedom = prepared.counts.overlap - prepared.design.shape[1]
    limit = min(*dimensions, freedom)
    if asked is None:
        return min(default, limit)
    if asked > limit:
        sizes = " and ".join(
            f"{p} in {name}" for p, name in zip(dimensions, prepared.cohort.sides, strict=True)
        )
        dropped = f", after {len(prepared.dropped)} were dropped" if prepared.dropped else ""
        raise DataError(
            f"n_components is {asked}, but at most {limit} modes exist: the variables or principal "
            f"components number {sizes}{dropped}, for an overlap of {prepared.counts.overlap:,}. "
            f"Ask for {limit} or fewer."
        )
    return int(asked)
