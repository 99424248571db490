from typing import get_args

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from smcca import CCA, PLS, Cohort, DataError, SparseCCA, compare_methods, simulate_cohort
from smcca.cohort.align import align_sides
from smcca.cohort.folds import deal
from smcca.covariance.methods import METHODS
from smcca.runner.schemas.choices import Missing
from smcca.simulation.comparison import compare_on_simulations, simulated_repeat
from smcca.simulation.paired import Comparison
from smcca.simulation.variants import ALL_VARIANTS, PUBLISHED, split_variant
from smcca.sweep import Sweep

SERIAL = Sweep(jobs=1, progress=False)
SMALL = {"n": 600, "px": 5, "py": 4, "sweep": SERIAL}


@pytest.fixture(scope="module")
def cohort():
    return simulate_cohort(500, 5, 4, sigma_u=0.6)


def test_params_offer_every_method_and_the_paper_has_eleven_variants():
    assert get_args(Missing) == tuple(METHODS)
    assert len(PUBLISHED) == 11


@pytest.mark.parametrize("name", ALL_VARIANTS)
def test_each_variant_is_the_model_itself_even_beside_a_total_with_gaps(cohort, name):
    x = cohort.X.assign(
        total=cohort.X_complete.iloc[:, :3].sum(axis="columns").where(cohort.X.iloc[:, 4].notna())
    )
    found = compare_methods(x, cohort.Y, methods=name, model=CCA(2), n_splits=1, sweep=SERIAL)
    test = deal(align_sides([x, cohort.Y]), 5, np.random.default_rng([0, 0])) == 0
    missing, rows = split_variant(name)
    seed = int(np.random.SeedSequence([0, 0]).generate_state(1)[0])
    model = CCA(2, missing=missing, rows=rows, random_state=seed).fit(x[~test], cohort.Y[~test])
    assert found.draws["correlation"][0] == pytest.approx(model.score(x[test], cohort.Y[test]), abs=1e-9)


def test_a_cohort_is_compared_with_its_transforms_and_weights(cohort):
    blocks, settings = {"a": np.exp(cohort.X), "b": cohort.Y}, {"n_splits": 1, "sweep": SERIAL}
    ranked = Cohort(blocks, transform="rank-normal")
    found = compare_methods(ranked, x="a", y=["b"], methods="shrunk-em", **settings).draws["correlation"][0]
    plain = compare_methods(*blocks.values(), methods="shrunk-em", model=CCA(rank_normal=True), **settings)
    assert found == pytest.approx(plain.draws["correlation"][0], abs=0.01)
    weighted = Cohort(blocks, weights=pd.Series(1 + np.arange(500) % 3, cohort.X.index))
    problems = compare_methods(weighted, methods=["shrunk-em", "mean"], **settings).problems()
    assert [text[:50] for text in problems] == ["mean refused 1 of 1 fits. mean cannot take weights"]
    with pytest.raises(DataError, match="x and y must each list"):
        compare_methods(ranked, x="a")


