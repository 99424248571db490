"""The same analysis under other reasonable choices."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from smcca.arrays import Floats, Ints
from smcca.cohort.confounds import Confounds
from smcca.cohort.records import Aligned
from smcca.covariance.methods import METHODS
from smcca.display import Captioned, Part, Shown, masked
from smcca.errors import DataError, UnmetWarning
from smcca.inference.cross_validation import CrossValidation
from smcca.inference.fitted import Fitted
from smcca.inference.matching import loading_agreement
from smcca.inference.significance import Significance, significance_of
from smcca.models import tuning
from smcca.models.base import Model
from smcca.models.settings import is_cv
from smcca.progress import progress
from smcca.words import series

REPORTED = "As reported"

_COLUMNS = ["analysis", "mode", "overlap", "p", "held_out", "in_sample", "agreement", "closest", "note"]
_FEW_ROWS = 20  # of the overlap for each variable; with fewer, a ridge may help
_SLOW_CELLS = 1_000_000  # that one fit works through; past this, the table takes shortcuts
_FOLD_CELLS = 40_000_000  # for all the folds of one analysis
_ENOUGH_HELD_OUT = 1_000
_FEWER_RESAMPLES = 199
_ENOUGH_OVERLAP, _WORTH_SAMPLING = 30_000, 0.5
_SHARP = 30  # rows for each variable, times r^2; the weights' error is then about 2%
_MEANINGS = {
    "agreement": "The cosine of its loadings with the reported mode's, on the side where that is least.",
    "closest": "Its mode that is most like the reported one.",
}


@dataclass(frozen=True, repr=False)
class Sensitivity(Shown):
    table: pd.DataFrame  # a row for each analysis and mode
    shortcut: str  # a sentence on how its figures are rougher than the main analysis's; "" if they are not

    def parts(self) -> list[Part]:
        table = self.table.assign(overlap=self.table["overlap"].map(masked))
        caption = f"Each mode under other choices. {self.shortcut}".strip()
        return [Captioned(table, caption, name="sensitivity", digits={"p": "p"}, meanings=_MEANINGS)]


def sensitivity_of(
    fitted: Fitted,
    test: Significance,
    cross_validation: CrossValidation,
    as_given: Aligned | None = None,
    random_state: int | None = 0,
) -> Sensitivity:
    """Refit under each choice that makes another analysis, and score it on the reported one's folds.

    `as_given` is the fit's cohort, with the same rows, before any transform or further confound term.
    """
    by_fold = cross_validation.folds["held_out"].to_numpy().reshape(-1, fitted.n_modes)
    used = _folds_to_use(fitted, cross_validation)
    held = [fitted.cohort.ids[fitted.prepared.rows[cross_validation.fold == f]] for f in range(used)]
    n_resamples = min(test.n_resamples, _FEWER_RESAMPLES) if _is_slow(fitted) else test.n_resamples
    variants, share = list(_variants(fitted, as_given)), _share_to_use(fitted, test, cross_validation)
    sampled = share < _WORTH_SAMPLING and bool(variants)
    sample = fitted.cohort.ids[np.random.default_rng(random_state).random(len(fitted.cohort)) < share]

    def rows_of(model: Model, cohort: Aligned) -> pd.DataFrame:
        whole = cohort is fitted.cohort and not sampled
        cohort = cohort.take(np.flatnonzero(cohort.ids.isin(sample))) if sampled else cohort
        other = Fitted.of(model, cohort)
        held_out = np.mean([other.held_out(*_split(cohort, ids)).correlations for ids in held], axis=0)
        own = (
            test if whole and _same_test(fitted, other) else significance_of(other, n_resamples, random_state)
        )
        return _rows(fitted.model, other.model, own.p_values, held_out)

    tables = {}
    if sampled:
        variants.insert(0, (REPORTED, fitted.model, fitted.cohort))
    else:
        reported = _rows(fitted.model, fitted.model, test.p_values, by_fold[:used].mean(axis=0))
        tables[REPORTED] = reported.assign(agreement=np.nan)
    for name, model, cohort in progress(variants, "Other choices"):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            warnings.simplefilter("ignore", UnmetWarning)
            try:
                tables[name] = rows_of(model, cohort)
                tables[name].loc[0, "note"] = str(caught[0].message) if caught else ""
            except DataError as error:
                tables[name] = pd.DataFrame({"mode": [1], "note": f"Not computed. {error}"})
    table = pd.concat([rows.assign(analysis=name) for name, rows in tables.items()]).reindex(columns=_COLUMNS)
    table = table.astype({"overlap": "Int64", "closest": "Int64"})
    shortcuts = {
        f"every row is fitted to the same random {share:.0%} of the participants": sampled,
        f"each held-out r is from the same {used} of the {len(by_fold)} folds": used < len(by_fold),
        f"each new p-value is from {n_resamples} sign flips": n_resamples < test.n_resamples and variants,
    }
    taken = series(text for text, holds in shortcuts.items() if holds)
    table = table.sort_values("mode", kind="stable", ignore_index=True)
    return Sensitivity(table, taken and f"To save time, {taken}.")


def _variants(fitted: Fitted, as_given: Aligned | None) -> Iterator[tuple[str, Model, Aligned]]:
    """The name, model and cohort of each analysis that differs from the one reported."""
    model, cohort, prepared = fitted.model, fitted.cohort, fitted.prepared
    if as_given is not None:
        yield "As given", model, as_given
    if model.rows != Model.rows and prepared.counts.incomplete_blocks:
        yield "All participants", replace(model, rows=Model.rows), cohort
    elif 0 < prepared.cohort.present().all(axis=1).sum() < len(prepared.cohort):
        yield "Complete blocks only", replace(model, rows="complete-blocks"), cohort
    if (record := model.record_) and (record.absent_blocks or record.scattered_cells):
        for missing in _other_gap_methods(fitted)[:1]:
            yield f"Gaps by {missing}", replace(model, missing=missing, missing_options=None), cohort
    if cohort.confounds.names:
        same = cohort.take(prepared.rows)  # so that only the adjustment differs
        yield "Unadjusted", model, replace(same, confounds=Confounds((), np.empty((len(same), 0)), ()))
    settings = model.solution.criterion.settings
    plain = model.solution.criterion.name == "cca" and not any(settings["n_pcs"]) and not _is_tuned(model)
    if plain and prepared.counts.overlap < _FEW_ROWS * len(model.solution.side):
        yield "ridge: cv", replace(model, ridge="cv"), cohort  # type: ignore[call-arg]


def _other_gap_methods(fitted: Fitted) -> list[str]:
    """Those that can take this cohort, the most telling first."""
    weighted, wide = fitted.cohort.weights is not None, bool(fitted.prepared.reduced)
    names = [Model.missing, "mean+em" if wide or _is_slow(fitted) else "softimpute+em", "exact-em"]
    return [
        name
        for name in names
        if name != fitted.model.missing
        and (METHODS[name].likelihood or not weighted)
        and (METHODS[name].wide_fill or not wide)
    ]


def _is_tuned(model: Model) -> bool:
    return any(map(is_cv, model.get_params().values()))


def _cells(fitted: Fitted) -> int:
    """Roughly, those that one fit works through: of the data, and of each pattern's covariance."""
    data = fitted.prepared.residuals
    cells = data.n * len(fitted.model.solution.side) + len(data.patterns) * data.p**2
    return cells * (1 + tuning.N_FOLDS * _is_tuned(fitted.model))


