"""Settings of the replication report."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from smcca.data.spec import StudySpec
from smcca.runner.settings import BaseSettings


class Settings(StudySpec, BaseSettings):
    """Apply a saved model to a new cohort. Blocks, variables and confounds are matched by name."""

    model: Path | None = Field(
        None, description="The saved model. With `example: nhanes`, the default is one fitted to its men."
    )
    scores: bool = Field(False, description="Write each participant's ID and scores to tables/scores.csv.")

    @model_validator(mode="after")
    def _has_a_model(self) -> Self:
        if self.model is None and self.example != "nhanes":
            raise ValueError("`model` is required: the model.npz of a cohort report with `save_model: true`.")
        for name in ("outcomes", "compare"):
            if getattr(self, name):
                raise ValueError(
                    f"This notebook does not use `{name}`. Remove it, or use `notebook: cohort`."
                )
        return self
