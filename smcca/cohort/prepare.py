"""From a cohort to the residuals that a model is fitted to, and the steps that repeat it on new data."""

import warnings
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from smcca.arrays import Floats, Ints
from smcca.cohort import checks
from smcca.cohort.confounds import Design
from smcca.cohort.deconfound import Diagnostics, Regression, apply_regression, fit_regression
from smcca.cohort.kernels import any_observed
from smcca.cohort.rank_normal import RankNormal, apply_maps, fit_maps
from smcca.cohort.records import Aligned, Block
from smcca.cohort.redundancy import exact_relations, redundant_member
from smcca.cohort.residuals import Residuals
from smcca.cohort.screening import MIN_VARYING, Screen, barely_varying, screened_out
from smcca.errors import DataError

_DETERMINED = 1e-9  # the share of a variable's variance below which the confounds explain it wholly

Dropped = tuple[tuple[str, Hashable, str], ...]  # block, variable, reason


@dataclass(frozen=True)
class Counts:
    """The flow of participants. Each exclusion counts only those whom no earlier one removed."""

    enrolled: int
    no_block: int
    missing_confound: int
    incomplete_blocks: int  # removed by rows="complete-blocks"
    analysed: int
    overlap: int


@dataclass(frozen=True)
class BlockSteps:
    name: str
    side: int
    columns: tuple[Hashable, ...]  # as given
    kept: Ints  # positions in `columns`
    rank_normal: tuple[RankNormal, ...] | None  # one for each kept column


@dataclass(frozen=True)
class Steps:
    """Everything fitted before the covariance."""

    blocks: tuple[BlockSteps, ...]
    design: Design
    regression: Regression
    keep_missing_confounds: bool

    def variables(self, side: int | None = None) -> list[tuple[str, Hashable]]:
        """(block, column) for each kept variable of one side, or of all."""
        return [(b.name, b.columns[j]) for b in self.blocks if side in (None, b.side) for j in b.kept]

    def apply(self, cohort: Aligned, strict: bool = True) -> Residuals:
        """New data's residuals, matched by name. `strict` refuses a confound level not seen in fitting."""
        confounds = self.design.matching(cohort.confounds)
        usable = confounds.complete() | self.keep_missing_confounds
        selection = []
        for steps, block in zip(self.blocks, _matching_blocks(self.blocks, cohort), strict=True):
            if block is None:
                absent = np.full(len(cohort), -1)
                selection.append((Block(steps.name, steps.side, (), np.empty((0, 0)), absent), steps.kept))
                continue
            columns = _matching_columns(steps, block)
            source = np.where(usable & any_observed(block.values, block.source, columns), block.source, -1)
            block = replace(block, source=source)
            if steps.rank_normal is not None:
                block = apply_maps(block, columns, steps.rank_normal)
            selection.append((block, columns))
        usable &= np.any([block.source >= 0 for block, _ in selection], axis=0)
        confounds = replace(confounds, values=np.where(usable[:, None], confounds.values, np.nan))
        patterns = apply_regression(selection, self.design.matrix(confounds, strict), self.regression)
        return Residuals(patterns, *_memberships(self.blocks))


@dataclass(frozen=True)
class Prepared:
    cohort: Aligned  # the participants analysed; the residuals' rows are positions in it
    rows: Ints  # their positions in the cohort that was given
    design: Floats  # (analysed, q) orthonormal confounds, the first constant
    residuals: Residuals
    steps: Steps
    dropped: Dropped
    counts: Counts


