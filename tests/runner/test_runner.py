import json
import re
import shutil
from pathlib import Path

import nbformat
import papermill
import pytest

from smcca.runner.batch import make_reports
from smcca.runner.folder import files_in
from smcca.runner.index import update_index
from smcca.runner.run import Workplace

TINY = Path(__file__).with_name("tiny.py")
TITLE = '<b>"Diet"</b> $a$ \\n {x} café'


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    """One file that is missing, one whose notebook fails, and a grid of a bad and a good seed."""
    folder = tmp_path_factory.mktemp("batch")
    (folder / "fails.py").write_text(
        '# %% tags=["parameters"]\nimport smcca\nraise smcca.DataError("ID 1234")'
    )
    (folder / "fails.yaml").write_text("notebook_file: fails.py")
    (folder / "tiny.yaml").write_text(f"notebook_file: {TINY}\ngrid: {{seed: [-1, 5]}}")
    (folder / "random.py").write_text("raise SystemExit('a file of the user hid the library')")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        names = ["absent.yaml", "fails.yaml", "tiny.yaml"]
        status = make_reports(names, [f"title={TITLE}"], [], Workplace(Path("out")))
    return status, folder / "out"


@pytest.fixture(scope="module")
def folder(batch):
    return batch[1] / "tiny_seed-5"


def test_failures_do_not_stop_the_rest(batch):
    status, out = batch
    assert status == 2
    assert sorted(path.name for path in out.iterdir()) == ["index.html", "tiny_seed-5"]


def test_the_folder_holds_the_report_and_its_parts(folder):
    results = json.loads((folder / "results.json").read_text())
    wanted = ["figures/draws.svg", "report.html", "results.json", "tables/draws.csv", "tiny.ipynb"]
    assert files_in(folder) == sorted([*results["files"], "results.json"]) == wanted
    assert (results["params"]["title"], results["params"]["seed"]) == (TITLE, 5)


def test_the_page_is_offline_and_leads_with_its_answer(folder):
    page = (folder / "report.html").read_text("utf-8")
    assert "default-src 'none'" in page
    assert not re.search(r"<script|<link|https?:|url\(|@import", page)
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:href|src)="([^"]*)', page))
    assert "<h1>&lt;b&gt;&#34;Diet&#34;&lt;/b&gt; $a$" in page
    order = [
        "uses synthetic data",
        "How large?",
        "Four draws are few.",
        "<math",
        'id="draws"',
        "<table",
        "<img",
    ]
    assert sorted(order, key=page.index) == order
    assert re.findall(r'href="#(.*?)"', page) == re.findall(r'<h2 id="(.*?)"', page) != []
    assert re.findall(r"<b>(\w+ \d)\.</b>", page) == ["Table 1", "Figure 1"]


def test_no_file_holds_an_absolute_path(folder):
    for name in files_in(folder):
        text = (folder / name).read_text("utf-8")
        assert [path for path in (TINY.parent, folder.parents[1]) if str(path) in text] == [], name


def test_the_index_links_and_compares_and_quotes_no_error(batch, folder):
    index = (batch[1] / "index.html").read_text("utf-8")
    mean = json.loads((folder / "results.json").read_text())["mean"]
    assert 'href="tiny_seed-5/report.html"' in index
    assert re.findall(r'<td class="number">(.*?)<', index) == ["5", f"{mean:.3g}", "1"]
    assert "<strong>fails</strong>" in index
    assert "ID 1234" not in index
    assert "<b>" not in index


def test_a_rerun_announces_edited_scores_on_the_page(tmp_path, capsys):
    saving = 'report.save_participants("scores", draws)\nreport.finish()'
    (tmp_path / "own.py").write_text(TINY.read_text().replace("report.finish()", saving))
    (tmp_path / "tiny.yaml").write_text("notebook_file: own.py")
    arguments = [str(tmp_path / "tiny.yaml")], [], [], Workplace(tmp_path)
    assert make_reports(*arguments) == 0
    shutil.copy(TINY, tmp_path / "own.py")
    (tmp_path / "tiny/tables/scores.csv").write_text("id,X_1")
    assert make_reports(*arguments) == 0
    assert "earlier run, in tables/scores.csv" in (tmp_path / "tiny/report.html").read_text("utf-8")
    assert "earlier run, in tables/scores.csv" in capsys.readouterr().err


def test_a_users_own_index_is_left_alone(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "tiny")
    (tmp_path / "index.html").write_text("mine")
    assert update_index(tmp_path, [], create=True) is None
    assert (tmp_path / "index.html").read_text() == "mine"


def test_plain_papermill_on_the_saved_notebook_gives_the_same_files(folder, tmp_path):
    saved = folder / "tiny.ipynb"
    nbformat.validate(nbformat.read(saved, as_version=4))
    assert ".part-" not in saved.read_text("utf-8")
    papermill.execute_notebook(saved, None, {"report_folder": str(tmp_path)}, progress_bar=False)
    for name in ("tables/draws.csv", "figures/draws.svg"):
        assert (tmp_path / name).read_bytes() == (folder / name).read_bytes()


def test_the_kernel_keeps_a_working_folder_that_is_on_pythonpath(tmp_path, monkeypatch):
    (tmp_path / "own_helpers.py").touch()
    (tmp_path / "own.py").write_text(f"{TINY.read_text()}\n# %%\nimport own_helpers\n")
    (tmp_path / "own.yaml").write_text("notebook_file: own.py")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert make_reports(["own.yaml"], [], [], Workplace(Path("out"))) == 0
