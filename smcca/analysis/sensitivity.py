"""The same analysis under other reasonable choices."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from smcca.analysis.analysis import Analysis
from smcca.analysis.manuscript.masking import Span, is_small, masked_message
from smcca.analysis.manuscript.wording import series
from smcca.arrays import Floats
from smcca.cohort.confounds import Confounds
from smcca.cohort.folds import k_folds
from smcca.cohort.records import Aligned
from smcca.errors import DataError
from smcca.inference.fitted import Fitted
from smcca.models.base import Model
from smcca.models.scaling import ratio
from smcca.tables import number_text

REPORTED = "As reported"
_COLUMNS = ["Mode", "Analysis", "Overlap", "In-sample r", "Held-out r", "Loadings agree", "Note"]
_SLOW_CELLS = 4_000_000  # of the data and of each pattern's covariance
_LARGE_FOLD = 1_000  # participants of the overlap
_SAME_MODE = 0.9  # agreement of loadings
_MOVED = 0.7  # agreement with a mode of another number that is worth pointing out
_MORE_LIKE = "More like mode"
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


def _variants(analysis: Analysis) -> dict[str, tuple[Model, Aligned] | str]:
    """Each variant's model and cohort, or why it is the analysis reported."""
    model, cohort, analysed = analysis.model, analysis.cohort, analysis.fitted.prepared.cohort
    variants: dict[str, tuple[Model, Aligned] | str] = {}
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
    """Each of a variant's modes beside the reported one of the same number."""
    is_reported = fitted is analysis.fitted
    held_out = _held_out(analysis, fitted)
    agreement = loading_agreement(analysis.model, fitted.model)
    overlap, reported = fitted.model.counts_.overlap, analysis.model.counts_.overlap
    fewer = reported - overlap
    shown = Span.of(fewer).taken_from(reported) if is_small(fewer) else Span.of(overlap)
    rows = []
    for k, likeness in enumerate(agreement[: fitted.n_modes]):
        row = {
            "Mode": k + 1,
            "Overlap": str(shown),
            "In-sample r": fitted.model.correlations_[k],
            "Held-out r": held_out[k],
            "Loadings agree": np.nan if is_reported else likeness[k],
        }
        if not is_reported and likeness.max() > max(likeness[k], _MOVED):
            row["Note"] = f"{_MORE_LIKE} {likeness.argmax() + 1} there ({likeness.max():.2f})."
        rows.append(row)
    return rows


def one_fold_will_do(analysis: Analysis) -> bool:
    """Whether fits are slow, and a single fold is large enough to compare the variants on."""
    data = analysis.fitted.prepared.residuals
    slow = data.n * data.p + len(data.patterns) * data.p**2 > _SLOW_CELLS
    return slow and analysis.model.counts_.overlap > _LARGE_FOLD * analysis.settings.n_splits


def _held_out(analysis: Analysis, fitted: Fitted) -> Floats:
    if not one_fold_will_do(analysis):
        return (
            analysis.held_out if fitted is analysis.fitted else analysis.cross_validate(fitted)
        ).correlations
    settings, everyone, cohort = analysis.settings, analysis.cohort, fitted.cohort
    _, test = next(iter(k_folds(everyone, settings.n_splits, np.random.default_rng(settings.seed))))
    held = cohort.ids.isin(everyone.ids[test])
    return fitted.refit(cohort.take(np.flatnonzero(~held))).held_out_correlations(
        cohort.take(np.flatnonzero(held))
    )


def loading_agreement(first: Model, second: Model) -> Floats:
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
    low, high = (number_text(r) for r in first["Held-out r"].agg(["min", "max"]))
    size = f"its held-out correlation {f'stays at {low}' if low == high else f'runs from {low} to {high}'}"
    real = 1 in analysis.real
    changes = [
        f"Under “{name}”, mode 1 {change}."
        for name, row in others.iterrows()
        if (change := _change(row, reported, real))
    ]
    if changes:
        return " ".join(changes) + " The other choices hardly change it." * (len(changes) < len(others))
    if not real:
        return f"Mode 1 was not shown to be real, and over these analyses {size}."
    least = others["Loadings agree"].min()
    return f"Mode 1 holds in each analysis: {size}, and its loadings agree at {least:.2f} or more."


def _change(row: pd.Series, reported: float, real: bool) -> str:
    """How a variant's first mode differs. The loadings of one that may be noise are not compared."""
    found = []
    if abs(row["Held-out r"] - reported) > _SAME_SIZE:
        found.append(
            f"has a held-out r of {number_text(row['Held-out r'])} in place of {number_text(reported)}"
        )
    if real and row["Loadings agree"] < _SAME_MODE:
        moved = row.get("Note", "").startswith(_MORE_LIKE)
        found.append("gives way to another mode" if moved else "has other loadings")
    return series(found)
