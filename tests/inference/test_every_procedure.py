"""What all four procedures promise, whatever the model and the data."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import smcca
from smcca.cohort.align import align_sides
from smcca.covariance.methods import METHODS
from smcca.inference.fitted import Fitted
from smcca.inference.noise import noise_correlations
from tests.examples import confounds_for, linked, with_gaps

PROCEDURES = [
    partial(smcca.significance, n_resamples=19),
    partial(smcca.cross_validate, n_splits=2),
    partial(smcca.bootstrap, n_resamples=6),
    partial(smcca.stability, n_repeats=1),
]


def numbers(result):
    arrays = [
        value for name, value in vars(result).items() if isinstance(value, np.ndarray) and name != "scores"
    ]
    tables = [
        value.select_dtypes("number") for value in vars(result).values() if isinstance(value, pd.DataFrame)
    ]
    return np.concatenate([np.ravel(value).astype(float) for value in arrays + tables])


def run_all(model, *data):
    results = [procedure(model, *data) for procedure in PROCEDURES]
    for result in results:
        assert np.isfinite(numbers(result)).all()
        assert "mode" in repr(result)
    assert np.isfinite(noise_correlations(Fitted.of(model, align_sides(data[:2], *data[2:])))).all()
    return results


def gappy(n=240, px=7, py=7):
    X, Y = linked(n, px, py)
    blocks = {"one": with_gaps(X.iloc[:, :3]), "two": with_gaps(X.iloc[:, 3:], 0.05, seed=2)}
    return blocks, with_gaps(Y, seed=1), confounds_for(X), pd.Series(np.arange(n) // 2, X.index)


MODELS = [
    *(smcca.CCA(2, missing=method) for method in METHODS if "mice" not in method),
    *(smcca.CCA(2, missing=m, missing_options={"n_imputations": 2}) for m in METHODS if "mice" in m),
    smcca.CCA(rows="complete-blocks", rank_normal=["two"]),
    smcca.CCA(2, n_pcs="cv", missing="mean"),
    smcca.PLS(2, scale=False),
    smcca.SparseCCA(2, l1_bound=0.7),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_every_model_and_method_finds_a_strong_mode(model):
    test, held_out, intervals, stability = run_all(model, *gappy())
    assert test.p_values[0] == 0.05
    assert test.match[0] > 0.7
    assert held_out.correlations[0] > 0.4 > held_out.noise[0]
    assert stability.split_half["held_out"][1] > 0.4
    assert (intervals.y_loadings_lower < intervals.y_loadings_upper).all(axis=None)
    assert intervals.x_weights_lower.index.equals(intervals.x_weights.index)


@pytest.mark.parametrize("settings", [{}, {"ridge": "cv"}, {"n_pcs": "cv"}], ids=repr)
def test_multiset_cca_has_every_procedure(settings):
    blocks, y, confounds, twins = gappy()
    model = smcca.MultisetCCA(2, **settings)
    test, held_out, intervals, stability = (
        run(model, blocks | {"y": y}, None, confounds, twins) for run in PROCEDURES
    )
    assert test.p_values[0] == 0.05
    assert held_out.correlations[0] > 0.3
    assert set(settings) <= set(held_out.folds)
    assert (intervals.loadings_lower < intervals.loadings_upper).all()
    assert stability.agreement[0] > 0.7


@pytest.mark.parametrize(
    "model", [smcca.CCA(1, ridge=0.5), smcca.CCA(1, n_pcs=4), smcca.SparseCCA(1)], ids=repr
)
def test_more_variables_than_rows(model):
    X, Y = linked(50, 60, 55)
    test, held_out, *_ = run_all(model, with_gaps(X, 0.1, 0.02), Y, confounds_for(X))
    assert test.p_values[0] == 0.05
    assert held_out.correlations[0] > 0.5


@pytest.mark.parametrize("model", [smcca.CCA(), smcca.PLS(), smcca.CCA(missing="exact-em")], ids=repr)
def test_a_variable_that_goes_constant_in_a_fold_or_draw(model):
    X, Y = linked(200, 2, 3)
    family = np.maximum(np.arange(200), 5)
    X["rare"] = (family == 5).astype(float)
    intervals = run_all(model, X, with_gaps(Y.iloc[6:]).combine_first(Y.iloc[:6]), None, family)[2]
    assert intervals.x_loadings_lower.shape == (3, 3)


def test_one_variable_on_each_side():
    X, Y = linked(200, 1, 1)
    test, _, intervals, _ = run_all(smcca.CCA(), X, Y)
    assert test.observed[0] == pytest.approx(abs(X["a0"].corr(Y["b0"])))
    assert abs(intervals.x_loadings_lower.iloc[0, 0]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("procedure", "width"),
    [
        (partial(smcca.significance, n_resamples=600), 5),
        (partial(smcca.cross_validate, n_splits=2), 5),
        (partial(smcca.bootstrap, n_resamples=4), 51),  # wide enough to use threads
        (partial(smcca.stability, sizes=[100], n_repeats=1), 5),
    ],
)
def test_row_order_threads_and_an_earlier_fit_do_not_matter(procedure, width):
    X, Y, C, twins = gappy(300, width, width)
    model = smcca.PLS(2)
    with threadpool_limits(1):
        expected = numbers(procedure(model, X, Y, C, twins))
    assert not hasattr(model, "solution_")
    before = pickle.dumps(model.fit(*linked()))
    Y, C, twins = (table.sample(frac=1, random_state=i) for i, table in enumerate((Y, C, twins)))
    with threadpool_limits(3):
        found = numbers(procedure(model, {name: x.iloc[::-1] for name, x in X.items()}, Y, C, twins))
    np.testing.assert_allclose(found, expected, atol=1e-9)
    assert pickle.dumps(model) == before
    assert not np.allclose(numbers(procedure(model, X, Y, C, twins, random_state=1)), expected)


def test_mistakes_are_named():
    X, Y = linked()
    for procedure in (smcca.significance, smcca.bootstrap):
        with pytest.raises(smcca.DataError, match=r"4 groups.*confound"):
            procedure(smcca.CCA(), X, Y, groups=np.arange(400) % 4)
        with pytest.raises(smcca.DataError, match="n_resamples is 0"):
            procedure(smcca.CCA(), X, Y, n_resamples=0)
        with pytest.raises(smcca.DataError, match="MultisetCCA"):
            procedure(smcca.MultisetCCA(), X, Y)
    with pytest.raises(smcca.DataError, match="must be a model"):
        smcca.cross_validate(X, Y)
