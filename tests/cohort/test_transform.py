"""`transform="auto"`, and the rank-normal transform with weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import smcca
from smcca import Cohort, DataError
from smcca.cohort.rank_normal import RankNormal, apply_maps, fit_maps
from smcca.cohort.tails import _power_sums, far_from_normal
from tests.examples import linked, with_gaps


def flagged(values):
    return far_from_normal(values, np.arange(len(values))).tolist()


@pytest.mark.parametrize("order", "CF")
def test_the_power_sums_are_numpys(order):
    values = with_gaps(pd.DataFrame(np.random.default_rng(0).gamma(2, size=(300, 5)))).to_numpy()
    values = np.array(values, order=order)
    rows = np.arange(20, 300)
    about = values[rows] - pd.DataFrame(values[rows]).bfill().iloc[0].to_numpy()
    sums = _power_sums(values, rows)
    assert_array_equal(sums[0], np.isfinite(about).sum(axis=0))
    assert_allclose(sums[1:5], [np.nansum(about**power, axis=0) for power in (1, 2, 3, 4)])
    assert_allclose(sums[5:7], [np.nanmin(about, axis=0), np.nanmax(about, axis=0)])


@pytest.mark.parametrize("n", [12, 30, 100, 1_000, 200_000])
def test_normal_data_is_left_alone_at_any_size(n):
    values = np.random.default_rng(n).standard_normal((n, min(2_000_000 // n, 5_000)))
    assert len(flagged(values * 3 + 1e6)) <= 1e-4 * values.shape[1]


def test_mild_departures_and_binary_variables_are_left_alone_in_a_large_cohort():
    rng, n = np.random.default_rng(0), 200_000
    mild = [rng.gamma(12, size=n), rng.standard_t(12, n), rng.random(n), rng.integers(1, 6, n)]
    assert (
        flagged(np.array([*mild, 3.0 * (rng.random(n) < 0.002) + 1, np.ones(n), np.full(n, np.nan)]).T) == []
    )


def test_skew_tails_and_an_outlier_are_each_enough():
    rng, n = np.random.default_rng(0), 20_000
    skewed, heavy, outlier, code = rng.beta(0.6, 2.6, n), rng.laplace(size=n), *rng.standard_normal((2, n))
    outlier[7], code[0] = -11, 1e12
    assert stats.kurtosis(skewed) < 2 and stats.kurtosis(outlier) < 2 and abs(stats.skew(heavy)) < 1
    assert flagged(np.array([skewed, heavy.clip(-8, 8), outlier, code, rng.standard_normal(n)]).T) == [
        0,
        1,
        2,
        3,
    ]


def test_a_cohort_ranks_only_what_needs_it_and_copies_nothing_else():
    x, y = linked()
    x, y = with_gaps(x.assign(a1=np.exp(x.a1).round(1))), y.to_numpy()
    first, second = Cohort({"x": x, "y": y}).aligned().blocks
    assert [each is not None for each in first.maps] == [False, True, False, False, False]
    assert_allclose(first.values, x.assign(a1=stats.norm.ppf((x.a1.rank() - 3 / 8) / (x.a1.count() + 1 / 4))))
    assert_allclose(first.maps[1](x.a1.to_numpy()), first.values[:, 1])
    assert second.maps is None
    assert np.shares_memory(second.values, y)


def test_a_model_that_asks_for_ranks_gets_them_for_the_columns_that_a_cohort_left():
    x, y = linked()
    x = x.assign(a1=np.exp(x.a1))
    aligned, literal = Cohort({"X": x, "Y": y}).aligned(), smcca.CCA(2, rank_normal=True).fit(x, y)
    model = smcca.CCA(2, rank_normal=True).fit_cohort(aligned)
    assert_allclose(model.correlations_, literal.correlations_)
    assert_allclose(model.cohort_scores(aligned)[0], literal.transform(x))


def test_weighted_ranks_are_those_of_repeated_rows_at_the_same_size():
    rng = np.random.default_rng(0)
    column, weights = rng.poisson(8, 500).astype(float), rng.integers(0, 4, 500)
    share = (stats.rankdata(column.repeat(weights)) - 1 / 2) / weights.sum()
    n = np.count_nonzero(weights)
    expected = stats.norm.ppf((share * n + 1 / 8) / (n + 1 / 4))
    assert_allclose(RankNormal.fit(column, 10.0 * weights)(column.repeat(weights)), expected)
    assert_allclose(RankNormal.fit(column, np.full(500, 7.0)).scores, RankNormal.fit(column).scores)


def test_a_weighted_cohort_ranks_as_an_estimator_would():
    x, _ = linked()
    weights = pd.Series(np.arange(400) % 4, x.index)
    cohort = Cohort({"x": with_gaps(x)[::-1]}, weights=weights, transform="rank-normal")
    block, columns = cohort.given.blocks[0], np.arange(5)
    literal = apply_maps(block, columns, fit_maps(block, columns, cohort.given.weights))
    assert_allclose(cohort.aligned().blocks[0].values, literal.values)


@pytest.mark.parametrize("name", ["bmi", "in other units"])
def test_the_transform_hides_no_copy_of_a_variable(name):
    x, y = linked()
    x = x.assign(bmi=np.exp(x.a0))
    copy = (x.bmi if name == "bmi" else 3 - 12 * x.bmi).rename(name)
    with pytest.raises(DataError, match=r"'bmi' .* also a confound"):
        Cohort({"x": x, "y": y}, copy).aligned()
    with pytest.raises(DataError, match=f"both sides.*'bmi'.*'{name}'"):
        Cohort({"x": with_gaps(x), "y": with_gaps(y.join(copy), seed=1)}).aligned()


def test_seafood_against_urine_metals_is_found(shared):
    from smcca.inference.fitted import Fitted
    from smcca.inference.significance import significance_of

    seafood, metals, confounds = (
        pd.read_csv(shared / "data" / "nhanes-2011" / f"{name}.csv", index_col="SEQN")
        for name in ("seafood", "urine_metals", "confounds")
    )
    cohort = Cohort({"seafood": seafood, "metals": metals}, confounds[["age", "sex", "income", "bmi"]])
    found, literal = (
        significance_of(Fitted.of(smcca.CCA(1), each.aligned()), 199, 0).p_values[0]
        for each in (cohort, cohort.as_given())
    )
    assert found <= 0.01 and literal > 0.05


def test_a_total_of_the_other_sides_variables_is_refused_though_transformed():
    rng = np.random.default_rng(0)
    items = pd.DataFrame(rng.lognormal(size=(300, 4)), columns=list("abcd"))
    other = pd.DataFrame({"total": items["a"] + items["b"] + items["c"], "e": rng.lognormal(size=300)})
    blocks = {"items": items.mask(rng.random(items.shape) < 0.05), "other": other}
    with pytest.raises(smcca.DataError, match=r"on both sides.*'c'.*'total'"):
        smcca.analyse(smcca.Cohort(blocks))
    other["total"] *= rng.lognormal(0, 0.05, 300)
    assert smcca.analyse(smcca.Cohort(blocks)).model.correlations_[0] > 0.8
