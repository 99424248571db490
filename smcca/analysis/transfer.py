"""A saved model's scores in a new cohort, and how well its sides correlate there."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from smcca.analysis.manuscript.flow import totals
from smcca.analysis.manuscript.wording import modes_text, sentence, series, side_names
from smcca.cohort.align import align_sides
from smcca.cohort.prepare import Counts
from smcca.cohort.records import Aligned
from smcca.data.load import load_study
from smcca.data.spec import StudySpec
from smcca.data.study import Study
from smcca.errors import DataError
from smcca.inference.cross_validation import fisher_variance
from smcca.inference.fitted import MIN_GROUPS
from smcca.models.base import Model
from smcca.models.cca import CCA
from smcca.models.scoring import column_correlations
from smcca.runner.schemas.replication import Settings
from smcca.runner.shipped import suggest
from smcca.storage import load_model
from smcca.tables import count_text, masked, number_text

_Z = 1.96
_EXAMPLE = {
    "example": "nhanes",
    "blocks": {"diet": {"preset": "nhanes-diet"}, "metals": {"preset": "nhanes-metals"}},
    "confounds": {"terms": ["age", "ethnicity", "income"]},
    "filters": [{"column": "sex", "keep": "Male"}],
}


@dataclass(frozen=True)
class Transfer:
    study: Study
    model: Model
    cohort: Aligned
    counts: Counts
    table: pd.DataFrame  # a row for each mode and pair of sides; empty if a side is lacking


def transfer(settings: Settings) -> Transfer:
    """Read the model and the new cohort, and score it. Nothing is refitted."""
    model = load_model(settings.model) if settings.model else example_model()
    solution = model.solution
    side_of = {block.name: block.side for block in solution.scorer.steps.blocks}
    for name in settings.blocks:
        if name not in side_of:
            raise DataError(f"The model has no block {name!r}. {suggest(name, side_of)}")
    if (names := solution.scorer.steps.design.names) and settings.confounds is None:
        raise DataError(f"The model was adjusted for {series(names)}. Give the same terms under `confounds`.")
    study = load_study(settings)
    tables = {
        name: {block: table for block, table in study.blocks.items() if side_of[block] == side} or None
        for side, name in enumerate(solution.sides)
    }
    cohort = align_sides(tables, study.confounds, study.groups)
    scores = solution.scorer.scores(cohort, solution.modes.projection)
    n_sides = np.sum([~np.isnan(side[:, 0]) for side in scores], axis=0)
    present, scored = int(cohort.present().any(axis=1).sum()), int((n_sides > 0).sum())
    counts = Counts(len(cohort), len(cohort) - present, present - scored, 0, scored, int((n_sides > 1).sum()))
    linked = all(tables.values()) and counts.overlap
    table = correlation_table(model, cohort, side_names(study, model)) if linked else pd.DataFrame()
    return Transfer(study, model, cohort, counts, table)


def example_model() -> Model:
    """Diet against blood metals in the men of NHANES, to be applied to its women."""
    men = load_study(StudySpec.model_validate(_EXAMPLE))
    x, y = ({name: table} for name, table in men.blocks.items())
    return CCA(3, rank_normal=True).fit(x, y, men.confounds)


def correlation_table(model: Model, cohort: Aligned, names: list[str]) -> pd.DataFrame:
    """`names` are the sides'. The 95% intervals are on Fisher's scale, with families as the units."""
    modes, parts = model.solution.modes, []
    for (a, b), (rows, scores) in model.solution.scorer.adjusted_rows(cohort, modes.projection).items():
        if cohort.families(rows).max() + 1 < MIN_GROUPS:
            raise DataError(
                f"Fewer than {MIN_GROUPS} participants or groups have both {names[a]} and {names[b]}, too "
                "few for an interval. For scores alone, give one side at a time."
            )
        r = column_correlations(*scores)
        centre, reach = np.arctanh(r), _Z * np.sqrt(fisher_variance(cohort, rows, *scores))
        columns = {
            "Mode": model.mode_labels,
            "Sides": f"{names[a]} \N{EN DASH} {names[b]}",
            "r here": r,
            "Lower": np.tanh(centre - reach),
            "Upper": np.tanh(centre + reach),
            "r where fitted": modes.pair_correlations[:, a, b],
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts).sort_values("Mode", kind="stable", ignore_index=True)


def replicates(found: Transfer) -> str:
    if found.table.empty:
        return (
            "Not known: that needs participants with every side. "
            f"{count_text(found.counts.analysed)} participants could be scored."
        )
    above = (found.table["Lower"] > 0).groupby(found.table["Mode"]).all()
    passed, failed = above.index[above].tolist(), above.index[~above].tolist()
    what = "the correlation's" if found.table["Sides"].nunique() == 1 else "every pair of sets'"
    if not passed:
        return f"Not shown. For no mode is {what} 95% interval above zero."
    others = f"; not shown for {modes_text(failed)}" if failed else ""
    return sentence(f"yes for {modes_text(passed)}, where {what} 95% interval is above zero{others}")


def how_large(found: Transfer) -> str:
    first = found.table[found.table["Mode"] == 1]
    here, low, high, there = (
        number_text(first[c].mean()) for c in ("r here", "Lower", "Upper", "r where fitted")
    )
    size = f"r = {here} (95% interval {low} to {high})" if len(first) == 1 else f"a mean r of {here}"
    return (
        f"In {count_text(found.counts.overlap)} participants, mode 1 has {size}, against {there} in the "
        "sample that it was fitted to."
    )


def results(found: Transfer) -> dict[str, Any]:
    """For results.json. With more than two sides, each correlation is the mean over pairs."""
    by_mode = found.table.groupby("Mode")["r here"].mean() if len(found.table) else None
    return {"n": totals(found.counts), "held_out_correlations": by_mode}


def headline(found: Transfer) -> dict[str, Any]:
    numbers = {"Overlap": masked(found.counts.overlap)}
    return numbers | ({"Held-out r": results(found)["held_out_correlations"][1]} if len(found.table) else {})
