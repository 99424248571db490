import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import smcca
from smcca.cohort.align import align_sides
from smcca.inference.fitted import Fitted
from smcca.inference.noise import noise_correlations
from tests.examples import classical_correlations, confounds_for, linked, with_gaps


@pytest.fixture
def training_sets(monkeypatch):
    """The IDs that each refit is given."""
    seen, refit = [], Fitted.refit
    monkeypatch.setattr(Fitted, "refit", lambda self, part: seen.append(part.ids) or refit(self, part))
    return seen


@pytest.mark.parametrize("model", [smcca.CCA(1, rank_normal=True), smcca.CCA(1, ridge="cv"), smcca.PLS(1)])
def test_each_fold_equals_a_fit_that_never_saw_its_test_rows(model, training_sets):
    X, Y = linked(300)
    X, Y, C = with_gaps(X), with_gaps(Y, seed=1), confounds_for(X)
    twins = pd.Series(np.arange(300) // 2, X.index)
    result = smcca.cross_validate(model, X, Y, C, twins, n_splits=3)
    tests = [X.index.difference(train) for train in training_sets]
    assert sorted(np.concatenate(tests)) == list(X.index)
    for train, test, fold in zip(training_sets, tests, result.folds.itertuples(), strict=True):
        assert not set(twins[train]) & set(twins[test])
        alone = clone(model).fit(X.loc[train], Y.loc[train], C.loc[train], twins[train])
        assert fold.held_out == pytest.approx(alone.score(X.loc[test], Y.loc[test], C.loc[test]))
        assert fold.in_sample == pytest.approx(alone.correlations_[0])
        assert fold.n_test == (X.loc[test].notna().any(axis=1) & Y.loc[test].notna().any(axis=1)).sum()
    assert result.correlations[0] == pytest.approx(result.folds["held_out"].mean())
    in_sample = clone(model).fit(X, Y, C, twins).correlations_
    np.testing.assert_allclose(result.average, (in_sample + result.correlations) / 2)


def test_repeats_use_new_folds():
    folds = smcca.cross_validate(smcca.CCA(1), *linked(), n_splits=2, n_repeats=3).folds
    assert folds["repeat"].tolist() == [1, 1, 2, 2, 3, 3]
    assert folds["held_out"].is_unique


def test_leaving_a_site_out_also_leaves_out_its_relatives(training_sets):
    X, Y = linked()
    sites = confounds_for(X)["site"]
    sites.iloc[:40], sites.iloc[40:43] = "no scanner", None
    twins = pd.Series(np.arange(400) // 2, X.index)
    result = smcca.cross_validate(smcca.CCA(1), X, Y.iloc[40:], sites.fillna("west"), twins, sites)
    assert result.skipped == ("no scanner",)
    assert result.folds["fold"].tolist() == ["north", "south", "west"]
    for site, train in zip(result.folds["fold"], training_sets, strict=True):
        assert list(train) == list(X.index[~twins.isin(twins[sites == site]) & sites.notna()])
    assert result.correlations[0] > 0.5


def test_multiset_cca_is_scored_on_every_pair():
    X, Y = linked(600, 6, 3)
    sets = {"a": with_gaps(X.iloc[:, :3]), "b": X.iloc[:, 3:], "c": with_gaps(Y, seed=1)}
    result = smcca.cross_validate(smcca.MultisetCCA(2), sets, confounds=confounds_for(X))
    assert list(result.pairs.index) == [("a", "b"), ("a", "c"), ("b", "c")]
    np.testing.assert_allclose(result.pairs.mean(), result.correlations)
    assert result.noise[0] < result.in_sample[0] - 0.1 < result.correlations[0] < result.in_sample[0]


def test_folds_too_small_for_the_model_are_refused_with_the_cause():
    with pytest.raises(smcca.DataError, match=r"2 of 2 folds.*n_splits.*r = 1"):
        smcca.cross_validate(smcca.CCA(), *linked(50, 15, 15), n_splits=2)


def test_one_fold_that_cannot_be_fitted_is_left_out_with_a_warning():
    X, Y = linked(90, 15, 15)
    with pytest.warns(UserWarning, match="1 of 3 folds"):
        result = smcca.cross_validate(smcca.CCA(1), X, Y, sites=np.repeat(["a", "b", "c"], [66, 12, 12]))
    assert result.folds["fold"].tolist() == ["b", "c"]


def test_the_noise_correlation_is_that_of_unrelated_data_of_the_same_size():
    rng = np.random.default_rng(0)
    unrelated = [classical_correlations(*np.hsplit(rng.normal(size=(400, 9)), [5]))[:3] for _ in range(200)]
    found = noise_correlations(Fitted.of(smcca.CCA(), align_sides(linked())))
    np.testing.assert_allclose(found, np.mean(unrelated, axis=0), atol=0.02)
