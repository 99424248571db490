from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag, eigh
from scipy.optimize import brentq
from sklearn.cross_decomposition import PLSSVD
from sklearn.decomposition import PCA

import smcca
from smcca.cohort.align import align_sides
from smcca.cohort.folds import k_folds
from smcca.covariance.methods import METHODS
from smcca.models.tuning import RIDGES
from tests.examples import classical_correlations, confounds_for, cosine, linked, with_gaps

X, Y = linked(300, 12, 9)
SETS = {"a": X.iloc[:, :5], "b": X.iloc[:, 5:], "c": Y}


def standardised(table):
    return (table - table.mean()) / table.std(ddof=0)


@pytest.mark.parametrize("scale", [True, False])
def test_pls_matches_scikit_learn(scale):
    x = X * np.arange(1, 13)
    ours, theirs = smcca.PLS(3, scale=scale).fit(x, Y), PLSSVD(3, scale=scale).fit(x, Y)
    assert_allclose(np.abs(ours.x_weights_), np.abs(theirs.x_weights_), atol=1e-10)
    assert_allclose(np.abs(ours.y_weights_), np.abs(theirs.y_weights_), atol=1e-10)
    u, v = ours.transform(x, Y)
    assert_allclose(ours.covariances_, (u * v).mean())
    assert_allclose(ours.correlations_, u.corrwith(v))


def generalised_eigenvectors(tables, ridge):
    correlation = pd.concat(tables, axis=1).corr().to_numpy()
    within = block_diag(*(table.corr() for table in tables))
    vectors = eigh(correlation - within, (1 - ridge) * within + ridge * np.eye(len(within)))[1][:, ::-1]
    return np.split(vectors[:, :2], np.cumsum([table.shape[1] for table in tables])[:-1])


def test_ridge_matches_the_generalised_eigenproblem():
    model = smcca.CCA(2, ridge=0.3).fit(X, Y)
    x_weights, y_weights = generalised_eigenvectors([X, Y], 0.3)
    assert_allclose([cosine(model.x_weights_, x_weights), cosine(model.y_weights_, y_weights)], 1)


@pytest.mark.parametrize("ridge", [0, 0.3])
def test_multiset_matches_the_generalised_eigenproblem(ridge):
    model = smcca.MultisetCCA(2, ridge=ridge).fit(SETS)
    for name, expected in zip(SETS, generalised_eigenvectors(list(SETS.values()), ridge), strict=True):
        assert_allclose(cosine(model.weights_[name], expected), 1)
    scores = model.transform(SETS)
    pairs = [scores[a].corrwith(scores[b]) for a, b in combinations(SETS, 2)]
    assert_allclose(model.pair_correlations_, pairs)
    assert_allclose(model.correlations_, np.mean(pairs, axis=0))
    assert list(model.transform({"b": SETS["b"]})) == ["b"]


def test_ridge_and_multiset_match_cca_zoo():
    """Mode by mode, the scores' correlations under cca-zoo 4.0.1's RidgeCCA and MCCA on these data."""
    assert_allclose(smcca.CCA(2, ridge=0.3).fit(X, Y).correlations_, [0.87204869, 0.66342895], atol=1e-6)
    assert_allclose(smcca.MultisetCCA(2).fit(SETS).correlations_, [0.80158786, 0.45877359], atol=1e-6)


def test_n_pcs_is_cca_of_principal_components_with_loadings_on_the_variables():
    model = smcca.CCA(2, n_pcs=(4, 3)).fit(X, Y)
    components = PCA(4).fit_transform(standardised(X)), PCA(3).fit_transform(standardised(Y))
    assert_allclose(model.correlations_, classical_correlations(*components)[:2])
    assert_allclose(model.x_loadings_[1], X.corrwith(model.transform(X)[1]))


def literal_pmd(x, y, bounds, n_modes):
    def bounded(a, bound):
        def unit(threshold):
            shrunk = np.sign(a) * np.maximum(np.abs(a) - threshold, 0)
            return shrunk / np.linalg.norm(shrunk)

        if np.abs(unit(0)).sum() <= bound:
            return unit(0)
        return unit(brentq(lambda t: np.abs(unit(t)).sum() - bound, 0, np.abs(a).max() - 1e-9))

    for _ in range(n_modes):
        cross = x.T @ y
        v = np.linalg.svd(cross)[2][0]
        for _ in range(150):
            u = bounded(cross @ v, bounds[0] * cross.shape[0] ** 0.5)
            v = bounded(cross.T @ u, bounds[1] * cross.shape[1] ** 0.5)
        yield u, v, x @ u
        x, y = (side - np.outer(t, t @ side) / (t @ t) for side, t in ((x, x @ u), (y, y @ v)))


@pytest.mark.parametrize("bounds", [(0.5, 0.6), (0.8, 0.4), (1, 1)])
def test_sparse_cca_matches_a_literal_decomposition(bounds):
    model = smcca.SparseCCA(2, l1_bound=bounds).fit(X, Y)
    x, y = standardised(X).to_numpy(), standardised(Y).to_numpy()
    for mode, (u, v, scores) in enumerate(literal_pmd(x, y, bounds, 2), start=1):
        assert_allclose(np.abs(model.transform(X)[mode]), np.abs(scores), atol=1e-5)
        assert_allclose(np.abs(model.x_weights_[mode]), np.abs(u), atol=1e-6)
        assert_allclose(np.abs(model.y_weights_[mode]), np.abs(v), atol=1e-6)


