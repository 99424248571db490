import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from smcca import DataError, simulate_cohort


def deconfounded(cohort):
    design = np.column_stack([np.ones(len(cohort.X)), cohort.confounds])
    values = np.hstack([cohort.X_complete, cohort.Y_complete])
    return values - design @ np.linalg.lstsq(design, values)[0]


@pytest.mark.parametrize(
    ("p_sm", "rates", "p_um", "auc"), [(0.4, (0.4, 0.6), 0.15, 0.8), ((0.3, 0.05), (0.3, 0.05), 0.01, 0.65)]
)
def test_rates_and_auc_are_those_asked_for(p_sm, rates, p_um, auc):
    cohort = simulate_cohort(10_000, 12, 20, p_sm, p_um, auc=auc, random_state=3)
    drivers = cohort.confounds.dropna(axis="columns")
    for side, rate in zip((cohort.X, cohort.Y), rates, strict=True):
        absent = side.isna().all(axis="columns")
        by_variable = side[~absent].isna().mean()
        risk = LogisticRegression().fit(drivers, absent).decision_function(drivers)
        assert absent.mean() == pytest.approx(rate, abs=1e-3)
        assert roc_auc_score(absent, risk) == pytest.approx(auc, abs=0.01)
        assert by_variable.mean() == pytest.approx(p_um, rel=0.08)
        assert by_variable.std() == pytest.approx(p_um * np.sqrt((1 - p_um) / (2 + p_um)), rel=0.2)
    assert cohort.confounds.isna().mean().tolist() == pytest.approx([0] * 5 + [0.01] * 5, abs=0.004)


def test_truth_matches_a_large_sample():
    cohort = simulate_cohort(60_000, 6, 5, sigma_u=0.4, p_confounds=0)
    residuals = deconfounded(cohort)
    sd = np.sqrt(np.diag(cohort.covariance))
    assert np.abs((np.cov(residuals.T) - cohort.covariance.to_numpy()) / np.outer(sd, sd)).max() < 0.02

    a, b = np.split(np.random.default_rng(0).standard_normal((11, 3)), [6])
    observed = np.corrcoef((residuals[:, :6] @ a).T, (residuals[:, 6:] @ b).T).diagonal(3)
    assert cohort.true_correlations(a, b) == pytest.approx(observed, abs=0.015)
    shuffled = pd.DataFrame(a, cohort.X.columns).iloc[::-1]
    assert cohort.true_correlations(shuffled, b) == pytest.approx(cohort.true_correlations(a, b))


def test_a_seed_gives_the_same_participants_at_any_rates():
    full, gappy = simulate_cohort(200, 4, 3, p_sm=0, p_um=0), simulate_cohort(200, 4, 3)
    pd.testing.assert_frame_equal(full.Y, gappy.Y_complete)
    pd.testing.assert_frame_equal(gappy.X.fillna(full.X), full.X)
    assert not full.X.equals(simulate_cohort(200, 4, 3, p_sm=0, p_um=0, random_state=1).X)
    assert repr(gappy).startswith("Synthetic cohort of 200 participants")


@pytest.mark.parametrize(
    "setting",
    [
        {"p_sm": 0.7},
        {"p_sm": (0.1, 1)},
        {"p_sm": (0.1,)},
        {"p_um": -0.1},
        {"px": 0},
        {"auc": 1},
        {"sigma_u": "a"},
    ],
)
def test_impossible_settings_are_named(setting):
    with pytest.raises(DataError, match=next(iter(setting))):
        simulate_cohort(100, **setting)
