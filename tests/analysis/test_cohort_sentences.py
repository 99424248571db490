"""The computed sentences say what is true of data whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from smcca.analysis.sensitivity import sensitivity_table, sensitivity_text
from smcca.analysis.sufficiency import sufficiency, sufficiency_text

import smcca
from smcca.analysis import sensitivity, verdicts
from smcca.planning.sample_size import overlap_needed
from tests.examples import confounds_for, linked, with_gaps


def planted(n, correlations, p=5, seed=0):
    """Variable k of X correlates with variable k of Y alone."""
    rng = np.random.default_rng(seed)
    r = np.pad(correlations, (0, p - len(correlations)))
    x = rng.standard_normal((n, p))
    y = x * r + rng.standard_normal((n, p)) * np.sqrt(1 - r**2)
    return {"x": pd.DataFrame(x).add_prefix("a"), "y": pd.DataFrame(y).add_prefix("b")}


def test_noise_is_called_noise_all_down_the_page(params_file, run_notebook, tmp_path):
    page = run_notebook(params_file(tmp_path, planted(300, [0.0])))
    real, large, interpret, enough = page.results["summary"]
    assert "Not shown. No mode" in real
    assert "which noise could give" in large
    assert "No. With no mode" in interpret
    assert "Too few for a true r of 0.3" in enough
    assert page.results["overlap_needed"] is None
    assert "may describe only noise" in page.text
    assert " links " not in page.text


def test_one_real_mode_among_three(analyse):
    tables = planted(1500, [0.5])
    tables["y"]["b0"] *= -1
    analysis = analyse(tables)
    assert verdicts.is_real(analysis).startswith("Yes. Mode 1 is stronger than chance (p = 0.010")
    assert "modes 2 and 3 are not" in verdicts.is_real(analysis)
    assert f"r = {analysis.held_out.correlations[0]:.2f}, where noise" in verdicts.how_large(analysis)
    assert verdicts.readability(analysis) == ["yes", "no", "no"]
    assert verdicts.mode_meaning(analysis, 1) in (
        "Mode 1 links higher a0 with lower b0.",
        "Mode 1 links lower a0 with higher b0.",
    )
    enough = sufficiency(analysis)
    assert enough.needed == pytest.approx(overlap_needed(5, 5, 0.5), rel=0.3)
    assert sufficiency_text(enough).startswith("Yes. 1,500 participants")
    assert not list(verdicts.mode_notices(analysis))


def test_equal_modes_are_not_read_one_at_a_time(analyse):
    analysis = analyse(planted(1500, [0.5, 0.5]))
    assert "Modes 1 and 2 are near-tied" in next(verdicts.mode_notices(analysis))
    assert "Yes" not in verdicts.can_interpret(analysis)
    assert sufficiency_text(sufficiency(analysis)).startswith("Perhaps.")


def test_a_real_mode_with_too_few_participants(analyse):
    analysis = analyse(planted(500, [0.55], p=40), n_components=1)
    assert analysis.real == [1]
    assert verdicts.readability(analysis) != ["yes"]
    assert sufficiency_text(sufficiency(analysis)).startswith("No. 500 participants")


def test_an_overlap_with_few_complete_participants_is_only_perhaps_enough(analyse):
    x, y = planted(1000, [0.5]).values()
    analysis = analyse(
        {"a": x, "b": y.iloc[:, :3], "c": y.iloc[:100, 3:]}, x=["a"], y=["b", "c"], stability=False
    )
    assert "only 100 have every block" in sufficiency_text(sufficiency(analysis))
    assert verdicts.can_interpret(analysis).startswith("Not known. Stability was not checked")


def test_one_variable_on_each_side_is_pearsons_r(params_file, run_notebook, tmp_path):
    tables = planted(200, [-0.5], p=1)
    page = run_notebook(params_file(tmp_path, tables, n_bootstrap=0, sensitivity=False))
    assert page.results["correlations"] == pytest.approx([-tables["x"]["a0"].corr(tables["y"]["b0"])])
    assert "each side is a single variable" in page.results["summary"][2]
    assert "corrected over modes" not in page.text
    assert "bootstrap" not in (page.folder / "methods.txt").read_text("utf-8")


def test_pls_on_the_first_component_is_flagged_and_cca_is_not(analyse):
    rng = np.random.default_rng(0)
    shared = rng.standard_normal((400, 1))
    tables = {name: pd.DataFrame(shared + rng.standard_normal((400, 6))).add_prefix(name) for name in "xy"}
    for method, count in (("pls", 2), ("cca", 0)):
        analysis = analyse(tables, method=method, n_components=1)
        assert sum("first principal" in notice for notice in verdicts.mode_notices(analysis)) == count
        assert sufficiency(analysis).needed < 400


def test_a_link_made_by_a_confound_appears_only_unadjusted(analyse):
    tables = planted(500, [0.0], seed=1)
    age = pd.DataFrame({"age": np.random.default_rng(5).standard_normal(500)})
    tables = {
        name: with_gaps(table.add(age["age"], axis=0), seed=ord(name)) for name, table in tables.items()
    }
    analysis = analyse(tables | {"confounds": age}, n_components=1)
    table = sensitivity_table(analysis)
    assert table["Analysis"].tolist() == [
        "As reported",
        "Complete blocks only",
        "softimpute+em",
        "Unadjusted",
    ]
    variants = [
        ({}, age),
        ({"rows": "complete-blocks"}, age),
        ({"missing": "softimpute+em"}, age),
        ({}, None),
    ]
    wanted = [smcca.CCA(1, **how).fit(*tables.values(), c).correlations_[0] for how, c in variants]
    assert table["In-sample r"].tolist() == pytest.approx(wanted)
    assert "Under “Unadjusted”, mode 1 has a held-out r of 0.8" in sensitivity_text(analysis, table)


def test_a_large_cohorts_variants_are_scored_on_the_first_fold(analyse, monkeypatch):
    monkeypatch.setattr(sensitivity, "_SLOW_CELLS", 100)
    monkeypatch.setattr(sensitivity, "_LARGE_FOLD", 10)
    x, y = linked()
    confounds = confounds_for(x).iloc[30:]
    analysis = analyse({"x": with_gaps(x), "y": y, "confounds": confounds}, n_components=1)
    held_out = sensitivity_table(analysis)["Held-out r"]
    assert held_out[0] == pytest.approx(analysis.held_out.folds["held_out"][0])
    assert held_out.tolist() == pytest.approx([held_out[0]] * 4, abs=0.05)


def test_a_variant_that_cannot_be_computed_says_why(analyse):
    x, y = linked(600, px=6)
    third = np.arange(600) % 3
    blocks = {f"x{i}": x.iloc[:, 2 * i : 2 * i + 2][(third != i) | (x.index < 1003)] for i in range(3)}
    analysis = analyse(blocks | {"y": y}, x=list(blocks), y=["y"], n_components=1, missing="mean+em")
    notes = sensitivity_table(analysis).set_index("Analysis")["Note"]
    assert notes["Complete blocks only"].startswith("Not computed.")
    assert " 3 " not in notes["Complete blocks only"]
    assert notes["Unadjusted"] == "The same: there are no confounds."
    assert notes["Default (shrunk-em, all rows)"] == ""


def test_a_stray_code_and_a_failure_to_converge_are_notices(params_file, run_notebook, tmp_path):
    x, y = linked(300)
    x, y = with_gaps(x), with_gaps(y, seed=1)
    x.iloc[5, 0] = -999
    settings = {"missing": "exact-em", "missing_options": {"max_iter": 1}, "method": "sparse-cca"}
    page = run_notebook(params_file(tmp_path, {"x": x, "y": y}, **settings, n_components=1, stability=False))
    notices = page.results["notices"]
    assert any("missing_codes: [-999]" in notice for notice in notices)
    assert 1 <= sum("converged" in notice for notice in notices) <= 2
    assert page.results["converged"] is False
    methods = (page.folder / "methods.txt").read_text("utf-8")
    assert all(words in methods for words in ["max_iter = 1", "had not converged", "Witten DM"])
    assert "Hotelling" not in methods


def test_a_multiset_report_claims_no_test(params_file, run_notebook, tmp_path):
    x, y = linked(400, px=6)
    sets = {"a": x.iloc[:, :3], "b": with_gaps(x.iloc[:, 3:]), "c": with_gaps(y, seed=1)}
    confounds = confounds_for(x)
    page = run_notebook(params_file(tmp_path, sets | {"confounds": confounds}, method="multiset"))
    assert page.results["correlations"] == pytest.approx(
        smcca.MultisetCCA().fit(sets, confounds).correlations_
    )
    assert page.results["p_values"] is None
    assert "Probably" in page.results["summary"][0]
    assert len(pd.read_csv(page.folder / "tables" / "pairs.csv")) == 3
    assert "Significance" not in (page.folder / "methods.txt").read_text("utf-8")
