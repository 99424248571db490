"""The computed sentences say what is true of data whose truth is known."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml

import smcca
from smcca import sections
from smcca.analysis import verdicts
from smcca.analysis.notices import notices
from tests.examples import confounds_for, linked, with_gaps


def planted(n, correlations, p=5, seed=0):
    """Variable k of X correlates with variable k of Y alone."""
    rng = np.random.default_rng(seed)
    r = np.pad(correlations, (0, p - len(correlations)))
    x = rng.standard_normal((n, p))
    y = x * r + rng.standard_normal((n, p)) * np.sqrt(1 - r**2)
    return {"x": pd.DataFrame(x).add_prefix("a"), "y": pd.DataFrame(y).add_prefix("b")}


def analysed(blocks, *sides, confounds=None, **options):
    blocks = {name: table.rename_axis("id") for name, table in blocks.items()}
    return smcca.analyse(
        smcca.Cohort(blocks, confounds), *sides, **{"n_resamples": 99, "n_bootstrap": 20} | options
    )


def said(shown):
    return " ".join(repr(shown).split())


def test_noise_is_called_noise_all_down_the_page(params_file, run_notebook, tmp_path):
    page = run_notebook(params_file(tmp_path, planted(300, [0.0])))
    real, large, interpret, enough = page.results["summary"]
    assert "Not shown. No mode" in real
    assert "No size can be quoted" in large
    assert "No. With no mode" in interpret
    assert "to detect a true r of 0.3" in enough
    assert page.results["overlap_needed"] is None
    assert "may describe only noise" in page.text
    assert [words for words in (" links ", "explain away") if words in page.text] == []


def test_one_real_mode_among_three():
    tables = planted(1500, [0.5])
    tables["y"]["b0"] *= -1
    analysis = analysed(tables)
    assert verdicts.is_real(analysis).startswith("Yes. Mode 1 is stronger than chance (p = 0.010")
    assert "Mode 2 is not" in verdicts.is_real(analysis)
    r, lower, upper = analysis.strength.loc[1, ["r", "lower", "upper"]]
    assert lower < 0.5 < upper
    assert f"r = {r:.2f} (95% interval {lower:.2f} to {upper:.2f})" in verdicts.how_large(analysis)
    assert analysis.modes["verdict"].tolist() == ["real, with stable loadings", "not shown", "not shown"]
    assert verdicts.mode_meaning(analysis, 1) in (
        "Mode 1 links higher a0 with lower b0.",
        "Mode 1 links lower a0 with higher b0.",
    )
    assert verdicts.enough(analysis).startswith("Yes: enough to detect mode 1")
    assert not list(notices(analysis))
    assert "200.0%" not in said(sections.sizes(analysis))


def test_a_mode_that_passes_but_does_not_replicate_gets_no_yes():
    analysis = analysed(planted(1500, [0.5]))
    folds = analysis.random_folds
    analysis.random_folds = replace(folds, noise=folds.correlations + 0.01)
    assert verdicts.is_real(analysis).startswith("In part.")
    assert analysis.modes.loc[1, "verdict"] == "passes, but does not replicate"
    assert "Yes" not in said(analysis)


def test_equal_modes_are_not_read_one_at_a_time():
    analysis = analysed(planted(1500, [0.5, 0.5]))
    assert "Modes 1 and 2 are near-tied" in next(notices(analysis))
    assert "Yes" not in verdicts.can_interpret(analysis) + verdicts.enough(analysis)


def test_a_mode_can_be_detected_with_too_few_participants_to_read_it():
    analysis = analysed(planted(600, [0.55], p=40), model=smcca.CCA(1))
    assert analysis.real == [1]
    assert verdicts.readability(analysis) != ["yes"]
    assert re.match("Enough to detect mode 1 .*, but too few to read its loadings", verdicts.enough(analysis))


def test_a_mode_that_rests_on_a_rare_block_says_how_many_inform_it():
    x, y = planted(1000, [0.7]).values()
    analysis = analysed({"a": x, "b": y.iloc[:, 2:], "c": y.iloc[:200, :2]}, "a", stability=False)
    informing = int(
        re.search(r"1,000 participants, who inform it as well as about (\d+)", verdicts.how_large(analysis))[
            1
        ]
    )
    assert 190 <= informing < 300
    assert verdicts.can_interpret(analysis).startswith("Not known.")
    assert "They use only the values that each person has" in said(sections.sizes(analysis))
    shares = sections.blocks(analysis)["contributions"].loc[1].set_index("block")["share"]
    assert shares["c"] > 0.9


def test_one_variable_on_each_side_is_pearsons_r(params_file, run_notebook, tmp_path):
    tables = planted(200, [-0.5], p=1)
    page = run_notebook(params_file(tmp_path, tables, n_bootstrap=0, sensitivity=False))
    assert page.results["correlations"] == pytest.approx([-tables["x"]["a0"].corr(tables["y"]["b0"])])
    assert "each side is a single variable" in page.results["summary"][2]
    assert "corrected over modes" not in page.text
    assert "bootstrap" not in (page.folder / "methods.txt").read_text("utf-8")
    assert {"wilks.csv", "coefficients.csv"} <= {path.name for path in (page.folder / "tables").iterdir()}


def test_an_overlap_of_20_is_not_cross_validated_and_the_report_says_so(params_file, run_notebook, tmp_path):
    x, y = planted(100, [0.97], p=2).values()
    tables = {"x": x.head(60), "y": y.tail(60), "confounds": confounds_for(x)}
    page = run_notebook(params_file(tmp_path, tables))
    assert page.results["summary"][0].startswith("Is it real? In part.")
    assert "an overlap of 20, mode 1 could not be cross-validated" in page.results["summary"][1]
    assert page.results["r"] == page.results["held_out_correlations"] == [None, None]
    assert "cross-validation" not in (page.folder / "methods.txt").read_text("utf-8")


def test_pls_on_the_first_component_is_flagged_and_cca_is_not():
    rng = np.random.default_rng(0)
    shared = rng.standard_normal((400, 1))
    tables = {name: pd.DataFrame(shared + rng.standard_normal((400, 6))).add_prefix(name) for name in "xy"}
    cca, pls = (analysed(tables, model=model) for model in (smcca.CCA(1), smcca.PLS(1)))
    assert [sum("first principal" in notice for notice in notices(each)) for each in (cca, pls)] == [0, 2]
    assert sections.sizes(pls)["variance"]["Share of covariance"].min() > 0.95
    assert pls.loadings["bootstrap_ratio"].min() > 5


def test_a_sparse_mode_lists_what_it_selects_and_the_folds_what_they_chose():
    analysis = analysed(planted(400, [0.7], p=12), model=smcca.SparseCCA(1, l1_bound="cv"), stability=False)
    selected = sections.mode(analysis)["selected-1"].groupby("side").head(1)
    assert selected[["label", "selected"]].to_numpy().tolist() == [["a0", 1.0], ["b0", 1.0]]
    assert sections.sizes(analysis)["folds"].filter(like="l1_bound").notna().any(axis=None)


def test_a_link_made_by_a_confound_appears_only_unadjusted():
    age = pd.DataFrame({"age": np.random.default_rng(5).standard_normal(500)})
    tables = {
        name: with_gaps(table.add(age["age"], axis=0), seed=ord(name))
        for name, table in planted(500, [0.0], seed=1).items()
    }
    text = said(sections.sensitivity(analysed(tables, confounds=age, model=smcca.CCA(1))))
    assert re.match(
        r"Under “Unadjusted”, mode 1 passes the test \(p = 0.010\) and has a held-out r of 0.[78]", text
    )


def test_an_outlier_hides_a_link_only_in_the_analysis_as_given():
    x, y = planted(400, [0.4]).values()
    x.iloc[0], y.iloc[1] = 300.0, 300.0
    x.iloc[2, 0], y.iloc[3, 0] = 300.0, 300.0
    analysis = analysed({"x": x, "y": y}, model=smcca.CCA(1))
    assert analysis.real == [1]
    assert re.search(r"Under “As given[^”]*”, mode 1 does not pass", said(sections.sensitivity(analysis)))


def test_a_failure_to_converge_is_a_notice(params_file, run_notebook, tmp_path):
    x, y = linked(300)
    tables = {"x": with_gaps(x), "y": with_gaps(y, seed=1)}
    settings = {"missing": "exact-em", "missing_options": {"max_iter": 1}, "method": "sparse-cca"}
    page = run_notebook(params_file(tmp_path, tables, **settings, n_components=1, stability=False))
    assert 1 <= sum("converged" in notice for notice in page.results["notices"]) <= 3
    assert page.results["converged"] is False
    methods = (page.folder / "methods.txt").read_text("utf-8")
    assert all(words in methods for words in ["max_iter = 1", "had not converged", "Witten DM"])
    assert "Hotelling" not in methods


def test_a_multiset_report_has_every_kind_of_evidence(params_file, run_notebook, tmp_path):
    rng = np.random.default_rng(0)
    factor = rng.standard_normal((400, 1))
    sets = {name: pd.DataFrame(factor + rng.standard_normal((400, 3))).add_prefix(name) for name in "abc"}
    sets["c"] = sets["c"].iloc[:300].rename_axis("id")
    page = run_notebook(
        params_file(tmp_path, sets, method="multiset", ridge="cv", n_components=1, sensitivity=False)
    )
    wanted = smcca.MultisetCCA(1, ridge="cv").fit(sets).correlations_
    assert page.results["correlations"] == pytest.approx(wanted)
    assert page.results["summary"][0].startswith("Is it real? Yes")
    assert page.results["split_half_similarity"][0] > 0.7
    assert len(pd.read_csv(page.folder / "tables" / "pairs.csv")) == 3
    assert pd.read_csv(page.folder / "tables" / "loadings.csv")["lower"].notna().all()


@pytest.mark.parametrize("x", [["early", "late"], ["early", "a"]])
def test_no_verdict_speaks_of_the_link_between_blocks_that_never_meet(x):
    rng = np.random.default_rng(0)
    factor = rng.standard_normal((1200, 1))
    blocks = {
        name: pd.DataFrame(factor + rng.standard_normal((1200, 2))).add_prefix(name[0])[rows]
        for name, rows in {
            "early": slice(600),
            "late": slice(600, None),
            "a": slice(None),
            "b": slice(None),
        }.items()
    }
    with pytest.warns(UserWarning, match="'early' and 'late'"):
        analysis = analysed(blocks, x)
    meaning = verdicts.mode_meaning(analysis, 1, most=4)
    assert not (re.search(r"e\d", meaning) and re.search(r"with .*l\d", meaning))
    assert verdicts.how_large(analysis).startswith("Some blocks never meet, so quote each one's own link")
    assert "zero partial correlation" in str(analysis.methods())


def test_outcomes_and_groups_are_answered_only_when_asked(params_file, run_notebook, tmp_path):
    x, y = planted(800, [0.7]).values()
    rng = np.random.default_rng(1)
    sex = pd.DataFrame({"sex": np.tile(["female", "male"], 400)})
    y["b0"] = y["b0"].where(sex["sex"] == "female", rng.standard_normal(800))
    outcomes = pd.DataFrame(
        {"mood": x["a0"] + 2 * rng.standard_normal(800), "luck": rng.standard_normal(800)}
    )
    tables = {"x": x, "y": y, "confounds": sex, "outcomes": outcomes.iloc[3:]}
    compare = [{"file": "confounds.csv", "column": "sex"}]
    page = run_notebook(params_file(tmp_path, tables, n_components=1, compare=compare))
    related, differs = page.results["summary"][4:]
    assert re.search("Yes, 1 of 2 outcomes.* “mood” with mode 1's score for X", related)
    assert differs.startswith("Does the link differ by sex? Yes (p = 0.010)")
    assert "797" not in page.text
    assert "Westfall PH" in (page.folder / "methods.txt").read_text("utf-8")


def test_the_advice_on_missing_confounds_is_true():
    tables = planted(400, [0.5])
    age = pd.DataFrame({"age": np.r_[np.full(120, np.nan), np.linspace(40, 70, 280)]}).rename_axis("id")

    def run(**settings):
        return analysed(tables, confounds=age, model=smcca.CCA(1, **settings), stability=False)

    assert "30% of participants were left out for a missing confound" in next(notices(run()))
    kept, other = (run(missing_confounds="keep", missing=name) for name in ("shrunk-em", "mean"))
    assert [each.model.counts_.analysed for each in (kept, other)] == [400, 280]
    assert ["gaps in the likelihood" in str(each.methods()) for each in (kept, other)] == [True, False]


def test_a_report_on_a_connectome_stays_small(params_file, run_notebook, tmp_path):
    rng = np.random.default_rng(0)
    factor, pattern = rng.standard_normal((120, 1)), rng.standard_normal((100, 100))
    noise = rng.standard_normal((120, 100, 100))
    stack = factor[:, :, None] * pattern + noise
    np.save(tmp_path / "edges.npy", stack + stack.mT)
    pd.DataFrame({"id": range(120)}).to_csv(tmp_path / "ids.csv", index=False)
    params = params_file(
        tmp_path, {"y": pd.DataFrame(factor + rng.standard_normal((120, 3))).add_prefix("b")}
    )
    values = yaml.safe_load(params.read_text("utf-8")) | {"n_pcs": [5, None], "n_components": 1}
    values["blocks"] = {"edges": {"file": "edges.npy", "ids": "ids.csv"}} | values["blocks"]
    params.write_text(yaml.safe_dump(values, sort_keys=False), "utf-8")
    page = run_notebook(params)
    assert "4,950 variables" in page.text
    assert len(page.text) < 20_000
    assert (page.folder / "figures" / "matrix-1-edges.svg").stat().st_size < 200_000
