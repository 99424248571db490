"""A rerun replaces what smcca wrote, touches nothing else, and never takes another study's folder."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from smcca.errors import DataError
from smcca.runner.folder import claim, draft_for, files_in, publish
from smcca.runner.params import plan_runs
from smcca.runner.results import file_hash, read_results, write_results
from smcca.runner.run import Workplace, make_report
from smcca.runner.signals import Stopped, signals_raise

FINISH = "import smcca; smcca.Report().finish()"
SCORES = "tables/scores.csv"
STUDY = "notebook: cohort\nid: id\nblocks: {a: {file: a.csv}, b: {file: b.csv}}\n"


def report(target, text, names=(), **results):
    """Publish a page and files that hold `text`, and return the notices on that page."""
    with draft_for(target) as draft:
        for name in names:
            Path(draft, name).parent.mkdir(exist_ok=True)
            Path(draft, name).write_text(f"{text} {name}")
        results = {"versions": {"smcca": "0"}, "inputs": {}, "notices": []} | results
        publish(Path(draft), target, results, lambda notices: "\n".join([text, *notices]))
    assert read_results(target)["notices"] == (target / "report.html").read_text().splitlines()[1:]
    return read_results(target)["notices"]


def left_in(name):
    return [f"This folder holds participants' data from an earlier run, in {name}."]


def contents(target):
    return {n: (target / n).read_text().split()[0] for n in files_in(target) if n != "results.json"}


@pytest.fixture
def target(tmp_path):
    report(tmp_path / "study", "old", ["model.npz", SCORES], participant_files=[SCORES])
    return tmp_path / "study"


def test_a_new_report_drops_the_old_ones_files_but_keeps_the_users(target):
    (target / "notes").mkdir()
    (target / "notes/mine.txt").write_text("mine")
    (target / "report.html").write_text("edited")
    assert report(target, "new") == []
    assert contents(target) == {
        "report.html": "new",
        "earlier-report.html": "edited",
        "notes/mine.txt": "mine",
    }
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_the_folder_its_modes_and_its_empty_folders_stay(target):
    (target / ".git/refs").mkdir(parents=True)
    modes = {target: 0o700, target / "tables": 0o750, target / "report.html": 0o600}
    for path, mode in modes.items():
        path.chmod(mode)
    inode = target.stat().st_ino
    report(target, "new", ["tables/modes.csv"])
    assert {path: path.stat().st_mode & 0o777 for path in modes} == modes
    assert (target.stat().st_ino, (target / ".git/refs").is_dir()) == (inode, True)


@pytest.mark.parametrize("name", ["tables/scores.csv", "renamed.csv", "my scores.xlsx"])
def test_participant_data_that_stays_is_announced_on_every_run(target, name):
    (target / "tables/scores.csv").rename(target / name)
    if "scores" in name:
        (target / name).write_text("edited")
    assert [report(target, "new"), report(target, "newer")] == [left_in(name)] * 2
    (target / name).unlink()
    assert report(target, "newest") == []


def test_edited_scores_that_are_in_the_way_are_announced_by_their_new_name(target):
    (target / SCORES).write_text("edited")
    assert report(target, "new", [SCORES], participant_files=[SCORES]) == left_in("tables/earlier-scores.csv")
    assert contents(target) == {"report.html": "new", SCORES: "new", "tables/earlier-scores.csv": "edited"}


@pytest.mark.parametrize("asked", [False, True])
def test_a_table_of_scores_is_participant_data_only_if_the_record_says_so(tmp_path, asked):
    report(tmp_path / "study", "old", [SCORES], params={"scores": asked})  # as smcca 0.1 recorded it
    (tmp_path / "study" / SCORES).write_text("edited")
    assert report(tmp_path / "study", "new") == left_in(SCORES) * asked


def test_an_input_from_the_old_report_is_kept_on_every_run(target):
    for _ in range(2):
        report(target, "new", inputs={"model.npz": file_hash(target / "model.npz")})
        assert contents(target) == {"report.html": "new", "model.npz": "old"}


def test_a_list_of_files_cannot_reach_outside_the_folder(target):
    (outside := target.parent / "data.csv").write_text("data")
    write_results(target, {"versions": {"smcca": "0"}, "files": {"../data.csv": file_hash(outside)}})
    report(target, "new")
    assert outside.exists()


def test_a_signal_waits_until_every_file_is_in(tmp_path, monkeypatch):
    def interrupted(*arguments):
        signal.raise_signal(signal.SIGTERM)
        publish(*arguments)

    monkeypatch.setattr("smcca.runner.run.publish", interrupted)
    (tmp_path / "own.py").write_text('# %% tags=["parameters"]\nparams = None\n# %%\n' + FINISH)
    (tmp_path / "own.yaml").write_text("notebook_file: own.py")
    (run,) = plan_runs(str(tmp_path / "own.yaml"))
    with pytest.raises(Stopped), signals_raise():
        make_report(run, run.settings(), Workplace(tmp_path))
    assert files_in(tmp_path / "own") == ["own.ipynb", "report.html", "results.json"]


def test_the_draft_of_a_killed_run_is_deleted_and_that_of_a_live_one_is_not(target):
    code = "import sys; from smcca.runner.folder import *\nwith draft_for(Path(sys.argv[1])): os._exit(0)"
    subprocess.run([sys.executable, "-c", code, target], check=True)
    assert len(list(target.parent.iterdir())) == 2
    with draft_for(target) as live:
        report(target, "new")
        assert set(target.parent.iterdir()) == {target, Path(live)}


def study(folder, data):
    folder.mkdir(parents=True)
    for name in ("a.csv", "b.csv"):
        (folder / name).write_text(data + name)
    (folder / "cohort.yaml").write_text(STUDY)
    return folder / "cohort.yaml"


def check(target, params, changes=()):
    (run,) = plan_runs(str(params), changes)
    return claim(target, run.source, run.settings().model_dump())


@pytest.mark.parametrize("name", ["out", "out/data.csv", "out/results.json"])
def test_what_is_not_a_report_is_left_alone(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"format_version": 1}')
    with pytest.raises(DataError, match="not an smcca report"):
        check(tmp_path / "out", "nhanes")


def test_a_second_study_of_one_name_is_refused_and_a_moved_project_is_not(tmp_path):
    first, second = study(tmp_path / "p/first", "1"), study(tmp_path / "p/second", "1")
    target = tmp_path / "p/reports/cohort"
    report(target, "first", source=check(target, first))
    check(target, first, ["seed=2"])
    for other in (second, "nhanes"):
        with pytest.raises(DataError, match=r"another study.*--out"):
            check(target, other)
    (tmp_path / "p").rename(tmp_path / "q")
    check(tmp_path / "q/reports/cohort", tmp_path / "q/first/cohort.yaml")


def test_only_a_shipped_report_on_shipped_data_gives_way_to_any_other(tmp_path):
    target = tmp_path / "reports/nhanes"
    report(target, "example", source=check(target, "nhanes"))
    own = [f"blocks.diet.file={tmp_path / 'a.csv'}"]
    report(target, "mine", source=check(target, "nhanes", own))
    check(target, "nhanes", own)
    with pytest.raises(DataError, match="another study"):
        check(target, "nhanes", [f"blocks.diet.file={tmp_path / 'b.csv'}"])


def test_a_folder_of_the_first_release_is_told_by_its_files(tmp_path):
    first, second = study(tmp_path / "first", "1"), study(tmp_path / "second", "2")
    files = {name: first.with_name(f"{name}.csv") for name in "ab"}
    blocks = {name: {"file": str(path)} for name, path in files.items()}
    params = {"notebook": "cohort", "example": None, "blocks": blocks}
    target = tmp_path / "reports/cohort"
    report(target, "old", params=params, inputs={str(path): file_hash(path) for path in files.values()})
    assert "source" not in json.loads((target / "results.json").read_text())
    check(target, Path(shutil.copytree(first.parent, tmp_path / "moved"), first.name))
    files["a"].write_text("a newer export")
    check(target, first)
    with pytest.raises(DataError, match="another study"):
        check(target, second)