def prepare(
    cohort: Aligned,
    rows: str = "all",
    rank_normal: bool | Collection[str] = False,
    screen: Screen | None = None,
    missing_confounds: str = "drop",
    resampled: bool = False,
    keep_gappy_totals: bool = False,
) -> Prepared:
    """Select participants, screen variables, transform, deconfound and scale.

    `resampled` marks a fold or draw of a cohort that passed whole. There, a variable that the confounds or
    the other side happen to determine is dropped, where in the whole cohort it is refused.
    `keep_gappy_totals` keeps, with a warning, a total whose gaps differ from its items'.
    """
    checks.one_of("rows", rows, ("all", "complete-blocks"))
    checks.one_of("missing_confounds", missing_confounds, ("drop", "keep"))
    ranked = _ranked_blocks(cohort, rank_normal)
    if not resampled:  # a part of a cohort may lack a block whose variables were all dropped
        for name in ranked:
            checks.one_of("A block in rank_normal", name, [block.name for block in cohort.blocks])
        checks.no_shared_variable(cohort)
    reasons: dict[tuple[int, int], str] = {}
    while True:
        kept = [
            np.array([j for j in range(len(block.columns)) if (b, j) not in reasons], dtype=np.intp)
            for b, block in enumerate(cohort.blocks)
        ]
        checks.every_side_has_variables(cohort, kept, reasons)
        analysed, positions, counts = _select(cohort, kept, rows, missing_confounds)
        used = [b for b, columns in enumerate(kept) if columns.size]
        checks.blocks_meet(analysed, counts.missing_confound)
        found = {
            (b, j): reason
            for b, block in zip(used, analysed.blocks, strict=True)
            for j, reason in _screen(analysed, block, kept[b], screen).items()
        }
        if not found:
            steps, design, residuals, diagnostics = _fit_steps(
                analysed, [kept[b] for b in used], ranked, missing_confounds == "keep"
            )
            origin = [(b, int(j)) for b in used for j in kept[b]]
            degenerate = _determined(steps, design, diagnostics, resampled) or _redundant(
                steps, design, residuals, resampled, keep_gappy_totals
            )
            found = {origin[i]: why for i, why in degenerate}
        if not found:
            blocks = cohort.blocks
            dropped = tuple(
                (blocks[b].name, blocks[b].columns[j], why) for (b, j), why in sorted(reasons.items())
            )
            return Prepared(analysed, positions, design, residuals, steps, dropped, counts)
        reasons |= found


def dropped_table(dropped: Dropped) -> pd.DataFrame:
    return pd.DataFrame(list(dropped), columns=["block", "variable", "reason"])


def _ranked_blocks(cohort: Aligned, rank_normal: bool | Collection[str]) -> set[str]:
    if isinstance(rank_normal, bool | np.bool_):
        return {block.name for block in cohort.blocks if rank_normal}
    return {rank_normal} if isinstance(rank_normal, str) else set(rank_normal)


def _select(
    cohort: Aligned, kept: list[Ints], rows: str, missing_confounds: str
) -> tuple[Aligned, Ints, Counts]:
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
    stages.append(stages[-1] & (cohort.confounds.complete() | (missing_confounds == "keep")))
    stages.append(stages[-1] & (present.all(axis=1) | (rows == "all")))
    positions = np.flatnonzero(stages[-1])
    analysed = cohort if stages[-1].all() else cohort.take(positions)
    left = [len(cohort), *(int(stage.sum()) for stage in stages)]
    no_block, no_confound, incomplete = (int(lost) for lost in -np.diff(left))
    counts = Counts(left[0], no_block, no_confound, incomplete, left[-1], int(analysed.in_overlap().sum()))
    return analysed, positions, counts


def _screen(cohort: Aligned, block: Block, columns: Ints, screen: Screen | None) -> dict[int, str]:
    least = MIN_VARYING if len(cohort.sides) > 1 else 1
    reasons = barely_varying(block, columns, np.flatnonzero(cohort.in_overlap()), least)
    return reasons if reasons or screen is None else screened_out(block, columns, screen)


