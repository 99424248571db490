"""`adjust="auto"`: the terms, and which are chosen."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import smcca
from smcca import Cohort
from smcca.cohort.adjustment import SITE, candidate_terms
from smcca.cohort.confounds import Confounds
from smcca.cohort.term_test import Panel, unit_columns
from smcca.cohort.terms import Categories, Indicators, Spline
from smcca.simulation.shuffled import Shuffled
from tests.examples import with_gaps


def study(effect, n=1_000, p=6, seed=0, **arguments):
    """Two sides with no link but `effect`, a function of the confounds, in every variable."""
    rng = np.random.default_rng(seed)
    columns = {"age": rng.uniform(-2, 2, n), "bmi": rng.normal(size=n), "site": rng.integers(1, 11, n)}
    confounds = pd.DataFrame(columns | {"sex": rng.choice(["f", "m"], n)})
    shared = np.asarray(effect(confounds), dtype=float)[:, None]
    x, y = (with_gaps(pd.DataFrame(rng.normal(size=(n, p)) + shared), seed=side) for side in (1, 2))
    return Cohort({"x": x, "y": y}, confounds, **{"transform": "none"} | arguments)


def first_correlation(cohort):
    return smcca.CCA(1).fit_cohort(cohort.aligned()).correlations_[0]


def one(column):
    return Confounds(("c",), np.asarray(column, dtype=float)[:, None], (None,))


def explained(target, columns):
    design = np.column_stack([np.ones(len(target)), *columns])
    return design @ np.linalg.lstsq(design, target, rcond=None)[0]


def test_a_spline_spans_the_natural_cubic_splines_and_its_knots_are_no_ones_value():
    x = np.random.default_rng(0).lognormal(size=300)
    spline = Spline.fit("c", x, 5)

    def cubic(k):  # Hastie, Tibshirani and Friedman (2009), equation 5.5
        last = spline.knots[-1]
        return ((x - spline.knots[k]).clip(0) ** 3 - (x - last).clip(0) ** 3) / (last - spline.knots[k])

    textbook = np.array([cubic(k) - cubic(3) for k in range(3)]).T
    assert spline.columns(one(x)).shape == (300, 3)
    assert_allclose(explained(textbook, [x, spline.columns(one(x))]), textbook, atol=1e-8)
    assert not np.isin(spline.knots, x).any()
    assert np.isnan(spline.columns(one([np.nan]))).all()


def test_categories_fit_each_common_value_and_give_others_the_trend():
    codes, effects = np.array([1.0, 2, 4, 7]), np.array([3.0, -1, 5, 2])
    design = np.column_stack(
        [np.ones(5), [*codes, 9], Categories("c", tuple(codes)).columns(one([*codes, 9]))]
    )
    at_nine = design[4] @ np.linalg.solve(design[:4], effects)
    assert at_nine == pytest.approx(np.polyval(np.polyfit(codes, effects, 1), 9))


def test_indicators_match_levels_by_spelling():
    new = Confounds(("c",), np.array([[0.0], [1], [np.nan]]), (("west", "zone"),))
    assert_array_equal(Indicators("c", ("east", "west")).columns(new), [[0, 1], [0, 0], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("effect", "term"),
    [
        (lambda c: c.site % 2, "site as categories"),
        (lambda c: c.age**2 / 2, "a spline of age"),
        (lambda c: np.sin(4 * c.age) + c.age**2, "a spline of age"),
        (lambda c: c.age * c.bmi / 2, "age by bmi"),
        (lambda c: c.age * (c.sex == "m"), "age by sex"),
        (lambda c: (c.site % 2) * (1 + c.bmi), "bmi by site"),
        (lambda c: (c.age**2 - 4 / 3) * ((c.sex == "m") - 0.5), "a spline of age by sex"),
    ],
)
def test_each_shape_of_effect_is_found_and_leaves_no_link(effect, term):
    cohort = study(effect)
    assert term in cohort.decisions().terms
    assert first_correlation(cohort.as_given()) > 0.5
    assert first_correlation(cohort) < 0.23  # noise alone gives about 0.17
    assert cohort.as_given().decisions().terms == []


def test_linear_effects_add_next_to_nothing():
    added = [study(lambda c: c.age + c.bmi, 300, seed=seed).decisions().terms for seed in range(40)]
    assert sum(map(len, added)) <= 10


@pytest.mark.parametrize("design", ["independent", "uneven", "families"])
def test_the_test_of_a_term_keeps_its_level(design):
    rng, n, p_values = np.random.default_rng(0), 400, []
    family = np.arange(n) // (4 if design == "families" else 1)
    for _ in range(300):
        age = rng.uniform(-2, 2, n)[family]
        values = rng.normal(size=(n, 3))[family] + rng.normal(size=(n, 3)) / 2
        values *= (0.3 + age[:, None] ** 2) ** (design == "uneven")
        residual = Panel.of(np.arange(n), values, family if design == "families" else None).given(
            age[:, None]
        )
        p_values.append(residual.p_values(unit_columns(age[:, None] ** 2), [1])[0])
    assert 0.02 <= np.mean(np.array(p_values) < 0.05) <= 0.085


def test_an_effect_on_one_variable_of_many_is_found_and_so_is_one_on_a_wide_block():
    rng = np.random.default_rng(0)
    age = rng.uniform(-2, 2, 2_000)
    many = rng.normal(size=(2_000, 200)) + rng.normal(size=(2_000, 5)) @ rng.normal(size=(5, 200))
    many[:, 150] += age**2 / 2
    wide = rng.normal(size=(100, 5_000)) + age[:100, None] ** 2 * rng.normal(0, 0.15, 5_000)
    for block in (many, wide):
        blocks = {"x": block, "y": rng.normal(size=(len(block), 3))}
        assert Cohort(blocks, age[: len(block)]).decisions().terms == ["a spline of 0"]


def test_terms_stay_within_what_the_rows_afford():
    cohort = study(lambda c: 3 * (c.site % 2) * (1 + c.bmi + c.age) + 3 * c.age**2, n=110, p=3).aligned()
    assert 5 < smcca.CCA(1).prepare(cohort).design.shape[1] <= cohort.in_overlap().sum() / 4
    assert 0 < sum(t.columns(cohort.confounds).shape[1] for t in candidate_terms(cohort.confounds)) <= 11


def test_sites_are_always_categories():
    plain = study(lambda c: c.site % 2)
    sites = plain.confounds.site
    cohort = Cohort(plain.blocks, sites=sites)
    assert cohort.decisions().terms == ["the sites"]
    expected = smcca.CCA(1).fit(*plain.blocks.values(), sites.astype(str)).correlations_[0]
    assert first_correlation(cohort) == pytest.approx(expected)
    assert cohort.as_given().aligned().confounds.names == ()
    assert SITE not in Cohort(plain.blocks, sites.astype(str), sites=sites).aligned().confounds.names


def test_those_with_one_side_need_no_site():
    plain = study(lambda c: c.site % 2)
    scanned = plain.blocks["y"].notna().any(axis=1)
    sites = plain.confounds.site.where(scanned)
    sites[plain.aligned().in_overlap().argmax()] = np.nan
    assert smcca.CCA(1).fit_cohort(Cohort(plain.blocks, sites=sites).aligned()).counts_.missing_confound == 1


def test_a_curve_is_held_level_beyond_those_who_had_a_block(tmp_path):
    plain = study(lambda c: c.age**2, 3_000)
    x, y, age = *plain.blocks.values(), plain.confounds.age
    young, edge = age < 0.1, age[(age < 0.1) & y.notna().any(axis=1)].max()
    model = smcca.CCA(1).fit_cohort(Cohort({"X": x, "Y": y[young]}, age, transform="none").aligned())
    u, v = model.transform(x, y, age)
    assert_allclose(v, model.transform(None, y, age.clip(upper=edge)))
    assert abs(u[age > 1.5].mean()[1]) < 0.2  # X was measured at every age
    smcca.save_model(model, tmp_path / "model.npz")
    loaded = smcca.load_model(tmp_path / "model.npz")
    assert edge - 0.08 < loaded.solution.scorer.steps.blocks[1].limits[0][2] < edge
    assert (loaded.transform(None, y, age) - v).abs().max()[1] < 0.2


def test_a_model_of_the_young_holds_up_in_everyone():
    """Body fat was scanned up to the age of 59, so those with every block are all younger than that."""
    cohort = smcca.load_study("nhanes")
    sides = {
        "X": ["diet", "activity"],
        "Y": [name for name in cohort.blocks if name not in ("diet", "activity")],
    }
    auto, given = (
        smcca.CCA(1, rows="complete-blocks").fit_cohort(aligned).held_out_correlations(aligned)[0]
        for aligned in (cohort.aligned(sides), replace(cohort, adjust="as-given").aligned(sides))
    )
    assert auto > given - 0.03 > 0.25


def test_shuffled_nhanes_keeps_each_stratum_and_has_a_false_link_only_as_given():
    null, rng = Shuffled("body", "blood-pressure"), np.random.default_rng(0)
    cohorts = [null.cohort(rng) for _ in range(10)]
    means = [
        c.blocks["blood-pressure"].join(c.confounds).groupby(["age", "sex"], observed=True).mean()
        for c in cohorts
    ]
    assert_allclose(means[0], means[1])
    auto, given = np.mean([[first_correlation(c), first_correlation(c.as_given())] for c in cohorts], axis=0)
    assert auto < 0.045 < given  # noise alone gives about 0.036
