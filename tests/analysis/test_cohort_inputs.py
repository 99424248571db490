"""Params files and awkward data, as far as the fit."""

import shutil
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest

import smcca
from smcca.analysis.notices import notices
from smcca.analysis.verdicts import how_large
from smcca.covariance.methods import METHODS
from smcca.errors import DataError
from smcca.runner.schemas.choices import Missing
from smcca.runner.starter import write_starter
from tests.examples import classical_correlations, confounds_for, linked, with_gaps

X, Y = linked(300)
C = confounds_for(X)
R = classical_correlations(X, Y)[:3]


def test_every_way_of_handling_gaps_can_be_chosen():
    assert set(get_args(Missing)) == set(METHODS)


def test_raw_seafood_against_fatty_acids_is_salmon_against_dha(shared, tmp_path, analysis_of):
    data = shared / "data" / "nhanes-2011"
    (tmp_path / "p.yaml").write_text(
        f"notebook: cohort\nid: SEQN\nblocks:\n  seafood: {{file: {data / 'seafood.csv'}}}\n"
        f"  fatty_acids: {{file: {data / 'fatty_acids.csv'}}}\n"
        f"confounds: {{file: {data / 'confounds.csv'}, terms: [age, income, bmi]}}\nn_bootstrap: 0\n"
        "transform: none\n"
    )
    analysis = analysis_of(tmp_path / "p.yaml")
    assert 0.5 < analysis.strength.loc[1, "r"] < 0.6
    top = analysis.loadings.query("mode == 1").groupby("side").head(1)
    assert top["variable"].tolist() == ["DRD370MQ", "LBXDHA"]
    assert "left out" in next(notices(analysis))


def test_the_template_runs_on_the_files_that_it_names(shared, tmp_path, analysis_of):
    for name in ("seafood", "fatty_acids", "confounds"):
        shutil.copy(shared / "data" / "nhanes-2011" / f"{name}.csv", tmp_path)
    (params,) = write_starter("cohort", tmp_path, with_notebook=False)
    analysis = analysis_of(params)
    assert analysis.model.x_loadings_[1].abs().idxmax() == "DRD370MQ"


@pytest.mark.parametrize(
    "x, y",
    [
        (X, Y.iloc[::-1]),
        (X, Y.set_axis([f" {i}.0" for i in Y.index])),
        (X.assign(a0=X["a0"] * 1e6, a1=X["a1"] * 1e-4, a2=X["a2"] + 1e9), Y),
    ],
    ids=["row order", "spelling of IDs", "units"],
)
def test_what_should_not_matter_does_not(analyse, x, y):
    assert analyse({"x": x, "y": y}).model.correlations_ == pytest.approx(R, abs=1e-6)


def test_useless_columns_are_dropped_and_named_at_the_top(analyse):
    rare = np.r_[1.0, 2.0, np.zeros(len(X) - 2)]
    analysis = analyse({"x": X.assign(flat=1, total=X.sum(axis=1), rare=rare), "y": Y})
    assert analysis.model.correlations_ == pytest.approx(R, abs=1e-7)
    notice = next(notices(analysis))
    assert all(words in notice for words in ["2 variables", "flat (constant)", "rare (varies"])


@pytest.mark.parametrize(
    "tables, settings, message",
    [
        ({"y": pd.concat([Y, Y.head(1)])}, {}, "y.*1000"),
        ({"y": Y.set_axis(Y.index + 5000)}, {}, "No ID in the block 'x'"),
        ({"x": X.head(150), "y": Y.tail(153)}, {}, "'x' and 'y' are observed together"),
        ({"x": X.head(9), "y": Y.head(9)}, {}, "n_pcs, ridge, or PLS"),
        ({"y": Y.assign(a0=X["a0"])}, {}, "both sides.*'a0'"),
        ({"confounds": X[["a0"]]}, {}, "'a0'.*confound"),
        ({"y": Y.assign(b1=Y["b1"].mask(Y.index == 1007, np.inf))}, {}, "y.csv.*b1|b1.*y.csv"),
        ({}, {"n_components": 5}, "at most 4 modes"),
        ({}, {"x": ["x"], "y": ["why"]}, "'why', which is no block"),
        ({}, {"x": ["x"], "y": ["x", "y"]}, "named twice"),
        ({"z": Y.add_prefix("z")}, {}, "`x` and `y` must each list"),
        ({}, {"method": "pls", "ridge": 0.5}, "`ridge` is for `method` cca or multiset"),
        ({}, {"n_bootstrap": 10**9}, "n_bootstrap"),
        ({}, {"missing": "shrunk_em"}, "shrunk-em"),
        ({}, {"missing_options": {"max_itre": 5}}, "max_iter"),
        ({}, {"alpha": 0.001}, "Raise `n_resamples`"),
        ({}, {"permutations": {"file": "p.csv"}}, "test: permutation"),
    ],
)
def test_mistakes_are_named(analyse, tables, settings, message):
    with pytest.raises(DataError, match=message):
        analyse({"x": X, "y": Y} | tables, **settings)