def _is_slow(fitted: Fitted) -> bool:
    return _cells(fitted) > _SLOW_CELLS


def _folds_to_use(fitted: Fitted, cross_validation: CrossValidation) -> int:
    """All, unless fits are slow. Analyses that share their folds can be compared on a few."""
    n_folds = len(cross_validation.projections)
    if not _is_slow(fitted):
        return n_folds
    held_out = np.cumsum(cross_validation.folds["n_test"].to_numpy()[:: fitted.n_modes])
    enough = int(np.searchsorted(held_out, _ENOUGH_HELD_OUT)) + 1
    return max(min(enough, n_folds, _FOLD_CELLS // _cells(fitted)), 1)


def _share_to_use(fitted: Fitted, test: Significance, cross_validation: CrossValidation) -> float:
    """Of a very large cohort: enough that the loadings of its weakest mode with p <= 0.05 are still sharp."""
    weakest = max(cross_validation.correlations[test.p_values <= 0.05].min(initial=1), 1e-3)
    return max(_ENOUGH_OVERLAP, _SHARP * fitted.prepared.residuals.p / weakest**2) / len(fitted.overlap)


def _split(cohort: Aligned, held: pd.Index) -> tuple[Ints, Ints]:
    """Training leaves out these participants' relatives too."""
    test, family = cohort.ids.isin(held), cohort.families()
    return np.flatnonzero(~np.isin(family, family[test])), np.flatnonzero(test)


def _same_test(first: Fitted, second: Fitted) -> bool:
    """The test fills gaps in its own way, so another gap method on the same residuals leaves it as it was."""
    a, b = first.prepared, second.prepared
    same_data = (a.counts, a.dropped) == (b.counts, b.dropped) and not a.reduced
    return same_data and first.model.missing != second.model.missing


def _rows(reported: Model, other: Model, p_values: Floats, held_out: Floats) -> pd.DataFrame:
    """Each of another analysis's modes beside the reported one of the same number."""
    agreement = loading_agreement(reported, other)
    k = min(agreement.shape)
    columns = {
        "mode": np.arange(1, k + 1),
        "overlap": other.counts_.overlap,
        "p": p_values[:k],
        "held_out": held_out[:k],
        "in_sample": other.correlations_[:k],
        "agreement": agreement.diagonal(),
        "closest": agreement[:k].argmax(axis=1) + 1,
        "note": "",
    }
    return pd.DataFrame(columns)
