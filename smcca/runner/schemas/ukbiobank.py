"""Settings of the ukbiobank notebook."""

import math
from typing import Literal, Self

from pydantic import Field, model_validator

from smcca.data.spec import StudySpec
from smcca.runner.schemas.choices import Count, Missing, ModelChoices, ScreenLimits, Share
from smcca.runner.settings import BaseSettings, OneOrMore
from smcca.simulation.variants import ALL_VARIANTS, split_variant

_ALPHA = 0.05
_MODEL = ModelChoices.model_fields


class Settings(StudySpec, BaseSettings):
    """Every pair of two or more sub-studies, under every way of handling gaps, and all of them at once."""

    missing: Missing = Field(
        "shrunk-em", description="The method for the results. The others are set beside it."
    )
    missing_confounds: Literal["drop", "keep"] = Field(
        "drop", description=_MODEL["missing_confounds"].description
    )
    screen: ScreenLimits | None = Field(None, description=_MODEL["screen"].description)
    ridge: Share = Field(0.0, description="From 0 to 1 (PLS), for every sub-study.")
    n_pcs: Count | None = Field(None, description="The most principal components to keep of any sub-study.")
    methods: OneOrMore[str] = Field(
        list(ALL_VARIANTS), description="Values of `missing` to compare, with or without `:complete-blocks`."
    )
    n_splits: int = Field(
        10, ge=2, le=10_000, description="80/20 splits of each pair, to compare `methods`. The paper has 100."
    )
    n_resamples: int = Field(999, ge=19, le=1_000_000, description="Sign flips for each p-value.")
    n_bootstrap: int = Field(
        200, ge=0, le=100_000, description="Draws for the loadings' intervals; 0 for none."
    )
    n_components: Count | None = Field(None, description="Modes of the multiset CCA. Default: 3.")
    stability_pair: list[str] | None = Field(
        None,
        min_length=2,
        max_length=2,
        description="The two blocks to subsample. Default: the strongest link.",
    )
    scores: bool = Field(False, description="Write each participant's ID and multiset scores to the folder.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(self.blocks) < 2:
            raise ValueError("This notebook needs at least two `blocks`.")
        for name in ("sites", "outcomes", "compare"):
            if getattr(self, name):
                raise ValueError(
                    f"This notebook does not use `{name}`. Remove it, or use `notebook: cohort`."
                )
        if self.n_resamples < (least := round(math.comb(len(self.blocks), 2) / _ALPHA) - 1):
            raise ValueError(
                f"With so many pairs, none could pass its test. Set `n_resamples` to {least} or more."
            )
        for name in self.methods:
            split_variant(name)
        if self.stability_pair and len(set(self.stability_pair) & self.blocks.keys()) < 2:
            raise ValueError(f"`stability_pair` must name two of the blocks: {', '.join(self.blocks)}.")
        return self
