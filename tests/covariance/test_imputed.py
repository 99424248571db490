"""The methods that impute, and pairwise: against R, against literal versions, and their invariances."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from smcca import CCA, DataError, estimate_covariance, simulate_cohort
from smcca.cohort.align import align_sides
from smcca.cohort.pairs import as_pattern, pairwise_correlations
from smcca.cohort.prepare import prepare
from smcca.covariance.em import mean_em
from smcca.covariance.imputed import mean, mice, mice_em, softimpute, softimpute_em
from smcca.covariance.mice import Chain
from smcca.covariance.pairwise import pairwise

FIXED = [mean, softimpute, softimpute_em, pairwise]
ALL = [*FIXED, mice, mice_em]


def from_r(name):
    return np.loadtxt(Path(__file__).with_name("r_fixtures") / f"{name}.csv", delimiter=",")


def residuals(*blocks):
    """The first half of the blocks are X."""
    named = [(str(b), block) for b, block in enumerate(blocks)]
    return prepare(align_sides([dict(named[: len(blocks) // 2]), dict(named[len(blocks) // 2 :])])).residuals


def covariance(method, data, seed=0, **settings):
    return method(data, np.random.default_rng(seed), **settings).for_report


def gappy_blocks(n, widths, absent=0.2, cells=0.1, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((n, 3)) @ rng.standard_normal((3, sum(widths)))
    values += rng.standard_normal(values.shape)
    values[rng.random(values.shape) < cells] = np.nan
    blocks = np.split(values, np.cumsum(widths)[:-1], axis=1)
    for block in blocks:
        block[rng.random(n) < absent] = np.nan
    return blocks


def literal_softimpute(table):
    gaps, filled = np.isnan(table), np.nan_to_num(table)
    d = np.linalg.svd(filled, compute_uv=False)
    rank = 1 + np.argmax(np.abs(d[0] + (d[-1] - d[0]) * np.arange(len(d)) / (len(d) - 1) - d))
    threshold = d[rank - 1]
    for _ in range(300):
        u, d, vt = np.linalg.svd(filled, full_matrices=False)
        filled[gaps] = (u[:, :rank] * np.maximum(d[:rank] - threshold, 0) @ vt[:rank])[gaps]
    return filled


@pytest.fixture(scope="module")
def r_data():
    return residuals(*np.split(from_r("input"), [6], axis=1))


def test_softimpute_matches_r(r_data):
    ours = covariance(softimpute, r_data, rank=4, threshold=3, tol=1e-10)
    assert ours == pytest.approx(from_r("softimpute"), abs=1e-6)
    assert covariance(softimpute, r_data, rank=4, threshold=3) == pytest.approx(ours, abs=1e-3)


def test_pairwise_matches_nearpd(r_data):
    estimate = pairwise(r_data, None)
    assert estimate.converged and estimate.n_iter > 0
    assert estimate.for_weights == pytest.approx(from_r("nearpd"), abs=1e-6)
    assert np.linalg.eigvalsh(estimate.for_weights)[0] > 0
    reported = estimate_covariance(np.split(from_r("input"), [6], axis=1), missing="pairwise").covariance
    sd = np.nanstd(from_r("input"), axis=0)
    assert reported.to_numpy() == pytest.approx(from_r("nearpd") * np.outer(sd, sd), abs=1e-5)


def test_contradictory_pairs_do_not_make_a_perfect_correlation_of_noise():
    x, y = (gappy_blocks(300, (15,), absent=0.3, cells=0.3, seed=seed)[0] for seed in (0, 1))
    model = CCA(missing="pairwise").fit(x, y)
    assert model.n_iter_ > 0
    assert model.correlations_[0] < 0.7


def test_mice_matches_r_within_monte_carlo_error(r_data):
    m = 1000
    draws = np.array([covariance(mice, r_data, seed, n_imputations=1, n_predictors=3) for seed in range(m)])
    z = (draws.mean(axis=0) - from_r("mice_mean")) / (from_r("mice_sd") * np.sqrt(2 / m))
    assert np.abs(z).max() < 3.5
    # The spread shows whether coefficients and variances are drawn, as they must be.
    assert np.mean(draws.std(axis=0) / from_r("mice_sd")) == pytest.approx(1, abs=0.03)


def test_mice_pools_cholesky_factors(r_data):
    rng = np.random.default_rng(0)  # each call spawns its next stream
    factor = np.mean([np.linalg.cholesky(mice(r_data, rng, n_imputations=1).for_report) for _ in range(4)], 0)
    assert covariance(mice, r_data, n_imputations=4) == pytest.approx(factor @ factor.T, abs=1e-8)


@pytest.mark.parametrize(("n", "widths"), [(200, (5, 7, 6, 4)), (50, (40, 30))])
def test_softimpute_matches_a_literal_svd(n, widths):
    data = residuals(*gappy_blocks(n, widths))
    expected = np.cov(literal_softimpute(data.dense()[1]).T, bias=True)
    assert covariance(softimpute, data, tol=1e-10) == pytest.approx(expected, abs=1e-7)


def test_softimpute_em_is_em_after_a_literal_softimpute_of_each_block():
    data = residuals(*gappy_blocks(300, (6, 7, 8, 9)))
    blocks = []
    for b in range(4):
        rows, table = data.dense(np.flatnonzero(data.block == b))
        blocks.append(pd.DataFrame(literal_softimpute(table), rows))
    sd = np.concatenate([block.std(ddof=0) for block in blocks])
    expected = covariance(mean_em, residuals(*blocks)) * np.outer(sd, sd)
    assert covariance(softimpute_em, data, tol=1e-8) == pytest.approx(expected, abs=2e-4)


def test_mean_and_pairwise_correlations_match_pandas():
    data = residuals(*gappy_blocks(200, (3, 4, 2, 5)))
    table = pd.DataFrame(data.dense()[1])
    assert covariance(mean, data) == pytest.approx(table.fillna(table.mean()).cov(ddof=0).to_numpy())
    assert pairwise_correlations(data.patterns, data.p)[0] == pytest.approx(table.corr().to_numpy())


def test_variables_never_seen_together_count_as_uncorrelated():
    x, y = gappy_blocks(200, (3, 3))
    x[:100, 0] = y[100:, 0] = np.nan
    data = residuals(x, y)
    assert pairwise_correlations(data.patterns, data.p)[0][0, 3] == 0
    assert all(np.isfinite(covariance(method, data)).all() for method in ALL)


@pytest.mark.parametrize("method", [mice, mice_em, pairwise])
def test_unbiased_methods_find_the_complete_covariance(method):
    # Sides that are nearly unrelated, as imputing within a block assumes.
    cohort = simulate_cohort(6000, 5, 5, p_sm=0.2, p_um=0.2, sigma_u=0.05, auc=0.5)
    truth = np.corrcoef(np.hstack([cohort.X_complete, cohort.Y_complete]).T)
    data = residuals(cohort.X, cohort.Y)
    within = data.side == data.side[:, None]
    assert np.abs(covariance(method, data) - truth)[within].max() < 0.04
    assert np.abs(covariance(mean_em, data) - truth)[within].max() > 0.15


@pytest.mark.parametrize("method", ALL)
@pytest.mark.parametrize("n", [60, 12])
def test_complete_data_gives_the_sample_covariance(method, n):
    blocks = gappy_blocks(n, (4, 5, 6, 7), absent=0, cells=0)
    expected = np.corrcoef(np.hstack(blocks).T)
    assert covariance(method, residuals(*blocks)) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("method", FIXED)
@pytest.mark.parametrize(("n", "widths"), [(150, (5, 6, 7, 4)), (45, (50, 30))])
def test_order_and_units_do_not_matter(method, n, widths):
    rng = np.random.default_rng(1)
    blocks, rows = gappy_blocks(n, widths, absent=0.1), rng.permutation(n)
    orders = [rng.permutation(width) for width in widths]
    other = [
        b[rows][:, o] * 10 ** rng.uniform(-4, 6, len(o)) + 5 for b, o in zip(blocks, orders, strict=True)
    ]
    order = np.concatenate([o + start for o, start in zip(orders, np.cumsum([0, *widths]), strict=False)])
    expected = covariance(method, residuals(*blocks))[np.ix_(order, order)]
    assert covariance(method, residuals(*other)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("method", ALL)
@pytest.mark.parametrize(("n", "widths"), [(45, (60, 30)), (300, (1, 2, 1, 3, 8, 2))])
def test_awkward_shapes_give_a_sound_covariance_and_leave_the_input_alone(method, n, widths):
    data = residuals(*gappy_blocks(n, widths, absent=0.1))
    for pattern in data.patterns:
        pattern.values.flags.writeable = False
    estimate = method(data, np.random.default_rng(0))
    assert estimate.converged
    assert np.linalg.eigvalsh(estimate.for_weights)[0] > -1e-9
    assert 0.5 < estimate.for_weights.diagonal().min() <= estimate.for_weights.diagonal().max() < 2


def test_mice_survives_nearly_collinear_predictors():
    x, y = gappy_blocks(400, (4, 3), cells=0)
    rng = np.random.default_rng(0)
    x = np.column_stack([x, x[:, :2] + 1e-4 * rng.standard_normal((400, 2))])
    x[rng.random(x.shape) < 0.05] = np.nan
    found = covariance(mice, residuals(x, y))
    assert found.diagonal() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("method", [mice, mice_em])
def test_mice_depends_on_the_seed_and_not_on_the_threads(method, r_data):
    with threadpool_limits(1):
        serial = covariance(method, r_data)
    with threadpool_limits(3):
        assert (covariance(method, r_data) == serial).all()
    assert not np.allclose(covariance(method, r_data, seed=1), serial)


@pytest.mark.parametrize("method", [softimpute, softimpute_em, pairwise])
def test_stopping_early_is_reported(method, r_data):
    estimate = method(r_data, None, max_iter=1)
    assert not estimate.converged and estimate.last_change > 1e-4


@pytest.mark.parametrize(
    ("method", "setting"),
    [
        (mice, {"n_imputations": 0}),
        (mice, {"n_sweeps": 2.5}),
        (mice_em, {"n_predictors": "5"}),
        (mice_em, {"max_iter": 0}),
        (softimpute, {"rank": True}),
        (softimpute_em, {"threshold": 0}),
        (pairwise, {"tol": float("nan")}),
    ],
)
def test_a_bad_setting_is_named(method, setting, r_data):
    with pytest.raises(DataError, match=next(iter(setting))):
        covariance(method, r_data, **setting)


@pytest.mark.parametrize("n", [60, 3_000])
def test_mice_draws_from_exactly_collinear_predictors(n):
    rng = np.random.default_rng(n)
    source = rng.standard_normal((n, 2)) ** 3
    whole = source @ rng.standard_normal((2, 24))
    whole = (whole - whole.mean(axis=0)) / whole.std(axis=0)
    values = whole.copy()
    values[: n // 10, 0] = np.nan
    chain = Chain.of([as_pattern(values)], 24, 20)
    chain.impute(2, rng, lambda: None)
    np.testing.assert_allclose(chain.table.T, whole, atol=0.05)
