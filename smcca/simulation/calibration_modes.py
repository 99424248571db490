"""The checks of each mode's p-value, size and loadings."""

from dataclasses import replace
from functools import partial

import numpy as np

from smcca.cohort.layout import Layout
from smcca.covariance.estimate import Estimate
from smcca.inference.bootstrap import bootstrap_of
from smcca.inference.cross_validation import cross_validation_of
from smcca.inference.fitted import Fitted
from smcca.inference.significance import significance_of
from smcca.inference.strength import strength_of
from smcca.models.base import Model
from smcca.models.cca import CCA, PLS
from smcca.models.modes import Modes, solve_modes
from smcca.models.multiset import MultisetCCA
from smcca.models.sparse import SparseCCA
from smcca.simulation.checks import RESAMPLES, Check, Measure
from smcca.simulation.scenarios import CARRIERS, Scenario, Visits
from smcca.simulation.shuffled import Shuffled

Population = Scenario | Visits


def rejects(fitted: Fitted, scenario: object, seed: int, method: str = "flip") -> float:
    """Whether the model's last mode is significant at 5%."""
    return float(significance_of(fitted, RESAMPLES, seed, method).p_values[-1] <= 0.05)


def power_gained(fitted: Fitted, scenario: object, seed: int) -> float:
    return rejects(fitted, scenario, seed) - rejects(fitted, scenario, seed, "permutation")


def _truth(fitted: Fitted, scenario: Population) -> Modes:
    """What the same criterion finds in the population."""
    solution, covariance = fitted.model.solution, scenario.covariance
    estimate = Estimate(covariance, covariance, np.zeros((1, len(covariance))))
    return solve_modes(
        estimate, Layout.plain(solution.side, solution.side), solution.criterion, fitted.n_modes
    )


def covers(fitted: Fitted, scenario: Population, seed: int) -> float:
    """The share of each side's first loadings, its largest, that lie in their intervals."""
    result, truth = bootstrap_of(fitted, random_state=seed), _truth(fitted, scenario).loadings[:, 0]
    truth = truth * np.sign(truth @ result.loadings[:, 0])
    inside = (result.loadings_lower[:, 0] <= truth) & (truth <= result.loadings_upper[:, 0])
    return float(np.mean([inside[side][:CARRIERS] for side in fitted.layout.variables]))


def sizes(fitted: Fitted, scenario: Population, seed: int) -> tuple[float, float]:
    """If the last mode passes: the error of its r, and whether its interval holds the truth."""
    if not rejects(fitted, scenario, seed):
        return np.nan, np.nan
    found = strength_of(fitted, cross_validation_of(fitted, random_state=seed), seed)
    truth = _truth(fitted, scenario).correlations[-1]
    return found.r[-1] - truth, float(found.lower[-1] <= truth <= found.upper[-1])


def held_out(fitted: Fitted, scenario: object, seed: int) -> tuple[float, float]:
    """The last mode's held-out r, and whether it is beyond what noise should give."""
    result = cross_validation_of(fitted, random_state=seed)
    return result.correlations[-1], float(result.correlations[-1] > result.noise[-1])


def _hard(scenario: Population) -> Population:
    return replace(scenario, twins=True, skipping=0.1)


_HARD = Scenario(twins=True, skipping=0.15)
_COMPLETE = Scenario(r=0.3, n_confounds=0, absent=(0, 0))
_DRIVEN = Visits(40_000, driven=True)
_UNLINKED = Visits(40_000, follow_ups=(0, 1), loadings=(0, 0.8, 0), driven=True)
_LACKING = Scenario(n=1_000, confounding=1.0, lacking=0.26)
_SURVEY = Scenario(n=1_500, p=5, n_units=30, skipping=0.05)
_APART = Scenario(n=800, n_blocks=2, apart=True, skipping=0.05)
_SETS = Scenario(n=600, p=4, n_sides=3, twins=True, skipping=0.1)
_WIDE = Visits(100, 260, (0, 0), (0, 0.4, 0), absent=0.1, twins=True, skipping=0.1)
_WIDE_LINKED = replace(_WIDE, loadings=(0.4, 0.3, 0))
_OTHERS: dict[str, Model] = {
    "PLS": PLS(1),
    "ridge": CCA(1, ridge=0.5),
    "PCA": CCA(1, n_pcs=3),
    "sparse": SparseCCA(1, l1_bound=0.6),
}


def _with_two(model: Model) -> Model:
    return replace(model, n_components=2)


