"""A wide block on its principal components must give what its variables give."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import smcca
from smcca.cohort.align import align_sides
from smcca.cohort.wide import Reduction

MODELS = [
    smcca.CCA(2, ridge=0.4),
    smcca.CCA(2, n_pcs=(6, None)),
    smcca.CCA(2, ridge="cv"),
    smcca.CCA(2, n_pcs="cv"),
    smcca.PLS(2),
    smcca.PLS(2, scale=False),
    smcca.PLS(2, scale=False, n_pcs=5),
    smcca.SparseCCA(2, l1_bound=0.6),
]


@pytest.fixture
def stop_reducing(monkeypatch):
    return lambda: monkeypatch.setattr(Reduction, "plan", lambda *arguments: {})


def cohort(n=90, p=260, beside=False, seed=0):
    """Synthetic: X is a wide block, alone or beside a narrow one. The population does not depend on n."""
    population, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    shared, confounds = rng.standard_normal((n, 5)) * [1.5, 0.8, 0.5, 0.5, 0.5], rng.standard_normal((n, 2))
    wide, narrow, y = (
        (shared[:, :k] @ population.standard_normal((k, width)) + 2 * rng.standard_normal((n, width)))
        * population.uniform(0.5, 3, width)
        for k, width in ((5, p), (2, 4), (2, 6))
    )
    return {"wide": wide, "narrow": narrow} if beside else {"wide": wide}, y, confounds


def results(model, beside):
    model, (x, _, confounds) = replace(model).fit(*cohort(beside=beside)), cohort(30, beside=beside, seed=1)
    scores = model.transform(x, confounds=confounds)
    found = [model.x_loadings_, model.y_loadings_, model.x_cross_loadings_, model.y_cross_loadings_]
    scaled = [model.x_weights_ / np.abs(model.x_weights_).max(), scores / scores.std()]
    return model.record_.reduced, np.vstack([model.correlations_, *found, *scaled])


@pytest.mark.parametrize("beside", [False, True])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_complete_data_gives_the_same_model(model, beside, stop_reducing):
    reduced, ours = results(model, beside)
    stop_reducing()
    assert reduced[0][1] < 90
    assert_allclose(ours, results(model, beside)[1], atol=1e-6)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[1], MODELS[5]], ids=repr)
def test_the_test_and_stability_are_the_same(model, stop_reducing):
    def infer():
        test = smcca.significance(model, *cohort(), n_resamples=20)
        return test.observed, test.null, smcca.stability(model, *cohort(), sizes=[45], n_repeats=1).draws

    ours = infer()
    stop_reducing()
    for found, whole in zip(ours, infer(), strict=True):
        assert_allclose(found, whole, rtol=1e-2, atol=1e-6)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[1], MODELS[4]], ids=repr)
def test_intervals_are_as_wide(model, stop_reducing):
    def widths():
        result = smcca.bootstrap(model, *cohort(), n_resamples=60)
        return (result.x_loadings_upper - result.x_loadings_lower)[1]

    ours = widths()
    stop_reducing()
    assert np.mean(ours / widths()) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("rate", [0.1, 0.3])
@pytest.mark.parametrize("model", [smcca.CCA(2, n_pcs=5), smcca.PLS(2)], ids=repr)
def test_with_gaps_it_does_as_well_as_em_on_the_variables(model, rate, stop_reducing):
    x, y, confounds = cohort(n=900)
    x["wide"][np.random.default_rng(2).random((900, 260)) < rate] = np.nan

    def held_out():
        fit = replace(model).fit(x["wide"][:400], y[:400], confounds[:400])
        return fit.record_.reduced, fit.score(x["wide"][400:], y[400:], confounds[400:])

    reduced, ours = held_out()
    stop_reducing()
    assert reduced[0][2]
    assert ours > held_out()[1] - 0.01


def test_whole_number_weights_give_what_repeated_rows_give():
    x, y, confounds = cohort()
    weights = np.arange(90) % 3 + 1
    rows = np.repeat(np.arange(90), weights)
    model = smcca.CCA(2, n_pcs=5)
    weighted = replace(model).fit_cohort(align_sides([x, y], confounds, weights=weights))
    repeated = replace(model).fit(x["wide"][rows], y[rows], confounds[rows])
    for name in ("x_loadings_", "x_cross_loadings_", "correlations_"):
        assert_allclose(getattr(weighted, name), getattr(repeated, name), atol=1e-8)


def test_those_who_lack_the_other_side_do_not_dilute_a_wide_link():
    x, y, confounds = cohort(n=150)
    y[:50] = np.nan
    model = smcca.PLS(1).fit(x, y, confounds)
    assert model.correlations_[0] == pytest.approx(model.score(x, y, confounds), abs=1e-6)


@pytest.mark.parametrize("cells", [0, 0.2])
def test_components_that_are_noise_fill_no_gap_of_a_new_participant(cells):
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((400, 600)), rng.standard_normal((400, 3))
    x[:200][rng.random((200, 600)) < cells] = np.nan
    model = smcca.CCA(1, n_pcs=(20, None)).fit(x[:200], y[:200])
    gaps = rng.random((200, 600)) < 0.4
    at_the_mean = model.transform(np.where(gaps, np.nanmean(x[:200], axis=0), x[200:]))
    difference = np.asarray(model.transform(np.where(gaps, np.nan, x[200:])) - at_the_mean)
    assert difference.std() < 0.1 * np.asarray(at_the_mean).std()
