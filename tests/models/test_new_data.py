"""Scoring new participants: other levels, new sites, and steps of a scikit-learn Pipeline."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from smcca import CCA, PLS, Cohort, DataError, MultisetCCA
from tests.examples import confounds_for, linked, with_gaps

X, Y = linked()
C = confounds_for(X)
LEVEL = pd.qcut(Y.b0, 3, ["low", "mid", "high"])


@pytest.mark.parametrize("level", [LEVEL, LEVEL.astype(str)], ids=["ordered", "text"])
def test_new_data_may_have_fewer_levels_or_others(level):
    x = X.assign(level=level)
    model = CCA(2).fit(x, Y)
    some = x[x.level != "low"].astype({"level": str})
    for new in (some, some.astype({"level": "category"}), some.iloc[:1]):
        assert_allclose(model.transform(new), model.transform(x).loc[new.index])
    assert_allclose(model.transform(x.assign(level="unheard of")), model.transform(x.assign(level=np.nan)))


def test_an_unseen_level_joins_the_rare_ones():
    x = X.assign(job=["nurse", "baker"] * 195 + [f"job {i}" for i in range(10)])
    model = CCA(2).fit(x, Y)
    assert_allclose(model.transform(x[-10:].assign(job="judge")), model.transform(x)[-10:])


def test_columns_that_were_not_fitted_are_ignored():
    model = CCA(2).fit(X, Y)
    assert_allclose(model.transform(X.assign(id=X.index, name=X.index.map("p{}".format))), model.transform(X))


@pytest.mark.parametrize("given_as", ["sites", "codes"])
def test_a_new_site_is_scored_without_its_offset(given_as):
    x, y = linked(1_200)
    x, site = with_gaps(x), pd.Series(np.arange(1_200) // 200, x.index, name="site")
    offsets = np.random.default_rng(0).normal(0, 2, (6, 5))
    shifted, old = x + offsets[site], site < 5
    arguments = {"sites": site} if given_as == "sites" else {"confounds": site}
    cohort = Cohort({"X": shifted[old], "Y": y[old]}, **{name: s[old] for name, s in arguments.items()})
    model = CCA(2).fit_cohort(cohort.aligned())
    scores = model.transform(shifted[~old], **arguments)
    unshifted = CCA(2).fit(x[old], y[old]).transform(x[~old])
    assert (scores - (unshifted - unshifted.mean())).abs().max().max() < 0.15
    assert model.transform(shifted[-3:].fillna(0), **arguments).notna().all().all()


def test_whole_number_weights_give_the_fit_and_score_of_repeated_rows():
    weights = pd.Series(np.arange(400) % 3, X.index)
    x, y = (table.to_numpy().repeat(weights, axis=0) for table in (X, Y))
    for model, given, repeated in [(CCA(2), (X, Y), (x, y)), (MultisetCCA(2), ([X, Y],), ([x, y],))]:
        expected = model.fit(*repeated).correlations_
        assert_allclose(model.fit(*given, weights=weights).correlations_, expected)
        assert model.score(*given, weights=weights) == pytest.approx(expected.mean())


def test_a_middle_step_passes_on_the_scores_of_x():
    pipeline = make_pipeline(StandardScaler(), PLS(2), LinearRegression()).set_output(transform="pandas")
    scores = PLS(2).fit(X, Y).transform(X)
    assert_allclose(pipeline.fit(X, Y).predict(X), LinearRegression().fit(scores, Y).predict(scores))
    with pytest.raises(DataError, match="next step of a Pipeline"):
        pipeline.fit(X, Y[::-1])


def test_after_a_scaler_rows_join_by_id_or_are_refused():
    pipeline = make_pipeline(StandardScaler(), CCA(1))
    with pytest.raises(DataError, match="set_output"):
        pipeline.fit(X, Y[::-1])
    assert cross_val_score(pipeline, X.to_numpy(), Y.to_numpy()).mean() > 0.5
    pipeline.set_output(transform="pandas").fit(X, Y[::-1])
    assert pipeline.score(X, Y[::-1]) == pytest.approx(CCA(1).fit(X, Y).correlations_[0])
