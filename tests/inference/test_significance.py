from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import null_space, sqrtm

import smcca
from smcca.algebra import largest_eigenvalue, largest_singular_value, leading_singular_triplets
from smcca.cohort.align import align_sides
from smcca.inference import permutation
from smcca.inference.dependence import Dependence
from smcca.inference.fitted import Fitted
from smcca.inference.flips import Flips
from smcca.inference.nulls import two_sided_null
from smcca.inference.sample import Sample, log_variance
from smcca.inference.significance import significance_of
from smcca.inference.statistics import statistic_for
from smcca.models.criteria import Dense
from smcca.simulation.scenarios import Scenario
from tests.examples import classical_correlations, confounds_for, linked, literal_residuals, with_gaps


def small_sample(m=60, seed=0):
    rng = np.random.default_rng(seed)
    x, y = (side.to_numpy(copy=True) for side in linked(m, seed=seed))
    return Sample.of([x, y], np.column_stack([np.ones(m), rng.standard_normal((m, 3))]), np.ones(m))


def residual(values, design):
    return values - design @ np.linalg.lstsq(design, values, rcond=None)[0]


def test_the_observed_statistics_are_the_classical_ones():
    X, Y = linked()
    C = confounds_for(X)
    x, y = literal_residuals(X, C), literal_residuals(Y, C)
    cca, pls = (smcca.significance(model, X, Y, C, n_resamples=9) for model in (smcca.CCA(), smcca.PLS()))
    np.testing.assert_allclose(cca.observed, classical_correlations(x, y)[:3])
    np.testing.assert_allclose(pls.observed, np.linalg.svd(np.corrcoef(x.T, y.T)[:5, 5:])[1][:3])
    np.testing.assert_allclose([cca.match, pls.match], 1)


def test_flipping_chunks_equals_refitting_cca_to_flipped_rows():
    sample, rng = small_sample(), np.random.default_rng(1)
    flips = Flips(np.arange(60) % 25, rng.choice([-1, 1], (7, 25)))
    statistic = statistic_for(Dense((0.0, 0.0), (None, None)), sample, [0], [None, None])
    null = two_sided_null(statistic, sample, Dependence.of(sample, np.arange(60), False), flips)
    flipped = (residual(sample.sides[1] * signs[flips.chunk, None], sample.design) for signs in flips.signs)
    np.testing.assert_allclose(null[:, 0], [classical_correlations(sample.sides[0], y)[0] for y in flipped])


def test_the_repair_for_families_equals_its_dense_matrix_form():
    sample, rng, family = small_sample(), np.random.default_rng(2), np.arange(60) // 3
    dependence = Dependence(family, rng.uniform(1, 3, 20), rng.uniform(0.5, 2, 60), flipped=False)
    means = (family[:, None] == family) / 3
    root = dependence.scale[:, None] * (np.eye(60) + means * (dependence.stretch[family] - 1))
    design = np.linalg.solve(root, sample.design)
    errors = residual(np.linalg.solve(root, sample.sides[1]), design)
    frame = errors @ np.linalg.inv(sqrtm(errors.T @ errors))

    def literal(signs):
        left, _, right = np.linalg.svd(residual(frame * signs[family, None], design), full_matrices=False)
        y = root @ left @ right @ sqrtm(errors.T @ errors)
        return np.linalg.svd(sample.sides[0].T @ y / 60)[1][0]

    flips = Flips(family, np.vstack([np.ones(20), rng.choice([-1, 1], (5, 20))]))
    statistic = statistic_for(Dense((1.0, 1.0), (None, None)), sample, [0], [None, None])
    null = two_sided_null(statistic, sample, dependence, flips)
    np.testing.assert_allclose(null[:, 0], [literal(signs) for signs in flips.signs])
    np.testing.assert_allclose(null[0], statistic.observed)

    left = np.eye(60) - 3 * means * (design @ np.linalg.pinv(design))  # of each family, by the confounds
    x, y = (np.trace(side.T @ left @ side) / np.sum(side**2) for side in (root.T @ sample.sides[0], errors))
    allowed = two_sided_null(statistic, sample, replace(dependence, flipped=True), flips)
    np.testing.assert_allclose(allowed, null * np.sqrt(y / x))


