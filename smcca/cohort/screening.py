"""Which variables carry too little information to analyse."""

from dataclasses import dataclass

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.cohort.checks import MIN_TOGETHER
from smcca.cohort.pairs import as_pattern, pairwise_correlations
from smcca.cohort.records import Block
from smcca.errors import DataError

# Ten two-person variables per side gave a spurious first mode in 18% of complete data sets.
MIN_VARYING = 5
_GLANCE = 64  # rows that settle the question for most variables


@dataclass(frozen=True)
class Screen:
    """Optional limits on each variable, among those who took part in its block.

    Helmer et al. (2020) used 0.5, 0.9 and 0.98 on UK Biobank.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=500, px=4, py=3, sigma_u=0.5)  # synthetic
    >>> screen = smcca.Screen(max_missing=0.5, max_same=0.9, max_correlation=0.98)
    >>> len(smcca.CCA(1, screen=screen).fit(data.X, data.Y).dropped_)
    0
    """

    max_missing: float | None = None  # the share of its cells that are missing
    max_same: float | None = None  # the share of its values that equal the commonest
    max_correlation: float | None = None  # with another in its block; the less observed of the two goes

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not 0 <= value <= 1:
                raise DataError(f"{name} is a share between 0 and 1, not {value!r}.")


def _off_commonest(column: Floats) -> tuple[int, int]:
    """How many values differ from the commonest, and how many there are."""
    observed = column[~np.isnan(column)]
    return len(observed) - np.unique(observed, return_counts=True)[1].max(initial=0), len(observed)


def barely_varying(block: Block, columns: Ints, rows: Ints, least: int) -> dict[int, str]:
    """The columns that are off their commonest value in fewer than `least` of `rows`, with reasons."""
    rows = rows[block.source[rows] >= 0]
    glance = np.sort(block.values[np.ix_(block.source[rows[:_GLANCE]], columns)], axis=0)
    settled = (glance[1:] > glance[:-1]).sum(axis=0) >= least
    reasons = {}
    for j in columns[~settled]:
        if _off_commonest(block.column(j, rows[: 16 * _GLANCE]))[0] >= least:
            continue
        if _off_commonest(block.column(j, rows))[0] < least:
            varying, observed = _off_commonest(block.column(j))
            rare = f"varies in fewer than {least} participants of the overlap"
            reasons[int(j)] = rare if varying else "constant" if observed else "empty"
    return reasons


def screened_out(block: Block, columns: Ints, screen: Screen) -> dict[int, str]:
    """The columns that fail the optional limits, with reasons."""
    took_part = np.flatnonzero(block.source >= 0)
    reasons = {}
    for j in columns:
        varying, observed = _off_commonest(block.column(j, took_part))
        if screen.max_missing is not None and len(took_part) - observed > screen.max_missing * len(took_part):
            reasons[int(j)] = f"missing in more than {screen.max_missing:.0%} of its block"
        elif screen.max_same is not None and observed - varying >= screen.max_same * observed:
            reasons[int(j)] = f"the same value in at least {screen.max_same:.0%} of participants"
    rest = columns[~np.isin(columns, list(reasons))]
    if screen.max_correlation is not None and rest.size:
        values = block.values[np.ix_(block.source[took_part], rest)]
        standardised = (values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0)
        correlations, together = pairwise_correlations([as_pattern(standardised)], len(rest))
        close = (np.abs(correlations) > screen.max_correlation) & (together >= MIN_TOGETHER)
        kept = np.zeros(len(rest), dtype=bool)
        for i in np.argsort(np.isnan(values).sum(axis=0), kind="stable"):
            if (twins := np.flatnonzero(close[i] & kept)).size:
                twin = block.columns[rest[twins[0]]]
                reasons[int(rest[i])] = f"correlates above {screen.max_correlation:g} with {twin}"
            else:
                kept[i] = True
    return reasons
