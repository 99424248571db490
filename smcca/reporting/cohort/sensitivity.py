"""The same analysis under other reasonable choices."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from smcca.cohort.confounds import Confounds
from smcca.cohort.records import Cohort
from smcca.errors import DataError
from smcca.inference.fitted import Fitted
from smcca.models.base import Model
from smcca.models.modes import ratio
from smcca.reporting.cohort.analysis import Analysis
from smcca.reporting.manuscript.masking import Span, is_small, masked_message
from smcca.reporting.manuscript.wording import sentence, series

REPORTED = "As reported"
_COLUMNS = ["Mode", "Analysis", "Overlap", "In-sample r", "Held-out r", "Loadings agree", "Note"]
_SAME_MODE = 0.9  # agreement of loadings
_SAME_SIZE = 0.05  # difference in held-out correlation


def sensitivity_table(analysis: Analysis) -> pd.DataFrame:
    """A row for each mode and variant. A variant that cannot be computed has one row, which says why."""
    reported = _rows(analysis, analysis.fitted)
    results = {REPORTED: reported}
    for name, variant in _variants(analysis).items():
        if isinstance(variant, str):
            results[name] = [{"Mode": 1, "Note": variant}]
            continue
        with warnings.catch_warnings(record=True) as caught:
            try:
                results[name] = _rows(analysis, Fitted.of(*variant))
            except DataError as error:
                results[name] = [{"Mode": 1, "Note": f"Not computed. {masked_message(error)}"}]
        if caught:
            results[name][0].setdefault("Note", masked_message(caught[0].message))
    table = pd.DataFrame([row | {"Analysis": name} for name, rows in results.items() for row in rows])
    table = table.reindex(columns=[name for name in _COLUMNS if name in table])
    return table.sort_values("Mode", kind="stable", ignore_index=True).fillna({"Note": ""})


def _variants(analysis: Analysis) -> dict[str, tuple[Model, Cohort] | str]:
    """Each variant's model and cohort, or why it is the analysis reported."""
    model, cohort, analysed = analysis.model, analysis.cohort, analysis.fitted.prepared.cohort
    variants: dict[str, tuple[Model, Cohort] | str] = {}
    if (model.missing, model.rows) != (Model.missing, Model.rows):
        default = replace(model, missing=Model.missing, missing_options=None, rows=Model.rows)
        variants[f"Default ({Model.missing}, all rows)"] = default, cohort
    variants["Complete blocks only"] = (
        "The same: everyone analysed has every block."
        if analysed.present().all()
        else (replace(model, rows="complete-blocks"), cohort)
    )
    variants["softimpute+em"] = (
        "The same: that is the method used."
        if model.missing == "softimpute+em"
        else (replace(model, missing="softimpute+em", missing_options=None), cohort)
    )
    # The same participants, so that only the adjustment differs.
    same = cohort.take(analysis.fitted.prepared.rows)
    unadjusted = replace(same, confounds=Confounds((), np.empty((len(same), 0)), ()))
    variants["Unadjusted"] = (
        (model, unadjusted) if cohort.confounds.names else "The same: there are no confounds."
    )
    return variants


def _rows(analysis: Analysis, fitted: Fitted) -> list[dict[str, Any]]:
    """For each reported mode, the variant's mode that is most like it."""
    is_reported = fitted is analysis.fitted
    held_out = analysis.held_out if is_reported else analysis.cross_validate(fitted)
    agreement = loading_agreement(analysis.model, fitted.model)
    overlap, reported = fitted.model.counts_.overlap, analysis.model.counts_.overlap
    fewer = reported - overlap
    shown = Span.of(fewer).taken_from(reported) if is_small(fewer) else Span.of(overlap)
    pairs = zip(*linear_sum_assignment(agreement, maximize=True), strict=True)
    return [
        {
            "Mode": int(ours) + 1,
            "Overlap": str(shown),
            "In-sample r": fitted.model.correlations_[theirs],
            "Held-out r": held_out.correlations[theirs],
            "Loadings agree": np.nan if is_reported else agreement[ours, theirs],
        }
        | ({} if ours == theirs else {"Note": f"It is mode {theirs + 1} there."})
        for ours, theirs in ([(k, k) for k in range(len(agreement))] if is_reported else pairs)
    ]


def loading_agreement(first: Model, second: Model) -> np.ndarray:
    """Mode by mode, the absolute cosine of two models' loadings on the side where it is least."""
    cosines = []
    for side in range(len(first.solution.sides)):
        a, b = (
            pd.DataFrame(
                model.solution.modes.loadings[model.solution.side == side],
                pd.Index(model.solution.scorer.steps.variables(side), tupleize_cols=False),
            )
            for model in (first, second)
        )
        a, b = (table.to_numpy() for table in a.align(b, join="inner", axis="index"))
        cosines.append(ratio(np.abs(a.T @ b), np.outer(np.linalg.norm(a, axis=0), np.linalg.norm(b, axis=0))))
    return np.min(cosines, axis=0)


def sensitivity_text(analysis: Analysis, table: pd.DataFrame) -> str:
    """Which variants change the first mode."""
    first = table[table["Mode"] == 1].set_index("Analysis").dropna(subset="Held-out r")
    reported, others = first.loc[REPORTED, "Held-out r"], first.drop(index=REPORTED)
    if others.empty:
        return "No other analysis differs from the one reported and can be computed."
    size = f"its held-out correlation runs from {first['Held-out r'].min():.2f} to {first['Held-out r'].max():.2f}"
    if 1 not in analysis.real:
        return sentence(f"mode 1 was not shown to be real; over these analyses {size}")
    changes = {
        "its size changes": others.index[(others["Held-out r"] - reported).abs() > _SAME_SIZE],
        "its loadings change": others.index[others["Loadings agree"] < _SAME_MODE],
    }
    found = [
        f"{what} under {series(f'“{name}”' for name in names)}"
        for what, names in changes.items()
        if len(names)
    ]
    if found:
        return f"Mode 1 depends on these choices: {'; '.join(found)}. Over all of them {size}."
    least = others["Loadings agree"].min()
    return f"Mode 1 holds in each analysis: {size}, and its loadings agree at {least:.2f} or more."
