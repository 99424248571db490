import numpy as np
import pytest

import smcca
from smcca.cohort.align import align_sides
from smcca.inference.fitted import Fitted
from smcca.planning.sufficiency import STABLE, sufficiency

P, LOADED = 30, 5


def draw(n, rng, link=0.45, n_sides=2, p=P):
    """The first few variables of each side share a factor, and the sides' factors correlate at `link`."""
    factors = np.sqrt(link) * rng.standard_normal((n, 1)) + np.sqrt(1 - link) * rng.standard_normal(
        (n, n_sides)
    )
    loading = 0.75 * (np.arange(p) < LOADED)
    return [np.outer(f, loading) + rng.standard_normal((n, p)) * np.sqrt(1 - loading**2) for f in factors.T]


def fit(model, sides):
    return Fitted.of(model, align_sides(dict(zip("XYZ", sides, strict=False))))


def study(criterion, sides):
    """What the criterion maximises in these rows, and each side's loadings."""
    matrix, slices = np.corrcoef(np.hstack(sides).T), [slice(P * s, P * s + P) for s in range(len(sides))]
    weights = [w[:, 0] for w in criterion.weights(matrix, slices, 1)]
    loadings = [matrix[s, s] @ w for s, w in zip(slices, weights, strict=True)]
    whole = np.concatenate(weights)
    between = whole @ matrix @ whole - whole @ np.concatenate(loadings)
    return between, [one / np.linalg.norm(one) for one in loadings]


@pytest.mark.parametrize(
    ("model", "n_sides"),
    [
        (smcca.CCA(1), 2),
        (smcca.CCA(1, ridge=0.5), 2),
        (smcca.CCA(1, n_pcs=4), 2),
        (smcca.PLS(1), 2),
        (smcca.SparseCCA(1), 2),
        (smcca.MultisetCCA(1), 3),
    ],
    ids=str,
)
def test_both_numbers_hold_for_real_rows(model, n_sides):
    rng = np.random.default_rng(0)
    fitted = fit(model, draw(3000, rng, n_sides=n_sides))
    found, criterion = sufficiency(fitted, 0.39), fitted.model.solution.criterion

    def studies(n, link, count):
        return [study(criterion, draw(n, rng, link, n_sides)) for _ in range(count)]

    def power(n):
        critical = np.quantile([strength for strength, _ in studies(n, 0, 150)], 0.95)
        return np.mean([strength > critical for strength, _ in studies(n, 0.45, 150)])

    def agreement(n):
        loadings = np.array([by_side for _, by_side in studies(n // 2, 0.45, 100)])
        return np.abs(np.vecdot(loadings[::2], loadings[1::2])).mean(axis=0).min()

    assert power(round(found.to_detect / 1.4)) < 0.9 < power(round(found.to_detect * 1.4))
    assert agreement(round(found.to_read / 1.4)) < STABLE < agreement(round(found.to_read * 1.4))


def test_sparse_cca_has_enough_where_cca_has_too_few():
    sides = draw(350, np.random.default_rng(0), p=60)
    sparse, plain = (
        sufficiency(fit(model, sides), 0.39) for model in (smcca.SparseCCA(1, l1_bound=0.3), smcca.CCA(1))
    )
    assert sparse.to_read < sparse.available == 350 < plain.to_detect


def test_the_modes_of_noise_in_the_fit_lend_no_power():
    fitted = fit(smcca.CCA(3), draw(150, np.random.default_rng(0), link=0))
    assert fitted.model.correlations_[2] > 0.6
    found = sufficiency(fitted, None)
    assert (found.r, found.supposed) == (0.3, True)
    assert found.to_detect == pytest.approx(smcca.sample_size(P, P, 0.3, criterion="power").n, rel=0.12)


def test_a_measured_agreement_overrules_a_simulation_that_disagrees():
    fitted = fit(smcca.PLS(1), draw(1000, np.random.default_rng(0), p=8))
    alone = sufficiency(fitted, 0.39)
    assert sufficiency(fitted, 0.39, agreement=0.9) == alone
    unstable = sufficiency(fitted, 0.39, agreement=0.5)
    assert unstable.to_read == pytest.approx(1000 * STABLE / (1 - STABLE), rel=0.03)
    assert "extrapolated" in unstable.method
    assert sufficiency(fitted, 0.39, agreement=0.05).to_read is None
    assert sufficiency(fitted, 0.05, agreement=STABLE, informing=996).to_read == 996


def test_more_variables_than_participants_are_simulated_only_under_n_pcs():
    sides = draw(80, np.random.default_rng(0), p=300)
    wide = sufficiency(fit(smcca.PLS(1), sides), 0.4, agreement=0.8)
    assert wide.to_detect is None
    assert wide.to_read < 80
    assert "more variables than participants" in repr(wide)
    assert sufficiency(fit(smcca.CCA(1, n_pcs=3), sides), 0.4).to_detect > 60
