from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp, spearmanr

import smcca
from smcca.planning.bidiagonal import Studies
from smcca.planning.design import CRITERIA, Design
from smcca.planning.sampling_error import simulate_draws
from smcca.planning.studies import complete_fits, null_strengths


def literal_study(px, py, r, n, method, decay, rng):
    """Rows, permutations and test data, with no shortcut and none of smcca's model code."""
    model = smcca.GenerativeModel(px, py, r, method, decay, rng)
    x, y = (side - side.mean(axis=0) for side in model.sample(n))
    (a, to_a), (b, to_b) = (
        np.linalg.qr(side) if method == "cca" else (side / np.sqrt(n - 1), np.eye(side.shape[1]))
        for side in (x, y)
    )
    left, strengths, right = np.linalg.svd(a.T @ b)
    found = np.linalg.solve(to_a, left[:, 0]), np.linalg.solve(to_b, right[0])
    true = model.x_weights[:, 0], model.y_weights[:, 0]
    permuted = np.linalg.svd(a.T @ b[rng.permuted(np.tile(np.arange(n), (59, 1)), axis=1)], compute_uv=False)
    many, again = model.sample(1000), model.sample(n)
    covariance, sides = model.covariance, (slice(px), slice(px, None))
    sds = np.sqrt(covariance.diagonal())

    def error(a, b):
        return 1 - abs(np.corrcoef(a, b)[0, 1])

    def one_side(i):
        own, other = sides[i], sides[1 - i]
        within = covariance[own, own] / sds[own, None]
        cross_loadings = np.corrcoef(again[i].T, again[1 - i] @ found[1 - i])[-1, :-1]
        return (
            1 - abs(found[i] @ true[i]) / np.linalg.norm(found[i]),
            1 - abs(spearmanr(many[i] @ found[i], many[i] @ true[i])[0]),
            error(within @ found[i], within @ true[i]),
            error(cross_loadings, covariance[own, other] @ true[1 - i] / sds[own]),
        )

    significant = (1 + (permuted[:, 0] >= strengths[0]).sum()) / 60 <= 0.05
    association = strengths[0] / (r if method == "cca" else model.covariances[0]) - 1
    return significant, association, *np.maximum(one_side(0), one_side(1))


@pytest.mark.parametrize(
    "design",
    [(4, 6, 0.4, 100, "cca", (0, 0)), (6, 3, 0.5, 60, "cca", (-1.5, -1)), (6, 4, 0.5, 120, "pls", (-1, -1))],
)
def test_errors_match_a_literal_permuting_simulation(design):
    rng = np.random.default_rng(0)
    literal = pd.DataFrame([literal_study(*design, rng) for _ in range(400)], columns=CRITERIA, dtype=float)
    ours = smcca.sampling_error(*design, n_draws=3000).table().loc[list(CRITERIA)]
    assert 0.3 < literal["power"].mean() < 0.9
    z = (ours["mean"] - literal.mean()) / np.hypot(ours["standard error"], literal.sem())
    assert z.abs().max() < 3.3, z


def test_pls_with_more_variables_than_rows_matches_the_literal_simulation():
    rng, design = np.random.default_rng(0), (30, 26, 0.8, 20, "pls", (-1, 0))
    literal = pd.DataFrame([literal_study(*design, rng)[1:4] for _ in range(60)])
    ours = smcca.sampling_error(*design, n_draws=600)
    assert (np.abs([ours.association, ours.weight, ours.score] - literal.mean()) < 3.3 * literal.sem()).all()


@pytest.mark.parametrize(
    ("p", "r", "n", "expected"),
    [  # gemmr 0.4's association, weight and score errors, by brute force over 300 data sets
        (32, 0.3, 512, (0.633, 0.485, 0.508)),
        (32, 0.3, 3200, (0.0996, 0.0588, 0.0678)),
        (8, 0.5, 256, (0.0814, 0.0587, 0.0654)),
        (64, 0.7, 512, (0.129, 0.0965, 0.1067)),
    ],
)
def test_errors_match_gemmr(p, r, n, expected):
    ours = smcca.sampling_error(p, p, r, n, n_draws=600)
    np.testing.assert_allclose([ours.association, ours.weight, ours.score], expected, rtol=0.1)


