"""What is fitted to a cohort before its covariance, and how new data is put through it."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.cohort.adjustment import SITE, with_sites
from smcca.cohort.align import block_title
from smcca.cohort.categories import Coding, coded
from smcca.cohort.confounds import Confounds, Design
from smcca.cohort.deconfound import Regression, apply_regression
from smcca.cohort.kernels import any_observed
from smcca.cohort.layout import Layout
from smcca.cohort.new_levels import FEWEST, centre_within, new_levels
from smcca.cohort.rank_normal import RankNormal, apply_maps
from smcca.cohort.records import Aligned, Block
from smcca.cohort.residuals import Residuals
from smcca.cohort.terms import Limits, held_within
from smcca.display import SMALLEST_COUNT
from smcca.errors import DataError
from smcca.words import series


@dataclass(frozen=True)
class BlockSteps:
    name: str
    side: int
    columns: tuple[Hashable, ...]  # as given
    kept: Ints  # positions in `columns`
    rank_normal: tuple[RankNormal | None, ...] | None  # for each kept column
    codings: tuple[Coding, ...] = ()
    limits: Limits = ()  # of the confounds, among those who had this block

    def variables(self) -> list[tuple[str, Hashable]]:
        return [(self.name, self.columns[j]) for j in self.kept.tolist()]

    def conformed(self, block: Block) -> tuple[Block, Ints]:
        """A block as this one was coded and transformed, and where the kept columns are in it."""
        own = block.maps is not None and block.columns is self.columns and self.rank_normal
        if own and block.maps and all(block.maps[j] is each for j, each in zip(self.kept, own, strict=True)):
            return block, self.kept  # it is of the cohort that was fitted
        if block.table is not None and (block.maps is not None or block.codings != self.codings):
            fitted = block.table.columns.isin([*self.columns, *(coding.variable for coding in self.codings)])
            table = block.table.loc[:, fitted] if block.named and not fitted.all() else block.table
            names, values = coded(block_title(block.name), table, self.codings)
            block = replace(block, columns=names, values=values, maps=None, codings=self.codings)
        columns = _matching_columns(self, block)
        if self.rank_normal is not None and block.maps is None:
            block = apply_maps(block, columns, self.rank_normal)
        return block, columns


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

    def confounds_of(self, cohort: Aligned) -> Confounds:
        """The confounds that were fitted, in their order, with the sites if they were among them."""
        if SITE in self.design.names:
            cohort = with_sites(cohort)
            if SITE not in cohort.confounds.names:
                raise DataError(
                    "The model was adjusted for sites. Give each participant's in `sites`; they may be new "
                    "ones."
                )
        return self.design.matching(cohort.confounds)

    def warn_of_new_levels(self, cohort: Aligned) -> None:
        """A new site is expected; a new level of another text confound may be a change of spelling."""
        text = {name for name, levels in zip(self.design.names, self.design.levels, strict=True) if levels}
        for name, codes in new_levels(self.design, self.confounds_of(cohort)):
            if name in text - {SITE} and np.bincount(codes[codes >= 0]).max() >= SMALLEST_COUNT:
                warnings.warn(
                    f"The confound {name!r} has a level that the model never saw. Its participants are "
                    f"centred on their own mean, or count as average if under {FEWEST}. Check that it is "
                    "spelt as in fitting.",
                    stacklevel=4,
                )

    def apply(self, cohort: Aligned) -> Residuals:
        """New data's residuals, matched by name. A new level, such as a site, is centred on its mean."""
        confounds = self.confounds_of(cohort)
        usable = confounds.complete() | self.keep_missing_confounds
        selection = []
        for steps, block in zip(self.blocks, _matching_blocks(self.blocks, cohort), strict=True):
            if block is None:
                absent = np.full(len(cohort), -1)
                selection.append((Block(steps.name, steps.side, (), np.empty((0, 0)), absent), steps.kept))
                continue
            block, columns = steps.conformed(block)
            source = np.where(usable & any_observed(block.values, block.source, columns), block.source, -1)
            selection.append((replace(block, source=source), columns))
        present = np.array([block.source >= 0 for block, _ in selection]).T
        usable &= present.any(axis=1)
        confounds = replace(confounds, values=np.where(usable[:, None], confounds.values, np.nan))
        patterns = apply_regression(selection, *self._by_limits(confounds))
        for _, codes in new_levels(self.design, confounds):
            centre_within(patterns, codes, len(self.regression.scale))
        return Residuals(patterns, self.layout(), present, np.ones((len(cohort), 1)), cohort.weights)

    def _by_limits(self, confounds: Confounds) -> tuple[Floats, Regression]:
        """A design for each of the blocks' different limits, side by side, and the effects on them."""
        kinds = list(dict.fromkeys(block.limits for block in self.blocks))
        design = np.hstack([self.design.matrix(held_within(confounds, limits)) for limits in kinds])
        if len(kinds) == 1:
            return design, self.regression
        kind = np.repeat([kinds.index(b.limits) for b in self.blocks], [len(b.kept) for b in self.blocks])
        effects = np.vstack([self.regression.effects * (kind == k) for k in range(len(kinds))])
        return design, replace(self.regression, effects=effects)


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
