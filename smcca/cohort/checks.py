"""Refusals of designs that would give a plausible but meaningless number."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.cohort.records import Aligned
from smcca.display import count_text
from smcca.errors import DataError
from smcca.words import did_you_mean, series

MIN_TOGETHER = 20  # participants whom any two sides must share, unless that is half the cohort


def one_of(setting: str, value: object, allowed: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in allowed:
        hint = did_you_mean(value, allowed)
        raise DataError(f"{setting} is {value!r}, but must be one of: {', '.join(allowed)}.{hint}")


def is_confound(block: str, column: Hashable) -> DataError:
    return DataError(
        f"The variable {column!r} of the block {block!r} is also a confound, or is determined by the "
        "confounds, so nothing of it is left after adjusting. Remove it from the block or from the confounds."
    )


def on_two_sides(variables: Sequence[tuple[str, Hashable]]) -> DataError:
    names = series([f"{column!r} of the block {block!r}" for block, column in variables], 6)
    return DataError(
        f"The same quantity is on both sides, which would give r = 1: {names}. Keep it on one side only."
    )


def no_shared_variable(cohort: Aligned) -> None:
    """Refuse a name with the same values on two sides or in the confounds, before any transform hides it."""
    uses = Counter(cohort.confounds.names)
    for block in cohort.blocks:
        uses.update(block.columns if block.named else ())
    repeated = {name for name, count in uses.items() if count > 1}
    holders = defaultdict(list)
    for block in cohort.blocks:
        for j, column in enumerate(block.columns if block.named and repeated else ()):
            if column in repeated:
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
            names = series([repr(cohort.blocks[b].name) for b in blocks], 6)
            summary = "; ".join(f"{count} {reason}" for reason, count in why.most_common(3))
            raise DataError(f"No usable variable is left in {names} ({summary}). Check the columns chosen.")


def together(present: np.ndarray) -> Ints:
    """From (n, k) flags, the (k, k) counts of rows that have both."""
    flags = present.astype(float)
    return (flags.T @ flags).astype(np.intp)


def sides_meet(cohort: Aligned, missing_confound: int) -> None:
    """Refuse two sides that hardly anyone has both of: their link would be made up."""
    lost = (
        f" ({count_text(missing_confound)} were dropped for a missing confound)" if missing_confound else ""
    )
    if not len(cohort):
        names = series([repr(block.name) for block in cohort.blocks], 6)
        raise DataError(f"No participant is left to analyse in {names}{lost}. Check the IDs and confounds.")
    counts = together(cohort.has_side())
    for pair in np.argwhere(np.triu(counts < min(MIN_TOGETHER, len(cohort) / 2), 1)):
        a, b = (" or ".join(repr(k.name) for k in cohort.blocks if k.side == side) for side in pair)
        raise DataError(
            f"The blocks {a} and {b} are observed together in {count_text(counts[*pair])} participants"
            f"{lost}, too few to say how they are related. Check their IDs, or put them on one side."
        )
