"""`analyse` from Python."""

import numpy as np
import pandas as pd
import pytest

import smcca
from smcca.cohort.cohort import Origin
from smcca.inference.fitted import Fitted
from tests.examples import confounds_for, linked, with_gaps

X, Y = linked(300)
X, Y, C = with_gaps(X), with_gaps(Y, seed=1), confounds_for(X)
COHORT = smcca.Cohort({"x": X, "y": Y}, C, labels={"a0": "First"}).as_given()
QUICK = {"n_resamples": 99, "n_bootstrap": 20, "random_state": 3}


@pytest.fixture(scope="module")
def analysis():
    return smcca.analyse(COHORT, model=smcca.CCA(2), **QUICK)


def test_the_evidence_is_that_of_the_literal_functions(analysis):
    data = smcca.CCA(2), X, Y, C
    assert analysis.test.null == pytest.approx(smcca.significance(*data, n_resamples=99, random_state=3).null)
    held_out = smcca.cross_validate(*data, random_state=3).correlations
    assert analysis.strength["held_out"].tolist() == pytest.approx(held_out)
    lower = smcca.bootstrap(*data, n_resamples=20, random_state=3).y_loadings_lower[2]
    shown = analysis.loadings.query("mode == 2 and side == 'Y'").set_index("variable")
    assert shown["lower"][lower.index].tolist() == pytest.approx(lower.tolist())
    assert shown["loading"][lower.index].tolist() == pytest.approx(analysis.model.y_loadings_[2].tolist())
    assert analysis.loadings.query("variable == 'a0'")["label"].tolist() == ["First"] * 2


def test_evidence_waits_until_it_is_asked_for_and_is_computed_once(monkeypatch):
    refits, refit = [], Fitted.refit
    monkeypatch.setattr(
        Fitted, "refit", lambda *arguments, **options: refits.append(1) or refit(*arguments, **options)
    )
    analysis = smcca.analyse(COHORT, **QUICK)
    assert not refits
    first = repr(analysis)
    assert (count := len(refits))
    assert analysis.blocks is analysis.blocks
    assert analysis.to_dict()["r"] == analysis.modes["r"].tolist()
    assert (repr(analysis), len(refits)) == (first, count)


def test_scores_join_to_the_users_tables(analysis):
    scores, held_out = analysis.scores(), analysis.scores(held_out=True)
    u, v = analysis.model.transform(X, Y, C)
    assert list(scores) == list(held_out) == ["X_1", "Y_1", "X_2", "Y_2"]
    assert scores.index.dtype == X.index.dtype
    pd.testing.assert_series_equal(scores["Y_2"], v[2][scores.index], check_names=False)
    assert held_out.isna().equals(scores.isna())
    assert 0.9 < held_out["X_1"].corr(u[1]) < 0.9999


@pytest.mark.parametrize(
    "x, y, model, sides",
    [
        ("b", None, None, {"X": ["b"], "Y": ["a", "c"]}),
        (["c", "a"], "b", None, {"X": ["c", "a"], "Y": ["b"]}),
        ("a", "c", None, {"X": ["a"], "Y": ["c"]}),
        (None, None, smcca.MultisetCCA(1), {"a": ["a"], "b": ["b"], "c": ["c"]}),
    ],
)
def test_sides(x, y, model, sides):
    cohort = smcca.Cohort({"a": X.iloc[:, :2], "b": Y, "c": X.iloc[:, 2:]})
    assert smcca.analyse(cohort, x, y, model).sides == sides


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"cohort": X}, "needs a Cohort"),
        ({"x": "xx"}, "Did you mean 'x'"),
        ({"x": X}, "name blocks"),
        ({"x": ["x", "y"]}, "must each list"),
        ({"model": "cca"}, "must be a model"),
        ({"alpha": 5}, "between 0 and 1"),
        ({"n_resamples": 9}, "Raise `n_resamples`"),
        ({"n_splits": 1}, "n_splits"),
    ],
)
def test_mistakes_are_refused_before_any_evidence(arguments, message):
    with pytest.raises(smcca.DataError, match=message):
        smcca.analyse(**{"cohort": COHORT} | arguments)


def test_a_matrix_blocks_loadings_come_back_on_their_nodes():
    edges, y = linked(200, px=6)
    edges = edges.set_axis(["ab", "ac", "ad", "bc", "bd", "cd"], axis="columns").assign(ad=1.0)
    cohort = smcca.Cohort({"y": y, "edges": edges}, origin=Origin(nodes={"edges": list("abcd")}))
    analysis = smcca.analyse(cohort)
    matrix, loadings = analysis.matrix(mode=2), analysis.model.y_loadings_[2]
    assert [matrix.loc[b, a] for a, b in loadings.index] == loadings.tolist()
    assert matrix.equals(matrix.T)
    assert np.isnan([matrix.loc["a", "d"], matrix.loc["b", "b"]]).all()
    with pytest.raises(smcca.DataError, match="'edges'"):
        analysis.matrix("y")


def test_a_warning_is_raised_once_and_shown_every_time():
    model = smcca.CCA(1, missing="exact-em", missing_options={"max_iter": 1})
    with pytest.warns(smcca.ConvergenceWarning):
        analysis = smcca.analyse(COHORT, model=model, stability=False, **QUICK)
        repr(analysis)
    assert "had not converged" in analysis._repr_html_()
