"""The confounds' effects as they may be saved: without any that rests on fewer than five participants.

The effect of a site on a variable that one person there has is that person's value.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from smcca.arrays import Bools, Floats, Ints
from smcca.cohort.confounds import Confounds
from smcca.cohort.deconfound import Regression
from smcca.cohort.patterns import members, pattern_codes
from smcca.cohort.records import Aligned, Block
from smcca.cohort.steps import Steps
from smcca.cohort.terms import Categories, Indicators, Product
from smcca.display import SMALLEST_COUNT

_GLANCE = 64  # rows that settle most questions


def shareable(steps: Steps, cohort: Aligned) -> Steps | None:
    """The steps fitted to this cohort, with each such effect made average; None if there is none."""
    cohort = cohort.take(np.flatnonzero(cohort.confounds.complete()))
    cells = list(_cells(cohort.confounds))
    rare = [_too_few(block, own.kept, cells) for block, own in zip(cohort.blocks, steps.blocks, strict=True)]
    if not any(flags.any() for flags in rare):
        return None
    centre, (slopes, intercept) = steps.design.centre, effects_by_column(steps)
    columns = replace(steps.design, rotation=np.eye(len(centre))).matrix(cohort.confounds)[:, 1:]
    start = 0
    for block, flags in zip(cohort.blocks, rare, strict=True):
        for alike in members(pattern_codes([np.ones(flags.shape[1], dtype=bool), *flags])):
            rows = block.source >= 0
            for i in np.flatnonzero(flags[:, alike[0]]):
                rows[cells[i]] = False
            at = start + alike
            told = _told_apart(columns[rows], slopes[:, at])
            if rows.sum() >= SMALLEST_COUNT:
                intercept[at] += columns[rows].mean(axis=0) @ (slopes[:, at] - told)
            slopes[:, at] = told
        start += flags.shape[1]
    hidden = _with_effects(steps, centre, slopes, intercept)
    levels = zip(cohort.confounds.levels, cohort.confounds.values.T, strict=True)
    counts = [
        None
        if named is None
        else dict(zip(named, np.bincount(column.astype(int), minlength=len(named)), strict=True))
        for named, column in levels
    ]
    return without_rare_levels(hidden, counts)


def effects_by_column(steps: Steps) -> tuple[Floats, Floats]:
    """The (columns, p) slopes on the centred confound columns, and the (p,) intercepts."""
    regression = steps.regression
    return steps.design.rotation @ regression.effects[1:], regression.shift + regression.effects[0]


def _with_effects(steps: Steps, centre: Floats, slopes: Floats, intercept: Floats) -> Steps:
    return replace(
        steps,
        design=replace(steps.design, centre=centre, rotation=np.eye(len(centre))),
        regression=Regression(intercept, np.pad(slopes, ((1, 0), (0, 0))), steps.regression.scale),
    )


def without_rare_levels(steps: Steps, counts: list[dict[str, float] | None]) -> Steps:
    """The steps without the text confounds' rare levels, which then get the mean effect of the others."""
    centre, (slopes, intercept) = steps.design.centre.copy(), effects_by_column(steps)
    kept, levels, start = np.ones(len(centre), dtype=bool), [], 0
    for named, count in zip(steps.design.levels, counts, strict=True):
        own = slice(start, start := start + (1 if named is None else len(named)))
        if named is not None and count is not None:
            kept[own] = [round(count[level]) >= SMALLEST_COUNT for level in named]
            shares = centre[own] * kept[own] if kept[own].any() else centre[own]
            average = shares @ slopes[own] / shares.sum()
            intercept += average - centre[own] @ slopes[own]
            slopes[own], centre[own] = slopes[own] - average, 0
            named = tuple(level for level, stays in zip(named, kept[own], strict=True) if stays)
        levels.append(named)
    centre[~slopes.any(axis=1)] = 0  # the mean of a rare flag is its count
    steps = replace(steps, design=replace(steps.design, levels=tuple(levels)))
    return _with_effects(steps, centre[kept], slopes[kept], intercept)


def _cells(confounds: Confounds) -> Iterator[Ints]:
    """The rows of each set of participants that can have an effect of its own."""
    common = {term.name: term.values for term in confounds.terms if isinstance(term, Categories)}
    codes = {}
    for name, levels, column in zip(confounds.names, confounds.levels, confounds.values.T, strict=True):
        if levels is not None:
            codes[name] = column
        elif name in common:
            codes[name] = np.where(np.isin(column, common[name]), column, np.inf)
        elif len(np.unique(column[:_GLANCE])) <= _GLANCE / 2 and len(column):
            values, counts = np.unique(column, return_counts=True)
            codes[name] = column == values[np.argmax(counts)]
    codes = {name: np.unique(column, return_inverse=True)[1] for name, column in codes.items()}
    crossed = [
        codes[term.first.name] * len(confounds.values) + codes[term.second.name]
        for term in confounds.terms
        if isinstance(term, Product) and isinstance(term.first, Indicators)
    ]
    for code in (*codes.values(), *crossed):
        order = np.argsort(code, kind="stable")
        yield from np.split(order, np.flatnonzero(np.diff(code[order])) + 1)


def _too_few(block: Block, columns: Ints, cells: list[Ints]) -> Bools:
    """(cells, columns): where under five participants of a cell have a variable."""
    few = np.zeros((len(cells), len(columns)), dtype=bool)
    for flags, cell in zip(few, cells, strict=True):
        rows = block.source[cell][block.source[cell] >= 0]
        flags[:] = True
        for part in (rows[:16], rows):
            flags[flags] = (
                np.isfinite(block.values[np.ix_(part, columns[flags])]).sum(axis=0) < SMALLEST_COUNT
            )
        if (
            len(rows) < 2 * SMALLEST_COUNT
        ):  # treated alike, or each variable's gaps would need their own solution
            flags[:] = flags.any()
    return few


def _told_apart(columns: Floats, slopes: Floats) -> Floats:
    """The smallest standardised slopes that give these rows the same differences."""
    if len(columns) < SMALLEST_COUNT:
        return np.zeros_like(slopes)
    varies = np.ptp(columns, axis=0) > 0
    centred = columns[:, varies] - columns[:, varies].mean(axis=0)
    length = np.linalg.norm(centred, axis=0)[:, None]
    squares, axes = np.linalg.eigh(centred.T @ centred / length / length.T)
    axes = axes[:, squares > 1e-12]
    told = np.zeros_like(slopes)
    told[varies] = axes @ (axes.T @ (slopes[varies] * length)) / length
    return told