def _p_value_checks() -> list[Check]:
    level = Measure("false positives", rejects, 0.03, 0.065, 2_000)
    at_most = replace(level, low=0.0)
    slow_at_most = replace(at_most, n_sets=1_000)
    permuted = replace(
        slow_at_most, name="false positives by permutation", of=partial(rejects, method="permutation")
    )
    gained = Measure("power, less the permutation test's", power_gained, -0.03, 0.03, 1_000)
    power = Measure("power", rejects, 0.8, 1, 200)
    one, two, keep = CCA(1), CCA(2), CCA(1, missing_confounds="keep")
    few = Scenario(n=100, p=5, n_confounds=20, absent=(0.1, 0.15))
    for_cca = [
        ("independent rows", Scenario(), one),
        ("20 confounds, n = 100", few, one),
        ("twins", Scenario(twins=True), one),
        ("the same people skip cells on both sides", Scenario(skipping=0.15), one),
        ("log-normal variables", Scenario(log_normal=True), one),
        ("binary variables, 10% prevalence", Scenario(prevalence=0.1), one),
        ("twins and cells", _HARD, one),
        ("20 confounds, twins and cells", replace(_HARD, n=200, n_confounds=20), one),
        ("three blocks per side", Scenario(p=9, n_blocks=3, confounding=1.0), one),
        ("SD = exp(confound), n = 200", Scenario(n=200, uneven=True), one),
        ("26% lack a strong confound, and are kept", _LACKING, keep),
        ("the same, twins and cells", _hard(_LACKING), keep),
        ("sites coded 1 to 10", Scenario(n=600, n_sites=10), one),
        ("sites coded 1 to 10, twins and cells", _hard(Scenario(n=600, n_sites=10)), one),
        ("blocks that never meet", _APART, one),
        ("weights, 30 sampling units", _SURVEY, one),
        ("shuffled NHANES, diet and blood pressure", Shuffled("diet", "blood-pressure"), one),
        ("shuffled NHANES, body and lipids", Shuffled("body", "lipids"), one),
        ("mode 2", Scenario(r=0.7), two),
        ("mode 3, twins and cells", replace(_HARD, n=800, r=0.7, second_r=0.6), CCA(3)),
        ("mode 2, shared follow-up", Visits(), two),
        ("mode 2, shared follow-up, twins and cells", _hard(Visits()), two),
        ("mode 2, blocks that never meet", replace(_APART, r=0.7), two),
        ("mode 2, weights, 30 sampling units", replace(_SURVEY, r=0.7), two),
        ("multiset, twins and cells", _SETS, MultisetCCA(1)),
        ("multiset, mode 2, twins and cells", replace(_SETS, r=0.6), MultisetCCA(2)),
    ]
    large = [
        ("attendance follows both baselines, n = 40,000", _UNLINKED, one),
        ("attendance follows both baselines, n = 40,000, twins and cells", _hard(_UNLINKED), one),
        ("mode 2, attendance follows both baselines, n = 40,000", _DRIVEN, two),
        ("mode 2, attendance follows both baselines, n = 40,000, twins and cells", _hard(_DRIVEN), two),
    ]
    powered = [
        ("mode 2, two blocks per side", replace(_HARD, n=1_500, r=0.7, second_r=0.4, n_blocks=2), two),
        ("blocks that never meet", replace(_APART, r=0.5), one),
        ("weights, 30 sampling units", replace(_SURVEY, r=0.35), one),
        ("multiset", replace(_SETS, r=0.3), MultisetCCA(1)),
        ("multiset, mode 2", replace(_SETS, r=0.6, second_r=0.35), MultisetCCA(2)),
        ("wide, PCA", _WIDE_LINKED, _OTHERS["PCA"]),
    ]
    return [
        *(Check(level, *each) for each in for_cca),
        Check(level, *large[0]),
        *(Check(replace(level, n_sets=1_000), *each) for each in large[1:]),
        # Where two variables are expected to coincide in under one person, sign flips are conservative.
        Check(slow_at_most, "binary variables, 5% prevalence", Scenario(prevalence=0.05), one),
        *(Check(at_most, f"{name}, twins and cells", _HARD, model) for name, model in _OTHERS.items()),
        *(
            Check(
                slow_at_most,
                f"{name}, mode 2, shared follow-up, twins and cells",
                _hard(Visits()),
                _with_two(model),
            )
            for name, model in _OTHERS.items()
        ),
        Check(slow_at_most, 'ridge="cv", twins and cells', _HARD, CCA(1, ridge="cv")),
        *(Check(slow_at_most, f"wide, {name}", _WIDE, _OTHERS[name]) for name in ("PLS", "PCA")),
        Check(replace(slow_at_most, n_sets=400), "wide, sparse", _WIDE, _OTHERS["sparse"]),
        *(
            Check(slow_at_most, f"wide, {name}, mode 2", _WIDE_LINKED, _with_two(_OTHERS[name]))
            for name in ("ridge", "PCA")
        ),
        Check(permuted, "20 confounds, n = 100", few, one),
        Check(permuted, "twins", Scenario(twins=True), one),
        Check(gained, "r = 0.3, n = 400", _COMPLETE, one),
        Check(gained, "r = 0.3, n = 400, 3 confounds", replace(_COMPLETE, n_confounds=3), one),
        *(Check(power, *each) for each in powered),
    ]


