"""Check the p-values, intervals and held-out correlations against synthetic data with a known answer.

    python -m smcca.simulation.calibration [--only TEXT] [--share 0.1] [--jobs N] [--cache DIR]

It prints one line for each check, and exits with status 1 if any is out of range.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import sem

from smcca.arguments import check_number
from smcca.errors import DataError
from smcca.inference.bootstrap import bootstrap_of
from smcca.inference.cross_validation import cross_validation_of
from smcca.inference.fitted import Fitted
from smcca.inference.significance import significance_of
from smcca.models.base import Model
from smcca.models.cca import CCA, PLS
from smcca.models.sparse import SparseCCA
from smcca.simulation.scenarios import CARRIERS, Scenario
from smcca.sweep import Sweep

_RESAMPLES = 99  # with the data themselves 100, so that an exact test rejects exactly 5%
_BATCH = 20  # data sets in one cell of the sweep


def rejects(fitted: Fitted, scenario: Scenario, seed: int, method: str = "flip") -> float:
    """Whether the model's last mode is significant at 5%."""
    return float(significance_of(fitted, _RESAMPLES, seed, method).p_values[-1] <= 0.05)


def power_gained(fitted: Fitted, scenario: Scenario, seed: int) -> float:
    return rejects(fitted, scenario, seed) - rejects(fitted, scenario, seed, "permutation")


def covers(fitted: Fitted, scenario: Scenario, seed: int) -> float:
    """The share of the largest true loadings that lie in their intervals. A mode's sign is arbitrary."""
    result = bootstrap_of(fitted, random_state=seed)
    loadings, lower, upper = (
        np.array([getattr(result, f"{side}_loadings{end}").iloc[:, 0] for side in "xy"])
        for end in ("", "_lower", "_upper")
    )
    truth = np.sign(np.sum(loadings * scenario.loadings)) * scenario.loadings
    return float(np.mean(((lower <= truth) & (truth <= upper))[:, :CARRIERS]))


def held_out(fitted: Fitted, scenario: Scenario, seed: int) -> float:
    return float(cross_validation_of(fitted, random_state=seed).correlations[0])


def exceeds_noise(fitted: Fitted, scenario: Scenario, seed: int) -> float:
    result = cross_validation_of(fitted, random_state=seed)
    return float(result.correlations[0] > result.noise[0])


@dataclass(frozen=True)
class Measure:
    name: str
    of: Callable[[Fitted, Scenario, int], float]
    low: float
    high: float
    n_sets: int


@dataclass(frozen=True)
class Check:
    measure: Measure
    design: str
    scenario: Scenario
    model: Model

    @property
    def name(self) -> str:
        return f"{self.measure.name}: {self.design}"


_HARD = Scenario(twins=True, skipping=0.15)
_COMPLETE = Scenario(r=0.3, n_confounds=0, absent=(0, 0))
_NULLS = {
    "independent rows": Scenario(),
    "20 confounds, n = 100": Scenario(n=100, p=5, n_confounds=20, absent=(0.1, 0.15)),
    "twins": Scenario(twins=True),
    "the same people skip cells on both sides": Scenario(skipping=0.15),
    "log-normal variables": Scenario(log_normal=True),
    "binary variables, 10% prevalence": Scenario(prevalence=0.1),
    "twins and shared gaps": _HARD,
    "three blocks per side": Scenario(p=9, n_blocks=3, confounding=1.0),
    "SD = exp(confound), n = 200": Scenario(n=200, uneven=True),
}


def _p_value_checks() -> list[Check]:
    level = Measure("false positives", rejects, 0.035, 0.065, 2_000)
    at_most, further = replace(level, low=0.0), replace(level, low=0.0, n_sets=1_000)
    permuted = replace(
        further, name="false positives by permutation", of=partial(rejects, method="permutation")
    )
    power = Measure("power, less the permutation test's", power_gained, -0.03, 0.03, 1_000)
    others = {
        "PLS": PLS(1),
        "ridge": CCA(1, ridge=0.5),
        "PCA": CCA(1, n_pcs=3),
        "sparse": SparseCCA(1, l1_bound=0.6),
    }
    one, linked = CCA(1), replace(_HARD, r=0.7)
    wide = Scenario(n=60, p=60, twins=True, absent=(0.05, 0.1))
    checks = [
        *(Check(level, name, scenario, one) for name, scenario in _NULLS.items()),
        Check(level, "mode 2, when mode 1 is real", Scenario(r=0.7), CCA(2)),
        *(Check(at_most, f"{name}, twins and shared gaps", _HARD, model) for name, model in others.items()),
        Check(power, "r = 0.3, n = 400", _COMPLETE, one),
        Check(power, "r = 0.3, n = 400, 3 confounds", replace(_COMPLETE, n_confounds=3), one),
        # Where two variables are expected to coincide in under one person, sign flips are conservative.
        Check(further, "binary variables, 5% prevalence", Scenario(prevalence=0.05), one),
        Check(further, "20 confounds, twins and shared gaps", replace(_HARD, n=200, n_confounds=20), one),
        *(
            Check(
                further,
                f"{name}, mode 2, twins and shared gaps",
                linked,
                replace(others[name], n_components=2),
            )
            for name in ("PLS", "sparse")
        ),
        Check(further, 'ridge="cv", twins and shared gaps', _HARD, CCA(1, ridge="cv")),
        Check(further, "PLS, twins, 60 + 60 variables, n = 60", wide, PLS(1)),
        *(Check(permuted, name, _NULLS[name], one) for name in ("20 confounds, n = 100", "twins")),
    ]
    # A test fills gaps in its own way, so any `missing` gives the same p-values. This is the quickest.
    return [replace(check, model=replace(check.model, missing="mean")) for check in checks]


