"""One report made by the command, with hostile names, families, sites, gaps and a few small counts."""

import base64
import contextlib
import csv
import json
import re
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import smcca
from smcca.runner.batch import make_reports
from smcca.runner.run import Workplace
from tests.examples import confounds_for, linked, with_gaps

NAMES = ["<script>", "a_$ b_$", "=1+1", "_x"]


@pytest.fixture(scope="module")
def tables():
    x, y = linked(500, 4, 4, seed=3)
    ids = pd.Index([f"PT{7_654_000 + 13 * i}" for i in range(len(x))])
    x, y = with_gaps(x.set_axis(NAMES, axis=1), seed=1), with_gaps(y, seed=2)
    confounds = confounds_for(x)
    confounds.iloc[np.flatnonzero(x.notna().any(axis=1))[:3], 0] = np.nan
    groups = pd.DataFrame({"family": [f"FAM{880_000 + i // 2}" for i in range(len(x))]})
    tables = {"left": x * 37 + 500, "right": y * 37 + 500, "confounds": confounds, "groups": groups}
    return {name: table.set_axis(ids).round(6) for name, table in tables.items()}


@pytest.fixture(scope="module")
def folder(tables, params_file, tmp_path_factory):
    home = tmp_path_factory.mktemp("cohort")
    block = {"transform": "rank-normal", "label": "<img src=x>"}
    params = params_file(
        home,
        tables,
        n_components=2,
        seed=5,
        block_left=block,
        block_right={"transform": "none"},
        confounds={"adjust": "as-given"},
    )
    with contextlib.chdir(home):
        assert make_reports([params.name], [], [], Workplace(home / "out")) == 0
    return home / "out" / "study"


def everything_in(folder):
    """Each file's text, with the figures that the page and notebook embed."""
    texts = [path.read_text("utf-8") for path in folder.rglob("*") if path.is_file()]
    embedded = [found for text in texts for found in re.findall(r"base64,([\w+/=]+)", text)]
    assert len(embedded) > 10
    return "\n".join([*texts, *(base64.b64decode(found).decode() for found in embedded)])


def test_no_file_holds_an_id_or_a_value(folder, tables):
    text = everything_in(folder)
    assert not re.search("PT76[56]|FAM88", text)
    values = (
        pd.concat([tables["left"], tables["right"], tables["confounds"]["age"]], axis=1).to_numpy().ravel()
    )
    secret = {f"{value:.5f}" for value in values[~np.isnan(values)]}
    assert len(secret) > 3000
    numbers = {f"{float(found):.5f}" for found in re.findall(r"\d+\.\d{5,}", text)}
    assert len(secret & numbers) <= 1  # among thousands of plot coordinates, one may match by chance
    assert not (folder / "tables" / "scores.csv").exists()
    assert not (folder / "model.npz").exists()


def test_the_numbers_are_the_librarys(folder, tables):
    results = json.loads((folder / "results.json").read_text())
    model = smcca.CCA(2, random_state=5)
    blocks = {name: tables[name] for name in ("left", "right")}
    how = {"transform": {"left": "rank-normal", "right": "none"}, "adjust": "as-given"}
    cohort = smcca.Cohort(blocks, tables["confounds"], tables["groups"], **how)
    analysis = smcca.analyse(cohort, model=model, n_resamples=99, n_bootstrap=20, random_state=5)
    counts = analysis.model.counts_
    exact = {"enrolled": 500, "analysed": counts.analysed, "overlap": counts.overlap}
    assert results["n"] == pytest.approx(exact, abs=5)
    assert results["r_lower"][0] < results["r"][0] < results["r_upper"][0]
    assert results["record"]["em"]
    assert results["correlations"] == pytest.approx(analysis.model.correlations_, abs=1e-9)
    assert results["held_out_correlations"] == pytest.approx(analysis.held_out.correlations, abs=1e-9)
    assert results["p_values"] == analysis.test.p_values.tolist()
    shown = pd.read_csv(folder / "tables" / "loadings.csv")
    assert shown["lower"].to_numpy() == pytest.approx(analysis.loadings["lower"].to_numpy(), abs=1e-7)


def test_the_page_is_offline_and_opens_with_its_answers(folder):
    page = (folder / "report.html").read_text("utf-8")
    assert not re.search(r"<script|<link|https?:|url\(|@import|<img src=x", page)
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:href|src)="([^"]*)', page))
    leads = re.findall("<strong>(.*?)</strong>", page)[:4]
    assert leads == ["Is it real?", "How large?", "Can the loadings be interpreted?", "Enough participants?"]


def test_hostile_names_stay_text(folder):
    page = unescape(re.sub("<[^>]*>", "", (folder / "report.html").read_text("utf-8")))
    drawn = list(ElementTree.parse(folder / "figures" / "loadings-1.svg").getroot().itertext())
    assert [name for name in NAMES if name not in page] == []
    assert [name for name in NAMES if name not in drawn] == []
    for path in (folder / "tables").iterdir():
        with path.open(encoding="utf-8") as file:
            assert not [cell for row in csv.reader(file) for cell in row if cell.startswith(("=", "@", "+"))]


def test_three_people_are_masked_in_the_flow_and_the_methods(folder):
    flow = pd.read_csv(folder / "tables" / "participant-flow.csv").set_index("Left out of the next stage")
    assert flow.loc["Missing a confound", "Participants"] == "<5"
    assert flow["Participants"].str.fullmatch(r"<5|about \d+0").all()
    assert "missing a confound (<5)" in (folder / "methods.txt").read_text("utf-8")
