"""The same analysis under other reasonable choices."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from threading import get_ident
from typing import NamedTuple

import numpy as np
import pandas as pd

from smcca.arrays import Floats
from smcca.cohort.confounds import Confounds
from smcca.cohort.folds import k_folds
from smcca.cohort.records import Aligned
from smcca.covariance.methods import METHODS
from smcca.display import Captioned, Part, Shown, masked
from smcca.errors import DataError, UnmetWarning
from smcca.inference.cross_validation import CrossValidation
from smcca.inference.fitted import Fitted, HeldOut
from smcca.inference.matching import loading_agreement
from smcca.inference.significance import Significance, significance_of
from smcca.models.base import Model
from smcca.models.settings import is_cv
from smcca.progress import progress
from smcca.words import series

REPORTED = "As reported"

_COLUMNS = ["analysis", "mode", "overlap", "p", "held_out", "in_sample", "agreement", "closest", "note"]
_FEW_ROWS = 20  # of the overlap for each variable; with fewer, a ridge may help
_SLOW_WORK = 3_000_000  # of one fit; past this, the table takes shortcuts
_FOLD_WORK = 60_000_000  # for all the folds of one analysis
_FIXED_RIDGE = 0.3  # where tuning it would take longer than the rest of the table
_ENOUGH_HELD_OUT = 1_000
FEWER_RESAMPLES = 199
_LARGE_WORK, _LARGE_OVERLAP, _MANY_UNITS = 15_000_000, 6_000, 100  # past all three, one split serves
_ENOUGH_OVERLAP = 10_000
_SHARP = 3  # rows for each variable, times r^2: several times what it takes to find the mode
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
    """Refit under each choice that makes another analysis, and score all on the same participants.

    `as_given` is the fit's cohort before any transform or further confound term.
    """
    variants = list(_variants(fitted, as_given))
    large = fitted.work > _LARGE_WORK and test.n_overlap > _LARGE_OVERLAP and test.n_groups > _MANY_UNITS
    way = (_OneSplit if large and variants else _SharedFolds)(fitted, test, cross_validation, random_state)
    first_warning: dict[int, str] = {}  # by thread

    def rows(variant: tuple[str, Model, Aligned]) -> tuple[str, pd.DataFrame]:
        name, model, cohort = variant
        first_warning.pop(get_ident(), None)
        try:
            found = _rows(way.reported, way.run(model, cohort))
        except DataError as error:
            return name, pd.DataFrame({"mode": [1], "note": f"Not computed. {error}"})
        found.loc[0, "note"] = first_warning.get(get_ident(), "")
        return name, found

    def note(message: Warning | str, *details: object, **more: object) -> None:
        first_warning.setdefault(get_ident(), str(message))

    tables = {REPORTED: _rows(way.reported, way.reported).assign(agreement=np.nan)}
    with warnings.catch_warnings(action="always"):
        warnings.simplefilter("ignore", UnmetWarning)
        warnings.showwarning = note
        tables.update(progress(fitted.refits(rows, variants), "Other choices", len(variants)))
    table = pd.concat([rows.assign(analysis=name) for name, rows in tables.items()])[_COLUMNS]
    table = table.astype({"overlap": "Int64", "closest": "Int64"})
    shortcut = f"To save time, {series(way.shortcuts)}." if way.shortcuts else ""
    return Sensitivity(table.sort_values("mode", kind="stable", ignore_index=True), shortcut)


class _Result(NamedTuple):
    fitted: Fitted
    p_values: Floats
    held_out: Floats


class _SharedFolds:
    """Each analysis is fitted to everyone, and cross-validated on the reported one's folds."""

    def __init__(self, fitted: Fitted, test: Significance, folds: CrossValidation, seed: int | None) -> None:
        by_fold = folds.folds["held_out"].to_numpy().reshape(-1, fitted.n_modes)
        used, self.n_resamples, self.seed = len(folds.projections), test.n_resamples, seed
        if _is_slow(fitted):  # analyses that share their folds can be compared on a few
            held_out = np.cumsum(folds.folds["n_test"].to_numpy()[:: fitted.n_modes])
            enough = int(np.searchsorted(held_out, _ENOUGH_HELD_OUT)) + 1
            used = max(min(used, enough, int(_FOLD_WORK / fitted.work)), 1)
            self.n_resamples = min(test.n_resamples, FEWER_RESAMPLES)
        self.held = [fitted.prepared.cohort.ids[folds.fold == f] for f in range(used)]
        self.reported = _Result(fitted, test.p_values, by_fold[:used].mean(axis=0))
        self.shortcuts = [
            *[f"each held-out r is from the same {used} of the {len(by_fold)} folds"] * (used < len(by_fold)),
            *[f"each new p-value is from {self.n_resamples} sign flips"]
            * (self.n_resamples < test.n_resamples),
        ]

    def run(self, model: Model, cohort: Aligned) -> _Result:
        fitted, family, held_out = Fitted.of(model, cohort), cohort.families(), []
        for ids in self.held:
            test = np.flatnonzero(cohort.ids.isin(ids))
            held_out.append(
                fitted.held_out(np.flatnonzero(~np.isin(family, family[test])), test).correlations
            )
        same = _same_test(self.reported.fitted, fitted)
        test_of = self.reported if same else significance_of(fitted, self.n_resamples, self.seed)
        return _Result(fitted, test_of.p_values, np.mean(held_out, axis=0))


