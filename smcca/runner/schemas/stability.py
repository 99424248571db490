"""The settings of the `stability` notebook."""

from typing import Annotated

from pydantic import Field, ValidationInfo, field_validator

from smcca.runner.settings import BaseSettings, Section

Width = Annotated[int, Field(ge=2, le=1000)]
Correlation = Annotated[float, Field(ge=0.01, le=0.99)]
Ratio = Annotated[float, Field(ge=1.5, le=1e6)]


class Supplement(Section):
    """The studies of cross-validation, the bootstrap and sparse CCA, which refit each data set many times."""

    variables: int = Field(default=8, ge=2, le=200, description="The number of variables on each side.")
    n_draws: int = Field(default=40, ge=4, le=1000, description="Simulated studies for each point.")


class Settings(BaseSettings):
    """The grid of simulated designs."""

    variables: list[Width] = Field(
        [2, 4, 8, 16, 32], description="Variables on each side: three or more values."
    )
    r: list[Correlation] = Field(
        [0.1, 0.3, 0.5, 0.7, 0.9], description="True correlations: four or more values."
    )
    per_variable: list[Ratio] = Field(
        [2, 5, 12, 30, 80, 200, 600, 2000],
        description="Samples per variable along each curve: three or more values.",
    )
    n_draws: int = Field(200, ge=10, le=10_000, description="Simulated studies for each point of a curve.")
    effort: float = Field(
        0.05, gt=0, le=1, description="The share of `sample_size`'s draws to spend on each required size."
    )
    pls_decay: float = Field(
        -1, ge=-3, le=0, description="Each side's decay constant under PLS. CCA's data are white."
    )
    pls_decay_repeats: int = Field(
        1,
        ge=1,
        le=100,
        description="Random decay constants for each PLS design, to fit the log-linear model.",
    )
    example_variables: int = Field(
        100, ge=4, le=1000, description="Variables on each side in the worked examples."
    )
    example_r: Correlation = Field(
        0.3, description="The true correlation in the examples and the supplement."
    )
    supplement: Supplement = Field(Supplement(), description="The size of the supplementary studies.")

    @field_validator("variables", "r", "per_variable")
    @classmethod
    def _enough_to_fit_a_line(cls, values: list[float], info: ValidationInfo) -> list[float]:
        least = 4 if info.field_name == "r" else 3
        if len(set(values)) < least:
            raise ValueError(
                f"Give at least {least} different values, as curves and lines are fitted to them."
            )
        return sorted(set(values))
