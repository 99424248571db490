"""Participants' scores, which are written only on request."""

import pandas as pd

from smcca.cohort.records import Cohort
from smcca.models.base import Model

SCORES_NOTICE = (
    "As requested, tables/scores.csv holds each participant's ID and scores. Remove it before this folder "
    "leaves a secure environment."
)


def scores_table(model: Model, cohort: Cohort, id_name: str | None) -> pd.DataFrame:
    """A row for each participant with any score, and a column such as X_1 for each side and mode."""
    sides = zip(model.solution.sides, model.cohort_scores(cohort), strict=True)
    table = pd.concat([scores.add_prefix(f"{side}_") for side, scores in sides], axis="columns")
    return table.dropna(how="all").dropna(axis="columns", how="all").rename_axis(id_name or "id")
