import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import smcca
from smcca.covariance.methods import METHODS
from tests.examples import classical_correlations, confounds_for, cosine, linked, literal_residuals, with_gaps


@pytest.mark.parametrize("missing", METHODS)
def test_complete_data_gives_classical_cca(missing):
    x, y = linked()
    confounds = confounds_for(x)
    model = smcca.CCA(4, missing=missing).fit(x, y, confounds)
    expected = classical_correlations(literal_residuals(x, confounds), literal_residuals(y, confounds))
    assert_allclose(model.correlations_, expected, atol=1e-10)


def test_loadings_and_redundancy_match_their_definitions():
    x, y = linked()
    model = smcca.CCA(2).fit(x, y)
    u, v = model.transform(x, y)
    assert_allclose(u, (x - x.mean()) / x.std(ddof=0) @ model.x_weights_, atol=1e-10)
    assert_allclose(np.cov(u.T, bias=True), np.eye(2), atol=1e-10)
    for mode in (1, 2):
        assert_allclose(model.x_loadings_[mode], x.corrwith(u[mode]))
        assert_allclose(model.y_loadings_[mode], y.corrwith(v[mode]))
        assert_allclose(model.x_cross_loadings_[mode], x.corrwith(v[mode]))
        assert_allclose(model.y_cross_loadings_[mode], y.corrwith(u[mode]))
        assert model.y_variance_explained_[mode] == pytest.approx((y.corrwith(v[mode]) ** 2).mean())
    assert_allclose(model.x_redundancy_, model.x_variance_explained_ * model.correlations_**2)
    assert model.score(x, y) == pytest.approx(model.correlations_.mean())


def test_one_variable_gives_the_multiple_and_the_pearson_correlation():
    x, y = linked()
    fitted = y.b0 - literal_residuals(y[["b0"]], x).b0
    assert smcca.CCA().fit(x, y.b0).correlations_ == pytest.approx([fitted.corr(y.b0)])
    assert smcca.CCA().fit(x.a0, -y.b0).correlations_ == pytest.approx([abs(x.a0.corr(y.b0))])


def test_a_gap_in_new_data_is_filled_from_its_own_side():
    x, y = linked(20_000)
    model = smcca.CCA(1).fit(x, y)
    gappy = x.head(50).assign(a1=np.nan)
    predicted = x.a1 - literal_residuals(x[["a1"]], x.drop(columns="a1")).a1
    expected = model.transform(x.head(50).assign(a1=predicted.head(50)))
    assert_allclose(model.transform(gappy), expected, atol=2e-3)
    assert model.transform(gappy, y.head(50) * 9)[0].equals(model.transform(gappy))


def test_transform_matches_by_name_and_keeps_the_order_given():
    x, y = linked()
    model = smcca.CCA(2).fit({"first": x.iloc[:, :2], "second": x.iloc[:, 2:]}, y)
    u, v = model.transform({"second": x.iloc[:, 2:], "first": x.iloc[:, :2]}, y)
    shuffled = x.sample(frac=1, random_state=0).iloc[:, ::-1].assign(unused=1.0)
    pd.testing.assert_frame_equal(model.transform(shuffled), u.loc[shuffled.index])
    pd.testing.assert_frame_equal(model.transform(Y=y), v)
    assert model.transform(x, y.iloc[:100])[1].iloc[100:].isna().all(axis=None)
    assert model.transform({"first": x.iloc[:, :2]}).notna().all(axis=None)
    with pytest.raises(smcca.DataError, match="lacks the fitted variables b3"):
        model.transform(x, y.drop(columns="b3"))
    with pytest.raises(smcca.DataError, match="no block 'secnod'"):
        model.transform({"secnod": x.iloc[:, 2:], "first": x.iloc[:, :2]})


def test_a_new_site_is_adjusted_for_by_transform_and_by_score():
    x, y = linked(1000)
    confounds = confounds_for(x)
    old = confounds.site != "west"
    model = smcca.CCA(1).fit(x[old], y[old], confounds[old])
    with pytest.warns(UserWarning, match="'site' has a level that the model never saw"):
        assert model.transform(x + 50, None, confounds)[~old][1].mean() == pytest.approx(0)
    with pytest.raises(smcca.DataError, match="fitted with the confounds"):
        model.transform(x, y)
    shift = 50.0 * ~old
    moved = model.score(x.add(shift, axis=0), y.add(shift, axis=0), confounds)
    assert moved == pytest.approx(model.score(x, y, confounds))


def test_complete_blocks_drops_those_who_lack_one():
    x, y = linked()
    model = smcca.CCA(rows="complete-blocks").fit(x.iloc[:300], y.iloc[50:])
    assert_allclose(model.correlations_, classical_correlations(x.iloc[50:300], y.iloc[50:300])[:3])
    assert (model.counts_.incomplete_blocks, model.counts_.analysed) == (150, 250)


def test_scikit_learn_conventions_hold_and_inputs_are_not_altered():
    x, y = (with_gaps(table, seed=i) for i, table in enumerate(linked()))
    given = x.to_numpy(copy=True)
    model = smcca.CCA(2, ridge=(0.1, 0.2), rank_normal=True)
    with pytest.raises(NotFittedError):
        model.transform(x)
    assert clone(model).get_params() == model.get_params()
    model.fit(given, y.to_numpy())
    assert np.array_equal(given, x, equal_nan=True)
    assert pickle.loads(pickle.dumps(model)).transform(given).equals(model.transform(given))


