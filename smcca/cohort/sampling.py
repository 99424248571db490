"""How participants were sampled: families or units, sites, strata and weights."""

import numpy as np
import pandas as pd

from smcca.arrays import Floats, Ints
from smcca.cohort.categories import numbers, spelt_levels
from smcca.cohort.records import Block
from smcca.errors import DataError

_FEW_UNITS = 20  # fewer labels than this are too few to be the units of a whole study


def labels_of(what: str, frame: pd.DataFrame, source: Ints) -> pd.Categorical:
    """Each participant's label, as text. `source` is their row of the frame, or -1."""
    codes, levels = spelt_levels(_only_column(what, frame))
    return pd.Categorical.from_codes(np.where(source < 0, -1, codes[source]), levels.rename(None))


def codes_of(frame: pd.DataFrame, source: Ints) -> Ints:
    """A code for each combination of the frame's labels, or -1 for a participant who lacks any of them."""
    codes = np.where(source < 0, -1, 0)
    for _, column in frame.items():
        whole = column.dtype.kind in "iu"  # these need no spelling, and may be as many as the participants
        codes = _crossed(codes, (pd.factorize(column) if whole else spelt_levels(column))[0][source])
    return codes


def _crossed(first: Ints, second: Ints) -> Ints:
    known = (first >= 0) & (second >= 0)
    codes = np.full(len(first), -1)
    codes[known] = pd.factorize(first[known] * (second.max() + 1) + second[known])[0]
    return codes


def units_and_strata(groups: Ints | None, strata: Ints | None) -> tuple[Ints | None, Ints | None]:
    """Codes in order of first member, so that they do not depend on the labels.

    A participant in no group is a group of one, and those in no stratum make one stratum.
    """
    if groups is not None:
        if strata is not None:
            groups = _within_strata(groups, strata + 1)
        groups = pd.factorize(np.where(groups < 0, groups.max() + 1 + np.arange(len(groups)), groups))[0]
    return groups, None if strata is None else pd.factorize(strata)[0]


def _within_strata(groups: Ints, strata: Ints) -> Ints:
    """Nest a few labels that recur in stratum after stratum, as a survey's units 1, 2 and 3 do."""
    nested, known = _crossed(groups, strata), groups >= 0
    spans = np.bincount(groups[known][np.unique(nested[known], return_index=True)[1]]) > 1
    if not spans.any():
        return groups
    if spans[groups[known]].mean() > 0.5 and len(spans) < max(_FEW_UNITS, strata.max()):
        return nested
    raise DataError(
        "Some of the `groups` have members in more than one of the `strata`, but a group is sampled within "
        "one. If groups are numbered afresh in each stratum, give both columns as `groups`. Otherwise put "
        "each group in one stratum."
    )


def weights_of(frame: pd.DataFrame, source: Ints) -> Floats:
    weights = numbers("the weights", _only_column("the weights", frame))
    if (wrong := (weights < 0) | np.isinf(weights)).any():
        raise DataError(
            f"Row {np.argmax(wrong) + 1} of the weights is "
            f"{'negative' if weights[wrong][0] < 0 else 'infinite'}. A weight is a positive number, or 0 or "
            "missing to leave a participant out."
        )
    weights = np.where(source < 0, np.nan, weights[source])
    if not (weights > 0).any():
        raise DataError("No participant has a weight above 0. Check the column that was given as `weights`.")
    return weights


def by_row(block: Block, weights: Floats) -> Floats:
    """The participants' weights for each row of a block's values; 0 for one who did not take part."""
    own, took_part = np.zeros(len(block.values)), block.source >= 0
    own[block.source[took_part]] = np.nan_to_num(weights[took_part])
    return own


def _only_column(what: str, frame: pd.DataFrame) -> pd.Series:
    if frame.shape[1] != 1:
        raise DataError(f"Expected one value per participant in {what}, but it has {frame.shape[1]} columns.")
    return frame.iloc[:, 0]
