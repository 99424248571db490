import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.multivariate.cancorr import CanCorr

import smcca
from smcca.inference import classical
from smcca.inference.fitted import Fitted
from tests.examples import confounds_for, linked, with_gaps


def wilks(X, Y, *others, model=None, **named):
    return classical.wilks_table(Fitted.of_sides(model or smcca.CCA(1), X, Y, *others, **named))


def test_wilks_table_equals_statsmodels():
    X, Y = linked(80, 4, 4)
    np.testing.assert_allclose(
        wilks(X, Y)[["r", "wilks", "df1", "df2", "f", "p"]], CanCorr(Y, X).corr_test().stats.astype(float)
    )


def test_sides_of_unequal_width_match_its_overall_test():
    """Its table by mode then has degrees of freedom that depend on which side comes first."""
    X, Y = linked(80, 6, 3)
    ours, theirs = wilks(X, Y), CanCorr(Y, X).corr_test()
    np.testing.assert_allclose(ours["wilks"], theirs.stats["Wilks' lambda"].astype(float))
    np.testing.assert_allclose(
        ours.loc[1, ["wilks", "df1", "df2", "f", "p"]], theirs.stats_mv.loc["Wilks' lambda"].astype(float)
    )
    pd.testing.assert_frame_equal(wilks(Y, X), ours)


def test_with_confounds_and_one_outcome_it_is_the_regression_f_test():
    X, Y = linked(60, 5, 1)
    confounds = confounds_for(X)
    design = sm.add_constant(pd.get_dummies(confounds, drop_first=True, dtype=float))
    f, p, _ = sm.OLS(Y, design.join(X)).fit().compare_f_test(sm.OLS(Y, design).fit())
    np.testing.assert_allclose(wilks(X, Y, confounds).loc[1, ["f", "p"]], [f, p])


def test_wilks_is_refused_where_it_does_not_hold():
    X, Y = linked()
    each = pd.Series(np.arange(len(X)), X.index)
    for reason, call in {
        "has gaps": lambda: wilks(with_gaps(X), Y),
        "not plain CCA": lambda: wilks(X, Y, model=smcca.CCA(1, n_pcs=2)),
        "in groups": lambda: wilks(X, Y, groups=each // 2),
        "weighted": lambda: wilks(X, Y, weights=each + 1),
    }.items():
        with pytest.raises(smcca.DataError, match=f"but .*{reason}"):
            call()


def test_coefficients_turn_the_variables_into_the_scores():
    X, Y = linked()
    X *= [1, 10, 100, 0.1, 3]
    fitted = Fitted.of_sides(smcca.CCA(2), X, Y)
    table = classical.coefficients(fitted).query("side == 'X'")
    table = table.pivot(index="variable", columns="mode", values="coefficient")
    np.testing.assert_allclose((X - X.mean()) @ table, fitted.model.transform(X, Y)[0], atol=1e-9)


@pytest.mark.parametrize(("r", "kept"), [(0.1, 0.5), (0.4, 0.5), (0.3, 0.055)])
def test_the_factor_and_the_selection_that_are_named_do_make_the_correlation(r, kept):
    u, v, other = np.random.default_rng(0).standard_normal((3, 1_000_000))
    a = classical.confounding_needed(r)
    assert np.corrcoef(a * other + np.sqrt(1 - a**2) * np.array([u, v]))[0, 1] == pytest.approx(r, abs=0.01)
    b = classical.selection_needed(r, kept)
    index = b * (u - v) + np.sqrt(1 - 2 * b**2) * other
    top = index > np.quantile(index, 1 - kept)
    assert np.corrcoef(u[top], v[top])[0, 1] == pytest.approx(r, abs=0.01)


def test_no_selection_makes_a_strong_correlation():
    assert np.isnan(classical.selection_needed(0.5))
