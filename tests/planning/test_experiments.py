from dataclasses import astuple
from itertools import product

import numpy as np
import pandas as pd
import pytest

import smcca
from smcca.planning import Experiments, findings, resampling
from smcca.planning.design import Design
from smcca.planning.linear_model import PUBLISHED, fit_log_linear, split_half
from smcca.sweep import Sweep


@pytest.mark.parametrize(
    ("version", "method", "variables", "decay_sum", "expected"),
    [  # what gemmr's calculator prints at r = 0.1, 0.3 and 0.5
        ("2020 preprint", "cca", 150, 0, [83_427, 6_562, 2_012]),
        ("2020 preprint", "pls", 20, -2, [23_766, 3_293, 1_314]),
        ("gemmr 0.4", "cca", 150, -2, [189_701, 17_211, 5_638]),
        ("gemmr 0.4", "pls", 20, -2, [18_459, 2_949, 1_257]),
    ],
)
def test_the_published_lines_give_gemmrs_sizes(version, method, variables, decay_sum, expected):
    assert (
        PUBLISHED[version][method].predict([0.1, 0.3, 0.5], variables, decay_sum).astype(int).tolist()
        == expected
    )


def test_a_line_is_recovered_and_each_half_is_predicted_from_the_other():
    line = PUBLISHED["gemmr 0.4"]["pls"]
    sizes = pd.DataFrame(
        product([0.1, 0.3, 0.5, 0.7], [4, 64], [0, -2]), columns=["r", "variables", "decay_sum"]
    )
    sizes["n"] = line.predict(sizes["r"], sizes["variables"], sizes["decay_sum"])
    np.testing.assert_allclose(astuple(fit_log_linear(sizes)), astuple(line))
    doubled = np.where(sizes["r"] > 0.4, 2, 1)
    np.testing.assert_allclose(split_half(sizes.assign(n=sizes["n"] * doubled)), sizes["n"] * (3 - doubled))


def test_pls_needs_more_than_cca_but_less_for_its_cross_loadings():
    cca, pls = Experiments([8], [0.3], sweep=Sweep(jobs=1)).required_sizes().itertuples()
    assert pls.n > 2 * cca.n
    assert pls.cross_loading_ratio == pls.cross_loading / pls.loading < 0.8
    assert cca.cross_loading == pytest.approx(cca.loading, rel=0.2)


def test_cross_validation_from_wisharts_matches_folds_of_rows():
    rng, held_out = np.random.default_rng(0), []
    for _ in range(200):
        x, y = smcca.GenerativeModel(4, 4, 0.5, random_state=rng).sample(100)
        for test in np.arange(100) // 20 == np.arange(5)[:, None]:
            (a, to_a), (b, to_b) = (np.linalg.qr(side[~test] - side[~test].mean(axis=0)) for side in (x, y))
            left, _, right = np.linalg.svd(a.T @ b)
            scores = x[test] @ np.linalg.solve(to_a, left[:, 0]), y[test] @ np.linalg.solve(to_b, right[0])
            held_out.append(np.corrcoef(*scores)[0, 1])
    rows = resampling.cross_validation_errors(Design.checked(4, 4, 0.5), 100, 600, rng)
    found = {row["estimate"]: row["association"] for row in rows}
    assert found["cross-validated"] == pytest.approx(np.mean(held_out) / 0.5 - 1, abs=0.06)
    assert found["in sample"] > abs(found["their average"]) > 0 > found["cross-validated"]


def test_in_a_large_sample_the_bootstrap_has_the_true_spread_and_twice_the_error():
    fit, resamples = resampling.bootstrap_errors(Design.checked(5, 5, 0.6), 600, 80, np.random.default_rng(0))
    assert resamples["spread_ratio"] == pytest.approx(1, abs=0.15)
    assert resamples["weight"] == pytest.approx(2 * fit["weight"], rel=0.2)


def test_tuned_sparse_cca_finds_the_truth_in_a_large_sample():
    _, found = resampling.sparse_errors(Design.checked(6, 6, 0.5), 20_000, 5, np.random.default_rng(0))
    assert abs(found["association"]) < 0.02
    assert found["weight"] < 0.01


def test_the_examples_gather_round_their_truth_with_more_samples():
    grid = Experiments([], [], example_r=0.5)
    weights = (
        grid.weight_estimates(6).query("method == 'cca'").groupby(["estimate", "rank"])["estimated_weight"]
    )
    means, spreads = weights.mean(), weights.std().groupby("estimate").mean()
    assert means["true weights"].is_monotonic_increasing
    np.testing.assert_allclose(means["50 per variable"], means["true weights"], atol=0.03)
    assert spreads["5 per variable"] > 2.5 * spreads["50 per variable"]
    angles = grid.weight_angles().query("estimate == '50 per variable'")
    assert (angles["angle"] * angles["share"]).groupby(angles["method"]).sum()["cca"] == pytest.approx(
        60, abs=3
    )


def test_only_pls_leans_to_the_first_component_with_no_association():
    first = (
        Experiments([], []).component_profiles(12).query("component == 1 and estimate == 'no association'")
    )
    cca, pls = first["similarity"]
    assert cca == pytest.approx(findings.random_similarity(12), abs=0.04)
    assert pls > 2 * cca


def test_the_chance_similarity_is_that_of_random_directions():
    directions = np.random.default_rng(0).standard_normal((100_000, 7))
    cosines = np.abs(directions[:, 0]) / np.linalg.norm(directions, axis=1)
    assert findings.random_similarity(7) == pytest.approx(cosines.mean(), abs=0.003)


def test_a_target_is_read_off_a_power_law_exactly():
    ratios = np.array([2.0, 8, 32, 128])
    assert findings.size_at_target(ratios, 5 / ratios, 0.1) == pytest.approx(50)
    assert np.isnan(findings.size_at_target(ratios, 50 / ratios, 0.1))
