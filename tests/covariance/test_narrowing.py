"""With more variables than rows, working on the rows' axes must give what the variables themselves give."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

import smcca
from smcca.cohort.align import align_sides
from smcca.covariance import em, methods, shrunk
from smcca.covariance.narrowing import widened
from smcca.inference import draws, fitted

MODELS = [
    smcca.CCA(2, ridge=0.4),
    smcca.CCA(2, n_pcs=(6, None)),
    smcca.CCA(2, ridge="cv"),
    smcca.PLS(2),
    smcca.PLS(2, scale=False),
    smcca.SparseCCA(2, l1_bound=0.6),
]


@pytest.fixture
def stop_narrowing(monkeypatch):
    def stop():
        for module in (methods, draws, fitted):
            monkeypatch.setattr(module, "narrowed", lambda data: (data, ()))

    return stop


def cohort(gaps, n=90):
    """X is a wide block beside a narrow one. With gaps, each is absent for some, and lacks a few cells."""
    rng = np.random.default_rng(0)
    shared, confounds = rng.standard_normal((n, 2)) * [1.5, 0.8], rng.standard_normal((n, 2))
    wide, narrow, y = (
        (shared @ rng.standard_normal((2, p)) + rng.standard_normal((n, p))) * rng.uniform(0.5, 3, p)
        for p in (130, 4, 6)
    )
    if gaps:
        wide[:8], narrow[8:14], y[14:24] = np.nan, np.nan, np.nan
        for table in (wide[:, 5:9], narrow, y):
            table[rng.random(table.shape) < 0.05] = np.nan
    return {"wide": wide, "narrow": narrow}, y, confounds


def results(model, gaps):
    model = replace(model).fit(*cohort(gaps))
    x, _, confounds = cohort(gaps, n=30)
    x["wide"][np.random.default_rng(1).random(x["wide"].shape) < 0.1] = np.nan
    scores = model.transform(x, confounds=confounds)
    found = [model.x_loadings_, model.y_loadings_, model.x_cross_loadings_, model.y_cross_loadings_]
    scaled = [model.x_weights_ / np.abs(model.x_weights_).max(), scores / scores.std()]
    return model, np.vstack([model.correlations_, *found, *scaled])


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_complete_data_gives_the_same_model(model, stop_narrowing):
    narrow_model, narrow = results(model, gaps=False)
    stop_narrowing()
    whole_model, whole = results(model, gaps=False)
    assert (len(narrow_model.solution.scorer.mean), len(whole_model.solution.scorer.mean)) == (100, 140)
    assert_allclose(narrow, whole, atol=1e-7)


@pytest.mark.parametrize("missing", ["shrunk-em", "mean+em", "softimpute+em"])
def test_em_gives_the_same_covariance_of_the_axes(missing, stop_narrowing, monkeypatch):
    """Off the axes, where no row lies, EM on the variables leaves a trace of its steadying rows."""
    for module in (em, shrunk):
        monkeypatch.setattr(module, "_TOLERANCE", 1e-5)
    model = smcca.CCA(missing=missing)
    prepared = model.prepare(align_sides(cohort(gaps=True)[:2], cohort(gaps=True)[2]))
    narrow = model.estimate(prepared)
    stop_narrowing()
    whole, basis = model.estimate(prepared), block_diag(narrow.bases[0], np.eye(6))
    for name in ("for_weights", "for_report"):
        ours = getattr(widened(narrow, prepared.residuals.side), name)
        assert_allclose(ours, basis @ basis.T @ getattr(whole, name) @ basis @ basis.T, atol=5e-4)


@pytest.mark.parametrize("missing", ["mean", "softimpute"])
def test_imputation_gives_the_same_model(missing, stop_narrowing):
    model = smcca.CCA(2, ridge=0.4, missing=missing)
    narrow_model, narrow = results(model, gaps=True)
    stop_narrowing()
    assert narrow_model.solution.scorer.bases
    assert_allclose(narrow, results(model, gaps=True)[1], atol=0.01)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[1], MODELS[4]], ids=repr)
def test_inference_is_the_same(model, stop_narrowing):
    def infer():
        intervals = smcca.bootstrap(model, *cohort(gaps=False), n_resamples=10)
        return [
            intervals.x_loadings_lower,
            intervals.x_weights_upper,
            intervals.mixing,
            smcca.significance(model, *cohort(gaps=False), n_resamples=20).null,
            smcca.stability(model, *cohort(gaps=False), sizes=[45], n_repeats=1).draws,
        ]

    narrow = infer()
    stop_narrowing()
    for ours, whole in zip(narrow, infer(), strict=True):
        assert_allclose(ours, whole, atol=1e-6)


def test_the_covariance_comes_back_on_the_variables():
    x = cohort(gaps=False)[0]["wide"]
    assert_allclose(
        smcca.estimate_covariance(x, missing="mean+em").covariance, np.cov(x.T, ddof=0), atol=1e-9
    )


def test_a_narrowed_model_is_saved_whole(tmp_path):
    x, y, confounds = cohort(gaps=True)
    model = smcca.PLS(2).fit(x, y, confounds)
    smcca.save_model(model, tmp_path / "model.npz")
    assert smcca.load_model(tmp_path / "model.npz").score(x, y, confounds) == model.score(x, y, confounds)