@pytest.mark.filterwarnings("ignore:LBXSTP is a linear combination")
@pytest.mark.parametrize(
    ("x_names", "expected"),
    [
        (["audiometry"], [0.309683, 0.214538, 0.202272]),
        (["biochemistry", "audiometry"], [0.983525, 0.897781, 0.851682]),
    ],
)
def test_mean_em_matches_the_authors_r_code(shared, x_names, expected):
    x, y, confounds = nhanes(shared, x_names)
    assert_allclose(smcca.CCA(missing="mean+em").fit(x, y, confounds).correlations_, expected, atol=5e-4)


def test_seafood_against_fatty_acids_finds_salmon_and_dha(shared):
    model = smcca.CCA(1).fit(*nhanes(shared, ["seafood"]))
    assert 0.5 < model.score(*nhanes(shared, ["seafood"])) < 0.6
    assert model.x_loadings_[1].abs().idxmax() == "DRD370MQ"
    assert model.y_loadings_[1].abs().idxmax() == "LBXDHA"


def nhanes(shared, x_names):
    def read(name):
        return pd.read_csv(shared / f"data/nhanes-2011/{name}.csv", index_col="SEQN")

    return (
        {name: read(name) for name in x_names},
        read("fatty_acids"),
        read("confounds")[["age", "income", "bmi"]],
    )


def thin_pair(n, seed):
    """Two blocks a side; a true r of 0.5 between the first variables of two blocks that are 60% absent."""
    rng = np.random.default_rng(seed)
    blocks = rng.standard_normal((4, n, 5))
    blocks[2, :, 0] = 0.5 * blocks[0, :, 0] + 0.75**0.5 * blocks[2, :, 0]
    for block, rate in zip(blocks, (0.6, 0.1, 0.6, 0.1), strict=True):
        block[rng.random(n) < rate] = np.nan
    return {"a": blocks[0], "b": blocks[1]}, {"c": blocks[2], "d": blocks[3]}


def test_a_link_between_thinly_observed_blocks_is_reported_in_full():
    assert smcca.CCA(1).fit(*thin_pair(60_000, 0)).correlations_[0] == pytest.approx(0.5, abs=0.03)


def test_default_weights_match_maximum_likelihood_for_thin_blocks():
    """With many rows there is nothing for a prior to add, and it must not swamp the thin pair either."""

    def error(missing):
        fits = [smcca.CCA(1, missing=missing).fit(*thin_pair(10_000, seed)) for seed in range(12)]
        return 1 - np.mean([cosine(w[1], np.eye(10)[0]) for f in fits for w in (f.x_weights_, f.y_weights_)])

    assert error("shrunk-em") == pytest.approx(error("exact-em"), rel=0.02)


def test_default_weights_beat_maximum_likelihood_where_cells_and_overlap_are_scarce():
    def true_correlation(missing, data):
        model = smcca.CCA(3, missing=missing).fit(data.X, data.Y, data.confounds)
        return model.score(data.X_complete, data.Y_complete, data.confounds)

    cohorts = [smcca.simulate_cohort(3000, 30, 30, 0.5, 0.2, 0.2, random_state=seed) for seed in range(3)]
    gains = [true_correlation("shrunk-em", data) - true_correlation("exact-em", data) for data in cohorts]
    assert min(gains) > 0.02


def test_the_prior_does_not_blur_one_strong_mode_among_many_variables():
    x, y = (pd.DataFrame(np.asarray(side)) for side in smcca.GenerativeModel(60, 60, 0.8).sample(7000))
    train = with_gaps(x[:3000], 0.3, 0.02), with_gaps(y[:3000], 0.6, 0.02, seed=1)
    default, likeliest = (smcca.CCA(1, missing=m).fit(*train) for m in ("shrunk-em", "exact-em"))
    assert default.score(x[3000:], y[3000:]) > likeliest.score(x[3000:], y[3000:]) - 0.003


@pytest.mark.parametrize(("skewed", "least_gain"), [(slice(None), 0.0), (slice(1), -0.02)])
def test_skewed_variables_keep_their_link(skewed, least_gain):
    """The link is between the first variables, which are log-normal like all the others, or alone."""

    def gain(seed):
        x, y = np.random.default_rng(seed).standard_normal((2, 5500, 20))
        y[:, 0] = 0.7 * x[:, 0] + 0.71 * y[:, 0]
        x[:, skewed], y[:, skewed] = np.exp(x[:, skewed]), np.exp(y[:, skewed])
        train = [with_gaps(pd.DataFrame(side[:500]), 0.25, 0.05, seed=i) for i, side in enumerate((x, y))]
        default, likeliest = (smcca.CCA(1, missing=m).fit(*train) for m in ("shrunk-em", "exact-em"))
        test = pd.DataFrame(x[500:]), pd.DataFrame(y[500:])
        return default.score(*test) - likeliest.score(*test)

    assert np.mean([gain(seed) for seed in range(10)]) > least_gain


def test_one_missing_cell_barely_moves_the_default():
    x, y = linked(100, 15, 15)
    complete = smcca.CCA(1).fit(x, y)
    x.iloc[0, 0] = np.nan
    assert cosine(smcca.CCA(1).fit(x, y).x_weights_, complete.x_weights_) > 0.99
