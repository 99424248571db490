import numpy as np
import pytest

import smcca
from smcca.cohort.align import align_sides
from smcca.inference.bootstrap import bootstrap_of
from smcca.inference.draws import Redrawn
from smcca.inference.fitted import Fitted
from smcca.simulation.scenarios import Scenario
from tests.examples import linked


def literal_errors(fitted, n_resamples, family, kind="loadings"):
    """The (draws, p) errors of the first mode, over full refits to whole families."""
    fit, errors = getattr(fitted.model.solution.modes, kind)[:, 0], []
    for rng in np.random.default_rng(0).spawn(n_resamples):
        drawn = rng.integers(family.max() + 1, size=family.max() + 1)
        rows = np.repeat(np.arange(len(family)), np.bincount(drawn, minlength=len(drawn))[family])
        found = getattr(fitted.refit(fitted.cohort.take(rows)).solution.modes, kind)[:, 0]
        errors.append(found * np.sign(found @ fit) - fit)
    return np.array(errors)


def ends(result, kind="loadings"):
    return [
        np.r_[getattr(result, f"x_{kind}_{end}")[1], getattr(result, f"y_{kind}_{end}")[1]]
        for end in ("lower", "upper")
    ]


@pytest.mark.parametrize("model", [smcca.CCA(1), smcca.PLS(1, scale=False), smcca.CCA(1, ridge=0.3, n_pcs=3)])
def test_complete_data_gives_the_literal_basic_interval(model):
    family = np.arange(400) // 2
    fitted = Fitted.of(model, align_sides(linked(), groups=family))
    errors = literal_errors(fitted, 39, family) * (400 / 399) ** 0.5
    loadings = fitted.model.solution.modes.loadings[:, 0]
    literal = np.clip(loadings - [errors.max(axis=0), errors.min(axis=0)], -1, 1)
    result = bootstrap_of(fitted, 39)
    np.testing.assert_allclose(ends(result), literal, atol=1e-6)
    errors = literal_errors(fitted, 39, family, "weights") * (400 / 399) ** 0.5
    literal = fitted.model.solution.modes.weights[:, 0] - [errors.max(axis=0), errors.min(axis=0)]
    np.testing.assert_allclose(ends(result, "weights"), literal, atol=1e-6)


def test_with_gaps_the_intervals_are_as_wide_as_those_of_full_refits():
    cohort = Scenario(n=1_200, p=5, r=0.6, twins=True, skipping=0.15).draw(np.random.default_rng(0))
    fitted = Fitted.of(smcca.CCA(1), cohort)
    low, high = np.quantile(literal_errors(fitted, 79, cohort.groups), [0.025, 0.975], 0, method="weibull")
    lower, upper = ends(bootstrap_of(fitted, 79))
    assert np.mean((upper - lower) / (high - low)) == pytest.approx(1, abs=0.15)


def test_hundreds_of_patterns_are_filled_down_to_a_few():
    cohort = Scenario(n=1_000, r=0.6, n_blocks=4).draw(np.random.default_rng(0))
    fitted = Fitted.of(smcca.CCA(1, missing="mean"), cohort)
    assert len(Redrawn.of(fitted).patterns) <= 32 < 150 < len(fitted.prepared.residuals.patterns)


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
