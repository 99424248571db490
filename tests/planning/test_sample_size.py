import json

import numpy as np
import pytest
from scipy.optimize import brentq

import smcca
from benchmarks.planning_accuracy import brute_force
from smcca.planning.design import REQUIRED, Design
from smcca.planning.gaps import stand_in
from smcca.planning.simulation import Simulation


@pytest.fixture(scope="module")
def plan():
    return smcca.sample_size(32, 32, 0.3)


def test_white_cca_needs_about_fifty_samples_per_variable(plan):
    assert plan.n == pytest.approx(3200, rel=0.05)  # gemmr's own brute force
    assert plan.n == max(plan.by_criterion[name] for name in REQUIRED) == plan.by_criterion["association"]
    assert plan.interval[0] < plan.n < plan.interval[1]
    assert json.loads(json.dumps(plan.to_dict()))["n"] == plan.n
    assert f"Enrol {plan.n:,} participants" in repr(plan)


def test_large_cca_matches_the_random_matrix_limit():
    def inflation(n, px=600, py=300, r=0.4):
        a, b = n / px, n / py
        return np.sqrt(((a - 1) * r**2 + 1) * ((b - 1) * r**2 + 1) / (a * b * r**2)) / r - 1.1

    assert smcca.sample_size(600, 300, 0.4).n == pytest.approx(brentq(inflation, 5e3, 1e6), rel=0.02)


def test_power_for_one_variable_a_side_is_the_textbook_size():
    assert smcca.sample_size(1, 1, 0.3).n == pytest.approx(112, abs=3)  # Cohen's table, 90% power


@pytest.mark.parametrize("design", [(3, 12, 0.5, "cca", (-1, -1)), (6, 4, 0.5, "pls", (-1, -0.5))])
def test_each_criterion_is_on_target_at_its_own_size(design):
    px, py, r, method, decay = design
    found = smcca.sample_size(*design, power=0.8, error=0.15)
    for criterion, n in found.by_criterion.items():
        value = getattr(smcca.sampling_error(px, py, r, n, method, decay, 2000, random_state=1), criterion)
        assert value == pytest.approx(
            found.goal.target(criterion), abs=0.03 if criterion == "power" else 0.015
        )


def test_the_real_estimator_is_on_target_with_gaps():
    settings = {"px": 20, "py": 8, "r": 0.6, "p_sm": (0.3, 0.4), "p_um": 0.12}
    check = brute_force(settings, 320, np.random.default_rng(0))
    assert check["brute force"] == pytest.approx(0.1, abs=0.01)
    assert check["standard error"] < 0.004
    assert check["n"] > 1.15 * smcca.sample_size(20, 8, 0.6).n / (0.7 * 0.6)


def test_absent_blocks_raise_enrolment_by_the_share_lost(plan):
    gappy = smcca.sample_size(32, 32, 0.3, p_sm=(0.5, 0.2))
    assert gappy.overlap == pytest.approx(0.4 * gappy.n, abs=1)
    assert gappy.overlap == pytest.approx(plan.n, rel=0.07)


def test_a_stand_in_has_the_errors_of_the_design_it_stands_for():
    design = Design.checked(300, 150, 0.05, p_um=0.1)
    small, overlap = stand_in(design, 800_000)
    assert small.p * overlap < design.p * 800_000 / 100
    errors = [
        Simulation(d.without_gaps(), n, 0).expected("score", 0.1)
        for d, n in ((design, 800_000), (small, overlap))
    ]
    assert errors[1] == pytest.approx(errors[0], rel=0.1)


def test_the_interval_covers_the_answer_of_a_long_run():
    plans = [smcca.sample_size(6, 4, 0.5, random_state=seed) for seed in range(20)]
    centre = np.mean([found.n for found in plans])
    assert sum(low <= centre <= high for low, high in (found.interval for found in plans)) >= 17
    assert max(found.interval[1] / found.interval[0] for found in plans) < 1.15


