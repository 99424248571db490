"""Every sentence of the methods is true of the run."""

import re

import numpy as np
import pandas as pd
import pytest

import smcca
from smcca.analysis import methods
from smcca.analysis.references import references
from smcca.covariance.methods import METHODS
from tests.examples import confounds_for, linked, with_gaps

X, Y = linked(300)
C = confounds_for(X)
GAPPY = smcca.Cohort({"x": with_gaps(X), "y": with_gaps(Y, seed=1)}, C)


def assert_cites_what_it_lists(text):
    cited = set(re.findall(r"(\w+)(?: et al\.| and \w+)? \(?((?:19|20)\d\d)\b", text))
    listed = {re.search(r"(\w+) [A-Z]+\b.*?\((\d{4})\)", work).groups() for work in references([text])}
    assert cited
    assert cited == listed


@pytest.mark.parametrize("name", METHODS)
def test_each_way_of_handling_gaps_is_described_and_cited(name):
    text = methods.model_paragraph(smcca.analyse(GAPPY, model=smcca.CCA(1, missing=name)))
    assert METHODS[name].description in text
    assert ("the prior added" in text) == (name == "shrunk-em")
    assert_cites_what_it_lists(text)


@pytest.mark.parametrize(
    "model, words",
    [
        (smcca.CCA(ridge="cv"), "chosen by 5-fold"),
        (smcca.CCA(n_pcs=(3, None)), "components, 3 and 4"),
        (smcca.PLS(scale=False), "variables in their own units by partial least squares"),
        (smcca.SparseCCA(n_nonzero=(2, None)), "2 variables selected for X and an L1 bound of 0.4 for Y"),
        (smcca.SparseCCA(l1_bound=0.7), "L1 bounds of 0.7 and 0.7"),
    ],
)
def test_each_model_is_described_and_cited(model, words):
    text = methods.model_paragraph(smcca.analyse(GAPPY, model=model))
    assert words in text
    assert_cites_what_it_lists(text)


def test_complete_data_claims_no_em_shrinkage_or_ridge():
    text = str(smcca.analyse(smcca.Cohort({"x": X, "y": Y}, C), n_bootstrap=0, stability=False).methods())
    assert [
        word
        for word in ("EM", "shrunk", "prior", "ridge", "random,", "bootstrap", "Stability")
        if word in text
    ] == []
    wanted = [
        "No value was missing",
        "standardised variables",
        "No variable was transformed",
        "by linear regression",
    ]
    assert [words for words in wanted if words not in text] == []


def test_what_the_cohort_decided_is_listed():
    curve = (C["age"] - 55) ** 2 / 40
    cohort = smcca.Cohort({"x": X.assign(a1=np.exp(X["a1"])), "y": Y.add(curve, axis=0)}, C)
    analysis = smcca.analyse(cohort)
    text = methods.data_paragraph(analysis)
    assert "or a gross outlier: 1 of 5 in x." in text
    assert re.search("Further terms .* age", text)
    assert smcca.sections.preparation(analysis)["transformed"].loc["x", "Variables"] == "a1"


def test_the_paragraphs_follow_the_settings(analyse):
    tables = {
        "x": X.assign(flat=0),
        "y": Y,
        "confounds": C,
        "groups": pd.DataFrame({"twin": X.index // 2}, X.index),
    }
    tables["weights"] = pd.DataFrame({"weight": 1 + X.index % 2 * 2}, X.index)
    analysis = analyse(tables, block_y={"transform": "rank-normal"}, confounds={"terms": ["age^2*site"]})
    text = " ".join(analysis.methods().paragraphs)
    wanted = [
        "x (5 variables) to y (4 variables)",
        "left out 1 variable (constant)",
        "applied to y.",
        "for age² by site.",
        "effective size of about 240 ",
        "150 groups (twin)",
        "99 random sign flips by group",
    ]
    assert [words for words in wanted if words not in text] == []
    assert_cites_what_it_lists(text)


@pytest.mark.parametrize(
    "absent, cells, step, idle", [(0.2, 0, "(EM)", "imputation"), (0, 0.1, "imputation", "EM")]
)
def test_a_step_with_nothing_to_do_is_not_described(absent, cells, step, idle):
    cohort = smcca.Cohort({"x": with_gaps(X, absent, cells), "y": Y})
    text = methods.model_paragraph(smcca.analyse(cohort, model=smcca.CCA(1, missing="mean+em")))
    assert step in text
    assert idle not in text
