"""From a cohort to the residuals that a model is fitted to."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from smcca.arrays import Floats, Ints
from smcca.cohort import checks
from smcca.cohort.confounds import Design
from smcca.cohort.deconfound import Diagnostics, fit_regression
from smcca.cohort.kernels import any_observed
from smcca.cohort.meeting import Unmet
from smcca.cohort.rank_normal import apply_maps, fit_maps
from smcca.cohort.records import Aligned, Block
from smcca.cohort.redundancy import without_redundancy
from smcca.cohort.residuals import Residuals
from smcca.cohort.screening import MIN_VARYING, Screen, barely_varying, screened_out
from smcca.cohort.steps import BlockSteps, Steps
from smcca.cohort.terms import limits_of
from smcca.cohort.wide import Reduction, reduced
from smcca.limits import check_limit
from smcca.threads import own_threads

_DETERMINED = 1e-9  # the share of a variable's variance below which the confounds explain it wholly

Dropped = tuple[tuple[str, Hashable, str], ...]  # block, variable, reason
_Reasons = dict[tuple[int, int], str]  # by block and column


@dataclass(frozen=True)
class Counts:
    """The flow of participants. Each exclusion counts only those whom no earlier one removed."""

    enrolled: int
    no_block: int
    missing_confound: int
    incomplete_blocks: int  # removed by rows="complete-blocks"
    analysed: int
    overlap: int
    no_weight: int = 0  # with a weight of 0, or none; they go after those with no block


@dataclass(frozen=True)
class Recipe:
    """How a model wants a cohort prepared."""

    rows: str = "all"
    rank_normal: bool | Collection[str] = False
    screen: Screen | None = None
    keep_missing_confounds: bool = False
    in_units: bool = False  # the model works in the variables' own units
    pool: bool = False  # the method treats absent blocks and scattered cells alike
    keep_gappy_totals: bool = False  # keep, with a warning, a total whose gaps differ from its items'
    reduction: Reduction | None = None


@dataclass(frozen=True)
class Prepared:
    cohort: Aligned  # the participants analysed; the residuals' rows are positions in it
    rows: Ints  # their positions in the cohort that was given
    design: Floats  # (analysed, q) standardised confounds, the first constant; 0 where one is missing
    residuals: Residuals  # on the axes
    variables: Residuals  # before any block was reduced, or any redundant variable set aside
    observed: Floats  # (p,) how many have each variable
    steps: Steps
    dropped: Dropped
    counts: Counts
    reduced: dict[int, int]  # the wide blocks, and how many components each keeps at most

    @cached_property
    def unmet(self) -> Unmet:
        return Unmet.of(self.residuals)

    def unmet_names(self) -> tuple[list[tuple[Any, Any]], list[tuple[Any, Any]]]:
        """The pairs of blocks, and of other variables, that are never observed together, or hardly ever."""
        blocks, layout = self.steps.blocks, self.residuals.layout
        pairs = layout.variable_of_axis()[self.unmet.axes].tolist() if len(self.unmet.axes) else []
        variables = self.steps.variables() if pairs else []
        return (
            [(blocks[a].name, blocks[b].name) for a, b in self.unmet.blocks],
            [(variables[a][1], variables[b][1]) for a, b in pairs],
        )


def prepare(cohort: Aligned, recipe: Recipe | None = None, resampled: bool = False) -> Prepared:
    """Select participants, screen variables, transform, deconfound, scale, and find the axes.

    `resampled` marks a fold or draw of a cohort that passed whole. There, a variable that the confounds or
    the other side happen to determine is set aside, where in the whole cohort it is refused.
    """
    recipe = recipe or Recipe()
    checks.one_of("rows", recipe.rows, ("all", "complete-blocks"))
    ranked = _ranked_blocks(cohort, recipe.rank_normal)
    if not resampled:  # a part of a cohort may lack a block whose variables were all dropped
        for name in ranked:
            checks.one_of("A block in rank_normal", name, [block.name for block in cohort.blocks])
        checks.no_shared_variable(cohort)
    reasons: _Reasons = {}
    while True:
        kept = [
            np.delete(np.arange(len(block.columns)), [j for a, j in reasons if a == b])
            for b, block in enumerate(cohort.blocks)
        ]
        checks.every_side_has_variables(cohort, kept, reasons)
        analysed, positions, counts = _select(cohort, kept, recipe)
        used = [b for b, columns in enumerate(kept) if columns.size]
        checks.sides_meet(analysed, counts.missing_confound)
        kept = [kept[b] for b in used]
        _plan(analysed, kept, recipe, complete=True)
        found = {
            (b, j): reason
            for b, block, columns in zip(used, analysed.blocks, kept, strict=True)
            for j, reason in _screen(analysed, block, columns, recipe.screen).items()
        }
        if not found:
            with own_threads():
                steps, design, variables, diagnostics = _fit_steps(analysed, kept, ranked, recipe)
            column = np.concatenate(kept)
            degenerate = _determined(steps, design, diagnostics, resampled)
            found = {(used[variables.block[i]], int(column[i])): why for i, why in degenerate}
        if not found:
            break
        reasons |= found
    plan = _plan(analysed, kept, recipe, variables.is_complete)
    data = reduced(variables, plan, recipe.reduction.fill) if plan and recipe.reduction else variables
    data = without_redundancy(data, design, steps, plan, resampled, recipe.keep_gappy_totals)
    blocks = cohort.blocks
    dropped = tuple((blocks[b].name, blocks[b].columns[j], why) for (b, j), why in sorted(reasons.items()))
    return Prepared(
        analysed, positions, design, data, variables, diagnostics.observed, steps, dropped, counts, plan
    )


def dropped_table(dropped: Dropped) -> pd.DataFrame:
    return pd.DataFrame(list(dropped), columns=["block", "variable", "reason"])


def _ranked_blocks(cohort: Aligned, rank_normal: bool | Collection[str]) -> set[str]:
    if isinstance(rank_normal, bool | np.bool_):
        return {block.name for block in cohort.blocks if rank_normal}
    return {rank_normal} if isinstance(rank_normal, str) else set(rank_normal)


def _select(cohort: Aligned, kept: list[Ints], recipe: Recipe) -> tuple[Aligned, Ints, Counts]:
    blocks = tuple(
        block
        if len(columns) == len(block.columns)
        else replace(
            block, source=np.where(any_observed(block.values, block.source, columns), block.source, -1)
        )
        for block, columns in zip(cohort.blocks, kept, strict=True)
        if columns.size
    )
    cohort = replace(cohort, blocks=blocks)
    present = cohort.present()
    stages = [present.any(axis=1)]
    stages.append(stages[-1] & (cohort.weights is None or cohort.weights > 0))
    stages.append(stages[-1] & (cohort.confounds.complete() | recipe.keep_missing_confounds))
    stages.append(stages[-1] & (present.all(axis=1) | (recipe.rows == "all")))
    positions = np.flatnonzero(stages[-1])
    analysed = cohort if stages[-1].all() else cohort.take(positions)
    left = [len(cohort), *(int(stage.sum()) for stage in stages)]
    no_block, no_weight, no_confound, incomplete = (int(lost) for lost in -np.diff(left))
    overlap = int(analysed.in_overlap().sum())
    return (
        analysed,
        positions,
        Counts(left[0], no_block, no_confound, incomplete, left[-1], overlap, no_weight),
    )


def _plan(cohort: Aligned, kept: list[Ints], recipe: Recipe, complete: bool) -> dict[int, int]:
    """The wide blocks and their components. What would still be too wide is refused."""
    widths, side = np.array([len(columns) for columns in kept]), np.array([b.side for b in cohort.blocks])
    rows = cohort.present().sum(axis=0)
    plan = recipe.reduction.plan(rows, widths, side, complete) if recipe.reduction else {}
    check_limit("dimensions", sum(plan.get(b, width) for b, width in enumerate(widths.tolist())))
    return plan


def _screen(cohort: Aligned, block: Block, columns: Ints, screen: Screen | None) -> dict[int, str]:
    least = MIN_VARYING if len(cohort.sides) > 1 else 1
    reasons = barely_varying(block, columns, np.flatnonzero(cohort.in_overlap()), least)
    return reasons if reasons or screen is None else screened_out(block, columns, screen)


def _fit_steps(
    cohort: Aligned, kept: list[Ints], ranked: set[str], recipe: Recipe
) -> tuple[Steps, Floats, Residuals, Diagnostics]:
    weights = cohort.effective_weights()
    blocks, selection = [], []
    for block, columns in zip(cohort.blocks, kept, strict=True):
        maps = None if block.maps is None else tuple(block.maps[j] for j in columns)
        if block.name in ranked:  # a Cohort may have transformed some columns already
            left = columns if maps is None else columns[[each is None for each in maps]]
            new = fit_maps(block, left, weights)
            block, waiting = apply_maps(block, left, new), iter(new)
            maps = new if maps is None else tuple(each or next(waiting) for each in maps)
        limits = limits_of(cohort.confounds, block.source >= 0)
        blocks.append(BlockSteps(block.name, block.side, block.columns, columns, maps, block.codings, limits))
        selection.append((block, columns))
    design, matrix = Design.fit(cohort.confounds)
    gaps = design.gaps(cohort.confounds)
    # A confound that some lack is left to the likelihood: regressing on it here would leave them unadjusted.
    known = np.count_nonzero(~gaps.any(axis=0))
    patterns, regression, diagnostics = fit_regression(selection, matrix[:, :known], weights, recipe.pool)
    regression = replace(regression, effects=np.pad(regression.effects, ((0, gaps.shape[1] - known), (0, 0))))
    steps = Steps(tuple(blocks), design, regression, recipe.keep_missing_confounds)
    layout = replace(steps.layout(), units=regression.scale if recipe.in_units else None)
    with_gaps = matrix if known == gaps.shape[1] else np.where(gaps, np.nan, matrix)
    return steps, matrix, Residuals(patterns, layout, cohort.present(), with_gaps, weights), diagnostics


def _determined(
    steps: Steps, design: Floats, diagnostics: Diagnostics, resampled: bool
) -> list[tuple[int, str]]:
    """Variables, by position, with nothing left once the confounds are known."""
    found = []
    for i in np.flatnonzero(diagnostics.unexplained < _DETERMINED):
        if diagnostics.observed[i] <= design.shape[1] + 1:
            found.append((int(i), "has no more values than there are confounds"))
        elif resampled:
            found.append((int(i), "determined by the confounds"))
        else:
            raise checks.is_confound(*steps.variables()[i])
    return found