def _estimate_checks() -> list[Check]:
    coverage = Measure("coverage of the largest loadings", covers, 0.91, 0.98, 200)
    zero = Measure("held-out r on noise", held_out, -0.015, 0.015, 300)
    beyond = Measure("held-out r beyond its noise bound", exceeds_noise, 0.0, 0.065, 500)
    sizes = {
        "r = 0.5, n = 500": replace(_COMPLETE, n=500, p=20, r=0.5),
        "r = 0.3, n = 2,000": replace(_COMPLETE, n=2_000, p=20),
    }
    one, confounded = CCA(1), Scenario(n=800, confounding=3.0)
    return [
        *(Check(coverage, name, scenario, one) for name, scenario in sizes.items()),
        *(
            Check(coverage, f"{name}, twins and gaps", replace(_HARD, n=s.n, p=s.p, r=s.r, skipping=0.1), one)
            for name, s in sizes.items()
        ),
        Check(zero, "twins and shared gaps, n = 800", replace(_HARD, n=800), one),
        Check(zero, "strong confounds, n = 800", confounded, one),
        Check(zero, 'strong confounds, n = 800, ridge="cv"', confounded, CCA(1, ridge="cv")),
        Check(beyond, "twins", _NULLS["twins"], one),
    ]


CHECKS = {check.name: check for check in [*_p_value_checks(), *_estimate_checks()]}


def measure(check: Check, n_sets: int, rng: np.random.Generator) -> list[float]:
    """The check's measure on each of `n_sets` new data sets, less any that smcca refuses."""
    values = []
    for _ in range(n_sets):
        cohort, seed = check.scenario.draw(rng), int(rng.integers(2**31))
        with suppress(DataError):
            values.append(check.measure.of(Fitted.of(check.model, cohort), check.scenario, seed))
    return values


def _batch(name: str, first: int, count: int, rng: np.random.Generator) -> list[float]:
    return measure(CHECKS[name], count, rng)


def calibrate(names: Sequence[str], share: float, sweep: Sweep) -> pd.DataFrame:
    """Run these checks on a share of their data sets. `se` is the Monte Carlo error of `value`."""
    check_number("share", share, 0, ends="()")
    rows = {}
    for name in names:
        target = CHECKS[name].measure
        n_sets = max(round(share * target.n_sets), 2)
        cells = [
            {"name": name, "first": i, "count": min(_BATCH, n_sets - i)} for i in range(0, n_sets, _BATCH)
        ]
        values = np.concatenate(sweep.run(_batch, cells, label=name))
        rows[name] = len(values), values.mean(), sem(values), target.low, target.high
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["data sets", "value", "se", "low", "high"])
    return table.assign(ok=table["value"].round(10).between(table["low"], table["high"]))


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m smcca.simulation.calibration", description=__doc__.split("\n")[0]
    )
    parser.add_argument("--only", default="", help="run the checks whose name holds this text")
    parser.add_argument(
        "--share", type=float, default=1.0, help="of the data sets; the ranges suit all of them"
    )
    parser.add_argument("--jobs", type=int, help="processes; by default one per core")
    parser.add_argument("--cache", help="a folder that keeps finished work, so that a stopped run resumes")
    options = parser.parse_args(arguments)
    names = [name for name in CHECKS if options.only in name]
    if not names:
        parser.error(f"No check's name holds {options.only!r}. They are:\n" + "\n".join(CHECKS))
    try:
        table = calibrate(names, options.share, Sweep(options.jobs, cache=options.cache))
    except DataError as error:
        parser.error(str(error))
    print(table.round(4).to_string())
    return int(not table["ok"].all())


if __name__ == "__main__":
    # Workers find a task by its module's name, which must not be __main__.
    from smcca.simulation import calibration

    sys.exit(calibration.main())