def _estimate_checks() -> list[Check]:
    size = Measure("error of r", sizes, -0.02, 0.02, 400, also=(("coverage of r", 0.91, 0.98),))
    wide_size = replace(size, low=-0.1, n_sets=200, also=(("coverage of r", 0.91, 1),))  # meant to err low
    coverage = Measure("coverage of the largest loadings", covers, 0.91, 0.98, 200)
    zero = Measure(
        "held-out r on noise",
        held_out,
        -0.015,
        0.015,
        500,
        (("held-out r beyond its noise limit", 0, 0.065),),
    )
    one, small, recall = (
        CCA(1),
        replace(_COMPLETE, n=500, p=20, r=0.5),
        replace(_COMPLETE, n=2_400, r=0.45, n_confounds=1),
    )
    gappy, survey = replace(_HARD, n=1_500, p=10, r=0.5, skipping=0.1), replace(_SURVEY, r=0.5)
    for_size = [
        ("10 rows per variable", replace(_COMPLETE, n=200, p=10, r=0.6), one),
        ("10 rows per variable, r = 0.4", replace(_COMPLETE, n=800, p=40, r=0.4), one),
        ("10 rows per variable, twins and gaps", replace(_HARD, n=400, p=10, r=0.7, skipping=0.1), one),
        ("100 rows per variable", replace(_COMPLETE, n=1_600), one),
        ("three blocks per side", Scenario(n=900, p=9, n_blocks=3, r=0.5, skipping=0.05), one),
        ("shared follow-up", Visits(2_000), one),
        ("attendance follows both baselines", Visits(2_000, driven=True), one),
        ("the top quarter recalled", replace(recall, recalled="top"), one),
        ("both extremes recalled", replace(recall, recalled="extremes"), one),
        ("mode 2", replace(gappy, r=0.7, second_r=0.45), CCA(2)),
        ("weights, 30 sampling units", survey, one),
        ("multiset", replace(_SETS, r=0.5), MultisetCCA(1)),
        *((f"{name}, twins and gaps", gappy, _OTHERS[name]) for name in ("PLS", "sparse")),
        ("wide, PCA", replace(_WIDE_LINKED, n=200, loadings=(0.3, 0.3, 0)), _OTHERS["PCA"]),
    ]
    for_loadings = [
        ("r = 0.3, n = 2,000", replace(_COMPLETE, n=2_000, p=20), one),
        *(
            (f"{name}, r = 0.5, n = 500", small, model)
            for name, model in ({"CCA": one} | _OTHERS).items()
            if name != "PCA"
        ),
        *((f"{name}, twins and gaps", gappy, model) for name, model in ({"CCA": one} | _OTHERS).items()),
        ("shared follow-up", Visits(2_000), one),
        ("the top quarter recalled", replace(recall, n=4_000, recalled="top"), one),
        ("weights, 30 sampling units", survey, one),
        ("multiset", replace(_SETS, r=0.5), MultisetCCA(1)),
        *((f"wide, {name}", replace(_WIDE_LINKED, n=120), _OTHERS[name]) for name in ("PLS", "PCA")),
    ]
    confounded = Scenario(n=800, confounding=3.0)
    return [
        *(Check(size, *each) for each in for_size),
        Check(
            replace(size, n_sets=1_600), "PLS, 10 rows per variable", replace(small, n=400), _OTHERS["PLS"]
        ),
        Check(wide_size, "wide, PLS", replace(_WIDE_LINKED, loadings=(0.3, 0.3, 0)), _OTHERS["PLS"]),
        *(Check(coverage, *each) for each in for_loadings),
        Check(zero, "twins and cells, n = 800", replace(_HARD, n=800), one),
        Check(zero, "strong confounds, n = 800", confounded, one),
        Check(zero, "26% lack a strong confound, and are kept", _LACKING, CCA(1, missing_confounds="keep")),
        Check(zero, "mode 2, shared follow-up", Visits(), CCA(2)),
        Check(
            replace(zero, n_sets=200), 'strong confounds, n = 800, ridge="cv"', confounded, CCA(1, ridge="cv")
        ),
    ]


CHECKS = [*_p_value_checks(), *_estimate_checks()]