@pytest.mark.parametrize("shape", [(3, 5, 4), (2, 1, 6), (2, 150, 400), (2, 300, 280), (25, 300, 280)])
def test_the_largest_singular_value_is_numpys(shape):
    matrices = np.random.default_rng(0).standard_normal(shape)
    matrices[0, :, 1:] = 0
    np.testing.assert_allclose(largest_singular_value(matrices), np.linalg.svd(matrices)[1][:, 0], rtol=1e-3)
    square = matrices.mT @ matrices * (1 - np.eye(shape[2]))
    np.testing.assert_allclose(largest_eigenvalue(square), np.linalg.eigvalsh(square)[:, -1], rtol=1e-3)
    assert not largest_singular_value(0 * matrices).any()


def test_p_values_count_the_data_as_a_draw_and_never_fall():
    X, Y = linked(300, strength=0.5)
    result = smcca.significance(smcca.CCA(4), X, Y, n_resamples=99)
    raw = (1 + (result.null >= result.observed).sum(axis=0)) / 100
    np.testing.assert_allclose(result.p_values, np.maximum.accumulate(raw))
    assert result.p_values[0] == 0.01
    assert result.p_values[-1] > 0.05


@pytest.mark.parametrize(
    "model", [smcca.CCA(2), smcca.PLS(2), smcca.SparseCCA(2, l1_bound=0.4), smcca.CCA(2, ridge="cv")]
)
def test_one_strong_mode_is_not_counted_twice(model):
    cohort = Scenario(n=3_000, r=0.8, absent=(0, 0)).draw(np.random.default_rng(0))
    first, second = significance_of(Fitted.of(model, cohort), 99).p_values
    assert first == 0.01
    assert second > 0.01


def test_a_tuned_setting_plays_no_part_in_the_test():
    cohort = align_sides(linked(100, strength=0.2))
    fits = [Fitted.of(smcca.CCA(1, ridge="cv", random_state=seed), cohort) for seed in range(4)]
    assert len({fit.model.ridge_ for fit in fits}) > 1
    assert len({significance_of(fit, 49).null.tobytes() for fit in fits}) == 1