def test_a_chosen_criterion_decides(plan):
    assert smcca.sample_size(32, 32, 0.3, criterion="power").n == pytest.approx(
        plan.by_criterion["power"], rel=0.04
    )


def test_the_weakest_correlation_inverts_the_sample_size(plan):
    weakest = smcca.weakest_correlation(32, 32, plan.n)
    assert weakest.r == pytest.approx(0.3, abs=0.006)
    assert weakest.by_criterion["power"] < weakest.r
    assert smcca.weakest_correlation(32, 32, 2 * plan.n, p_sm=(0.5, 0)).r == pytest.approx(0.3, abs=0.012)


def test_a_design_effect_multiplies_the_participants(plan):
    clustered = smcca.sample_size(32, 32, 0.3, design_effect=2.5)
    assert clustered.n == pytest.approx(2.5 * plan.n, abs=1)
    assert "design effect of 2.5" in clustered.justification()
    assert smcca.weakest_correlation(32, 32, clustered.n, design_effect=2.5).r == pytest.approx(
        0.3, abs=0.006
    )


def test_a_fixed_overlap_is_a_share_or_a_count(plan):
    assert smcca.sample_size(32, 32, 0.3, overlap=0.25).n == 4 * plan.n
    assert smcca.weakest_correlation(32, 32, 10**6, overlap=plan.n).r == pytest.approx(0.3, abs=0.006)
    nested = Design.checked(5, 5, 0.3, p_sm=(0.5, 0.75), overlap=0.25)  # all who have Y have X
    assert nested.alone == [1, 0]
    assert Design.checked(5, 5, 0.3, p_sm=(0.5, 0.75)).alone == [3, 1]


def test_curves_pass_through_the_calculators_answers():
    plan = smcca.sample_size(8, 5, 0.4, p_sm=(0.2, 0.2), design_effect=1.5)
    curves = plan.curves([plan.by_criterion["power"], plan.n])
    assert curves["power"].iloc[0] == pytest.approx(0.9, abs=0.03)
    assert curves[plan.binding].iloc[1] == pytest.approx(0.1, abs=0.012)
    assert f"enrol {plan.n:,} participants, of whom we expect {plan.overlap:,}" in plan.justification()
    assert "20% of participants to lack the first set and 20%" in plan.justification()


def test_other_correlations_get_their_own_sizes(plan):
    table = plan.by_correlation([0.5, 0.3])
    assert table["enrol"].tolist() == pytest.approx([plan.n, smcca.sample_size(32, 32, 0.5).n], rel=0.05)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"r": 0}, "r is 0"),
        ({"r": 1.2}, "r is 1.2"),
        ({"r": 1e-5}, "needs over 10,000,000,000"),
        ({"decay": 1}, "decay is 1"),
        ({"power": 90}, "power is 90"),
        ({"error": 0}, "error is 0"),
        ({"p_sm": (1, 0)}, "p_sm is"),
        ({"design_effect": 0}, "design_effect is 0"),
        ({"overlap": 500}, "use weakest_correlation"),
        ({"overlap": 0.9, "p_sm": (0.2, 0.3)}, "between 0.5 and 0.7"),
        ({"p_um": 5}, "p_um is 5"),
        ({"criterion": "weights"}, "criterion is 'weights'"),
        ({"px": 5000, "method": "pls"}, "the limit is 4,000"),
    ],
)
def test_an_impossible_request_is_refused(settings, message):
    with pytest.raises(smcca.DataError, match=message):
        smcca.sample_size(**{"px": 10, "py": 10, "r": 0.3} | settings)


def test_too_few_participants_support_no_correlation():
    with pytest.raises(smcca.DataError, match="of whom 10 have both sides"):
        smcca.weakest_correlation(10, 10, 100, p_sm=(0.9, 0))
    with pytest.raises(smcca.DataError, match="at no correlation"):
        smcca.weakest_correlation(30, 30, 10, "pls")
