"""The settings of the `sample_size` notebook."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from smcca.runner.settings import BaseSettings, OneOrMore

Correlation = Annotated[float, Field(gt=0, lt=1)]
Criterion = Literal["power", "association", "weight", "score", "loading", "cross_loading"]


class Settings(BaseSettings):
    """A study to plan."""

    px: int | None = Field(
        None, ge=1, description="The number of variables, or of principal components kept, in X."
    )
    py: int | None = Field(None, ge=1, description="The same for Y.")
    r: Correlation = Field(0.3, description="The true correlation of the first mode that you plan for.")
    method: Literal["cca", "pls"] | None = Field(
        None, description="The analysis that you will run: by default CCA, unless the pilot is a PLS."
    )
    pilot: Path | None = Field(
        None, description="A saved model of pilot data, whose correlations replace `px`, `py` and `decay`."
    )
    decay: OneOrMore[Annotated[float, Field(le=0)]] = Field(
        [0.0],
        max_length=2,
        description="How each side's principal-component variances fall with rank: 0 is flat, -1 is typical.",
    )
    p_sm: OneOrMore[Annotated[float, Field(ge=0, lt=1)]] = Field(
        [0.0], max_length=2, description="The shares of participants who will lack all of X, and all of Y."
    )
    p_um: float = Field(0.0, ge=0, lt=1, description="The share of the remaining cells that will be missing.")
    overlap: float | None = Field(
        None, gt=0, le=1, description="The share who will have both sides, where the design fixes it."
    )
    design_effect: float = Field(
        1.0, gt=0, description="How many participants are worth one, because of clusters or survey weights."
    )
    power: float = Field(0.9, gt=0, lt=1, description="The least chance of p < 0.05.")
    error: float = Field(0.1, gt=0, lt=1, description="The largest mean error.")
    criterion: OneOrMore[Criterion] | None = Field(
        None, description="The criteria that must be met. By default, all but `cross_loading`."
    )
    n: int | None = Field(
        None,
        ge=1,
        description="How many you can enrol. The report then gives the weakest correlation it supports.",
    )
    other_r: OneOrMore[Correlation] = Field(
        [0.1, 0.2, 0.3, 0.5, 0.7],
        max_length=20,
        description="Other true correlations, to show what a wrong guess costs.",
    )

    @model_validator(mode="after")
    def _sized(self) -> Self:
        if self.pilot is None and None in (self.px, self.py):
            raise ValueError("Give px and py, or a pilot.")
        return self
