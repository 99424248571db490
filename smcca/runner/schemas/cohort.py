"""Settings of the cohort report."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from smcca.data.spec import Names, StudySpec
from smcca.runner.schemas.choices import ModelChoices
from smcca.runner.settings import BaseSettings, Section
from smcca.settings.validation import suggest


class PalmMatrix(Section):
    """Permutations from PALM."""

    file: Path = Field(description="PALM's CSV: no header, and participants in the blocks' order.")
    id: str | None = Field(None, description="If you add a header and a column of IDs: that column's name.")


class Settings(ModelChoices, StudySpec, BaseSettings):
    """Link two sets of sub-studies in one cohort."""

    x: Names = Field([], description="The blocks on one side. With only two blocks, the first by default.")
    y: Names = Field([], description="The blocks on the other side. A block on neither is not read.")
    test: Literal["flip", "permutation"] = Field(
        "flip", description="`flip` flips each family's sign. `permutation` refuses data it is not valid for."
    )
    n_resamples: int = Field(999, ge=19, le=1_000_000, description="Resamples for that test.")
    permutations: PalmMatrix | None = Field(
        None, description="For `test: permutation`: PALM's permutations, in place of random ones."
    )
    alpha: float = Field(
        0.05, gt=0, lt=1, description="The family-wise level at which a mode is called real."
    )
    n_splits: int = Field(
        5, ge=2, le=1_000, description="Random folds. Any `sites` are held out in turn too."
    )
    n_repeats: int = Field(1, ge=1, le=1_000, description="How many times the folds are dealt.")
    n_bootstrap: int = Field(
        200, ge=0, le=100_000, description="Draws for the loadings' intervals; 0 for none."
    )
    stability: bool = Field(True, description="Refit on subsamples, to judge whether loadings replicate.")
    sensitivity: bool = Field(True, description="Repeat the analysis under other choices.")
    n_loadings: int = Field(10, ge=1, le=40, description="How many of each side's loadings a figure shows.")
    scores: bool = Field(False, description="Write each participant's ID and scores to tables/scores.csv.")
    save_model: bool = Field(False, description="Write model.npz, for the `replication` notebook.")

    @model_validator(mode="after")
    def _sides_are_clear(self) -> Self:
        named = [*self.x, *self.y]
        for name in named:
            if name not in self.blocks:
                raise ValueError(
                    f"`x` or `y` names {name!r}, which is no block. {suggest(name, self.blocks)}"
                )
            if named.count(name) > 1:
                raise ValueError(f"the block {name!r} is named twice in `x` and `y`. Keep it on one side.")
        if len(named or self.blocks) < 2:
            raise ValueError("two blocks or more are needed, at least one in `x` and one in `y`.")
        if self.method != "multiset" and not (self.x and self.y) and (named or len(self.blocks) > 2):
            raise ValueError(f"`x` and `y` must each list some of the blocks: {', '.join(self.blocks)}.")
        return self

    @model_validator(mode="after")
    def _test_can_decide(self) -> Self:
        if self.permutations and self.test != "permutation":
            raise ValueError("`permutations` is for the permutation test. Add `test: permutation`.")
        if not self.permutations and self.alpha * (self.n_resamples + 1) < 1:
            raise ValueError(
                f"{self.n_resamples} resamples cannot give a p-value as small as `alpha`, {self.alpha:g}. "
                "Raise `n_resamples`."
            )
        return self
