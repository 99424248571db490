"""One quantity on two sides, or also among the confounds, where a transform would hide that from a fit."""

from itertools import combinations

import numpy as np
from scipy.stats import spearmanr

from smcca.arrays import Floats, Ints
from smcca.cohort import checks
from smcca.cohort.deconfound import fit_regression
from smcca.cohort.layout import Layout
from smcca.cohort.pairs import as_pattern, pairwise_correlations
from smcca.cohort.records import Aligned, Block
from smcca.cohort.redundancy import exact_relations
from smcca.cohort.residuals import Residuals
from smcca.cohort.screening import MIN_VARYING, barely_varying
from smcca.cohort.term_test import unit_columns

_GLANCE = 200  # rows in which to look for candidates
_MOST_VARIABLES = 1_500  # in a pair of blocks; past this only a copy of the same name is found
_EXACT = 1 - 1e-9


def no_copies(given: Aligned, transformed: set[str]) -> None:
    """In a cohort as given, refuse a copy in any units or a total, which `transformed` blocks would hide."""
    checks.no_shared_variable(given)
    numeric = [j for j, levels in enumerate(given.confounds.levels) if levels is None]
    names = tuple(given.confounds.names[j] for j in numeric)
    confounds = Block("", -1, names, given.confounds.values[:, numeric], np.arange(len(given)))
    for first, second in combinations([*given.blocks, confounds], 2):
        if first.side != second.side and transformed & {first.name, second.name}:
            for i, j in _candidates(first, second):
                if not _same_order(first.column(i), second.column(j)):
                    continue
                if second is confounds:
                    raise checks.is_confound(first.name, first.columns[i])
                raise checks.on_two_sides([(first.name, first.columns[i]), (second.name, second.columns[j])])
    _no_totals(given)


def _no_totals(given: Aligned) -> None:
    """Refuse a variable that is a combination of others, if they are not all on its side."""
    rows = np.flatnonzero(given.in_overlap())
    selection = []
    for block in given.take(rows).blocks:
        columns = np.arange(len(block.columns))
        if len(columns) <= _MOST_VARIABLES and (block.source >= 0).any():
            rare = list(barely_varying(block, columns, np.arange(len(rows)), MIN_VARYING))
            selection += [(block, np.delete(columns, rare))] * (len(rare) < len(columns))
    variables = [(block, block.columns[j]) for block, columns in selection for j in columns]
    side, ones = np.array([block.side for block, _ in variables]), np.ones((len(rows), 1))
    if len(set(side)) < 2 or len(side) > _MOST_VARIABLES:
        return
    present = np.column_stack([block.source >= 0 for block, _ in selection])
    layout = Layout.plain(np.repeat(np.arange(len(selection)), [len(kept) for _, kept in selection]), side)
    data = Residuals(fit_regression(selection, ones, None, pool=True)[0], layout, present, ones)
    for members, _ in exact_relations(data, ones):
        if np.ptp(side[members]):
            raise checks.on_two_sides([(variables[i][0].name, variables[i][1]) for i in members])


def _candidates(first: Block, second: Block) -> Ints:
    """(pairs, 2): the columns of each that correlate perfectly in a few rows."""
    rows = np.flatnonzero((first.source >= 0) & (second.source >= 0))[:_GLANCE]
    p, size = len(first.columns), len(first.columns) + len(second.columns)
    if len(rows) < checks.MIN_TOGETHER or not p < size <= _MOST_VARIABLES:
        return np.empty((0, 2), dtype=np.intp)
    values = np.hstack([block.values[block.source[rows]] for block in (first, second)])
    scaled = np.where(np.isfinite(values), unit_columns(values), np.nan)
    r, together = pairwise_correlations([as_pattern(scaled)], size)
    return np.argwhere(((np.abs(r) > _EXACT) & (together >= checks.MIN_TOGETHER))[:p, p:])


def _same_order(a: Floats, b: Floats) -> bool:
    """Whether two variables rank everyone alike, with enough distinct values for that to be no accident."""
    both = np.isfinite(a) & np.isfinite(b)
    return len(np.unique(a[both])) > 5 and abs(spearmanr(a[both], b[both]).statistic) > _EXACT
