"""Quick, seeded versions of the calibration script's checks. Each bound is about three standard errors."""

from dataclasses import replace

import numpy as np
import pytest

from smcca.inference import significance
from smcca.simulation import calibration, calibration_modes
from smcca.simulation.calibration import CHECKS
from smcca.simulation.checks import measure
from smcca.simulation.scenarios import Scenario


def mean_of(check, n_sets):
    values = measure(CHECKS[check] if isinstance(check, str) else check, n_sets, np.random.default_rng(0))
    assert len(values) == n_sets
    return np.nanmean(values, axis=0).squeeze()


def test_false_positives_over_the_null_designs():
    checks = [check for check in calibration_modes.CHECKS if check.name.startswith("false positives")]
    rates = [
        mean_of(check, 3 if "wide" in check.design or "40,000" in check.design else 12) for check in checks
    ]
    assert 0.02 < np.mean(rates) < 0.085


def test_a_shared_follow_up_makes_a_false_mode_unless_the_null_model_fills_it(monkeypatch):
    assert mean_of("false positives: mode 2, shared follow-up", 40) < 0.16
    monkeypatch.setattr(significance._Test, "refill", lambda self, n_earlier: None)
    assert mean_of("false positives: mode 2, shared follow-up", 40) > 0.4


@pytest.mark.parametrize(
    "design",
    [
        "attendance follows both baselines, n = 40,000",
        "mode 2, attendance follows both baselines, n = 40,000",
        "26% lack a strong confound, and are kept",
    ],
)
def test_designs_that_fool_a_naive_test_most_of_the_time(design):
    assert mean_of(f"false positives: {design}", 12) <= 0.25


@pytest.mark.parametrize(
    ("design", "ignored"), [("twins", "groups"), ("weights, 30 sampling units", "weights")]
)
def test_ignoring_the_design_gives_false_positives_that_it_removes(design, ignored):
    check = CHECKS[f"false positives: {design}"]

    class Ignoring(Scenario):
        def draw(self, rng):
            return replace(check.scenario.draw(rng), **{ignored: None})

    assert mean_of(replace(check, scenario=Ignoring()), 200) > 0.14
    assert mean_of(check, 200) < 0.1


def test_power_is_near_the_permutation_tests():
    assert abs(mean_of("power, less the permutation test's: r = 0.3, n = 400", 60)) < 0.1


@pytest.mark.parametrize(
    "design", ["10 rows per variable", "the top quarter recalled", "both extremes recalled"]
)
def test_r_is_near_the_truth_and_its_interval_holds_it(design):
    error, coverage = mean_of(f"error of r: {design}", 25)
    assert abs(error) < 0.04
    assert coverage > 0.8


@pytest.mark.parametrize("model", ["CCA", "PLS", "sparse"])
def test_the_largest_loadings_are_covered(model):
    assert mean_of(f"coverage of the largest loadings: {model}, twins and gaps", 15) > 0.85


def test_held_out_correlation_on_confounded_noise_is_zero():
    assert abs(mean_of("held-out r on noise: strong confounds, n = 800", 30)[0]) < 0.045


def test_the_script_prints_its_table_and_fails_when_out_of_range(capsys):
    """Two data sets cannot give a rate between 3% and 6.5%."""
    assert calibration.main(["--only", "independent rows", "--share", "0.001", "--jobs", "1"]) == 1
    assert "false positives: independent rows" in capsys.readouterr().out
    with pytest.raises(SystemExit):
        calibration.main(["--only", "no such check"])
