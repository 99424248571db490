"""Compare ways of handling gaps, on identical splits of a real cohort or on identical simulated ones."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from smcca.arguments import check_count
from smcca.cohort.align import Table, align_sides
from smcca.cohort.checks import one_of
from smcca.cohort.cohort import Cohort
from smcca.cohort.folds import k_folds
from smcca.cohort.layout import Layout
from smcca.cohort.pairs import as_pattern
from smcca.cohort.records import Aligned
from smcca.cohort.residuals import Residuals
from smcca.covariance.methods import estimate as estimate_by
from smcca.errors import ConvergenceWarning, DataError
from smcca.inference.fitted import Fitted
from smcca.models.base import Model
from smcca.models.cca import CCA
from smcca.models.multiset import MultisetCCA
from smcca.simulation.cohort import SHARED_FACTORS, SimulatedCohort, simulate_cohort
from smcca.simulation.paired import Comparison
from smcca.simulation.variants import ALL_VARIANTS, split_variant
from smcca.sweep import Sweep
from smcca.words import series

# Names as in ALL_VARIANTS; or a dict from each to its missing_options.
Methods = Sequence[str] | Mapping[str, Mapping[str, Any] | None]
Measures = dict[str, Any]
_Plan = list[tuple[str, dict[str, Any]]]

_DESIGN = ("p_sm", "p_um", "sigma_u")


def compare_methods(
    X: Table | Cohort,
    Y: Table = None,
    confounds: Table = None,
    groups: Table = None,
    *,
    x: Sequence[str] | None = None,
    y: Sequence[str] | None = None,
    methods: Methods = ALL_VARIANTS,
    model: Model | None = None,
    n_splits: int = 10,
    n_folds: int = 5,
    random_state: int = 0,
    sweep: Sweep | None = None,
) -> Comparison:
    """Fit a model under each way of handling gaps to the same training rows, and score the rest.

    Parameters
    ----------
    X, Y, confounds, groups : as for a model's `fit`; or a Cohort alone, with its transforms and adjustments.
    x, y : a Cohort's blocks on each side. Without them, each block is a side.
    methods : values of `missing`, or a dict from each to its `missing_options`. A name such as
        "mice:complete-blocks" first drops the training participants who lack a block.
    model : by default, CCA.
    n_splits, n_folds : each split holds out one fold, with families whole. When all have had their turn, the
        folds are dealt afresh.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=500, px=5, py=4, sigma_u=0.5)
    >>> cohort = smcca.Cohort({"x": data.X, "y": data.Y}, confounds=data.confounds)
    >>> smcca.compare_methods(cohort, methods=["shrunk-em", "mean"], n_splits=1).methods
    ['shrunk-em', 'mean']
    """
    if not isinstance(X, Cohort):
        if Y is None or x is not None or y is not None:
            raise DataError("Give the tables X and Y, or a Cohort with the names of its blocks in x and y.")
        cohort = align_sides([X, Y], confounds, groups)
    elif any(table is not None for table in (Y, confounds, groups)):
        raise DataError("A Cohort has its own confounds and groups. Name its blocks with x= and y=.")
    elif x and y:
        cohort = X.aligned({"X": x, "Y": y})
    elif not (x or y) and (len(X.blocks) == 2 or isinstance(model, MultisetCCA)):
        cohort = X.aligned()
    else:
        raise DataError(f"x and y must each list some of the blocks: {series(X.blocks, 12)}.")
    return comparison_of(cohort, model or CCA(), methods, n_splits, n_folds, random_state, sweep)


def comparison_of(
    cohort: Aligned,
    model: Model,
    methods: Methods = ALL_VARIANTS,
    n_splits: int = 10,
    n_folds: int = 5,
    random_state: int = 0,
    sweep: Sweep | None = None,
) -> Comparison:
    """`compare_methods` for a cohort that is already aligned."""
    plan = _plan(methods)
    check_count("n_splits", n_splits)
    check_count("n_folds", n_folds, least=2)
    check_count("random_state", random_state, least=0)
    # A fit to everyone refuses what is wrong with the data or model, and settles the number of modes.
    model = replace(model, n_components=Fitted.of(_variant(model, Model.missing, {}), cohort).n_modes)
    cells = [{"repeat": repeat} for repeat in range(n_splits)]
    task = partial(_one_split, cohort, model, plan, n_folds, random_state)
    results = (sweep or Sweep()).run(task, cells, label="Splits")
    return Comparison(_draws(cells, results), test_to_train=1 / (n_folds - 1))


def compare_on_simulations(
    p_sm: float | Sequence[float] = (0.1, 0.2, 0.4),
    p_um: float | Sequence[float] = (0.01, 0.05, 0.15),
    sigma_u: float | Sequence[float] = (0.02, 0.03, 0.05),
    *,
    n: int = 50_000,
    px: int = 200,
    py: int = 200,
    methods: Methods = ALL_VARIANTS,
    model: Model | None = None,
    n_repeats: int = 3,
    max_repeats: Mapping[str, int] | None = None,
    random_state: int = 0,
    sweep: Sweep | None = None,
) -> Comparison:
    """Fit `model` (by default CCA with 10 modes) under each method, and score its weights on the truth.

    Every combination of `p_sm`, `p_um` and `sigma_u` is a setting of `simulate_cohort`; the defaults are
    from Radosavljević et al. (2025). The cohorts are those of `simulated_repeat` whatever
    the methods, so separate calls can be compared. `max_repeats` gives slow methods fewer repeats.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import smcca
    >>> methods = ["shrunk-em", "mean"]
    >>> study = smcca.compare_on_simulations(0.2, 0.1, 0.3, n=500, px=8, py=8, methods=methods, n_repeats=1)
    >>> study.table().shape
    (1, 2)
    """
    plan, limits = _plan(methods), dict(max_repeats or {})
    shape = {"n": n, "px": px, "py": py}
    for name, count in (*shape.items(), ("n_repeats", n_repeats)):
        check_count(name, count)
    check_count("random_state", random_state, least=0)
    for name, limit in limits.items():
        one_of("A method in max_repeats", name, ALL_VARIANTS)
        check_count(f"max_repeats for {name}", limit)
    levels = (dict.fromkeys(np.ravel(values).tolist()) for values in (p_sm, p_um, sigma_u))
    settings = [dict(zip(_DESIGN, values, strict=True)) for values in product(*levels)]
    if not settings:
        raise DataError("p_sm, p_um and sigma_u each need at least one value.")
    for setting in settings:
        simulate_cohort(2, 1, 1, **setting)  # refuses a bad one now, and not hours into the sweep
    cells = [
        setting | {"repeat": repeat, "plan": due}
        for repeat in range(n_repeats)
        if (due := [step for step in plan if repeat < limits.get(step[0], n_repeats)])
        for setting in settings
    ]
    model = CCA(min(SHARED_FACTORS, px, py)) if model is None else model
    task = partial(_one_simulation, shape, _variant(model, "mean", {}), random_state)
    return Comparison(_draws(cells, (sweep or Sweep()).run(task, cells, label="Data sets")), _DESIGN)


def simulated_repeat(random_state: int, repeat: int, **design: Any) -> SimulatedCohort:
    """The cohort of one repeat, from 0. Its people and loadings are the same in every setting.

    `design` is as in `smcca.simulate_cohort`.

    Examples
    --------
    >>> import smcca
    >>> smcca.simulation.simulated_repeat(0, 0, n=100, px=5, py=4).Y.shape
    (100, 4)
    """
    return simulate_cohort(**design, random_state=np.random.default_rng([random_state, repeat]))


def _plan(methods: Methods) -> _Plan:
    names = [methods] if isinstance(methods, str) else methods
    options = names if isinstance(names, Mapping) else dict.fromkeys(names)
    if not options:
        raise DataError(f"methods is empty. Choose from: {', '.join(ALL_VARIANTS)}.")
    # A run on three complete rows refuses a bad setting now; later it would count as the method's refusal.
    sides = np.arange(2)
    trial = Residuals(
        (as_pattern(np.eye(3, 2)),), Layout.plain(sides, sides), np.ones((3, 2), bool), np.ones((3, 1))
    )
    for name, own in options.items():
        estimate_by(trial, split_variant(name)[0], own, np.random.default_rng(0))
    return [(name, dict(own or {})) for name, own in options.items()]


def _variant(model: Model, name: str, options: Mapping[str, Any]) -> Model:
    """An unfitted copy of the model that handles gaps this way."""
    missing, rows = split_variant(name)
    return replace(model, missing=missing, rows=rows, missing_options=options)


def _draws(cells: Sequence[Mapping[str, Any]], results: Sequence[Sequence[Measures]]) -> pd.DataFrame:
    draws = pd.DataFrame(
        {key: value for key, value in cell.items() if key != "plan"} | measures
        for cell, result in zip(cells, results, strict=True)
        for measures in result
    )
    if (draws["refusal"] != "").all():
        raise DataError(f"No method gave an answer. {draws['refusal'].iloc[0]}")
    return draws


def _one_split(
    cohort: Aligned, model: Model, plan: _Plan, n_folds: int, seed: int, *, repeat: int, rng: object
) -> list[Measures]:
    lap, fold = divmod(repeat, n_folds)
    train, test = map(cohort.take, list(k_folds(cohort, n_folds, np.random.default_rng([seed, lap])))[fold])

    def score(fitted: Fitted) -> Measures:
        return _of_modes(fitted.model.held_out_correlations(test))  # as the model's `score`

    return _fit_each(train, _seeded(model, seed, repeat), plan, score)


def _one_simulation(
    shape: dict[str, int],
    model: Model,
    seed: int,
    *,
    repeat: int,
    plan: _Plan,
    rng: object,
    **setting: Any,
) -> list[Measures]:
    truth = simulated_repeat(seed, repeat, **shape, **setting)
    model, score = _seeded(model, seed, repeat), partial(_against_truth, truth)
    complete = align_sides([truth.X_complete, truth.Y_complete], truth.confounds)
    gold = replace(model).fit_cohort(complete)
    best = _true_correlations(truth, gold).mean()
    results = _fit_each(align_sides([truth.X, truth.Y], truth.confounds), model, plan, score)
    return [found | {"relative": found.get("correlation", np.nan) / best} for found in results]


def _seeded(model: Model, seed: int, repeat: int) -> Model:
    """A copy whose draws differ between repeats, and do not depend on which other methods run."""
    return replace(model, random_state=int(np.random.SeedSequence([seed, repeat]).generate_state(1)[0]))


def _fit_each(
    cohort: Aligned, model: Model, plan: _Plan, score: Callable[[Fitted], Measures]
) -> list[Measures]:
    """Each method's whole fit, as the model would make it alone."""
    results = []
    for name, options in plan:
        variant, start = _variant(model, name, options), time.thread_time()
        try:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # it is a measure
                fitted = Fitted(variant, cohort, *variant.fit_keeping(cohort, resampled=True))
            ending = {"seconds": time.thread_time() - start, "converged": bool(variant.converged_)}
            results.append({"method": name, **score(fitted), **ending, "refusal": ""})
        except DataError as error:
            results.append({"method": name, "converged": False, "refusal": str(error)})
    return results


def _of_modes(correlations: np.ndarray) -> Measures:
    return {"correlation": correlations.mean(), "first_mode": correlations[0]}


def _true_correlations(truth: SimulatedCohort, fitted: Model) -> np.ndarray:
    solution = fitted.solution
    weights = solution.modes.projection / solution.scorer.steps.regression.scale[:, None]
    return truth.true_correlations(fitted.side_table(weights, 0), fitted.side_table(weights, 1))


def _against_truth(truth: SimulatedCohort, fitted: Fitted) -> Measures:
    steps, layout = fitted.prepared.steps, fitted.layout
    names = [name for _, name in steps.variables()]
    true = truth.covariance.loc[names, names].to_numpy()
    scale = steps.regression.scale / np.sqrt(true.diagonal())
    found = layout.widen(layout.widen(fitted.estimate.for_report).T) * np.outer(scale, scale)
    squares = (found - true / np.sqrt(np.outer(true.diagonal(), true.diagonal()))) ** 2
    errors = {
        "covariance_error": squares.mean() ** 0.5,
        "cross_error": squares[*layout.variables].mean() ** 0.5,
    }
    return _of_modes(_true_correlations(truth, fitted.model)) | errors
