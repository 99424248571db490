import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import eigh
from scipy.stats import ortho_group

import smcca


def solve(covariance, px, method):
    """The textbook solution, as (X weights, strengths)."""
    xx, xy, yy = covariance[:px, :px], covariance[:px, px:], covariance[px:, px:]
    if method == "pls":
        return np.linalg.svd(xy)[:2]
    squares, weights = eigh(xy @ np.linalg.solve(yy, xy.T), xx)
    return weights[:, ::-1] / np.linalg.norm(weights[:, ::-1], axis=0), np.sqrt(squares[::-1].clip(0))


@given(
    px=st.integers(3, 30),
    py=st.integers(3, 30),
    r=st.sampled_from([[0.05], [0.5], [0.99], [0.9, 0.8], [0.7, 0.5, 0.3]]),
    method=st.sampled_from(["cca", "pls"]),
    decay=st.tuples(st.floats(-3, 0), st.floats(-3, 0)),
    seed=st.integers(0, 99),
)
def test_the_true_covariance_has_the_stated_solution(px, py, r, method, decay, seed):
    model = smcca.GenerativeModel(px, py, r, method, decay, seed)
    covariance, u, v = model.covariance, model.x_weights, model.y_weights
    assert np.linalg.eigvalsh(covariance)[0] > 0
    np.testing.assert_allclose(covariance[:px, :px], np.diag(np.arange(1.0, px + 1) ** decay[0]))
    weights, strengths = solve(covariance, px, method)
    np.testing.assert_allclose(np.abs(np.sum(weights[:, : len(r)] * u, axis=0)), 1)
    np.testing.assert_allclose(strengths[: len(r)], r if method == "cca" else model.covariances)
    x_variance, y_variance = np.diag(u.T @ covariance[:px, :px] @ u), np.diag(v.T @ covariance[px:, px:] @ v)
    np.testing.assert_allclose(np.diag(u.T @ covariance[:px, px:] @ v) / np.sqrt(x_variance * y_variance), r)
    assert x_variance[0] > covariance.diagonal()[:px].mean() / 2
    assert y_variance[0] > covariance.diagonal()[px:].mean() / 2


@pytest.mark.parametrize("r", [0.9, 0.9999])
def test_pls_weights_are_found_where_rejection_fails(r):
    model = smcca.GenerativeModel(600, 400, r, "pls", (-1.5, -1))
    np.linalg.cholesky(model.covariance)
    assert np.abs(model.x_weights[0, 0]) < 0.9  # not simply the first component


@pytest.mark.parametrize("method", ["cca", "pls"])
def test_samples_have_the_true_covariance(method):
    model = smcca.GenerativeModel(4, 3, [0.6, 0.3], method, (-1, -0.5))
    sample = np.cov(np.hstack(model.sample(200_000)), rowvar=False)
    np.testing.assert_allclose(sample, model.covariance, atol=0.01)


def test_a_seed_fixes_the_samples_and_each_call_gives_new_people():
    first, second = smcca.GenerativeModel(3, 2, 0.3), smcca.GenerativeModel(3, 2, 0.3)
    x = first.sample(5)[0]
    np.testing.assert_array_equal(x, second.sample(5)[0])
    assert not np.allclose(x, first.sample(5)[0])


def test_decay_is_recovered_from_rotated_data_with_gaps():
    rng = np.random.default_rng(0)
    x = smcca.GenerativeModel(20, 1, 0, decay=-1.2).sample(5000)[0] @ ortho_group.rvs(20, random_state=rng)
    x[rng.random(x.shape) < 0.1] = np.nan
    assert smcca.estimate_decay(x, scale=False) == pytest.approx(-1.2, abs=0.05)
    assert smcca.estimate_decay(x * np.geomspace(1, 1e3, 20)) == pytest.approx(
        smcca.estimate_decay(x), abs=1e-3
    )
    assert smcca.estimate_decay(x[:, :1]) == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"r": 1.0}, "r is 1.0"),
        ({"r": -0.1}, "r is -0.1"),
        ({"r": float("nan")}, "r is nan"),
        ({"r": [0.5] * 4}, "r has 4 modes"),
        ({"px": 0}, "px is 0"),
        ({"py": 2.5}, "py is 2.5"),
        ({"px": 10**9}, "the limit is"),
        ({"decay": (0.5, 0)}, "decay is"),
        ({"decay": (0, 0, 0)}, "two numbers"),
        ({"method": "pca"}, "method is 'pca'"),
    ],
)
def test_an_impossible_model_is_refused(settings, message):
    with pytest.raises(smcca.DataError, match=message):
        smcca.GenerativeModel(**{"px": 3, "py": 3, "r": 0.3} | settings)
