import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

import smcca
from smcca.cohort.align import align_sides
from smcca.cohort.prepare import prepare
from smcca.covariance.cells import CellStep
from smcca.covariance.conditional import Gaussian
from smcca.covariance.constrained import constrained_fit
from smcca.covariance.em import maximise
from smcca.covariance.information import Point
from smcca.covariance.moments import pattern_moments
from smcca.errors import UnmetWarning
from smcca.inference.fitted import Fitted
from tests.examples import confounds_for, linked, literal_em, literal_residuals, with_gaps


def as_correlation(difference, covariance):
    sd = np.sqrt(np.diag(covariance))
    return np.abs(np.asarray(difference) / np.outer(sd, sd)).max()


@pytest.mark.parametrize(("kind", "error"), [(np.float64, 1e-8), (np.float32, 2e-3)])
@pytest.mark.parametrize(("p", "rate"), [(1, 0.3), (7, 0.3), (45, 0.05), (45, 0.8)])
def test_cell_step_matches_conditioning_each_row(p, rate, kind, error):
    rng = np.random.default_rng(p)
    rows = np.column_stack([rng.standard_normal((300, p)) @ rng.standard_normal((p, p)) + 1, np.ones(300)])
    moment = rows.T @ rows / 300 + np.diag([0.1] * p + [0])
    gaps = rng.random((300, p)) < rate
    rows[:, :p][gaps] = 0
    step, filled, weights = (
        CellStep(np.linalg.inv(moment), kind),
        np.empty(rows.shape),
        rng.uniform(0.5, 2, 300),
    )
    (uncertainty, update), log_determinant = step(rows[:, :p], gaps, rows[:, p:], weights, 2)
    (again,), _ = step(rows[:, :p], gaps, rows[:, p:], weights, 1, filled)

    expected, expected_determinant = np.zeros((p + 1, p + 1)), 0
    for row, gap, got, weight in zip(rows, gaps, filled, weights, strict=True):
        seen = np.append(~gap, True)
        slopes = np.linalg.solve(moment[np.ix_(seen, seen)], moment[seen]).T
        unknown = moment - slopes @ moment[seen]
        assert_allclose(got, slopes @ row[seen], atol=error)
        expected += weight * (np.outer(got, got) + unknown)
        expected_determinant -= weight * np.linalg.slogdet(unknown[np.ix_(~seen, ~seen)])[1]
    whole = rows.T * weights @ rows + step.whole(update + uncertainty)
    assert_allclose(whole, expected, atol=100 * error)
    assert_allclose(filled.T * weights @ filled + step.whole(again), expected, atol=100 * error)
    assert log_determinant == pytest.approx(expected_determinant, rel=max(error / 100, 1e-6))


@pytest.mark.parametrize(("copy_noise", "kind"), [(1, np.float32), (0.1, np.float32), (1e-4, np.float64)])
def test_a_large_fit_takes_single_precision_only_where_it_changes_nothing(copy_noise, kind, monkeypatch):
    X, Y = linked(8_000, 30, 30)
    X.iloc[:, 0] = X.iloc[:, 1] + copy_noise * X.iloc[:, 1].std() * np.random.default_rng(0).normal(
        size=8_000
    )
    cohort = align_sides([with_gaps(X, 0.2, 0.05), with_gaps(Y, 0.2, 0.05, seed=1)])
    found = Fitted.of(smcca.CCA(1), cohort)
    assert found.likeliest.point.kind is kind
    monkeypatch.setattr("smcca.covariance.likelihood._MANY_CELLS", np.inf)
    precise = Fitted.of(smcca.CCA(1), cohort)
    assert precise.likeliest.point.kind is np.float64
    assert_allclose(found.model.correlations_, precise.model.correlations_, atol=1e-5)
    assert_allclose(found.model.x_weights_, precise.model.x_weights_, atol=1e-4)


def three_blocks(cells):
    x, y = linked(300, 4, 2)
    tables = {"a": x.iloc[:, :2] * 30 + 500, "b": x.iloc[:, 2:], "c": y}
    return {name: with_gaps(table, 0.35, cells, seed) for seed, (name, table) in enumerate(tables.items())}


def test_exact_em_matches_textbook_em():
    blocks = three_blocks(cells=0.15)
    mean, covariance = literal_em(pd.concat(blocks.values(), axis=1), n_iter=150)
    result = smcca.estimate_covariance(blocks)
    assert result.converged
    assert as_correlation(result.covariance - covariance, covariance) < 1e-4
    assert np.abs((result.mean - mean) / np.sqrt(np.diag(covariance))).max() < 1e-4