class _OneSplit:
    """For a large cohort: one fit of each analysis, to no more participants than mode 1 needs."""

    def __init__(self, fitted: Fitted, test: Significance, folds: CrossValidation, seed: int | None) -> None:
        cohort, rng = fitted.cohort, np.random.default_rng(seed)
        r = max(folds.correlations[0], 1e-3) if test.p_values[0] <= 0.05 else 1
        needed = max(_ENOUGH_OVERLAP, _SHARP * fitted.prepared.residuals.p / r**2)
        wanted = np.array([needed, _LARGE_OVERLAP]) / len(fitted.overlap) * len(cohort)
        self.train, self.test = (
            cohort.ids[rng.permutation(rows)[: round(count)]]
            for rows, count in zip(next(k_folds(cohort, 5, rng)), wanted, strict=True)
        )
        self.n_resamples, self.seed = min(test.n_resamples, FEWER_RESAMPLES), seed
        with warnings.catch_warnings(action="ignore", category=UnmetWarning):
            self.reported = self.run(fitted.model, cohort, first=True)
        self.shortcuts = [
            f"every row is fitted to the same random {len(self.train) / len(cohort):.0%} of the participants",
            f"its held-out r is of another {len(self.test) / len(cohort):.0%}",
            f"only mode 1 is tested, by {self.n_resamples} sign flips",
        ]

    def run(self, model: Model, cohort: Aligned, first: bool = False) -> _Result:
        train, test = (cohort.take(np.flatnonzero(cohort.ids.isin(ids))) for ids in (self.train, self.test))
        fitted = Fitted.of(model, train)
        p_values = np.full(fitted.n_modes, np.nan)
        if not first and _same_test(self.reported.fitted, fitted):
            p_values[0] = self.reported.p_values[0]
        else:
            p_values[0] = significance_of(_first_mode(fitted), self.n_resamples, self.seed).p_values[0]
        return _Result(fitted, p_values, HeldOut.of(fitted.model, test).correlations)


def _first_mode(fitted: Fitted) -> Fitted:
    model = replace(fitted.model, n_components=1)
    model.fit_prepared(fitted.prepared, fitted.estimate, resampled=True)
    return replace(fitted, model=model)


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
        ridge = _FIXED_RIDGE if fitted.work > _FOLD_WORK else "cv"
        yield f"ridge: {ridge}", replace(model, ridge=ridge), cohort  # type: ignore[call-arg]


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


def _is_slow(fitted: Fitted) -> bool:
    return fitted.work > _SLOW_WORK


def _same_test(first: Fitted, second: Fitted) -> bool:
    """The test fills gaps in its own way, so another gap method on the same residuals leaves it as it was."""
    a, b = first.prepared, second.prepared
    same_data = (a.counts, a.dropped) == (b.counts, b.dropped) and not a.reduced
    return same_data and first.model.missing != second.model.missing


def _rows(reported: _Result, other: _Result) -> pd.DataFrame:
    """Each of another analysis's modes beside the reported one of the same number."""
    model = other.fitted.model
    agreement = loading_agreement(reported.fitted.model, model)
    k = min(agreement.shape)
    columns = {
        "mode": np.arange(1, k + 1),
        "overlap": model.counts_.overlap,
        "p": other.p_values[:k],
        "held_out": other.held_out[:k],
        "in_sample": model.correlations_[:k],
        "agreement": agreement.diagonal(),
        "closest": agreement[:k].argmax(axis=1) + 1,
        "note": "",
    }
    return pd.DataFrame(columns)
