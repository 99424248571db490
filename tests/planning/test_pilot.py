import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag, eigh, toeplitz

import smcca
from benchmarks import planning_accuracy
from smcca.planning.design import Design
from smcca.planning.simulation import Simulation

WITHIN = toeplitz(0.9 ** np.arange(12)), toeplitz(0.8 ** np.arange(8))


def one_mode(within, weights, r):
    """The correlation matrix in which these weights are CCA's."""
    x, y = (own @ w / np.sqrt(w @ own @ w) for own, w in zip(within, weights, strict=True))
    matrix = block_diag(*within)
    matrix[: len(x), len(x) :] = r * np.outer(x, y)
    return np.triu(matrix) + np.triu(matrix, 1).T


def rows(matrix, px, n, rng):
    return np.hsplit(rng.standard_normal((n, len(matrix))) @ np.linalg.cholesky(matrix).T, [px])


def first_weights(matrix, px, method="cca"):
    """By the generalised eigenproblem, with none of smcca's code."""
    within = block_diag(matrix[:px, :px], matrix[px:, px:])
    return np.split(eigh(matrix - within, within if method == "cca" else None)[1][:, -1], [px])


def brute_force(matrix, px, n, count, method="cca"):
    """The mean weight and loading errors of studies of n rows."""
    rng, errors = np.random.default_rng(1), []
    within, true = (matrix[:px, :px], matrix[px:, px:]), first_weights(matrix, px, method)
    for _ in range(count):
        moments = np.corrcoef if method == "cca" else np.cov  # PLS is simulated with the true SDs
        found = first_weights(moments(np.hstack(rows(matrix, px, n, rng)).T), px, method)
        similarities = [
            (w @ t / np.linalg.norm(w) / np.linalg.norm(t), np.corrcoef(own @ w, own @ t)[0, 1])
            for w, t, own in zip(found, true, within, strict=True)
        ]
        errors.append(1 - np.abs(similarities).min(axis=0))
    return np.mean(errors, axis=0)


@pytest.fixture(scope="module")
def matrix():
    return one_mode(WITHIN, (np.linspace(1, -0.5, 12), np.linspace(1, 0, 8)), 0.4)


def test_weights_are_on_target_with_the_correlations_of_nhanes(shared):
    x, y = (
        pd.read_csv(shared / f"data/nhanes-2011/{name}.csv", index_col=0)
        for name in ("biochemistry", "fatty_acids")
    )
    real, px = x.join(y, how="inner").dropna().corr("spearman").to_numpy(), x.shape[1]
    truth = one_mode((real[:px, :px], real[px:, px:]), first_weights(real, px), 0.5)
    plan = smcca.sample_size(px, r=0.5, pilot=real)
    assert brute_force(truth, px, plan.n, 60)[0] == pytest.approx(0.1, abs=0.015)
    assert brute_force(truth, px, smcca.sample_size(px, y.shape[1], 0.5).n, 20)[0] > 0.2


@pytest.mark.parametrize("method", ["cca", "pls"])
def test_errors_are_those_of_rows_from_the_pilot(matrix, method):
    x, y = first_weights(matrix, 12, method)
    r = x @ matrix[:12, 12:] @ y / np.sqrt((x @ WITHIN[0] @ x) * (y @ WITHIN[1] @ y))
    units = np.arange(1.0, 21)
    found = smcca.sampling_error(
        12, 8, abs(r), 700, method, n_draws=1000, pilot=matrix * np.outer(units, units)
    )
    np.testing.assert_allclose(
        [found.weight, found.loading], brute_force(matrix, 12, 700, 400, method), rtol=0.1
    )


def test_missing_cells_cost_what_they_do_among_correlated_variables():
    matrix, weights = planning_accuracy.pilot_matrix(6, 4, 0.6, 0.9)
    design = Design.checked(6, 4, 0.6, p_sm=(0.5, 0.75), p_um=0.3, overlap=0.25, pilot=matrix)
    rng = np.random.default_rng(0)
    real = np.mean(
        [planning_accuracy.one_piloted_study(design, 4000, matrix, weights, rng) for _ in range(60)]
    )
    found, complete = (
        Simulation(d, 1000, 0).expected("weight", 0.1) for d in (design, design.without_gaps())
    )
    assert found == pytest.approx(real, rel=0.25)
    assert real > 1.5 * complete