def test_mean_em_matches_textbook_em_after_literal_deconfounding_and_filling():
    blocks = three_blocks(cells=0.1)
    confounds = confounds_for(blocks["a"])
    filled = []
    for block in blocks.values():
        residuals = literal_residuals(block, confounds)
        filled.append(residuals.fillna(0).where(residuals.notna().any(axis=1), axis=0))
    _, covariance = literal_em(pd.concat(filled, axis=1))
    result = smcca.estimate_covariance(blocks, confounds, missing="mean+em")
    assert as_correlation(result.covariance - covariance, covariance) < 1e-4


def test_many_confounds_match_literal_deconfounding():
    x = with_gaps(linked(300)[0], 0, 0.1)
    confounds = pd.DataFrame(np.random.default_rng(1).standard_normal((300, 25)), x.index)
    expected = smcca.estimate_covariance(literal_residuals(x, confounds), missing="mean").covariance
    assert_allclose(smcca.estimate_covariance(x, confounds, missing="mean").covariance, expected, atol=1e-8)


def given(covariance, p):
    """Of the first p variables, given the others."""
    return covariance[:p, :p] - covariance[:p, p:] @ np.linalg.solve(covariance[p:, p:], covariance[p:, :p])


@pytest.mark.parametrize("lacking", [0, 0.3])
def test_confounds_inside_the_likelihood_match_textbook_em_of_them_all(lacking):
    blocks = three_blocks(cells=0.1)
    rng, (x, y) = np.random.default_rng(0), linked(300, 4, 2)
    confounds = pd.DataFrame({"age": x.a0 + y.b0 + rng.normal(size=300), "bmi": rng.normal(size=300)})
    confounds["age"] = confounds["age"].mask(rng.random(300) < lacking)
    table = pd.concat(blocks.values(), axis=1).dropna(how="all")
    expected = given(literal_em(table.join(confounds), n_iter=200)[1], 6)
    model = smcca.CCA(missing="exact-em", missing_confounds="keep")
    prepared = model.prepare(align_sides([{name: blocks[name] for name in "ab"}, blocks["c"]], confounds))
    scale = prepared.steps.regression.scale
    assert (
        as_correlation(model.estimate(prepared).for_report * np.outer(scale, scale) - expected, expected)
        < 1e-4
    )


def test_the_constrained_fit_is_the_maximum_that_a_general_optimiser_finds():
    """With one variable of each side free to link, the other two may not."""
    x, y = (with_gaps(table, 0.3, 0.1, seed) for seed, table in enumerate(linked(300, 2, 2)))
    fitted = Fitted.of(smcca.CCA(1), align_sides([x, y]))
    data, first = fitted.prepared.residuals, [np.eye(2)[:, :1]] * 2
    fit = constrained_fit(fitted.moments, data.block, data.side, fitted.likeliest, fitted.unrelated, first)
    rows, upper, steady = data.dense()[1], np.triu_indices(4), fitted.unrelated.regularised

    def unpack(values):
        covariance = np.zeros((4, 4))
        covariance[upper] = values[:10]
        covariance[1, 3] = 0
        return covariance + np.triu(covariance, 1).T, values[10:]

    def deviance(values):
        covariance, mean = unpack(values)
        if np.linalg.eigvalsh(covariance)[0] <= 0:
            return 1e9
        spread = (
            steady[:4, :4]
            - np.outer(steady[4, :4], mean)
            - np.outer(mean, steady[4, :4])
            + np.outer(mean, mean)
        )
        total = np.linalg.slogdet(covariance)[1] + np.trace(np.linalg.solve(covariance, spread))
        for seen in np.unique(~np.isnan(rows), axis=0):
            own, part = (
                rows[(~np.isnan(rows) == seen).all(axis=1)][:, seen] - mean[seen],
                covariance[np.ix_(seen, seen)],
            )
            total += len(own) * np.linalg.slogdet(part)[1] + np.sum(own.T * np.linalg.solve(part, own.T))
        return total

    expected = unpack(minimize(deviance, np.r_[np.eye(4)[upper], np.zeros(4)]).x)[0]
    assert_allclose(given(fit.regularised, 4), expected, atol=3e-3)
    assert abs(fitted.likeliest.covariance[1, 3]) > 0.1


def test_patterns_with_fewer_rows_than_columns_match_textbook_em():
    x, _ = linked(260, 12)
    blocks = {f"b{i}": with_gaps(x.iloc[:, 2 * i : 2 * i + 2], 0.25, 0.02, i) for i in range(6)}
    _, covariance = literal_em(pd.concat(blocks.values(), axis=1), n_iter=60)
    assert as_correlation(smcca.estimate_covariance(blocks).covariance - covariance, covariance) < 2e-4


