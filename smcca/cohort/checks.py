"""Refusals of designs that would give a plausible but meaningless number."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from difflib import get_close_matches

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.cohort.records import Aligned
from smcca.errors import DataError

MIN_TOGETHER = 20  # participants whom any two blocks must share, unless that is half the cohort


def listing(names: Sequence[str], most: int = 6) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def one_of(setting: str, value: object, allowed: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in allowed:
        nearest = get_close_matches(str(value), allowed, n=1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise DataError(f"{setting} is {value!r}, but must be one of: {', '.join(allowed)}.{hint}")


def is_confound(block: str, column: Hashable) -> DataError:
    return DataError(
        f"The variable {column!r} of the block {block!r} is also a confound, or is determined by the "
        "confounds, so nothing of it is left after adjusting. Remove it from the block or from the confounds."
    )


def on_two_sides(variables: Sequence[tuple[str, Hashable]]) -> DataError:
    names = listing([f"{column!r} of the block {block!r}" for block, column in variables])
    return DataError(
        f"The same quantity is on both sides, which would give r = 1: {names}. Keep it on one side only."
    )


def no_shared_variable(cohort: Aligned) -> None:
    """Refuse a name with the same values on two sides or in the confounds, before any transform hides it."""
    holders = defaultdict(list)
    for block in cohort.blocks:
        for j, column in enumerate(block.columns if block.named else ()):
            holders[column].append((block, j))
    for name, column in zip(cohort.confounds.names, cohort.confounds.values.T, strict=True):
        for block, j in holders.get(name, ()):
            if _same_values(block.column(j), column):
                raise is_confound(block.name, name)
    for name, ((first, i), *others) in holders.items():
        for block, j in others:
            if block.side != first.side and all(
                _same_values(first.column(i, rows), block.column(j, rows), whole=rows.stop is None)
                for rows in (slice(64), slice(None))
            ):
                raise on_two_sides([(first.name, name), (block.name, name)])


def _same_values(a: Floats, b: Floats, whole: bool = True) -> bool:
    both = ~np.isnan(a) & ~np.isnan(b)
    return bool((a[both] == b[both]).all() and (not whole or len(np.unique(a[both])) > 1))


def every_side_has_variables(cohort: Aligned, kept: list[Ints], reasons: dict[tuple[int, int], str]) -> None:
    for side, name in enumerate(cohort.sides):
        blocks = [b for b, block in enumerate(cohort.blocks) if block.side == side]
        if not blocks:
            raise DataError(f"{name} has no block. Pass an array, a DataFrame or a dict of them.")
        if not any(kept[b].size for b in blocks):
            why = Counter(reason for (b, _), reason in reasons.items() if b in blocks)
            names = listing([repr(cohort.blocks[b].name) for b in blocks])
            summary = "; ".join(f"{count} {reason}" for reason, count in why.most_common(3))
            raise DataError(f"No usable variable is left in {names} ({summary}). Check the columns chosen.")


def together(present: np.ndarray) -> Ints:
    """From (n, k) flags, the (k, k) counts of rows that have both."""
    flags = present.astype(float)
    return (flags.T @ flags).astype(np.intp)


def blocks_meet(cohort: Aligned, missing_confound: int) -> None:
    """Refuse two blocks that hardly anyone has both of: their covariance would be made up."""
    lost = f" ({missing_confound:,} were dropped for a missing confound)" if missing_confound else ""
    if not len(cohort):
        names = listing([repr(block.name) for block in cohort.blocks])
        raise DataError(f"No participant is left to analyse in {names}{lost}. Check the IDs and confounds.")
    counts = together(cohort.present())
    needed = min(MIN_TOGETHER, len(cohort) / 2)
    for a, b in zip(*np.nonzero(np.triu(counts < needed, 1)), strict=True):
        raise DataError(
            f"The blocks {cohort.blocks[a].name!r} and {cohort.blocks[b].name!r} are observed together in "
            f"{counts[a, b]} participants{lost}, too few to say how they are related. "
            "Check their IDs, or leave one of them out."
        )
