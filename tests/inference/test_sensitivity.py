from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import smcca
from smcca.cohort.align import align_sides
from smcca.inference import sensitivity
from smcca.inference.cross_validation import cross_validation_of
from smcca.inference.fitted import Fitted
from smcca.inference.significance import significance_of
from tests.examples import confounds_for, linked, with_gaps


def evidence(model, cohort, n_resamples=99):
    fitted = Fitted.of(model, cohort)
    return fitted, significance_of(fitted, n_resamples), cross_validation_of(fitted)


def names(model, cohort):
    return list(sensitivity.sensitivity_of(*evidence(model, cohort, 19)).table["analysis"].unique())


def test_each_row_is_that_analysis_run_alone():
    X, Y = linked(500)
    blocks = {"a": with_gaps(X.iloc[:, :3]), "b": np.exp(X.iloc[:, 3:]), "Y": Y}
    cohort, sides = smcca.Cohort(blocks, confounds_for(X)), {"X": ["a", "b"], "Y": ["Y"]}
    model, aligned, as_given = smcca.CCA(2), cohort.aligned(sides), cohort.as_given().aligned(sides)
    found = sensitivity.sensitivity_of(*evidence(model, aligned), as_given)
    alone = {
        sensitivity.REPORTED: (model, aligned),
        "As given": (model, as_given),
        "Complete blocks only": (replace(model, rows="complete-blocks"), aligned),
        "Gaps by softimpute+em": (replace(model, missing="softimpute+em"), aligned),
        "Unadjusted": (model, smcca.Cohort(blocks).aligned(sides)),
    }
    assert (list(found.table["analysis"]), found.shortcut) == (2 * list(alone), "")
    for name, rows in found.table.groupby("analysis"):
        fitted, test, held_out = evidence(*alone[name])
        expected = np.transpose([test.p_values, held_out.correlations, held_out.in_sample])
        np.testing.assert_allclose(rows[["p", "held_out", "in_sample"]], expected, atol=1e-9, err_msg=name)
        assert set(rows["overlap"]) == {fitted.model.counts_.overlap}


def test_a_confound_that_takes_over_the_first_mode_shows():
    X, Y = linked(600, strength=1.5)
    age, rng = confounds_for(X)["age"], np.random.default_rng(0)
    X, Y = (side.assign(old=age + rng.standard_normal(600)).add_prefix(s) for s, side in (("x", X), ("y", Y)))
    table = sensitivity.sensitivity_of(*evidence(smcca.CCA(2), align_sides([X, Y], age))).table
    row = table.query("analysis == 'Unadjusted' and mode == 1").iloc[0]
    assert (row["held_out"] > 0.95, row["agreement"] < 0.5, row["closest"]) == (True, True, 2)


def test_analyses_that_are_the_same_or_impossible_are_skipped():
    X, Y = linked()
    weights, gappy = pd.Series(np.arange(400) % 3 + 1, X.index), with_gaps(X, absent=0)
    assert names(smcca.CCA(1), align_sides([X, Y])) == [sensitivity.REPORTED]
    assert names(smcca.CCA(1), align_sides([X[:100], Y[:100]]))[1:] == ["ridge: cv"]
    assert names(smcca.PLS(1), align_sides([gappy, Y], weights=weights))[1:] == ["Gaps by exact-em"]
    literal = smcca.CCA(1, missing="mean", rows="complete-blocks")
    assert names(literal, align_sides([with_gaps(X), Y]))[1:] == ["All participants", "Gaps by shrunk-em"]
    assert len(names(smcca.MultisetCCA(1), align_sides({"a": gappy, "b": Y[["b0"]], "c": Y[["b1"]]}))) == 2


@pytest.mark.filterwarnings("ignore::smcca.errors.UnmetWarning")
def test_an_analysis_that_is_refused_says_why():
    X, Y = linked()
    cohort = align_sides([{"a": X.iloc[:200, :2], "b": X.iloc[200:, 2:]}, Y])
    table = sensitivity.sensitivity_of(*evidence(smcca.CCA(1), cohort)).table.set_index("analysis")
    assert "Complete blocks only" not in table.index
    cohort = align_sides([{"a": X.iloc[:206, :2], "b": X.iloc[200:, 2:]}, Y])
    table = sensitivity.sensitivity_of(*evidence(smcca.CCA(1), cohort)).table.set_index("analysis")
    assert table["note"]["Complete blocks only"].startswith("Not computed. ")
    assert np.isnan(table["p"]["Complete blocks only"])


def test_shortcuts_are_stated_and_keep_the_rows_comparable(monkeypatch):
    X, Y = linked(8_000, strength=1.5)
    given = evidence(smcca.CCA(1), align_sides([X, Y], confounds_for(X)), 299)
    monkeypatch.setattr(sensitivity, "_SLOW_WORK", 0)
    found = sensitivity.sensitivity_of(*given)
    assert "the same 1 of the 5 folds and each new p-value is from 199 sign flips" in found.shortcut
    assert found.table["held_out"][0] == given[2].folds["held_out"][0]
    assert np.ptp(found.table["held_out"]) < 0.002
    monkeypatch.setattr(sensitivity, "_LARGE_WORK", 0)
    monkeypatch.setattr(sensitivity, "_ENOUGH_OVERLAP", 2_000)
    found = sensitivity.sensitivity_of(*given)
    assert "the same random 25% of the participants" in found.shortcut
    assert found.table[["overlap", "p"]].to_numpy().tolist() == [[2_000, 0.005]] * 2
    assert np.ptp(found.table["held_out"]) < 0.002
    assert found.table["held_out"][0] == pytest.approx(given[2].correlations[0], abs=0.03)
