import numpy as np
import pytest

import smcca
from smcca.cohort.align import align_sides
from smcca.inference.bootstrap import bootstrap_of
from smcca.inference.draws import Draws
from smcca.inference.fitted import Fitted
from smcca.inference.influence import Chunks
from smcca.simulation.scenarios import Scenario
from tests.examples import confounds_for, linked


def literal_errors(fitted, n_draws, kind):
    """The (draws, p) errors of the first mode, over full refits with the weights that seed 0 draws."""
    rng = np.random.default_rng(0)
    chunks, fit, errors = Chunks.of(fitted, rng), getattr(fitted.model.solution.modes, kind)[:, 0], []
    for multipliers in chunks.draw(n_draws, rng):
        counts = np.round(multipliers / multipliers[multipliers > 0].min()).astype(int)[chunks.of_row]
        drawn = fitted.prepared.cohort.take(np.repeat(np.arange(len(counts)), counts))
        found = getattr(fitted.refit(drawn).solution.modes, kind)[:, 0]
        errors.append(found * np.sign(found @ fit) - fit)
    return np.array(errors)


def our_errors(fitted, n_draws, kind):
    draws = getattr(Draws.of(fitted, n_draws, np.random.default_rng(0)), kind)[..., 0]
    return draws[1:] - draws[0]


@pytest.mark.parametrize("kind", ["loadings", "weights"])
@pytest.mark.parametrize(
    "model",
    [
        smcca.CCA(1),
        smcca.PLS(1, scale=False),
        smcca.CCA(1, ridge=0.3, n_pcs=3),
        smcca.SparseCCA(1, l1_bound=0.7),
    ],
)
def test_on_complete_data_each_draw_is_a_full_refit(model, kind):
    x, y = linked()
    fitted = Fitted.of(model, align_sides([x, y], confounds_for(x), np.arange(400) // 2))
    np.testing.assert_allclose(our_errors(fitted, 10, kind), literal_errors(fitted, 10, kind), atol=2e-3)


@pytest.mark.parametrize("model", [smcca.CCA, smcca.PLS])
def test_with_gaps_draws_follow_full_refits(model):
    cohort = Scenario(n=1_200, p=5, r=0.6, twins=True, skipping=0.15).draw(np.random.default_rng(0))
    fitted = Fitted.of(model(1, missing="exact-em"), cohort)
    ours, literal = our_errors(fitted, 40, "loadings"), literal_errors(fitted, 40, "loadings")
    assert np.corrcoef(ours.ravel(), literal.ravel())[0, 1] > 0.9
    assert np.mean(ours.std(axis=0) / literal.std(axis=0)) == pytest.approx(1, abs=0.08)


def test_units_are_drawn_within_their_strata():
    x, y = linked(600)
    unit = np.arange(600) // 20
    chunks = Chunks.of(
        Fitted.of(smcca.CCA(1), align_sides([x, y], groups=unit, strata=unit // 2)), np.random.default_rng(0)
    )
    multipliers = chunks.draw(50, np.random.default_rng(0))
    assert set(np.unique(multipliers)) == {0, 2}
    assert (multipliers.reshape(50, 15, 2).sum(axis=2) == 2).all()
    assert chunks.widening == pytest.approx(2.131 / 1.960, abs=1e-3)


def test_the_result_shows_its_intervals():
    result = bootstrap_of(Fitted.of(smcca.CCA(2), align_sides(linked())), 20)
    assert result.intervals().loc[(2, "Y", "b1"), "lower"] == result.y_loadings_lower.loc["b1", 2]
    assert "b1" in result._repr_html_()


def two_modes(first, second):
    rng = np.random.default_rng(0)
    x, r = rng.standard_normal((3_000, 4)), np.array([first, second, 0, 0])
    return x, x * r + rng.standard_normal(x.shape) * np.sqrt(1 - r**2)


@pytest.mark.parametrize("model", [smcca.CCA, smcca.PLS])
def test_only_modes_of_nearly_equal_strength_are_flagged(model):
    assert smcca.bootstrap(model(2), *two_modes(0.7, 0.4), n_resamples=50).near_tied.tolist() == [False] * 2
    assert smcca.bootstrap(model(2), *two_modes(0.5, 0.5), n_resamples=50).near_tied.tolist() == [True] * 2
    assert smcca.bootstrap(model(1), *two_modes(0.5, 0.5), n_resamples=50).near_tied.tolist() == [True]


def test_sparse_modes_that_swap_places_are_matched_back():
    result = smcca.bootstrap(smcca.SparseCCA(2, l1_bound=0.5), *two_modes(0.5, 0.5), n_resamples=40)
    assert result.x_similarity.min() > 0.95
    assert (result.x_weights_upper - result.x_weights_lower).to_numpy().max() < 0.01
