"""The settings of the `literature` notebook."""

from pathlib import Path

from pydantic import Field

from smcca.runner.settings import BaseSettings


class Settings(BaseSettings):
    """Published CCAs to appraise."""

    file: Path | None = Field(
        None,
        description="A table with one CCA a row: columns `n`, `px`, `py`, `r` and, optionally, `study`. "
        "By default, the 100 compiled by Helmer et al. (2020).",
    )
    error: float = Field(0.1, gt=0, lt=1, description="The largest weight error that counts as accurate.")