def test_a_fitted_mode_that_is_not_the_tested_one_is_flagged():
    """The strongest link is in a block that few have, so filling the rest hides it from the test."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((4_000, 2))
    y = x * [0.9, 0.5] + rng.standard_normal(x.shape) * [0.44, 0.87]
    rare = np.where(np.arange(4_000) < 400, x[:, 0], np.nan)
    result = smcca.significance(smcca.CCA(1), {"rare": rare, "common": x[:, 1]}, y, n_resamples=19)
    assert result.poor_match.tolist() == [True]


def test_variance_is_evened_only_where_it_depends_on_the_confounds():
    rng = np.random.default_rng(0)
    design, noise = np.column_stack([np.ones(500), rng.standard_normal((500, 2))]), rng.normal(size=(500, 6))
    assert not log_variance(noise, design).any()
    found = log_variance(noise * np.exp(design[:, 1:2]), design)
    assert np.std(found - 2 * design[:, 1]) < 0.15


def test_theils_residuals_are_an_orthonormal_basis_of_the_residual_space():
    design = small_sample().design
    basis = null_space(design.T)
    rotated = permutation.theil_residuals(Sample([basis, basis], design)).sides[0]
    np.testing.assert_allclose(rotated.T @ rotated, np.eye(56), atol=1e-12)
    assert rotated.shape == (56, 56)


def palm_matrix(n, count, family_size=1):
    rng, rows = np.random.default_rng(0), np.arange(1, n + 1).reshape(-1, family_size)
    return np.column_stack([rows.ravel(), *(rng.permutation(rows).ravel() for _ in range(count))])


def permuted(X, Y, **settings):
    return smcca.significance(smcca.CCA(1), X, Y, method="permutation", **settings)


def test_a_palm_matrix_equals_refitting_cca_to_those_rows():
    X, Y = (side.iloc[::-1] for side in linked(60))
    matrix = palm_matrix(60, 6)
    matrix[::2, 3] *= -1
    y = (Y - Y.mean()).to_numpy()
    literal = [classical_correlations(X, y[abs(c) - 1] * np.sign(c)[:, None])[0] for c in matrix.T[1:]]
    np.testing.assert_allclose(permuted(X, Y, permutations=matrix).null[:, 0], literal)
    by_id = permuted(X, Y.sample(frac=1, random_state=0), permutations=pd.DataFrame(matrix, X.index))
    np.testing.assert_allclose(by_id.null[:, 0], literal)


def test_random_permutations_keep_families_whole():
    family = np.repeat(np.arange(40), np.tile([1, 2, 3, 2], 10))
    order, _ = permutation.among_families(family, 1, np.random.default_rng(0)).make(0)
    assert sorted(order) == list(range(80))
    assert len(set(zip(family, family[order], strict=True))) == 40
    assert np.mean(family[order] != family) > 0.7


def test_permutation_refuses_rows_that_are_not_exchangeable():
    rng = np.random.default_rng(0)
    for scenario, cause in ((Scenario(skipping=0.15), "gaps"), (Scenario(uneven=True), "variance")):
        with pytest.raises(smcca.DataError, match=cause):
            significance_of(Fitted.of(smcca.CCA(), scenario.draw(rng)), method="permutation")
    X, Y = linked(300)
    with pytest.raises(smcca.DataError, match="equal size"):
        permuted(X, Y, groups=np.repeat(np.arange(24), np.arange(1, 25)))
    assert permuted(with_gaps(X), with_gaps(Y, seed=1), n_resamples=19).p_values[0] == 0.05


def test_a_palm_matrix_that_does_not_suit_the_data_is_refused():
    X, Y = linked(60)
    twins, good = np.arange(60) // 2, palm_matrix(60, 5, family_size=2)
    assert permuted(X, Y, groups=twins, permutations=good).n_resamples == 5
    cases = [
        ("splits families", X, palm_matrix(60, 5)),
        ("has 6 rows", X, good.T),
        ("has 50 rows", X, palm_matrix(50, 5)),
        ("overlap with others", X.mask(np.arange(60)[:, None] < [2] * 5), good),
        ("different orders", X.iloc[::-1], good),
        ("moves anyone", X, good[:, :1]),
    ]
    for message, x, matrix in cases:
        with pytest.raises(smcca.DataError, match=message):
            permuted(x, Y, groups=pd.Series(twins, X.index), permutations=matrix)
    with pytest.raises(smcca.DataError, match="row numbers 1 to 60"):
        permuted(X, Y, permutations=good // 2 + 1)
    with pytest.raises(smcca.DataError, match='method="permutation"'):
        smcca.significance(smcca.CCA(), X, Y, permutations=good)


def test_the_models_way_of_handling_gaps_does_not_change_the_p_values():
    cohort = Scenario(twins=True, skipping=0.15, n_blocks=2).draw(np.random.default_rng(0))
    a, b = (significance_of(Fitted.of(smcca.CCA(missing=name), cohort), 19) for name in ("shrunk-em", "mean"))
    np.testing.assert_allclose(a.null, b.null, atol=5e-3)  # each EM stops at its own tolerance
    np.testing.assert_allclose(a.observed, b.observed, atol=5e-3)


@pytest.mark.parametrize("width", [9, 90])
def test_a_stacks_leading_singular_triplets_are_numpys(width):
    matrices = np.random.default_rng(0).standard_normal((3, 100, width))
    left, values, right = leading_singular_triplets(matrices, 2)
    u, s, vt = np.linalg.svd(matrices)
    np.testing.assert_allclose(left * values[:, None] @ right.mT, u[..., :2] * s[:, None, :2] @ vt[:, :2])
