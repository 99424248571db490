"""Quick, seeded versions of the calibration script's checks. Each bound is about three standard errors."""

from dataclasses import replace

import numpy as np
import pytest

from smcca.simulation import calibration
from smcca.simulation.calibration import CHECKS, measure
from smcca.simulation.scenarios import Scenario


def mean_of(check, n_sets):
    return np.mean(measure(check, n_sets, np.random.default_rng(0)))


def test_false_positives_over_the_null_designs():
    names = [name for name in CHECKS if name.startswith("false positives") and "three blocks" not in name]
    rates = [mean_of(CHECKS[name], 20) for name in names if '"cv"' not in name and "sparse" not in name]
    assert max(rates) <= 0.25
    assert 0.015 < np.mean(rates) < 0.08


def test_ignoring_families_gives_false_positives_that_groups_remove():
    class Ungrouped(Scenario):
        def draw(self, rng):
            return replace(super().draw(rng), groups=None)

    check = CHECKS["false positives: twins"]
    assert mean_of(replace(check, scenario=Ungrouped(twins=True)), 60) > 0.25
    assert mean_of(check, 60) < 0.14


def test_power_is_near_the_permutation_tests():
    assert abs(mean_of(CHECKS["power, less the permutation test's: r = 0.3, n = 400"], 60)) < 0.1


def test_the_largest_loadings_are_covered():
    assert mean_of(CHECKS["coverage of the largest loadings: r = 0.5, n = 500"], 15) > 0.85


def test_held_out_correlation_on_confounded_noise_is_zero():
    assert abs(mean_of(CHECKS["held-out r on noise: strong confounds, n = 800"], 30)) < 0.045


def test_the_script_prints_its_table_and_fails_when_out_of_range(capsys):
    """Two data sets cannot give a rate between 3.5% and 6.5%."""
    assert calibration.main(["--only", "independent rows", "--share", "0.001", "--jobs", "1"]) == 1
    assert "false positives: independent rows" in capsys.readouterr().out
    with pytest.raises(SystemExit):
        calibration.main(["--only", "no such check"])