def _fit_steps(
    cohort: Aligned, kept: list[Ints], ranked: set[str], keep_missing_confounds: bool
) -> tuple[Steps, Floats, Residuals, Diagnostics]:
    blocks, selection = [], []
    for block, columns in zip(cohort.blocks, kept, strict=True):
        maps = fit_maps(block, columns) if block.name in ranked else None
        blocks.append(BlockSteps(block.name, block.side, block.columns, columns, maps))
        selection.append((block if maps is None else apply_maps(block, columns, maps), columns))
    design = Design.fit(cohort.confounds)
    matrix = design.matrix(cohort.confounds)
    patterns, regression, diagnostics = fit_regression(selection, matrix)
    steps = Steps(tuple(blocks), design, regression, keep_missing_confounds)
    return steps, matrix, Residuals(patterns, *_memberships(steps.blocks)), diagnostics


def _memberships(blocks: tuple[BlockSteps, ...]) -> tuple[Ints, Ints]:
    widths = [len(block.kept) for block in blocks]
    return np.repeat(np.arange(len(blocks)), widths), np.repeat([block.side for block in blocks], widths)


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


def _redundant(
    steps: Steps, design: Floats, data: Residuals, resampled: bool, keep_gappy_totals: bool
) -> list[tuple[int, str]]:
    """Variables, by position, with nothing left once the others are known."""
    variables = steps.variables()
    found, kept = [], []
    for members, coefficients in exact_relations(data, design):
        if np.ptp(data.side[members]) and not resampled:
            raise checks.on_two_sides([variables[i] for i in members])
        gone = redundant_member(data, members, coefficients)
        others = checks.listing([str(variables[i][1]) for i in members if i != gone])
        if len(members) == 2:
            found.append((gone, f"duplicates {others}"))
        elif keep_gappy_totals and np.isnan(data.dense(members)[1]).any():
            kept.append(f"{variables[gone][1]} is a linear combination of {others}")
        else:
            found.append((gone, f"is a linear combination of {others}"))
    if kept and not found and not resampled:
        warnings.warn(
            f"{'; '.join(kept)}. Their gaps differ, so filling them with means breaks the relation, and "
            "mean+em keeps them all, as its authors' code does. That can make a spurious mode: remove one "
            "of them, or use another method.",
            stacklevel=2,
        )
    return found


def _matching_blocks(fitted: tuple[BlockSteps, ...], cohort: Aligned) -> list[Block | None]:
    """For each fitted block, the new one of its name; or its side's only one, if that holds its columns."""
    matches: list[Block | None] = []
    for steps in fitted:
        given = [block for block in cohort.blocks if block.side == steps.side]
        names = [other.name for other in fitted if other.side == steps.side]
        match = next((block for block in given if block.name == steps.name), None)
        if match is None and len(given) == 1 and given[0].name not in names:
            holds = any(steps.columns[j] in given[0].columns for j in steps.kept)
            match = given[0] if holds or len(names) == 1 else None
        matches.append(match)
    for side in {block.side for block in cohort.blocks}:
        strangers = [b.name for b in cohort.blocks if b.side == side and not any(b is m for m in matches)]
        lacking = [s.name for s, m in zip(fitted, matches, strict=True) if s.side == side and m is None]
        if strangers and lacking:
            raise DataError(f"The model knows no block {strangers[0]!r}. Is it one of {lacking}?")
    return matches


def _matching_columns(steps: BlockSteps, block: Block) -> Ints:
    if not block.named:
        if len(block.columns) != len(steps.columns):
            raise DataError(
                f"The block {steps.name!r} had {len(steps.columns)} columns in fitting but now has "
                f"{len(block.columns)}. Pass the same columns, or a DataFrame to match them by name."
            )
        return steps.kept
    position = {column: j for j, column in enumerate(block.columns)}
    if lacking := [str(steps.columns[j]) for j in steps.kept if steps.columns[j] not in position]:
        raise DataError(
            f"The block {steps.name!r} lacks the fitted variables {checks.listing(lacking)}. "
            "Rename the columns to match or, if they were not measured, add them as empty columns."
        )
    return np.array([position[steps.columns[j]] for j in steps.kept], dtype=np.intp)
