"""What is fitted to a cohort before its covariance, and how new data is put through it."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from smcca.arrays import Ints
from smcca.cohort.confounds import Design
from smcca.cohort.deconfound import Regression, apply_regression
from smcca.cohort.kernels import any_observed
from smcca.cohort.layout import Layout
from smcca.cohort.rank_normal import RankNormal, apply_maps
from smcca.cohort.records import Aligned, Block
from smcca.cohort.residuals import Residuals
from smcca.errors import DataError
from smcca.words import series


@dataclass(frozen=True)
class BlockSteps:
    name: str
    side: int
    columns: tuple[Hashable, ...]  # as given
    kept: Ints  # positions in `columns`
    rank_normal: tuple[RankNormal | None, ...] | None  # for each kept column

    def variables(self) -> list[tuple[str, Hashable]]:
        return [(self.name, self.columns[j]) for j in self.kept.tolist()]


@dataclass(frozen=True)
class Steps:
    """Everything fitted before the covariance."""

    blocks: tuple[BlockSteps, ...]
    design: Design
    regression: Regression
    keep_missing_confounds: bool

    def variables(self, side: int | None = None) -> list[tuple[str, Hashable]]:
        """(block, column) for each kept variable of one side, or of all."""
        return [pair for block in self.blocks if side in (None, block.side) for pair in block.variables()]

    def layout(self) -> Layout:
        widths = [len(block.kept) for block in self.blocks]
        sides = np.repeat([block.side for block in self.blocks], widths)
        return Layout.plain(np.repeat(np.arange(len(widths)), widths), sides)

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
            if steps.rank_normal is not None and block.maps is None:
                block = apply_maps(block, columns, steps.rank_normal)
            selection.append((block, columns))
        present = np.array([block.source >= 0 for block, _ in selection]).T
        usable &= present.any(axis=1)
        confounds = replace(confounds, values=np.where(usable[:, None], confounds.values, np.nan))
        patterns = apply_regression(selection, self.design.matrix(confounds, strict), self.regression)
        return Residuals(patterns, self.layout(), present, np.ones((len(cohort), 1)), cohort.weights)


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
    if block.columns is steps.columns:
        return steps.kept
    position = {column: j for j, column in enumerate(block.columns)}
    if lacking := [str(steps.columns[j]) for j in steps.kept if steps.columns[j] not in position]:
        raise DataError(
            f"The block {steps.name!r} lacks the fitted variables {series(lacking, 6)}. "
            "Rename the columns to match or, if they were not measured, add them as empty columns."
        )
    return np.array([position[steps.columns[j]] for j in steps.kept], dtype=np.intp)