@pytest.mark.parametrize(
    "settings, model",
    [
        ({"ridge": [0.2, 0.7], "missing": "mean+em"}, smcca.CCA(ridge=(0.2, 0.7), missing="mean+em")),
        ({"n_pcs": [3, None], "rows": "complete-blocks"}, smcca.CCA(n_pcs=(3, None), rows="complete-blocks")),
        ({"method": "pls", "scale": False}, smcca.PLS(scale=False)),
        ({"method": "sparse-cca", "l1_bound": 0.7}, smcca.SparseCCA(l1_bound=0.7)),
        ({"method": "sparse-cca", "n_nonzero": [3, 2]}, smcca.SparseCCA(n_nonzero=(3, 2))),
        ({"screen": {"max_missing": 0.06}}, smcca.CCA(screen=smcca.Screen(max_missing=0.06))),
        ({"missing_confounds": "keep"}, smcca.CCA(missing_confounds="keep")),
        (
            {"missing": "mice", "missing_options": {"n_imputations": 2}, "seed": 4},
            smcca.CCA(missing="mice", missing_options={"n_imputations": 2}, random_state=4),
        ),
    ],
)
def test_each_setting_reaches_the_model(analyse, settings, model):
    x, y, confounds = with_gaps(X), with_gaps(Y, seed=1), C.assign(age=C["age"].mask(C.index < 1030))
    found = analyse({"x": x, "y": y, "confounds": confounds}, **settings).model.correlations_
    assert found == pytest.approx(model.fit(x, y, confounds).correlations_, abs=1e-9)
    assert found != pytest.approx(smcca.CCA().fit(x, y, confounds).correlations_, abs=1e-4)


def test_a_block_on_neither_side_is_not_read(analyse):
    analysis = analyse({"a": X, "b": Y, "spare": Y}, x=["a"], y=["b"], block_spare={"file": "absent.csv"})
    assert analysis.model.correlations_ == pytest.approx(R)


def test_sites_are_left_out_in_turn_though_one_never_measured_a_block(analyse):
    y = Y[C["site"] != "west"]
    analysis = analyse({"x": X, "y": y, "confounds": C, "sites": C[["site"]]})
    wanted = smcca.cross_validate(smcca.CCA(), X, y, C, sites=C["site"])
    assert analysis.held_out.correlations == pytest.approx(wanted.correlations)
    assert analysis.random_folds.correlations == pytest.approx(
        smcca.cross_validate(smcca.CCA(), X, y, C).correlations
    )
    assert any("leave out 1 site" in notice for notice in notices(analysis))
    assert "across random folds and" in how_large(analysis)


@pytest.mark.parametrize("with_ids", [False, True])
def test_a_palm_matrix_gives_the_librarys_test(analyse, tmp_path, with_ids):
    rng = np.random.default_rng(0)
    matrix = pd.DataFrame({f"p{j}": rng.permutation(len(X)) + 1 for j in range(30)}, X.index)
    matrix.to_csv(tmp_path / "palm.csv", index=with_ids, header=with_ids)
    source = {"file": "palm.csv"} | ({"id": "id"} if with_ids else {})
    test = analyse({"x": X, "y": Y}, test="permutation", permutations=source).test
    wanted = smcca.significance(smcca.CCA(), X, Y, method="permutation", permutations=matrix)
    assert test.null == pytest.approx(wanted.null)


def test_a_refused_permutation_test_names_the_setting_to_change(analyse):
    x, y = with_gaps(X, 0, 0.3), with_gaps(Y, 0, 0.3, seed=1)
    x.iloc[::2], y.iloc[::2] = X.iloc[::2], Y.iloc[::2]
    with pytest.raises(DataError, match="`test: flip`"):
        _ = analyse({"x": x, "y": y}, test="permutation").test


def test_the_survey_params_file_has_the_whole_design(shared, analysis_of):
    with pytest.warns(UserWarning, match="'metals' and 'caffeine'"):
        analysis = analysis_of(Path(__file__).with_name("nhanes-2011.yaml"))
    cohort = analysis.cohort
    assert (analysis.fitted.count_groups("a test"), cohort.strata.nunique()) == (31, 14)
    assert analysis.model.record_.effective_n < 0.6 * analysis.model.counts_.overlap
    assert (len(cohort.origin.outcomes), list(cohort.origin.compare)) == (9, ["sex"])
    assert cohort.others["DPQ010"].max() == 3