def test_the_noise_of_a_small_pilot_does_not_pass_for_large_weights(matrix):
    needed = smcca.sample_size(12, r=0.4, pilot=matrix, criterion="weight").n
    x, y = rows(matrix, 12, 200, np.random.default_rng(0))
    as_exact = smcca.sample_size(12, r=0.4, pilot=np.cov(x.T, y.T), criterion="weight").n
    allowed_for = smcca.sample_size(r=0.4, pilot=smcca.CCA(1).fit(x, y), criterion="weight").n
    assert as_exact < needed / 3 < allowed_for < 3 * needed


def test_a_large_pilot_gives_the_plan_of_its_population(matrix):
    model = smcca.CCA(1).fit(*rows(matrix, 12, 100_000, np.random.default_rng(0)))
    plan = smcca.sample_size(r=0.4, pilot=model)
    assert plan.n == pytest.approx(smcca.sample_size(12, r=0.4, pilot=matrix).n, rel=0.15)
    assert "pilot data" in plan.justification()


def test_an_analysis_plans_as_its_model_does_and_also_for_a_wide_block(matrix):
    rng = np.random.default_rng(0)
    x, y = rows(matrix, 12, 400, rng)
    analysis = smcca.analyse(smcca.Cohort({"x": x, "y": y}))
    whole, alone = (smcca.sample_size(r=0.4, pilot=pilot).n for pilot in (analysis, analysis.model))
    assert whole == pytest.approx(alone, rel=0.02)
    x = x @ rng.standard_normal((12, 2000)) + rng.standard_normal((400, 2000))
    wide = smcca.analyse(smcca.Cohort({"x": x, "y": y}), model=smcca.CCA(1, n_pcs=(5, None)))
    assert smcca.sample_size(r=0.4, pilot=wide).design.px == 5
    with pytest.raises(smcca.DataError, match="Give its Analysis"):
        smcca.sample_size(r=0.4, pilot=wide.model)


def test_a_pilot_gives_its_method_and_its_components(matrix):
    sides = rows(matrix, 12, 500, np.random.default_rng(0))
    assert smcca.sampling_error(r=0.2, n=99, pilot=smcca.PLS(1).fit(*sides)).design.method == "pls"
    reduced = smcca.sample_size(r=0.4, pilot=smcca.CCA(1, n_pcs=3).fit(*sides))
    assert reduced.by_criterion["power"] == pytest.approx(
        smcca.sample_size(3, 3, 0.4).by_criterion["power"], rel=0.1
    )


def test_a_pilot_with_no_link_has_random_weights():
    found = smcca.sample_size(5, r=0.4, pilot=np.eye(9), criterion="weight")
    assert found.n == pytest.approx(smcca.sample_size(5, 4, 0.4, criterion="weight").n, rel=0.06)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"px": None}, "how many of the pilot's 20 variables"),
        ({"py": 9}, "py is 9, but that side of the pilot has 8"),
        ({"decay": -1}, "the pilot gives the variances"),
        ({"pilot": np.ones((20, 20))}, "X is not positive definite"),
        ({"pilot": np.ones((30, 20))}, "not symmetric"),
        ({"pilot": "pilot.csv"}, "not all numbers"),
        ({"pilot": smcca.CCA()}, "not fitted"),
        ({"method": "pls", "r": 0.99}, "more than the pilot's PLS mode can have"),
    ],
)
def test_an_unusable_pilot_is_refused(matrix, settings, message):
    with pytest.raises(smcca.DataError, match=message):
        smcca.sample_size(**{"px": 12, "r": 0.3, "pilot": matrix} | settings)


def test_a_pilot_with_more_variables_than_participants_is_refused():
    model = smcca.PLS(1).fit(*np.hsplit(np.random.default_rng(0).standard_normal((30, 45)), [40]))
    with pytest.raises(smcca.DataError, match="Fit it with n_pcs"):
        smcca.sample_size(r=0.3, pilot=model)
