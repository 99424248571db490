import csv
import json
import warnings
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

from smcca.display import count_text, number_text, p_text
from smcca.plot.figure import panels, themed
from smcca.plot.theme import label
from smcca.runner.report import Report

NAMES = ["<script>", "a_$ b_$", "=1+1", "_x", '*a* & "b"']


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(autouse=True)
def shown(monkeypatch):
    outputs = []
    monkeypatch.setattr("IPython.display.display", lambda bundle, **_: outputs.append(bundle))
    with warnings.catch_warnings(), matplotlib.rc_context():
        yield outputs


@pytest.fixture
def report(tmp_path):
    return Report(report_folder=tmp_path)


def csv_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("name", NAMES)
def test_users_text_stays_text_in_html(report, shown, name):
    for show in (report.say, report.answer, report.notice, report.heading):
        show(name)
    report.table("t", pd.DataFrame({name: [name]}), name)
    for output in shown:
        page = Parsed(output["text/html"])
        assert name in page.text
        assert "script" not in page.tags
    assert page.text.count(name) == 3


def test_a_csv_holds_no_formula_and_every_digit(report, tmp_path):
    labels = pd.Index(["=1+1", "+A1", " @x", "-a", "\tb", "-0.5"], name="=i")
    report.table("t", pd.DataFrame({"=c": -1 / 3}, index=labels), "Caption.", max_rows=2)
    rows = csv_rows(tmp_path / "tables/t.csv")
    assert rows[0] == ["'=i", "'=c"]
    assert [row[0] for row in rows[1:]] == ["'=1+1", "'+A1", "' @x", "'-a", "'\tb", "-0.5"]
    assert {float(row[1]) for row in rows[1:]} == {-1 / 3}


def test_small_counts_are_masked_on_the_page_and_in_the_file(report, shown, tmp_path):
    report.table("t", pd.DataFrame({"n": [0, 1, 4, 5, 1234, np.nan], "k": 3}), "Counts.", counts=["n"])
    assert [row[0] for row in csv_rows(tmp_path / "tables/t.csv")] == ["n", "0", "<5", "<5", "5", "1234", ""]
    assert shown[0]["text/plain"].split()[3:13:2] == ["0", "<5", "<5", "5", "1,234"]
    assert (count_text(np.int64(4)), count_text(12000)) == ("<5", "12,000")


def test_rounding_hides_what_differs_between_platforms():
    assert number_text(-1e-17) == number_text(1e-17) == "0.00"
    assert (number_text(-1e-9, ".0%"), number_text(-0.3), number_text(np.True_)) == ("0%", "-0.30", "yes")
    assert [p_text(p) for p in (0.0004, 0.0496, 0.5)] == ["p < 0.001", "p = 0.050", "p = 0.50"]


def test_names_that_tidy_to_one_file_name_keep_their_own_files(report, tmp_path):
    for value, name in enumerate(["a b", "../a/b", "A-b"]):
        report.save_table(name, pd.DataFrame({"v": [value]}))
    assert sorted(csv_rows(path)[1][0] for path in tmp_path.glob("tables/*")) == ["0", "1", "2"]


def test_a_figure_keeps_users_text_is_stamped_and_repeats_exactly(report, tmp_path):
    @themed
    def drawn():
        figure, axes = panels()
        axes.plot([1, 1000], [0, 1])
        axes.set_yticks(range(len(NAMES)), list(map(label, NAMES)))
        axes.set(xscale="log", title="bell\x07")
        return figure

    report.mark_synthetic()
    with warnings.catch_warnings(action="ignore"):
        report.figure("a", drawn(), "Caption.")
        report.figure("b", drawn().axes[0], "Caption.")
    svg = (tmp_path / "figures/a.svg").read_bytes()
    assert svg == (tmp_path / "figures/b.svg").read_bytes()
    texts = {text.strip("\N{ZERO WIDTH SPACE}") for text in ElementTree.fromstring(svg).itertext()}
    assert {*NAMES, "1,000", "SYNTHETIC DATA"} <= texts


def test_results_are_strict_json_and_hold_each_notice_once(tmp_path):
    report = Report(report_folder=tmp_path, seed=4)
    (tmp_path / "input").write_text("abc")
    report.add_input(tmp_path / "input")
    report.notice("Twice.")
    report.notice("Twice.")
    report.record(r=np.array([0.5, np.nan]), n={"all": np.int64(7)}, p=pd.Series([np.inf]))
    report.finish()
    results = json.loads((tmp_path / "results.json").read_text())
    assert (results["r"], results["n"], results["p"]) == ([0.5, None], {"all": 7}, [None])
    assert results["notices"] == ["Twice."]
    assert (results["format_version"], results["params"]["seed"]) == (1, 4)
    assert results["inputs"]["input"].startswith("sha256:ba7816bf")  # FIPS 180's "abc"


def test_scores_are_announced_when_written_and_when_left_and_not_claimed_without_a_folder(tmp_path, shown):
    scores = pd.DataFrame({"X_1": [0.5]}, index=pd.Index([7], name="id"))
    Report(seed=0).save_participants("scores", scores)
    assert "not written" in shown[-1]["text/plain"]
    for wanted in ("holds participants' IDs", "from an earlier run"):
        report = Report(report_folder=tmp_path)
        if not any(tmp_path.iterdir()):
            report.save_participants("scores", scores)
        report.finish()
        (notice,) = json.loads((tmp_path / "results.json").read_text())["notices"]
        assert wanted in notice
    assert csv_rows(tmp_path / "tables/scores.csv") == [["id", "X_1"], ["7", "0.5"]]


def test_without_a_folder_nothing_is_written(tmp_path, monkeypatch, shown):
    monkeypatch.chdir(tmp_path)
    report = Report(seed=0)
    report.table("t", pd.DataFrame({"a": [1]}), "Caption.")
    report.finish()
    assert len(shown) == 2
    assert "csv" not in shown[0]["text/html"]
    assert list(tmp_path.iterdir()) == []


def test_a_table_that_this_run_named_scores_is_not_called_an_earlier_runs_participants(tmp_path, shown):
    for _ in range(2):
        report = Report(report_folder=tmp_path)
        report.save_table("scores", pd.DataFrame({"method": ["mean"], "score": [0.9]}))
        report.finish()
        assert json.loads((tmp_path / "results.json").read_text())["notices"] == []