def test_a_split_equals_fitting_and_scoring_by_hand_with_families_whole(cohort):
    families = pd.Series(np.arange(500) // 4)
    tables = cohort.X, cohort.Y, cohort.confounds
    methods = {"softimpute:complete-blocks": {"rank": 2}, "exact-em": None}
    found = compare_methods(*tables, families, methods=methods, model=PLS(2), n_splits=7, sweep=SERIAL)

    test = deal(align_sides(tables[:2], tables[2], families), 5, np.random.default_rng([0, 1])) == 1
    assert not set(families[test]) & set(families[~test])
    model = PLS(2, missing="softimpute", rows="complete-blocks", missing_options={"rank": 2})
    expected = model.fit(*(t[~test] for t in tables)).score(*(t[test] for t in tables))
    assert found.by_repeat().loc[6, "softimpute:complete-blocks"] == pytest.approx(expected)
    assert "exact-em" in repr(found) and found.table().shape == (1, 2)


def test_a_simulation_equals_fitting_by_hand():
    draws = compare_on_simulations(0.3, 0.1, 0.5, methods="mean", model=CCA(2), n_repeats=2, **SMALL).draws
    truth = simulated_repeat(0, 1, n=600, px=5, py=4, p_sm=0.3, p_um=0.1, sigma_u=0.5)
    rows = truth.confounds.notna().all(axis="columns")
    design = truth.confounds.assign(one=1)

    def by_hand(x, y):
        def residual(column):
            column = column[rows].dropna()
            known = design.loc[column.index]
            return column - known @ np.linalg.lstsq(known, column)[0]

        table = pd.concat([x, y], axis="columns").apply(residual).dropna(how="all").fillna(0)
        s = table.cov(ddof=0).to_numpy()
        lx, ly = (np.linalg.inv(np.linalg.cholesky(part)) for part in (s[:5, :5], s[5:, 5:]))
        u, _, vt = np.linalg.svd(lx @ s[:5, 5:] @ ly.T)
        return s, truth.true_correlations(lx.T @ u[:, :2], ly.T @ vt[:2].T).mean()

    covariance, score = by_hand(truth.X, truth.Y)
    sd = np.sqrt(np.diag(truth.covariance))
    error = (covariance - truth.covariance.to_numpy()) / np.outer(sd, sd)
    assert draws["relative"][1] == pytest.approx(score / by_hand(truth.X_complete, truth.Y_complete)[1])
    assert draws["covariance_error"][1] == pytest.approx(np.sqrt(np.mean(error**2)))
    assert draws["cross_error"][1] == pytest.approx(np.sqrt(np.mean(error[:5, 5:] ** 2)))


def test_without_gaps_every_method_keeps_everything():
    study = compare_on_simulations(0, 0, 0.5, n_repeats=1, **SMALL)
    assert study.table().to_numpy() == pytest.approx(np.ones((1, 13)), abs=1e-8)


def test_a_method_s_numbers_do_not_depend_on_the_others():
    alone = compare_on_simulations(0.2, 0.1, 0.5, methods=["mice"], n_repeats=2, **SMALL)
    among = compare_on_simulations(
        0.2, 0.1, 0.5, methods=["mice+em", "mice"], n_repeats=3, max_repeats={"mice": 2}, **SMALL
    )
    assert among.by_repeat()["mice"].dropna().tolist() == alone.by_repeat()["mice"].tolist()
    assert among.summary()["repeats"].tolist() == [3, 2]


@pytest.mark.parametrize("model", [CCA(1, ridge=0.5), SparseCCA(1, l1_bound=0.5)])
def test_a_refusal_is_recorded_and_the_rest_run_with_more_variables_than_rows(model):
    wide = simulate_cohort(70, 45, 40, p_sm=0.1, sigma_u=1, p_confounds=0)
    found = compare_methods(wide.X, wide.Y, model=model, n_splits=1, sweep=SERIAL)
    assert found.draws.loc[found.draws["correlation"].isna(), "method"].tolist() == ["exact-em"]
    assert found.problems()[0].startswith("exact-em refused 1 of 1 fits. exact-em has no answer")


def test_intervals_match_a_paired_t_test_and_widen_for_shared_splits():
    a, b = np.random.default_rng(0).standard_normal((2, 10))
    draws = pd.DataFrame(
        {
            "repeat": [*range(10)] * 2,
            "method": np.repeat(["a", "b"], 10),
            "correlation": [*a, *b],
            "seconds": 1.0,
        }
    )
    independent, shared = (Comparison(draws, test_to_train=ratio).summary().loc["b"] for ratio in (0, 0.25))
    assert independent[["lower", "upper"]].tolist() == pytest.approx(ttest_rel(b, a).confidence_interval())
    assert shared["se"] == pytest.approx(independent["se"] * np.sqrt(3.5))


def test_intervals_cover_the_expected_difference_where_naive_ones_do_not():
    settings = {"methods": ["mean", "mean:complete-blocks"], "model": CCA(1), "n_splits": 25, "sweep": SERIAL}
    results = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x, y = np.split(rng.standard_normal((200, 6)) + 0.6 * rng.standard_normal((200, 1)), 2, axis=1)
        x[:50] = y[-50:] = np.nan
        results.append(compare_methods(x, y, **settings))

    def coverage(comparisons):
        rows = pd.DataFrame([comparison.summary().iloc[1] for comparison in comparisons])
        return (
            (rows["lower"] < rows["difference"].mean()) & (rows["difference"].mean() < rows["upper"])
        ).mean()

    assert coverage(results) >= 0.9
    assert coverage(Comparison(result.draws) for result in results) < 0.85


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"methods": ["shrunkem"]}, "Did you mean 'shrunk-em'"),
        ({"methods": ["mice:overlap"]}, "complete-blocks"),
        ({"methods": []}, "methods is empty"),
        ({"methods": {"mean": {"rank": 2}}}, "mean has no settings"),
        ({"methods": {"mean": None, "mice": {"n_sweeps": 0}}}, "n_sweeps"),
        ({"n_folds": 1}, "n_folds"),
        ({"model": CCA(9)}, "at most 4 modes"),
    ],
)
def test_mistakes_are_named(cohort, setting, message):
    with pytest.raises(DataError, match=message):
        compare_methods(cohort.X, cohort.Y, sweep=SERIAL, **setting)


def test_a_bad_setting_is_refused_before_any_work():
    with pytest.raises(DataError, match="p_sm"):
        compare_on_simulations(p_sm=[0.1, 0.9])