def test_tuning_picks_what_refitting_each_candidate_would():
    x, y = linked(90, 15, 15, strength=0.4)
    cohort = align_sides([with_gaps(x, 0.1), y], confounds_for(x), groups=pd.Series(x.index // 2, x.index))
    cohort = smcca.CCA().prepare(cohort).cohort
    folds = list(k_folds(cohort, 5, np.random.default_rng(0)))

    def held_out(ridge):
        model = smcca.CCA(1, ridge=ridge)
        return sum(
            model.fit_cohort(cohort.take(a), True).held_out_correlations(cohort.take(b))[0] for a, b in folds
        )

    chosen = smcca.CCA(1, ridge="cv").fit_cohort(cohort).ridge_
    rivals = [(ridge, chosen[1]) for ridge in RIDGES] + [(chosen[0], ridge) for ridge in RIDGES]
    assert chosen != (0, 0)
    assert held_out(chosen) >= max(map(held_out, rivals)) - 1e-9


def test_tuned_sparsity_finds_a_sparse_truth():
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((2, 400, 50))
    shared = rng.standard_normal((400, 1))
    x[:, :3] += 0.6 * shared
    y[:, :3] += 0.6 * shared
    model = smcca.SparseCCA(1, l1_bound="cv").fit(x, y)
    assert max(model.l1_bound_) <= 0.4
    assert set(model.x_weights_[1].abs().nlargest(3).index) == {"x0", "x1", "x2"}


@pytest.mark.parametrize("missing", [name for name in METHODS if name != "exact-em"])
def test_regularised_models_work_with_more_variables_than_rows(missing):
    x, y = linked(460, 80, 70)
    train = [with_gaps(table.iloc[:60], 0.1, 0.05, i) for i, table in enumerate((x, y))]
    for model in (smcca.CCA(1, ridge=0.5), smcca.CCA(1, n_pcs=4), smcca.PLS(1), smcca.SparseCCA(1)):
        model.set_params(missing=missing).fit(*train)
        assert model.converged_
        assert model.score(x.iloc[60:], y.iloc[60:]) > 0.6


def test_a_count_selects_that_many_variables_at_a_fixed_point_of_soft_thresholding():
    model = smcca.SparseCCA(2, n_nonzero=(4, 2)).fit(X, Y)
    assert model.x_weights_.ne(0).sum().tolist() == [4, 4]
    assert model.y_weights_.ne(0).sum().tolist() == [2, 2]
    pull = standardised(X).T @ standardised(Y) @ model.y_weights_[1]
    kept = np.sign(pull) * (pull.abs() - pull.abs().nlargest(5).min()).clip(lower=0)
    assert_allclose(model.x_weights_[1], kept / np.linalg.norm(kept), atol=1e-7)


@pytest.mark.parametrize(
    "model", [smcca.PLS(2), smcca.CCA(2, ridge=0.5), smcca.SparseCCA(2), smcca.CCA(2, n_pcs=4)]
)
def test_dependent_variables_are_all_used_whatever_their_order(model):
    """Centred log-ratios sum to zero. The oracle is the criterion on their singular correlation matrix."""
    x = X.sub(X.mean(axis=1), axis=0)
    expected = model.fit(x, Y).solution.criterion.weights(
        x.join(Y).corr().to_numpy(), [slice(0, 12), slice(12, 21)], 2
    )
    assert_allclose(cosine(model.x_weights_, expected[0]), 1)
    gappy = with_gaps(x, cells=0)
    assert_allclose(
        model.fit(gappy.iloc[:, ::-1], Y).x_weights_[::-1], model.fit(gappy, Y).x_weights_, atol=2e-3
    )


@pytest.mark.parametrize("missing", ["exact-em", "shrunk-em"])
def test_weights_act_as_repeated_rows_and_equal_ones_as_none(missing):
    gappy = missing == "exact-em"  # the default's prior follows the effective sample size
    x, y, confounds = (
        with_gaps(X, 0.2 * gappy, 0.05 * gappy),
        with_gaps(Y, 0.2 * gappy, 0, 1),
        confounds_for(X),
    )
    weights, model = pd.Series(np.arange(300) % 4, X.index), smcca.CCA(2, missing=missing)
    repeated = [table.loc[X.index.repeat(weights)].reset_index(drop=True) for table in (x, y, confounds)]
    expected = model.fit(*repeated).x_loadings_
    assert_allclose(
        model.fit(x, y, confounds, weights=weights).x_loadings_, expected, atol=1e-4 if gappy else 1e-9
    )
    x = with_gaps(X)
    assert model.fit(x, y, weights=0 * weights + 7.5).x_weights_.equals(model.fit(x, y).x_weights_)
    with pytest.raises(smcca.DataError, match="mice cannot take weights"):
        smcca.CCA(missing="mice").fit(x, y, weights=weights)


def test_the_record_is_of_what_happened():
    complete, gappy = (smcca.CCA().fit(x, Y, confounds_for(X)).record_ for x in (X, with_gaps(X, cells=0)))
    assert (complete.em, complete.shrinkage, complete.absent_blocks, complete.ridge) == (
        False,
        0,
        False,
        (0, 0),
    )
    assert (gappy.em, gappy.absent_blocks, gappy.scattered_cells) == (True, True, False)
    assert gappy.confounds_in_likelihood and gappy.shrinkage > 0
    tiny = smcca.CCA(ridge=1e-9).fit(with_gaps(X), Y).x_weights_
    assert_allclose(tiny, smcca.CCA().fit(with_gaps(X), Y).x_weights_, atol=1e-6)
