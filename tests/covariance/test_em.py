import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

import smcca
from smcca.cohort.align import align_sides
from smcca.cohort.prepare import prepare
from smcca.covariance.cells import expect_gaps
from smcca.covariance.em import maximise
from smcca.covariance.moments import pattern_moments
from tests.examples import confounds_for, linked, literal_em, literal_residuals, with_gaps


def as_correlation(difference, covariance):
    sd = np.sqrt(np.diag(covariance))
    return np.abs(np.asarray(difference) / np.outer(sd, sd)).max()


@pytest.mark.parametrize(("p", "rate"), [(1, 0.3), (7, 0.3), (45, 0.05), (45, 0.8)])
def test_cell_step_matches_conditioning_each_row(p, rate):
    rng = np.random.default_rng(p)
    rows = np.column_stack([rng.standard_normal((250, p)) @ rng.standard_normal((p, p)) + 1, np.ones(250)])
    moment = rows.T @ rows / 250 + np.diag([0.1] * p + [0])
    gaps = rng.random((250, p)) < rate
    rows[:, :p][gaps] = 0
    precision, update, filled = np.linalg.inv(moment), np.zeros((p + 1, p + 1)), np.empty((250, p + 1))
    log_determinant = expect_gaps(rows[:, :p], gaps, precision, update, filled)

    expected, expected_determinant = np.zeros((p + 1, p + 1)), 0
    for row, gap, got in zip(rows, gaps, filled, strict=True):
        seen = np.append(~gap, True)
        slopes = np.linalg.solve(moment[np.ix_(seen, seen)], moment[seen]).T
        unknown = moment - slopes @ moment[seen]
        assert_allclose(got, slopes @ row[seen], atol=1e-8)
        expected += np.outer(got, got) + unknown
        expected_determinant -= np.linalg.slogdet(unknown[np.ix_(~seen, ~seen)])[1]
    assert_allclose(rows.T @ rows + update + update.T, expected, atol=1e-6)
    assert log_determinant == pytest.approx(expected_determinant)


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
    expected = smcca.estimate_covariance(literal_residuals(x, confounds)).covariance
    assert_allclose(smcca.estimate_covariance(x, confounds).covariance, expected, atol=1e-8)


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
    fit = maximise(moments, data.block, prior=(belief, counts))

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


def test_two_variables_never_seen_together_have_no_covariance():
    x, _ = linked()
    x = x.assign(a0=x.a0.iloc[:200], a1=x.a1.iloc[200:])
    with pytest.raises(smcca.DataError, match="'a0' and 'a1' are never observed together"):
        smcca.estimate_covariance(x)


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