def test_imagined_rows_match_textbook_em_with_those_rows_added():
    x, y = (with_gaps(table, 0.3, 0.1, seed) for seed, table in enumerate(linked(200, 3, 2)))
    data = prepare(align_sides([x, y])).residuals
    moments = pattern_moments(data)
    belief = np.diag([1.0, 2, 1, 0.5, 1, 1])
    counts = [40.0 * (len(part.columns) > 2) for part in moments]
    fit = maximise(
        moments,
        data.block,
        prior=[(n, n * belief[np.ix_(k.known(5), k.known(5))]) for n, k in zip(counts, moments, strict=True)],
    )

    imagined = [
        (
            count,
            np.isin(np.arange(5), k.columns),
            np.zeros(len(k.columns)),
            belief[np.ix_(k.columns, k.columns)],
        )
        for count, k in zip(counts, moments, strict=True)
    ]
    _, covariance = literal_em(data.dense()[1], imagined, n_iter=100)
    assert as_correlation(fit.covariance - covariance, covariance) < 1e-4


def test_exact_em_matches_lavaan(shared):
    expected = pd.read_csv(shared / "expected/ml-covariance.csv", index_col=0)
    blocks = {}
    for name in ("fatty_acids", "urine_metals", "biochemistry"):
        table = pd.read_csv(shared / f"data/nhanes-2011/{name}.csv", index_col="SEQN")
        blocks[name] = table[[column for column in expected if column in table]]
    result = smcca.estimate_covariance(blocks, missing="exact-em")
    assert list(result.covariance) == list(expected)
    assert as_correlation(result.covariance - expected, expected) < 1e-4


def test_no_convergence_warns_and_says_so():
    with pytest.warns(smcca.ConvergenceWarning, match="after 2 iterations"):
        result = smcca.estimate_covariance(three_blocks(0.1), missing_options={"max_iter": 2})
    assert not result.converged


def test_exact_em_refuses_a_likelihood_with_no_maximum():
    x, _ = linked(30, 40)
    with pytest.raises(smcca.DataError, match="40 variables but only 30"):
        smcca.estimate_covariance(with_gaps(x, 0, 0.05))


@pytest.mark.parametrize("as_blocks", [False, True])
def test_what_is_never_seen_together_has_no_partial_correlation_and_is_named(as_blocks):
    x, _ = linked()
    x = x.assign(a0=x.a0.iloc[:200], a1=x.a1.iloc[200:])
    blocks = {"a0": x[["a0"]], "a1": x[["a1"]], "rest": x.iloc[:, 2:]} if as_blocks else x
    with pytest.warns(UnmetWarning, match="'a0' and 'a1' are never observed together"):
        covariance = smcca.estimate_covariance(blocks).covariance.to_numpy()
    assert np.linalg.inv(covariance)[0, 1] == pytest.approx(0, abs=1e-6)
    alone = smcca.estimate_covariance(x.drop(columns="a1")).covariance
    assert as_correlation(np.delete(np.delete(covariance, 1, 0), 1, 1) - alone, alone) < 1e-4


def test_shrunk_em_needs_sides():
    with pytest.raises(smcca.DataError, match="exact-em"):
        smcca.estimate_covariance(linked()[0], missing="shrunk-em")


def test_the_number_of_threads_changes_no_digit():
    data = smcca.simulate_cohort(n=30_000, px=30, py=30, sigma_u=0.2)
    weights = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            weights.append(smcca.CCA().fit(data.X, data.Y, data.confounds).x_weights_)
    assert weights[0].equals(weights[1])


@pytest.mark.parametrize("size", [12, 320])
def test_unpredicted_rows_are_each_blocks_residuals(size):
    rows = np.random.default_rng(size).standard_normal((3 * size, size)).cumsum(axis=1)
    moment, blocks = rows.T @ rows / len(rows), [slice(0, 2), slice(3, size - 1)]
    point = Point(**vars(Gaussian.of(moment)), log_likelihood=0, slope=None)
    expected = np.zeros(rows.T.shape)
    for b in blocks:
        others = np.delete(rows, b, axis=1)
        expected[b] = (rows[:, b] - others @ np.linalg.lstsq(others, rows[:, b])[0]).T
    assert_allclose(point.unpredicted(blocks)(rows.T[:, :size]), expected[:, :size], atol=1e-7)