@pytest.mark.parametrize(
    ("px", "py", "r", "n", "decay"),
    [(3, 7, 0.6, 13, 0), (7, 3, 0.6, 13, -1), (1, 5, 0.5, 20, 0), (5, 1, 0.9, 9, 0), (2, 2, 0.4, 10, 0)],
)
def test_the_bidiagonal_model_has_the_distribution_of_real_cca(px, py, r, n, decay):
    design = Design.checked(px, py, r, decay=decay)
    quick = simulate_draws(design, n, 10_000, partial(complete_fits, design), np.random.default_rng(1))
    real = smcca.sampling_error(px, py, r, n, decay=decay, n_draws=2000).draws
    for name in ("strength", "weight", "score", "cross_loading"):
        assert ks_2samp(quick[name].round(9), real[name].round(9)).pvalue > 0.002, name


def test_the_recurrences_match_a_dense_svd():
    studies = Studies.draw(40, 9, 6, 50, np.random.default_rng(0))
    onto_y, onto_x = np.vstack([studies.first_step(0.5), studies.onto_y]), studies.onto_x
    matrices, k = np.zeros((50, 7, 6)), np.arange(6)
    matrices[:, k, k] = np.sqrt(onto_y * np.vstack([np.ones(50), 1 - onto_x[:-1]])).T
    matrices[:, k + 1, k] = np.sqrt((1 - onto_y) * onto_x).T
    top = np.linalg.svd(matrices, compute_uv=False)[:, 0]
    np.testing.assert_allclose(studies.correlations(0.5), top, atol=1e-8)
    middle = np.median(top)
    np.testing.assert_array_equal(
        studies.first_step(0.5) >= studies.first_step_to_reach(middle), top >= middle
    )


def test_the_null_with_one_outcome_is_the_beta_law_of_r_squared():
    null = null_strengths(Design.checked(5, 1, 0), 30, 20_000, np.random.default_rng(0))
    assert ks_2samp(null**2, np.random.default_rng(1).beta(5 / 2, 24 / 2, 20_000)).pvalue > 0.01


@pytest.mark.parametrize("method", ["cca", "pls"])
def test_power_without_an_association_is_the_level(method):
    assert smcca.sampling_error(5, 3, 0, 50, method, -1, n_draws=3000).power == pytest.approx(0.05, abs=0.015)


def test_pls_weights_lean_to_the_first_component_and_so_look_stable():
    cca, pls = (smcca.sampling_error(32, 32, 0.3, 320, *model) for model in (("cca", 0), ("pls", -1)))
    assert pls.pc1_similarity > 3 * cca.pc1_similarity
    assert pls.weight > cca.weight
    assert pls.weight_stability > 1.5 * cca.weight_stability


def test_the_result_keeps_its_draws_and_repeats():
    result = smcca.sampling_error(3, 2, 0.3, 1e3, n_draws=7)
    assert len(result.draws) == 7
    assert result.weight == result.draws["weight"].mean()
    assert result == smcca.sampling_error(3, 2, 0.3, 1000, n_draws=7)
    assert "n = 1,000" in repr(result)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n": 20}, "needs at least 22"),
        ({"n": 3, "method": "pls"}, "needs at least 6"),
        ({"n": 10**30}, "Give at most"),
        ({"n_draws": 0}, "n_draws is 0"),
        ({"n_draws": 10**9}, "give at most"),
        ({"px": 5000, "n": 10**6}, "the limit is 4,000"),
    ],
)
def test_an_impossible_study_is_refused(settings, message):
    with pytest.raises(smcca.DataError, match=message):
        smcca.sampling_error(**{"px": 10, "py": 10, "r": 0.3, "n": 100} | settings)
