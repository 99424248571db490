"""The cohort notebook gives one set of numbers: by `smcca report`, by plain papermill, and when rerun."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import papermill
import pytest
import yaml

from smcca.errors import DataError
from smcca.runner.batch import make_reports
from smcca.runner.execution import runnable
from smcca.runner.folder import files_in
from smcca.runner.index import update_index
from smcca.runner.pairing import read_notebook
from smcca.runner.parameters_cell import read_cells, resolve
from smcca.runner.params import plan_runs
from smcca.runner.run import Workplace
from smcca.runner.withholding import shareable_cell
from smcca.settings.files import shipped_folder
from smcca.settings.validation import validate

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"
STUDY = (RELEASED / "study.yaml").read_text() + (
    "stability: false\nsensitivity: false\nfile: people.csv\nfilters: [{column: record, drop: [R90417]}]\n"
)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "study").mkdir()
    rng = np.random.default_rng(0)
    shared, ids = rng.normal(size=(300, 1)), pd.RangeIndex(300, name="id")
    for name in ("first", "second"):
        table = pd.DataFrame(shared + rng.normal(size=(300, 3)), ids, [name + c for c in "abc"])
        table.to_csv(folder / f"study/{name}.csv")
    pd.DataFrame({"record": [f"R{90400 + i}" for i in ids]}, ids).to_csv(folder / "study/people.csv")
    (folder / "study/study.yaml").write_text(STUDY)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert make_reports(["study/study.yaml"], [], [], Workplace(Path("reports"), jobs=1)) == 0
    return folder


def results_in(folder):
    return json.loads((folder / "results.json").read_text("utf-8"))


def test_plain_papermill_gives_the_numbers_of_the_report(project, tmp_path):
    parameters = yaml.safe_load(STUDY) | {"report_folder": str(tmp_path)}  # as `papermill -f` does
    notebook = runnable(read_notebook(shipped_folder("notebooks") / "cohort.py"))
    papermill.execute_notebook(notebook, None, parameters, cwd=project / "study", progress_bar=False)
    report, plain = results_in(project / "reports/study"), results_in(tmp_path)
    assert plain["n"]["overlap"] == report["n"]["overlap"] != 0
    for key in plain.keys() - {"summary", "notices"}:
        assert (
            json.loads(json.dumps(plain[key]), parse_float=lambda text: pytest.approx(float(text)))
            == report[key]
        )
    assert (plain["summary"], plain["notices"]) == (report["summary"], report["notices"])


def test_the_executed_notebook_reruns_its_study_with_another_seed(project, tmp_path):
    folder, parameters = project / "reports/study", {"seed": 3, "report_folder": str(tmp_path)}
    papermill.execute_notebook(folder / "cohort.ipynb", None, parameters, cwd=folder, progress_bar=False)
    report, again = results_in(folder), results_in(tmp_path)
    assert (again["params"], again["inputs"]) == (report["params"] | {"seed": 3}, report["inputs"])
    assert again["correlations"] == pytest.approx(report["correlations"])
    assert again["held_out_correlations"] != report["held_out_correlations"]


def test_papermills_own_output_is_not_rerun_as_another_study(tmp_path):
    def run(*words):
        command = [sys.executable, "-m", "papermill", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    source = nbformat.v4.new_notebook()
    source.cells = [
        nbformat.v4.new_code_cell("params = None\ntitle = 'Example'", metadata={"tags": ["parameters"]}),
        nbformat.v4.new_code_cell("import smcca\nsmcca.Report().finish()"),
    ]
    nbformat.write(runnable(source), tmp_path / "own.ipynb")
    (tmp_path / "study.yaml").write_text("title: Mine\nreport_folder: first")
    assert run("own.ipynb", "out.ipynb", "-f", "study.yaml").returncode == 0
    seed = "-p", "seed", "3"
    assert "DataError: out.ipynb was run with title, but" in run("out.ipynb", "again.ipynb", *seed).stderr
    assert run("out.ipynb", "again.ipynb", "-f", "study.yaml", *seed).returncode == 0
    assert [results_in(tmp_path / "first")["params"][key] for key in ("title", "seed")] == ["Mine", 3]
    assert "DataError: papermill has overwritten out.ipynb" in run("out.ipynb", "out.ipynb", *seed).stderr


def test_the_folder_holds_no_absolute_path_and_no_filter_value(project):
    folder = project / "reports/study"
    nbformat.validate(nbformat.read(folder / "cohort.ipynb", as_version=4))
    texts = {name: (folder / name).read_text("utf-8") for name in files_in(folder)}
    assert [name for name, text in texts.items() if project.name in text or "90417" in text] == []


def test_results_keep_the_released_keys_and_released_results_are_indexed(project, tmp_path):
    old, new = results_in(RELEASED), results_in(project / "reports/study")
    assert old.keys() - new.keys() == set()
    for key in ("n", "params", "versions"):
        assert old[key].keys() - new[key].keys() == set()
    shutil.copytree(RELEASED, tmp_path / "old")
    assert f"{old['correlations'][0]:.3g}" in update_index(tmp_path, [], create=True).read_text("utf-8")


def through_the_saved_cell(params, changes=()):
    """The settings as first run, the saved parameters cell, and a function that reads it again."""
    (run,) = plan_runs(str(params), changes)
    settings = run.settings()
    cell = shareable_cell(settings, run.source, Path("reports/study").absolute())
    return settings, cell, lambda: validate(type(settings), *resolve(*read_cells({"_ih": ["", cell]})))


def test_a_path_outside_the_study_is_withheld_and_read_back(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study").mkdir()
    Path("study/study.yaml").write_text(STUDY.replace("people.csv", str(tmp_path / "secret/people.csv")))
    settings, cell, again = through_the_saved_cell("study/study.yaml")
    assert "secret" not in cell
    assert again() == settings
    Path("study/study.yaml").unlink()
    with pytest.raises(DataError, match="withheld"):
        again()


def test_values_are_withheld_at_every_level_and_in_every_short_form(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    block = "{file: first.csv, filters: {column: visit, keep: 90417}, missing_codes: 90417}"
    codes = "levels: {arm: [a, 90417]}\nnot_missing: {age: 90417}\n"
    Path("study.yaml").write_text(STUDY.replace("{file: first.csv}", block) + codes)
    settings, cell, again = through_the_saved_cell("study.yaml")
    assert ("90417" in cell, again()) == (False, settings)


def test_a_withheld_value_that_was_set_on_the_command_line_is_never_taken_from_the_file(tmp_path):
    (tmp_path / "study.yaml").write_text(STUDY)
    _, _, again = through_the_saved_cell(tmp_path / "study.yaml", ["filters=[{column: record, drop: [R1]}]"])
    with pytest.raises(DataError, match=r"filters\.0\.drop was withheld"):
        again()


def test_a_grid_puts_no_path_or_filter_value_in_a_name(tmp_path):
    (tmp_path / "study.yaml").write_text(STUDY)
    grids = [f"file={tmp_path}/a.csv,{tmp_path}/b.csv", "filters=[{column: record, drop: R90417}],[]"]
    runs = plan_runs(str(tmp_path / "study.yaml"), grids=grids)
    shown = str([(run.name, run.varied) for run in runs])
    assert (len({run.name for run in runs}), "90417" in shown, tmp_path.name in shown) == (4, False, False)
