"""Settings of the simulation notebook."""

from typing import Annotated, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from smcca.runner.settings import BaseSettings, OneOrMore, Scalar
from smcca.simulation.variants import ALL_VARIANTS, split_variant


class Settings(BaseSettings):
    """A comparison of the ways to handle gaps, on synthetic cohorts whose truth is known."""

    n: int = Field(4_000, ge=50, description="Participants in each synthetic cohort.")
    px: PositiveInt = Field(40, description="Variables in X.")
    py: PositiveInt = Field(40, description="Variables in Y.")
    p_sm: OneOrMore[Annotated[float, Field(ge=0, lt=0.66)]] = Field(
        [0.1, 0.2, 0.4], description="Shares absent from X. One and a half times as many are absent from Y."
    )
    p_um: OneOrMore[Annotated[float, Field(ge=0, lt=1)]] = Field(
        [0.01, 0.05, 0.15], description="Shares of the remaining cells that are missing."
    )
    sigma_u: OneOrMore[Annotated[float, Field(gt=0)]] = Field(
        [0.08, 0.12, 0.2], description="SDs of the factors that X and Y share."
    )
    n_components: int = Field(10, ge=1, le=10, description="Modes that the score is averaged over.")
    methods: OneOrMore[str] = Field(
        list(ALL_VARIANTS),
        description="Values of `missing`, with or without `:complete-blocks`. The first is the reference.",
    )
    missing_options: dict[str, dict[str, Scalar]] = Field({}, description="Each method's own settings.")
    n_repeats: PositiveInt = Field(3, le=10_000, description="Cohorts drawn for each setting.")
    max_repeats: dict[str, PositiveInt] = Field({}, description="Fewer repeats for slow methods, by name.")

    @field_validator("methods")
    @classmethod
    def _known(cls, names: list[str]) -> list[str]:
        for name in names:
            split_variant(name)
        if len(set(names)) < 2:
            raise ValueError("A comparison needs at least two methods.")
        return names

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for setting in ("missing_options", "max_repeats"):
            for name in sorted(getattr(self, setting).keys() - self.methods):
                raise ValueError(
                    f"{setting} names {name!r}, which is not in methods. Add it, or remove this."
                )
        return self
